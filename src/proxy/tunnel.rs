//! `CONNECT`: which hosts are recorded, which are passed through, and which are refused.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::body::{self, Body};
use super::front::{Arrival, Refusal};
use super::listener::TLS_HANDSHAKE;
use super::{Proxy, Seat, tokens};
use crate::config::{HostPattern, Mode, clients, is_loopback};

enum Treatment {
    Record,
    Pass,
    Block,
    Unlisted,
}

impl Proxy {
    pub(super) async fn connect(
        self: &Arc<Self>,
        mut arrival: Arrival,
        seat: Arc<Seat>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        let Some(authority) = request.uri().authority().cloned() else {
            return Err(Refusal(StatusCode::BAD_REQUEST, "CONNECT needs a host and a port".into()));
        };
        let host = authority.as_str().trim_end_matches(":443").trim_end_matches('.').to_ascii_lowercase();
        // Some clients send even a base URL on loopback through the proxy.
        let own = self.is_self(&authority);
        match if own { Treatment::Record } else { self.treatment(&host) } {
            Treatment::Record => {
                arrival.tunnel = (!own).then(|| host.clone());
                tokio::spawn(self.clone().intercept(arrival, seat, host, request));
                return Ok(body::empty(StatusCode::OK));
            }
            Treatment::Block => return Err(Refusal(StatusCode::FORBIDDEN, format!("{host} is blocked"))),
            Treatment::Unlisted if self.config.mode != Mode::Live => {
                let message = format!("the program called {host}, which is not listed");
                let fix = format!(
                    "add to dubtape.toml one of: hosts = [\"{host}\"] to record it, allow = [\"{host}\"] to let it \
                     through, block = [\"{host}\"] to refuse it"
                );
                let refusal = Refusal::finding(&seat, StatusCode::FORBIDDEN, message, Some(fix));
                if self.config.mode == Mode::Replay {
                    return Err(refusal);
                }
            }
            Treatment::Pass | Treatment::Unlisted => {}
        }
        let unreachable = |cause| Refusal(StatusCode::BAD_GATEWAY, format!("cannot reach {host}: {cause}"));
        let mut server = self.client.dialer.tunnel(authority.as_str()).await.map_err(unreachable)?;
        tokio::spawn(async move {
            let _place = arrival.place;
            if let Ok(client) = hyper::upgrade::on(request).await {
                let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut server).await;
            }
        });
        Ok(body::empty(StatusCode::OK))
    }

    /// Whether calls to `host` through `HTTPS_PROXY` are recorded.
    pub fn records(&self, host: &str) -> bool {
        matches!(self.treatment(host), Treatment::Record)
    }

    fn treatment(&self, host: &str) -> Treatment {
        let config = &self.config;
        let exactly =
            |patterns: &[HostPattern]| patterns.iter().any(|pattern| pattern.is_exact() && pattern.fits(host));
        let listed = |patterns: &[HostPattern]| patterns.iter().any(|pattern| pattern.fits(host));
        // A host's own name outranks a wildcard, so `allow = ["*.googleapis.com"]` does not let Gemini through.
        match () {
            () if exactly(&config.hosts.block) => Treatment::Block,
            () if exactly(&config.hosts.allow) && !exactly(&config.hosts.record) => Treatment::Pass,
            () if config.records(host) || tokens::is_issuer(host) => Treatment::Record,
            () if listed(&config.hosts.block) => Treatment::Block,
            () if listed(&config.hosts.allow) || (is_loopback(host) && !self.registry.guarded) => Treatment::Pass,
            () if config.rules.defaults.clients && clients::is_side_host(host) => Treatment::Record,
            () => Treatment::Unlisted,
        }
    }

    async fn intercept(self: Arc<Self>, arrival: Arrival, seat: Arc<Seat>, host: String, request: Request<Incoming>) {
        let Ok(upgraded) = hyper::upgrade::on(request).await else { return };
        let mut socket = BufReader::with_capacity(1, TokioIo::new(upgraded));
        if !matches!(socket.fill_buf().await, Ok([TLS_HANDSHAKE])) {
            return self.speak(socket, arrival).await;
        }
        let trusted = self.trusted.entry((arrival.token.clone(), host.clone())).or_default().clone();
        let is_judged = self.config.mode != Mode::Live;
        if is_judged {
            seat.doubt(&host, trusted.clone());
        }
        match self.authority.accept(socket, &host).await {
            Ok(secured) => {
                trusted.store(true, Ordering::Relaxed);
                self.speak(secured, arrival).await;
            }
            // A client that says why is beyond doubt. One that only hangs up may have opened a spare connection.
            Err(error) if is_judged && error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()) => {
                seat.report_distrust(&host);
            }
            Err(_) => {}
        }
    }
}
