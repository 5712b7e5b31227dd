//! `tests/frozen/format-1` was written by the first release, and every later one must replay it unchanged.
//!
//! `traffic.json` there lists what a client sends and the bytes that it must get back, with `$ROOT` for the project.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::support::*;

fn bytes(message: &Value, project: &Project) -> Vec<u8> {
    match message["base64"].as_str() {
        Some(encoded) => BASE64_STANDARD.decode(encoded).unwrap(),
        None => message["text"].as_str().unwrap().replace("$ROOT", project.root.to_str().unwrap()).into(),
    }
}

pub fn format_1() -> Project {
    let (mut project, frozen) = (Project::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen/format-1"));
    for file in walkdir::WalkDir::new(&frozen).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        project
            .write(file.path().strip_prefix(&frozen).unwrap().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    project.set("CI", "true");
    project
}

#[test]
fn a_project_in_format_1_replays_unchanged() {
    let mut project = format_1();
    project.set("DB_PASSWORD", "this-machines-password");
    let stored = || [project.files("cassettes"), project.files("goldens")];
    let (before, scopes) = (stored(), serde_json::from_str::<Value>(&project.read("traffic.json")).unwrap());
    for (scope, exchanges) in scopes.as_object().unwrap() {
        let run = project.replay(&[&format!("--scope={scope}")]);
        for exchange in exchanges.as_array().unwrap() {
            let text = |field: &str| exchange[field].as_str().unwrap();
            let call = run.call(text("method"), text("path")).header("content-type", text("type"));
            let answer = call.body(bytes(&exchange["request"], &project)).send();
            assert_eq!(exchange["status"], answer.status, "{}", answer.text());
            assert_eq!(answer.body, bytes(&exchange["answer"], &project), "{}", answer.text());
        }
        run.finish().passes();
    }
    project.cli(&["test"]).passes();
    project.cli(&["check"]).passes();
    assert_eq!(stored(), before);
}
