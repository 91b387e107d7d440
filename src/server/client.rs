//! hostsim's side of a connection: what it answers when a server asks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction, Implementation,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::host::Capabilities;
use crate::host::approval::Confirmation;
use crate::mcp::schema;

/// A server's request for confirmation, and the reply.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ConfirmationRequest {
    pub message: String,
    pub reply: Confirmation,
}

pub struct Client {
    pub capabilities: Capabilities,
    pub list_changed: AtomicBool,
    /// The reply for the call in flight, and the requests that it has made.
    pending: Mutex<(Confirmation, Vec<ConfirmationRequest>)>,
}

impl Client {
    pub fn new(capabilities: Capabilities) -> Self {
        let pending = Mutex::new((Confirmation::DeclinedUnseen, Vec::new()));
        Self { capabilities, list_changed: AtomicBool::new(false), pending }
    }

    fn pending(&self) -> MutexGuard<'_, (Confirmation, Vec<ConfirmationRequest>)> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sets the reply from now on, and gives the requests made since the last time.
    pub fn answer_with(&self, reply: Confirmation) -> Vec<ConfirmationRequest> {
        std::mem::replace(&mut *self.pending(), (reply, Vec::new())).1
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
        let mut pending = self.pending();
        let reply = pending.0;
        pending.1.push(ConfirmationRequest {
            message: request["message"].as_str().unwrap_or_default().into(),
            reply,
        });
        if !self.capabilities.elicitation {
            return Err(ErrorData::invalid_request(
                "this client does not support elicitation",
                None,
            ));
        }
        Ok(match reply {
            Confirmation::Accepted => ElicitResult::new(ElicitationAction::Accept)
                .with_content(filled_in(&request["requestedSchema"])),
            Confirmation::Cancelled => ElicitResult::new(ElicitationAction::Cancel),
            _ => ElicitResult::new(ElicitationAction::Decline),
        })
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
        let offered = [&field["default"], &field["enum"][0], &field["oneOf"][0]["const"]];
        offered.into_iter().find(|value| !value.is_null()).cloned().or_else(|| {
            schema::required(form).any(|required| required == name).then(|| {
                match field["type"].as_str() {
                    Some("string") => "yes".into(),
                    Some("array") => json!([]),
                    _ => field.get("minimum").cloned().unwrap_or(1.into()),
                }
            })
        })
    };
    let fields = schema::properties(form)
        .filter_map(|(name, field)| Some((name.clone(), answer(name, field)?)));
    Value::Object(fields.collect())
}
