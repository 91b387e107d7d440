//! The repairs that maintainers make again and again to what a tool accepts and returns.

use serde_json::Value;

use crate::experiments::blame::example::{Example, LONG_RESULT};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Hypothesis, Lead, try_each};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::repairs::errors::{self, Remedy};
use crate::experiments::repairs::{Repair, arguments, lists, values};
use crate::host::{Change, Dimension, Setup};
use crate::json::strings;
use crate::lab::Lab;
use crate::text::{states_error, unique};
use crate::trial::grade::{Clue, FailureKind};

/// These go ahead of the definitions, where removing a parameter would cure the case too, and
/// ahead of the guess that the server is simply wrong.
pub async fn of_unclear_results(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    if !cell.may_edit() {
        return Vec::new();
    }
    let mut hypotheses = Vec::new();
    for base in &cell.bases() {
        let Some(example) = cell.example(base) else {
            continue;
        };
        let mut repairs = lenient_arguments(&example);
        // The rehearsal learns nothing from a result's wording.
        if !cell.is_rehearsed() {
            repairs.extend(flagged_errors(&example));
            repairs.extend(call_first(&example));
            repairs.extend(
                example
                    .retried()
                    .and_then(|(tool, result)| errors::no_retries(tool, result)),
            );
            repairs.extend(cut_or_long_lists(&example));
            if example.failure.clue == Some(Clue::Server) {
                repairs.extend(helpful_errors(cell, base).await);
            }
        } else if example.budget_spent_on().is_some() {
            repairs.extend(shorter_if_long(&example));
        }
        hypotheses.extend(cell.hypotheses(base, repairs));
    }
    try_each(hypotheses)
}

/// These come after the removals, since a good error would also make up for a false sentence.
pub async fn of_bad_arguments(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    if !cell.may_edit() {
        return Vec::new();
    }
    let mut hypotheses = Vec::new();
    for base in &cell.bases() {
        hypotheses.extend(cell.hypotheses(base, helpful_errors(cell, base).await));
    }
    try_each(hypotheses)
}

/// A code that the definition leaves out, and that the server then takes in silence, is two faults.
pub async fn as_a_second_fix(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    if !cell.may_edit() || !cell.lacks_a_value(cell.host) || ledger.blames_a_setting() {
        return Vec::new();
    }
    let mut repairs = helpful_errors(cell, cell.host).await;
    if ledger.members().any(|change| change.rewrite().is_some()) {
        repairs = super::values::repairs_of(cell, cell.host).await;
    }
    let hypotheses = cell.hypotheses(cell.host, repairs).into_iter();
    let mut leads = try_each(hypotheses.map(|hypothesis| hypothesis.into_fix(Aim::FirstFix)));
    let example = cell.example(cell.host);
    let mismatch = example.as_ref().and_then(|example| example.mismatch());
    if let Some(silent) =
        mismatch.filter(|it| it.call.answer().is_some_and(|result| result.is_empty()))
    {
        let note = format!(
            "{} also takes a made-up {} in silence. An error that lists the real ones could let a model recover",
            silent.tool.id, silent.parameters[0]
        );
        if ledger.members().all(|change| change.rewrite().is_none()) {
            leads.insert(0, Lead::Note(note));
        }
    }
    leads
}

/// A host that sends `"5"` or null is within its rights, if the tool's own schema allows that.
pub fn instead_of_the_hosts_arguments(
    cell: &FailingCell<'_, impl Lab>,
    ledger: &Ledger,
) -> Vec<Lead> {
    let is_in_the_loop = |change: &Change| {
        change
            .setting()
            .is_some_and(|setting| setting.dimension == Dimension::Loop)
    };
    if !cell.may_edit() || !ledger.members().all(is_in_the_loop) {
        return Vec::new();
    }
    let Some(example) = cell.example(cell.host) else {
        return Vec::new();
    };
    let refuses_a_valid_call = example.answered().any(|(tool, call, result)| {
        let Some(sent) = &call.sent_args else {
            return false;
        };
        // Any string's schema allows "", so that promises nothing.
        let has_an_empty_string = strings(sent).contains(&"");
        !result.has_data() && !has_an_empty_string && tool.fault_in(sent, false).is_none()
    });
    if !refuses_a_valid_call {
        return Vec::new();
    }
    let hypotheses = cell.hypotheses(cell.host, lenient_arguments(&example));
    try_each(hypotheses.into_iter().map(Hypothesis::optional))
}

pub fn lenient_arguments(example: &Example) -> Vec<Repair> {
    // A write may report success, and store a misread argument.
    let left_wrong_data = example.failure.kind == FailureKind::State;
    let failed: Vec<_> = example
        .answered()
        .filter(|(.., result)| left_wrong_data || !example.serves(result))
        .collect();
    let tools = unique(failed.iter().map(|(tool, ..)| &tool.id));
    let lenient = tools.into_iter().filter_map(|id| {
        let own = || failed.iter().filter(|(tool, ..)| tool.id == *id);
        let calls: Vec<&Value> = own().map(|(_, call, _)| call.args_as_sent()).collect();
        arguments::lenient(own().next()?.0, &calls)
    });
    lenient.collect()
}

fn flagged_errors(example: &Example) -> Vec<Repair> {
    let mut answered = example.answered();
    let unflagged = answered.find(|(.., result)| !result.is_error && states_error(&result.text()));
    unflagged
        .map(|(tool, _, result)| errors::flagged(tool, result))
        .unwrap_or_default()
}

/// The model left out an expected call, and went on to a later one.
fn call_first(example: &Example) -> Vec<Repair> {
    let is_skipped = matches!(
        example.failure.kind,
        FailureKind::Choice | FailureKind::Sequence
    );
    if !is_skipped {
        return Vec::new();
    }
    let Some((index, first, _)) = example.missed_call() else {
        return Vec::new();
    };
    let later = &example.case.expected()[index + 1..];
    let too_early = example.answered().find(|(tool, ..)| {
        tool.id != first.id
            && later
                .iter()
                .any(|call| call.tool.iter().any(|it| tool.is_named(it)))
    });
    let Some((tool, _, result)) = too_early else {
        return Vec::new();
    };
    errors::call_first(tool, first, (!result.has_data()).then_some(result))
}

fn cut_or_long_lists(example: &Example) -> Vec<Repair> {
    let mut repairs = Vec::new();
    // A model that goes on to another tool has not stopped short at the end of a page.
    let last = example
        .answered()
        .next_back()
        .filter(|(.., result)| result.has_data());
    if let Some((tool, _, result)) = last
        && (!example.saw_every_fact() || example.wrong_call().is_none())
    {
        repairs.extend(lists::sign_of_a_cut(tool, result));
    }
    repairs.extend(shorter_if_long(example));
    repairs
}

fn shorter_if_long(example: &Example) -> Option<Repair> {
    let (tool, result, size) = example.longest_result()?;
    if size <= LONG_RESULT {
        return None;
    }
    lists::shorter(tool, result, size / 5, |field| example.needs(field))
}

/// For the call that went wrong, if it got an error or nothing: one for each argument that may be bad.
async fn helpful_errors(cell: &FailingCell<'_, impl Lab>, base: &Setup) -> Vec<Repair> {
    if cell.is_rehearsed() {
        return Vec::new();
    }
    let Some(example) = cell.example(base) else {
        return Vec::new();
    };
    let Some(call) = example.last_call() else {
        return Vec::new();
    };
    let useless = call.answer().filter(|result| !result.has_data());
    let Some((tool, result)) = example.tool_of(call).zip(useless) else {
        return Vec::new();
    };
    let sent = call.args_as_sent();
    let (suspects, wanted) = match example.mismatch() {
        Some(mismatch) => (mismatch.parameters, mismatch.wanted),
        None => (
            sent.as_object()
                .into_iter()
                .flat_map(|it| it.keys().cloned())
                .collect(),
            Value::Null,
        ),
    };
    let mut repairs = Vec::new();
    for name in &suspects {
        let known = if sent[name].is_string() {
            values::known(tool, name, &cell.harvest(base).await)
        } else {
            None
        };
        let is_unknown = |remedy: &Remedy| match remedy {
            Remedy::OneOf { values, .. } => values.iter().all(|value| sent[name] != **value),
            Remedy::Form(_) => false,
        };
        if let Some(remedy) = known.filter(is_unknown) {
            let repair = errors::helpful(tool, name, &remedy, result);
            repairs.extend(repair.map(|it| Repair {
                review: Some(values::REVIEW.into()),
                ..it
            }));
        }
        let by_its_form = Remedy::find(tool, name, &sent[name], &wanted[name]);
        repairs.extend(by_its_form.and_then(|remedy| errors::helpful(tool, name, &remedy, result)));
    }
    repairs
}

/// For a result that the host cuts.
pub fn shorter(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    if !cell.may_edit() {
        return Vec::new();
    }
    let example = cell.example(cell.host);
    let cut = ledger
        .members()
        .find_map(|change| example.as_ref()?.cut_by(change.setting()?));
    let Some((example, cut)) = example.as_ref().zip(cut) else {
        return Vec::new();
    };
    let Some((tool, result, size)) = example.longest_result() else {
        return Vec::new();
    };
    // A host may add to a result, or send both its halves. So there is a second, tighter try.
    let room = size * cut.kept / cut.size.max(1);
    let shorter = |room| lists::shorter(tool, result, room, |field| example.needs(field));
    let advice = if cell.is_rehearsed() {
        None
    } else {
        lists::ask_for_less(tool)
    };
    let repairs = [shorter(room * 4 / 5), shorter(room / 4), advice]
        .into_iter()
        .flatten();
    try_each(
        cell.hypotheses(cell.host, repairs)
            .into_iter()
            .map(|it| it.into_fix(Aim::FirstFix)),
    )
}
