//! Whether an answer is whole. It runs for every recording, so it parses only the events that can tell.

use std::collections::BTreeMap;

use serde_json::Value;

use super::errors;
use super::object::{is_blank, items};
use super::stream::payload;
use crate::dialect::Ending;
use crate::wire::{Document, Event, Framing};

/// An answer's events, for a dialect to find its closing one in.
pub struct Events<'a> {
    framing: Framing,
    events: Vec<Event<'a>>,
}

impl Events<'_> {
    pub fn is_stream(&self) -> bool {
        self.framing != Framing::Json
    }

    pub fn has_done_marker(&self) -> bool {
        self.events.iter().rev().filter_map(Event::data).any(|(data, _)| data.trim() == "[DONE]")
    }

    /// The last comes first, and each is parsed only when it is reached.
    pub fn backwards(&self) -> impl Iterator<Item = Value> {
        self.events.iter().rev().filter_map(|event| payload(self.framing, event))
    }

    /// Whether there are choices under `list`, and each has had its `reason` for stopping.
    pub fn all_finished(&self, list: &str, reason: &str) -> bool {
        let mut finished = BTreeMap::new();
        for event in self.backwards() {
            for choice in items(&event[list]) {
                let has_reason = !is_blank(&choice[reason]) && choice[reason] != 0;
                *finished.entry(choice["index"].as_u64().unwrap_or(0)).or_insert(false) |= has_reason;
            }
        }
        !finished.is_empty() && finished.values().all(|finished| *finished)
    }
}

pub fn judge(answer: &Document, is_closed: impl Fn(&Events) -> bool) -> Ending {
    if answer.framing == Framing::Plain {
        let text = answer.text.trim_start_matches('\u{feff}').trim();
        let is_start = text.starts_with(['{', '[']) || ["data:", "event:"].iter().any(|field| field.starts_with(text));
        let is_json = crate::wire::json::validate(text).is_ok();
        return if is_start && !is_json { Ending::Cut } else { Ending::Complete };
    }
    let events = Events { framing: answer.framing, events: answer.events() };
    if let Some(message) = events.events.iter().find_map(|event| errors::in_event(answer, event)) {
        return Ending::Failed(message);
    }
    if is_closed(&events) && !ends_inside_an_event(answer, &events.events) { Ending::Complete } else { Ending::Cut }
}

/// Some servers leave out the last line break, so a last event that parses counts as whole.
fn ends_inside_an_event(answer: &Document, events: &[Event]) -> bool {
    let last = events.last().filter(|_| answer.is_stream() && !answer.text.ends_with(['\n', '\r']));
    last.and_then(Event::data)
        .is_some_and(|(data, _)| !matches!(data.trim(), "[DONE]") && crate::wire::json::validate(&data).is_err())
}
