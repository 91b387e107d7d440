//! One connection to one server, over stdio, HTTP or in memory.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, PaginatedRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::child::Child;
use super::client::{Client, ConfirmationRequest};
use super::stdout::{Oddities, WatchedStdout};
use crate::error::{Outage, chain};
use crate::host::Capabilities;
use crate::host::approval::Confirmation;
use crate::json::{DEEPEST, depth};
use crate::mcp::{ServerInfo, Tool, ToolResult};
use crate::project::secrets::Secrets;
use crate::project::{Era, ServerSpec, expand};
use crate::text::{brief, count};

const MOST_PAGES: usize = 1_000;
const MOST_TOOLS: usize = 10_000;

pub enum CallFault {
    TimedOut,
    /// The whole message, with the server's name.
    Broken(Outage),
}

impl CallFault {
    pub fn message(self, tool: &Tool, limit: Duration) -> Outage {
        let (server, name, limit) = (&tool.server, &tool.name, limit.as_secs_f64());
        match self {
            Self::Broken(message) => message,
            Self::TimedOut => format!(
                "the server {server} did not answer a call to {name} within {limit} s (timeout_s)"
            )
            .into(),
        }
    }
}

pub struct Connection {
    service: RunningService<RoleClient, Client>,
    peer: Peer,
}

/// The far end, and what is known of it for an error message.
struct Peer {
    name: String,
    child: Option<Child>,
    oddities: Arc<Oddities>,
    secrets: Secrets,
}

impl Peer {
    fn noise(&self) -> Option<String> {
        self.oddities.noise.get().map(|noise| brief(&self.secrets.scrub(noise.clone()), 120))
    }

    async fn fault(&mut self, what: &str) -> Outage {
        let what = self.oddities.fault.get().map_or(what, String::as_str);
        let mut message = format!("the server {} {what}", self.name);
        if let Some(noise) = self.noise() {
            message += &format!(". It printed \"{noise}\" on stdout, where only messages belong");
        }
        if let Some(child) = self.child.as_mut().filter(|_| self.oddities.fault.get().is_none()) {
            message += &child.last_words(&self.secrets).await;
        }
        self.secrets.scrub(message).into()
    }
}

impl Connection {
    pub async fn open(
        name: &str,
        spec: &ServerSpec,
        dir: &Path,
        capabilities: Capabilities,
        secrets: &Secrets,
    ) -> Result<Self, Outage> {
        let mut peer = Peer {
            name: name.into(),
            child: None,
            oddities: Arc::default(),
            secrets: secrets.clone(),
        };
        let limit = spec.start_timeout();
        let start = Box::pin(start(&mut peer, spec, dir, Client::new(capabilities)));
        let what = match timeout(limit, start)
            .await
            .map(|started| started.map_err(|why| secrets.scrub(why.0)))
        {
            Ok(Ok(service)) => return Ok(Self { service, peer }),
            Ok(Err(why)) if spec.url.is_some() => format!("is out of reach: {}", http_cause(&why)),
            Ok(Err(why)) => format!("did not start: {}", brief(&why, 400)),
            Err(_) => format!("did not answer within {} s (start_timeout_s)", limit.as_secs_f64()),
        };
        Err(peer.fault(&what).await)
    }

    pub fn info(&self) -> ServerInfo {
        let info = self.service.peer_info();
        ServerInfo {
            name: self.peer.name.clone(),
            protocol: info
                .as_ref()
                .map(|info| info.protocol_version.to_string())
                .unwrap_or_default(),
            instructions: (info.and_then(|info| info.instructions.clone()))
                .filter(|text| !text.trim().is_empty())
                .map(|text| self.peer.secrets.scrub(text)),
        }
    }

    pub fn capabilities(&self) -> Capabilities {
        self.service.service().capabilities
    }

    pub fn is_alive(&self) -> bool {
        !self.service.is_transport_closed()
    }

    pub fn noise(&self) -> Option<String> {
        self.peer.noise()
    }

    /// Whether to list the tools again. A notice may still be on its way after a write.
    pub fn may_have_relisted(&self, wrote: bool) -> bool {
        let announces = |info: Arc<rmcp::model::ServerPeerInfo>| {
            info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true))
        };
        self.service.service().list_changed.swap(false, Ordering::Relaxed)
            || wrote && self.service.peer_info().is_some_and(announces)
    }

    pub async fn list_tools(&mut self, limit: Duration) -> Result<Vec<Tool>, Outage> {
        let what = match timeout(limit, self.read_pages()).await {
            Ok(Ok(tools)) => return Ok(tools),
            Ok(Err(what)) => what.0,
            Err(_) => {
                format!("did not list its tools within {} s (start_timeout_s)", limit.as_secs_f64())
            }
        };
        Err(self.peer.fault(&what).await)
    }

    async fn read_pages(&self) -> Result<Vec<Tool>, Outage> {
        let (mut tools, mut names, mut cursor) = (Vec::new(), HashSet::new(), None);
        for page in 0..MOST_PAGES {
            let request = PaginatedRequestParams::default().with_cursor(cursor);
            let listed = self.service.list_tools(Some(request)).await;
            // A server may offer only prompts or resources.
            let has_none =
                || self.service.peer_info().is_some_and(|info| info.capabilities.tools.is_none());
            if matches!(listed, Err(ServiceError::McpError(_))) && has_none() {
                return Ok(tools);
            }
            let listed = listed.map_err(|error| {
                format!("did not list its tools: {}", cause(&error, &self.peer.secrets))
            })?;
            // Pages may overlap.
            for tool in listed.tools.iter().filter(|tool| names.insert(tool.name.clone())) {
                let mut definition = self.admit(json!(tool))?;
                // A weak password may well be a word in a name.
                definition["name"] = tool.name.as_ref().into();
                tools.push(Tool::new(&self.peer.name, definition, page));
            }
            if tools.len() > MOST_TOOLS {
                return Err(
                    format!("lists more than the limit of {}", count(MOST_TOOLS, "tool")).into()
                );
            }
            cursor = listed.next_cursor;
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(format!("was still listing tools at the limit of {}", count(MOST_PAGES, "page")).into())
    }

    fn admit(&self, mut value: Value) -> Result<Value, Outage> {
        if depth(&value) > DEEPEST {
            return Err(
                format!("sent JSON nested deeper than the limit of {DEEPEST} levels").into()
            );
        }
        self.peer.secrets.scrub_json(&mut value);
        Ok(value)
    }

    /// `reply` answers any request for confirmation that the call makes.
    pub async fn call(
        &mut self,
        tool: &str,
        args: &Value,
        reply: Confirmation,
        limit: Duration,
    ) -> Result<(ToolResult, Vec<ConfirmationRequest>), CallFault> {
        let request = CallToolRequestParams::new(tool.to_owned())
            .with_arguments(args.as_object().cloned().unwrap_or_default());
        self.service.service().answer_with(reply);
        let outcome = timeout(limit, self.service.call_tool(request)).await;
        let mut asked = self.service.service().answer_with(Confirmation::DeclinedUnseen);
        let result = match outcome.map_err(|_| CallFault::TimedOut)? {
            Ok(result) => self
                .admit(json!(result))
                .map(|value| ToolResult::deserialize(value).unwrap_or_default()),
            Err(ServiceError::McpError(error)) => {
                // A modern server does not ask a client that has not declared it can answer.
                if error.code.0 == -32021 && !self.capabilities().elicitation {
                    asked.push(ConfirmationRequest { message: error.message.to_string(), reply });
                }
                let message = self.peer.secrets.scrub(error.message.into_owned());
                Ok(ToolResult::from_protocol_error(error.code.0, &message))
            }
            Err(error) => {
                Err(format!("broke off a call to {tool}: {}", cause(&error, &self.peer.secrets))
                    .into())
            }
        };
        for request in &mut asked {
            request.message = self.peer.secrets.scrub(std::mem::take(&mut request.message));
        }
        match result {
            Ok(result) => Ok((result, asked)),
            Err(what) => Err(CallFault::Broken(self.peer.fault(&what.0).await)),
        }
    }

    pub async fn close(mut self) {
        let _ = self.service.close_with_timeout(Duration::from_secs(1)).await;
        if let Some(child) = self.peer.child {
            child.stop().await;
        }
    }
}

async fn start(
    peer: &mut Peer,
    spec: &ServerSpec,
    dir: &Path,
    client: Client,
) -> Result<RunningService<RoleClient, Client>, Outage> {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    let mode = match spec.era {
        Era::Legacy => ClientLifecycleMode::Initialize,
        Era::Modern => ClientLifecycleMode::Discover { preferred_versions },
        Era::Auto => ClientLifecycleMode::Auto {
            preferred_versions,
            legacy_version: Some(ProtocolVersion::V_2025_11_25),
        },
    };
    let service = if let Some(url) = &spec.url {
        client.serve_with_lifecycle(http(url, spec, &peer.secrets)?, mode).await
    } else if let Some(words) = &spec.command {
        let child = peer.child.insert(Child::spawn(words, spec, dir, &peer.secrets)?);
        let (stdout, stdin) = child.pipes().ok_or("it has no pipes")?;
        client
            .serve_with_lifecycle((WatchedStdout::new(stdout, peer.oddities.clone()), stdin), mode)
            .await
    } else {
        client.serve_with_lifecycle(crate::demo::in_memory(), mode).await
    };
    let service = service.map_err(|error| match error {
        rmcp::service::ClientInitializeError::LegacyFallbackFailed { fallback, .. } => {
            chain(&fallback)
        }
        error => chain(&error),
    })?;
    // The cache would hide a failed refresh behind a stale list.
    service.set_response_cache_config(rmcp::ClientCacheConfig::disabled()).await;
    Ok(service)
}

fn http(
    url: &str,
    spec: &ServerSpec,
    secrets: &Secrets,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, Outage> {
    let url = expand("", url, secrets)?;
    let headers = crate::web::headers(&spec.headers, secrets)?;
    let headers = headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers)
        // A new session in the middle of a trial would lose its state unnoticed.
        .reinit_on_expired_session(false);
    Ok(StreamableHttpClientTransport::with_client(crate::web::client(&url)?, config))
}

/// Scrubbed before it is cut, or the start of a secret could remain.
fn cause(error: &ServiceError, secrets: &Secrets) -> String {
    let cause = match error {
        ServiceError::TransportClosed => "the connection closed".into(),
        ServiceError::TransportSend(error) => chain(error.error.as_ref()),
        error => chain(error),
    };
    brief(&secrets.scrub(cause), 400)
}

/// rmcp puts the names of its own types ahead of the cause.
fn http_cause(message: &str) -> String {
    let cause = brief(message.rsplit_once("] error: ").map_or(message, |(_, cause)| cause), 400);
    if let Some((_, url)) = cause.split_once("error sending request for url (") {
        return format!(
            "nothing answers at {}. Is it running?",
            url.split(')').next().unwrap_or(url)
        );
    }
    let refused = ["Auth required", "401", "403"].iter().any(|sign| cause.contains(sign));
    let way_out = r#". Check its credentials: headers = { Authorization = "Bearer ${TOKEN}" }"#;
    cause + if refused { way_out } else { "" }
}
