//! The only model may be too weak. That needs more than the case's word, and is never the default.

use super::{SECOND_MODEL, may_be_helped, opinions};
use crate::experiments::blame::example::{Difference, Example};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::Told;
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::blame::sources::hints;
use crate::experiments::blame::verdict::consequence;
use crate::experiments::verdict::{Blame, Cause, Confidence, Proof, Verdict};
use crate::lab::{Failed, Lab};
use crate::text::list;
use crate::trial::grade::FailureKind;

pub fn suspect(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Option<Blame> {
    let has_a_second_opinion = opinions(cell).len() > 1;
    // Without edits, nothing has shown that no wording would help.
    if cell.is_rehearsed()
        || !cell.may_edit()
        || has_a_second_opinion
        || may_be_helped(cell, ledger)
    {
        return None;
    }
    let example = cell.example(&cell.reference())?;
    let why = evidence(cell, ledger, &example)?;
    let model = &cell.host.model;
    let cause = Cause {
        summary: format!(
            "{}, and no fault in the tools explains it",
            consequence(&example.failure, &format!("the model {model}"))
        ),
        proof: Proof {
            failing: cell.decided.sample.bad_example(),
            passing: None,
        },
        ..Cause::of_the_model(model, format!("the model {model}"))
    };
    let blame = Blame::new(Verdict::Host, Some(Confidence::Suspected), vec![cause]);
    Some(blame.noting(format!(
        "{why}. A stronger model is the likely fix. {SECOND_MODEL} would confirm this"
    )))
}

fn evidence(
    cell: &FailingCell<'_, impl Lab>,
    ledger: &Ledger,
    example: &Example,
) -> Option<String> {
    // A hint that goes against the user's own words is no fair test.
    if fails_when_told(cell, ledger, example) && !example.keeps_to_the_question() {
        return Some("it fails even when it is told the right call".into());
    }
    // Keeping to a tool does not show that it was the wrong one.
    if ignores_which_tool(cell, ledger, example) && example.open_choice().is_none() {
        return Some("it makes the same choice even when it is told which tool to call".into());
    }
    if let Some(slip) = example.slip().or_else(|| example.misfit_of_another_tool()) {
        return Some(format!("it had all that it needed, and yet {slip}"));
    }
    if hints::works_it_out(ledger) {
        let names = list(example.mismatch()?.parameters, "and");
        return Some(format!(
            "it leaves {names} unset, though it works out the case's own value when it is asked to"
        ));
    }
    if let Some(name) = example.parameter_with(Difference::UnlikeTheExamples) {
        return Some(format!(
            "it does not write {name} as the examples do, even when the description demands that"
        ));
    }
    let had_all_it_needed = match example.failure.kind {
        FailureKind::Choice | FailureKind::Arguments | FailureKind::Sequence => {
            example.unreadable_parameter().is_none()
        }
        FailureKind::Answer => example.saw_every_fact() && example.leaves_out_a_fact(),
        _ => false,
    };
    let proof = example.proof_of_a_mistake().filter(|_| had_all_it_needed)?;
    Some(format!("it had all that it needed, and yet {proof}"))
}

fn fails_when_told(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger, example: &Example) -> bool {
    hints::tried(ledger).last().is_some_and(|entry| {
        let told = cell.trials(&entry.hypothesis.setup());
        !entry.holds()
            && told
                .typical()
                .is_some_and(|it| it.failure.step == example.failure.step)
    })
}

fn ignores_which_tool(
    cell: &FailingCell<'_, impl Lab>,
    ledger: &Ledger,
    example: &Example,
) -> bool {
    let Some(hint) = hints::telling(ledger, Told::WhichTool) else {
        return false;
    };
    let told = cell.trials(&hint.hypothesis.setup());
    let repeats = |failed: &Failed| failed.failure.sentence == example.failure.sentence;
    example.failure.kind == FailureKind::Choice
        && told.passed == 0
        && !told.failures.is_empty()
        && told.failures.iter().all(repeats)
}
