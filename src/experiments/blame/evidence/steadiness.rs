//! Whether the failure is there to be explained, or comes and goes by itself.

use super::{Investigation, Standing};
use crate::experiments::blame::search::{Probed, Stuck};
use crate::lab::{Lab, PlannedCell};
use crate::stats::{Certainty, differs_from_baseline};
use crate::trial::grade::Clue;

/// The chance of calling a steady failure fragile.
const ALPHA: f64 = 0.01;

impl<L: Lab> Investigation<'_, L> {
    pub(super) async fn first_standing(&self) -> Probed<Standing> {
        let sample = &self.cell.sample;
        Ok(match self.cell.passes {
            None => return Err(Stuck::Unfinished(PlannedCell::shortfall(self.prober.lab, sample))),
            Some(true) if sample.blocked > sample.tally().failed() && sample.forbidden == 0 => {
                Standing::BlockedAsIntended
            }
            Some(false) if self.flips_on_any_change().await? => self.later_standing().await?,
            Some(false) if !self.passes_after_all().await? => Standing::Fails,
            Some(_) => Standing::Passes,
        })
    }

    /// A greedy model's first trials were one trial, repeated. One more can spare a whole search.
    async fn flips_on_any_change(&self) -> Probed<bool> {
        let (host, prober) = (self.host(), &self.prober);
        if !prober.lab.traits(&host.model).is_greedy || prober.fresh(host, 1).await?.passed == 0 {
            return Ok(false);
        }
        match prober.check_that_it_still_fails(host).await {
            Err(Stuck::Recovered) => Ok(true),
            other => other.map(|()| false),
        }
    }

    /// What the further trials of a search have shown of the cell itself.
    pub(super) async fn later_standing(&self) -> Probed<Standing> {
        let (first, varied) = (self.cell.sample.tally(), self.prober.varied(self.host()));
        if varied.rate() > first.rate() && differs_from_baseline(first, varied, ALPHA) {
            let again = self.prober.repeat_cell(2).await?.tally();
            return Ok(Standing::Fragile { first, varied, again });
        }
        Ok(if self.passes_after_all().await? { Standing::Passes } else { Standing::Fails })
    }

    /// For a finding that rests on "it fails everywhere", which a bad spell would also give.
    pub(super) async fn last_standing(&self) -> Probed<Standing> {
        let (host, prober) = (self.host(), &self.prober);
        if !prober.is_certain(host) && prober.fresh(host, 2).await?.passed > 0 {
            prober.fresh(host, 6).await?;
        }
        self.later_standing().await
    }

    async fn passes_after_all(&self) -> Probed<bool> {
        // A cell that was run to catch a mild fault is not overturned by a coarser test.
        let (host, prober) = (self.host(), &self.prober);
        Ok(prober.planned.detecting.is_none()
            && prober.passes(host, Certainty::FIRM).await?
            && prober.pass_test.met_by(prober.arm(host).tally()))
    }

    pub(super) fn server_lapse(&self) -> bool {
        let own = self.prober.arm(self.host());
        let Some((Clue::Server, failed)) = own.clue() else { return false };
        own.with_all_facts > 0 && self.prober.lab.made_the_same_calls(failed, &own.passes)
    }
}
