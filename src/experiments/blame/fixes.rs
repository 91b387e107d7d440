//! Changes tried on the failing cell itself, wherever the cause lies.

use std::sync::Arc;

use super::evidence::{Evidence, Investigation, hiding};
use super::rules;
use super::search::{Probed, Stuck, minimal};
use crate::experiments::verdict::{Blame, Fix, FixIn, Verdict};
use crate::host::{Change, Dimension, Setting};
use crate::lab::{Lab, Sample};
use crate::stats::Certainty;
use crate::text::{list, unique};
use crate::trial::grade::Clue;

impl<L: Lab> Investigation<'_, L> {
    /// A fix from the trials that showed it to work.
    fn fix(&self, changes: Vec<Change>, sample: &Sample) -> Fix {
        let needs = match &changes[..] {
            [Change::Lift(limit)] if limit.value.is_number() => {
                self.prober.lab.smallest_limit(&self.host().with(&changes), limit, &sample.passes)
            }
            _ => None,
        };
        Fix {
            place: if changes.iter().any(Change::is_patch) { FixIn::Server } else { FixIn::Host },
            change: list(changes.iter().map(Change::text), "and"),
            tally: sample.tally(),
            tokens_a_trial: sample.usage.tokens_a_trial().round(),
            cost_a_trial: sample.usage.cost.map(|cost| cost / f64::from(sample.trials().max(1))),
            needs,
            changes,
        }
    }

    /// Adds `changes` as a fix if the cell passes with them.
    async fn try_fix(&mut self, changes: Vec<Change>, blame: &mut Blame) -> bool {
        let setup = self.host().with(&changes);
        let works = self.tries(&setup).await;
        if works && !blame.fixes.iter().any(|fix| fix.changes == changes) {
            blame.fixes.push(self.fix(changes, &self.prober.arm(&setup)));
        }
        works
    }

    pub async fn add_fixes(&mut self, evidence: &Evidence, blame: &mut Blame) {
        if blame.verdict == Verdict::Inconclusive && (evidence.leaked || evidence.stuck.is_some())
            || blame.unfinished
        {
            return;
        }
        if let Some(first) =
            rules::blamed(evidence).first().filter(|_| evidence.partly_cured.is_none())
        {
            for member in &first.members {
                let changes = [std::slice::from_ref(member), &first.others].concat();
                let seen = self.prober.arm(&self.host().with(&first.others).with([member]));
                // What no tap can undo was never lifted on the program itself.
                let tried = self.host().with([member]) != *self.host();
                let allowed = tried && !changes.iter().any(Change::lifts_intended);
                blame.fixes.extend(allowed.then(|| self.fix(changes, &seen)));
            }
        }
        if let Some(tools) = evidence.refusal.as_ref().and_then(|refusal| refusal.tools.as_ref()) {
            self.try_fix(hiding(tools.iter()), blame).await;
        }
        if blame.reason.is_some() {
            return;
        }
        for changes in self.swaps().into_iter().filter(|changes| changes.len() == 1) {
            self.try_fix(changes, blame).await;
        }
        let mut named = blame.causes.iter().flat_map(|cause| &cause.settings);
        // Where a setting is to blame, lifting it is the host's fix, and adding more would only cost.
        if named.all(|named| named.dimension == Dimension::Model) {
            self.hide_look_alike(blame).await;
            if let Ok(Some(paragraphs)) = self.helpful_paragraphs().await {
                self.try_fix(paragraphs, blame).await;
            }
        }
        if let Some(Stuck { why, .. }) = self.untried.take() {
            blame.notes.push(format!("not every fix could be tried: {why}"));
        }
    }

    async fn hide_look_alike(&mut self, blame: &mut Blame) {
        let Some((Clue::LookAlike(twin), failed)) = self.cell.sample.clue() else { return };
        let hide = Change::Add(Arc::new(Setting::hidden_tool(twin)));
        if self.try_fix(vec![hide], blame).await {
            let expected = failed.failure.tool.as_deref().unwrap_or_default();
            blame.notes.push(format!(
                "the model takes {twin} for {expected}; their descriptions should tell them apart"
            ));
        }
    }

    /// The fewest paragraphs of another host's prompt with which this cell passes.
    async fn helpful_paragraphs(&self) -> Probed<Option<Vec<Change>>> {
        let host = self.host();
        for other in &self.alternatives.hosts {
            let theirs =
                other.settings.iter().filter(|s| s.is_paragraph() && !host.settings.contains(s));
            let additions: Vec<_> = theirs.cloned().map(Change::Add).collect();
            let helps = async |added: &[Change], _| {
                self.prober.passes(&host.with(added), Certainty::HUNCH).await
            };
            if !additions.is_empty() && helps(&additions, false).await? {
                return minimal(&additions, 3, helps).await;
            }
        }
        Ok(None)
    }

    /// What would still stop the case once the server is mended.
    pub fn also_in_the_way(&self) -> Option<String> {
        let (behaviour, catalog) = (self.host().behaviour(), self.prober.lab.catalog());
        let view = behaviour.view(catalog);
        let obstacles = self.prober.planned.case.expected().iter().filter_map(|call| {
            let tool = catalog.find(call.tool.first()?)?;
            let args = serde_json::Value::Object(call.args.clone());
            let action = behaviour.approval.decide(tool, &args).action;
            match call.tool.iter().any(|name| view.showing(name).is_some()) {
                false => Some(format!("hides {}", tool.id)),
                true => (!behaviour
                    .approval
                    .pass(action, (tool, &args), &mut Default::default())
                    .allowed)
                    .then(|| format!("blocks {}", tool.id)),
            }
        });
        let obstacles = unique(obstacles);
        (!obstacles.is_empty()).then(|| {
            format!("the host {} also {}", self.prober.planned.host.name, list(obstacles, "and"))
        })
    }
}
