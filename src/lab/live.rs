//! The lab that runs real trials, or takes them from a stored run.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;
use indicatif::ProgressBar;
use tokio::sync::Semaphore;

use super::leaks::Leaks;
use super::stages::{Prepared, Stages};
use super::{Budget, Halt, Interrupt, Lab, SPARE_ERRORS, Sample, identity};
use crate::grade::Grading;
use crate::host::{Setting, Setup};
use crate::mcp::Catalog;
use crate::project::{Case, Project};
use crate::server::Servers;
use crate::store::{Header, RunId, Store, TrialId};
use crate::text::{Secrets, fingerprint};
use crate::trace::{End, Trace, Usage};
use crate::trial::{self, Cast};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Fresh,
    Resume,
    Replay,
}

pub struct Options {
    pub mode: Mode,
    pub jobs: usize,
    pub seed: Option<u64>,
    pub budget: Budget,
    pub interrupt: Interrupt,
    pub progress: ProgressBar,
}

/// What a run's trials are played with, and where they are kept.
pub struct Site<'a> {
    pub project: &'a Project,
    pub servers: &'a Servers,
    pub secrets: &'a Secrets,
    pub store: &'a Store,
    pub run: RunId,
    pub header: &'a Header,
}

pub struct LiveLab<'a> {
    pub stages: Stages<'a>,
    site: Site<'a>,
    options: Options,
    slots: Semaphore,
    /// How many trials each stream has handed out.
    drawn: RefCell<HashMap<String, u32>>,
    next_id: Cell<TrialId>,
    started: Cell<u64>,
    spent: Cell<Usage>,
    reused: Cell<u64>,
    halt: RefCell<Option<Halt>>,
    leaks: RefCell<Leaks>,
}

/// The trials of one `attempt`.
struct Batch<'a> {
    case: &'a Case,
    prepared: &'a Prepared,
    stream: &'a str,
    /// Errors less results, so that a broken setup does not run its whole batch.
    trouble: Cell<i64>,
}

impl<'a> LiveLab<'a> {
    pub fn new(site: Site<'a>, options: Options) -> Self {
        let asks_models = options.mode != Mode::Replay;
        Self {
            stages: Stages::new(site.project, &site.header.catalog, site.secrets, asks_models),
            site,
            slots: Semaphore::new(options.jobs),
            options,
            drawn: RefCell::default(),
            // Below 2^53, which every JSON reader keeps exact.
            next_id: Cell::new(fastrand::i64(1..1 << 52)),
            started: Cell::new(0),
            spent: Cell::default(),
            reused: Cell::new(0),
            halt: RefCell::new(None),
            leaks: RefCell::default(),
        }
    }

    /// What this run has paid for, and how many trials it took from the store instead.
    pub fn spent(&self) -> (Usage, u64) {
        (self.spent.get(), self.reused.get())
    }

    pub fn warnings(&self) -> Vec<String> {
        self.leaks.borrow().warning().into_iter().collect()
    }

    pub fn charge(&self, usage: Usage) {
        let mut spent = self.spent.get();
        spent += usage;
        self.spent.set(spent);
    }

    pub fn traces(&self, trials: &[TrialId]) -> Vec<Trace> {
        trials.iter().filter_map(|&id| self.site.store.trace(id).ok()).collect()
    }

    fn stop(&self, halt: Halt) {
        self.halt.borrow_mut().get_or_insert(halt);
    }

    async fn trial(&self, batch: &Batch<'_>, number: u32) -> Option<Sample> {
        let _slot = self.slots.acquire().await;
        if self.halted().is_some() || batch.trouble.get() >= SPARE_ERRORS.into() {
            return None;
        }
        let obtained = Box::pin(self.obtain(batch, number)).await;
        let (id, trace) = obtained.map_err(|halt| self.stop(halt)).ok()?;
        self.leaks.borrow_mut().watch(&batch.case.id, &trace);
        let stage = &batch.prepared.stage;
        let grading = Grading::new(batch.case, &stage.view, &trace);
        let sample =
            Sample::of(id, grading.outcome(&stage.setup), trace.spent(), grading.gate_figures());
        let sample = Sample { with_all_facts: grading.all_facts_returned().into(), ..sample };
        batch
            .trouble
            .set(batch.trouble.get() + i64::from(sample.errors) - i64::from(sample.trials()));
        self.options.progress.inc(1);
        Some(sample)
    }

    async fn obtain(&self, batch: &Batch<'_>, number: u32) -> Result<(TrialId, Trace), Halt> {
        let broken = |error: crate::Error| Halt::Broken(error.to_string());
        let Batch { case, prepared, stream, .. } = *batch;
        let (mode, endpoint) = (self.options.mode, fingerprint(&prepared.spec.base_url));
        if mode != Mode::Fresh
            && let Some(id) =
                self.site.store.trial_at(self.site.run, stream, number).map_err(broken)?
        {
            let trace = self.site.store.trace(id).map_err(broken)?;
            if mode == Mode::Replay
                || !matches!(trace.end, End::Error(_)) && trace.endpoint == endpoint
            {
                self.reused.set(self.reused.get() + 1);
                return Ok((id, trace));
            }
        }
        if mode == Mode::Replay {
            return Err(Halt::Broken(format!(
                "the stored run has a gap: no trial {number} of {} with {} as the project now has them; --resume runs what is missing",
                case.id, prepared.stage.setup.model
            )));
        }
        if let Some(halt) = self.options.budget.exhausted(self.started.get(), self.spent.get()) {
            return Err(halt);
        }
        self.started.set(self.started.get() + 1);
        let blank = Trace {
            today: self.site.header.today.clone(),
            number,
            rehearsed: prepared.spec.rehearsed(),
            endpoint,
            ..Trace::default()
        };
        let trace = tokio::select! {
            trace = self.play(batch, blank) => trace?,
            () = self.options.interrupt.raised() => return Err(Halt::Interrupted),
        };
        let id = self.next_id.replace(self.next_id.get() + 1);
        self.site
            .store
            .add((self.site.run, stream), id, (&prepared.stored.0, &prepared.stored.1), &trace)
            .map_err(broken)?;
        Ok((id, trace))
    }

    async fn play(&self, batch: &Batch<'_>, blank: Trace) -> Result<Trace, Halt> {
        let Batch { case, prepared: Prepared { stage, spec, .. }, stream, .. } = *batch;
        let judge = self.site.project.config.defaults.judge.as_ref().filter(|_| case.has_rubric());
        let endpoints = [Some(&stage.setup.model), judge].map(|name| {
            name.filter(|_| !spec.rehearsed()).map(|name| self.stages.endpoint(name)).transpose()
        });
        let [model, judge] = match endpoints {
            [Ok(model), Ok(judge)] => [model, judge],
            [Err(why), _] | [_, Err(why)] => return Ok(Trace { end: End::Error(why), ..blank }),
        };
        // Paying for a trial is no use once its model or its judge is lost.
        if let Some(why) =
            [&model, &judge].into_iter().flatten().find_map(|endpoint| endpoint.given_up())
        {
            return Ok(Trace { end: End::Error(why.into()), ..blank });
        }
        let seed = self.options.seed.map(|seed| fingerprint(&(seed, stream, blank.number)));
        let seed = seed.and_then(|hash| u32::from_str_radix(&hash[..7], 16).ok());
        let cast =
            Cast { case, stage, spec, model: model.as_deref(), judge: judge.as_deref(), seed };
        let mut alone =
            self.site.project.writes_shared_state(case, &self.site.header.catalog).is_some();
        loop {
            let mut visit = self
                .site
                .servers
                .visit(stage.behaviour.capabilities(), alone)
                .await
                .map_err(Halt::Broken)?;
            let trace = trial::run(&cast, &mut visit, blank.clone()).await;
            self.charge(trace.spent());
            if visit.finish() {
                return Ok(trace);
            }
            // Another trial wrote while this one ran. Alone, that cannot happen again.
            alone = true;
        }
    }
}

impl Lab for LiveLab<'_> {
    async fn attempt(&self, case: &Case, setup: &Setup, stream: &str, count: u32) -> Sample {
        let prepared = match self.stages.prepare(setup) {
            Ok(prepared) => prepared,
            Err(why) => return Sample { error: Some(why), ..Sample::default() },
        };
        let stream = fingerprint(&(
            stream,
            &prepared.identity,
            identity::of_case(case, prepared.spec.rehearsed()),
        ));
        let first = {
            let mut drawn = self.drawn.borrow_mut();
            let drawn = drawn.entry(stream.clone()).or_default();
            std::mem::replace(drawn, drawn.saturating_add(count))
        };
        self.options.progress.inc_length(count.into());
        let batch = &Batch { case, prepared: &prepared, stream: &stream, trouble: Cell::new(0) };
        let numbered = |number| async move { (number, self.trial(batch, number).await) };
        let mut trials = futures::stream::iter(first + 1..=first.saturating_add(count))
            .map(numbered)
            .buffer_unordered(self.options.jobs);
        // Summed in their own order, so that a replay picks the same examples.
        let (mut sample, mut early, mut next) =
            (Sample { stream: stream.clone(), ..Sample::default() }, HashMap::new(), first + 1);
        while let Some((number, trial)) = trials.next().await {
            early.insert(number, trial);
            while let Some(trial) = early.remove(&next) {
                sample.absorb(trial.unwrap_or_default());
                next += 1;
            }
        }
        sample
    }

    fn catalog(&self) -> &Arc<Catalog> {
        &self.site.header.catalog
    }

    fn is_rehearsal(&self, model: &str) -> bool {
        self.site.project.config.model(model).is_ok_and(|spec| spec.rehearsed())
    }

    fn halted(&self) -> Option<Halt> {
        self.halt.borrow().clone()
    }

    fn has_leaked(&self, case: &Case) -> bool {
        self.leaks.borrow().seen_in(&case.id)
    }

    fn active_settings(&self, setup: &Setup, trials: &[TrialId]) -> Vec<Arc<Setting>> {
        match (self.stages.prepare(setup), self.traces(trials)) {
            (Ok(prepared), traces) if !traces.is_empty() => {
                trial::active_settings(setup, &prepared.stage.view.catalog, &traces)
            }
            _ => setup.settings.clone(),
        }
    }

    fn smallest_limit(&self, setup: &Setup, limit: &Setting, trials: &[TrialId]) -> Option<u64> {
        let traces = Some(self.traces(trials)).filter(|traces| !traces.is_empty())?;
        trial::smallest_limit(
            setup,
            limit,
            &self.stages.prepare(setup).ok()?.stage.view.catalog,
            &traces,
        )
    }
}
