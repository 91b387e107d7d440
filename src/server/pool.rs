//! A project's servers: connections to reuse, and shared state to restore.

use std::cell::{Cell, OnceCell, RefCell};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::join_all;
use tokio::sync::{RwLock, Semaphore};
use tokio::task::JoinSet;

use super::Connection;
use super::oauth::Tokens;
use super::start::Target;
use crate::error::{Error, Outage, Result};
use crate::host::Capabilities;
use crate::mcp::{Catalog, ServerInfo, Tool};
use crate::project::secrets::Secrets;
use crate::project::{Config, Era, ServerSpec};

/// Starting many at once would only slow each toward its timeout.
const STARTING_AT_ONCE: usize = 4;

pub struct Servers {
    pub(super) all: Vec<Server>,
    pub(super) dir: PathBuf,
    pub(super) secrets: Secrets,
    starting: Semaphore,
    closing: RefCell<JoinSet<()>>,
    /// Held for reading by every trial, and for writing by one that must run alone.
    pub(super) exclusion: RwLock<()>,
    /// Counts writes to shared state, so that a trial can tell whether one overlapped it.
    pub(super) writes: Cell<u64>,
    /// Keeps other runs from the data that `reset` restores.
    pub(super) reserved: RefCell<Vec<File>>,
}

pub(super) struct Server {
    pub name: String,
    pub spec: ServerSpec,
    /// The era that it turned out to speak, which spares later connections the probe.
    era: Cell<Era>,
    /// Connections that have had only read-only calls.
    idle: RefCell<Vec<Connection>>,
    pub state: Cell<State>,
    /// Set when the tools are listed, if it is signed in to.
    pub tokens: OnceCell<Arc<Tokens>>,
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
            tokens: OnceCell::new(),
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
            reserved: RefCell::default(),
        }
    }

    /// Starts every server and lists its tools. Also gives warnings.
    pub async fn catalog(&self) -> Result<(Catalog, Vec<String>)> {
        // Every secret is known before any server can repeat another's.
        for Server { name, spec, tokens, .. } in &self.all {
            let signed_in = spec
                .note_secrets(&self.secrets)
                .and_then(|()| Tokens::of(name, spec, &self.secrets));
            let mistake = |why| Error::Usage(format!("hostsim.toml, [servers.{name}]: {why}"));
            if let Some(signed_in) = signed_in.map_err(mistake)? {
                tokens.get_or_init(|| signed_in);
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
        let listing = connection.list_tools().await?;
        let (info, noise) = (connection.info(&listing), connection.noise());
        server.era.set(connection.era());
        self.give_back(server, connection);
        Ok((info, listing.into_tools(), noise))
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
        let (Server { name, spec, .. }, era) = (server, server.era.get());
        let tokens = server.tokens.get().cloned();
        let target = Target { name, spec, dir: &self.dir, secrets: &self.secrets, tokens };
        let mut connection = Connection::open(&target, era, capabilities).await?;
        if spec.url.is_some() && era == Era::Modern {
            // rmcp learns from the list which arguments must also travel as headers.
            connection.list_tools().await?;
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

    /// Ends the idle connections of these servers, and waits for all that are ending.
    pub(super) async fn disconnect(&self, servers: impl IntoIterator<Item = &Server>) {
        let idle = servers.into_iter().flat_map(|server| server.idle.take());
        idle.for_each(|connection| self.discard(connection));
        self.closing.take().join_all().await;
    }

    /// Undoes what the last trials wrote, and stops every child.
    pub async fn close(&self) -> Result<(), Outage> {
        self.disconnect(&self.all).await;
        let restored = self.restore(&[State::Written]).await;
        self.reserved.take();
        restored
    }
}
