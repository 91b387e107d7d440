//! The one search: from a setup that fails and one that passes to the fewest changes that matter.
//! It never looks inside a change, so it serves every kind.

mod bisect;
mod confirm;
mod locate;
mod probe;

pub use bisect::minimal;
pub use confirm::{ALPHA, ConfirmedCause, Tested};
pub use probe::{Probed, Prober, Stuck, TrialLog};
