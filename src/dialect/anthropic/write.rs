//! Written turns and errors in the shapes of Anthropic's Messages API.

use serde_json::{Value, json};

use super::Anthropic;
use crate::dialect::common::write::{self, Frame, SIGNATURE, Script, pieces};
use crate::dialect::{Asked, Failure, Turn, Written};
use crate::wire::Framing;

pub fn turn(turn: &Turn, asked: &Asked) -> Written {
    let script = Script::new(&Anthropic, turn, asked, "toolu");
    match write::asks_to_stream(asked) {
        true => write::framed(Framing::Sse, events(&script).into_iter().map(Frame::typed)),
        false => write::whole(body(&script)),
    }
}

fn message(script: &Script, content: Vec<Value>, stop_reason: Option<&str>, usage: Value) -> Value {
    json!({
        "id": script.id("msg_"), "type": "message", "role": "assistant", "model": script.model, "content": content,
        "stop_reason": stop_reason, "stop_sequence": null, "usage": usage,
    })
}

fn stop_reason(script: &Script) -> &'static str {
    script.stop("end_turn", "tool_use", "max_tokens")
}

fn usage(Script { usage, .. }: &Script, output: u64, reasoning: u64) -> Value {
    json!({
        "input_tokens": usage.uncached(), "cache_creation_input_tokens": usage.cache_write,
        "cache_read_input_tokens": usage.cached, "output_tokens": output,
        "output_tokens_details": { "thinking_tokens": reasoning },
    })
}

pub fn body(script: &Script) -> Value {
    let thinking =
        script.reasoning().map(|text| json!({ "type": "thinking", "thinking": text, "signature": SIGNATURE }));
    let text = script.text().map(|text| json!({ "type": "text", "text": text }));
    let calls = script.calls.iter();
    let calls =
        calls.map(|call| json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments }));
    let content = thinking.into_iter().chain(text).chain(calls).collect();
    message(script, content, Some(stop_reason(script)), usage(script, script.usage.output, script.usage.reasoning))
}

pub fn events(script: &Script) -> Vec<Value> {
    let deltas = |kind: &str, field: &str, text: &str| -> Vec<Value> {
        pieces(text).map(|piece| json!({ "type": kind, field: piece })).collect()
    };
    let thinking = script.reasoning().map(|text| {
        let signed = [deltas("thinking_delta", "thinking", text), deltas("signature_delta", "signature", SIGNATURE)];
        (json!({ "type": "thinking", "thinking": "", "signature": "" }), signed.concat())
    });
    let text = script.text().map(|text| (json!({ "type": "text", "text": "" }), deltas("text_delta", "text", text)));
    let calls = script.calls.iter().map(|call| {
        let block = json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": {} });
        (block, deltas("input_json_delta", "partial_json", &call.arguments_text()))
    });
    let opening = message(script, Vec::new(), None, usage(script, 0, 0));
    let mut events = vec![json!({ "type": "message_start", "message": opening })];
    for (index, (block, deltas)) in thinking.into_iter().chain(text).chain(calls).enumerate() {
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(
            deltas.iter().map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    events.push(json!({
        "type": "message_delta", "delta": { "stop_reason": stop_reason(script), "stop_sequence": null },
        "usage": usage(script, script.usage.output, script.usage.reasoning),
    }));
    events.push(json!({ "type": "message_stop" }));
    events
}

pub fn error_body(failure: &Failure) -> Value {
    let (kind, usual) = match failure.status {
        401 => ("authentication_error", "invalid x-api-key"),
        402 => ("billing_error", "Your credit balance is too low to access the Anthropic API."),
        403 => ("permission_error", "Your API key does not have permission to use the specified resource."),
        404 => ("not_found_error", "The requested resource could not be found."),
        413 => ("request_too_large", "Request exceeds the maximum allowed number of bytes."),
        429 => ("rate_limit_error", "This request would exceed the rate limit for your organization."),
        504 => ("timeout_error", "Request timed out."),
        529 => ("overloaded_error", "Overloaded"),
        500.. => ("api_error", "Internal server error"),
        _ => ("invalid_request_error", failure.phrase()),
    };
    let error = json!({ "type": kind, "message": failure.message_or(usual) });
    json!({ "type": "error", "error": error, "request_id": "req_script" })
}

pub fn error(failure: &Failure) -> Written {
    let mut written = write::error(failure, error_body(failure));
    written
        .headers
        .extend([("request-id", "req_script".into()), ("x-should-retry", failure.is_retryable().to_string())]);
    written.headers.extend((failure.status == 429).then(|| ("anthropic-ratelimit-requests-remaining", "0".into())));
    written
}
