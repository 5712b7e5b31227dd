//! Which words differ between two versions of a line.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

/// Running out of time only makes the marked stretches longer.
const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span<'a> {
    pub text: &'a str,
    pub is_changed: bool,
}

/// The old and the new line in stretches that pair up, or `None` if the lines have too little in common for that to help.
pub fn compare_words<'a>(old: &'a str, new: &'a str) -> Option<Vec<[Span<'a>; 2]>> {
    let (old_words, new_words) = (words(old), words(new));
    let deadline = Some(Instant::now() + PATIENCE);
    let mut lengths: Vec<(usize, usize, bool)> = Vec::new();
    let mut shared = 0;
    let operations = similar::capture_diff_slices_deadline(Algorithm::Myers, &old_words, &new_words, deadline);
    for (index, operation) in operations.iter().enumerate() {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        let (old_words, new_words) = (&old_words[old_range], &new_words[new_range]);
        let is_inner_space = old_words == [" "] && index > 0 && index + 1 < operations.len();
        let is_changed = tag != DiffTag::Equal || is_inner_space;
        let length = |words: &[&str]| words.iter().map(|word| word.len()).sum::<usize>();
        if !is_changed {
            shared += old_words.iter().map(|word| weight(word)).sum::<usize>();
        }
        match lengths.last_mut() {
            Some(last) if last.2 == is_changed => {
                (last.0, last.1) = (last.0 + length(old_words), last.1 + length(new_words))
            }
            _ => lengths.push((length(old_words), length(new_words), is_changed)),
        }
    }
    if 3 * shared < weight(old).min(weight(new)) || shared == 0 {
        return None;
    }
    let (mut old, mut new) = (old, new);
    let take = |rest: &mut &'a str, length: usize, is_changed: bool| {
        let text;
        (text, *rest) = rest.split_at(length);
        Span { text, is_changed }
    };
    Some(
        lengths
            .into_iter()
            .map(|(a, b, is_changed)| [take(&mut old, a, is_changed), take(&mut new, b, is_changed)])
            .collect(),
    )
}

/// Indentation and the bar before text are on every line, and make no two lines alike.
fn weight(text: &str) -> usize {
    text.chars().filter(|character| !matches!(character, ' ' | '|')).count()
}

/// Runs of letters and digits, and each other character. Scripts without spaces go by character.
fn words(line: &str) -> Vec<&str> {
    let joins = |character: char| (character.is_alphanumeric() && character < '\u{2e80}') || character == '_';
    let mut words = Vec::new();
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let end = if joins(first) { rest.find(|next| !joins(next)).unwrap_or(rest.len()) } else { first.len_utf8() };
        words.push(&rest[..end]);
        rest = &rest[end..];
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes<'a>(old: &'a str, new: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
        let pairs = compare_words(old, new)?.into_iter();
        Some(pairs.filter(|[old, _]| old.is_changed).map(|[old, new]| (old.text, new.text)).collect())
    }

    #[test]
    fn neighbouring_words_change_together_and_unlike_lines_are_not_compared() {
        assert_eq!(changes("  | Never refund over $100.", "  | Never refund over $250."), Some(vec![("100", "250")]));
        assert_eq!(
            changes("Answer in one line, please", "Answer in two words, please"),
            Some(vec![("one line", "two words")])
        );
        assert_eq!(changes("请退款订单", "请取消订单"), Some(vec![("退款", "取消")]));
        assert_eq!(changes("  | Yes", "  | Certainly not"), None);
    }
}
