//! Groups the edits of many diffs, so that a change which they share is told once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Diff, Topic};

/// Everything on one topic. Diffs are given by their index.
#[derive(Debug, Clone)]
pub struct Cause {
    pub topic: Topic,
    pub diffs: Vec<usize>,
    /// The most widely shared first.
    pub variants: Vec<Variant>,
}

/// The edits that exactly these diffs share.
#[derive(Debug, Clone)]
pub struct Variant {
    pub diffs: Vec<usize>,
    /// Indexes into the edits of the first diff, which stands for them all.
    pub edits: Vec<usize>,
}

/// Behaviour first, then prompts, then wording. Within each, the most widely shared first.
pub fn group<'a>(diffs: impl IntoIterator<Item = &'a Diff>) -> Vec<Cause> {
    let mut topics: BTreeMap<&Topic, HashMap<u64, Variant>> = BTreeMap::new();
    for (index, diff) in diffs.into_iter().enumerate() {
        for (number, edit) in diff.edits.iter().enumerate() {
            let first = || Variant { diffs: vec![index], edits: vec![number] };
            let shared = topics.entry(&edit.topic).or_default().entry(edit.fingerprint).or_insert_with(first);
            if shared.diffs.last() != Some(&index) {
                shared.diffs.push(index);
            }
        }
    }
    let mut causes: Vec<Cause> = topics.into_iter().map(|(topic, edits)| cause(topic, edits.into_values())).collect();
    causes.sort_by_key(|cause| (cause.topic.kind, Reverse(cause.diffs.len())));
    causes
}

fn cause(topic: &Topic, edits: impl Iterator<Item = Variant>) -> Cause {
    let mut by_diffs: BTreeMap<Vec<usize>, BTreeSet<usize>> = BTreeMap::new();
    edits.for_each(|edit| by_diffs.entry(edit.diffs).or_default().extend(edit.edits));
    let diffs: BTreeSet<usize> = by_diffs.keys().flatten().copied().collect();
    let mut variants: Vec<Variant> =
        by_diffs.into_iter().map(|(diffs, edits)| Variant { diffs, edits: edits.into_iter().collect() }).collect();
    variants.sort_by_key(|variant| Reverse(variant.diffs.len()));
    Cause { topic: topic.clone(), diffs: diffs.into_iter().collect(), variants }
}
