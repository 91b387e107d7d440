//! Whether the other tools are in the way: one of them, or the sheer number.

use std::sync::Arc;

use super::definitions::as_changes;
use super::{Evidence, Investigation, Source, hiding};
use crate::experiments::blame::search::{Probed, boundary};
use crate::host::Setup;
use crate::lab::Lab;
use crate::mcp::Tool;
use crate::mcp::edit::Edit;
use crate::stats::Certainty;
use crate::text::unique;
use crate::trial::grade::Clue;

/// No fewer tools than this are a crowd.
const FEW: usize = 4;

impl<L: Lab> Investigation<'_, L> {
    /// The tool that the model calls by mistake, if it does right once that one is hidden.
    pub(super) async fn twin(&self) -> Probed<Option<Arc<Tool>>> {
        let sample = &self.cell.sample;
        let Some((Clue::LookAlike(twin), _)) = sample.clue() else { return Ok(None) };
        let without = self.host().with(&hiding([twin].into_iter()));
        let reads = !self.prober.lab.traits(&self.host().model).is_rehearsal;
        let draws = reads && sample.forbidden == 0 && self.screens(&without).await?;
        Ok(self.definitions().find(twin).filter(|_| draws).cloned())
    }

    /// The twin as a whole, unless some edit tells the two apart.
    pub(super) async fn search_twin(&self, twin: &Tool, evidence: &mut Evidence) -> Probed<()> {
        self.confirm_removal(twin, evidence).await?;
        self.search_definitions(&self.bases(), evidence).await?;
        if matches!(evidence.source, Source::Host) {
            self.search_tool(twin, evidence).await?;
        }
        Ok(())
    }

    pub(super) async fn search_other_tools(&self, evidence: &mut Evidence) -> Probed<()> {
        let (host, prober, catalog) = (self.host(), &self.prober, self.definitions());
        let case = &prober.planned.case;
        let expected = |id: &str| {
            case.expected()
                .iter()
                .flat_map(|call| call.tool.iter())
                .any(|name| catalog.find(name).is_some_and(|tool| tool.id == id))
        };
        // With no tool to call, or none that is forbidden, a case would pass for the wrong reason.
        // The rehearsal is never distracted.
        if prober.lab.traits(&host.model).is_rehearsal
            || case.expected().is_empty()
            || self.cell.sample.forbidden > 0
        {
            return Ok(());
        }
        let hides = |setup: &Setup, id: &str| {
            setup.settings.iter().any(|s| s.is_hidden_tool() && s.item == id)
        };
        let others: Vec<String> =
            catalog.ids().filter(|id| !expected(id) && !hides(host, id)).map(Into::into).collect();
        // Another host's list may keep a tool that the case needs, and does not name.
        let theirs = self
            .alternatives
            .hosts
            .iter()
            .map(|other| others.iter().filter(|id| hides(other, id)).cloned().collect());
        for spare in unique([others.clone()].into_iter().chain(theirs))
            .iter()
            .filter(|spare| !spare.is_empty())
        {
            let showing = |shown: &[String]| {
                host.with(&hiding(spare.iter().filter(|id| !shown.contains(id))))
            };
            if !self.screens(&showing(&[])).await? {
                continue;
            }
            let fails = async |shown: &[String]| {
                Ok(!prober.is_healthy(&showing(shown), Certainty::SCREENING).await?)
            };
            let mistaken = self.tools_involved(host).into_iter().find(|id| spare.contains(id));
            let crowd = match &mistaken {
                Some(id) if fails(std::slice::from_ref(id)).await? => 0,
                _ => boundary(spare.len(), async |count| fails(&spare[..count]).await).await?,
            };
            let last =
                mistaken.filter(|_| crowd == 0).unwrap_or_else(|| spare[crowd.max(1) - 1].clone());
            if crowd >= FEW && !fails(std::slice::from_ref(&last)).await? {
                // Some way below the edge, where it passes for sure.
                let hidden = hiding(spare[(crowd - 1) * 3 / 4..].iter());
                let shown = catalog.ids().filter(|id| !hides(host, id)).count();
                evidence.source = Source::Crowding { shown, passes_with: shown - hidden.len() };
                evidence.causes.extend(prober.confirm_group(host, &hidden).await?);
            } else if self.may_edit() {
                if let Some(tool) = catalog.find(&last) {
                    self.search_tool(tool, evidence).await?;
                }
                if evidence.causes.is_empty() {
                    let tools = spare.iter().filter_map(|id| catalog.find(id));
                    let removals = as_changes(tools.map(|tool| Edit::removing(tool)));
                    evidence.causes =
                        self.explain_by(&host.with(&removals)).await?.unwrap_or_default();
                }
            }
            break;
        }
        Ok(())
    }
}
