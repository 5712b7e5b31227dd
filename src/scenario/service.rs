//! The runner as an HTTP client, of a service under test or of the proxy.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use http::Uri;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use parking_lot::Mutex;

use super::process::MOST_OUTPUT;
use crate::proxy::describe;

const POLLING: Duration = Duration::from_millis(15);

pub struct Response {
    pub status: u16,
    pub body: String,
}

/// A free port that no other scenario is given until this is dropped. The service may take a while to bind it.
pub struct Port(pub u16);

static PROMISED: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

impl Port {
    pub fn free() -> std::io::Result<Self> {
        loop {
            let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
            if PROMISED.lock().insert(port) {
                return Ok(Self(port));
            }
        }
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        PROMISED.lock().remove(&self.0);
    }
}

/// A path is on `localhost`, which a service may have taken to mean IPv4 or IPv6.
pub fn ready_url(ready: &str, port: u16) -> Option<Uri> {
    let url = if ready.starts_with('/') { format!("http://localhost:{port}{ready}") } else { ready.to_owned() };
    let url: Uri = url.replace("${PORT}", "$PORT").replace("$PORT", &port.to_string()).parse().ok()?;
    (url.scheme_str() == Some("http")).then_some(url)
}

/// Returns once `url` answers 2xx. Until then, `awaiting` says what it does instead.
pub async fn await_ready(url: &Uri, awaiting: &mut String) {
    loop {
        let latest = match send(http::Request::get(url), Bytes::new(), Some("")).await {
            Ok(response) if (200..300).contains(&response.status) => return,
            Ok(response) => format!("status {}", response.status),
            Err(cause) => cause,
        };
        *awaiting = format!("{url} to be ready ({latest})");
        tokio::time::sleep(POLLING).await;
    }
}

/// Reads the whole answer, or up to the end of the event or line that holds `until`.
pub async fn send(request: http::request::Builder, body: Bytes, until: Option<&str>) -> Result<Response, String> {
    let request = request.body(Full::new(body)).map_err(|error| describe(&error))?;
    let client = Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build_http();
    let (head, mut body) = client.request(request).await.map_err(|error| describe(&error))?.into_parts();
    let is_sse = head.headers.get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
    let mut bytes = Vec::new();
    loop {
        if let Some(end) = until.and_then(|until| end_of(&bytes, until, is_sse)) {
            bytes.truncate(end);
            break;
        }
        let Some(frame) = body.frame().await else { break };
        bytes.extend(frame.map_err(|error| describe(&error))?.into_data().unwrap_or_default());
        if bytes.len() > MOST_OUTPUT {
            return Err(format!("the answer is larger than {} MiB", MOST_OUTPUT >> 20));
        }
    }
    Ok(Response { status: head.status.as_u16(), body: super::decoded(&bytes) })
}

/// The same place however the bytes were cut into chunks, so that what is judged is the same on every run.
fn end_of(bytes: &[u8], text: &str, is_sse: bool) -> Option<usize> {
    if text.is_empty() {
        return Some(0);
    }
    let start = memchr::memmem::find(bytes, text.as_bytes())? + text.trim_end().len();
    let endings: &[&str] = if is_sse { &["\n\n", "\n\r\n"] } else { &["\n"] };
    let end = |ending: &&str| Some(start + memchr::memmem::find(&bytes[start..], ending.as_bytes())? + ending.len());
    endings.iter().filter_map(end).min()
}
