//! Images, audio, files and embeddings, reduced to a type, a size and a digest.

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::object::{Object, items};
use crate::dialect::{Media, Part};

fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..6])
}

/// Google's Python SDK sends the URL-safe alphabet. Text that is no base64 stands for itself.
fn decode(data: &str) -> Vec<u8> {
    let bare = data.trim_end_matches('=');
    BASE64_STANDARD_NO_PAD.decode(bare).or_else(|_| BASE64_URL_SAFE_NO_PAD.decode(bare)).unwrap_or_else(|_| data.into())
}

/// `data` is base64, or a data URL, whose own type then wins.
pub fn inline(media_type: &str, data: &str) -> Media {
    let (media_type, data) = data_url(data).unwrap_or((media_type, data));
    let bytes = decode(data);
    Media { media_type: media_type.to_owned(), bytes: Some(bytes.len()), digest: Some(digest(&bytes)), source: None }
}

/// `source` is a URL or a file's id.
pub fn linked(media_type: &str, source: &str) -> Media {
    match data_url(source) {
        Some(_) => inline(media_type, source),
        None => Media { media_type: media_type.to_owned(), source: Some(source.to_owned()), ..Media::default() },
    }
}

fn data_url(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix("data:")?.split_once(";base64,")
}

/// Takes a block's media fields, in any dialect's spelling. `kind` is a word such as `image`.
pub fn take(kind: &str, block: &mut Object) -> Part {
    let media_type = block.any_string(&["media_type", "mime_type", "mimeType"]);
    let media_type = media_type.or_else(|| block.string("format").map(|format| format!("{kind}/{format}")));
    let media_type = media_type.as_deref().unwrap_or(kind);
    let links = ["url", "uri", "image_url", "video_url", "audio_url", "document_url", "file_url", "fileUri", "file_id"];
    Part::Media(match block.any_string(&["data", "file_data", "bytes", "input_audio"]) {
        Some(url) if url.starts_with("https://") => linked(media_type, &url),
        Some(data) => Media { source: block.any_string(&["filename", "name"]), ..inline(media_type, &data) },
        None => match block.any_string(&links) {
            Some(source) => linked(media_type, &source),
            None => Media { media_type: media_type.to_owned(), ..Media::default() },
        },
    })
}

/// Every vector under `value`, however the API nests them. Base64 holds the same 32-bit floats as a list does.
pub fn embeddings(value: &Value, parts: &mut Vec<Part>) {
    let mut push = |bytes: Vec<u8>| parts.push(Part::Embedding { dimensions: bytes.len() / 4, digest: digest(&bytes) });
    match value {
        Value::String(data) => push(decode(data)),
        Value::Array(numbers) if numbers.first().is_some_and(Value::is_number) => {
            push(numbers.iter().flat_map(|number| (number.as_f64().unwrap_or(0.0) as f32).to_le_bytes()).collect());
        }
        Value::Object(fields) => {
            let holds_vectors = |(name, value): &(&String, &Value)| {
                matches!(name.as_str(), "embedding" | "embeddings") || !items(value).is_empty()
            };
            fields.iter().filter(holds_vectors).for_each(|(_, value)| embeddings(value, parts));
        }
        _ => items(value).iter().for_each(|item| embeddings(item, parts)),
    }
}

/// The vectors of an embeddings answer that is not in OpenAI's shape.
pub fn embeddings_of(answer: &Object) -> Vec<Part> {
    let mut parts = Vec::new();
    ["embedding", "embeddings"].iter().for_each(|field| embeddings(answer.get(field), &mut parts));
    parts
}
