//! What the control API has handed out and been told: open scopes, lanes, and whether the run was whole.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use http::StatusCode;
use parking_lot::Mutex;

use super::Refusal;
use crate::app::{Keys, OpenScope};
use crate::cassette::ScopeName;
use crate::proxy::Registry;

#[derive(Default)]
pub struct Desk {
    /// Locked while the registry is changed, so that a lane always leads to its newest scope.
    book: Mutex<Book>,
    whole: Mutex<Option<bool>>,
    is_private: AtomicBool,
}

#[derive(Default)]
struct Book {
    tickets: HashMap<String, Ticket>,
    /// The tokens of each lane's open scopes, oldest first. They nest when a test sets up a shared fixture.
    lanes: HashMap<String, Vec<String>>,
}

pub(super) struct Ticket {
    pub scope: OpenScope,
    pub is_shared: bool,
    lane: Option<String>,
}

impl Desk {
    /// Says that only the process which started this one has the token, so it may have the keys of the `.env` files.
    pub fn make_private(&self) {
        self.is_private.store(true, Ordering::Relaxed);
    }

    pub(super) fn keys(&self) -> Keys {
        if self.is_private.load(Ordering::Relaxed) { Keys::Usual } else { Keys::Dummies }
    }

    pub(super) fn whole(&self) -> Option<bool> {
        *self.whole.lock()
    }

    /// A run is whole only if every worker says so.
    pub(super) fn hear(&self, whole: bool) -> bool {
        let mut heard = self.whole.lock();
        let whole = whole && heard.unwrap_or(true);
        *heard.insert(whole)
    }

    pub(super) fn add_lane(&self, registry: &Registry, lane: &str) {
        let mut book = self.book.lock();
        book.lanes.insert(lane.to_owned(), Vec::new());
        book.point(registry, lane);
    }

    pub(super) fn issue(
        &self,
        registry: &Registry,
        name: &ScopeName,
        lane: Option<String>,
        is_shared: bool,
        open: impl FnOnce() -> OpenScope,
    ) -> Result<OpenScope, Refusal> {
        let mut book = self.book.lock();
        if lane.as_ref().is_some_and(|lane| !book.lanes.contains_key(lane)) {
            return Err((StatusCode::NOT_FOUND, "no lane has that token".into()));
        }
        let can_share =
            || is_shared && book.tickets.values().any(|open| open.is_shared && open.scope.seat.name == *name);
        if registry.named(name.as_str()).is_some() && !can_share() {
            let message = format!("the scope `{name}` is open already; give each test a name of its own");
            return Err((StatusCode::CONFLICT, message));
        }
        let scope = open();
        let token = scope.token.clone().unwrap_or_default();
        book.tickets.insert(token.clone(), Ticket { scope: scope.clone(), is_shared, lane: lane.clone() });
        if let Some(lane) = lane {
            book.lanes.entry(lane.clone()).or_default().push(token);
            book.point(registry, &lane);
        }
        Ok(scope)
    }

    pub(super) fn scope(&self, token: &str) -> Result<OpenScope, Refusal> {
        self.book.lock().tickets.get(token).map(|ticket| ticket.scope.clone()).ok_or_else(unknown)
    }

    pub(super) fn redeem(&self, registry: &Registry, token: &str) -> Result<Ticket, Refusal> {
        let mut book = self.book.lock();
        let ticket = book.tickets.remove(token).ok_or_else(unknown)?;
        if let Some(lane) = &ticket.lane {
            book.lanes.entry(lane.clone()).or_default().retain(|open| open != token);
            book.point(registry, lane);
        }
        Ok(ticket)
    }
}

impl Book {
    fn point(&self, registry: &Registry, lane: &str) {
        let newest = self.lanes.get(lane).and_then(|open| self.tickets.get(open.last()?));
        registry.bind(lane, newest.map_or(&registry.default, |ticket| &ticket.scope.seat).clone());
    }
}

fn unknown() -> Refusal {
    (StatusCode::NOT_FOUND, "no open scope has that token".into())
}
