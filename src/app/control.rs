//! The control API under `/_dubtape/`, by which other processes open and close scopes.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::goldens::Wanted;
use super::{Keys, Session, spellings};
use crate::cassette::ScopeName;
use crate::proxy::{CONTROL_PREFIX, Seat};
use crate::scope;

type Answer = Result<Value, (StatusCode, String)>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Opening {
    name: String,
    /// The scope's working folder, if it is not the proxy's.
    cwd: Option<std::path::PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Closing {
    succeeded: bool,
}

pub(super) async fn answer(session: Option<Arc<Session>>, seat: Arc<Seat>, request: Request<Bytes>) -> Response<Bytes> {
    let Some(session) = session else { return respond(StatusCode::SERVICE_UNAVAILABLE, &json!({})) };
    let path: Vec<_> = request.uri().path()[CONTROL_PREFIX.len()..].split('/').collect();
    let answer = match (request.method().as_str(), &path[..]) {
        ("GET", ["status"]) => Ok(status(&session, &seat)),
        ("POST", ["scopes"]) => open(&session, request.body()).await,
        ("POST", ["scopes", token, "close"]) => close(&session, token, request.body()).await,
        (method, _) => Err((StatusCode::NOT_FOUND, format!("there is no {method} {}", request.uri().path()))),
    };
    match answer {
        Ok(answer) => respond(StatusCode::OK, &answer),
        Err((status, message)) => {
            respond(status, &json!({ "error": { "message": session.project.gate.scrub(&message) } }))
        }
    }
}

fn status(session: &Session, seat: &Seat) -> Value {
    let config = &session.project.config;
    json!({ "dubtape": env!("CARGO_PKG_VERSION"), "mode": config.mode, "root": config.root.to_string_lossy(), "scope": seat.name })
}

async fn open(session: &Arc<Session>, body: &[u8]) -> Answer {
    let Opening { name, cwd } = parse(body)?;
    let name = ScopeName::new(&name).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    if session.proxy.registry.named(name.as_str()).is_some() {
        return Err((StatusCode::CONFLICT, format!("the scope `{name}` is open already")));
    }
    let session = session.clone();
    let opening = tokio::task::spawn_blocking(move || {
        let mut options = scope::Options::default();
        options.cwd.extend(cwd.as_deref().map(spellings).unwrap_or_default());
        let scope = session.open(name, options);
        let environment = session.environment(&scope, Keys::Dummies).map_err(|error| error.to_string())?;
        let (env, unset) = (environment.set, environment.unset);
        Ok(json!({ "name": scope.seat.name, "token": scope.token, "url": scope.url, "env": env, "unset": unset }))
    });
    let opened = opening.await.unwrap_or_else(|error| Err(error.to_string()));
    opened.map_err(|message| (StatusCode::INTERNAL_SERVER_ERROR, message))
}

async fn close(session: &Arc<Session>, token: &str, body: &[u8]) -> Answer {
    let Closing { succeeded } = parse(body)?;
    let seat = session.proxy.registry.get(token).filter(|seat| !seat.name.is_default());
    let seat = seat.ok_or((StatusCode::NOT_FOUND, "no open scope has that token".to_owned()))?;
    let verdict =
        session.close_with(session.reached_by(Some(token.to_owned()), seat), succeeded, Wanted::IfAnyCall).await;
    let summary = anstream::adapter::strip_str(&session.summary(std::slice::from_ref(&verdict))).to_string();
    let answer = json!({ "status": verdict.status.code(), "counts": verdict.ledger.counts, "summary": summary });
    session.keep(verdict);
    Ok(answer)
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, (StatusCode, String)> {
    serde_json::from_slice(body).map_err(|error| (StatusCode::BAD_REQUEST, format!("the body is not valid: {error}")))
}

fn respond(status: StatusCode, body: &Value) -> Response<Bytes> {
    let mut response = Response::new(body.to_string().into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"));
    response
}
