//! Written turns and errors in Gemini's shapes.

use serde_json::{Value, json};

use super::Gemini;
use crate::dialect::common::write::{self, Frame, Script, pieces};
use crate::dialect::{Asked, Failure, Turn, Written};
use crate::wire::Framing;

pub fn turn(turn: &Turn, asked: &Asked) -> Option<Written> {
    let script = Script::new(&Gemini, turn, asked, "call");
    let (path, query) = asked.url.split_once('?').unwrap_or((asked.url, ""));
    let thought = |text| json!({ "text": text, "thought": true });
    let said = |text| json!({ "text": text });
    let calls = script.calls.iter();
    let calls =
        calls.map(|call| json!({ "functionCall": { "id": call.id, "name": call.name, "args": call.arguments } }));
    match path.rsplit(':').next()? {
        "generateContent" => {
            let parts = script.reasoning().map(thought).into_iter().chain(script.text().map(said)).chain(calls);
            Some(write::whole(last_chunk(&script, parts.collect())))
        }
        "streamGenerateContent" => {
            let parts = pieces(&turn.reasoning).map(thought).chain(pieces(&turn.text).map(said));
            let chunks = parts.map(|part| chunk(&script, vec![part])).chain([last_chunk(&script, calls.collect())]);
            let framing =
                if query.split('&').any(|pair| pair == "alt=sse") { Framing::Sse } else { Framing::JsonArray };
            Some(write::framed(framing, chunks.map(Frame::unnamed)))
        }
        _ => None,
    }
}

fn chunk(script: &Script, parts: Vec<Value>) -> Value {
    json!({
        "candidates": [{ "content": { "parts": parts, "role": "model" }, "index": 0 }],
        "modelVersion": script.model, "responseId": script.id(""),
    })
}

fn last_chunk(script: &Script, parts: Vec<Value>) -> Value {
    let mut chunk = chunk(script, if parts.is_empty() { vec![json!({ "text": "" })] } else { parts });
    chunk["candidates"][0]["finishReason"] = script.stop("STOP", "STOP", "MAX_TOKENS").into();
    let usage = script.usage;
    chunk["usageMetadata"] = json!({
        "promptTokenCount": usage.input, "cachedContentTokenCount": usage.cached, "thoughtsTokenCount": usage.reasoning,
        "candidatesTokenCount": script.visible_output(), "totalTokenCount": usage.total(),
    });
    chunk
}

pub fn error(failure: &Failure) -> Written {
    let (status, usual) = match failure.status {
        401 => ("UNAUTHENTICATED", "Request had invalid authentication credentials."),
        403 => ("PERMISSION_DENIED", "The caller does not have permission."),
        404 => ("NOT_FOUND", "Requested entity was not found."),
        408 | 504 => ("DEADLINE_EXCEEDED", "Deadline expired before operation could complete."),
        409 => ("ABORTED", "The operation was aborted."),
        429 => ("RESOURCE_EXHAUSTED", "Resource exhausted. Please try again later."),
        499 => ("CANCELLED", "The operation was cancelled."),
        501 => ("UNIMPLEMENTED", "Operation is not implemented, or supported, or enabled."),
        502 | 503 | 529 => ("UNAVAILABLE", "The model is overloaded. Please try again later."),
        500.. => ("INTERNAL", "An internal error has occurred."),
        _ => ("INVALID_ARGUMENT", "Request contains an invalid argument."),
    };
    let mut error = json!({ "code": failure.status, "message": failure.message_or(usual), "status": status });
    if failure.status == 429 {
        let delay = format!("{}s", failure.retry_after.unwrap_or_default().as_secs_f64());
        error["details"] = json!([{ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay }]);
    }
    write::error(failure, json!({ "error": error }))
}
