//! Takes secrets out of a transcript. Its bars and quotes would hide one that spans lines, or whose pattern is anchored,
//! so each text is searched as the text that it is.

use serde_json::Value;

use super::lines::Lines;
use crate::secrets::{Gate, Scrubbed};

/// Also takes a whole golden file. Lines without a secret stay as they are, byte for byte.
pub fn scrub(transcript: &str, gate: &Gate) -> Scrubbed {
    let lines: Vec<_> = transcript.split_inclusive('\n').map(|line| (line, text_line(line.trim_end()))).collect();
    let mut out = String::with_capacity(transcript.len());
    for block in lines.chunk_by(|(_, one), (_, next)| one.zip(*next).is_some_and(|(one, next)| one.0 == next.0)) {
        let (first, text) = block[0];
        let respelled = match text {
            Some((lead, _)) => scrub_text(lead, block.iter().filter_map(|(_, text)| Some(text.as_ref()?.1)), gate),
            None => scrub_field(first.trim_end(), gate),
        };
        match respelled {
            Some(text) if first.ends_with("\r\n") => out += &text.replace('\n', "\r\n"),
            Some(text) => out += &text,
            None => out.extend(block.iter().map(|(line, _)| *line)),
        }
    }
    gate.scrub(&out)
}

/// The indent before the bar, and what follows it.
fn text_line(line: &str) -> Option<(&str, &str)> {
    let (lead, rest) = line.split_at(line.find(|character| character != ' ')?);
    Some((lead, rest.strip_prefix('|')?))
}

fn without_secrets(text: &str, gate: &Gate) -> Option<String> {
    let scrubbed = gate.scrub(text);
    (*scrubbed != *text).then(|| scrubbed.to_string())
}

fn scrub_text<'a>(lead: &str, spelled: impl Iterator<Item = &'a str>, gate: &Gate) -> Option<String> {
    let read = |line: &str| match line.strip_prefix(' ') {
        Some(plain) => plain.to_owned(),
        None => serde_json::from_str(line).unwrap_or_else(|_| line.to_owned()),
    };
    let mut lines = Lines::default();
    lines.text(0, &without_secrets(&spelled.map(read).collect::<Vec<_>>().join("\n"), gate)?);
    Some(lines.0.lines().flat_map(|line| [lead, line, "\n"]).collect())
}

/// A string on the line of its key or its dash, or the strings of a list there.
fn scrub_field(line: &str, gate: &Gate) -> Option<String> {
    let entry = line.strip_prefix(' ')?.trim_start();
    let spelled = entry.strip_prefix("- ").or_else(|| Some(entry.split_once(": ")?.1))?;
    let read = |spelled: &str| serde_json::from_str(spelled).unwrap_or_else(|_| Value::from(spelled));
    let mut value = match (read(spelled), spelled.strip_prefix('[').and_then(|list| list.strip_suffix(']'))) {
        (Value::String(_), Some(list)) => list.split(", ").map(read).collect(),
        (value, _) => value,
    };
    let items = match &mut value {
        Value::Array(items) => &mut items[..],
        one => std::slice::from_mut(one),
    };
    let mut has_secret = false;
    for item in items {
        if let Some(scrubbed) = item.as_str().and_then(|text| without_secrets(text, gate)) {
            (*item, has_secret) = (scrubbed.into(), true);
        }
    }
    if !has_secret {
        return None;
    }
    let mut lines = Lines::default();
    lines.field((line.len() - entry.len()) / super::INDENT.len(), "key", &value);
    Some(format!("{}{}", line[..line.len() - spelled.len()].trim_end(), lines.0.split_once(':')?.1))
}
