//! The control API, as a test runner's plugin uses it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::*;

const CHAT: &str = "/openai/v1/chat/completions";

fn tell(run: &Run, path: &str, body: Value) -> Value {
    let answer = run.post(&format!("/_dubtape/{path}"), &body);
    assert_eq!(answer.status, 200, "{}", answer.text());
    answer.json()
}

fn about(scope: &Value, action: &str) -> String {
    format!("scopes/{}/{action}", scope["token"].as_str().unwrap())
}

fn close(run: &Run, scope: &Value, succeeded: bool) -> Value {
    tell(run, &about(scope, "close"), json!({ "succeeded": succeeded }))
}

/// A chat request to a scope's or a lane's URL.
fn chat(to: &Value, text: &str) -> Call {
    Call::new("POST", &format!("{}{CHAT}", to["url"].as_str().unwrap())).json(&ask(text))
}

/// Runs a scope named `case` that asks these questions, and returns its verdict.
fn case(run: &Run, questions: &[&str], succeeded: bool) -> Value {
    let scope = tell(run, "scopes", json!({ "name": "case" }));
    for question in questions {
        chat(&scope, question).send();
    }
    close(run, &scope, succeeded)
}

#[test]
fn a_lane_leads_to_its_newest_open_scope_and_else_to_default() {
    let project = Project::new();
    project.provider.answers(|_| says("ok"));
    let run = project.run(&[]);
    let lane = tell(&run, "lanes", json!({}));
    assert_eq!(lane["env"]["DUBTAPE_URL"], lane["url"]);
    let [test, fixture] =
        ["test", "fixture"].map(|name| tell(&run, "scopes", json!({ "name": name, "lane": lane["token"] })));
    chat(&lane, "for the fixture").send();
    chat(&lane, "by its header").header("dubtape-scope", test["token"].as_str().unwrap()).send();
    close(&run, &fixture, true);
    chat(&lane, "for the test").send();
    close(&run, &test, true);
    chat(&lane, "for nobody").send();
    run.finish().passes();

    let (test, fixture) = (project.read("goldens/test.snap"), project.read("goldens/fixture.snap"));
    assert!(test.contains("for the test") && test.contains("by its header") && !test.contains("fixture"), "{test}");
    assert!(fixture.contains("for the fixture") && !fixture.contains("header"), "{fixture}");
    assert_eq!(project.files("cassettes/default").len(), 1);
}

#[test]
fn a_test_without_calls_has_no_golden_unless_it_had_one() {
    let project = Project::new();
    project.provider.answers(|_| says("ok"));
    let run = project.run(&[]);
    assert_eq!(case(&run, &[], true)["golden"], "none");
    assert!(project.files("goldens").is_empty());
    assert_eq!(case(&run, &["Hello"], true)["golden"], "written");
    let verdict = case(&run, &[], true);
    assert_eq!((&verdict["status"], &verdict["golden"]), (&json!(1), &json!("changed")));
    assert!(verdict["summary"].as_str().unwrap().contains("Hello"), "{verdict}");
    run.finish().exits(1);
}

#[test]
fn a_test_that_failed_or_was_skipped_replaces_nothing() {
    let project = Project::new();
    project.provider.will([says("first"), says("second")]);
    let run = project.run(&[]);
    case(&run, &["Hello"], true);
    run.finish().passes();
    let before = (project.files("cassettes"), project.files("goldens"));

    let run = project.run(&["--mode=record"]);
    assert_eq!(case(&run, &[], false)["status"], 0);
    assert_eq!(case(&run, &["Hello"], false)["counts"]["discarded"], 1);
    run.finish().passes();
    assert_eq!((project.files("cassettes"), project.files("goldens")), before);
}

#[test]
fn a_miss_is_in_the_verdict_and_fails_the_run_even_if_that_is_ignored() {
    let project = Project::new();
    let run = project.replay(&[]);
    let verdict = case(&run, &["Hello"], true);
    assert_eq!((&verdict["status"], &verdict["counts"]["missed"]), (&json!(1), &json!(1)));
    assert!(!verdict["summary"].as_str().unwrap().contains('\x1b'));
    run.finish().exits(1);
}

#[test]
fn workers_that_share_a_fixture_all_get_the_answers_that_one_of_them_recorded() {
    let project = Project::new();
    project.provider.will(["one", "two", "three", "four"].map(says));
    for (mode, expected) in [("--mode=auto", ["one", "two"]), ("--mode=record", ["three", "four"])] {
        let run = project.run(&[mode]);
        let scopes = [(); 4].map(|()| tell(&run, "scopes", json!({ "name": "fixture", "shared": true })));
        std::thread::scope(|threads| {
            for scope in &scopes[..3] {
                threads.spawn(|| {
                    assert_eq!([(); 2].map(|()| chat(scope, "Name a number").send().said()), expected);
                    close(&run, scope, true);
                });
            }
        });
        assert_eq!(close(&run, &scopes[3], true)["status"], 0, "a worker may leave the calls to another");
        run.finish();
    }
    assert_eq!(project.provider.seen().len(), 4);
}

#[test]
fn calls_are_listed_as_conversations_and_can_be_scripted() {
    let project = Project::new();
    let run = project.replay(&[]);
    let scope = tell(&run, "scopes", json!({ "name": "case", "faults": [{ "call": 1, "status": 429 }] }));
    assert_eq!(chat(&scope, "Hello").send().status, 429);
    let turn = json!({ "text": "Looking.", "tool": "lookup", "args": { "id": "007" } });
    let keys = &tell(&run, &about(&scope, "script"), json!({ "script": [turn] }))["keys"];
    assert!(keys["ANTHROPIC_API_KEY"].is_string());
    let messages = json!([{ "role": "user", "content": format!("Read {}", project.root.display()) }]);
    let body =
        json!({ "model": "claude", "max_tokens": 9, "stream": true, "system": "Be brief.", "messages": messages });
    Call::new("POST", &format!("{}/anthropic/v1/messages", scope["url"].as_str().unwrap())).json(&body).send();

    let calls = &run.get(&format!("/_dubtape/{}", about(&scope, "calls"))).json()["calls"];
    assert_eq!((&calls[0]["status"], &calls[0]["messages"][0]["text"]), (&json!(429), &json!("Hello")));
    assert_eq!((&calls[1]["model"], &calls[1]["system"]), (&json!("claude"), &json!("Be brief.")));
    assert_eq!(calls[1]["messages"][0]["text"], messages[0]["content"]);
    assert_eq!(calls[1]["answer"]["text"], "Looking.");
    assert_eq!(calls[1]["answer"]["tool_calls"], json!([{ "name": "lookup", "arguments": { "id": "007" } }]));
    assert_eq!(close(&run, &scope, true)["status"], 0);
    run.finish().passes();
}

#[test]
fn a_bad_request_is_refused_by_its_cause() {
    let project = Project::new();
    let run = project.run(&[]);
    let lane = tell(&run, "lanes", json!({}));
    let taken = tell(&run, "scopes", json!({ "name": "taken", "lane": lane["token"] }));
    for (path, body, status, cause) in [
        ("scopes", json!({ "name": "taken" }), 409, "open already"),
        ("scopes", json!({ "name": "taken", "shared": true }), 409, "open already"),
        ("scopes", json!({ "name": "default" }), 400, "always open"),
        ("scopes", json!({ "name": " " }), 400, "cannot be empty"),
        ("scopes", json!({ "nme": "a" }), 400, "unknown field `nme`"),
        ("scopes", json!({ "name": "a", "lane": "none" }), 404, "no lane"),
        ("scopes", json!({ "name": "a", "script": [{ "txt": "a" }] }), 400, "txt"),
        ("scopes", json!({ "name": "a", "faults": [{ "call": 0, "status": 500 }] }), 400, "counts from 1"),
        (&about(&lane, "close"), json!({ "succeeded": true }), 404, "no open scope"),
    ] {
        let answer = run.post(&format!("/_dubtape/{path}"), &body);
        assert!(
            answer.status == status && answer.text().contains(cause),
            "{body}: {} {}",
            answer.status,
            answer.text()
        );
    }
    assert_eq!(close(&run, &taken, true)["status"], 0);
    run.finish().passes();
}

#[test]
fn a_run_is_whole_only_if_every_worker_says_so() {
    let project = Project::new();
    let run = project.run(&[]);
    let heard = [true, false, true].map(|whole| tell(&run, "run", json!({ "whole": whole }))["whole"].clone());
    assert_eq!(heard, [true, false, false]);
}

fn attach(project: &Project) -> (Child, String) {
    let mut command = project.command(&["serve", "--attached=runner"]);
    let mut proxy = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(proxy.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (proxy, url)
}

#[test]
fn an_attached_proxy_ends_with_its_runner() {
    let mut project = Project::new();
    project.set("CI", "true");
    let (mut proxy, _) = attach(&project);
    let mut held_open = proxy.stdin.take().unwrap();
    writeln!(held_open).unwrap();
    Output::from(proxy.wait_with_output().unwrap()).passes();

    let (proxy, url) = attach(&project);
    assert!(chat(&json!({ "url": url }), "Hello").send().is_miss());
    // This closes its stdin, as the system does when a runner is killed.
    Output::from(proxy.wait_with_output().unwrap()).exits(1).says("1 missed");
}

#[test]
fn only_the_runner_that_started_a_proxy_gets_the_keys_of_the_env_file() {
    const KEY: &str = "a-key-from-the-env-file";
    let project = Project::new();
    project.write(".env", format!("OPENAI_API_KEY={KEY}\n"));
    let (proxy, url) = attach(&project);
    let lane = |url: &str| Call::new("POST", &format!("{url}/_dubtape/lanes")).send();
    assert_eq!(lane(&url).json()["env"]["OPENAI_API_KEY"], KEY);
    assert_eq!(lane(url.split_once("/_s/").unwrap().0).status, 401);
    Output::from(proxy.wait_with_output().unwrap()).passes();

    let run = project.run(&[]);
    assert!(!tell(&run, "lanes", json!({})).to_string().contains(KEY));
}
