//! Where recording goes when that is not the provider's own host.

use std::fmt;
use std::str::FromStr;

use http::Uri;
use serde::Deserialize;

use super::providers::{self, PROVIDERS};
use super::{Config, hosts};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upstream {
    /// A provider's short name, or a host.
    pub name: String,
    pub url: BaseUrl,
    /// The flag, file or variable that set it.
    pub source: &'static str,
}

impl Upstream {
    pub(super) fn new(name: Name, url: BaseUrl, source: &'static str) -> Self {
        Self { name: name.0, url, source }
    }

    pub fn is_from_variable(&self) -> bool {
        providers::named(&self.name).is_some_and(|provider| provider.base_url_variables.contains(&self.source))
    }

    /// The start of the provider's path that the upstream's URL stands for, if this is an upstream for `host`.
    pub fn replaces(&self, host: &str) -> Option<&'static str> {
        match providers::named(&self.name) {
            Some(provider) => provider.serves(host).then_some(provider.base_path),
            None => (self.name == host).then_some(""),
        }
    }
}

impl FromStr for Upstream {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, url) = text.split_once('=').ok_or("write NAME=URL, such as openai=http://127.0.0.1:8080/v1")?;
        Ok(Self::new(name.to_owned().try_into()?, url.to_owned().try_into()?, "--upstream"))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Name(String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let name = name.trim_end_matches(":443").to_ascii_lowercase();
        if providers::named(&name).is_some() || providers::is_host(&name) {
            return Ok(Self(name));
        }
        Err(format!("`{name}` is neither a host nor one of the providers {}", providers::names()))
    }
}

/// An `http` or `https` URL that paths are appended to.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct BaseUrl {
    /// The scheme, host and port.
    pub origin: String,
    /// With no closing slash.
    pub path: String,
    pub query: Option<String>,
    /// `user:password`, still percent-encoded.
    pub credentials: Option<String>,
}

impl TryFrom<String> for BaseUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let invalid = || "the URL must start with http:// or https:// and name a host".to_owned();
        let uri: Uri = text.trim().parse().map_err(|_| invalid())?;
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            return Err(invalid());
        };
        let (credentials, host) = authority.as_str().rsplit_once('@').unzip();
        Ok(Self {
            origin: format!("{scheme}://{}", host.unwrap_or(authority.as_str()).to_ascii_lowercase()),
            path: uri.path().trim_end_matches('/').to_owned(),
            query: uri.query().map(str::to_owned),
            credentials: credentials.map(str::to_owned),
        })
    }
}

impl BaseUrl {
    pub fn authority(&self) -> &str {
        self.origin.split_once("://").map_or("", |(_, authority)| authority)
    }

    pub fn is_loopback(&self) -> bool {
        hosts::is_loopback(self.authority())
    }
}

/// Leaves out the credentials and the query, which may hold a key.
impl fmt::Display for BaseUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.origin, self.path)
    }
}

/// The base URLs that the program would have used without dubtape.
pub(super) fn in_variables(config: &Config) -> Vec<Upstream> {
    let of_provider = |provider: &'static providers::Provider| {
        let (source, value) =
            provider.base_url_variables.iter().find_map(|name| Some((*name, config.provider_variable(name)?)))?;
        let url = BaseUrl::try_from(provider.spell_out(value)).ok()?;
        let official = url.origin.strip_prefix("https://") == provider.host && url.path == provider.base_path;
        (!official && !config.is_outer_proxy(value)).then(|| Upstream { name: provider.name.into(), url, source })
    };
    PROVIDERS.iter().filter_map(of_provider).collect()
}
