//! Whether the files are still as a run left them.

use std::path::Path;

use jiff::Timestamp;
use rayon::prelude::*;

use super::evidence::{Record, Seen};
use crate::cassette::{Folder, PARTS_FOLDER, ScopeName};
use crate::config::Config;
use crate::golden::Store;

pub fn modified(path: &Path) -> Option<Timestamp> {
    path.symlink_metadata().ok()?.modified().ok()?.try_into().ok()
}

fn is_newer(path: &Path, than: Timestamp) -> bool {
    modified(path).is_some_and(|modified| modified > than)
}

/// Of a scope's cassettes, their parts and its golden. Folders do not count, since `prune` itself changes their times.
pub fn scope_changed(config: &Config, scope: &ScopeName, since: Timestamp) -> bool {
    let folder = config.cassettes().join(scope.as_str());
    let entries = [folder.join(PARTS_FOLDER), folder].into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir())).map(|entry| entry.path());
    files.chain([Store::in_project(&config.root).path(scope)]).any(|file| is_newer(&file, since))
}

/// The cassettes that a run did not use, or `None` if the scope has changed since.
pub fn unused(config: &Config, scope: &ScopeName, seen: &Seen, began: Timestamp) -> Option<Vec<String>> {
    let folder = Folder::new(&config.cassettes(), scope);
    let (used, unused): (Vec<_>, Vec<_>) = folder.names().ok()?.into_iter().partition(|name| seen.used.contains(name));
    let is_intact = used.len() == seen.used.len()
        && (!seen.has_golden || Store::in_project(&config.root).path(scope).exists())
        && !scope_changed(config, scope, seen.closed?)
        // Another process has recorded one while this run was going.
        && !unused.iter().any(|name| is_newer(&folder.path().join(name), began));
    is_intact.then_some(unused)
}

/// The first of `scopes` that has changed since a run, or that the run used and is no longer whole.
pub fn first_change(config: &Config, record: &Record, scopes: &[ScopeName]) -> Option<String> {
    let is_broken = |(name, seen): &(&String, &Seen)| {
        seen.closed.is_some() && name.parse().is_ok_and(|scope| unused(config, &scope, seen, record.began).is_none())
    };
    let since =
        |scope: &ScopeName| if record.scopes.contains_key(scope.as_str()) { record.ended } else { record.began };
    let changed = scopes.par_iter().find_first(|scope| scope_changed(config, scope, since(scope)));
    changed
        .map(ToString::to_string)
        .or_else(|| record.scopes.par_iter().find_first(is_broken).map(|(name, _)| name.clone()))
}
