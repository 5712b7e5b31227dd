//! Provider APIs: which one a request speaks, how it reads as one neutral conversation, and how to answer in it. No I/O.

mod conversation;
pub mod fields;
mod script;

use serde_json::Value;

use crate::wire::Document;
pub use conversation::{
    Answer, CallId, Choice, Media, Message, Part, Prompt, Role, Stop, Tool, ToolCall, ToolResult, Usage,
};
pub use script::{Asked, Failure, Question, Turn, Written};

/// How a 2xx answer whose body ended cleanly ends by its dialect's rules.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Complete,
    /// The closing event is missing.
    Cut,
    /// The provider reported an error inside the answer.
    Failed(String),
}

pub trait Dialect: Sync + std::fmt::Debug {
    fn name(&self) -> &'static str;

    /// Whether a POST to `path` (no query), whose JSON body has these top-level fields, is in this dialect.
    fn claims(&self, path: &str, has_field: &dyn Fn(&str) -> bool) -> bool;

    /// Top-level request fields that identify the caller and do not change the answer.
    fn tracking_fields(&self) -> &'static [&'static str] {
        &["user", "metadata", "prompt_cache_key"]
    }

    fn ending(&self, answer: &Document) -> Ending;

    fn read_request(&self, url: &str, body: &Value) -> Prompt;

    /// Reads an answer of any status, streamed or not.
    fn read_answer(&self, status: u16, answer: &Document) -> Answer;

    /// `turn` as the answer to `asked`, streamed if it asks for that. `None` where the API takes no turns, as with
    /// embeddings and token counts.
    fn write_turn(&self, turn: &Turn, asked: &Asked) -> Option<Written>;

    /// The provider's own error body and retry headers.
    fn write_error(&self, failure: &Failure) -> Written;

    /// The first `after` events of a streamed answer, then the event with which the provider reports an error.
    fn fail_stream(&self, answer: &Document, after: usize, failure: &Failure) -> Document;

    /// A request that asks `model` one thing, as a grader does.
    fn ask(&self, model: &str, prompt: &str) -> Option<Question>;
}

const DIALECTS: &[&dyn Dialect] = &[];

/// Runs for every request, so it looks at the path and at top-level field names only.
pub fn detect(path: &str, has_field: &dyn Fn(&str) -> bool) -> Option<&'static dyn Dialect> {
    DIALECTS.iter().copied().find(|dialect| dialect.claims(path, has_field))
}

/// The dialect with this [`Dialect::name`]: `openai-chat`, `openai-responses`, `anthropic`, `gemini` and so on.
pub fn named(name: &str) -> Option<&'static dyn Dialect> {
    DIALECTS.iter().copied().find(|dialect| dialect.name() == name)
}
