//! The project's matching rules and the known clients', compiled.

use std::sync::{Arc, OnceLock};

use sha2::{Digest as _, Sha256};

use super::analysis::Digest;
use super::canonical::Memo;
use super::ignore::Ignored;
use super::slot::Kind;
use crate::config::clients::{CLIENTS, Client};
use crate::config::rules::{BadPattern, Defaults, Pattern, Rules};

/// Raise this when built-in rules change which requests are equal. Older seals then no longer vouch for a cassette,
/// and its stored request is read instead.
const REVISION: u32 = 1;

pub struct Matcher {
    pub(super) defaults: Defaults,
    pub(super) own: RuleSet,
    clients: Vec<OnceLock<RuleSet>>,
    pub(super) memo: Memo,
    fingerprint: Digest,
}

pub(super) struct RuleSet {
    pub binds: Vec<(Pattern, Kind)>,
    pub ignored: Ignored,
}

impl Matcher {
    pub fn new(rules: &Rules) -> Result<Self, BadPattern> {
        let bind = |rule: &crate::config::rules::Bind| {
            let is_legal = |character: char| character.is_ascii_alphanumeric() || matches!(character, '-' | '_');
            if rule.name.is_empty() || !rule.name.chars().all(is_legal) {
                let cause = "a name is made of letters, digits, `-` and `_`".into();
                return Err(BadPattern { rule: "[[bind]]", text: rule.name.clone(), cause });
            }
            let name = Arc::from(rule.name.as_str());
            let kind = if rule.noise { Kind::Noise { name, private: false } } else { Kind::Id(name) };
            Ok((Pattern::new("[[bind]]", &rule.pattern)?, kind))
        };
        let own = RuleSet {
            binds: rules.bind.iter().map(bind).collect::<Result<_, _>>()?,
            ignored: Ignored::new(rules.ignore.iter().map(|rule| rule.path.as_str()))?,
        };
        let clients = CLIENTS.iter().map(|_| OnceLock::new()).collect();
        let fingerprint = Sha256::digest(serde_json::json!([REVISION, rules]).to_string()).into();
        Ok(Self { defaults: rules.defaults, own, clients, memo: Memo::new(), fingerprint })
    }

    /// Changes whenever the rules do.
    pub fn fingerprint(&self) -> &Digest {
        &self.fingerprint
    }

    /// A client's position in the table and its rules, compiled on first use.
    pub(super) fn client(&self, name: &str) -> Option<(usize, &RuleSet)> {
        let position = CLIENTS.iter().position(|client| client.name == name).filter(|_| self.defaults.clients)?;
        let compile = || RuleSet::of(&CLIENTS[position]).expect("a test compiles the client table");
        Some((position, self.clients[position].get_or_init(compile)))
    }
}

impl RuleSet {
    pub fn of(client: &Client) -> Result<Self, BadPattern> {
        let noise =
            client.noise.iter().map(|(name, pattern)| (pattern, Kind::Noise { name: Arc::from(*name), private: true }));
        let ids = client.ids.iter().map(|(name, pattern)| (pattern, Kind::Id(Arc::from(*name))));
        let binds = noise.chain(ids).map(|(pattern, kind)| Ok((Pattern::new("client", pattern)?, kind)));
        Ok(Self { binds: binds.collect::<Result<_, _>>()?, ignored: Ignored::new(client.ignore.iter().copied())? })
    }
}
