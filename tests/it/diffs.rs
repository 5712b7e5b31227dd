//! `diff` and `show`.

use serde_json::json;

use crate::goldens::{NEW_RULES, RULES, question, shop, talk};
use crate::support::*;

fn golden(project: &Project, scope: &str, system: &str, answer: &str) {
    let body =
        format!("# conversation with x\nsystem\n  | {system}\nuser\n  | Question of {scope}\nanswer\n  {answer}\n");
    project.write(&format!("goldens/{scope}.snap"), format!("---\nsource: dubtape\n---\n{body}"));
}

fn diff(project: &Project, format: &str) -> String {
    project.cli(&["diff", "--base=main", "--format", format]).passes().stdout
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` in:\n{text}")).1);
}

#[test]
fn a_shared_change_is_told_once_and_behaviour_comes_first() {
    let project = shop();
    let scopes = ["a", "b", "c", "d"];
    for scope in scopes.into_iter().chain(["gone", "same"]) {
        talk(&project, scope, RULES, &[]).passes();
    }
    project.commit();
    let call = json!({ "id": "call_1", "type": "function", "function": { "name": "refund", "arguments": "{}" } });
    let usage = json!({ "prompt_tokens": question("a", RULES).to_string().len(), "completion_tokens": 3 });
    let reply =
        |message| Reply::json(&json!({ "model": "gpt-4o", "choices": [{ "message": message }], "usage": usage }));
    project.provider.will([reply(json!({ "content": "Very well." })), reply(json!({ "tool_calls": [call] }))]);
    for scope in scopes {
        talk(&project, scope, &format!("{NEW_RULES} Thank you."), &[]).exits(1);
    }
    project.cli(&["diff", "--base=main"]).passes().prints("4 goldens are waiting");
    project.cli(&["accept"]).passes();
    talk(&project, "new", RULES, &[]).passes();
    project.git(&["rm", "-rq", "goldens/gone.snap", "cassettes/gone"]);

    for format in ["text", "markdown"] {
        let report = diff(&project, format);
        assert_eq!(report.matches("$250").count(), 1, "{report}");
        let order = [
            "4 tests changed, 1 added, 1 removed",
            "Behaviour",
            "Now calls `refund`",
            "The system prompt changed",
            "in 4 tests",
            "worded differently",
            "Added",
            "new",
            "Removed",
            "gone",
        ];
        assert_in_order(&report, &order);
        assert!(report.contains("about 6 more a call") && !report.contains("same"), "{report}");
    }
}

#[test]
fn the_base_is_where_the_branch_began_also_for_a_project_in_a_subfolder() {
    let mut project = Project::new();
    project.git(&["init", "-q", "-b", "main"]);
    project.root.push("app");
    project.write("dubtape.toml", "");
    ["ours", "theirs", "old-name", "crlf"].iter().for_each(|scope| golden(&project, scope, "Be brief.", "| Fine."));
    let commit = || [&["add", "-A"][..], &["commit", "-qm", "Step"]].map(|step| project.git(step));
    commit();
    project.git(&["branch", "work"]);
    golden(&project, "theirs", "Be long.", "| Fine.");
    commit();
    project.git(&["checkout", "-q", "work"]);
    assert!(diff(&project, "text").starts_with("No golden changed"));

    golden(&project, "ours", "Be kind.", "| Fine.");
    project.git(&["mv", "goldens/old-name.snap", "goldens/new-name.snap"]);
    project.write("goldens/crlf.snap", project.read("goldens/crlf.snap").replace('\n', "\r\n"));
    assert_in_order(&diff(&project, "text"), &["1 test changed, 1 renamed", "ours", "Be kind.", "old-name → new-name"]);
}

#[test]
fn a_base_that_cannot_be_found_gets_advice_that_works() {
    let mut project = Project::new();
    project.cli(&["diff", "--base=main"]).exits(2).says("not in a git repository");
    project.commit();
    project.cli(&["diff", "--base=--output=x"]).exits(2).says("knows no commit");
    project.git(&["checkout", "-qb", "work"]);
    golden(&project, "new", "Be brief.", "| Fine.");
    project.commit();
    project.git(&["clone", "-q", "--depth=1", &format!("file://{}", project.root.display()), "../clone"]);
    project.root.set_file_name("clone");
    let message = project.cli(&["diff", "--base=origin/main"]).exits(2).says("shallow").stderr;
    project
        .git(&message.split('`').find(|text| text.starts_with("git ")).unwrap().split(' ').skip(1).collect::<Vec<_>>());
    assert!(diff(&project, "text").starts_with("1 test added"));
}

#[test]
fn a_long_line_is_cut_down_to_its_changed_words() {
    let project = Project::new();
    let line = |scope, amount| format!("{scope} {0} pay {amount} at most {0}", "and so on".repeat(200));
    ["a", "b"].iter().for_each(|scope| golden(&project, scope, &line(scope, "ten"), "| Fine."));
    project.commit();
    ["a", "b"].iter().for_each(|scope| golden(&project, scope, &line(scope, "twenty"), "| Fine."));
    let comment = diff(&project, "markdown");
    assert!(comment.len() < 800 && comment.matches("pay twenty at most").count() == 1, "{comment}");
    assert!(diff(&project, "html").contains("<ins>twenty</ins>"));
}

#[test]
fn the_comment_fits_and_names_every_test() {
    let project = Project::new();
    let scopes: Vec<String> = (0..1200).map(|number| format!("suite/test_a_rather_long_name_{number:04}")).collect();
    scopes.iter().for_each(|scope| golden(&project, scope, "Be brief.", "call one"));
    project.commit();
    for (number, scope) in scopes.iter().enumerate() {
        golden(&project, scope, &format!("{number} é ").repeat(100), &format!("call tool_{number}"));
    }
    let comment = diff(&project, "markdown");
    assert!(comment.len() <= 65_000 && comment.contains("```diff"), "{} bytes", comment.len());
    assert!(scopes.iter().all(|scope| comment.contains(scope)));
}

#[test]
fn text_from_a_pull_request_stays_text_in_every_view() {
    let mut project = Project::new();
    project.set("SHOP_API_KEY", "correct-horse-battery-staple");
    golden(&project, "a", "correct-horse-cable-staple", "call one");
    project.commit();
    let text = "correct-horse-battery-staple\n```\n</details><script>alert(1)</script> @all\n::error::\u{1b}[2J\r";
    golden(&project, "a", text, "call `<b>`");
    #[cfg(unix)]
    {
        let private = project.write("private.txt", "---\n---\nnot for the comment");
        std::os::unix::fs::symlink(private, project.root.join("goldens/link.snap")).unwrap();
    }
    project.set("CLICOLOR_FORCE", "1");
    let [text, comment, page] = ["text", "markdown", "html"].map(|format| diff(&project, format));
    for view in [&text, &comment, &page] {
        assert!(
            !["\u{1b}[2J", "\r", "battery", "not for the comment"].iter().any(|text| view.contains(text)),
            "{view}"
        );
    }
    assert_in_order(&comment, &["`` `<b>` ``", "\n````diff\n+ ```\n", "@all", "\n````\n"]);
    assert_eq!((page.matches("<script").count(), page.matches("<b>").count()), (1, 0));
}

#[test]
fn a_damaged_cassette_costs_the_report_only_its_figures() {
    let project = shop();
    talk(&project, "a", RULES, &[]).passes();
    project.commit();
    talk(&project, "a", NEW_RULES, &[]).exits(1);
    project.cli(&["accept"]).passes();
    project.write("cassettes/a/openai-0000000000000000.json", "{");
    project.cli(&["diff", "--base=main"]).passes().prints("$250").prints("cannot be read");
    project.cli(&["show", "a"]).exits(2).says("openai-0000000000000000.json");
}

#[test]
fn show_gives_the_transcript_with_tokens_and_cost() {
    let project = shop();
    talk(&project, "shop", RULES, &[]).passes();
    let tokens = question("shop", RULES).to_string().len();
    let shown = project.cli(&["show", "shop"]).passes().prints(&format!("{tokens} in, 3 out")).prints("Cost: $0.000");
    assert!(shown.stdout.starts_with(project.read("goldens/shop.snap").split("---\n").nth(2).unwrap()));
    project
        .cli(&["show", "shop", "--format=html"])
        .passes()
        .prints("<!doctype html>")
        .prints("Never refund over $100.");
    project.cli(&["show", "shp"]).exits(2).says("shp").says("shop");

    let run = project.run(&[]);
    run.post(CHAT, &ask("Hi"));
    run.finish().passes();
    project.cli(&["show", "default"]).passes().prints("Cost: unknown");
}

#[test]
fn model_text_is_no_command_to_a_ci_runner() {
    let project = Project::new();
    golden(&project, "a", "Be brief.", "| Hello");
    project.commit();
    golden(&project, "a", "Be brief.", "| ##[error]Hello");
    let text = diff(&project, "text");
    assert!(text.contains("error]Hello") && !text.contains("##["), "{text}");
}

#[test]
fn a_changed_answer_that_no_golden_shows_gets_a_note() {
    let project = Project::new();
    project.provider.will([says("Yes."), says("No.")]);
    talk(&project, "default", RULES, &[]).passes();
    project.commit();
    assert!(!diff(&project, "text").contains("default"));
    talk(&project, "default", RULES, &["--mode=record"]).passes();
    assert_in_order(&diff(&project, "markdown"), &["the cassettes changed but no golden did", "default"]);
}
