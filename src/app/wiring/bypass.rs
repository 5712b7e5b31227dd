//! Settings that would take traffic around the proxy: undone where that is possible, and named at the start.

use serde_json::Value;

use crate::config::providers::PROVIDERS;
use crate::config::{BaseUrl, Config, Wire, clients, is_loopback};
use crate::disk;

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// The program's own list, with loopback and without the hosts that are recorded.
pub fn no_proxy(config: &Config) -> String {
    let kept = exemptions(config).filter(|entry| !LOOPBACK.contains(entry) && !exempts_recorded(config, entry));
    LOOPBACK.into_iter().chain(kept).collect::<Vec<_>>().join(",")
}

fn exemptions(config: &Config) -> impl Iterator<Item = &str> {
    let list = config.variables.any(&["no_proxy", "NO_PROXY"]).unwrap_or_default();
    list.split([',', ' ']).filter(|entry| !entry.is_empty())
}

fn exempts_recorded(config: &Config, entry: &str) -> bool {
    let domain = entry.trim_start_matches(['*', '.']).trim_end_matches(":443").to_ascii_lowercase();
    if config.wire == Wire::BaseUrl || is_loopback(&domain) {
        return false;
    }
    let known = PROVIDERS.iter().flat_map(|provider| provider.host.iter().chain(provider.other_hosts)).copied();
    let mut hosts = known.chain(config.hosts.record.iter().map(|pattern| pattern.as_str()));
    domain.is_empty() || config.records(&domain) || hosts.any(|host| host.ends_with(&format!(".{domain}")))
}

pub fn warnings(config: &Config) -> Vec<String> {
    let mut warnings = Vec::new();
    for entry in exemptions(config).filter(|entry| exempts_recorded(config, entry)) {
        warnings.push(format!("`{entry}` in NO_PROXY would go around the proxy, so the program does not get it"));
    }
    for provider in PROVIDERS {
        for (rank, name) in provider.base_url_variables.iter().enumerate() {
            let Some(url) = config.provider_variable(name).filter(|url| !config.is_outer_proxy(url)) else { continue };
            let tunnelled = BaseUrl::try_from(url.to_owned())
                .is_ok_and(|url| url.origin.starts_with("https") && !url.is_loopback());
            if config.wire == Wire::Proxy && !tunnelled {
                warnings.push(format!(
                    "{name} goes around the proxy, since HTTPS_PROXY does not apply to it; drop --wire proxy"
                ));
            } else if config.wire != Wire::Proxy && rank > 0 {
                warnings
                    .push(format!("{name} would go around the proxy, so the program gets the proxy's address in it"));
            }
        }
    }
    warnings.extend(in_settings(config));
    warnings
}

/// A client's settings file can set variables over those that it was started with.
fn in_settings(config: &Config) -> Vec<String> {
    let mut folders = vec![config.cwd.clone(), config.root.clone()];
    folders.dedup();
    let files = clients::CLIENTS.iter().flat_map(|client| client.settings);
    let is_wired = |name: &str| {
        PROVIDERS.iter().any(|provider| provider.base_url_variables.contains(&name))
            || ["HTTPS_PROXY", "NO_PROXY"].contains(&name.to_uppercase().as_str())
    };
    let mut warnings = Vec::new();
    for path in files.flat_map(|file| folders.iter().map(move |folder| folder.join(file))) {
        let settings = disk::read(&path).ok().flatten().and_then(|text| serde_json::from_str::<Value>(&text).ok());
        let names = settings.iter().filter_map(|settings| settings["env"].as_object()).flat_map(|env| env.keys());
        for name in names.filter(|name| is_wired(name)) {
            warnings
                .push(format!("{} sets {name}, which may go around the proxy; use --upstream instead", path.display()));
        }
    }
    warnings
}
