//! Written turns and faults, as scenario files and the control API spell them.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::config::units::Time;
use crate::dialect::{self, Failure, Usage};

/// One written answer, sent in whichever dialect asks.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Turn {
    /// What the model says.
    pub text: Option<String>,
    /// What the model thinks first.
    pub reasoning: Option<String>,
    /// A tool that the model calls.
    pub tool: Option<String>,
    /// The arguments of `tool`.
    pub args: Option<Value>,
    /// Several tool calls at once.
    pub tools: Vec<ToolCall>,
    /// The tokens to report, in place of an estimate.
    pub usage: Option<Tokens>,
    /// The answer stops as if it had reached the limit on tokens.
    pub cut_off: bool,
    /// Server-sent events to send as they are, to a request in any API.
    pub events: Option<Vec<Event>>,
    /// A JSON body to send as it is, to a request in any API.
    pub body: Option<Value>,
    /// Keeps this turn for a request that fits.
    pub when: Option<When>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolCall {
    pub tool: String,
    #[serde(default)]
    pub args: Option<Value>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Event {
    /// The event's name.
    pub event: Option<String>,
    /// Text is sent as it is, and anything else as JSON.
    pub data: Value,
}

/// Which requests are meant. Every key that is given must fit.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct When {
    /// Texts that the request holds.
    pub contains: Vec<String>,
    /// The model that it asks for.
    pub model: Option<String>,
    /// A part of its URL.
    pub url: Option<String>,
}

/// Something that goes wrong with a request. The answer itself waits for the retry.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Fault {
    /// Which requests, counted from 1 among those that fit `when`. Without it, all of them.
    pub call: Vec<usize>,
    pub when: Option<When>,
    /// Answer with this status, in the provider's own error shape. With `error_after`, the kind of error.
    pub status: Option<u16>,
    /// The error's message, in place of the provider's usual one.
    pub message: Option<String>,
    /// The wait that the error's retry headers ask for.
    pub retry_after: Option<Time>,
    /// Drop the connection after this many events.
    pub cut_after: Option<usize>,
    /// Report an error inside the stream after this many events.
    pub error_after: Option<usize>,
    /// Send nothing after this many events, until the client gives up.
    pub stall_after: Option<usize>,
    /// Wait this long before answering.
    pub delay: Option<Time>,
}

impl Turn {
    /// Why this turn makes no sense.
    pub fn problem(&self) -> Option<&'static str> {
        let speaks = self.text.is_some() || self.reasoning.is_some() || self.tool.is_some() || !self.tools.is_empty();
        let as_is = usize::from(self.events.is_some()) + usize::from(self.body.is_some());
        let names = self.events.iter().flatten().filter_map(|event| event.event.as_deref());
        [
            (self.args.is_some() && self.tool.is_none(), "`args` needs a `tool`"),
            (self.tool.is_some() && !self.tools.is_empty(), "give `tool` or `tools`, not both"),
            (!speaks && as_is == 0, "a turn needs `text`, `reasoning`, `tool`, `tools`, `events` or `body`"),
            (
                as_is > 0 && (as_is > 1 || speaks || self.cut_off || self.usage.is_some()),
                "`events` or `body` is the whole answer, so the turn can have only `when` besides",
            ),
            (names.into_iter().any(|name| name.contains(['\r', '\n'])), "an event's name must be one line"),
        ]
        .into_iter()
        .find_map(|(found, problem)| found.then_some(problem))
    }

    pub fn for_dialect(&self) -> dialect::Turn {
        let single = self.tool.iter().map(|tool| (tool, &self.args));
        let calls = single.chain(self.tools.iter().map(|call| (&call.tool, &call.args)));
        dialect::Turn {
            text: self.text.clone().unwrap_or_default(),
            reasoning: self.reasoning.clone().unwrap_or_default(),
            tool_calls: calls
                .map(|(tool, args)| (tool.clone(), args.clone().unwrap_or_else(|| serde_json::json!({}))))
                .collect(),
            usage: self.usage.map(|Tokens { input, output }| Usage { input, output, ..Usage::default() }),
            cut_off: self.cut_off,
        }
    }
}

impl Event {
    pub fn to_sse(&self) -> String {
        let data = match &self.data {
            Value::String(text) => text.replace("\r\n", "\n"),
            Value::Null => String::new(),
            other => other.to_string(),
        };
        let name = self.event.iter().map(|name| format!("event: {name}\n"));
        name.chain(data.split(['\n', '\r']).map(|line| format!("data: {line}\n"))).chain(["\n".to_owned()]).collect()
    }
}

impl Fault {
    /// Why this fault makes no sense.
    pub fn problem(&self) -> Option<&'static str> {
        let breaks = [self.cut_after, self.error_after, self.stall_after].iter().flatten().count();
        let is_error = self.status.is_some() || self.error_after.is_some();
        [
            (self.call.contains(&0), "`call` counts from 1"),
            (self.status.is_some_and(|status| !(300..600).contains(&status)), "`status` must be from 300 to 599"),
            (
                breaks == 0 && self.status.is_none() && self.delay.is_none(),
                "a fault needs `status`, `cut_after`, `error_after`, `stall_after` or `delay`",
            ),
            (breaks > 1, "give only one of `cut_after`, `error_after` and `stall_after`"),
            (
                self.status.is_some() && breaks == 1 && self.error_after.is_none(),
                "an answer with an error `status` has no stream to cut or stall",
            ),
            (
                !is_error && (self.message.is_some() || self.retry_after.is_some()),
                "`message` and `retry_after` need `status` or `error_after`",
            ),
        ]
        .into_iter()
        .find_map(|(found, problem)| found.then_some(problem))
    }

    /// Whether it needs the real answer, to break it off.
    pub fn breaks_the_answer(&self) -> bool {
        self.cut_after.or(self.error_after).or(self.stall_after).is_some()
    }

    pub fn failure(&self) -> Failure {
        Failure {
            status: self.status.unwrap_or(500),
            message: self.message.clone(),
            retry_after: self.retry_after.map(|time| time.0),
        }
    }
}
