//! A scenario's environment, and the keys that it needs to run live.

use std::path::Path;

use super::grader;
use super::service::Port;
use super::suite::Case;
use crate::app::{Environment, Keys, Session};
use crate::cassette::Folder;
use crate::config::providers::{self, PROVIDERS, Provider};

/// Adds to the variables that lead to the scope at `url`.
pub fn add(environment: &mut Environment, case: &Case, (root, folder): (&Path, &Path), port: Option<&Port>, url: &str) {
    environment.set("DUBTAPE_ROOT", &root.to_string_lossy());
    environment.set("PWD", &folder.to_string_lossy());
    // Into a pipe, Python holds its output back: a step would wait for it in vain, and a timeout would lose it.
    environment.set("PYTHONUNBUFFERED", "1");
    if let Some(Port(port)) = port {
        environment.set("PORT", &port.to_string());
    }
    for (name, value) in &case.env {
        match value.strip_prefix("https://").filter(|_| is_base_url(name)) {
            Some(address) => environment.set(name, &format!("{url}/{address}")),
            None => environment.set(name, value),
        }
    }
}

fn is_base_url(name: &str) -> bool {
    PROVIDERS.iter().any(|provider| provider.base_url_variables.contains(&name))
}

/// Why a scenario may not set this variable.
pub fn problem(name: &str, value: &str, is_service: bool) -> Option<&'static str> {
    if name.is_empty() || name.contains(['=', '\0']) {
        Some("this is not a variable's name")
    } else if is_base_url(name) && !value.starts_with("https://") {
        Some("this would send calls around dubtape; give an https:// URL, or record with --upstream")
    } else if name.eq_ignore_ascii_case("HTTPS_PROXY") || name == "DUBTAPE_URL" {
        Some("this would send calls around dubtape, which sets the variable itself")
    } else {
        (name == "PORT" && is_service).then_some("dubtape picks a free PORT; for a fixed one, give `ready` a whole URL")
    }
}

/// For `live` mode: the keys to give a case, or else the one that it lacks. Blocks.
///
/// What a case needs is in its `keys`, its cassettes and its graders. If those say nothing and no provider can be asked
/// at all, it runs with dummies, and a request that carries one shows that it needed a key.
pub fn live_keys(session: &Session, case: &Case) -> Result<Keys, String> {
    let (config, scenario) = (&session.project.config, &case.file.scenario);
    let is_set = |name: &str| config.provider_variable(name).is_some() || case.env.iter().any(|(own, _)| own == name);
    let can_ask = |provider: &Provider| {
        let has_upstream =
            provider.host.is_some_and(|host| config.upstreams.iter().any(|up| up.replaces(host).is_some()));
        has_upstream || provider.key_variables.iter().any(|name| is_set(name)) || session.has_credentials(provider)
    };
    let mut needed: Vec<&Provider> =
        scenario.grades().iter().filter_map(|grade| grader::route(&grade.model).ok()?.provider).collect();
    if scenario.keys.is_empty() && scenario.script.is_none() {
        let files =
            case.scopes().into_iter().flat_map(|scope| Folder::new(&config.cassettes(), &scope).names()).flatten();
        needed.extend(files.filter_map(|file| providers::named(file.rsplit_once('-')?.0)));
    }
    let of_provider =
        needed.iter().filter(|provider| !can_ask(provider)).find_map(|provider| provider.key_variables.first());
    match scenario.keys.iter().map(String::as_str).find(|name| !is_set(name)).or(of_provider.copied()) {
        Some(missing) => Err(missing.to_owned()),
        None if needed.is_empty() && scenario.keys.is_empty() && !PROVIDERS.iter().any(can_ask) => Ok(Keys::Scripted),
        None => Ok(Keys::Usual),
    }
}
