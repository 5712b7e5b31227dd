//! The inside of `dubtape run`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::{Answer, Call, Output, Provider};

pub struct Run {
    /// The wrapped command's environment.
    pub env: BTreeMap<String, String>,
    pub process: Child,
    log: File,
    /// A provider that must get no connection beyond this count.
    offline: Option<(usize, Provider)>,
}

impl Run {
    /// `command` is `dubtape run` with its flags.
    pub fn start(command: &mut Command, offline: Option<Provider>) -> Self {
        let offline = offline.map(|provider| (provider.connections(), provider));
        let log = tempfile::tempfile().unwrap();
        command.args(["--", "sh", "-c", "env; echo END-OF-ENV; read status; exit ${status:-0}"]);
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone().unwrap()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let pair = |line: String| line.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
        let env = lines.take_while(|line| line != "END-OF-ENV").filter_map(pair).collect();
        let mut run = Self { env, process, log, offline };
        assert!(run.env.contains_key("DUBTAPE_URL"), "run did not start:\n{}", run.wait().stderr);
        run
    }

    /// A request to `$DUBTAPE_URL` + `path`, to add headers or a body to.
    pub fn call(&self, method: &str, path: &str) -> Call {
        Call::new(method, &format!("{}{path}", self.env["DUBTAPE_URL"]))
    }

    pub fn post(&self, path: &str, body: &Value) -> Answer {
        self.call("POST", path).json(body).send()
    }

    pub fn get(&self, path: &str) -> Answer {
        self.call("GET", path).send()
    }

    /// Lets the wrapped command succeed.
    pub fn finish(self) -> Output {
        self.exit(0)
    }

    pub fn exit(mut self, status: u8) -> Output {
        let _ = writeln!(self.process.stdin.as_ref().unwrap(), "{status}");
        self.wait()
    }

    /// Waits for dubtape to end, without telling the wrapped command to.
    pub fn wait(&mut self) -> Output {
        let _held_open = self.process.stdin.take();
        let status = self.process.wait().unwrap().code().unwrap_or(-1);
        let mut stderr = String::new();
        self.log.rewind().unwrap();
        self.log.read_to_string(&mut stderr).unwrap();
        if let Some((before, provider)) = &self.offline {
            assert_eq!(provider.connections(), *before, "replay connected to the provider:\n{stderr}");
        }
        Output { status, stdout: String::new(), stderr }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
