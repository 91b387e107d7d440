//! How large a fault the test of a cell catches, and a test that catches a chosen one.

use std::collections::BTreeMap;

use statrs::distribution::{Binomial, Discrete};

use super::{Certainty, PassTest, Tally};

/// A cell at the rate to detect may pass this often.
const MISSED: f64 = 0.05;
/// The most trials that a cell near the bar may take. The smallest that will do is chosen.
const CAPS: [u32; 8] = [40, 60, 80, 120, 160, 240, 320, 500];

/// The rule that decides a cell.
#[derive(Debug, Clone, Copy)]
pub struct CellTest {
    pass_rate: f64,
    first_batch: u32,
    /// The rate that it was asked to catch.
    pub detect: Option<f64>,
    /// Takes the usual test's place, where that would miss the rate to detect.
    stricter: Option<PassTest>,
}

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Undetectable {
    #[error("a cell at that rate passes, as its pass_rate is {0}; choose a rate below it")]
    Passes(f64),
    #[error(
        "that is too close to the pass_rate of {0} to tell in {most} trials; choose a lower rate",
        most = CAPS[CAPS.len() - 1]
    )]
    TooClose(f64),
}

impl CellTest {
    pub fn new(pass_rate: f64, first_batch: u32) -> Self {
        Self {
            pass_rate,
            first_batch,
            detect: None,
            stricter: None,
        }
    }

    /// The cheapest test that fails a cell at `rate` nineteen times in twenty.
    pub fn detecting(self, rate: f64) -> Result<Self, Undetectable> {
        if rate >= self.pass_rate {
            return Err(Undetectable::Passes(self.pass_rate));
        }
        let usual = PassTest::new(self.pass_rate);
        let stricter = CAPS.map(|cap| Self {
            stricter: Some(usual.telling(rate, cap)),
            ..self
        });
        (std::iter::once(self).chain(stricter))
            .find(|test| test.chance_of_passing(rate) <= MISSED)
            .map(|test| Self {
                detect: Some(rate),
                ..test
            })
            .ok_or(Undetectable::TooClose(self.pass_rate))
    }

    /// `None` while more trials are needed.
    pub fn decide(self, tally: Tally) -> Option<bool> {
        match self.stricter {
            Some(test) if tally.trials >= self.first_batch && tally.passed > 0 => {
                test.passes(tally, Certainty::DETECTING)
            }
            _ => PassTest::new(self.pass_rate).decide_cell(tally, self.first_batch),
        }
    }

    /// How many a cell takes that never fails.
    pub fn trials_if_clean(self) -> u32 {
        let decided = |trials: &u32| self.decide(Tally::new(*trials, *trials)).is_some();
        (self.first_batch..u32::MAX)
            .find(decided)
            .unwrap_or(self.first_batch)
    }

    /// The highest rate, in whole percent, that fails nineteen times in twenty.
    pub fn catches_percent(self) -> u32 {
        let percents: Vec<u32> = (1..100).collect();
        let caught = |percent: &u32| self.chance_of_passing(f64::from(*percent) / 100.0) <= MISSED;
        percents.partition_point(caught) as u32
    }

    /// Exact: it follows every tally that is not yet decided.
    fn chance_of_passing(self, rate: f64) -> f64 {
        let first = Binomial::new(rate, self.first_batch.into());
        let first = |passed: u32| first.as_ref().map_or(0.0, |first| first.pmf(passed.into()));
        let mut open: BTreeMap<_, _> = (0..=self.first_batch).map(|n| (n, first(n))).collect();
        let mut passing = 0.0;
        let mut trials = self.first_batch;
        while !open.is_empty() {
            for (passed, chance) in std::mem::take(&mut open) {
                match self.decide(Tally::new(passed, trials)) {
                    Some(true) => passing += chance,
                    Some(false) => {}
                    None => {
                        *open.entry(passed + 1).or_default() += chance * rate;
                        *open.entry(passed).or_default() += chance * (1.0 - rate);
                    }
                }
            }
            trials += 1;
        }
        passing
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of cells that pass, and their mean trials, in the batches that a run draws.
    fn simulate(test: CellTest, rate: f64, cells: u32) -> (f64, f64) {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut passed = 0;
        let mut trials = 0;
        for _ in 0..cells {
            let mut tally = Tally::default();
            while test.decide(tally).is_none() {
                let batch = PassTest::next_batch(tally, |tally| test.decide(tally));
                (0..batch).for_each(|_| tally.record(rng.f64() < rate));
            }
            passed += u32::from(test.decide(tally) == Some(true));
            trials += tally.trials;
        }
        (
            f64::from(passed) / f64::from(cells),
            f64::from(trials) / f64::from(cells),
        )
    }

    #[test]
    fn a_cell_at_the_chosen_rate_is_caught_as_often_as_was_worked_out() {
        for (pass_rate, first_batch, rate) in [
            (0.8, 5, 0.7),
            (0.8, 1, 0.5),
            (0.8, 20, 0.75),
            (0.95, 5, 0.9),
            (1.0, 5, 0.9),
        ] {
            let test = CellTest::new(pass_rate, first_batch)
                .detecting(rate)
                .unwrap();
            let exact = test.chance_of_passing(rate);
            let (simulated, _) = simulate(test, rate, 8000);
            assert!(
                exact <= MISSED && (simulated - exact).abs() < 0.008,
                "{exact} {simulated}"
            );
            assert!(
                (0.0..=2.0).contains(&(f64::from(test.catches_percent()) - (rate * 100.0).round()))
            );
        }
    }

    #[test]
    fn a_healthy_cell_takes_few_trials_and_seldom_fails() {
        let test = CellTest::new(0.8, 5).detecting(0.7).unwrap();
        assert_eq!(simulate(test, 1.0, 1), (1.0, 11.0));
        assert!(simulate(test, 0.95, 2000).1 < 17.0);
        assert!(test.chance_of_passing(0.95) > 0.999);
    }

    #[test]
    fn the_usual_test_is_kept_where_it_is_enough() {
        let usual = CellTest::new(0.8, 5);
        assert_eq!(usual.catches_percent(), 47);
        assert!(usual.detecting(0.47).unwrap().stricter.is_none());
        assert!(usual.detecting(0.48).unwrap().stricter.is_some());
        assert_eq!(CellTest::new(0.8, 1).chance_of_passing(0.25), 0.25);
    }

    #[test]
    fn a_rate_at_the_bar_or_just_under_it_is_refused() {
        let refused = |rate| CellTest::new(0.8, 5).detecting(rate).err();
        assert_eq!(refused(0.8), Some(Undetectable::Passes(0.8)));
        assert_eq!(refused(0.79), Some(Undetectable::TooClose(0.8)));
    }
}
