//! YAML as PyYAML, Psych and go-yaml dump it: version 1.1 scalars, binary tags and anchors.
//!
//! It is read from the parser's events, because serde has no untyped bytes, and takes a bare `1e5` for a number where
//! these libraries meant text.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::Error;

/// Bytes that are not UTF-8 are read as an object with this one key, as Ruby's VCR spells them in JSON.
pub const BASE64_KEY: &str = "base64_string";

const DEEPEST: usize = 128;
/// A few lines of aliases can stand for more than any machine holds.
const MOST_COPIED: usize = 128 << 20;

/// The first document of `text`.
pub fn read_dumped(text: &str) -> Result<Value, Error> {
    let mut reader =
        Reader { parser: Parser::new_from_str(text), anchors: HashMap::new(), line: 1, size: 0, copied: 0 };
    Ok(reader.node(0)?.unwrap_or_default())
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Each with its size.
    anchors: HashMap<usize, (Value, usize)>,
    line: usize,
    size: usize,
    copied: usize,
}

impl Reader<'_> {
    /// `None` at the end of a list, a map or the text.
    fn node(&mut self, depth: usize) -> Result<Option<Value>, Error> {
        let size_before = self.size;
        self.size += size_of::<Value>();
        let (value, anchor) = loop {
            let Some(next) = self.parser.next() else { return Ok(None) };
            let (event, span) =
                next.map_err(|error| Error { message: error.info(), line: Some(error.marker().line()) })?;
            self.line = span.start.line();
            match event {
                _ if depth > DEEPEST => return Err(self.too_deep()),
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    self.size += value.len();
                    let is_plain = matches!(style, ScalarStyle::Plain { .. });
                    break (self.scalar(&value, is_plain, tag.as_deref())?, anchor_id);
                }
                Event::SequenceStart { anchor_id, .. } => {
                    let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                    break (Value::Array(items.collect::<Result<_, _>>()?), anchor_id);
                }
                Event::MappingStart { anchor_id, tag, .. } => {
                    break (unpickled(self.map(depth + 1)?.into(), tag.as_deref()), anchor_id);
                }
                Event::Alias { anchor_id, .. } => return self.alias(anchor_id, depth).map(Some),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
                _ => {}
            }
        };
        if anchor > 0 {
            let size = self.size - size_before;
            self.count_copy(size)?;
            self.anchors.insert(anchor, (value.clone(), size));
        }
        Ok(Some(value))
    }

    fn map(&mut self, depth: usize) -> Result<Map<String, Value>, Error> {
        let mut map = Map::new();
        while let Some(key) = self.node(depth)? {
            let key = match key {
                Value::String(text) => text,
                // Written out as text, keys within keys would double in length with each level.
                Value::Array(_) | Value::Object(_) => return Err(self.error("a key is a list or a map".into())),
                scalar => scalar.to_string(),
            };
            if map.contains_key(&key) {
                return Err(self.error(format!("the key `{key}` is there twice")));
            }
            map.insert(key, self.node(depth)?.unwrap_or_default());
        }
        Ok(map)
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Value, Error> {
        let size = self.anchors.get(&anchor).ok_or_else(|| self.error("an alias refers to itself".into()))?.1;
        self.size += size;
        self.count_copy(size)?;
        let value = &self.anchors[&anchor].0;
        if depth + height(value) > DEEPEST { Err(self.too_deep()) } else { Ok(value.clone()) }
    }

    fn count_copy(&mut self, size: usize) -> Result<(), Error> {
        self.copied += size;
        if self.copied > MOST_COPIED {
            return Err(self.error(format!("its aliases stand for more than {} MiB", MOST_COPIED >> 20)));
        }
        Ok(())
    }

    fn scalar(&self, text: &str, is_plain: bool, tag: Option<&Tag>) -> Result<Value, Error> {
        match tag.map(Tag::suffix) {
            Some("binary") => {
                let encoded: String = text.split_ascii_whitespace().collect();
                let bytes = BASE64_STANDARD.decode(&encoded);
                let bytes = bytes.map_err(|error| self.error(format!("its base64 is damaged: {error}")))?;
                Ok(String::from_utf8(bytes).map_or_else(|_| json!({ BASE64_KEY: encoded }), Value::String))
            }
            Some("int" | "float" | "bool" | "null") => Ok(plain(text)),
            None if is_plain => Ok(plain(text)),
            _ => Ok(text.into()),
        }
    }

    fn too_deep(&self) -> Error {
        self.error(format!("it is nested more than {DEEPEST} deep"))
    }

    fn error(&self, message: String) -> Error {
        Error { message, line: Some(self.line) }
    }
}

/// These libraries quote text that they would read as another type, and write a float with its point and its
/// exponent's sign.
fn plain(text: &str) -> Value {
    let is_their_number = || match text.split_once(['e', 'E']) {
        Some((digits, exponent)) => digits.contains('.') && exponent.starts_with(['+', '-']),
        None => true,
    };
    match text {
        "" | "~" | "null" => Value::Null,
        "true" | "false" => (text == "true").into(),
        _ if text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) && is_their_number() => {
            text.parse().map_or_else(|_| text.into(), Value::Number)
        }
        _ => text.into(),
    }
}

fn height(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}

/// vcrpy dumps a body that was a file or an iterator as that Python object. Its content is what was sent.
fn unpickled(mut object: Value, tag: Option<&Tag>) -> Value {
    let content = match tag.map(Tag::suffix) {
        Some("python/object/new:_io.BytesIO") => "/state/0",
        Some("python/object/apply:builtins.iter") => "/args/0",
        _ => return object,
    };
    object.pointer_mut(content).map(Value::take).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_python_file_or_iterator_is_its_content() {
        let file = "a: !!python/object/new:_io.BytesIO\n  state: !!python/tuple\n  - !!binary aGk=\n  - 0\n  - null\n";
        let iterator = "b: !!python/object/apply:builtins.iter\n  args:\n  - - h\n    - i\n  state: 0\n";
        assert_eq!(read_dumped(&[file, iterator].concat()).unwrap(), json!({ "a": "hi", "b": ["h", "i"] }));
    }

    #[test]
    fn scalars_mean_what_their_writers_meant() {
        let text = "a: [1e5, 1.0e-05, '7', 7, 007, null, '']\nb: &x !!binary |\n  aGk=\nc: *x\nd: !binary /w==\ne:\n";
        let expected = json!({
            "a": ["1e5", 1e-5, "7", 7, "007", null, ""], "b": "hi", "c": "hi", "d": { BASE64_KEY: "/w==" }, "e": null,
        });
        assert_eq!(read_dumped(text).unwrap(), expected);
    }

    #[test]
    fn aliases_cannot_fill_the_memory_or_the_stack() {
        let doubling = (1..40).map(|level| format!("k{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
        let text = format!("k0: &a0 {}\n{}", "x".repeat(100_000), doubling.collect::<String>());
        assert!(read_dumped(&text).unwrap_err().message.contains("aliases stand for"));
        let deepening = (1..300).map(|level| format!("k{level}: &a{level} [*a{}]\n", level - 1));
        assert!(
            read_dumped(&format!("k0: &a0 x\n{}", deepening.collect::<String>())).unwrap_err().message.contains("deep")
        );
    }
}
