//! Random histories of a project, checked against a model of what dubtape promises; and one suite replayed many times.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::support::*;

const SECRET: &str = "CANARY-password-01";
const SCOPES: [&str; 2] = ["one", "two"];

#[derive(Debug, Clone)]
enum Step {
    Run {
        scope: usize,
        mode: &'static str,
        provider_fails: bool,
        command_fails: bool,
    },
    /// Gives a scope's test other questions to ask.
    Edit {
        scope: usize,
        questions: Vec<u8>,
    },
    Accept,
    Prune,
    Move,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let (mode, rarely) =
        (prop::sample::select(&["auto", "auto", "replay", "record"][..]), || prop::bool::weighted(0.15));
    let run = (0..2_usize, mode, rarely(), rarely());
    let edit = (0..2_usize, prop::collection::vec(0..3_u8, 1..4));
    let step = prop_oneof![
        6 => run.prop_map(|(scope, mode, provider_fails, command_fails)| Step::Run { scope, mode, provider_fails, command_fails }),
        3 => edit.prop_map(|(scope, questions)| Step::Edit { scope, questions }),
        2 => Just(Step::Accept),
        1 => Just(Step::Prune),
        1 => Just(Step::Move),
    ];
    prop::collection::vec(step, 12..24)
}

/// For each question, its answers in order.
type Answers = BTreeMap<u8, Vec<String>>;

#[derive(Default)]
struct Test {
    questions: Vec<u8>,
    stored: Answers,
    /// The questions of the last run, if it was whole. The cassettes of any others may be deleted.
    in_use: Option<Vec<u8>>,
}

fn question(project: &Project, number: u8) -> Value {
    ask(&format!("Question {number} in {} with {SECRET}", project.root.display()))
}

fn on_disk(project: &Project, scope: &str) -> Answers {
    let read = |text: String| {
        let (file, number): (Value, u8) =
            (serde_json::from_str(&text).unwrap(), text.split_once("Question ").unwrap().1[..1].parse().unwrap());
        let said = |answer: &Value| answer["json"]["choices"][0]["message"]["content"].as_str().unwrap().to_owned();
        (number, file["answers"].as_array().unwrap().iter().map(said).collect())
    };
    project.files(&format!("cassettes/{scope}")).into_values().map(read).collect()
}

impl Test {
    fn run(&mut self, project: &Project, scope: &str, mode: &str, provider_fails: bool, command_fails: bool) {
        let run = project.run(&[&format!("--scope={scope}"), &format!("--mode={mode}")]);
        let (before, mut got, mut is_whole) = (self.stored.clone(), Answers::new(), true);
        for number in &self.questions {
            let asked_before = project.provider.seen().len();
            let answer = run.post(CHAT, &question(project, *number));
            let reached_provider = project.provider.seen().len() > asked_before;
            let so_far = got.entry(*number).or_default();
            match before.get(number).and_then(|answers| answers.get(so_far.len())).filter(|_| mode != "record") {
                Some(recorded) => {
                    assert_eq!((&answer.said(), reached_provider), (recorded, false), "no wrong answer");
                    so_far.push(answer.said());
                }
                None if mode == "replay" || provider_fails => {
                    assert_eq!((answer.is_miss(), reached_provider), (mode == "replay", mode != "replay"));
                    is_whole = false;
                }
                None => so_far.push(answer.said()),
            }
        }
        let output = run.exit(u8::from(command_fails));
        assert!(is_whole || output.status != 0, "no silent miss: {output:?}");
        assert!(output.status == 0 || !is_whole || command_fails || output.stderr.contains("golden"), "{output:?}");
        for (number, answers) in got.into_iter().filter(|(_, answers)| !answers.is_empty()) {
            let old = before.get(&number).map_or(0, Vec::len);
            let replaces = mode == "record" && is_whole && !command_fails;
            if replaces || old == 0 || (mode == "auto" && answers.len() > old) {
                self.stored.insert(number, answers);
            }
        }
        self.in_use = (is_whole && !command_fails).then(|| self.questions.clone());
    }

    /// Whether the files are deleted is dubtape's choice; the model only says which may be.
    fn after_cleaning(&mut self, project: &Project, scope: &str) {
        let left = on_disk(project, scope);
        if let Some(in_use) = &self.in_use {
            self.stored.retain(|number, _| in_use.contains(number) || left.contains_key(number));
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 12, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, max_shrink_iters: 40, ..Config::default() })]

    #[test]
    fn any_history_keeps_the_promises(steps in steps()) {
        let (mut project, counter) = (Project::new(), Arc::new(AtomicUsize::new(0)));
        project.set("DB_PASSWORD", SECRET);
        let mut tests = [(); 2].map(|()| Test { questions: vec![0, 1], ..Test::default() });
        for (position, step) in steps.into_iter().enumerate() {
            match step {
                Step::Run { scope, mode, provider_fails, command_fails } => {
                    let counter = counter.clone();
                    let answer = move || says(&format!("answer {}", counter.fetch_add(1, Ordering::Relaxed)));
                    project.provider.answers(move |_| if provider_fails { fails(429, SECRET) } else { answer() });
                    tests[scope].run(&project, SCOPES[scope], mode, provider_fails, command_fails);
                }
                Step::Edit { scope, questions } => tests[scope].questions = questions,
                Step::Accept | Step::Prune => {
                    project.cli(&[if matches!(step, Step::Accept) { "accept" } else { "prune" }]);
                    tests.iter_mut().zip(SCOPES).for_each(|(test, scope)| test.after_cleaning(&project, scope));
                }
                Step::Move => {
                    let root = project.root.with_file_name(format!("moved-{position}"));
                    std::fs::rename(std::mem::replace(&mut project.root, root.clone()), root).unwrap();
                }
            }
            for (test, scope) in tests.iter().zip(SCOPES) {
                prop_assert_eq!(&on_disk(&project, scope), &test.stored, "no bad or lost recording, at step {}", position);
            }
            prop_assert!(project.files(".").values().all(|text| !text.contains("CANARY")), "no secret");
        }
    }
}

/// `DUBTAPE_REPLAYS=1000` makes it a soak test.
#[test]
fn a_concurrent_suite_gives_the_same_verdict_and_goldens_in_any_order() {
    let replays = std::env::var("DUBTAPE_REPLAYS").map_or(20, |count| count.parse().unwrap());
    let (project, counter) = (Project::new(), AtomicUsize::new(0));
    project.provider.answers(move |_| says(&format!("answer {}", counter.fetch_add(1, Ordering::Relaxed))));
    // Some conversations open with the same request, and each run has other ids.
    let converse = |run: &Run, round: usize, topic: usize| {
        let id = format!("{:08x}-6c1e-4d55-9d0a-3f6f1c2b7e01", round * 100 + topic % 4);
        let first = json!({ "role": "user", "content": format!("Topic {}, job {id}", topic % 4) });
        let said = json!({ "role": "assistant", "content": run.post(CHAT, &json!({ "model": "m", "messages": [first] })).said() });
        let messages = [first, said, json!({ "role": "user", "content": "Go on" })];
        run.post(CHAT, &json!({ "model": "m", "messages": messages })).said()
    };
    let suite = |run: Run, round: usize| {
        let mut topics: Vec<usize> = (0..6).collect();
        topics.sort_by_key(|topic| (topic + 1) * (round * 7919 + 13) % 101);
        let mut answers: Vec<String> = std::thread::scope(|threads| {
            let run = &run;
            let started: Vec<_> =
                topics.iter().map(|topic| threads.spawn(move || converse(run, round, *topic))).collect();
            started.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        answers.sort();
        run.finish().passes();
        (answers, project.files("goldens"), project.files("cassettes"))
    };
    let recorded = suite(project.run(&["--scope=fan"]), 0);
    (1..=replays)
        .for_each(|round| assert_eq!(suite(project.replay(&["--scope=fan"]), round), recorded, "round {round}"));
}
