//! A JSON reader that yields spans of the text instead of values.
//!
//! `serde_json::Value` rounds large numbers, drops duplicate keys and rejects lone surrogates. Keys and byte-exact
//! rewriting can afford none of that.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

/// Deeper documents are treated as plain text, which keeps the recursion within a thread's stack.
pub const MAX_DEPTH: usize = 256;

/// Lone surrogates have no `char`, so they decode to the last 2,048 private-use characters.
const LONE_SURROGATES: u32 = 0x10_F800;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not valid JSON at byte {0}")]
    Syntax(usize),
    #[error("JSON nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
}

pub type Result<T> = std::result::Result<T, Error>;

/// The text between a string's quotes, still escaped.
#[derive(Debug, Clone, Copy)]
pub struct RawString<'a> {
    pub raw: &'a str,
    /// Where `raw` starts in the document.
    pub start: usize,
    escaped: bool,
}

impl<'a> RawString<'a> {
    pub fn decode(&self) -> Cow<'a, str> {
        if self.escaped { unescape(self.raw) } else { Cow::Borrowed(self.raw) }
    }
}

#[derive(Debug, Clone)]
pub struct Cursor<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, depth: 0 }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    /// Steps over text that the caller knows to be one whole value.
    pub fn advance(&mut self, length: usize) {
        self.at += length;
    }

    /// Skips white space and returns the next byte.
    pub fn peek(&mut self) -> Option<u8> {
        let bytes = self.text.as_bytes();
        while matches!(bytes.get(self.at), Some(b' ' | b'\t' | b'\n' | b'\r')) {
            self.at += 1;
        }
        bytes.get(self.at).copied()
    }

    pub fn end(&mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(Error::Syntax(self.at)))
    }

    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.take(byte) { Ok(()) } else { Err(Error::Syntax(self.at)) }
    }

    pub fn string(&mut self) -> Result<RawString<'a>> {
        self.expect(b'"')?;
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let (mut at, mut escaped) = (start, false);
        loop {
            at += memchr::memchr2(b'"', b'\\', &bytes[at..]).ok_or(Error::Syntax(bytes.len()))?;
            if bytes[at] == b'"' {
                break;
            }
            escaped = true;
            at += escape_at(&bytes[at..]).ok_or(Error::Syntax(at))?.1;
        }
        // A fold has no early exit, so the compiler vectorises it.
        if bytes[start..at].iter().fold(false, |found, byte| found | (*byte < 0x20)) {
            return Err(Error::Syntax(start));
        }
        self.at = at + 1;
        Ok(RawString { raw: &self.text[start..at], start, escaped })
    }

    /// A number, `true`, `false` or `null`, as written.
    pub fn scalar(&mut self) -> Result<&'a str> {
        self.peek();
        let rest = self.rest();
        let length = rest.bytes().take_while(|b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'+' | b'.')).count();
        let token = &rest[..length];
        if !matches!(token, "true" | "false" | "null") && Number::parse(token).is_none() {
            return Err(Error::Syntax(self.at));
        }
        self.at += length;
        Ok(token)
    }

    /// Reads an object. `member` must consume each value.
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, RawString<'a>) -> Result<()>) -> Result<()> {
        self.sequence(b'{', b'}', |cursor| {
            let key = cursor.string()?;
            cursor.expect(b':')?;
            cursor.peek();
            member(cursor, key)
        })
    }

    /// Reads an array. `item` must consume each value.
    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.sequence(b'[', b']', item)
    }

    fn sequence(&mut self, open: u8, close: u8, mut entry: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(open)?;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        if !self.take(close) {
            loop {
                self.peek();
                entry(self)?;
                if !self.take(b',') {
                    break;
                }
            }
            self.expect(close)?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// Steps over one value of any kind and returns its text.
    pub fn value(&mut self) -> Result<&'a str> {
        let first = self.peek();
        let start = self.at;
        match first {
            Some(b'{') => self.object(|cursor, _| cursor.value().map(drop))?,
            Some(b'[') => self.array(|cursor| cursor.value().map(drop))?,
            Some(b'"') => drop(self.string()?),
            _ => drop(self.scalar()?),
        }
        Ok(self.since(start))
    }
}

/// The parts of a number as written.
#[derive(Debug, Clone, Copy)]
pub struct Number<'a> {
    pub negative: bool,
    pub whole: &'a str,
    pub fraction: &'a str,
    pub exponent: Option<&'a str>,
}

impl<'a> Number<'a> {
    pub fn parse(token: &'a str) -> Option<Self> {
        let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = token.strip_prefix('-').unwrap_or(token);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).map_or((unsigned, None), |(m, e)| (m, Some(e)));
        let (whole, fraction) = mantissa.split_once('.').map_or((mantissa, None), |(w, f)| (w, Some(f)));
        let valid = digits(whole)
            && (whole == "0" || !whole.starts_with('0'))
            && fraction.is_none_or(digits)
            && exponent.is_none_or(|e| digits(e.strip_prefix(['+', '-']).unwrap_or(e)));
        valid.then_some(Self {
            negative: unsigned.len() < token.len(),
            whole,
            fraction: fraction.unwrap_or(""),
            exponent,
        })
    }
}

pub fn validate(text: &str) -> Result<()> {
    let mut cursor = Cursor::new(text);
    cursor.value()?;
    cursor.end()
}

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
fn escape_at(bytes: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |code, digit| Some(code * 16 + char::from(*digit).to_digit(16)?))
    };
    let simple = match *bytes.get(1)? {
        byte @ (b'"' | b'\\' | b'/') => char::from(byte),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => {
            let (code, length) = match (unit(0)?, unit(6)) {
                (high @ 0xD800..0xDC00, Some(low @ 0xDC00..0xE000)) => {
                    (0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00), 12)
                }
                (lone @ 0xD800..0xE000, _) => (LONE_SURROGATES + (lone - 0xD800), 6),
                (code, _) => (code, 6),
            };
            return Some((char::from_u32(code)?, length));
        }
    };
    Some((simple, 2))
}

/// Each escape in `raw`, with its span. A backslash that starts no escape is ordinary text.
fn escapes(raw: &str) -> impl Iterator<Item = (Range<usize>, char)> {
    let (bytes, mut at) = (raw.as_bytes(), 0);
    std::iter::from_fn(move || {
        loop {
            let start = at + memchr::memchr(b'\\', &bytes[at..])?;
            let escape = escape_at(&bytes[start..]);
            at = start + escape.map_or(1, |(_, length)| length);
            if let Some((character, _)) = escape {
                return Some((start..at, character));
            }
        }
    })
}

pub fn unescape(raw: &str) -> Cow<'_, str> {
    let (mut text, mut copied) = (String::new(), 0);
    for (span, character) in escapes(raw) {
        text.reserve(raw.len() - copied);
        text.push_str(&raw[copied..span.start]);
        text.push(character);
        copied = span.end;
    }
    if copied == 0 { Cow::Borrowed(raw) } else { Cow::Owned(text + &raw[copied..]) }
}

/// Returns a function from offsets in `unescape(raw)`, asked in rising order, to offsets in `raw`.
pub fn raw_offsets(raw: &str) -> impl FnMut(usize) -> usize {
    let (mut escapes, mut extra) = (escapes(raw).peekable(), 0);
    move |offset| {
        while let Some((span, character)) = escapes.next_if(|(span, _)| span.start < offset + extra) {
            extra += span.len() - character.len_utf8();
        }
        offset + extra
    }
}

/// Appends `text` with the fewest escapes that JSON allows, and without quotes.
pub fn escape_into(out: &mut String, text: &str) {
    let needs_escape = |byte: u8| byte < 0x20 || byte == b'"' || byte == b'\\';
    let mut copied = 0;
    for (block, bytes) in text.as_bytes().chunks(32).enumerate() {
        if !bytes.iter().fold(false, |found, byte| found | needs_escape(*byte)) {
            continue;
        }
        for (offset, byte) in bytes.iter().enumerate().filter(|(_, byte)| needs_escape(**byte)) {
            let at = block * 32 + offset;
            out.push_str(&text[copied..at]);
            copied = at + 1;
            match byte {
                b'"' => out.push_str("\\\""),
                b'\\' => out.push_str("\\\\"),
                b'\n' => out.push_str("\\n"),
                b'\r' => out.push_str("\\r"),
                b'\t' => out.push_str("\\t"),
                _ => drop(write!(out, "\\u{byte:04x}")),
            }
        }
    }
    out.push_str(&text[copied..]);
}

pub fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    escape_into(&mut out, text);
    out
}

pub fn quote(text: &str) -> String {
    format!("\"{}\"", escape(text))
}

/// The spans between the quotes of every string in JSON-like text, which may be cut short or invalid.
pub fn string_spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = at + memchr::memchr(b'"', bytes.get(at..)?)? + 1;
        let mut end = start;
        loop {
            let next = bytes.get(end..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest));
            end = next.map_or(bytes.len(), |offset| end + offset);
            if bytes.get(end) != Some(&b'\\') {
                break;
            }
            end += 2;
        }
        at = end + 1;
        Some(start..end)
    })
}

/// Valid JSON without the white space between its tokens.
pub fn minify(json: &str) -> String {
    let (mut out, mut copied) = (String::with_capacity(json.len()), 0);
    let tokens = |out: &mut String, gap: &str| out.extend(gap.chars().filter(|c| !c.is_ascii_whitespace()));
    for span in string_spans(json) {
        tokens(&mut out, &json[copied..span.start]);
        out.push_str(&json[span.clone()]);
        copied = span.end;
    }
    tokens(&mut out, &json[copied..]);
    out
}

/// Parses for reading, not for matching: a lone surrogate, which serde rejects, becomes a private-use character.
pub fn to_value(json: &str) -> Option<serde_json::Value> {
    serde_json::from_str(json).ok().or_else(|| {
        let (mut text, mut copied) = (String::new(), 0);
        for (span, character) in escapes(json).filter(|(_, c)| u32::from(*c) >= LONE_SURROGATES) {
            text.push_str(&json[copied..span.start]);
            text.push(character);
            copied = span.end;
        }
        serde_json::from_str(&(text + &json[copied..])).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn accepts_what_the_grammar_allows_and_nothing_else() {
        for good in [r#"{"a":[1,-0.5e+10,null,"\ud83d"],"a":{}}"#, " [] ", "123456789012345678901234567890"] {
            assert_eq!(validate(good), Ok(()), "{good}");
        }
        for bad in ["", "{", "[1,]", "01", "1.", "NaN", "\"\n\"", r#""\x""#, r#""\u12""#, "{\"a\" 1}", "1 2", "\"\\"] {
            assert!(validate(bad).is_err(), "{bad}");
        }
        assert_eq!(validate(&"[".repeat(100_000)), Err(Error::TooDeep));
    }

    #[test]
    fn offsets_step_over_escapes() {
        let raw = r"a\n\u00e9\ud83d\ude42b";
        assert_eq!(unescape(raw), "a\né🙂b");
        assert_eq!([0, 1, 2, 4, 8, 9].map(raw_offsets(raw)), [0, 1, 3, 9, 21, 22]);
    }

    proptest! {
        #[test]
        fn escaping_agrees_with_serde(text in any::<String>()) {
            prop_assert_eq!(&serde_json::from_str::<String>(&quote(&text)).unwrap(), &text);
            let theirs = serde_json::to_string(&text).unwrap();
            prop_assert_eq!(Cursor::new(&theirs).string().unwrap().decode(), text);
        }

        #[test]
        fn validity_agrees_with_serde(text in r#"[\[\]{}",:0-2e.\\u an-]{0,12}"#) {
            prop_assert_eq!(validate(&text).is_ok(), serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok());
        }
    }
}
