//! WebSocket conversations.

use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use crate::support::*;

const SECRET: &str = "CANARY-0123456789-abcdef";

/// A project whose `openai` upstream greets, then says each frame's `text` back in deltas. Also counts its connections.
fn realtime() -> (Project, Arc<AtomicUsize>) {
    let (mut project, listener) = (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    project.upstreams.insert("openai".into(), format!("http://{}/v1", listener.local_addr().unwrap()));
    let sessions = Arc::new(AtomicUsize::new(0));
    let counted = sessions.clone();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let session = counted.fetch_add(1, Ordering::SeqCst);
            std::thread::spawn(move || converse(tungstenite::accept(socket).unwrap(), session));
        }
    });
    (project, sessions)
}

fn converse(mut socket: WebSocket<TcpStream>, session: usize) -> Option<()> {
    let event = |value: Value| Message::text(value.to_string());
    socket.send(event(json!({ "type": "session.created", "session": { "id": session } }))).ok()?;
    loop {
        let text = match socket.read().ok()? {
            Message::Text(frame) => serde_json::from_str::<Value>(&frame).ok()?["text"].as_str()?.to_owned(),
            Message::Binary(bytes) => {
                socket.send(Message::Binary(bytes)).ok()?;
                continue;
            }
            _ => continue,
        };
        match text.as_str() {
            "drop" => return None,
            "limit" => {
                socket.send(event(json!({ "type": "error", "error": { "code": "rate_limit_exceeded" } }))).ok()?
            }
            _ => {}
        }
        for delta in format!("{text} #{session}").as_bytes().chunks(5).map(String::from_utf8_lossy) {
            socket
                .send(event(json!({ "type": "response.output_text.delta", "item_id": "item_1", "delta": delta })))
                .ok()?;
        }
        socket.send(event(json!({ "type": "response.done" }))).ok()?;
    }
}

struct Client(WebSocket<TcpStream>);

impl Client {
    fn open(run: &Run) -> Self {
        let url = run.env["OPENAI_BASE_URL"].replace("http", "ws") + "/realtime?model=m";
        Self(tungstenite::client(url, connect(run.address())).unwrap().0)
    }

    /// The answer's text, or the error that ended it.
    fn say(&mut self, text: &str) -> Result<String, String> {
        self.0.send(Message::text(json!({ "type": "say", "text": text }).to_string())).unwrap();
        let mut answer = String::new();
        loop {
            let frame = self.0.read().map_err(|error| error.to_string())?;
            let event: Value = serde_json::from_slice(&frame.into_data()).unwrap_or_default();
            match event["type"].as_str() {
                Some("response.done") => return Ok(answer),
                Some("error") => return Err(event["error"].to_string()),
                _ => answer += event["delta"].as_str().unwrap_or_default(),
            }
        }
    }
}

fn talk(run: &Run, texts: &[&str]) -> Vec<String> {
    let mut client = Client::open(run);
    texts.iter().map(|text| client.say(text).unwrap_or_else(|error| error)).collect()
}

#[test]
fn a_conversation_replays_frame_by_frame_and_a_changed_frame_is_a_miss() {
    let (project, sessions) = realtime();
    for mode in ["--mode=auto", "--mode=replay"] {
        let run = project.run(&["--scope=voice", mode]);
        let mut client = Client::open(&run);
        assert_eq!([client.say("one"), client.say("two")].map(Result::unwrap), ["one #0", "two #0"]);
        let audio = Message::binary(vec![0, 255, 13, 10]);
        client.0.send(audio.clone()).unwrap();
        assert_eq!(client.0.read().unwrap(), audio);
        // The client is left open, which must not keep the scope from closing.
        run.finish().passes();
    }
    let run = project.run(&["--scope=voice", "--mode=replay"]);
    let answers = talk(&run, &["one", "three"]);
    assert!(answers[0] == "one #0" && answers[1].contains("frames[1].text"), "{answers:?}");
    run.finish().exits(1).says("three");
    let run = project.run(&["--scope=voice", "--mode=replay"]);
    talk(&run, &["one"]);
    run.finish().exits(1).says("1 missed");
    assert_eq!(sessions.load(Ordering::SeqCst), 1);
}

#[test]
fn frames_pass_the_gate_and_get_this_runs_values() {
    let (mut project, _) = realtime();
    project.set("SERVICE_TOKEN", SECRET);
    for (mode, id) in [
        ("--mode=auto", "3f2b8c1e-7a45-4d09-9c6e-1b2a3c4d5e6f"),
        ("--mode=replay", "aaaaaaaa-1111-4222-8333-444444444444"),
    ] {
        let (run, text) = (project.run(&["--scope=voice", mode]), format!("{id} {SECRET} {}", project.root.display()));
        assert_eq!(talk(&run, &[&text]), [format!("{text} #0")]);
        run.finish().passes();
    }
    let stored: String = project.files(".").into_values().collect();
    assert!(
        !stored.contains("CANAR") && !stored.contains("89-ab") && !stored.contains(project.root.to_str().unwrap()),
        "{stored}"
    );
}

#[test]
fn conversations_that_open_alike_are_told_apart_and_a_new_one_is_recorded() {
    let (project, sessions) = realtime();
    for (text, answer) in [("one", "one #0"), ("two", "two #1")] {
        let run = project.run(&[]);
        assert_eq!(talk(&run, &[text]), [answer]);
        run.finish().passes().says("1 recorded");
    }
    let run = project.run(&["--mode=replay"]);
    assert_eq!([talk(&run, &["two"]), talk(&run, &["one"])], [["two #1"], ["one #0"]]);
    run.finish().passes();
    assert_eq!(sessions.load(Ordering::SeqCst), 2);

    let before = project.files("cassettes");
    let run = project.run(&[]);
    assert!(talk(&run, &["one", "more"])[1].contains("--mode record"), "a replayed answer cannot be continued live");
    run.finish().exits(1);
    assert_eq!(project.files("cassettes"), before);
}

#[test]
fn repeats_in_a_named_scope_take_one_recording_each() {
    let (project, _) = realtime();
    for mode in ["--mode=auto", "--mode=replay"] {
        let run = project.run(&["--scope=twice", mode]);
        assert_eq!([talk(&run, &["hi"]), talk(&run, &["hi"])], [["hi #0"], ["hi #1"]]);
        run.finish().passes();
    }
}

#[test]
fn a_dropped_or_rate_limited_conversation_is_not_stored() {
    for (text, cause) in [("drop", "cut"), ("limit", "rate_limit_exceeded")] {
        let (project, _) = realtime();
        let run = project.run(&[]);
        talk(&run, &[text]);
        run.finish().exits(1).says(cause);
        assert!(project.files("cassettes").is_empty());
    }
}

#[test]
fn a_refused_handshake_is_relayed_and_the_responses_api_is_sent_back_to_http() {
    let project = Project::new();
    project.provider.will([fails(401, "bad key")]);
    let run = project.run(&[]);
    let upgrade = |path| {
        let call = run.call("GET", path).header("connection", "upgrade").header("upgrade", "websocket");
        call.header("sec-websocket-key", "dGhlIHNhbXBsZSBub25jZQ==").send().status
    };
    assert_eq!((upgrade("/openai/v1/responses"), upgrade("/openai/v1/realtime")), (426, 401));
    assert_eq!(project.provider.seen().len(), 1);
    run.finish().exits(1).says("refused the key");
}

#[test]
fn a_conversation_in_format_1_replays_unchanged() {
    let project = crate::frozen::format_1();
    let run = project.replay(&["--scope=voice"]);
    assert_eq!(talk(&run, &["Hello there", "Goodbye"]), ["Hello there #0", "Goodbye #0"]);
    run.finish().passes();
}
