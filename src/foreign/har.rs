//! HAR 1.2, as browsers and Polly.js write it.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{Exchange, Message};

/// `None` for what is not HTTP, such as a `data:` URL or a WebSocket.
pub fn entry(entry: &Value) -> Result<Option<Exchange>, String> {
    let (request, answer) = (&entry["request"], &entry["response"]);
    let url = request["url"].as_str().ok_or("the request has no URL")?;
    if !super::is_http(url) || answer["status"] == 101 {
        return Ok(None);
    }
    Ok(Some(Exchange {
        method: super::method(&request["method"])?,
        url: url.to_owned(),
        request: message(request, &request["postData"], &request["bodySize"])?,
        status: super::status(&answer["status"]),
        answer: message(answer, &answer["content"], &answer["content"]["size"])?,
        recorded: entry["startedDateTime"].as_str().and_then(super::time),
        took: entry["time"].as_f64().and_then(|millis| Duration::try_from_secs_f64(millis / 1000.0).ok()),
    }))
}

fn message(message: &Value, content: &Value, size: &Value) -> Result<Message, String> {
    let listed =
        list(&message["headers"]).iter().filter_map(|header| Some((header["name"].as_str()?, &header["value"])));
    let mut headers: Vec<_> = listed.collect();
    if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
        headers.push(("content-type", &content["mimeType"]));
    }
    let body = body(content)?;
    let is_missing = body.is_empty() && size.as_f64().is_some_and(|size| size > 0.0);
    let mut message = Message::new(headers, body);
    if is_missing {
        message.gap = Some("its body was not saved".into());
    }
    Ok(message)
}

fn body(content: &Value) -> Result<Vec<u8>, String> {
    let Some(text) = content["text"].as_str() else {
        let fields =
            list(&content["params"]).iter().filter_map(|field| field["name"].as_str().zip(field["value"].as_str()));
        return Ok(form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into());
    };
    let decode: fn(&String) -> Option<Vec<u8>> = match content["encoding"].as_str() {
        Some("base64") => |chunk| BASE64_STANDARD.decode(chunk).ok(),
        // Polly.js before version 6.
        _ if content["_isBinary"] == true => |chunk| hex::decode(chunk).ok(),
        _ => return Ok(text.into()),
    };
    // Polly.js keeps a compressed body as a list of its chunks.
    let chunks = serde_json::from_str::<Vec<String>>(text).unwrap_or_else(|_| vec![text.to_owned()]);
    Ok(chunks.iter().map(decode).collect::<Option<Vec<_>>>().ok_or("a body's encoding is damaged")?.concat())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
