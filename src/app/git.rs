//! Reads a project's past from git's objects. It checks nothing out and changes nothing.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run git: {0}")]
    Run(#[from] io::Error),
    #[error("git says: {0}")]
    Failed(String),
    #[error("{} is not in a git repository, so there is nothing to compare with", .0.display())]
    NoRepository(PathBuf),
    #[error("git knows no commit `{base}`; check the name, or fetch it with `{fetch}`")]
    Unknown { base: String, fetch: String },
    #[error(
        "this clone is shallow, and does not reach back to where it branched from `{base}`. Run `{fetch}`, or give \
         actions/checkout `fetch-depth: 0`"
    )]
    Shallow { base: String, fetch: String },
    #[error("`{0}` and HEAD share no commit, so there is nothing to compare with")]
    Unrelated(String),
}

/// Paths are from the project's root, which may lie below the repository's.
pub struct Git<'a> {
    pub root: &'a Path,
}

impl Git<'_> {
    /// The commit at which HEAD branched from `base`.
    pub fn merge_base(&self, base: &str) -> Result<String, Error> {
        let is_shallow = match self.text(&["rev-parse", "--is-shallow-repository"]) {
            Err(Error::Failed(cause)) if cause.contains("not a git repository") => {
                return Err(Error::NoRepository(self.root.to_owned()));
            }
            answer => answer?.trim() == "true",
        };
        let commit =
            |name: &str| self.text(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]);
        // A CI checkout has the remote's branches, and no local ones.
        let found = commit(base).or_else(|_| commit(&format!("origin/{base}"))).ok();
        let shared = found.as_ref().and_then(|found| self.text(&["merge-base", found.trim(), "HEAD"]).ok());
        let branch = base.strip_prefix("origin/").unwrap_or(base);
        let is_branch =
            !(branch.contains(['~', '^']) || branch.len() >= 7 && branch.chars().all(|c| c.is_ascii_hexdigit()));
        let wanted = if is_branch { format!(" +{branch}:refs/remotes/origin/{branch}") } else { String::new() };
        let base = base.to_owned();
        match (shared, found) {
            (Some(shared), _) => Ok(shared.trim().to_owned()),
            _ if is_shallow => Err(Error::Shallow { base, fetch: format!("git fetch --unshallow origin{wanted}") }),
            (None, None) => Err(Error::Unknown { base, fetch: format!("git fetch origin{wanted}") }),
            (None, Some(_)) => Err(Error::Unrelated(base)),
        }
    }

    /// The object id of each plain file under `folders` in `commit`.
    pub fn files(&self, commit: &str, folders: &[&str]) -> Result<BTreeMap<String, String>, Error> {
        let listing = self.text(&[&["ls-tree", "-r", "-z", commit, "--"], folders].concat())?;
        let file = |entry: &str| {
            let (facts, path) = entry.split_once('\t')?;
            facts.starts_with("100").then_some((path.to_owned(), facts.rsplit(' ').next()?.to_owned()))
        };
        Ok(listing.split('\0').filter_map(file).collect())
    }

    /// The files under `folders` that the working tree has changed, added or removed since `commit`.
    pub fn changed(&self, commit: &str, folders: &[&str]) -> Result<Vec<String>, Error> {
        let tracked =
            self.text(&[&["diff", "--name-only", "--no-renames", "--relative", "-z", commit, "--"], folders].concat())?;
        let untracked = self.text(&[&["ls-files", "--others", "--exclude-standard", "-z", "--"], folders].concat())?;
        Ok(tracked.split_terminator('\0').chain(untracked.split_terminator('\0')).map(str::to_owned).collect())
    }

    pub fn objects(&self) -> Result<Objects, Error> {
        let mut process =
            self.command(&["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let pipes = process.stdin.take().zip(process.stdout.take());
        let (questions, answers) = pipes.ok_or_else(|| io::Error::from(io::ErrorKind::BrokenPipe))?;
        Ok(Objects { process, questions, answers: BufReader::with_capacity(1 << 16, answers) })
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.args(args).current_dir(self.root).env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0");
        command
    }

    fn text(&self, args: &[&str]) -> Result<String, Error> {
        let output = self.command(args).output()?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(Error::Failed(String::from_utf8_lossy(&output.stderr).trim().to_owned())),
        }
    }
}

/// One `git cat-file`, for any number of files.
pub struct Objects {
    process: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Objects {
    /// The text of each object, without a byte order mark.
    pub fn read(&mut self, ids: &[&str]) -> Result<Vec<String>, Error> {
        let Self { process, questions, answers } = self;
        let asked: String = ids.iter().flat_map(|id| [id, "\n"]).collect();
        std::thread::scope(|threads| {
            // Asked from another thread, since git stops reading while its answers wait to be read.
            threads.spawn(|| questions.write_all(asked.as_bytes()));
            let texts: Result<_, _> = ids.iter().map(|_| read_object(answers)).collect();
            texts.inspect_err(|_| drop(process.kill()))
        })
    }
}

fn read_object(answers: &mut impl BufRead) -> Result<String, Error> {
    let mut header = String::new();
    answers.read_line(&mut header)?;
    let size: Option<u64> = header.trim_end().rsplit(' ').next().and_then(|size| size.parse().ok());
    let size = size.ok_or_else(|| Error::Failed(format!("cannot read the object {}", header.trim_end())))?;
    let mut bytes = Vec::new();
    answers.take(size + 1).read_to_end(&mut bytes)?;
    bytes.pop();
    Ok(String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).into_owned())
}

impl Drop for Objects {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
