//! Which recorded answer a request gets, and what a miss says.

use std::sync::mpsc;
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::*;

fn only_cassette(project: &Project) -> (String, String) {
    let mut files: Vec<_> =
        project.files("cassettes").into_iter().filter(|(name, _)| !name.contains("_parts")).collect();
    assert_eq!(files.len(), 1, "{files:?}");
    files.remove(0)
}

#[test]
fn a_miss_names_the_path_and_shows_each_diff_once() {
    let project = Project::new();
    project.provider.answers(|_| says("A"));
    let rules = |limit: u32| format!("{}Never refund over ${limit}.\nBe brief.\nBe kind.", "Filler.\n".repeat(50));
    let request = |limit, question: &str| json!({ "model": "m", "messages": [{ "role": "system", "content": rules(limit) }, { "role": "user", "content": question }] });
    let run = project.run(&[]);
    ["one", "two", "three"].iter().for_each(|question| drop(run.post(CHAT, &request(100, question))));
    run.finish().passes();

    let run = project.replay(&[]);
    for question in ["one", "two", "three"] {
        let answer = run.post(CHAT, &request(250, question));
        assert_eq!((answer.status, answer.headers["x-should-retry"].as_str()), (400, "false"));
        assert!(answer.json()["error"]["message"].as_str().unwrap().contains("differs at messages[0].content ("));
    }
    assert_eq!(run.post(MESSAGES, &ask("hi")).status, 424);
    let summary = run.finish().exits(1).says("(3 requests)").says("4 missed").says("--mode auto").stderr;
    assert_eq!(summary.matches("-   Never refund over $100.\n  +   Never refund over $250.\n").count(), 1, "{summary}");
    assert!(summary.matches("Filler").count() < 20, "{summary}");
}

#[test]
fn repeats_in_a_named_scope_take_one_answer_each() {
    let project = Project::new();
    project.provider.will([says("one"), says("two")]);
    for run in [Project::run, Project::replay] {
        let run = run(&project, &["--scope=dice"]);
        assert_eq!([(); 2].map(|()| run.post(CHAT, &ask("roll")).said()), ["one", "two"]);
        run.finish().passes();
    }
    let run = project.replay(&["--scope=dice"]);
    assert_eq!([(); 3].map(|()| run.post(CHAT, &ask("roll")).is_miss()), [false, false, true]);
    run.finish().exits(1).says("recorded twice, asked 3 times");
}

#[test]
fn equal_requests_at_once_in_default_ask_the_provider_once() {
    for mode in ["--mode=auto", "--mode=record", "--mode=record"] {
        let project = Project::new();
        project.provider.answers(|_| {
            std::thread::sleep(std::time::Duration::from_millis(50));
            says("A")
        });
        let run = project.run(&[mode]);
        std::thread::scope(|threads| {
            (0..8).for_each(|_| drop(threads.spawn(|| assert_eq!(run.post(CHAT, &ask("hi")).said(), "A"))))
        });
        run.finish().passes().says("7 repeated requests shared an answer");
        assert_eq!(project.provider.seen().len(), 1);
    }
}

#[test]
fn a_poll_is_a_sequence_that_stays_on_its_last_answer() {
    let project = Project::new();
    project.provider.will(["queued", "running", "done"].map(|state| Reply::json(&json!(state))));
    let poll = |run: Run, times| {
        let states: Vec<String> =
            (0..times).map(|_| run.get("/llm.test/jobs/1").json().as_str().unwrap().to_owned()).collect();
        run.finish().passes();
        states.join(" ")
    };
    assert_eq!(poll(project.run(&[]), 3), "queued running done");
    assert_eq!(poll(project.run(&[]), 5), "queued running done done done");
    assert_eq!(poll(project.replay(&[]), 2), "queued running");
    assert_eq!(project.provider.seen().len(), 3);
}

#[test]
fn answers_that_overlapped_are_released_as_they_ended() {
    let project = Project::new();
    let ((arrived, slow_arrived), (finish_slow, may_finish)) = (mpsc::channel(), mpsc::channel::<()>());
    let may_finish = Arc::new(Mutex::new(may_finish));
    project.provider.answers(move |seen| {
        if seen.json()["messages"][0]["content"] == "slow" {
            arrived.send(()).unwrap();
            may_finish.lock().unwrap().recv().unwrap();
        }
        says("A")
    });
    let run = project.run(&["--scope=fan"]);
    std::thread::scope(|threads| {
        threads.spawn(|| run.post(CHAT, &ask("slow")));
        slow_arrived.recv().unwrap();
        run.post(CHAT, &ask("fast"));
        finish_slow.send(()).unwrap();
    });
    run.finish().passes();
    let answer = |question: &str| {
        let text = project.files("cassettes").into_values().find(|text| text.contains(question)).unwrap();
        serde_json::from_str::<serde_json::Value>(&text).unwrap()["answers"][0].clone()
    };
    assert_eq!(answer("slow")["after"], json!([answer("fast")["id"].as_str().unwrap()]));

    // The wait is bounded, so a program that now asks one after the other still passes.
    let run = project.replay(&["--scope=fan"]);
    assert_eq!(["slow", "fast"].map(|question| run.post(CHAT, &ask(question)).said()), ["A", "A"]);
    run.finish().passes();
}

#[test]
fn the_stored_request_is_the_truth_and_not_the_file_name() {
    let project = Project::new();
    project.provider.will([says("A")]);
    let run = project.run(&[]);
    run.post(CHAT, &ask("first"));
    run.finish().passes();
    let (name, text) = only_cassette(&project);
    project.write(&name, text.replace("first", "edited"));
    let run = project.replay(&[]);
    assert!(run.post(CHAT, &ask("first")).is_miss());
    assert_eq!(run.post(CHAT, &ask("edited")).said(), "A");

    std::fs::remove_file(project.root.join(name)).unwrap();
    project.write("cassettes/moved/renamed.json", text);
    let run = project.replay(&["--scope=moved"]);
    assert_eq!(run.post(CHAT, &ask("first")).said(), "A");
}

#[test]
fn a_rule_that_is_taken_away_gives_no_wrong_answer_and_costs_no_recording() {
    let project = Project::new();
    project.provider.will([says("seeded")]);
    project.write("dubtape.toml", "[[ignore]]\npath = '$.seed'\n");
    let mut seeded = ask("hi");
    seeded["seed"] = 1.into();
    let run = project.run(&[]);
    run.post(CHAT, &seeded);
    run.finish().passes();
    project.write("dubtape.toml", "");
    let run = project.replay(&[]);
    assert!(run.post(CHAT, &ask("hi")).is_miss());
    assert_eq!(run.post(CHAT, &seeded).said(), "seeded");
}

#[test]
fn malformed_json_is_recorded_as_text_and_a_miss_says_where_it_breaks() {
    let project = Project::new();
    project.provider.will([fails(400, "bad JSON")]);
    let run = project.run(&[]);
    run.call("POST", CHAT).body("{\"a\":").send();
    run.finish().passes();
    let run = project.replay(&[]);
    assert!(run.call("POST", CHAT).body("{\"a\":").send().text().contains("bad JSON"));
    assert!(run.call("POST", CHAT).body("{\"a\":,}").send().text().contains("not valid JSON at byte 5"));
}

#[test]
fn forms_and_uploads_match_by_their_fields() {
    let project = Project::new();
    project.provider.answers(|_| Reply::new("{}"));
    let upload = |run: &Run, boundary: &str, parts: &[(&str, &str)]| {
        let part = |(name, text): &(&str, &str)| {
            format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{text}\r\n")
        };
        let call = run
            .call("POST", "/llm.test/files")
            .header("content-type", &format!("multipart/form-data; boundary=\"{boundary}\""));
        call.body(parts.iter().map(part).collect::<String>() + &format!("--{boundary}--\r\n")).send()
    };
    let form = |run: &Run, body: &str| {
        run.call("POST", "/llm.test/form").header("content-type", "application/x-www-form-urlencoded").body(body).send()
    };
    let root = project.root.display().to_string();
    let run = project.run(&[]);
    upload(&run, "aaa", &[("model", "m"), ("file", &root)]);
    form(&run, &format!("a=x+y&dir={}", root.replace('/', "%2F")));
    run.finish().passes();
    assert!(project.files("cassettes").values().all(|text| text.contains("{{dubtape:root}}")));
    let run = project.replay(&[]);
    assert_eq!(upload(&run, "bbb", &[("file", &root), ("model", "m")]).status, 200);
    assert!(upload(&run, "bbb", &[("model", &root), ("file", "m")]).is_miss());
    assert_eq!(form(&run, &format!("dir={root}&a=x%20y")).status, 200);
    assert!(form(&run, &format!("dir={root}&a=x")).is_miss());
}
