//! Forms and multipart bodies as JSON objects, so that they are matched, bound and stored as JSON is.

use std::convert::Infallible;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::{FutureExt, stream};
use serde_json::{Map, Value, json};

pub fn urlencoded(text: &str) -> Value {
    by_name(form_urlencoded::parse(text.as_bytes()).map(|(name, value)| (name.into_owned(), value.into())))
}

/// A plain field is its text. Any other part is an object of its file name, headers and `text` or `base64`.
pub fn multipart(content_type: &str, body: Bytes) -> Option<Value> {
    let boundary = content_type.split(';').find_map(|parameter| {
        let (name, value) = parameter.split_once('=')?;
        name.trim().eq_ignore_ascii_case("boundary").then(|| value.trim().trim_matches('"'))
    })?;
    let mut parts = multer::Multipart::new(stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let mut fields = Vec::new();
    // The whole body is in memory, so multer's futures are ready at once.
    while let Some(field) = parts.next_field().now_or_never()?.ok()? {
        let name = field.name().unwrap_or_default().to_owned();
        let mut part = Map::new();
        part.extend(field.file_name().map(|file| ("filename".into(), file.into())));
        for (header, value) in field.headers() {
            if !matches!(header.as_str(), "content-disposition" | "content-length") {
                part.insert(header.to_string(), String::from_utf8_lossy(value.as_bytes()).into());
            }
        }
        let bytes = field.bytes().now_or_never()?.ok()?;
        let (kind, content) = match str::from_utf8(&bytes) {
            Ok(text) if !text.contains('\0') => ("text", json!(text)),
            _ => ("base64", json!(BASE64_STANDARD.encode(&bytes))),
        };
        if part.is_empty() && kind == "text" {
            fields.push((name, content));
        } else {
            part.insert(kind.into(), content);
            fields.push((name, part.into()));
        }
    }
    Some(by_name(fields))
}

/// Fields that share a name are a list, whose order counts as an array's does.
fn by_name(fields: impl IntoIterator<Item = (String, Value)>) -> Value {
    let mut object = Map::new();
    for (name, value) in fields {
        match object.get_mut(&name) {
            Some(Value::Array(values)) => values.push(value),
            Some(first) => *first = json!([first.take(), value]),
            None => drop(object.insert(name, value)),
        }
    }
    object.into()
}
