//! Copies files into a workspace, so that no link in it dangles for having moved or leads back to the originals.

use std::io;
use std::path::{Component, Path, PathBuf};

use super::workspace::TOOL_FOLDERS;
use crate::disk::Error;

pub struct Copier {
    workspace: PathBuf,
    /// Each original file or folder, and where its copy is.
    copies: Vec<(PathBuf, PathBuf)>,
}

impl Copier {
    /// `sources` are the folders that `workspace` stands for. No path here may lead through a link.
    pub fn new<'a>(sources: impl Iterator<Item = &'a PathBuf>, workspace: &Path) -> Self {
        let copies = sources.map(|source| (source.clone(), workspace.to_owned())).collect();
        Self { workspace: workspace.to_owned(), copies }
    }

    /// Makes `to` what `from` is: a folder, a file, a link, or not there.
    pub fn copy(&mut self, from: &Path, to: &Path) -> Result<(), Error> {
        let kind = from.symlink_metadata().ok().map(|metadata| metadata.file_type());
        if kind.is_some_and(|kind| kind.is_dir()) {
            return self.folder(from, to);
        }
        // Writing over a link would write to where it points.
        crate::disk::remove(to)?;
        to.parent().map(std::fs::create_dir_all).transpose().map_err(Error::on("copy", from))?;
        match kind {
            Some(kind) if kind.is_symlink() => self.link(from, to),
            Some(kind) if kind.is_file() => std::fs::copy(from, to).map(drop).map_err(Error::on("copy", from)),
            _ => Ok(()),
        }
    }

    fn folder(&mut self, from: &Path, to: &Path) -> Result<(), Error> {
        if self.workspace.starts_with(from) {
            return Err(Error::on("copy", from)(io::Error::other("it holds the workspace; use a smaller folder")));
        }
        std::fs::create_dir_all(to).map_err(Error::on("make", to))?;
        for entry in std::fs::read_dir(from).map_err(Error::on("read", from))? {
            let name = entry.map_err(Error::on("read", from))?.file_name();
            self.copy(&from.join(&name), &to.join(&name))?;
        }
        Ok(())
    }

    fn link(&mut self, from: &Path, to: &Path) -> Result<(), Error> {
        let written = std::fs::read_link(from).map_err(Error::on("read", from))?;
        let target = resolved(&from.with_file_name("").join(&written));
        let copied =
            self.copies.iter().find_map(|(original, copy)| Some(copy.join(target.strip_prefix(original).ok()?)));
        let in_workspace = to.strip_prefix(&self.workspace).unwrap_or(to);
        // A virtual environment's interpreter works only where it was installed.
        let is_tool =
            written.is_absolute() && in_workspace.iter().any(|name| TOOL_FOLDERS.iter().any(|tool| name == *tool));
        let new_target = match copied {
            Some(copy) => relative(&copy, to.parent().unwrap_or(to)),
            None if !target.exists() => return Ok(()),
            None if is_tool || !(target.is_file() || target.is_dir()) => target,
            None => {
                self.copies.push((target.clone(), to.to_owned()));
                return self.copy(&target, to);
            }
        };
        #[cfg(unix)]
        let made = std::os::unix::fs::symlink(new_target, to);
        #[cfg(not(unix))]
        let made = std::fs::copy(from, to).map(|_| drop(new_target));
        made.map_err(Error::on("copy", from))
    }
}

/// Without `..` and without links, but for its last name. It need not exist.
fn resolved(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for component in path.components() {
        real = real.canonicalize().unwrap_or(real);
        match component {
            Component::ParentDir => drop(real.pop()),
            name => real.push(name),
        }
    }
    real
}

/// The way to `path` from `folder`.
fn relative(path: &Path, folder: &Path) -> PathBuf {
    let shared = path.components().zip(folder.components()).take_while(|(one, other)| one == other).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(path.components().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".into() } else { way }
}
