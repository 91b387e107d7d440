//! The `loop` dimension: how the host runs the exchange between the model and the servers.

use std::num::NonZeroU32;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::HostEra;
use super::arguments::{self, CallScope};
use crate::checked::Seconds;
use crate::checked::expression::Expression;
use crate::error::Mistake;
use crate::mcp::Tool;

/// The reference's limit on model requests in one trial.
const GENEROUS_STEPS: NonZeroU32 = NonZeroU32::new(30).unwrap();

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pacing {
    /// Model requests in one trial.
    pub steps: NonZeroU32,
    /// Give up on a call after this many seconds, and tell the model.
    pub tool_timeout_s: Option<Seconds>,
    /// Whether one connection serves the whole trial, or each call gets its own.
    pub session: Session,
    /// Check arguments against the schema, and refuse a call that breaks it.
    pub validate_arguments: bool,
    /// Send objects and arrays among the arguments as JSON strings.
    pub stringify_arguments: bool,
    /// Expressions over `tool`, `args` and `schema`, each giving the arguments that are sent.
    pub arguments: Vec<Expression<CallScope>>,
    /// Declare the roots capability, with no roots.
    pub roots: bool,
    /// Which eras of MCP it speaks.
    pub era: HostEra,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Session {
    PerTrial,
    PerCall,
}

impl Default for Pacing {
    fn default() -> Self {
        Self {
            steps: GENEROUS_STEPS,
            tool_timeout_s: None,
            session: Session::PerTrial,
            validate_arguments: false,
            stringify_arguments: false,
            arguments: Vec::new(),
            roots: false,
            era: HostEra::Both,
        }
    }
}

impl Pacing {
    pub fn timeout(&self) -> Option<Duration> {
        self.tool_timeout_s.map(Seconds::duration)
    }

    /// These settings, less what cannot have touched a trial that wanted `steps` requests and
    /// sent `calls` calls. A key that is not named here stays, and so stays a suspect.
    pub fn in_effect(&self, steps: u64, calls: usize) -> Self {
        let steps = u64::from(self.steps.get()).min(steps) as u32;
        let mut effective = self.clone();
        effective.steps = NonZeroU32::new(steps).unwrap_or(NonZeroU32::MIN);
        if calls < 2 {
            effective.session = Session::PerTrial;
        }
        effective.roots &= calls > 0;
        // These act at the call hook, which is replayed call by call.
        effective.tool_timeout_s = None;
        effective.validate_arguments = false;
        effective.stringify_arguments = false;
        effective.arguments.clear();
        effective
    }

    pub(super) fn refuses(&self, tool: &Tool, args: &Value) -> Option<String> {
        self.validate_arguments
            .then(|| tool.fault_in(args, false))
            .flatten()
    }

    pub(super) fn encode(&self, tool: &Tool, args: Value) -> Result<Value, Mistake> {
        let mut args = arguments::rewrite(&self.arguments, tool, args)?;
        let values = args
            .as_object_mut()
            .into_iter()
            .flat_map(|map| map.values_mut());
        for value in values.filter(|v| self.stringify_arguments && (v.is_object() || v.is_array()))
        {
            *value = Value::String(value.to_string());
        }
        Ok(args)
    }
}
