//! Small requests and answers in the Chat dialect.

use serde_json::{Value, json};

use super::Reply;

pub const CHAT: &str = "/openai/v1/chat/completions";
pub const MESSAGES: &str = "/anthropic/v1/messages";

pub fn ask(text: &str) -> Value {
    json!({ "model": "m", "messages": [{ "role": "user", "content": text }] })
}

pub fn ask_streamed(text: &str) -> Value {
    let mut body = ask(text);
    body["stream"] = true.into();
    body
}

pub fn completion(text: &str) -> Value {
    let choice = json!({ "index": 0, "message": { "role": "assistant", "content": text }, "finish_reason": "stop" });
    json!({ "id": "chatcmpl-1", "object": "chat.completion", "model": "m", "choices": [choice] })
}

pub fn says(text: &str) -> Reply {
    Reply::json(&completion(text))
}

/// A whole stream, with one event for each of `deltas`.
pub fn chat_events(deltas: &[&str]) -> Vec<String> {
    let event = |delta: Value, finish: Value| {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": finish });
        format!("data: {}\n\n", json!({ "id": "chatcmpl-1", "object": "chat.completion.chunk", "choices": [choice] }))
    };
    let texts = deltas.iter().map(|text| event(json!({ "content": text }), Value::Null));
    texts.chain([event(json!({}), "stop".into()), "data: [DONE]\n\n".into()]).collect()
}

pub fn fails(status: u16, message: &str) -> Reply {
    Reply::json(&json!({ "error": { "message": message } })).status(status)
}
