//! What stands between the model and the servers: its settings, and the drivers that play it.

mod profile;
pub mod program;
pub mod simulated;

pub use profile::*;
