//! What providers say in headers, and the failures that they report with a status that hides them.

use serde_json::json;

use crate::support::*;

#[test]
fn a_header_that_changes_the_answer_is_in_the_key() {
    let headers = [
        ("ai-language-model-id", "openai/gpt-5", "anthropic/claude-opus-5"),
        ("ai-language-model-streaming", "false", "true"),
        ("ai-model-id", "openai/text-embedding-3-small", "openai/text-embedding-3-large"),
        ("api-revision", "2026-05-07", "2026-05-20"),
        ("azureml-model-deployment", "blue", "green"),
        ("x-portkey-provider", "groq", "cerebras"),
        ("x-amzn-sagemaker-target-model", "a.tar.gz", "b.tar.gz"),
        ("if-modified-since", "Fri, 01 May 2020 00:00:00 GMT", "Sat, 02 May 2020 00:00:00 GMT"),
        ("accept", "audio/mpeg", "audio/wav"),
    ];
    let project = Project::new();
    project.provider.answers(|_| says("A"));
    let send = |run: &Run, name, value| run.call("POST", CHAT).header(name, value).json(&ask("hi")).send();
    let run = project.run(&[]);
    headers.iter().for_each(|(name, recorded, _)| drop(send(&run, name, recorded)));
    run.finish().passes();

    let run = project.replay(&[]);
    for (name, recorded, other) in &headers {
        assert_eq!([recorded, other].map(|value| send(&run, name, value).is_miss()), [false, true], "{name}");
    }
    run.finish().exits(1);
}

#[test]
fn a_label_for_logs_or_an_sdks_usual_accept_is_not_in_the_key() {
    let project = Project::new();
    project.provider.will([says("A")]);
    let run = project.run(&[]);
    run.post(CHAT, &ask("hi"));
    run.finish().passes();

    let run = project.replay(&[]);
    for (name, value) in [
        ("x-amzn-bedrock-request-metadata", r#"{"run":"7"}"#),
        ("accept", "Application/JSON; charset=utf-8"),
        ("accept", "text/html, image/gif, */*; q=.2"),
        ("accept", "text/event-stream"),
    ] {
        assert_eq!(run.call("POST", CHAT).header(name, value).json(&ask("hi")).send().said(), "A", "{value}");
    }
    run.finish().passes();
}

#[test]
fn a_gateways_config_is_matched_without_the_keys_in_it() {
    let project = Project::new();
    project.provider.will([says("A")]);
    let send = |run: &Run, provider: &str, key: &str| {
        let config = json!({ "targets": [{ "provider": provider, "api_key": key }] }).to_string();
        run.call("POST", CHAT).header("x-portkey-config", &config).json(&ask("hi")).send()
    };
    let run = project.run(&[]);
    send(&run, "mistral", "first-canary-value");
    run.finish().passes();
    assert!(project.files("cassettes").values().all(|text| !text.contains("canary")));

    let run = project.replay(&[]);
    assert_eq!(send(&run, "mistral", "second-canary-value").said(), "A");
    assert!(send(&run, "cohere", "second-canary-value").is_miss());
    run.finish().exits(1);
}

#[test]
fn a_header_that_an_sdk_returns_as_a_field_is_replayed() {
    let names = ["x-amz-bedrock-agent-session-id", "x-amzn-sagemaker-new-session-id", "last-modified"];
    let project = Project::new();
    project.provider.will([names.iter().fold(says("A"), |reply, name| reply.header(name, "kept"))]);
    for run in [Project::run, Project::replay] {
        let run = run(&project, &[]);
        let answer = run.post(CHAT, &ask("hi"));
        assert_eq!(names.map(|name| answer.headers[name].as_str()), ["kept"; 3]);
        run.finish().passes();
    }
}
