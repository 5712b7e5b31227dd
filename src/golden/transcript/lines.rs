//! How text and JSON values are spelled in a transcript, so that neither can pass for its structure.
//!
//! Each line of text stands after `| `. A line that an editor, git or a terminal would alter or hide stands in quotes,
//! directly after the bar. No line ends in a space.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::dialect::fields::{self, Role};

pub const INDENT: &str = "  ";
const LONGEST_INLINE_LIST: usize = 80;
/// From these lengths on, a list of numbers or encoded data is given by its size and digest.
const MANY_NUMBERS: usize = 64;
const LONG_ENCODING: usize = 128;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Lines(pub String);

impl Lines {
    /// One line of structure. Anything foreign in it must have passed [`name`].
    pub fn line(&mut self, depth: usize, line: impl std::fmt::Display) {
        self.0.extend(std::iter::repeat_n(INDENT, depth));
        let _ = writeln!(self.0, "{line}");
    }

    pub fn text(&mut self, depth: usize, text: &str) {
        for line in text.split('\n') {
            if line.is_empty() {
                self.line(depth, "|");
            } else if line.ends_with(char::is_whitespace) || line.contains(is_hidden) {
                self.line(depth, format_args!("|{}", quoted(line)));
            } else {
                self.line(depth, format_args!("| {line}"));
            }
        }
    }

    /// An object as its fields, a string as text, and any other value as itself.
    pub fn value(&mut self, depth: usize, value: &Value) {
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                fields.iter().for_each(|(key, value)| self.field(depth, key, value));
            }
            Value::String(text) if !is_encoded("", "", text) => self.text(depth, text),
            _ => match inline("", "", value) {
                Some(inline) => self.line(depth, inline),
                None => self.nested(depth, "", "", value),
            },
        }
    }

    pub fn field(&mut self, depth: usize, key: &str, value: &Value) {
        self.entry(depth, &format!("{}:", name(key)), "", key, value);
    }

    fn entry(&mut self, depth: usize, lead: &str, parent: &str, key: &str, value: &Value) {
        match inline(parent, key, value) {
            Some(inline) => self.line(depth, format_args!("{lead} {inline}")),
            None => {
                self.line(depth, lead);
                self.nested(depth + 1, parent, key, value);
            }
        }
    }

    fn nested(&mut self, depth: usize, parent: &str, key: &str, value: &Value) {
        match value {
            Value::Object(fields) => {
                fields
                    .iter()
                    .for_each(|(field, value)| self.entry(depth, &format!("{}:", name(field)), key, field, value));
            }
            Value::Array(items) => items.iter().for_each(|item| self.entry(depth, "-", parent, key, item)),
            Value::String(text) => self.text(depth, text),
            _ => {}
        }
    }
}

/// The value on one line, unless it needs several.
fn inline(parent: &str, key: &str, value: &Value) -> Option<String> {
    match value {
        Value::String(text) if is_encoded(parent, key, text) => {
            Some(format!("(encoded, {} characters, digest {})", text.len(), digest(text.as_bytes())))
        }
        Value::String(text) if text.contains('\n') => None,
        Value::String(text) => Some(if is_plain(text) { text.clone() } else { quoted(text) }),
        Value::Array(items) if items.len() >= MANY_NUMBERS && items.iter().all(Value::is_number) => {
            Some(format!("({} numbers, digest {})", items.len(), digest(value.to_string().as_bytes())))
        }
        Value::Array(items) => {
            let item = |item: &Value| match item {
                Value::Array(_) | Value::Object(_) => None,
                Value::String(text) if text.contains([',', ']']) => Some(quoted(text)),
                _ => inline(parent, key, item),
            };
            let list = items.iter().map(item).collect::<Option<Vec<_>>>()?.join(", ");
            (list.len() <= LONGEST_INLINE_LIST).then(|| format!("[{list}]"))
        }
        Value::Object(fields) if !fields.is_empty() => None,
        _ => Some(value.to_string()),
    }
}

fn is_encoded(parent: &str, key: &str, text: &str) -> bool {
    text.len() >= LONG_ENCODING && fields::role(parent, key, text) == Role::Opaque
}

/// Whether a string can go without quotes and still be told from every other value.
fn is_plain(text: &str) -> bool {
    !text.is_empty()
        && text.trim() == text
        && !text.starts_with(['"', '(', '[', '{', '|'])
        && !text.contains(is_hidden)
        && !matches!(text, "true" | "false" | "null")
        && text.parse::<f64>().is_err()
}

/// A key, a tool's name, a URL or a path, as one word.
pub fn name(text: &str) -> Cow<'_, str> {
    let is_word = !text.is_empty()
        && !text.starts_with(['"', '(', '|', '#', '-'])
        && !text.ends_with(':')
        && !text.contains(|character: char| character.is_whitespace() || is_hidden(character));
    if is_word { text.into() } else { quoted(text).into() }
}

/// Controls, other line breaks, and what takes no room or turns the text around. Joiners are part of emoji and scripts.
pub fn is_hidden(character: char) -> bool {
    (character.is_control() && character != '\t')
        || matches!(character, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(character, '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// A JSON string in which every hidden character is escaped.
fn quoted(text: &str) -> String {
    let mut quoted = String::new();
    for character in Value::from(text).to_string().chars() {
        if is_hidden(character) {
            quoted.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            quoted.push(character);
        }
    }
    quoted
}

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..6])
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    const AWKWARD: &str = "(a|1|true|\n|\r|\t| |\"|\\\\|\\||:|,|-|#|\\(|\\[|\\]|=======|\u{1b}|\u{202e}|\u{85}){0,4}";

    fn shown(value: &Value) -> String {
        let mut lines = Lines::default();
        lines.value(1, value);
        lines.0
    }

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![Just(json!(1)), Just(json!(true)), Just(json!(null)), AWKWARD.prop_map(Value::from)];
        leaf.prop_recursive(2, 6, 2, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::btree_map(AWKWARD, inner, 0..3).prop_map(|map| map.into_iter().collect()),
            ]
        })
    }

    #[test]
    fn a_value_reads_as_an_outline() {
        let value = json!({"id": "42", "n": 42, "tags": ["a", "b, c"], "note": "one \ntwo\n", "rows": [{"x y": {}}]});
        let expected =
            "id: \"42\"\nn: 42\ntags: [a, \"b, c\"]\nnote:\n  |\"one \"\n  | two\n  |\nrows:\n  -\n    \"x y\": {}\n";
        assert_eq!(shown(&value), expected.lines().map(|line| format!("  {line}\n")).collect::<String>());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn different_values_read_differently_and_stay_indented(values in prop::collection::vec(values(), 1000)) {
            let mut seen = std::collections::HashMap::new();
            for value in &values {
                let text = shown(value);
                for line in text.split_terminator('\n') {
                    prop_assert!(line.starts_with(INDENT) && line.trim_end() == line && !line.contains(is_hidden));
                }
                prop_assert_eq!(*seen.entry(text).or_insert(value), value);
            }
        }
    }
}
