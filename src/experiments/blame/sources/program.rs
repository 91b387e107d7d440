//! A real program that fails with all that the taps can undo undone, where the reference passes.

use std::sync::Arc;

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Hypothesis, Lead, Meaning, Method};
use crate::experiments::blame::ledger::Ledger;
use crate::host::{Change, Setting, Setup};
use crate::lab::Lab;

/// The reference, with hostsim's own loop in the program's place.
fn simulated(cell: &FailingCell<'_, impl Lab>) -> Setup {
    Setup {
        program: None,
        ..cell.reference()
    }
}

pub fn screen_the_reference(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    // With a withheld call it may be hostsim that is in the way, and not the program.
    if cell.host.program.is_none() || cell.reference_passes() || cell.withheld().is_some() {
        return Vec::new();
    }
    let hypothesis = Hypothesis::new(&simulated(cell), Vec::new());
    let hypothesis = hypothesis.called("use the reference host in the program's place");
    vec![hypothesis.tested_by(Method::Screen, Aim::Evidence).into()]
}

/// What cannot be taken away from the program is added to the reference.
pub fn imitation(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let simulated = simulated(cell);
    if cell.host.program.is_none() || !ledger.passed_screening(&simulated) {
        return Vec::new();
    }
    let mut fixed = cell.trials(&cell.reference()).observed;
    fixed.retain(|setting| !setting.can_be_undone());
    let additions: Vec<_> = fixed.iter().cloned().map(Change::Add).collect();
    let lifts = fixed.into_iter().map(Change::Lift).collect();
    let hypothesis =
        Hypothesis::new(&simulated.with(&additions), lifts).meaning(Meaning::Imitation);
    vec![hypothesis.tested_by(Method::ExplainBase, Aim::Cause).into()]
}

pub fn all_the_rest(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    if cell.host.program.is_none() || !ledger.passed_screening(&simulated(cell)) {
        return Vec::new();
    }
    let rest = Arc::new(Setting::rest_of_program());
    let mut undone = cell.reference();
    undone.settings.push(rest.clone());
    let hypothesis = Hypothesis::new(&undone, vec![Change::Lift(rest)]);
    vec![hypothesis.tested_by(Method::ExplainBase, Aim::Cause).into()]
}
