//! Written turns and errors in OpenAI Chat's shapes.

use serde_json::{Value, json};

use super::Chat;
use crate::dialect::common::write::{self, CREATED, Frame, Script, pieces};
use crate::dialect::{Asked, Failure, Turn, Written};
use crate::wire::Framing;

pub fn turn(turn: &Turn, asked: &Asked) -> Written {
    let script = Script::new(&Chat, turn, asked, "call");
    let is_completion = asked.body["messages"].is_null();
    if !write::asks_to_stream(asked) {
        return write::whole(if is_completion { completion(&script) } else { body(&script) });
    }
    let usage_apart = asked.body["stream_options"]["include_usage"] == true;
    let events = if is_completion { vec![completion(&script)] } else { events(&script, usage_apart) };
    let mut written = write::framed(Framing::Sse, events.into_iter().map(Frame::unnamed));
    written.body.text.push_str("data: [DONE]\n\n");
    written
}

fn envelope(script: &Script, object: &str, choices: Value, usage: Value) -> Value {
    json!({
        "id": script.id("chatcmpl-"), "object": object, "created": CREATED, "model": script.model,
        "choices": choices, "usage": usage,
    })
}

fn finish_reason(script: &Script) -> &'static str {
    script.stop("stop", "tool_calls", "length")
}

fn usage(Script { usage, .. }: &Script) -> Value {
    json!({
        "prompt_tokens": usage.input, "completion_tokens": usage.output, "total_tokens": usage.total(),
        "prompt_tokens_details": { "cached_tokens": usage.cached, "cache_write_tokens": usage.cache_write },
        "completion_tokens_details": { "reasoning_tokens": usage.reasoning },
    })
}

fn completion(script: &Script) -> Value {
    let reason = script.stop("stop", "stop", "length");
    let choice = json!({ "index": 0, "text": script.turn.text, "logprobs": null, "finish_reason": reason });
    envelope(script, "text_completion", json!([choice]), usage(script))
}

pub fn call(id: &str, name: &str, arguments: &str) -> Value {
    json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } })
}

pub fn body(script: &Script) -> Value {
    let content = script.text().or(script.calls.is_empty().then_some(""));
    let mut message = json!({ "role": "assistant", "content": content, "refusal": null });
    if let Some(reasoning) = script.reasoning() {
        message["reasoning_content"] = reasoning.into();
    }
    if !script.calls.is_empty() {
        message["tool_calls"] = script.calls.iter().map(|one| call(&one.id, one.name, &one.arguments_text())).collect();
    }
    let choice = json!({ "index": 0, "message": message, "logprobs": null, "finish_reason": finish_reason(script) });
    envelope(script, "chat.completion", json!([choice]), usage(script))
}

/// A client that did not ask for usage may not expect a chunk without choices, so there the last choice carries it.
pub fn events(script: &Script, usage_apart: bool) -> Vec<Value> {
    let chunk = |choices, usage| envelope(script, "chat.completion.chunk", choices, usage);
    let choice = |delta, reason| json!([{ "index": 0, "delta": delta, "logprobs": null, "finish_reason": reason }]);
    let mut deltas = vec![json!({ "role": "assistant", "content": script.calls.is_empty().then_some("") })];
    deltas.extend(pieces(&script.turn.reasoning).map(|piece| json!({ "reasoning_content": piece })));
    deltas.extend(pieces(&script.turn.text).map(|piece| json!({ "content": piece })));
    for (index, one) in script.calls.iter().enumerate() {
        let mut start = call(&one.id, one.name, "");
        start["index"] = index.into();
        deltas.push(json!({ "tool_calls": [start] }));
        let more = |piece| json!({ "tool_calls": [{ "index": index, "function": { "arguments": piece } }] });
        deltas.extend(pieces(&one.arguments_text()).map(more));
    }
    let mut events: Vec<_> = deltas.into_iter().map(|delta| chunk(choice(delta, None), Value::Null)).collect();
    let last = choice(json!({}), Some(finish_reason(script)));
    match usage_apart {
        true => events.extend([chunk(last, Value::Null), chunk(json!([]), usage(script))]),
        false => events.push(chunk(last, usage(script))),
    }
    events
}

/// The object under `error`, which all of OpenAI's APIs share.
pub fn error_object(failure: &Failure) -> Value {
    const INVALID: &str = "invalid_request_error";
    let (kind, code, usual) = match failure.status {
        401 => (INVALID, Some("invalid_api_key"), "Incorrect API key provided."),
        402 => ("insufficient_quota", Some("insufficient_quota"), "You exceeded your current quota."),
        404 => (INVALID, Some("model_not_found"), "The model does not exist or you do not have access to it."),
        429 => ("requests", Some("rate_limit_exceeded"), "Rate limit reached for requests."),
        503 | 529 => ("server_error", None, "The engine is currently overloaded, please try again later."),
        500.. => ("server_error", None, "The server had an error while processing your request."),
        _ => (INVALID, None, failure.phrase()),
    };
    json!({ "message": failure.message_or(usual), "type": kind, "param": null, "code": code })
}

pub fn error(failure: &Failure) -> Written {
    let mut written = write::error(failure, json!({ "error": error_object(failure) }));
    if failure.status == 429 {
        let reset = format!("{}ms", failure.retry_after.unwrap_or_default().as_millis());
        written.headers.extend([("x-ratelimit-remaining-requests", "0".into()), ("x-ratelimit-reset-requests", reset)]);
    }
    written
}
