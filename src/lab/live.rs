//! The lab that runs real trials, or takes them from a stored run.

mod reads;
mod spending;
mod stored;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use futures::StreamExt;
use indicatif::ProgressBar;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell, Semaphore};

use super::breaches::Breaches;
use super::held_back::HeldBack;
use super::leaks::Leaks;
use super::setups::{CachedSetup, Setups};
use super::{
    Confirm, EarlierRuns, Halt, Interrupt, Lab, Limit, PlannedCell, SPARE_ERRORS, Sample, Spend,
    TrialOptions, identity,
};
use crate::driver::program::ProgramHost;
use crate::driver::simulated::{Footprint, SimulatedHost, ViewPrints};
use crate::error::Outage;
use crate::host::{Setting, Setup, View};
use crate::json::fingerprint;
use crate::mcp::rewrite::Rule;
use crate::mcp::{Catalog, Tool, ToolResult};
use crate::project::secrets::Secrets;
use crate::project::{Case, ModelTraits, Patch, Project};
use crate::server::{Lease, Servers};
use crate::stats::Tally;
use crate::store::{Header, RunId, Store, TrialId};
use crate::trial::grade::{Grading, Skip};
use crate::trial::trace::{Trace, Usage};
use crate::trial::{Rerun, Trial, WriteGuard, patched};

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
    pub limits: Vec<Limit>,
    /// Present if somebody can be asked whether to go past a limit.
    pub confirm: Option<Confirm>,
    pub interrupt: Interrupt,
    pub progress: ProgressBar,
}

/// What a run's trials are played with, and where they are kept.
pub struct Resources<'a> {
    pub project: &'a Project,
    pub servers: &'a Servers,
    pub secrets: &'a Secrets,
    pub store: &'a Store,
    pub run: RunId,
    pub header: &'a Header,
    pub earlier: EarlierRuns,
}

pub struct LiveLab<'a> {
    pub setups: Setups<'a>,
    resources: Resources<'a>,
    options: Options,
    slots: Semaphore,
    /// How many trials each stream has handed out.
    drawn: RefCell<HashMap<String, u32>>,
    /// What each read of hostsim's own got, so that no two searches make the same one.
    reads: RefCell<HashMap<String, Rc<OnceCell<Option<ToolResult>>>>>,
    next_id: Cell<TrialId>,
    spend: RefCell<Spend>,
    /// Those of the options, as the user has raised them since.
    limits: Mutex<Vec<Limit>>,
    reused: RefCell<Vec<TrialId>>,
    /// Some trial passed, failed or ended in an error.
    has_outcome: Cell<bool>,
    first_skip: RefCell<Option<Skip>>,
    halt: RefCell<Option<Halt>>,
    leaks: RefCell<Leaks>,
    held_back: RefCell<HeldBack>,
    views: ViewPrints,
    breaches: RefCell<Breaches>,
}

/// The trials of one `attempt`.
struct Batch<'a> {
    case: &'a Case,
    cached: &'a CachedSetup,
    stream: &'a str,
    /// The runs beside this one that may hold its trials.
    earlier: Vec<RunId>,
    /// The number of its first trial, and that one's variation.
    variations: Option<(u32, u32)>,
    rerun: Option<Rerun>,
    guard: WriteGuard,
    /// Errors less results, so that a broken setup does not run its whole batch.
    trouble: Cell<i64>,
}

impl<'a> LiveLab<'a> {
    pub fn new(resources: Resources<'a>, options: Options) -> Self {
        let asks_models = options.mode != Mode::Replay;
        Self {
            setups: Setups::new(
                resources.project,
                &resources.header.catalog,
                resources.secrets,
                asks_models,
            ),
            breaches: Breaches::in_lists(&resources.header.catalog).into(),
            resources,
            slots: Semaphore::new(options.jobs),
            limits: Mutex::new(options.limits.clone()),
            options,
            drawn: RefCell::default(),
            reads: RefCell::default(),
            // Below 2^53, which every JSON reader keeps exact.
            next_id: Cell::new(fastrand::i64(1..1 << 52)),
            spend: RefCell::default(),
            reused: RefCell::default(),
            has_outcome: Cell::new(false),
            first_skip: RefCell::default(),
            halt: RefCell::new(None),
            leaks: RefCell::default(),
            held_back: RefCell::default(),
            views: ViewPrints::default(),
        }
    }

    /// What this run has paid for.
    pub fn spent(&self) -> Usage {
        self.spend.borrow().usage
    }

    /// The trials that it took from the store instead.
    pub fn reused(&self) -> Vec<TrialId> {
        self.reused.borrow().clone()
    }

    /// Why trials were skipped, if every one of them was.
    pub fn only_skips(&self) -> Option<Skip> {
        if self.has_outcome.get() {
            None
        } else {
            self.first_skip.borrow().clone()
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let of_writes = [
            self.leaks.borrow().warning(),
            self.held_back.borrow().warning(),
        ];
        of_writes
            .into_iter()
            .flatten()
            .chain(self.breaches.borrow().warnings())
            .collect()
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
        self.held_back.borrow_mut().watch(&trace);
        let prepared = &batch.cached.prepared;
        // A server is not held to definitions that a search has edited.
        if prepared.setup.edits.is_empty() && prepared.setup.rewrites.is_empty() {
            self.breaches.borrow_mut().watch(&trace);
        }
        let grading = Grading::new(batch.case, &prepared.view, &trace);
        let sample = Sample::of(
            id,
            grading.outcome(&prepared.setup),
            trace.spent(),
            grading.gate_figures(),
        );
        let mut by_wording = vec![Tally::default(); trace.wording];
        by_wording.push(sample.tally());
        let observed = trace.observed().cloned().map(Arc::new).collect();
        let breaking = trace.calls().filter(|(_, call)| !call.breaches.is_empty());
        let sample = Sample {
            breaches: breaking.map(|(_, call)| call.name().to_owned()).collect(),
            with_all_facts: grading.all_facts_returned().into(),
            observed,
            by_wording,
            ..sample
        };
        batch
            .trouble
            .set(batch.trouble.get() + i64::from(sample.errors) - i64::from(sample.trials()));
        match &sample.skipped {
            Some(skip) => {
                _ = self
                    .first_skip
                    .borrow_mut()
                    .get_or_insert_with(|| skip.clone());
            }
            None => self.has_outcome.set(true),
        }
        self.options.progress.inc(1);
        Some(sample)
    }

    async fn obtain(&self, batch: &Batch<'_>, number: u32) -> Result<(TrialId, Trace), Halt> {
        let Batch { case, cached, .. } = *batch;
        let endpoint = tokio::select! {
            biased;
            endpoint = self.endpoint(cached) => endpoint,
            () = self.options.interrupt.raised() => return Err(Halt::Interrupted),
        };
        let variation = batch
            .variations
            .map(|(first, variation)| variation + (number - first));
        let blank = Trace {
            wording: variation.unwrap_or(number - 1) as usize % (case.wordings.len() + 1),
            variation: if cached.spec.traits().is_rehearsal {
                None
            } else {
                variation
            },
            today: self.resources.header.today.clone(),
            number,
            rehearsed: cached.spec.traits().is_rehearsal,
            endpoint,
            connections: cached.connections.clone(),
            ..Trace::default()
        };
        if let Some((id, trace)) = self.stored(batch, &blank)? {
            let reused = self.judged_by_todays_judge(batch, id, trace).await?;
            self.reused.borrow_mut().push(id);
            return Ok(reused);
        }
        if self.options.mode == Mode::Replay {
            return Err(Halt::Broken(format!(
                "the stored run has a gap: no trial {number} of {} with {} as the project now has them; --resume runs what is missing",
                case.id, cached.prepared.setup.model
            )));
        }
        self.start_trial().await?;
        let trace = self
            .options
            .interrupt
            .cuts_short(self.play(batch, blank))
            .await??;
        self.keep(batch, trace)
    }

    fn keep(&self, batch: &Batch<'_>, trace: Trace) -> Result<(TrialId, Trace), Halt> {
        let Resources { store, run, .. } = &self.resources;
        let stored = &batch.cached.stored;
        let id = self.next_id.replace(self.next_id.get() + 1);
        store
            .add((*run, batch.stream), id, (&stored.0, &stored.1), &trace)
            .map_err(broken)?;
        Ok((id, trace))
    }

    /// A hash of the model's URL and, for a real program, of the installed copy.
    async fn endpoint(&self, CachedSetup { prepared, spec, .. }: &CachedSetup) -> String {
        match &prepared.setup.program {
            Some(setup) if self.options.mode != Mode::Replay => {
                let stamp = self
                    .setups
                    .installed(&setup.program)
                    .await
                    .map(|copy| copy.stamp);
                fingerprint(&(&spec.base_url, stamp))
            }
            _ => fingerprint(&spec.base_url),
        }
    }

    fn guard(&self, planned: &PlannedCell, tried: &CachedSetup) -> WriteGuard {
        let mut servers = self.resources.project.config.servers.values();
        if servers.all(|server| server.is_disposable() || server.writes.is_empty()) {
            return WriteGuard::Open;
        }
        if !planned.is_chosen {
            return WriteGuard::Closed;
        }
        WriteGuard::new(&planned.setup, &tried.prepared, self.catalog())
    }

    async fn drive(&self, trial: &Trial<'_>, lease: &mut Lease<'_>, blank: Trace) -> Trace {
        let Some(setup) = &trial.prepared.setup.program else {
            return trial
                .run(SimulatedHost::new(trial.prepared), lease, blank)
                .await;
        };
        let Resources {
            project, secrets, ..
        } = self.resources;
        let opened = async {
            let installed = self.setups.installed(&setup.program).await?;
            ProgramHost::open(trial, setup, &installed, &project.dir, secrets).await
        };
        match opened.await {
            Ok(host) => Box::pin(trial.run(host, lease, blank)).await,
            Err(why) => Trace {
                end: why.into(),
                ..blank
            },
        }
    }

    async fn play(&self, batch: &Batch<'_>, blank: Trace) -> Result<Trace, Halt> {
        let Batch {
            case,
            cached: CachedSetup { prepared, .. },
            stream,
            ..
        } = *batch;
        let (model, judge) = match self.setups.models(&prepared.setup.model, case) {
            Ok(models) => models,
            Err(why) => {
                return Ok(Trace {
                    end: why.into(),
                    ..blank
                });
            }
        };
        // A setup with a harmless change has one trial only, so its number cannot tell it from others.
        let seed = self.options.seed.map(|seed| match blank.variation {
            Some(variation) => fingerprint(&(seed, stream, "variation", variation)),
            None => fingerprint(&(seed, stream, blank.number)),
        });
        let seed = seed.and_then(|hash| u32::from_str_radix(&hash[..7], 16).ok());
        let trial = Trial {
            case,
            prepared,
            model: &model,
            judge: judge.as_deref(),
            seed,
            guard: &batch.guard,
            rerun: batch.rerun.as_ref(),
        };
        let mut alone = self
            .resources
            .project
            .writes_shared_state(case, &self.resources.header.catalog)
            .is_some();
        loop {
            let mut lease = self
                .resources
                .servers
                .lease(prepared.behaviour.capabilities(), alone)
                .await
                .map_err(|why| Halt::Broken(why.0))?;
            let trace = self.drive(&trial, &mut lease, blank.clone()).await;
            self.charge_trial(&trace);
            if lease.finish() {
                return Ok(trace);
            }
            // Another trial wrote while this one ran. Alone, that cannot happen again.
            alone = true;
        }
    }
}

fn broken(error: crate::Error) -> Halt {
    Halt::Broken(error.to_string())
}

impl Lab for LiveLab<'_> {
    async fn attempt(
        &self,
        planned: &PlannedCell,
        setup: &Setup,
        stream: &str,
        count: u32,
        options: TrialOptions,
    ) -> Sample {
        let case = planned.case.as_ref();
        let cached = match self.setups.prepare(setup) {
            Ok(cached) => cached,
            Err(why) => {
                return Sample {
                    error: Some(why.0),
                    ..Sample::default()
                };
            }
        };
        let earlier = self.resources.earlier.of(&case.id, stream);
        let stream = options.replay_from.map_or(stream.into(), |short| {
            format!("{stream} step {}", short.step)
        });
        let stream = fingerprint(&(
            stream,
            &cached.identity,
            identity::of_case(case, cached.spec.traits()),
        ));
        let first = {
            let mut drawn = self.drawn.borrow_mut();
            let drawn = drawn.entry(stream.clone()).or_default();
            std::mem::replace(drawn, drawn.saturating_add(count))
        };
        self.options.progress.inc_length(count.into());
        let rerun = options.replay_from.and_then(|short| {
            let failing = self.traces(&[short.trial]).pop()?;
            let endpoint = self.setups.endpoint(&setup.model).ok()?;
            Some(Rerun::of(case, &failing, &endpoint))
        });
        let variations = options.variation.map(|variation| (first + 1, variation));
        let batch = &Batch {
            case,
            cached: &cached,
            stream: &stream,
            earlier,
            variations,
            rerun,
            guard: self.guard(planned, &cached),
            trouble: Cell::new(0),
        };
        let numbered = |number| async move { (number, self.trial(batch, number).await) };
        let mut trials = futures::stream::iter(first + 1..=first.saturating_add(count))
            .map(numbered)
            .buffer_unordered(self.options.jobs);
        // Summed in their own order, so that a replay picks the same examples.
        let mut sample = Sample {
            stream: stream.clone(),
            ..Sample::default()
        };
        let mut early = HashMap::new();
        let mut next = first + 1;
        while let Some((number, trial)) = trials.next().await {
            early.insert(number, trial);
            while let Some(trial) = early.remove(&next) {
                sample.absorb(trial.unwrap_or_default());
                next += 1;
            }
        }
        sample
    }

    async fn read_again(&self, tool: &Tool, args: &Value, repeat: u32) -> Option<ToolResult> {
        self.read_outside_a_trial(tool, args, repeat)
            .await
            .map_err(|halt| self.stop(halt))
            .ok()?
    }

    fn is_restored(&self, tool: &Tool) -> bool {
        let server = self.resources.project.config.servers.get(&tool.server);
        server.is_some_and(|server| server.is_restored() || server.builtin.is_some())
    }

    fn rules(&self, setup: &Setup) -> Vec<Rule> {
        self.setups
            .patches_of(setup)
            .iter()
            .flat_map(Patch::rules)
            .collect()
    }

    fn only_reads(&self, tool: &Tool) -> bool {
        self.resources
            .project
            .config
            .servers
            .get(&tool.server)
            .is_some_and(|server| server.only_reads(tool))
    }

    async fn ask(&self, model: &str, instructions: &str, question: &str) -> Result<String, Outage> {
        self.ask_outside_a_trial(model, instructions, question)
            .await
    }

    fn traces(&self, trials: &[TrialId]) -> Vec<Trace> {
        trials
            .iter()
            .filter_map(|&id| self.resources.store.trace(id).ok())
            .collect()
    }

    fn definitions(&self, setup: &Setup) -> Arc<Catalog> {
        patched(self.catalog(), &self.setups.patches_of(setup), setup)
    }

    fn view(&self, setup: &Setup, trial: Option<TrialId>) -> Rc<View> {
        let Ok(cached) = self.setups.prepare(setup) else {
            return Rc::default();
        };
        if setup.program.is_none() {
            return cached.prepared.view.clone();
        }
        match self.traces(trial.as_slice()).pop() {
            Some(trace) => trace.view(&cached.prepared.view).into_owned().into(),
            None => cached.prepared.view.clone(),
        }
    }

    fn catalog(&self) -> &Arc<Catalog> {
        &self.resources.header.catalog
    }

    fn traits(&self, model: &str) -> ModelTraits {
        self.resources
            .project
            .config
            .model(model)
            .unwrap_or_default()
            .traits()
    }

    fn halted(&self) -> Option<Halt> {
        self.halt.borrow().clone()
    }

    fn has_leaked(&self, case: &Case) -> bool {
        self.leaks.borrow().seen_in(&case.id)
    }

    fn active_settings(&self, setup: &Setup, trials: &[TrialId]) -> Vec<Arc<Setting>> {
        match (self.setups.prepare(setup), self.traces(trials)) {
            (_, traces) if setup.program.is_some() && !traces.is_empty() => {
                let seen: Vec<_> = traces.iter().flat_map(Trace::observed).collect();
                let active = |setting: &&Arc<Setting>| {
                    setting.seen.is_none() || seen.contains(&setting.as_ref())
                };
                setup.settings.iter().filter(active).cloned().collect()
            }
            (Ok(cached), traces) if !traces.is_empty() => {
                Footprint::new(&cached.prepared, &traces, &self.views).active_settings()
            }
            _ => setup.settings.clone(),
        }
    }

    fn smallest_limit(&self, setup: &Setup, limit: &Setting, trials: &[TrialId]) -> Option<u64> {
        let traces = Some(self.traces(trials)).filter(|traces| !traces.is_empty())?;
        Footprint::new(
            &self.setups.prepare(setup).ok()?.prepared,
            &traces,
            &self.views,
        )
        .smallest_limit(limit)
    }
}
