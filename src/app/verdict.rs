//! Whether a scope passed. This is decided here alone, for every way of running one.

use super::{Project, Session, Status};
use crate::report::{console, summary};
use crate::scope::{Finding, Ledger};
use crate::secrets::Scrubbed;

#[derive(Debug, Clone)]
pub struct Verdict {
    pub ledger: Ledger,
    /// dubtape's own view. How the scope's command ended is not in it.
    pub status: Status,
}

impl Verdict {
    /// `succeeded` tells whether the scope's command or test did.
    pub(super) async fn reach(_project: &Project, ledger: Ledger, _succeeded: bool) -> Self {
        let of_finding = |finding: &Finding| match finding {
            Finding::BadFile(_) => Status::Error,
            _ => Status::Finding,
        };
        Self { status: ledger.findings.iter().map(of_finding).max().unwrap_or(Status::Passed), ledger }
    }

    pub fn worst(verdicts: &[Self]) -> Status {
        verdicts.iter().map(|verdict| verdict.status).max().unwrap_or(Status::Passed)
    }
}

impl Session {
    /// What happened in these scopes, as text for stderr.
    pub fn summary(&self, verdicts: &[Verdict]) -> Scrubbed {
        let ledgers: Vec<_> = verdicts.iter().map(|verdict| &verdict.ledger).collect();
        self.project.gate.scrub(&summary::render(&ledgers, &self.project.gate))
    }

    /// Prints the summary, and where recording went if that was not the provider.
    pub fn print_summary(&self, verdicts: &[Verdict]) {
        console::err(&self.summary(verdicts));
        for upstream in self.proxy.upstreams_used() {
            let note =
                format!("calls for {} went to the upstream {} ({})", upstream.name, upstream.url, upstream.source);
            console::note(&self.project.gate, &note);
        }
    }
}
