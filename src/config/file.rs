//! `dubtape.toml` as it is written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::upstream::Name;
use super::{BaseUrl, Error, HostPattern, Mode, Wire, rules};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct File {
    pub mode: Option<Mode>,
    #[serde(alias = "keep_errors")]
    pub keep_errors: bool,
    #[serde(alias = "older_than")]
    pub older_than: Option<super::units::Age>,
    pub pace: bool,
    pub budget: super::units::Budget,
    pub jobs: Option<std::num::NonZeroUsize>,
    pub retries: u32,
    pub wire: Wire,
    pub port: Option<u16>,
    pub upstream: BTreeMap<Name, BaseUrl>,
    #[serde(alias = "upstream_ca")]
    pub upstream_ca: Option<PathBuf>,
    pub hosts: Vec<HostPattern>,
    pub allow: Vec<HostPattern>,
    pub block: Vec<HostPattern>,
    pub defaults: rules::Defaults,
    pub bind: Vec<rules::Bind>,
    pub ignore: Vec<rules::Ignore>,
    pub secret: Vec<rules::Secret>,
    pub prices: super::prices::Prices,
}

pub fn read(path: &Path) -> Result<File, Error> {
    let text = super::read_text(path)?;
    // The line itself is not quoted: it may hold a secret, and this file's own rules are not known yet.
    toml::from_str(&text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        Error::Invalid {
            path: path.to_owned(),
            line: before.split('\n').count(),
            column: before.chars().rev().take_while(|&c| c != '\n').count() + 1,
            message: error.message().to_owned(),
        }
    })
}
