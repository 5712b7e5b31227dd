//! Shared parts, and reading a body back from them.
//!
//! `{"$part":"HASH"}` stands for the JSON value in `_parts/HASH.json`. In a top-level array, `{"$items":["HASH",a,b]}`
//! stands for items `a` to `b` (exclusive) of the list there, which may itself start from earlier lists.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use dashmap::DashMap;

use super::LARGEST_BODY;
use crate::wire::json::{self, Cursor};

const VALUE: &str = "{\"$part\":\"";
const ITEMS: &str = "{\"$items\":[\"";
const NAME_DIGITS: usize = 16;
const MOST_ITEMS: usize = 1 << 20;

pub type Items = Arc<[Arc<str>]>;

/// Gives a part's text by its name, or says why it cannot.
pub type Source<'a> = &'a dyn Fn(&str) -> Result<String, String>;

pub fn value_reference(name: &str) -> String {
    format!("{VALUE}{name}\"}}")
}

pub fn items_reference(name: &str, items: Range<usize>) -> String {
    format!("{ITEMS}{name}\",{},{}]}}", items.start, items.end)
}

/// Only a name of hex digits is followed, so no reference leads out of the folder.
fn name_at(text: &str) -> Result<&str, String> {
    let name = text.get(..NAME_DIGITS).filter(|name| name.bytes().all(|byte| byte.is_ascii_hexdigit()));
    name.filter(|_| text[NAME_DIGITS..].starts_with('"'))
        .ok_or_else(|| "it refers to a part by something that is no hash".into())
}

/// The names of the parts that a file's text refers to.
pub fn references(text: &str) -> Vec<String> {
    let text = json::minify(text);
    let names = [VALUE, ITEMS].into_iter().flat_map(|lead| text.split(lead).skip(1));
    names.filter_map(|rest| name_at(rest).ok().map(str::to_owned)).collect()
}

fn slice(item: &str) -> Result<Option<(&str, Range<usize>)>, String> {
    let Some(rest) = item.strip_prefix(ITEMS) else { return Ok(None) };
    let name = name_at(rest)?;
    let bounds = rest[NAME_DIGITS..].strip_prefix("\",").and_then(|rest| rest.strip_suffix("]}")?.split_once(','));
    let range = bounds.and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    Ok(Some((name, range.ok_or("it has a damaged `$items` reference")?)))
}

/// Where traffic itself has the string `$part` or `$items`, it gains a `$`.
pub fn escape(minified: &str) -> Cow<'_, str> {
    map_reserved(minified, |word| format!("${word}"))
}

fn map_reserved(text: &str, change: impl Fn(&str) -> String) -> Cow<'_, str> {
    let is_reserved = |at: usize| ["$part\"", "$items\""].iter().any(|word| text[at..].starts_with(word));
    if !memchr::memchr_iter(b'$', text.as_bytes()).any(is_reserved) {
        return text.into();
    }
    let (mut out, mut copied) = (String::new(), 0);
    for span in json::string_spans(text) {
        let word = &text[span.clone()];
        if word.starts_with('$') && matches!(word.trim_start_matches('$'), "part" | "items") {
            out.extend([&text[copied..span.start], &change(word)]);
            copied = span.end;
        }
    }
    (out + &text[copied..]).into()
}

pub fn split_items(array: &str) -> json::Result<Vec<&str>> {
    let mut items = Vec::new();
    Cursor::new(array).array(|cursor| cursor.value().map(|item| items.push(item)))?;
    Ok(items)
}

/// Applies `change` to each top-level field of an object, given its name and its value, or else to the whole body.
pub fn map_fields<E>(body: &str, mut change: impl FnMut(&str, &str) -> Result<String, E>) -> Result<String, E> {
    let mut fields = Vec::new();
    if Cursor::new(body).object(|cursor, name| cursor.value().map(|value| fields.push((name.raw, value)))).is_err()
        || body.starts_with(VALUE)
    {
        return change("", body);
    }
    let values = fields.iter().map(|(name, value)| change(name, value)).collect::<Result<Vec<_>, E>>()?;
    let members = fields.iter().zip(&values).enumerate();
    let pieces = members.flat_map(|(at, ((name, _), value))| [if at == 0 { "\"" } else { ",\"" }, name, "\":", value]);
    Ok(["{"].into_iter().chain(pieces).chain(["}"]).collect::<Vec<_>>().concat())
}

/// The parts of one folder that have been read so far. Being named by their content, they never go stale.
#[derive(Default)]
pub struct Parts {
    texts: DashMap<String, Arc<str>>,
    lists: DashMap<String, Items>,
}

impl Parts {
    pub fn text(&self, source: Source, name: &str) -> Result<Arc<str>, String> {
        if let Some(text) = self.texts.get(name) {
            return Ok(text.clone());
        }
        let text = source(name)?;
        json::validate(&text).map_err(|error| format!("its part {name}.json is {error}"))?;
        Ok(self.texts.entry(name.to_owned()).or_insert(json::minify(&text).into()).clone())
    }

    /// A list with the lists that it starts from filled in. A long conversation is a long chain, so there is no recursion.
    pub fn list(&self, source: Source, name: &str) -> Result<Items, String> {
        let (mut wanted, mut waiting) = (vec![name.to_owned()], HashSet::new());
        while let Some(current) = wanted.pop() {
            if self.lists.contains_key(&current) {
                continue;
            }
            let text = self.text(source, &current)?;
            let items = split_items(&text).map_err(|_| format!("its part {current}.json is not a list"))?;
            let slices = items.iter().filter_map(|item| slice(item).transpose()).collect::<Result<Vec<_>, _>>()?;
            let missing: Vec<String> =
                slices.iter().map(|(name, _)| name.to_string()).filter(|name| !self.lists.contains_key(name)).collect();
            if missing.is_empty() {
                let list = self.flatten(source, &items)?;
                self.lists.insert(current, list.into());
            } else if waiting.insert(current.clone()) {
                wanted.extend([current].into_iter().chain(missing));
            } else {
                return Err(format!("its part {current}.json refers to itself"));
            }
        }
        self.lists.get(name).map(|list| list.clone()).ok_or_else(|| format!("its part {name}.json cannot be read"))
    }

    fn flatten(&self, source: Source, items: &[&str]) -> Result<Vec<Arc<str>>, String> {
        let mut flat = Vec::new();
        for item in items {
            let Some((name, range)) = slice(item)? else {
                flat.push(Arc::from(*item));
                continue;
            };
            let list = self.list(source, name)?;
            flat.extend_from_slice(list.get(range).ok_or_else(|| format!("its part {name}.json has too few items"))?);
            if flat.len() > MOST_ITEMS {
                return Err(format!("it expands to more than {MOST_ITEMS} items"));
            }
        }
        Ok(flat)
    }

    /// A minified request body with every reference filled in.
    pub fn unpack(&self, source: Source, packed: &str) -> Result<String, String> {
        let mut length = 0;
        let body = map_fields(packed, |_, value| {
            let Some(items) = value.contains(ITEMS).then(|| split_items(value).ok()).flatten() else {
                return Ok(value.to_owned());
            };
            let items = self.flatten(source, &items)?;
            length += items.iter().map(|item| item.len()).sum::<usize>();
            let pieces = items.iter().flat_map(|item| [",", &**item]).skip(1);
            within_limit(length).map(|()| ["["].into_iter().chain(pieces).chain(["]"]).collect::<Vec<_>>().concat())
        })?;
        self.resolve(source, body)
    }

    /// Minified JSON with each `$part` filled in. Such a part refers to no other.
    pub fn resolve(&self, source: Source, packed: String) -> Result<String, String> {
        let (mut text, mut rest) = (String::new(), packed.as_str());
        while let Some(start) = memchr::memmem::find(rest.as_bytes(), VALUE.as_bytes()) {
            let (before, reference) = (&rest[..start], &rest[start + VALUE.len()..]);
            text.extend([before, &self.text(source, name_at(reference)?)?]);
            rest = reference[NAME_DIGITS..].strip_prefix("\"}").ok_or("it has a damaged `$part` reference")?;
            within_limit(text.len())?;
        }
        let text = if text.is_empty() { packed } else { text + rest };
        Ok(match map_reserved(&text, |word| word[1..].to_owned()) {
            Cow::Owned(unescaped) => unescaped,
            Cow::Borrowed(_) => text,
        })
    }
}

fn within_limit(length: usize) -> Result<(), String> {
    if length <= LARGEST_BODY { Ok(()) } else { Err(format!("it expands to more than {} MB", LARGEST_BODY >> 20)) }
}

/// New parts by name, before they are written.
pub type NewParts = HashMap<String, String>;
