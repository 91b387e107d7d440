//! Which tool makes an API refuse the whole list.

use std::sync::Arc;

use super::bisect::minimal;
use super::convict::definition_of;
use super::inquiry::Inquiry;
use super::probe::Probed;
use crate::experiments::verdict::{Blame, Cause, Confidence, Proof, Verdict};
use crate::host::{Change, Dimension, Setting, Setup};
use crate::lab::Lab;
use crate::text::some_of;
use crate::trial::grade::FailureKind;

/// Beyond these, the API objects to the list as a whole, such as to its length.
const MOST_CULPRITS: usize = 8;
const MOST_JOINT: usize = 2;

fn hiding<'a>(tools: impl Iterator<Item = &'a String>) -> Vec<Change> {
    tools.map(|id| Change::Add(Arc::new(Setting::hidden_tool(id)))).collect()
}

impl<L: Lab> Inquiry<'_, L> {
    pub async fn narrow_rejection(&self, mut blame: Blame) -> Probed<Blame> {
        let Some(tools) = self.culprits().await? else {
            return Ok(blame.noting(
                "no few tools explain the refusal: there may be too many, or the API takes none"
                    .to_owned(),
            ));
        };
        if let Some(cause) = blame.causes.first_mut() {
            cause.tools.clone_from(&tools);
            blame.notes.push(format!("the API refuses {}", some_of(&tools, 4)));
        } else if self.is_rejected(&self.reference()).await? {
            let without = self.prober.arm(&self.host().with(&hiding(tools.iter())));
            let cause = Cause {
                party: Verdict::ToolDefinition,
                settings: Vec::new(),
                text: format!("{}, which the model's API refuses", definition_of(&tools)),
                tools: tools.clone(),
                with: None,
                without: None,
                proof: Proof {
                    failing: self.cell.sample.typical().map(|failed| failed.trial),
                    passing: without.good_example(),
                },
            };
            blame = Blame::new(Verdict::ToolDefinition, Some(Confidence::Confirmed), vec![cause]);
        }
        self.try_fix(hiding(tools.iter()), &mut blame).await;
        Ok(blame)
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
