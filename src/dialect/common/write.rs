//! What the writers share: a turn's ids and counts, and the four framings.

use serde_json::{Value, json};

use crate::dialect::{Asked, Dialect, Failure, Question, Turn, Usage, Written};
use crate::wire::{Document, Framing};

/// Written answers carry a fixed time, so that they are the same on every run.
pub const CREATED: u64 = 1_700_000_000;
pub const CREATED_TEXT: &str = "2023-11-14T22:13:20Z";

/// Clients drop reasoning that has no signature. This one is valid base64, which Google's SDK requires.
pub const SIGNATURE: &str = "c2NyaXB0ZWQh";

/// A turn, with everything that a dialect needs to write it.
pub struct Script<'a> {
    pub turn: &'a Turn,
    pub model: String,
    pub usage: Usage,
    pub calls: Vec<Call<'a>>,
    number: usize,
}

pub struct Call<'a> {
    pub id: String,
    pub name: &'a str,
    pub arguments: Value,
}

impl Call<'_> {
    /// Arguments that are a string go out as they stand, so a script can send broken JSON.
    pub fn arguments_text(&self) -> String {
        self.arguments.as_str().map_or_else(|| self.arguments.to_string(), str::to_owned)
    }
}

impl<'a> Script<'a> {
    pub fn new(dialect: &dyn Dialect, turn: &'a Turn, asked: &Asked, call_prefix: &str) -> Self {
        let prompt = dialect.read_request(asked.url, asked.body);
        let call = |(index, (name, arguments)): (usize, &'a (String, Value))| Call {
            id: format!("{call_prefix}_script_{}_{index}", asked.number),
            name,
            arguments: if arguments.is_null() { json!({}) } else { arguments.clone() },
        };
        let calls: Vec<_> = turn.tool_calls.iter().enumerate().map(call).collect();
        let usage = turn.usage.unwrap_or_else(|| {
            let tokens = |bytes: usize| bytes.div_ceil(4) as u64;
            let called: usize = calls.iter().map(|call| call.name.len() + call.arguments_text().len()).sum();
            let sent = json!([prompt.system, prompt.tools, prompt.messages]).to_string();
            let reasoning = tokens(turn.reasoning.len());
            Usage {
                input: tokens(sent.len()),
                output: reasoning + tokens(turn.text.len() + called),
                reasoning,
                ..Usage::default()
            }
        });
        Self { turn, model: prompt.model.unwrap_or_else(|| "scripted".to_owned()), usage, calls, number: asked.number }
    }

    pub fn id(&self, prefix: &str) -> String {
        format!("{prefix}script_{}", self.number)
    }

    pub fn text(&self) -> Option<&'a str> {
        Some(self.turn.text.as_str()).filter(|text| !text.is_empty())
    }

    pub fn reasoning(&self) -> Option<&'a str> {
        Some(self.turn.reasoning.as_str()).filter(|text| !text.is_empty())
    }

    /// The one of a dialect's three words that says why this turn stops.
    pub fn stop(&self, ended: &'static str, called: &'static str, cut_off: &'static str) -> &'static str {
        match self.calls.is_empty() {
            _ if self.turn.cut_off => cut_off,
            true => ended,
            false => called,
        }
    }

    /// The output that is not reasoning, for the dialects that count the two apart.
    pub fn visible_output(&self) -> u64 {
        self.usage.output.saturating_sub(self.usage.reasoning)
    }
}

/// Text and arguments are streamed about a word at a time, as a model's are.
pub fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive([' ', '\n', ':'])
}

pub fn asks_to_stream(asked: &Asked) -> bool {
    asked.body["stream"] == true
}

/// One event of a stream, with its name where the framing has a place for one.
pub struct Frame(pub Option<String>, pub Value);

impl Frame {
    pub fn unnamed(data: Value) -> Self {
        Self(None, data)
    }

    /// Named after the event's own `type`.
    pub fn typed(data: Value) -> Self {
        Self(data["type"].as_str().map(str::to_owned), data)
    }

    fn text(&self, framing: Framing) -> String {
        let Self(name, data) = self;
        match (framing, name) {
            (Framing::EventStream, Some(name)) => {
                let kind = if name.ends_with("Exception") { "exception" } else { "event" };
                format!(
                    ":{kind}-type: {name}\n:content-type: application/json\n:message-type: {kind}\ndata: {data}\n\n"
                )
            }
            (Framing::Sse, Some(name)) => format!("event: {name}\ndata: {data}\n\n"),
            (Framing::Sse | Framing::EventStream, None) => format!("data: {data}\n\n"),
            (Framing::Ndjson, _) => format!("{data}\n"),
            (Framing::Json | Framing::JsonArray | Framing::Plain, _) => data.to_string(),
        }
    }
}

pub fn whole(body: Value) -> Written {
    framed(Framing::Json, [Frame::unnamed(body)])
}

pub fn framed(framing: Framing, frames: impl IntoIterator<Item = Frame>) -> Written {
    let texts: Vec<_> = frames.into_iter().map(|frame| frame.text(framing)).collect();
    let (content_type, text) = match framing {
        Framing::Sse => ("text/event-stream; charset=utf-8", texts.concat()),
        Framing::EventStream => ("application/vnd.amazon.eventstream", texts.concat()),
        Framing::Ndjson => ("application/x-ndjson", texts.concat()),
        Framing::JsonArray => ("application/json", format!("[{}]", texts.join(",\r\n"))),
        Framing::Json | Framing::Plain => ("application/json", texts.concat()),
    };
    Written { status: 200, headers: vec![("content-type", content_type.to_owned())], body: Document { framing, text } }
}

/// The last event never goes out, or the client would have a whole answer before the error.
pub fn failed_stream(answer: &Document, after: usize, error: &Frame) -> Document {
    let events: Vec<_> = answer.events().into_iter().filter(|event| event.data().is_some()).collect();
    let kept = events[..after.min(events.len().saturating_sub(1))].last();
    let (start, error) = (&answer.text[..kept.map_or(0, |event| event.span.end)], error.text(answer.framing));
    let text = match answer.framing {
        Framing::JsonArray if start.is_empty() => format!("[{error}]"),
        Framing::JsonArray => format!("{start},\r\n{error}]"),
        _ => format!("{start}{error}"),
    };
    Document { framing: answer.framing, text }
}

impl Failure {
    pub(in crate::dialect) fn is_retryable(&self) -> bool {
        matches!(self.status, 408 | 409 | 429 | 500..)
    }

    pub(in crate::dialect) fn message_or<'a>(&'a self, usual: &'a str) -> &'a str {
        self.message.as_deref().unwrap_or(usual)
    }

    /// The status's standard phrase, for the providers that have no fixed words of their own.
    pub(in crate::dialect) fn phrase(&self) -> &'static str {
        http::StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason()).unwrap_or("Error")
    }
}

/// SDKs prefer `retry-after-ms`, and take a wait of zero to mean their own longer one.
pub fn error(failure: &Failure, body: Value) -> Written {
    let mut written = Written { status: failure.status, ..whole(body) };
    if failure.is_retryable() || failure.retry_after.is_some() {
        let milliseconds = failure.retry_after.unwrap_or_default().as_millis();
        written.headers.push(("retry-after", milliseconds.div_ceil(1000).to_string()));
        written.headers.push(("retry-after-ms", milliseconds.max(1).to_string()));
    }
    written
}

pub fn question(path: impl Into<String>, body: Value) -> Question {
    Question { path: path.into(), headers: vec![("content-type", "application/json".to_owned())], body }
}
