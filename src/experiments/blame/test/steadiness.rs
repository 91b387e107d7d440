//! Whether the failure is there to be explained, or comes and goes by itself.

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::Checkpoint;
use crate::experiments::blame::ledger::{Outcome, Unsteady};
use crate::experiments::blame::search::{Probed, Prober, Stuck};
use crate::lab::{Lab, PlannedCell};
use crate::stats::{Certainty, differs_from_baseline};

/// The chance of calling a steady failure fragile.
const ALPHA: f64 = 0.01;

pub async fn repeat<L: Lab>(
    cell: &FailingCell<'_, L>,
    prober: &Prober<'_, L>,
    checkpoint: Checkpoint,
) -> Probed<Outcome> {
    let host = cell.host;
    let first = cell.decided.sample.tally();
    let looks_for_an_edge = match (checkpoint, cell.decided.passes) {
        (_, None) => {
            return Err(Stuck::Unfinished(PlannedCell::shortfall(
                cell.lab,
                &cell.decided.sample,
            )));
        }
        (_, Some(true)) => return Ok(Outcome::Unsteady(Unsteady::Passes)),
        (Checkpoint::First, _) => passes_in_other_words(prober).await?,
        (Checkpoint::Later, _) => true,
        // What follows rests on "it fails everywhere", which a bad spell would also give.
        (Checkpoint::Last, _) => {
            if !prober.is_certain(host) && prober.run(host, 2).await?.passed > 0 {
                prober.run(host, 6).await?;
            }
            true
        }
    };
    let varied = prober.varied(host);
    let has_gained = varied.rate() > first.rate() && differs_from_baseline(first, varied, ALPHA);
    if looks_for_an_edge && has_gained {
        let again = prober.repeat_cell(2).await?.tally();
        return Ok(Outcome::Unsteady(Unsteady::Fragile {
            first,
            varied,
            again,
        }));
    }
    // A cell that was run to catch a mild fault is not overturned by a coarser test.
    let passes = cell.planned.detecting.is_none()
        && prober.passes(host, Certainty::FIRM).await?
        && prober.pass_test.met_by(prober.plain_arm(host).tally());
    Ok(if passes {
        Outcome::Unsteady(Unsteady::Passes)
    } else {
        Outcome::NoHelp
    })
}

/// At temperature 0 the first trials were one trial, repeated. One more can spare a whole search.
async fn passes_in_other_words(prober: &Prober<'_, impl Lab>) -> Probed<bool> {
    let host = &prober.planned.setup;
    if !prober.lab.traits(&host.model).is_greedy || prober.run(host, 1).await?.passed == 0 {
        return Ok(false);
    }
    match prober.check_that_it_still_fails(host).await {
        Ok(()) => Ok(false),
        Err(Stuck::Recovered) => Ok(true),
        Err(stuck) => Err(stuck),
    }
}
