//! YAML, and the only module that knows which library reads it.

mod dumped;

use std::fmt;

pub use dumped::{BASE64_KEY, read_dumped};
use serde::Deserialize;
use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Options, Spanned, UserMessageFormatter};

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    /// Counted from 1.
    pub line: Option<usize>,
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { message: message.to_string(), line: None }
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        let hint = super::nearest(key, known.iter().copied()).map_or_else(
            || format!("the keys here are {}", known.join(", ")),
            |near| format!("did you mean `{near}`?"),
        );
        Self::custom(format!("unknown key `{key}`; {hint}"))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("the key `{key}` is missing"))
    }
}

/// A value that remembers its line and how it was written.
#[derive(Debug, Clone)]
pub struct Node {
    /// For the value of a key, the key's line.
    pub line: usize,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub enum Kind {
    /// `written` keeps what a type would lose: `1.10` is not `1.1` where text is meant.
    Scalar {
        written: String,
        value: Value,
    },
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        let kind = match value {
            Value::Array(items) => Kind::List(items.into_iter().map(Self::from).collect()),
            Value::Object(fields) => Kind::Map(fields.into_iter().map(|(key, field)| (key, field.into())).collect()),
            value => Kind::Scalar { written: value.as_str().map_or_else(|| value.to_string(), str::to_owned), value },
        };
        Self { line: 1, kind }
    }
}

impl Node {
    pub fn parse(text: &str) -> Result<Self, Error> {
        read::<Spanned<Untyped>>(text, options()).map(|root| Self::from_untyped(root, text))
    }

    fn from_untyped(untyped: Spanned<Untyped>, source: &str) -> Self {
        let kind = match untyped.value {
            Untyped::Scalar(Value::String(text)) => Kind::Scalar { written: text.clone(), value: text.into() },
            Untyped::Scalar(value) => {
                let span = untyped.defined.span();
                let range = span.byte_offset().zip(span.byte_len()).map(|(at, len)| at as usize..(at + len) as usize);
                let written = range.and_then(|range| source.get(range)).unwrap_or_default();
                let absent = value.is_null() && written != "~" && !written.eq_ignore_ascii_case("null");
                Kind::Scalar { written: if absent { String::new() } else { written.to_owned() }, value }
            }
            Untyped::List(items) => {
                Kind::List(items.into_iter().map(|item| Self::from_untyped(item, source)).collect())
            }
            Untyped::Map(entries) => {
                let entry = |(key, value): (Spanned<String>, _)| {
                    (key.value, Self { line: key.referenced.line() as usize, ..Self::from_untyped(value, source) })
                };
                Kind::Map(entries.into_iter().map(entry).collect())
            }
        };
        Self { line: untyped.referenced.line() as usize, kind }
    }

    /// Whether nothing at all was written here.
    pub fn is_blank(&self) -> bool {
        matches!(&self.kind, Kind::Scalar { written, value: Value::Null } if written.is_empty())
    }

    /// The line of the value at `path`, which is made of keys and list indexes. A step that a short form leaves out is
    /// passed over.
    pub fn line_of(&self, path: &[String]) -> usize {
        path.iter().fold(self, |node, step| node.child(step).unwrap_or(node)).line
    }

    pub fn child(&self, step: &str) -> Option<&Self> {
        match &self.kind {
            Kind::Scalar { .. } => None,
            Kind::List(items) => items.get(step.parse::<usize>().ok()?),
            Kind::Map(entries) => entries.iter().find(|(key, _)| key == step).map(|(_, value)| value),
        }
    }
}

/// Reads a document that a program wrote, which can be far larger than a scenario.
pub fn from_str<T: DeserializeOwned>(text: &str) -> Result<T, Error> {
    let mut options = options();
    options.budget = serde_saphyr::budget! {
        max_events: usize::MAX,
        max_nodes: 50_000_000,
        max_total_scalar_bytes: 1 << 30,
        max_depth: 128,
    };
    read(text, options)
}

/// Only `true` and `false` are booleans, and only what JSON would call a number is one.
fn options() -> Options {
    serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        null_as_string: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    }
}

fn read<T: DeserializeOwned>(text: &str, options: Options) -> Result<T, Error> {
    serde_saphyr::from_str_with_options(text, options).map_err(|error| Error {
        message: error.render_with_formatter(&UserMessageFormatter),
        line: error.location().map(|location| location.line() as usize),
    })
}

enum Untyped {
    Scalar(Value),
    List(Vec<Spanned<Untyped>>),
    Map(Vec<(Spanned<String>, Spanned<Untyped>)>),
}

impl<'de> Deserialize<'de> for Untyped {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(UntypedVisitor)
    }
}

struct UntypedVisitor;

macro_rules! scalars {
    ($($method:ident: $type:ty => $convert:expr),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Untyped, E> {
            Ok(Untyped::Scalar($convert(value)))
        }
    )*};
}

impl<'de> Visitor<'de> for UntypedVisitor {
    type Value = Untyped;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    scalars! {
        visit_bool: bool => Value::from,
        visit_i64: i64 => Value::from,
        visit_u64: u64 => Value::from,
        visit_i128: i128 => |large| Value::from(large as f64),
        visit_u128: u128 => |large| Value::from(large as f64),
        visit_f64: f64 => Value::from,
        visit_str: &str => Value::from
    }

    fn visit_unit<E>(self) -> Result<Untyped, E> {
        Ok(Untyped::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Untyped, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Untyped::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Untyped, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Untyped::Map)
    }
}
