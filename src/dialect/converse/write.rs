//! Written turns in Converse's shapes, and Bedrock's errors.

use serde_json::{Value, json};

use super::Converse;
use crate::dialect::common::object::Object;
use crate::dialect::common::request;
use crate::dialect::common::write::{self, Frame, SIGNATURE, Script, pieces};
use crate::dialect::{Asked, Failure, Turn, Written};
use crate::wire::Framing;

pub fn turn(turn: &Turn, asked: &Asked) -> Option<Written> {
    let script = Script::new(&Converse, turn, asked, "tooluse");
    match request::path(asked.url).rsplit('/').next()? {
        "converse" => Some(write::whole(body(&script))),
        "converse-stream" => {
            let named = events(&script).into_iter().flat_map(|event| Object::from(event).0);
            Some(write::framed(Framing::EventStream, named.map(|(name, data)| Frame(Some(name), data))))
        }
        _ => None,
    }
}

fn stop_reason(script: &Script) -> &'static str {
    script.stop("end_turn", "tool_use", "max_tokens")
}

fn usage(Script { usage, .. }: &Script) -> Value {
    json!({
        "inputTokens": usage.uncached(), "outputTokens": usage.output, "totalTokens": usage.total(),
        "cacheReadInputTokens": usage.cached, "cacheWriteInputTokens": usage.cache_write,
    })
}

pub fn body(script: &Script) -> Value {
    let signed = |text| json!({ "reasoningContent": { "reasoningText": { "text": text, "signature": SIGNATURE } } });
    let calls = script.calls.iter();
    let calls =
        calls.map(|call| json!({ "toolUse": { "toolUseId": call.id, "name": call.name, "input": call.arguments } }));
    let text = script.text().map(|text| json!({ "text": text }));
    let content: Vec<_> = script.reasoning().map(signed).into_iter().chain(text).chain(calls).collect();
    json!({
        "output": { "message": { "role": "assistant", "content": content } }, "stopReason": stop_reason(script),
        "usage": usage(script), "metrics": { "latencyMs": 0 },
    })
}

/// Each event is an object whose only key is its name.
pub fn events(script: &Script) -> Vec<Value> {
    let reasoning = script.reasoning().map(|text| {
        let deltas = pieces(text).map(|piece| json!({ "text": piece })).chain([json!({ "signature": SIGNATURE })]);
        (None, deltas.map(|delta| json!({ "reasoningContent": delta })).collect())
    });
    let text = script.text().map(|text| (None, pieces(text).map(|piece| json!({ "text": piece })).collect()));
    let calls = script.calls.iter().map(|call| {
        let deltas: Vec<_> =
            pieces(&call.arguments_text()).map(|piece| json!({ "toolUse": { "input": piece } })).collect();
        (Some(json!({ "toolUse": { "toolUseId": call.id, "name": call.name } })), deltas)
    });
    let mut events = vec![json!({ "messageStart": { "role": "assistant" } })];
    for (index, (start, deltas)) in reasoning.into_iter().chain(text).chain(calls).enumerate() {
        events
            .extend(start.map(|start| json!({ "contentBlockStart": { "contentBlockIndex": index, "start": start } })));
        events.extend(
            deltas.iter().map(|delta| json!({ "contentBlockDelta": { "contentBlockIndex": index, "delta": delta } })),
        );
        events.push(json!({ "contentBlockStop": { "contentBlockIndex": index } }));
    }
    events.push(json!({ "messageStop": { "stopReason": stop_reason(script) } }));
    events.push(json!({ "metadata": { "usage": usage(script), "metrics": { "latencyMs": 0 } } }));
    events
}

/// The exception's type, its name inside a stream, which knows fewer of them, and its body.
fn exception(failure: &Failure) -> (&'static str, &'static str, Value) {
    const INVALID: &str = "validationException";
    const MODEL: &str = "modelStreamErrorException";
    let (kind, in_stream, usual) = match failure.status {
        401 => ("UnrecognizedClientException", INVALID, "The security token included in the request is invalid."),
        403 => ("AccessDeniedException", INVALID, "You don't have access to the model with the specified model ID."),
        404 => (
            "ResourceNotFoundException",
            INVALID,
            "Could not resolve the foundation model from the provided model identifier.",
        ),
        408 => {
            ("ModelTimeoutException", MODEL, "Model has timed out in processing the request. Try your request again.")
        }
        424 => ("ModelErrorException", MODEL, "The system encountered an unexpected error during processing."),
        429 => ("ThrottlingException", "throttlingException", "Too many requests, please wait before trying again."),
        503 | 529 => {
            ("ServiceUnavailableException", "serviceUnavailableException", "Bedrock is unable to process your request.")
        }
        500.. => ("InternalServerException", "internalServerException", "The system encountered an unexpected error."),
        _ => ("ValidationException", INVALID, failure.phrase()),
    };
    (kind, in_stream, json!({ "message": failure.message_or(usual) }))
}

pub fn error(failure: &Failure) -> Written {
    let (kind, _, body) = exception(failure);
    let mut written = write::error(failure, body);
    written.headers.push(("x-amzn-errortype", kind.to_owned()));
    written
}

pub fn error_event(failure: &Failure) -> Frame {
    let (_, name, body) = exception(failure);
    Frame(Some(name.to_owned()), body)
}
