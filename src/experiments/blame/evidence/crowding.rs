//! Whether the other tools are in the way: one of them, or the sheer number.

use std::sync::Arc;

use super::{Evidence, Investigation, Source, hiding};
use crate::experiments::blame::search::{Probed, boundary};
use crate::host::{Change, Setup};
use crate::lab::Lab;
use crate::mcp::edit::Edit;
use crate::stats::Certainty;
use crate::text::unique;

/// No fewer tools than this are a crowd.
const FEW: usize = 4;

impl<L: Lab> Investigation<'_, L> {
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
        if !prober.lab.traits(&host.model).is_opinion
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
                Ok(!prober.is_healthy(&showing(shown), Certainty::HUNCH).await?)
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
            } else if self.may_edit() && !self.search_tool(&last, evidence).await? {
                let removals = spare
                    .iter()
                    .filter_map(|id| catalog.find(id))
                    .map(|tool| Change::Edit(Edit::removing(tool)));
                let removals: Vec<_> = removals.collect();
                let likeliest =
                    catalog.find(&last).map(Arc::as_ref).map(Edit::removing).map(Change::Edit);
                let alone = host.with(&likeliest);
                let without =
                    if self.screens(&alone).await? { alone } else { host.with(&removals) };
                evidence.causes = self.explain_by(&without).await?.unwrap_or_default();
            }
            break;
        }
        Ok(())
    }
}
