//! Runs the selected cases side by side, in the order that their needs allow.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::JoinSet;

use super::case::Finished;
use super::schedule::Schedule;
use super::suite::{Case, Suite};
use super::variables;
use super::workspace::Produce;
use crate::app::{Keys, Session, Verdict};
use crate::config::Mode;
use crate::report::suite::terminal::Progress;
use crate::report::suite::{Outcome, Status};
use crate::scope::blocking;

pub struct Runner<'a> {
    pub session: &'a Arc<Session>,
    pub suite: &'a Suite,
    pub jobs: usize,
    pub fail_fast: bool,
    /// How often the run has been asked to stop. The first time spares tear-downs.
    pub stopping: watch::Receiver<usize>,
}

#[derive(Default)]
pub struct Results {
    /// In the order of their names.
    pub outcomes: Vec<Outcome>,
    pub verdicts: Vec<Verdict>,
    /// The cases that failed, and those that a failure kept from running.
    pub unsettled: BTreeSet<String>,
}

/// All that one case needs in order to run on a task of its own.
pub(super) struct Job {
    pub session: Arc<Session>,
    pub case: Case,
    pub needed: Vec<Arc<Produce>>,
    /// Whether another case waits for this one's files.
    pub is_needed: bool,
    pub keys: Keys,
    pub stopping: watch::Receiver<usize>,
}

impl Runner<'_> {
    pub async fn run(&self, selected: &[usize], progress: &mut Progress) -> Results {
        let cases = &self.suite.cases;
        let (mut schedule, mut running) = (Schedule::new(self.suite, selected), JoinSet::new());
        let (mut results, mut produced) = (Results::default(), HashMap::<usize, Arc<Produce>>::new());
        loop {
            while running.len() < self.jobs
                && *self.stopping.borrow() == 0
                && let Some(index) = schedule.start_next()
            {
                let needed = cases[index].needs.iter().filter_map(|need| produced.get(need).cloned()).collect();
                let job = self.job(&cases[index], needed, schedule.is_needed(index));
                progress.started(&cases[index].name);
                running.spawn(async move { (index, job.start().await) });
            }
            let Some(joined) = running.join_next().await else { break };
            let (index, finished) = joined.unwrap_or_else(|failed| std::panic::resume_unwind(failed.into_panic()));
            let Finished { outcome, verdicts, produce } = finished;
            let (status, mut ended) = (outcome.status, vec![outcome]);
            results.verdicts.extend(verdicts);
            produced.extend(produce.map(|produce| (index, Arc::new(produce))));
            if status.passed() {
                schedule.passed(index);
            } else {
                let how = |need| if need == index && status != Status::Skipped { "failed" } else { "was skipped" };
                let skipped = |(case, need): (usize, usize)| {
                    cases[case].skipped(format!("it needs {}, which {}", cases[need].name, how(need)))
                };
                ended.extend(schedule.did_not_pass(index).into_iter().map(skipped));
            }
            if status.failed() {
                let left = if self.fail_fast { schedule.abandon() } else { Vec::new() };
                ended.extend(left.into_iter().map(|case| cases[case].skipped("--fail-fast")));
                results.unsettled.extend(ended.iter().map(|outcome| outcome.name.clone()));
            }
            ended.iter().for_each(|outcome| progress.ended(outcome));
            results.outcomes.extend(ended);
        }
        results.outcomes.extend(schedule.abandon().into_iter().map(|case| cases[case].skipped("interrupted")));
        results.outcomes.sort_by(|a, b| a.name.cmp(&b.name));
        blocking(move || drop(produced)).await;
        results
    }

    fn job(&self, case: &Case, needed: Vec<Arc<Produce>>, is_needed: bool) -> Job {
        let (session, stopping) = (self.session.clone(), self.stopping.clone());
        Job { session, case: case.clone(), needed, is_needed, keys: Keys::Usual, stopping }
    }
}

impl Job {
    async fn start(mut self) -> Finished {
        if self.session.project.config.mode == Mode::Live {
            let (session, case) = (self.session.clone(), self.case.clone());
            match blocking(move || variables::live_keys(&session, &case)).await {
                Ok(keys) => self.keys = keys,
                Err(missing) => {
                    let outcome = self.case.skipped(format!("{missing} is not set"));
                    return Finished { outcome, verdicts: Vec::new(), produce: None };
                }
            }
        }
        Box::pin(Arc::new(self).run()).await
    }
}
