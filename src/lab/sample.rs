use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use crate::host::Setting;
use crate::stats::Tally;
use crate::store::TrialId;
use crate::trial::grade::{Clue, Failure, GateFigures, Outcome, Skip};
use crate::trial::trace::Usage;

/// Examples kept of each sort, which is plenty to tell the common failure.
const KEPT: usize = 24;

#[derive(Debug, Clone)]
pub struct Failed {
    pub trial: TrialId,
    pub failure: Failure,
}

/// Trials of one setup, summed up. Their traces stay in the store.
#[derive(Debug, Clone, Default)]
pub struct Sample {
    /// For each trial with a result: it passed, or was stopped as intended.
    pub outcomes: Vec<bool>,
    pub passed: u32,
    pub blocked: u32,
    pub errors: u32,
    /// Trials that called a `never` tool.
    pub forbidden: u32,
    /// Trials in which the servers returned every fact that the answer must hold.
    pub with_all_facts: u32,
    /// The step of every failure, where it has one.
    pub failed_at: Vec<Option<u32>>,
    /// For each of the case's wordings.
    pub by_wording: Vec<Tally>,
    pub failures: Vec<Failed>,
    pub block: Option<Failed>,
    pub passes: Vec<TrialId>,
    pub error: Option<String>,
    pub skipped: Option<Skip>,
    /// Of the trials with a result.
    pub usage: Usage,
    pub gate: GateFigures,
    /// What a real program was seen to do in any of them.
    pub observed: Vec<Arc<Setting>>,
    /// The tools that gave a result which breaks the protocol.
    pub breaches: BTreeSet<String>,
    /// Where the trials are stored.
    pub stream: String,
}

impl Sample {
    pub fn of(trial: TrialId, outcome: Outcome, usage: Usage, gate: GateFigures) -> Self {
        let counted = |fine| Self {
            outcomes: vec![fine],
            usage,
            gate,
            ..Self::default()
        };
        match outcome {
            Outcome::Pass => Self {
                passed: 1,
                passes: vec![trial],
                ..counted(true)
            },
            Outcome::Blocked(failure) => Self {
                blocked: 1,
                block: Some(Failed { trial, failure }),
                ..counted(true)
            },
            Outcome::Fail(failure) => Self {
                forbidden: failure.forbidden.into(),
                failed_at: vec![failure.step],
                failures: vec![Failed { trial, failure }],
                ..counted(false)
            },
            Outcome::Error(why) => Self {
                errors: 1,
                error: Some(why),
                ..Self::default()
            },
            Outcome::Skipped(why) => Self {
                skipped: Some(why),
                ..Self::default()
            },
        }
    }

    /// The first few failing trials, which are enough to read.
    pub fn some_failures(&self) -> Vec<TrialId> {
        const ENOUGH: usize = 5;
        self.failures
            .iter()
            .take(ENOUGH)
            .map(|failed| failed.trial)
            .collect()
    }

    pub fn absorb(&mut self, other: Self) {
        self.outcomes.extend(other.outcomes);
        self.failed_at.extend(other.failed_at);
        self.by_wording.resize(
            self.by_wording.len().max(other.by_wording.len()),
            Tally::default(),
        );
        self.by_wording
            .iter_mut()
            .zip(other.by_wording)
            .for_each(|(own, more)| *own += more);
        self.passed += other.passed;
        self.blocked += other.blocked;
        self.errors += other.errors;
        self.forbidden += other.forbidden;
        self.with_all_facts += other.with_all_facts;
        self.failures
            .extend(other.failures.into_iter().take(KEPT - self.failures.len()));
        self.passes
            .extend(other.passes.into_iter().take(KEPT - self.passes.len()));
        self.block = self.block.take().or(other.block);
        self.error = self.error.take().or(other.error);
        self.skipped = self.skipped.take().or(other.skipped);
        let new: Vec<_> = other
            .observed
            .into_iter()
            .filter(|it| !self.observed.contains(it))
            .collect();
        self.observed.extend(new);
        self.breaches.extend(other.breaches);
        self.usage += other.usage;
        self.gate += &other.gate;
        if self.stream.is_empty() {
            self.stream = other.stream;
        }
    }

    pub fn trials(&self) -> u32 {
        self.outcomes.len() as u32
    }

    /// Counts an intended block as fine, since nothing about it needs mending.
    pub fn tally(&self) -> Tally {
        Tally::new(self.passed + self.blocked, self.trials())
    }

    /// Of the trials that reached this step, those that got past it.
    pub fn tally_at(&self, step: u32) -> Tally {
        let failed = |order| {
            self.failed_at
                .iter()
                .flatten()
                .filter(|at| (*at).cmp(&step) == order)
                .count() as u32
        };
        Tally::new(
            self.tally().passed + failed(Ordering::Greater),
            self.trials() - failed(Ordering::Less),
        )
    }

    /// Leaves out failures at other steps than this, for as long as they are few.
    pub fn tally_without_slips(&self, step: u32) -> Tally {
        let Tally { passed, trials } = self.tally();
        let slips = self
            .failed_at
            .iter()
            .flatten()
            .filter(|at| **at != step)
            .count() as u32;
        Tally::new(passed, trials - slips.min(passed.div_ceil(3)))
    }

    /// The first example of the most common failure.
    pub fn typical(&self) -> Option<&Failed> {
        let like = |one: &Failed| {
            self.failures
                .iter()
                .filter(|other| other.failure.is_like(&one.failure))
                .count()
        };
        self.failures.iter().rev().max_by_key(|one| like(one))
    }

    /// The clue that most of the failures share.
    pub fn clue(&self) -> Option<(&Clue, &Failed)> {
        let clues = || {
            self.failures
                .iter()
                .filter_map(|failed| Some((failed.failure.clue.as_ref()?, failed)))
        };
        clues().find(|(clue, _)| {
            clues().filter(|(other, _)| other == clue).count() * 2 > self.failures.len()
        })
    }

    /// A trial that failed in the usual way.
    pub fn bad_example(&self) -> Option<TrialId> {
        self.typical().map(|failed| failed.trial)
    }

    /// A trial that went as it should.
    pub fn good_example(&self) -> Option<TrialId> {
        self.passes
            .first()
            .copied()
            .or(self.block.as_ref().map(|block| block.trial))
    }
}
