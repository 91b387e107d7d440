//! Finding a setup near the failing one that passes, among what the user has written down.

use super::definitions::split;
use super::program::with_observed;
use super::{Evidence, Investigation, Source};
use crate::experiments::blame::search::{ConfirmedCause, Probed, Stuck, halves};
use crate::host::{Change, Dimension, Setting, Setup};
use crate::lab::Lab;
use crate::stats::Certainty;
use crate::text::unique;

/// A longer prompt is tried in this many runs of paragraphs, and then in halves.
const MOST_PARAGRAPHS: usize = 12;

type Found = Option<Vec<ConfirmedCause>>;

impl<L: Lab> Investigation<'_, L> {
    /// Tries neighbours from the nearest outward, until one leads to confirmed causes.
    pub(super) async fn search_neighbours(&self, evidence: &mut Evidence) -> Probed<()> {
        let (host, reference) = (self.host(), self.reference());
        let mut found = self.against(&mut evidence.notes).await?;
        if found.is_none() && reference != *host {
            found = self.explain_by(&reference).await?;
            // A setting did it, even if the search could not say which.
            if found.is_none() && self.screens(&reference).await? {
                return Ok(());
            }
        }
        if found.is_none() {
            found = self.beyond_the_taps(&mut evidence.notes).await?;
        }
        if found.is_none() {
            found = self.first_to_explain(self.partial_resets()).await?;
        }
        match found {
            Some(causes) => evidence.causes = causes,
            None => self.search_swaps(&unique([host.clone(), reference]), evidence).await?,
        }
        Ok(())
    }

    async fn search_swaps(&self, bases: &[Setup], evidence: &mut Evidence) -> Probed<()> {
        let swaps = self.swaps();
        for changes in &swaps {
            for base in bases {
                if !self.tries(&base.with(changes)).await {
                    continue;
                }
                // A patch is not blamed while a model that was never heard might pass without it.
                if let Some(stuck) = self.untried.get().filter(|_| changes[0].is_definition()) {
                    return Err(stuck.clone());
                }
                let (parts, source) = self.in_parts(changes);
                let neighbours = unique([base.with(&parts), base.with(changes)]);
                if let Some(causes) = self.first_to_explain(neighbours).await? {
                    (evidence.causes, evidence.source) = (causes, source);
                    return Ok(());
                }
            }
        }
        for changes in swaps.iter().filter(|changes| matches!(changes[..], [Change::Patch(_)])) {
            let (parts, source) = self.in_parts(changes);
            // Its parts are worth trials of their own only once the patch has been seen to help.
            if self.prober.arm(&self.host().with(changes)).passed > 0
                && let Some(cause) = self.partial_cure(changes, &parts).await?
            {
                (evidence.causes, evidence.source) = (vec![cause], source);
                break;
            }
        }
        Ok(())
    }

    /// A patch as its edits, so that only the guilty one is named.
    fn in_parts(&self, changes: &[Change]) -> (Vec<Change>, Source) {
        let patch = self
            .alternatives
            .patches
            .iter()
            .find(|patch| changes[0] == Change::Patch(patch.name.clone()));
        let Some(patch) = patch else { return (changes.to_vec(), Source::Host) };
        let edits =
            if self.alternatives.edits { split(patch, &self.definitions()) } else { Vec::new() };
        let source = Source::Patch {
            name: patch.name.clone(),
            tools: patch.tools.keys().cloned().collect(),
            edits: edits.len(),
        };
        (if edits.is_empty() { changes.to_vec() } else { [&edits, &changes[1..]].concat() }, source)
    }

    /// A host that shows a value which the definition lacks is no excuse for the definition.
    pub(super) async fn search_other_hosts(&self, evidence: &mut Evidence) -> Probed<()> {
        if !self.lacks_a_value(&self.reference()) {
            let as_here =
                |other: &Setup| Setup { settings: other.settings.clone(), ..self.host().clone() };
            let others =
                self.alternatives.hosts.iter().filter(|other| other.program.is_none()).map(as_here);
            let others =
                others.filter(|other| !other.settings.iter().any(|setting| setting.intended));
            evidence.causes = self.first_to_explain(unique(others)).await?.unwrap_or_default();
        }
        Ok(())
    }

    async fn first_to_explain(&self, neighbours: Vec<Setup>) -> Probed<Found> {
        for neighbour in neighbours.iter().filter(|neighbour| *neighbour != self.host()) {
            if let Some(causes) = self.explain_by(neighbour).await? {
                return Ok(Some(causes));
            }
        }
        Ok(None)
    }

    /// The causes that lie between the cell and `neighbour`, if that passes.
    pub async fn explain_by(&self, neighbour: &Setup) -> Probed<Found> {
        match !self.prober.has_recovered(self.host()) && self.screens(neighbour).await? {
            true => self.prober.explain(self.host(), neighbour, self.known).await,
            false => Ok(None),
        }
    }

    /// A case that the rehearsal cannot play with some change does not pass with it.
    pub async fn screens(&self, setup: &Setup) -> Probed<bool> {
        match self.prober.screens(setup).await {
            Err(Stuck::Unplayable(_)) if *setup != self.reference() => Ok(false),
            other => other,
        }
    }

    /// Whether an alternative passes. One that cannot be run is noted, and does not end the search.
    pub async fn tries(&self, setup: &Setup) -> bool {
        self.screens(setup).await.unwrap_or_else(|stuck| {
            self.untried.get_or_init(|| stuck);
            false
        })
    }

    async fn against(&self, notes: &mut Vec<String>) -> Probed<Found> {
        let host = self.host();
        let Some((name, other)) = self.alternatives.against.as_ref() else { return Ok(None) };
        let comparable = !other.model.is_empty() && self.is_comparable(&other.model);
        let model = if comparable { &other.model } else { &host.model };
        let other = Setup { model: model.clone(), ..other.clone() };
        if other == *host {
            return Ok(None);
        }
        if !self.prober.is_healthy(&other, Certainty::FIRM).await? {
            notes.push(format!("it fails on {name} too"));
            return Ok(None);
        }
        let other = with_observed(other.clone(), &self.prober.arm(&other));
        // What this host has and the other lacks is a plainer answer than the reverse.
        let shared = host.keeping(|setting| {
            other.settings.iter().any(|theirs| **theirs == *setting) || self.holds_in_place(setting)
        });
        self.first_to_explain(unique([
            shared.clone(),
            shared.with([&Change::Model(other.model.clone())]),
            other,
        ]))
        .await
    }

    /// For a case that needs something of the host's, which the reference lacks.
    fn partial_resets(&self) -> Vec<Setup> {
        let (host, reference) = (self.host(), self.reference());
        let keeping =
            |keep: &dyn Fn(&Setting) -> bool| host.keeping(|s| keep(s) || self.holds_in_place(s));
        let active = self.prober.active(host).keeping(|setting| !self.holds_in_place(setting));
        let dimensions = unique(active.settings.iter().map(|setting| setting.dimension));
        let paragraphs: Vec<_> =
            active.settings.iter().filter(|setting| setting.is_paragraph()).collect();
        let mut resets = Vec::new();
        if dimensions.len() > 1 {
            resets.extend((!paragraphs.is_empty()).then(|| keeping(&|s| s.is_paragraph())));
            resets
                .extend(dimensions.iter().map(|&dimension| keeping(&|s| s.dimension != dimension)));
        }
        // One paragraph may help and another harm, and so may one hidden tool and another.
        let runs =
            paragraphs.chunks(paragraphs.len().div_ceil(MOST_PARAGRAPHS).max(1)).map(<[_]>::to_vec);
        let halves =
            if paragraphs.len() > MOST_PARAGRAPHS { halves(&paragraphs) } else { Vec::new() };
        resets.extend(
            halves
                .into_iter()
                .chain(runs)
                .map(|out| keeping(&|s| out.iter().all(|p| s != p.as_ref()))),
        );
        let expected = |item: &String| {
            self.prober.planned.case.expected().iter().any(|call| call.tool.contains(item))
        };
        resets.push(keeping(&|s| s.dimension != Dimension::Tools || !expected(&s.item)));
        unique(resets.into_iter().filter(|setup| *setup != reference))
    }

    /// A rehearsal and a real model are no second opinion on each other.
    fn is_comparable(&self, model: &str) -> bool {
        let is_opinion = |model| !self.prober.lab.traits(model).is_rehearsal;
        is_opinion(model) == is_opinion(&self.host().model)
    }

    /// Other models, then patches, then both.
    pub fn swaps(&self) -> Vec<Vec<Change>> {
        let host = self.host();
        let comparable = |model: &&String| **model != host.model && self.is_comparable(model);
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
            .map(|patch| &patch.name)
            .filter(|name| !host.patches.contains(name));
        let patches: Vec<_> = patches.cloned().map(Change::Patch).collect();
        let both = models
            .iter()
            .flat_map(|model| patches.iter().map(|patch| vec![patch.clone(), model.clone()]));
        models.iter().chain(&patches).map(|change| vec![change.clone()]).chain(both).collect()
    }
}
