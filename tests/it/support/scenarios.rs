//! Scenario files in a scratch project, with the example agent as the program under test.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use super::{Output, Project};

/// Built as the worked suite builds it, since cargo builds examples only for some of its test commands.
static AGENT: LazyLock<PathBuf> = LazyLock::new(|| {
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/agent/main.rs");
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-name=agent", source, "--out-dir"]).arg(scratch.path());
    Output::from(rustc.output().unwrap()).passes();
    // Renamed into place, so that a second test process never runs half a file.
    let agent = Path::new(env!("CARGO_TARGET_TMPDIR")).join("agent");
    std::fs::rename(scratch.path().join("agent"), &agent).unwrap();
    agent
});

impl Project {
    /// A project in which `$AGENT` is the example agent. Kept workspaces go when it does.
    pub fn with_agent() -> Self {
        let mut project = Self::new();
        project.set("AGENT", AGENT.to_str().unwrap());
        let temp = project.home.with_file_name("temp");
        std::fs::create_dir(&temp).unwrap();
        project.set("TMPDIR", temp.to_str().unwrap());
        project
    }

    /// `yaml` may be indented as a whole after its first line break.
    pub fn scenario(&self, name: &str, yaml: &str) {
        let yaml = yaml.trim_start_matches('\n');
        let indent = &yaml[..yaml.len() - yaml.trim_start().len()];
        let lines: Vec<&str> = yaml.lines().map(|line| line.strip_prefix(indent).unwrap_or(line)).collect();
        self.write(&format!("scenarios/{name}.yaml"), lines.join("\n"));
    }

    /// `dubtape test`, with the fake provider as the upstream.
    pub fn test(&self, args: &[&str]) -> Output {
        self.command(&["test"]).args(self.upstream_flags()).args(args).output().unwrap().into()
    }

    /// The JSON report of a run that exits with `status`.
    #[track_caller]
    pub fn report(&self, args: &[&str], status: i32) -> Value {
        serde_json::from_str(&self.test(&[args, &["--json=-"]].concat()).exits(status).stdout).unwrap()
    }
}
