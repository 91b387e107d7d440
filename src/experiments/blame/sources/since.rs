//! "It worked last week": a cell against its passing self in a stored run.

use std::sync::Arc;

use super::results::parts_of;
use crate::experiments::blame::Alternatives;
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Hypothesis, Lead, Meaning, settle};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::cell::Decided;
use crate::experiments::verdict::{Blame, Cause, Confidence, Proof, Reason, Verdict};
use crate::host::{Change, Setup};
use crate::lab::{Lab, PlannedCell};
use crate::mcp::{Catalog, ToolResult, edit};
use crate::project::Case;
use crate::stats::Tally;
use crate::text::{brief, has_fact};
use crate::trial::trace::{Call, Trace};

/// A cell that passed in a stored run.
pub struct Earlier {
    /// Such as "run 12".
    pub run: String,
    pub tally: Tally,
    /// What its trials were shown, before any host had touched it.
    pub definitions: Arc<Catalog>,
    /// Absent if the run was exported without its traces.
    pub trial: Option<(Setup, Trace)>,
}

/// The cell with the settings, the model and the definitions that it had then.
fn as_it_was(cell: &FailingCell<'_, impl Lab>, earlier: &Earlier) -> Setup {
    let mut then = cell.host.clone();
    if let Some((setup, _)) = &earlier.trial {
        then.settings.clone_from(&setup.settings);
        if cell.alternatives.models.contains(&setup.model) {
            then.model.clone_from(&setup.model);
        }
    }
    let mut edits = edit::between(&cell.definitions, &earlier.definitions);
    // A server that has dropped its output schema no longer honours it.
    edits.retain(|edit| edit.pointer != "/outputSchema" || edit.before.is_some());
    then.with(&edits.into_iter().map(Change::Edit).collect::<Vec<_>>())
}

pub fn settings_and_definitions(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let Some(earlier) = cell.earlier() else {
        return Vec::new();
    };
    let then = as_it_was(cell, earlier);
    if then == *cell.host {
        return Vec::new();
    }
    let hypothesis =
        Hypothesis::towards(cell.host, then).meaning(Meaning::Since(earlier.run.clone()));
    vec![
        hypothesis
            .called(format!("undo what has changed since {}", earlier.run))
            .into(),
    ]
}

/// One call, with what it got then and what it gets now.
struct Changed<'a> {
    call: &'a Call,
    then: &'a ToolResult,
    now: &'a ToolResult,
}

fn changed_results<'a>(old: &'a Trace, new: &'a Trace) -> impl Iterator<Item = Changed<'a>> {
    new.calls().filter_map(|(_, call)| {
        let (_, same) = old
            .calls()
            .find(|(_, then)| then.name() == call.name() && then.args == call.args)?;
        let changed = Changed {
            call,
            then: same.answer()?,
            now: call.answer()?,
        };
        (changed.then.everything() != changed.now.everything()
            || changed.then.is_error != changed.now.is_error)
            .then_some(changed)
    })
}

/// A field or a sentence that a result did not have then may send the model astray.
pub fn new_parts_of_results(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let Some(Earlier {
        run,
        trial: Some((_, old)),
        ..
    }) = cell.earlier()
    else {
        return Vec::new();
    };
    if !cell.may_edit() {
        return Vec::new();
    }
    let Some(example) = cell.example(cell.host) else {
        return Vec::new();
    };
    let mut removals = Vec::new();
    for Changed { call, then, now } in changed_results(old, &example.trace) {
        if !now.has_data() {
            continue;
        }
        let Some(tool) = example.tool_of(call) else {
            continue;
        };
        let had = parts_of(tool, then);
        let mut new = parts_of(tool, now);
        new.retain(|part| {
            had.iter().all(|old| {
                old.removal != part.removal || old.removal.part.text != part.removal.part.text
            })
        });
        removals.extend(
            new.into_iter()
                .map(|part| Change::Rewrite(Arc::new(part.removal))),
        );
    }
    if removals.is_empty() {
        return Vec::new();
    }
    let hypothesis = Hypothesis::new(cell.host, crate::text::unique(removals))
        .meaning(Meaning::Since(run.clone()));
    vec![
        hypothesis
            .called(format!("remove from the results what is new since {run}"))
            .into(),
    ]
}

/// No change to what the model is shown explains it.
pub fn what_is_left(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let Some(earlier) = cell.earlier() else {
        return Vec::new();
    };
    let then = as_it_was(cell, earlier);
    let failing = [&then, cell.host].map(|setup| cell.trials(setup).bad_example());
    let traces = cell
        .lab
        .traces(&failing.into_iter().flatten().collect::<Vec<_>>());
    if let Some((_, old)) = &earlier.trial {
        let changed: Vec<_> = traces
            .iter()
            .flat_map(|new| changed_results(old, new))
            .collect();
        let worst = changed
            .iter()
            .find(|it| it.loss(cell.case).is_some())
            .or(changed.first());
        if let Some(changed) = worst {
            return settle(Some(changed.blame(cell.case, &earlier.run)));
        }
    }
    // Without a trace, a setting or a result may have changed unseen.
    let model = &cell.host.model;
    let is_the_same = then == *cell.host
        && earlier
            .definitions
            .ids()
            .all(|id| cell.definitions.find(id).is_some())
        && earlier
            .trial
            .as_ref()
            .is_some_and(|(setup, _)| setup.model == *model);
    if !is_the_same || cell.is_rehearsed() {
        let run = &earlier.run;
        let note = format!(
            "it passed in {run}, but nothing that is known to have changed since explains this"
        );
        return vec![Lead::Note(note)];
    }
    let cause = Cause {
        summary: format!("the model {model} seems to have changed, since nothing that it sees has"),
        proof: Proof {
            failing: cell.decided.sample.bad_example(),
            passing: None,
        },
        ..Cause::of_the_model(model, format!("the model {model}, which has drifted"))
    };
    let now = cell.trials(cell.host).tally();
    let why = format!(
        "it passed {} then and {now} now. Pin the model to a version that passes",
        earlier.tally
    );
    settle(Some(
        Blame::new(Verdict::Host, Some(Confidence::Suspected), vec![cause]).noting(why),
    ))
}

/// A rehearsal passes over a fact that a model might work out, but not one that the server used to return.
pub fn lost_fact(
    lab: &impl Lab,
    planned: &PlannedCell,
    decided: &Decided,
    alternatives: &Alternatives,
) -> Option<Blame> {
    let Earlier { run, trial, .. } = alternatives.earlier(planned)?;
    let sample = &decided.sample;
    if !lab.traits(&planned.setup.model).is_rehearsal || sample.with_all_facts >= sample.passed {
        return None;
    }
    let new = lab.traces(sample.good_example().as_slice()).pop()?;
    let mut changed = changed_results(&trial.as_ref()?.1, &new);
    let lossy = changed.find(|changed| changed.loss(&planned.case).is_some())?;
    Some(lossy.blame(&planned.case, run).placed(planned.host.owned()))
}

impl Changed<'_> {
    /// What the case needs, and the result no longer has.
    fn loss(&self, case: &Case) -> Option<String> {
        if self.now.is_error && !self.then.is_error {
            return Some("an error".into());
        }
        let [then, now] = [self.then, self.now].map(ToolResult::everything);
        let mut facts = case.answer.contains.iter().map(|fact| fact.as_str());
        if let Some(fact) = facts.find(|fact| has_fact(&then, fact) && !has_fact(&now, fact)) {
            return Some(format!("a result without \"{}\"", brief(fact, 80)));
        }
        (self.now.is_empty() && self.then.has_data()).then(|| "an empty result".into())
    }

    fn blame(&self, case: &Case, run: &str) -> Blame {
        let [then, now] = [self.then, self.now].map(ToolResult::everything);
        // Long results often differ only far in.
        let shared = then
            .chars()
            .zip(now.chars())
            .take_while(|(a, b)| a == b)
            .count();
        let excerpt = |text: &str| {
            if shared <= 120 {
                return brief(text, 200);
            }
            brief(
                &format!("…{}", text.chars().skip(shared - 60).collect::<String>()),
                200,
            )
        };
        let loss = self.loss(case);
        let confidence = if loss.is_some() {
            Confidence::Confirmed
        } else {
            Confidence::Suspected
        };
        let why = format!(
            "the call {} {} now gets {}, unlike in {run}",
            self.call.name(),
            brief(&self.call.args.to_string(), 80),
            loss.as_deref().unwrap_or("another result")
        );
        Blame::neither(Reason::Server, confidence, why)
            .noting(format!("it got: {}", excerpt(&then)))
            .noting(format!("it gets: {}", excerpt(&now)))
    }
}
