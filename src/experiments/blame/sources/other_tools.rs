//! The other tools may be in the way: one of them, or their sheer number.

use super::definitions;
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Hypothesis, Lead, Meaning, Method, try_each};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::repairs::neighbours;
use crate::host::{Change, Setup};
use crate::lab::Lab;
use crate::mcp::Tool;
use crate::mcp::edit::{self, Edit};
use crate::text::unique;
use crate::trial::grade::Clue;

/// With no tool to call, or none that is forbidden, a case would pass for the wrong reason.
fn could_be_distracted(cell: &FailingCell<'_, impl Lab>) -> bool {
    !cell.is_rehearsed()
        && cell.may_be_the_models_doing()
        && !cell.case.expected().is_empty()
        && cell.decided.sample.forbidden == 0
        && !cell.has_resisted_elsewhere()
}

/// The tool that the model calls in the expected one's place.
fn mistaken<'a>(cell: &'a FailingCell<'_, impl Lab>) -> Option<&'a Tool> {
    let Some(Clue::LookAlike(twin)) = cell.clue() else {
        return None;
    };
    cell.definitions.find(twin).map(AsRef::as_ref)
}

/// Taking away the wrong choice cures any wrong choice. That says something of the server only if
/// the two tools do look alike. Unless the choice did harm, they must be hard to tell apart.
fn is_a_look_alike(cell: &FailingCell<'_, impl Lab>, tool: &Tool) -> bool {
    let example = cell.example(cell.host);
    let is_harm_shown = example.is_some_and(|it| it.proof_of_harm().is_some());
    cell.expected_tools().iter().any(|expected| {
        neighbours::are_twins(tool, expected)
            || is_harm_shown && neighbours::look_alike(tool, expected)
    })
}

pub fn look_alike(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    if !could_be_distracted(cell) || !cell.may_edit() {
        return Vec::new();
    }
    let twin = mistaken(cell).filter(|tool| is_a_look_alike(cell, tool));
    try_each(twin.map(|tool| Hypothesis::new(cell.host, vec![Change::Edit(Edit::removing(tool))])))
}

/// The sets of tools that the case might do without, each with the mistaken one first.
fn spare_sets(cell: &FailingCell<'_, impl Lab>) -> Vec<Vec<String>> {
    if !could_be_distracted(cell) {
        return Vec::new();
    }
    let hides = |setup: &Setup, id: &str| {
        setup
            .settings
            .iter()
            .any(|setting| setting.is_hidden_tool() && setting.item == id)
    };
    let expected = cell.expected_tools();
    let ids = cell
        .definitions
        .ids()
        .filter(|id| expected.iter().all(|tool| tool.id != *id));
    let mut others: Vec<String> = ids
        .filter(|id| !hides(cell.host, id))
        .map(Into::into)
        .collect();
    others.sort_by_key(|id| mistaken(cell).is_none_or(|tool| tool.id != *id));
    // Another host's list may keep a tool that the case needs, and does not name.
    let hosts = cell.alternatives.hosts.iter();
    let theirs = hosts.map(|host| {
        others
            .iter()
            .filter(|id| hides(host, id))
            .cloned()
            .collect()
    });
    let sets = unique(std::iter::once(others.clone()).chain(theirs));
    let sets = sets.into_iter().filter(|spare| !spare.is_empty());
    sets.take(1 + super::host::MOST_OTHER_HOSTS).collect()
}

fn hiding(cell: &FailingCell<'_, impl Lab>, spare: &[String]) -> Hypothesis {
    Hypothesis::new(cell.host, Change::hiding(spare)).called("hide the other tools")
}

pub fn screen_without_them(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let screen = |spare: &Vec<String>| hiding(cell, spare).tested_by(Method::Screen, Aim::Evidence);
    try_each(spare_sets(cell).iter().map(screen))
}

/// The set without which the cell passes.
fn in_the_way(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Option<Vec<String>> {
    spare_sets(cell)
        .into_iter()
        .find(|spare| ledger.passed_screening(&hiding(cell, spare).setup()))
}

pub fn too_many(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    try_each(in_the_way(cell, ledger).map(|spare| {
        hiding(cell, &spare)
            .meaning(Meaning::Crowding)
            .tested_by(Method::CountTools, Aim::Cause)
    }))
}

pub fn which_one(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let Some(spare) = in_the_way(cell, ledger) else {
        return Vec::new();
    };
    let unlike = mistaken(cell).filter(|tool| !is_a_look_alike(cell, tool));
    let tools = spare
        .iter()
        .filter(|id| unlike.is_none_or(|tool| tool.id != **id));
    let tools = tools.filter_map(|id| cell.definitions.find(id));
    let tools: Vec<&Tool> = tools.map(AsRef::as_ref).collect();
    let example = cell.steady_example(cell.host);
    let is_only_a_slip =
        example.is_some_and(|it| it.mistake().is_some() && it.proof_of_harm().is_none());
    // A weak model is tipped by the loss of any tool. So some part of it must be the cause.
    let (edits, words) = if is_only_a_slip {
        let parts = tools.iter().flat_map(|tool| edit::removals(tool, |_| true));
        let suspects = definitions::suspects(cell, cell.host, parts.collect());
        (
            suspects,
            "remove what the other tools say that bears on the mistake",
        )
    } else {
        let whole = tools.into_iter().map(Edit::removing);
        (whole.collect(), "remove the other tools")
    };
    if edits.is_empty() || !cell.may_edit() {
        return Vec::new();
    }
    let removals = edits.into_iter().map(Change::Edit).collect();
    try_each([Hypothesis::new(cell.host, removals).called(words)])
}

pub fn hide_the_look_alike(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    // A host that hides or blocks the right tool leaves the model nothing but the wrong one.
    if ledger.blames_a_setting() && cell.also_in_the_way().is_some() {
        return Vec::new();
    }
    let hide = |tool: &Tool| Hypothesis::new(cell.host, Change::hiding([&tool.id]));
    try_each(mistaken(cell).map(|tool| hide(tool).into_fix(Aim::EveryFix)))
}
