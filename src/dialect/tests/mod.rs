mod answers;
mod requests;
mod written;

use serde_json::Value;

use super::*;

fn dialect_of(url: &str, body: &Value) -> &'static dyn Dialect {
    detect(request::path(url), &|field| body.get(field).is_some()).unwrap_or_else(|| panic!("no dialect for {url}"))
}

fn read(url: &str, body: Value) -> Prompt {
    dialect_of(url, &body).read_request(url, &body)
}

fn sse(events: &[Value]) -> Document {
    Document::from_text(events.iter().map(|event| format!("data: {event}\n\n")).collect())
}

fn answer(dialect: &str, document: &Document) -> Answer {
    named(dialect).unwrap().read_answer(200, document)
}

fn call(name: &str, arguments: Value) -> Part {
    Part::ToolCall(ToolCall { name: name.into(), arguments, ..ToolCall::default() })
}

impl Part {
    fn text(text: &str) -> Self {
        Self::Text { text: text.into() }
    }
}
