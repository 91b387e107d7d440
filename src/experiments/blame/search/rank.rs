//! Small effects that add up, which no bisection can follow: random halves, and a regression.

use super::confirm::ConfirmedCause;
use super::locate::Locator;
use super::probe::{Probed, Prober};
use crate::host::Setup;
use crate::host::harmless::Places;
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
    /// The fewest of the differences that can be confirmed, or else the `whole`, largest effect first.
    pub(super) async fn rank(
        &self,
        locator: Locator<'_, L>,
        passing: &Setup,
        whole: ConfirmedCause,
    ) -> Probed<Vec<ConfirmedCause>> {
        let Locator {
            failing,
            differences,
            ..
        } = locator;
        let mut contrasts = vec![Contrast::default(); differences.len()];
        let sampling = self.sample_halves(&locator, passing, &mut contrasts);
        let complete = self
            .within(self.trials_left().saturating_sub(RESERVE), sampling)
            .await?
            .is_some();
        let gains = fitted_gains(
            differences.len(),
            &self.log.arms_between(failing, differences),
        );
        let mut ranked: Vec<usize> = (0..differences.len()).collect();
        ranked.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
        let top = |count: usize| {
            ranked
                .iter()
                .take(count)
                .map(|&index| differences[index].clone())
                .collect::<Vec<_>>()
        };
        let marked = gains
            .iter()
            .filter(|&&gain| gain >= WORTH_NAMING)
            .count()
            .max(1);
        if complete && marked <= 2 || marked == 1 {
            let known = [top(1)];
            let suspects = top(marked + 2);
            let certainty = Certainty::SCREENING.times(1.5);
            let exact = Locator {
                suspects: &suspects,
                known: &known,
                certainty,
                clears: false,
                one_step: false,
                ..locator
            };
            let limit = REFINING_TRIALS.min(self.trials_left().saturating_sub(RESERVE / 2));
            if let Some(causes) = self.within(limit, exact.round()).await? {
                return Ok(causes);
            }
        }
        let group = self
            .within(u32::MAX, self.confirm_group(failing, &top(marked)))
            .await?;
        let cause = group.unwrap_or_else(|| ConfirmedCause {
            members: top(ranked.len()),
            ..whole
        });
        let measured = ranked.iter().take(cause.members.len());
        let effects = measured
            .filter_map(|&index| contrasts[index].effect(gains[index]))
            .collect();
        Ok(vec![ConfirmedCause { effects, ..cause }])
    }

    /// Runs pairs of opposite halves, until the changes that stand out leave nothing of the fault.
    async fn sample_halves(
        &self,
        Locator {
            failing,
            differences,
            ..
        }: &Locator<'_, L>,
        passing: &Setup,
        contrasts: &mut [Contrast],
    ) -> Probed<Option<()>> {
        // A change that stands out is made in every later trial, so that the next shows more plainly.
        let mut found = vec![false; differences.len()];
        let making = |made: &dyn Fn(usize) -> bool| {
            failing.with(
                (0..differences.len())
                    .filter(|&i| made(i))
                    .map(|i| &differences[i]),
            )
        };
        // Seeded, so that a replay asks for the same trials.
        let mut rng = fastrand::Rng::with_seed(0);
        loop {
            let halves: Vec<Vec<bool>> = (0..PAIRS_AT_ONCE)
                .map(|_| found.iter().map(|_| rng.bool()).collect())
                .collect();
            let pair = |half: &Vec<bool>| {
                Vec::from([true, false].map(|side| making(&|i| found[i] || half[i] == side)))
            };
            let pairs: Vec<_> = halves.iter().map(pair).collect();
            for (half, pair) in halves
                .iter()
                .zip(self.side_by_side(&pairs, &Places::default()).await?)
            {
                let passed = |side: bool| pair[usize::from(!side)].outcomes[0];
                for index in (0..found.len()).filter(|&index| !found[index]) {
                    contrasts[index].record(passed(half[index]), passed(!half[index]));
                }
            }
            let now: Vec<_> = contrasts
                .iter()
                .map(|contrast| contrast.stands_out_among(found.len()))
                .collect();
            if now != found {
                found = now;
                if !found.contains(&false)
                    || self.is_as_good(&making(&|i| found[i]), passing).await?
                {
                    return Ok(Some(()));
                }
            }
        }
    }

    async fn is_as_good(&self, setup: &Setup, passing: &Setup) -> Probed<bool> {
        let good = self.tally(passing);
        // A short run of passes is no proof that it never fails.
        let healthy = f64::from(good.passed + 1) / f64::from(good.trials + 2);
        let test = PassTest::between(healthy, (healthy - NEGLIGIBLE).max(0.05));
        self.sample_until(setup, false, |tally| {
            test.likely_passes(tally, Certainty::FIRM)
        })
        .await
    }
}
