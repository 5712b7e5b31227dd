//! AWS's binary event stream, to and from a text form that is valid SSE.
//!
//! A frame becomes its headers, a `data:` line for each line of its payload, and a blank line. Bedrock Invoke wraps
//! each event as `{"bytes":"<base64 JSON>"}`; the text form holds that JSON unwrapped. So reading, rewriting and
//! storing need no second implementation, and lengths and checksums are made anew on the way back.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::json::{self, Cursor};

const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;
const STRING_HEADER: u8 = 7;
const WRAPPED: &str = "{\"bytes\":";

/// `None` unless `bytes` are whole frames that the text form gives back exactly.
pub fn to_text(bytes: &[u8]) -> Option<String> {
    let (mut text, mut rest) = (String::new(), bytes);
    while !rest.is_empty() {
        let length = |at: usize| Some(u32::from_be_bytes(*rest.get(at..)?.first_chunk()?) as usize);
        let (frame, after) = rest.split_at_checked(length(0)?)?;
        let content = frame.get(PRELUDE..frame.len().checked_sub(CHECKSUM)?)?;
        let (mut headers, payload) = content.split_at_checked(length(4)?)?;
        while let Some((name_length, tail)) = headers.split_first() {
            let (name, tail) = tail.split_at_checked(usize::from(*name_length))?;
            let (value_length, tail) = tail.strip_prefix(&[STRING_HEADER])?.split_first_chunk()?;
            let (value, tail) = tail.split_at_checked(usize::from(u16::from_be_bytes(*value_length)))?;
            text.extend([str::from_utf8(name).ok()?, ": ", str::from_utf8(value).ok()?, "\n"]);
            headers = tail;
        }
        let payload = str::from_utf8(payload).ok()?;
        for line in unwrap_bytes(payload).as_deref().unwrap_or(payload).split('\n') {
            text.extend(["data: ", line, "\n"]);
        }
        text.push('\n');
        rest = after;
    }
    (from_text(&text)? == bytes).then_some(text)
}

pub fn from_text(text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    for event in text.split_terminator("\n\n") {
        let (mut headers, mut lines) = (Vec::new(), Vec::new());
        for line in event.split('\n') {
            match line.split_once(": ")? {
                ("data", data) => lines.push(data),
                (name, value) => {
                    headers.push(u8::try_from(name.len()).ok()?);
                    headers.extend(name.bytes().chain([STRING_HEADER]));
                    headers.extend(u16::try_from(value.len()).ok()?.to_be_bytes().into_iter().chain(value.bytes()));
                }
            }
        }
        let payload = lines.join("\n");
        let payload = wrap_bytes(&payload).unwrap_or(payload);
        let start = bytes.len();
        bytes.extend(u32::try_from(PRELUDE + headers.len() + payload.len() + CHECKSUM).ok()?.to_be_bytes());
        bytes.extend(u32::try_from(headers.len()).ok()?.to_be_bytes());
        bytes.extend(crc32fast::hash(&bytes[start..]).to_be_bytes());
        bytes.extend(headers.into_iter().chain(payload.bytes()));
        bytes.extend(crc32fast::hash(&bytes[start..]).to_be_bytes());
    }
    Some(bytes)
}

fn unwrap_bytes(payload: &str) -> Option<String> {
    let (encoded, rest) = payload.strip_prefix(WRAPPED)?.strip_prefix('"')?.split_once('"')?;
    let inner = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    (inner.trim_start().starts_with('{') && json::validate(&inner).is_ok()).then(|| format!("{WRAPPED}{inner}{rest}"))
}

fn wrap_bytes(payload: &str) -> Option<String> {
    let mut cursor = Cursor::new(payload.strip_prefix(WRAPPED)?);
    cursor.peek().filter(|first| *first == b'{')?;
    cursor.value().ok()?;
    cursor.peek();
    Some(format!("{WRAPPED}\"{}\"{}", BASE64_STANDARD.encode(cursor.since(0)), cursor.rest()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = ":event-type: chunk\n:message-type: event\ndata: {\"bytes\":{\"a\":\"é\"},\"p\":\"xy\"}\n\n";

    #[test]
    fn an_empty_frame_matches_the_published_test_vector() {
        assert_eq!(hex::encode(from_text("data: \n\n").unwrap()), "000000100000000005c248eb7d98c8ff");
    }

    #[test]
    fn a_wrapped_payload_is_base64_on_the_wire_and_json_in_the_text() {
        let bytes = from_text(&TEXT.repeat(2)).unwrap();
        assert!(String::from_utf8_lossy(&bytes).contains(r#"{"bytes":"eyJhIjoiw6kifQ==","p":"xy"}"#));
        assert_eq!(to_text(&bytes), Some(TEXT.repeat(2)));
    }

    #[test]
    fn a_cut_or_damaged_stream_has_no_text_form() {
        let mut bytes = from_text(TEXT).unwrap();
        assert!((1..bytes.len()).all(|length| to_text(&bytes[..length]).is_none()));
        *bytes.last_mut().unwrap() ^= 1;
        assert_eq!(to_text(&bytes), None);
    }
}
