//! `hostsim.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, ModelSpec};
use crate::checked::{Glob, Pattern, Seconds, Share};
use crate::error::Mistake;
use crate::mcp::Tool;
use crate::text::suggest;

/// The name of the model that needs no entry.
pub const REHEARSAL: &str = "rehearsal";

/// A project's servers, models and defaults.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[schemars(with = "BTreeMap<String, ServerSpec>")]
    pub servers: IndexMap<String, ServerSpec>,
    #[schemars(with = "BTreeMap<String, ModelSpec>")]
    pub models: IndexMap<String, ModelSpec>,
    pub defaults: Defaults,
    pub import: Import,
}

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
        self.timeout_s.map_or(Duration::from_secs(60), Seconds::duration)
    }

    pub fn start_timeout(&self) -> Duration {
        self.start_timeout_s.map_or(Duration::from_secs(30), Seconds::duration)
    }

    /// Its data is seen by every connection.
    pub fn shares_state(&self) -> bool {
        self.url.is_some() || self.reset.is_some()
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
                && !self.writes.iter().any(|glob| tool.is_named_on_its_server(glob.as_str()))
    }

    pub fn may_write(&self, tool: &Tool) -> bool {
        self.sandbox || tool.matches_any(&self.writes)
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Defaults {
    /// The model of a host that names none.
    pub model: String,
    /// The first batch of each cell. An undecided cell gets more. Default: 5.
    pub trials: Option<NonZeroU32>,
    /// A cell passes at this rate or above.
    pub pass_rate: Share,
    /// Take enough trials to catch a cell that passes at this rate, 19 times in 20.
    pub detect: Option<Share>,
    /// The model that grades `answer.rubric`.
    pub judge: Option<String>,
}

impl Default for Defaults {
    fn default() -> Self {
        Self {
            model: REHEARSAL.into(),
            trials: None,
            pass_rate: Share(0.8),
            detect: None,
            judge: None,
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Import {
    /// Regular expressions for further personal data that `import` must replace.
    pub redact: Vec<Pattern>,
}

impl Config {
    /// An entry of `[models]`, the rehearsal, or `API:NAME` at that vendor.
    pub fn model(&self, name: &str) -> Result<ModelSpec, Mistake> {
        if let Some(spec) = self.models.get(name) {
            return Ok(ModelSpec { name: spec.name.clone().or(Some(name.into())), ..spec.clone() });
        }
        let (api, model) = match name.split_once(':').filter(|(_, model)| !model.is_empty()) {
            Some(("openai" | "openai-responses", model)) => (Api::OpenaiResponses, model),
            Some(("openai-chat", model)) => (Api::OpenaiChat, model),
            Some(("anthropic", model)) => (Api::Anthropic, model),
            Some(("gemini", model)) => (Api::Gemini, model),
            _ if name == REHEARSAL => (Api::Rehearsal, name),
            _ => {
                let others = [REHEARSAL, "openai:NAME", "anthropic:NAME", "gemini:NAME"];
                let known = self.models.keys().map(String::as_str).chain(others);
                return Err(format!("no model is named `{name}`; {}", suggest(name, known)).into());
            }
        };
        Ok(ModelSpec { api, name: Some(model.into()), ..ModelSpec::default() })
    }
}
