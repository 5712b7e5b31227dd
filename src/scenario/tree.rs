//! A command's process tree. This is the one place where systems differ.
//!
//! The command leads a process group. On Linux, `/proc` also finds the descendants that have left that group, by their
//! parent or by a variable that they inherit. It is in memory, so reading a few of its files does not block.

use std::io;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

const MARK: &str = "DUBTAPE_PROCESS";

#[derive(Debug, Clone, Copy)]
pub enum Signal {
    Terminate,
    Kill,
}

pub struct Tree {
    /// `None` once the group has been killed, after which its id may become another's.
    leader: Option<u32>,
    mark: String,
}

impl Tree {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let mark = format!("{}-{}", std::process::id(), STARTED.fetch_add(1, Ordering::Relaxed));
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        let child = command.env(MARK, &mark).spawn()?;
        Ok((Self { leader: Some(child.id()), mark }, child))
    }

    pub fn kill_group(&mut self) {
        if let Some(leader) = self.leader.take() {
            send(Target::Group(leader), Signal::Kill);
        }
    }

    /// Reads every process's environment, so it is kept for a tree that did not end by itself.
    pub async fn signal_all(&self, signal: Signal) {
        let (leader, mark) = (self.leader, format!("{MARK}={}", self.mark));
        let signal_all = move || {
            let mut members = leader.map(family).unwrap_or_default();
            members.extend(marked(&mark));
            members.sort_unstable();
            members.dedup();
            // A second SIGTERM makes many servers abandon their orderly shutdown.
            members.retain(|member| leader.is_none_or(|group| stat(*member, 5..=5) != [u64::from(group)]));
            let targets = leader.map(Target::Group).into_iter().chain(members.into_iter().map(Target::Process));
            targets.for_each(|target| send(target, signal));
        };
        drop(tokio::task::spawn_blocking(signal_all).await);
    }

    /// The highest peak among the processes that are alive now.
    pub fn peak_memory(&self) -> Option<u64> {
        family(self.leader?).into_iter().filter_map(peak_of).max()
    }

    /// The time that the living processes have used, with that of the children they have waited for.
    pub fn cpu(&self) -> Duration {
        const TICK_MILLIS: u64 = 10;
        let members = self.leader.map(family).unwrap_or_default().into_iter();
        Duration::from_millis(TICK_MILLIS * members.flat_map(|member| stat(member, 14..=17)).sum::<u64>())
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.kill_group();
    }
}

/// Whether a child's peak is more than it can have inherited from this process.
pub fn exceeds_own_peak(peak: u64) -> bool {
    /// The kernel's counters are approximate.
    const SLACK: u64 = 2 << 20;
    static KNOWN: AtomicU64 = AtomicU64::new(0);
    if peak > KNOWN.load(Ordering::Relaxed) {
        KNOWN.fetch_max(peak_of(std::process::id()).map_or(0, |own| own + SLACK), Ordering::Relaxed);
    }
    peak > KNOWN.load(Ordering::Relaxed)
}

fn peak_of(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}

/// Fields of `/proc/PID/stat`, numbered as in its manual.
fn stat(process: u32, fields: std::ops::RangeInclusive<usize>) -> Vec<u64> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    let after_name = (3..).zip(stat.rsplit_once(')').unwrap_or_default().1.split_whitespace());
    after_name.filter(|(number, _)| fields.contains(number)).filter_map(|(_, field)| field.parse().ok()).collect()
}

/// `leader` and its living descendants.
fn family(leader: u32) -> Vec<u32> {
    let (mut members, mut seen) = (vec![leader], 0);
    while let Some(parent) = members.get(seen) {
        for thread in std::fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten() {
            let children = std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            members.extend(children.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
        }
        seen += 1;
    }
    members
}

fn marked(mark: &str) -> Vec<u32> {
    let has_mark = |process: &u32| {
        let environment = std::fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
        environment.split(|byte| *byte == 0).any(|variable| variable == mark.as_bytes())
    };
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(has_mark).collect()
}

enum Target {
    Group(u32),
    Process(u32),
}

/// A process that has gone already is no failure.
#[cfg(unix)]
fn send(target: Target, signal: Signal) {
    use nix::sys::signal::{SIGKILL, SIGTERM, kill, killpg};
    let pid = |id: u32| nix::unistd::Pid::from_raw(id.cast_signed());
    let signal = if matches!(signal, Signal::Kill) { SIGKILL } else { SIGTERM };
    let _ = match target {
        Target::Group(leader) => killpg(pid(leader), signal),
        Target::Process(process) => kill(pid(process), signal),
    };
}

#[cfg(windows)]
fn send(target: Target, _signal: Signal) {
    if let Target::Process(process) = target {
        drop(Command::new("taskkill").args(["/T", "/F", "/PID", &process.to_string()]).output());
    }
}
