//! Keeps the digits of numbers that `serde_json::Value` would round, for text that is read only to be shown.

use std::sync::LazyLock;

use regex::Regex;

use super::json::{Number, string_spans};

/// A float tells apart any two numbers of this many digits.
const EXACT_DIGITS: usize = 15;

/// JSON, or a stream of it, with each integer past 64 bits as a string such as `"18446744073709551617 (number)"`.
pub fn spell_out(text: String) -> String {
    static LONG: LazyLock<Regex> = LazyLock::new(|| Regex::new("-?[0-9][0-9.eE+-]{16,}").expect("a fixed pattern"));
    let (mut spelled, mut copied, mut line_start) = (String::new(), 0, 0);
    // By line, since a stream's other fields may hold a stray quote.
    for line in text.split_inclusive('\n') {
        let mut gap_start = 0;
        for string in string_spans(line).chain(std::iter::once(line.len()..line.len())) {
            for number in LONG.find_iter(&line[gap_start..string.start]).filter(|found| is_rounded(found.as_str())) {
                let start = line_start + gap_start + number.start();
                spelled.extend([&text[copied..start], "\"", number.as_str(), " (number)\""]);
                copied = start + number.len();
            }
            gap_start = string.end;
        }
        line_start += line.len();
    }
    if copied == 0 { text } else { spelled + &text[copied..] }
}

fn is_rounded(token: &str) -> bool {
    let digits = |number: Number| [number.whole, number.fraction].concat().trim_matches('0').len();
    token.parse::<f64>().is_ok_and(|float| float.abs() >= i64::MAX as f64)
        && token.parse::<u64>().is_err()
        && token.parse::<i64>().is_err()
        && Number::parse(token).is_some_and(|number| digits(number) > EXACT_DIGITS)
}
