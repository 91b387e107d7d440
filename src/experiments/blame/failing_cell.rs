//! One cell under search, as a source sees it: all its trials so far, and no way to run another.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::example::Example;
use super::hypothesis::{Hypothesis, Lead, try_each};
use super::search::Prober;
use super::{Alternatives, Earlier, Learnt};
use crate::checked::template::is_template;
use crate::experiments::cell::Decided;
use crate::experiments::repairs::Repair;
use crate::experiments::repairs::harvest::{Harvest, harvest};
use crate::host::approval::Action;
use crate::host::{Change, Dimension, Setting, Setup};
use crate::json::strings;
use crate::lab::{Failed, Lab, PlannedCell, Sample};
use crate::mcp::{Catalog, Tool};
use crate::project::Case;
use crate::stats::{Certainty, Tally};
use crate::store::TrialId;
use crate::text::{list, unique};
use crate::trial::grade::{Clue, Failure, FailureKind, Grading, Outcome};

/// The failing trials that are graded again against a changed case.
const REGRADED: usize = 5;

pub struct FailingCell<'a, L> {
    pub lab: &'a L,
    pub planned: &'a PlannedCell,
    pub case: &'a Case,
    /// The cell's own setup.
    pub host: &'a Setup,
    /// The trials that decided the cell.
    pub decided: &'a Decided,
    pub alternatives: &'a Alternatives,
    /// What the cell's own trials are shown, before any host has touched it.
    pub definitions: Arc<Catalog>,
    learnt: &'a Learnt,
    prober: &'a Prober<'a, L>,
    examples: RefCell<HashMap<TrialId, Rc<Example>>>,
}

impl<'a, L: Lab> FailingCell<'a, L> {
    pub(super) fn new(
        prober: &'a Prober<'a, L>,
        decided: &'a Decided,
        alternatives: &'a Alternatives,
        learnt: &'a Learnt,
    ) -> Self {
        let Prober { lab, planned, .. } = *prober;
        Self {
            lab,
            planned,
            case: &planned.case,
            host: &planned.setup,
            decided,
            alternatives,
            definitions: lab.definitions(&planned.setup),
            learnt,
            prober,
            examples: RefCell::default(),
        }
    }

    /// Every whole trial of `setup` so far, from any cell of this case.
    pub fn trials(&self, setup: &Setup) -> Sample {
        self.prober.arm(setup)
    }

    /// Those in which nothing but the question had a harmless change.
    pub fn plain_trials(&self, setup: &Setup) -> Sample {
        self.prober.plain_arm(setup)
    }

    /// Those that were run once `setup` had been chosen.
    pub fn fresh_trials(&self, setup: &Setup) -> Sample {
        self.prober.fresh_arm(setup)
    }

    /// By its trials so far. `None` if those are too few to say.
    pub fn seems_to_pass(&self, setup: &Setup) -> Option<bool> {
        let tally = self.prober.tally(setup);
        if self.prober.is_certain(setup) {
            return (tally.trials > 0).then_some(tally.passed > 0);
        }
        let fails = self
            .prober
            .pass_test
            .likely_passes(tally, Certainty::SCREENING)
            == Some(false);
        if fails {
            Some(false)
        } else {
            self.prober.pass_test.likely_passes(tally, Certainty::FIRM)
        }
    }

    pub fn reference_passes(&self) -> bool {
        self.seems_to_pass(&self.reference()) == Some(true)
    }

    pub fn reaches_the_rate(&self, tally: Tally) -> bool {
        tally.trials > 0 && self.prober.pass_test.met_by(tally)
    }

    /// The fewest changes that have been seen to pass.
    pub fn nearest_passing(&self) -> Option<(Vec<Change>, Tally)> {
        self.prober
            .log
            .nearest_passing(self.host, self.prober.pass_test)
    }

    /// The host, less the settings that made no difference to its failing trials.
    pub fn active_host(&self) -> Setup {
        self.prober.active(self.host)
    }

    /// The causes of other cells, which a bisection tries first.
    pub fn known_causes(&self) -> &[Vec<Change>] {
        &self.learnt.causes
    }

    /// How the cell usually fails.
    pub fn typical(&self) -> Option<&'a Failed> {
        self.decided.sample.typical()
    }

    pub fn fails_by(&self, kind: FailureKind) -> bool {
        self.typical()
            .is_some_and(|failed| failed.failure.kind == kind)
    }

    pub fn clue(&self) -> Option<&'a Clue> {
        self.decided.sample.clue().map(|(clue, _)| clue)
    }

    /// A trial of `setup` that failed in the usual way.
    pub fn example(&self, setup: &Setup) -> Option<Rc<Example>> {
        let failed = if setup == self.host {
            self.typical()?.clone()
        } else {
            self.trials(setup).typical()?.clone()
        };
        if let Some(example) = self.examples.borrow().get(&failed.trial) {
            return Some(example.clone());
        }
        let trace = self.lab.traces(&[failed.trial]).pop()?;
        let view = self.lab.view(setup, Some(failed.trial));
        let example = Example {
            case: self.planned.case.clone(),
            view,
            trace,
            failure: failed.failure,
        };
        Some(
            self.examples
                .borrow_mut()
                .entry(failed.trial)
                .or_insert(example.into())
                .clone(),
        )
    }

    /// The same, if every failing trial went wrong at the same tool and argument, so that one speaks for all.
    pub fn steady_example(&self, setup: &Setup) -> Option<Rc<Example>> {
        let example = self.example(setup)?;
        let argument = |it: &Failure| it.argument.as_ref().map(|(name, _)| name.clone());
        let is_the_same = |other: &Failure| {
            other.is_like(&example.failure) && argument(other) == argument(&example.failure)
        };
        let trials = if setup == self.host {
            &self.decided.sample
        } else {
            &self.trials(setup)
        };
        let mut failures = trials.failures.iter();
        failures
            .all(|it| is_the_same(&it.failure))
            .then_some(example)
    }

    /// How the trials that failed in the usual way would be graded if the case were `changed`. It costs nothing.
    pub fn regraded(&self, changed: &Case) -> Tally {
        let is_usual = |it: &&Failed| {
            self.typical()
                .is_some_and(|usual| usual.failure.is_like(&it.failure))
        };
        let failures = self
            .decided
            .sample
            .failures
            .iter()
            .filter(is_usual)
            .take(REGRADED);
        let trials: Vec<_> = failures.map(|failed| failed.trial).collect();
        let view = self.lab.view(self.host, None);
        let mut tally = Tally::default();
        for trace in self.lab.traces(&trials) {
            match Grading::new(changed, &view, &trace).outcome(self.host) {
                Outcome::Pass | Outcome::Blocked(_) => tally.record(true),
                Outcome::Fail(_) => tally.record(false),
                Outcome::Error(_) | Outcome::Skipped(_) => {}
            }
        }
        tally
    }

    pub fn is_rehearsed(&self) -> bool {
        self.lab.traits(&self.host.model).is_rehearsal
    }

    /// A rehearsal and a real model are no second opinion on each other.
    pub fn is_comparable(&self, model: &str) -> bool {
        self.lab.traits(model).is_rehearsal == self.is_rehearsed()
    }

    /// A held-out case must stay unseen by whatever writes a fix, and no edit to one tool is known
    /// to mend a list that the API refuses.
    pub fn may_edit(&self) -> bool {
        self.alternatives.edits && !self.case.holdout && !self.fails_by(FailureKind::Rejected)
    }

    pub fn may_change_the_host(&self) -> bool {
        self.planned.host.owned() && self.host.program.is_none()
    }

    /// The model gets as far as making its calls, so what it is told could matter.
    pub fn may_be_the_models_doing(&self) -> bool {
        let on_the_reference = self.trials(&self.reference());
        let failed = on_the_reference.typical().or(self.typical());
        failed.is_some_and(|it| {
            !matches!(
                it.failure.kind,
                FailureKind::Rejected | FailureKind::Blocked
            )
        })
    }

    /// Its trials of `setup` fail for a code that is shown nowhere.
    pub fn lacks_a_value(&self, setup: &Setup) -> bool {
        self.trials(setup)
            .clue()
            .is_some_and(|(clue, _)| matches!(clue, Clue::Unseen(_)))
    }

    pub fn expected_tools(&self) -> Vec<&Tool> {
        let names = self
            .case
            .expected()
            .iter()
            .flat_map(|call| call.tool.iter());
        let ids = unique(names.filter_map(|name| Some(&self.definitions.find(name)?.id)));
        ids.into_iter()
            .filter_map(|id| self.definitions.find(id))
            .map(Arc::as_ref)
            .collect()
    }

    pub fn shown_tools(&self) -> usize {
        let hidden = self
            .host
            .settings
            .iter()
            .filter(|setting| setting.is_hidden_tool());
        self.definitions.tools.len().saturating_sub(hidden.count())
    }

    /// This case, and the project's others that are not held out.
    pub fn open_cases(&self) -> Vec<&Case> {
        let others = self
            .alternatives
            .cases
            .iter()
            .map(|(case, _)| case.as_ref());
        let others = others.filter(|case| !case.holdout && case.id != self.case.id);
        std::iter::once(self.case).chain(others).collect()
    }

    /// Records from the tools that the case expects, or that the model called under `setup`.
    pub async fn harvest(&self, setup: &Setup) -> Harvest {
        let called = self
            .example(setup)
            .map(|example| example.tools_named())
            .unwrap_or_default();
        let mut tools = self.expected_tools();
        let called = called
            .iter()
            .filter(|id| tools.iter().all(|tool| tool.id != **id));
        let called: Vec<_> = called.filter_map(|id| self.definitions.find(id)).collect();
        tools.extend(called.into_iter().map(Arc::as_ref));
        harvest(self.lab, &tools, &self.open_cases()).await
    }

    /// One for each of `repairs` that changes anything.
    pub fn hypotheses(
        &self,
        base: &Setup,
        repairs: impl IntoIterator<Item = Repair>,
    ) -> Vec<Hypothesis> {
        let all = repairs
            .into_iter()
            .map(|it| Hypothesis::of_repair(base, it, &self.definitions));
        all.filter(|hypothesis| !hypothesis.changes.is_empty())
            .collect()
    }

    /// The edits that `propose` gives for each of [`Self::bases`], if edits may be tried.
    pub fn on_each_base(&self, propose: impl Fn(&Setup) -> Vec<Hypothesis>) -> Vec<Lead> {
        if self.may_edit() {
            try_each(self.bases().iter().flat_map(propose))
        } else {
            Vec::new()
        }
    }

    /// The edit that cured this case on another host.
    pub fn cure_elsewhere(&self) -> Option<&'a Hypothesis> {
        self.learnt
            .cures
            .get(&(self.case.id.clone(), self.host.model.clone()))
    }

    /// Both have been seen to fail, and in the same way.
    pub fn fails_as_on_the_reference(&self) -> bool {
        let on_the_reference = self.trials(&self.reference());
        let both = self.typical().zip(on_the_reference.typical());
        both.is_some_and(|(own, plain)| own.failure.is_like(&plain.failure))
    }

    /// Nothing cured this case on another host, and here it fails as on the reference.
    pub fn has_resisted_elsewhere(&self) -> bool {
        let key = (self.case.id.clone(), self.host.model.clone());
        self.learnt.uncured.contains(&key) && self.fails_as_on_the_reference()
    }

    pub fn earlier(&self) -> Option<&'a Earlier> {
        self.alternatives.earlier(self.planned)
    }

    /// The reference, but for what it would be wrong to blame.
    pub fn reference(&self) -> Setup {
        self.host.keeping(|setting| self.must_stay(setting))
    }

    /// A gate that is meant to be there and is what the case is about, or a check of arguments
    /// that the case's own would fail.
    pub fn must_stay(&self, setting: &Setting) -> bool {
        let sample = &self.decided.sample;
        if setting.key == "validate_arguments" {
            return self.impossible_arguments(sample).is_some();
        }
        let is_about_a_gate = sample.blocked > 0
            || sample
                .failures
                .iter()
                .any(|failed| failed.failure.clue == Some(Clue::Misreport));
        // Without its allow rules, a default of deny would stop the calls before the gated one.
        let allows = || {
            setting
                .rule()
                .is_some_and(|rule| rule.action == Action::Allow)
        };
        is_about_a_gate
            && setting.dimension == Dimension::Approval
            && (setting.intended || allows())
    }

    /// Where to try edits. A host that fails in its own way may hide what an edit has gained. And
    /// where nothing cured this case on another host, the reference's trials serve every host.
    pub fn bases(&self) -> Vec<Setup> {
        let reference = self.reference();
        let plain = self.trials(&reference);
        let both = self.typical().zip(plain.typical());
        let fail_alike = both.is_none_or(|(own, plain)| own.failure.is_like(&plain.failure));
        if !fail_alike || self.also_in_the_way().is_some() {
            unique([reference, self.host.clone()])
        } else if self.has_resisted_elsewhere() {
            vec![reference]
        } else {
            vec![self.host.clone()]
        }
    }

    /// The tool that hostsim kept from the server in most failing trials.
    pub fn withheld(&self) -> Option<String> {
        [self.host.clone(), self.reference()]
            .iter()
            .find_map(|setup| {
                let failures = self.trials(setup).failures;
                let withheld: Vec<_> = failures
                    .iter()
                    .filter_map(|it| it.failure.withheld.clone())
                    .collect();
                let is_usual = withheld.len() * 2 > failures.len();
                if is_usual {
                    withheld.into_iter().next()
                } else {
                    None
                }
            })
    }

    /// How the expected arguments break the schema.
    pub fn impossible_arguments(&self, sample: &Sample) -> Option<String> {
        // What a template yields is known only in a trial.
        if let Some((Clue::Impossible(why), _)) = sample.clue() {
            return Some(why.clone());
        }
        self.case
            .expected()
            .iter()
            .filter(|call| !call.error)
            .find_map(|call| {
                let mut args = call.args.clone();
                args.retain(|_, value| !strings(value).into_iter().any(is_template));
                call.forbidden_by(&self.definitions, &args.into())
            })
    }

    /// What would still stop the case once the server is mended.
    pub fn also_in_the_way(&self) -> Option<String> {
        if self.host.settings.is_empty() {
            return None;
        }
        let approval = self.host.behaviour().approval;
        let view = self.lab.view(self.host, None);
        let obstacles = self.case.expected().iter().filter_map(|call| {
            let tool = self.definitions.find(call.tool.first()?)?;
            if call.tool.iter().all(|name| view.showing(name).is_none()) {
                return Some(format!("hides {}", tool.id));
            }
            let args = serde_json::Value::Object(call.args.clone());
            let action = approval.decide(tool, &args).action;
            let passage = approval.pass(action, (tool, &args), &mut HashMap::new());
            (!passage.allowed).then(|| format!("blocks {}", tool.id))
        });
        let obstacles = unique(obstacles);
        let host = &self.planned.host.name;
        (!obstacles.is_empty()).then(|| format!("the host {host} also {}", list(obstacles, "and")))
    }
}
