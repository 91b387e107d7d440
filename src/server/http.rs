//! The requests of the streamable HTTP transport. rmcp's own client would hide the status of a
//! refusal and the text of a result, and would refresh a token once for each trial.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse as Answer,
};
use sse_stream::{Sse, SseStream};

use super::oauth::Tokens;
use super::observed::{LARGEST_MIB, Observed};
use crate::error::Outage;

pub const JSON_OR_EVENTS: &str = "text/event-stream, application/json";
const EVENTS: &str = "text/event-stream";
const SESSION: &str = "mcp-session-id";
/// How often one request is sent again with a newer token.
const RENEWALS: usize = 2;

type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Outcome<T> = Result<T, StreamableHttpError<HttpFault>>;

#[derive(Debug, thiserror::Error)]
pub enum HttpFault {
    #[error(transparent)]
    Network(#[from] reqwest::Error),
    #[error(transparent)]
    Body(#[from] io::Error),
    #[error("HTTP {0}{colon}{1}", colon = if .1.is_empty() { "" } else { ": " })]
    Status(StatusCode, String),
    #[error("its answer is no MCP message: {0}")]
    NoMessage(String),
    /// A whole message, which names the server.
    #[error(transparent)]
    SignIn(#[from] Outage),
}

impl HttpFault {
    pub fn within(error: &rmcp::transport::DynamicTransportError) -> Option<&Self> {
        match error.error.downcast_ref()? {
            StreamableHttpError::<Self>::Client(fault) => Some(fault),
            _ => None,
        }
    }
}

fn failed(fault: impl Into<HttpFault>) -> StreamableHttpError<HttpFault> {
    StreamableHttpError::Client(fault.into())
}

#[derive(Clone)]
pub struct Http {
    pub client: reqwest::Client,
    pub tokens: Option<Arc<Tokens>>,
    pub observed: Arc<Observed>,
}

fn header(response: &Response, name: impl AsRef<str>) -> Option<&str> {
    response.headers().get(name.as_ref())?.to_str().ok()
}

fn is_events(response: &Response) -> bool {
    header(response, CONTENT_TYPE).is_some_and(|kind| kind.to_lowercase().starts_with(EVENTS))
}

/// What a refusal says of the token that it wants.
pub fn challenge(response: &Response) -> Option<String> {
    let mut all = response
        .headers()
        .get_all(WWW_AUTHENTICATE)
        .iter()
        .flat_map(HeaderValue::to_str);
    all.find(|text| text.to_lowercase().contains("bearer"))
        .map(Into::into)
}

impl Http {
    fn request(
        &self,
        how: Method,
        url: &str,
        session: Option<&str>,
        more: Headers,
    ) -> RequestBuilder {
        let mut request = self.client.request(how, url).header(ACCEPT, JSON_OR_EVENTS);
        if let Some(session) = session {
            request = request.header(SESSION, session);
        }
        request.headers(more.into_iter().collect())
    }

    /// For a request that a server may refuse for reasons of its own: no token is given up for it.
    async fn send_once(&self, request: RequestBuilder) -> Result<Response, HttpFault> {
        let Some(tokens) = &self.tokens else {
            return Ok(request.send().await?);
        };
        Ok(request.bearer_auth(tokens.current().await?).send().await?)
    }

    /// A request that was refused for its token has had no effect, so it is safe to send again.
    async fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<Response, HttpFault> {
        let Some(tokens) = &self.tokens else {
            return Ok(request().send().await?);
        };
        let mut token = tokens.current().await?;
        for renewals_left in (0..=RENEWALS).rev() {
            let response = request().bearer_auth(&token).send().await?;
            token = match (
                response.status(),
                tokens.scopes_wanted(challenge(&response)),
            ) {
                (StatusCode::UNAUTHORIZED, _) if renewals_left == 0 => break,
                (StatusCode::UNAUTHORIZED, _) => tokens.instead_of(token).await?,
                (StatusCode::FORBIDDEN, Some(scopes)) => tokens.step_up(token, scopes).await?,
                _ => return Ok(response),
            };
        }
        Err(tokens
            .give_up("refuses even a token that has just been issued")
            .into())
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, HttpFault> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > LARGEST_MIB << 20 {
                return Err(self.observed.too_large().into());
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    fn events(&self, response: Response) -> Events {
        let observed = self.observed.clone();
        let pending = Arc::new(AtomicUsize::new(0));
        let on_event = observed.clone();
        let counted = pending.clone();
        let bytes = response
            .bytes_stream()
            .map_err(io::Error::other)
            .map(move |chunk| {
                let size = chunk.as_ref().map_or(0, |chunk| chunk.len());
                let fits = counted.fetch_add(size, Relaxed) + size <= LARGEST_MIB << 20;
                if fits {
                    chunk
                } else {
                    Err(observed.too_large())
                }
            });
        let events = SseStream::from_bytes_stream(bytes).inspect_ok(move |event| {
            pending.store(0, Relaxed);
            on_event.saw(event.data.as_deref().unwrap_or_default().as_bytes());
        });
        events.boxed()
    }

    /// A server on the HTTP+SSE transport of 2024 answers a GET with an `endpoint` event.
    pub async fn is_old_transport(&self, url: &str, headers: Headers) -> bool {
        let first = async {
            let mut events = self
                .get_stream(url.into(), None, None, None, headers)
                .await
                .ok()?;
            events.next().await?.ok()?.event
        };
        let first = tokio::time::timeout(Duration::from_secs(3), first).await;
        first.is_ok_and(|name| name.as_deref() == Some("endpoint"))
    }
}

/// What a body that came with `status` answers to `sent`.
fn read(
    sent: &ClientJsonRpcMessage,
    status: StatusCode,
    body: &[u8],
) -> Result<Option<ServerJsonRpcMessage>, HttpFault> {
    let text = || {
        String::from_utf8_lossy(&body[..body.len().min(8192)])
            .trim()
            .to_owned()
    };
    let request = if let JsonRpcMessage::Request(request) = sent {
        Some(request)
    } else {
        None
    };
    let (error, request) = match (serde_json::from_slice(body), request) {
        (_, None) if status.is_success() => return Ok(None),
        (Ok(message), _) if status.is_success() => return Ok(Some(message)),
        (Err(_), _) if status.is_success() => return Err(HttpFault::NoMessage(text())),
        (_, None) => return Err(HttpFault::Status(status, text())),
        _ if [401, 403, 429].contains(&status.as_u16()) => {
            return Err(HttpFault::Status(status, text()));
        }
        (Ok(ServerJsonRpcMessage::Error(answer)), Some(request)) => (answer.error, request),
        // A legacy server turns the probe away before it reads it.
        (_, Some(request))
            if status.is_client_error()
                && matches!(request.request, ClientRequest::DiscoverRequest(_)) =>
        {
            (
                ErrorData::invalid_request(HttpFault::Status(status, text()).to_string(), None),
                request,
            )
        }
        _ => return Err(HttpFault::Status(status, text())),
    };
    // Such an error often has no id, but it can only answer this request.
    Ok(Some(ServerJsonRpcMessage::error(
        error,
        Some(request.id.clone()),
    )))
}

impl StreamableHttpClient for Http {
    type Error = HttpFault;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<Answer> {
        let post = || self.request(Method::POST, &url, session.as_deref(), headers.clone());
        let response = self.send(|| post().json(&message)).await.map_err(failed)?;
        let status = response.status();
        let new_session = header(&response, SESSION).map(Into::into);
        match status {
            StatusCode::ACCEPTED | StatusCode::NO_CONTENT => Ok(Answer::Accepted),
            StatusCode::NOT_FOUND if session.is_some() => Err(StreamableHttpError::SessionExpired),
            _ if status.is_success() && is_events(&response) => Ok(match message {
                JsonRpcMessage::Request(_) => Answer::Sse(self.events(response), new_session),
                _ => Answer::Accepted,
            }),
            _ => {
                let body = self.body(response).await.map_err(failed)?;
                self.observed.saw(&body);
                let answer = read(&message, status, &body).map_err(failed)?;
                let new_session = if status.is_success() {
                    new_session
                } else {
                    None
                };
                Ok(answer.map_or(Answer::Accepted, |answer| Answer::Json(answer, new_session)))
            }
        }
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<Events> {
        let mut request = self.request(Method::GET, &url, session.as_deref(), headers);
        if let Some(id) = last_event {
            request = request.header("last-event-id", id);
        }
        let response = self.send_once(request).await.map_err(failed)?;
        match response.status() {
            StatusCode::NOT_FOUND if session.is_some() => Err(StreamableHttpError::SessionExpired),
            status if status.is_success() && is_events(&response) => Ok(self.events(response)),
            status if status.is_server_error() => {
                Err(failed(HttpFault::Status(status, String::new())))
            }
            _ => Err(StreamableHttpError::ServerDoesNotSupportSse),
        }
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        let request = self.request(Method::DELETE, &url, Some(&session), headers);
        self.send_once(request).await.map(drop).map_err(failed)
    }
}
