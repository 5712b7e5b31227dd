//! The rows of a diff that are worth showing for some of its edits, and their changed words.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::golden::change::{Diff, Row, Span, compare_words};
use crate::golden::transcript::is_hidden;

/// How much of a long line is kept on either side of a changed word.
const AROUND_WORDS: usize = 50;
const LONGEST_WHOLE_LINE: usize = 140;
/// How far up a heading is looked for.
const FARTHEST_HEADING: usize = 5000;

/// The edits' rows, with `context` unchanged rows around each and the headings that it stands under. `None` is a gap.
pub fn rows(diff: &Diff, edits: impl IntoIterator<Item = usize>, context: usize) -> Vec<Option<Row>> {
    let mut shown = BTreeSet::new();
    let line = |row: usize| diff.new_line(diff.rows[row]).or(diff.old_line(diff.rows[row])).unwrap_or_default();
    let depth = |row: usize| line(row).len() - line(row).trim_start_matches(' ').len();
    for edit in edits.into_iter().map(|edit| diff.edits[edit].rows.clone()) {
        let is_context = |row: &usize| !diff.rows[*row].is_changed && !line(*row).is_empty();
        let mut inner = depth(edit.start);
        for row in (0..edit.start).rev().take(FARTHEST_HEADING) {
            if inner == 0 {
                break;
            } else if depth(row) < inner && !line(row).is_empty() {
                inner = depth(row);
                shown.extend(Some(row).filter(is_context));
            }
        }
        // Context stays within the block.
        let in_block = |row: &usize| is_context(row) && depth(*row) > 0;
        shown.extend((0..edit.start).rev().take(context).take_while(|row| depth(edit.start) > 0 && in_block(row)));
        shown.extend((edit.end..diff.rows.len()).take(context).take_while(in_block));
        shown.extend(edit);
    }
    let mut rows = Vec::new();
    let mut last = None;
    for row in shown {
        match last.map(|last| last + 1..row) {
            Some(gap) if gap.len() == 1 && !diff.rows[gap.start].is_changed => rows.push(Some(diff.rows[gap.start])),
            Some(gap) if !gap.is_empty() => rows.push(None),
            _ => {}
        }
        rows.push(Some(diff.rows[row]));
        last = Some(row);
    }
    rows
}

/// Each side of a row in stretches. Words are marked only where the sides are alike.
pub fn spans<'a>(old: Option<&'a str>, new: Option<&'a str>) -> [Option<Vec<Span<'a>>>; 2] {
    match old.zip(new).filter(|(old, new)| old != new).and_then(|(old, new)| compare_words(old, new)) {
        Some(pairs) => [0, 1].map(|side| Some(pairs.iter().map(|pair| pair[side]).collect())),
        None => [old, new].map(|line| line.map(|text| vec![Span { text, is_changed: false }])),
    }
}

/// A line of a unified diff.
pub struct Line<'a> {
    /// `-`, `+` or a space.
    pub sign: char,
    /// Each stretch, and whether it is marked as changed.
    pub spans: Vec<(Cow<'a, str>, bool)>,
}

/// Rows one under the other, with long lines cut down to their changed words. Any stretch of changed text ends after
/// `longest` characters.
pub fn unified<'a>(diff: &'a Diff, rows: &[Option<Row>], longest: usize) -> Vec<Line<'a>> {
    let (mut lines, mut added) = (Vec::new(), Vec::new());
    for row in rows {
        match *row {
            Some(row) if row.is_changed => {
                let [old, new] = spans(diff.old_line(row), diff.new_line(row));
                lines.extend(old.map(|spans| shortened('-', &spans, longest)));
                added.extend(new.map(|spans| shortened('+', &spans, longest)));
            }
            _ => {
                let text = row.and_then(|row| diff.new_line(row)).unwrap_or("  ⋮");
                lines.append(&mut added);
                lines.push(shortened(' ', &[Span { text, is_changed: false }], LONGEST_WHOLE_LINE));
            }
        }
    }
    lines.append(&mut added);
    lines
}

fn shortened<'a>(sign: char, spans: &[Span<'a>], longest: usize) -> Line<'a> {
    let is_long = spans.iter().map(|span| span.text.len()).sum::<usize>() > LONGEST_WHOLE_LINE;
    let shorten = |(index, span): (usize, &Span<'a>)| {
        let text = match index {
            _ if span.is_changed || spans.len() == 1 => without_middle(span.text, longest, 0),
            _ if !is_long => span.text.into(),
            0 => without_middle(
                span.text,
                span.text.len() - span.text.trim_start_matches([' ', '|']).len(),
                AROUND_WORDS,
            ),
            _ if index + 1 == spans.len() => without_middle(span.text, AROUND_WORDS, 0),
            _ => without_middle(span.text, AROUND_WORDS, AROUND_WORDS),
        };
        (if text.contains(is_hidden) { visible(&text).into_owned().into() } else { text }, span.is_changed)
    };
    Line { sign, spans: spans.iter().enumerate().map(shorten).collect() }
}

pub fn without_middle(text: &str, head: usize, tail: usize) -> Cow<'_, str> {
    let starts = || text.char_indices().map(|(at, _)| at);
    let head_end = starts().nth(head).unwrap_or(text.len());
    let tail_start = starts().rev().take(tail).last().unwrap_or(text.len());
    if head_end + '…'.len_utf8() >= tail_start {
        return text.into();
    }
    format!("{}…{}", &text[..head_end], &text[tail_start..]).into()
}

/// dubtape writes no hidden character into a golden, but a pull request can.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return text.into();
    }
    let shown =
        |character: char| if is_hidden(character) { character.escape_default().to_string() } else { character.into() };
    text.chars().map(shown).collect::<String>().into()
}
