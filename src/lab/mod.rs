//! The one door through which experiments get trials.

mod breaches;
mod budget;
mod earlier;
mod held_back;
mod identity;
mod leaks;
mod live;
mod reuse;
mod sample;
#[cfg(test)]
pub mod scripted;
mod setups;
#[cfg(test)]
pub mod staged;

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

pub use budget::*;
pub use earlier::EarlierRuns;
pub use live::{LiveLab, Mode, Options, Resources};
pub use sample::{Failed, Sample};

use crate::error::Outage;
use crate::host::{Host, Setting, Setup, View};
use crate::mcp::rewrite::Rule;
use crate::mcp::{Catalog, Tool, ToolResult};
use crate::project::{Case, ModelTraits};
use crate::stats::{CellTest, PassTest};
use crate::store::TrialId;
use crate::trial::trace::Trace;

/// Errors beyond the number of good trials, at which a setup is given up.
const SPARE_ERRORS: u32 = 3;

/// How trials differ from those of a cell.
#[derive(Debug, Clone, Copy, Default)]
pub struct TrialOptions {
    /// The first of the harmless changes to the question, of which each trial takes the next.
    pub variation: Option<u32>,
    pub replay_from: Option<ReplayFromStep>,
}

/// Starts from a failing trial, and plays only the step at which that went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ReplayFromStep {
    pub trial: TrialId,
    pub step: u32,
}

impl ReplayFromStep {
    pub fn to(failed: &Failed) -> Option<Self> {
        Some(Self {
            trial: failed.trial,
            step: failed.failure.step?,
        })
    }
}

pub trait Lab {
    /// Attempts `count` trials that nobody has had before. It gives fewer once it has halted.
    ///
    /// A `stream` names the asker. Each asker gets the same trials in the same order on a
    /// replay, however the askers interleave.
    async fn attempt(
        &self,
        planned: &PlannedCell,
        setup: &Setup,
        stream: &str,
        count: u32,
        options: TrialOptions,
    ) -> Sample;

    /// One call of hostsim's own to a tool that only reads. It is stored, as a trial is.
    async fn read(&self, tool: &Tool, args: &Value) -> Option<ToolResult> {
        self.read_again(tool, args, 0).await
    }

    /// The same, where each `repeat` is a call of its own, to see whether the answer varies.
    async fn read_again(&self, tool: &Tool, args: &Value, repeat: u32) -> Option<ToolResult>;

    fn only_reads(&self, tool: &Tool) -> bool;

    /// One question to a model, outside any trial. It is stored too.
    async fn ask(&self, model: &str, instructions: &str, question: &str) -> Result<String, Outage>;

    fn traces(&self, trials: &[TrialId]) -> Vec<Trace>;

    /// What the servers would list under the patches and edits of `setup`.
    fn definitions(&self, setup: &Setup) -> Arc<Catalog>;

    /// The rules that the patches of `setup` have for calls and results.
    fn rules(&self, setup: &Setup) -> Vec<Rule>;

    fn catalog(&self) -> &Arc<Catalog>;

    /// Whether something restores the data of this tool's server between trials.
    fn is_restored(&self, tool: &Tool) -> bool;

    fn traits(&self, model: &str) -> ModelTraits;

    fn halted(&self) -> Option<Halt>;

    /// A trial of this case started from data that an earlier one wrote.
    fn has_leaked(&self, case: &Case) -> bool;

    /// The settings that made any difference to these trials of `setup`.
    fn active_settings(&self, setup: &Setup, trials: &[TrialId]) -> Vec<Arc<Setting>>;

    /// The least that the lifted `limit` could be, and leave these trials of `setup` alone.
    fn smallest_limit(&self, setup: &Setup, limit: &Setting, trials: &[TrialId]) -> Option<u64>;

    /// What the model is shown under `setup`. For a real program, only a trial can tell.
    fn view(&self, setup: &Setup, trial: Option<TrialId>) -> Rc<View>;

    /// One of the `passing` trials sent the servers just what `failed` had sent when it went wrong.
    fn made_the_same_calls(&self, failed: &Failed, passing: &[TrialId]) -> bool {
        let Some(own) = self.traces(&[failed.trial]).pop() else {
            return false;
        };
        let own = own.sent(failed.failure.at);
        self.traces(passing)
            .iter()
            .any(|other| other.sent(usize::MAX).starts_with(&own))
    }

    /// `count` trials that ended in a result, making up for errors while that seems worthwhile.
    async fn draw(
        &self,
        planned: &PlannedCell,
        setup: &Setup,
        stream: &str,
        count: u32,
        options: TrialOptions,
    ) -> Sample {
        let mut sample = Sample::default();
        while sample.trials() < count && sample.errors < sample.trials() + SPARE_ERRORS {
            let wanted = count - sample.trials();
            let more = self.attempt(planned, setup, stream, wanted, options).await;
            let short = more.trials() + more.errors < wanted;
            sample.absorb(more);
            if short {
                break;
            }
        }
        sample
    }
}

/// A cell before it is run: one case on one host with one model.
#[derive(Clone)]
pub struct PlannedCell {
    pub case: Arc<Case>,
    pub host: Arc<Host>,
    pub setup: Setup,
    pub first_batch: u32,
    /// The model repeats itself, and nobody asked for a number of trials.
    pub one_pass_is_enough: bool,
    pub pass_rate: f64,
    /// The test that `detect` asks for.
    pub detecting: Option<CellTest>,
    /// False for a case that the command did not choose, and that an experiment runs as a check.
    pub is_chosen: bool,
}

impl PlannedCell {
    pub fn pass_test(&self) -> PassTest {
        PassTest::new(self.pass_rate)
    }

    pub fn cell_test(&self) -> CellTest {
        self.detecting
            .unwrap_or(CellTest::new(self.pass_rate, self.first_batch))
    }

    pub fn stream(&self) -> String {
        format!("cell {} {}", self.host.name, self.setup.model)
    }

    pub async fn draw(&self, lab: &impl Lab, setup: &Setup, count: u32) -> Sample {
        lab.draw(self, setup, &self.stream(), count, TrialOptions::default())
            .await
    }

    /// Why a sample fell short.
    pub fn shortfall(lab: &impl Lab, sample: &Sample) -> String {
        let halt = lab.halted().map(|halt| halt.to_string());
        sample
            .skipped
            .as_ref()
            .map(ToString::to_string)
            .or(halt)
            .or(sample.error.clone())
            .unwrap_or_else(|| "no trial could be run".into())
    }
}
