//! Whether an edit that mends one case breaks another.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::join_all;

use crate::experiments::blame::Logs;
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::ledger::{Entry, Ledger, OtherCases};
use crate::experiments::blame::search::{Probed, Prober, Stuck};
use crate::experiments::repairs::neighbours::words;
use crate::experiments::verdict::OtherCase;
use crate::host::{Change, Setup};
use crate::lab::{Lab, PlannedCell};
use crate::mcp::Tool;
use crate::project::Case;
use crate::stats::Certainty;

/// Of more cases than this, an even sample is run.
const MOST_CASES: usize = 40;
/// The cases of other tools that are run too, since a new description can draw their calls away.
const MOST_NEIGHBOURS: usize = 10;

/// Checks each fix that edits the server. With no such fix, it checks the cure.
/// No other search may run meanwhile, since this adds to the logs of other cases.
pub async fn check_other_cases<L: Lab>(
    cell: &FailingCell<'_, L>,
    ledger: &mut Ledger,
    logs: &Logs<'_>,
    chosen: &HashSet<&str>,
) {
    let mut has_a_fix = false;
    for entry in ledger.entries.iter_mut().filter(|entry| entry.is_fix()) {
        let changes = entry
            .cure()
            .map(|cure| cure.changes.clone())
            .unwrap_or_default();
        has_a_fix |= changes.iter().any(Change::is_definition);
        entry.other_cases = run(cell, &changes, logs, chosen).await;
    }
    if has_a_fix || ledger.is_settled() {
        return;
    }
    let is_a_cure = |entry: &&mut Entry| entry.hypothesis.aim.is_cause() && entry.holds();
    if let Some(entry) = ledger.entries.iter_mut().rev().find(is_a_cure) {
        let first_cause = entry.cure().and_then(|cure| cure.causes.first());
        let changes = first_cause
            .map(|cause| cause.cures().remove(0))
            .unwrap_or_default();
        entry.other_cases = run(cell, &changes, logs, chosen).await;
    }
}

/// `None` if the changes hold no edit of hostsim's own.
async fn run<L: Lab>(
    cell: &FailingCell<'_, L>,
    changes: &[Change],
    logs: &Logs<'_>,
    chosen: &HashSet<&str>,
) -> Option<OtherCases> {
    let (edits, others): (Vec<_>, Vec<_>) = changes
        .iter()
        .partition(|change| change.is_definition() && !change.is_patch());
    // Nobody is advised to remove a tool, so there is nothing to check.
    if edits.is_empty() || edits.iter().copied().any(Change::removes_a_tool) {
        return None;
    }
    let checks = cases_at_risk(cell, &edits)
        .into_iter()
        .map(async |(case, pass_rate)| {
            let setup = if case.runs_on(&cell.planned.host.name) {
                cell.host.with(others.iter().copied())
            } else {
                Setup {
                    patches: cell.host.patches.clone(),
                    ..Setup::reference(&cell.host.model)
                }
            };
            // Its writes are guarded by this cell's host, so only that host's own cases may make any.
            let is_chosen = chosen.contains(case.id.as_str()) && setup == *cell.host;
            let planned = PlannedCell {
                case: case.clone(),
                setup,
                pass_rate: *pass_rate,
                is_chosen,
                ..cell.planned.clone()
            };
            let prober = Prober::plain(cell.lab, &planned, &logs[case.id.as_str()]);
            fares(&prober, &planned.setup.with(edits.iter().copied())).await
        });
    let mut found = OtherCases::default();
    for fared in join_all(checks).await {
        match fared {
            Ok(other) => found.run.extend(other),
            Err(Stuck::Unplayable(_)) => {}
            Err(stuck) => found.stuck = Some(stuck),
        }
    }
    Some(found)
}

/// The cases that use an edited tool, and those of the other tools that read most like it.
fn cases_at_risk<'a, L: Lab>(
    cell: &FailingCell<'a, L>,
    edits: &[&Change],
) -> Vec<&'a (Arc<Case>, f64)> {
    // `None` stands for the instructions, which every case is shown.
    let edited: Vec<Option<&Arc<Tool>>> = edits
        .iter()
        .map(|edit| cell.definitions.find(edit.tool()?))
        .collect();
    let uses = |case: &Case, tool: &Tool| {
        case.calls_to(tool).next().is_some()
            || case.expected().is_empty()
            || tool.matches_any(&case.never)
    };
    let others = cell
        .alternatives
        .cases
        .iter()
        .filter(|(case, _)| case.id != cell.case.id);
    let (users, mut neighbours): (Vec<_>, Vec<_>) = others.partition(|(case, _)| {
        edited
            .iter()
            .any(|tool| tool.is_none_or(|tool| uses(case, tool)))
    });

    // The rehearsal is never drawn away, and nor is any model by a result that it does not get.
    if cell.is_rehearsed() || edits.iter().all(|edit| edit.edit().is_none()) {
        neighbours.clear();
    }
    let words_of_the_edited: HashSet<String> = edited
        .iter()
        .flatten()
        .flat_map(|tool| words(&about(tool)))
        .collect();
    neighbours.sort_by_cached_key(|(case, _)| {
        let tools = case.expected().iter().flat_map(|call| call.tool.iter());
        let tools = tools.filter_map(|name| cell.definitions.find(name));
        let text = tools.fold(case.question(), |text, tool| text + " " + &about(tool));
        std::cmp::Reverse(words(&text).intersection(&words_of_the_edited).count())
    });
    neighbours.truncate(MOST_NEIGHBOURS);

    let step = users.len().div_ceil(MOST_CASES - neighbours.len()).max(1);
    users.into_iter().step_by(step).chain(neighbours).collect()
}

fn about(tool: &Tool) -> String {
    format!("{} {}", tool.name, tool.description())
}

/// `None` for a case that fails anyway. Most pass with the edit, and are then never run without it.
async fn fares(prober: &Prober<'_, impl Lab>, edited: &Setup) -> Probed<Option<OtherCase>> {
    let before = &prober.planned.setup;
    if prober
        .pass_test
        .likely_passes(prober.tally(before), Certainty::FIRM)
        == Some(false)
    {
        return Ok(None);
    }
    let mut is_broken = !prober.is_healthy(edited, Certainty::SCREENING).await?;
    if is_broken {
        if !prober.screens(before).await? {
            return Ok(None);
        }
        is_broken = !prober
            .is_healthy(edited, Certainty::FIRM.times(1.5))
            .await?;
    }
    Ok(Some(OtherCase {
        case: prober.planned.case.id.clone(),
        before: prober.tally(before),
        after: prober.tally(edited),
        is_broken,
    }))
}
