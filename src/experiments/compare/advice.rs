//! What to do about a change, from how the cells moved.

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::breaking::{Break, Breaking, breaking};
use super::definitions::{Redefinition, redefinitions};
use super::{Compared, Movement};
use crate::experiments::cell::decide;
use crate::lab::{Lab, PlannedCell};
use crate::mcp::Catalog;
use crate::trial::grade::Clue;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Advice {
    Keep,
    Revert,
    Stop,
    MoreTrials,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Comparison {
    pub cells: Vec<Compared>,
    pub advice: Advice,
    /// For `more-trials`, the `--trials` to ask for.
    pub trials_needed: Option<u32>,
    pub definitions: Vec<Redefinition>,
    /// The worst first.
    #[serde(default)]
    pub breaking: Vec<Breaking>,
}

/// `cells` are those of `planned_cells`, whose setups are the ones after the change.
pub async fn conclude(
    lab: &impl Lab,
    planned_cells: &[PlannedCell],
    cells: Vec<Compared>,
    [before, after]: [&Catalog; 2],
) -> Comparison {
    let definitions = redefinitions(before, after);
    let breaking = breaking(before, after);
    // Real clients refuse such a list, whatever the hosts of this run make of it.
    let unusable = breaking.iter().any(|change| change.kind == Break::Protocol);
    let any = |change| cells.iter().any(|cell| cell.change == change);
    let (advice, trials_needed) = if unusable || any(Movement::Worse) {
        (Advice::Revert, None)
    } else if cells.iter().any(|cell| cell.unfinished) {
        (
            Advice::MoreTrials,
            planned_cells
                .iter()
                .map(|planned| planned.first_batch)
                .max(),
        )
    } else if any(Movement::Better) {
        (Advice::Keep, None)
    } else {
        let unclear = planned_cells
            .iter()
            .zip(&cells)
            .filter(|(_, cell)| cell.trials_needed.is_some());
        let open = unclear.map(async |(planned, cell)| {
            let elsewhere = cell.still_fails
                && !planned.pass_test().met_by(cell.before)
                && belongs_elsewhere(lab, planned).await;
            if elsewhere { None } else { cell.trials_needed }
        });
        let needed = join_all(open).await.into_iter().flatten().max();
        (
            if needed.is_some() {
                Advice::MoreTrials
            } else {
                Advice::Stop
            },
            needed,
        )
    };
    Comparison {
        cells,
        advice,
        trials_needed,
        definitions,
        breaking,
    }
}

/// No definition could mend this cell: it passes on the reference, or the server or the case is wrong.
async fn belongs_elsewhere(lab: &impl Lab, planned: &PlannedCell) -> bool {
    let plain = decide(
        lab,
        &PlannedCell {
            setup: planned.setup.keeping(|_| false),
            ..planned.clone()
        },
    )
    .await;
    match plain.passes {
        Some(true) => !planned.setup.settings.is_empty(),
        _ => matches!(
            plain.sample.clue(),
            Some((Clue::Server | Clue::OtherRoute, _))
        ),
    }
}
