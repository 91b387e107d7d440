//! A project's servers: connections to reuse, and shared state to restore.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;
use tokio::sync::{RwLock, Semaphore};
use tokio::task::JoinSet;

use super::Connection;
use super::fixture::{Copier, FixtureCopy};
use super::oauth::Tokens;
use super::start::Target;
use crate::error::{Error, Outage, Result};
use crate::host::{Capabilities, HostEra};
use crate::mcp::{Catalog, ServerInfo, Tool};
use crate::project::fixture::Fixture;
use crate::project::secrets::Secrets;
use crate::project::{Config, Era, ServerSpec};

/// Starting many at once would only slow each toward its timeout.
const STARTING_AT_ONCE: usize = 4;

pub struct Servers {
    pub(super) all: Vec<Server>,
    pub(super) dir: PathBuf,
    pub(super) secrets: Secrets,
    turns_to_start: Arc<Semaphore>,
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
    /// Processes that were started ahead of the trials that will need them, oldest first.
    spares: RefCell<Vec<Spare>>,
    /// The capabilities of the connections that trials have used up, and that have no spare yet.
    used_up: RefCell<Vec<Capabilities>>,
    pub state: Cell<State>,
    /// Set when the tools are listed, if it is signed in to.
    pub tokens: OnceCell<Arc<Tokens>>,
    /// Set when the tools are listed, if it has a fixture.
    copier: RefCell<Option<Arc<Copier>>>,
    /// Each tool's `outputSchema` in the modern era. Set once it is known to serve both eras.
    pub modern_output_schemas: OnceCell<HashMap<String, Value>>,
}

struct Spare {
    capabilities: Capabilities,
    /// One task. Dropping the set ends it, and with it the process.
    opening: JoinSet<Result<Connection, Outage>>,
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
            spares: RefCell::default(),
            used_up: RefCell::default(),
            tokens: OnceCell::new(),
            copier: RefCell::default(),
            modern_output_schemas: OnceCell::new(),
            state: Cell::new(if spec.shares_state() {
                State::Unknown
            } else {
                State::Clean
            }),
        };
        Self {
            all: config.servers.iter().map(server).collect(),
            dir: dir.into(),
            secrets: secrets.clone(),
            turns_to_start: Arc::new(Semaphore::new(STARTING_AT_ONCE)),
            closing: RefCell::default(),
            exclusion: RwLock::new(()),
            writes: Cell::new(0),
            reserved: RefCell::default(),
        }
    }

    /// Starts every server and lists its tools. Also gives warnings.
    pub async fn catalog(&self) -> Result<(Catalog, Vec<String>)> {
        // Every secret is known before any server can repeat another's.
        for Server {
            name,
            spec,
            tokens,
            copier,
            ..
        } in &self.all
        {
            let signed_in = spec
                .note_secrets(&self.secrets)
                .and_then(|()| Tokens::of(name, spec, &self.secrets));
            let mistake = |why| Error::Usage(format!("hostsim.toml, [servers.{name}]: {why}"));
            if let Some(signed_in) = signed_in.map_err(mistake)? {
                tokens.get_or_init(|| signed_in);
            }
            if let Some(fixture) = Fixture::read(spec, &self.dir).map_err(mistake)? {
                copier.replace(Some(Copier::new(fixture, &self.dir)?));
            }
        }
        let mut servers = Vec::new();
        let mut tools = Vec::new();
        let mut warnings = Vec::new();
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
        let info = connection.info(&listing);
        let noise = connection.noise();
        server.era.set(connection.era());
        self.give_back(server, connection);
        Ok((info, listing.into_tools(), noise))
    }

    /// An idle connection, or else a spare, or else a new one.
    pub(super) async fn take(
        &self,
        server: &Server,
        capabilities: Capabilities,
    ) -> Result<Connection, Outage> {
        let idle = || {
            let mut idle = server.idle.borrow_mut();
            idle.retain(Connection::is_alive);
            let fitting = idle
                .iter()
                .rposition(|idle| idle.capabilities() == capabilities);
            fitting.map(|at| idle.swap_remove(at))
        };
        if let Some(connection) = idle() {
            return Ok(connection);
        }
        // If the spare failed, a new start either succeeds or gives the error.
        if let Some(mut spare) = server.take_spare(capabilities)
            && let Some(Ok(Ok(connection))) = spare.opening.join_next().await
            && connection.is_alive()
        {
            return Ok(connection);
        }
        let _turn = self.turns_to_start.acquire().await;
        match idle() {
            Some(connection) => Ok(connection),
            None => self.open(server, capabilities, None).await,
        }
    }

    /// A new connection, which goes on with `copy` of the fixture if that is given.
    pub(super) fn open(
        &self,
        server: &Server,
        capabilities: Capabilities,
        copy: Option<Arc<FixtureCopy>>,
    ) -> impl Future<Output = Result<Connection, Outage>> + use<> {
        let era = if capabilities.era == HostEra::Legacy {
            Era::Legacy
        } else {
            server.era.get()
        };
        let target = Target {
            name: server.name.clone(),
            spec: server.spec.clone(),
            dir: self.dir.clone(),
            secrets: self.secrets.clone(),
            tokens: server.tokens.get().cloned(),
            copier: server.copier.borrow().clone(),
            copy,
        };
        async move { Connection::open(&target, era, capabilities).await }
    }

    /// Notes that a connection will not come back, so that another is started in good time.
    pub(super) fn replace(&self, server: &Server, capabilities: Capabilities) {
        if server.spec.command.is_none() {
            return;
        }
        if server.spec.fixture.is_some() && !server.spec.shares_state() {
            // The new process has files of its own, so it need not wait for the old one's writes.
            self.start_spare(server, capabilities);
        } else {
            server.used_up.borrow_mut().push(capabilities);
        }
    }

    /// For a trial that begins: its servers start while its model gives the first answer.
    pub(super) fn start_replacements(&self) {
        for server in &self.all {
            if let Some(capabilities) = server.used_up.borrow_mut().pop() {
                self.start_spare(server, capabilities);
            }
        }
    }

    fn start_spare(&self, server: &Server, capabilities: Capabilities) {
        let turns = self.turns_to_start.clone();
        let connection = self.open(server, capabilities, None);
        let mut opening = JoinSet::new();
        opening.spawn(async move {
            let _turn = turns.acquire().await;
            connection.await
        });
        server.spares.borrow_mut().push(Spare {
            capabilities,
            opening,
        });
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

    /// Ends the idle and spare connections of these servers, and waits for all that are ending.
    pub(super) async fn disconnect(&self, servers: impl IntoIterator<Item = &Server>) {
        for server in servers {
            server
                .idle
                .take()
                .into_iter()
                .for_each(|connection| self.discard(connection));
            for mut spare in server.spares.take() {
                // Only a process with files of its own can safely be killed as it starts.
                if server.spec.fixture.is_some() {
                    spare.opening.abort_all();
                }
                if let Some(Ok(Ok(connection))) = spare.opening.join_next().await {
                    self.discard(connection);
                }
            }
        }
        self.closing.take().join_all().await;
    }

    /// Undoes what the last trials wrote, stops every child and removes every copy of a fixture.
    pub async fn close(&self) -> Result<(), Outage> {
        self.disconnect(&self.all).await;
        let restored = self.restore(&[State::Written]).await;
        self.reserved.take();
        restored?;
        self.all
            .iter()
            .try_for_each(|server| self.release_fixture(server))
    }

    /// The error is a fixture that has changed, so that the trials did not all start alike.
    fn release_fixture(&self, server: &Server) -> Result<(), Outage> {
        let Some(copier) = server.copier.take() else {
            return Ok(());
        };
        let now = Fixture::read(&server.spec, &self.dir).ok().flatten();
        if now.as_ref() == Some(&copier.fixture) {
            return Ok(());
        }
        Err(Outage(format!(
            "the fixture of the server {} changed during the run. If you did not edit it, \
             the server reaches it by a path of its own; make it use ${{FIXTURE}}",
            server.name
        )))
    }
}

impl Server {
    /// What to connect with for a host that has `capabilities`. A server of one era is reached in
    /// that era: a host that lacks it is shown none of the tools, so only `state` checks get here.
    pub fn capabilities_for(&self, capabilities: Capabilities) -> Capabilities {
        let serves_both_eras = self.modern_output_schemas.get().is_some();
        let spoken = capabilities.era.towards(self.spec.url.is_some());
        let era = if serves_both_eras {
            spoken
        } else {
            HostEra::Both
        };
        Capabilities {
            era,
            ..capabilities
        }
    }

    fn take_spare(&self, capabilities: Capabilities) -> Option<Spare> {
        let mut spares = self.spares.borrow_mut();
        let oldest = spares
            .iter()
            .position(|spare| spare.capabilities == capabilities)?;
        Some(spares.remove(oldest))
    }
}
