//! The control API under `/_dubtape/`, by which other processes open and close scopes. docs/control-api.md describes it.

mod calls;
mod desk;

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(super) use self::desk::Desk;
use self::desk::Ticket;
use super::goldens::Wanted;
use super::{Environment, Keys, OpenScope, Session, Verdict, spellings};
use crate::cassette::ScopeName;
use crate::golden::Outcome;
use crate::proxy::{self, CONTROL_PREFIX, Seat};
use crate::scope;
use crate::secrets::DUMMY_MARK;

type Refusal = (StatusCode, String);
type Answer = Result<Value, Refusal>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Opening {
    name: String,
    /// The scope's working folder, if it is not the proxy's.
    cwd: Option<PathBuf>,
    lane: Option<String>,
    /// A fixture that several workers may each set up.
    #[serde(default)]
    shared: bool,
    script: Option<Value>,
    faults: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Direction {
    script: Option<Value>,
    faults: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Closing {
    succeeded: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Extent {
    whole: bool,
}

impl Session {
    /// Whether every test ran and passed. `None` if no plugin has said.
    pub fn is_whole(&self) -> Option<bool> {
        self.desk.whole()
    }
}

pub(super) async fn answer(session: Option<Arc<Session>>, seat: Arc<Seat>, request: Request<Bytes>) -> Response<Bytes> {
    let Some(session) = session else { return respond(StatusCode::SERVICE_UNAVAILABLE, &json!({})) };
    // In a task of its own, since a scope that is half closed when its caller hangs up would lose its verdict.
    let routing = tokio::spawn(route(session.clone(), seat, request));
    match routing.await.unwrap_or_else(|error| Err(internal(error))) {
        Ok(answer) => respond(StatusCode::OK, &answer),
        Err((status, message)) => {
            respond(status, &json!({ "error": { "message": session.project.gate.scrub(&message) } }))
        }
    }
}

async fn route(session: Arc<Session>, seat: Arc<Seat>, request: Request<Bytes>) -> Answer {
    let (path, body) = (request.uri().path(), request.body());
    match (request.method().as_str(), &path[CONTROL_PREFIX.len()..].split('/').collect::<Vec<_>>()[..]) {
        ("GET", ["status"]) => Ok(status(&session, &seat)),
        ("GET", ["hosts", host]) => Ok(json!({ "recorded": session.proxy.records(&host.to_ascii_lowercase()) })),
        ("POST", ["lanes"]) => open_lane(&session).await,
        ("POST", ["scopes"]) => open(&session, parse(body)?).await,
        ("GET", ["scopes", token, "calls"]) => list_calls(&session, token).await,
        ("POST", ["scopes", token, "script"]) => direct(&session, token, parse(body)?).await,
        ("POST", ["scopes", token, "close"]) => close(&session, token, parse(body)?).await,
        ("POST", ["variables"]) => {
            let variables: std::collections::BTreeMap<String, String> = parse(body)?;
            session.project.gate.learn_variables(&Vec::from_iter(variables));
            Ok(json!({}))
        }
        ("POST", ["run"]) => Ok(json!({ "whole": session.desk.hear(parse::<Extent>(body)?.whole) })),
        (method, _) => Err((StatusCode::NOT_FOUND, format!("there is no {method} {path}"))),
    }
}

fn status(session: &Session, seat: &Seat) -> Value {
    let config = &session.project.config;
    json!({
        "dubtape": env!("CARGO_PKG_VERSION"),
        "mode": config.mode,
        "root": config.root.to_string_lossy(),
        "scope": seat.name,
    })
}

async fn open_lane(session: &Arc<Session>) -> Answer {
    let token = proxy::new_token();
    session.desk.add_lane(&session.proxy.registry, &token);
    let lane = session.reached_by(Some(token), session.proxy.registry.default.clone());
    let Environment { set, unset } = environment(session, &lane, session.desk.keys()).await?;
    Ok(json!({ "token": lane.token, "url": lane.url, "env": set, "unset": unset }))
}

async fn open(session: &Arc<Session>, opening: Opening) -> Answer {
    // A test is named after its parameters, which can hold a key.
    let name = ScopeName::new(&session.project.gate.scrub(&opening.name)).map_err(bad)?;
    if name.is_default() {
        return Err(bad("the scope `default` is always open; choose another name"));
    }
    let (script, faults) = crate::scenario::script_from(opening.script, opening.faults).map_err(bad)?;
    let cwd = match opening.cwd {
        Some(cwd) => blocking(move || spellings(&cwd)).await?,
        None => Vec::new(),
    };
    let options = scope::Options { cwd, is_watched: true, takes_turns: opening.shared, ..Default::default() };
    let keys = if script.is_some() { Keys::Scripted } else { session.desk.keys() };
    let is_on_lane = opening.lane.is_some();
    let scope = session.desk.issue(&session.proxy.registry, &name, opening.lane, opening.shared, || {
        let scope = session.open(name.clone(), options);
        scope.seat.scope.direct(script, faults);
        scope
    })?;
    let mut answer = json!({ "name": name, "token": scope.token, "url": scope.url });
    // A lane's programs have their environment already.
    if !is_on_lane {
        let Environment { set, unset } = environment(session, &scope, keys).await?;
        (answer["env"], answer["unset"]) = (json!(set), json!(unset));
    }
    Ok(answer)
}

async fn list_calls(session: &Session, token: &str) -> Answer {
    let scope = session.desk.scope(token)?.seat.scope.clone();
    scope.settled().await;
    blocking(move || json!({ "calls": scope.seen().iter().map(calls::describe).collect::<Vec<_>>() })).await
}

async fn direct(session: &Arc<Session>, token: &str, direction: Direction) -> Answer {
    let scope = session.desk.scope(token)?;
    let (script, faults) = crate::scenario::script_from(direction.script, direction.faults).map_err(bad)?;
    scope.seat.scope.direct(script, faults);
    let mut keys = environment(session, &scope, Keys::Scripted).await?.set;
    keys.retain(|_, value| value.contains(DUMMY_MARK));
    Ok(json!({ "keys": keys }))
}

async fn close(session: &Session, token: &str, Closing { succeeded }: Closing) -> Answer {
    let Ticket { scope, is_shared, .. } = session.desk.redeem(&session.proxy.registry, token)?;
    let inner = scope.seat.scope.clone();
    // A fixture may leave its calls to whichever worker comes first, so one that made none proves nothing.
    if is_shared && inner.is_idle() {
        session.proxy.registry.unbind(token);
        return Ok(json!({ "status": 0, "golden": "none", "counts": scope::Counts::default(), "summary": "" }));
    }
    let verdict = session.close_with(scope, succeeded, if succeeded { Wanted::IfAnyCall } else { Wanted::No }).await;
    inner.end_turn(succeeded && verdict.ledger.findings.is_empty()).await;
    let answer = describe(session, &verdict);
    session.keep(verdict);
    Ok(answer)
}

fn describe(session: &Session, verdict: &Verdict) -> Value {
    let golden = match verdict.golden {
        Outcome::NotCompared => "none",
        Outcome::Same => "same",
        Outcome::Written => "written",
        Outcome::Missing => "missing",
        Outcome::Changed(_) => "changed",
    };
    let summary = session.plain_summary(std::slice::from_ref(verdict));
    json!({ "status": verdict.status.code(), "golden": golden, "counts": verdict.ledger.counts, "summary": summary })
}

async fn environment(session: &Arc<Session>, scope: &OpenScope, keys: Keys) -> Result<Environment, Refusal> {
    let (session, scope) = (session.clone(), scope.clone());
    blocking(move || session.environment(&scope, keys)).await?.map_err(internal)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(internal)
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(|error| bad(format!("the body is not valid: {error}")))
}

fn bad(cause: impl ToString) -> Refusal {
    (StatusCode::BAD_REQUEST, cause.to_string())
}

fn internal(cause: impl ToString) -> Refusal {
    (StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
}

fn respond(status: StatusCode, body: &Value) -> Response<Bytes> {
    let mut response = Response::new(body.to_string().into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"));
    response
}
