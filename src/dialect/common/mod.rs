//! What the dialects share. Compatible hosts borrow each other's blocks, token counts and error shapes, so each of
//! these is read in one place.

pub mod blocks;
pub mod ending;
pub mod errors;
pub mod media;
pub mod meter;
pub mod object;
pub mod parts;
pub mod request;
pub mod stream;
pub mod write;
