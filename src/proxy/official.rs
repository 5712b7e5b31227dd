//! From an address that a program called by itself, to the URL that the same call has through this proxy.

use http::{Method, Uri};

use super::route::{Target, under};
use super::tokens;
use crate::config::providers;
use crate::config::{Config, Upstream, clients, is_loopback};

/// Where the path of a local server's API starts, and whose base URL variable leads there.
const LOCAL_APIS: [(&str, &str); 7] = [
    ("/v1/messages", "anthropic"),
    ("/v1/", "openai"),
    ("/chat/completions", "openai"),
    ("/responses", "openai"),
    ("/v1beta/models", "gemini"),
    ("/v1beta1/", "vertex"),
    ("/api/", "ollama"),
];

pub struct Official {
    pub url: String,
    pub host: String,
    /// What starts the names of its cassettes.
    pub label: String,
    /// The base URL that was taken to stand for the provider.
    pub stand_in: Option<String>,
    /// A sign-in or a known client's side request, which no cassette keeps.
    pub is_unrecorded: bool,
}

/// `None` if `called` is no URL.
pub fn official(method: &Method, called: &str, user_agent: &str, config: &Config) -> Option<Official> {
    let uri: Uri = called.parse().ok()?;
    let scheme = uri.scheme_str()?.to_ascii_lowercase();
    let host = without_usual_port(&uri.authority()?.as_str().rsplit('@').next()?.to_ascii_lowercase()).to_owned();
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    // Only a base URL variable leads a call for a local server here, since clients send none to a proxy.
    let stood_for = config.upstreams.iter().find_map(|upstream| by_upstream(upstream, &host, path));
    let stood_for = stood_for.or_else(|| is_loopback(&host).then(|| by_api(path, user_agent)).flatten());
    let target = match &stood_for {
        Some((route, _)) => Target::routed(route, &http::HeaderMap::new(), config).ok()?,
        None => Target::tunnelled(&host, path),
    };
    let is_side = config.rules.defaults.clients && clients::is_side_request(target.host(), target.path());
    Some(Official {
        host: target.host().to_owned(),
        label: target.label().to_owned(),
        stand_in: stood_for.map(|(_, base)| format!("{scheme}://{host}{base}")),
        is_unrecorded: is_side || tokens::is_exchange(method, &target),
        url: target.url,
    })
}

fn without_usual_port(host: &str) -> &str {
    host.strip_suffix(":443").or(host.strip_suffix(":80")).unwrap_or(host)
}

/// The route, and the start of `path` that it replaces.
fn by_upstream<'a>(upstream: &'a Upstream, host: &str, path: &str) -> Option<(String, &'a str)> {
    let (Upstream { name, url, .. }, provider) = (upstream, providers::named(&upstream.name));
    let rest = under(path, &url.path).filter(|_| without_usual_port(url.authority()) == host)?;
    // An account's or a region's own host is in the key as it is.
    if provider.is_some_and(|provider| provider.host != Some(host) && provider.serves(host)) {
        return None;
    }
    Some((format!("{name}{}{rest}", provider.map_or("", |provider| provider.base_path)), &url.path))
}

fn by_api<'a>(path: &'a str, user_agent: &str) -> Option<(String, &'a str)> {
    let start = |(marker, name): &(&str, &'static str)| Some((path.find(marker)?, *name));
    let (at, name) = LOCAL_APIS.iter().find_map(start)?;
    let (base, rest) = path.split_at(at);
    Some(match (name, rest.strip_prefix("/v1")) {
        ("openai", Some(_)) if user_agent.contains("Anthropic/") => (format!("anthropic{rest}"), base),
        ("openai", Some(_)) => (format!("openai{rest}"), &path[..at + "/v1".len()]),
        ("openai", None) => (format!("openai/v1{rest}"), base),
        _ => (format!("{name}{rest}"), base),
    })
}
