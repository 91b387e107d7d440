//! Do two setups differ? Tests that stay valid however early they stop.

use statrs::distribution::{DiscreteCDF, Hypergeometric};

use super::Tally;

/// Bets, as (weight, chance), on which side wins a pair that disagrees. With no real difference
/// each side wins half, so the winnings are a martingale and Ville's inequality bounds them.
const BETS: [(f64, f64); 2] = [(0.7, 0.97), (0.3, 0.8)];
/// The chances of (gain, loss, tie) in a pair when a rate moves by about 40 points, and when not.
const MOVED: [f64; 3] = [0.45, 0.03, 0.52];
const UNMOVED: [f64; 3] = [0.07, 0.07, 0.86];
/// The log-likelihood ratio at which such a move is ruled out.
const RULED_OUT: f64 = -3.5;

/// Trials run in pairs, one before a change and one after.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pairs {
    pub before: Tally,
    pub after: Tally,
    gains: u32,
    losses: u32,
}

impl Pairs {
    pub fn record(&mut self, before: bool, after: bool) {
        self.before.record(before);
        self.after.record(after);
        self.gains += u32::from(after && !before);
        self.losses += u32::from(before && !after);
    }

    pub fn count(self) -> u32 {
        self.before.trials
    }

    pub fn all_agree(self) -> bool {
        self.gains + self.losses == 0
    }

    pub fn reversed(self) -> Self {
        Self {
            before: self.after,
            after: self.before,
            gains: self.losses,
            losses: self.gains,
        }
    }

    /// The change helps. Without a real gain, this ever holds with a chance of at most `alpha`.
    pub fn improved(self, alpha: f64) -> bool {
        let winnings = |(weight, chance): (f64, f64)| {
            let log = f64::from(self.gains) * (2.0 * chance).ln()
                + f64::from(self.losses) * (2.0 * (1.0 - chance)).ln();
            weight * log.exp()
        };
        BETS.map(winnings).iter().sum::<f64>() >= 1.0 / alpha
    }

    /// The fewest further pairs that could show a gain.
    pub fn pairs_to_improve(self, alpha: f64) -> u32 {
        let enough = |&more: &u32| {
            Self {
                gains: self.gains + more,
                ..self
            }
            .improved(alpha)
        };
        (1..1000).find(enough).unwrap_or(1000)
    }

    /// About how many further pairs would settle which side is ahead, at the rates seen.
    pub fn pairs_to_settle(self, alpha: f64) -> u32 {
        let leading = if self.gains >= self.losses {
            self
        } else {
            self.reversed()
        };
        let lead = (leading.gains - leading.losses).max(1);
        leading.pairs_to_improve(alpha) * self.count().max(1).div_ceil(lead)
    }

    /// A large move in either direction is ruled out.
    pub fn unmoved(self) -> bool {
        let ties = self.count() - self.gains - self.losses;
        let evidence = |counts: [u32; 3]| {
            (0..3)
                .map(|i| f64::from(counts[i]) * (MOVED[i] / UNMOVED[i]).ln())
                .sum::<f64>()
        };
        evidence([self.gains, self.losses, ties]) <= RULED_OUT
            && evidence([self.losses, self.gains, ties]) <= RULED_OUT
    }
}

/// Fisher's exact test, for a baseline that cannot be sampled further. `alpha` is for each side.
pub fn differs_from_baseline(before: Tally, after: Tally, alpha: f64) -> bool {
    let both = before + after;
    let lower = if after.rate() < before.rate() {
        after
    } else {
        before
    };
    Hypergeometric::new(both.trials.into(), both.passed.into(), lower.trials.into())
        .is_ok_and(|draws| draws.cdf(lower.passed.into()) <= alpha)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(gains: u32, losses: u32, ties: u32) -> Pairs {
        let mut pairs = Pairs::default();
        (0..gains).for_each(|_| pairs.record(false, true));
        (0..losses).for_each(|_| pairs.record(true, false));
        (0..ties).for_each(|_| pairs.record(true, true));
        pairs
    }

    #[test]
    fn six_straight_gains_convince_and_a_loss_sets_them_back() {
        assert!(!pairs(5, 0, 9).improved(0.025) && pairs(6, 0, 9).improved(0.025));
        assert_eq!(pairs(0, 0, 0).pairs_to_improve(0.025), 6);
        assert_eq!(pairs(6, 1, 0).pairs_to_improve(0.025), 4);
        assert!(pairs(0, 6, 0).reversed().improved(0.025));
        assert_eq!(pairs(1, 3, 16).pairs_to_settle(0.025), 70);
    }

    #[test]
    fn peeking_after_every_pair_keeps_false_alarms_within_alpha() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut alarm = || {
            let mut pairs = Pairs::default();
            (0..100).any(|_| {
                pairs.record(rng.bool(), rng.bool());
                pairs.improved(0.05)
            })
        };
        assert!((0..4000).filter(|_| alarm()).count() <= 200);
    }

    #[test]
    fn one_disagreement_takes_eleven_ties_to_dismiss() {
        assert!(!pairs(1, 0, 10).unmoved() && pairs(1, 0, 11).unmoved());
        assert!(!pairs(0, 1, 10).unmoved() && pairs(0, 1, 11).unmoved());
        assert!(pairs(0, 0, 1).all_agree() && !pairs(1, 1, 0).all_agree());
        assert!(!pairs(1, 0, 0).all_agree() && !pairs(0, 1, 0).all_agree());
    }

    #[test]
    fn fishers_test_gives_one_in_252_for_five_against_five() {
        let all = Tally::new(5, 5);
        let none = Tally::new(0, 5);
        assert!(differs_from_baseline(all, none, 0.004) && differs_from_baseline(none, all, 0.004));
        assert!(!differs_from_baseline(all, none, 0.0039) && !differs_from_baseline(all, all, 0.5));
    }
}
