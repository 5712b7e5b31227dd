//! What a run of scenarios came to. The same types are the JSON report, so that shards can be read back and merged.

pub mod junit;
mod merge;
pub mod terminal;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub use merge::{MergeError, merge};
use serde::{Deserialize, Serialize};

use crate::config::Mode;

pub const VERSION: u32 = 1;
/// A longer line is left out. Cutting it could leave half of a secret that the gate would no longer know.
const LONGEST_EXCERPT: usize = 200;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub mode: Mode,
    pub extent: Extent,
    /// Whether a filter left out some of the project's scenarios.
    pub filtered: bool,
    pub shard: Option<Shard>,
    /// A digest of the selected names, before sharding. The shards of one run agree on it.
    pub selection: String,
    pub seconds: f64,
    /// Of merged shards, when the first one did.
    pub ended: Option<jiff::Timestamp>,
    /// False if the run was interrupted, or had a finding outside its scenarios.
    pub sound: bool,
    pub scenarios: Vec<Outcome>,
}

/// How much of the project a run took. Even in a full one, a scenario may have been skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    Full,
    Filtered,
    Shard,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// Counted from 1.
    pub index: usize,
    pub count: usize,
}

/// One scenario, or one cell of its matrix.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub name: String,
    pub file: String,
    pub category: Option<String>,
    pub tags: Vec<String>,
    pub covers: Vec<String>,
    pub status: Status,
    /// Why it was skipped, or how its trials or retries went.
    pub note: Option<String>,
    #[serde(flatten)]
    pub used: Used,
    /// For one that passed: those of a failed trial or of an earlier try.
    pub failures: Vec<Failure>,
    #[serde(skip_serializing_if = "Option::is_none", default)]
    pub evidence: Option<Evidence>,
    pub scopes: Vec<ScopeOutcome>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    /// It passed on a retry.
    Flaky,
    Failed,
    /// It could not be judged, as when a cassette is unreadable.
    Error,
    #[default]
    Skipped,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Used {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// In bytes, of the largest process.
    pub peak_memory: Option<u64>,
    pub calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// What the calls cost when they were made. `None` if a model's price is unknown.
    pub dollars: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    pub place: Option<Place>,
    pub expected: Option<String>,
    pub actual: Option<String>,
    /// The diff of a miss or a golden, which the terminal shows once for all scenarios.
    pub detail: Option<String>,
}

/// A line of a scenario's file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    /// Counted from 1; 0 is the file as a whole.
    pub line: usize,
    pub text: String,
}

/// What is kept of a failed try.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub stdout: String,
    pub stderr: String,
    /// The last few calls.
    pub exchanges: Vec<Exchange>,
    pub workspace: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Exchange {
    pub url: String,
    /// The request's last message.
    pub sent: String,
    pub status: u16,
    pub answer: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScopeOutcome {
    pub name: String,
    /// Only then is `cassettes` all that the scope needs.
    pub passed: bool,
    /// The file names of those that were replayed or written.
    pub cassettes: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Totals {
    pub scenarios: usize,
    pub passed: usize,
    pub flaky: usize,
    pub failed: usize,
    pub skipped: usize,
    #[serde(flatten)]
    pub used: Used,
}

impl Report {
    pub fn totals(&self) -> Totals {
        self.scenarios.iter().collect()
    }

    /// Those without a category are under the empty name.
    pub fn categories(&self) -> BTreeMap<&str, Vec<&Outcome>> {
        self.grouped(|outcome| vec![outcome.category.as_deref().unwrap_or_default()])
    }

    pub fn requirements(&self) -> BTreeMap<&str, Vec<&Outcome>> {
        self.grouped(|outcome| outcome.covers.iter().map(String::as_str).collect())
    }

    fn grouped<'a>(&'a self, names: impl Fn(&'a Outcome) -> Vec<&'a str>) -> BTreeMap<&'a str, Vec<&'a Outcome>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for outcome in &self.scenarios {
            names(outcome).into_iter().for_each(|name| groups.entry(name).or_default().push(outcome));
        }
        groups
    }

    /// The report with its totals, which are worked out anew after a merge.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct WithTotals<'a> {
            #[serde(flatten)]
            report: &'a Report,
            totals: Totals,
            categories: BTreeMap<&'a str, Totals>,
            covers: BTreeMap<&'a str, BTreeMap<&'a str, Status>>,
        }
        let categories = self.categories().into_iter().map(|(name, group)| (name, group.into_iter().collect()));
        let covers = self.requirements().into_iter().map(|(requirement, group)| {
            (requirement, group.into_iter().map(|outcome| (outcome.name.as_str(), outcome.status)).collect())
        });
        let whole = WithTotals {
            report: self,
            totals: self.totals(),
            categories: categories.collect(),
            covers: covers.collect(),
        };
        serde_json::to_string_pretty(&whole).expect("every key is a string") + "\n"
    }
}

impl Extent {
    pub fn of(filtered: bool, shard: Option<Shard>) -> Self {
        match shard {
            Some(shard) if shard.count > 1 => Self::Shard,
            _ if filtered => Self::Filtered,
            _ => Self::Full,
        }
    }
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers.map(|(index, count)| Self { index, count });
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("write I/N with I from 1 to N, such as 2/4")
    }
}

impl Status {
    pub fn passed(self) -> bool {
        matches!(self, Self::Passed | Self::Flaky)
    }

    pub fn failed(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }
}

impl Default for Used {
    fn default() -> Self {
        let dollars = Some(0.0);
        Self { seconds: 0.0, cpu_seconds: 0.0, peak_memory: None, calls: 0, input_tokens: 0, output_tokens: 0, dollars }
    }
}

impl std::ops::AddAssign for Used {
    fn add_assign(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.cpu_seconds += other.cpu_seconds;
        self.peak_memory = self.peak_memory.max(other.peak_memory);
        self.calls = self.calls.saturating_add(other.calls);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.dollars = self.dollars.zip(other.dollars).map(|(own, other)| own + other);
    }
}

impl Used {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl<'a> FromIterator<&'a Outcome> for Totals {
    fn from_iter<I: IntoIterator<Item = &'a Outcome>>(outcomes: I) -> Self {
        let mut totals = Self::default();
        for outcome in outcomes {
            totals.scenarios += 1;
            totals.used += outcome.used;
            *match outcome.status {
                Status::Passed => &mut totals.passed,
                Status::Flaky => &mut totals.flaky,
                Status::Failed | Status::Error => &mut totals.failed,
                Status::Skipped => &mut totals.skipped,
            } += 1;
        }
        totals
    }
}

impl Place {
    pub fn new(file: &str, content: &str, line: usize) -> Self {
        let text = line.checked_sub(1).and_then(|index| content.lines().nth(index)).unwrap_or_default();
        Self { file: file.to_owned(), line, text: text.trim().to_owned() }
    }

    /// The line itself, to print under a message.
    pub fn excerpt(&self) -> String {
        if self.text.is_empty() || self.text.len() > LONGEST_EXCERPT {
            String::new()
        } else {
            format!("\n  {} | {}", self.line, self.text)
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.line == 0 { self.file.fmt(formatter) } else { write!(formatter, "{}:{}", self.file, self.line) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.place {
            Some(place) => write!(formatter, "{place}: {}{}", self.message, place.excerpt())?,
            None => formatter.write_str(&self.message)?,
        }
        for (label, text) in [("expected", &self.expected), ("actual", &self.actual)] {
            if let Some(text) = text {
                let text = if text.trim().is_empty() { "(nothing)" } else { text.trim_end() };
                write!(formatter, "\n  {label:>8}: {}", text.replace('\n', "\n            "))?;
            }
        }
        Ok(())
    }
}
