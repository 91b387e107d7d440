//! One round of bisection: lifting one cause after another, until the failing setup passes.

use std::cell::Cell;

use super::bisect::{GaveUp, minimal};
use super::confirm::ConfirmedCause;
use super::probe::{Probed, Prober};
use crate::host::{Change, Setup};
use crate::lab::Lab;
use crate::stats::Certainty;

const MOST_CAUSES: usize = 12;
const MOST_JOINT: usize = 6;
/// Trying more of the other cells' causes would cost more than bisecting.
const MOST_KNOWN: usize = 3;

/// The changes that each lift a cause.
type Cause = Vec<Change>;

/// A limit at which bisection gives up.
#[derive(Clone, Copy)]
pub enum SizeLimit {
    Causes,
    ChangesInACause,
}

impl std::fmt::Display for SizeLimit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Causes => write!(f, "its limit of {MOST_CAUSES} separate causes"),
            Self::ChangesInACause => write!(f, "its limit of {MOST_JOINT} changes in one cause"),
        }
    }
}

impl<L: Lab> Prober<'_, L> {
    /// `setup`, less what made no difference to its failing trials.
    pub fn active(&self, setup: &Setup) -> Setup {
        let trials = self.arm(setup).some_failures();
        Setup {
            settings: self.lab.active_settings(setup, &trials),
            ..setup.clone()
        }
    }
}

pub struct Locator<'a, L> {
    pub prober: &'a Prober<'a, L>,
    pub failing: &'a Setup,
    /// Together they make it pass.
    pub differences: &'a [Change],
    pub suspects: &'a [Change],
    pub certainty: Certainty,
    pub known: &'a [Cause],
    /// Whether a change that no trace shows at work is set aside.
    pub clears: bool,
    /// Whether bisection pays for the failing step only.
    pub one_step: bool,
    /// Set once changes are seen to harm only together, and yet each to harm beside the rest.
    pub adds_up: &'a Cell<bool>,
}

impl<L: Lab> Locator<'_, L> {
    pub async fn round(&self) -> Probed<Option<Vec<ConfirmedCause>>> {
        let Some(located) = self.locate().await? else {
            return Ok(None);
        };
        let causes = self.trim(located.clone()).await?;
        if causes.len() > located.len() && !self.prober.is_certain(self.failing) {
            self.adds_up.set(true);
            return Ok(None);
        }
        // A member that was not needed may have taken the place of one that is.
        if self.certainty == Certainty::SCREENING
            && causes.iter().any(|cause| !located.contains(cause))
        {
            return Ok(None);
        }
        self.prober.confirm(self.failing, &causes).await
    }

    /// In the order of the differences, so that equal setups are known as equal.
    fn setup(&self, made: impl Fn(&Change) -> bool) -> Setup {
        self.failing
            .with(self.differences.iter().filter(|change| made(change)))
    }

    async fn passes_with(&self, changes: &[Change], certainty: Certainty) -> Probed<bool> {
        self.prober
            .is_healthy(&self.setup(|change| changes.contains(change)), certainty)
            .await
    }

    async fn locate(&self) -> Probed<Option<Vec<Cause>>> {
        let mut causes: Vec<Cause> = Vec::new();
        while causes.len() < MOST_CAUSES {
            let Some(cause) = self.next_cause(&causes.concat()).await? else {
                return Ok(None);
            };
            causes.push(cause);
            if self.passes_with(&causes.concat(), self.certainty).await? {
                return Ok(Some(causes));
            }
        }
        self.prober.limit_reached.set(Some(SizeLimit::Causes));
        Ok(None)
    }

    async fn next_cause(&self, lifted: &[Change]) -> Probed<Option<Cause>> {
        let rest = self.setup(|change| lifted.contains(change));
        let idle = if self.clears {
            rest.changes_to(&self.prober.active(&rest))
        } else {
            Vec::new()
        };
        let suspects = self
            .suspects
            .iter()
            .filter(|change| !lifted.contains(change) && !idle.contains(change));
        let suspects: Vec<_> = suspects.cloned().collect();
        // A later cause may act at another step than the first.
        let one_step = self.one_step && lifted.is_empty();
        let seen_failing = Cell::new(!lifted.is_empty());
        let fails_keeping = async |kept: &[Change], last: bool| {
            let certainty = if last {
                self.certainty.times(2.0)
            } else {
                self.certainty
            };
            let setup = self.setup(|change| !kept.contains(change));
            let decide = |tally| self.prober.pass_test.likely_passes(tally, certainty);
            let fails = !self.prober.sample_until(&setup, one_step, decide).await?;
            seen_failing.set(seen_failing.get() || fails);
            if last && !seen_failing.get() {
                self.prober
                    .glance_at_any_change(self.failing, &setup)
                    .await?;
                self.prober.check_that_it_still_fails(self.failing).await?;
            }
            Ok(fails)
        };
        let known = self
            .known
            .iter()
            .filter(|cause| cause.iter().all(|change| suspects.contains(change)));
        for cause in known.take(MOST_KNOWN) {
            // Elsewhere it may have been the whole cause, and here only a part of one.
            if self
                .passes_with(&[lifted, cause].concat(), self.certainty)
                .await?
                && (cause.len() == suspects.len() || fails_keeping(cause, true).await?)
            {
                return Ok(Some(cause.clone()));
            }
        }
        let found = minimal(&suspects, MOST_JOINT, fails_keeping).await?;
        if found == Err(GaveUp::TooMany) {
            self.prober
                .limit_reached
                .set(Some(SizeLimit::ChangesInACause));
        }
        Ok(found.ok().filter(|cause| !cause.is_empty()))
    }

    /// Drops what need not be lifted, such as a paragraph that a later one overrules.
    async fn trim(&self, mut causes: Vec<Cause>) -> Probed<Vec<Cause>> {
        let mut trimmed: Vec<Cause> = Vec::new();
        while !causes.is_empty() {
            let cause = causes.remove(0);
            let others = [trimmed.concat(), causes.concat()].concat();
            if !others.is_empty() && self.passes_with(&others, self.certainty).await? {
                continue;
            }
            let mut enough = Vec::new();
            for member in &cause {
                let alone = [&others[..], std::slice::from_ref(member)].concat();
                if cause.len() == 1 || self.passes_with(&alone, self.certainty.times(2.0)).await? {
                    enough.push(member.clone());
                }
            }
            if enough.is_empty() {
                // Each is also part of some other cause, so each has to go.
                trimmed.extend(cause.into_iter().map(|member| vec![member]));
            } else {
                trimmed.push(enough);
            }
        }
        Ok(trimmed)
    }
}
