//! The Rust library, as another crate's tests use it.

use dubtape::{Options, Scope};
use serde_json::json;

use crate::support::*;

fn options(project: &Project, mode: &str) -> Options {
    let variables = [
        ("CI", ""),
        ("DUBTAPE_MODE", mode),
        ("OPENAI_BASE_URL", &project.upstreams["openai"]),
        ("OPENAI_API_KEY", "a-key-for-the-fake-provider"),
    ];
    variables
        .into_iter()
        .fold(Options::default().folder(&project.root), |options, (name, value)| options.env(name, value))
}

fn chat(scope: &Scope, text: &str) -> Answer {
    let call = Call::new("POST", &format!("{}/chat/completions", scope.base_url("openai")));
    call.header("authorization", &format!("Bearer {}", scope.api_key("openai"))).json(&ask(text)).send()
}

#[tokio::test]
async fn a_test_records_then_replays_and_checks_its_transcript_with_insta() -> Result<(), dubtape::Error> {
    let project = Project::new();
    project.provider.will([says("Paris.")]);
    let scope = options(&project, "auto").open("capital")?;
    assert_eq!(scope.api_key("openai"), "a-key-for-the-fake-provider");
    chat(&scope, "What is the capital of France?");
    let recorded = scope.into_transcript()?;

    let scope = options(&project, "replay").open("capital")?;
    assert_ne!(scope.api_key("openai"), "a-key-for-the-fake-provider");
    assert_eq!(chat(&scope, "What is the capital of France?").said(), "Paris.");
    let replayed = scope.into_transcript()?;
    assert_eq!(replayed, recorded);
    insta::assert_snapshot!(replayed, @"
    # conversation with https://api.openai.com/v1/chat/completions
    settings
      model: m
    user
      | What is the capital of France?
    answer
      | Paris.
    ");
    assert_eq!((project.provider.seen().len(), project.files("goldens").len()), (1, 0));
    Ok(())
}

#[test]
fn closing_checks_the_golden() {
    let project = Project::new();
    project.provider.answers(|_| says("ok"));
    let close = |question| {
        let scope = options(&project, "auto").open("case").unwrap();
        chat(&scope, question);
        scope.close()
    };
    close("Hello").unwrap();
    close("Hello").unwrap();
    let error = format!("{:?}", close("Goodbye").unwrap_err());
    assert!(error.contains("Hello") && error.contains("Goodbye") && error.lines().count() > 3, "{error}");
    assert!(project.read("goldens/case.snap.new").contains("Goodbye"));
}

#[test]
#[should_panic(expected = "1 missed")]
fn a_miss_fails_a_test_that_forgets_to_close_its_scope() {
    let project = Project::new();
    chat(&options(&project, "replay").open("case").unwrap(), "Hello");
}

#[test]
fn a_scope_takes_a_script_and_wires_a_subprocess() {
    let project = Project::new();
    let scripted = options(&project, "replay").script(json!([{ "text": "Done." }]));
    let scope = scripted.faults(json!([{ "call": 1, "status": 500 }])).open("case").unwrap();
    assert_eq!((chat(&scope, "Go").status, chat(&scope, "Go").said()), (500, "Done.".into()));
    let mut shell = std::process::Command::new("sh");
    let output = scope.wire(shell.args(["-c", "echo $OPENAI_BASE_URL"])).output().unwrap();
    Output::from(output).prints(&scope.base_url("openai"));
    scope.close().unwrap();
}
