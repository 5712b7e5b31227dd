//! A call as the control API lists it. Tests assert on these fields, so they are only ever added to.

use serde_json::{Value, json};

use crate::dialect::{Message, Prompt, Role};
use crate::scenario::subject::said;
use crate::scope::Seen;

/// Unscrubbed, like the traffic itself: a test that a value was not sent must not pass because it was hidden here.
pub fn describe(Seen { line, body, prompt, status, answer, .. }: &Seen) -> Value {
    let (method, url) = line.split_once(' ').unwrap_or_default();
    let Prompt { model, settings, system, tools, messages, .. } = prompt.clone().unwrap_or_default();
    let (later_system, messages): (Vec<_>, Vec<_>) = messages.iter().partition(|message| message.role == Role::System);
    let message = |Message { role, parts }: &Message| json!({ "role": role, "text": said(parts), "parts": parts });
    let tool_calls = answer.tool_calls().map(|call| json!({ "name": call.name, "arguments": call.arguments }));
    json!({
        "method": method,
        "url": url,
        "body": body,
        "model": model,
        "settings": settings,
        "system": said(system.iter().chain(later_system.iter().flat_map(|message| &message.parts))),
        "tools": tools,
        "messages": messages.into_iter().map(message).collect::<Vec<_>>(),
        "status": status,
        "answer": {
            "text": answer.text(),
            "tool_calls": tool_calls.collect::<Vec<_>>(),
            "parts": answer.parts().collect::<Vec<_>>(),
            "stop": answer.choices.first().map(|choice| &choice.stop),
            "usage": answer.usage,
            "error": answer.error,
        },
    })
}
