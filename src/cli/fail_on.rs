//! What `blame --fail-on` can name.

use crate::experiments::verdict::{Blame, FixIn, Verdict};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum FailOn {
    ToolDefinition,
    Host,
    Neither,
    Inconclusive,
    /// Any verdict whose fix belongs in the server
    Server,
}

impl FailOn {
    pub fn matches(self, blame: &Blame) -> bool {
        let verdict = match self {
            Self::Server => return blame.fix_in == FixIn::Server,
            Self::ToolDefinition => Verdict::ToolDefinition,
            Self::Host => Verdict::Host,
            Self::Neither => Verdict::Neither,
            Self::Inconclusive => Verdict::Inconclusive,
        };
        // A host's fault is not excused by a definition's in the same cell.
        blame.verdict == verdict || blame.causes.iter().any(|cause| cause.party == verdict)
    }
}
