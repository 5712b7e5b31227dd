//! The manual's commands run, and its links lead somewhere.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use regex::Regex;
use serde_json::json;

use crate::support::*;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.chain([root.join("README.md")]).map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_link_has_its_page_and_heading() {
    let link = Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
    let anchor = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    let mut broken = Vec::new();
    for (path, text) in pages() {
        for found in link.captures_iter(&text) {
            let page = if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            let target = std::fs::read_to_string(&page).unwrap_or_default();
            let has = |wanted: regex::Match| {
                target.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            broken.extend(
                (!page.exists() || !found.get(2).is_none_or(has)).then(|| format!("{}: {}", path.display(), &found[0])),
            );
        }
    }
    assert_eq!(broken, [""; 0]);
}

/// A committed project with all that the manual's examples name, and a golden that waits to be accepted.
fn example_project() -> Project {
    let mut project = Project::new();
    project.provider.answers(|_| says("Done."));
    project.set("OPENAI_API_KEY", "a-key");
    project.set("OPENAI_BASE_URL", &format!("{}/v1", project.provider.url));
    project.write("dubtape.toml", "[prices.m]\ninput = 1\noutput = 1\n[prices.gpt-5-mini]\ninput = 1\noutput = 1\n");
    project.write("scenarios/login.yaml", "run: 'true'\ntags: [billing, smoke]\n");
    project.write("turns.yaml", "script: [{text: Done.}]\n");
    let request =
        json!({ "method": "POST", "uri": "https://api.openai.com/v1/chat/completions", "body": ask("hi").to_string() });
    let response = json!({ "status": { "code": 200 }, "body": { "string": completion("Done.").to_string() } });
    let cassette = json!({ "version": 1, "interactions": [{ "request": request, "response": response }] }).to_string();
    for file in
        ["refund.yaml", "tests/cassettes/test_shop/test_refund.yaml", "spec/cassettes/refund.yml", "checkout.har"]
    {
        project.write(file, &cassette);
    }
    project.write("tests/test_shop.py", "def test_refund(): pass\n");
    project.write("tests.txt", "tests/test_shop.py::test_refund\n");
    project.write(".pytest_cache/v/cache/nodeids", "[\"tests/test_shop.py::test_refund\"]");
    project.cli(&["import", "--scope=gone", "refund.yaml"]).passes();
    project.write("scenarios/gone.yaml", "run: 'true'\n");
    project.cli(&["test"]).passes();
    std::fs::remove_file(project.root.join("scenarios/gone.yaml")).unwrap();
    for question in ["old", "new"] {
        project.commit();
        let run = project.run(&["--scope=refund"]);
        run.post(CHAT, &ask(question));
        run.finish();
    }
    let bin = project.home.join("bin");
    std::fs::create_dir_all(project.home.join(".local/share/bash-completion/completions")).unwrap();
    std::fs::create_dir(&bin).unwrap();
    symlink(env!("CARGO_BIN_EXE_dubtape"), bin.join("dubtape")).unwrap();
    for program in ["python", "pytest", "npm", "npx", "codex", "claude"] {
        std::fs::write(bin.join(program), "#!/bin/sh\n").unwrap();
        std::fs::set_permissions(bin.join(program), std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", bin.display(), project.env["PATH"]);
    project.set("PATH", &path);
    project
}

/// The user's own programs are stand-ins that make no call, so a command may have a finding, but never an error.
#[test]
fn every_dubtape_command_in_the_manual_runs() {
    let mut commands = std::collections::BTreeSet::new();
    for (_, text) in pages() {
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().replace("\\\n", ""));
        let lines: Vec<String> = blocks
            .flat_map(|block| {
                block.lines().map(|line| line.split(" #").next().unwrap().trim().to_owned()).collect::<Vec<_>>()
            })
            .collect();
        // Brackets mark a synopsis, `review` has a test in a terminal, and no test listens beyond loopback.
        commands.extend(lines.into_iter().filter(|line| {
            line.starts_with("dubtape ") && !["[", "review", "--listen"].iter().any(|mark| line.contains(mark))
        }));
    }
    assert!(commands.len() > 15);
    let (mut failed, port) = (Vec::new(), Regex::new(r"--port \d+").unwrap());
    let project = example_project();
    project.save();
    for command in commands {
        project.restore();
        let mut shell = Command::new("sh");
        shell.args(["-c", &port.replace(command.trim_end_matches('&'), "--port 0")]);
        shell.current_dir(&project.root).env_clear().envs(&project.env).stdin(Stdio::null());
        if command.starts_with("dubtape serve") {
            let mut server = shell.process_group(0).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
            let listens = BufReader::new(server.stderr.take().unwrap())
                .lines()
                .any(|line| line.unwrap().contains("listening on"));
            let _ = nix::sys::signal::killpg(
                nix::unistd::Pid::from_raw(server.id().cast_signed()),
                nix::sys::signal::SIGKILL,
            );
            server.wait().unwrap();
            failed.extend((!listens).then_some(command));
        } else {
            let output = Output::from(shell.output().unwrap());
            failed.extend((output.status > 1).then(|| format!("{command}: {}", output.stderr)));
        }
    }
    assert_eq!(failed, [""; 0]);
}
