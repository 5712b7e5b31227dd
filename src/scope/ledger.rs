//! What happened in a scope: the one source for summaries, goldens, expectations and pruning.

use std::collections::BTreeSet;

use crate::cassette::ScopeName;
use crate::dialect::Dialect;
use crate::wire::Document;

#[derive(Debug, Clone)]
pub struct Ledger {
    pub scope: ScopeName,
    pub counts: Counts,
    /// Any of these fails the scope.
    pub findings: Vec<Finding>,
    /// The names of the bindings that were in use.
    pub bound: BTreeSet<String>,
    /// Every answered request, in order of arrival. Empty for `default`, which can be long-lived and has no golden.
    pub calls: Vec<Call>,
    /// The file names of the cassettes that were replayed or written.
    pub used: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Counts {
    pub requests: u64,
    pub replayed: u64,
    pub recorded: u64,
    /// Asked of a provider in `live` mode.
    pub live: u64,
    pub missed: u64,
    pub not_stored: u64,
    /// Repeated requests in `default` that shared one answer.
    pub shared: u64,
}

#[derive(Debug, Clone)]
pub enum Finding {
    /// Something that the proxy or a runner found, such as an unlisted host, with what would settle it.
    Other { message: String, fix: Option<String> },
    /// A cassette that cannot be read or written. Unlike other findings, it gives exit status 2.
    BadFile(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Replayed,
    Provider,
}

/// One request and its answer as a transcript shows them: the same when recording and on any replay.
///
/// Secrets, folders and other bound values stand as labels such as `<root>`, `<uuid-1>` and `<now>`.
#[derive(Debug, Clone)]
pub struct Call {
    /// The request's key, in hex. It orders independent calls in a way that does not depend on their arrival.
    pub key: String,
    pub method: String,
    pub url: String,
    /// Only the headers that are in the key.
    pub headers: Vec<(String, String)>,
    pub dialect: Option<&'static dyn Dialect>,
    /// The body in canonical form: keys sorted, and without what the key leaves out. A form or multipart body is an
    /// object of its fields, other text is a string, other bytes are `{"base64": …}`, and no body is null.
    pub body: serde_json::Value,
    pub status: u16,
    pub content_type: Option<String>,
    /// The answer's text, or else its bytes.
    pub answer: Result<Document, bytes::Bytes>,
    pub source: Source,
    pub carried_over: bool,
}
