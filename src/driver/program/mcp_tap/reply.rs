//! The HTTP side of the MCP tap, where a response may be a stream and a request may be an answer.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::super::listener::respond;

/// The HTTP response to one MCP message. It is plain JSON, unless more than one message is sent.
pub enum Reply {
    NotBegun(oneshot::Sender<Response>),
    Streaming(mpsc::UnboundedSender<String>),
    Finished,
}

impl Reply {
    /// Sends a message, and keeps the response open. A program that has left is no error here.
    pub fn send(&mut self, message: &Value) {
        if matches!(self, Self::NotBegun(_)) {
            let (sender, mut events) = mpsc::unbounded_channel::<String>();
            let events = futures::stream::poll_fn(move |context| events.poll_recv(context));
            let body = Body::from_stream(events.map(Ok::<_, Infallible>));
            let response = ([(CONTENT_TYPE, "text/event-stream")], body).into_response();
            std::mem::replace(self, Self::Streaming(sender)).respond(response);
        }
        if let Self::Streaming(events) = self {
            let _ = events.send(format!("data: {message}\n\n"));
        }
    }

    pub fn finish(&mut self, message: &Value) {
        match std::mem::replace(self, Self::Finished) {
            mut stream @ Self::Streaming(_) => stream.send(message),
            reply => reply.respond(respond(("application/json", message.to_string()))),
        }
    }

    /// For a message that takes no answer.
    pub fn acknowledge(self) {
        self.respond(StatusCode::ACCEPTED.into_response());
    }

    fn respond(self, response: Response) {
        if let Self::NotBegun(answer) = self {
            let _ = answer.send(response);
        }
    }
}

type WaitingCall = oneshot::Sender<(Value, Reply)>;

/// The answers that calls are waiting for. They cannot queue with the arrivals, since the driver's
/// loop takes the next of those only once the call is over.
#[derive(Clone, Default)]
pub struct AwaitedAnswers(Arc<Mutex<HashMap<String, WaitingCall>>>);

impl AwaitedAnswers {
    fn all(&self) -> MutexGuard<'_, HashMap<String, WaitingCall>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives a ticket for a question, and the message that will come back with it.
    pub fn expect(&self) -> (String, oneshot::Receiver<(Value, Reply)>) {
        let ticket = format!("hostsim-{:016x}", fastrand::u64(..));
        let (sender, receiver) = oneshot::channel();
        self.all().insert(ticket.clone(), sender);
        (ticket, receiver)
    }

    /// The message in `body` and who waits for it, if someone does.
    pub fn claim(&self, body: &[u8]) -> Option<(Value, WaitingCall)> {
        if self.all().is_empty() {
            return None;
        }
        let message: Value = serde_json::from_slice(body).ok()?;
        // A legacy program sends a response; a modern one makes its request again.
        let is_response = message.get("method").is_none();
        let ticket = if is_response {
            &message["id"]
        } else {
            &message["params"]["requestState"]
        };
        let waiting = self.all().remove(ticket.as_str()?)?;
        Some((message, waiting))
    }
}
