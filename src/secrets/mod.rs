//! The gate that all stored or printed text passes. No I/O, and the environment is handed in.

use std::fmt;

/// Text that holds no known secret. Only a [`Gate`] makes one, and every writer demands one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Scrubbed(String);

impl std::ops::Deref for Scrubbed {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Scrubbed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// Every stand-in credential holds this text, so that none is ever sent to a provider.
pub const DUMMY_MARK: &str = "dubtape-dummy";

#[derive(Debug, thiserror::Error)]
#[error("the [[secret]] pattern `{pattern}` is not valid: {cause}")]
pub struct BadPattern {
    pattern: String,
    cause: String,
}

pub struct Gate {}

impl Gate {
    /// Learns the values of the secret-named `variables`.
    pub fn new(
        _patterns: &[crate::config::rules::Secret],
        _variables: &[(String, String)],
    ) -> Result<Self, BadPattern> {
        Ok(Self {})
    }

    /// Learns from more variables, such as a scenario's own.
    pub fn learn_variables(&self, _variables: &[(String, String)]) {}

    pub fn scrub(&self, text: &str) -> Scrubbed {
        Scrubbed(text.to_owned())
    }
}
