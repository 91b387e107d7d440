//! A lab with no model and no server, for measuring and testing the experiments themselves.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::{Halt, Lab, PlannedCell, Sample};
use crate::host::{Setting, Setup};
use crate::mcp::Catalog;
use crate::project::{Case, ModelTraits, REHEARSAL};
use crate::store::TrialId;
use crate::trial::grade::{Failure, FailureKind, Outcome};
use crate::trial::trace::Usage;

/// The outcome for a case's id, a setup, and the number of earlier trials of the two.
type Script<'a> = dyn Fn(&str, &Setup, u32) -> Outcome + 'a;

pub struct ScriptedLab<'a> {
    script: Box<Script<'a>>,
    played: RefCell<HashMap<(String, String), u32>>,
    pub catalog: Arc<Catalog>,
    /// The items of the settings that seem to have touched no trial.
    pub idle: &'a [&'a str],
    pub leaks: bool,
}

pub fn planned(case: &str, setup: Setup) -> PlannedCell {
    let case = Arc::new(Case { id: case.into(), ..Case::default() });
    PlannedCell {
        case,
        host: Arc::default(),
        setup,
        first_batch: 5,
        pass_rate: 0.8,
        detecting: None,
    }
}

pub fn passes_if(passes: bool) -> Outcome {
    match passes {
        true => Outcome::Pass,
        false => Outcome::Fail(Failure::new(FailureKind::Choice, 0, String::new())),
    }
}

impl<'a> ScriptedLab<'a> {
    /// Weighted coins. `rate` is the pass rate of a case, by its id, under a setup.
    pub fn new(seed: u64, rate: impl Fn(&str, &Setup) -> f64 + 'a) -> Self {
        let rng = RefCell::new(fastrand::Rng::with_seed(seed));
        Self::scripted(move |case, setup, _| passes_if(rng.borrow_mut().f64() < rate(case, setup)))
    }

    pub fn scripted(script: impl Fn(&str, &Setup, u32) -> Outcome + 'a) -> Self {
        Self {
            script: Box::new(script),
            played: RefCell::default(),
            catalog: Arc::default(),
            idle: &[],
            leaks: false,
        }
    }

    pub fn trials(&self) -> u64 {
        self.played.borrow().values().copied().map(u64::from).sum()
    }
}

impl Lab for ScriptedLab<'_> {
    async fn attempt(&self, case: &Case, setup: &Setup, _: &str, count: u32) -> Sample {
        let (mut played, mut sample) = (self.played.borrow_mut(), Sample::default());
        let played = played.entry((case.id.clone(), setup.key())).or_default();
        let usage = Usage { trials: 1, cost: Some(0.5), ..Usage::default() };
        for earlier in *played..*played + count {
            let outcome = (self.script)(&case.id, setup, earlier);
            sample.absorb(Sample::of(0, outcome, usage, Default::default()));
        }
        *played += count;
        sample
    }

    fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    fn traits(&self, model: &str) -> ModelTraits {
        let real = model != REHEARSAL;
        ModelTraits { repeats_itself: !real, costs: real, is_opinion: real }
    }

    fn halted(&self) -> Option<Halt> {
        None
    }

    fn has_leaked(&self, _: &Case) -> bool {
        self.leaks
    }

    /// There are no traces, so by default nothing is cleared for free: the hardest case.
    fn active_settings(&self, setup: &Setup, _: &[TrialId]) -> Vec<Arc<Setting>> {
        setup.keeping(|setting| !self.idle.contains(&setting.item.as_str())).settings
    }

    fn smallest_limit(&self, _: &Setup, _: &Setting, _: &[TrialId]) -> Option<u64> {
        None
    }
}
