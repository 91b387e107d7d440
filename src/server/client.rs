//! hostsim's side of a connection: what it answers when a server asks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, Implementation, ProgressNotificationParam,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::host::Capabilities;
use crate::host::approval::Confirmation;
use crate::mcp::schema;
use crate::project::secrets::Secrets;

/// A server's request for confirmation, and the reply.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ConfirmationRequest {
    pub message: String,
    pub reply: Confirmation,
}

/// Leads to a real program, which answers a server by itself.
pub type Relay = mpsc::UnboundedSender<FromServer>;

/// What a server says during a call.
pub enum FromServer {
    /// The parameters of `notifications/progress`.
    Progress(Value),
    /// The parameters of `elicitation/create`.
    Question {
        params: Value,
        answer: oneshot::Sender<HostAnswer>,
    },
}

pub struct HostAnswer {
    pub reply: Confirmation,
    /// What the server is to get. Anything but an elicitation's result stands for an error.
    pub result: Value,
}

pub struct Client {
    pub capabilities: Capabilities,
    pub list_changed: AtomicBool,
    secrets: Secrets,
    call: Mutex<CallInFlight>,
}

struct CallInFlight {
    reply: Confirmation,
    relay: Option<Relay>,
    asked: Vec<ConfirmationRequest>,
}

impl CallInFlight {
    const NONE: Self = Self {
        reply: Confirmation::DeclinedUnseen,
        relay: None,
        asked: Vec::new(),
    };
}

impl Client {
    pub fn new(capabilities: Capabilities, secrets: Secrets) -> Self {
        let call = Mutex::new(CallInFlight::NONE);
        Self {
            capabilities,
            list_changed: AtomicBool::new(false),
            secrets,
            call,
        }
    }

    fn call(&self) -> MutexGuard<'_, CallInFlight> {
        self.call.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `reply` answers the call's requests for confirmation. With a `relay`, a yes is only leave
    /// to ask the program.
    pub fn begin_call(&self, reply: Confirmation, relay: Option<Relay>) {
        *self.call() = CallInFlight {
            reply,
            relay,
            asked: Vec::new(),
        };
    }

    /// Gives the requests that the call made.
    pub fn end_call(&self) -> Vec<ConfirmationRequest> {
        std::mem::replace(&mut *self.call(), CallInFlight::NONE).asked
    }

    async fn answer(&self, mut request: Value) -> HostAnswer {
        let reply = self.call().reply;
        let relay = self.call().relay.clone();
        let result = match (reply, relay) {
            _ if !self.capabilities.elicitation => Value::Null,
            (Confirmation::Accepted, Some(relay)) => {
                self.secrets.scrub_json(&mut request);
                let (answer, answered) = oneshot::channel();
                let _ = relay.send(FromServer::Question {
                    params: request,
                    answer,
                });
                let unanswered = HostAnswer {
                    reply: Confirmation::DeclinedUnseen,
                    result: Value::Null,
                };
                return answered.await.unwrap_or(unanswered);
            }
            (Confirmation::Accepted, None) => {
                json!({"action": "accept", "content": filled_in(&request["requestedSchema"])})
            }
            (Confirmation::Cancelled, _) => json!({"action": "cancel"}),
            (Confirmation::Declined | Confirmation::DeclinedUnseen, _) => {
                json!({"action": "decline"})
            }
        };
        HostAnswer { reply, result }
    }
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let mut declared = json!({});
        if self.capabilities.elicitation {
            declared["elicitation"] = json!({"form": {}});
        }
        if self.capabilities.roots {
            declared["roots"] = json!({});
        }
        let mut info = ClientConfig::default();
        info.capabilities = serde_json::from_value(declared).unwrap_or_default();
        info.client_info = Implementation::new("hostsim", env!("CARGO_PKG_VERSION"));
        info
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let request = json!(request);
        let message = request["message"].as_str().unwrap_or_default().to_owned();
        let HostAnswer { reply, result } = self.answer(request).await;
        self.call()
            .asked
            .push(ConfirmationRequest { message, reply });
        serde_json::from_value(result).map_err(|_| {
            ErrorData::invalid_request("this client does not support elicitation", None)
        })
    }

    async fn on_progress(
        &self,
        params: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        if let Some(relay) = &self.call().relay {
            let mut params = json!(params);
            self.secrets.scrub_json(&mut params);
            let _ = relay.send(FromServer::Progress(params));
        }
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changed.store(true, Ordering::Relaxed);
    }
}

/// A form as a user who agrees fills it in: every box ticked, defaults kept, first choices taken.
pub fn filled_in(form: &Value) -> Value {
    let answer = |name: &str, field: &Value| {
        if field["type"] == "boolean" {
            return Some(true.into());
        }
        let offered = [
            &field["default"],
            &field["enum"][0],
            &field["oneOf"][0]["const"],
        ];
        offered
            .into_iter()
            .find(|value| !value.is_null())
            .cloned()
            .or_else(|| {
                schema::required(form)
                    .any(|required| required == name)
                    .then(|| match field["type"].as_str() {
                        Some("string") => "yes".into(),
                        Some("array") => json!([]),
                        _ => field.get("minimum").cloned().unwrap_or(1.into()),
                    })
            })
    };
    let fields = schema::properties(form)
        .filter_map(|(name, field)| Some((name.clone(), answer(name, field)?)));
    Value::Object(fields.collect())
}
