//! `prune`: deletes what runs have shown to be unused, and nothing else.

mod evidence;
mod files;
mod filters;
mod gone;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use evidence::Record;
pub use evidence::{Extent, Witness};
use jiff::{SignedDuration, Timestamp};

use super::Project;
use crate::cassette::{self, Folder, ScopeName};
use crate::config::Config;
use crate::disk;
use crate::golden::Store;
use crate::report::progress;
use crate::report::suite::{self, MergeError, Report};
use crate::report::upkeep::prune::Plan;
use crate::scenario::{Case, Problems, Suite};

/// For this long, what one command used is safe from the word of another that it ran everything.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("--all needs a full run that passed, but {0}. Nothing was deleted: run all the tests, then prune again")]
    NoFullRun(String),
    #[error("{0}; nothing was deleted")]
    Report(#[from] MergeError),
    #[error(transparent)]
    Scenarios(#[from] Problems),
    #[error(transparent)]
    Cassette(#[from] cassette::Error),
    #[error(transparent)]
    Disk(#[from] disk::Error),
}

pub struct Prune {
    pub all: bool,
    /// Nothing will be deleted, whatever the plan.
    pub only_checks: bool,
    /// Of `dubtape test --json`: one run's, or those of all its shards.
    pub reports: Vec<PathBuf>,
}

impl Prune {
    pub fn plan(&self, project: &Project) -> Result<Plan, Error> {
        let (config, mut plan) = (&project.config, Plan::default());
        let mut records = evidence::read_all(&config.root);
        let (reported, ran) = self.merged_reports()?.unzip();
        let newer = ran.map_or(0..0, |ran| records.partition_point(|record| record.ended <= ran)..records.len());
        records.extend(reported);

        // A later run has the last word, also if that is to say nothing.
        let latest: BTreeMap<_, _> = records
            .iter()
            .flat_map(|record| record.scopes.iter().map(move |(name, seen)| (name, (record, seen))))
            .collect();
        let look = |(name, (record, seen)): (&String, (&Record, &evidence::Seen))| {
            let scope = ScopeName::new(name).ok().filter(|scope| !scope.is_default())?;
            let is_evidence = record.extent.shows_use(!seen.failed, seen.closed.is_some());
            Some((is_evidence.then(|| files::unused(config, &scope, seen, record.began)).flatten(), scope))
        };
        let mut unjudged: BTreeSet<ScopeName> = cassette::scopes(&config.cassettes()).into_iter().collect();
        for (unused, scope) in progress::each("Comparing", latest.into_iter().collect(), look).into_iter().flatten() {
            if let Some(unused) = unused {
                plan.judged += 1;
                unjudged.remove(&scope);
                plan.unused.extend((!unused.is_empty()).then_some((scope, unused)));
            }
        }
        if self.all {
            plan_all(config, &records, &mut unjudged, &mut plan)?;
        }
        records[newer].iter().for_each(|record| keep_used(record, &mut plan));
        plan.unjudged = unjudged.into_iter().collect();
        Ok(plan)
    }

    /// With the time at which their run ended.
    fn merged_reports(&self) -> Result<Option<(Record, Timestamp)>, Error> {
        let read = |path: &PathBuf| -> Result<_, Error> {
            let (name, text) = (path.display().to_string(), std::fs::read_to_string(path));
            let report = Report::from_json(&name, &text.map_err(disk::Error::on("read", path))?)?;
            Ok((name, report))
        };
        let reports = self.reports.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let Some(written) = self.reports.iter().filter_map(|path| files::modified(path)).min() else { return Ok(None) };
        let report = suite::merge(reports)?;
        let ran = report.ended.map_or(written, |ended| ended.min(written));
        // A CI job that checks the shards' reports has a checkout in which every file is newer than their run.
        Ok(Some((Record::of_report(&report, if self.only_checks { written } else { ran }), ran)))
    }
}

/// Even a run that failed or was filtered shows that what it used is in use.
fn keep_used(record: &Record, plan: &mut Plan) {
    let before = plan.amount();
    plan.gone.retain(|scope| !record.scopes.contains_key(scope.as_str()));
    plan.unused.retain(|scope, unused| {
        if let Some(seen) = record.scopes.get(scope.as_str()) {
            unused.retain(|name| !seen.used.contains(name));
        }
        !unused.is_empty()
    });
    if plan.amount() != before {
        plan.other_users.insert(record.command.clone());
    }
}

/// Adds `default`'s unused cassettes, and the scopes whose test is gone.
fn plan_all(
    config: &Config,
    records: &[Record],
    unjudged: &mut BTreeSet<ScopeName>,
    plan: &mut Plan,
) -> Result<(), Error> {
    let mut scopes: BTreeSet<_> = Store::in_project(&config.root).scopes()?.into_iter().collect();
    scopes.extend(cassette::scopes(&config.cassettes()));
    let scopes: Vec<ScopeName> = scopes.into_iter().collect();
    let objection = |record: &Record| {
        let command = format!("`dubtape {}`", record.command);
        match record.extent {
            Extent::OneScope => Some(format!("{command} ran one scope")),
            Extent::Partial => Some(format!("{command} was filtered, was one shard or skipped tests")),
            _ if !record.passed => Some(format!("{command} did not pass")),
            _ => files::first_change(config, record, &scopes)
                .map(|scope| format!("`{scope}` has changed since {command}")),
        }
    };
    // Scenarios and other tests are run apart, so the latest run before the last counts too if it is of the other kind.
    let last = records.last().ok_or_else(|| Error::NoFullRun("no run is on record".into()))?;
    objection(last).map_or(Ok(()), |objection| Err(Error::NoFullRun(objection)))?;
    let is_test = Record::is_of_scenarios;
    let other =
        records.iter().rfind(|record| is_test(record) != is_test(last)).filter(|record| objection(record).is_none());
    let full_runs: Vec<&Record> = other.into_iter().chain([last]).collect();

    let is_recent = |record: &&Record| Timestamp::now().duration_since(record.ended) < REMEMBERED;
    let others = records.iter().filter(|record| record.extent != Extent::Partial && !is_test(record)).filter(is_recent);
    let users: Vec<&Record> = full_runs.iter().copied().chain(others).collect();
    let default = ScopeName::default_scope();
    let in_default =
        full_runs.iter().filter(|run| !is_test(run)).find_map(|run| Some((run, run.scopes.get(default.as_str())?)));
    if let Some(mut unused) = in_default.and_then(|(run, seen)| files::unused(config, &default, seen, run.began)) {
        for user in &users {
            let (before, used) = (unused.len(), user.scopes.get(default.as_str()).map(|seen| &seen.used));
            unused.retain(|name| used.is_none_or(|used| !used.contains(name)));
            plan.other_users.extend((unused.len() < before).then(|| user.command.clone()));
        }
        plan.judged += 1;
        unjudged.remove(&default);
        plan.unused.extend((!unused.is_empty()).then_some((default, unused)));
    }

    let scenarios: HashSet<ScopeName> = Suite::load(&config.root)?.cases.iter().flat_map(Case::scopes).collect();
    let is_claimed = |scope: &ScopeName| {
        scope.is_default()
            || scenarios.contains(scope)
            || full_runs.iter().any(|run| run.scopes.contains_key(scope.as_str()))
    };
    let unclaimed: Vec<ScopeName> = scopes.iter().filter(|scope| !is_claimed(scope)).cloned().collect();
    if !unclaimed.is_empty() {
        let judge = gone::Judge::new(&config.root, &full_runs);
        let judged = progress::each("Looking for tests", unclaimed, |scope| judge.is_gone(&scope).then_some(scope));
        plan.gone = judged.into_iter().flatten().collect();
    }
    // A plugin's earlier run has no say, since its scopes are judged by their tests' files.
    for user in users.iter().filter(|user| user.extent != Extent::AllTests) {
        let before = plan.gone.len();
        plan.gone.retain(|scope| !user.scopes.contains_key(scope.as_str()));
        plan.other_users.extend((plan.gone.len() < before).then(|| user.command.clone()));
    }
    for scope in &plan.gone {
        unjudged.remove(scope);
        plan.unused.remove(scope);
    }
    Ok(())
}

pub fn delete(project: &Project, plan: &Plan) -> Result<(), Error> {
    let (cassettes, goldens) = (project.config.cassettes(), Store::in_project(&project.config.root));
    let trim = |(scope, unused): (&ScopeName, &Vec<String>)| {
        Folder::new(&cassettes, scope)
            .retain(|name| unused.binary_search_by(|each| each.as_str().cmp(name)).is_err())
            .map(drop)
    };
    progress::each("Deleting", plan.unused.iter().collect(), trim).into_iter().collect::<Result<(), _>>()?;
    // The golden goes last, since it is what tells whose scope this was if the work is cut short.
    let empty = |scope| Folder::new(&cassettes, scope).retain(|_| false).map(drop);
    progress::each("Deleting", plan.gone.iter().collect(), empty).into_iter().collect::<Result<(), _>>()?;
    for scope in plan.gone.iter().rev() {
        disk::remove(&goldens.pending_path(scope))?;
        disk::remove(&goldens.path(scope))?;
        remove_empty(&cassettes.join(scope.as_str()), &cassettes);
        remove_empty(&goldens.path(scope), &project.config.goldens());
    }
    Ok(())
}

fn remove_empty(path: &Path, top: &Path) {
    for folder in path.ancestors().take_while(|folder| *folder != top) {
        // This fails, as it should, unless the folder is empty.
        let _ = std::fs::remove_dir(folder);
    }
}
