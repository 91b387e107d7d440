//! Asking whether a setup passes, and never paying twice for the answer.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use super::confirm::Tested;
use crate::host::Setup;
use crate::lab::{Lab, Sample, Subject};
use crate::stats::{Bar, Certainty};

/// The most that one cell's search may spend. One that needs more is chasing small effects.
const MOST_TRIALS: u32 = 400;

/// All that is known about one case, from every cell of it.
#[derive(Default)]
pub struct Evidence {
    arms: RefCell<HashMap<String, Sample>>,
    /// The claims that held, by the keys of their two setups.
    pub(super) proven: RefCell<HashMap<(String, String), Tested>>,
}

impl Evidence {
    pub fn add(&self, setup: &Setup, sample: Sample) {
        self.arms.borrow_mut().entry(setup.key()).or_default().absorb(sample);
    }
}

/// A needed trial could not be had.
pub struct Stuck {
    pub why: String,
    /// Errors or a halt: running again may get further.
    pub unfinished: bool,
}

pub type Probed<T> = Result<T, Stuck>;

pub struct Prober<'a, L> {
    pub lab: &'a L,
    pub subject: &'a Subject,
    pub evidence: &'a Evidence,
    pub bar: Bar,
    spent: Cell<u32>,
}

impl<'a, L: Lab> Prober<'a, L> {
    pub fn new(lab: &'a L, subject: &'a Subject, evidence: &'a Evidence) -> Self {
        let mut prober = Self { lab, subject, evidence, bar: subject.bar(), spent: Cell::new(0) };
        prober.bar = prober.bar.against(prober.arm(&subject.setup).tally().rate());
        prober
    }

    /// Every trial of `setup` so far.
    pub fn arm(&self, setup: &Setup) -> Sample {
        self.evidence.arms.borrow().get(&setup.key()).cloned().unwrap_or_default()
    }

    pub async fn fresh(&self, setup: &Setup, count: u32) -> Probed<Sample> {
        if self.spent.replace(self.spent.get() + count) >= MOST_TRIALS {
            let why = format!(
                "{MOST_TRIALS} trials singled out no cause, so the effects are small or spread over several settings. \
                 A case that fails more often would settle it"
            );
            return Err(Stuck { why, unfinished: false });
        }
        let sample = self.lab.draw(&self.subject.case, setup, "search", count).await;
        self.evidence.add(setup, sample.clone());
        match sample.trials() < count {
            true => Err(Stuck {
                why: Subject::shortfall(self.lab, &sample),
                unfinished: sample.skipped.is_none(),
            }),
            false => Ok(sample),
        }
    }

    /// One trial tells all: the rehearsal does the same each time, unless the server does not.
    pub fn is_certain(&self, setup: &Setup) -> bool {
        let steady = |setup| self.arm(setup).tally().unanimous();
        self.lab.is_rehearsal(&setup.model) && steady(setup) && steady(&self.subject.setup)
    }

    pub async fn passes(&self, setup: &Setup, certainty: Certainty) -> Probed<bool> {
        loop {
            let (tally, certain) = (self.arm(setup).tally(), self.is_certain(setup));
            let known = match certain {
                true => (tally.trials > 0).then_some(tally.passed > 0),
                false => self.bar.passes(tally, certainty),
            };
            if let Some(passes) = known {
                return Ok(passes);
            }
            self.fresh(setup, if certain { 1 } else { self.bar.next_batch(tally, certainty) })
                .await?;
        }
    }

    /// For a setup that is likely to fail: two failures dismiss it, but a pass must be firm.
    pub async fn screens(&self, setup: &Setup) -> Probed<bool> {
        Ok(self.passes(setup, Certainty::HUNCH).await?
            && self.passes(setup, Certainty::FIRM).await?)
    }
}
