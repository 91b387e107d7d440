//! Trying one hypothesis. Nothing else in `blame` spends a trial.

mod crowding;
mod observed;
mod other_cases;
mod partial;
mod refusal;
mod steadiness;

pub use observed::{with_observed, with_observed_settings};
pub use other_cases::check_other_cases;

use super::failing_cell::FailingCell;
use super::hypothesis::{Hypothesis, Method};
use super::ledger::{Cure, Entry, Outcome, Unsteady};
use super::search::{ConfirmedCause, Probed, Prober, Stuck, minimal};
use crate::host::{Change, Setup};
use crate::lab::{Lab, Sample};
use crate::stats::Certainty;

/// One could miss a server that errs only sometimes.
const REHEARSALS: u32 = 3;
/// The most changes that a fix picks from those proposed.
const MOST_PICKED: usize = 3;

pub async fn test<L: Lab>(
    cell: &FailingCell<'_, L>,
    prober: &Prober<'_, L>,
    hypothesis: Hypothesis,
) -> Entry {
    let setup = hypothesis.setup();
    let tested = match hypothesis.method {
        Method::Screen => screen(prober, &setup).await,
        Method::Explain => explain(cell, prober, cell.host, &hypothesis).await,
        Method::ExplainBase => explain(cell, prober, &hypothesis.base, &hypothesis).await,
        Method::Measure => {
            measure(cell, prober, &hypothesis.base, hypothesis.changes.clone()).await
        }
        Method::MeasureFewest => measure_fewest(cell, prober, &hypothesis).await,
        Method::CountTools => crowding::count_tools(prober, &hypothesis.changes).await,
        Method::NarrowRefusal => refusal::narrow(cell, prober).await,
        Method::Repeat(checkpoint) => steadiness::repeat(cell, prober, checkpoint).await,
        Method::Rehearse => rehearse(prober, &setup).await,
    };
    let outcome = match tested {
        Ok(outcome) => outcome,
        Err(Stuck::AnyChangeHelps(tipped)) => Outcome::Unsteady(Unsteady::AnyChangeHelps(tipped)),
        // A case that the rehearsal cannot play with some change does not pass with it.
        Err(Stuck::Unplayable(_)) if setup != cell.reference() => Outcome::NoHelp,
        Err(stuck) => Outcome::NotFinished(stuck),
    };
    let tally = match &outcome {
        Outcome::Cures(Cure { causes, .. }) if !causes.is_empty() => {
            causes[0].tests[0].without.tally()
        }
        Outcome::Cures(Cure { changes, .. }) if !changes.is_empty() => {
            prober.fresh_arm(&hypothesis.base.with(changes)).tally()
        }
        _ => prober.arm(&setup).tally(),
    };
    Entry {
        hypothesis,
        outcome,
        tally,
        other_cases: None,
    }
}

fn cures_if(passes: bool) -> Outcome {
    if passes {
        Outcome::Cures(Cure::default())
    } else {
        Outcome::NoHelp
    }
}

fn caused_by(causes: Vec<ConfirmedCause>) -> Outcome {
    Outcome::Cures(Cure {
        causes,
        ..Cure::default()
    })
}

async fn screen(prober: &Prober<'_, impl Lab>, setup: &Setup) -> Probed<Outcome> {
    prober.screens(setup).await.map(cures_if)
}

async fn explain<L: Lab>(
    cell: &FailingCell<'_, L>,
    prober: &Prober<'_, L>,
    failing: &Setup,
    hypothesis: &Hypothesis,
) -> Probed<Outcome> {
    let passing = hypothesis.setup();
    if passing == *failing || prober.has_recovered(failing) {
        return Ok(Outcome::NoHelp);
    }
    // A setup other than the cell's own has yet to be seen to fail.
    if failing != cell.host && !fails_like_the_cell(cell, prober, failing).await? {
        return Ok(Outcome::NoHelp);
    }
    let passes = prober.screens(&passing).await?;
    if passes
        && let Some(causes) = prober
            .explain(failing, &passing, cell.known_causes())
            .await?
    {
        let is_a_group = causes.iter().any(|cause| !cause.minimal);
        let limit = if is_a_group {
            prober.limit_reached.get()
        } else {
            None
        };
        return Ok(Outcome::Cures(Cure {
            causes,
            limit,
            ..Cure::default()
        }));
    }
    if let Some(cause) = partial::cure(cell, prober, hypothesis).await? {
        return Ok(caused_by(vec![cause]));
    }
    Ok(if passes {
        Outcome::Chance
    } else {
        Outcome::NoHelp
    })
}

async fn fails_like_the_cell<L: Lab>(
    cell: &FailingCell<'_, L>,
    prober: &Prober<'_, L>,
    setup: &Setup,
) -> Probed<bool> {
    if prober.passes(setup, Certainty::FIRM).await? {
        return Ok(false);
    }
    let theirs = prober.arm(setup);
    let ours = prober.arm(&cell.reference());
    let both = theirs.typical().zip(ours.typical());
    Ok(both.is_some_and(|(theirs, ours)| theirs.failure.is_like(&ours.failure)))
}

/// A fix is held to the case's pass rate over whole trials, and only over those that did not choose it.
async fn measure<L: Lab>(
    cell: &FailingCell<'_, L>,
    prober: &Prober<'_, L>,
    base: &Setup,
    changes: Vec<Change>,
) -> Probed<Outcome> {
    let setup = base.with(&changes);
    let decide = |tally| {
        let is_hopeless =
            prober.pass_test.likely_passes(tally, Certainty::SCREENING) == Some(false);
        if is_hopeless {
            Some(false)
        } else {
            prober.pass_test.passes(tally, Certainty::FIRM)
        }
    };
    let works = cell.seems_to_pass(&setup) != Some(false)
        && prober.decide_afresh(&setup, Sample::tally, decide).await?;
    Ok(if works {
        Outcome::Cures(Cure {
            changes,
            ..Cure::default()
        })
    } else {
        Outcome::NoHelp
    })
}

async fn measure_fewest<L: Lab>(
    cell: &FailingCell<'_, L>,
    prober: &Prober<'_, L>,
    Hypothesis { base, changes, .. }: &Hypothesis,
) -> Probed<Outcome> {
    let helps =
        async |some: &[Change], _| prober.passes(&base.with(some), Certainty::SCREENING).await;
    if !helps(changes, false).await? {
        return Ok(Outcome::NoHelp);
    }
    match minimal(changes, MOST_PICKED, helps).await? {
        Ok(fewest) => measure(cell, prober, base, fewest).await,
        Err(_) => Ok(Outcome::Chance),
    }
}

/// The trials are read by whoever asked for them, so one that cannot be played is no obstacle.
async fn rehearse(prober: &Prober<'_, impl Lab>, setup: &Setup) -> Probed<Outcome> {
    let rehearsed = prober.run(setup, REHEARSALS).await;
    Ok(cures_if(
        rehearsed.is_ok_and(|sample| sample.passed == REHEARSALS),
    ))
}
