//! A request and its answer as a reader sees them.

use crate::dialect::Dialect;
use crate::wire::Document;

/// One request and its answer as a transcript shows them: the same when recording and on any replay.
///
/// Secrets, folders and other bound values stand as labels such as `‹root›`, `‹uuid-1›` and `‹now›`.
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
    pub carried_over: bool,
}
