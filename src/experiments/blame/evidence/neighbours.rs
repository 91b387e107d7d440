//! ConfirmedCause a setup near the failing one that passes.

use super::Investigation;
use super::program::with_observed;
use crate::experiments::blame::search::ConfirmedCause;
use crate::experiments::blame::search::Probed;
use crate::host::{Change, Dimension, Setup};
use crate::lab::Lab;
use crate::stats::Certainty;
use crate::text::unique;

/// A longer prompt is not tried paragraph by paragraph, for the cost.
const MOST_PARAGRAPHS: usize = 12;

impl<L: Lab> Investigation<'_, L> {
    /// Tries neighbours from the nearest outward, until one leads to confirmed causes.
    pub(super) async fn search(
        &mut self,
        notes: &mut Vec<String>,
    ) -> Probed<Option<Vec<ConfirmedCause>>> {
        let (host, reference, prober) = (self.host(), self.reference(), &self.prober);
        if let Some(causes) = self.against(notes).await? {
            return Ok(Some(causes));
        }
        let active = prober.active(host).keeping(|setting| !self.holds_in_place(setting));
        let mut bases = vec![host];
        if reference != *host {
            let passes = prober.passes(&reference, Certainty::FIRM).await?;
            if passes && let Some(causes) = prober.explain(host, &reference, self.known).await? {
                return Ok(Some(causes));
            }
            // A setting did it, even if the search could not say which.
            if passes && prober.passes(&reference, Certainty::FIRM).await? {
                return Ok(None);
            }
            bases.push(&reference);
        }
        if let Some(causes) = self.beyond_the_taps(notes).await? {
            return Ok(Some(causes));
        }
        for neighbour in self.partial_resets(&active) {
            if prober.screens(&neighbour).await?
                && let Some(causes) = prober.explain(host, &neighbour, self.known).await?
            {
                return Ok(Some(causes));
            }
        }
        for changes in self.swaps() {
            for neighbour in bases.iter().map(|base| base.with(&changes)) {
                if !self.tries(&neighbour).await {
                    continue;
                }
                // A patch is not blamed while a model that was never heard might pass without it.
                if changes.iter().any(Change::is_patch)
                    && let Some(stuck) = self.untried.take()
                {
                    return Err(stuck);
                }
                if let Some(causes) = self.prober.explain(host, &neighbour, self.known).await? {
                    return Ok(Some(causes));
                }
            }
        }
        Ok(None)
    }

    /// Whether an alternative passes. One that cannot be run is noted, and does not end the search.
    pub async fn tries(&mut self, setup: &Setup) -> bool {
        self.prober.passes(setup, Certainty::FIRM).await.unwrap_or_else(|stuck| {
            // A case that the rehearsal cannot play with this change is no fix, and no doubt.
            if self.prober.arm(setup).skipped.is_none() {
                self.untried.get_or_insert(stuck);
            }
            false
        })
    }

    async fn against(&self, notes: &mut Vec<String>) -> Probed<Option<Vec<ConfirmedCause>>> {
        let (host, prober) = (self.host(), &self.prober);
        let Some((name, other)) = self.alternatives.against.as_ref() else { return Ok(None) };
        let comparable = !other.model.is_empty()
            && prober.lab.traits(&other.model) == prober.lab.traits(&host.model);
        let model = if comparable { &other.model } else { &host.model };
        let other = Setup { model: model.clone(), ..other.clone() };
        if other == *host {
            return Ok(None);
        }
        if !prober.passes(&other, Certainty::FIRM).await? {
            notes.push(format!("it fails on {name} too"));
            return Ok(None);
        }
        let other = with_observed(other.clone(), &prober.arm(&other));
        // What this host has and the other lacks is a plainer answer than the reverse.
        let shared = host.keeping(|setting| {
            other.settings.iter().any(|theirs| **theirs == *setting) || self.holds_in_place(setting)
        });
        for neighbour in
            unique([shared.clone(), shared.with([&Change::Model(other.model.clone())]), other])
        {
            if neighbour != *host
                && prober.screens(&neighbour).await?
                && let Some(causes) = prober.explain(host, &neighbour, self.known).await?
            {
                return Ok(Some(causes));
            }
        }
        Ok(None)
    }

    /// For a case that needs something of the host's, which the reference lacks.
    fn partial_resets(&self, active: &Setup) -> Vec<Setup> {
        let (host, reference) = (self.host(), self.reference());
        let keeping = |keep: &dyn Fn(&crate::host::Setting) -> bool| {
            host.keeping(|s| keep(s) || self.holds_in_place(s))
        };
        let dimensions = unique(active.settings.iter().map(|setting| setting.dimension));
        let paragraphs: Vec<_> =
            active.settings.iter().filter(|setting| setting.is_paragraph()).collect();
        let mut resets = Vec::new();
        resets.extend(
            (!paragraphs.is_empty() && dimensions.len() > 1)
                .then(|| keeping(&|s| s.is_paragraph())),
        );
        if dimensions.len() > 1 {
            resets
                .extend(dimensions.iter().map(|&dimension| keeping(&|s| s.dimension != dimension)));
        }
        // One paragraph may help and another harm, and so may one hidden tool and another.
        if (2..=MOST_PARAGRAPHS).contains(&paragraphs.len()) {
            resets.extend(paragraphs.iter().map(|paragraph| keeping(&|s| s != paragraph.as_ref())));
        }
        let expected = |item: &String| {
            self.prober.planned.case.expected().iter().any(|call| call.tool.contains(item))
        };
        resets.push(keeping(&|s| s.dimension != Dimension::Tools || !expected(&s.item)));
        unique(resets.into_iter().filter(|setup| setup != host && *setup != reference))
    }

    /// Other models, then patches, then both.
    pub fn swaps(&self) -> Vec<Vec<Change>> {
        let (host, lab) = (self.host(), self.prober.lab);
        let comparable =
            |model: &&String| **model != host.model && lab.traits(model) == lab.traits(&host.model);
        let models: Vec<_> = self
            .alternatives
            .models
            .iter()
            .filter(comparable)
            .cloned()
            .map(Change::Model)
            .collect();
        let patches = self
            .alternatives
            .patches
            .iter()
            .map(|(name, _)| name)
            .filter(|name| !host.patches.contains(name));
        let patches: Vec<_> = patches.cloned().map(Change::Patch).collect();
        let both = models
            .iter()
            .flat_map(|model| patches.iter().map(|patch| vec![patch.clone(), model.clone()]));
        models.iter().chain(&patches).map(|change| vec![change.clone()]).chain(both).collect()
    }
}
