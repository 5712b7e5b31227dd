//! The only printer. Text may hold ANSI styles, which are dropped where the stream is no terminal or `NO_COLOR` is set.

use std::borrow::Cow;
use std::io::Write;

use anstyle::{AnsiColor, Style};

use crate::secrets::{Gate, Scrubbed};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// Prints a result on stdout, and ends its last line.
pub fn out(text: &Scrubbed) {
    print(anstream::stdout().lock(), text);
}

/// Prints anything but a result on stderr, and ends its last line.
pub fn err(text: &Scrubbed) {
    print(anstream::stderr().lock(), &without_runner_commands(text));
}

/// Prints `dubtape: MESSAGE` on stderr. The message may be untrusted.
pub fn note(gate: &Gate, message: &str) {
    labelled(gate, STRONG, "dubtape", message);
}

/// Prints `error: MESSAGE` on stderr. The message may be untrusted.
pub fn error(gate: &Gate, message: &str) {
    labelled(gate, BAD.bold(), "error", message);
}

fn labelled(gate: &Gate, style: Style, label: &str, message: &str) {
    err(&gate.scrub(&format!("{style}{label}:{style:#} {}", plain(gate, message))));
}

/// Untrusted text without styles, ready to print.
pub fn plain(gate: &Gate, text: &str) -> Scrubbed {
    // Scrubbed first too, since escaping would hide a secret that holds a control character.
    gate.scrub(&inert(&gate.scrub(text)))
}

fn print(mut stream: impl Write, text: &str) {
    let ending = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    // A reader that has gone, as `head` does, is no failure and must not change the exit status.
    let _ = stream.write_all([text, ending].concat().as_bytes()).and_then(|()| stream.flush());
}

/// Untrusted text with every character that a terminal would act on written as an escape. Line feeds and tabs stay.
pub fn inert(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        reorders || (c.is_control() && !matches!(c, '\n' | '\t'))
    };
    if !text.contains(acts) {
        return without_runner_commands(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if acts(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    without_runner_commands(&shown).into_owned().into()
}

/// GitHub's runner obeys a line of a log that starts with `::`, or has `##[` anywhere. Such a line gets a backslash,
/// and loses its styles, which could cut the mark in two here and be gone when it is printed.
pub fn without_runner_commands(text: &str) -> Cow<'_, str> {
    let defused = |line: &str| {
        let bare = anstream::adapter::strip_str(line).to_string();
        let leading = usize::from(bare.trim_start().starts_with("::"));
        (leading > 0 || bare.contains("##[")).then(|| bare.replacen("::", "\\::", leading).replace("##[", "##\\["))
    };
    let lines = || text.split_inclusive('\n');
    match lines().any(|line| defused(line).is_some()) {
        true => lines().map(|line| defused(line).map_or(Cow::Borrowed(line), Cow::Owned)).collect::<String>().into(),
        false => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ci_runner_finds_no_command_in_untrusted_text() {
        assert_eq!(inert("a::b\n ::error::x\nsee ##[group]y"), "a::b\n \\::error::x\nsee ##\\[group]y");
        assert_eq!(without_runner_commands(&format!("#{BAD}#{BAD:#}[error]\n")), "##\\[error]\n");
    }

    #[test]
    fn escapes_and_reordering_marks_are_shown_and_not_obeyed() {
        assert_eq!(inert("a\x1b[2J\r\u{9b}\u{202e}\n\té"), "a\\u{1b}[2J\\r\\u{9b}\\u{202e}\n\té");
    }
}
