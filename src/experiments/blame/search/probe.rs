//! Asking whether a setup passes, and never paying twice for the answer.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use futures::future::join_all;
use indexmap::IndexMap;

use super::confirm::Tested;
use crate::host::{Change, Setup};
use crate::lab::{Lab, PlannedCell, ReplayFromStep, Sample, TrialOptions};
use crate::stats::{Certainty, PassTest, Tally};

/// The most that one cell's search may spend.
const MOST_TRIALS: u32 = 560;

/// Every trial of one case, from every cell of it.
#[derive(Default)]
pub struct TrialLog {
    arms: RefCell<IndexMap<String, Arm>>,
    /// The claims that held, by the keys of their two setups.
    pub(super) proven: RefCell<HashMap<(String, String), Tested>>,
    /// How many harmless variations of the question have been used.
    variations: Cell<u32>,
}

/// The trials of one setup.
#[derive(Default)]
struct Arm {
    setup: Setup,
    whole: Sample,
    /// Those of them whose question was varied.
    varied: Tally,
    /// Those that played one step only, by the failing trial that they started from.
    short: HashMap<ReplayFromStep, Tally>,
}

impl TrialLog {
    pub fn add(&self, setup: &Setup, sample: Sample) {
        self.with_arm(setup, |arm| arm.whole.absorb(sample));
    }

    fn with_arm<T>(&self, setup: &Setup, read: impl FnOnce(&mut Arm) -> T) -> T {
        let new = || Arm { setup: setup.clone(), ..Arm::default() };
        read(self.arms.borrow_mut().entry(setup.key()).or_insert_with(new))
    }

    /// The fewest changes to `setup` that have been seen to pass.
    pub fn nearest_passing(&self, setup: &Setup, test: PassTest) -> Option<(Vec<Change>, Tally)> {
        let arms = self.arms.borrow();
        let passing = arms
            .values()
            .filter(|arm| arm.setup.model == setup.model && test.met_by(arm.whole.tally()));
        let leads = passing.map(|arm| (setup.changes_to(&arm.setup), arm.whole.tally()));
        leads.filter(|(changes, _)| !changes.is_empty()).min_by_key(|(changes, _)| changes.len())
    }
}

/// A needed trial could not be had.
#[derive(Clone)]
pub enum Stuck {
    /// Errors or a halt: running again may get further.
    Unfinished(String),
    /// The rehearsal cannot play it.
    Unplayable(String),
    OverLimit,
    /// The failing setup passes now, so there is nothing to find.
    Recovered,
}

impl std::fmt::Display for Stuck {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Unfinished(why) | Self::Unplayable(why) => f.write_str(why),
            Self::Recovered => f.write_str("the failure went away"),
            Self::OverLimit => write!(
                f,
                "{MOST_TRIALS} trials singled out no cause. A case that fails more often would settle it"
            ),
        }
    }
}

pub type Probed<T> = Result<T, Stuck>;

pub struct Prober<'a, L> {
    pub lab: &'a L,
    pub planned: &'a PlannedCell,
    pub log: &'a TrialLog,
    pub pass_test: PassTest,
    /// The step at which the cell goes wrong, where that can be played by itself.
    failing_step: Option<ReplayFromStep>,
    spent: Cell<u32>,
    limit: Cell<u32>,
}

impl<'a, L: Lab> Prober<'a, L> {
    pub fn new(lab: &'a L, planned: &'a PlannedCell, log: &'a TrialLog) -> Self {
        let own = log.with_arm(&planned.setup, |arm| arm.whole.clone());
        let failing_step = own
            .typical()
            .and_then(ReplayFromStep::to)
            .filter(|_| !lab.traits(&planned.setup.model).is_rehearsal);
        let seen = failing_step.map_or(own.tally(), |short| own.tally_at(short.step));
        let (pass_test, spent, limit) =
            (planned.pass_test().against(seen.rate()), 0.into(), MOST_TRIALS.into());
        Self { lab, planned, log, pass_test, failing_step, spent, limit }
    }

    /// For a case that is not known to fail.
    pub fn plain(lab: &'a L, planned: &'a PlannedCell, log: &'a TrialLog) -> Self {
        Self { pass_test: planned.pass_test(), failing_step: None, ..Self::new(lab, planned, log) }
    }

    /// Every whole trial of `setup` so far.
    pub fn arm(&self, setup: &Setup) -> Sample {
        self.log.with_arm(setup, |arm| arm.whole.clone())
    }

    /// The same, but for the few slips that any long case has at its other steps.
    pub fn tally(&self, setup: &Setup) -> Tally {
        self.log.with_arm(setup, |arm| match self.failing_step {
            Some(short) => arm.whole.tally_without_slips(short.step),
            None => arm.whole.tally(),
        })
    }

    /// The trials of `setup` that the search itself ran.
    pub fn varied(&self, setup: &Setup) -> Tally {
        self.log.with_arm(setup, |arm| arm.varied)
    }

    /// Every setup that was tried between `failing` and all its `differences`, with those made in it.
    pub(super) fn arms_between(
        &self,
        failing: &Setup,
        differences: &[Change],
    ) -> Vec<(Vec<usize>, Tally)> {
        let arms = self.log.arms.borrow();
        let between = arms.values().filter_map(|arm| {
            let place = |change: &Change| differences.iter().position(|other| other == change);
            let made = failing.changes_to(&arm.setup).iter().map(place).collect::<Option<_>>()?;
            Some((made, arm.short.values().fold(arm.whole.tally(), |sum, short| sum + *short)))
        });
        between.collect()
    }

    /// It failed as a cell, and passes now with nothing changed that should matter.
    pub fn has_recovered(&self, setup: &Setup) -> bool {
        self.pass_test.likely_passes(self.varied(setup), Certainty::FIRM) == Some(true)
    }

    /// One trial tells all: the model does the same each time, and so far the server has too.
    pub fn is_certain(&self, setup: &Setup) -> bool {
        let steady = |setup| self.tally(setup).unanimous();
        self.lab.traits(&setup.model).is_rehearsal && steady(setup) && steady(&self.planned.setup)
    }

    pub(super) fn trials_left(&self) -> u32 {
        self.limit.get().saturating_sub(self.spent.get())
    }

    /// Gives `work` up if it would take more than `trials`.
    pub async fn within<T>(
        &self,
        trials: u32,
        work: impl Future<Output = Probed<Option<T>>>,
    ) -> Probed<Option<T>> {
        let trials = if self.is_certain(&self.planned.setup) { u32::MAX } else { trials };
        let outer = self.limit.replace(self.spent.get() + trials.min(self.trials_left()));
        let outcome = work.await;
        self.limit.set(outer);
        if matches!(outcome, Err(Stuck::OverLimit | Stuck::Recovered)) { Ok(None) } else { outcome }
    }

    async fn draw(&self, setup: &Setup, count: u32, options: TrialOptions) -> Probed<Sample> {
        if self.trials_left() == 0 {
            return Err(Stuck::OverLimit);
        }
        self.spent.set(self.spent.get() + count);
        let sample = self.lab.draw(self.planned, setup, "search", count, options).await;
        self.log.with_arm(setup, |arm| match options.replay_from {
            Some(short) => *arm.short.entry(short).or_default() += sample.tally_at(short.step),
            None => {
                arm.varied += options.variation.map(|_| sample.tally()).unwrap_or_default();
                arm.whole.absorb(sample.clone());
            }
        });
        let why = || PlannedCell::shortfall(self.lab, &sample);
        match sample.skipped {
            _ if sample.trials() >= count => Ok(sample),
            Some(_) => Err(Stuck::Unplayable(why())),
            None => Err(Stuck::Unfinished(why())),
        }
    }

    /// A repeat of a request is no evidence, so each trial puts the question a little differently.
    fn varying(&self, count: u32) -> TrialOptions {
        let first = self.log.variations.replace(self.log.variations.get() + count);
        TrialOptions { variation: Some(first), replay_from: None }
    }

    pub async fn fresh(&self, setup: &Setup, count: u32) -> Probed<Sample> {
        self.draw(setup, count, self.varying(count)).await
    }

    /// For when every setup seems to pass.
    pub async fn check_that_it_still_fails(&self, failing: &Setup) -> Probed<()> {
        let test = |tally| self.pass_test.likely_passes(tally, Certainty::FIRM);
        while !self.is_certain(failing) && test(self.varied(failing)).is_none() {
            self.fresh(failing, PassTest::next_batch(self.varied(failing), test)).await?;
        }
        if self.has_recovered(failing) { Err(Stuck::Recovered) } else { Ok(()) }
    }

    /// The cell once more, word for word.
    pub async fn repeat_cell(&self, count: u32) -> Probed<Sample> {
        self.draw(&self.planned.setup, count, TrialOptions::default()).await
    }

    /// One trial of each setup. Those of a group share a variation and run together, so that neither
    /// wording nor time can tell them apart.
    pub(super) async fn side_by_side(&self, groups: &[Vec<Setup>]) -> Probed<Vec<Vec<Sample>>> {
        let groups = groups.iter().map(|group| {
            let options = self.varying(1);
            join_all(group.iter().map(move |setup| self.draw(setup, 1, options)))
        });
        join_all(groups).await.into_iter().map(Result::from_iter).collect()
    }

    /// Whether `setup` reaches the required rate, as a fix must.
    pub async fn passes(&self, setup: &Setup, certainty: Certainty) -> Probed<bool> {
        self.sample_until(setup, false, |tally| self.pass_test.passes(tally, certainty)).await
    }

    /// Whether `setup` is rid of the fault, which is all that a step of a search needs to know.
    pub async fn is_healthy(&self, setup: &Setup, certainty: Certainty) -> Probed<bool> {
        self.sample_until(setup, false, |tally| self.pass_test.likely_passes(tally, certainty))
            .await
    }

    /// For a setup that is likely to fail: two failures dismiss it, but a pass must be firm.
    pub async fn screens(&self, setup: &Setup) -> Probed<bool> {
        Ok(self.is_healthy(setup, Certainty::SCREENING).await?
            && self.is_healthy(setup, Certainty::FIRM).await?)
    }

    /// With `replay_from`, only the step that went wrong is paid for, and only that step counts.
    pub(super) async fn sample_until(
        &self,
        setup: &Setup,
        replay_from: bool,
        test: impl Fn(Tally) -> Option<bool>,
    ) -> Probed<bool> {
        let replay_from =
            self.failing_step.filter(|_| replay_from && setup.model == self.planned.setup.model);
        loop {
            let tally = match replay_from {
                None => self.tally(setup),
                Some(short) => self.log.with_arm(setup, |arm| {
                    arm.whole.tally_at(short.step)
                        + arm.short.get(&short).copied().unwrap_or_default()
                }),
            };
            let certain = self.is_certain(setup);
            if let Some(passes) =
                if certain { (tally.trials > 0).then_some(tally.passed > 0) } else { test(tally) }
            {
                return Ok(passes);
            }
            let count = if certain { 1 } else { PassTest::next_batch(tally, &test) };
            let drawn = self
                .draw(setup, count, TrialOptions { replay_from, ..self.varying(count) })
                .await?;
            // This setup goes wrong earlier, so it says nothing of that step.
            if replay_from.is_some_and(|short| drawn.tally_at(short.step).trials == 0) {
                return Ok(false);
            }
        }
    }
}
