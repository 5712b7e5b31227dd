//! What must hold of each parser for any bytes at all. `tests/fuzz` searches for exceptions, and a quick test here
//! replays its seeds and what it has found.

mod traffic;

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::cassette::{Body, Folder};
use crate::golden::change::Diff;
use crate::golden::snap;
use crate::report::changes::{Format, Report, State, Test};
use crate::wire::{Document, event_stream};

pub type Property = fn(&[u8]);

pub const ALL: [(&str, Property); 7] = [
    ("stream", traffic::stream),
    ("event-stream", aws_event_stream),
    ("request", traffic::request),
    ("dialect", traffic::dialects),
    ("cassette", cassette),
    ("golden", golden),
    ("import", import),
];

/// Random bytes never have the right checksums, so the input is also taken as the text form.
fn aws_event_stream(data: &[u8]) {
    let encoded = str::from_utf8(data).ok().and_then(event_stream::from_text);
    for bytes in [Some(data), encoded.as_deref()].into_iter().flatten() {
        if let Some(text) = event_stream::to_text(bytes) {
            assert_eq!(event_stream::from_text(&text).as_deref(), Some(bytes));
            traffic::stream(bytes);
        }
    }
}

/// A cassette, then its parts, with a NUL between them. The n-th part is named by the number n.
fn cassette(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let name = |number: usize| if number == 0 { "a.json".to_owned() } else { format!("_parts/{number:016x}.json") };
    let files: BTreeMap<_, _> =
        text.split('\0').enumerate().map(|(number, text)| (name(number), text.to_owned())).collect();
    let folder = Folder::of_files("scope".into(), files);
    for answer in folder.read("a.json").unwrap_or_default() {
        if let Ok(request) = folder.unpack("a.json", &answer.request) {
            traffic::restore(&request, &answer);
        }
        if let Body::Text(document) = &answer.body {
            document.event_ends();
            Document::clone(document).into_bytes();
        }
    }
}

/// Two goldens with a NUL between them.
fn golden(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (old, new) = text.split_once('\0').unwrap_or((&text, ""));
    let diff = Diff::new(snap::read_or_salvage(old), snap::read_or_salvage(new));
    let test =
        Test { name: new.lines().next().unwrap_or_default().to_owned(), state: State::Changed, diff, remark: None };
    let report = Report::new(crate::golden::change::Phrase::new("Title"), vec![test]);
    assert!(report.render(Format::Markdown).chars().count() <= 65_000);
    assert!(!report.render(Format::Text).contains('\u{7}'), "a terminal would act on this");
    assert!(!report.render(Format::Html).contains("<img"), "the page has no image of its own");
}

fn import(data: &[u8]) {
    let _ = crate::foreign::read(Bytes::copy_from_slice(data));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    #[test]
    fn every_property_holds_for_its_seeds_and_for_edits_of_them() {
        for (name, property) in super::ALL {
            let folder = std::fs::read_dir(format!("{}/tests/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            let mut seeds: Vec<_> = folder.map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect();
            seeds.sort();
            seeds.iter().for_each(|seed| property(seed));

            let position = any::<prop::sample::Index>;
            let edits =
                (prop::sample::select(seeds), prop::collection::vec((position(), position(), 0..12_usize), 1..4));
            let config =
                Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
            let edited = |(mut bytes, edits): (Vec<u8>, Vec<(prop::sample::Index, prop::sample::Index, usize)>)| {
                for (from, to, length) in edits {
                    let (from, to) = (from.index(bytes.len()), to.index(bytes.len()));
                    let copied = bytes[from..bytes.len().min(from + length)].to_vec();
                    bytes.splice(to..to + 1, copied.into_iter().chain(*b" ").take(length.max(1)));
                }
                property(&bytes);
                Ok(())
            };
            TestRunner::new(config).run(&edits, edited).unwrap_or_else(|error| panic!("{name}: {error}"));
        }
    }
}
