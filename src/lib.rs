//! Record and replay LLM traffic, with scenarios and golden transcripts.

pub mod app;
pub mod cassette;
pub mod cli;
pub mod config;
pub mod dialect;
pub mod disk;
pub mod foreign;
pub mod golden;
pub mod matching;
pub mod proxy;
pub mod report;
pub mod rewrite;
pub mod scenario;
pub mod scope;
pub mod secrets;
pub mod wire;
