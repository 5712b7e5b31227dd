//! What happened in a scope: the one source for summaries, goldens, expectations and pruning.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use serde::Serialize;

use super::Settings;
use crate::cassette::{Call, ScopeName};
use crate::config::Mode;
use crate::config::prices::Prices;
use crate::dialect::{Metered, Usage};
use crate::matching::{Digest, Explanation};

/// Past this many different findings a scope only counts, so that a long-lived proxy's memory has a bound.
const MOST_FINDINGS: usize = 1000;

#[derive(Debug, Clone)]
pub struct Ledger {
    pub scope: ScopeName,
    pub mode: Mode,
    pub counts: Counts,
    /// Any of these fails the scope.
    pub findings: Vec<Finding>,
    /// New recordings that lie close to an unused one, which often means a value that varies.
    pub near: Vec<Miss>,
    /// The names of the bindings that were in use.
    pub bound: BTreeSet<String>,
    /// What providers were asked for, and what replay spared.
    pub spent: Spend,
    pub saved: Spend,
    /// Every answered request, in the order of the answers. Empty for `default`, which can be long-lived and has no
    /// golden.
    pub calls: Vec<Call>,
    /// The file names of the cassettes that were replayed or written, or that wait to be adopted.
    pub used: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub requests: u64,
    pub replayed: u64,
    pub recorded: u64,
    /// Asked of a provider in `live` mode.
    pub live: u64,
    /// Answered by a written turn or a fault.
    pub scripted: u64,
    pub missed: u64,
    pub not_stored: u64,
    /// Repeated requests in `default` that shared one answer.
    pub shared: u64,
    /// Replayed answers that are marked as carried over.
    pub carried_over: u64,
    /// Misses that went on with another request's answer, and wait to be accepted.
    pub carrying: u64,
    /// New answers that did not replace old ones, because the run failed.
    pub discarded: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.replayed += other.replayed;
        self.recorded += other.recorded;
        self.live += other.live;
        self.scripted += other.scripted;
        self.missed += other.missed;
        self.not_stored += other.not_stored;
        self.shared += other.shared;
        self.carried_over += other.carried_over;
        self.carrying += other.carrying;
        self.discarded += other.discarded;
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Spend {
    pub usage: Usage,
    /// Of the calls whose price is known.
    pub dollars: f64,
    /// Calls that used tokens at a price that is not known. With any, `dollars` is only a lower bound.
    pub unpriced: u64,
}

impl Spend {
    pub fn of(metered: &Metered, prices: &Prices) -> Self {
        let cost = metered.cost(prices);
        Self {
            usage: metered.usage.unwrap_or_default(),
            dollars: cost.unwrap_or_default(),
            unpriced: cost.is_none().into(),
        }
    }
}

impl AddAssign<&Self> for Spend {
    fn add_assign(&mut self, other: &Self) {
        self.usage += other.usage;
        self.dollars += other.dollars;
        self.unpriced += other.unpriced;
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Finding {
    Miss(Miss),
    /// The provider's answer was relayed but not stored, and no retry did better.
    NotStored {
        request: String,
        cause: String,
    },
    /// Misses went on with the answers of other requests.
    CarriedOver,
    /// Something that the proxy or a runner found, such as an unlisted host, with what would settle it.
    Other {
        message: String,
        fix: Option<String>,
    },
    /// A cassette that cannot be read or written. Unlike other findings, it gives exit status 2.
    BadFile(String),
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Miss {
    /// Its method and URL.
    pub request: String,
    pub reason: Reason,
    /// What else stood in the way, such as a missing key.
    pub notes: Vec<String>,
    /// How many requests missed in this very way.
    pub count: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Reason {
    NothingRecorded,
    AskedAgain {
        recorded: usize,
        asked: usize,
    },
    /// It is recorded, but this mode asks the provider again.
    Outdated,
    Differs {
        nearest: String,
        explanation: Explanation,
    },
}

impl Miss {
    /// Whether the two would be shown as the same diff, though their nearest recordings are different files.
    pub fn has_cause_of(&self, other: &Self) -> bool {
        let same_reason = match (&self.reason, &other.reason) {
            (Reason::Differs { explanation: a, .. }, Reason::Differs { explanation: b, .. }) => a == b,
            (a, b) => a == b,
        };
        same_reason && self.request == other.request && self.notes == other.notes
    }
}

/// A ledger while it is being kept.
#[derive(Default)]
pub(super) struct Tally {
    pub counts: Counts,
    pub bound: BTreeSet<String>,
    pub spent: Spend,
    pub saved: Spend,
    findings: Vec<Finding>,
    /// By key, since a retry that succeeds settles it.
    pub unstored: BTreeMap<Digest, Finding>,
    extra_repeats: BTreeMap<Digest, usize>,
}

impl Tally {
    pub fn report(&mut self, finding: Finding) {
        let is_known = self.findings.iter_mut().any(|known| match (known, &finding) {
            (Finding::Miss(known), Finding::Miss(miss)) if known.has_cause_of(miss) => {
                known.count += miss.count;
                true
            }
            (known, _) => *known == finding,
        });
        if !is_known && self.findings.len() < MOST_FINDINGS {
            self.findings.push(finding);
        }
    }

    /// Counts a repeat beyond those recorded, and returns how many there have been.
    pub fn asked_again(&mut self, key: Digest) -> usize {
        *self.extra_repeats.entry(key).and_modify(|count| *count += 1).or_insert(1)
    }

    pub fn has_findings(&self) -> bool {
        !self.findings.is_empty() || !self.unstored.is_empty()
    }

    pub fn note_bound<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        for name in names {
            if !self.bound.contains(name) {
                self.bound.insert(name.to_owned());
            }
        }
    }

    pub fn ledger(&self, scope: &ScopeName, settings: &Settings) -> Ledger {
        Ledger {
            scope: scope.clone(),
            mode: settings.mode,
            counts: self.counts,
            findings: self.findings.iter().chain(self.unstored.values()).cloned().collect(),
            near: Vec::new(),
            bound: self.bound.clone(),
            spent: self.spent.clone(),
            saved: self.saved.clone(),
            calls: Vec::new(),
            used: BTreeSet::new(),
        }
    }
}
