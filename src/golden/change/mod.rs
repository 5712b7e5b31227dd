//! What differs between two transcripts, and which differences many scopes share.

mod cause;
mod diff;
mod topic;
mod words;

pub use cause::{Cause, Variant, group};
pub use diff::{Diff, Row};
pub use topic::{Kind, Phrase, Topic, Words};
pub use words::{Span, compare_words};
