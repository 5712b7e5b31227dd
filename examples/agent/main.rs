//! A small shop assistant, which the scenarios in this repository test. It knows nothing of dubtape.
//!
//! It uses only the standard library, so that `rustc` builds it in a second or two with nothing to download.
//!
//!     agent ask      answers the question on stdin from orders.csv, and writes reply.md
//!     agent chat     holds a conversation on stdin and stdout
//!     agent serve    streams answers to POST /chat on $PORT

mod json;
mod model;

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write, stdin, stdout};
use std::net::{TcpListener, TcpStream};

use model::{message, text_of};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SYSTEM: &str = "You are the assistant of a tea shop. Answer in one short sentence.";
const TOOLS: &str = r#""tools": [{"type": "function", "function": {
    "name": "lookup_order",
    "description": "Find the status of an order",
    "parameters": {"type": "object", "properties": {"id": {"type": "string", "enum": ["41", "42"]}}, "required": ["id"]}
}}]"#;
const MOST_TOOL_CALLS: usize = 3;

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("ask") => ask(),
        Some("chat") => chat(),
        Some("serve") => serve(),
        _ => Err("usage: agent ask|chat|serve".into()),
    }
}

fn ask() -> Result<()> {
    let question = std::io::read_to_string(stdin())?;
    let mut messages = vec![message("system", SYSTEM), message("user", question.trim())];
    for _ in 0..=MOST_TOOL_CALLS {
        let answer = std::io::read_to_string(model::complete(&messages, Some(TOOLS))?)?;
        let Some((_, call)) = answer.split_once(r#""tool_calls":["#) else {
            let reply = text_of(&answer);
            println!("{reply}");
            return Ok(std::fs::write("reply.md", format!("# Question\n{}\n\n# Answer\n{reply}\n", question.trim()))?);
        };
        let field = |name| json::string(call, name).ok_or("a malformed tool call");
        let (id, arguments) = (field("id")?, field("arguments")?);
        messages.extend(model::tool_exchange(&id, &field("name")?, &arguments, &lookup_order(&arguments)?));
    }
    Err("the model keeps calling tools".into())
}

fn lookup_order(arguments: &str) -> Result<String> {
    let id = json::string(arguments, "id").unwrap_or_default();
    let orders = std::fs::read_to_string("orders.csv")?;
    let status = orders.lines().find_map(|line| line.strip_prefix(&id)?.strip_prefix(','));
    Ok(format!("Order {id} is {}.", status.unwrap_or("unknown")))
}

fn chat() -> Result<()> {
    let mut messages = vec![message("system", SYSTEM)];
    for line in stdin().lines() {
        let line = line?;
        messages.push(message("user", &line));
        let reply = text_of(&std::io::read_to_string(model::complete(&messages, None)?)?);
        messages.push(message("assistant", &reply));
        print!("{reply}\n> ");
        stdout().flush()?;
    }
    Ok(())
}

fn serve() -> Result<()> {
    for client in TcpListener::bind(format!("127.0.0.1:{}", std::env::var("PORT")?))?.incoming() {
        if let Err(error) = respond(&client?) {
            eprintln!("error: {error}");
        }
    }
    Ok(())
}

fn respond(mut client: &TcpStream) -> Result<()> {
    let mut reader = BufReader::new(client);
    let head = model::read_head(&mut reader)?;
    if !head.starts_with("post /chat ") {
        let health = format!(r#"{{"ok": true, "model": {}}}"#, json::quote(&model::name()));
        return Ok(write!(client, "HTTP/1.0 200 OK\r\ncontent-type: application/json\r\n\r\n{health}")?);
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length:")).unwrap_or("0");
    let body = std::io::read_to_string(reader.take(length.trim().parse()?))?;
    let question = json::string(&body, "message").ok_or("the body needs a message")?;
    let stream = model::complete(&[message("system", SYSTEM), message("user", &question)], Some(r#""stream": true"#))?;
    write!(client, "HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")?;
    for line in stream.lines() {
        if let Some(token) = json::string(&line?, "content").filter(|token| !token.is_empty()) {
            write!(client, "event: token\ndata: {}\n\n", json::quote(&token))?;
        }
    }
    Ok(write!(client, "event: done\ndata: {{}}\n\n")?)
}
