//! Searching a text that has escapes of its own: JSON, as tool arguments and many tool results are, or a URL.

use super::{Claims, Hit, Step};
use crate::wire::json;

const DEEPEST: usize = 5;

/// Runs `search` on `text` and, if that is JSON, on each of its strings unescaped. A hit inside a string gains the step
/// that escapes it, even where the old value needed no escapes: a Windows path may take its place.
pub fn search_nested<T>(text: &str, search: &mut impl FnMut(&str) -> Vec<Hit<T>>) -> Vec<Hit<T>> {
    search_at(0, text, search)
}

fn search_at<T>(depth: usize, text: &str, search: &mut impl FnMut(&str) -> Vec<Hit<T>>) -> Vec<Hit<T>> {
    let outer = search(text);
    if depth == DEEPEST || (outer.is_empty() && !text.contains('\\')) || !starts_as_json(text) {
        return outer;
    }
    let mut claims = Claims::default();
    let mut outer = outer.into_iter().peekable();
    for string in json::string_spans(text) {
        let raw = &text[string.clone()];
        claims.extend(std::iter::from_fn(|| outer.next_if(|hit| hit.span.start < string.start)));
        if raw.contains('\\') {
            let (decoded, mut raw_offset) = (json::unescape(raw), json::raw_offsets(raw));
            claims.extend(search_at(depth + 1, &decoded, search).into_iter().map(|mut hit| {
                let span = raw_offset(hit.span.start)..raw_offset(hit.span.end);
                hit.steps.push(Step::json_like(&decoded[hit.span], &raw[span.clone()]));
                Hit { span: string.start + span.start..string.start + span.end, ..hit }
            }));
        }
        // A pattern may need the text around a string to find what is in it, so these hits still count.
        while let Some(mut hit) = outer.next_if(|hit| hit.span.end <= string.end) {
            if !text[hit.span.clone()].contains('\\') && !text[..hit.span.start].ends_with('\\') {
                hit.steps.push(Step::JSON);
                claims.extend([hit]);
            }
        }
    }
    claims.extend(outer);
    claims.into_hits()
}

/// Looks at the start only, because a model's arguments can be cut short or followed by more.
fn starts_as_json(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with(['{', '[']) && text.trim_start_matches(['{', '[', ' ', '\t', '\r', '\n']).starts_with('"')
}

/// What `search` finds only once percent escapes are undone, whichever characters the encoder chose to escape.
pub fn search_percent_decoded<T>(text: &str, search: impl FnOnce(&str) -> Vec<Hit<T>>) -> Vec<Hit<T>> {
    let is_escape =
        |at: &usize| text.as_bytes().get(at + 1..at + 3).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit));
    let (mut decoded, mut copied, mut positions) = (Vec::new(), 0, Vec::new());
    let mut escapes = memchr::memchr_iter(b'%', text.as_bytes()).filter(is_escape).peekable();
    while let Some(start) = escapes.next() {
        let mut end = start + 3;
        while escapes.next_if_eq(&end).is_some() {
            end += 3;
        }
        // `%de` in a format string is no character, and stays as it is.
        if let Ok(run) = percent_encoding::percent_decode_str(&text[start..end]).decode_utf8() {
            decoded.extend(&text.as_bytes()[copied..start]);
            positions.extend(decoded.len()..decoded.len() + run.len());
            decoded.extend(run.as_bytes());
            copied = end;
        }
    }
    if positions.is_empty() {
        return Vec::new();
    }
    let decoded = String::from_utf8_lossy(&decoded) + &text[copied..];
    let raw_offset = |offset: usize| offset + 2 * positions.partition_point(|position| *position < offset);
    let in_raw = |mut hit: Hit<T>| {
        let span = raw_offset(hit.span.start)..raw_offset(hit.span.end);
        hit.steps.push(Step::Url);
        (span.len() > hit.span.len()).then_some(Hit { span, ..hit })
    };
    search(&decoded).into_iter().filter_map(in_raw).collect()
}
