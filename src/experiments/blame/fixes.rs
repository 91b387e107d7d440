//! Changes tried on the failing cell itself, wherever the cause lies.

use super::evidence::{Evidence, Investigation, Source, hiding};
use super::rules;
use super::search::{Probed, minimal};
use crate::experiments::repairs::Repair;
use crate::experiments::verdict::{Blame, Fix, FixIn, Verdict};
use crate::host::{Change, Dimension};
use crate::lab::Lab;
use crate::mcp::excerpt::excerpts;
use crate::project::Patch;
use crate::stats::Certainty;
use crate::text::{list, slug, some_of, unique};
use crate::trial::grade::{Clue, FailureKind};

impl<L: Lab> Investigation<'_, L> {
    pub async fn fixes(&self, evidence: &mut Evidence) -> Vec<Fix> {
        let blame = rules::verdict(evidence);
        if evidence.leaked || evidence.stuck.is_some() || blame.unfinished {
            return Vec::new();
        }
        let mut fixes = self.cures(evidence).await;
        if let Some(tools) = evidence.refusal.as_ref().and_then(|refusal| refusal.tools.as_ref()) {
            fixes.extend(self.try_fix(hiding(tools.iter())).await);
        }
        if blame.reason.is_some() {
            return fixes;
        }
        for changes in self.swaps().into_iter().filter(|changes| changes.len() == 1) {
            fixes.extend(self.try_fix(changes).await);
        }
        let mut named = blame.causes.iter().flat_map(|cause| &cause.settings);
        // Where a setting is to blame, lifting it is the host's fix, and adding more would only cost.
        let no_setting = named.all(|named| named.dimension == Dimension::Model);
        if self.needs_a_way_round(&blame, no_setting)
            && fixes.iter().all(|fix| fix.place != FixIn::Server)
        {
            fixes.extend(self.way_round(no_setting).await.unwrap_or_else(|stuck| {
                self.untried.get_or_init(|| stuck);
                Vec::new()
            }));
        }
        // Between two tools that are alike, even a harmless setting can tip the model.
        if no_setting || self.also_in_the_way().is_none() {
            fixes.extend(self.hide_look_alike(&mut evidence.notes).await);
        }
        if no_setting && let Ok(Some(paragraphs)) = self.helpful_paragraphs().await {
            fixes.extend(self.try_fix(paragraphs).await);
        }
        evidence
            .notes
            .extend(self.untried.get().map(|why| format!("not every fix could be tried: {why}")));
        let changes = unique(fixes.iter().map(|fix| fix.changes.clone()));
        changes
            .iter()
            .filter_map(|changes| fixes.iter().find(|fix| fix.changes == *changes).cloned())
            .collect()
    }

    /// A fix from the trials that showed it to work.
    fn fix(&self, changes: Vec<Change>) -> Fix {
        let (lab, setup) = (self.prober.lab, self.host().with(&changes));
        let sample = self.prober.arm(&setup);
        let needs = match &changes[..] {
            [Change::Lift(limit)] if limit.value.is_number() => {
                lab.smallest_limit(&setup, limit, &sample.passes)
            }
            _ => None,
        };
        let in_server = changes.iter().any(Change::is_definition);
        let edited = in_server.then(|| (self.definitions(), lab.definitions(&setup)));
        let patch = edited.as_ref().map(|(before, after)| Patch::between(before, after));
        let tool = changes
            .iter()
            .find_map(Change::edit)
            .map(|edit| edit.tool.as_deref().unwrap_or("instructions"));
        Fix {
            place: if in_server { FixIn::Server } else { FixIn::Host },
            change: some_of(&changes.iter().map(Change::text).collect::<Vec<_>>(), 12),
            tally: sample.tally(),
            tokens_a_trial: sample.usage.tokens_a_trial().round(),
            cost_a_trial: sample.usage.cost.map(|cost| cost / f64::from(sample.trials().max(1))),
            needs,
            patch: patch.as_ref().and_then(|patch| patch.to_toml().ok()),
            diff: edited.map(|(before, after)| excerpts(&before, &after)).unwrap_or_default(),
            unsaved: patch
                .zip(tool)
                .map(|(patch, tool)| Patch { name: format!("{}-edit", slug(tool, 5)), ..patch }),
            changes,
            ..Fix::default()
        }
    }

    /// `changes` as a fix, if the cell passes with them.
    async fn try_fix(&self, changes: Vec<Change>) -> Option<Fix> {
        let setup = self.host().with(&changes);
        let works = self.tries(&setup).await
            && self.prober.passes(&setup, Certainty::FIRM).await.unwrap_or(false);
        works.then(|| self.fix(changes))
    }

    /// A repair is offered whole, with whatever else the cell needs.
    async fn try_repair(&self, repair: &Repair, beside: &[Change]) -> Option<Fix> {
        let fix = self.try_fix([&self.attempt(repair.clone()).edits, beside].concat()).await?;
        let change = list(
            [repair.purpose.clone()].into_iter().chain(beside.iter().map(Change::text)),
            "and",
        );
        Some(Fix {
            change,
            review: repair.review.clone(),
            unsaved: Some(repair.patch.clone()),
            ..fix
        })
    }

    /// Lifting the causes.
    async fn cures(&self, evidence: &Evidence) -> Vec<Fix> {
        let mut fixes = Vec::new();
        for cure in rules::blamed(evidence).iter().take(1).flat_map(|cause| cause.cures()) {
            let (edits, beside): (Vec<_>, Vec<_>) =
                cure.iter().cloned().partition(|change| change.edit().is_some());
            let loses_a_tool =
                edits.iter().filter_map(Change::edit).any(|edit| edit.removes_a_tool());
            // What no tap can undo was never lifted on the program itself.
            if loses_a_tool
                || self.host().with(&cure) == *self.host()
                || cure.iter().any(Change::lifts_intended)
                || !self.reaches_the_rate(&self.host().with(&cure))
            {
                continue;
            }
            fixes.extend(match &evidence.source {
                Source::Repair(repair) if !edits.is_empty() => {
                    self.try_repair(repair, &beside).await.or_else(|| Some(self.fix(cure)))
                }
                // The patch has nothing to spare.
                Source::Patch { name, edits: all, .. } if *all == edits.len() && *all > 0 => {
                    self.try_fix([&[Change::Patch(name.clone())], &beside[..]].concat()).await
                }
                Source::Crowding { passes_with, .. } => Some(Fix {
                    change: format!("show no more than about {passes_with} tools"),
                    ..self.fix(cure)
                }),
                _ => Some(self.fix(cure)),
            });
        }
        fixes
    }

    /// The server's author can change neither the model nor a host that is someone else's.
    fn needs_a_way_round(&self, blame: &Blame, model_alone: bool) -> bool {
        let beyond_words = self.cell.sample.typical().is_some_and(|failed| {
            failed.failure.kind == FailureKind::Blocked
                || failed.failure.clue == Some(Clue::BreaksProtocol)
        });
        blame.verdict == Verdict::Host
            && self.may_edit()
            && !beyond_words
            && (model_alone || !self.prober.planned.host.owned())
    }

    /// An edit that works, though the definition is not the cause.
    async fn way_round(&self, thorough: bool) -> Probed<Vec<Fix>> {
        let mut found = Evidence::default();
        if thorough {
            self.search_definitions(std::slice::from_ref(self.host()), &mut found).await?;
            return Ok(self.cures(&found).await);
        }
        for repair in self.repairs(self.host()).await {
            if let Some(fix) = self.try_repair(&repair, &[]).await {
                return Ok(vec![fix]);
            }
        }
        if self.also_in_the_way().is_none() {
            let (likeliest, _) = self.strippings(self.host(), &self.tools_involved(self.host()));
            self.try_attempts(self.host(), likeliest, &mut found).await?;
        }
        Ok(self.cures(&found).await)
    }

    async fn hide_look_alike(&self, notes: &mut Vec<String>) -> Option<Fix> {
        let Some((Clue::LookAlike(twin), failed)) = self.cell.sample.clue() else { return None };
        let fix = self.try_fix(hiding([twin].into_iter())).await?;
        let expected = failed.failure.tool.as_deref().unwrap_or_default();
        notes.push(format!(
            "the model takes {twin} for {expected}; their descriptions should tell them apart"
        ));
        Some(fix)
    }

    /// The fewest paragraphs of another host's prompt with which this cell passes.
    async fn helpful_paragraphs(&self) -> Probed<Option<Vec<Change>>> {
        let host = self.host();
        for other in &self.alternatives.hosts {
            let theirs =
                other.settings.iter().filter(|s| s.is_paragraph() && !host.settings.contains(s));
            let additions: Vec<_> = theirs.cloned().map(Change::Add).collect();
            let helps = async |added: &[Change], _| {
                self.prober.passes(&host.with(added), Certainty::SCREENING).await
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
        let view = self.prober.lab.view(self.host(), None);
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
