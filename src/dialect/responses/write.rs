//! Written turns in the shapes of OpenAI's Responses API.

use serde_json::{Value, json};

use super::Responses;
use crate::dialect::common::object::items;
use crate::dialect::common::write::{self, CREATED, Frame, Script, pieces};
use crate::dialect::{Asked, Failure, Turn, Written, chat};
use crate::wire::Framing;

pub fn turn(turn: &Turn, asked: &Asked) -> Written {
    let response = body(&Script::new(&Responses, turn, asked, "call"), asked.body);
    match write::asks_to_stream(asked) {
        true => write::framed(Framing::Sse, events(response).into_iter().map(Frame::typed)),
        false => write::whole(response),
    }
}

fn body(script: &Script, request: &Value) -> Value {
    let status = script.stop("completed", "completed", "incomplete");
    let mut output = Vec::from_iter(script.reasoning().map(|text| {
        json!({ "id": script.id("rs_"), "type": "reasoning", "summary": [{ "type": "summary_text", "text": text }] })
    }));
    if script.text().is_some() || script.calls.is_empty() {
        let part = json!({ "type": "output_text", "text": script.turn.text, "annotations": [], "logprobs": [] });
        let id = script.id("msg_");
        output.push(json!({ "id": id, "type": "message", "status": status, "role": "assistant", "content": [part] }));
    }
    for call in &script.calls {
        let takes_text =
            items(&request["tools"]).iter().any(|tool| tool["type"] == "custom" && tool["name"] == call.name);
        let (kind, field) = if takes_text { ("custom_tool_call", "input") } else { ("function_call", "arguments") };
        output.push(json!({
            "id": format!("fc_{}", call.id), "type": kind, "status": "completed", "call_id": call.id, "name": call.name,
            field: call.arguments_text(),
        }));
    }
    let usage = script.usage;
    json!({
        "id": script.id("resp_"), "object": "response", "created_at": CREATED, "status": status, "error": null,
        "incomplete_details": script.turn.cut_off.then(|| json!({ "reason": "max_output_tokens" })),
        "model": script.model, "output": output, "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        "usage": {
            "input_tokens": usage.input, "output_tokens": usage.output, "total_tokens": usage.total(),
            "input_tokens_details": { "cached_tokens": usage.cached, "cache_write_tokens": usage.cache_write },
            "output_tokens_details": { "reasoning_tokens": usage.reasoning },
        },
    })
}

fn with(base: &Value, changes: Value) -> Value {
    let fields = base.as_object().into_iter().chain(changes.as_object()).flatten();
    fields.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn events(response: Value) -> Vec<Value> {
    let event = |kind: &str, fields| with(&json!({ "type": format!("response.{kind}") }), fields);
    let opening = json!({ "status": "in_progress", "incomplete_details": null, "output": [], "usage": null });
    let opening = json!({ "response": with(&response, opening) });
    let mut events = vec![event("created", opening.clone()), event("in_progress", opening)];
    for (index, item) in items(&response["output"]).iter().enumerate() {
        let (emptied, inner) = item_events(item);
        events.push(event("output_item.added", json!({ "output_index": index, "item": with(item, emptied) })));
        let place = json!({ "item_id": item["id"], "output_index": index });
        events.extend(inner.into_iter().map(|(kind, fields)| event(&kind, with(&place, fields))));
        events.push(event("output_item.done", json!({ "output_index": index, "item": item })));
    }
    events.push(event(response["status"].as_str().unwrap_or_default(), json!({ "response": response })));
    events.into_iter().zip(0..).map(|(event, number)| with(&event, json!({ "sequence_number": number }))).collect()
}

/// The fields that an item opens with, and the events that fill them.
fn item_events(item: &Value) -> (Value, Vec<(String, Value)>) {
    let grow = |kind: &str, field: &str, whole: &Value, place: &Value| {
        let delta = |piece| (format!("{kind}.delta"), with(place, json!({ "delta": piece })));
        let done = (format!("{kind}.done"), with(place, json!({ field: whole })));
        pieces(whole.as_str().unwrap_or_default()).map(delta).chain([done]).collect::<Vec<_>>()
    };
    let in_part = |part_kind: &str, text_kind: &str, part: &Value, place: Value| {
        let added = with(&place, json!({ "part": with(part, json!({ "text": "" })) }));
        let mut events = vec![(format!("{part_kind}.added"), added)];
        events.extend(grow(text_kind, "text", &part["text"], &place));
        events.push((format!("{part_kind}.done"), with(&place, json!({ "part": part }))));
        events
    };
    match item["type"].as_str() {
        Some("reasoning") => (
            json!({ "summary": [] }),
            in_part(
                "reasoning_summary_part",
                "reasoning_summary_text",
                &item["summary"][0],
                json!({ "summary_index": 0 }),
            ),
        ),
        Some("message") => (
            json!({ "status": "in_progress", "content": [] }),
            in_part("content_part", "output_text", &item["content"][0], json!({ "content_index": 0, "logprobs": [] })),
        ),
        Some("custom_tool_call") => (
            json!({ "status": "in_progress", "input": "" }),
            grow("custom_tool_call_input", "input", &item["input"], &Value::Null),
        ),
        _ => (
            json!({ "status": "in_progress", "arguments": "" }),
            grow("function_call_arguments", "arguments", &item["arguments"], &json!({ "name": item["name"] })),
        ),
    }
}

/// The documented event has its fields at the top. The real one nests them, and only that makes the SDKs raise.
pub fn error_event(failure: &Failure) -> Frame {
    let error = chat::write::error_object(failure);
    Frame::typed(with(&error, json!({ "type": "error", "sequence_number": 0, "error": error })))
}
