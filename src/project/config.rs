//! `hostsim.toml`.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checked::{Glob, Pattern, Seconds, Share};
use crate::error::Mistake;
use crate::json::Object;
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
            || tool.read_only && !self.writes.iter().any(|glob| glob.as_str() == tool.name)
    }

    pub fn may_write(&self, tool: &Tool) -> bool {
        self.sandbox || tool.matches_any(&self.writes)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    Gemini,
    #[default]
    Rehearsal,
}

impl Api {
    /// The variable that each vendor's own clients read.
    pub const USUAL_KEYS: [(Self, &str); 4] = [
        (Self::OpenaiChat, "OPENAI_API_KEY"),
        (Self::OpenaiResponses, "OPENAI_API_KEY"),
        (Self::Anthropic, "ANTHROPIC_API_KEY"),
        (Self::Gemini, "GEMINI_API_KEY"),
    ];
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSpec {
    pub api: Api,
    /// Ends with the version segment. Default: the vendor's.
    pub base_url: Option<String>,
    /// The model's name at the API. Default: the name of this entry.
    pub name: Option<String>,
    /// The environment variable that holds the key. Optional with a `base_url`.
    pub api_key_env: Option<String>,
    /// Added to every request. `${NAME}` is read from the environment.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// Merged into every request's body.
    #[serde(default)]
    pub body: Object,
    /// The longest reply, in tokens. Default: the API's, or 4096 where it demands one.
    pub max_tokens: Option<NonZeroU32>,
    pub temperature: Option<f64>,
    /// Seconds for one request. Default: 120.
    pub timeout_s: Option<Seconds>,
    /// Further attempts after a passing fault. Default: 4.
    pub retries: Option<u8>,
    /// Requests in flight at once. Default: `--jobs`.
    pub concurrency: Option<NonZeroUsize>,
    pub requests_per_minute: Option<NonZeroU32>,
    /// Money for a million tokens.
    pub price: Option<Price>,
    /// Whether `blame` may try this model on other models' failures. Default: true.
    pub second_opinion: Option<bool>,
    /// The rehearsal reads only this much of each result.
    pub context_chars: Option<usize>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

/// What an experiment needs to know of a model.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ModelTraits {
    /// It does the same every time, so one trial tells all.
    pub repeats_itself: bool,
    /// It is asked over an API, and so needs a key and a budget.
    pub costs: bool,
    /// What it does is its own idea, and was not read from the case.
    pub is_opinion: bool,
}

impl ModelSpec {
    pub fn traits(&self) -> ModelTraits {
        let real = self.api != Api::Rehearsal;
        ModelTraits { repeats_itself: !real, costs: real, is_opinion: real }
    }

    /// A vendor's usual variable is read only for the vendor's own address.
    pub fn key_variable(&self) -> Option<String> {
        let &(_, usual) = Api::USUAL_KEYS.iter().find(|(api, _)| *api == self.api)?;
        self.api_key_env.clone().or(self.base_url.is_none().then(|| usual.into()))
    }

    /// Its key's variable, and those in its headers that look like keys.
    pub fn key_variables(&self) -> Vec<String> {
        let secret =
            self.headers.iter().filter(|(name, _)| crate::project::secrets::looks_secret(name));
        secret
            .flat_map(|(_, value)| super::variables_in(value))
            .map(Into::into)
            .chain(self.key_variable())
            .collect()
    }

    pub fn cost(&self, input_tokens: u64, output_tokens: u64) -> Option<f64> {
        let Price { input, output } = self.price?;
        Some((input * input_tokens as f64 + output * output_tokens as f64) / 1e6)
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Defaults {
    /// The model of a host that names none.
    pub model: String,
    /// The first batch of each cell. An undecided cell gets more.
    pub trials: NonZeroU32,
    /// A cell passes at this rate or above.
    pub pass_rate: Share,
    /// The model that grades `answer.rubric`.
    pub judge: Option<String>,
}

impl Default for Defaults {
    fn default() -> Self {
        const TRIALS: NonZeroU32 = NonZeroU32::new(5).unwrap();
        Self { model: REHEARSAL.into(), trials: TRIALS, pass_rate: Share(0.8), judge: None }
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
