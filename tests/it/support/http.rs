//! A blocking HTTP/1.1 client, small enough to show exactly what is on the wire.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

/// How long a test waits before it calls something hung.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub type Headers = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Call {
    method: String,
    url: String,
    headers: Headers,
    body: Vec<u8>,
}

impl Call {
    pub fn new(method: &str, url: &str) -> Self {
        Self { method: method.into(), url: url.into(), headers: Headers::new(), body: Vec::new() }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    pub fn json(self, body: &Value) -> Self {
        self.header("content-type", "application/json").body(body.to_string())
    }

    pub fn send(self) -> Answer {
        self.open().finish()
    }

    /// Returns once the answer's head has come.
    pub fn open(self) -> Stream {
        let socket = connect(self.parts().0);
        self.open_on(socket)
    }

    /// Sends on a connection that is already made, such as a tunnel.
    pub fn open_on(&self, mut socket: impl Read + Write + Send + 'static) -> Stream {
        let (host, path) = self.parts();
        let mut headers = self.headers.clone();
        headers.entry("host".into()).or_insert(host.into());
        headers.entry("content-length".into()).or_insert(self.body.len().to_string());
        let head = head(&format!("{} {path} HTTP/1.1", self.method), &headers);
        // A refusal may come before the whole body is sent.
        let _ = socket.write_all(&[head.as_bytes(), &self.body].concat());
        let mut reader = BufReader::new(Box::new(socket) as Box<dyn Read + Send>);
        let (line, headers) = read_head(&mut reader).expect("an answer");
        Stream { status: line[9..12].parse().unwrap(), body: Body::new(&headers), headers, reader }
    }

    fn parts(&self) -> (&str, &str) {
        let rest = self.url.split_once("://").expect("a whole URL").1;
        rest.find('/').map_or((rest, "/"), |at| rest.split_at(at))
    }
}

pub fn connect(address: &str) -> TcpStream {
    let socket = TcpStream::connect(address).expect("a listener");
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.set_nodelay(true).unwrap();
    socket
}

/// An answer that is still arriving. Dropping it hangs up.
pub struct Stream {
    pub status: u16,
    pub headers: Headers,
    body: Body,
    reader: BufReader<Box<dyn Read + Send>>,
}

impl Stream {
    pub fn chunk(&mut self) -> Option<Vec<u8>> {
        self.body.next(&mut self.reader)
    }

    pub fn finish(mut self) -> Answer {
        let body = std::iter::from_fn(|| self.chunk()).flatten().collect();
        Answer { status: self.status, headers: self.headers, body, cut: self.body == Body::Cut }
    }
}

#[derive(Debug, Clone)]
pub struct Answer {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
    /// The connection ended before the body did.
    pub cut: bool,
}

impl Answer {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {}", self.text()))
    }

    /// The text of a Chat completion.
    pub fn said(&self) -> String {
        let content = &self.json()["choices"][0]["message"]["content"];
        content.as_str().unwrap_or_else(|| panic!("not a completion: {}", self.text())).to_owned()
    }

    pub fn is_miss(&self) -> bool {
        matches!(self.status, 400 | 424) && self.text().contains("dubtape")
    }
}

#[derive(PartialEq)]
pub enum Body {
    Chunked,
    Sized(usize),
    Cut,
}

impl Body {
    pub fn new(headers: &Headers) -> Self {
        let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
        if headers.contains_key("transfer-encoding") { Self::Chunked } else { Self::Sized(length) }
    }

    pub fn next(&mut self, reader: &mut impl BufRead) -> Option<Vec<u8>> {
        let (length, ending) = match std::mem::replace(self, Self::Cut) {
            Self::Cut => return None,
            Self::Sized(length) => (length, 0),
            Self::Chunked => (usize::from_str_radix(&read_line(reader)?, 16).ok()?, 2),
        };
        let mut chunk = vec![0; length + ending];
        reader.read_exact(&mut chunk).ok()?;
        chunk.truncate(length);
        *self = if ending > 0 && length > 0 { Self::Chunked } else { Self::Sized(0) };
        (length > 0).then_some(chunk)
    }
}

pub fn head(first_line: &str, headers: &Headers) -> String {
    let lines: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    format!("{first_line}\r\n{lines}\r\n")
}

pub fn read_head(reader: &mut impl BufRead) -> Option<(String, Headers)> {
    let first = read_line(reader)?;
    let mut headers = Headers::new();
    while let Some((name, value)) = read_line(reader)?.split_once(':') {
        headers.insert(name.to_lowercase(), value.trim().into());
    }
    Some((first, headers))
}

fn read_line(reader: &mut impl BufRead) -> Option<String> {
    let mut line = String::new();
    (reader.read_line(&mut line).ok()? > 0).then(|| line.trim_end().to_owned())
}
