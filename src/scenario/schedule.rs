//! The order of a run: which case may start next, and which can no longer run. It starts nothing itself.

use std::collections::{BTreeMap, BTreeSet};

use super::suite::Suite;

pub struct Schedule<'a> {
    suite: &'a Suite,
    dependents: Vec<Vec<usize>>,
    /// Each case that has not started, and how many of its needs have not passed.
    waiting: BTreeMap<usize, usize>,
    /// By priority, then by name.
    ready: BTreeSet<(u32, usize)>,
}

impl<'a> Schedule<'a> {
    /// `selected` holds all that its cases need.
    pub fn new(suite: &'a Suite, selected: &[usize]) -> Self {
        let waiting = selected.iter().map(|index| (*index, suite.cases[*index].needs.len())).collect();
        let mut schedule = Self { suite, dependents: suite.dependents(), waiting, ready: BTreeSet::new() };
        selected.iter().for_each(|index| schedule.release(*index));
        schedule
    }

    fn release(&mut self, index: usize) {
        if self.waiting.get(&index) == Some(&0) {
            self.ready.insert((self.suite.cases[index].file.scenario.priority.unwrap_or(u32::MAX), index));
        }
    }

    pub fn start_next(&mut self) -> Option<usize> {
        let (_, index) = self.ready.pop_first()?;
        self.waiting.remove(&index);
        Some(index)
    }

    pub fn is_needed(&self, index: usize) -> bool {
        self.dependents[index].iter().any(|dependent| self.waiting.contains_key(dependent))
    }

    pub fn passed(&mut self, index: usize) {
        for dependent in std::mem::take(&mut self.dependents[index]) {
            self.waiting.entry(dependent).and_modify(|needs| *needs -= 1);
            self.release(dependent);
        }
    }

    /// Returns each case that is now skipped, with the one that it needed.
    pub fn did_not_pass(&mut self, index: usize) -> Vec<(usize, usize)> {
        let (mut skipped, mut pending) = (Vec::new(), vec![index]);
        while let Some(need) = pending.pop() {
            for dependent in self.dependents[need].iter().filter(|dependent| self.waiting.remove(dependent).is_some()) {
                skipped.push((*dependent, need));
                pending.push(*dependent);
            }
        }
        skipped
    }

    /// Gives up, and returns the cases that never started.
    pub fn abandon(&mut self) -> Vec<usize> {
        self.ready.clear();
        std::mem::take(&mut self.waiting).into_keys().collect()
    }
}
