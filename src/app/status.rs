//! How a command ends.

/// Ordered so that the greatest of several is the one to exit with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Passed,
    /// A miss, an unstored answer, an unlisted host, a failed expectation or a changed golden.
    Finding,
    /// Bad usage, config or file, or nothing selected.
    Error,
    /// The non-zero status of a wrapped command.
    Command(u8),
}

impl Status {
    pub fn code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Finding => 1,
            Self::Error => 2,
            Self::Command(code) => code,
        }
    }
}
