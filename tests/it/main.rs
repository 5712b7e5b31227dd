//! The product from outside: the real binary, a scratch project and a fake provider on loopback.

mod diffs;
mod goldens;
pub mod support;
mod transcripts;
