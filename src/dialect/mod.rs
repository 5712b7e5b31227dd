//! Provider APIs: which one a request speaks, and whether an answer in it is whole. No I/O.

pub mod fields;

use crate::wire::Document;

/// How a 2xx answer whose body ended cleanly ends by its dialect's rules.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Complete,
    /// The closing event is missing.
    Cut,
    /// The provider reported an error inside the answer.
    Failed(String),
}

pub trait Dialect: Sync + std::fmt::Debug {
    fn name(&self) -> &'static str;

    /// Whether a POST to `path` (no query), whose JSON body has these top-level fields, is in this dialect.
    fn claims(&self, path: &str, has_field: &dyn Fn(&str) -> bool) -> bool;

    /// Top-level request fields that identify the caller and do not change the answer.
    fn tracking_fields(&self) -> &'static [&'static str] {
        &["user", "metadata", "prompt_cache_key"]
    }

    fn ending(&self, answer: &Document) -> Ending;
}

const DIALECTS: &[&dyn Dialect] = &[];

/// Runs for every request, so it looks at the path and at top-level field names only.
pub fn detect(path: &str, has_field: &dyn Fn(&str) -> bool) -> Option<&'static dyn Dialect> {
    DIALECTS.iter().copied().find(|dialect| dialect.claims(path, has_field))
}
