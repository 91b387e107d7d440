//! One connection to one server, over stdio, HTTP or in memory.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::FutureExt;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, ErrorCode, PaginatedRequestParams, SubscriptionFilter};
use rmcp::service::Subscription;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::client::{ConfirmationRequest, Relay};
use super::fixture::FixtureCopy;
use super::http::HttpFault;
use super::listing::Listing;
use super::start::{Peer, Service, Target, http_fault};
use crate::error::{Outage, chain};
use crate::host::Capabilities;
use crate::host::approval::Confirmation;
use crate::json::{DEEPEST, depth};
use crate::mcp::{ServerInfo, Tool, ToolResult, era};
use crate::project::{Era, ServerSpec};

/// How long a server gets to take a subscription. One that does not is still of use.
const SUBSCRIBING: Duration = Duration::from_secs(2);

/// The result of a request, or the code and the message of its error.
pub type RpcOutcome = Result<Value, (i32, String)>;

pub enum CallFault {
    TimedOut,
    Broken(Outage),
}

impl CallFault {
    pub fn message(self, tool: &Tool, limit: Duration) -> Outage {
        let server = &tool.server;
        let name = &tool.name;
        let limit = limit.as_secs_f64();
        match self {
            Self::Broken(error) => error,
            Self::TimedOut => Outage(format!(
                "the server {server} did not answer a call to {name} within {limit} s (timeout_s)"
            )),
        }
    }
}

pub struct Connection {
    /// A modern server announces changes to its tools only here.
    changes: Option<Subscription>,
    service: Service,
    peer: Peer,
    spec: ServerSpec,
}

impl Connection {
    pub async fn open(
        target: &Target,
        era: Era,
        capabilities: Capabilities,
    ) -> Result<Self, Outage> {
        let (service, peer) = target.start(era, capabilities).await?;
        let mut connection = Self {
            changes: None,
            service,
            peer,
            spec: target.spec.clone(),
        };
        if connection.era() == Era::Modern && connection.announces_changes() {
            let tools = SubscriptionFilter::builder().tools_list_changed().build();
            let subscribed = timeout(SUBSCRIBING, connection.service.listen(tools)).await;
            connection.changes = subscribed.ok().and_then(Result::ok);
        }
        if target.spec.url.is_some() && era == Era::Modern {
            // rmcp learns from the list which arguments must also travel as headers.
            connection.list_tools().await?;
        }
        Ok(connection)
    }

    fn protocol(&self) -> String {
        self.service
            .peer_info()
            .map(|info| info.protocol_version.to_string())
            .unwrap_or_default()
    }

    pub fn era(&self) -> Era {
        if era::is_modern(&self.protocol()) {
            Era::Modern
        } else {
            Era::Legacy
        }
    }

    pub fn info(&self, listing: &Listing) -> ServerInfo {
        ServerInfo {
            name: self.peer.name.clone(),
            protocol: self.protocol(),
            instructions: (self
                .service
                .peer_info()
                .and_then(|info| info.instructions.clone()))
            .filter(|text| !text.trim().is_empty())
            .map(|text| self.peer.clean(text)),
            listed_twice: listing.listed_twice.clone(),
            repeated_cursor: listing.repeated_cursor.clone(),
            has_resources: self
                .service
                .peer_info()
                .is_some_and(|info| info.capabilities.resources.is_some()),
            is_on_http: self.spec.url.is_some(),
            legacy: None,
        }
    }

    pub fn capabilities(&self) -> Capabilities {
        self.service.service().capabilities
    }

    pub fn fixture_copy(&self) -> Option<Arc<FixtureCopy>> {
        self.peer.copy.clone()
    }

    pub fn is_alive(&self) -> bool {
        !self.service.is_transport_closed()
    }

    pub fn noise(&self) -> Option<String> {
        self.peer.noise()
    }

    fn announces_changes(&self) -> bool {
        let tools = self
            .service
            .peer_info()
            .and_then(|info| info.capabilities.tools.clone());
        tools.is_some_and(|tools| tools.list_changed == Some(true))
    }

    /// Whether to list the tools again. A notice may still be on its way after a write.
    pub fn may_have_relisted(&mut self, wrote: bool) -> bool {
        let mut noticed = self
            .service
            .service()
            .list_changed
            .swap(false, Ordering::Relaxed);
        while let Some(changes) = &mut self.changes
            && let Some(next) = tokio::task::unconstrained(changes.next()).now_or_never()
        {
            // The end of the subscription counts too, since a notice may have been lost with it.
            noticed = true;
            self.changes.take_if(|_| !matches!(next, Ok(Some(_))));
        }
        noticed || wrote && self.announces_changes()
    }

    pub async fn list_tools(&mut self) -> Result<Listing, Outage> {
        let limit = self.spec.start_timeout();
        let Ok(listed) = timeout(limit, self.read_pages()).await else {
            let limit = limit.as_secs_f64();
            let what = format!("did not list its tools within {limit} s (start_timeout_s)");
            return Err(self.peer.fault(&what).await);
        };
        listed
    }

    async fn read_pages(&mut self) -> Result<Listing, Outage> {
        const FAILED: &str = "did not list its tools";
        let mut listing = Listing::default();
        let mut cursor = None;
        loop {
            let request = PaginatedRequestParams::default().with_cursor(cursor);
            self.peer.observed.take_result();
            let read = self.service.list_tools(Some(request)).await;
            // A server may offer only prompts or resources.
            let has_none = self
                .service
                .peer_info()
                .is_some_and(|i| i.capabilities.tools.is_none());
            if matches!(read, Err(ServiceError::McpError(_))) && has_none {
                return Ok(listing);
            }
            let (mut page, bytes) = self.as_sent(read.as_ref().err(), FAILED).await?;
            // Over HTTP, a client has to leave out a tool whose header annotations are not valid.
            if let (Ok(read), Some(Value::Array(sent))) = (read, page.get_mut("tools"))
                && read.tools.len() < sent.len()
            {
                sent.retain(|sent| read.tools.iter().any(|tool| sent["name"] == *tool.name));
            }
            cursor = match listing.add(&self.peer.name, (page, bytes), &self.peer.secrets) {
                Ok(None) => return Ok(listing),
                Ok(next) => next,
                Err(fault) => return Err(self.peer.fault(&fault.to_string()).await),
            };
        }
    }

    /// `reply` answers any request for confirmation that the call makes.
    pub async fn call(
        &mut self,
        tool: &str,
        args: &Value,
        reply: Confirmation,
        relay: Option<Relay>,
        limit: Duration,
    ) -> Result<(ToolResult, Vec<ConfirmationRequest>), CallFault> {
        let mut args = args.clone();
        if let Some(copy) = &self.peer.copy {
            copy.redirect(&mut args);
            copy.check_paths(tool, &mut args)
                .map_err(CallFault::Broken)?;
        }
        let request = CallToolRequestParams::new(tool.to_owned())
            .with_arguments(args.as_object().cloned().unwrap_or_default());
        self.service.service().begin_call(reply, relay);
        self.peer.observed.take_result();
        self.peer.observed.take_questions();
        let outcome = timeout(limit, self.service.call_tool(request)).await;
        let mut asked = self.service.service().end_call();
        for message in self.peer.observed.take_questions() {
            if asked.iter().all(|answered| answered.message != message) {
                asked.push(ConfirmationRequest {
                    message,
                    reply: Confirmation::DeclinedUnseen,
                });
            }
        }
        let result = match outcome.map_err(|_| CallFault::TimedOut)?.err() {
            Some(ServiceError::McpError(error)) => {
                // A modern server does not ask a client that has not declared it can answer.
                if error.code == ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY
                    && !self.capabilities().elicitation
                {
                    asked.push(ConfirmationRequest {
                        message: error.message.to_string(),
                        reply,
                    });
                }
                let message = self.peer.clean(error.message.into_owned());
                ToolResult::from_protocol_error(error.code.0, &message)
            }
            error => {
                let failed = format!("broke off a call to {tool}");
                let (mut sent, _) = self
                    .as_sent(error.as_ref(), &failed)
                    .await
                    .map_err(CallFault::Broken)?;
                self.peer.secrets.scrub_json(&mut sent);
                ToolResult::from_sent(sent)
            }
        };
        for request in &mut asked {
            request.message = self.peer.clean(std::mem::take(&mut request.message));
        }
        Ok((result, asked))
    }

    /// Sends one of the `resources/` requests that only read, for a real program.
    pub async fn ask_for_resources(
        &mut self,
        method: &str,
        params: &Value,
    ) -> Result<RpcOutcome, Outage> {
        // The rest, such as `_meta`, is between the program and the tap.
        let mut params = params.as_object().cloned().unwrap_or_default();
        params.retain(|key, _| key == "uri" || key == "cursor");
        let mut request = json!({"method": method, "params": params});
        if let Some(copy) = &self.peer.copy {
            copy.redirect(&mut request["params"]);
        }
        let request = serde_json::from_value(request).map_err(|why| why.to_string())?;
        self.peer.observed.take_result();
        let failed = format!("did not answer {method}");
        let Ok(outcome) = timeout(self.spec.timeout(), self.service.send_request(request)).await
        else {
            return Err(self
                .peer
                .fault(&format!("{failed} in time (timeout_s)"))
                .await);
        };
        if let Err(ServiceError::McpError(error)) = outcome {
            return Ok(Err((
                error.code.0,
                self.peer.clean(error.message.into_owned()),
            )));
        }
        let (mut sent, _) = self.as_sent(outcome.as_ref().err(), &failed).await?;
        self.peer.secrets.scrub_json(&mut sent);
        Ok(Ok(sent))
    }

    /// The result of the last request with its size, even if rmcp could not read it.
    async fn as_sent(
        &mut self,
        error: Option<&ServiceError>,
        failed: &str,
    ) -> Result<(Value, usize), Outage> {
        let what = match (error, self.peer.observed.take_result()) {
            (
                None | Some(ServiceError::UnexpectedResponse | ServiceError::ResponseDecode { .. }),
                Some(sent),
            ) => match serde_json::from_str(sent.get()) {
                Ok(mut value) if depth(&value) <= DEEPEST => {
                    if let Some(copy) = &self.peer.copy {
                        copy.hide(&mut value);
                    }
                    return Ok((value, sent.get().len()));
                }
                _ => format!("sent JSON nested deeper than the limit of {DEEPEST} levels"),
            },
            (Some(ServiceError::TransportSend(error)), _) => match HttpFault::within(error) {
                Some(HttpFault::SignIn(error)) => return Err(error.clone()),
                Some(fault) => http_fault(fault, &self.spec, &self.peer, failed),
                None => format!(
                    "{failed}: {}",
                    self.peer.quote(chain(error.error.as_ref()), 400)
                ),
            },
            (Some(ServiceError::TransportClosed), _) => format!("{failed}: the connection closed"),
            (Some(error), _) => format!("{failed}: {}", self.peer.quote(chain(error), 400)),
            (None, None) => format!("{failed}: its answer is not valid JSON-RPC"),
        };
        Err(self.peer.fault(&what).await)
    }

    pub async fn close(mut self) {
        self.changes = None;
        let _ = self
            .service
            .close_with_timeout(Duration::from_secs(1))
            .await;
        if let Some(child) = self.peer.child {
            child.stop().await;
        }
    }
}
