//! Which cases a run takes: filters, what those need, and shards.

use std::collections::{BTreeMap, BTreeSet};

use globset::{GlobBuilder, GlobMatcher};

use super::suite::{Case, FOLDER, Suite};
use crate::report::suite::Shard;

/// Within a kind of filter any value may fit; across kinds all must.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// Names, folders, globs or file paths.
    pub names: Vec<String>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    pub categories: Vec<String>,
    pub covers: Vec<String>,
    pub priority: Option<u32>,
    /// The names of the cases that failed last time, if only those are wanted.
    pub failed: Option<BTreeSet<String>>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there are no scenarios; write one as {FOLDER}/NAME.yaml, or run `dubtape init`")]
    NoScenarios,
    #[error("no scenario is named `{name}`; {hint}")]
    UnknownName { name: String, hint: String },
    #[error("no scenario has the {kind} `{value}`; `dubtape test --list` shows them")]
    UnknownLabel { kind: &'static str, value: String },
    #[error("no scenario is selected; `dubtape test --list` shows them")]
    NothingSelected,
}

/// One name from the command line.
struct Name {
    exact: String,
    glob: Option<GlobMatcher>,
}

impl Name {
    fn new(given: &str) -> Self {
        let path = std::path::Path::new(given.trim_start_matches("./"));
        let exact = super::slashed(path);
        let glob = GlobBuilder::new(&exact).build().ok().map(|glob| glob.compile_matcher());
        Self { exact, glob }
    }

    fn fits(&self, case: &Case) -> bool {
        let fits = |name: &str| {
            name.strip_prefix(&self.exact).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
                || self.glob.as_ref().is_some_and(|glob| glob.is_match(name))
        };
        fits(&case.name) || fits(&case.file.name) || fits(&case.file.source.path)
    }
}

impl Filter {
    /// The indexes of the cases that fit and of all that those need, in order.
    pub fn apply(&self, suite: &Suite) -> Result<Vec<usize>, Error> {
        let cases = &suite.cases;
        if cases.is_empty() {
            return Err(Error::NoScenarios);
        }
        let names: Vec<Name> = self.names.iter().map(|name| Name::new(name)).collect();
        if let Some(unknown) = names.iter().find(|name| !cases.iter().any(|case| name.fits(case))) {
            let near = super::nearest(&unknown.exact, cases.iter().map(|case| case.file.name.as_str()));
            let hint = near.map_or("`dubtape test --list` shows them".into(), |near| format!("did you mean `{near}`?"));
            return Err(Error::UnknownName { name: unknown.exact.clone(), hint });
        }
        type Has = fn(&Case, &String) -> bool;
        let tagged: Has = |case, tag| case.file.scenario.tags.contains(tag);
        let labels: [(&'static str, &[String], Has); 3] = [
            ("tag", &self.tags, tagged),
            ("category", &self.categories, |case, category| case.category() == Some(category)),
            ("requirement", &self.covers, |case, requirement| case.file.scenario.covers.contains(requirement)),
        ];
        for (kind, values, has) in labels {
            if let Some(value) = values.iter().find(|value| !cases.iter().any(|case| has(case, value))) {
                return Err(Error::UnknownLabel { kind, value: value.clone() });
            }
        }
        let fits = |case: &Case| {
            (names.is_empty() || names.iter().any(|name| name.fits(case)))
                && labels
                    .iter()
                    .all(|(_, values, has)| values.is_empty() || values.iter().any(|value| has(case, value)))
                && !self.skip_tags.iter().any(|tag| tagged(case, tag))
                && self.priority.is_none_or(|lowest| case.file.scenario.priority.is_some_and(|own| own <= lowest))
                && self.failed.as_ref().is_none_or(|failed| failed.contains(&case.name))
        };
        let mut pending: Vec<usize> = (0..cases.len()).filter(|index| fits(&cases[*index])).collect();
        let mut selected = BTreeSet::new();
        while let Some(index) = pending.pop() {
            if selected.insert(index) {
                pending.extend(&cases[index].needs);
            }
        }
        if selected.is_empty() { Err(Error::NothingSelected) } else { Ok(selected.into_iter().collect()) }
    }
}

/// This shard's part of `selected`. Cases that `needs` joins stay together, and the largest groups are dealt first, each
/// to the shard that has least.
pub fn shard(suite: &Suite, selected: &[usize], shard: Shard) -> Vec<usize> {
    let dependents = suite.dependents();
    let mut left: BTreeSet<usize> = selected.iter().copied().collect();
    let mut groups = Vec::new();
    while let Some(first) = left.pop_first() {
        let (mut group, mut seen) = (vec![first], 0);
        while let Some(&index) = group.get(seen) {
            group.extend(suite.cases[index].needs.iter().chain(&dependents[index]).filter(|other| left.remove(other)));
            seen += 1;
        }
        groups.push(group);
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let mut by_size: BTreeMap<(usize, usize), Vec<usize>> =
        (1..=shard.count.min(groups.len())).map(|index| ((0, index), Vec::new())).collect();
    for group in groups {
        if let Some(((size, index), mut cases)) = by_size.pop_first() {
            cases.extend(&group);
            by_size.insert((size + group.len(), index), cases);
        }
    }
    let mut own = by_size.into_iter().find(|((_, index), _)| *index == shard.index).unwrap_or_default().1;
    own.sort_unstable();
    own
}
