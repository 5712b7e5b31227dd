//! Decides whether a request is answered, forwarded or a miss, and keeps the ledger of what happened. No sockets.

mod ledger;
pub mod script;
mod traffic;

use std::path::PathBuf;
use std::sync::Arc;

pub use ledger::{Call, Counts, Finding, Ledger, Source};
pub use traffic::{End, Received, Reply, ReplyBody, Request};

use crate::cassette::ScopeName;
use crate::config::{Mode, rules::Rules};
use crate::matching::Places;
use crate::secrets::Gate;

pub struct Settings {
    /// The project's `cassettes` folder.
    pub cassettes: PathBuf,
    pub mode: Mode,
    pub keep_errors: bool,
    pub pace: bool,
    pub rules: Rules,
    pub places: Places,
    pub zone: jiff::tz::TimeZone,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadRule(String);

/// What all the scopes of one process share.
pub struct Engine {}

/// What one scope does differently from the rest.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Every spelling of the scope's own working folder, such as a scenario's workspace.
    pub cwd: Vec<String>,
}

impl Engine {
    pub fn new(_settings: Settings, _gate: Arc<Gate>) -> Result<Arc<Self>, BadRule> {
        Ok(Arc::new(Self {}))
    }

    /// Touches no file.
    pub fn open(self: &Arc<Self>, _name: ScopeName, _options: Options) -> Arc<Scope> {
        Arc::new(Scope {})
    }
}

pub struct Scope {}

pub enum Decision {
    Reply(Reply),
    /// Send the request to the provider, and tell the recording how that went.
    Forward(Recording),
}

impl Scope {
    pub async fn decide(self: &Arc<Self>, _request: Request) -> Decision {
        Decision::Forward(Recording {})
    }

    pub fn report(&self, _finding: Finding) {}

    /// Waits for the answers that are still arriving. Old answers are replaced only if the command `succeeded`.
    pub async fn close(self: &Arc<Self>, _succeeded: bool) -> Ledger {
        unimplemented!()
    }
}

/// An answer that a scope is waiting for.
pub struct Recording {}

impl Recording {
    /// Returns once the answer is stored, or known not to be.
    pub async fn finish(self, _received: Received) {}

    /// No answer came. Returns the error to give the client.
    pub fn fail(self, cause: &str) -> Reply {
        Reply::error(http::StatusCode::BAD_GATEWAY, "upstream_failed", &Gate {}.scrub(cause))
    }
}
