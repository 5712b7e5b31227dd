//! One shell command with all that it starts: its input, its output, its end and what it used.

use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until, timeout};
use wait4::{ResUse, Wait4};

use super::tree::{Signal, Tree};

/// Output past this is not kept, and fails the scenario.
pub const MOST_OUTPUT: usize = 16 << 20;
/// How long a program has to end by itself once it is asked to.
const GRACE: Duration = Duration::from_secs(1);
/// How long output may still be on its way once the command has ended.
const DRAIN: Duration = Duration::from_millis(200);
const FIRST_SAMPLE: Duration = Duration::from_millis(10);
const SLOWEST_SAMPLING: Duration = Duration::from_millis(250);

pub fn shell(line: &str) -> Command {
    let (program, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("/bin/sh", "-c") };
    let mut command = Command::new(program);
    command.args([flag, line]);
    command
}

pub struct Pipe<R> {
    reader: Option<R>,
    pub bytes: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Pipe<R> {
    /// Never returns once the pipe has closed. Nothing is lost if it is cancelled.
    async fn read(&mut self) {
        let Some(reader) = &mut self.reader else { return std::future::pending().await };
        self.bytes.reserve(4096);
        if !matches!(reader.read_buf(&mut self.bytes).await, Ok(1..)) {
            self.reader = None;
        }
        self.bytes.truncate(MOST_OUTPUT + 1);
    }

    pub fn text(&self) -> String {
        super::decoded(&self.bytes)
    }
}

/// Output is read only while one of its methods is awaited. Dropping it ends the whole tree.
pub struct Process {
    tree: Tree,
    stdin: Option<ChildStdin>,
    unsent: Vec<u8>,
    input_ends: bool,
    pub stdout: Pipe<ChildStdout>,
    pub stderr: Pipe<ChildStderr>,
    ending: Option<oneshot::Receiver<io::Result<ResUse>>>,
    ended: Option<ResUse>,
    started: Instant,
    next_sample: Instant,
    sampled_memory: Option<u64>,
    /// A shell that is stopped does not wait for its children, so their time is missing from what it reports.
    cpu_when_stopped: Duration,
}

impl Process {
    pub async fn start(mut command: Command, takes_input: bool) -> io::Result<Self> {
        command.stdin(if takes_input { Stdio::piped() } else { Stdio::null() });
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let (report_start, start) = oneshot::channel();
        let (report_end, ending) = oneshot::channel();
        // tokio's own wait would discard what the process used.
        tokio::task::spawn_blocking(move || match Tree::spawn(&mut command) {
            Ok((tree, mut child)) => {
                drop(report_start.send(Ok((tree, child.stdin.take(), child.stdout.take(), child.stderr.take()))));
                drop(report_end.send(child.wait4()));
            }
            Err(error) => drop(report_start.send(Err(error))),
        });
        let (tree, stdin, stdout, stderr) = start.await.map_err(io::Error::other)??;
        let started = Instant::now();
        Ok(Self {
            tree,
            stdin: stdin.map(ChildStdin::from_std).transpose()?,
            unsent: Vec::new(),
            input_ends: false,
            stdout: Pipe { reader: stdout.map(ChildStdout::from_std).transpose()?, bytes: Vec::new() },
            stderr: Pipe { reader: stderr.map(ChildStderr::from_std).transpose()?, bytes: Vec::new() },
            ending: Some(ending),
            ended: None,
            started,
            next_sample: started + FIRST_SAMPLE,
            sampled_memory: None,
            cpu_when_stopped: Duration::ZERO,
        })
    }

    /// Queued, so that a program that prints before it reads cannot block the runner.
    pub fn send(&mut self, text: &str) {
        self.unsent.extend(text.bytes());
    }

    pub fn end_input(&mut self) {
        self.input_ends = true;
    }

    /// Waits for one thing to happen.
    async fn advance(&mut self) {
        if self.input_ends && self.unsent.is_empty() {
            self.stdin = None;
        }
        let running = self.is_running();
        let write = async {
            let stdin = self.stdin.as_mut().filter(|_| !self.unsent.is_empty())?;
            Some(stdin.write(&self.unsent).await)
        };
        let end = async { Some(self.ending.as_mut()?.await) };
        tokio::select! {
            () = self.stdout.read() => {}
            () = self.stderr.read() => {}
            Some(written) = write => drop(self.unsent.drain(..written.unwrap_or(self.unsent.len()))),
            Some(ended) = end => (self.ending, self.ended) = (None, ended.ok().and_then(Result::ok)),
            () = sleep_until(self.next_sample), if running => self.sample_memory(),
        }
    }

    fn sample_memory(&mut self) {
        self.sampled_memory = self.sampled_memory.max(self.tree.peak_memory());
        self.next_sample = Instant::now() + (self.started.elapsed() / 2).clamp(FIRST_SAMPLE, SLOWEST_SAMPLING);
    }

    pub fn is_running(&self) -> bool {
        self.ending.is_some()
    }

    pub fn overflowed(&self) -> bool {
        self.stdout.bytes.len().max(self.stderr.bytes.len()) > MOST_OUTPUT
    }

    /// Returns when the command itself has ended, or has printed too much. What it started may still run.
    pub async fn exit(&mut self) {
        while self.is_running() && !self.overflowed() {
            self.advance().await;
        }
    }

    /// Where `text` ends in stdout, searching from `from`. `None` if the command ends without printing it.
    pub async fn wait_for(&mut self, text: &str, mut from: usize) -> Option<usize> {
        let finder = memchr::memmem::Finder::new(text);
        let mut drained = false;
        loop {
            if let Some(at) = finder.find(&self.stdout.bytes[from..]) {
                return Some(from + at + text.len());
            }
            from = from.max(self.stdout.bytes.len().saturating_sub(text.len()));
            if drained || self.overflowed() {
                return None;
            } else if self.is_running() {
                self.advance().await;
            } else {
                self.drain().await;
                drained = true;
            }
        }
    }

    /// Reads what has been written already, as on stderr just before something awaited came on stdout.
    pub async fn catch_up(&mut self) {
        let _ = timeout(FIRST_SAMPLE, self.keep_reading()).await;
    }

    /// Keeps reading, for as long as something else is awaited.
    pub async fn keep_reading(&mut self) -> std::convert::Infallible {
        loop {
            self.advance().await;
        }
    }

    /// Whether both pipes closed in time.
    async fn drain(&mut self) -> bool {
        let closed = async {
            while self.stdout.reader.is_some() || self.stderr.reader.is_some() {
                self.advance().await;
            }
        };
        timeout(DRAIN, closed).await.is_ok()
    }

    /// Ends whatever is left of the tree, and reads the last of its output.
    pub async fn stop(&mut self) {
        if self.is_running() {
            self.sample_memory();
            self.cpu_when_stopped = self.tree.cpu();
            self.tree.signal_all(Signal::Terminate).await;
            // The shell ends at once. Its children are done when they have let go of its pipes.
            let _ = timeout(GRACE, async {
                self.exit().await;
                while !self.drain().await {}
            })
            .await;
            self.tree.signal_all(Signal::Kill).await;
            while self.is_running() {
                self.advance().await;
            }
        }
        // A filter that the command left behind, such as `tee`, may still be passing on the last of its output.
        self.drain().await;
        self.tree.kill_group();
        if !self.drain().await {
            self.tree.signal_all(Signal::Kill).await;
            self.drain().await;
        }
    }

    /// The status that a shell would give, where a signal counts as 128 and its number.
    pub fn status(&self) -> Option<u64> {
        self.ended.map(|ended| code(ended.status))
    }

    pub fn cpu(&self) -> Duration {
        self.ended.map_or(Duration::ZERO, |ended| ended.rusage.utime + ended.rusage.stime).max(self.cpu_when_stopped)
    }

    /// On Linux a new process starts with its parent's peak as its own, so a lower peak is known only by sampling.
    /// `None` for a small program that ended before the first sample.
    pub fn peak_memory(&self) -> Option<u64> {
        let reported = self.ended.map(|ended| ended.rusage.maxrss);
        reported.filter(|reported| super::tree::exceeds_own_peak(*reported)).max(self.sampled_memory)
    }
}

fn code(status: ExitStatus) -> u64 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + u64::from(signal.unsigned_abs());
    }
    status.code().map_or(1, |code| code.cast_unsigned().into())
}
