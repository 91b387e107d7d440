//! Which tool makes an API refuse the whole list.

use std::sync::Arc;

use super::Investigation;
use crate::experiments::blame::search::Probed;
use crate::experiments::blame::search::minimal;
use crate::host::{Change, Dimension, Setting, Setup};
use crate::lab::Lab;
use crate::store::TrialId;
use crate::trial::grade::FailureKind;

/// Beyond these, the API objects to the list as a whole, such as to its length.
const MOST_CULPRITS: usize = 8;
const MOST_JOINT: usize = 2;

pub struct Refusal {
    /// Absent where no few tools explain it.
    pub tools: Option<Vec<String>>,
    /// No setting brings it about.
    pub on_reference: bool,
    /// A trial that passes with those tools hidden.
    pub without: Option<TrialId>,
}

pub fn hiding<'a>(tools: impl Iterator<Item = &'a String>) -> Vec<Change> {
    tools.map(|id| Change::Add(Arc::new(Setting::hidden_tool(id)))).collect()
}

impl<L: Lab> Investigation<'_, L> {
    pub(super) async fn narrow_refusal(&self, unexplained: bool) -> Probed<Refusal> {
        let tools = self.culprits().await?;
        let on_reference =
            tools.is_some() && unexplained && self.is_rejected(&self.reference()).await?;
        let without = self.prober.arm(&self.host().with(&hiding(tools.iter().flatten())));
        Ok(Refusal { tools, on_reference, without: without.good_example() })
    }

    /// A refusal comes before any sampling, so one trial tells.
    async fn is_rejected(&self, setup: &Setup) -> Probed<bool> {
        if self.prober.arm(setup).trials() == 0 {
            self.prober.fresh(setup, 1).await?;
        }
        Ok(self
            .prober
            .arm(setup)
            .failures
            .iter()
            .any(|failed| failed.failure.kind == FailureKind::Rejected))
    }

    async fn culprits(&self) -> Probed<Option<Vec<String>>> {
        let all: Vec<String> = self.prober.lab.catalog().ids().map(str::to_owned).collect();
        let rejected_showing = async |shown: &[String], _| {
            self.is_rejected(
                &self.host().with(&hiding(all.iter().filter(|id| !shown.contains(id)))),
            )
            .await
        };
        let (mut culprits, mut rest) = (Vec::new(), all.clone());
        // An API that refuses even the plainest tool takes none.
        let plainest =
            serde_json::json!([{"name": "noop", "description": "Does nothing.", "result": ""}]);
        let plainest =
            Change::Add(Arc::new(Setting::new(Dimension::Tools, "builtin", "noop", plainest)));
        if self
            .is_rejected(&self.reference().with(hiding(all.iter()).iter().chain([&plainest])))
            .await?
        {
            return Ok(None);
        }
        while rejected_showing(&rest, false).await? {
            let found = minimal(&rest, MOST_JOINT, rejected_showing).await?;
            let Some(found) = found.filter(|_| culprits.len() < MOST_CULPRITS) else {
                return Ok(None);
            };
            rest.retain(|id| !found.contains(id));
            culprits.extend(found);
        }
        Ok(Some(culprits))
    }
}
