//! Values that are cut across events, in every dialect.

use proptest::prelude::*;

use super::*;
use crate::dialect::{self, Part};
use crate::wire::Framing;

/// A piece of the text, or of the arguments of one of two tool calls.
type Delta = (Option<usize>, String);

const DIALECTS: [&str; 9] = [
    "openai-chat",
    "openai-responses",
    "anthropic",
    "gemini",
    "gemini-array",
    "bedrock-converse",
    "bedrock-invoke",
    "ollama",
    "cohere",
];

fn streams_arguments(dialect: &str) -> bool {
    !dialect.starts_with("gemini") && dialect != "ollama"
}

fn opening(dialect: &str, tool: Option<usize>) -> Option<Value> {
    let (index, id) = (tool.map_or(0, |tool| tool + 1), format!("call_{tool:?}"));
    let function = json!({ "name": "edit", "arguments": "" });
    Some(match (dialect, tool) {
        ("openai-chat", Some(tool)) => {
            json!({ "choices": [{ "index": 0, "delta": { "tool_calls": [{ "index": tool, "id": id, "function": function }] } }] })
        }
        ("openai-responses", _) => {
            let item = tool.map_or(
                json!({ "type": "message", "role": "assistant", "content": [] }),
                |_| json!({ "type": "function_call", "call_id": id, "name": "edit", "arguments": "" }),
            );
            json!({ "type": "response.output_item.added", "output_index": index, "item": item })
        }
        ("anthropic" | "bedrock-invoke", _) => {
            let block = tool.map_or(
                json!({ "type": "text", "text": "" }),
                |_| json!({ "type": "tool_use", "id": id, "name": "edit", "input": {} }),
            );
            json!({ "type": "content_block_start", "index": index, "content_block": block })
        }
        ("bedrock-converse", Some(_)) => {
            json!({ "contentBlockIndex": index, "start": { "toolUse": { "toolUseId": id, "name": "edit" } } })
        }
        ("cohere", Some(tool)) => {
            json!({ "type": "tool-call-start", "index": tool, "delta": { "message": { "tool_calls": { "id": id, "function": function } } } })
        }
        ("cohere", None) => {
            json!({ "type": "content-start", "index": 0, "delta": { "message": { "content": { "type": "text", "text": "" } } } })
        }
        _ => return None,
    })
}

fn event(dialect: &str, (tool, piece): &Delta) -> Value {
    let index = tool.map_or(0, |tool| tool + 1);
    match (dialect, tool) {
        ("openai-chat", None) => json!({ "choices": [{ "delta": { "content": piece }, "index": 0 }] }),
        ("openai-chat", Some(tool)) => {
            json!({ "choices": [{ "delta": { "tool_calls": [{ "function": { "arguments": piece }, "index": tool }] }, "index": 0 }] })
        }
        ("openai-responses", None) => {
            json!({ "type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": piece })
        }
        ("openai-responses", _) => {
            json!({ "type": "response.function_call_arguments.delta", "output_index": index, "delta": piece })
        }
        ("anthropic" | "bedrock-invoke", None) => {
            json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": piece } })
        }
        ("anthropic" | "bedrock-invoke", _) => {
            json!({ "type": "content_block_delta", "index": index, "delta": { "type": "input_json_delta", "partial_json": piece } })
        }
        ("bedrock-converse", None) => json!({ "contentBlockIndex": 0, "delta": { "text": piece }, "p": "abc" }),
        ("bedrock-converse", _) => {
            json!({ "contentBlockIndex": index, "delta": { "toolUse": { "input": piece } }, "p": "abcd" })
        }
        ("cohere", None) => {
            json!({ "type": "content-delta", "index": 0, "delta": { "message": { "content": { "text": piece } } } })
        }
        ("cohere", Some(tool)) => {
            json!({ "type": "tool-call-delta", "index": tool, "delta": { "message": { "tool_calls": { "function": { "arguments": piece } } } } })
        }
        ("ollama", _) => json!({ "message": { "role": "assistant", "content": piece }, "done": false }),
        _ => json!({ "candidates": [{ "content": { "role": "model", "parts": [{ "text": piece }] } }] }),
    }
}

/// The stream as it is on the wire, read as the proxy reads it.
fn stream(dialect: &str, deltas: &[Delta]) -> Document {
    let openings = [None, Some(0), Some(1)].into_iter().filter_map(|tool| opening(dialect, tool));
    let start =
        (dialect == "bedrock-invoke").then(|| json!({ "type": "message_start", "message": { "role": "assistant" } }));
    let events: Vec<Value> =
        start.into_iter().chain(openings).chain(deltas.iter().map(|delta| event(dialect, delta))).collect();
    let each = |frame: &dyn Fn(&Value) -> String| events.iter().map(frame).collect::<String>();
    let aws = |name: &str, payload: String| format!(":event-type: {name}\n:message-type: event\ndata: {payload}\n\n");
    let (framing, text) = match dialect {
        "ollama" => (Framing::Ndjson, each(&|event| format!("{event}\n"))),
        "gemini-array" => (Framing::JsonArray, format!("{:#}", json!(events))),
        "bedrock-invoke" => {
            (Framing::EventStream, each(&|event| aws("chunk", format!(r#"{{"bytes":{event},"p":"a"}}"#))))
        }
        "bedrock-converse" => {
            let name = |event: &Value| if event["start"].is_null() { "contentBlockDelta" } else { "contentBlockStart" };
            (Framing::EventStream, each(&|event| aws(name(event), event.to_string())))
        }
        _ => (Framing::Sse, each(&|event| format!("data: {event}\r\n\r\n"))),
    };
    Document::read(&Document { framing, text }.into_bytes().unwrap()).unwrap()
}

/// Cuts the text and both calls' arguments at the given sizes, and interleaves them.
fn deltas(dialect: &str, text: &str, sizes: &[usize]) -> Vec<Delta> {
    let tools = (0..2)
        .filter(|_| streams_arguments(dialect))
        .map(|tool| (Some(tool), json!({ "path": text, "n": tool }).to_string()));
    let mut channels: Vec<(Option<usize>, Vec<char>)> =
        [(None, text.to_owned())].into_iter().chain(tools).map(|(tool, text)| (tool, text.chars().collect())).collect();
    let mut deltas = Vec::new();
    for (turn, size) in sizes.iter().cycle().enumerate() {
        channels.retain(|(_, rest)| !rest.is_empty());
        let position = (turn + size) % channels.len().max(1);
        let Some((tool, rest)) = channels.get_mut(position) else { return deltas };
        deltas.push((*tool, rest.drain(..rest.len().min(*size)).collect()));
    }
    deltas
}

/// What a client makes of the bytes: the text, and the `path` of each call.
fn said(dialect: &str, answer: Document) -> Vec<String> {
    let answer = Document::read(&answer.into_bytes().unwrap()).unwrap();
    let answer = dialect::named(dialect.trim_end_matches("-array")).unwrap().read_answer(200, &answer);
    let path = |part: &Part| {
        if let Part::ToolCall(call) = part { call.arguments["path"].as_str().map(str::to_owned) } else { None }
    };
    [answer.text()].into_iter().chain(answer.parts().filter_map(path)).collect()
}

proptest! {
    #![proptest_config(Config { cases: 24, ..seeded() })]

    #[test]
    fn a_value_is_found_wherever_it_is_cut(
        sizes in prop::collection::vec(1..9_usize, 1..12),
        new_root in prop::sample::select(vec!["/w", r"C:\Users\Zoë\my shop", "/a \"quoted\"/and/much/longer/folder/than/before"]),
        new_secret in "[!-~é]{12,30}",
    ) {
        let text = |root: &str, secret: &str, id: &str, day: &str, temp: &str| {
            format!("é {root}/a.py\n{secret} \"{id}\" {day} /tmp/{temp}/b {{{{dubtape:root}}}}")
        };
        let old = text("/home/dev/shop", "QZX\"JWV\\KQZXJWVKQ", "0b0f2a52-6c1e-4d55-9d0a-3f6f1c2b7e01", "January 2, 2027", "tmpab12_x9q");
        let new = text(new_root, &new_secret, "7d444840-9dc0-41d1-b245-5ffdce74fad2", "September 15, 2027", "tmp77zz_k0p");
        let then = Machine::new("/home/dev/shop", "QZX\"JWV\\KQZXJWVKQ", "2027-01-02T09:30:00+01:00", &Rules::default());
        let later = Machine::new(new_root, &new_secret, "2027-09-15T17:05:00-04:00", &Rules::default());
        for dialect in DIALECTS {
            let answer = stream(dialect, &deltas(dialect, &old, &sizes));
            let stored = then.record(&ask(&old), &answer);
            prop_assert!(!stored.answer.text.contains(['Q', 'Z', 'X', 'V', 'K']), "{}", stored.answer.text);
            prop_assert!(!said(dialect, stored.answer.clone()).concat().contains("/home/dev"));
            prop_assert_eq!(then.replay(&stored, &ask(&old)), Some(answer.clone()), "{}", dialect);

            let replayed = later.replay(&stored, &ask(&new)).unwrap();
            prop_assert_eq!(replayed.events().len(), answer.events().len());
            prop_assert_eq!(said(dialect, replayed), vec![new.clone(); if streams_arguments(dialect) { 3 } else { 1 }], "{}", dialect);
        }
    }
}

fn sse(events: impl IntoIterator<Item = Value>) -> Document {
    Document::from_text(events.into_iter().map(|event| format!("data: {event}\n\n")).collect())
}

#[test]
fn choices_are_joined_apart() {
    let pieces = [(0, "first-sec"), (1, "/home/d"), (0, "ret-value"), (1, "ev/shop")];
    let answer =
        sse(pieces.map(|(index, piece)| json!({ "choices": [{ "index": index, "delta": { "content": piece } }] })));
    let stored = Machine::then(&Rules::default()).record(&ask("first-secret-value"), &answer);
    let replayed = Machine::later(&Rules::default()).replay(&stored, &ask("second-secret-value")).unwrap();
    let texts: Vec<_> =
        replayed.events().iter().map(|event| event.json().unwrap()["choices"][0]["delta"]["content"].clone()).collect();
    assert_eq!(texts, ["second-se", "/ci/wor", "cret-value", "k"]);
}

#[test]
fn a_secret_is_found_in_streams_of_any_shape() {
    let machine = Machine::then(&Rules::default());
    let key = format!("ghp_{}", "a1".repeat(18));
    for answer in [
        sse(["first-se", "cret-value"].map(|piece| json!({ "token": { "piece": piece } }))),
        sse([(1, "first-se"), (2, "cret-value")]
            .map(|(index, text)| json!({ "index": index, "token": { "text": text } }))),
        Document::from_text("data: first-se\n\ndata: cret-value\n\n".into()),
        Document::from_text(
            ": first-secret-value\nevent: first-secret-value\ndata: {\"a\":\ndata: \"first-secret-value\"}\n\n".into(),
        ),
        Document::from_text(json!([{ "text": "word" }, { "text": key }]).to_string()),
        Document::from_text(json!({ "content": [{ "text": "first-se" }, { "text": "cret-value" }] }).to_string()),
        Document::from_text(json!({ "first-secret-value": 1, "signature": "first-secret-value" }).to_string()),
    ] {
        let stored = machine.record(&ask(&format!("first-secret-value {key}")), &answer);
        assert!(
            !["first", "value", "ghp_"].iter().any(|part| stored.answer.text.contains(part)),
            "{}",
            stored.answer.text
        );
        assert_eq!(machine.replay(&stored, &ask(&format!("first-secret-value {key}"))), Some(answer));
    }
}

#[test]
fn other_encoders_get_their_own_escapes_back() {
    let machine = Machine::new("/home/zoë/r&d", "", "2027-01-02T09:30:00+01:00", &Rules::default());
    for spelled in [r"\/home\/zo\u00eb\/r&d", r"/home/zoë/r\u0026d", r#"{\"p\":\"/home/zo\\u00eb/r&d\"}"#] {
        let answer = Document::from_text(format!(r#"{{"text":"{spelled}"}}"#));
        let stored = machine.record(&ask("hi"), &answer);
        assert!(!stored.answer.text.contains("home"), "{spelled}");
        assert_eq!(machine.replay(&stored, &ask("hi")), Some(answer));
    }
}

#[test]
fn signed_text_and_media_are_left_as_they_are() {
    let id = "0b0f2a52-6c1e-4d55-9d0a-3f6f1c2b7e01";
    let encoded = format!("AA+/tmp/AKIA{}/{id}+{}", "A2".repeat(8), "A".repeat(1024));
    let blocks = json!([
        { "type": "thinking", "thinking": format!("/home/dev/shop {id}"), "signature": &encoded[..70] },
        { "type": "redacted_thinking", "data": encoded },
        { "type": "image_url", "url": format!("data:image/png;base64,{}", &encoded[..70]) },
    ]);
    let answer = Document::from_text(json!({ "content": blocks }).to_string());
    let stored = Machine::then(&Rules::default()).record(&ask(id), &answer);
    assert_eq!(stored.answer, answer);
    assert_eq!(
        Machine::later(&Rules::default()).replay(&stored, &ask("7d444840-9dc0-41d1-b245-5ffdce74fad2")),
        Some(answer)
    );
}

#[test]
fn a_secret_that_cannot_be_taken_out_is_refused() {
    let (machine, mut memory) = (Machine::then(&Rules::default()), Memory::default());
    let mut concealer = Concealer::new(machine.finder(), &mut memory, "tag");
    for answer in [
        json!({ "text": "first-secret-value", "logprobs": [{ "token": "fi", "logprob": -1, "bytes": [102, 105] }] }),
        json!({ "bytes": "eD1maXJzdC1zZWNyZXQtdmFsdWUK" }),
        json!({ "url": "data:text/plain;base64,eD1maXJzdC1zZWNyZXQtdmFsdWUK" }),
    ] {
        assert!(concealer.answer(Document::from_text(answer.to_string())).is_err(), "{answer}");
    }
}
