//! What the proxy and a scope hand each other. Bodies are decoded, and no type here knows of a socket.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use serde_json::json;

use crate::secrets::Scrubbed;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: Method,
    /// The provider's own `https` URL with its query, whichever route or upstream is in use.
    pub url: String,
    /// The provider's short name, or else its host. It starts the cassette's file name.
    pub provider: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Why this request may not go to the provider, such as a dummy key. If it is not recorded, it is then a miss.
    pub unsendable: Option<String>,
}

/// An answer that dubtape gives itself: replayed, scripted or an error.
#[derive(Debug, Clone)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: ReplyBody,
}

#[derive(Debug, Clone)]
pub enum ReplyBody {
    Whole(Bytes),
    /// Each chunk is sent after its delay.
    Paced(Vec<(Duration, Bytes)>, End),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Clean,
    /// Drop the connection without ending the body.
    Cut,
    /// Send nothing more until the client gives up.
    Stall,
}

/// What a provider sent.
#[derive(Debug, Clone)]
pub struct Received {
    pub status: StatusCode,
    /// Follow-up URLs here and in the body name the provider's own host, not the proxy or an upstream.
    pub headers: HeaderMap,
    pub body: Bytes,
    /// For each chunk: the length of the body so far, and the time since the request was sent.
    pub arrivals: Vec<(usize, Duration)>,
    /// Why the body did not end cleanly.
    pub cut: Option<String>,
}

impl ReplyBody {
    pub fn bytes(&self) -> Bytes {
        match self {
            Self::Whole(bytes) => bytes.clone(),
            Self::Paced(chunks, _) => chunks.iter().flat_map(|(_, chunk)| chunk.iter().copied()).collect(),
        }
    }
}

impl Reply {
    /// An error of dubtape's own, in the one shape from which every known SDK shows the message and does not retry.
    pub fn error(status: StatusCode, code: &str, message: &Scrubbed) -> Self {
        // Several SDKs print the raw JSON, where a line break would show as an escape.
        let message = format!("dubtape: {}", message.replace('\n', " "));
        let error = json!({
            "type": "invalid_request_error", "message": message, "param": null, "code": code,
            "status": "FAILED_PRECONDITION",
        });
        let body = json!({ "type": "error", "message": message, "error": error });
        let headers = [
            ("content-type", "application/json"),
            ("x-should-retry", "false"),
            ("x-amzn-errortype", "ValidationException"),
        ];
        let headers = headers.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
        Self { status, headers: headers.into_iter().collect(), body: ReplyBody::Whole(body.to_string().into()) }
    }
}
