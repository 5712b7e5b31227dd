//! One use case per command: wiring, processes and git. Formatting is left to `report`.

mod attached;
mod check;
mod control;
mod drift;
mod git;
pub mod goldens;
pub mod import;
mod init;
mod outer;
mod project;
pub mod prune;
mod run;
mod runtime;
mod serve;
mod session;
mod signals;
mod status;
pub mod test;
mod verdict;
mod wiring;

pub use check::Check;
pub use drift::Drift;
pub use init::init;
pub use project::Project;
pub use run::Run;
pub use runtime::block_on;
pub use serve::Serve;
pub use session::{Listen, OpenScope, Session, spellings};
pub use signals::Signals;
pub use status::Status;
pub use verdict::Verdict;
pub use wiring::{Environment, Keys};
