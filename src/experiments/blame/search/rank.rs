//! Small effects that add up, which no bisection can follow: random halves, and a regression.

use super::confirm::ConfirmedCause;
use super::locate::Locator;
use super::probe::{Probed, Prober};
use crate::host::{Change, Setup};
use crate::lab::Lab;
use crate::stats::{Certainty, Contrast, PassTest, fitted_gains};

const PAIRS_AT_ONCE: usize = 8;
/// Kept back for confirming what the regression finds.
const RESERVE: u32 = 50;
/// For telling how the leading changes act together.
const REFINING_TRIALS: u32 = 110;
/// A smaller gain is within the noise of any search.
const WORTH_NAMING: f64 = 0.04;
/// What is left of the fault may be this large, and count as nothing.
const NEGLIGIBLE: f64 = 0.17;

impl<L: Lab> Prober<'_, L> {
    pub(super) async fn rank(
        &self,
        locator: Locator<'_, L>,
        passing: &Setup,
    ) -> Probed<Option<Vec<ConfirmedCause>>> {
        let Locator { failing, differences, .. } = locator;
        let mut contrasts = vec![Contrast::default(); differences.len()];
        // A change that stands out is made in every later trial, so that the next shows more plainly.
        let mut found = vec![false; differences.len()];
        let chosen = |marks: &[bool]| -> Vec<Change> {
            differences
                .iter()
                .zip(marks)
                .filter(|(_, marked)| **marked)
                .map(|(c, _)| c.clone())
                .collect()
        };
        // Seeded, so that a replay asks for the same trials.
        let (mut rng, mut complete) = (fastrand::Rng::with_seed(0), false);
        while !complete && self.trials_left() > RESERVE {
            let halves: Vec<Vec<bool>> =
                (0..PAIRS_AT_ONCE).map(|_| found.iter().map(|_| rng.bool()).collect()).collect();
            let setup = |half: &[bool], side: bool| {
                let marks: Vec<_> =
                    half.iter().zip(&found).map(|(&on, &found)| found || on == side).collect();
                failing.with(&chosen(&marks))
            };
            let pairs: Vec<_> =
                halves.iter().map(|half| vec![setup(half, true), setup(half, false)]).collect();
            for (half, pair) in halves.iter().zip(self.side_by_side(&pairs).await?) {
                let passed = |side: bool| pair[usize::from(!side)].outcomes[0];
                for index in (0..found.len()).filter(|&index| !found[index]) {
                    contrasts[index].record(passed(half[index]), passed(!half[index]));
                }
            }
            let now: Vec<_> =
                contrasts.iter().map(|contrast| contrast.stands_out_among(found.len())).collect();
            if now != found {
                found = now;
                complete = found.iter().all(|&found| found)
                    || self.is_as_good(&failing.with(&chosen(&found)), passing).await?;
            }
        }
        let gains = fitted_gains(found.len(), &self.arms_between(failing, differences));
        let mut ranked: Vec<usize> = (0..found.len()).collect();
        ranked.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
        let top = |count: usize| {
            Vec::from_iter(ranked.iter().take(count).map(|&index| differences[index].clone()))
        };
        let marked = gains.iter().filter(|&&gain| gain >= WORTH_NAMING).count().max(1);
        if complete && marked <= 2 || marked == 1 {
            let (known, suspects) = ([top(1)], top(marked + 2));
            let certainty = Certainty::HUNCH.times(1.5);
            let exact = Locator {
                suspects: &suspects,
                known: &known,
                certainty,
                clears: false,
                short_cut: false,
                ..locator
            };
            let limit = REFINING_TRIALS.min(self.trials_left().saturating_sub(RESERVE / 2));
            if let Some(causes) = self.within(limit, exact.round()).await? {
                return Ok(Some(causes));
            }
        }
        let group = top(marked);
        let effects = ranked[..marked]
            .iter()
            .filter_map(|&index| contrasts[index].effect(gains[index]))
            .collect();
        Ok(self
            .confirm_group(failing, &group)
            .await?
            .map(|cause| vec![ConfirmedCause { effects, ..cause }]))
    }

    async fn is_as_good(&self, setup: &Setup, passing: &Setup) -> Probed<bool> {
        let good = self.tally(passing);
        // A short run of passes is no proof that it never fails.
        let healthy = f64::from(good.passed + 1) / f64::from(good.trials + 2);
        let test = PassTest::between(healthy, (healthy - NEGLIGIBLE).max(0.05));
        self.sample_until(setup, false, |tally| test.leans(tally, Certainty::FIRM)).await
    }
}
