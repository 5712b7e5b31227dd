//! `check` and `check --fix`.

use serde_json::json;

use crate::support::*;

fn recorded(questions: &[&str]) -> Project {
    let project = Project::new();
    project.provider.answers(|seen| says(seen.json()["messages"][0]["content"].as_str().unwrap()));
    let run = project.run(&["--scope=a"]);
    questions.iter().for_each(|question| drop(run.post(CHAT, &ask(question))));
    run.finish().passes();
    project
}

#[test]
fn one_bad_file_hides_no_other() {
    let long = "a long prompt ".repeat(100);
    let project = recorded(&["one", "two", "three", &long]);
    project.cli(&["check", "--strict"]).passes().prints("4 cassettes, 1 golden and 0 scenarios: no problems");
    let holding = |text| project.files("cassettes").into_iter().find(|(_, file)| file.contains(text)).unwrap();
    let [(one, first), (two, second), (three, _)] = ["\"one\"", "\"two\"", "\"three\""].map(holding);
    project.write(&one, format!("<<<<<<< ours\n{first}"));
    project.write(&two, second.replace("\"version\": 1", "\"version\": 2"));
    project.write(&three, "{");
    std::fs::remove_dir_all(project.root.join("cassettes/a/_parts")).unwrap();
    project.write("goldens/a.snap", format!("<<<<<<< ours\n{}", project.read("goldens/a.snap")));
    project.write("scenarios/b.yaml", "run: x\nexpcet: {}\n");
    let before = project.files(".");
    let output = project.cli(&["check", "--fix"]).exits(2).prints("6 problems");
    let output = output.prints(&format!("{one}: it has merge markers")).prints(&format!("{two}: it is in format 2"));
    output.prints(&three).prints("is missing").prints("goldens/a.snap: it holds merge").prints("scenarios/b.yaml:2");
    assert_eq!(project.files("."), before);
}

#[test]
fn a_new_secret_rule_is_applied_and_the_recording_still_replays() {
    let (address, project) = ("ann@customer.example", recorded(&["write to ann@customer.example"]));
    project.write("dubtape.toml", "[[secret]]\npattern = '\\w+@customer\\.example'\n");
    let output = project.cli(&["check"]).exits(1).prints("cassettes/a/openai-").prints("goldens/a.snap");
    assert!(!output.stdout.contains(address));
    project.cli(&["check", "--fix"]).passes().prints("Scrubbed");
    assert!(project.files(".").values().all(|file| !file.contains(address)));
    project.cli(&["check"]).passes();
    let question = format!("write to {address}");
    assert_eq!(project.replay(&["--scope=a"]).post(CHAT, &ask(&question)).said(), question);
}

#[test]
fn a_changed_key_is_no_failure_and_is_renamed_on_request() {
    let project = Project::new();
    project.provider.will([says("A")]);
    let run = project.run(&[]);
    run.post(CHAT, &json!({ "model": "m", "messages": [], "seed": 1 }));
    run.finish().passes();
    let names = || project.files("cassettes").into_keys().collect::<Vec<_>>();
    let before = names();
    project.write("dubtape.toml", "[[ignore]]\npath = '$.seed'\n");
    project.cli(&["check"]).passes().prints("its key has changed");
    assert_eq!(names(), before);
    project.cli(&["check", "--fix"]).passes().prints("Renamed");
    assert!(names().len() == 1 && names() != before);
    assert!(!project.cli(&["check"]).stdout.contains("key has changed"));
}

#[test]
fn pending_goldens_old_answers_and_bad_config_are_found() {
    let project = recorded(&["one"]);
    project.write("dubtape.toml", "older-than = '0s'\n");
    project.cli(&["check"]).passes();
    project.cli(&["check", "--strict"]).exits(1).prints("past their age");
    project.cli(&["check", "--strict", "--older-than=1d"]).passes();
    project.write("goldens/a.snap.new", project.read("goldens/a.snap"));
    project.cli(&["check"]).exits(1).prints("goldens/a.snap.new");
    project.write("dubtape.toml", "[[bind]]\nname = 'x'\npattern = '('\n");
    project.cli(&["check"]).exits(2).says("[[bind]]");
}

#[test]
fn a_secret_that_spans_lines_or_is_anchored_is_found_in_accepted_and_pending_goldens() {
    let secret = "first-line-of-it \nsecond-line-of-it";
    let mut request = ask(&format!("Use {secret} for\nACCT-123456\nplease"));
    request["account"] = json!({ "one": "ACCT-123456", "all": ["none", "ACCT-123456"] });
    let mut project = Project::new();
    project.provider.answers(|_| says("A"));
    let send = |run: Run| {
        run.post(CHAT, &request);
        run.finish()
    };
    send(project.run(&["--scope=a"])).passes();
    project.commit();
    project.write("goldens/a.snap.new", project.read("goldens/a.snap").replace('\n', "\r\n"));
    project.set("MY_SECRET", secret);
    project.write("dubtape.toml", "[[secret]]\npattern = '(?m)^ACCT-\\d+$'\n");
    let is_clean = |text: &str| !text.contains("line-of-it") && !text.contains("ACCT-1");

    project.cli(&["check"]).exits(1).prints("- goldens/a.snap\n");
    project.cli(&["check", "--fix"]).exits(1).prints("Scrubbed");
    assert!(project.files("goldens").values().all(|file| is_clean(file)), "{:?}", project.files("goldens"));
    assert!(is_clean(&project.cli(&["diff", "--base=main", "--format=html"]).passes().stdout));
    send(project.replay(&["--scope=a"])).passes();
    project.git(&["restore", "goldens"]);
    assert!(is_clean(&send(project.replay(&["--scope=a"])).exits(1).stderr));
}
