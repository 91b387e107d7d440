//! Putting suspects to fresh, paired trials. Those that chose a suspect are no evidence for it.

use super::probe::{Probed, Prober};
use crate::host::{Change, Setup};
use crate::lab::{Lab, Sample};
use crate::stats::{Certainty, Effect, Pairs};
use crate::text::unique;

/// The chance that an innocent suspect is confirmed.
const ALPHA: f64 = 0.025;
const MOST_PAIRS: u32 = 60;
/// A claim that has become futile is only seen to be so between batches.
const LARGEST_BATCH: u32 = 6;

/// Fresh trials with a suspect, and without.
#[derive(Clone, Default)]
pub struct Tested {
    pub with: Sample,
    pub without: Sample,
    pairs: Pairs,
}

impl Tested {
    fn add(&mut self, with: &Sample, without: &Sample) {
        self.pairs.record(with.outcomes[0], without.outcomes[0]);
        self.with.absorb(with.clone());
        self.without.absorb(without.clone());
    }
}

#[derive(Clone)]
pub struct ConfirmedCause {
    pub members: Vec<Change>,
    /// Each member lifts it. Otherwise they were confirmed only all together, and some may be idle.
    pub minimal: bool,
    /// What lifts every other cause.
    pub others: Vec<Change>,
    /// One for each way of lifting it.
    pub tests: Vec<Tested>,
    /// One for each member, where they were measured.
    pub effects: Vec<Effect>,
}

impl ConfirmedCause {
    /// The ways to lift it, and every other cause with it.
    pub fn cures(&self) -> Vec<Vec<Change>> {
        let size = if self.minimal { 1 } else { self.members.len() };
        self.members.chunks(size).map(|members| [members, &self.others].concat()).collect()
    }
}

/// That a setup fails `with` a suspect, and passes `without` it.
struct Claim {
    with: Setup,
    without: Setup,
    tested: Tested,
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
            claims.extend(cause.chunks(1).map(|member| self.claim(&with, member)));
        }
        if !self.prove(&mut claims, MOST_PAIRS, |claim| self.is_futile(claim)).await? {
            return Ok(None);
        }
        // A real gain is not enough: what does not reach the required rate may be only a part.
        for claim in &claims {
            if !self.passes(&claim.without, Certainty::CELL).await? {
                return Ok(None);
            }
        }
        let mut tests = claims.into_iter().map(|claim| claim.tested);
        let confirmed = |(index, members): (usize, &Vec<Change>)| ConfirmedCause {
            members: members.clone(),
            minimal: true,
            others: others(index),
            tests: tests.by_ref().take(members.len()).collect(),
            effects: Vec::new(),
        };
        Ok(Some(causes.iter().enumerate().map(confirmed).collect()))
    }

    /// That these changes help, all together.
    pub async fn confirm_group(
        &self,
        failing: &Setup,
        members: &[Change],
    ) -> Probed<Option<ConfirmedCause>> {
        self.confirm_gain(failing, members, MOST_PAIRS, None).await
    }

    /// The same, for a gain that need not make the cell pass while its trials stay `promising`.
    pub async fn confirm_gain(
        &self,
        failing: &Setup,
        members: &[Change],
        most_pairs: u32,
        promising: Option<&dyn Fn(&Sample) -> bool>,
    ) -> Probed<Option<ConfirmedCause>> {
        let mut claims = [self.claim(failing, members)];
        let futile = |claim: &Claim| {
            promising.map_or_else(|| self.is_futile(claim), |is| !is(&claim.tested.without))
        };
        let proven = self.prove(&mut claims, most_pairs, futile).await?;
        let [Claim { tested, .. }] = claims;
        Ok((proven && promising.is_none_or(|is| is(&tested.without))).then(|| ConfirmedCause {
            members: members.to_vec(),
            minimal: members.len() == 1,
            others: Vec::new(),
            tests: vec![tested],
            effects: Vec::new(),
        }))
    }

    fn claim(&self, with: &Setup, changes: &[Change]) -> Claim {
        let without = with.with(changes);
        let earlier = self.log.proven.borrow().get(&(with.key(), without.key())).cloned();
        let (proven, tested) = (earlier.is_some(), earlier.unwrap_or_default());
        Claim { with: with.clone(), without, tested, proven }
    }

    /// It passes with the suspect, or fails without.
    fn is_futile(&self, claim: &Claim) -> bool {
        let leans = |tally| self.pass_test.likely_passes(tally, Certainty::FIRM);
        leans(claim.tested.pairs.before) == Some(true)
            || leans(self.tally(&claim.without)) == Some(false)
    }

    /// The open claims share the trials of a setup that they have in common. False once one is lost.
    async fn prove(
        &self,
        claims: &mut [Claim],
        most_pairs: u32,
        futile: impl Fn(&Claim) -> bool,
    ) -> Probed<bool> {
        let certain =
            |claim: &Claim| self.is_certain(&claim.with) && self.is_certain(&claim.without);
        loop {
            let open = || claims.iter().filter(|claim| !claim.proven);
            let needed = |claim: &Claim| match claim.tested.pairs {
                _ if certain(claim) => 1,
                pairs => {
                    pairs.pairs_to_improve(ALPHA).min(most_pairs - pairs.count()).min(LARGEST_BATCH)
                }
            };
            let Some(count) = open().map(needed).min() else { return Ok(true) };
            let setups =
                unique(open().flat_map(|claim| [claim.with.clone(), claim.without.clone()]));
            let groups = self.side_by_side(&vec![setups.clone(); count as usize]).await?;
            let place =
                |setup: &Setup| setups.iter().position(|other| other == setup).unwrap_or_default();
            let mut standing = true;
            for claim in claims.iter_mut().filter(|claim| !claim.proven) {
                let (with, without) = (place(&claim.with), place(&claim.without));
                groups.iter().for_each(|group| claim.tested.add(&group[with], &group[without]));
                let pairs = claim.tested.pairs;
                claim.proven = if certain(claim) {
                    pairs.after.passed > pairs.before.passed
                } else {
                    pairs.improved(ALPHA)
                };
                match claim.proven {
                    true => {
                        drop(self.log.proven.borrow_mut().insert(claim.key(), claim.tested.clone()))
                    }
                    false => {
                        standing &=
                            !(futile(claim) || certain(claim) || pairs.count() >= most_pairs)
                    }
                }
            }
            if !standing {
                return Ok(false);
            }
        }
    }
}
