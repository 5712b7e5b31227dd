//! Searching a text that is itself JSON, as tool arguments and many tool results are.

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
