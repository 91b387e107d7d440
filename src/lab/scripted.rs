//! A lab with no model and no server, for measuring and testing the experiments themselves.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::{Failed, Halt, Lab, PlannedCell, Sample, TrialOptions};
use crate::error::Outage;
use crate::host::{Setting, Setup, View};
use crate::mcp::rewrite::Rule;
use crate::mcp::{Catalog, Tool, ToolResult};
use crate::project::{Case, ModelTraits, REHEARSAL};
use crate::store::TrialId;
use crate::trial::grade::{Failure, FailureKind, Outcome};
use crate::trial::patched;
use crate::trial::trace::{Trace, Usage};

/// One trial that is asked for.
pub struct Asked<'a> {
    pub case: &'a str,
    pub setup: &'a Setup,
    /// The number of earlier trials of the two.
    pub earlier: u32,
    pub options: TrialOptions,
}

type Script<'a> = dyn Fn(Asked) -> Outcome + 'a;

pub struct ScriptedLab<'a> {
    script: Box<Script<'a>>,
    played: RefCell<HashMap<(String, String), u32>>,
    pub catalog: Arc<Catalog>,
    /// The items of the settings that seem to have touched no trial.
    pub idle: &'a [&'a str],
    pub leaks: bool,
    /// Every trial sends the servers the same.
    pub same_calls: bool,
}

pub fn planned(case: &str, setup: Setup) -> PlannedCell {
    let case = Arc::new(Case {
        id: case.into(),
        ..Case::default()
    });
    PlannedCell {
        case,
        host: Arc::default(),
        setup,
        first_batch: 5,
        one_pass_is_enough: false,
        pass_rate: 0.8,
        detecting: None,
        is_chosen: true,
    }
}

pub fn passes_if(passes: bool) -> Outcome {
    if passes {
        Outcome::Pass
    } else {
        Outcome::Fail(Failure::new(FailureKind::Choice, 0, String::new()))
    }
}

impl<'a> ScriptedLab<'a> {
    /// Weighted coins. `rate` is the pass rate of a case, by its id, under a setup.
    pub fn new(seed: u64, rate: impl Fn(&str, &Setup) -> f64 + 'a) -> Self {
        let rng = RefCell::new(fastrand::Rng::with_seed(seed));
        Self::scripted(move |case, setup, _| passes_if(rng.borrow_mut().f64() < rate(case, setup)))
    }

    pub fn scripted(script: impl Fn(&str, &Setup, u32) -> Outcome + 'a) -> Self {
        Self::answering(move |asked| script(asked.case, asked.setup, asked.earlier))
    }

    pub fn answering(script: impl Fn(Asked) -> Outcome + 'a) -> Self {
        Self {
            script: Box::new(script),
            played: RefCell::default(),
            catalog: Arc::default(),
            idle: &[],
            leaks: false,
            same_calls: false,
        }
    }

    pub fn trials(&self) -> u64 {
        self.played.borrow().values().copied().map(u64::from).sum()
    }
}

impl Lab for ScriptedLab<'_> {
    async fn attempt(
        &self,
        PlannedCell { case, .. }: &PlannedCell,
        setup: &Setup,
        _: &str,
        count: u32,
        options: TrialOptions,
    ) -> Sample {
        let mut played = self.played.borrow_mut();
        let mut sample = Sample::default();
        let without_control = Setup {
            harmless: None,
            ..setup.clone()
        };
        let played = played
            .entry((case.id.clone(), without_control.key()))
            .or_default();
        let usage = Usage {
            trials: 1,
            cost: Some(0.5),
            ..Usage::default()
        };
        for earlier in *played..*played + count {
            let variation = options.variation.map(|first| first + earlier - *played);
            let outcome = (self.script)(Asked {
                case: &case.id,
                setup,
                earlier,
                options: TrialOptions {
                    variation,
                    ..options
                },
            });
            let with_all_facts = self.same_calls.into();
            sample.absorb(Sample {
                with_all_facts,
                ..Sample::of(0, outcome, usage, Default::default())
            });
        }
        *played += count;
        sample
    }

    async fn read_again(&self, _: &Tool, _: &Value, _: u32) -> Option<ToolResult> {
        None
    }

    fn only_reads(&self, _: &Tool) -> bool {
        false
    }

    async fn ask(&self, _: &str, _: &str, _: &str) -> Result<String, Outage> {
        Err("no model".into())
    }

    fn traces(&self, _: &[TrialId]) -> Vec<Trace> {
        Vec::new()
    }

    fn made_the_same_calls(&self, _: &Failed, passing: &[TrialId]) -> bool {
        self.same_calls && !passing.is_empty()
    }

    fn definitions(&self, setup: &Setup) -> Arc<Catalog> {
        patched(&self.catalog, &[], setup)
    }

    fn view(&self, setup: &Setup, _: Option<TrialId>) -> Rc<View> {
        setup.behaviour().view(&self.definitions(setup)).into()
    }

    fn rules(&self, _: &Setup) -> Vec<Rule> {
        Vec::new()
    }

    fn is_restored(&self, _: &Tool) -> bool {
        true
    }

    fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    fn traits(&self, model: &str) -> ModelTraits {
        let real = model != REHEARSAL;
        ModelTraits {
            is_rehearsal: !real,
            is_greedy: false,
        }
    }

    fn halted(&self) -> Option<Halt> {
        None
    }

    fn has_leaked(&self, _: &Case) -> bool {
        self.leaks
    }

    /// There are no traces, so by default nothing is cleared for free: the hardest case.
    fn active_settings(&self, setup: &Setup, _: &[TrialId]) -> Vec<Arc<Setting>> {
        setup
            .keeping(|setting| !self.idle.contains(&setting.item.as_str()))
            .settings
    }

    fn smallest_limit(&self, _: &Setup, _: &Setting, _: &[TrialId]) -> Option<u64> {
        None
    }
}
