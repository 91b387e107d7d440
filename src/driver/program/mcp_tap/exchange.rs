//! One request of a program's, from its arrival to its result. In between, the tap passes on what
//! the server says: its progress, and its requests for confirmation.

use std::convert::Infallible;

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::super::user::User;
use super::reply::{AwaitedAnswers, Reply};
use super::wire;
use crate::host::approval::Confirmation;
use crate::server::{FromServer, HostAnswer, RpcOutcome};

/// The name of the one question in a modern `input_required` result.
const QUESTION: &str = "confirmation";

pub struct Exchange {
    pub is_modern: bool,
    /// A question of the server's is with the program.
    pub awaits_answer: bool,
    id: Value,
    progress_token: Option<Value>,
    reply: Reply,
    answers: AwaitedAnswers,
}

impl Exchange {
    pub fn new(request: &Value, reply: Reply, answers: AwaitedAnswers) -> Self {
        let params = &request["params"];
        Self {
            is_modern: wire::is_modern_request(params),
            awaits_answer: false,
            id: request["id"].clone(),
            progress_token: params["_meta"].get("progressToken").cloned(),
            reply,
            answers,
        }
    }

    /// For a message that takes no answer.
    pub fn acknowledge(self) {
        self.reply.acknowledge();
    }

    pub fn notify(&mut self, notification: &Value) {
        self.reply.send(notification);
    }

    pub fn finish(&mut self, mut outcome: RpcOutcome) {
        if let Ok(Value::Object(result)) = &mut outcome
            && self.is_modern
        {
            result.entry("resultType").or_insert("complete".into());
        }
        self.reply.finish(&wire::response(&self.id, outcome));
    }

    /// Keeps the response to `subscriptions/listen` open.
    pub fn into_subscription(self) -> Subscription {
        let mut subscription = Subscription {
            id: self.id,
            reply: self.reply,
        };
        let accepted = json!({"notifications": {"toolsListChanged": true}});
        subscription.notify("subscriptions/acknowledged", accepted);
        subscription
    }

    /// Passes on what the server says, until the caller has its result and drops this future.
    pub async fn relay(
        &mut self,
        mut said: UnboundedReceiver<FromServer>,
        user: &User<'_>,
    ) -> Infallible {
        while let Some(message) = said.recv().await {
            match message {
                FromServer::Progress(mut params) => {
                    if let Some(token) = &self.progress_token {
                        params["progressToken"] = token.clone();
                        self.notify(&wire::notification("progress", params));
                    }
                }
                FromServer::Question { params, answer } => {
                    self.awaits_answer = true;
                    let result = self.ask(params).await;
                    self.awaits_answer = false;
                    let reply = confirmation_in(&result, user.saw_confirmation());
                    let _ = answer.send(HostAnswer { reply, result });
                }
            }
        }
        std::future::pending().await
    }

    /// The program's result for `elicitation/create`, or null if it gave an error instead.
    async fn ask(&mut self, params: Value) -> Value {
        let mut question = json!({"method": "elicitation/create", "params": params});
        let (ticket, answered) = self.answers.expect();
        if self.is_modern {
            // The request ends here, and the program makes it again with its answer.
            self.finish(Ok(json!({
                "resultType": "input_required",
                "inputRequests": {QUESTION: question},
                "requestState": ticket,
            })));
        } else {
            question["jsonrpc"] = "2.0".into();
            question["id"] = ticket.into();
            self.notify(&question);
        }
        let Ok((message, reply)) = answered.await else {
            return Value::Null;
        };
        if self.is_modern {
            *self = Self::new(&message, reply, self.answers.clone());
            message["params"]["inputResponses"][QUESTION].clone()
        } else {
            reply.acknowledge();
            message["result"].clone()
        }
    }
}

fn confirmation_in(result: &Value, reached_user: bool) -> Confirmation {
    match result["action"].as_str() {
        Some("accept") => Confirmation::Accepted,
        Some("decline") if reached_user => Confirmation::Declined,
        Some("cancel") => Confirmation::Cancelled,
        _ => Confirmation::DeclinedUnseen,
    }
}

/// The stream on which a modern program hears that a list of tools has changed.
pub struct Subscription {
    id: Value,
    reply: Reply,
}

impl Subscription {
    pub fn notify(&mut self, method: &str, params: Value) {
        self.reply
            .send(&wire::to_subscriber(&self.id, method, params));
    }
}
