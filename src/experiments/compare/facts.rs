//! A rehearsal cannot tell whether a word or a number that no result holds is the model's to work
//! out. But if a result holds it on one side of a change only, then the change lost it or brought
//! it back.

use super::{Compared, Movement};
use crate::experiments::cell::{Cell, missing_fact, unjudged_fact};
use crate::lab::{Lab, PlannedCell, Sample};
use crate::stats::Tally;
use crate::trial::grade::FailureKind;

/// How a cell went before the change.
#[derive(Clone, Copy)]
pub struct Before {
    /// Its calls were right, but no result held a fact that the answer needs.
    lacked_a_fact: bool,
    failure: Option<FailureKind>,
}

impl Before {
    pub fn of_sample(sample: &Sample) -> Self {
        let failure = sample.typical().map(|failed| failed.failure.kind);
        Self {
            lacked_a_fact: lacks_a_fact(sample),
            failure,
        }
    }

    pub fn of_cell(cell: &Cell) -> Self {
        Self {
            lacked_a_fact: cell.answer_unchecked,
            failure: cell.failure,
        }
    }
}

fn lacks_a_fact(sample: &Sample) -> bool {
    sample.with_all_facts < sample.passed
}

/// Corrects `compared`, in which a rehearsed trial that lacked a fact counts as a pass.
pub fn weigh(
    lab: &impl Lab,
    planned: &PlannedCell,
    compared: Compared,
    before: Before,
    after: &Sample,
) -> Compared {
    if !compared.rehearsed || after.passed == 0 {
        return compared;
    }
    let missing_now = if lacks_a_fact(after) {
        missing_fact(lab, planned, after)
    } else {
        None
    };
    let unmeasured = |compared| Compared {
        change: Movement::Unclear,
        message: unjudged_fact(lab, planned, after),
        ..compared
    };
    match (compared.change, missing_now) {
        (Movement::Same, None) if before.lacked_a_fact && !lacks_a_fact(after) => Compared {
            change: Movement::Better,
            before: Tally::new(0, compared.before.trials),
            ..compared
        },
        (Movement::Same, Some(_)) if before.lacked_a_fact => unmeasured(compared),
        (Movement::Same, Some(fact)) => Compared {
            change: Movement::Worse,
            after: Tally::new(0, compared.after.trials),
            still_fails: true,
            failure: Some(FailureKind::Answer),
            failure_message: Some(format!(
                "the answer needs \"{fact}\", which a result held before and none holds now"
            )),
            ..compared
        },
        // A fact that never reached the model is not mended by leaving it out of the result.
        (Movement::Better, Some(_)) if before.failure == Some(FailureKind::Answer) => {
            unmeasured(compared)
        }
        _ => compared,
    }
}
