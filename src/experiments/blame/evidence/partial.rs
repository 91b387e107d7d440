//! A change that cures the failure, and uncovers a lesser one that nothing mends.

use super::Investigation;
use crate::experiments::blame::search::{ConfirmedCause, Probed, minimal};
use crate::host::Change;
use crate::lab::{Lab, Sample};
use crate::stats::Certainty;

const MOST_PAIRS: u32 = 24;
/// Trials without the first failure, after which it is taken to be gone.
const FREE_TRIALS: u32 = 3;

impl<L: Lab> Investigation<'_, L> {
    /// The definition is then confirmed as a cause, but the change is no fix for the cell.
    pub(super) async fn partial_cure(
        &self,
        changes: &[Change],
        parts: &[Change],
    ) -> Probed<Option<ConfirmedCause>> {
        let (host, prober) = (self.host(), &self.prober);
        let Some(original) = self.cell.sample.typical() else { return Ok(None) };
        let is_free = |sample: &Sample| {
            !sample.failures.iter().any(|failed| failed.failure.is_like(&original.failure))
        };
        let arm = prober.arm(&host.with(changes));
        if arm.passed == 0
            || !is_free(&arm)
            || self.untried.get().is_some()
            || prober.passes(&self.reference(), Certainty::FIRM).await?
        {
            return Ok(None);
        }
        let cures = async |some: &[Change], _| {
            let setup = host.with(some);
            while is_free(&prober.arm(&setup)) && prober.arm(&setup).trials() < FREE_TRIALS {
                prober.fresh(&setup, 1).await?;
            }
            Ok(is_free(&prober.arm(&setup)))
        };
        let fewest = minimal(parts, 3, cures).await?.unwrap_or_else(|| changes.to_vec());
        let confirmed = prober.confirm_gain(host, &fewest, MOST_PAIRS, Some(&is_free)).await?;
        Ok(confirmed.filter(|_| is_free(&prober.arm(&host.with(&fewest)))))
    }
}
