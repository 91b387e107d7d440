//! Asking whether a setup passes, and never paying twice for the answer.

use std::cell::{Cell, RefCell};

use futures::future::join_all;

use super::any_change::Tipped;
use super::locate::SizeLimit;
use super::log::TrialLog;
use crate::experiments::control::{places, with_harmless_change};
use crate::host::Setup;
use crate::host::harmless::Places;
use crate::lab::{Lab, PlannedCell, ReplayFromStep, Sample, TrialOptions};
use crate::stats::{Certainty, PassTest, Tally};

/// The most that one cell's search may spend.
const MOST_TRIALS: u32 = 560;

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
    /// A harmless change cures it, so no cure is its cause.
    AnyChangeHelps(Tipped),
}

impl std::fmt::Display for Stuck {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Unfinished(why) | Self::Unplayable(why) => f.write_str(why),
            Self::Recovered => f.write_str("the failure went away"),
            Self::AnyChangeHelps(_) => f.write_str("any change at all makes the failure go away"),
            Self::OverLimit => write!(
                f,
                "it reached its limit of {MOST_TRIALS} trials for one cell. A case that fails more often would settle it"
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
    /// How many claims about this cell have been tested, and lost.
    pub(super) lost_claims: Cell<u32>,
    /// A limit at which a bisection gave up.
    pub limit_reached: Cell<Option<SizeLimit>>,
    /// Where a harmless change has been tried as the cure.
    pub(super) controls_tried: RefCell<Vec<Places>>,
}

impl<'a, L: Lab> Prober<'a, L> {
    pub fn new(lab: &'a L, planned: &'a PlannedCell, log: &'a TrialLog) -> Self {
        let own = log.with_arm(&planned.setup, |arm| arm.whole.clone());
        let is_rehearsal = lab.traits(&planned.setup.model).is_rehearsal;
        let failing_step = if is_rehearsal {
            None
        } else {
            own.typical().and_then(ReplayFromStep::to)
        };
        let seen = failing_step.map_or(own.tally(), |replay| own.tally_at(replay.step));
        Self {
            lab,
            planned,
            log,
            pass_test: planned.pass_test().against(seen.rate()),
            failing_step,
            spent: Cell::new(0),
            limit: Cell::new(MOST_TRIALS),
            lost_claims: Cell::new(0),
            limit_reached: Cell::new(None),
            controls_tried: RefCell::default(),
        }
    }

    /// For a case that is not known to fail.
    pub fn plain(lab: &'a L, planned: &'a PlannedCell, log: &'a TrialLog) -> Self {
        Self {
            pass_test: planned.pass_test(),
            failing_step: None,
            ..Self::new(lab, planned, log)
        }
    }

    /// Every whole trial of `setup` so far.
    pub fn arm(&self, setup: &Setup) -> Sample {
        self.log.with_arm(setup, |arm| arm.whole.clone())
    }

    /// Those with no harmless change but to the question.
    pub fn plain_arm(&self, setup: &Setup) -> Sample {
        self.log.with_arm(setup, |arm| arm.plain.clone())
    }

    /// Those that were run once `setup` had been chosen.
    pub fn fresh_arm(&self, setup: &Setup) -> Sample {
        self.log.with_arm(setup, |arm| arm.fresh.clone())
    }

    pub(super) fn count_as_fresh(&self, setup: &Setup, sample: &Sample) {
        self.log
            .with_arm(setup, |arm| arm.fresh.absorb(sample.clone()));
    }

    /// Every whole trial of `setup`, [`Self::without_slips`].
    pub fn tally(&self, setup: &Setup) -> Tally {
        self.log
            .with_arm(setup, |arm| self.without_slips(&arm.whole))
    }

    /// Leaves out the few failures that any long case has at its other steps. That suits the
    /// question whether a cause is gone, but never a fix's pass rate.
    pub(super) fn without_slips(&self, sample: &Sample) -> Tally {
        match self.failing_step {
            Some(replay) => sample.tally_without_slips(replay.step),
            None => sample.tally(),
        }
    }

    /// The trials of `setup` that the search itself ran.
    pub fn varied(&self, setup: &Setup) -> Tally {
        self.log.with_arm(setup, |arm| arm.varied)
    }

    /// The trials of `setup` with no harmless change at all, if there are some and none passed.
    pub(super) fn failures_as_asked(&self, setup: &Setup) -> Option<Tally> {
        let plain = self.plain_arm(setup).tally();
        let varied = self.varied(setup);
        let as_asked = Tally::new(plain.passed - varied.passed, plain.trials - varied.trials);
        (as_asked.trials > 0 && as_asked.passed == 0).then_some(as_asked)
    }

    /// It failed as a cell, and passes now with nothing changed that should matter.
    pub fn has_recovered(&self, setup: &Setup) -> bool {
        self.pass_test
            .likely_passes(self.varied(setup), Certainty::FIRM)
            == Some(true)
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
        let trials = if self.is_certain(&self.planned.setup) {
            u32::MAX
        } else {
            trials
        };
        let outer = self
            .limit
            .replace(self.spent.get() + trials.min(self.trials_left()));
        let outcome = work.await;
        self.limit.set(outer);
        if matches!(outcome, Err(Stuck::OverLimit | Stuck::Recovered)) {
            Ok(None)
        } else {
            outcome
        }
    }

    async fn draw(&self, setup: &Setup, count: u32, options: TrialOptions) -> Probed<Sample> {
        if self.trials_left() == 0 {
            return Err(Stuck::OverLimit);
        }
        self.spent.set(self.spent.get() + count);
        let sample = self
            .lab
            .draw(self.planned, setup, "search", count, options)
            .await;
        let without_control = Setup {
            harmless: None,
            ..setup.clone()
        };
        self.log.with_arm(&without_control, |arm| {
            if let Some(replay) = options.replay_from {
                *arm.single_steps.entry(replay).or_default() += sample.tally_at(replay.step);
                return;
            }
            arm.whole.absorb(sample.clone());
            if setup.harmless.is_some() {
                arm.controlled += sample.tally();
                return;
            }
            arm.plain.absorb(sample.clone());
            if options.variation.is_some() {
                arm.varied += sample.tally();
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
        TrialOptions {
            variation: Some(self.log.take_variations(count)),
            replay_from: None,
        }
    }

    pub async fn run(&self, setup: &Setup, count: u32) -> Probed<Sample> {
        self.draw(setup, count, self.varying(count)).await
    }

    /// For when every setup seems to pass.
    pub async fn check_that_it_still_fails(&self, failing: &Setup) -> Probed<()> {
        let test = |tally| self.pass_test.likely_passes(tally, Certainty::FIRM);
        while !self.is_certain(failing) && test(self.varied(failing)).is_none() {
            self.run(failing, PassTest::next_batch(self.varied(failing), test))
                .await?;
        }
        if self.has_recovered(failing) {
            Err(Stuck::Recovered)
        } else {
            Ok(())
        }
    }

    /// The cell once more, word for word.
    pub async fn repeat_cell(&self, count: u32) -> Probed<Sample> {
        self.draw(&self.planned.setup, count, TrialOptions::default())
            .await
    }

    /// Where the harmless change goes, in trials that compare these pairs of setups.
    pub(super) fn control_places(&self, pairs: &[[&Setup; 2]]) -> Places {
        places(self.lab, &self.planned.case, pairs)
    }

    /// One trial of each setup, with a harmless change in its places. They share one variation and
    /// run together, so that neither wording nor time can tell them apart.
    pub(super) async fn together(&self, setups: Vec<(&Setup, Places)>) -> Probed<Vec<Sample>> {
        let variation = self.log.take_variations(1);
        let options = TrialOptions {
            variation: Some(variation),
            replay_from: None,
        };
        let trials = setups.into_iter().map(async |(setup, places)| {
            let setup = with_harmless_change(setup, &self.planned.case, &places, variation);
            self.draw(&setup, 1, options).await
        });
        join_all(trials).await.into_iter().collect()
    }

    /// Runs each group [`Self::together`].
    pub(super) async fn side_by_side(
        &self,
        groups: &[Vec<Setup>],
        places: &Places,
    ) -> Probed<Vec<Vec<Sample>>> {
        let groups = groups.iter().map(|group| {
            self.together(group.iter().map(|setup| (setup, places.clone())).collect())
        });
        join_all(groups).await.into_iter().collect()
    }

    /// Runs `setup` until its fresh trials, as `tally_of` counts them, are enough to `decide`.
    pub async fn decide_afresh(
        &self,
        setup: &Setup,
        tally_of: impl Fn(&Sample) -> Tally,
        decide: impl Fn(Tally) -> Option<bool>,
    ) -> Probed<bool> {
        loop {
            // Where one trial tells all, another would only repeat it.
            if self.is_certain(setup) && self.fresh_arm(setup).trials() == 0 {
                self.count_as_fresh(setup, &self.arm(setup));
            }
            let tally = tally_of(&self.fresh_arm(setup));
            match self.next_step(setup, tally, &decide) {
                NextStep::Decided(passes) => return Ok(passes),
                NextStep::Run(count) => self.count_as_fresh(setup, &self.run(setup, count).await?),
            }
        }
    }

    fn next_step(
        &self,
        setup: &Setup,
        tally: Tally,
        decide: impl Fn(Tally) -> Option<bool>,
    ) -> NextStep {
        if self.is_certain(setup) {
            return match tally.trials {
                0 => NextStep::Run(1),
                _ => NextStep::Decided(tally.passed > 0),
            };
        }
        match decide(tally) {
            Some(passes) => NextStep::Decided(passes),
            None => NextStep::Run(PassTest::next_batch(tally, decide)),
        }
    }

    /// Whether `setup` reaches the required rate, as a fix must.
    pub async fn passes(&self, setup: &Setup, certainty: Certainty) -> Probed<bool> {
        self.sample_until(setup, false, |tally| {
            self.pass_test.passes(tally, certainty)
        })
        .await
    }

    /// Whether `setup` is rid of the fault, which is all that a step of a search needs to know.
    pub async fn is_healthy(&self, setup: &Setup, certainty: Certainty) -> Probed<bool> {
        self.sample_until(setup, false, |tally| {
            self.pass_test.likely_passes(tally, certainty)
        })
        .await
    }

    /// For a setup that is likely to fail: two failures dismiss it, but a pass must be firm.
    pub async fn screens(&self, setup: &Setup) -> Probed<bool> {
        Ok(self.is_healthy(setup, Certainty::SCREENING).await?
            && self.is_healthy(setup, Certainty::FIRM).await?)
    }

    /// With `one_step`, only the step that went wrong is paid for, and only that step counts.
    pub(super) async fn sample_until(
        &self,
        setup: &Setup,
        one_step: bool,
        decide: impl Fn(Tally) -> Option<bool>,
    ) -> Probed<bool> {
        let can_replay = one_step && setup.model == self.planned.setup.model;
        let replay_from = if can_replay { self.failing_step } else { None };
        loop {
            let tally = match replay_from {
                None => self.tally(setup),
                Some(replay) => self.log.with_arm(setup, |arm| {
                    let single = arm.single_steps.get(&replay).copied().unwrap_or_default();
                    arm.whole.tally_at(replay.step) + single
                }),
            };
            let count = match self.next_step(setup, tally, &decide) {
                NextStep::Decided(passes) => return Ok(passes),
                NextStep::Run(count) => count,
            };
            let options = TrialOptions {
                replay_from,
                ..self.varying(count)
            };
            let drawn = self.draw(setup, count, options).await?;
            // This setup goes wrong earlier, so it says nothing of that step.
            if replay_from.is_some_and(|replay| drawn.tally_at(replay.step).trials == 0) {
                return Ok(false);
            }
        }
    }
}

enum NextStep {
    Decided(bool),
    Run(u32),
}
