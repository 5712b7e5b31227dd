//! One try of one trial: its workspace, its scope, its commands, its expectations and its graders.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;

use super::account::{self, Teller};
use super::drive::{Driver, Ran, Trouble};
use super::fixed::Fixed;
use super::matchers::{Ungraded, Unmet};
use super::process::Process;
use super::runner::Job;
use super::service::Port;
use super::workspace::{Change, Snapshot, Workspace};
use super::{grader, judge, variables};
use crate::app::goldens::Wanted;
use crate::app::{Keys, OpenScope, spellings};
use crate::config::units::{Budget, Time};
use crate::golden::Store;
use crate::report::suite::{Failure, Used};
use crate::scope::{Options, Scope, blocking};

type Error = Box<dyn std::error::Error + Send + Sync>;

/// Its scopes are left open: whether their new answers may replace old ones depends on the other trials too.
#[derive(Default)]
pub struct Attempt {
    pub scopes: Vec<(OpenScope, Wanted)>,
    pub failures: Vec<Failure>,
    pub ran: Option<Ran>,
    pub used: Used,
    pub workspace: Option<(Workspace, Vec<(PathBuf, Change)>)>,
    pub ending: Ending,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// The program ran to its end, and its golden is whole.
    #[default]
    Complete,
    Unfinished,
    /// dubtape itself could not go on.
    Error,
    Interrupted,
}

/// What is known once the program has ended.
struct Judged {
    failures: Vec<Failure>,
    ungraded: Vec<Ungraded>,
    ran: Ran,
    used: Used,
    golden: Wanted,
    workspace: Option<(Workspace, Vec<(PathBuf, Change)>)>,
}

impl Job {
    pub(super) fn teller(&self) -> Teller<'_> {
        Teller { gate: &self.session.project.gate, source: &self.case.file.source }
    }

    pub(super) async fn attempt(self: &Arc<Self>, name: &str) -> Attempt {
        let mut attempt = Attempt::default();
        if let Err(error) = self.carry_out(name, &mut attempt).await {
            attempt.failures.push(self.teller().plain(&error.to_string()));
            attempt.ending = attempt.ending.max(Ending::Error);
        }
        attempt
    }

    async fn carry_out(self: &Arc<Self>, name: &str, attempt: &mut Attempt) -> Result<(), Error> {
        let (scenario, root) = (&self.case.file.scenario, &self.session.project.config.root);
        let workspace = match &scenario.workspace {
            Some(folders) => {
                let (fixtures, job): (Vec<_>, _) =
                    (folders.iter().map(|folder| root.join(folder)).collect(), self.clone());
                Some(blocking(move || Workspace::new(&fixtures, &job.needed)).await?)
            }
            None => None,
        };
        let usage = &scenario.expect.usage;
        let budget = Budget {
            calls: usage.calls.and_then(|calls| calls.highest()),
            dollars: usage.dollars.and_then(|dollars| dollars.highest()),
        };
        let cwd = workspace.as_ref().map(|workspace| spellings(&workspace.path)).unwrap_or_default();
        let open = self.open(name, Options { cwd, budget, ..Options::default() })?;
        attempt.scopes.push((open.clone(), Wanted::No));
        let scope = &open.seat.scope;
        scope.direct(scenario.script.clone(), scenario.faults.clone());

        let folder = workspace.as_ref().map_or(root, |workspace| &workspace.path).clone();
        let port = scenario.ready.as_ref().map(|_| Port::free()).transpose()?;
        let keys = if scenario.script.is_some() { Keys::Scripted } else { self.keys };
        let mut environment = self.session.environment(&open, keys)?;
        variables::add(&mut environment, &self.case, (root, &folder), port.as_ref(), &open.url);
        let driver = Driver { scenario, scope, folder, environment, port, stopping: self.stopping.clone() };

        let (judged, tidied) = match &scenario.setup {
            None => self.run_and_tear_down(&driver, workspace, None).await,
            Some(line) => match driver.aside("setup", line).await {
                Err(trouble) => self.run_and_tear_down(&driver, workspace, Some(trouble)).await,
                Ok(mut left_running) => {
                    let ended = tokio::select! {
                        ended = Box::pin(self.run_and_tear_down(&driver, workspace, None)) => ended,
                        never = left_running.keep_reading() => match never {},
                    };
                    left_running.stop().await;
                    ended
                }
            },
        };
        let Judged { failures, ungraded, ran, used, golden, workspace } = judged?;
        (attempt.failures, attempt.used, attempt.workspace, attempt.scopes[0].1) = (failures, used, workspace, golden);
        attempt.failures.extend(tidied.err().and_then(|trouble| self.teller().trouble(&trouble)));
        attempt.ending = match ran.trouble {
            None => Ending::Complete,
            Some(Trouble::Failed { .. }) => Ending::Unfinished,
            Some(Trouble::Interrupted) => Ending::Interrupted,
        };
        if attempt.ending != Ending::Complete {
            open.seat.abandon();
        } else if attempt.failures.is_empty() && !ungraded.is_empty() {
            Box::pin(self.grade(name, &open, ungraded, attempt)).await?;
        }
        // A finding or a changed golden may yet fail the scenario.
        attempt.ran = Some(ran);
        Ok(())
    }

    fn open(&self, name: &str, options: Options) -> Result<OpenScope, Error> {
        Ok(self.session.open(name.parse()?, Options { heeds_rate_limits: true, is_watched: true, ..options }))
    }

    /// The program runs unless there was `trouble` in its set-up.
    async fn run_and_tear_down(
        self: &Arc<Self>,
        driver: &Driver<'_>,
        workspace: Option<Workspace>,
        trouble: Option<Trouble>,
    ) -> (Result<Judged, Error>, Result<(), Trouble>) {
        let judged = async {
            let workspace = match workspace {
                Some(workspace) => Some(blocking(|| workspace.snapshot().map(|before| (workspace, before))).await?),
                None => None,
            };
            let ran = if trouble.is_some() { Ran { trouble, ..Ran::default() } } else { driver.run().await };
            let (job, scope, port) = (self.clone(), driver.scope.clone(), driver.port.as_ref().map(|port| port.0));
            blocking(move || job.judge(ran, workspace, &scope, port)).await
        };
        let judged = judged.await;
        let tear_down = async |line| {
            let mut left_running: Process = driver.aside("teardown", line).await?;
            left_running.stop().await;
            Ok(())
        };
        let tidied = match &driver.scenario.teardown {
            Some(line) => Box::pin(tear_down(line)).await,
            None => Ok(()),
        };
        (judged, tidied)
    }

    /// Blocks.
    fn judge(
        &self,
        ran: Ran,
        workspace: Option<(Workspace, Snapshot)>,
        scope: &Scope,
        port: Option<u16>,
    ) -> Result<Judged, Error> {
        let (scenario, root, teller) = (&self.case.file.scenario, &self.session.project.config.root, self.teller());
        let seen = scope.seen();
        let matching = judge::judge(scenario, &ran, &seen, root);
        let unmet = matching.unmet.iter().map(|unmet| teller.unmet(unmet));
        let failures = unmet.chain(ran.trouble.iter().filter_map(|trouble| teller.trouble(trouble))).collect();
        let with_changes = |(workspace, before): (Workspace, Snapshot)| {
            workspace.snapshot().map(|after| (workspace, after.changes_since(&before)))
        };
        let workspace = workspace.map(with_changes).transpose()?;
        let changed = workspace.as_ref().map_or((root.as_path(), &[][..]), |(own, changes)| (&own.path, changes));
        let fixed = Fixed::new(scenario, Store::in_project(root), scope.name());
        let golden = match ran.trouble {
            None => Wanted::Always(account::sections(scenario, &ran, changed, scope, port, &fixed)?),
            Some(_) => Wanted::No,
        };
        let (seconds, cpu_seconds) = (ran.whole.duration.as_secs_f64(), ran.cpu.as_secs_f64());
        let used = Used { seconds, cpu_seconds, peak_memory: ran.peak_memory, ..account::used(&seen) };
        Ok(Judged { failures, ungraded: matching.ungraded, ran, used, golden, workspace })
    }

    async fn grade(
        &self,
        name: &str,
        graded: &OpenScope,
        all: Vec<Ungraded>,
        attempt: &mut Attempt,
    ) -> Result<(), Error> {
        let open = self.open(&format!("{name}{}", grader::SCOPE), Options::default())?;
        attempt.scopes.push((open.clone(), Wanted::default()));
        let (config, environment) = (&self.session.project.config, self.session.environment(&open, self.keys)?);
        let variable = |name: &str| match environment.set.get(name) {
            None if !environment.unset.contains(name) => config.variables.get(name).map(str::to_owned),
            set => set.cloned(),
        };
        let (timeout, mut stopping) = (self.case.file.scenario.timeout(), self.stopping.clone());
        for Ungraded { path, grade, text } in all {
            // With labels, the grader's request is the same on every run, and holds no secret.
            let text = crate::matching::labels::renumber(&graded.seat.scope.label(&text));
            let asked = tokio::select! {
                asked = tokio::time::timeout(timeout, grade.ask(&text, &open.url, variable)) => asked.ok(),
                true = stopping.wait_for(|stops| *stops > 0).map(|stop| stop.is_ok()) => {
                    attempt.ending = Ending::Interrupted;
                    break;
                }
            };
            let actual = match asked {
                Some(Ok(verdict)) if verdict.score >= grade.pass_mark() => continue,
                Some(Ok(verdict)) => format!("{}: {}", verdict.score, verdict.reason),
                Some(Err(reply)) => format!("no readable verdict: {reply}"),
                None => {
                    attempt.ending = Ending::Unfinished;
                    format!("no verdict within {}", Time(timeout))
                }
            };
            let expected = format!("a score of at least {}", grade.pass_mark());
            attempt.failures.push(self.teller().unmet(&Unmet { path, expected, actual }));
        }
        if attempt.ending != Ending::Complete {
            open.seat.abandon();
        }
        open.seat.scope.settled().await;
        attempt.used += account::used(&open.seat.scope.seen());
        Ok(())
    }
}
