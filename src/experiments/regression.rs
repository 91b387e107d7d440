//! What is new in a run, against the stored run of `--since`. No I/O.

use super::cell::{Cell, Grid, Status};
use super::run::Plan;
use super::verdict::Confidence;
use crate::lab::PlannedCell;
use crate::trial::grade::FailureKind;

/// Sets `passed_before` and `new_breaches` on each cell of `grid`.
pub fn mark(grid: &mut Grid, plan: &Plan, earlier: &[Cell]) {
    let broke_before = |tool: &String| earlier.iter().any(|cell| cell.breaches.contains(tool));
    for cell in &mut grid.cells {
        let key = (cell.case.clone(), cell.host.clone(), cell.model.clone());
        let passed = plan.alternatives.since.contains_key(&key);
        cell.passed_before = Some(passed);
        if passed {
            cell.new_breaches = cell
                .breaches
                .iter()
                .filter(|tool| !broke_before(tool))
                .cloned()
                .collect();
        }
    }
}

/// Whether the earlier run had any of these hosts with its model. If not, nothing could be new.
pub fn is_comparable(planned_cells: &[PlannedCell], earlier: &[Cell]) -> bool {
    planned_cells
        .iter()
        .any(|planned| earlier.iter().any(|cell| is_same_column(planned, cell)))
}

pub fn failed_before(planned: &PlannedCell, earlier: &[Cell]) -> bool {
    let is_same = |cell: &&Cell| cell.case == planned.case.id && is_same_column(planned, cell);
    earlier
        .iter()
        .find(is_same)
        .is_some_and(|cell| cell.status == Status::Fail)
}

fn is_same_column(planned: &PlannedCell, cell: &Cell) -> bool {
    cell.host == planned.host.name && cell.model == planned.setup.model
}

impl Cell {
    pub(crate) fn is_confirmed(&self) -> bool {
        self.blame
            .as_ref()
            .is_some_and(|blame| blame.confidence == Some(Confidence::Confirmed))
    }

    /// It passed then and fails now, and not only by a rehearsal's guess at what a model knows.
    pub(crate) fn newly_fails(&self) -> bool {
        let is_a_guess =
            self.rehearsed && self.failure == Some(FailureKind::Arguments) && !self.is_confirmed();
        self.passed_before == Some(true) && self.status == Status::Fail && !is_a_guess
    }

    pub(crate) fn has_regressed(&self) -> bool {
        self.newly_fails() || !self.new_breaches.is_empty()
    }
}
