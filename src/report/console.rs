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
    print(anstream::stderr().lock(), text);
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
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if acts(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_reordering_marks_are_shown_and_not_obeyed() {
        assert_eq!(inert("a\x1b[2J\r\u{9b}\u{202e}\n\té"), "a\\u{1b}[2J\\r\\u{9b}\\u{202e}\n\té");
    }
}
