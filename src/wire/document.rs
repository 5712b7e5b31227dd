//! A body as text, and the events that it is made of.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;
use memchr::memmem;

use super::json::{self, Cursor};
use super::{event_stream, sse};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Json,
    Sse,
    /// AWS's binary frames, held in the text form of [`event_stream`].
    EventStream,
    Ndjson,
    /// One JSON array of objects, which Gemini sends an element at a time.
    JsonArray,
    Plain,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    pub framing: Framing,
    pub text: String,
}

impl Document {
    /// Goes by the content alone, because providers' content types mislead. `None` means binary.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        if memchr::memchr(0, bytes).is_some() {
            return event_stream::to_text(bytes).map(|text| Self { framing: Framing::EventStream, text });
        }
        str::from_utf8(bytes).ok().map(|text| Self::from_text(text.to_owned()))
    }

    pub fn from_text(text: String) -> Self {
        let framing = if sse::looks_like(&text) {
            Framing::Sse
        } else if json::validate(&text).is_ok() {
            let objects = text.trim_start().strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{'));
            if objects { Framing::JsonArray } else { Framing::Json }
        } else if text
            .trim_start()
            .lines()
            .next()
            .is_some_and(|line| line.starts_with('{') && json::validate(line).is_ok())
        {
            Framing::Ndjson
        } else {
            Framing::Plain
        };
        Self { framing, text }
    }

    /// The bytes on the wire. `None` if an event stream's text form has been damaged.
    pub fn into_bytes(self) -> Option<Bytes> {
        match self.framing {
            Framing::EventStream => event_stream::from_text(&self.text).map(Bytes::from),
            _ => Some(self.text.into()),
        }
    }

    pub fn is_stream(&self) -> bool {
        !matches!(self.framing, Framing::Json | Framing::Plain)
    }

    /// The events in order. Their spans cover the whole text; a body that is no stream is one event.
    pub fn events(&self) -> Vec<Event<'_>> {
        let text = self.text.as_str();
        match self.framing {
            Framing::Sse | Framing::EventStream => sse::events(text),
            Framing::Ndjson => {
                sse::lines(text).map(|(line, next)| Event::with_data(text, line.start..next, line)).collect()
            }
            Framing::JsonArray => array_events(text).unwrap_or_else(|| vec![Event::whole(text)]),
            Framing::Json | Framing::Plain => vec![Event::whole(text)],
        }
    }

    /// At least the first `head` and the last `tail` events with data, without finding those between. Their spans
    /// are not the document's.
    pub fn outer_events(&self, head: usize, tail: usize) -> Vec<Event<'_>> {
        let (text, is_sse) = (self.text.as_str(), self.framing == Framing::Sse);
        let boundary = if text.starts_with("event:") { "\n\nevent:" } else { "\n\ndata:" };
        let head_end = is_sse.then(|| memmem::find_iter(text.as_bytes(), boundary).nth(head)).flatten();
        let tail_start = head_end.and_then(|_| memmem::rfind_iter(text.as_bytes(), boundary).nth(tail));
        match head_end.zip(tail_start).filter(|(head_end, tail_start)| head_end < tail_start) {
            Some((head_end, tail_start)) => [sse::events(&text[..head_end]), sse::events(&text[tail_start..])].concat(),
            None => self.events(),
        }
    }

    /// Where each event ends in the bytes on the wire.
    pub fn event_ends(&self) -> Vec<usize> {
        let events = self.events().into_iter();
        match self.framing {
            Framing::EventStream => {
                let lengths =
                    events.map(|event| event_stream::from_text(&self.text[event.span]).map_or(0, |b| b.len()));
                lengths.scan(0, |end, length| Some(*end + length).inspect(|next| *end = *next)).collect()
            }
            _ => events.map(|event| event.span.end).collect(),
        }
    }
}

fn array_events(text: &str) -> Option<Vec<Event<'_>>> {
    let mut events: Vec<Event> = Vec::new();
    let element = |cursor: &mut Cursor| {
        let start = cursor.position();
        cursor.value()?;
        let previous_end = events.last().map_or(0, |event| event.span.end);
        events.push(Event::with_data(text, previous_end..cursor.position(), start..cursor.position()));
        Ok(())
    };
    Cursor::new(text).array(element).ok()?;
    events.last_mut()?.span.end = text.len();
    Some(events)
}

#[derive(Debug, Clone)]
pub struct Event<'a> {
    text: &'a str,
    /// The whole event in the document, with its separators.
    pub span: Range<usize>,
    /// SSE's `event:` field, or an AWS frame's event or exception type.
    pub name: Option<&'a str>,
    first_data: Option<Range<usize>>,
    more_data: Vec<Range<usize>>,
}

impl<'a> Event<'a> {
    pub(super) fn at(text: &'a str, span: Range<usize>) -> Self {
        Self { text, span, name: None, first_data: None, more_data: Vec::new() }
    }

    fn with_data(text: &'a str, span: Range<usize>, data: Range<usize>) -> Self {
        Self { first_data: Some(data), ..Self::at(text, span) }
    }

    fn whole(text: &'a str) -> Self {
        Self::with_data(text, 0..text.len(), 0..text.len())
    }

    pub(super) fn push_data(&mut self, line: Range<usize>) {
        match self.first_data {
            None => self.first_data = Some(line),
            Some(_) => self.more_data.push(line),
        }
    }

    /// The span of each line of data in the document.
    pub fn data_spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.first_data.iter().chain(&self.more_data).cloned()
    }

    /// The data and its offset in the document. What lies between two `data:` lines is blanked rather than removed, so
    /// an offset into the data is still an offset into the document.
    pub fn data(&self) -> Option<(Cow<'a, str>, usize)> {
        let first = self.first_data.clone()?;
        let mut data = Cow::Borrowed(&self.text[first.clone()]);
        for line in &self.more_data {
            let gap = " ".repeat(line.start - first.start - data.len() - 1);
            data.to_mut().extend(["\n", &gap, &self.text[line.clone()]]);
        }
        Some((data, first.start))
    }

    pub fn json(&self) -> Option<serde_json::Value> {
        json::to_value(&self.data()?.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    fn values(text: &str) -> (Framing, Vec<serde_json::Value>) {
        let document = Document::from_text(text.into());
        (document.framing, document.events().iter().filter_map(Event::json).collect())
    }

    #[test]
    fn each_framing_gives_its_events() {
        let two = vec![json!({"a": 1}), json!({"a": 2})];
        assert_eq!(
            values("\u{feff}data: {\"a\":1}\r\n\r\n: hi\r\rdata:{\"a\":\ndata: 2}"),
            (Framing::Sse, two.clone())
        );
        assert_eq!(values("{\"a\":1}\n{\"a\":2}\n"), (Framing::Ndjson, two.clone()));
        assert_eq!(values("[{\n\"a\":1}\n,\r\n{\"a\":2}\n]"), (Framing::JsonArray, two));
        assert_eq!(values("{\n\"a\":1}\n"), (Framing::Json, vec![json!({"a": 1})]));
        assert_eq!(values("<html>"), (Framing::Plain, vec![]));
    }

    proptest! {
        #[test]
        fn events_cover_every_byte(text in r#"(data:|event: |\r|\n|\{"a":1\}|\[|\]|,|é|:| ){0,20}"#) {
            let document = Document::from_text(text.clone());
            let events = document.events();
            events.iter().for_each(|event| drop(event.data()));
            prop_assert_eq!(events.iter().map(|event| &text[event.span.clone()]).collect::<String>(), text);
        }
    }
}
