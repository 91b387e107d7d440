//! Changes to try on the failing cell itself, once its cause is known.

use super::host::{MOST_OTHER_HOSTS, promising_hosts};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{
    Aim, Hypothesis, Lead, Meaning, Method, Weight, try_each,
};
use crate::experiments::blame::ledger::{Entry, Ledger};
use crate::experiments::blame::verdict::third_partys_text;
use crate::host::Change;
use crate::lab::Lab;
use crate::text::list;
use crate::trial::grade::{Clue, FailureKind};

/// Some cures say where the cause lies, and are still nothing that anybody should do.
fn is_advisable(cell: &FailingCell<'_, impl Lab>, cure: &[Change]) -> bool {
    let is_unwise = |change: &Change| {
        change.removes_a_tool()
            || change.lifts_intended()
            || change
                .setting()
                .is_some_and(|setting| setting.enforces_protocol())
            || third_partys_text(cell, change).is_some()
    };
    // What no tap can undo was never lifted on the program itself.
    cell.host.with(cure) != *cell.host && !cure.iter().any(is_unwise)
}

/// Each way to lift the first cause of each cure that stands, with the entry that found it.
fn cures<'a>(
    cell: &FailingCell<'_, impl Lab>,
    ledger: &'a Ledger,
) -> Vec<(&'a Entry, Vec<Change>)> {
    let mut blamed = ledger.blamed();
    blamed.dedup_by(|(a, _), (b, _)| std::ptr::eq(*a, *b));
    let ways = blamed
        .into_iter()
        .flat_map(|(entry, cause)| cause.cures().into_iter().map(move |way| (entry, way)));
    ways.filter(|(_, way)| is_advisable(cell, way)).collect()
}

/// A repair is offered whole, and so is a patch of the user's that has nothing to spare.
pub fn lift_the_causes(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    try_each(cures(cell, ledger).into_iter().map(|(entry, cure)| {
        let (edits, beside): (Vec<_>, Vec<_>) =
            cure.iter().cloned().partition(Change::is_definition);
        let found = &entry.hypothesis;
        let fix = match &found.meaning {
            Meaning::Repair(repair) if !edits.is_empty() => {
                let words =
                    std::iter::once(repair.purpose.clone()).chain(beside.iter().map(Change::text));
                let changes = [repair.changes(&cell.definitions), beside.clone()].concat();
                Hypothesis::new(cell.host, changes)
                    .called(list(words, "and"))
                    .meaning(found.meaning.clone())
            }
            Meaning::Patch { name, parts, .. } if *parts == edits.len() && *parts > 0 => {
                Hypothesis::new(
                    cell.host,
                    [vec![Change::Patch(name.clone())], beside].concat(),
                )
            }
            Meaning::Crowding => {
                let shown = cell.shown_tools() - cure.len();
                Hypothesis::new(cell.host, cure)
                    .called(format!("show no more than about {shown} tools"))
            }
            _ => Hypothesis::new(cell.host, cure),
        };
        fix.into_fix(Aim::EveryFix)
    }))
}

/// The rest of a repair may undo the good that one of its parts does.
pub fn only_what_the_cure_needs(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    if ledger.fixes().next().is_some() {
        return Vec::new();
    }
    let fix = |(_, cure)| Hypothesis::new(cell.host, cure).into_fix(Aim::EveryFix);
    try_each(cures(cell, ledger).into_iter().map(fix))
}

/// The server's author can change neither the model nor a host that is someone else's.
pub fn needs_a_way_round(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> bool {
    let is_beyond_words =
        cell.fails_by(FailureKind::Blocked) || cell.clue() == Some(&Clue::BreaksProtocol);
    let is_out_of_reach = if ledger.blames_a_setting() {
        !cell.planned.host.owned()
    } else {
        ledger.cure().is_some_and(Entry::blames_the_model)
    };
    is_out_of_reach && !is_beyond_words && !ledger.has_a_fix_in_the_server()
}

/// Repairs that work round a host, a model, or an API that refuses a definition.
pub async fn repairs_for_others(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let refused = ledger
        .refusal()
        .filter(|it| it.on_reference)
        .and_then(|it| it.tools.as_deref());
    let is_wanted = needs_a_way_round(cell, ledger) || refused.is_some();
    if !is_wanted || !cell.alternatives.edits || cell.case.holdout {
        return Vec::new();
    }
    let blamed = ledger
        .refusal()
        .and_then(|it| it.tools.as_deref())
        .unwrap_or_default();
    let example = cell.example(cell.host);
    let mut repairs = example
        .map(|it| super::result_repairs::lenient_arguments(&it))
        .unwrap_or_default();
    repairs.extend(super::values::repairs_of(cell, cell.host).await);
    repairs.extend(super::definition_repairs::repairs_of(
        cell, cell.host, blamed,
    ));
    try_each(
        cell.hypotheses(cell.host, repairs)
            .into_iter()
            .map(|it| it.into_fix(Aim::FirstFix)),
    )
}

/// No fault of the server's was found, but an edit to it may yet get the model through.
pub fn may_help_the_model(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> bool {
    let has_no_cure = ledger.finding(Weight::Guess).is_some() && !ledger.has_a_fix_in_the_server();
    (has_no_cure || needs_a_way_round(cell, ledger)) && cell.may_edit() && !cell.is_rehearsed()
}

/// A model that had all it needed may still do better for being reminded.
pub fn reminders(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    if !may_help_the_model(cell, ledger) {
        return Vec::new();
    }
    let repairs = cell
        .example(cell.host)
        .map(|it| super::definition_repairs::reminders(&it))
        .unwrap_or_default();
    try_each(
        cell.hypotheses(cell.host, repairs)
            .into_iter()
            .map(|it| it.into_fix(Aim::FirstFix)),
    )
}

/// Measures the fewest removals that `definitions::as_a_way_round` found.
pub fn lift_the_way_round(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let searched = ledger
        .entries
        .iter()
        .filter(|entry| entry.hypothesis.aim.is_fix());
    let causes = searched.filter_map(|entry| entry.cure()?.causes.first());
    let ways = causes
        .flat_map(|cause| cause.cures())
        .filter(|way| is_advisable(cell, way));
    try_each(ways.map(|way| Hypothesis::new(cell.host, way).into_fix(Aim::FirstFix)))
}

/// The fewest paragraphs of another host's prompt with which this cell passes.
pub fn paragraphs_of_other_hosts(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    // Where a setting is to blame, lifting it is the host's fix, and adding more would only cost.
    if ledger.blames_a_setting() || !cell.may_be_the_models_doing() {
        return Vec::new();
    }
    let additions = promising_hosts(cell).into_iter().map(|other| {
        let theirs = other
            .settings
            .into_iter()
            .filter(|it| it.is_paragraph() && !cell.host.settings.contains(it));
        theirs.map(Change::Add).collect::<Vec<_>>()
    });
    let additions = additions
        .filter(|paragraphs| !paragraphs.is_empty())
        .take(MOST_OTHER_HOSTS);
    try_each(additions.map(|paragraphs| {
        let hypothesis = Hypothesis::new(cell.host, paragraphs).called("add another host's prompt");
        hypothesis.tested_by(Method::MeasureFewest, Aim::FirstFix)
    }))
}
