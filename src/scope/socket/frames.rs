//! WebSocket frames in the forms that cassettes already hold, so that they are matched, bound and scrubbed as bodies are.
//!
//! The client's frames are a JSON request, `{"frames": […]}`. The server's are an SSE answer, in which each event's
//! `id` counts the client frames that came before it.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde_json::Value;

use crate::wire::json::{self, Cursor};
use crate::wire::{Document, Event};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Frame {
    Text(String),
    Binary(Bytes),
    Close { code: u16, reason: String },
}

impl Frame {
    pub fn payload(&self) -> &[u8] {
        match self {
            Self::Text(text) | Self::Close { reason: text, .. } => text.as_bytes(),
            Self::Binary(bytes) => bytes,
        }
    }

    /// Gemini sends its JSON in binary frames, so a frame's kind does not tell whether it can be read.
    pub(super) fn text(&self) -> Option<&str> {
        str::from_utf8(self.payload()).ok().filter(|text| matches!(self, Self::Text(_)) || !text.contains('\0'))
    }

    fn kind(&self) -> String {
        match self {
            Self::Text(_) => "text".into(),
            Self::Binary(_) => "binary".into(),
            Self::Close { code, .. } => format!("close-{code}"),
        }
    }

    /// As an item of the request: a text frame's JSON object itself, else a list of its kind and its content.
    pub(super) fn as_item(&self) -> String {
        let object = self.text().filter(|text| text.trim_start().starts_with('{') && json::validate(text).is_ok());
        match (self, object, self.text()) {
            (Self::Text(_), Some(object), _) => object.to_owned(),
            (_, Some(object), _) => format!(r#"["{}",{object}]"#, self.kind()),
            (_, None, Some(text)) => format!(r#"["{}",{}]"#, self.kind(), json::quote(text)),
            _ => format!(r#"["bytes",{{"base64":"{}"}}]"#, BASE64_STANDARD.encode(self.payload())),
        }
    }

    pub(super) fn write_event(&self, after: usize, out: &mut String) {
        let (form, data) = match self.text() {
            Some(text) if !text.contains(['\r', '\0']) => ("", text.to_owned()),
            Some(text) => (" quoted", json::quote(text)),
            None => (" base64", format!(r#"{{"base64":"{}"}}"#, BASE64_STANDARD.encode(self.payload()))),
        };
        let _ = write!(out, "event: {}{form}\nid: {after}\ndata: {}\n\n", self.kind(), data.replace('\n', "\ndata: "));
    }

    pub(super) fn of_event(document: &Document, event: &Event) -> Option<Self> {
        let data = event.data_spans().map(|span| &document.text[span]).collect::<Vec<_>>().join("\n");
        let (kind, form) = event.name.map(|name| name.split_once(' ').unwrap_or((name, "")))?;
        let payload = match form {
            "" => data.into_bytes(),
            "quoted" => serde_json::from_str::<String>(&data).ok()?.into_bytes(),
            _ => BASE64_STANDARD.decode(json::to_value(&data)?["base64"].as_str()?).ok()?,
        };
        Some(match kind {
            "binary" => Self::Binary(payload.into()),
            "text" => Self::Text(String::from_utf8(payload).ok()?),
            _ => Self::Close {
                code: kind.strip_prefix("close-")?.parse().ok()?,
                reason: String::from_utf8(payload).ok()?,
            },
        })
    }

    /// Whether two frames say the same, but for the ids and the expiry that a server gives each session.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let read = |frame: &Self| json::to_value(frame.text()?).map(without_ids);
        self == other || read(self).is_some_and(|value| Some(value) == read(other))
    }

    /// An error that the request did not cause, which would make a bad recording.
    pub(super) fn passing_error(&self) -> Option<String> {
        const PASSING: [&str; 6] = ["server_error", "rate_limit", "quota", "api_key", "authentication", "overloaded"];
        let value = json::to_value(self.text().filter(|text| text.contains("\"error\""))?)?;
        let error = value.get("error").or_else(|| value.pointer("/response/status_details/error"))?;
        let mut labels = ["type", "code"].into_iter().filter_map(|field| error[field].as_str());
        labels.find(|label| PASSING.iter().any(|kind| label.contains(kind))).map(str::to_owned)
    }
}

fn without_ids(value: Value) -> Value {
    let is_id = |name: &str| name == "id" || name == "expires_at" || name.ends_with("_id") || name.ends_with("Id");
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(name, _)| !is_id(name))
            .map(|(name, value)| (name, without_ids(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_ids).collect(),
        other => other,
    }
}

pub fn request_body<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    format!(r#"{{"frames":[{}]}}"#, items.into_iter().collect::<Vec<_>>().join(","))
}

pub fn items(request_body: &str) -> json::Result<Vec<&str>> {
    let mut items = Vec::new();
    Cursor::new(request_body).object(|cursor, _| cursor.array(|cursor| cursor.value().map(|item| items.push(item))))?;
    Ok(items)
}

/// How many client frames came before an event.
pub fn comes_after(document: &Document, event: &Event) -> Option<usize> {
    document.text[event.span.clone()].lines().find_map(|line| line.strip_prefix("id: ")?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn frames() -> impl Strategy<Value = Frame> {
        let text = r#"(data: |id: 7|[ \n\r\x00{}"é\u{feff}]){0,8}"#;
        prop_oneof![
            text.prop_map(Frame::Text),
            text.prop_map(|text| Frame::Binary(text.into())),
            any::<Vec<u8>>().prop_map(|bytes| Frame::Binary(bytes.into())),
            (any::<u16>(), text).prop_map(|(code, reason)| Frame::Close { code, reason }),
        ]
    }

    proptest! {
        #[test]
        fn frames_read_back_as_they_were_sent(sent in prop::collection::vec(frames(), 1..5)) {
            let mut text = String::new();
            sent.iter().enumerate().for_each(|(after, frame)| frame.write_event(after, &mut text));
            let document = Document::read(text.as_bytes()).unwrap();
            let read = |event: &Event| (comes_after(&document, event).unwrap(), Frame::of_event(&document, event).unwrap());
            prop_assert_eq!(document.events().iter().map(read).collect::<Vec<_>>(), Vec::from_iter(sent.iter().cloned().enumerate()));

            let written: Vec<_> = sent.iter().map(Frame::as_item).collect();
            prop_assert_eq!(items(&request_body(written.iter().map(String::as_str))).unwrap().len(), sent.len());
        }
    }
}
