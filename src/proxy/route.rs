//! From a request's path to the provider's URL, and from that to the address that is really called.

use std::borrow::Cow;

use http::HeaderMap;

use super::signature::Signed;
use crate::config::providers::{self, OLLAMA_HOST, Provider};
use crate::config::{BaseUrl, Config};

const SCHEME: &str = "https://";

/// What a request asks for, however it arrived.
#[derive(Clone)]
pub struct Target {
    /// As keys and cassettes hold it.
    pub url: String,
    path_start: usize,
    pub provider: Option<&'static Provider>,
    /// Whether the client believes that it is talking to the host itself.
    pub tunnelled: bool,
}

/// The address that stands for `https://<host><replaces>`.
pub struct Destination {
    pub base: BaseUrl,
    pub replaces: &'static str,
    /// An index into the config's upstreams.
    pub upstream: Option<usize>,
}

impl Target {
    fn new(host: &str, provider: Option<&'static Provider>, [prefix, path]: [&str; 2], tunnelled: bool) -> Self {
        let slash = if path.starts_with('/') { "" } else { "/" };
        let url = [SCHEME, host, prefix, slash, path].concat();
        Self { url, path_start: SCHEME.len() + host.len(), provider, tunnelled }
    }

    pub fn tunnelled(host: &str, path: &str) -> Self {
        Self::new(host, providers::of_host(host), ["", path], true)
    }

    /// Reads `/<provider or host>/<path>`. An error comes with what would settle it.
    pub fn routed(route: &str, headers: &HeaderMap, config: &Config) -> Result<Self, (String, String)> {
        let route = route.trim_start_matches('/');
        let (first, path) = route.split_at(route.find(['/', '?']).unwrap_or(route.len()));
        if let Some(provider) = providers::named(first) {
            return Self::of_provider(provider, path, headers, config);
        }
        let host = first.trim_end_matches(":443").to_ascii_lowercase();
        if providers::is_host(&host) {
            return Ok(Self::new(&host, providers::of_host(&host), ["", path], false));
        }
        let shown = route.split('?').next().unwrap_or_default();
        let fix = "start the path with a provider or a host, as in /openai/v1/… or /api.example.com/…";
        Err((format!("there is no route /{shown}"), fix.into()))
    }

    fn of_provider(
        provider: &'static Provider,
        path: &str,
        headers: &HeaderMap,
        config: &Config,
    ) -> Result<Self, (String, String)> {
        let overridden = || config.upstreams.iter().any(|upstream| upstream.name == provider.name);
        let host: Cow<str> = match (provider.name, provider.host) {
            // Google's Python SDK sends Vertex requests to the Gemini base URL.
            ("gemini" | "vertex", _) if path.contains("/locations/") || path.contains("/publishers/") => {
                return Ok(Self::new(&vertex_host(path), providers::named("vertex"), ["", path], false));
            }
            (_, Some(host)) => host.into(),
            ("bedrock", _) => {
                let configured = config.variables.any(&["AWS_REGION", "AWS_DEFAULT_REGION"]);
                let region = Signed::read(headers).map(|signed| signed.region).or(configured);
                format!("bedrock-runtime.{}.amazonaws.com", region.filter(|r| is_region(r)).unwrap_or("us-east-1"))
                    .into()
            }
            (name, None) if overridden() => provider.other_hosts[0].replace('*', name).into(),
            (name, None) => {
                let fix = format!("use /<host>/…, with a host such as {}", provider.other_hosts[0]);
                return Err((format!("{name} has no single host for /{name}/… to stand for"), fix));
            }
        };
        // One variable serves Anthropic's SDKs, which add `/v1`, and the Vercel AI SDK, which does not.
        let unversioned = provider.name == "anthropic"
            && ["/messages", "/models", "/files", "/skills"].iter().any(|start| path.starts_with(start));
        Ok(Self::new(&host, Some(provider), [if unversioned { "/v1" } else { "" }, path], false))
    }

    pub fn host(&self) -> &str {
        &self.url[SCHEME.len()..self.path_start]
    }

    pub fn path_and_query(&self) -> &str {
        &self.url[self.path_start..]
    }

    pub fn path(&self) -> &str {
        self.path_and_query().split('?').next().unwrap_or_default()
    }

    pub fn label(&self) -> &str {
        self.provider.map_or(self.host(), |provider| provider.name)
    }

    pub fn destination(&self, config: &Config) -> Destination {
        for (index, upstream) in config.upstreams.iter().enumerate() {
            // A program that names the host itself does not use the variable, and its key is not meant for that server.
            if self.tunnelled && upstream.is_from_variable() {
                continue;
            }
            if let Some(replaces) = upstream.replaces(self.host()) {
                let versioned = upstream.name == "anthropic" && upstream.url.path.ends_with("/v1");
                let replaces = if versioned { "/v1" } else { replaces };
                return Destination { base: upstream.url.clone(), replaces, upstream: Some(index) };
            }
        }
        let origin = [if self.host() == OLLAMA_HOST { "http://" } else { SCHEME }, self.host()].concat();
        let base = BaseUrl { origin, path: String::new(), query: None, credentials: None };
        Destination { base, replaces: "", upstream: None }
    }
}

impl Destination {
    /// Percent-encoding is kept as the client sent it, since signatures and ARNs depend on it.
    pub fn path_for(&self, target: &Target) -> String {
        let (base, asked) = (self.base.path.as_str(), target.path_and_query());
        let mut path = match under(asked, self.replaces) {
            Some(rest) => [base, rest].concat(),
            None => [base.strip_suffix(self.replaces).unwrap_or(base), asked].concat(),
        };
        if !path.starts_with('/') {
            path.insert(0, '/');
        }
        if let Some(query) = &self.base.query {
            path.extend([if asked.contains('?') { "&" } else { "?" }, query]);
        }
        path
    }
}

/// The rest of `url`, if it starts with the whole segments of `base`.
pub fn under<'a>(url: &'a str, base: &str) -> Option<&'a str> {
    url.strip_prefix(base).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
}

fn is_region(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

fn vertex_host(path: &str) -> String {
    match path.split('/').skip_while(|segment| *segment != "locations").nth(1).filter(|name| is_region(name)) {
        None | Some("global") => "aiplatform.googleapis.com".into(),
        Some(area @ ("us" | "eu")) => format!("aiplatform.{area}.rep.googleapis.com"),
        Some(region) => format!("{region}-aiplatform.googleapis.com"),
    }
}
