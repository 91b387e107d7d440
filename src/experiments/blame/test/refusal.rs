//! Which tools make an API refuse the whole list.

use std::sync::Arc;

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::ledger::{Outcome, Refusal};
use crate::experiments::blame::search::{Probed, Prober, minimal};
use crate::host::{Change, Dimension, Setting, Setup};
use crate::lab::Lab;
use crate::trial::grade::FailureKind;

/// Beyond these, the API objects to the list as a whole, such as to its length.
const MOST_CULPRITS: usize = 8;
const MOST_JOINT: usize = 2;

pub async fn narrow<L: Lab>(cell: &FailingCell<'_, L>, prober: &Prober<'_, L>) -> Probed<Outcome> {
    let tools = culprits(cell, prober).await?;
    let on_reference = tools.is_some() && is_rejected(prober, &cell.reference()).await?;
    let without = prober.arm(&cell.host.with(&Change::hiding(tools.iter().flatten())));
    Ok(Outcome::Refused(Refusal {
        tools,
        on_reference,
        without: without.good_example(),
    }))
}

/// A refusal comes before any sampling, so one trial tells.
async fn is_rejected(prober: &Prober<'_, impl Lab>, setup: &Setup) -> Probed<bool> {
    if prober.arm(setup).trials() == 0 {
        prober.run(setup, 1).await?;
    }
    let failures = prober.arm(setup).failures;
    Ok(failures
        .iter()
        .any(|failed| failed.failure.kind == FailureKind::Rejected))
}

async fn culprits<L: Lab>(
    cell: &FailingCell<'_, L>,
    prober: &Prober<'_, L>,
) -> Probed<Option<Vec<String>>> {
    let all: Vec<String> = cell.lab.catalog().ids().map(str::to_owned).collect();
    // An API that refuses even the plainest tool takes none.
    let plainest =
        serde_json::json!([{"name": "noop", "description": "Does nothing.", "result": ""}]);
    let plainest = Change::Add(Arc::new(Setting::new(
        Dimension::Tools,
        "builtin",
        "noop",
        plainest,
    )));
    let only_the_plainest = cell
        .reference()
        .with(Change::hiding(&all).iter().chain([&plainest]));
    if is_rejected(prober, &only_the_plainest).await? {
        return Ok(None);
    }
    let is_rejected_showing = async |shown: &[String], _| {
        let hidden = all.iter().filter(|id| !shown.contains(id));
        is_rejected(prober, &cell.host.with(&Change::hiding(hidden))).await
    };
    let mut culprits = Vec::new();
    let mut rest = all.clone();
    while is_rejected_showing(&rest, false).await? {
        let Ok(found) = minimal(&rest, MOST_JOINT, is_rejected_showing).await? else {
            return Ok(None);
        };
        if culprits.len() >= MOST_CULPRITS {
            return Ok(None);
        }
        rest.retain(|id| !found.contains(id));
        culprits.extend(found);
    }
    Ok(Some(culprits))
}
