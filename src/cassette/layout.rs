//! White space in JSON: how cassettes are laid out for reading, and the layouts that providers send.
//!
//! A body's own white space is never kept in the file, where git or a formatter could change it. It is stored minified
//! in meaning, with the name of the layout that gives its bytes back.

use serde::{Deserialize, Serialize};

use crate::wire::json::{self, Cursor};

const LINE: usize = 100;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    #[default]
    Compact,
    /// A space after each comma and colon.
    Spaced,
    /// An item on each line, indented by two spaces a level.
    Indented,
}

impl Layout {
    pub const ALL: [Self; 3] = [Self::Compact, Self::Indented, Self::Spaced];

    pub fn apply(self, minified: String) -> String {
        if self == Self::Compact {
            return minified;
        }
        let (mut out, mut depth, mut copied) = (String::with_capacity(minified.len() * 2), 0_usize, 0);
        let line = |out: &mut String, depth: usize| out.extend(["\n", &"  ".repeat(depth.min(json::MAX_DEPTH))]);
        for string in json::string_spans(&minified).chain(std::iter::once(minified.len()..minified.len())) {
            let mut tokens = minified[copied..string.start].chars().peekable();
            while let Some(token) = tokens.next() {
                if self == Self::Indented && matches!(token, '}' | ']') {
                    depth = depth.saturating_sub(1);
                    line(&mut out, depth);
                }
                out.push(token);
                match (self, token) {
                    (_, '{' | '[') if matches!(tokens.peek(), Some('}' | ']')) => out.extend(tokens.next()),
                    (Self::Indented, '{' | '[' | ',') => {
                        depth += usize::from(token != ',');
                        line(&mut out, depth);
                    }
                    (_, ':' | ',') => out.push(' '),
                    _ => {}
                }
            }
            out.push_str(&minified[string.clone()]);
            copied = string.end;
        }
        out
    }
}

/// Minified JSON for a person to read: what fits on a line stays on one, and so does a list of numbers.
pub fn readable(minified: &str, depth: usize) -> String {
    if minified.len() <= LINE || (minified.starts_with('[') && !minified.contains('"')) {
        return minified.to_owned();
    }
    let (mut cursor, mut lines) = (Cursor::new(minified), Vec::new());
    let (read, brackets) = match cursor.peek() {
        Some(b'{') => {
            let member = |cursor: &mut Cursor, key: json::RawString| {
                cursor.value().map(|value| lines.push(format!("\"{}\": {}", key.raw, readable(value, depth + 1))))
            };
            (cursor.object(member), ['{', '}'])
        }
        _ => (cursor.array(|cursor| cursor.value().map(|item| lines.push(readable(item, depth + 1)))), ['[', ']']),
    };
    read.map_or_else(|_| minified.to_owned(), |()| block(brackets, &lines, depth))
}

/// One entry on each line, between brackets that stand at `depth`.
pub fn block([open, close]: [char; 2], lines: &[String], depth: usize) -> String {
    let indent = "\t".repeat(depth);
    format!("{open}\n{indent}\t{}\n{indent}{close}", lines.join(&format!(",\n{indent}\t")))
}
