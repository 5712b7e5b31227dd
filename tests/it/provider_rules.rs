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

#[test]
fn a_limit_or_an_account_error_is_not_stored_whatever_its_status() {
    let aws = |kind| Reply::json(&json!({ "message": "no" })).status(400).header("x-amzn-errortype", kind);
    for (reply, stored) in [
        (aws("ValidationException:http://internal.example/"), 1),
        (aws("ServiceQuotaExceededException:http://internal.example/"), 0),
        (aws("ThrottlingException"), 0),
        (Reply::json(&json!({ "error": { "code": "rate_limit_exceeded" } })).status(413), 0),
        (fails(400, "try later").header("x-should-retry", "true"), 0),
        (fails(400, "Operation not allowed"), 0),
        (fails(400, "Budget has been exceeded! Current cost: 11, Max budget: 10"), 0),
        (fails(400, "You're out of extra usage."), 0),
        (fails(404, "Model use case details have not been submitted for this account."), 0),
    ] {
        let project = Project::new();
        project.provider.will([reply]);
        let run = project.run(&[]);
        let body = run.post(CHAT, &ask("hi")).text();
        run.finish().exits(1 - stored);
        assert_eq!(project.files("cassettes").len(), stored as usize, "{body}");
    }
}

#[test]
fn an_aws_exception_frame_is_not_stored_in_any_api() {
    let frames = ":event-type: chunk\n:message-type: event\ndata: {}\n\n\
        :exception-type: throttlingException\n:message-type: exception\ndata: {\"message\":\"slow down\"}\n\n";
    let project = Project::new();
    project.provider.will([Reply::new(dubtape::internal::event_stream(frames).unwrap())]);
    let run = project.run(&[]);
    run.post("/openai/v1/agents/a/agentAliases/b/sessions/c/text", &json!({ "inputText": "hi" }));
    run.finish().exits(1).says("inside the answer: slow down");
    assert_eq!(project.files("cassettes").len(), 0);
}

#[test]
fn a_secret_is_taken_out_of_each_field_that_is_streamed_in_pieces() {
    let shapes: [fn(&str) -> serde_json::Value; 3] = [
        |piece| json!({ "delta": { "content": [{ "index": 0, "text": { "value": piece } }] } }),
        |piece| json!({ "results": [{ "generated_text": piece }] }),
        |piece| json!({ "command_index": 0, "delta": { "stdout": piece } }),
    ];
    for shape in shapes {
        let mut project = Project::new();
        project.set("DB_PASSWORD", "canary-split-in-two");
        project
            .provider
            .will([Reply::stream(["canary-spl", "it-in-two"].map(|piece| format!("data: {}\n\n", shape(piece))))]);
        let run = project.run(&[]);
        run.post("/openai/v1/threads/runs", &json!({ "stream": true }));
        run.finish().passes();
        let stored: String = project.files("cassettes").into_values().collect();
        assert!(stored.contains("secret") && !stored.contains("canary"), "{stored}");
    }
}

#[test]
fn a_key_as_long_as_an_image_is_still_a_secret() {
    let project = Project::new();
    project.provider.will([says("A")]);
    let run = project.run(&[]);
    run.post(CHAT, &ask(&format!("bedrock-api-key-{}", "Q2FuYXJ5".repeat(200))));
    run.finish().passes();
    assert!(project.files("cassettes").values().all(|text| !text.contains("Q2FuYXJ5")));
}
