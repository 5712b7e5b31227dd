//! Views of what happened, for people and for other programs. It decides nothing.

pub mod changes;
pub mod console;
pub mod cost;
pub mod goldens;
pub mod progress;
pub mod suite;
pub mod summary;
pub mod upkeep;
