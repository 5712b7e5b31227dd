//! Sends a request to a provider, at most once.
//!
//! When a reused HTTP/1.1 connection dies under a request, nothing tells whether the provider took it: failing loses a
//! call, and sending it again may pay for it twice. So each request there gets a connection of its own. HTTP/2 says
//! which requests it did not take, and its connections are shared.

use std::error::Error as _;
use std::time::{Duration, Instant};

use bytes::Bytes;
use dashmap::DashMap;
use http::{Request, Response, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};

use super::describe;
use super::dial::{Connection, Dialer};
use crate::config::BaseUrl;

/// Well under the time after which servers and gateways drop an idle connection without a word.
const LONGEST_IDLE: Duration = Duration::from_secs(20);

type Shared = http2::SendRequest<Full<Bytes>>;

pub struct Client {
    pub dialer: Dialer,
    /// By origin, with when each was last used.
    shared: DashMap<String, (Shared, Instant)>,
}

impl Client {
    pub fn new(dialer: Dialer) -> Self {
        Self { dialer, shared: DashMap::new() }
    }

    /// `request` has a path for its URI, and a `Host` header.
    pub async fn send(&self, base: &BaseUrl, request: Request<Bytes>) -> Result<Response<Incoming>, String> {
        if let Some(mut sender) = self.reusable(&base.origin) {
            match sender.try_send_request(for_http2(request.clone())?).await {
                Ok(response) => return Ok(response),
                Err(failed) if failed.message().is_some() || was_not_taken(failed.error()) => {}
                Err(failed) => return Err(describe(failed.error())),
            }
        }
        let connection = self.dialer.open(&base.origin, true).await?;
        if !connection.http2 {
            return send_once(connection, base, request).await;
        }
        let mut builder = http2::Builder::new(TokioExecutor::new());
        let handshake = builder.max_header_list_size(256 << 10).handshake(TokioIo::new(connection.socket));
        let (mut sender, driver) = handshake.await.map_err(|error| describe(&error))?;
        tokio::spawn(driver);
        self.shared.insert(base.origin.clone(), (sender.clone(), Instant::now()));
        sender.send_request(for_http2(request)?).await.map_err(|error| describe(&error))
    }

    fn reusable(&self, origin: &str) -> Option<Shared> {
        let mut entry = self.shared.get_mut(origin)?;
        let (sender, used) = &mut *entry;
        (!sender.is_closed() && used.elapsed() < LONGEST_IDLE).then(|| {
            *used = Instant::now();
            sender.clone()
        })
    }
}

pub async fn send_once(
    connection: Connection,
    base: &BaseUrl,
    mut request: Request<Bytes>,
) -> Result<Response<Incoming>, String> {
    if let Some(proxy) = &connection.forward_proxy {
        *request.uri_mut() = format!("{}{}", base.origin, request.uri()).parse().map_err(|error| describe(&error))?;
        request.headers_mut().extend(proxy.basic_auth().map(|auth| (header::PROXY_AUTHORIZATION, auth.clone())));
    }
    let (mut sender, driver) = http1::handshake(TokioIo::new(connection.socket)).await.map_err(|e| describe(&e))?;
    tokio::spawn(driver.with_upgrades());
    sender.send_request(request.map(Full::new)).await.map_err(|error| describe(&error))
}

fn for_http2(mut request: Request<Bytes>) -> Result<Request<Full<Bytes>>, String> {
    let host = request.headers_mut().remove(header::HOST);
    let host = host.as_ref().and_then(|host| host.to_str().ok()).unwrap_or_default();
    *request.uri_mut() = format!("https://{host}{}", request.uri()).parse().map_err(|error| describe(&error))?;
    Ok(request.map(Full::new))
}

/// RFC 9113, section 8.7: a refused stream, or one beyond a GOAWAY's last, was not processed.
fn was_not_taken(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<h2::Error>());
    cause.is_some_and(|cause| {
        cause.is_remote() && (cause.is_go_away() || cause.reason() == Some(h2::Reason::REFUSED_STREAM))
    })
}
