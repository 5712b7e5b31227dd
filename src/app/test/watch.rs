//! `test --watch`: runs again when a file of the project changes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::{Error, Test};
use crate::app::{Project, Signals, Status};
use crate::report::console;

const POLLING: Duration = Duration::from_millis(250);
/// What dubtape, builds and package managers write. Hidden folders are passed over too.
const UNWATCHED: [&str; 6] = ["cassettes", "goldens", "target", "node_modules", "__pycache__", "venv"];

type Stamps = BTreeMap<PathBuf, (Option<SystemTime>, u64)>;

impl Test {
    /// `configure` applies the flags to the project, which is read anew for each run.
    pub async fn watch(&self, first: Project, configure: impl Fn(Project) -> Project) -> Result<Status, Error> {
        let mut signals = Signals::catch()?;
        let reports = [&self.outputs.json, &self.outputs.junit].into_iter().flatten().map(std::path::absolute);
        let reports: Vec<PathBuf> = reports.collect::<Result<_, _>>()?;
        // No scenario runs meanwhile, so this may block.
        let look = || stamps(&first.config.root, &reports);
        let (mut written_by_runs, mut was_edited) = (BTreeSet::new(), false);
        loop {
            let before = look();
            let ran = match Project::find() {
                Ok(project) => self.run(configure(project), &mut signals).await,
                Err(error) => Err(error.into()),
            };
            let status = ran.unwrap_or_else(|error| {
                console::error(&first.gate, &error.to_string());
                Status::Error
            });
            if matches!(status, Status::Command(_)) {
                return Ok(status);
            }
            // A file that changed during the run was edited, or else written by a scenario. Only a second run tells.
            let after = look();
            let changed: BTreeSet<PathBuf> = after
                .iter()
                .filter(|(path, stamp)| before.get(*path) != Some(stamp))
                .map(|(path, _)| path.clone())
                .collect();
            was_edited = !was_edited && !changed.is_subset(&written_by_runs);
            written_by_runs = changed;
            if was_edited {
                continue;
            }
            console::note(&first.gate, "watching for changes; Ctrl-C ends this");
            let mut pause = POLLING;
            loop {
                tokio::select! {
                    _ = signals.next() => return Ok(status),
                    () = tokio::time::sleep(pause) => {}
                }
                let started = Instant::now();
                if look() != after {
                    break;
                }
                pause = POLLING.max(10 * started.elapsed());
            }
        }
    }
}

fn stamps(root: &Path, reports: &[PathBuf]) -> Stamps {
    let is_watched = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_hidden = name.starts_with('.') && !name.starts_with(".env");
        entry.depth() == 0
            || !(is_hidden || UNWATCHED.contains(&&*name) || reports.iter().any(|path| path == entry.path()))
    };
    let files = walkdir::WalkDir::new(root).into_iter().filter_entry(is_watched).flatten();
    let stamp = |entry: walkdir::DirEntry| {
        let file = entry.path().metadata().ok().filter(std::fs::Metadata::is_file)?;
        Some((entry.into_path(), (file.modified().ok(), file.len())))
    };
    files.filter_map(stamp).collect()
}
