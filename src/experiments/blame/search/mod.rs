//! The one search: from a setup that fails and one that passes to the fewest changes that matter.
//! It never looks inside a change, so it serves every kind.

mod any_change;
mod bisect;
mod confirm;
mod locate;
mod log;
mod probe;
mod rank;

pub use any_change::Tipped;
pub use bisect::{boundary, halves, minimal, subsets};
pub use confirm::ConfirmedCause;
pub use locate::SizeLimit;
pub use log::TrialLog;
pub use probe::{Probed, Prober, Stuck};

use std::cell::Cell;

use crate::host::{Change, Setup};
use crate::lab::Lab;
use crate::stats::Certainty;
use locate::Locator;

/// The most that one round of bisection may take.
const ROUND_TRIALS: u32 = 220;
/// With fewer left, another round would starve the regression that may have to follow it.
const ROOM_FOR_A_ROUND: u32 = 340;

impl<L: Lab> Prober<'_, L> {
    /// The confirmed causes, or `None` if the difference does not hold up.
    /// `known` causes from other cells are tried first.
    pub async fn explain(
        &self,
        failing: &Setup,
        passing: &Setup,
        known: &[Vec<Change>],
    ) -> Probed<Option<Vec<ConfirmedCause>>> {
        if self.has_recovered(failing) {
            return Ok(None);
        }
        self.limit_reached.set(None);
        let differences = failing.changes_to(passing);

        let adds_up = Cell::new(false);
        let first = Locator {
            adds_up: &adds_up,
            prober: self,
            failing,
            differences: &differences,
            suspects: &differences,
            certainty: Certainty::SCREENING,
            known,
            clears: true,
            one_step: true,
        };
        if let Some(causes) = self.within(ROUND_TRIALS, first.round()).await? {
            return Ok(Some(causes));
        }
        self.rule_out_any_change(failing, passing).await?;
        // The party before the setting: nothing more is spent unless the whole difference is real.
        if self.has_recovered(failing)
            || !self.is_healthy(passing, Certainty::FIRM.times(1.5)).await?
        {
            return Ok(None);
        }
        let Some(whole) = self.confirm_group(failing, &differences).await? else {
            self.rule_out_any_change(failing, passing).await?;
            return Ok(None);
        };
        // If nothing else has worked, a setting may act in a way that no trace shows.
        for (strictness, clears) in [(2.0, true), (3.0, false)] {
            let certainty = Certainty::SCREENING.times(strictness);
            let again = Locator {
                certainty,
                known: &[],
                clears,
                one_step: false,
                ..first
            };
            if (self.is_certain(failing)
                || !adds_up.get() && self.trials_left() >= ROOM_FOR_A_ROUND)
                && let Some(causes) = self.within(ROUND_TRIALS, again.round()).await?
            {
                return Ok(Some(causes));
            }
        }
        // Past a limit, a regression would only rank the harmless among the guilty.
        let is_past_a_limit = self.limit_reached.get().is_some() && !adds_up.get();
        if self.is_certain(failing) || differences.len() == 1 || is_past_a_limit {
            return Ok(Some(vec![whole]));
        }
        self.rank(first, passing, whole).await.map(Some)
    }
}
