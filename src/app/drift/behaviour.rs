//! What an answer does, with its wording left out, and how two of those differ.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::dialect::{Dialect, Part, Stop, Usage};
use crate::golden::change::{Diff, Kind, Phrase, Topic};
use crate::secrets::Gate;
use crate::wire::{Document, json};

/// The names under these fields are the model's or the user's, not the API's.
const FREE_FORM: [&str; 6] = ["input", "args", "arguments", "metadata", "parameters", "schema"];

/// Each heading of the comparison, and what a change under it is called.
const FACETS: [(&str, &str); 6] = [
    ("status:", "The provider answers with another status"),
    ("tools called:", "The model calls other tools, or with arguments of another shape"),
    ("stop reason:", "The model stops for another reason"),
    ("output:", "The output is of another kind or shape"),
    ("new fields:", "The answer has fields that it did not have"),
    ("tokens:", "The call takes another number of tokens"),
];

pub struct Behaviour {
    status: u16,
    error: Option<String>,
    tools: BTreeSet<String>,
    stops: BTreeSet<String>,
    output: BTreeSet<String>,
    fields: BTreeSet<String>,
    pub usage: Option<Usage>,
}

impl Behaviour {
    pub fn of(dialect: &dyn Dialect, status: u16, document: &Document) -> Self {
        let answer = dialect.read_answer(status, document);
        let tools: BTreeSet<_> =
            answer.tool_calls().map(|call| format!("{} {}", call.name, shape(&call.arguments))).collect();
        let kind = |part: &Part| match part {
            Part::Refusal { .. } => Some("a refusal".to_owned()),
            Part::Media(media) => Some(media.media_type.clone()),
            Part::Embedding { dimensions, .. } => Some(format!("embedding of {dimensions} dimensions")),
            Part::Unknown { value } => Some(format!("unknown part {}", shape(value))),
            _ => None,
        };
        let mut output: BTreeSet<String> = answer.parts().filter_map(kind).collect();
        for choice in &answer.choices {
            let text: String = choice
                .parts
                .iter()
                .filter_map(|part| if let Part::Text { text } = part { Some(&**text) } else { None })
                .collect();
            let unfenced = text.trim().trim_start_matches("```json").trim_matches('`');
            match json::to_value(unfenced).filter(|value| value.is_object() || value.is_array()) {
                Some(value) if unfenced.len() < text.trim().len() => {
                    output.insert(format!("JSON in a code fence {}", shape(&value)))
                }
                Some(value) => output.insert(format!("JSON {}", shape(&value))),
                // Whether a model says a word before it calls a tool is wording.
                None => !text.trim().is_empty() && tools.is_empty() && output.insert("text".into()),
            };
        }
        let stop = |stop: &Stop| match stop {
            Stop::Normal => "normal".to_owned(),
            Stop::Length => "the limit on tokens".to_owned(),
            Stop::Other(reason) => reason.clone(),
        };
        let mut fields = BTreeSet::new();
        document.events().iter().filter_map(|event| event.json()).for_each(|event| add_fields("", &event, &mut fields));
        let stops = answer.choices.iter().map(|choice| stop(&choice.stop)).collect();
        Self { status, tools, stops, output, fields, usage: answer.usage, error: answer.error }
    }

    /// `None` if they behave alike. Another model counts a prompt its own way, so that is compared only for the same.
    pub fn compare(&self, now: &Self, is_same_model: bool, gate: &Gate) -> Option<Diff> {
        let listed = |items: &BTreeSet<String>| items.iter().cloned().collect::<Vec<_>>();
        let mut sides = [self, now].map(|side| {
            let status = [side.status.to_string()].into_iter().chain(side.error.clone()).collect::<Vec<_>>();
            let tokens = side.usage.map(|usage| format!("{} in, {} out", usage.input, usage.output));
            [status, listed(&side.tools), listed(&side.stops), listed(&side.output), Vec::new(), Vec::from_iter(tokens)]
        });
        let [old, new] = &mut sides;
        let ([old_status, old_rest @ ..], [new_status, new_rest @ ..]) = (old, new);
        if self.status == now.status {
            old_status.clone_from(new_status);
        }
        if self.status != now.status || self.error.is_some() {
            // An error has nothing else to compare.
            new_rest.clone_from(old_rest);
        } else if self.tools == now.tools && self.output == now.output {
            // An answer of another kind has other fields and another length by nature.
            let is_outermost = |field: &&String| {
                field.rsplit_once('.').is_none_or(|(above, _)| self.fields.contains(above.trim_end_matches("[]")))
            };
            new_rest[3] = now.fields.difference(&self.fields).filter(is_outermost).cloned().collect();
        }
        let is_same_kind = self.tools == now.tools && self.output == now.output;
        if !tokens_differ(self.usage, now.usage, is_same_model, is_same_kind) {
            new_rest[4].clone_from(&old_rest[4]);
        }
        let [old, new] = sides.map(|side| gate.scrub(&text(&side)).to_string());
        (old != new).then(|| with_topics(Diff::new(old, new)))
    }
}

/// A prompt's count hardly varies, and an answer's length does.
fn tokens_differ(old: Option<Usage>, new: Option<Usage>, is_same_model: bool, is_same_kind: bool) -> bool {
    let is_far =
        |a: u64, b: u64, factor: f64, least: u64| a.abs_diff(b) > least && a.max(b) as f64 > a.min(b) as f64 * factor;
    match old.zip(new) {
        Some((old, new)) => {
            (is_same_model && is_far(old.input, new.input, 1.1, 20))
                || (is_same_kind && is_far(old.output, new.output, 3.0, 200))
        }
        None => old.is_some(),
    }
}

fn text(facets: &[Vec<String>; 6]) -> String {
    let mut text = String::new();
    for ((heading, _), lines) in FACETS.iter().zip(facets) {
        text.extend([heading, "\n"]);
        lines.iter().for_each(|line| text.extend(["  ", &line.replace(['\n', '\r'], " "), "\n"]));
        text.extend(lines.is_empty().then_some("  (none)\n"));
    }
    text
}

fn with_topics(mut diff: Diff) -> Diff {
    for at in 0..diff.edits.len() {
        let above = diff.rows[..diff.edits[at].rows.start].iter().rev().filter_map(|row| diff.old_line(*row));
        let facet = above.filter_map(|line| FACETS.iter().find(|(heading, _)| *heading == line)).next();
        diff.edits[at].topic = Topic { kind: Kind::Behaviour, title: Phrase::new(facet.unwrap_or(&FACETS[0]).1) };
    }
    diff
}

/// Such as `{id: number, tags: [string]}`.
fn shape(value: &Value) -> String {
    let joined = |parts: BTreeSet<String>, between| Vec::from_iter(parts).join(between);
    match value {
        Value::Null => "null".into(),
        Value::Bool(_) => "boolean".into(),
        Value::Number(_) => "number".into(),
        Value::String(_) => "string".into(),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(shape).collect(), " | ")),
        Value::Object(members) => {
            format!(
                "{{{}}}",
                joined(members.iter().map(|(name, value)| format!("{name}: {}", shape(value))).collect(), ", ")
            )
        }
    }
}

fn add_fields(path: &str, value: &Value, fields: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| add_fields(&format!("{path}[]"), item, fields)),
        Value::Object(members) => {
            for (name, value) in members {
                let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
                if !FREE_FORM.contains(&name.as_str()) {
                    add_fields(&path, value, fields);
                }
                fields.insert(path);
            }
        }
        _ => {}
    }
}
