//! What `run` reads from the project and the environment, and what its command gets.

use serde_json::json;

use crate::support::*;

fn with_an_openai_cassette() -> Project {
    let project = Project::new();
    project.provider.will([says("A")]);
    let run = project.run(&[]);
    run.post(CHAT, &ask("hi"));
    run.finish().passes();
    project
}

#[test]
fn a_program_sees_the_keys_that_it_saw_when_it_was_recorded() {
    let mut project = with_an_openai_cassette();
    let keys = |run: Run| {
        ["OPENAI_API_KEY", "GROQ_API_KEY", "OTHER"].map(|name| run.env.get(name).cloned().unwrap_or_default())
    };
    let dummy = "dubtape-dummy-openai-api-key";
    assert_eq!(keys(project.run(&[])), [dummy, "", ""]);
    assert_eq!(keys(project.run(&["--mode=record"])), ["", "", ""]);
    project.write(".env", "\u{feff}OPENAI_API_KEY=shared\r\nOTHER=it's not ours\r\nGROQ_API_KEY=\"groq\"\r\n");
    project.write(".env.local", "export OPENAI_API_KEY=mine");
    assert_eq!(keys(project.run(&[])), ["mine", "groq", ""]);
    project.set("GROQ_API_KEY", "inherited");
    assert_eq!(keys(project.run(&[])), ["mine", "inherited", ""]);
    assert_eq!(keys(project.replay(&[])), [dummy, "", ""]);
}

#[test]
fn a_dummy_key_replays_but_never_goes_to_a_provider() {
    let project = with_an_openai_cassette();
    let run = project.run(&[]);
    let key = format!("Bearer {}", run.env["OPENAI_API_KEY"]);
    let send = |text| run.call("POST", CHAT).header("authorization", &key).json(&ask(text)).send();
    assert_eq!(send("hi").said(), "A");
    assert!(send("new").is_miss());
    run.finish().exits(1).says("set OPENAI_API_KEY");
    assert_eq!(project.provider.seen().len(), 1);
}

#[test]
fn the_mode_comes_from_the_flag_the_variable_the_file_or_ci() {
    for (file, variables, flags, mode) in [
        ("", &[("CI", "False")][..], &[][..], "auto"),
        ("", &[("CI", "1")], &[], "replay"),
        ("mode = 'auto'", &[("CI", "true")], &[], "replay"),
        ("\u{feff}mode = 'live'\r\n", &[("CI", "true")], &[], "live"),
        ("mode = 'live'", &[("DUBTAPE_MODE", "Record")], &[], "record"),
        ("", &[("DUBTAPE_MODE", "record"), ("CI", "true")], &["--mode=auto"], "auto"),
    ] {
        let mut project = Project::new();
        project.write("dubtape.toml", file);
        variables.iter().for_each(|(name, value)| project.set(name, value));
        assert_eq!(project.run(flags).get("/_dubtape/status").json()["mode"], mode, "{file} {variables:?}");
    }
}

#[test]
fn the_root_is_the_nearest_config_else_the_git_root_else_here() {
    let project = Project::new();
    let deep = project.write("repo/src/file", "").parent().unwrap().to_owned();
    let root = || {
        Run::start(project.command(&["run"]).current_dir(&deep), None).get("/_dubtape/status").json()["root"].clone()
    };
    project.write("repo/.git", "gitdir: elsewhere");
    assert_eq!(root(), json!(project.root));
    std::fs::remove_file(project.root.join("dubtape.toml")).unwrap();
    assert_eq!(root(), json!(project.root.join("repo")));
}

#[test]
fn a_bad_setting_is_named_with_its_line_and_nothing_runs() {
    let mut project = Project::new();
    for (file, problem) in [
        ("pace = true\nhost = []", "dubtape.toml:2:1: unknown field `host`"),
        ("\nallow = ['https://a.test/']", "is not a host"),
        ("[upstream]\nopenia = 'http://a.test'", "neither a host nor"),
        ("[upstream]\nopenai = 'a.test'", "dubtape.toml:2:10: the URL must start"),
        ("[[bind]]\nname = 'a'\npattern = '('", "`(`"),
    ] {
        project.write("dubtape.toml", file);
        assert_eq!(project.cli(&["run", "echo", "ran"]).exits(2).says(problem).stdout, "");
    }
    project.write("dubtape.toml", "");
    project.cli(&["run", "--upstream=openai", "true"]).exits(2).says("NAME=URL");
    project.cli(&["run", "no-such-program"]).exits(2).says("cannot start `no-such-program`");
    project.set("OPENAI_BASE_URL", "gateway.test/v1");
    project.cli(&["run", "true"]).exits(2).says("OPENAI_BASE_URL is not");
    project.set("DUBTAPE_MODE", "replya");
    project.cli(&["run", "true"]).exits(2).says("`replya`");
}

#[test]
fn what_would_go_around_the_proxy_is_undone_or_named() {
    let mut project = Project::new();
    project.upstreams.clear();
    project.set("OPENAI_API_BASE", &format!("{}/old/v1", project.provider.url));
    project.set("NO_PROXY", "wiki.test,.openai.com,*");
    project
        .write(".claude/settings.json", json!({ "env": { "ANTHROPIC_BASE_URL": "https://gateway.test" } }).to_string());
    project.provider.will([says("A")]);
    let run = project.run(&[]);
    assert_eq!(run.env["no_proxy"], "localhost,127.0.0.1,::1,wiki.test");
    let url = format!("{}/chat/completions", run.env["OPENAI_API_BASE"]);
    assert_eq!(Call::new("POST", &url).json(&ask("hi")).send().said(), "A");
    run.finish()
        .passes()
        .says("OPENAI_API_BASE")
        .says("`.openai.com` in NO_PROXY")
        .says("sets ANTHROPIC_BASE_URL")
        .says("1 recorded");
    assert_eq!(project.provider.seen()[0].path, "/old/v1/chat/completions");
}

#[test]
fn a_coding_agents_request_matches_on_another_system_and_its_side_requests_are_not_kept() {
    let mut project = Project::new();
    let request = |[platform, shell, os, branch, agent]: [&str; 5]| {
        let environment = format!(" - Platform: {platform}\n - Shell: {shell}\n - OS Version: {os}\n");
        let git = format!("# gitStatus\nThis is the git status.\n\nCurrent branch: {branch}\n</system-reminder>");
        let messages =
            [environment, git, format!("agentId: {agent}")].map(|text| json!({ "role": "user", "content": text }));
        json!({ "model": "m", "max_tokens": 9, "messages": messages, "diagnostics": { "previous": os } })
    };
    let mac = request(["darwin", "zsh", "Darwin 25.1.0", "ann/wip", "a0123456789abcdef"]);
    let linux = request(["linux", "sh (login shell: bash)", "Linux 6.8", "HEAD", "afedcba9876543210"]);
    let answer = json!({ "type": "message", "content": [{ "type": "text", "text": "Ask a0123456789abcdef" }], "stop_reason": "end_turn" });
    project.provider.will([Reply::json(&answer)]);
    project.set("CLAUDE_CONFIG_DIR", "/somebody/.claude");
    let as_agent =
        |run: &Run, body| run.call("POST", MESSAGES).header("user-agent", "claude-cli/2.1").json(body).send();
    let run = project.run(&[]);
    assert_ne!(run.env["CLAUDE_CONFIG_DIR"], "/somebody/.claude");
    assert_eq!((as_agent(&run, &mac).status, run.get("/anthropic/api/claude_code/settings").status), (200, 404));
    run.finish().passes();
    assert!(!project.files("cassettes").values().any(|text| text.contains("ann/wip") || text.contains("Darwin")));
    let replay = project.replay(&[]);
    assert_eq!(as_agent(&replay, &linux).json()["content"][0]["text"], "Ask afedcba9876543210");
    assert!(replay.post(MESSAGES, &linux).is_miss(), "another client's text is its own");
}

#[test]
fn codex_replays_for_a_user_whose_home_has_the_name_of_its_first_agent() {
    let mut project = Project::new();
    project.provider.will([Reply::new("{}")]);
    let body = json!({ "text": "Known as `/root`, with `/root/task1` below; write to=/root\n" });
    for home in ["/Users/ann", "/root"] {
        project.set("HOME", home);
        let run = project.run(&["--wire=base-url"]);
        assert_eq!(
            run.call("POST", "/llm.test/turn").header("originator", "codex_exec").json(&body).send().status,
            200
        );
        run.finish().passes();
    }
}
