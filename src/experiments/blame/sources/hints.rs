//! When nothing cures a case: how much must the model be told? A hint is evidence, and never a fix.

use crate::experiments::blame::example::{Example, Mismatch, Origin};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{
    Aim, Hypothesis, Lead, Meaning, Method, Told, try_each,
};
use crate::experiments::blame::ledger::{Entry, Ledger};
use crate::host::Change;
use crate::lab::Lab;
use crate::mcp::schema;
use crate::text::list;
use crate::trial::grade::FailureKind;

/// The hints are tried on the reference, which hides nothing and serves every host.
pub fn ladder(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    // A second model that fails too says more about the first than any hint could.
    let has_a_second_opinion = !super::swaps::other_models(cell).is_empty();
    if cell.is_rehearsed() || !cell.may_edit() || has_a_second_opinion || cell.withheld().is_some()
    {
        return Vec::new();
    }
    let reference = cell.reference();
    let hints = cell
        .example(&reference)
        .and_then(|example| hints(&example))
        .unwrap_or_default();
    try_each(hints.into_iter().map(|(told, text)| {
        let what = match told {
            Told::WhichTool => "which tool to call",
            Told::WhichParameter => "which parameter to fill in",
            Told::WhereTheValueStands => "where the value stands",
            Told::TheWholeCall => "the whole call",
        };
        let words = format!("tell the model {what}");
        let hypothesis = Hypothesis::new(&reference, vec![Change::Hint(text)]).called(words);
        hypothesis
            .meaning(Meaning::Hint(told))
            .tested_by(Method::Screen, Aim::Evidence)
    }))
}

/// Those that were tried, the least telling first.
pub fn tried(ledger: &Ledger) -> impl Iterator<Item = &Entry> {
    let entries = ledger.entries.iter();
    entries.filter(|entry| matches!(entry.hypothesis.meaning, Meaning::Hint(_)))
}

pub fn telling(ledger: &Ledger, told: Told) -> Option<&Entry> {
    tried(ledger).find(|entry| matches!(entry.hypothesis.meaning, Meaning::Hint(it) if it == told))
}

/// The model finds the expected value without being given it, so the question does hold it.
pub fn works_it_out(ledger: &Ledger) -> bool {
    telling(ledger, Told::WhichParameter).is_some_and(Entry::holds)
}

/// What each hint tells, and its text. The least telling comes first.
fn hints(example: &Example) -> Option<Vec<(Told, String)>> {
    let kind = example.failure.kind;
    if !matches!(
        kind,
        FailureKind::Choice | FailureKind::Arguments | FailureKind::Sequence
    ) {
        return None;
    }
    let (index, tool, wanted) = example.missed_call()?;
    let name = &example.view.showing(&tool.id)?.name;
    let when = if index == 0 {
        ""
    } else {
        "Once you have what it needs: "
    };
    let mut hints = Vec::new();
    if kind != FailureKind::Arguments {
        hints.push((Told::WhichTool, format!("{when}Use the tool {name}.")));
    }
    if let Some(mismatch) = example.mismatch() {
        if is_left_to_work_out(example, &mismatch) {
            let parameters = list(&mismatch.parameters, "and");
            let text = format!("For {name}, work out {parameters} from what I say.");
            hints.push((Told::WhichParameter, text));
        } else if let Some(places) = places(example, &mismatch) {
            let text = format!("For {name}, take {}.", list(places, "and"));
            hints.push((Told::WhereTheValueStands, text));
        }
    }
    if wanted.as_object().is_some_and(|args| !args.is_empty()) {
        let text = format!("{when}Call {name} with exactly these arguments: {wanted}");
        hints.push((Told::TheWholeCall, text));
    }
    Some(hints)
}

/// Where each value that differs could be read, if they all could.
fn places(example: &Example, mismatch: &Mismatch) -> Option<Vec<String>> {
    let place_of = |parameter: &String| {
        let place = match example.origin_of(&mismatch.wanted[parameter])? {
            Origin::Question => "my words, exactly as I write it".to_owned(),
            Origin::Result(tool) => format!("the result of {tool}"),
            Origin::Definitions => "the tool's description".to_owned(),
        };
        Some(format!("{parameter} from {place}"))
    };
    mismatch.parameters.iter().map(place_of).collect()
}

/// The model left unset what the question can only imply. A flag does not count, as it has just one value to guess.
fn is_left_to_work_out(example: &Example, mismatch: &Mismatch) -> bool {
    let root = mismatch.tool.schema();
    mismatch.parameters.iter().all(|name| {
        let sent = &mismatch.call.graded_args()[name];
        let wanted = &mismatch.wanted[name];
        let is_unset = sent.is_null() || *sent == schema::property(root, root, name)["default"];
        let is_implied = matches!(example.origin_of(wanted), None | Some(Origin::Definitions));
        is_unset && is_implied && !wanted.is_boolean()
    })
}
