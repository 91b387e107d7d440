//! Putting suspects to fresh, paired trials. Those that chose a suspect are no evidence for it.

use std::collections::HashMap;

use futures::future::join_all;

use super::probe::{Probed, Prober};
use crate::host::{Change, Setup};
use crate::lab::{Lab, Sample};
use crate::stats::{Certainty, Pairs};

/// The chance that an innocent suspect is confirmed.
pub const ALPHA: f64 = 0.025;
const MOST_PAIRS: u32 = 60;

/// Fresh trials with a suspect, and without.
#[derive(Clone, Default)]
pub struct Tested {
    pub with: Sample,
    pub without: Sample,
}

impl Tested {
    pub fn add(&mut self, pairs: &mut Pairs, with: Sample, without: Sample) {
        with.outcomes.iter().zip(&without.outcomes).for_each(|(&a, &b)| pairs.record(a, b));
        self.with.absorb(with);
        self.without.absorb(without);
    }
}

/// A confirmed cause.
#[derive(Clone)]
pub struct ConfirmedCause {
    /// Each of these lifts it.
    pub members: Vec<Change>,
    /// What lifts every other cause.
    pub others: Vec<Change>,
    /// One for each member.
    pub tests: Vec<Tested>,
}

/// That a setup fails `with` a member, and passes `without` it.
struct Claim {
    with: Setup,
    without: Setup,
    tested: Tested,
    pairs: Pairs,
    proven: bool,
}

impl Claim {
    fn key(&self) -> (String, String) {
        (self.with.key(), self.without.key())
    }
}

impl<L: Lab> Prober<'_, L> {
    /// `None` unless every member of every cause stands, on `failing` itself.
    pub async fn confirm(
        &self,
        failing: &Setup,
        causes: &[Vec<Change>],
    ) -> Probed<Option<Vec<ConfirmedCause>>> {
        let others = |index: usize| [&causes[..index], &causes[index + 1..]].concat().concat();
        let mut claims = Vec::new();
        for (index, cause) in causes.iter().enumerate() {
            let with = failing.with(&others(index));
            claims.extend(cause.iter().map(|member| self.claim(&with, member)));
        }
        while claims.iter().any(|claim| !claim.proven) {
            if !self.test(&mut claims).await? {
                return Ok(None);
            }
        }
        // A real gain is not enough: what is offered as a fix must reach the bar.
        for claim in &claims {
            if !self.passes(&claim.without, Certainty::CELL).await? {
                return Ok(None);
            }
        }
        let mut tests = claims.into_iter().map(|claim| claim.tested);
        let confirmed = |(index, cause): (usize, &Vec<Change>)| ConfirmedCause {
            members: cause.clone(),
            others: others(index),
            tests: tests.by_ref().take(cause.len()).collect(),
        };
        Ok(Some(causes.iter().enumerate().map(confirmed).collect()))
    }

    fn claim(&self, with: &Setup, member: &Change) -> Claim {
        let without = with.with([member]);
        let earlier = self.log.proven.borrow().get(&(with.key(), without.key())).cloned();
        let (proven, tested) = (earlier.is_some(), earlier.unwrap_or_default());
        Claim { with: with.clone(), without, tested, pairs: Pairs::default(), proven }
    }

    /// One more batch for the open claims, which share the trials of a setup that they have in
    /// common. False once one of them is lost.
    async fn test(&self, claims: &mut [Claim]) -> Probed<bool> {
        let open = || claims.iter().filter(|claim| !claim.proven);
        let certain =
            |claim: &Claim| self.is_certain(&claim.with) && self.is_certain(&claim.without);
        let needed =
            |claim: &Claim| if certain(claim) { 1 } else { claim.pairs.pairs_to_improve(ALPHA) };
        let count = open().map(needed).min().unwrap_or(1);
        let setups = crate::text::unique(open().flat_map(|claim| [&claim.with, &claim.without]));
        let samples = join_all(setups.iter().map(|setup| self.fresh(setup, count))).await;
        let keyed = setups.iter().zip(samples).map(|(setup, sample)| Ok((setup.key(), sample?)));
        let samples: HashMap<String, Sample> = keyed.collect::<Probed<_>>()?;
        let mut standing = true;
        for claim in claims.iter_mut().filter(|claim| !claim.proven) {
            let (with, without) = (&samples[&claim.with.key()], &samples[&claim.without.key()]);
            claim.tested.add(&mut claim.pairs, with.clone(), without.clone());
            let Pairs { before, after, .. } = claim.pairs;
            claim.proven = if certain(claim) {
                after.passed > before.passed
            } else {
                claim.pairs.improved(ALPHA)
            };
            if claim.proven {
                self.log.proven.borrow_mut().insert(claim.key(), claim.tested.clone());
                continue;
            }
            let futile = self.pass_test.passes(before, Certainty::FIRM) == Some(true)
                || self.pass_test.passes(after, Certainty::FIRM) == Some(false);
            standing &= !(futile || certain(claim) || claim.pairs.count() >= MOST_PAIRS);
        }
        Ok(standing)
    }
}
