//! The ledger as the user sees it.

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::Method;
use crate::experiments::blame::ledger::{Entry, Ledger, Outcome};
use crate::experiments::verdict::{Tried, TriedOutcome};
use crate::lab::Lab;

/// Attempts of one kind that ended alike, such as the halves of a definition, make one entry.
pub fn list(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Tried> {
    let mut all: Vec<Tried> = Vec::new();
    let was_run = |entry: &&Entry| {
        // Its trials are those of the screening before it, which passed and has its own entry.
        let is_no_crowd = entry.hypothesis.method == Method::CountTools
            && matches!(entry.outcome, Outcome::NoHelp);
        entry.is_an_attempt() && !is_no_crowd && (entry.tally.trials > 0 || entry.stuck().is_some())
    };
    for entry in ledger.entries.iter().filter(was_run) {
        let outcome = match entry.outcome {
            _ if entry.breaks_another_case() => TriedOutcome::Harms,
            Outcome::Cures(_) => TriedOutcome::Cures,
            Outcome::NoHelp | Outcome::Refused(_) => TriedOutcome::NoHelp,
            Outcome::Chance | Outcome::Unsteady(_) => TriedOutcome::Chance,
            Outcome::NotFinished(_) => TriedOutcome::NotFinished,
        };
        let mut change = if entry.holds() {
            super::fixes::words(entry)
        } else {
            entry.hypothesis.words.clone()
        };
        let is_on_the_reference =
            entry.hypothesis.base != *cell.host && !entry.hypothesis.changes.is_empty();
        if is_on_the_reference && !entry.holds() {
            change.push_str(", on the reference host");
        }
        match all.iter_mut().find(|other| other.change == change) {
            // A cure that is measured again as a fix has the same trials, and perhaps more.
            Some(same) if same.outcome == TriedOutcome::Cures => {
                *same = Tried {
                    change,
                    outcome,
                    tally: entry.tally,
                }
            }
            Some(_) if entry.hypothesis.aim.is_fix() && outcome == TriedOutcome::NoHelp => {}
            Some(same) if same.outcome == outcome => same.tally += entry.tally,
            _ => all.push(Tried {
                change,
                outcome,
                tally: entry.tally,
            }),
        }
    }
    all
}
