//! A project's servers: connections to reuse, and shared state to restore.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};

use futures::future::join_all;
use tokio::sync::{RwLock, Semaphore};
use tokio::task::JoinSet;

use super::Connection;
use super::child::Child;
use crate::error::{Error, Outage, Result};
use crate::host::Capabilities;
use crate::mcp::{Catalog, ServerInfo, Tool};
use crate::project::secrets::Secrets;
use crate::project::{Config, Era, ServerSpec, expand};

/// Starting many at once would only slow each toward its timeout.
const STARTING_AT_ONCE: usize = 4;

pub struct Servers {
    pub(super) all: Vec<Server>,
    dir: PathBuf,
    secrets: Secrets,
    starting: Semaphore,
    closing: RefCell<JoinSet<()>>,
    /// Held for reading by every trial, and for writing by one that must run alone.
    pub(super) exclusion: RwLock<()>,
    /// Counts writes to shared state, so that a trial can tell whether one overlapped it.
    pub(super) writes: Cell<u64>,
}

pub(super) struct Server {
    pub name: String,
    pub spec: ServerSpec,
    /// The era that it turned out to speak, which spares later connections the probe.
    era: Cell<Era>,
    /// Connections that have had only read-only calls.
    idle: RefCell<Vec<Connection>>,
    pub state: Cell<State>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    /// As the last run left it.
    Unknown,
    Clean,
    Written,
}

impl Servers {
    pub fn new(config: &Config, dir: &Path, secrets: &Secrets) -> Self {
        let server = |(name, spec): (&String, &ServerSpec)| Server {
            name: name.clone(),
            spec: spec.clone(),
            era: Cell::new(spec.era),
            idle: RefCell::default(),
            state: Cell::new(if spec.shares_state() { State::Unknown } else { State::Clean }),
        };
        Self {
            all: config.servers.iter().map(server).collect(),
            dir: dir.into(),
            secrets: secrets.clone(),
            starting: Semaphore::new(STARTING_AT_ONCE),
            closing: RefCell::default(),
            exclusion: RwLock::new(()),
            writes: Cell::new(0),
        }
    }

    /// Starts every server and lists its tools. Also gives warnings.
    pub async fn catalog(&self) -> Result<(Catalog, Vec<String>)> {
        for Server { name, spec, .. } in &self.all {
            let words = spec.command.iter().chain(&spec.reset).flatten().chain(&spec.url);
            let mut texts = words.chain(spec.env.values()).chain(spec.headers.values());
            if let Some(why) = texts.find_map(|text| expand("", text, &self.secrets).err()) {
                return Err(Error::Usage(format!("hostsim.toml, [servers.{name}]: {why}")));
            }
        }
        let (mut servers, mut tools, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for listed in join_all(self.all.iter().map(|server| self.list(server))).await {
            let (info, own, noise) = listed?;
            warnings.extend(noise.map(|noise| {
                let name = &info.name;
                format!("warning: the server {name} printed \"{noise}\" on stdout; some hosts fail on that, so send it to stderr")
            }));
            servers.push(info);
            tools.extend(own);
        }
        Ok((Catalog::new(servers, tools), warnings))
    }

    async fn list(
        &self,
        server: &Server,
    ) -> Result<(ServerInfo, Vec<Tool>, Option<String>), Outage> {
        let mut connection = self.take(server, Capabilities::default()).await?;
        let tools = connection.list_tools(server.spec.start_timeout()).await?;
        let (info, noise) = (connection.info(), connection.noise());
        server.era.set(if info.protocol.as_str() < "2026" { Era::Legacy } else { Era::Modern });
        self.give_back(server, connection);
        Ok((info, tools, noise))
    }

    pub(super) async fn take(
        &self,
        server: &Server,
        capabilities: Capabilities,
    ) -> Result<Connection, Outage> {
        let idle = || {
            let mut idle = server.idle.borrow_mut();
            idle.retain(Connection::is_alive);
            let fitting = idle.iter().rposition(|idle| idle.capabilities() == capabilities);
            fitting.map(|at| idle.swap_remove(at))
        };
        if let Some(connection) = idle() {
            return Ok(connection);
        }
        let _turn = self.starting.acquire().await;
        match idle() {
            Some(connection) => Ok(connection),
            None => self.open(server, capabilities).await,
        }
    }

    pub(super) async fn open(
        &self,
        server: &Server,
        capabilities: Capabilities,
    ) -> Result<Connection, Outage> {
        let spec = ServerSpec { era: server.era.get(), ..server.spec.clone() };
        let mut connection =
            Connection::open(&server.name, &spec, &self.dir, capabilities, &self.secrets).await?;
        if spec.url.is_some() && spec.era == Era::Modern {
            // rmcp learns from the list which arguments must also travel as headers.
            connection.list_tools(spec.start_timeout()).await?;
        }
        Ok(connection)
    }

    pub(super) fn give_back(&self, server: &Server, connection: Connection) {
        server.idle.borrow_mut().push(connection);
    }

    /// Ends a connection in the background, so that no trial waits for a child to leave.
    pub(super) fn discard(&self, connection: Connection) {
        let mut closing = self.closing.borrow_mut();
        while closing.try_join_next().is_some() {}
        closing.spawn(connection.close());
    }

    /// Runs `reset` for each server in one of these states. The caller must be alone.
    pub(super) async fn restore(&self, states: &[State]) -> Result<(), Outage> {
        for server in self.all.iter().filter(|server| states.contains(&server.state.get())) {
            if let Some(words) = server.spec.reset.as_ref().filter(|words| !words.is_empty()) {
                // A child may hold the old data in memory, or write it back as it leaves.
                if server.spec.command.is_some() {
                    server.idle.take().into_iter().for_each(|connection| self.discard(connection));
                    self.closing.take().join_all().await;
                }
                let failed = |why| format!("the reset command of the server {} {why}", server.name);
                self.reset(words, &server.spec)
                    .await
                    .map_err(|why| self.secrets.scrub(failed(why)))?;
            }
            server.state.set(State::Clean);
        }
        Ok(())
    }

    async fn reset(&self, words: &[String], spec: &ServerSpec) -> Result<(), Outage> {
        let mut child = Child::spawn(words, spec, &self.dir, &self.secrets)
            .map_err(|why| format!("failed: {why}"))?;
        match tokio::time::timeout(spec.timeout(), child.succeeds()).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(format!("failed{}", child.last_words(&self.secrets).await).into()),
            Err(_) => {
                Err(format!("took more than {} s (timeout_s)", spec.timeout().as_secs_f64()).into())
            }
        }
    }

    /// Undoes what the last trials wrote, and stops every child.
    pub async fn close(&self) -> Result<(), Outage> {
        for server in &self.all {
            server.idle.take().into_iter().for_each(|connection| self.discard(connection));
        }
        self.closing.take().join_all().await;
        self.restore(&[State::Written]).await
    }
}
