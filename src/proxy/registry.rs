//! Which scope a request belongs to.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::cassette::ScopeName;
use crate::scope::{Finding, Scope};

/// Time for the frames that a program sent just before it ended to be read.
const LAST_FRAMES: std::time::Duration = std::time::Duration::from_millis(500);

/// An open scope, as the proxy sees it.
pub struct Seat {
    pub name: ScopeName,
    pub scope: Arc<Scope>,
    reported: Mutex<HashSet<String>>,
    /// The hosts for which a TLS handshake was begun, and whether one has succeeded.
    doubts: Mutex<BTreeMap<String, Arc<AtomicBool>>>,
    abandoned: watch::Sender<bool>,
    closing: watch::Sender<bool>,
}

impl Seat {
    pub fn new(name: ScopeName, scope: Arc<Scope>) -> Arc<Self> {
        Arc::new(Self {
            name,
            scope,
            reported: Mutex::default(),
            doubts: Mutex::default(),
            abandoned: watch::Sender::new(false),
            closing: watch::Sender::new(false),
        })
    }

    /// Stops waiting for providers, so that the scope can close at once. Unfinished answers count as cut.
    pub fn abandon(&self) {
        self.abandoned.send_replace(true);
    }

    pub(super) async fn abandoned(&self) {
        let _ = self.abandoned.subscribe().wait_for(|abandoned| *abandoned).await;
    }

    /// Ends the WebSocket conversations that a program has left open, since the scope would wait for them, and
    /// reports the hosts whose certificate no client went on with.
    pub fn hang_up(&self) {
        self.closing.send_replace(true);
        let doubts = std::mem::take(&mut *self.doubts.lock());
        for (host, _) in doubts.iter().filter(|(_, trusted)| !trusted.load(Ordering::Relaxed)) {
            self.report_distrust(host);
        }
    }

    pub(super) fn doubt(&self, host: &str, trusted: Arc<AtomicBool>) {
        self.doubts.lock().insert(host.to_owned(), trusted);
    }

    pub(super) fn report_distrust(&self, host: &str) {
        let fix = format!(
            "have it trust the file in $SSL_CERT_FILE, point it at $DUBTAPE_URL/{host}, or add to dubtape.toml: \
             allow = [\"{host}\"]"
        );
        self.report(format!("a client did not accept dubtape's certificate for {host}"), Some(fix));
    }

    pub(super) async fn closing(&self) {
        let _ = self.closing.subscribe().wait_for(|closing| *closing).await;
        tokio::time::sleep(LAST_FRAMES).await;
    }

    /// A client retries what is refused, so each finding is reported once.
    pub(super) fn report(&self, message: String, fix: Option<String>) {
        if self.reported.lock().insert(message.clone()) {
            self.scope.report(Finding::Other { message, fix });
        }
    }
}

/// Tokens and the scopes that they stand for. A token is looked up for every request, also inside a tunnel, so one
/// that is bound anew is a lane.
pub struct Registry {
    pub default: Arc<Seat>,
    /// Whether a request without a token is refused. That is so when the listener can be reached from other machines.
    pub(super) guarded: bool,
    seats: DashMap<String, Arc<Seat>>,
}

impl Registry {
    /// With an `access_token`, that token stands for the default scope and a request needs it or a scope's own.
    pub fn new(default: Arc<Seat>, access_token: Option<&str>) -> Self {
        let seats = access_token.map(|token| (token.to_owned(), default.clone())).into_iter().collect();
        Self { default, guarded: access_token.is_some(), seats }
    }

    pub fn bind(&self, token: &str, seat: Arc<Seat>) {
        self.seats.insert(token.to_owned(), seat);
    }

    pub fn unbind(&self, token: &str) -> Option<Arc<Seat>> {
        self.seats.remove(token).map(|(_, seat)| seat)
    }

    pub fn get(&self, token: &str) -> Option<Arc<Seat>> {
        self.seats.get(token).map(|seat| seat.clone())
    }

    /// Each scope but `default` once, in order of name, with one of its tokens.
    pub fn open_scopes(&self) -> Vec<(String, Arc<Seat>)> {
        let named = self.seats.iter().filter(|seat| !seat.name.is_default());
        let mut open: Vec<_> = named.map(|seat| (seat.key().clone(), seat.clone())).collect();
        open.sort_by_key(|(_, seat)| (seat.name.clone(), Arc::as_ptr(seat)));
        open.dedup_by_key(|(_, seat)| Arc::as_ptr(seat));
        open
    }

    pub fn named(&self, name: &str) -> Option<Arc<Seat>> {
        let name = ScopeName::new(name).ok()?;
        let open = || self.seats.iter().find(|seat| seat.name == name).map(|seat| seat.clone());
        if name.is_default() { Some(self.default.clone()) } else { open() }
    }
}

/// Too long to guess, since it also lets its holder in where the listener is guarded.
pub fn new_token() -> String {
    let random = ring::rand::generate::<[u8; 12]>(&ring::rand::SystemRandom::new());
    hex::encode(random.expect("the system has random numbers").expose())
}
