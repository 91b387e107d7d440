//! What `blame --fail-on` can name.

use crate::experiments::cell::{Cell, Status};
use crate::experiments::verdict::{FixIn, Reason, Verdict};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum FailOn {
    ToolDefinition,
    Host,
    Neither,
    Inconclusive,
    /// Any verdict whose fix belongs in the server, or a result that breaks the protocol
    Server,
    /// A cell that passed in the run of --since, and now fails or breaks the protocol
    New,
}

impl FailOn {
    pub fn matches(self, cell: &Cell) -> bool {
        match self {
            Self::New => cell.has_regressed(),
            Self::Server if !cell.breaches.is_empty() => true,
            _ => self.names(cell) && !is_a_rehearsals_guess(cell),
        }
    }

    /// Whether the cell is of this kind, however sure that is.
    pub fn names(self, cell: &Cell) -> bool {
        let Some(blame) = &cell.blame else {
            return false;
        };
        let verdict = match self {
            Self::New => return cell.passed_before == Some(true) && cell.status == Status::Fail,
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

/// What a rehearsal only suspects may be its own ignorance, as of what HEAD~1 means. But what the
/// server answered to the case's own call owes nothing to the rehearsal.
fn is_a_rehearsals_guess(cell: &Cell) -> bool {
    let reason = cell.blame.as_ref().and_then(|blame| blame.reason);
    cell.rehearsed && !cell.is_confirmed() && reason != Some(Reason::Server)
}
