//! Two transcripts line against line, cut into edits that each have one topic.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use super::topic::{self, Place, Topic};
use super::words::compare_words;

/// Running out of time only makes the edits larger. Whether a golden changed is decided without a diff.
const PATIENCE: Duration = Duration::from_secs(2);

/// A line of each side, by its index. A side that has no counterpart to the other's line has `None`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Row {
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub is_changed: bool,
}

#[derive(Debug, Clone)]
pub struct Edit {
    pub topic: Topic,
    pub rows: Range<usize>,
    /// Equal for edits that change the same words in the same way, whatever else their lines hold.
    pub fingerprint: u64,
}

#[derive(Debug, Clone, Default)]
pub struct Diff {
    old: Side,
    new: Side,
    pub rows: Vec<Row>,
    pub edits: Vec<Edit>,
}

#[derive(Debug, Clone, Default)]
struct Side {
    text: String,
    lines: Vec<Range<usize>>,
}

impl Side {
    fn new(text: String) -> Self {
        let start = |line: &str| line.as_ptr().addr() - text.as_ptr().addr();
        let lines = text.lines().map(|line| start(line)..start(line) + line.len()).collect();
        Self { text, lines }
    }

    fn line(&self, index: usize) -> &str {
        &self.text[self.lines[index].clone()]
    }
}

impl Diff {
    /// Where one side is empty, as for a new test, there are rows but no edits.
    pub fn new(old: String, new: String) -> Self {
        let (old, new) = (Side::new(old), Side::new(new));
        let mut cutter = Cutter::new(&old.text, &new.text);
        cutter.cut();
        let Cutter { rows, mut edits, .. } = cutter;
        if old.text.is_empty() || new.text.is_empty() {
            edits.clear();
        }
        Self { old, new, rows, edits }
    }

    pub fn old_line(&self, row: Row) -> Option<&str> {
        row.old.map(|index| self.old.line(index))
    }

    pub fn new_line(&self, row: Row) -> Option<&str> {
        row.new.map(|index| self.new.line(index))
    }

    /// Equal for two diffs that are made of the same edits. `None` if there are none.
    pub fn fingerprints(&self) -> Option<Vec<u64>> {
        let mut fingerprints: Vec<u64> = self.edits.iter().map(|edit| edit.fingerprint).collect();
        fingerprints.sort_unstable();
        fingerprints.dedup();
        (!fingerprints.is_empty()).then_some(fingerprints)
    }
}

struct Outline<'a> {
    lines: Vec<&'a str>,
    places: Vec<Place<'a>>,
}

impl<'a> Outline<'a> {
    fn new(text: &'a str) -> Self {
        let lines: Vec<&str> = text.lines().collect();
        Self { places: topic::places(&lines), lines }
    }

    fn tools(&self, range: Range<usize>) -> Vec<&'a str> {
        let tool = |place: &Place<'a>| if let Place::ToolCall(tool) = place { Some(*tool) } else { None };
        self.places[range].iter().filter_map(tool).collect()
    }

    fn calls(&self, range: Range<usize>) -> usize {
        self.lines[range].iter().filter(|line| **line == "answer" || line.starts_with("response,")).count()
    }

    fn all(&self) -> Range<usize> {
        0..self.lines.len()
    }

    /// Where the stop reason or error at the end of `range` starts. It is news of its own.
    fn ending(&self, range: &Range<usize>) -> usize {
        let last = range.clone().rfind(|&line| !matches!(self.places[line], Place::Stop | Place::Failure));
        last.map_or(range.start, |last| last + 1)
    }

    /// The end of the lines from the start of `range` on that are all in one place.
    fn place_end(&self, range: &Range<usize>) -> usize {
        range.clone().find(|&line| self.places[line] != self.places[range.start]).unwrap_or(range.end)
    }
}

struct Cutter<'a> {
    old: Outline<'a>,
    new: Outline<'a>,
    tool_calls: Topic,
    calls: Topic,
    has_same_tool_calls: bool,
    rows: Vec<Row>,
    edits: Vec<Edit>,
}

impl<'a> Cutter<'a> {
    fn new(old: &'a str, new: &'a str) -> Self {
        let (old, new) = (Outline::new(old), Outline::new(new));
        let (old_tools, new_tools) = (old.tools(old.all()), new.tools(new.all()));
        Self {
            tool_calls: topic::tool_calls(&old_tools, &new_tools),
            calls: topic::calls(old.calls(old.all()), new.calls(new.all())),
            has_same_tool_calls: old_tools == new_tools,
            old,
            new,
            rows: Vec::new(),
            edits: Vec::new(),
        }
    }

    fn cut(&mut self) {
        let deadline = Some(Instant::now() + PATIENCE);
        let operations =
            similar::capture_diff_slices_deadline(Algorithm::Patience, &self.old.lines, &self.new.lines, deadline);
        let (mut old_next, mut new_next) = (0, 0);
        for (tag, old, new) in operations.iter().map(similar::DiffOp::as_tag_tuple) {
            if tag == DiffTag::Equal {
                self.changed(old_next..old.start, new_next..new.start);
                (old_next, new_next) = (old.end, new.end);
                self.rows.extend(old.zip(new).map(|(old, new)| Row {
                    old: Some(old),
                    new: Some(new),
                    is_changed: false,
                }));
            }
        }
        self.changed(old_next..self.old.lines.len(), new_next..self.new.lines.len());
    }

    /// A tool call or a turn that comes or goes is one event, with all the lines that it brings.
    fn changed(&mut self, old: Range<usize>, new: Range<usize>) {
        let topic = if !self.has_same_tool_calls && self.old.tools(old.clone()) != self.new.tools(new.clone()) {
            self.tool_calls.clone()
        } else if self.old.calls(old.clone()) != self.new.calls(new.clone()) || self.turns_differ(&old, &new) {
            self.calls.clone()
        } else {
            return self.edit_by_place(old, new);
        };
        let (old_end, new_end) = (self.old.ending(&old), self.new.ending(&new));
        self.edit(topic, old.start..old_end, new.start..new_end);
        self.edit_by_place(old_end..old.end, new_end..new.end);
    }

    fn edit_by_place(&mut self, mut old: Range<usize>, mut new: Range<usize>) {
        while !(old.is_empty() && new.is_empty()) {
            let old_place = (!old.is_empty()).then(|| self.old.places[old.start]);
            let new_place = (!new.is_empty()).then(|| self.new.places[new.start]);
            let (mut old_end, mut new_end) = (self.old.place_end(&old), self.new.place_end(&new));
            let topics = (old_place.map(Place::topic), new_place.map(Place::topic));
            let topic = match topics {
                (Some(was), Some(is)) if was == is => is,
                (Some(_), Some(is)) if old_place.is_some_and(|place| self.new.places[new.clone()].contains(&place)) => {
                    old_end = old.start;
                    is
                }
                (Some(was), _) => {
                    new_end = new.start;
                    was
                }
                (None, is) => is.unwrap_or_else(|| self.calls.clone()),
            };
            self.edit_by_line(topic, old.start..old_end, new.start..new_end);
            (old.start, new.start) = (old_end, new_end);
        }
    }

    fn turns_differ(&self, old: &Range<usize>, new: &Range<usize>) -> bool {
        let turns = |side: &Outline, range: &Range<usize>| {
            side.places[range.clone()].iter().filter(|place| matches!(place, Place::Call | Place::Conversation)).count()
        };
        turns(&self.old, old) != turns(&self.new, new)
    }

    /// Lines that were each edited a little are an edit each, so that one of them is still seen to be shared.
    fn edit_by_line(&mut self, topic: Topic, mut old: Range<usize>, mut new: Range<usize>) {
        while old.len() + new.len() > 2
            && !(old.is_empty() || new.is_empty())
            && compare_words(self.old.lines[old.start], self.new.lines[new.start]).is_some()
        {
            self.edit(topic.clone(), old.start..old.start + 1, new.start..new.start + 1);
            (old.start, new.start) = (old.start + 1, new.start + 1);
        }
        self.edit(topic, old, new);
    }

    fn edit(&mut self, topic: Topic, old: Range<usize>, new: Range<usize>) {
        if old.is_empty() && new.is_empty() {
            return;
        }
        let mut hasher = DefaultHasher::new();
        topic.hash(&mut hasher);
        let (old_lines, new_lines) = (&self.old.lines[old.clone()], &self.new.lines[new.clone()]);
        let pairs = if let ([old], [new]) = (old_lines, new_lines) { compare_words(old, new) } else { None };
        match pairs {
            // The word before a change tells `limit: 1` from `count: 1`.
            Some(pairs) => {
                pairs.iter().enumerate().filter(|(_, [old, _])| old.is_changed).for_each(|(at, [old, new])| {
                    let before = at.checked_sub(1).and_then(|at| last_word(pairs[at][0].text));
                    (before, old.text, new.text).hash(&mut hasher);
                })
            }
            None => (old_lines, new_lines).hash(&mut hasher),
        }
        let start = self.rows.len();
        let side = |range: &Range<usize>, offset: usize| (offset < range.len()).then(|| range.start + offset);
        let row = |offset| Row { old: side(&old, offset), new: side(&new, offset), is_changed: true };
        self.rows.extend((0..old.len().max(new.len())).map(row));
        self.edits.push(Edit { topic, rows: start..self.rows.len(), fingerprint: hasher.finish() });
    }
}

fn last_word(text: &str) -> Option<&str> {
    text.rsplit(|character: char| !(character.is_alphanumeric() || character == '_')).find(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::super::{Kind, Words};
    use super::*;
    use proptest::prelude::*;

    const START: &str =
        "# conversation with x\nsettings\n  model: a\ntools\n  pay\n    | Pays.\nuser\n  | Hi\nanswer\n";

    fn topics(old: &str, new: &str) -> Vec<(Kind, String)> {
        let told = |edit: &Edit| {
            let words = edit.topic.title.0.iter().map(|(Words::Own(text) | Words::Name(text))| text.as_str());
            (edit.topic.kind, words.collect())
        };
        Diff::new(old.into(), new.into()).edits.iter().map(told).collect()
    }

    #[test]
    fn a_change_of_behaviour_is_named() {
        let next = "  | Ok\n\n## next call\nuser\n  | And?\nanswer\n  | No\n";
        for (old, new, titles) in [
            ("  call pay\n    sum: 1\n", "  call pay\n    sum: 2\n", &["Calls pay with other arguments"][..]),
            ("  call pay\n    sum: 1\n", "  call ask\n    why: 2\n", &["Calls ask instead of pay"]),
            (
                "  call pay\n",
                "  | I\n  stopped by the token limit\n",
                &["No longer calls pay", "The model stops for another reason"],
            ),
            ("  | {\n  | \"ok\": true\n", "  | {\n  | \"ok\": false\n", &["Structured output changed"]),
            ("  | Ok\n", next, &["Makes more calls"]),
            ("\n# program\nexit status 0\n", "\n# program\nexit status 1\n", &["The exit status changed"]),
        ] {
            let expected: Vec<_> = titles.iter().map(|title| (Kind::Behaviour, (*title).to_owned())).collect();
            assert_eq!(topics(&format!("{START}{old}"), &format!("{START}{new}")), expected);
        }
    }

    #[test]
    fn prompts_and_wording_are_told_apart_whatever_the_text_says() {
        let old = format!("{START}  | Yes\n");
        let new = old.replace("Pays.", "call pay").replace("model: a", "model: b").replace("Yes", "call pay");
        let expected = [
            (Kind::Prompt, "Settings changed"),
            (Kind::Prompt, "The tool pay changed"),
            (Kind::Wording, "The answer is worded differently"),
        ];
        assert_eq!(topics(&old, &new), expected.map(|(kind, title)| (kind, title.to_owned())));
    }

    const LINES: &str =
        "((answer|user|## next call|  call a|  call b|    n: 1|  \\| a b|  \\| a c|  stopped by x|é|)\n){1,12}";

    proptest! {
        #[test]
        fn rows_hold_both_sides_and_each_changed_row_is_in_one_edit(old in LINES, new in LINES) {
            let diff = Diff::new(old.clone(), new.clone());
            prop_assert!(diff.rows.iter().filter_map(|row| diff.old_line(*row)).eq(old.lines()));
            prop_assert!(diff.rows.iter().filter_map(|row| diff.new_line(*row)).eq(new.lines()));
            let changed = (0..diff.rows.len()).filter(|&row| diff.rows[row].is_changed);
            prop_assert!(diff.edits.iter().flat_map(|edit| edit.rows.clone()).eq(changed));
        }
    }
}
