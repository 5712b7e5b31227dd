//! Views of what happened, for people and for other programs. It decides nothing.

pub mod console;
pub mod suite;
pub mod summary;
