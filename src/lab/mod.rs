//! The one door through which experiments get trials.

mod breaches;
mod budget;
mod earlier;
mod identity;
mod leaks;
mod live;
mod reuse;
mod sample;
#[cfg(test)]
pub mod scripted;
mod setups;

use std::sync::Arc;

pub use budget::{Budget, Halt, Interrupt};
pub use earlier::EarlierRuns;
pub use live::{LiveLab, Mode, Options, Resources};
pub use sample::{Failed, Sample};

use crate::host::{Host, Setting, Setup};
use crate::mcp::Catalog;
use crate::project::{Case, ModelTraits};
use crate::stats::{CellTest, PassTest};
use crate::store::TrialId;

/// Errors beyond the number of good trials, at which a setup is given up.
const SPARE_ERRORS: u32 = 3;

pub trait Lab {
    /// Attempts `count` trials that nobody has had before. It gives fewer once it has halted.
    ///
    /// A `stream` names the asker. Each asker gets the same trials in the same order on a
    /// replay, however the askers interleave.
    async fn attempt(&self, case: &Case, setup: &Setup, stream: &str, count: u32) -> Sample;

    fn catalog(&self) -> &Arc<Catalog>;

    fn traits(&self, model: &str) -> ModelTraits;

    fn halted(&self) -> Option<Halt>;

    /// A trial of this case started from data that an earlier one wrote.
    fn has_leaked(&self, case: &Case) -> bool;

    /// The settings that made any difference to these trials of `setup`.
    fn active_settings(&self, setup: &Setup, trials: &[TrialId]) -> Vec<Arc<Setting>>;

    /// The least that the lifted `limit` could be, and leave these trials of `setup` alone.
    fn smallest_limit(&self, setup: &Setup, limit: &Setting, trials: &[TrialId]) -> Option<u64>;

    /// `count` trials that ended in a result, making up for errors while that seems worthwhile.
    async fn draw(&self, case: &Case, setup: &Setup, stream: &str, count: u32) -> Sample {
        let mut sample = Sample::default();
        while sample.trials() < count && sample.errors < sample.trials() + SPARE_ERRORS {
            let wanted = count - sample.trials();
            let more = self.attempt(case, setup, stream, wanted).await;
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
    pub pass_rate: f64,
    /// The test that `detect` asks for.
    pub detecting: Option<CellTest>,
}

impl PlannedCell {
    pub fn pass_test(&self) -> PassTest {
        PassTest::new(self.pass_rate)
    }

    pub fn cell_test(&self) -> CellTest {
        self.detecting.unwrap_or(CellTest::new(self.pass_rate, self.first_batch))
    }

    pub fn stream(&self) -> String {
        format!("cell {} {}", self.host.name, self.setup.model)
    }

    pub async fn draw(&self, lab: &impl Lab, setup: &Setup, count: u32) -> Sample {
        lab.draw(&self.case, setup, &self.stream(), count).await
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
