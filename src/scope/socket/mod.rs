//! A WebSocket conversation: which server frames are due after each client frame, and what is stored at its end.
//!
//! One conversation is one cassette, whose request is all of the client's frames. That request is whole only at the
//! end, so until then the frames are matched one at a time against the recordings that began the same way. At the end
//! it is decided as any request is, which counts it, stores it or explains its miss.

mod frames;
mod recorded;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use frames::Frame;
use http::{HeaderMap, Method, StatusCode, header};
use recorded::Recorded;

use super::asked::Asked;
use super::{Decision, Finding, Received, Reply, Request, Scope};
use crate::config::Mode;
use crate::matching::SOCKET_METHOD;

pub const PROTOCOL_HEADER: &str = "sec-websocket-protocol";
/// A browser cannot set headers on a socket, so OpenAI takes the key as a subprotocol.
const KEY_PROTOCOL: &str = "openai-insecure-api-key.";
/// The closing codes that report no error: a normal end, and no code at all.
const CLEAN_CODES: [u16; 2] = [1000, 1005];

const CANNOT_CONTINUE: &str =
    "the conversation left its recording after some of that was replayed; record it anew with `--mode record`";

pub struct Socket {
    scope: Arc<Scope>,
    opening: Request,
    started: Instant,
    /// The client's frames, as items of the request.
    heard: Vec<String>,
    /// The recordings that still fit. The first is the one being replayed.
    recordings: Vec<Recorded>,
    /// The server frames that were replayed, with how many client frames came before each.
    replayed: Vec<(usize, Frame)>,
    live: Option<Live>,
    /// Why the conversation may not be stored.
    defect: Option<String>,
}

/// What a provider has sent.
struct Live {
    headers: HeaderMap,
    events: String,
    arrivals: Vec<(usize, Duration)>,
}

impl Socket {
    /// `request` is the handshake.
    pub async fn open(scope: Arc<Scope>, mut request: Request) -> Self {
        request.method = Method::from_bytes(SOCKET_METHOD.as_bytes()).expect("it is a valid token");
        let offered = request.headers.get_all(PROTOCOL_HEADER).iter().filter_map(|offer| offer.to_str().ok());
        scope.engine.gate.learn(
            offered.flat_map(|offer| offer.split(',')).filter_map(|name| name.trim().strip_prefix(KEY_PROTOCOL)),
        );
        request.headers.remove(header::CONTENT_TYPE);
        scope.awaited.send_modify(|awaited| *awaited += 1);
        let (heard, recordings, replayed) = Default::default();
        let mut socket = Self {
            scope,
            opening: request,
            started: Instant::now(),
            heard,
            recordings,
            replayed,
            live: None,
            defect: None,
        };
        if !matches!(socket.scope.engine.settings.mode, Mode::Record | Mode::Live) {
            let opening = Asked::new(&socket.scope, socket.request([]));
            socket.recordings = socket.scope.blocking(move |scope| Recorded::all(scope, &opening)).await;
            socket.claim();
        }
        socket
    }

    pub fn is_replaying(&self) -> bool {
        !self.recordings.is_empty()
    }

    /// Whether the provider may take over where no recording fits.
    pub fn may_go_live(&self) -> bool {
        self.scope.engine.settings.mode != Mode::Replay && self.opening.unsendable.is_none()
    }

    /// The subprotocol that the recorded server chose.
    pub fn protocol(&self) -> Option<&str> {
        self.recordings.first()?.protocol()
    }

    /// Takes a frame from the client. After it, the socket may no longer be replaying.
    pub fn hear(&mut self, frame: &Frame) {
        self.check_bytes(frame);
        let (position, item) = (self.heard.len(), frame.as_item());
        if let Some(playing) = self.recordings.first().map(|recorded| recorded.place.clone()) {
            let live = Asked::new(&self.scope, self.request([item.as_str()]));
            self.recordings.retain_mut(|recorded| recorded.fits(&self.scope, Some(position), &live));
            if self.recordings.first().is_none_or(|recorded| recorded.place != playing) {
                // Another recording may go on only if it had told the client the same so far.
                self.recordings.retain(|recorded| {
                    let told = recorded.released(&self.scope, 0, position);
                    told.len() == self.replayed.len() && told.iter().zip(&self.replayed).all(|(a, b)| a.1.is_like(&b.1))
                });
                self.scope.state.lock().sockets.remove(&playing);
                self.claim();
            }
        }
        self.heard.push(item);
    }

    /// The recorded server frames that are now due, each with its delay.
    pub fn due(&mut self) -> Vec<(Duration, Frame)> {
        let (given, heard) = (self.replayed.len(), self.heard.len());
        let due =
            self.recordings.first().map(|recorded| recorded.released(&self.scope, given, heard)).unwrap_or_default();
        self.replayed.extend(due.iter().map(|(_, frame)| (heard, frame.clone())));
        due
    }

    /// The provider has accepted the handshake with these headers. It is to be sent all the client's frames so far.
    pub fn go_live(&mut self, headers: HeaderMap) {
        self.live = Some(Live { headers, events: String::new(), arrivals: Vec::new() });
    }

    /// Takes a frame from the provider, and tells whether the client is yet to get it. An error ends the conversation.
    pub fn answer(&mut self, frame: &Frame) -> Result<bool, String> {
        self.check_bytes(frame);
        let error = match frame {
            Frame::Close { code, reason } if !CLEAN_CODES.contains(code) => Some(format!("code {code} {reason}")),
            _ => frame.passing_error(),
        };
        if let Some(error) = error.filter(|_| !self.scope.engine.settings.keep_errors) {
            self.defect.get_or_insert(format!("the provider reported an error: {error}"));
        }
        let Some(live) = &mut self.live else { return Ok(false) };
        let replayed = self.replayed.get(live.arrivals.len());
        if replayed.is_some_and(|(_, replayed)| !replayed.is_like(frame)) {
            return Err(CANNOT_CONTINUE.into());
        }
        frame.write_event(replayed.map_or(self.heard.len(), |(after, _)| *after), &mut live.events);
        live.arrivals.push((live.events.len(), self.started.elapsed()));
        Ok(replayed.is_none())
    }

    /// Ends the conversation. `cut` says why, if neither side closed it. Returns the error for the client after a miss.
    pub async fn finish(mut self, cut: Option<String>) -> Option<Reply> {
        let Some(Live { headers, events, arrivals }) = self.live.take() else { return self.finish_replay().await };
        let behind = (arrivals.len() < self.replayed.len()).then(|| CANNOT_CONTINUE.to_owned());
        let cut = cut.or(self.defect.take()).or(behind);
        let received =
            Received { status: StatusCode::SWITCHING_PROTOCOLS, headers, body: events.into(), arrivals, cut };
        self.settle(Ok(received)).await;
        None
    }

    /// The provider refused the handshake, or could not be reached. Returns what to tell the client, if not that.
    pub async fn settle(self, outcome: Result<Received, String>) -> Option<Reply> {
        match (self.scope.decide(self.request(self.heard.iter().map(String::as_str))).await, outcome) {
            (Decision::Forward(recording), Ok(received)) => recording.finish(received).await,
            (Decision::Forward(recording), Err(cause)) => return Some(recording.fail(&cause)),
            (Decision::Reply(_), _) => {}
        }
        None
    }

    async fn finish_replay(self) -> Option<Reply> {
        let mut request = self.request(self.heard.iter().map(String::as_str));
        request.unsendable.get_or_insert_with(|| CANNOT_CONTINUE.into());
        match self.scope.decide(request).await {
            Decision::Reply(reply) if reply.status != StatusCode::SWITCHING_PROTOCOLS => Some(reply),
            Decision::Reply(_) if self.is_replaying() => None,
            // It is recorded, but the client was given the start of another conversation that began with the same frames.
            _ => {
                let message = "two WebSocket conversations begin with the same client frames and other answers";
                let fix = Some("give each its own scope".to_owned());
                self.scope.report(Finding::Other { message: message.into(), fix });
                Some(Reply::error(StatusCode::BAD_REQUEST, "cassette_miss", &self.scope.engine.gate.scrub(message)))
            }
        }
    }

    fn request<'a>(&self, items: impl IntoIterator<Item = &'a str>) -> Request {
        Request { body: frames::request_body(items).into(), ..self.opening.clone() }
    }

    fn claim(&self) {
        self.scope.state.lock().sockets.extend(self.recordings.first().map(|recorded| recorded.place.clone()));
    }

    /// Bytes are stored in base64, where the gate would not see a secret.
    fn check_bytes(&mut self, frame: &Frame) {
        let is_secret =
            |bytes| !self.scope.engine.gate.vault().search_known(&String::from_utf8_lossy(bytes)).is_empty();
        if frame.text().is_none() && is_secret(frame.payload()) {
            self.defect = Some("a binary frame holds a secret".into());
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if let Some(recorded) = self.recordings.first() {
            self.scope.state.lock().sockets.remove(&recorded.place);
        }
        self.scope.awaited.send_modify(|awaited| *awaited = awaited.saturating_sub(1));
    }
}
