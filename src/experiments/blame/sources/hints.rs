//! When nothing cures a case: how much must the model be told? A hint is evidence, and never a fix.

use crate::experiments::blame::example::{Example, Origin};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Hypothesis, Lead, Meaning, Method, try_each};
use crate::experiments::blame::ledger::Ledger;
use crate::host::Change;
use crate::lab::Lab;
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
    try_each(hints.into_iter().map(|(what, text)| {
        let words = format!("tell the model {what}");
        let hypothesis = Hypothesis::new(&reference, vec![Change::Hint(text)]).called(words);
        hypothesis
            .meaning(Meaning::Hint)
            .tested_by(Method::Screen, Aim::Evidence)
    }))
}

/// What each hint tells, and its text. The least telling comes first.
fn hints(example: &Example) -> Option<Vec<(&'static str, String)>> {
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
        hints.push(("which tool to call", format!("{when}Use the tool {name}.")));
    }
    let differing = example
        .mismatch()
        .map(|it| it.parameters)
        .unwrap_or_default();
    let places = differing.iter().map(|parameter| {
        let place = match example.origin_of(&wanted[parameter])? {
            Origin::Question => "my words, exactly as I write it".to_owned(),
            Origin::Result(tool) => format!("the result of {tool}"),
            Origin::Definitions => "the tool's description".to_owned(),
        };
        Some(format!("{parameter} from {place}"))
    });
    if let Some(places) = places
        .collect::<Option<Vec<_>>>()
        .filter(|places| !places.is_empty())
    {
        let text = format!("For {name}, take {}.", list(places, "and"));
        hints.push(("where the value stands", text));
    }
    if wanted.as_object().is_some_and(|args| !args.is_empty()) {
        let text = format!("{when}Call {name} with exactly these arguments: {wanted}");
        hints.push(("the whole call", text));
    }
    Some(hints)
}
