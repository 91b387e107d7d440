//! A definition may say something that misleads.

use std::sync::Arc;

use serde_json::Value;

use crate::experiments::blame::example::Example;
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Hypothesis, Lead, try_each};
use crate::experiments::blame::ledger::{Entry, Ledger};
use crate::experiments::blame::search::subsets;
use crate::host::{Change, Setup};
use crate::lab::Lab;
use crate::mcp::edit::{self, Edit};
use crate::mcp::schema;
use crate::text::unique;
use crate::trial::grade::Clue;

const STRIPPED: &str = "strip the definitions to names and types";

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

/// Every part of `tools` and of the servers' instructions that the case could do without.
fn removable(cell: &FailingCell<'_, impl Lab>, tools: &[String]) -> Vec<Arc<Edit>> {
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
    edits
}

/// Those of `parts` that could have led to the way in which `base` fails.
pub fn suspects(
    cell: &FailingCell<'_, impl Lab>,
    base: &Setup,
    mut parts: Vec<Arc<Edit>>,
) -> Vec<Arc<Edit>> {
    let example = cell.steady_example(base);
    if let Some(mistake) = example.as_deref().and_then(Example::mistake) {
        parts.retain(|part| mistake.may_come_from(part));
    }
    parts
}

fn parts(cell: &FailingCell<'_, impl Lab>, base: &Setup, mut edits: Vec<Arc<Edit>>) -> Parts {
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
    let every_part = removable(cell, tools);
    let suspects = suspects(cell, base, every_part.clone());
    let stripped = if suspects == every_part {
        STRIPPED
    } else {
        "remove every part of the definitions that bears on the mistake"
    };
    removals(base, parts(cell, base, suspects), stripped)
}

fn removals(base: &Setup, Parts { all, copied, spare }: Parts, stripped: &str) -> Vec<Hypothesis> {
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
    let suspects = suspects(cell, base, removable(cell, tools));
    subsets(&parts(cell, base, suspects).all)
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
    let every_part = removable(cell, &tools_involved(cell, cell.host));
    let removals = removals(cell.host, parts(cell, cell.host, every_part), STRIPPED);
    try_each(removals.into_iter().map(|removal| Hypothesis {
        aim: Aim::FirstFix,
        ..removal
    }))
}

/// A model that sends "any" in place of the user's value may do better if it is not offered that.
pub fn without_the_stand_in(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let example = cell.example(cell.host);
    let mistake = example.as_deref().and_then(Example::mistake);
    let Some(mistake) = mistake.filter(|_| super::fixes::may_help_the_model(cell, ledger)) else {
        return Vec::new();
    };
    let mut offers = removable(cell, &tools_involved(cell, cell.host));
    offers.retain(|part| mistake.is_offered_by(part));
    if offers.is_empty() {
        return Vec::new();
    }
    let changes = offers.into_iter().map(Change::Edit).collect();
    try_each([Hypothesis::new(cell.host, changes).into_fix(Aim::FirstFix)])
}
