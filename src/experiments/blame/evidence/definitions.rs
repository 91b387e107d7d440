//! Looking for a definition that passes: one with less in it, or with what was missing.

use std::sync::Arc;

use super::{Evidence, Investigation, Source};
use crate::experiments::blame::search::{Probed, halves};
use crate::experiments::repairs::{self, Complaint, Repair, Written, from_the_question};
use crate::host::{Change, Setup};
use crate::lab::Lab;
use crate::mcp::edit::{self, Edit};
use crate::mcp::{Catalog, Tool, schema};
use crate::project::Patch;
use crate::stats::{Certainty, Tally};
use crate::text::unique;
use crate::trial::grade::{Clue, FailureKind};
use crate::trial::trace::{Event, Trace};

/// The parts that are removed by themselves, when neither all nor any half will do.
const MOST_SINGLES: usize = 4;

/// Edits to try together.
#[derive(Clone)]
pub struct Attempt {
    pub edits: Vec<Change>,
    pub source: Source,
}

pub(super) fn as_changes(edits: impl IntoIterator<Item = Arc<Edit>>) -> Vec<Change> {
    edits.into_iter().map(Change::Edit).collect()
}

/// What `patch` does to `base`, part by part.
pub fn split(patch: &Patch, base: &Catalog) -> Vec<Change> {
    as_changes(edit::between(base, &Patch::apply_all([patch], base.clone())))
}

impl<L: Lab> Investigation<'_, L> {
    /// A held-out case must stay unseen by whatever writes a fix.
    pub fn may_edit(&self) -> bool {
        self.alternatives.edits && !self.prober.planned.case.holdout
    }

    /// Fills in the causes, if some definition passes where `bases` fail.
    pub async fn search_definitions(&self, bases: &[Setup], evidence: &mut Evidence) -> Probed<()> {
        for base in bases {
            let (less, parts) = self.strippings(base, &self.tools_involved(base));
            let more: Vec<_> =
                self.repairs(base).await.into_iter().map(|repair| self.attempt(repair)).collect();
            // Where a value is shown nowhere, showing less will not help.
            let attempts =
                if self.lacks_a_value(base) { [&more[..], &less] } else { [&less[..], &more] };
            // Beside a twin, some half of the harmless parts will tip the model by chance.
            if self.try_attempts(base, attempts.concat(), evidence).await?
                || self.twin().await?.is_none()
                    && self.try_attempts(base, subsets(&parts).collect(), evidence).await?
            {
                return Ok(());
            }
            if let Some(seen) = &mut evidence.unexplained {
                let tried = std::iter::once(stripping(parts)).chain(more);
                seen.edited = tried.filter_map(|attempt| self.showing_of(base, attempt)).collect();
            }
        }
        if let Some(repair) = self.written(evidence).await {
            self.try_attempts(self.host(), vec![self.attempt(repair)], evidence).await?;
        }
        Ok(())
    }

    /// What an attempt is called and how it did, if it was run.
    fn showing_of(&self, base: &Setup, attempt: Attempt) -> Option<(String, Tally)> {
        let tally = self.prober.arm(&base.with(&attempt.edits)).tally();
        let purpose = match attempt.source {
            Source::Repair(repair) => repair.purpose,
            _ => "strip the definitions to names and types".into(),
        };
        (!attempt.edits.is_empty() && tally.trials > 0).then_some((purpose, tally))
    }

    /// Settled ahead of the tool's parts, since it still stands if the trials run out among them.
    pub(super) async fn confirm_removal(&self, tool: &Tool, evidence: &mut Evidence) -> Probed<()> {
        let (host, removal) = (self.host(), [Change::Edit(Edit::removing(tool))]);
        if self.prober.is_healthy(&host.with(&removal), Certainty::SCREENING).await? {
            evidence.causes = Vec::from_iter(self.prober.confirm_group(host, &removal).await?);
        }
        Ok(())
    }

    /// Names a tool that the model is better off without, or else the part of it that does the harm.
    pub(super) async fn search_tool(&self, tool: &Tool, evidence: &mut Evidence) -> Probed<()> {
        let host = self.host();
        let (likeliest, parts) = self.strippings(host, std::slice::from_ref(&tool.id));
        if !self.try_attempts(host, likeliest, evidence).await? {
            self.confirm_removal(tool, evidence).await?;
            self.try_attempts(host, subsets(&parts).collect(), evidence).await?;
        }
        Ok(())
    }

    pub async fn try_attempts(
        &self,
        base: &Setup,
        attempts: Vec<Attempt>,
        evidence: &mut Evidence,
    ) -> Probed<bool> {
        for Attempt { edits, source } in
            attempts.into_iter().filter(|attempt| !attempt.edits.is_empty())
        {
            if let Some(causes) = self.explain_by(&base.with(&edits)).await? {
                (evidence.causes, evidence.source) = (causes, source);
                return Ok(true);
            }
            if *base == *self.host()
                && let Some(cause) = self.partial_cure(&edits, &edits).await?
            {
                (evidence.causes, evidence.source) = (vec![cause], source);
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn attempt(&self, repair: Repair) -> Attempt {
        Attempt {
            edits: split(&repair.patch, &self.definitions()),
            source: Source::Repair(repair.into()),
        }
    }

    /// What the cell's own trials are shown, before any host has touched it.
    pub fn definitions(&self) -> Arc<Catalog> {
        self.prober.lab.definitions(self.host())
    }

    pub async fn repairs(&self, base: &Setup) -> Vec<Repair> {
        let (lab, case) = (self.prober.lab, &self.prober.planned.case);
        let arm = self.prober.arm(base);
        let view = lab.view(base, arm.bad_example());
        let mut found =
            repairs::mechanical(lab, &self.alternatives.harvest, &view, case, &[]).await;
        if let Some(failed) = arm.typical()
            && failed.failure.kind == FailureKind::Arguments
            && !lab.traits(&base.model).is_rehearsal
            && let Some(Event::Call(call)) = self.failing_trace(base).events.get(failed.failure.at)
            && let Some(tool) = view.catalog.find(call.name())
        {
            found.extend(from_the_question::repairs(tool, case, &call.args));
        }
        found
    }

    async fn written(&self, evidence: &mut Evidence) -> Option<Repair> {
        let (model, failed) = self.alternatives.writer.as_ref().zip(self.cell.sample.typical())?;
        let complaint = Complaint {
            case: &self.prober.planned.case,
            trace: self.failing_trace(self.host()),
            what_went_wrong: Some(&failed.failure.sentence),
            parts_at_fault: Vec::new(),
        };
        evidence.notes.push(
            match repairs::write(self.prober.lab, &self.alternatives.harvest, model, complaint)
                .await
            {
                Ok(Written::Repair(Repair { refusal: Some(why), .. })) => {
                    format!("the patch that {model} wrote was not tried, as {why}")
                }
                Ok(Written::Repair(repair)) => return Some(repair),
                Ok(Written::Unusable(why)) => why,
                Err(why) => why.0,
            },
        );
        None
    }

    fn failing_trace(&self, setup: &Setup) -> Trace {
        let trial = self.prober.arm(setup).bad_example();
        self.prober.lab.traces(trial.as_slice()).pop().unwrap_or_default()
    }

    pub(super) fn lacks_a_value(&self, setup: &Setup) -> bool {
        self.prober.arm(setup).clue().is_some_and(|(clue, _)| matches!(clue, Clue::Unseen(_)))
    }

    /// Nearest the failure first: those wrongly called, the one missed, the others expected.
    pub fn tools_involved(&self, base: &Setup) -> Vec<String> {
        let (arm, catalog) = (self.prober.arm(base), self.definitions());
        let expected: Vec<_> =
            self.prober.planned.case.expected().iter().flat_map(|call| call.tool.iter()).collect();
        let trace = self.failing_trace(base);
        let called = trace.calls().map(|(_, call)| call.name());
        let wrong = called.filter(|name| !expected.iter().any(|tool| tool == name));
        let mistaken = arm.failures.iter().filter_map(|failed| match &failed.failure.clue {
            Some(Clue::LookAlike(twin)) => Some(twin.as_str()),
            _ => None,
        });
        let missed = arm.typical().and_then(|failed| failed.failure.tool.as_deref());
        let names =
            mistaken.chain(wrong).chain(missed).chain(expected.iter().map(|name| name.as_str()));
        unique(names.filter_map(|name| Some(catalog.find(name)?.id.clone())))
    }

    /// The few likeliest ways to show less, and every part that could go, nearest the failure first.
    pub fn strippings(&self, base: &Setup, tools: &[String]) -> (Vec<Attempt>, Vec<Change>) {
        let (catalog, case) = (self.definitions(), &self.prober.planned.case);
        // The rehearsal reads no description, and takes a value for a code by its constraints.
        let reads_wording = !self.prober.lab.traits(&base.model).is_rehearsal;
        let mut parts = Vec::new();
        for tool in tools.iter().filter_map(|name| catalog.find(name)).filter(|_| reads_wording) {
            let needed = |name: &str| case.calls_to(tool).any(|call| call.mentions(name));
            parts.extend(edit::removals(tool, needed));
        }
        parts.extend(catalog.servers.iter().flat_map(edit::removals_from_instructions));
        let expected: Vec<_> = case.expected().iter().flat_map(|call| &call.args).collect();
        let trace = self.failing_trace(base);
        let given = trace.calls().flat_map(|(_, call)| call.args.as_object()).flatten();
        let wrong: Vec<_> = given.filter(|argument| !expected.contains(argument)).collect();
        let holds = |edit: &Edit, arguments: &[(&String, &serde_json::Value)]| {
            arguments.iter().any(|(_, value)| edit.shows(value))
        };
        let is_near =
            |edit: &Edit| wrong.iter().any(|(name, _)| schema::place(&edit.pointer) == **name);
        parts.sort_by_key(|edit| (!holds(edit, &wrong), !is_near(edit)));
        let those = |keep: &dyn Fn(&Edit) -> bool| {
            as_changes(parts.iter().filter(|edit| keep(edit)).cloned())
        };
        // What the model may have copied; all but what shows the right values; all.
        let likeliest = [
            those(&|edit| holds(edit, &wrong)),
            those(&|edit| !holds(edit, &expected)),
            those(&|_| true),
        ];
        (unique(likeliest).into_iter().map(stripping).collect(), those(&|_| true))
    }
}

fn stripping(edits: Vec<Change>) -> Attempt {
    Attempt { edits, source: Source::Stripping }
}

/// For a case that needs one part while another harms.
fn subsets(parts: &[Change]) -> impl Iterator<Item = Attempt> {
    let singles = parts.chunks(1).take(MOST_SINGLES).map(<[_]>::to_vec);
    unique(halves(parts).into_iter().chain(singles)).into_iter().map(stripping)
}
