//! The product from outside: the real binary, a scratch project and a fake provider on loopback.

pub mod support;
