//! What plays the host in a trial: the simulated agent loop, or a real program between two taps.

pub mod program;
pub mod simulated;
