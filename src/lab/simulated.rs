//! A lab of weighted coins, for measuring the experiments themselves.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::{Halt, Lab, Sample, Subject};
use crate::grade::{Failure, FailureKind, Outcome};
use crate::host::{Setting, Setup};
use crate::mcp::Catalog;
use crate::project::Case;
use crate::store::TrialId;

pub struct Simulated<F> {
    /// The pass rate of a case, by its id, under a setup.
    rate: F,
    rng: RefCell<fastrand::Rng>,
    trials: Cell<u64>,
    catalog: Arc<Catalog>,
}

pub fn subject(case: &str, setup: Setup) -> Subject {
    let case = Arc::new(Case { id: case.into(), ..Case::default() });
    Subject { case, host: Arc::default(), setup, first_batch: 5, pass_rate: 0.8 }
}

impl<F: Fn(&str, &Setup) -> f64> Simulated<F> {
    pub fn new(seed: u64, rate: F) -> Self {
        Self {
            rate,
            rng: fastrand::Rng::with_seed(seed).into(),
            trials: Cell::new(0),
            catalog: Arc::default(),
        }
    }

    pub fn trials(&self) -> u64 {
        self.trials.get()
    }
}

impl<F: Fn(&str, &Setup) -> f64> Lab for Simulated<F> {
    async fn attempt(&self, case: &Case, setup: &Setup, _: &str, count: u32) -> Sample {
        let (rate, mut sample) = ((self.rate)(&case.id, setup), Sample::default());
        for _ in 0..count {
            let failure = || Outcome::Fail(Failure::new(FailureKind::Choice, 0, String::new()));
            let outcome =
                if self.rng.borrow_mut().f64() < rate { Outcome::Pass } else { failure() };
            sample.absorb(Sample::of(0, outcome, Default::default(), Default::default()));
        }
        self.trials.set(self.trials() + u64::from(count));
        sample
    }

    fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    fn is_rehearsal(&self, _: &str) -> bool {
        false
    }

    fn halted(&self) -> Option<Halt> {
        None
    }

    /// There are no traces, so nothing is cleared for free: the hardest case for a search.
    fn active_settings(&self, setup: &Setup, _: &[TrialId]) -> Vec<Arc<Setting>> {
        setup.settings.clone()
    }

    fn smallest_limit(&self, _: &Setup, _: &Setting, _: &[TrialId]) -> Option<u64> {
        None
    }
}
