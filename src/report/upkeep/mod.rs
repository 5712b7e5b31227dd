//! What `import`, `check`, `prune` and `init` found and did, in words. The text is plain, and may hold foreign names.

pub mod check;
pub mod import;
pub mod init;
pub mod prune;

/// A heading with the first of its items under it, or nothing if there are none.
fn section(out: &mut String, heading: &str, items: impl IntoIterator<Item = String>, most: usize) {
    let items: Vec<String> = items.into_iter().collect();
    if !items.is_empty() {
        out.extend([heading, "\n"]);
        items.iter().take(most).for_each(|item| out.extend(["  - ", item, "\n"]));
        out.extend((items.len() > most).then(|| format!("  - and {} more\n", items.len() - most)));
    }
}
