//! Choosing what of a body goes into shared parts, so that a cassette grows only by what is new.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use sha2::{Digest as _, Sha256};

use super::parts::{self, Items, NewParts};
use super::short;
use crate::dialect::fields;
use crate::wire::json;

/// Shorter text costs less to repeat than to refer to.
const WORTH_SHARING: usize = 200;
/// A string this long, such as an image, is a part of its own wherever it stands.
const LONG_STRING: usize = 1024;

fn name_of(text: &str) -> String {
    short(&Sha256::digest(text).into())
}

/// An escaped value, or a reference to it if it is worth sharing.
pub fn share(value: &str, new: &mut NewParts) -> String {
    if value.len() < WORTH_SHARING {
        return value.to_owned();
    }
    let name = name_of(value);
    let reference = parts::value_reference(&name);
    new.insert(name, value.to_owned());
    reference
}

/// A list's name, its items, and a position among them.
type Place = (Arc<str>, Items, usize);

/// Knows where in a folder's lists each item can be found.
#[derive(Default)]
pub struct Packer {
    /// The first list that holds an item and the latest. One finds a shared opening, the other a growing history.
    places: HashMap<Arc<str>, [Place; 2]>,
}

impl Packer {
    pub fn add(&mut self, name: &str, items: Items) {
        let name: Arc<str> = name.into();
        for (index, item) in items.iter().enumerate().rev() {
            let place = (name.clone(), items.clone(), index);
            self.places.entry(item.clone()).or_insert_with(|| [place.clone(), place.clone()])[1] = place.clone();
        }
    }

    /// An escaped, minified body with references in place of what is shared.
    pub fn pack(&mut self, body: &str, new: &mut NewParts) -> String {
        let Ok(packed) = parts::map_fields::<Infallible>(body, |field, value| {
            Ok(match parts::split_items(value) {
                Ok(items) => self.list(field, &items, new),
                Err(_) if value.starts_with('{') && value.len() > 64 * LONG_STRING => share_long_strings(value, new),
                Err(_) => share(value, new),
            })
        });
        packed
    }

    fn list(&mut self, field: &str, items: &[&str], new: &mut NewParts) -> String {
        let items: Vec<String> = items.iter().map(|item| share_long_strings(item, new)).collect();
        // The newest message stays in the cassette, where a reader looks for it.
        let stays = fields::is_history(field) && items.last().is_some_and(|last| last.len() < LONG_STRING);
        let (earlier, newest) = items.split_at(items.len() - usize::from(stays));

        let (mut entries, mut flat, mut unshared) = (Vec::new(), Vec::new(), 0);
        while let Some(item) = earlier.get(flat.len()) {
            let rest = &earlier[flat.len()..];
            let runs = self.places.get(item.as_str()).into_iter().flatten().map(|(name, list, start)| {
                (
                    name,
                    *start,
                    &list[*start..][..list[*start..].iter().zip(rest).take_while(|(a, b)| ***a == ***b).count()],
                )
            });
            let is_worth_it = |(_, _, run): &(_, _, &[Arc<str>])| {
                run.iter().map(|item| item.len()).sum::<usize>() >= WORTH_SHARING / 4
            };
            if let Some((name, start, run)) = runs.max_by_key(|(_, _, run)| run.len()).filter(is_worth_it) {
                entries.push(parts::items_reference(name, start..start + run.len()));
                flat.extend_from_slice(run);
            } else {
                unshared += item.len();
                entries.push(item.clone());
                flat.push(Arc::from(item.as_str()));
            }
        }
        if unshared >= WORTH_SHARING {
            let text = format!("[{}]", entries.join(","));
            let name = name_of(&text);
            entries = vec![parts::items_reference(&name, 0..flat.len())];
            self.add(&name, flat.into());
            new.insert(name, text);
        }
        format!("[{}]", [&entries, newest].concat().join(","))
    }
}

fn share_long_strings(value: &str, new: &mut NewParts) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    let is_long_value =
        |span: &std::ops::Range<usize>| span.len() >= LONG_STRING && !value[span.end + 1..].starts_with(':');
    for span in json::string_spans(value).filter(is_long_value) {
        out.extend([&value[copied..span.start - 1], &share(&value[span.start - 1..span.end + 1], new)]);
        copied = span.end + 1;
    }
    out + &value[copied..]
}
