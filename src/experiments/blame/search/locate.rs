//! From a failing setup and a passing one to the causes that lie between them.

use super::bisect::minimal;
use super::confirm::ConfirmedCause;
use super::probe::{Probed, Prober};
use crate::host::{Change, Setup};
use crate::lab::Lab;
use crate::stats::Certainty;

/// Each round asks more of every probe than the last, and keeps the trials so far.
const ROUNDS: u32 = 3;
const MOST_CAUSES: usize = 12;
const MOST_JOINT: usize = 6;
/// The failing traces that a setting must have left alone, to be cleared without a trial.
const TRACES_READ: usize = 5;

/// The changes that each lift a cause.
type Cause = Vec<Change>;

impl<L: Lab> Prober<'_, L> {
    /// The confirmed causes, or `None` if the difference does not hold up.
    /// `known` causes from other cells are tried first.
    pub async fn explain(
        &self,
        failing: &Setup,
        passing: &Setup,
        known: &[Cause],
    ) -> Probed<Option<Vec<ConfirmedCause>>> {
        let differences = failing.changes_to(passing);
        for round in 0..ROUNDS {
            let strictness = f64::from(round + 1);
            if round > 0 {
                let sure = Certainty::FIRM.times(0.5 + strictness / 2.0);
                if !self.is_healthy(passing, sure).await? || self.passes(failing, sure).await? {
                    break;
                }
            }
            let search = Search {
                prober: self,
                failing,
                differences: &differences,
                certainty: Certainty::HUNCH.times(strictness),
                known: if round == 0 { known } else { &[] },
                // If nothing else has worked, a setting may act in a way that no trace shows.
                clears: round + 1 < ROUNDS,
            };
            let Some(located) = search.locate().await? else { continue };
            let causes = search.trim(located.clone()).await?;
            // A member that was not needed may have taken the place of one that is.
            let doubtful = round == 0 && causes.iter().any(|cause| !located.contains(cause));
            if !doubtful && let Some(causes) = self.confirm(failing, &causes).await? {
                return Ok(Some(causes));
            }
        }
        Ok(None)
    }

    /// The settings that made a difference to the failing trials of `setup`.
    pub fn active(&self, setup: &Setup) -> Setup {
        let trials: Vec<_> =
            self.arm(setup).failures.iter().take(TRACES_READ).map(|failed| failed.trial).collect();
        Setup { settings: self.lab.active_settings(setup, &trials), ..setup.clone() }
    }
}

struct Search<'a, L> {
    prober: &'a Prober<'a, L>,
    failing: &'a Setup,
    differences: &'a [Change],
    certainty: Certainty,
    known: &'a [Cause],
    clears: bool,
}

impl<L: Lab> Search<'_, L> {
    async fn passes_with(&self, changes: &[Change], certainty: Certainty) -> Probed<bool> {
        // In the order of the differences, so that equal setups are known as equal.
        let changes = self.differences.iter().filter(|change| changes.contains(change));
        self.prober.is_healthy(&self.failing.with(changes), certainty).await
    }

    /// Lifts one cause after another until the failing setup passes.
    async fn locate(&self) -> Probed<Option<Vec<Cause>>> {
        let mut causes: Vec<Cause> = Vec::new();
        while causes.len() < MOST_CAUSES {
            let lifted = causes.concat();
            let Some(cause) = self.next_cause(&lifted).await? else { break };
            causes.push(cause);
            if self.passes_with(&causes.concat(), self.certainty).await? {
                return Ok(Some(causes));
            }
        }
        Ok(None)
    }

    async fn next_cause(&self, lifted: &[Change]) -> Probed<Option<Cause>> {
        let mut suspects: Vec<_> =
            self.differences.iter().filter(|change| !lifted.contains(change)).cloned().collect();
        if self.clears {
            let lifted = self.differences.iter().filter(|change| lifted.contains(change));
            let setup = self.failing.with(lifted);
            let idle = setup.changes_to(&self.prober.active(&setup));
            suspects.retain(|change| !idle.contains(change));
        }
        for cause in
            self.known.iter().filter(|cause| cause.iter().all(|change| suspects.contains(change)))
        {
            if self.passes_with(&[lifted, cause].concat(), self.certainty).await? {
                return Ok(Some(cause.clone()));
            }
        }
        let fails_keeping = async |kept: &[Change], last: bool| {
            let others: Vec<_> =
                self.differences.iter().filter(|change| !kept.contains(change)).cloned().collect();
            let certainty = if last { self.certainty.times(2.0) } else { self.certainty };
            Ok(!self.passes_with(&others, certainty).await?)
        };
        Ok(minimal(&suspects, MOST_JOINT, fails_keeping).await?.filter(|cause| !cause.is_empty()))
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
            match enough.is_empty() {
                // Each is also part of some other cause, so each has to go.
                true => trimmed.extend(cause.into_iter().map(|member| vec![member])),
                false => trimmed.push(enough),
            }
        }
        Ok(trimmed)
    }
}
