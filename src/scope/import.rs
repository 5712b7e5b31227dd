//! Exchanges that another tool recorded, stored by the rules for a provider's own answers.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use http::HeaderMap;
use http::header::CONTENT_TYPE;
use jiff::{SignedDuration, Timestamp};

use super::asked::Asked;
use super::{Engine, Options, Received, Request, Scope, draft};
use crate::cassette::{self, Answer, ScopeName};
use crate::matching::{Clock, Digest};
use crate::wire::Document;

pub struct Foreign {
    pub request: Request,
    pub received: Received,
    pub recorded: Option<Timestamp>,
    /// The other tool left out headers that could be part of the key.
    pub any_headers: bool,
}

/// A scope's new cassettes, not yet written.
pub struct Import {
    scope: Arc<Scope>,
    files: BTreeMap<String, Vec<(Digest, Answer)>>,
    /// Answers to requests that the scope has recorded already. What is there stays.
    pub known: usize,
    /// For each exchange that is not stored and had no better retry: its position, its request and the cause.
    pub left_out: Vec<(usize, String, String)>,
}

impl Engine {
    /// Writes nothing. The gate must know the secrets of all the exchanges by now. Blocks.
    pub fn import(self: &Arc<Self>, name: &ScopeName, exchanges: Vec<Foreign>) -> Result<Import, cassette::Error> {
        let scope = self.open(name.clone(), Options::default());
        let there = scope.shelf.folder.names()?;
        let (mut files, mut known) = (BTreeMap::<String, Vec<_>>::new(), 0);
        let mut unstored = HashMap::<Digest, Vec<_>>::new();
        let mut previous = None;
        for (position, Foreign { request, received, recorded, any_headers }) in exchanges.into_iter().enumerate() {
            let clock = self.clock_of(recorded, &mut previous);
            let asked = Asked::at(&scope, if any_headers { bare(&request) } else { request }, clock);
            if there.binary_search(&asked.file).is_ok() {
                scope.shelf.folder.read(&asked.file)?;
                known += 1;
                continue;
            }
            if asked.is_shared && files.contains_key(&asked.file) {
                continue;
            }
            let document = Document::read(&received.body);
            let drafted =
                match draft::unfit(asked.analysis.dialect, &received, document.as_ref(), self.settings.keep_errors) {
                    Some(cause) => Err(cause),
                    None => scope.draft(&asked, &received, document).0.map_err(|leak| leak.to_string()),
                };
            match drafted {
                Ok(draft) => {
                    unstored.remove(&asked.key);
                    files.entry(asked.file).or_default().push((asked.key, Answer { any_headers, ..draft }));
                }
                Err(cause) => unstored.entry(asked.key).or_default().push((position, asked.line(), cause)),
            }
        }
        let mut left_out: Vec<_> = unstored.into_values().flatten().collect();
        left_out.sort();
        Ok(Import { scope, files, known, left_out })
    }

    /// Answers are put in order by their time, and a `Date` header has only seconds. So each gets a later one.
    fn clock_of(&self, recorded: Option<Timestamp>, previous: &mut Option<Timestamp>) -> Clock {
        let (stated, tick) = (recorded.unwrap_or(Clock::UNKNOWN), SignedDuration::from_millis(1));
        let is_close = |before: &Timestamp| recorded.is_none() || before.duration_since(stated).as_secs() < 1;
        let next = previous.filter(is_close).and_then(|before| before.checked_add(tick).ok());
        let at = *previous.insert(next.map_or(stated, |next| next.max(stated)));
        Clock { at, offset: self.settings.zone.to_offset(at), scope_age: 0 }
    }
}

impl Import {
    pub fn answers(&self) -> usize {
        self.files.values().map(Vec::len).sum()
    }

    /// Blocks.
    pub fn write(&self) -> Result<(), cassette::Error> {
        // In the order of the conversation, so that each turn finds its history stored.
        let mut files: Vec<_> = self.files.iter().collect();
        files.sort_by_key(|(_, drafts)| drafts.first().map(|(_, draft)| draft.recorded.at));
        files.into_iter().try_for_each(|(file, drafts)| {
            let fill = |answers: &mut Vec<Answer>| {
                for (key, draft) in drafts {
                    answers.push(self.scope.pack(draft.clone(), key)?);
                }
                Ok(())
            };
            self.scope.edit(file, fill, drop)
        })
    }

    /// Takes back whatever [`Self::write`] wrote.
    pub fn undo(&self) -> Result<(), cassette::Error> {
        self.scope.shelf.folder.retain(|name| !self.files.contains_key(name)).map(drop)
    }
}

/// A request as it is matched with an answer that takes any headers. A form cannot be read without its type.
pub(super) fn bare(request: &Request) -> Request {
    let is_form = |kind: &&http::HeaderValue| kind.to_str().is_ok_and(|kind| kind.contains("form"));
    let kind = request.headers.get(CONTENT_TYPE).filter(is_form).map(|kind| (CONTENT_TYPE, kind.clone()));
    Request { headers: HeaderMap::from_iter(kind), ..request.clone() }
}
