//! OpenAI's Chat API over plain HTTP, at `$OPENAI_BASE_URL`.

use std::env::var;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use super::Result;
use super::json::{self, quote};

const TRIES: usize = 3;

pub fn name() -> String {
    var("MODEL").unwrap_or_else(|_| "smollm2".into())
}

pub fn message(role: &str, text: &str) -> String {
    format!(r#"{{"role": "{role}", "content": {}}}"#, quote(text))
}

/// The model's call to a tool, and the tool's result.
pub fn tool_exchange(id: &str, name: &str, arguments: &str, result: &str) -> [String; 2] {
    let [id, name, arguments, result] = [id, name, arguments, result].map(quote);
    let call =
        format!(r#"{{"id": {id}, "type": "function", "function": {{"name": {name}, "arguments": {arguments}}}}}"#);
    [
        format!(r#"{{"role": "assistant", "tool_calls": [{call}]}}"#),
        format!(r#"{{"role": "tool", "tool_call_id": {id}, "content": {result}}}"#),
    ]
}

pub fn text_of(answer: &str) -> String {
    json::string(answer, "content").unwrap_or_default().trim().to_owned()
}

/// Returns the answer's body. `more` holds further fields of the request.
pub fn complete(messages: &[String], more: Option<&str>) -> Result<impl BufRead + use<>> {
    let temperature = var("TEMPERATURE").unwrap_or_else(|_| "0".into());
    let settings = format!(r#""model": {}, "temperature": {temperature}, "max_tokens": 80"#, quote(&name()));
    let more = more.map(|fields| format!(", {fields}")).unwrap_or_default();
    let body = format!(r#"{{{settings}, "messages": [{}]{more}}}"#, messages.join(", "));
    let (base, key) = (var("OPENAI_BASE_URL")?, var("OPENAI_API_KEY").unwrap_or_default());
    let (host, path) = base.strip_prefix("http://").and_then(|rest| rest.split_once('/')).ok_or("not an http URL")?;
    for _ in 0..TRIES {
        let mut socket = TcpStream::connect(host)?;
        // In HTTP/1.0 an answer is never chunked.
        let request = format!(
            "POST /{path}/chat/completions HTTP/1.0\r\nhost: {host}\r\nauthorization: Bearer {key}\r\n\
             content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        socket.write_all(request.as_bytes())?;
        let mut answer = BufReader::new(socket);
        match read_head(&mut answer)?.split(' ').nth(1).unwrap_or_default().parse()? {
            200 => return Ok(answer),
            status @ (429 | 500..) => eprintln!("status {status}, trying again"),
            _ => return Err(json::string(&std::io::read_to_string(answer)?, "message").unwrap_or_default().into()),
        }
    }
    Err("the model is not available".into())
}

/// The first line and the headers, in lower case.
pub fn read_head(reader: &mut impl BufRead) -> Result<String> {
    let mut head = String::new();
    while reader.read_line(&mut head)? > "\r\n".len() {}
    Ok(head.to_lowercase())
}
