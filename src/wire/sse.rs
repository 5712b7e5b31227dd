//! Server-sent events, as spans of the original text.

use std::ops::Range;

use super::Event;

/// Each line without its ending, and where the next one starts. A line ends in CRLF, LF or CR.
pub fn lines(text: &str) -> impl Iterator<Item = (Range<usize>, usize)> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = at;
        let rest = bytes.get(start..).filter(|rest| !rest.is_empty())?;
        let end = start + memchr::memchr2(b'\r', b'\n', rest).unwrap_or(rest.len());
        at = bytes.len().min(end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 });
        Some((start..end, at))
    })
}

pub fn looks_like(text: &str) -> bool {
    let start = text.trim_start_matches(['\u{feff}', '\r', '\n']);
    ["data:", "event:", "id:", "retry:", ":"].iter().any(|field| start.starts_with(field))
}

/// Every byte of `text` lies in exactly one event, so comments and an unfinished last event are kept.
pub fn events(text: &str) -> Vec<Event<'_>> {
    let mut events = Vec::new();
    let mut event = Event::at(text, 0..0);
    for (line, next) in lines(text) {
        event.span.end = next;
        let content = text[line.clone()].trim_start_matches('\u{feff}');
        let value = |field| content.strip_prefix(field).map(|value: &str| value.strip_prefix(' ').unwrap_or(value));
        if line.is_empty() {
            events.push(std::mem::replace(&mut event, Event::at(text, next..next)));
        } else if let Some(data) = value("data:") {
            event.push_data(line.end - data.len()..line.end);
        } else if let Some(name) =
            value("event:").or_else(|| value(":event-type:")).or_else(|| value(":exception-type:"))
        {
            event.name = Some(name);
        }
    }
    events.extend((!event.span.is_empty()).then_some(event));
    events
}
