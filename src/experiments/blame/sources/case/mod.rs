//! The case may be what is wrong: it lacks a reply, is too strict, or is out of date.

mod loosening;
mod out_of_date;
mod too_strict;
mod unfair;

pub use out_of_date::expects_a_retired_tool;
pub use too_strict::{is_strict_about_a_default, is_strict_about_free_text};
pub use unfair::{
    Unknowable, contradicts_the_definition, either_tool_may_do, expects_a_worse_tool,
    forbids_what_was_asked,
};

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Hypothesis, Lead, Meaning, settle};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::repairs::values::all_values;
use crate::experiments::verdict::{Blame, Confidence};
use crate::host::Change;
use crate::host::harmless::is_english;
use crate::lab::{Lab, Sample};
use crate::project::Case;
use crate::stats::Tally;
use crate::text::{has_fact, list};
use crate::trial::grade::{Clue, FailureKind, Matching};
use crate::trial::trace::Trace;

/// A model that stops to ask uses one of these, if it does not use a question mark.
const ASKING: [&str; 6] = [
    "confirm",
    "let me know",
    "shall i",
    "are you sure",
    "go ahead",
    "proceed",
];

/// The model stopped to ask, as it may well have been told to, and nobody answered.
pub fn lacks_a_reply(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    replying(
        cell,
        if is_english(&cell.case.question()) {
            "Yes, go ahead."
        } else {
            "Yes. OK."
        },
    )
}

/// The first reply may have lost by bad luck. So there is a second, before a warning takes the blame.
pub fn still_lacks_a_reply(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    replying(cell, "Yes.")
}

fn replying(cell: &FailingCell<'_, impl Lab>, reply: &str) -> Vec<Lead> {
    if cell.case.reply.is_some() || cell.is_rehearsed() {
        return Vec::new();
    }
    // One trial is not enough: a model that mostly asks may have simply given up in that one.
    let traces = cell.lab.traces(&cell.decided.sample.some_failures());
    if !traces.iter().any(|trace| stopped_to_ask(cell.case, trace)) {
        return Vec::new();
    }
    let hypothesis = Hypothesis::new(cell.host, vec![Change::Reply(reply.into())]);
    vec![hypothesis.meaning(Meaning::Reply).optional().into()]
}

fn stopped_to_ask(case: &Case, trace: &Trace) -> bool {
    let asks = trace.answer().is_some_and(|(text, _)| {
        text.contains(['?', '？', '؟']) || ASKING.iter().any(|words| has_fact(text, words))
    });
    asks && Matching::new(case, trace).stopped_short()
}

/// What a few reads can prove. It would beat any cure, so it is asked before a trial is spent.
pub async fn expects_the_wrong_call(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    if cell.is_rehearsed() {
        return Vec::new();
    }
    let Some(example) = cell.example(cell.host) else {
        return Vec::new();
    };
    let out_of_date = out_of_date::by_reading(cell, &example).await;
    match out_of_date.filter(|blame| blame.confidence == Some(Confidence::Confirmed)) {
        Some(blame) => settle(Some(blame)),
        None => settle(too_strict::by_reading(cell, &example).await),
    }
}

/// What is only suspected, once the host and the other models are ruled out.
pub async fn asks_the_impossible(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let reference = cell.reference();
    let plain = cell.trials(&reference);
    let suspect = |why: String, line: &str| {
        Blame::of_the_case(
            Confidence::Suspected,
            why,
            line.to_owned(),
            Tally::default(),
        )
    };
    if let Some(why) = cell.impossible_arguments(&plain) {
        return settle(Some(suspect(why, "change its `args` to fit the schema")));
    }
    if let Some(why) = unknown_value(cell, &plain).await {
        return settle(Some(suspect(
            why,
            "change its `args` to a value that the server has",
        )));
    }
    let example = cell.example(&reference);
    let is_over_budget = |trials: &Sample| {
        trials
            .typical()
            .is_some_and(|it| it.failure.kind == FailureKind::Cost)
    };
    let models = super::swaps::other_models(cell);
    let others = models
        .iter()
        .map(|model| cell.trials(&reference.with([model])));
    let all_go_over = is_over_budget(&plain)
        && others
            .into_iter()
            .all(|it| it.trials() == 0 || is_over_budget(&it));
    // A model that only repeats a call could be told not to, and a long result could be shorter.
    let has_another_cause = example
        .as_ref()
        .is_some_and(|example| example.repeats_a_call() || example.budget_spent_on().is_some());
    if all_go_over && !has_another_cause {
        let why = "the task gets done, but never within the case's budget".into();
        return settle(Some(suspect(why, "raise its `budget`")));
    }
    if !cell.is_rehearsed()
        && let Some(example) = example
        && let Some(blame) = out_of_date::by_reading(cell, &example).await
    {
        return settle(Some(blame));
    }
    let takes_another_route = [&plain, &cell.decided.sample]
        .iter()
        .any(|trials| matches!(trials.clue(), Some((Clue::OtherRoute, _))));
    if !takes_another_route {
        return Vec::new();
    }
    let why = "the outcome is right, by another route than the case allows".to_owned();
    let loosened = cell
        .example(cell.host)
        .and_then(|it| loosening::first_that_passes(cell, loosening::all(&it)));
    let (line, tally) =
        loosened.unwrap_or_else(|| ("let its `calls` allow that route".into(), Tally::default()));
    settle(Some(Blame::of_the_case(
        Confidence::Suspected,
        why,
        line,
        tally,
    )))
}

/// Before a definition is suspected of hiding a code, the server is asked whether it has one.
async fn unknown_value(cell: &FailingCell<'_, impl Lab>, plain: &Sample) -> Option<String> {
    if !cell.may_edit() {
        return None;
    }
    let (Clue::Unseen(value), failed) = plain.clue()? else {
        return None;
    };
    let tool = cell.definitions.find(failed.failure.tool.as_ref()?)?;
    let mut arguments = cell.case.calls_to(tool).flat_map(|call| &call.args);
    let (parameter, _) = arguments.find(|(_, expected)| *expected == value)?;
    let example = cell.example(&cell.reference())?;
    let (_, _, wanted) = example.missed_call()?;
    let gets_nothing = cell
        .lab
        .read(tool, &wanted)
        .await
        .is_some_and(|result| !result.has_data());
    if gets_nothing && !cell.case.answer.contains.is_empty() && cell.case.expected().len() == 1 {
        return Some(format!(
            "the case expects {parameter} \"{value}\", for which {} finds nothing",
            tool.id
        ));
    }
    let harvest = cell.harvest(&cell.reference()).await;
    let known = all_values(tool, parameter, &harvest);
    (known.len() > 1 && !known.contains(&value.as_str())).then(|| {
        format!(
            "the case expects {parameter} \"{value}\", but the server's data has only {}",
            list(&known, "and")
        )
    })
}
