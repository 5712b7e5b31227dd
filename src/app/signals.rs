//! Requests to stop, and how they reach a wrapped command. All that differs between platforms is here.

pub use platform::{Signals, Wrapped, exit_status};

#[cfg(unix)]
mod platform {
    use std::io;
    use std::os::fd::AsFd;
    use std::os::unix::process::ExitStatusExt;

    use nix::sys::signal::{Signal, kill, killpg};
    use nix::unistd::{Pid, getpgrp, tcgetpgrp};
    use tokio::process::{Child, Command};
    use tokio::signal::unix::{self, SignalKind};

    /// From its making on, Ctrl-C, SIGTERM and SIGHUP no longer end this process.
    pub struct Signals([unix::Signal; 3]);

    impl Signals {
        pub fn catch() -> io::Result<Self> {
            let [interrupt, terminate, hangup] =
                [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
            Ok(Self([unix::signal(interrupt)?, unix::signal(terminate)?, unix::signal(hangup)?]))
        }

        pub async fn next(&mut self) -> Signal {
            let [interrupt, terminate, hangup] = &mut self.0;
            tokio::select! {
                _ = interrupt.recv() => Signal::SIGINT,
                _ = terminate.recv() => Signal::SIGTERM,
                _ = hangup.recv() => Signal::SIGHUP,
            }
        }
    }

    /// The status with which a shell says that `signal` ended a command.
    pub fn exit_status(signal: Signal) -> u8 {
        128 + signal as u8
    }

    pub struct Wrapped {
        child: Child,
        own_group: bool,
    }

    impl Wrapped {
        /// At a terminal the command stays in our process group, where it can read and gets Ctrl-C by itself.
        /// Elsewhere it gets a group of its own if it `may_lead` one, so that a signal reaches its children too.
        pub fn spawn(command: &mut Command, may_lead: bool) -> io::Result<Self> {
            let own_group = may_lead && std::fs::File::open("/dev/tty").is_err();
            if own_group {
                command.process_group(0);
            }
            Ok(Self { child: command.spawn()?, own_group })
        }

        /// The exit status as a shell would give it.
        pub async fn wait(&mut self) -> io::Result<u8> {
            let status = self.child.wait().await?;
            Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
        }

        pub fn pass_on(&self, signal: Signal) {
            let Some(pid) = self.child.id().map(|id| Pid::from_raw(id as i32)) else { return };
            let streams = (io::stdin(), io::stdout(), io::stderr());
            let typed =
                [streams.0.as_fd(), streams.1.as_fd(), streams.2.as_fd()].map(tcgetpgrp).contains(&Ok(getpgrp()));
            // It may have ended since. A second Ctrl-C means "stop at once" to many programs, so none is added.
            let _ = match signal {
                _ if self.own_group => killpg(pid, signal),
                Signal::SIGINT if typed => Ok(()),
                _ => kill(pid, signal),
            };
        }
    }
}

#[cfg(windows)]
mod platform {
    use std::io;

    use tokio::process::{Child, Command};
    use tokio::signal::windows::{CtrlC, ctrl_c};

    pub struct Signal;

    pub struct Signals(CtrlC);

    impl Signals {
        pub fn catch() -> io::Result<Self> {
            ctrl_c().map(Self)
        }

        pub async fn next(&mut self) -> Signal {
            self.0.recv().await;
            Signal
        }
    }

    pub fn exit_status(_signal: Signal) -> u8 {
        130
    }

    pub struct Wrapped(Child);

    impl Wrapped {
        pub fn spawn(command: &mut Command, _may_lead: bool) -> io::Result<Self> {
            command.spawn().map(Self)
        }

        pub async fn wait(&mut self) -> io::Result<u8> {
            Ok(self.0.wait().await?.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
        }

        /// The console gives Ctrl-C to every process that is attached to it.
        pub fn pass_on(&self, _signal: Signal) {}
    }
}
