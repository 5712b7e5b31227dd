//! The steps between a value and the text that spells it somewhere: escapes, encodings and cuts.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::wire::json;

const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const PATH_RESERVED: &AsciiSet = &URL_RESERVED.remove(b'/');

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// The inside of a JSON string. Encoders also escape non-ASCII text (Python), `/` (PHP) or `<>&` (Go).
    Json {
        ascii: bool,
        slash: bool,
        html: bool,
    },
    Url,
    UrlPath,
    /// As `Url`, with `+` for a space.
    Form,
    Base64,
    Xml,
    /// Between single quotes in Python or JavaScript.
    Quoted,
    /// Between single quotes in a shell, as people write it and as Python's `shlex` does.
    Sh,
    Shlex,
    /// A Windows path written with `/`.
    Slashes,
    /// A path as one file name, as coding agents name their state folders.
    Slug,
    /// The characters from one offset up to another or to the end, as one event of a stream holds them.
    Cut(usize, Option<usize>),
}

impl Step {
    pub const JSON: Self = Self::Json { ascii: false, slash: false, html: false };
    pub const JSON_ASCII: Self = Self::Json { ascii: true, slash: false, html: false };
    const NAMED: [(&str, Self); 10] = [
        ("url", Self::Url),
        ("url-path", Self::UrlPath),
        ("form", Self::Form),
        ("base64", Self::Base64),
        ("xml", Self::Xml),
        ("quoted", Self::Quoted),
        ("sh", Self::Sh),
        ("shlex", Self::Shlex),
        ("slashes", Self::Slashes),
        ("slug", Self::Slug),
    ];

    /// The kind of JSON escaping that turned `text` into `raw`.
    pub(super) fn json_like(text: &str, raw: &str) -> Self {
        let mut kinds =
            (0..8).map(|bits| Self::Json { ascii: bits & 1 != 0, slash: bits & 2 != 0, html: bits & 4 != 0 });
        kinds.find(|kind| kind.apply(text) == raw).unwrap_or(Self::JSON)
    }

    pub fn apply(self, text: &str) -> String {
        match self {
            Self::Json { ascii, slash, html } => {
                json::escape(text).chars().fold(String::new(), |mut out, character| {
                    if (ascii && !character.is_ascii()) || (html && matches!(character, '<' | '>' | '&')) {
                        out.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
                    } else {
                        out.extend((slash && character == '/').then_some('\\').into_iter().chain([character]));
                    }
                    out
                })
            }
            Self::Url => utf8_percent_encode(text, URL_RESERVED).to_string(),
            Self::UrlPath => utf8_percent_encode(text, PATH_RESERVED).to_string(),
            Self::Form => Self::Url.apply(text).replace("%20", "+"),
            Self::Base64 => BASE64_STANDARD.encode(text),
            Self::Xml => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;"),
            Self::Quoted => text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n"),
            Self::Sh => text.replace('\'', r"'\''"),
            Self::Shlex => text.replace('\'', r#"'"'"'"#),
            Self::Slashes => text.replace('\\', "/"),
            Self::Slug => text.replace(|character: char| !character.is_ascii_alphanumeric(), "-"),
            Self::Cut(from, to) => text.chars().take(to.unwrap_or(usize::MAX)).skip(from).collect(),
        }
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        if let Some((from, to)) = text.split_once("..") {
            return Some(Self::Cut(from.parse().ok()?, if to.is_empty() { None } else { Some(to.parse().ok()?) }));
        }
        if let Some(extras) = text.strip_prefix("json") {
            let has = |extra| extras.contains(extra);
            return Some(Self::Json { ascii: has("+ascii"), slash: has("+slash"), html: has("+html") });
        }
        Self::NAMED.iter().find(|(name, _)| *name == text).map(|(_, step)| *step)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Json { ascii, slash, html } => {
                let words = [(true, "json"), (ascii, "+ascii"), (slash, "+slash"), (html, "+html")];
                words.iter().filter(|(present, _)| *present).try_for_each(|(_, word)| out.write_str(word))
            }
            Self::Cut(from, Some(to)) => write!(out, "{from}..{to}"),
            Self::Cut(from, None) => write!(out, "{from}.."),
            _ => Self::NAMED.iter().filter(|(_, step)| step == self).try_for_each(|(name, _)| out.write_str(name)),
        }
    }
}

pub fn apply(steps: &[Step], value: &str) -> String {
    steps.iter().fold(value.to_owned(), |text, step| step.apply(&text))
}
