//! Written turns in the shapes of Cohere's second chat API.

use serde_json::{Value, json};

use super::Cohere;
use crate::dialect::chat::write::call;
use crate::dialect::common::write::{self, Frame, Script, pieces};
use crate::dialect::{Asked, Turn, Written};
use crate::wire::Framing;

pub fn turn(turn: &Turn, asked: &Asked) -> Written {
    let script = Script::new(&Cohere, turn, asked, "call");
    if write::asks_to_stream(asked) {
        return write::framed(Framing::Sse, events(&script).into_iter().map(Frame::typed));
    }
    let content: Vec<_> = blocks(&script).map(|(kind, text)| json!({ "type": kind, kind: text })).collect();
    let mut body = ending(&script);
    body["id"] = script.id("").into();
    body["message"] = json!({ "role": "assistant", "content": content });
    if !script.calls.is_empty() {
        let calls = script.calls.iter().map(|one| call(&one.id, one.name, &one.arguments_text()));
        body["message"]["tool_calls"] = calls.collect();
    }
    write::whole(body)
}

fn blocks<'a>(script: &Script<'a>) -> impl Iterator<Item = (&'static str, &'a str)> + use<'a> {
    script.reasoning().map(|text| ("thinking", text)).into_iter().chain(script.text().map(|text| ("text", text)))
}

fn ending(script: &Script) -> Value {
    let tokens = json!({ "input_tokens": script.usage.input, "output_tokens": script.usage.output });
    let usage = json!({ "billed_units": tokens, "tokens": tokens });
    json!({ "finish_reason": script.stop("COMPLETE", "TOOL_CALL", "MAX_TOKENS"), "usage": usage })
}

fn events(script: &Script) -> Vec<Value> {
    let opening = json!({ "message": { "role": "assistant" } });
    let mut events = vec![json!({ "id": script.id(""), "type": "message-start", "delta": opening })];
    let mut add = |kind: &str, field: &str, index: usize, start: Value, deltas: Vec<Value>| {
        let event = |step, value| {
            let kind = format!("{kind}-{step}");
            json!({ "type": kind, "index": index, "delta": { "message": { field: value } } })
        };
        events.push(event("start", start));
        events.extend(deltas.into_iter().map(|delta| event("delta", delta)));
        events.push(json!({ "type": format!("{kind}-end"), "index": index }));
    };
    for (index, (kind, text)) in blocks(script).enumerate() {
        let deltas = pieces(text).map(|piece| json!({ kind: piece })).collect();
        add("content", "content", index, json!({ "type": kind, kind: "" }), deltas);
    }
    for (index, one) in script.calls.iter().enumerate() {
        let deltas = pieces(&one.arguments_text()).map(|piece| json!({ "function": { "arguments": piece } })).collect();
        add("tool-call", "tool_calls", index, call(&one.id, one.name, ""), deltas);
    }
    events.push(json!({ "type": "message-end", "delta": ending(script) }));
    events
}
