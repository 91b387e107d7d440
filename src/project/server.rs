//! An entry of `[servers]`: how to reach a server, and what may be sent to it.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checked::{Glob, Seconds};
use crate::mcp::Tool;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSpec {
    /// The program and its arguments, run in the project's folder.
    pub command: Option<Vec<String>>,
    /// A streamable HTTP endpoint.
    pub url: Option<String>,
    /// A server compiled into hostsim.
    pub builtin: Option<String>,
    /// The child's environment, beside a small allow-list. `${NAME}` is read from yours.
    pub env: BTreeMap<String, String>,
    /// Sent to `url`. `${NAME}` is read from the environment.
    pub headers: BTreeMap<String, String>,
    /// Sign in to `url` with OAuth. `{}` is enough for most servers.
    pub oauth: Option<super::OAuthSpec>,
    /// Tools that are safe to call but are not annotated read-only.
    pub read_only: Vec<Glob>,
    /// Tools that may change the server's data.
    pub writes: Vec<Glob>,
    /// Every tool may change the server's data.
    pub sandbox: bool,
    /// Tools that are answered with this text and never sent.
    pub stubs: BTreeMap<String, String>,
    /// A command that restores state that outlives the process. `[]` says that none is needed.
    pub reset: Option<Vec<String>>,
    /// A folder that each process of the server gets a copy of, as `${FIXTURE}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixture: Option<std::path::PathBuf>,
    /// The folder that holds the server's code. Default: the project's repository.
    // Where the code is makes no difference to a trial, so it is no part of a trial's identity.
    #[serde(skip_serializing)]
    pub source: Option<std::path::PathBuf>,
    /// The protocol era. Default: ask the server.
    pub era: Era,
    /// Seconds for one call, or for `reset`. Default: 60.
    pub timeout_s: Option<Seconds>,
    /// Seconds to start and to list the tools. Default: 30.
    pub start_timeout_s: Option<Seconds>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Era {
    #[default]
    Auto,
    Modern,
    Legacy,
}

impl ServerSpec {
    pub fn timeout(&self) -> Duration {
        self.timeout_s
            .map_or(Duration::from_secs(60), Seconds::duration)
    }

    pub fn start_timeout(&self) -> Duration {
        self.start_timeout_s
            .map_or(Duration::from_secs(30), Seconds::duration)
    }

    /// Its data is seen by every connection.
    pub fn shares_state(&self) -> bool {
        match self.fixture {
            Some(_) => self.reset_command().is_some(),
            None => self.url.is_some() || self.reset.is_some(),
        }
    }

    /// Its `reset`, unless that is empty.
    pub fn reset_command(&self) -> Option<&[String]> {
        self.reset.as_deref().filter(|words| !words.is_empty())
    }

    /// Its data may be spoiled freely: it is a sandbox, or each write is undone.
    pub fn is_disposable(&self) -> bool {
        self.sandbox || self.is_restored()
    }

    /// Something puts its data back between trials, even where that outlives the process.
    pub fn is_restored(&self) -> bool {
        self.fixture.is_some() || self.reset_command().is_some()
    }

    pub fn stub(&self, tool: &Tool) -> Option<&str> {
        self.stubs
            .iter()
            .find(|(name, _)| tool.is_named_on_its_server(name))
            .map(|(_, text)| text.as_str())
    }

    /// Naming a tool under `writes` overrules what the server says of it.
    pub fn only_reads(&self, tool: &Tool) -> bool {
        tool.matches_any(&self.read_only)
            || tool.read_only
                && !self
                    .writes
                    .iter()
                    .any(|glob| tool.is_named_on_its_server(glob.as_str()))
    }

    pub fn may_write(&self, tool: &Tool) -> bool {
        self.sandbox || tool.matches_any(&self.writes)
    }
}
