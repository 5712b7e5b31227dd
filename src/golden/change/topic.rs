//! What a line of a transcript is about, read from the headings above it, and what to call a change to it.

use crate::golden::snap::DAMAGED;
use crate::golden::transcript::{CALL, CONVERSATION, INDENT, PROGRAM, REQUEST};

/// In the order in which a reviewer wants to hear of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// What the model or the program does: tool calls, stop reasons, output.
    Behaviour,
    /// What the program sends.
    Prompt,
    /// How the model puts it.
    Wording,
}

/// A title in which foreign names are kept apart, for each view to make harmless in its own way.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Phrase(pub Vec<Words>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Words {
    Own(String),
    Name(String),
}

impl Phrase {
    pub fn new(words: impl Into<String>) -> Self {
        Self::default().then(words)
    }

    pub fn then(mut self, words: impl Into<String>) -> Self {
        self.0.push(Words::Own(words.into()));
        self
    }

    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.0.push(Words::Name(name.into()));
        self
    }

    /// The first few names, and the number of the rest.
    pub fn names<T: ToString>(mut self, names: &[T]) -> Self {
        const MOST: usize = 5;
        for (index, name) in names.iter().take(MOST).enumerate() {
            self = if index > 0 { self.then(", ") } else { self }.name(name.to_string());
        }
        if names.len() > MOST { self.then(format!(" and {} more", names.len() - MOST)) } else { self }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Topic {
    pub kind: Kind,
    pub title: Phrase,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Place<'a> {
    Blank,
    Conversation,
    Call,
    Settings,
    System,
    Tools(Option<&'a str>),
    User,
    History,
    ToolResult,
    Body,
    /// The line that names the tool which the model calls.
    ToolCall(&'a str),
    Arguments(&'a str),
    Stop,
    Failure,
    Refusal,
    Structured,
    Text,
    Reasoning,
    Response,
    Status,
    /// The heading of a section.
    Program(&'a str),
    Damage,
}

pub(super) fn places<'a>(lines: &[&'a str]) -> Vec<Place<'a>> {
    let (mut block, mut part) = (Place::Blank, Place::Blank);
    let mut in_program = false;
    let place = |&line: &&'a str| {
        let Some(inner) = line.strip_prefix(INDENT) else {
            in_program |= line == PROGRAM;
            block = if in_program && !line.is_empty() { Place::Program(line) } else { heading(line) };
            part = Place::Blank;
            return if block == Place::Response { Place::Status } else { block };
        };
        match (block, inner.starts_with(INDENT), part) {
            (Place::Text | Place::Tools(_), true, Place::ToolCall(tool)) => Place::Arguments(tool),
            (Place::Text | Place::Tools(_), true, _) => part,
            (Place::Text, false, _) => {
                part = answer_part(inner, part);
                part
            }
            (Place::Tools(_), false, _) => {
                part = Place::Tools(Some(first_name(inner)));
                part
            }
            _ => block,
        }
    };
    lines.iter().map(place).collect()
}

fn heading(line: &str) -> Place<'_> {
    let starts = |start: &str| line.starts_with(start);
    match line.split([' ', ',']).next().unwrap_or_default() {
        "" => Place::Blank,
        _ if starts(CONVERSATION) || starts(REQUEST) || line == "(no calls)" => Place::Conversation,
        _ if starts(CALL) => Place::Call,
        _ if starts(DAMAGED) => Place::Damage,
        "settings" => Place::Settings,
        "system" => Place::System,
        "tools" => Place::Tools(None),
        "user" => Place::User,
        "result" | "tool" => Place::ToolResult,
        "body" => Place::Body,
        "answer" => Place::Text,
        "response" => Place::Response,
        _ if starts("(") || starts("assistant") || starts("role ") => Place::History,
        _ => Place::Damage,
    }
}

fn answer_part<'a>(line: &'a str, above: Place<'a>) -> Place<'a> {
    match line.split_once([' ', ',']).unwrap_or((line, "")) {
        ("call", tool) => Place::ToolCall(first_name(tool)),
        ("stopped", _) => Place::Stop,
        ("error", _) => Place::Failure,
        ("refusal", _) => Place::Refusal,
        ("reasoning", _) => Place::Reasoning,
        _ if line.starts_with('|') && matches!(above, Place::Structured | Place::Text) => above,
        ("|", text) if ["{", "[{", "[\"", "```json"].iter().any(|start| text.starts_with(start)) || text == "[" => {
            Place::Structured
        }
        _ => Place::Text,
    }
}

fn first_name(line: &str) -> &str {
    let end = if line.starts_with('"') { line.rfind('"').map(|quote| quote + 1) } else { line.find(' ') };
    &line[..end.unwrap_or(line.len())]
}

impl Place<'_> {
    pub(super) fn topic(self) -> Topic {
        let (kind, title) = match self {
            Self::Call | Self::Blank => (Kind::Prompt, "The way that a call follows on changed"),
            Self::Conversation => (Kind::Prompt, "The endpoint changed"),
            Self::Settings => (Kind::Prompt, "Settings changed"),
            Self::System => (Kind::Prompt, "The system prompt changed"),
            Self::Tools(None) => (Kind::Prompt, "The tools on offer changed"),
            Self::Tools(Some(tool)) => return named(Kind::Prompt, "The tool ", tool, " changed"),
            Self::User => (Kind::Prompt, "A user message changed"),
            Self::History => (Kind::Prompt, "The history changed"),
            Self::ToolResult => (Kind::Prompt, "A tool's result changed"),
            Self::Body => (Kind::Prompt, "A request's body changed"),
            Self::ToolCall(tool) | Self::Arguments(tool) => {
                return named(Kind::Behaviour, "Calls ", tool, " with other arguments");
            }
            Self::Stop => (Kind::Behaviour, "The model stops for another reason"),
            Self::Failure | Self::Status => (Kind::Behaviour, "An error appeared, changed or went away"),
            Self::Refusal => (Kind::Behaviour, "A refusal appeared, changed or went away"),
            Self::Structured => (Kind::Behaviour, "Structured output changed"),
            Self::Program(heading) if heading.starts_with("exit") => (Kind::Behaviour, "The exit status changed"),
            Self::Program(heading) if heading.contains("file ") => (Kind::Behaviour, "The program leaves other files"),
            Self::Program(_) => (Kind::Behaviour, "The program's output changed"),
            Self::Damage => (Kind::Behaviour, "The golden holds merge markers or other damage"),
            Self::Text => (Kind::Wording, "The answer is worded differently"),
            Self::Reasoning => (Kind::Wording, "The reasoning is worded differently"),
            Self::Response => (Kind::Wording, "A response's body changed"),
        };
        Topic { kind, title: Phrase::new(title) }
    }
}

fn named(kind: Kind, before: &str, name: &str, after: &str) -> Topic {
    Topic { kind, title: Phrase::new(before).name(name).then(after) }
}

/// For a transcript that made the `old` tool calls and now makes the `new` ones.
pub(super) fn tool_calls(old: &[&str], new: &[&str]) -> Topic {
    let only_in = |these: &[&str], those: &[&str]| {
        let mut counts = std::collections::BTreeMap::<String, isize>::new();
        these.iter().for_each(|tool| *counts.entry((*tool).to_owned()).or_default() += 1);
        those.iter().for_each(|tool| *counts.entry((*tool).to_owned()).or_default() -= 1);
        counts.into_iter().filter(|(_, count)| *count > 0).map(|(tool, _)| tool).collect::<Vec<_>>()
    };
    let (lost, gained) = (only_in(old, new), only_in(new, old));
    let any_in = |tools: &[String], calls: &[&str]| tools.iter().any(|tool| calls.contains(&tool.as_str()));
    let title = match (lost.is_empty(), gained.is_empty()) {
        (true, true) => Phrase::new("Calls the same tools in another order"),
        (true, false) if any_in(&gained, old) => Phrase::new("Calls ").names(&gained).then(" more often"),
        (true, false) => Phrase::new("Now calls ").names(&gained),
        (false, true) if any_in(&lost, new) => Phrase::new("Calls ").names(&lost).then(" less often"),
        (false, true) => Phrase::new("No longer calls ").names(&lost),
        (false, false) => Phrase::new("Calls ").names(&gained).then(" instead of ").names(&lost),
    };
    Topic { kind: Kind::Behaviour, title }
}

/// For a transcript that had `old` calls and has `new` ones.
pub(super) fn calls(old: usize, new: usize) -> Topic {
    let title = match new.cmp(&old) {
        std::cmp::Ordering::Greater => "Makes more calls",
        std::cmp::Ordering::Less => "Makes fewer calls",
        std::cmp::Ordering::Equal => "Makes other calls",
    };
    Topic { kind: Kind::Behaviour, title: Phrase::new(title) }
}
