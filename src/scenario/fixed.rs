//! Tells a fixed date or path in a program's output from one that follows the day or the machine.
//!
//! A due date is today on one day only. With a label there, the golden would depend on when it was made or checked.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::format::Scenario;
use crate::cassette::ScopeName;
use crate::golden::{Store, transcript};

pub struct Fixed<'a> {
    scenario: &'a Scenario,
    store: Store,
    scope: &'a ScopeName,
    accepted: OnceCell<HashSet<String>>,
}

impl<'a> Fixed<'a> {
    pub fn new(scenario: &'a Scenario, store: Store, scope: &'a ScopeName) -> Self {
        Self { scenario, store, scope, accepted: OnceCell::new() }
    }

    /// `labelled`, with each line that is known to be fixed as it is in `written`. Blocks.
    pub fn restore(&self, written: &str, labelled: String) -> String {
        if written == labelled || written.split('\n').count() != labelled.split('\n').count() {
            return labelled;
        }
        let lines = written.split('\n').zip(labelled.split('\n'));
        let chosen = lines.map(|(written, labelled)| if self.is_fixed(written, labelled) { written } else { labelled });
        chosen.collect::<Vec<_>>().join("\n")
    }

    fn is_fixed(&self, written: &str, labelled: &str) -> bool {
        if written == labelled || labelled.contains("‹secret›") {
            return false;
        }
        // A golden that cannot be read is reported when it is compared.
        let read = || transcript::program_lines(&self.store.accepted(self.scope).ok().flatten().unwrap_or_default());
        let accepted = self.accepted.get_or_init(read);
        let may_be_chance = labelled.contains("‹today›") || labelled.contains("‹home›");
        !accepted.contains(labelled) && (accepted.contains(written) || may_be_chance && self.is_spelled(written.trim()))
    }

    /// Whether the scenario itself gives the program these words.
    fn is_spelled(&self, line: &str) -> bool {
        let Scenario { run, setup, env, steps, .. } = self.scenario;
        let sent = steps.iter().flat_map(|step| &step.stdin);
        let mut texts = [run].into_iter().chain(setup).chain(env.0.iter().map(|(_, value)| value)).chain(sent);
        let goes_on = |rest: &str| rest.starts_with(|next: char| next.is_alphanumeric() || next == '/');
        texts.any(|text| text.split(line).skip(1).any(|rest| !goes_on(rest)))
    }
}
