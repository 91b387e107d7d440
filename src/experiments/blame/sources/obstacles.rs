//! What keeps any experiment from telling whose fault it is.

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Lead, settle};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::blame::verdict::{cut_short, leak};
use crate::experiments::verdict::{Blame, Cause, Confidence, Part, PartFault, Verdict};
use crate::lab::Lab;
use crate::stats::Tally;
use crate::text::{list, suggest};
use crate::trial::grade::Clue;

pub fn leaked_state(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    settle(leak(cell))
}

pub fn missing_tool(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let sample = &cell.decided.sample;
    // A server may add the tool during a trial.
    if sample.passed > 0 || sample.failures.iter().any(|failed| failed.failure.relisted) {
        return Vec::new();
    }
    let catalog = cell.lab.catalog();
    let calls = cell.case.expected().iter().map(|call| &call.tool[..]);
    let mut needs = calls.chain(
        cell.case
            .state
            .iter()
            .map(|check| std::slice::from_ref(&check.tool)),
    );
    let Some(names) = needs.find(|names| names.iter().all(|name| catalog.find(name).is_none()))
    else {
        return Vec::new();
    };
    let tool = list(names, "or");
    let why = format!("the case expects {tool}, which no server lists");
    let had_it = cell.earlier().filter(|earlier| {
        names
            .iter()
            .any(|it| earlier.definitions.find(it).is_some())
    });
    let Some(earlier) = had_it else {
        let line = format!(
            "replace {tool} by a tool that exists: {}",
            suggest(&tool, catalog.ids())
        );
        return settle(Some(Blame::of_the_case(
            Confidence::Confirmed,
            why,
            line,
            Tally::default(),
        )));
    };
    let cause = Cause {
        parts: vec![Part::of_tool(&tool, PartFault::Changed)],
        summary: format!(
            "the server no longer lists {tool}, which it did in {}",
            earlier.run
        ),
        ..Cause::in_definition(
            vec![tool.clone()],
            format!("the loss of the tool {tool} since {}", earlier.run),
        )
    };
    let blame = Blame::new(
        Verdict::ToolDefinition,
        Some(Confidence::Confirmed),
        vec![cause],
    );
    settle(Some(blame.noting(format!(
        "bring {tool} back. If it was meant to go, change the case"
    ))))
}

/// Failures that no change to the server or the host could mend.
pub fn stub_or_cut_off_reply(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let why = match cell.trials(&cell.reference()).clue() {
        Some((Clue::Stubbed(tool), _)) => format!(
            "a stub answers {tool} in the server's place. Taking it out of `stubs` would settle it"
        ),
        Some((Clue::CutOff, _)) => "the model's reply is cut off. Raise its max_tokens".into(),
        _ => return Vec::new(),
    };
    settle(Some(Blame::inconclusive(why)))
}

/// The server is not blamed while a model or a patch that was never heard might pass.
pub fn untried_alternative(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    settle(ledger.untried().map(|stuck| cut_short(cell, stuck)))
}

pub fn withheld_call(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    settle(cell.withheld().map(|tool| {
        Blame::inconclusive(format!(
            "hostsim kept a call to {tool} from the server, which may be why this fails. \
             Allow it under `stubs`, `read_only` or `writes`, or a program's own under `builtin`"
        ))
    }))
}
