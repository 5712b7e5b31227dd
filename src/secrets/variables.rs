//! Which environment variables hold a secret, by their names.

use super::{Secret, shapes};

/// A name with one of these words anywhere is secret, unless its last word says that the value only describes one.
const SECRET_WORDS: &[&str] = &["SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "TOKEN", "APIKEY", "KEY"];
const SECRET_ENDINGS: &[&str] =
    &["PASS", "PWD", "PAT", "AUTH", "CREDENTIAL", "CREDENTIALS", "KEYS", "SECRETS", "COOKIE"];
const DESCRIBING_ENDINGS: &[&str] = &[
    "FILE",
    "PATH",
    "DIR",
    "URL",
    "URI",
    "ENDPOINT",
    "HOST",
    "NAME",
    "TYPE",
    "HEADER",
    "PREFIX",
    "ARN",
    "ALGORITHM",
    "COMMAND",
    "CMD",
    "HELPER",
    "MODEL",
    "EXPIRATION",
    "EXPIRY",
    "VERSION",
    "BACKEND",
    "PROVIDER",
    "BINDINGS",
];

pub fn secret(name: &str, value: &str) -> Option<Secret> {
    let value = value.trim();
    if is_secret_name(name, value) && !value.is_empty() {
        return Some(Secret { value: value.to_owned(), variable: Some(name.to_owned()) });
    }
    let (_, rest) = value.split_once("://")?;
    Some(Secret::new(&rest[shapes::url_password(rest)?]))
}

fn is_secret_name(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> =
        name.split(['_', '-', '.']).map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit())).collect();
    let last = words.last().copied().unwrap_or_default();
    // GOOGLE_APPLICATION_CREDENTIALS names a file, and GIT_CONFIG_KEY_0 a git setting.
    let names_a_file = last == "CREDENTIALS" && value.ends_with(".json");
    if DESCRIBING_ENDINGS.contains(&last)
        || names_a_file
        || words.contains(&"PUBLIC")
        || name.starts_with("GIT_CONFIG_KEY")
    {
        return false;
    }
    words.iter().any(|word| SECRET_WORDS.contains(word))
        || ["PASSWORD", "SECRET", "TOKEN", "APIKEY"].iter().any(|ending| last.ends_with(ending))
        || (words.len() > 1 && SECRET_ENDINGS.contains(&last))
        || name.ends_with("CONNECTION_STRING")
}
