//! Cassette files: their format, and the folder that holds a scope's.

mod name;

pub use name::{EmptyName, ScopeName};

/// Within a scope's folder, where the text that its cassettes share is kept.
const PARTS_FOLDER: &str = "_parts";
