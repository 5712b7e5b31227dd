//! Which dialect a request is in, and how it reads.

use serde_json::json;

use super::*;

#[test]
fn a_dialect_is_chosen_by_path_and_fields() {
    for (path, fields, expected) in [
        ("/openai/deployments/d/chat/completions", "messages", Some("openai-chat")),
        ("/v1/chat", "model messages", Some("openai-chat")),
        ("/v1/chat", "model message", Some("cohere")),
        ("/api/embeddings", "model prompt", Some("ollama")),
        ("/api/v1/embeddings", "model input", Some("openai-embeddings")),
        ("/v1/publishers/anthropic/models/c:streamRawPredict", "messages", Some("anthropic")),
        ("/v1/publishers/mistralai/models/m:rawPredict", "messages", Some("openai-chat")),
        ("/v1/threads/t/messages", "role content", None),
        ("/api/chat", "id messages", None),
        ("/v1/responses/r/cancel", "", None),
    ] {
        let found = detect(path, &|field| fields.split(' ').any(|name| name == field));
        assert_eq!(found.map(|dialect| dialect.name()), expected, "{path}");
    }
    assert!(is_anthropic("https://gateway.example/anthropic/v1/messages?beta=true"));
    assert!(!is_anthropic("https://api.openai.com/v1/threads/t/messages"));
}

#[test]
fn one_conversation_reads_the_same_in_every_dialect() {
    let (schema, arguments) = (json!({ "type": "object" }), json!({ "b": 1, "a": 2 }));
    let tool = json!({ "name": "add", "parameters": schema });
    let chat = json!({ "model": "m", "tools": [{ "type": "function", "function": tool }], "messages": [
        { "role": "system", "content": "Be brief" },
        { "role": "user", "content": "Sum?" },
        { "role": "assistant", "tool_calls": [
            { "id": "1", "function": { "name": "add", "arguments": "{\"a\":2.0,\"b\":1}" } },
        ]  },
        { "role": "tool", "tool_call_id": "1", "content": "3" },
        { "role": "user", "content": "Thanks" },
    ] });
    let responses = json!({ "model": "m", "instructions": "Be brief", "tools": [tool], "stream": true, "input": [
        { "role": "user", "content": [{ "type": "input_text", "text": "Sum?" }] },
        { "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "AAAA" },
        { "type": "function_call", "call_id": "2", "name": "add", "arguments": arguments.to_string() },
        { "type": "function_call_output", "call_id": "2", "output": "3" },
        { "role": "user", "content": "Thanks" },
    ] });
    let tools = json!([{ "name": "add", "input_schema": schema }]);
    let anthropic = json!({ "model": "m", "system": "Be brief", "tools": tools, "messages": [
        { "role": "user", "content": "Sum?" },
        { "role": "assistant", "content": [{ "type": "tool_use", "id": "3", "name": "add", "input": arguments }] },
        { "role": "user", "content": [
            { "type": "tool_result", "tool_use_id": "3", "content": "3" }, { "type": "text", "text": "Thanks" },
        ] },
    ] });
    let (system, tools) = (json!({ "parts": [{ "text": "Be brief" }] }), json!([{ "function_declarations": [tool] }]));
    let gemini = json!({ "system_instruction": system, "tools": tools, "contents": [
        { "parts": [{ "text": "Sum?" }] },
        { "role": "model", "parts": [
            { "function_call": { "name": "add", "args": arguments }, "thought_signature": "AAAA" },
        ] },
        { "role": "user", "parts": [{ "functionResponse": { "name": "add", "response": "3" } }, { "text": "Thanks" }] },
    ] });
    let tools = json!([{ "toolSpec": { "name": "add", "inputSchema": { "json": schema } } }]);
    let converse = json!({ "system": [{ "text": "Be brief" }], "toolConfig": { "tools": tools }, "messages": [
        { "role": "user", "content": [{ "text": "Sum?" }] },
        { "role": "assistant", "content": [{ "toolUse": { "toolUseId": "4", "name": "add", "input": arguments } }] },
        { "role": "user", "content": [
            { "toolResult": { "toolUseId": "4", "content": [{ "text": "3" }] } }, { "text": "Thanks" },
        ] },
    ] });
    let expected = read("/v1/chat/completions", chat.clone());
    let roles: Vec<_> = expected.messages.iter().map(|message| message.role.name()).collect();
    assert_eq!(roles, ["user", "assistant", "tool", "user"]);
    assert_eq!(expected.messages[1].parts, [call("add", arguments)]);
    for (url, body) in [
        ("/api/chat", chat.clone()),
        ("/v2/chat", chat),
        ("/v1/responses", responses),
        ("/v1/messages", anthropic),
        ("/v1/models/m:generateContent", gemini),
        ("/model/m/converse", converse),
    ] {
        assert_eq!(read(url, body), expected, "{url}");
    }
}

fn said(content: Value) -> Prompt {
    read("/v1/messages", json!({ "model": "m", "messages": [{ "role": "user", "content": content }] }))
}

#[test]
fn a_cache_marker_is_a_setting_and_not_part_of_its_message() {
    let marked = said(json!([{ "type": "text", "text": "hi", "cache_control": { "type": "ephemeral" } }]));
    assert_eq!(marked.messages, said(json!("hi")).messages);
    assert_eq!(marked.settings["cache_markers"], json!({ "messages": { "type": "ephemeral" } }));
}

#[test]
fn what_is_not_known_is_kept() {
    let prompt = said(json!([{ "type": "text", "text": "hi", "tone": "dry" }, { "type": "smell", "of": "rain" }]));
    let unknown =
        [json!({ "tone": "dry" }), json!({ "type": "smell", "of": "rain" })].map(|value| Part::Unknown { value });
    assert_eq!(prompt.messages[0].parts[1..], unknown);
    let body = json!({ "model": "m", "messages": [], "temperature": 1, "options": { "temperature": 2 } });
    assert_eq!(json!(read("/api/chat", body).settings), json!({ "temperature": 1, "options.temperature": 2 }));
}

#[test]
fn media_is_its_type_size_and_digest_however_it_is_wrapped() {
    let source = json!({ "type": "base64", "media_type": "image/png", "data": "YWJj" });
    let url = json!({ "url": "data:image/png;base64,YWJj" });
    let prompt = said(json!([{ "type": "image", "source": source }, { "type": "image_url", "image_url": url }]));
    let media =
        Media { media_type: "image/png".into(), bytes: Some(3), digest: Some("ba7816bf8f01".into()), source: None };
    assert_eq!(prompt.messages[0].parts, [Part::Media(media.clone()), Part::Media(media)]);
}

#[test]
fn every_digit_of_a_long_integer_in_arguments_counts() {
    let called = |digit| parts::call(None, None, format!("{{\"id\": 1234567890123456789012345{digit}}}").into(), false);
    assert_ne!(called(1), called(2));
}

#[test]
fn history_echoes_an_answer_unless_the_client_changed_what_it_said() {
    let reasoning = Part::Reasoning { text: "Hm".into() };
    let parts = vec![reasoning, Part::text("One. "), Part::text("Two."), call("add", json!({}))];
    let choice = Choice { parts, stop: Stop::Normal };
    let echoed = |parts: &[Part]| choice.is_echoed_by(&Message { role: Role::Assistant, parts: parts.to_vec() });
    assert!(echoed(&choice.parts));
    assert!(echoed(&[Part::text("One. Two.\n"), call("add", json!({}))]));
    assert!(!echoed(&[Part::text("One. Two.")]));
    assert!(!echoed(&[Part::text("One. Three."), call("add", json!({}))]));
    assert!(!echoed(&[Part::text("One. Two."), call("add", json!({ "a": 1 }))]));
}
