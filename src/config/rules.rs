//! The matching and secret rules, as `dubtape.toml` and the client table spell them.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Rules {
    pub defaults: Defaults,
    pub bind: Vec<Bind>,
    pub ignore: Vec<Ignore>,
    pub secret: Vec<Secret>,
}

/// `[defaults]`: a switch for each built-in binding.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Defaults {
    pub root: bool,
    pub cwd: bool,
    pub home: bool,
    pub temp: bool,
    pub proxy: bool,
    pub uuids: bool,
    pub tool_call_ids: bool,
    pub now: bool,
    pub clients: bool,
}

impl Default for Defaults {
    fn default() -> Self {
        Self {
            root: true,
            cwd: true,
            home: true,
            temp: true,
            proxy: true,
            uuids: true,
            tool_call_ids: true,
            now: true,
            clients: true,
        }
    }
}

/// `[[bind]]`. If the pattern has a group named `value`, only that group is bound.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bind {
    pub name: String,
    pub pattern: String,
    /// The value is noise, such as a duration: equal values need not stay equal, and it is not written back.
    #[serde(default)]
    pub noise: bool,
}

/// `[[ignore]]`: a JSONPath whose fields leave the key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ignore {
    pub path: String,
}

/// `[[secret]]`. If the pattern has a group named `value`, only that group is the secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    pub pattern: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the {rule} rule `{text}` is not valid: {cause}")]
pub struct BadPattern {
    pub rule: &'static str,
    pub text: String,
    pub cause: String,
}

/// A rule's regular expression, compiled.
#[derive(Debug, Clone)]
pub struct Pattern {
    regex: regex::Regex,
    has_value_group: bool,
}

impl Pattern {
    pub fn new(rule: &'static str, text: &str) -> Result<Self, BadPattern> {
        let regex = regex::Regex::new(text).map_err(|cause| BadPattern {
            rule,
            text: text.into(),
            cause: cause.to_string(),
        })?;
        Ok(Self { has_value_group: regex.capture_names().flatten().any(|name| name == "value"), regex })
    }

    pub fn spans(&self, text: &str) -> Vec<std::ops::Range<usize>> {
        let span = |found: regex::Match| (!found.is_empty()).then(|| found.range());
        if self.has_value_group {
            self.regex.captures_iter(text).filter_map(|groups| span(groups.name("value")?)).collect()
        } else {
            self.regex.find_iter(text).filter_map(span).collect()
        }
    }
}
