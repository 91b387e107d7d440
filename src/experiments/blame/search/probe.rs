//! Asking whether a setup passes, and never paying twice for the answer.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use indexmap::IndexMap;

use super::confirm::Tested;
use crate::host::{Change, Setup};
use crate::lab::{Lab, PlannedCell, Sample};
use crate::stats::{Certainty, PassTest, Tally};

/// The most that one cell's search may spend. One that needs more is chasing small effects.
const MOST_TRIALS: u32 = 400;
const MORE_A_SETTING: u32 = 3;

/// Every trial of one case, from every cell of it.
#[derive(Default)]
pub struct TrialLog {
    arms: RefCell<IndexMap<String, (Setup, Sample)>>,
    /// The claims that held, by the keys of their two setups.
    pub(super) proven: RefCell<HashMap<(String, String), Tested>>,
}

impl TrialLog {
    pub fn add(&self, setup: &Setup, sample: Sample) {
        self.arms
            .borrow_mut()
            .entry(setup.key())
            .or_insert_with(|| (setup.clone(), Sample::default()))
            .1
            .absorb(sample);
    }

    /// The fewest changes to `setup` that have been seen to pass.
    pub fn nearest_passing(
        &self,
        setup: &Setup,
        pass_test: PassTest,
    ) -> Option<(Vec<Change>, Tally)> {
        let arms = self.arms.borrow();
        let passing = arms
            .values()
            .filter(|(other, arm)| other.model == setup.model && pass_test.met_by(arm.tally()));
        let leads = passing.map(|(other, arm)| (setup.changes_to(other), arm.tally()));
        leads.filter(|(changes, _)| !changes.is_empty()).min_by_key(|(changes, _)| changes.len())
    }
}

/// A needed trial could not be had.
#[derive(Clone)]
pub struct Stuck {
    pub why: String,
    /// Errors or a halt: running again may get further.
    pub unfinished: bool,
}

pub type Probed<T> = Result<T, Stuck>;

pub struct Prober<'a, L> {
    pub lab: &'a L,
    pub planned: &'a PlannedCell,
    pub log: &'a TrialLog,
    pub pass_test: PassTest,
    spent: Cell<u32>,
}

impl<'a, L: Lab> Prober<'a, L> {
    pub fn new(lab: &'a L, planned: &'a PlannedCell, log: &'a TrialLog) -> Self {
        let mut prober =
            Self { lab, planned, log, pass_test: planned.pass_test(), spent: Cell::new(0) };
        prober.pass_test = prober.pass_test.against(prober.arm(&planned.setup).tally().rate());
        prober
    }

    /// Every trial of `setup` so far.
    pub fn arm(&self, setup: &Setup) -> Sample {
        self.log.arms.borrow().get(&setup.key()).map(|(_, arm)| arm.clone()).unwrap_or_default()
    }

    pub async fn fresh(&self, setup: &Setup, count: u32) -> Probed<Sample> {
        let most = MOST_TRIALS + MORE_A_SETTING * self.planned.setup.settings.len() as u32;
        if self.spent.replace(self.spent.get() + count) >= most {
            let why = format!(
                "{most} trials singled out no cause, so the effects are small or spread over several settings. \
                 A case that fails more often would settle it"
            );
            return Err(Stuck { why, unfinished: false });
        }
        let sample = self.lab.draw(&self.planned.case, setup, "search", count).await;
        self.log.add(setup, sample.clone());
        match sample.trials() < count {
            true => Err(Stuck {
                why: PlannedCell::shortfall(self.lab, &sample),
                unfinished: sample.skipped.is_none(),
            }),
            false => Ok(sample),
        }
    }

    /// One trial tells all: the rehearsal does the same each time, unless the server does not.
    pub fn is_certain(&self, setup: &Setup) -> bool {
        let steady = |setup| self.arm(setup).tally().unanimous();
        self.lab.traits(&setup.model).repeats_itself && steady(setup) && steady(&self.planned.setup)
    }

    /// Whether `setup` reaches the pass_test, as a fix must.
    pub async fn passes(&self, setup: &Setup, certainty: Certainty) -> Probed<bool> {
        self.sample_until(setup, |tally| self.pass_test.passes(tally, certainty)).await
    }

    /// Whether `setup` is rid of the fault, which is all that a step of a search needs to know.
    pub async fn is_healthy(&self, setup: &Setup, certainty: Certainty) -> Probed<bool> {
        self.sample_until(setup, |tally| self.pass_test.leans(tally, certainty)).await
    }

    async fn sample_until(
        &self,
        setup: &Setup,
        test: impl Fn(Tally) -> Option<bool>,
    ) -> Probed<bool> {
        loop {
            let (tally, certain) = (self.arm(setup).tally(), self.is_certain(setup));
            let known = match certain {
                true => (tally.trials > 0).then_some(tally.passed > 0),
                false => test(tally),
            };
            if let Some(passes) = known {
                return Ok(passes);
            }
            self.fresh(setup, if certain { 1 } else { PassTest::next_batch(tally, &test) }).await?;
        }
    }

    /// For a setup that is likely to fail: two failures dismiss it, but a pass must be firm.
    pub async fn screens(&self, setup: &Setup) -> Probed<bool> {
        Ok(self.is_healthy(setup, Certainty::HUNCH).await?
            && self.is_healthy(setup, Certainty::FIRM).await?)
    }
}
