//! How much each of many changes helps, from trials of random halves of them.

use serde::{Deserialize, Serialize};

use super::Tally;

/// Of coordinate descent, which has long settled by then.
const SWEEPS: usize = 150;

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

    /// `gain` is the best estimate, from these trials and others. The interval counts only these.
    pub fn effect(self, gain: f64) -> Option<Effect> {
        let pairs = f64::from(self.pairs);
        let mean = self.lead() / f64::from(self.pairs);
        let variance = f64::from(self.gains + self.losses) / pairs - mean * mean;
        let spread = super::tally::Z * (variance / pairs).sqrt();
        let points = |rate: f64| (100.0 * rate.clamp(-1.0, 1.0)).round() + 0.0;
        (self.pairs > 0).then(|| Effect {
            points: points(gain),
            interval: [gain - spread, gain + spread].map(points),
        })
    }

    fn lead(self) -> f64 {
        f64::from(self.gains) - f64::from(self.losses)
    }
}

/// The gain from each of so many `changes` that best fits `arms`, by least squares, given that none
/// does harm. Each arm has the indices of the changes that were made in it.
pub fn fitted_gains(changes: usize, arms: &[(Vec<usize>, Tally)]) -> Vec<f64> {
    // The last column is the rate with no change made.
    let mut columns = vec![Vec::new(); changes + 1];
    for (row, (made, _)) in arms.iter().enumerate() {
        made.iter()
            .chain([&changes])
            .for_each(|&change| columns[change].push(row));
    }
    let weight = |row: usize| f64::from(arms[row].1.trials);
    let mut residuals: Vec<_> = arms.iter().map(|(_, tally)| tally.rate()).collect();
    let mut gains = vec![0.0; changes + 1];
    for _ in 0..SWEEPS {
        for (gain, rows) in gains.iter_mut().zip(&columns).rev() {
            let (sum, total) = rows.iter().fold((0.0, 0.0), |(sum, total), &row| {
                (sum + weight(row) * residuals[row], total + weight(row))
            });
            let step = (sum / f64::max(total, 1.0)).max(-*gain);
            *gain += step;
            for &row in rows {
                residuals[row] -= step;
            }
        }
    }
    gains.truncate(changes);
    gains
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gains_that_add_up_are_told_apart() {
        let arm = |made: &[usize], passed| (made.to_vec(), Tally::new(passed, 100));
        let gains = fitted_gains(
            3,
            &[
                arm(&[], 30),
                arm(&[0], 50),
                arm(&[0, 1], 50),
                arm(&[0, 1, 2], 90),
            ],
        );
        assert_eq!(
            gains
                .iter()
                .map(|gain| (gain * 100.0).round())
                .collect::<Vec<_>>(),
            [20.0, 0.0, 40.0]
        );
    }

    #[test]
    fn the_interval_holds_the_true_effect_nineteen_times_in_twenty() {
        let mut rng = fastrand::Rng::with_seed(9);
        let mut holds = || {
            let mut contrast = Contrast::default();
            (0..150).for_each(|_| contrast.record(rng.f64() < 0.75, rng.f64() < 0.55));
            let [low, high] = contrast.effect(contrast.lead() / 150.0).unwrap().interval;
            (low..=high).contains(&20.0)
        };
        assert!((930..=980).contains(&(0..1000).filter(|_| holds()).count()));
    }
}
