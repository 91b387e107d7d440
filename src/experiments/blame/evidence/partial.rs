//! A patch that cures the failure, and uncovers a lesser one that nothing mends.

use super::Investigation;
use crate::experiments::blame::search::Probed;
use crate::experiments::blame::search::{ALPHA, ConfirmedCause, Tested};
use crate::host::Change;
use crate::lab::{Lab, Sample};
use crate::stats::{Certainty, Pairs};
use crate::trial::grade::Failure;

const MOST_PAIRS: u32 = 24;

impl<L: Lab> Investigation<'_, L> {
    /// The definition is then confirmed as a cause, but the patch is no fix for the cell.
    pub(super) async fn partial_cure(&self) -> Probed<Option<(ConfirmedCause, Sample)>> {
        let (host, prober) = (self.host(), &self.prober);
        let Some(original) = self.cell.sample.typical().map(|failed| &failed.failure) else {
            return Ok(None);
        };
        if self.untried.is_some() || prober.passes(&self.reference(), Certainty::FIRM).await? {
            return Ok(None);
        }
        for members in
            self.swaps().into_iter().filter(|changes| matches!(changes[..], [Change::Patch(_)]))
        {
            let patched = host.with(&members);
            let arm = prober.arm(&patched);
            if arm.passed == 0 || !is_free_of(&arm, original) {
                continue;
            }
            let (mut pairs, mut tested) = (Pairs::default(), Tested::default());
            while !pairs.improved(ALPHA)
                && pairs.count() < MOST_PAIRS
                && is_free_of(&tested.without, original)
            {
                let count = pairs.pairs_to_improve(ALPHA).min(MOST_PAIRS - pairs.count());
                let (with, without) =
                    futures::try_join!(prober.fresh(host, count), prober.fresh(&patched, count))?;
                tested.add(&mut pairs, with, without);
            }
            if pairs.improved(ALPHA) && is_free_of(&tested.without, original) {
                let cause = ConfirmedCause { members, others: Vec::new(), tests: vec![tested] };
                return Ok(Some((cause, prober.arm(&patched))));
            }
        }
        Ok(None)
    }
}

fn is_free_of(sample: &Sample, failure: &Failure) -> bool {
    !sample.failures.iter().any(|failed| failed.failure.is_like(failure))
}
