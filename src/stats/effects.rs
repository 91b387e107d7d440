//! How much each of many changes helps, from trials of random halves of them.

use serde::{Deserialize, Serialize};

/// A gain in the pass rate, in points.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Effect {
    pub points: f64,
    /// At 95%.
    pub interval: [f64; 2],
}

/// A regression on pairs of trials, where each change is made in just one half of a pair. The
/// halves are chosen at random, so the other changes cancel out, and so does whatever a pair shares.
#[derive(Debug, Clone, Copy, Default)]
pub struct Contrast {
    pairs: u32,
    gains: u32,
    losses: u32,
}

impl Contrast {
    pub fn record(&mut self, with_change: bool, without: bool) {
        self.pairs += 1;
        self.gains += u32::from(with_change && !without);
        self.losses += u32::from(without && !with_change);
    }

    /// How many standard deviations the gain is above none.
    pub fn score(self) -> f64 {
        self.lead() / f64::from((self.gains + self.losses).max(1)).sqrt()
    }

    /// Whether it is more than the best of so many idle `changes` would score by chance.
    pub fn stands_out_among(self, changes: usize) -> bool {
        self.score() >= (2.0 * (changes.max(2) as f64).ln()).sqrt() + 0.9
    }

    pub fn effect(self) -> Option<Effect> {
        let (pairs, mean) = (f64::from(self.pairs), self.lead() / f64::from(self.pairs));
        let variance = f64::from(self.gains + self.losses) / pairs - mean * mean;
        let spread = super::tally::Z * (variance / pairs).sqrt();
        let points = |rate: f64| (100.0 * rate.clamp(-1.0, 1.0)).round() + 0.0;
        (self.pairs > 0).then(|| Effect {
            points: points(mean),
            interval: [mean - spread, mean + spread].map(points),
        })
    }

    fn lead(self) -> f64 {
        f64::from(self.gains) - f64::from(self.losses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_holds_the_true_effect_nineteen_times_in_twenty() {
        let mut rng = fastrand::Rng::with_seed(9);
        let mut holds = || {
            let mut contrast = Contrast::default();
            (0..150).for_each(|_| contrast.record(rng.f64() < 0.75, rng.f64() < 0.55));
            let [low, high] = contrast.effect().unwrap().interval;
            (low..=high).contains(&20.0)
        };
        assert!((930..=980).contains(&(0..1000).filter(|_| holds()).count()));
    }
}
