//! Putting suspects to fresh, paired trials. Those that chose a suspect are no evidence for it.

use super::probe::{Probed, Prober};
use crate::host::{Change, Setup};
use crate::lab::{Lab, Sample};
use crate::stats::{Certainty, Effect, Pairs};
use crate::store::TrialId;
use crate::text::unique;

/// The chance that any innocent suspect of one cell passes the paired test.
const ALPHA: f64 = 0.05;
const LONGER_ODDS: f64 = 6.0;
const MUCH_LONGER_ODDS: f64 = 25.0;
const MOST_PAIRS: u32 = 60;
/// A claim that has become futile is only seen to be so between batches.
const LARGEST_BATCH: u32 = 6;

/// Fresh trials with a suspect, and without.
#[derive(Clone, Default)]
pub struct Tested {
    pub with: Sample,
    pub without: Sample,
    /// A pair that failed with it and passed without, and that differs in nothing else.
    pub examples: Option<[TrialId; 2]>,
    pub(super) pairs: Pairs,
}

impl Tested {
    pub(super) fn add(&mut self, with: &Sample, without: &Sample) {
        self.pairs.record(with.outcomes[0], without.outcomes[0]);
        let examples = with.bad_example().zip(without.good_example());
        self.examples = self.examples.or(examples.map(Into::into));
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
        self.members
            .chunks(size)
            .map(|members| [members, &self.others].concat())
            .collect()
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
        if !self
            .prove(&mut claims, MOST_PAIRS, |claim| self.is_futile(claim))
            .await?
        {
            return Ok(None);
        }
        // A real gain is not enough: what does not reach the required rate may be only a part.
        for claim in &claims {
            let tally_of = |sample: &Sample| self.without_slips(sample);
            let decide = |tally| self.pass_test.passes(tally, Certainty::CELL);
            if !self.decide_afresh(&claim.without, tally_of, decide).await? {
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
        let Some(cause) = self
            .confirm_gain(failing, members, MOST_PAIRS, None)
            .await?
        else {
            return Ok(None);
        };
        let tally_of = |sample: &Sample| self.without_slips(sample);
        let decide = |tally| self.pass_test.likely_passes(tally, Certainty::CELL);
        let is_cured = self
            .decide_afresh(&failing.with(members), tally_of, decide)
            .await?;
        Ok(is_cured.then_some(cause))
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
        Ok(
            (proven && promising.is_none_or(|is| is(&tested.without))).then(|| ConfirmedCause {
                members: members.to_vec(),
                minimal: members.len() == 1,
                others: Vec::new(),
                tests: vec![tested],
                effects: Vec::new(),
            }),
        )
    }

    fn claim(&self, with: &Setup, changes: &[Change]) -> Claim {
        let without = with.with(changes);
        let earlier = self
            .log
            .proven
            .borrow()
            .get(&(with.key(), without.key()))
            .cloned();
        let proven = earlier.is_some();
        Claim {
            with: with.clone(),
            without,
            tested: earlier.unwrap_or_default(),
            proven,
        }
    }

    /// It passes with the suspect, or fails without.
    fn is_futile(&self, claim: &Claim) -> bool {
        let likely_passes = |tally| self.pass_test.likely_passes(tally, Certainty::FIRM);
        likely_passes(claim.tested.pairs.before) == Some(true)
            || likely_passes(self.tally(&claim.without)) == Some(false)
            || likely_passes(self.without_slips(&claim.tested.without)) == Some(false)
    }

    /// The share of [`ALPHA`] for the next claim: a half, then a sixth, a twelfth and so on, which
    /// add up to the whole. A claim that holds hands its share on.
    fn alpha(&self) -> f64 {
        let attempt = f64::from(self.lost_claims.get() + 1);
        ALPHA / (attempt * (attempt + 1.0))
    }

    /// Where a harmless change alone turns a steady setup now and then, the search may have picked
    /// its suspect from many lucky edits, and luck needs longer odds.
    fn alpha_for(&self, claim: &Claim, alpha: f64) -> f64 {
        let turns = self.times_turned(&claim.with) + self.times_turned(&claim.without);
        // A failure that was total as asked, and is mostly gone in the pairs, may never have had a cause.
        let never_passed_as_asked = self.failures_as_asked(&claim.with).is_some();
        let in_pairs = claim.tested.pairs.before;
        let has_faded = never_passed_as_asked && in_pairs.passed > in_pairs.failed();
        match turns {
            _ if has_faded => alpha / MUCH_LONGER_ODDS,
            0 => alpha,
            1 => alpha / LONGER_ODDS,
            _ => alpha / MUCH_LONGER_ODDS,
        }
    }

    /// How often a harmless change gave `setup` an outcome that it never has without one.
    fn times_turned(&self, setup: &Setup) -> u32 {
        let plain = self.plain_arm(setup).tally();
        let controlled = self.log.with_arm(setup, |arm| arm.controlled);
        match (plain.passed, plain.failed()) {
            (0, 1..) => controlled.passed,
            (1.., 0) => controlled.failed(),
            _ => 0,
        }
    }

    /// The open claims share the trials of a setup that they have in common. False once one is lost.
    async fn prove(
        &self,
        claims: &mut [Claim],
        most_pairs: u32,
        is_futile: impl Fn(&Claim) -> bool,
    ) -> Probed<bool> {
        let alpha = self.alpha();
        // Counted as lost from the start, since the trials may run out halfway.
        let lost_before = self.lost_claims.replace(self.lost_claims.get() + 1);
        let is_certain =
            |claim: &Claim| self.is_certain(&claim.with) && self.is_certain(&claim.without);
        let compared: Vec<_> = claims
            .iter()
            .map(|claim| [&claim.with, &claim.without])
            .collect();
        let places = self.control_places(&compared);
        loop {
            let open = || claims.iter().filter(|claim| !claim.proven);
            let needed = |claim: &Claim| {
                let pairs = claim.tested.pairs;
                let most = if is_certain(claim) { 1 } else { LARGEST_BATCH };
                pairs
                    .pairs_to_improve(self.alpha_for(claim, alpha))
                    .min(most_pairs - pairs.count())
                    .min(most)
            };
            let Some(count) = open().map(needed).min() else {
                self.lost_claims.set(lost_before);
                return Ok(true);
            };
            let setups =
                unique(open().flat_map(|claim| [claim.with.clone(), claim.without.clone()]));
            let groups = self
                .side_by_side(&vec![setups.clone(); count as usize], &places)
                .await?;
            for (setup, sample) in groups.iter().flat_map(|group| setups.iter().zip(group)) {
                self.count_as_fresh(setup, sample);
            }
            let index_of = |setup: &Setup| {
                setups
                    .iter()
                    .position(|other| other == setup)
                    .unwrap_or_default()
            };
            let mut is_lost = false;
            for claim in claims.iter_mut().filter(|claim| !claim.proven) {
                for group in &groups {
                    let with = &group[index_of(&claim.with)];
                    claim.tested.add(with, &group[index_of(&claim.without)]);
                }
                let pairs = claim.tested.pairs;
                claim.proven = if is_certain(claim) {
                    pairs.after.passed > pairs.before.passed
                } else {
                    pairs.improved(self.alpha_for(claim, alpha))
                };
                if claim.proven {
                    self.log
                        .proven
                        .borrow_mut()
                        .insert(claim.key(), claim.tested.clone());
                } else {
                    is_lost |= is_futile(claim) || is_certain(claim) || pairs.count() >= most_pairs;
                }
            }
            if is_lost {
                return Ok(false);
            }
        }
    }
}
