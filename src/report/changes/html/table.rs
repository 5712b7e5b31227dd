//! Lines of a transcript as the cells of a table, with their indent and bar turned into style.

use crate::golden::change::{Diff, Row, Span};
use crate::golden::transcript::{CALL, INDENT};
use crate::report::changes::excerpt;

const CONTEXT: usize = 3;
const DEEPEST_INDENT: usize = 12;
/// How much of an added or removed test is kept on a page that is too large to be whole.
const FIRST_LINES: usize = 40;

pub struct Table<'a> {
    pub has_two_sides: bool,
    pub blocks: Vec<Block<'a>>,
}

pub enum Block<'a> {
    Shown(Vec<Vec<Cell<'a>>>),
    /// Unchanged lines, behind a click.
    Folded(Vec<Vec<Cell<'a>>>),
    LeftOut(Option<usize>),
}

pub struct Cell<'a> {
    pub class: String,
    pub spans: Vec<Span<'a>>,
}

impl<'a> Table<'a> {
    pub fn excerpt(diff: &'a Diff, rows: &[Option<Row>]) -> Self {
        let block = |rows: &[Option<Row>]| match rows {
            [None] => Block::LeftOut(None),
            _ => Block::Shown(rows.iter().flatten().map(|row| cells(diff, *row)).collect()),
        };
        Self {
            has_two_sides: true,
            blocks: rows.chunk_by(|one, next| one.is_some() && next.is_some()).map(block).collect(),
        }
    }

    pub fn side_by_side(diff: &'a Diff, is_whole: bool) -> Self {
        let all = |rows: &[Row]| rows.iter().map(|row| cells(diff, *row)).collect();
        let mut blocks = Vec::new();
        let runs: Vec<&[Row]> = diff.rows.chunk_by(|one, next| one.is_changed == next.is_changed).collect();
        for (index, rows) in runs.iter().enumerate() {
            let [before, after] = [index > 0, index + 1 < runs.len()].map(|is_near| if is_near { CONTEXT } else { 0 });
            if rows[0].is_changed || rows.len() <= before + after + CONTEXT {
                blocks.push(Block::Shown(all(rows)));
                continue;
            }
            let middle = &rows[before..rows.len() - after];
            blocks.push(Block::Shown(all(&rows[..before])));
            blocks.push(if is_whole { Block::Folded(all(middle)) } else { Block::LeftOut(Some(middle.len())) });
            blocks.push(Block::Shown(all(&rows[rows.len() - after..])));
        }
        Self { has_two_sides: true, blocks }
    }

    pub fn one_side(mut lines: impl Iterator<Item = &'a str>, is_whole: bool) -> Self {
        let row = |line: &'a str| {
            let (class, text) = styled(line);
            vec![Cell { class, spans: vec![Span { text, is_changed: false }] }]
        };
        let shown = lines.by_ref().take(if is_whole { usize::MAX } else { FIRST_LINES }).map(row).collect();
        let rest = Some(lines.count()).filter(|count| *count > 0).map(|count| Block::LeftOut(Some(count)));
        Self { has_two_sides: false, blocks: std::iter::once(Block::Shown(shown)).chain(rest).collect() }
    }
}

fn cells(diff: &Diff, row: Row) -> Vec<Cell<'_>> {
    let sides = [diff.old_line(row), diff.new_line(row)].map(|line| line.map(styled));
    let [old, new] = sides.each_ref().map(|side| side.as_ref().map(|(_, text)| *text));
    let tones = if row.is_changed { [" old", " new"] } else { ["", ""] };
    let sides = sides.into_iter().zip(excerpt::spans(old, new)).zip(tones);
    let cells = sides.map(|((side, spans), tone)| Cell {
        class: side.map_or("none".into(), |(class, _)| class + tone),
        spans: spans.unwrap_or_default(),
    });
    cells.collect()
}

/// The CSS classes that stand for a line's start, and the rest of it.
fn styled(line: &str) -> (String, &str) {
    let depth = ((line.len() - line.trim_start_matches(' ').len()) / INDENT.len()).min(DEEPEST_INDENT);
    let line = &line[depth * INDENT.len()..];
    let (kind, text) = match (depth, line.strip_prefix('|')) {
        (0, _) if line.starts_with("# ") || line.starts_with(CALL) => ("turn", line.trim_start_matches(['#', ' '])),
        (0, _) if line.is_empty() => ("", line),
        (0, _) if line.starts_with('(') => ("aside", line),
        (0, _) if line.starts_with("answer") || line.starts_with("response") => ("role model", line),
        (0, _) => ("role", line),
        (_, Some(quoted)) if quoted.starts_with('"') => ("text quoted", quoted),
        (_, Some(text)) => ("text", text.strip_prefix(' ').unwrap_or(text)),
        (1, None) if line.starts_with("call ") => ("call", line),
        (_, None) => ("", line),
    };
    (if depth == 0 { kind.into() } else { format!("d{depth} {kind}") }, text)
}
