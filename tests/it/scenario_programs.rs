//! The programs that scenarios run: commands, conversations and services, their folders and their process trees.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::Project;

/// Whether the process whose id is in this file has ended. A zombie has.
fn has_ended(project: &Project, file: &str) -> bool {
    let id = project.read(file);
    let probe = format!("kill -0 {0} && ! grep -qs ') Z' /proc/{0}/stat", id.trim());
    (0..500).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        !Command::new("sh").args(["-c", &probe]).output().unwrap().status.success()
    })
}

#[test]
fn a_failure_points_at_its_line_and_shows_what_came_instead() {
    let project = Project::new();
    project.scenario(
        "greet",
        "run: printf 'hi\\033[2J'; echo oops >&2; exit 3\nexpect:\n  stdout:\n    contains:\n      - hi\n      - bye",
    );
    let output = project.test(&["--junit=junit.xml"]).exits(1).prints("scenarios/greet.yaml:6: expect.stdout.contains");
    output.prints("expected: to contain \"bye\"").prints("actual: hi\\u{1b}[2J").prints("actual: 3").prints("oops");
    assert!(project.read("junit.xml").contains("<failure message=\"expect.exit\""));
    assert!(project.files("goldens").is_empty());
}

#[test]
fn each_step_sees_only_its_own_output_and_calls() {
    let project = Project::with_agent();
    project.scenario(
        "chat",
        r#"
        run: $AGENT chat
        script: [{ text: One. }, { text: Two. }]
        steps:
          - { stdin: first, wait: "> ", expect: { answer: One., request: { not_contains: second } } }
          - { stdin: second, expect: { stdout: "Two.\n>", usage: { calls: 1 } } }
        expect: { stdout: { in_order: [One., Two.] }, usage: { calls: 2 } }"#,
    );
    project.test(&[]).passes();
}

#[test]
fn a_wait_fails_when_the_program_ends_without_the_text() {
    let project = Project::new();
    project.scenario("short", "run: echo bye\nsteps:\n  - wait: hello");
    project.test(&[]).exits(1).prints("short.yaml:3: the program ended").prints("actual: bye");
}

#[test]
fn large_input_and_output_do_not_block_each_other() {
    let project = Project::new();
    let text = "x".repeat(300_000);
    project.scenario("echo", &format!("run: cat\nstdin: {text}\nexpect: {{ stdout: {{ length: 300000 }} }}"));
    project.scenario("deaf", &format!("run: 'true'\nstdin: {text}"));
    project.test(&[]).passes();
    project.scenario("endless", "run: yes");
    project.test(&["endless"]).exits(1).prints("more than 16 MiB");
}

#[test]
fn a_service_is_awaited_asked_and_stopped_with_the_same_golden_on_any_port() {
    let project = Project::with_agent();
    project.scenario(
        "service",
        "
        run: echo $$ > pid; echo on port $PORT; sleep 0.1; exec $AGENT serve
        ready: /health
        script: [{ text: Hello there. }]
        steps:
          - http: POST /chat
            body: { message: Hi }
            expect: { events: { first: token, last: done }, request: { contains: Hi } }
        expect: { status: 200, body: { contains: 'event: done' } }",
    );
    project.test(&[]).passes();
    assert!(project.read("goldens/service.snap").contains("event: done"));
    project.test(&[]).passes();
    assert!(has_ended(&project, "pid"));
    project.scenario("service", "run: echo broken >&2; exit 4\nready: /health");
    project.test(&[]).exits(1).prints("ended with status 4 before it was ready").prints("broken");
}

#[test]
fn a_timeout_ends_every_descendant_and_still_tears_down() {
    let project = Project::new();
    let escape = if cfg!(target_os = "linux") { "setsid" } else { "" };
    project.scenario(
        "slow",
        &format!(
            "run: trap '' TERM; ({escape} sleep 600 & echo $! > orphan); sleep 600 & echo $! > child; wait\n\
             timeout: 1s\nteardown: touch cleaned"
        ),
    );
    project.scenario("after", "run: touch ran\nneeds: slow");
    project.test(&[]).exits(1).prints("slow.yaml:2: timed out after 1s").prints("SKIP  after (it needs slow");
    assert!(has_ended(&project, "child") && has_ended(&project, "orphan"));
    assert!(project.root.join("cleaned").exists() && !project.root.join("ran").exists());
}

#[test]
fn what_set_up_starts_lives_until_after_tear_down() {
    let project = Project::new();
    project
        .scenario("daemon", "setup: sleep 600 & echo $! > pid\nrun: kill -0 $(cat pid)\nteardown: kill -0 $(cat pid)");
    project.test(&[]).passes();
    assert!(has_ended(&project, "pid"));
    project.scenario("daemon", "setup: echo no disk; exit 5\nrun: touch ran\nteardown: touch cleaned");
    project.test(&[]).exits(1).prints("`setup` ended with status 5").prints("no disk");
    assert!(project.root.join("cleaned").exists() && !project.root.join("ran").exists());
}

#[test]
fn an_interrupt_ends_the_running_scenarios_and_is_no_pass() {
    let project = Project::new();
    project.scenario("a", "run: 'true'");
    project.scenario("b", "run: echo $$ > pid; kill -TERM $PPID; exec sleep 600\nteardown: touch cleaned");
    project.scenario("c", "run: touch ran");
    let report = project.report(&["--jobs=1"], 143);
    assert_eq!([0, 1, 2].map(|index| report["scenarios"][index]["status"].clone()), ["passed", "skipped", "skipped"]);
    assert!(has_ended(&project, "pid") && project.root.join("cleaned").exists() && !project.root.join("ran").exists());
}

#[test]
fn a_workspace_is_a_copy_that_takes_the_files_of_what_it_needs() {
    let project = Project::with_agent();
    project.write("shop/note.txt", "before\n");
    project.write("shop/old.txt", "old\n");
    project.scenario(
        "first",
        "workspace: shop\nrun: pwd; echo edited > note.txt; rm old.txt; date +%N > a.log\ngolden: { ignore: '*.log' }",
    );
    project.scenario("second", "workspace: []\nneeds: first\nrun: mkdir out; cp note.txt out/copy.txt");
    project.scenario(
        "third",
        "workspace: shop\nneeds: second\nrun: test -f $DUBTAPE_ROOT/dubtape.toml\n\
         expect: { files: { note.txt: edited, out/copy.txt: edited, old.txt: { exists: false } } }",
    );
    project.test(&[]).passes();
    project.test(&[]).passes();
    let golden = project.read("goldens/first.snap");
    assert!(["note.txt", "edited", "old.txt", "‹cwd›"].iter().all(|text| golden.contains(text)), "{golden}");
    assert!(!golden.contains("a.log") && project.read("shop/note.txt") == "before\n");
    assert_eq!(std::fs::read_dir(&project.env["TMPDIR"]).unwrap().count(), 0);
}

#[test]
fn a_failed_workspace_is_kept() {
    let project = Project::with_agent();
    project.scenario("fails", "workspace: []\nrun: echo clue > clue.txt; exit 1");
    let report = project.report(&[], 1);
    let kept = report["scenarios"][0]["evidence"]["workspace"].as_str().unwrap();
    assert_eq!(std::fs::read_to_string(format!("{kept}/clue.txt")).unwrap(), "clue\n");
}

#[test]
fn changed_output_fails_against_the_golden() {
    let project = Project::new();
    project.scenario("say", "run: echo one");
    project.test(&[]).passes();
    project.scenario("say", "run: echo two");
    project.test(&[]).exits(1);
    assert!(project.read("goldens/say.snap.new").contains("two"));
}

#[test]
fn scenarios_run_side_by_side() {
    let project = Project::new();
    project.scenario("left", "run: touch left; until [ -f right ]; do sleep 0.01; done\ntimeout: 60s");
    project.scenario("right", "run: touch right; until [ -f left ]; do sleep 0.01; done\ntimeout: 60s");
    project.test(&["--jobs=2"]).passes();
}

#[test]
fn fail_fast_stops_and_failed_picks_up_from_there() {
    let project = Project::new();
    project.scenario("a", "run: 'true'");
    project.scenario("b", "run: test -f fixed");
    project.scenario("c", "run: 'true'");
    project.test(&["--fail-fast", "--jobs=1"]).exits(1).prints("1 passed, 1 failed, 1 skipped");
    project.test(&["a"]).passes();
    project.write("fixed", "");
    project.test(&["--failed"]).passes().prints("2 scenarios");
    project.test(&["--failed"]).exits(2).says("no scenario failed");
}

#[test]
fn a_secret_in_a_scenario_reaches_no_report() {
    let project = Project::new();
    let secret = "hunter2&<hunter2>\\hunter2";
    project.scenario("leak", &format!("env: {{ SHOP_TOKEN: '{secret}' }}\nrun: printenv SHOP_TOKEN\nexpect:\n  stdout: {{ not_contains: '{secret}' }}"));
    let output = project.test(&["--json=r.json", "--junit=r.xml"]).exits(1);
    for text in [output.stdout, output.stderr, project.read("r.json"), project.read("r.xml")] {
        assert!(!text.contains("hunter2"), "{text}");
    }
}

#[test]
fn memory_is_the_programs_own() {
    let project = Project::new();
    project.scenario("small", "run: sleep 0.3\nexpect: { usage: { memory: { max: 8MB } } }");
    project.scenario(
        "large",
        "run: x=$(head -c 60000000 /dev/zero | tr '\\0' x)\nexpect: { usage: { memory: { max: 50MB } } }",
    );
    project.test(&[]).exits(1).prints("PASS  small").prints("expected: at most 50MB");
}

#[test]
fn watch_runs_again_after_a_change() {
    let project = Project::new();
    project.scenario("look", "run: test -f wanted");
    let mut watcher =
        project.command(&["test", "--watch"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(watcher.stderr.take().unwrap()).lines().map_while(Result::ok);
    assert!(notes.any(|line| line.contains("watching")));
    project.write("wanted", "");
    let mut results = BufReader::new(watcher.stdout.take().unwrap()).lines().map_while(Result::ok);
    assert!(results.any(|line| line.starts_with("PASS  look")));
    watcher.kill().unwrap();
    watcher.wait().unwrap();
}

#[test]
fn the_junit_report_holds_no_character_that_xml_forbids() {
    let project = Project::new();
    project.scenario("odd", r"run: printf 'a\357\277\277\001b'; exit 1");
    project.test(&["--junit=junit.xml"]).exits(1);
    let xml = project.read("junit.xml");
    assert!(xml.contains("a\u{fffd}b") && !xml.contains(['\u{ffff}', '\u{1}']), "{xml}");
}
