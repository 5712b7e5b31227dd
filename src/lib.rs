//! Record and replay LLM traffic, with scenarios and golden transcripts.
//!
//! A test opens a [`Scope`], points its client at it, and closes it. The first run records into `cassettes/refund/`
//! and writes `goldens/refund.snap`. Later runs replay offline, and fail on a miss or a changed transcript.
//!
//! ```no_run
//! # async fn agent(base_url: &str, key: &str) {}
//! # async fn test() -> Result<(), dubtape::Error> {
//! let scope = dubtape::Scope::open("refund")?;
//! agent(&scope.base_url("openai"), &scope.api_key("openai")).await;
//! scope.close()?;
//! # Ok(())
//! # }
//! ```

pub mod app;
pub mod cassette;
pub mod cli;
pub mod config;
pub mod dialect;
pub mod disk;
pub mod foreign;
pub mod golden;
mod library;
pub mod matching;
#[cfg(any(test, fuzzing))]
pub mod properties;
pub mod proxy;
pub mod report;
pub mod rewrite;
pub mod scenario;
pub mod scope;
pub mod secrets;
pub mod wire;

pub use library::{Error, Options, Scope};
