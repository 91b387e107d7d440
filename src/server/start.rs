//! Starts or reaches a server, agrees on the protocol's era, and says why that failed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use reqwest::StatusCode;
use rmcp::RoleClient;
use rmcp::model::{ErrorCode, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError as Handshake, ClientLifecycleMode, ClientServiceExt, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use super::client::Client;
use super::fixture::{Copier, FixtureCopy};
use super::http::{Http, HttpFault};
use super::oauth::{Tokens, login_command};
use super::observed::Observed;
use super::stdout::WatchedStdout;
use super::{Child, Launch};
use crate::error::{Mistake, Outage, chain};
use crate::host::Capabilities;
use crate::json::to_json;
use crate::project::secrets::Secrets;
use crate::project::{Era, ServerSpec, expand};
use crate::text::brief;

pub type Service = RunningService<RoleClient, Client>;

/// All that it takes to connect to one server.
pub struct Target {
    pub name: String,
    pub spec: ServerSpec,
    pub dir: PathBuf,
    pub secrets: Secrets,
    pub tokens: Option<Arc<Tokens>>,
    pub copier: Option<Arc<Copier>>,
    /// The copy of the fixture to go on with, in the place of a new one.
    pub copy: Option<Arc<FixtureCopy>>,
}

/// The far end of a connection, and what is known of it for an error message.
pub struct Peer {
    pub name: String,
    pub child: Option<Child>,
    /// After `child`, so that the process is gone before its files are.
    pub copy: Option<Arc<FixtureCopy>>,
    pub observed: Arc<Observed>,
    pub secrets: Secrets,
}

enum StartFault {
    Setup(Outage),
    Handshake(Box<Handshake>),
    TimedOut,
}

impl Peer {
    pub fn noise(&self) -> Option<String> {
        self.observed
            .noise
            .get()
            .map(|noise| self.quote(noise.clone(), 120))
    }

    /// A server's words, without secrets and without the path of its copy of the fixture.
    pub fn clean(&self, text: String) -> String {
        self.secrets.scrub(match &self.copy {
            Some(copy) => copy.hidden_in(&text),
            None => text,
        })
    }

    /// Scrubbed before it is cut, or the start of a secret could remain.
    pub fn quote(&self, text: String, length: usize) -> String {
        brief(&self.clean(text), length)
    }

    /// `what` reads on from "the server NAME".
    pub async fn fault(&mut self, what: &str) -> Outage {
        let what = self.observed.fault.get().map_or(what, String::as_str);
        let mut message = format!("the server {} {what}", self.name);
        if let Some(noise) = self.noise() {
            message += &format!(". It printed \"{noise}\" on stdout, where only messages belong");
        }
        if let Some(child) = &mut self.child
            && self.observed.fault.get().is_none()
        {
            message += &child.last_words(&self.secrets).await;
        }
        Outage(self.clean(message))
    }
}

/// One of a server's commands, with its variables filled in.
pub fn launch(
    words: &[String],
    spec: &ServerSpec,
    dir: &Path,
    copy: Option<&FixtureCopy>,
    secrets: &Secrets,
) -> Result<Launch, Mistake> {
    let folder = copy.map_or(Path::new(""), |copy| &copy.folder);
    let fill = |name: &str, text: &str| spec.fill(name, text, folder, secrets);
    let words: Vec<_> = words
        .iter()
        .map(|word| fill("", word))
        .collect::<Result<_, _>>()?;
    let env = spec
        .env
        .iter()
        .map(|(name, value)| Ok((name, fill(name, value)?)));
    Ok(Launch::new(&words, dir).env(env.collect::<Result<Vec<_>, Mistake>>()?))
}

impl Target {
    pub async fn start(
        &self,
        mut era: Era,
        capabilities: Capabilities,
    ) -> Result<(Service, Peer), Outage> {
        loop {
            let mut peer = Peer {
                name: self.name.clone(),
                child: None,
                copy: self.copy_to_use().await?,
                observed: Arc::default(),
                secrets: self.secrets.clone(),
            };
            let client = Client::new(capabilities, self.secrets.clone());
            let started = Box::pin(self.shake_hands(&mut peer, era, client));
            let fault = match tokio::time::timeout(self.spec.start_timeout(), started).await {
                Ok(Ok(service)) => return Ok((service, peer)),
                Ok(Err(fault)) => fault,
                Err(_) => StartFault::TimedOut,
            };
            era = match era_revealed_by(&fault) {
                Some(revealed) if era == Era::Auto => revealed,
                _ => return Err(self.explain(fault, peer).await),
            };
        }
    }

    async fn copy_to_use(&self) -> Result<Option<Arc<FixtureCopy>>, Outage> {
        match (&self.copy, &self.copier) {
            (None, Some(copier)) => copier.copy().await.map(Some),
            (copy, _) => Ok(copy.clone()),
        }
    }

    async fn shake_hands(
        &self,
        peer: &mut Peer,
        era: Era,
        client: Client,
    ) -> Result<Service, StartFault> {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let legacy_version = Some(ProtocolVersion::V_2025_11_25);
        let mode = match era {
            Era::Legacy => ClientLifecycleMode::Initialize,
            Era::Modern => ClientLifecycleMode::Discover { preferred_versions },
            Era::Auto => ClientLifecycleMode::Auto {
                preferred_versions,
                legacy_version,
            },
        };
        let service = if let Some(url) = &self.spec.url {
            let (http, config) = self.http(url, peer).map_err(StartFault::Setup)?;
            let transport = StreamableHttpClientTransport::with_client(http, config);
            client.serve_with_lifecycle(transport, mode).await
        } else if let Some(words) = &self.spec.command {
            let launch = launch(
                words,
                &self.spec,
                &self.dir,
                peer.copy.as_deref(),
                &self.secrets,
            );
            let child = launch.map_err(Outage::from).and_then(Child::spawn);
            let child = peer.child.insert(child.map_err(StartFault::Setup)?);
            let (stdout, stdin) = child.pipes().expect("a new child has its pipes");
            let stdout = WatchedStdout::new(stdout, peer.observed.clone());
            client.serve_with_lifecycle((stdout, stdin), mode).await
        } else {
            let (output, input) = tokio::io::split(crate::demo::in_memory());
            let output = WatchedStdout::new(output, peer.observed.clone());
            client.serve_with_lifecycle((output, input), mode).await
        };
        let service = service.map_err(|error| match error {
            Handshake::LegacyFallbackFailed { fallback, .. } => StartFault::Handshake(fallback),
            error => StartFault::Handshake(error.into()),
        })?;
        // The cache would hide a failed refresh behind a stale list.
        service
            .set_response_cache_config(rmcp::ClientCacheConfig::disabled())
            .await;
        Ok(service)
    }

    fn http(
        &self,
        url: &str,
        peer: &Peer,
    ) -> Result<(Http, StreamableHttpClientTransportConfig), Outage> {
        let url = expand("", url, &self.secrets)?;
        let headers = crate::web::headers(&self.spec.headers, &self.secrets)?;
        let headers: HashMap<_, _> = headers
            .iter()
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect();
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(headers)
            // A new session in the middle of a trial would lose its state unnoticed.
            .reinit_on_expired_session(false);
        let tokens = self.tokens.clone();
        let observed = peer.observed.clone();
        Ok((
            Http {
                client: crate::web::client(&url)?,
                tokens,
                observed,
            },
            config,
        ))
    }

    async fn explain(&self, fault: StartFault, mut peer: Peer) -> Outage {
        let failed = if self.spec.url.is_some() {
            "is out of reach"
        } else {
            "did not start"
        };
        let what = match &fault {
            StartFault::Setup(why) => format!("{failed}: {why}"),
            StartFault::Handshake(error) => match error.as_ref() {
                Handshake::TransportError { error, .. } => match HttpFault::within(error) {
                    Some(HttpFault::SignIn(error)) => return error.clone(),
                    Some(HttpFault::Network(error)) if error.is_connect() => {
                        return peer
                            .fault(&format!("{failed}: {}", no_connection(error)))
                            .await;
                    }
                    Some(fault) => http_fault(fault, &self.spec, &peer, failed),
                    None => format!("{failed}: {}", peer.quote(chain(error.error.as_ref()), 400)),
                },
                error => format!("{failed}: {}", peer.quote(chain(error), 400)),
            },
            StartFault::TimedOut => {
                let limit = self.spec.start_timeout().as_secs_f64();
                format!("did not answer within {limit} s (start_timeout_s)")
            }
        };
        let what = self.bridge(&peer).await.unwrap_or(what);
        peer.fault(&what).await
    }

    /// What to tell the user of a server on the old transport, if this is one.
    async fn bridge(&self, peer: &Peer) -> Option<String> {
        let url = self.spec.url.as_ref()?;
        let (http, config) = self.http(url, peer).ok()?;
        let command =
            ["npx", "-y", "mcp-remote", url, "--transport", "sse-only"].map(|w| to_json(&w));
        http.is_old_transport(&config.uri, config.custom_headers).await.then(|| {
            format!(
                "uses the old HTTP+SSE transport, which hostsim does not speak. Try its streamable \
                 HTTP address, which often ends in /mcp, or reach it through a bridge:\n  \
                 command = [{}]",
                command.join(", ")
            )
        })
    }
}

/// The era to try next, where the failure of the probe tells it.
fn era_revealed_by(fault: &StartFault) -> Option<Era> {
    let StartFault::Handshake(error) = fault else {
        return None;
    };
    match error.as_ref() {
        // The server read the probe after it had been given up, and now refuses `initialize`.
        Handshake::JsonRpcError(error) if error.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION => {
            Some(Era::Modern)
        }
        // It names only legacy versions, answers the probe with something else, or dies of it.
        Handshake::NoCompatibleProtocolVersion { .. }
        | Handshake::ExpectedInitResult(_)
        | Handshake::ResponseDecode { .. }
        | Handshake::UncorrelatedErrorResponse { .. }
        | Handshake::ConnectionClosed(_) => Some(Era::Legacy),
        _ => None,
    }
}

fn no_connection(error: &reqwest::Error) -> String {
    let url = error.url().map(ToString::to_string).unwrap_or_default();
    let cause = chain(error);
    if cause.contains("certificate") {
        cause
    } else {
        format!("nothing answers at {url}. Is it running?")
    }
}

/// Reads on from "the server NAME". `failed` says what could not be done.
pub fn http_fault(fault: &HttpFault, spec: &ServerSpec, peer: &Peer, failed: &str) -> String {
    let cause = peer.quote(chain(fault), 400);
    let has_own_key = spec.has_authorization_header();
    match fault {
        HttpFault::Status(StatusCode::UNAUTHORIZED, _) if !has_own_key => format!(
            "wants a sign-in (HTTP 401). If it uses OAuth, run this and try again:\n  {}\n\
             If it takes a key, send that as a header: `Authorization: Bearer ${{TOKEN}}`",
            login_command(&peer.name, spec)
        ),
        HttpFault::Status(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
            format!("{failed}: {cause}. Check its credentials")
        }
        _ => format!("{failed}: {cause}"),
    }
}
