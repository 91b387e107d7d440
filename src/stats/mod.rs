//! Intervals and sequential tests. No I/O.

mod detect;
mod effects;
mod paired;
mod pass_test;
mod tally;

pub use detect::CellTest;
pub use effects::{Contrast, Effect, fitted_gains};
pub use paired::{Pairs, differs_from_baseline};
pub use pass_test::{Certainty, PassTest};
pub use tally::Tally;
