//! The failure may come and go by itself. That is asked three times, as the trials add up.

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Checkpoint, Hypothesis, Lead, Method, settle};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::verdict::{Blame, Confidence, Reason};
use crate::lab::Lab;

pub fn at_first(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let sample = &cell.decided.sample;
    let is_mostly_blocked = sample.blocked > sample.tally().failed() && sample.forbidden == 0;
    if cell.decided.passes == Some(true) && is_mostly_blocked {
        let why = "the host marks this rule as intended".into();
        let blame = Blame::neither(Reason::Intended, Confidence::Confirmed, why);
        return settle(Some(blame.noting(super::annotation::read_only_question(
            cell.lab,
            cell.planned,
        ))));
    }
    repeat(cell, Checkpoint::First)
}

pub fn after_more_trials(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    repeat(cell, Checkpoint::Later)
}

pub fn at_last(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    repeat(cell, Checkpoint::Last)
}

fn repeat(cell: &FailingCell<'_, impl Lab>, checkpoint: Checkpoint) -> Vec<Lead> {
    let unchanged = Hypothesis::new(cell.host, Vec::new());
    vec![
        unchanged
            .tested_by(Method::Repeat(checkpoint), Aim::Evidence)
            .into(),
    ]
}
