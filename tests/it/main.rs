//! The product from outside: the real binary, a scratch project and a fake provider on loopback.

mod diffs;
mod goldens;
mod scenario_files;
mod scenario_models;
mod scenario_programs;
mod scripts;
pub mod support;
mod transcripts;
