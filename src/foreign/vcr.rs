//! The VCR family: vcrpy in its layouts, Ruby's VCR and go-vcr. They differ in little but their names for things.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{Exchange, Message};
use crate::scenario::yaml::BASE64_KEY;

/// `None` for what is not HTTP, such as a WebSocket frame.
pub fn interaction(entry: &Value) -> Result<Option<Exchange>, String> {
    let exchange = pair(&entry["request"], &entry["response"])?;
    let recorded = entry["recorded_at"].as_str().and_then(super::time);
    Ok(exchange.map(|exchange| Exchange { recorded: recorded.or(exchange.recorded), ..exchange }))
}

pub fn pair(request: &Value, answer: &Value) -> Result<Option<Exchange>, String> {
    let url = match request["uri"].as_str().or(request["url"].as_str()) {
        Some(url) if super::is_http(url) => url.to_owned(),
        None if request.get("method").is_some() && request.get("headers").is_some() => {
            return Err("the request has no URL".into());
        }
        _ => return Ok(None),
    };
    let codes = [&answer["status"]["code"], &answer["status_code"], &answer["code"], &answer["status"]];
    let status = codes.into_iter().find_map(super::status).ok_or("the response has no status")?;
    let (took, answer) = (took(&answer["duration"]), message(answer)?);
    Ok(Some(Exchange {
        method: super::method(&request["method"])?,
        url,
        request: message(request)?,
        status: Some(status),
        recorded: answer.header("date").and_then(super::time),
        answer,
        took,
    }))
}

fn message(message: &Value) -> Result<Message, String> {
    let body = match message.get("parsed_body") {
        Some(parsed) => parsed.to_string().into(),
        None => bytes(message.get("body").unwrap_or(&message["content"]))?,
    };
    let headers = message["headers"].as_object().into_iter().flatten().flat_map(|(name, values)| {
        let values = values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice);
        values.iter().map(move |value| (name.as_str(), value))
    });
    Ok(Message::new(headers, body))
}

fn bytes(body: &Value) -> Result<Vec<u8>, String> {
    match (body, body.get("string"), body[BASE64_KEY].as_str()) {
        (Value::Null, ..) => Ok(Vec::new()),
        (Value::String(text), ..) => Ok(text.clone().into()),
        (Value::Number(_) | Value::Bool(_), ..) => Ok(body.to_string().into()),
        (Value::Array(chunks), ..) => Ok(chunks.iter().map(bytes).collect::<Result<Vec<_>, _>>()?.concat()),
        (_, Some(inner), _) => bytes(inner),
        (.., Some(encoded)) => BASE64_STANDARD
            .decode(encoded.split_ascii_whitespace().collect::<String>())
            .map_err(|error| format!("a body's base64 is damaged: {error}")),
        // vcrpy dumps the dictionary that aiohttp was given to send as JSON.
        _ => Ok(body.to_string().into()),
    }
}

/// Go's spelling, such as `1.5s`.
fn took(duration: &Value) -> Option<Duration> {
    duration.as_str()?.parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}
