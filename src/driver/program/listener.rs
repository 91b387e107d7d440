//! The two loopback endpoints of one trial. They check the caller, and hand each request to the
//! driver's loop, since the gateways cannot leave its thread.

use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use super::mcp_tap::{AwaitedAnswers, Reply};
use crate::model::incoming::{Route, key_in};

pub const LARGEST_REQUEST_MIB: usize = 64;

pub enum Tap {
    Model {
        route: Route,
        path: String,
        headers: HeaderMap,
    },
    /// The server, by its place in the catalog.
    Mcp(usize),
}

pub struct Arrival {
    pub tap: Tap,
    /// `None` past the limit of size.
    pub body: Option<Bytes>,
    pub answer: oneshot::Sender<Response>,
}

pub struct Listener {
    pub url: String,
    /// The program's key at the model tap, and part of its address at the MCP tap.
    pub secret: String,
    pub arrivals: mpsc::Receiver<Arrival>,
    pub awaited_answers: AwaitedAnswers,
    listening: JoinHandle<()>,
}

#[derive(Clone)]
struct Handler {
    secret: String,
    arrivals: mpsc::Sender<Arrival>,
    awaited_answers: AwaitedAnswers,
}

impl Listener {
    pub async fn open() -> std::io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let random = || getrandom::u64().map_err(|error| std::io::Error::other(error.to_string()));
        let secret = format!("tap{:016x}{:016x}", random()?, random()?);
        let (sender, arrivals) = mpsc::channel(16);
        let awaited_answers = AwaitedAnswers::default();
        let handler = Handler {
            secret: secret.clone(),
            arrivals: sender,
            awaited_answers: awaited_answers.clone(),
        };
        let router = axum::Router::new().fallback(receive).with_state(handler);
        let listening = tokio::spawn(async { drop(axum::serve(listener, router).await) });
        Ok(Self {
            url,
            secret,
            arrivals,
            awaited_answers,
            listening,
        })
    }

    pub fn mcp_url(&self, server: usize) -> String {
        format!("{}/{}/{server}/mcp", self.url, self.secret)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

pub fn respond((content_type, body): (&'static str, String)) -> Response {
    ([(CONTENT_TYPE, content_type)], body).into_response()
}

fn refuse(status: StatusCode, why: &str) -> Response {
    let body = json!({"error": {"message": why}}).to_string();
    (status, respond(("application/json", body))).into_response()
}

async fn receive(State(handler): State<Handler>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let path = head.uri.path();
    let tap = match path
        .strip_prefix('/')
        .and_then(|rest| rest.strip_prefix(&handler.secret))
    {
        Some(rest) => {
            let server = rest
                .split('/')
                .nth(1)
                .and_then(|server| server.parse().ok());
            server.map(Tap::Mcp)
        }
        None if key_in(&head.headers) == Some(&handler.secret) => {
            Route::of(path).map(|route| Tap::Model {
                route,
                path: path.to_owned(),
                headers: head.headers,
            })
        }
        None => {
            let why = "hostsim needs this trial's {{ key }} as the API key, or its {{ mcp_url }}";
            return refuse(StatusCode::UNAUTHORIZED, why);
        }
    };
    let Some(tap) = tap else {
        return refuse(StatusCode::NOT_FOUND, "hostsim serves no such path");
    };
    if head.method != Method::POST {
        return refuse(StatusCode::METHOD_NOT_ALLOWED, "hostsim takes only POST");
    }
    let body = axum::body::to_bytes(body, LARGEST_REQUEST_MIB << 20)
        .await
        .ok();
    let (answer, answered) = oneshot::channel();
    let claimed = match (&tap, &body) {
        (Tap::Mcp(_), Some(body)) => handler.awaited_answers.claim(body),
        _ => None,
    };
    match claimed {
        Some((message, waiting)) => drop(waiting.send((message, Reply::NotBegun(answer)))),
        None => drop(handler.arrivals.send(Arrival { tap, body, answer }).await),
    }
    answered
        .await
        .unwrap_or_else(|_| refuse(StatusCode::GONE, "the trial is over"))
}
