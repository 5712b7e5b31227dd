//! Settings, resolved once from flags, the environment and `dubtape.toml`; and the provider and client tables.

pub mod clients;
mod mode;
pub mod rules;

pub use mode::Mode;
