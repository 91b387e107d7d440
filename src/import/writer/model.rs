//! The model that drafts cases, and what it may spend.

use std::cell::Cell;

use serde_json::Value;

use crate::error::{Mistake, Outage};
use crate::json::object_in;
use crate::lab::{Budget, Limit, Spend};
use crate::model::{Endpoint, Stop};
use crate::project::secrets::Secrets;
use crate::project::{Defaults, ModelSpec};
use crate::text::brief;
use crate::trial::trace::Usage;

pub struct WriterModel {
    pub name: String,
    endpoint: Endpoint,
    /// The same as for a run of trials.
    limits: Vec<Limit>,
    spent: Cell<Spend>,
}

impl WriterModel {
    /// Contacts nobody.
    pub fn new(
        name: &str,
        spec: &ModelSpec,
        defaults: &Defaults,
        secrets: &Secrets,
    ) -> Result<Self, Mistake> {
        if spec.traits().is_rehearsal {
            return Err(Mistake(format!(
                "{name} only plays cases that are already written; give --writer a real model"
            )));
        }
        let endpoint = Endpoint::new(name, spec, secrets)?;
        let limits = Budget::default().limits(defaults, true);
        Ok(Self {
            name: name.to_owned(),
            endpoint,
            limits,
            spent: Cell::default(),
        })
    }

    pub fn spent(&self) -> Usage {
        self.spent.get().usage
    }

    /// The list under `key` in the model's reply. The inner error says why the reply has none.
    pub(super) async fn ask_for(
        &self,
        key: &str,
        instructions: &str,
        record: &Value,
    ) -> Result<Result<Vec<Value>, String>, Outage> {
        let mut spent = self.spent.get();
        let is_reached = |limit: &&Limit| spent.in_terms_of(limit.measure) >= limit.amount;
        if let Some(limit) = self.limits.iter().find(is_reached) {
            return Err(Outage(format!(
                "it reached the limit of {}. To raise that, set max_cost or max_tokens under \
                 [defaults] in hostsim.toml",
                limit.measure.describe(limit.amount)
            )));
        }
        let reply = self
            .endpoint
            .ask(instructions, &record.to_string(), &[])
            .await;
        let reply = reply.map_err(|fault| Outage::from(fault.message()))?;
        spent.add(Usage::of(&reply, &self.endpoint.spec), false);
        self.spent.set(spent);
        Ok(
            match object_in(&reply.text)
                .as_ref()
                .and_then(|object| object[key].as_array())
            {
                Some(items) => Ok(items.clone()),
                None if reply.stop == Stop::CutOff => {
                    Err("the reply was cut off at the model's max_tokens".into())
                }
                None => Err(format!(
                    "the reply is not a JSON object with a list of `{key}`: {}",
                    brief(&reply.text, 80)
                )),
            },
        )
    }
}
