//! Intervals and sequential tests. No I/O.

mod bar;
mod paired;
mod tally;

pub use bar::{Bar, Certainty};
pub use paired::{Pairs, differs_from_baseline};
pub use tally::Tally;
