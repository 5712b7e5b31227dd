//! Scope names, and the folders that they stand for.

use std::fmt;

use sha2::{Digest, Sha256};

/// With a project's own path, `cassettes/` and a file name, this stays under Windows' 260 characters.
const LONGEST_PATH: usize = 120;
const LONGEST_SEGMENT: usize = 64;
const HASH_DIGITS: usize = 8;

/// A scope's name as a relative path that is legal on every system. `/` separates a child scope from its parent.
///
/// A name of lower-case letters, digits, `_`, `-` and `.` is kept. Any other segment is simplified and gets a hash of
/// the original, so that names stay distinct where the file system ignores case. A path is its own name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct ScopeName(String);

#[derive(Debug, thiserror::Error)]
#[error("a scope's name cannot be empty")]
pub struct EmptyName;

impl ScopeName {
    pub fn new(name: &str) -> Result<Self, EmptyName> {
        if name.trim().is_empty() {
            return Err(EmptyName);
        }
        let path = name.split('/').map(segment).collect::<Vec<_>>().join("/");
        if path.len() <= LONGEST_PATH {
            return Ok(Self(path));
        }
        let (folder, last) = path.rsplit_once('/').unwrap_or(("", &path));
        let kept =
            folder[..folder.len().min(LONGEST_PATH - LONGEST_SEGMENT - 1)].rsplit_once('/').map(|(kept, _)| kept);
        let last = hashed(last, name);
        Ok(Self(kept.map_or_else(|| last.clone(), |kept| format!("{kept}/{last}"))))
    }

    pub fn default_scope() -> Self {
        Self("default".into())
    }

    pub fn is_default(&self) -> bool {
        self.0 == "default"
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::str::FromStr for ScopeName {
    type Err = EmptyName;

    fn from_str(name: &str) -> Result<Self, EmptyName> {
        Self::new(name)
    }
}

impl fmt::Display for ScopeName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

fn is_plain(character: char) -> bool {
    matches!(character, 'a'..='z' | '0'..='9' | '_' | '-' | '.')
}

fn segment(name: &str) -> String {
    let stem = name.split('.').next().unwrap_or_default();
    let device = matches!(stem, "con" | "prn" | "aux" | "nul")
        || matches!(stem.split_at_checked(3), Some(("com" | "lpt", digit)) if digit.parse::<u8>().is_ok());
    let clashes = name == super::PARTS_FOLDER || [".", ".json", ".snap", ".new"].iter().any(|end| name.ends_with(end));
    let kept = name.chars().all(is_plain) && !stem.is_empty() && name.len() <= LONGEST_SEGMENT && !device && !clashes;
    if kept { name.to_owned() } else { hashed(name, name) }
}

pub(super) fn hashed(readable: &str, identity: &str) -> String {
    let lower = readable.to_ascii_lowercase();
    let words: Vec<&str> = lower.split(|c| !is_plain(c) || c == '.').filter(|word| !word.is_empty()).collect();
    let mut stem = words.join("-");
    stem.truncate(LONGEST_SEGMENT - HASH_DIGITS - 1);
    let hash = hex::encode(&Sha256::digest(identity)[..HASH_DIGITS / 2]);
    if stem.is_empty() { hash } else { format!("{stem}-{hash}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn path(name: &str) -> String {
        ScopeName::new(name).unwrap().0
    }

    #[test]
    fn a_plain_name_is_kept_and_any_other_is_made_legal() {
        assert_eq!(path("refund/gpt-4.1/2"), "refund/gpt-4.1/2");
        assert!(path("test_refund[A b]").starts_with("test_refund-a-b-"));
        for name in ["Refund", "..", "con", "nul.txt", "com1", "a.", ".git", "_parts", "a\\b", "c:", "a.snap"] {
            assert_ne!(path(name), name.to_lowercase());
        }
    }

    proptest! {
        #[test]
        fn paths_are_short_distinct_and_their_own_names(a in "[aAB./é ]{0,150}x", b in "[aAB./é ]{0,150}x") {
            let stored = path(&a);
            prop_assert!(stored.len() <= LONGEST_PATH);
            prop_assert!(stored.split('/').all(|part| !part.is_empty() && !part.starts_with('.') && part.chars().all(is_plain)));
            prop_assert_eq!(&path(&stored), &stored);
            prop_assert_eq!(stored == path(&b), a == b);
        }
    }
}
