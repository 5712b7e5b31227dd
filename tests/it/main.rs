//! The product from outside: the real binary, a scratch project and a fake provider on loopback.

mod bindings;
mod check;
mod control_api;
mod crashes;
mod diffs;
mod drift;
mod frozen;
mod goldens;
mod help;
mod import;
mod init;
mod layers;
mod library;
mod manual;
mod matching;
mod promises;
mod provider_rules;
mod prune;
mod recording;
mod scenario_files;
mod scenario_models;
mod scenario_programs;
mod scripts;
mod secrets;
pub mod support;
mod transcripts;
mod untrusted;
