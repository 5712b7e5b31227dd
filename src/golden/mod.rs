//! Goldens: the transcript of a scope, the files that keep it, and what changed between two of them.

pub mod change;
mod outcome;
pub mod snap;
mod store;
pub mod transcript;

pub use outcome::Outcome;
pub use store::{Error, Store};
