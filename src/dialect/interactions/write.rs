//! Written turns in the shapes of Gemini's Interactions API.

use serde_json::{Value, json};

use super::Interactions;
use crate::dialect::common::write::{self, CREATED_TEXT, Frame, SIGNATURE, Script, pieces};
use crate::dialect::{Asked, Turn, Written};
use crate::wire::Framing;

pub fn turn(turn: &Turn, asked: &Asked) -> Written {
    let script = Script::new(&Interactions, turn, asked, "call");
    if write::asks_to_stream(asked) {
        return write::framed(Framing::Sse, events(&script).into_iter().map(frame));
    }
    let thought =
        script.reasoning().map(|said| json!({ "type": "thought", "signature": SIGNATURE, "summary": [text(said)] }));
    let output = script.text().map(|said| json!({ "type": "model_output", "content": [text(said)] }));
    let calls = script.calls.iter().map(|one| call(&one.id, one.name, &one.arguments));
    let mut body = finished(&script);
    body["steps"] = thought.into_iter().chain(output).chain(calls).collect();
    write::whole(body)
}

pub fn frame(event: Value) -> Frame {
    Frame(event["event_type"].as_str().map(str::to_owned), event)
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn call(id: &str, name: &str, arguments: &Value) -> Value {
    json!({ "type": "function_call", "id": id, "name": name, "arguments": arguments })
}

fn interaction(script: &Script, status: &str) -> Value {
    json!({
        "id": script.id("v1_"), "object": "interaction", "model": script.model, "status": status,
        "created": CREATED_TEXT, "updated": CREATED_TEXT,
    })
}

fn finished(script: &Script) -> Value {
    let (mut body, usage) =
        (interaction(script, script.stop("completed", "requires_action", "incomplete")), script.usage);
    body["usage"] = json!({
        "total_tokens": usage.total(), "total_input_tokens": usage.input, "total_cached_tokens": usage.cached,
        "total_output_tokens": script.visible_output(), "total_thought_tokens": usage.reasoning,
    });
    body
}

fn events(script: &Script) -> Vec<Value> {
    let summary = |piece| json!({ "type": "thought_summary", "content": text(piece) });
    let thought = script.reasoning().map(|said| (json!({ "type": "thought" }), pieces(said).map(summary).collect()));
    let output = script.text().map(|said| (json!({ "type": "model_output" }), pieces(said).map(text).collect()));
    let calls = script.calls.iter().map(|one| {
        let delta = |piece| json!({ "type": "arguments_delta", "arguments": piece });
        (call(&one.id, one.name, &json!({})), pieces(&one.arguments_text()).map(delta).collect::<Vec<_>>())
    });
    let mut events =
        vec![json!({ "event_type": "interaction.created", "interaction": interaction(script, "in_progress") })];
    for (index, (step, deltas)) in thought.into_iter().chain(output).chain(calls).enumerate() {
        events.push(json!({ "event_type": "step.start", "index": index, "step": step }));
        events.extend(deltas.iter().map(|delta| json!({ "event_type": "step.delta", "index": index, "delta": delta })));
        events.push(json!({ "event_type": "step.stop", "index": index }));
    }
    events.push(json!({ "event_type": "interaction.completed", "interaction": finished(script) }));
    events
}
