//! Every trial of one case, from every cell of it, so that no cell pays for what another knows.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use indexmap::IndexMap;

use super::confirm::Tested;
use crate::host::{Change, Setup};
use crate::lab::{ReplayFromStep, Sample};
use crate::stats::{PassTest, Tally};

#[derive(Default)]
pub struct TrialLog {
    arms: RefCell<IndexMap<String, Arm>>,
    /// The claims that held, by the keys of their two setups.
    pub(super) proven: RefCell<HashMap<(String, String), Tested>>,
    /// How many harmless variations have been used.
    variations: Cell<u32>,
}

/// The trials of one setup.
#[derive(Default)]
pub(super) struct Arm {
    setup: Setup,
    pub whole: Sample,
    /// Those of them with no harmless change but to the question.
    pub plain: Sample,
    /// Those of the plain ones whose question was varied.
    pub varied: Tally,
    /// Those of them with a harmless change to the definitions, the prompt or the results.
    pub controlled: Tally,
    /// Those that were run once the setup had been chosen. Only they count as evidence for it.
    pub fresh: Sample,
    /// Those that played one step only, by the failing trial that they started from.
    pub single_steps: HashMap<ReplayFromStep, Tally>,
}

impl TrialLog {
    pub fn add(&self, setup: &Setup, sample: Sample) {
        self.with_arm(setup, |arm| {
            arm.plain.absorb(sample.clone());
            arm.whole.absorb(sample);
        });
    }

    pub(super) fn with_arm<T>(&self, setup: &Setup, read: impl FnOnce(&mut Arm) -> T) -> T {
        let new = || Arm {
            setup: setup.clone(),
            ..Arm::default()
        };
        read(
            self.arms
                .borrow_mut()
                .entry(setup.key())
                .or_insert_with(new),
        )
    }

    /// The first of `count` variations that no trial has had.
    pub(super) fn take_variations(&self, count: u32) -> u32 {
        self.variations.replace(self.variations.get() + count)
    }

    /// The fewest changes to `setup` that have been seen to pass.
    pub fn nearest_passing(&self, setup: &Setup, test: PassTest) -> Option<(Vec<Change>, Tally)> {
        let arms = self.arms.borrow();
        let passing = arms
            .values()
            .filter(|arm| arm.setup.hint.is_none())
            .filter(|arm| arm.setup.model == setup.model && test.met_by(arm.whole.tally()));
        let leads = passing.map(|arm| (setup.changes_to(&arm.setup), arm.whole.tally()));
        leads
            .filter(|(changes, _)| !changes.is_empty())
            .min_by_key(|(changes, _)| changes.len())
    }

    /// Every setup that was tried between `failing` and all its `differences`, with those made in it.
    pub(super) fn arms_between(
        &self,
        failing: &Setup,
        differences: &[Change],
    ) -> Vec<(Vec<usize>, Tally)> {
        let arms = self.arms.borrow();
        let between = arms.values().filter_map(|arm| {
            let place = |change: &Change| differences.iter().position(|other| other == change);
            let made = failing
                .changes_to(&arm.setup)
                .iter()
                .map(place)
                .collect::<Option<_>>()?;
            let tally = arm
                .single_steps
                .values()
                .fold(arm.whole.tally(), |sum, step| sum + *step);
            Some((made, tally))
        });
        between.collect()
    }
}
