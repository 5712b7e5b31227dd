//! One case from start to outcome: its trials, its retries and the closing of its scopes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::attempt::{Attempt, Ending};
use super::runner::Job;
use super::suite::Case;
use super::workspace::Produce;
use crate::app::goldens::Wanted;
use crate::app::{self, Keys, Verdict};
use crate::config::Mode;
use crate::config::units::Time;
use crate::report::suite::{Failure, Outcome, ScopeOutcome, Status};
use crate::scope::{Finding, blocking};

pub struct Finished {
    pub outcome: Outcome,
    pub verdicts: Vec<Verdict>,
    pub produce: Option<Produce>,
}

impl Case {
    pub fn skipped(&self, why: impl Into<String>) -> Outcome {
        Outcome { note: Some(why.into()), ..self.outcome() }
    }

    /// With its labels, and as yet no result.
    pub fn outcome(&self) -> Outcome {
        let scenario = &self.file.scenario;
        Outcome {
            name: self.name.clone(),
            file: self.file.source.path.clone(),
            category: self.category().map(str::to_owned),
            tags: scenario.tags.clone(),
            covers: scenario.covers.clone(),
            ..Outcome::default()
        }
    }
}

impl Job {
    pub(super) async fn run(self: Arc<Self>) -> Finished {
        let (config, started) = (&self.session.project.config, Instant::now());
        // In the other modes a retry would only replay the answers that failed.
        let asks_again = matches!(config.mode, Mode::Live | Mode::Record) && self.case.file.scenario.script.is_none();
        let retries = if asks_again { self.case.file.scenario.retries.unwrap_or(config.retries) } else { 0 };
        let (mut finished, mut may_retry) = self.round().await;
        for retry in 1..=retries {
            if !may_retry {
                break;
            }
            let mut earlier = finished;
            (finished, may_retry) = self.round().await;
            // Their calls were made and count. Their findings are settled by this round.
            for verdict in &mut earlier.verdicts {
                (verdict.status, verdict.golden) = (app::Status::Passed, Default::default());
                verdict.ledger.findings.clear();
            }
            finished.verdicts.extend(earlier.verdicts);
            let outcome = &mut finished.outcome;
            outcome.used += earlier.outcome.used;
            add_note(outcome, format!("try {}", u64::from(retry) + 1));
            if outcome.status == Status::Passed {
                (outcome.status, outcome.failures) = (Status::Flaky, earlier.outcome.failures);
                outcome.evidence = earlier.outcome.evidence;
            }
        }
        finished.outcome.used.seconds = started.elapsed().as_secs_f64();
        finished
    }

    /// Runs trials until the result is certain. Also says whether asking the provider again could change that.
    async fn round(self: &Arc<Self>) -> (Finished, bool) {
        let (names, trials) = (self.case.trials(), self.case.file.scenario.trials);
        let needed = trials.map_or(1, |trials| trials.needed() as usize);
        let (mut attempts, mut passes, mut ending) = (Vec::new(), 0, Ending::Complete);
        for name in &names {
            let attempt = self.attempt(name).await;
            ending = ending.max(attempt.ending);
            passes += usize::from(attempt.failures.is_empty() && attempt.ending == Ending::Complete);
            attempts.push(attempt);
            if passes >= needed || passes + (names.len() - attempts.len()) < needed || ending >= Ending::Error {
                break;
            }
        }
        let mut outcome = self.case.outcome();
        if trials.is_some() {
            add_note(&mut outcome, format!("{passes} of {} trials passed, {needed} needed", attempts.len()));
        }
        let succeeded = passes >= needed;
        let (verdicts, culprit) = self.close(&mut attempts, succeeded, &mut outcome).await;
        let findings = || verdicts.iter().flat_map(|verdict| &verdict.ledger.findings);
        let lacked_key = self.keys == Keys::Scripted && findings().any(|finding| matches!(finding, Finding::Miss(_)));
        if ending == Ending::Interrupted || lacked_key {
            let why = if lacked_key { "it calls a provider, and no key is set" } else { "interrupted" };
            let verdicts = if lacked_key { Vec::new() } else { verdicts };
            return (Finished { outcome: self.case.skipped(why), verdicts, produce: None }, false);
        }
        outcome.status = match Verdict::worst(&verdicts) {
            app::Status::Passed if succeeded => Status::Passed,
            worst if worst == app::Status::Error || ending == Ending::Error => Status::Error,
            _ => Status::Failed,
        };
        let may_retry = outcome.status == Status::Failed && (!succeeded || findings().next().is_some());
        let conclude = move |job: &Self| {
            let produce = job.conclude(attempts, culprit, &mut outcome);
            (Finished { outcome, verdicts, produce }, may_retry)
        };
        if culprit.is_none() && self.case.file.scenario.workspace.is_none() {
            return conclude(self);
        }
        let job = self.clone();
        blocking(move || conclude(&job)).await
    }

    /// Also returns the last attempt with a failure of any kind.
    async fn close(
        &self,
        attempts: &mut [Attempt],
        succeeded: bool,
        outcome: &mut Outcome,
    ) -> (Vec<Verdict>, Option<usize>) {
        let (mut verdicts, mut culprit, mut waited) = (Vec::new(), None, Duration::ZERO);
        let has_trials = self.case.file.scenario.trials.is_some();
        for (index, attempt) in attempts.iter_mut().enumerate() {
            let is_whole = attempt.ending == Ending::Complete;
            for (open, golden) in &mut attempt.scopes {
                waited += open.seat.scope.waited();
                let golden = if is_whole { std::mem::take(golden) } else { Wanted::No };
                let mut verdict = self.session.close_with(open.clone(), succeeded && is_whole, golden).await;
                attempt.failures.extend(self.teller().verdict(&verdict));
                outcome.scopes.push(ScopeOutcome {
                    name: verdict.ledger.scope.to_string(),
                    passed: succeeded && is_whole && verdict.status == app::Status::Passed,
                    cassettes: verdict.ledger.used.clone(),
                });
                verdict.ledger.calls = Vec::new();
                verdicts.push(verdict);
            }
            culprit = if attempt.failures.is_empty() { culprit } else { Some(index) };
            outcome.used += attempt.used;
            let trial = if has_trials { format!("trial {}: ", index + 1) } else { String::new() };
            let in_trial =
                |failure: &Failure| Failure { message: format!("{trial}{}", failure.message), ..failure.clone() };
            outcome.failures.extend(attempt.failures.iter().map(in_trial));
        }
        if waited >= Duration::from_millis(100) {
            add_note(outcome, format!("waited {} for a rate limit", Time(waited)));
        }
        (verdicts, culprit)
    }

    /// Keeps what explains a failure, or what other cases need, and removes the other workspaces. Blocks.
    fn conclude(&self, mut attempts: Vec<Attempt>, culprit: Option<usize>, outcome: &mut Outcome) -> Option<Produce> {
        if outcome.status.passed() {
            let passed = attempts.into_iter().rfind(|attempt| attempt.failures.is_empty());
            return passed?.workspace.filter(|_| self.is_needed).map(|(own, changes)| own.into_produce(&changes));
        }
        let attempt = attempts.swap_remove(culprit?);
        let seen = attempt.scopes.first()?.0.seat.scope.seen();
        let evidence = outcome.evidence.insert(self.teller().evidence(&attempt.ran?, &seen));
        evidence.workspace = attempt.workspace.map(|(workspace, _)| workspace.keep().display().to_string());
        None
    }
}

fn add_note(outcome: &mut Outcome, note: String) {
    outcome.note = Some(outcome.note.take().map_or_else(|| note.clone(), |earlier| format!("{earlier}, {note}")));
}
