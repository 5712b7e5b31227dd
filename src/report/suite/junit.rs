//! The JUnit view: a test suite for each category.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestRerun, TestSuite};

use super::{Outcome, Report, Status, Totals, Used, terminal};

pub fn render(report: &Report) -> Result<String, quick_junit::SerializeError> {
    let mut xml = quick_junit::Report::new("dubtape");
    xml.set_time(duration(report.seconds));
    for (category, outcomes) in report.categories() {
        let name = if category.is_empty() { "scenarios" } else { category };
        let used = outcomes.iter().copied().collect::<Totals>().used;
        let mut suite = TestSuite::new(name);
        suite.set_time(duration(used.seconds)).add_properties(properties(&used));
        suite.add_test_cases(outcomes.into_iter().map(|outcome| test_case(outcome, name)));
        xml.add_test_suite(suite);
    }
    // XML forbids these two as it does control characters, but the writer removes only those.
    Ok(xml.to_string()?.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}

fn test_case(outcome: &Outcome, category: &str) -> TestCase {
    let mut status = match outcome.status {
        Status::Passed | Status::Flaky => TestCaseStatus::success(),
        Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Skipped => TestCaseStatus::skipped(),
    };
    let first = outcome.failures.first().and_then(|failure| failure.message.lines().next());
    let message = first.or(outcome.note.as_deref()).unwrap_or_default();
    if outcome.status == Status::Flaky {
        let mut rerun = TestRerun::new(NonSuccessKind::Failure);
        rerun.set_message(message).set_description(terminal::details(outcome));
        status.add_rerun(rerun);
    }
    let diffs = outcome.failures.iter().filter_map(|failure| failure.detail.clone());
    let description: Vec<String> = [terminal::details(outcome)].into_iter().chain(diffs).collect();
    status.set_message(message).set_description(description.join("\n"));
    let mut case = TestCase::new(&outcome.name, status);
    case.set_classname(category).set_time(duration(outcome.used.seconds)).add_properties(properties(&outcome.used));
    case.add_properties(outcome.covers.iter().map(|requirement| ("covers", requirement.as_str())));
    case.extra.insert("file".into(), outcome.file.as_str().into());
    if let Some(evidence) = &outcome.evidence {
        case.set_system_out(&evidence.stdout).set_system_err(&evidence.stderr);
    }
    case
}

fn properties(used: &Used) -> [quick_junit::Property; 6] {
    let unknown = || "unknown".to_owned();
    [
        ("cpu_seconds", format!("{:.3}", used.cpu_seconds)),
        ("peak_memory", used.peak_memory.map_or_else(unknown, |bytes| bytes.to_string())),
        ("calls", used.calls.to_string()),
        ("input_tokens", used.input_tokens.to_string()),
        ("output_tokens", used.output_tokens.to_string()),
        ("dollars", used.dollars.map_or_else(unknown, |dollars| format!("{dollars:.6}"))),
    ]
    .map(|(name, value)| quick_junit::Property::new(name, value))
}

pub(super) fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
