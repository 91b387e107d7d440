//! A definition may say something that misleads, or leave out something that the model needs.

use serde_json::Value;

use crate::experiments::blame::example::{Difference, Example, Origin};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Hypothesis, Lead, try_each};
use crate::experiments::blame::ledger::{Entry, Ledger};
use crate::experiments::blame::search::subsets;
use crate::experiments::repairs::{Repair, for_hosts, from_the_question, neighbours, shapes};
use crate::host::{Change, Setup};
use crate::lab::Lab;
use crate::mcp::edit::{self, Edit};
use crate::mcp::schema;
use crate::mcp::stated_form::StatedForm;
use crate::text::unique;
use crate::trial::grade::Clue;
use crate::trial::trace::Delivery;

/// Nearest the failure first: those wrongly called, the one missed, the others expected.
pub fn tools_involved(cell: &FailingCell<'_, impl Lab>, base: &Setup) -> Vec<String> {
    let trials = cell.trials(base);
    let example = cell.example(base);
    let expected: Vec<_> = cell
        .case
        .expected()
        .iter()
        .flat_map(|call| call.tool.iter())
        .collect();
    let mistaken = trials
        .failures
        .iter()
        .filter_map(|failed| match &failed.failure.clue {
            Some(Clue::LookAlike(twin)) => Some(twin.as_str()),
            _ => None,
        });
    let called = example
        .iter()
        .flat_map(|it| it.trace.calls())
        .map(|(_, call)| call.name());
    let wrong = called.filter(|name| !expected.iter().any(|tool| tool == name));
    let missed = trials
        .typical()
        .and_then(|failed| failed.failure.tool.as_deref());
    let names = mistaken
        .chain(wrong)
        .chain(missed)
        .chain(expected.iter().map(|name| name.as_str()));
    unique(names.filter_map(|name| Some(cell.definitions.find(name)?.id.clone())))
}

/// The parts of some tools that could go, nearest the failure first.
struct Parts {
    all: Vec<Change>,
    /// Those that show a value which the model wrongly sent.
    copied: Vec<Change>,
    /// Those that show no value which the case expects.
    spare: Vec<Change>,
}

fn parts(cell: &FailingCell<'_, impl Lab>, base: &Setup, tools: &[String]) -> Parts {
    let mut edits = Vec::new();
    // The rehearsal reads no description, and takes a value for a code by its constraints.
    if !cell.is_rehearsed() {
        for tool in tools.iter().filter_map(|name| cell.definitions.find(name)) {
            let is_needed = |name: &str| cell.case.calls_to(tool).any(|call| call.mentions(name));
            edits.extend(edit::removals(tool, is_needed));
        }
    }
    edits.extend(
        cell.definitions
            .servers
            .iter()
            .flat_map(edit::removals_from_instructions),
    );
    let expected: Vec<_> = cell
        .case
        .expected()
        .iter()
        .flat_map(|call| &call.args)
        .collect();
    let example = cell.example(base);
    let calls = example.iter().flat_map(|example| example.trace.calls());
    let sent = calls
        .filter_map(|(_, call)| call.args.as_object())
        .flatten();
    let wrong: Vec<_> = sent
        .filter(|argument| !expected.contains(argument))
        .collect();
    let shows = |edit: &Edit, arguments: &[(&String, &Value)]| {
        arguments.iter().any(|(_, value)| edit.shows(value))
    };
    let is_near = |edit: &Edit| {
        wrong
            .iter()
            .any(|(name, _)| schema::place(&edit.pointer) == **name)
    };
    edits.sort_by_key(|edit| (!shows(edit, &wrong), !is_near(edit)));
    let those = |keep: &dyn Fn(&Edit) -> bool| {
        edits
            .iter()
            .filter(|edit| keep(edit))
            .cloned()
            .map(Change::Edit)
            .collect()
    };
    Parts {
        all: those(&|_| true),
        copied: those(&|edit| shows(edit, &wrong)),
        spare: those(&|edit| !shows(edit, &expected)),
    }
}

/// The few likeliest ways to show less.
fn likeliest(cell: &FailingCell<'_, impl Lab>, base: &Setup, tools: &[String]) -> Vec<Hypothesis> {
    let Parts { all, copied, spare } = parts(cell, base, tools);
    let stripped = "strip the definitions to names and types";
    let words_for = |changes: &Vec<Change>, words| if *changes == all { stripped } else { words };
    let groups = [
        (
            words_for(
                &copied,
                "remove from the definitions what the model may have copied",
            ),
            copied,
        ),
        (
            words_for(
                &spare,
                "strip the definitions of all but the expected values",
            ),
            spare,
        ),
        (stripped, all.clone()),
    ];
    let groups = groups
        .into_iter()
        .filter(|(_, changes)| !changes.is_empty());
    groups
        .map(|(words, changes)| Hypothesis::new(base, changes).called(words))
        .collect()
}

/// For a case that needs one part while another harms.
fn by_halves(cell: &FailingCell<'_, impl Lab>, base: &Setup, tools: &[String]) -> Vec<Hypothesis> {
    let remove = |some| Hypothesis::new(base, some).called("remove some parts of the definitions");
    subsets(&parts(cell, base, tools).all)
        .into_iter()
        .map(remove)
        .collect()
}

pub fn likeliest_parts(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    cell.on_each_base(|base| likeliest(cell, base, &tools_involved(cell, base)))
}

pub fn halves(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    cell.on_each_base(|base| by_halves(cell, base, &tools_involved(cell, base)))
}

pub fn repairs(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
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
            Some(mistaken) if mistaken.id != missed.id => {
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

/// For a value of the user's that the model drops or alters. These tell it nothing new, so as a
/// rule they are fixes for a weak model, and no sign that the definition lacks anything.
pub fn reminders(example: &Example) -> Vec<Repair> {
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

fn every_removal(cell: &FailingCell<'_, impl Lab>, tools: &[String]) -> Vec<Lead> {
    let removals = [
        likeliest(cell, cell.host, tools),
        by_halves(cell, cell.host, tools),
    ];
    try_each(removals.into_iter().flatten().map(Hypothesis::optional))
}

/// Another model may pass only because it ignores a false sentence that this one obeys.
pub fn instead_of_the_model(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    if !cell.may_edit() || !ledger.cure().is_some_and(Entry::blames_the_model) {
        return Vec::new();
    }
    every_removal(cell, &tools_involved(cell, cell.host))
}

/// Nobody wants to remove a tool, and it may be one sentence that does the harm.
pub fn inside_the_removed_tool(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let removed = ledger.members().filter(|change| change.removes_a_tool());
    let tools: Vec<_> = removed
        .filter_map(Change::tool)
        .map(str::to_owned)
        .collect();
    let is_new = ledger
        .cure()
        .is_some_and(|cure| cure.hypothesis.since().is_some());
    if tools.is_empty() || is_new {
        return Vec::new();
    }
    every_removal(
        cell,
        &unique(tools.into_iter().chain(tools_involved(cell, cell.host))),
    )
}

/// An edit that works, though the cause is a setting that the server's author cannot change.
pub fn as_a_way_round(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let could_work =
        cell.may_edit() && ledger.blames_a_setting() && cell.also_in_the_way().is_none();
    if !could_work || !super::fixes::needs_a_way_round(cell, ledger) {
        return Vec::new();
    }
    let removals = likeliest(cell, cell.host, &tools_involved(cell, cell.host));
    try_each(removals.into_iter().map(|removal| Hypothesis {
        aim: Aim::FirstFix,
        ..removal
    }))
}
