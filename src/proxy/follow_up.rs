//! URLs in an answer that the client will call next. They are stored under the provider's own host, and delivered as
//! routes of this proxy.

use std::borrow::Cow;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header as name};

use super::route::{Destination, Target, under};
use super::{Proxy, header};
use crate::matching::SCOPE_PREFIX;
use crate::scope::{End, Received, Reply, ReplyBody};
use crate::wire::json::{self, Cursor};

const HEADERS: [&str; 4] = ["location", "operation-location", "x-goog-upload-url", "x-goog-upload-control-url"];
const FIELD: &str = "results_url";

/// Such a body is held until it is whole. Nothing that a model streams fits this.
pub fn may_be_in_body(method: &Method, target: &Target, headers: &HeaderMap) -> bool {
    (method == Method::GET || target.path().contains("/batches"))
        && header(headers, name::CONTENT_TYPE).is_some_and(|kind| kind.starts_with("application/json"))
}

/// Turns what an upstream says into what the provider's own host would have said.
pub struct Origin<'a> {
    target: &'a Target,
    destination: &'a Destination,
}

impl<'a> Origin<'a> {
    pub fn new(target: &'a Target, destination: &'a Destination) -> Self {
        Self { target, destination }
    }

    pub fn headers(&self, headers: &mut HeaderMap) {
        rewrite_headers(headers, |_, url| self.official(url));
    }

    pub fn body_of(&self, received: &mut Received) {
        if let Some(body) = rewrite_body(&received.body, |url| self.official(url)) {
            let took = received.arrivals.last().map_or(Duration::ZERO, |(_, time)| *time);
            (received.arrivals, received.body) = (vec![(body.len(), took)], body);
        }
    }

    fn official(&self, url: &str) -> Option<String> {
        let Destination { base, replaces, .. } = self.destination;
        let path = match url.strip_prefix("//") {
            Some(elsewhere) => return Some(format!("https://{elsewhere}")),
            None if url.starts_with('/') => url,
            None => under(url, &base.origin)?,
        };
        let (start, rest) = under(path, &base.path).map_or(("", path), |rest| (*replaces, rest));
        Some(format!("https://{}{start}{rest}", self.target.host()))
    }
}

/// Turns a provider's URLs into routes that lead this client back to its scope.
pub struct Delivery<'a> {
    proxy: &'a Proxy,
    target: &'a Target,
    base: Base<'a>,
}

/// Few answers have a follow-up URL, so the base is put together only when one does.
enum Base<'a> {
    Parts { host: Option<HeaderValue>, token: Option<&'a str> },
    Whole(String),
}

impl<'a> Delivery<'a> {
    pub fn new(proxy: &'a Proxy, target: &'a Target, host: Option<HeaderValue>, token: Option<&'a str>) -> Self {
        Self { proxy, target, base: Base::Parts { host: host.filter(|_| !target.tunnelled), token } }
    }

    pub fn at(proxy: &'a Proxy, target: &'a Target, base: String) -> Self {
        Self { proxy, target, base: Base::Whole(base) }
    }

    /// The client's `$DUBTAPE_URL`, under the name by which it reached this proxy.
    pub fn base(&self) -> String {
        match &self.base {
            Base::Whole(base) => base.clone(),
            Base::Parts { host, token } => {
                let reached = host.as_ref().and_then(|host| host.to_str().ok());
                let origin: Cow<str> =
                    reached.map_or((&self.proxy.origin).into(), |host| format!("http://{host}").into());
                token.map_or_else(|| origin.to_string(), |token| format!("{origin}{SCOPE_PREFIX}{token}"))
            }
        }
    }

    pub fn headers(&self, status: StatusCode, headers: &mut HeaderMap) {
        rewrite_headers(headers, |header, url| {
            let route = self.route(url)?;
            if header == name::LOCATION && status.is_redirection() && !self.is_same_host(url) {
                self.proxy.redirects.insert(url.to_owned());
            }
            Some(route)
        });
    }

    pub fn body_of(&self, reply: &mut Reply) {
        if let ReplyBody::Paced(chunks, End::Clean) = &reply.body
            && let [(Duration::ZERO, whole)] = &chunks[..]
        {
            reply.body = ReplyBody::Whole(whole.clone());
        }
        let route = |url: &str| self.route(url);
        match &mut reply.body {
            ReplyBody::Whole(body) => *body = rewrite_body(body, route).unwrap_or_else(|| body.clone()),
            ReplyBody::Paced(chunks, _) => {
                let whole: Vec<u8> = chunks.iter().flat_map(|(_, chunk)| chunk).copied().collect();
                if let Some(body) = rewrite_body(&whole, route) {
                    *chunks = vec![(chunks.iter().map(|(delay, _)| delay).sum(), body)];
                }
            }
        }
    }

    fn route(&self, url: &str) -> Option<String> {
        // That URL leads back through the tunnel as it is, and the client keeps its credentials for it.
        if self.target.tunnelled && self.is_same_host(url) {
            return None;
        }
        Some(format!("{}/{}", self.base(), url.strip_prefix("https://")?))
    }

    fn is_same_host(&self, url: &str) -> bool {
        url.strip_prefix("https://").and_then(|rest| under(rest, self.target.host())).is_some()
    }
}

fn rewrite_headers(headers: &mut HeaderMap, change: impl Fn(&HeaderName, &str) -> Option<String>) {
    for (name, value) in headers.iter_mut().filter(|(name, _)| HEADERS.contains(&name.as_str())) {
        if let Some(changed) = value.to_str().ok().and_then(|url| change(name, url)?.parse().ok()) {
            *value = changed;
        }
    }
}

/// Changes the field in an object, or in the objects of its `data` list. Deeper down it would be a model's or a user's.
fn rewrite_body(body: &[u8], change: impl Fn(&str) -> Option<String>) -> Option<Bytes> {
    memchr::memmem::find(body, FIELD.as_bytes())?;
    let text = str::from_utf8(body).ok()?;
    let mut urls = Vec::new();
    find_urls(&mut Cursor::new(text), true, &mut urls).ok()?;
    let (mut changed, mut copied) = (String::new(), 0);
    for url in urls {
        if let Some(new) = change(&url.decode()) {
            changed.push_str(&text[copied..url.start]);
            json::escape_into(&mut changed, &new);
            copied = url.start + url.raw.len();
        }
    }
    (copied > 0).then(|| (changed + &text[copied..]).into())
}

fn find_urls<'a>(cursor: &mut Cursor<'a>, top: bool, urls: &mut Vec<json::RawString<'a>>) -> json::Result<()> {
    if cursor.peek() != Some(b'{') {
        return cursor.value().map(drop);
    }
    cursor.object(|cursor, key| match (key.raw, cursor.peek()) {
        (FIELD, Some(b'"')) => cursor.string().map(|url| urls.push(url)),
        ("data", Some(b'[')) if top => cursor.array(|cursor| find_urls(cursor, false, urls)),
        _ => cursor.value().map(drop),
    })
}
