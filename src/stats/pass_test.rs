//! Does a setup pass? Wald's sequential test of a healthy rate against a faulty one.

use super::Tally;

/// The most trials that one decision may take, unless the first batch is larger.
const CAP: u32 = 40;

/// The log-likelihood ratios at which a test stops.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Certainty {
    pass: f64,
    fail: f64,
}

impl Certainty {
    /// For a step of a search, which is confirmed later: three passes or two failures.
    pub const SCREENING: Self = Self {
        pass: 2.5,
        fail: 2.5,
    };
    /// For what a verdict rests on: five passes or three failures.
    pub const FIRM: Self = Self {
        pass: 4.5,
        fail: 4.5,
    };
    /// For a cell. A run has many, and one false failure turns it red, so failing takes more.
    pub const CELL: Self = Self {
        pass: 4.5,
        fail: 6.0,
    };
    /// For a cell that must show a chosen fault. It passes at odds of twenty to one.
    pub(super) const DETECTING: Self = Self {
        pass: 2.996,
        ..Self::CELL
    };

    pub fn times(self, factor: f64) -> Self {
        Self {
            pass: self.pass * factor,
            fail: self.fail * factor,
        }
    }
}

/// A required pass rate, and the two rates that the test tells apart.
#[derive(Debug, Clone, Copy)]
pub struct PassTest {
    rate: f64,
    healthy: f64,
    faulty: f64,
    cap: u32,
}

impl PassTest {
    /// For 0.8, this tests 0.92 against 0.35.
    pub fn new(rate: f64) -> Self {
        Self {
            rate,
            healthy: (0.6 + 0.4 * rate).min(0.999),
            faulty: 0.4375 * rate,
            cap: CAP,
        }
    }

    /// Tells two rates apart, where no rate is required.
    pub fn between(healthy: f64, faulty: f64) -> Self {
        Self {
            rate: healthy,
            healthy,
            faulty,
            cap: CAP,
        }
    }

    /// The same bar for a fault that still passes at `seen`, which takes more trials to detect.
    pub fn against(self, seen: f64) -> Self {
        let faulty = seen.clamp(self.faulty, 0.95 * self.rate);
        // The healthy rate moves up too, or the two would be too close to tell apart.
        Self {
            faulty,
            healthy: self.healthy.max(0.85 + 0.15 * faulty),
            ..self
        }
    }

    /// The same bar and healthy rate, told from exactly this faulty one.
    pub(super) fn telling(self, faulty: f64, cap: u32) -> Self {
        Self {
            faulty,
            cap,
            ..self
        }
    }

    pub fn met_by(self, tally: Tally) -> bool {
        tally.rate() >= self.rate - 1e-9
    }

    fn evidence(self, tally: Tally) -> f64 {
        f64::from(tally.passed) * (self.healthy / self.faulty).ln()
            + f64::from(tally.failed()) * ((1.0 - self.healthy) / (1.0 - self.faulty)).ln()
    }

    /// `None` while more trials are needed. A rate below the bar is never a pass.
    pub fn passes(self, tally: Tally, certainty: Certainty) -> Option<bool> {
        let left = self.cap.saturating_sub(tally.trials);
        let evidence = self.evidence(tally);
        if self.met_by(tally) {
            (left == 0 || evidence >= certainty.pass).then_some(true)
        } else {
            let out_of_reach = !self.met_by(tally + Tally::new(left, left));
            (out_of_reach || evidence <= -certainty.fail).then_some(false)
        }
    }

    /// Which of the two rates is likelier, whatever the bar. A healthy setup that starts badly
    /// is told from a faulty one long before its rate has recovered.
    pub fn likely_passes(self, tally: Tally, certainty: Certainty) -> Option<bool> {
        let evidence = self.evidence(tally);
        let sure = evidence >= certainty.pass || evidence <= -certainty.fail;
        (sure || tally.trials >= self.cap).then_some(evidence > 0.0)
    }

    /// The fewest further trials that could decide, which can therefore run at once for free.
    pub fn next_batch(tally: Tally, test: impl Fn(Tally) -> Option<bool>) -> u32 {
        let decides = |more| test(tally + more).is_some();
        (1..CAP)
            .find(|&n| decides(Tally::new(n, n)) || decides(Tally::new(0, n)))
            .unwrap_or(1)
    }

    /// Decides a cell. A first batch that agrees with itself is final.
    pub fn decide_cell(self, tally: Tally, first_batch: u32) -> Option<bool> {
        if tally.trials < first_batch {
            None
        } else if tally.unanimous() {
            Some(tally.passed > 0)
        } else {
            self.passes(tally, Certainty::CELL)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(passed: u32, trials: u32, certainty: Certainty) -> Option<bool> {
        PassTest::new(0.8).passes(Tally::new(passed, trials), certainty)
    }

    fn sample(bar: PassTest, rate: f64, rng: &mut fastrand::Rng) -> (bool, Tally) {
        let mut tally = Tally::default();
        loop {
            if let Some(passes) = bar.decide_cell(tally, 5) {
                return (passes, tally);
            }
            tally.record(rng.f64() < rate);
        }
    }

    #[test]
    fn each_certainty_takes_the_trials_that_it_states() {
        let hunch = Certainty::SCREENING;
        let firm = Certainty::FIRM;
        assert_eq!([at(2, 2, hunch), at(3, 3, hunch)], [None, Some(true)]);
        assert_eq!([at(0, 1, hunch), at(0, 2, hunch)], [None, Some(false)]);
        assert_eq!([at(4, 4, firm), at(5, 5, firm)], [None, Some(true)]);
        assert_eq!([at(0, 2, firm), at(0, 3, firm)], [None, Some(false)]);
        assert_eq!(
            [at(5, 5, hunch.times(2.0)), at(6, 6, hunch.times(2.0))],
            [None, Some(true)]
        );
        assert_eq!(
            [at(0, 2, hunch.times(2.0)), at(0, 3, hunch.times(2.0))],
            [None, Some(false)]
        );
        let test = |tally| PassTest::new(0.8).passes(tally, firm);
        assert_eq!(PassTest::next_batch(Tally::default(), test), 3);
        assert_eq!(PassTest::next_batch(Tally::new(3, 3), test), 2);
    }

    #[test]
    fn a_first_batch_that_agrees_is_final_and_no_smaller_one_is() {
        let decided =
            |passed, trials| PassTest::new(0.8).decide_cell(Tally::new(passed, trials), 2);
        assert_eq!(
            [decided(1, 1), decided(2, 2), decided(0, 2), decided(1, 2)],
            [None, Some(true), Some(false), None]
        );
        assert_eq!(
            Certainty::FIRM.times(2.0),
            Certainty {
                pass: 9.0,
                fail: 9.0
            }
        );
    }

    #[test]
    fn a_setup_may_lean_healthy_before_it_meets_the_bar() {
        let likely_passes = |passed, trials| {
            PassTest::new(0.8).likely_passes(Tally::new(passed, trials), Certainty::SCREENING)
        };
        assert_eq!(
            (likely_passes(7, 9), at(7, 9, Certainty::SCREENING)),
            (Some(true), None)
        );
        assert_eq!(
            [
                likely_passes(1, 2),
                likely_passes(0, 2),
                likely_passes(27, 39)
            ],
            [None, Some(false), None]
        );
        assert_eq!(
            [likely_passes(28, 40), likely_passes(27, 40)],
            [Some(true), Some(false)]
        );
    }

    #[test]
    fn a_mild_fault_takes_more_passes_to_rule_out() {
        let needed = |seen| {
            let bar = PassTest::new(0.8).against(seen);
            (1..100).find(|&n| bar.passes(Tally::new(n, n), Certainty::SCREENING).is_some())
        };
        assert_eq!(
            [0.0, 0.5, 0.7, 0.9].map(needed),
            [Some(3), Some(5), Some(9), Some(11)]
        );
    }

    #[test]
    fn a_healthy_model_leaves_fifty_cells_green_nineteen_times_in_twenty() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut green = || (0..50).all(|_| sample(PassTest::new(0.8), 0.95, &mut rng).0);
        assert!((0..2000).filter(|_| green()).count() >= 1900);
    }

    #[test]
    fn a_cell_passes_exactly_when_its_observed_rate_meets_the_bar() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let required = f64::from(rng.u32(1..=20)) / 20.0;
            let (passes, tally) = sample(PassTest::new(required), rng.f64(), &mut rng);
            assert_eq!(passes, tally.rate() >= required, "{tally} at {required}");
            assert!(tally.trials <= CAP);
        }
    }
}
