//! Compares a scope's run with its golden.

use super::Error;
use super::pending::{self, Run};
use crate::app::Project;
use crate::app::prune::Extent;
use crate::config::Mode;
use crate::golden::change::Diff;
use crate::golden::transcript::{self, Section};
use crate::golden::{Outcome, Store};
use crate::scope::{Finding, Ledger};

/// Whether a named scope is to have a golden.
#[derive(Debug, Clone)]
pub enum Wanted {
    /// With these sections after its calls.
    Always(Vec<Section>),
    /// Only if it made a call or has one already, as with a test among many that never call a model.
    IfAnyCall,
    /// As for a test that was skipped. No file is touched.
    No,
}

impl Default for Wanted {
    fn default() -> Self {
        Self::Always(Vec::new())
    }
}

/// Blocks. `succeeded` tells whether the scope's command, test or expectations did.
pub fn check(
    project: &Project,
    ledger: &Ledger,
    succeeded: bool,
    wanted: &Wanted,
    extent: Extent,
) -> Result<Outcome, Error> {
    let (scope, gate, store) = (&ledger.scope, &project.gate, Store::in_project(&project.config.root));
    if scope.is_default() || ledger.mode == Mode::Live || matches!(wanted, Wanted::No) {
        return Ok(Outcome::NotCompared);
    }
    let accepted = store.accepted(scope)?;
    let is_needless = matches!(wanted, Wanted::IfAnyCall) && ledger.calls.is_empty() && accepted.is_none();
    if is_needless || !can_be_replayed(ledger) {
        pending::withdraw(project, scope)?;
        return Ok(Outcome::NotCompared);
    }

    let sections = if let Wanted::Always(sections) = wanted { &sections[..] } else { &[] };
    let transcript = transcript::scrub(&transcript::render(&ledger.calls, sections), gate);
    let passed = succeeded && ledger.findings.iter().all(|finding| *finding == Finding::CarriedOver);
    let is_carrying = ledger.counts.carrying > 0;
    let outcome = match &accepted {
        Some(accepted) if **accepted == *transcript => Outcome::Same,
        Some(accepted) => {
            Outcome::Changed(Diff::new(transcript::scrub(accepted, gate).to_string(), transcript.to_string()).into())
        }
        None if !passed => Outcome::NotCompared,
        None if project.config.ci || is_carrying => Outcome::Missing,
        None => {
            store.write(scope, &transcript, gate)?;
            Outcome::Written
        }
    };
    // Carried-over answers wait for `accept` also where the edit is one that no transcript shows.
    if outcome.fails() || is_carrying {
        pending::leave(
            project,
            &Run { ledger, extent, passed, accepted: accepted.as_deref(), transcript: &transcript },
        )?;
    } else {
        pending::withdraw(project, scope)?;
    }
    Ok(outcome)
}

/// Otherwise the transcript lacks calls, or holds answers that no cassette has. Its diff would only repeat the finding.
fn can_be_replayed(ledger: &Ledger) -> bool {
    let leaves_a_gap =
        |finding: &Finding| matches!(finding, Finding::Miss(_) | Finding::NotStored { .. } | Finding::BadFile(_));
    ledger.counts.discarded == 0 && !ledger.findings.iter().any(leaves_a_gap)
}
