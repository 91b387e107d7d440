use serde::{Deserialize, Serialize};

/// The normal quantile for a two-sided 95% interval.
pub(super) const Z: f64 = 1.959_964;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub passed: u32,
    pub trials: u32,
}

impl Tally {
    pub fn new(passed: u32, trials: u32) -> Self {
        Self { passed, trials }
    }

    pub fn record(&mut self, passed: bool) {
        self.passed += u32::from(passed);
        self.trials += 1;
    }

    pub fn failed(self) -> u32 {
        self.trials.saturating_sub(self.passed)
    }

    pub fn rate(self) -> f64 {
        f64::from(self.passed) / f64::from(self.trials.max(1))
    }

    pub fn unanimous(self) -> bool {
        self.passed == 0 || self.failed() == 0
    }

    /// Wilson's 95% interval for the pass rate.
    pub fn interval(self) -> [f64; 2] {
        if self.trials == 0 {
            return [0.0, 1.0];
        }
        let n = f64::from(self.trials);
        let p = self.rate();
        let centre = p + Z * Z / (2.0 * n);
        let spread = Z * (p * (1.0 - p) / n + Z * Z / (4.0 * n * n)).sqrt();
        [centre - spread, centre + spread].map(|end| rounded(end / (1.0 + Z * Z / n)))
    }

    /// The unbiased estimate of the chance that `k` trials in a row all pass.
    pub fn pass_k(self, k: u32) -> Option<f64> {
        let draw = |i| f64::from(self.passed.saturating_sub(i)) / f64::from(self.trials - i);
        (k <= self.trials).then(|| rounded((0..k).map(draw).product()))
    }
}

fn rounded(rate: f64) -> f64 {
    (rate * 1e4).round().abs() / 1e4
}

impl std::ops::Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.passed + other.passed, self.trials + other.trials)
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}/{}", self.passed, self.trials)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_published_values() {
        assert_eq!(Tally::new(5, 5).interval(), [0.5655, 1.0]);
        assert_eq!(Tally::new(0, 10).interval(), [0.0, 0.2775]);
        assert_eq!(Tally::new(81, 263).interval(), [0.2553, 0.3662]);
        assert_eq!(Tally::new(0, 0).interval(), [0.0, 1.0]);
    }

    #[test]
    fn pass_k_counts_the_subsets_that_all_pass() {
        assert_eq!(Tally::new(8, 10).pass_k(2), Some(0.6222));
        assert_eq!(Tally::new(2, 3).pass_k(3), Some(0.0));
        assert_eq!(Tally::new(2, 2).pass_k(3), None);
    }

    #[test]
    fn tallies_add_up() {
        assert_eq!((Tally::new(2, 3) + Tally::new(3, 4)).to_string(), "5/7");
        assert!(Tally::new(0, 2).unanimous() && Tally::new(2, 2).unanimous());
        assert!(!Tally::new(1, 2).unanimous());
    }
}
