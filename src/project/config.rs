//! `hostsim.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Api, ModelSpec, ServerSpec};
use crate::checked::{Pattern, Share};
use crate::error::Mistake;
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
    /// A run with a real model stops at this cost. Default: 20, if no other limit is given.
    pub max_cost: Option<Amount>,
    /// A run with a real model stops at this many tokens. Default: 10 million, counting only
    /// models that have no price.
    pub max_tokens: Option<u64>,
    /// A run with a real model stops at this many trials.
    pub max_trials: Option<u64>,
}

/// An amount of money, in the currency of the models' prices.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        let is_amount = value.is_finite() && value >= 0.0;
        is_amount
            .then_some(Self(value))
            .ok_or("expected an amount; write it like 2.50")
    }
}

impl Default for Defaults {
    fn default() -> Self {
        Self {
            model: REHEARSAL.into(),
            trials: None,
            pass_rate: Share(0.8),
            detect: None,
            judge: None,
            max_cost: None,
            max_tokens: None,
            max_trials: None,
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
            return Ok(ModelSpec {
                name: spec.name.clone().or(Some(name.into())),
                ..spec.clone()
            });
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
        Ok(ModelSpec {
            api,
            name: Some(model.into()),
            ..ModelSpec::default()
        })
    }
}
