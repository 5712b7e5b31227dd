//! Written turns for the model families on Invoke that hold a conversation: Claude, Nova and those in Chat's shape.

use serde_json::{Value, json};

use super::{METRICS, family};
use crate::dialect::common::request;
use crate::dialect::common::write::{self, Frame, Script};
use crate::dialect::{Asked, Turn, Written, anthropic, chat, converse};
use crate::wire::Framing;

type Writers = (fn(&Script) -> Value, fn(&Script) -> Vec<Value>);

pub fn turn(turn: &Turn, asked: &Asked) -> Option<Written> {
    let family = family(asked.body)?;
    let (call_prefix, (body, events)): (_, Writers) = match family.name() {
        "anthropic" => ("toolu_bdrk", (anthropic::write::body, anthropic::write::events)),
        "bedrock-converse" => ("tooluse", (converse::write::body, converse::write::events)),
        "openai-chat" => ("call", (chat::write::body, |script| chat::write::events(script, false))),
        _ => return None,
    };
    let script = Script::new(family, turn, asked, call_prefix);
    if request::path(asked.url).ends_with("/invoke") {
        return Some(write::whole(body(&script)));
    }
    let (mut events, usage) = (events(&script), script.usage);
    events.last_mut()?[METRICS] = json!({
        "inputTokenCount": usage.uncached(), "outputTokenCount": usage.output, "invocationLatency": 0,
        "firstByteLatency": 0, "cacheReadInputTokenCount": usage.cached, "cacheWriteInputTokenCount": usage.cache_write,
    });
    let chunk = |event| Frame(Some("chunk".to_owned()), json!({ "bytes": event }));
    Some(write::framed(Framing::EventStream, events.into_iter().map(chunk)))
}
