//! A miss in the summary: its diff against the nearest recording, and the command or rule that would settle it.

use std::fmt::Write;

use super::{Group, one_line};
use crate::config::Mode;
use crate::matching::{Difference, Hint};
use crate::report::changes::terminal;
use crate::report::console::{BAD, FAINT, STRONG, WARN};
use crate::scope::{Miss, Reason};
use crate::secrets::Gate;

const MOST_DIFFERENCES: usize = 5;

pub fn hints(miss: &Miss) -> &[Hint] {
    if let Reason::Differs { explanation, .. } = &miss.reason { &explanation.hints } else { &[] }
}

pub fn missed(group: &Group, gate: &Gate) -> String {
    let (ledger, miss) = group[0];
    let mut out = format!("{BAD}miss:{BAD:#} {}", heading(group, gate));
    out += &details(group, gate);
    let is_edit = matches!(miss.reason, Reason::Differs { .. }) && !ledger.scope.is_default();
    let without_key = if is_edit { ", or without one with --carry-over" } else { "" };
    let _ = match ledger.mode {
        Mode::Replay => writeln!(out, "  To record it, run again with a key and --mode auto{without_key}."),
        _ if is_edit => writeln!(out, "  To go on without a key, run again with --carry-over."),
        _ => Ok(()),
    };
    out
}

pub fn near(group: &Group, gate: &Gate) -> String {
    format!(
        "{WARN}recorded anew, close to an unused cassette:{WARN:#} {}{}",
        heading(group, gate),
        details(group, gate)
    )
}

fn heading(group: &Group, gate: &Gate) -> String {
    let (first, requests) = (&group[0].0.scope, group.iter().map(|(_, miss)| miss.count).sum::<u64>());
    let scopes = match group.len() {
        1 if first.is_default() => String::new(),
        1 => format!(" in {first}"),
        count => format!(" in {first} and {} more", count - 1),
    };
    let requests = if requests > 1 { format!(" ({requests} requests)") } else { String::new() };
    format!("{}{scopes}{requests}\n", one_line(&gate.scrub(&group[0].1.request)))
}

fn details(group: &Group, gate: &Gate) -> String {
    let ((ledger, miss), mut out) = (group[0], String::new());
    let safe = |text: &str| one_line(&gate.scrub(text));
    if let Reason::Differs { nearest, explanation } = &miss.reason {
        let _ = writeln!(out, "  {FAINT}nearest: {}{FAINT:#}", safe(nearest));
        for difference in explanation.differences.iter().take(MOST_DIFFERENCES) {
            let _ = write!(out, "  at {STRONG}{}{STRONG:#}\n{}", safe(&difference.path), diff(difference, gate));
        }
        out += &super::more(explanation.differences.len(), MOST_DIFFERENCES, "or more other differences");
    } else {
        let _ = writeln!(out, "  {}", sentence(&safe(&miss.reason.describe(&ledger.scope))));
    }
    for note in &miss.notes {
        let _ = writeln!(out, "  {}", sentence(&safe(note)));
    }
    for Hint { kind, advice, rule } in hints(miss) {
        let _ = writeln!(out, "  {WARN}{}{WARN:#} {advice}", sentence(kind));
        out.extend(rule.iter().flat_map(|rule| rule.lines()).map(|line| format!("    {}\n", safe(line))));
    }
    out
}

fn sentence(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    format!("{}{}.", first.to_uppercase(), rest.trim_end_matches('.'))
}

fn diff(difference: &Difference, gate: &Gate) -> String {
    // Scrubbed before it is cut into words, which would hide a secret from the gate.
    let side = |text: &Option<String>| text.as_ref().map(|text| gate.scrub(text).to_string());
    terminal::texts(side(&difference.recorded).as_deref(), side(&difference.sent).as_deref())
}
