//! What is stored, and when an old answer gives way to a new one.

use serde_json::json;

use crate::support::*;

fn recorded(flags: &[&str], questions: &[&str]) -> Project {
    let project = Project::new();
    project.provider.answers(|_| says("old"));
    let run = project.run(flags);
    questions.iter().for_each(|question| drop(run.post(CHAT, &ask(question))));
    run.finish().passes();
    project
}

#[test]
fn a_bad_answer_is_relayed_but_not_stored_and_fails_the_run() {
    let events = chat_events(&["a", "b"]);
    let inside = "data: {\"error\":{\"message\":\"overloaded\"}}\n\n".to_owned();
    for (reply, cause) in [
        (fails(429, "slow down"), "429"),
        (fails(500, "oops"), "500"),
        (Reply::new("<html>Blocked</html>"), "a web page"),
        (fails(401, "who"), "401"),
        (fails(400, "Your credit balance is too low to access the Anthropic API."), "the account"),
        (Reply::stream(events[..2].to_vec()), "before its closing event"),
        (Reply::stream(events[..2].to_vec()).cut(), "cut short"),
        (Reply::stream([events[0].clone(), inside]), "overloaded"),
        (Reply::new("{\"choices\":[{\"mess"), "before its closing event"),
    ] {
        let project = Project::new();
        project.provider.will([reply]);
        let run = project.run(&[]);
        assert!(!run.post(CHAT, &ask("hi")).is_miss());
        run.finish().exits(1).says("1 not stored").says(cause);
        assert_eq!(project.files("cassettes").len(), 0, "{cause}");
    }
}

#[test]
fn a_retry_that_succeeds_leaves_one_answer_and_a_golden_that_replays() {
    let project = Project::new();
    project.provider.will([fails(429, "slow down"), says("A")]);
    let run = project.run(&["--scope=retry"]);
    assert_eq!([(); 2].map(|()| run.post(CHAT, &ask("hi")).status), [429, 200]);
    run.finish().passes();
    let run = project.replay(&["--scope=retry"]);
    assert_eq!(run.post(CHAT, &ask("hi")).said(), "A");
    run.finish().passes();
}

#[test]
fn keep_errors_stores_whatever_ended_cleanly() {
    let project = Project::new();
    project.provider.will([fails(429, "slow down").header("retry-after", "2").header("x-account", "acme"), says("A")]);
    for run in [Project::run, Project::replay] {
        let run = run(&project, &["--scope=retry", "--keep-errors"]);
        assert_eq!(run.post(CHAT, &ask("hi")).headers["retry-after"], "2");
        assert_eq!(run.post(CHAT, &ask("hi")).said(), "A");
        run.finish().passes();
    }
    assert!(project.files("cassettes").values().all(|text| !text.contains("acme")));
}

#[test]
fn old_answers_are_replaced_only_if_the_whole_scope_succeeds() {
    let project = recorded(&[], &["a", "b", "untouched"]);
    let answers = |questions: [&str; 4]| {
        let run = project.replay(&[]);
        questions.map(|question| run.post(CHAT, &ask(question)).said()).join(" ")
    };
    let record = |replies: [Reply; 2], new_question: &str, status| {
        project.provider.will(replies.into_iter().chain([says("new")]));
        let run = project.run(&["--mode=record"]);
        ["a", "b", new_question].iter().for_each(|question| drop(run.post(CHAT, &ask(question))));
        run.exit(status)
    };
    record([says("new"), says("new")], "c", 3).exits(3).says("2 new answers did not replace the old");
    assert_eq!(answers(["a", "b", "untouched", "c"]), "old old old new");
    record([says("new"), fails(500, "oops")], "d", 0).exits(1);
    assert_eq!(answers(["a", "b", "untouched", "d"]), "old old old new");
    record([says("new"), says("new")], "e", 0).passes();
    assert_eq!(answers(["a", "b", "untouched", "e"]), "new new old new");
}

#[test]
fn recording_again_replaces_all_the_repeats_of_a_request() {
    let project = recorded(&["--scope=dice"], &["roll", "roll", "roll"]);
    project.provider.will([says("one"), says("two")]);
    let run = project.run(&["--scope=dice", "--mode=record"]);
    (0..2).for_each(|_| drop(run.post(CHAT, &ask("roll"))));
    run.finish().exits(1).says("golden");
    let run = project.replay(&["--scope=dice"]);
    assert_eq!([(); 2].map(|()| run.post(CHAT, &ask("roll")).said()), ["one", "two"]);
    assert!(run.post(CHAT, &ask("roll")).is_miss());
}

#[test]
fn an_unreadable_cassette_is_named_and_never_recorded_over() {
    let project = recorded(&[], &["a", "b"]);
    let (name, _) = project.files("cassettes").into_iter().find(|(_, text)| text.contains("\"a\"")).unwrap();
    project.write(&name, "{\"version\": 1, \"requ");
    project.write("cassettes/default/.left-by-a-killed-run.tmp", "{");
    let before = project.files("cassettes");
    for mode in ["--mode=auto", "--mode=record", "--mode=replay"] {
        let run = project.run(&[mode]);
        assert!(run.post(CHAT, &ask("a")).text().contains(&name));
        run.finish().exits(2).says(&name);
    }
    let run = project.replay(&[]);
    assert_eq!(run.post(CHAT, &ask("b")).said(), "old");
    run.finish().passes();
    assert_eq!((project.files("cassettes"), project.provider.seen().len()), (before, 2));
}

#[test]
fn a_folder_that_cannot_be_written_is_named_and_the_client_still_gets_its_answer() {
    let project = Project::new();
    project.provider.answers(|_| says("A"));
    std::os::unix::fs::symlink("nowhere/at/all", project.root.join("cassettes")).unwrap();
    let run = project.run(&[]);
    assert_eq!(["a", "b"].map(|question| run.post(CHAT, &ask(question)).said()), ["A", "A"]);
    run.finish().exits(2).says("cassettes/default");
}

#[test]
fn pace_gives_a_stream_back_event_by_event() {
    let (project, events) = (Project::new(), chat_events(&["a", "b"]));
    let slowly = events.clone().into_iter().inspect(|_| std::thread::sleep(std::time::Duration::from_millis(20)));
    project.provider.will([Reply::stream(slowly)]);
    let run = project.run(&[]);
    run.post(CHAT, &ask_streamed("hi"));
    run.finish().passes();
    let run = project.replay(&["--pace"]);
    let mut stream = run.call("POST", CHAT).json(&ask_streamed("hi")).open();
    assert_eq!(
        std::iter::from_fn(|| stream.chunk()).map(|chunk| String::from_utf8(chunk).unwrap()).collect::<Vec<_>>(),
        events
    );
}

#[test]
fn a_long_conversation_takes_little_more_space_than_its_last_request() {
    let project = Project::new();
    project.provider.answers(|_| says("Yes."));
    let (run, mut messages) = (project.run(&[]), vec![json!({ "role": "system", "content": "rule ".repeat(4000) })]);
    for turn in 0..40 {
        messages.push(json!({ "role": "user", "content": format!("turn {turn} ").repeat(400) }));
        run.post(CHAT, &json!({ "model": "m", "messages": messages }));
    }
    run.finish().passes();
    let stored: usize = project.files("cassettes").values().map(String::len).sum();
    assert!(stored < json!(messages).to_string().len() * 3 / 2, "{stored}");
}
