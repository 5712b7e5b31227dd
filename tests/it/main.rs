//! The product from outside: the real binary, a scratch project and a fake provider on loopback.

mod bindings;
mod check;
mod control_api;
mod diffs;
mod goldens;
mod import;
mod layers;
mod matching;
mod recording;
mod help;
mod library;
mod scenario_files;
mod scenario_models;
mod scenario_programs;
mod scripts;
mod secrets;
mod help;
pub mod support;
mod transcripts;
