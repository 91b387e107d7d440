//! Whether an edit that mends one case breaks another.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;

use super::Investigation;
use crate::experiments::blame::search::{Probed, Prober, Stuck, TrialLog};
use crate::host::{Change, Setup};
use crate::lab::{Lab, PlannedCell};
use crate::mcp::Tool;
use crate::project::Case;
use crate::stats::Certainty;

/// Of more cases than this, an even sample is run.
const MOST_CASES: usize = 40;

pub struct SideEffects {
    pub cure: Vec<Change>,
    /// How many other cases were run with it.
    pub checked: usize,
    pub breaks: Vec<String>,
    pub stuck: Option<Stuck>,
}

impl<L: Lab> Investigation<'_, L> {
    /// No other search may run meanwhile, since this adds to the logs of other cases.
    pub async fn side_effects(
        &self,
        cure: Vec<Change>,
        logs: &HashMap<&str, TrialLog>,
    ) -> SideEffects {
        let (planned, catalog) = (self.prober.planned, self.definitions());
        let (edits, others): (Vec<_>, Vec<_>) =
            cure.iter().partition(|change| change.edit().is_some());
        let edited: Vec<_> =
            edits.iter().map(|change| catalog.find(change.edit()?.tool.as_ref()?)).collect();
        let touches = |case: &Case, tool: Option<&Arc<Tool>>| {
            // Every case is shown the instructions.
            let Some(tool) = tool else { return true };
            let expected = case
                .expected()
                .iter()
                .flat_map(|call| call.tool.iter())
                .any(|name| tool.is_named(name));
            expected || case.expected().is_empty() || tool.matches_any(&case.never)
        };
        let cases = self.alternatives.cases.iter().filter(|(case, _)| {
            case.id != planned.case.id && edited.iter().any(|tool| touches(case, *tool))
        });
        let cases: Vec<_> = cases.collect();
        let checks = cases.iter().step_by(cases.len().div_ceil(MOST_CASES).max(1)).map(
            async |(case, pass_rate)| {
                let setup = match case.runs_on(&planned.host.name) {
                    true => planned.setup.with(others.iter().copied()),
                    false => Setup {
                        patches: planned.setup.patches.clone(),
                        ..Setup::reference(&planned.setup.model)
                    },
                };
                let other = PlannedCell {
                    case: case.clone(),
                    setup,
                    pass_rate: *pass_rate,
                    is_chosen: false,
                    ..planned.clone()
                };
                let prober = Prober::plain(self.prober.lab, &other, &logs[case.id.as_str()]);
                (&case.id, is_worse(&prober, &other.setup.with(edits.iter().copied())).await)
            },
        );
        let mut found =
            SideEffects { cure: cure.clone(), checked: 0, breaks: Vec::new(), stuck: None };
        for (case, worse) in join_all(checks).await {
            match worse {
                Ok(worse) => {
                    found.checked += 1;
                    found.breaks.extend(worse.then(|| case.clone()));
                }
                Err(Stuck::Unplayable(_)) => {}
                Err(stuck) => found.stuck = Some(stuck),
            }
        }
        found
    }
}

/// Most cases pass with the edit, and are then never run without it.
async fn is_worse(prober: &Prober<'_, impl Lab>, edited: &Setup) -> Probed<bool> {
    let (before, sure) = (&prober.planned.setup, Certainty::FIRM.times(1.5));
    let failed_anyway =
        prober.pass_test.likely_passes(prober.tally(before), Certainty::FIRM) == Some(false);
    Ok(!failed_anyway
        && !prober.is_healthy(edited, Certainty::SCREENING).await?
        && prober.screens(before).await?
        && !prober.is_healthy(edited, sure).await?)
}
