//! What dubtape says in a provider's place: written turns and errors, before and after a dialect gives them a shape.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::Usage;
use crate::wire::Document;

/// One written answer.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Turn {
    pub text: String,
    pub reasoning: String,
    /// Each tool's name and arguments.
    pub tool_calls: Vec<(String, Value)>,
    /// Estimated from the lengths of the request and the turn, unless given.
    pub usage: Option<Usage>,
    /// The answer stops as if it had reached the limit on tokens.
    pub cut_off: bool,
}

/// The request that a turn answers.
#[derive(Debug, Clone, Copy)]
pub struct Asked<'a> {
    pub url: &'a str,
    pub body: &'a Value,
    /// The turn's place in its script. Ids are made from it, so they are distinct and the same on every run.
    pub number: usize,
}

/// An error to give in a provider's own shape.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Failure {
    pub status: u16,
    /// In place of the provider's usual message for this status.
    pub message: Option<String>,
    /// The wait that the retry headers ask for. Without it, they ask for as short a wait as SDKs will honour.
    pub retry_after: Option<Duration>,
}

/// An answer that is ready to send, with [`Document::into_bytes`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Written {
    pub status: u16,
    /// Lower-case names, `content-type` among them.
    pub headers: Vec<(&'static str, String)>,
    pub body: Document,
}

/// An unstreamed request with one prompt, without credentials.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Question {
    /// What the dialect's official SDK appends to its base URL, such as `/chat/completions` or `/v1/messages`.
    pub path: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: Value,
}
