//! What recorded calls used, and which of them are carried over.

use crate::cassette::{Call, Folder};
use crate::config::prices::Prices;
use crate::golden::change::Phrase;
use crate::golden::transcript::plural;
use crate::report::changes::Note;
use crate::report::cost::Bill;
use crate::scope::Spend;

/// `None` for an error, and for a call to something other than a model.
pub fn spend(call: &Call, prices: &Prices) -> Option<Spend> {
    let (dialect, answer) = call.dialect.zip(call.answer.as_ref().ok()).filter(|_| call.status < 300)?;
    let mut metered = dialect.meter(&call.url, answer);
    metered.model = metered.model.or_else(|| call.body["model"].as_str().map(str::to_owned));
    Some(Spend::of(&metered, prices))
}

pub fn bill(calls: &[Call], prices: &Prices) -> Bill {
    let mut bill = Bill { carried_over: calls.iter().filter(|call| call.carried_over).count(), ..Bill::default() };
    for spend in calls.iter().filter_map(|call| spend(call, prices)) {
        bill.calls += 1;
        bill.spend += &spend;
    }
    bill
}

/// Runs over a whole project, so it parses only the cassettes that hold the word.
pub fn count_carried_over(folder: &Folder) -> usize {
    let is_marked =
        |name: &&String| folder.text(name).is_ok_and(|text| text.is_some_and(|text| text.contains("carried_over")));
    let names = folder.names().unwrap_or_default();
    names
        .iter()
        .filter(is_marked)
        .flat_map(|name| folder.read(name))
        .flatten()
        .filter(|answer| answer.carried_over)
        .count()
}

pub fn carried_over_note(answers: usize, tests: Vec<String>) -> Option<Note> {
    let verb = if answers == 1 { "is" } else { "are" };
    let text = Phrase::new(format!("{} {verb} carried over from an earlier prompt, ", plural(answers, "answer")))
        .then("so what the model does with this one, and its tokens, are not known. Someone with a key can run with ")
        .name("--mode refresh")
        .then(".");
    (answers > 0).then_some(Note { text, tests, is_warning: true })
}
