//! The `goldens` folder: each scope's accepted transcript, and the pending one beside it.

use std::path::{Path, PathBuf};

use super::snap::{self, Unreadable};
use super::transcript::scrub;
use crate::cassette::ScopeName;
use crate::disk;
use crate::secrets::Gate;

const ACCEPTED: &str = ".snap";
const PENDING: &str = ".snap.new";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Disk(#[from] disk::Error),
    #[error("cannot use {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: Unreadable },
}

#[derive(Debug, Clone)]
pub struct Store {
    folder: PathBuf,
}

impl Store {
    /// The folder's name within a project.
    pub const FOLDER: &str = "goldens";

    pub fn in_project(root: &Path) -> Self {
        Self { folder: root.join(Self::FOLDER) }
    }

    pub fn path(&self, scope: &ScopeName) -> PathBuf {
        self.folder.join(format!("{scope}{ACCEPTED}"))
    }

    pub fn pending_path(&self, scope: &ScopeName) -> PathBuf {
        self.folder.join(format!("{scope}{PENDING}"))
    }

    fn reach(&self, scope: &ScopeName, ending: &str) -> Result<PathBuf, disk::Error> {
        disk::within(&self.folder, &format!("{scope}{ending}"))
    }

    /// The scope whose accepted golden has this path from the project's root, as git spells it.
    pub fn scope_at(path: &str) -> Option<ScopeName> {
        scope_named(path.strip_prefix(Self::FOLDER)?.strip_prefix('/')?.strip_suffix(ACCEPTED)?)
    }

    /// The accepted transcript to compare with. A damaged file gives what it holds, which equals no transcript.
    pub fn accepted(&self, scope: &ScopeName) -> Result<Option<String>, Error> {
        let path = self.reach(scope, ACCEPTED)?;
        let Some(file) = disk::read(&path)? else { return Ok(None) };
        match snap::read(&file) {
            Ok(transcript) => Ok(Some(transcript)),
            Err(cause @ Unreadable::Newer(_)) => Err(Error::Unreadable { path, cause }),
            Err(_) => Ok(Some(snap::read_or_salvage(&file))),
        }
    }

    pub fn pending(&self, scope: &ScopeName) -> Result<Option<String>, Error> {
        let path = self.reach(scope, PENDING)?;
        let file = disk::read(&path)?;
        file.map(|file| snap::read(&file).map_err(|cause| Error::Unreadable { path, cause })).transpose()
    }

    pub fn write(&self, scope: &ScopeName, transcript: &str, gate: &Gate) -> Result<(), disk::Error> {
        disk::write(&self.reach(scope, ACCEPTED)?, &scrub(&snap::write(transcript), gate))
    }

    pub fn write_pending(&self, scope: &ScopeName, transcript: &str, gate: &Gate) -> Result<(), disk::Error> {
        disk::write(&self.reach(scope, PENDING)?, &scrub(&snap::write(transcript), gate))
    }

    pub fn scopes(&self) -> Result<Vec<ScopeName>, disk::Error> {
        self.list(ACCEPTED)
    }

    pub fn pending_scopes(&self) -> Result<Vec<ScopeName>, disk::Error> {
        self.list(PENDING)
    }

    /// In order. Links are left out, since one in a pull request could point at any file of the machine.
    fn list(&self, ending: &str) -> Result<Vec<ScopeName>, disk::Error> {
        let mut scopes = Vec::new();
        if !self.folder.exists() {
            return Ok(scopes);
        }
        for entry in walkdir::WalkDir::new(&self.folder) {
            let entry = entry.map_err(|error| disk::Error::on("list", &self.folder)(error.into()))?;
            if let (true, Ok(path)) = (entry.file_type().is_file(), entry.path().strip_prefix(&self.folder)) {
                let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
                scopes.extend(path.strip_suffix(ending).and_then(scope_named));
            }
        }
        scopes.sort();
        Ok(scopes)
    }
}

/// `None` for a path that no scope is stored under, such as another tool's snapshot.
fn scope_named(path: &str) -> Option<ScopeName> {
    ScopeName::new(path).ok().filter(|scope| scope.as_str() == path)
}
