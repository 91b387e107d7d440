//! An entry of `[models]`.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checked::Seconds;
use crate::json::Object;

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
    /// The variables that each vendor's own clients read.
    pub const USUAL_KEYS: [(Self, &str); 6] = [
        (Self::OpenaiChat, "OPENAI_API_KEY"),
        (Self::OpenaiResponses, "OPENAI_API_KEY"),
        (Self::Anthropic, "ANTHROPIC_API_KEY"),
        (Self::Anthropic, "ANTHROPIC_AUTH_TOKEN"),
        (Self::Gemini, "GEMINI_API_KEY"),
        (Self::Gemini, "GOOGLE_API_KEY"),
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
    /// The longest reply, in tokens. Default: the API's, or 16000 where it demands one.
    pub max_tokens: Option<NonZeroU32>,
    pub temperature: Option<f64>,
    /// Seconds for one request. Default: 600.
    pub timeout_s: Option<Seconds>,
    /// Further attempts after a passing fault. Default: 4.
    pub retries: Option<u8>,
    /// Seconds before the first of them. Each further wait is twice as long. Default: 1.
    pub retry_wait_s: Option<Seconds>,
    /// Requests in flight at once. Default: `--jobs`.
    pub concurrency: Option<NonZeroUsize>,
    pub requests_per_minute: Option<NonZeroU32>,
    /// Whether to ask for prompts to be cached. Default: true.
    pub cache: Option<bool>,
    /// Money for a million tokens.
    pub price: Option<Price>,
    /// Whether `blame` may try this model on other models' failures, and so send it the cases and
    /// the servers' results. Default: false, except for a rehearsal.
    pub second_opinion: Option<bool>,
    /// The rehearsal reads only this much of each result.
    pub context_chars: Option<usize>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For input that is read from a cache. Default: `input`.
    pub cached_input: Option<f64>,
    /// For input that is written to a cache. Default: `input`.
    pub cache_write: Option<f64>,
}

/// What an experiment needs to know of a model.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ModelTraits {
    /// The built-in stand-in. It is free, reads its calls from the case, and does the same every time.
    pub is_rehearsal: bool,
    /// At temperature 0, the trials of a cell all but repeat one another.
    pub is_greedy: bool,
}

impl ModelSpec {
    pub fn traits(&self) -> ModelTraits {
        let real = self.api != Api::Rehearsal;
        let is_greedy = real && self.temperature == Some(0.0);
        ModelTraits {
            is_rehearsal: !real,
            is_greedy,
        }
    }

    /// A real model is sent data only by the user's choice. A rehearsal sends nothing anywhere.
    pub fn is_second_opinion(&self) -> bool {
        self.second_opinion.unwrap_or(self.api == Api::Rehearsal)
    }

    /// A vendor's usual variables are read only for the vendor's own address. Of two, the first that
    /// is set is taken.
    pub fn key_variable(&self) -> Option<String> {
        let usual = Api::USUAL_KEYS.iter().filter(|(api, _)| *api == self.api);
        let unset = |name: &&str| std::env::var(name).unwrap_or_default().trim().is_empty();
        let usual = usual.map(|(_, name)| *name).min_by_key(unset)?;
        self.api_key_env
            .clone()
            .or(self.base_url.is_none().then(|| usual.into()))
    }

    /// Its key's variable, and those in its headers that look like keys.
    pub fn key_variables(&self) -> Vec<String> {
        let secret = self
            .headers
            .iter()
            .filter(|(name, _)| crate::project::secrets::looks_secret(name));
        secret
            .flat_map(|(_, value)| super::variables_in(value))
            .map(Into::into)
            .chain(self.key_variable())
            .collect()
    }

    pub fn caches(&self) -> bool {
        self.cache != Some(false)
    }

    /// The price says so, if it names one for cached input. Failing that, the vendors all do, and
    /// so do the gateways that speak Anthropic's API.
    pub fn cache_saves_money(&self) -> bool {
        let cheaper = self
            .price
            .and_then(|price| Some(price.cached_input? < price.input));
        self.caches() && cheaper.unwrap_or(self.base_url.is_none() || self.api == Api::Anthropic)
    }

    /// What reading and writing so many tokens takes off the `cost`. Writes alone add to it.
    pub fn cache_savings(&self, read: u64, written: u64) -> Option<f64> {
        let price = self
            .price
            .filter(|price| price.cached_input.or(price.cache_write).is_some())?;
        let saved =
            |own: Option<f64>, tokens| (price.input - own.unwrap_or(price.input)) * tokens as f64;
        Some((saved(price.cached_input, read) + saved(price.cache_write, written)) / 1e6)
    }

    /// At the full price.
    pub fn cost(&self, input_tokens: u64, output_tokens: u64) -> Option<f64> {
        let Price { input, output, .. } = self.price?;
        Some((input * input_tokens as f64 + output * output_tokens as f64) / 1e6)
    }
}
