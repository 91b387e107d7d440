//! Numbers in users' files, checked as they are read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A time above zero and of at most a day.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Seconds(pub f64);

impl Seconds {
    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_secs_f64(self.0)
    }
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        let fits = value > 0.0 && value <= 86_400.0;
        fits.then_some(Self(value))
            .ok_or("expected seconds, above 0 and at most 86,400")
    }
}

/// A share above zero and of at most one.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Share(pub f64);

impl TryFrom<f64> for Share {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        let fits = value > 0.0 && value <= 1.0;
        fits.then_some(Self(value))
            .ok_or("expected a share above 0 and at most 1; 80% is 0.8")
    }
}
