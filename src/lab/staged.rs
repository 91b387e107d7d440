//! A lab whose model and server are closures. Unlike `scripted`, its trials have real traces, which
//! are really graded, so it can measure the experiments that read results and call tools.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::Value;

use super::{Halt, Lab, PlannedCell, Sample, TrialOptions};
use crate::error::Outage;
use crate::host::harmless::opening;
use crate::host::{Setting, Setup, View};
use crate::mcp::rewrite::{Intercepted, Rule, rewrite_call, rewrite_result};
use crate::mcp::{Catalog, Tool, ToolResult};
use crate::model::Stop;
use crate::project::{Case, ModelTraits, REHEARSAL};
use crate::store::TrialId;
use crate::trial::grade::{Grading, Matching};
use crate::trial::patched;
use crate::trial::trace::{Call, Delivery, End, Event, Trace, Usage};

const MOST_STEPS: u32 = 8;

/// All that the model has been shown.
pub struct Sight<'a> {
    pub model: &'a str,
    /// The prompt and the definitions.
    pub shown: &'a str,
    pub turns: Vec<String>,
    pub results: Vec<String>,
}

pub enum Move {
    Say(String),
    Call(&'static str, Value),
}

pub type StagedModel = Box<dyn Fn(&Sight, &mut Rng) -> Move>;
pub type StagedServer = Box<dyn Fn(&str, &Value, &mut Rng) -> ToolResult>;

pub struct StagedLab {
    catalog: Arc<Catalog>,
    model: StagedModel,
    server: StagedServer,
    rng: RefCell<Rng>,
    traces: RefCell<Vec<Trace>>,
    pub trials: Cell<u64>,
}

impl StagedLab {
    pub fn new(seed: u64, tools: Vec<Tool>, server: StagedServer, model: StagedModel) -> Self {
        Self {
            catalog: Arc::new(Catalog::new(Vec::new(), tools)),
            model,
            server,
            rng: Rng::with_seed(seed).into(),
            traces: RefCell::default(),
            trials: Cell::new(0),
        }
    }

    fn play(&self, case: &Case, setup: &Setup, view: &View, variation: Option<u32>) -> Trace {
        let question = case.question();
        let opening = variation
            .map(|variation| opening(variation, &question))
            .unwrap_or_default();
        let first = format!(
            "{opening}{}{question}",
            setup.hint.as_deref().unwrap_or_default()
        );
        let shown = view.text(&[]);
        let mut trace = Trace {
            events: vec![Event::User(first.clone())],
            ..Trace::default()
        };
        let mut sight = Sight {
            model: &setup.model,
            shown: &shown,
            turns: vec![first],
            results: Vec::new(),
        };
        for step in 1..=MOST_STEPS {
            let next = (self.model)(&sight, &mut self.rng.borrow_mut());
            match next {
                Move::Call(name, args) => {
                    let call = Call {
                        step,
                        ..self.send(setup, view, name, args)
                    };
                    sight.results.push(call.seen.text());
                    trace.events.push(Event::Call(call.into()));
                }
                Move::Say(text) => {
                    trace.events.push(Event::Model {
                        text,
                        stop: Stop::Finished,
                    });
                    let may_reply =
                        sight.turns.len() == 1 && Matching::new(case, &trace).stopped_short();
                    if !may_reply {
                        return trace;
                    }
                    let Some(reply) = &setup.reply else {
                        return trace;
                    };
                    sight.turns.push(reply.clone());
                    trace.events.push(Event::User(reply.clone()));
                }
            }
        }
        Trace {
            end: End::OutOfSteps,
            ..trace
        }
    }

    fn send(&self, setup: &Setup, view: &View, name: &str, args: Value) -> Call {
        let results = crate::host::results::Results::default();
        let mut call = Call {
            shown_as: name.into(),
            args,
            ..Call::default()
        };
        let Some(tool) = view.showing(name).and(view.catalog.find(name)) else {
            return Call {
                seen: results.unknown(name, &[]).unwrap(),
                ..call
            };
        };
        let rules = || setup.rewrites.iter().map(|rewrite| &rewrite.rule);
        let intercepted =
            rewrite_call(rules().filter_map(Rule::for_calls), tool, call.args.clone());
        let Intercepted::Send(sent) = intercepted.unwrap() else {
            unreachable!("no repair refuses a call")
        };
        let result = (self.server)(name, &sent, &mut self.rng.borrow_mut());
        let mut result =
            rewrite_result(rules().filter_map(Rule::for_results), tool, &sent, result).unwrap();
        if let Some(harmless) = &setup.harmless {
            harmless.apply_to_result(&mut result);
        }
        call.arguments_patched = sent != call.args;
        Call {
            tool: Some(tool.as_ref().into()),
            sent_args: call.arguments_patched.then_some(sent),
            delivery: Delivery::Sent,
            seen: results.present(name, &result, &mut 0).unwrap(),
            result: Some(result),
            ..call
        }
    }
}

impl Lab for StagedLab {
    async fn attempt(
        &self,
        planned: &PlannedCell,
        setup: &Setup,
        _: &str,
        count: u32,
        options: TrialOptions,
    ) -> Sample {
        let view = self.view(setup, None);
        let mut sample = Sample::default();
        for index in 0..count {
            let variation = options.variation.map(|first| first + index);
            let mut trace = self.play(&planned.case, setup, &view, variation);
            if setup.model == REHEARSAL {
                trace.end = End::Unplayable("this lab has no rehearsal".into());
            }
            let grading = Grading::new(&planned.case, &view, &trace);
            let id = TrialId::try_from(self.traces.borrow().len()).unwrap();
            let usage = Usage {
                trials: 1,
                ..Usage::default()
            };
            let one = Sample::of(id, grading.outcome(setup), usage, Default::default());
            sample.absorb(Sample {
                with_all_facts: grading.all_facts_returned().into(),
                ..one
            });
            self.traces.borrow_mut().push(trace);
            self.trials.set(self.trials.get() + 1);
        }
        sample
    }

    async fn read_again(&self, tool: &Tool, args: &Value, _: u32) -> Option<ToolResult> {
        tool.read_only
            .then(|| (self.server)(&tool.name, args, &mut self.rng.borrow_mut()))
    }

    fn only_reads(&self, tool: &Tool) -> bool {
        tool.read_only
    }

    async fn ask(&self, _: &str, _: &str, _: &str) -> Result<String, Outage> {
        Ok(String::new())
    }

    fn traces(&self, trials: &[TrialId]) -> Vec<Trace> {
        trials
            .iter()
            .map(|&id| self.traces.borrow()[usize::try_from(id).unwrap()].clone())
            .collect()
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

    fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    fn is_restored(&self, _: &Tool) -> bool {
        true
    }

    fn traits(&self, model: &str) -> ModelTraits {
        ModelTraits {
            is_rehearsal: model == REHEARSAL,
            is_greedy: false,
        }
    }

    fn halted(&self) -> Option<Halt> {
        None
    }

    fn has_leaked(&self, _: &Case) -> bool {
        false
    }

    fn active_settings(&self, setup: &Setup, _: &[TrialId]) -> Vec<Arc<Setting>> {
        setup.settings.clone()
    }

    fn smallest_limit(&self, _: &Setup, _: &Setting, _: &[TrialId]) -> Option<u64> {
        None
    }
}
