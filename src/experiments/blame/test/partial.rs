//! An edit that ends the failure, and uncovers a lesser one that nothing mends.

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::Hypothesis;
use crate::experiments::blame::search::{ConfirmedCause, Probed, Prober, minimal};
use crate::host::Change;
use crate::lab::{Lab, Sample};
use crate::stats::Certainty;

const MOST_PAIRS: u32 = 24;
const MOST_JOINT: usize = 3;
/// Trials without the first failure, after which it is taken to be gone.
const TRIALS_WITHOUT_IT: u32 = 3;

/// The edit is then confirmed as a cause, but is no fix for the cell.
pub async fn cure<L: Lab>(
    cell: &FailingCell<'_, L>,
    prober: &Prober<'_, L>,
    Hypothesis { base, changes, .. }: &Hypothesis,
) -> Probed<Option<ConfirmedCause>> {
    let is_an_edit = !changes.is_empty() && changes.iter().all(Change::is_definition);
    if !is_an_edit || base != cell.host {
        return Ok(None);
    }
    let Some(original) = cell.typical() else {
        return Ok(None);
    };
    let is_rid_of_it = |sample: &Sample| {
        !sample
            .failures
            .iter()
            .any(|failed| failed.failure.is_like(&original.failure))
    };
    let so_far = prober.arm(&base.with(changes));
    if so_far.passed == 0
        || !is_rid_of_it(&so_far)
        || prober.passes(&cell.reference(), Certainty::FIRM).await?
    {
        return Ok(None);
    }
    let ends_it = async |some: &[Change], _| {
        let setup = base.with(some);
        while is_rid_of_it(&prober.arm(&setup)) && prober.arm(&setup).trials() < TRIALS_WITHOUT_IT {
            prober.run(&setup, 1).await?;
        }
        Ok(is_rid_of_it(&prober.arm(&setup)))
    };
    let fewest = minimal(changes, MOST_JOINT, ends_it)
        .await?
        .unwrap_or_else(|_| changes.clone());
    let confirmed = prober
        .confirm_gain(base, &fewest, MOST_PAIRS, Some(&is_rid_of_it))
        .await?;
    Ok(if is_rid_of_it(&prober.arm(&base.with(&fewest))) {
        confirmed
    } else {
        None
    })
}
