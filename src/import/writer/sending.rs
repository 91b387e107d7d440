//! Sends the calls that a model wrote, under the write guard.
//!
//! Nobody has read these calls yet. So a write is sent only where the project both allows it and
//! says that the data is disposable, which is stricter than for a case that the user has accepted.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::checked::template::render_value;
use crate::error::Outage;
use crate::host::Capabilities;
use crate::host::approval::Confirmation;
use crate::import::drafts::is_reference;
use crate::json::Object;
use crate::mcp::{Catalog, Tool, ToolResult};
use crate::project::{Config, ServerSpec};
use crate::server::{Lease, Servers};
use crate::text::{brief, states_error, suggest};

const MOST_CALLS_A_CASE: usize = 6;

#[derive(Deserialize)]
pub struct WrittenCall {
    pub tool: String,
    #[serde(default, alias = "arguments")]
    pub args: Object,
}

/// A call that was sent, or that the guard held back.
pub struct Step {
    pub tool: Arc<Tool>,
    pub only_reads: bool,
    /// The arguments that the model spelled out. Each reference to an earlier result is null.
    pub literal_args: Value,
    /// Absent if the call was held back.
    pub result: Option<ToolResult>,
}

#[derive(Default)]
pub struct Tried {
    pub steps: Vec<Step>,
    /// Why the call after these steps could not be made.
    pub refusal: Option<String>,
}

impl Tried {
    fn refused(why: String) -> Self {
        Self {
            steps: Vec::new(),
            refusal: Some(why),
        }
    }
}

pub struct Sender<'a> {
    pub servers: &'a Servers,
    pub config: &'a Config,
    pub catalog: &'a Catalog,
}

impl Sender<'_> {
    fn spec(&self, tool: &Tool) -> &ServerSpec {
        &self.config.servers[&tool.server]
    }

    pub fn only_reads(&self, tool: &Tool) -> bool {
        self.spec(tool).only_reads(tool)
    }

    fn may_send(&self, tool: &Tool) -> bool {
        let spec = self.spec(tool);
        let may_write = spec.may_write(tool) && spec.is_disposable();
        spec.stub(tool).is_none() && (spec.only_reads(tool) || may_write)
    }

    /// One call, which is refused unless its tool only reads.
    pub async fn read(&self, call: &WrittenCall) -> Result<Tried, Outage> {
        match self.catalog.find(&call.tool) {
            Some(tool) if !self.only_reads(tool) => {
                Ok(Tried::refused("it is not read-only".into()))
            }
            _ => self.try_calls(std::slice::from_ref(call)).await,
        }
    }

    /// Makes the calls in order, on clean data, and stops at the first that fails.
    pub async fn try_calls(&self, calls: &[WrittenCall]) -> Result<Tried, Outage> {
        if calls.len() > MOST_CALLS_A_CASE {
            return Ok(Tried::refused(format!(
                "it is over the limit of {MOST_CALLS_A_CASE} calls"
            )));
        }
        let mut lease = self.servers.lease(Capabilities::default(), true).await?;
        let mut tried = Tried::default();
        for call in calls {
            match self.try_call(&mut lease, call, &tried.steps).await {
                Ok(step) => tried.steps.push(step),
                Err(why) => tried.refusal = Some(why),
            }
            if tried.refusal.is_some() || tried.steps.last().is_some_and(Step::failed) {
                break;
            }
        }
        lease.finish();
        Ok(tried)
    }

    async fn try_call(
        &self,
        lease: &mut Lease<'_>,
        call: &WrittenCall,
        earlier: &[Step],
    ) -> Result<Step, String> {
        let tool = self.catalog.find(&call.tool).ok_or_else(|| {
            let name = brief(&call.tool, 60);
            format!(
                "there is no tool `{name}`; {}",
                suggest(&name, self.catalog.ids())
            )
        })?;
        let written = Value::Object(call.args.clone());
        let args = map_references(&written, &|reference| look_up(reference, earlier))?;
        if let Some(fault) = tool.fault_in(&args, false) {
            return Err(format!(
                "its arguments break the schema of {}: {fault}",
                tool.id
            ));
        }
        let only_reads = self.only_reads(tool);
        let mut result = None;
        if self.may_send(tool) {
            // A tool that asks for confirmation may not be as harmless as it is marked.
            let reply = if only_reads {
                Confirmation::Declined
            } else {
                Confirmation::Accepted
            };
            let limit = self.spec(tool).timeout();
            let outcome = lease.call(tool, &args, reply, limit).await;
            let (answer, _) = outcome.map_err(|fault| fault.message(tool, limit).0)?;
            result = Some(answer);
        }
        let literal_args = map_references(&written, &|_| Ok(Value::Null))?;
        Ok(Step {
            tool: tool.clone(),
            only_reads,
            literal_args,
            result,
        })
    }
}

impl Step {
    /// Many servers report an error in words alone.
    pub fn failed(&self) -> bool {
        self.result
            .as_ref()
            .is_some_and(|result| result.is_error || states_error(&result.text()))
    }
}

/// The value of a reference such as `{{ results[0].id }}`, read as a case would read it.
fn look_up(reference: &str, earlier: &[Step]) -> Result<Value, String> {
    let results = earlier
        .iter()
        .map(|step| step.result.as_ref().map(ToolResult::value));
    let context = json!({"results": results.collect::<Vec<_>>()});
    match render_value(&reference.into(), &context) {
        Ok(value) if !value.is_null() => Ok(value),
        _ => Err(format!(
            "no earlier call that was sent has a value at {reference}"
        )),
    }
}

fn map_references(
    value: &Value,
    replace: &dyn Fn(&str) -> Result<Value, String>,
) -> Result<Value, String> {
    match value {
        Value::String(text) if is_reference(text) => replace(text),
        Value::Array(items) => items
            .iter()
            .map(|item| map_references(item, replace))
            .collect(),
        Value::Object(fields) => {
            let mut mapped = Object::new();
            for (key, item) in fields {
                mapped.insert(key.clone(), map_references(item, replace)?);
            }
            Ok(mapped.into())
        }
        other => Ok(other.clone()),
    }
}
