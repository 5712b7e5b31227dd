//! Reads providers' errors: where they are, what they say, and whether the account is their cause.

use http::HeaderMap;
use serde_json::Value;

use super::object::{is_blank, items};
use super::stream::payload;
use crate::wire::{Document, Event, Framing, json};

/// The message of an error inside an answer whose status was 2xx.
pub fn in_event(answer: &Document, event: &Event) -> Option<String> {
    announced(answer, event).or_else(|| in_payload(answer, event))
}

/// The message of an event that its own name or headers call an error, which needs no dialect to tell.
pub fn announced(answer: &Document, event: &Event) -> Option<String> {
    let text = &answer.text[event.span.clone()];
    let exception = answer.framing == Framing::EventStream
        && text.lines().any(|line| matches!(line, ":message-type: exception" | ":message-type: error"));
    (exception || event.name == Some("error")).then(|| {
        let header = text.lines().find_map(|line| line.strip_prefix(":error-message: "));
        header.map_or_else(|| message(&event.data().unwrap_or_default().0), str::to_owned)
    })
}

/// Finish reasons that say that the provider gave up, and not that the model or a filter decided to stop.
const BROKEN_OFF: &[&str] =
    &["error", "ERROR", "TIMEOUT", "abort", "aborted", "network_error", "insufficient_system_resource"];

fn in_payload(answer: &Document, event: &Event) -> Option<String> {
    let mut words = answer.text[event.span.clone()].split('"');
    if !words.any(|word| matches!(word, "failed" | "response.failed") || BROKEN_OFF.contains(&word)) {
        return None;
    }
    let event = payload(answer.framing, event)?;
    let places = [&event, &event["response"], &event["interaction"], &event["delta"], &event["x_groq"]]
        .into_iter()
        .chain(items(&event["choices"]));
    let mut failed = places.filter(|place| {
        !(is_blank(&place["error"]) || place["error"] == false)
            || ["type", "object", "event_type"].iter().any(|field| place[field] == "error")
            || place["status"] == "failed"
            || place["finish_reason"].as_str().is_some_and(|reason| BROKEN_OFF.contains(&reason))
    });
    failed.next().map(|place| stated(place).unwrap_or("the provider ended the answer with an error").to_owned())
}

fn stated(body: &Value) -> Option<&str> {
    let places =
        ["/error/message", "/error", "/message", "/Message", "/detail", "/0/error/message", "/errors/0/message"];
    places.iter().find_map(|place| body.pointer(place)?.as_str().filter(|message| !message.is_empty()))
}

/// What an error's body says. One that is no known shape, such as a page of HTML, is given by its start.
pub fn message(body: &str) -> String {
    const SHOWN: usize = 400;
    match json::to_value(body).as_ref().and_then(stated) {
        Some(message) => message.to_owned(),
        None => body.split_whitespace().flat_map(|word| [" ", word]).flat_map(str::chars).skip(1).take(SHOWN).collect(),
    }
}

const ACCOUNT_CODES: &[&str] = &[
    "access_terminated",
    "account_deactivated",
    "api_key_expired",
    "api_key_invalid",
    "arrearage",
    "authentication_error",
    "billing_disabled",
    "billing_error",
    "billing_hard_limit_reached",
    "billing_not_active",
    "budget_exceeded",
    "insufficient_quota",
    "invalid_api_key",
    "invalid_organization",
    "organization_restricted",
    "permission_denied",
    "permission_error",
    "unauthenticated",
];

/// Whole phrases, because a message can quote the request: a tool may well be called `billing`.
const ACCOUNT_PHRASES: &[&str] = &[
    "api key expired",
    "api key is invalid",
    "api key is missing",
    "api key not found",
    "api key not valid",
    "api usage limits",
    "billing hard limit",
    "budget has been exceeded",
    "credit balance",
    "enable billing",
    "exceeded your current quota",
    "incorrect api key",
    "insufficient balance",
    "insufficient credits",
    "invalid api key",
    "invalid api token",
    "invalid x-api-key",
    "missing api key",
    "model use case details have not been submitted",
    "organization has been disabled",
    "organization must be verified",
    "out of extra usage",
    "security token included in the request",
    "user location is not supported",
];

/// Whether an error comes from the caller's key or account, which some providers report with status 400.
pub fn is_auth_or_billing(status: u16, body: &str) -> bool {
    if status < 400 {
        return false;
    }
    let parsed = json::to_value(body).unwrap_or_default();
    let outer = parsed.get(0).unwrap_or(&parsed);
    let places = [outer, &outer["error"]].into_iter().chain(items(&outer["error"]["details"]));
    let mut codes = places.flat_map(|place| ["code", "type", "status", "reason"].map(|field| place[field].as_str()));
    let message = message(body).to_lowercase();
    matches!(status, 401 | 402 | 403 | 407)
        || codes.any(|code| code.is_some_and(|code| ACCOUNT_CODES.contains(&code.to_lowercase().as_str())))
        || ACCOUNT_PHRASES.iter().any(|phrase| message.contains(phrase))
        // All that Bedrock says to an account that it has not cleared.
        || message == "operation not allowed"
}

/// Whether an error comes from a limit or a passing state, though its status blames the request. AWS gives those
/// status 400 and names them in a header; Groq answers 413 when a request is over the account's tokens per minute.
pub fn is_passing(headers: &HeaderMap, body: &str) -> bool {
    const AWS_KINDS: [&str; 4] = ["Throttling", "ServiceQuotaExceeded", "LimitExceeded", "ConflictException"];
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    header("x-should-retry") == "true"
        || AWS_KINDS.iter().any(|kind| header("x-amzn-errortype").contains(kind))
        || json::to_value(body).is_some_and(|body| body["error"]["code"] == "rate_limit_exceeded")
}
