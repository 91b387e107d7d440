//! One trial's use of the servers.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::{RwLockReadGuard, RwLockWriteGuard};

use super::pool::{Server, State};
use super::{CallFault, ConfirmationRequest, Connection, Relay, RpcOutcome, Servers};
use crate::error::Outage;
use crate::host::approval::Confirmation;
use crate::host::{Capabilities, HostEra};
use crate::mcp::{Tool, ToolResult, era};
use crate::project::ServerSpec;

/// A trial holds each connection by itself, from its first call to its end.
pub struct Lease<'a> {
    servers: &'a Servers,
    held: Vec<Held>,
    /// Gets what the server says during a real program's call.
    pub relay: Option<Relay>,
    writes_before: u64,
    own_writes: u64,
    _exclusion: (
        Option<RwLockReadGuard<'a, ()>>,
        Option<RwLockWriteGuard<'a, ()>>,
    ),
}

#[derive(Default)]
struct Held {
    capabilities: Capabilities,
    connection: Option<Connection>,
    /// It may differ from a new connection, so no other trial may have it.
    spoiled: bool,
    wrote_since_listing: bool,
}

impl Servers {
    /// Waits until the shared state is clean and, for a trial that must run `alone`, free.
    /// The error is a failed reset or a lost sign-in, after which no trial is worth starting.
    pub async fn lease(
        &self,
        capabilities: Capabilities,
        alone: bool,
    ) -> Result<Lease<'_>, Outage> {
        if let Some(lost) = self
            .all
            .iter()
            .find_map(|server| server.tokens.get()?.lost())
        {
            return Err(lost.clone());
        }
        let clean = || {
            self.all
                .iter()
                .all(|server| server.state.get() == State::Clean)
        };
        let mut shared = if alone {
            None
        } else {
            Some(self.exclusion.read().await)
        };
        if !clean() {
            shared = None;
        }
        let exclusion = if shared.is_some() {
            (shared, None)
        } else {
            let sole = self.exclusion.write().await;
            self.restore(&[State::Unknown, State::Written]).await?;
            if alone {
                (None, Some(sole))
            } else {
                (Some(sole.downgrade()), None)
            }
        };
        self.start_replacements();
        let held = self.all.iter().map(|server| Held {
            capabilities: server.capabilities_for(capabilities),
            ..Held::default()
        });
        Ok(Lease {
            servers: self,
            held: held.collect(),
            relay: None,
            writes_before: self.writes.get(),
            own_writes: 0,
            _exclusion: exclusion,
        })
    }
}

impl<'a> Lease<'a> {
    fn server(&self, tool: &Tool) -> (usize, &'a Server) {
        self.server_named(&tool.server)
    }

    fn server_named(&self, name: &str) -> (usize, &'a Server) {
        let mut all = self.servers.all.iter().enumerate();
        all.find(|(_, server)| server.name == name)
            .expect("the catalog came from these servers")
    }

    pub fn spec(&self, tool: &Tool) -> &'a ServerSpec {
        &self.server(tool).1.spec
    }

    /// Notes that a call to `tool` changes its server's data.
    pub fn mark_written(&mut self, tool: &Tool) {
        let (at, server) = self.server(tool);
        self.use_up(at);
        self.held[at].wrote_since_listing = true;
        if server.spec.shares_state() {
            server.state.set(State::Written);
            self.servers.writes.set(self.servers.writes.get() + 1);
            self.own_writes += 1;
        }
    }

    /// Keeps the connection to the server at this place from later trials.
    fn use_up(&mut self, at: usize) {
        if !std::mem::replace(&mut self.held[at].spoiled, true) {
            self.servers
                .replace(&self.servers.all[at], self.held[at].capabilities);
        }
    }

    /// The only way to a server. It refuses what the project has not allowed.
    pub async fn call(
        &mut self,
        tool: &Tool,
        args: &Value,
        reply: Confirmation,
        limit: Duration,
    ) -> Result<(ToolResult, Vec<ConfirmationRequest>), CallFault> {
        let (at, server) = self.server(tool);
        if !server.spec.only_reads(tool) {
            if !server.spec.may_write(tool) {
                return Err(CallFault::Broken(
                    format!("{} may not be called", tool.id).into(),
                ));
            }
            self.mark_written(tool);
        }
        let relay = self.relay.clone();
        let connection = self.connect(tool).await.map_err(CallFault::Broken)?;
        let mut outcome = connection.call(&tool.name, args, reply, relay, limit).await;
        if let Ok((result, _)) = &mut outcome
            && let Some(schemas) = server.modern_output_schemas.get()
            && self.held[at].capabilities.era == HostEra::Legacy
        {
            result.wrapped = era::is_wrapped(result, schemas.get(&tool.name));
        }
        // After a timeout the server may still be at work.
        if outcome.is_err() {
            self.use_up(at);
        }
        outcome
    }

    /// Sends a request that lists or reads resources. A server that breaks down gives an error.
    pub async fn ask_for_resources(
        &mut self,
        name: &str,
        method: &str,
        params: &Value,
    ) -> RpcOutcome {
        let asked = async {
            self.connect_to(name)
                .await?
                .ask_for_resources(method, params)
                .await
        };
        asked.await.unwrap_or_else(|why: Outage| {
            self.spoil(name);
            Err((rmcp::model::ErrorCode::INTERNAL_ERROR.0, why.0))
        })
    }

    /// Changes what one server is told of the host, unless the trial has left its mark on it.
    pub fn reach_as(&mut self, name: &str, capabilities: Capabilities) {
        let (at, server) = self.server_named(name);
        let capabilities = server.capabilities_for(capabilities);
        let held = &mut self.held[at];
        if held.capabilities != capabilities && !held.spoiled {
            held.capabilities = capabilities;
            if let Some(connection) = held.connection.take() {
                self.servers.give_back(server, connection);
            }
        }
    }

    /// Takes a connection to `tool`'s server, unless one is held already.
    pub async fn connect(&mut self, tool: &Tool) -> Result<&mut Connection, Outage> {
        self.connect_to(&tool.server).await
    }

    async fn connect_to(&mut self, name: &str) -> Result<&mut Connection, Outage> {
        let (at, server) = self.server_named(name);
        // A token that is due is renewed now, or a host's timeout would count that against the call.
        if let Some(tokens) = server.tokens.get() {
            tokens.current().await?;
        }
        let connection = match self.held[at].connection.take() {
            Some(connection) => connection,
            None => {
                self.servers
                    .take(server, self.held[at].capabilities)
                    .await?
            }
        };
        Ok(self.held[at].connection.insert(connection))
    }

    /// Replaces the connection to `tool`'s server with one that has had no call.
    /// The new process finds the files that the old one left.
    pub async fn reconnect(&mut self, tool: &Tool) -> Result<(), Outage> {
        let (at, server) = self.server(tool);
        self.use_up(at);
        let held = &mut self.held[at];
        let copy = held.connection.as_ref().and_then(Connection::fixture_copy);
        if let Some(old) = held.connection.take() {
            old.close().await;
        }
        held.connection = Some(self.servers.open(server, held.capabilities, copy).await?);
        held.wrote_since_listing = false;
        Ok(())
    }

    /// The present tools of each server whose list may have changed.
    pub async fn relist(&mut self) -> Result<Vec<(&'a str, Vec<Tool>)>, Outage> {
        let mut lists = Vec::new();
        for (held, server) in self.held.iter_mut().zip(&self.servers.all) {
            let wrote = std::mem::take(&mut held.wrote_since_listing);
            if let Some(connection) = &mut held.connection
                && connection.may_have_relisted(wrote)
            {
                lists.push((
                    server.name.as_str(),
                    connection.list_tools().await?.into_tools(),
                ));
            }
        }
        Ok(lists)
    }

    /// Keeps this server's connection from later trials.
    pub fn spoil(&mut self, server: &str) {
        self.use_up(self.server_named(server).0);
    }

    /// Hands the connections back. False if another trial wrote meanwhile, which voids this one.
    pub fn finish(self) -> bool {
        for (held, server) in self.held.into_iter().zip(&self.servers.all) {
            match held.connection {
                Some(connection) if held.spoiled => self.servers.discard(connection),
                Some(connection) => self.servers.give_back(server, connection),
                None => {}
            }
        }
        self.servers.writes.get() == self.writes_before + self.own_writes
    }
}
