//! Reading, checking and selecting scenario files.

use serde_json::{Value, json};

use crate::support::Project;

#[test]
fn a_mistake_is_reported_with_its_line_before_anything_runs() {
    let mistakes = [
        ("run: x\nexpcet:\n  exit: 1", ":2: unknown key `expcet`; did you mean `expect`?"),
        ("Run: x", ":1: unknown key `Run`; did you mean `run`?"),
        ("run: x\nexpect:\n  stdout:\n    contain: a", ":4: unknown key `contain`; did you mean `contains`?"),
        ("run: x\nexpect:\n  stdout:\n", ":3: a value is missing"),
        ("run: x\nexpect:\n  stdout:\n    contains: #tag", ":4: a value is missing"),
        ("run: x\nexpect:\n  stdout: { contains: [] }", ":3: this checks nothing"),
        ("run: x\nexpect:\n  stdout:\n    matches: '('", ":4: regex parse error"),
        ("run: x\nexpect:\n  stdout:\n    at:\n      id: 1", ":5: `id` is not a JSONPath"),
        ("run: x\nexpect:\n  stdout:\n    schema: gone.json", ":4: there is no file `gone.json`"),
        ("run: x\nexpect:\n  usage:\n    duration: 5s", ":4: this is never exact"),
        (
            "run: x\nexpect:\n  tools:\n    not_contains:\n      - tool: f\n        arguments: 1",
            ":6: unknown key `arguments`",
        ),
        ("run: x\nexpect:\n  tools:\n    each:\n      not_contains: { name: f }", ":5: unknown key `name`"),
        ("run: x\nexpect:\n  events:\n    not_contains: { type: error }", ":4: unknown key `type`"),
        ("run: x\nexpect:\n  tools:\n    not_contains: { tool: [a, b] }", ":4: `tool` must be one name"),
        ("run: x\nexpect:\n  request:\n    tools: { not_contains: { tool: f } }", ":4: a request's `tools` are names"),
        ("run: x\ntimeout: 30", ":2: `30` is not a time with a unit"),
        ("run: x\nrun: y", ":2: "),
        ("run: x\nworkspace: gone", ":2: there is no folder `gone`"),
        ("run: x\nneeds:\n  - fine\n  - fin", ":4: there is no scenario `fin`; did you mean `fine`?"),
        ("run: x\nneeds: bad", ":2: `needs` goes round in a cycle: bad → bad"),
        ("run: x\nscript:\n  - text: a\n  - args: {}", ":4: `args` needs a `tool`"),
        ("run: x\nfaults:\n  - call: 1", ":3: a fault needs"),
        ("run: x\nsteps:\n  - stdin: a\n    expect: { stdout: a }\n  - b", ":4: this step needs `wait`"),
        ("run: x\nmatrix:\n  A: [a, a]", ": the scope `bad/a` is also used"),
        ("# only a comment", ":1: a scenario needs `run`"),
    ];
    let project = Project::new();
    project.scenario("fine", "run: touch ran");
    for (yaml, message) in mistakes {
        project.scenario("bad", yaml);
        project.test(&["fine"]).exits(2).says(&format!("scenarios/bad.yaml{message}"));
    }
    assert!(!project.root.join("ran").exists());
}

#[test]
fn a_file_means_what_it_says_however_it_was_saved() {
    let project = Project::new();
    let yaml = "run: |\n  cat\n  echo $A $B $C\nstdin: 007\nenv: { A: no, B: 1.10, C: null }\ntags: no\n\
                expect:\n  stdout: |\n    007\n    no 1.10 null\n";
    project.write("scenarios/plain.yaml", yaml);
    project.write("scenarios/windows.YML", format!("\u{feff}{}", yaml.replace('\n', "\r\n")));
    project.write("scenarios/_data/other.yaml", "not: a scenario");
    project.test(&["--tag=no"]).passes().prints("2 passed");
}

fn labelled_project() -> Project {
    let project = Project::new();
    project.scenario("login", "run: 'true'\npriority: 0");
    project.scenario("billing/refund", "run: 'true'\nneeds: login\ntags: [slow]\ncovers: R-1\npriority: 2");
    project.scenario("billing/invoice", "run: 'true'\nmatrix: { LANG: [en, de] }");
    project.scenario("search", "run: 'true'\ntags: [slow, web]\ncategory: shop\npriority: 1");
    project
}

#[test]
fn a_selection_takes_what_it_needs() {
    let project = labelled_project();
    for (args, wanted) in [
        (&["billing/refund"][..], "billing/refund login"),
        (&["./scenarios/search.yaml", "log*"], "login search"),
        (&["billing/invoice/de"], "billing/invoice/de"),
        (&["billing/", "--skip-tag=slow"], "billing/invoice/en billing/invoice/de"),
        (&["--tag=slow", "--category=shop"], "search"),
        (&["--covers=R-1"], "billing/refund login"),
        (&["--priority=1"], "login search"),
    ] {
        let listed = project.test(&[args, &["--list"]].concat()).passes().stdout;
        let names: Vec<&str> = listed.lines().filter_map(|line| line.split_whitespace().next()).collect();
        assert_eq!(names.join(" "), wanted, "{args:?}");
    }
    assert!(project.files("goldens").is_empty());
}

#[test]
fn selecting_nothing_is_an_error() {
    Project::new().test(&[]).exits(2).says("there are no scenarios");
    let project = labelled_project();
    project.test(&["login", "serch"]).exits(2).says("did you mean `search`?");
    project.test(&["--tag=slow", "--tag=fast"]).exits(2).says("the tag `fast`");
    project.test(&["login", "--tag=web"]).exits(2).says("no scenario is selected");
}

#[test]
fn shards_keep_needs_together_and_merge_into_a_full_run() {
    let project = labelled_project();
    let names = |report: &Value| report["scenarios"].as_array().unwrap().iter().map(|s| s["name"].clone()).collect();
    let first = project.report(&["--shard=1/5"], 0);
    assert_eq!((&first["extent"], names(&first)), (&json!("shard"), json!(["billing/refund", "login"])));
    let files = [1, 2, 3, 4, 5].map(|index| format!("{index}.json"));
    for (index, file) in files.iter().enumerate() {
        project.test(&[&format!("--shard={}/5", index + 1), "--json", file]).passes();
    }
    let merge = |files: &[String]| -> Vec<String> { [&["--merge".to_owned()], files].concat() };
    let all = merge(&files);
    let merged = project.report(&all.iter().map(String::as_str).collect::<Vec<_>>(), 0);
    let whole = project.report(&[], 0);
    assert_eq!((&merged["extent"], &whole["extent"]), (&json!("full"), &json!("full")));
    assert_eq!((names(&merged), &merged["covers"]), (names(&whole), &json!({ "R-1": { "billing/refund": "passed" } })));
    assert_eq!(merged["categories"]["billing"]["passed"], 3);
    assert_eq!(project.report(&["login"], 0)["extent"], "filtered");
    project.test(&["--merge", "1.json", "3.json"]).exits(2).says("shard 2/5 is missing");
    project.test(&["--merge", "1.json", "1.json"]).exits(2).says("the same shard");
}

#[test]
fn the_schema_takes_the_worked_suite_and_refuses_a_typo() {
    let schema = serde_json::from_str(&Project::new().cli(&["test", "--schema"]).passes().stdout).unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    for folder in ["scenarios", "tests/scripted-turns/scenarios"] {
        for path in std::fs::read_dir(root.join(folder)).unwrap().map(|entry| entry.unwrap().path()) {
            let scenario = dubtape::internal::from_yaml(&std::fs::read_to_string(&path).unwrap()).unwrap();
            validator.validate(&scenario).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        }
    }
    assert!(
        validator.is_valid(&json!({ "run": true, "tags": "a", "trials": 3, "steps": ["a"], "expect": { "exit": 1 } }))
    );
    for wrong in
        [json!({}), json!({ "run": "x", "expcet": {} }), json!({ "run": "x", "expect": { "stdout": { "has": 1 } } })]
    {
        assert!(!validator.is_valid(&wrong), "{wrong}");
    }
}
