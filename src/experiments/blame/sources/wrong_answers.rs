//! The server may answer the case's own calls wrongly, every time. Since the case could be what is
//! wrong, none of this is confirmed.

use super::server::{repeated_write, servers_fault};
use crate::experiments::blame::example::{Example, reproduction_of};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Hypothesis, Lead, Method, settle};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::blame::verdict::advice_for_an_invalid_result;
use crate::experiments::verdict::{Blame, Confidence};
use crate::host::Setup;
use crate::lab::{Failed, Lab};
use crate::project::REHEARSAL;
use crate::text::{has_word, list, states_error, unique};
use crate::trial::grade::{Clue, FailureKind, Skip};

/// How the official SDKs' errors say that the server's own result is invalid.
const INVALID_RESULT: [&str; 2] = ["Output validation error", "Invalid tools/call result"];
const CHECK_THE_CASE: &str =
    "mend the server if the case is right: check its `args` and what it expects";

/// A trial in which the expected calls got an error, or not the expected facts.
fn wrongly_answered(cell: &FailingCell<'_, impl Lab>) -> Option<Failed> {
    let trials = [cell.trials(&cell.reference()), cell.trials(cell.host)];
    let mut clues = trials.iter().filter_map(|trials| trials.clue());
    let (_, failed) = clues.find(|(clue, _)| **clue == Clue::Server)?;
    cell.withheld().is_none().then(|| failed.clone())
}

fn rehearsal(cell: &FailingCell<'_, impl Lab>) -> Setup {
    Setup {
        model: REHEARSAL.into(),
        ..cell.reference()
    }
}

/// A model may add arguments that the case does not list. The rehearsal sends only the listed ones.
pub fn rehearse(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    if cell.is_rehearsed() || wrongly_answered(cell).is_none() {
        return Vec::new();
    }
    vec![
        Hypothesis::new(&rehearsal(cell), Vec::new())
            .tested_by(Method::Rehearse, Aim::Evidence)
            .into(),
    ]
}

fn is_cleared_by_the_rehearsal(cell: &FailingCell<'_, impl Lab>, failed: &Failed) -> bool {
    let rehearsed = cell.trials(&rehearsal(cell));
    if rehearsed.trials() == 0 {
        // With no rehearsal the server gets the doubt, unless it turned the rehearsal down too.
        return !matches!(rehearsed.skipped, Some(Skip::MadeUp(_)));
    }
    // The rehearsal passes over some facts that the server never returned, so a pass is not enough.
    let has_the_facts = failed.failure.kind != FailureKind::Answer
        || rehearsed.with_all_facts == rehearsed.trials();
    rehearsed.passed == rehearsed.trials()
        && has_the_facts
        && !cell.lab.made_the_same_calls(failed, &rehearsed.passes)
}

pub fn to_the_expected_calls(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let Some(failed) = wrongly_answered(cell) else {
        return Vec::new();
    };
    if !cell.is_rehearsed() && is_cleared_by_the_rehearsal(cell, &failed) {
        return Vec::new();
    }
    let example = cell.example(cell.host);
    let is_like_the_cell = cell
        .typical()
        .is_some_and(|own| own.failure.sentence == failed.failure.sentence);
    let described = if is_like_the_cell {
        example.as_deref().and_then(what_went_wrong)
    } else {
        let on_the_reference = cell.example(&cell.reference());
        on_the_reference.as_deref().and_then(what_went_wrong)
    };
    let (mut why, advice) = described.unwrap_or_else(|| {
        (
            "the server answers the expected calls wrongly".into(),
            CHECK_THE_CASE.into(),
        )
    });
    if !is_like_the_cell {
        why = format!(
            "{why}. On the reference, the model {}",
            failed.failure.sentence
        );
    }
    let written_before = match &example {
        Some(example) if failed.failure.kind == FailureKind::ToolError => {
            repeated_write(cell, example)
        }
        _ => None,
    };
    let blame = servers_fault(Confidence::Suspected, why)
        .noting(example.and_then(|it| it.bare_error()))
        .noting(advice)
        .noting(written_before.and_then(|it| it.notes.into_iter().next()));
    settle(Some(blame))
}

/// Which tool did what, and what to do about it.
fn what_went_wrong(example: &Example) -> Option<(String, String)> {
    let expected: Vec<_> = example
        .answered()
        .filter(|(tool, ..)| example.case.calls_to(tool).any(|call| !call.error))
        .collect();
    let (last_tool, _, last_result) = *expected.last()?;
    let tool = &last_tool.id;
    let text = last_result.text();
    if last_result.is_error && INVALID_RESULT.iter().any(|words| text.contains(words)) {
        return Some((
            format!("{tool} builds a result that the server's own SDK rejects"),
            advice_for_an_invalid_result(tool),
        ));
    }
    let why = if last_result.is_error {
        format!("{tool} answers the expected call with an error")
    } else if states_error(&text) {
        format!("{tool} answers the expected call with an error, and does not set `isError`")
    } else {
        let tools = list(unique(expected.iter().map(|(tool, ..)| &tool.id)), "or");
        match example.failure.kind {
            FailureKind::Answer => format!("the answer needs a fact that {tools} does not return"),
            FailureKind::State => format!("{tool} reports success, but the data ends up wrong"),
            _ => return None,
        }
    };
    Some((why, CHECK_THE_CASE.into()))
}

/// The model lacks a code because the lookup that should give it finds nothing. The tool that takes
/// the code is then not at fault.
pub async fn empty_lookup(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let Some(example) = cell.example(&cell.reference()) else {
        return Vec::new();
    };
    let Some(Clue::Unseen(code)) = &example.failure.clue else {
        return Vec::new();
    };
    let lookups = example
        .read_before()
        .filter(|(.., result)| result.is_empty());
    for (tool, call, _) in lookups {
        let args = call.args_as_sent().as_object().cloned().unwrap_or_default();
        // A filter that the model made up is right to find nothing.
        let is_the_cases = |name: &String| cell.case.calls_to(tool).any(|it| it.mentions(name));
        if !args.keys().all(is_the_cases) {
            continue;
        }
        // The last argument is the likeliest to be a mere filter.
        for parameter in args.keys().rev() {
            let mut without = args.clone();
            without.shift_remove(parameter);
            let result = cell.lab.read(tool, &without.into()).await;
            if !result.is_some_and(|it| it.has_data() && has_word(&it.everything(), code)) {
                continue;
            }
            let why = format!(
                "{} finds nothing for the expected call, so the model never sees the code that it needs next",
                tool.id
            );
            let advice = format!(
                "without {parameter}, the call returns that code. Mend how the server reads {parameter}, or correct it in the case"
            );
            return settle(Some(Blame {
                reproduce: Some(reproduction_of(call)),
                ..servers_fault(Confidence::Suspected, why).noting(advice)
            }));
        }
    }
    Vec::new()
}
