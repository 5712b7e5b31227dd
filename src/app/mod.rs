//! One use case per command: wiring, processes and git. Formatting is left to `report`.

mod project;
mod status;

pub use project::Project;
pub use status::Status;
