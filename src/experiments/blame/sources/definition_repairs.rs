//! A definition may leave out something that the model needs.

use crate::experiments::blame::example::{Difference, Example, Origin};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::Lead;
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::repairs::{Repair, for_hosts, from_the_question, neighbours, shapes};
use crate::host::Setup;
use crate::lab::Lab;
use crate::mcp::stated_form::StatedForm;
use crate::text::unique;
use crate::trial::trace::Delivery;

pub fn without_data(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    cell.on_each_base(|base| cell.hypotheses(base, repairs_of(cell, base, &[])))
}

/// Those that need no data, for the tools that the case expects and any that were `blamed`.
pub fn repairs_of(
    cell: &FailingCell<'_, impl Lab>,
    base: &Setup,
    blamed: &[String],
) -> Vec<Repair> {
    let view = cell.lab.view(base, cell.trials(base).bad_example());
    let expected = cell.expected_tools().into_iter().map(|tool| &tool.id);
    let tools = unique(blamed.iter().chain(expected));
    let tools = tools.into_iter().filter_map(|name| view.catalog.find(name));
    let mut repairs: Vec<_> = tools
        .flat_map(|tool| for_hosts::all(tool, &view, cell.case))
        .collect();
    if cell.is_rehearsed() {
        return repairs;
    }
    let Some(example) = cell.example(base) else {
        return repairs;
    };

    if let Some(mismatch) = example.mismatch() {
        let sent = mismatch.call.graded_args();
        for name in &mismatch.parameters {
            let wanted = &mismatch.wanted[name];
            let stated = StatedForm::of(mismatch.tool, name);
            let form = if example.difference_in(&mismatch, name) == Difference::UnlikeTheExamples {
                stated
                    .typical_example()
                    .map(|it| format!("in the same form as '{it}', with every part"))
            } else if example.origin_of(wanted).is_none() && !stated.is_demanded() {
                shapes::missed_form(&sent[name], wanted)
            } else {
                None
            };
            repairs.extend(form.and_then(|form| shapes::describe(mismatch.tool, name, &form)));
        }
        // A server that cannot do without a value should have said so.
        if mismatch
            .call
            .answer()
            .is_some_and(|result| !result.has_data() && !result.is_empty())
        {
            repairs.extend(reminders(&example));
        }
    }
    let missed = example
        .failure
        .tool
        .as_ref()
        .and_then(|name| cell.definitions.find(name));
    if let Some((missed, call)) = missed.zip(example.wrong_call()) {
        match example.tool_of(call) {
            Some(mistaken) if mistaken.id != missed.id && example.clear_choice().is_none() => {
                repairs.extend(neighbours::when_to_use_which(mistaken, missed));
            }
            None if call.delivery == Delivery::Unknown => {
                repairs.extend(neighbours::invented_name(missed, call.name()));
            }
            _ => {}
        }
    }
    repairs
}

/// For a value of the user's that the model drops or alters, or a tool that it passes over. These tell it nothing new, so as a
/// rule they are fixes for a weak model, and no sign that the definition lacks anything.
pub fn reminders(example: &Example) -> Vec<Repair> {
    if let Some(choice) = example.clear_choice() {
        return Vec::from_iter(neighbours::when_to_use_which(
            choice.chosen,
            choice.expected,
        ));
    }
    let Some(mismatch) = example.mismatch() else {
        return Vec::new();
    };
    let is_given = |name: &&str| {
        example.origin_of_argument(name, &mismatch.wanted[name]) == Some(Origin::Question)
    };
    let given: Vec<_> = mismatch
        .parameters
        .iter()
        .map(String::as_str)
        .filter(is_given)
        .collect();
    from_the_question::repairs(mismatch.tool, &given, mismatch.call.graded_args())
}
