//! Which stored runs hold a cell's trials, when the last run was about other cells.

use std::collections::{BTreeSet, HashMap};

use super::PlannedCell;
use crate::error::Result;
use crate::json::fingerprint;
use crate::store::{Command, RunId, Store};

/// By case, and then by the stream of each of its cells.
#[derive(Default)]
pub struct EarlierRuns(HashMap<String, HashMap<String, Vec<RunId>>>);

impl PlannedCell {
    /// Its hash, for a stored run's list of cells. Short, as there may be many thousands.
    pub fn key(&self) -> String {
        fingerprint(&(&self.case.id, self.stream(), self.setup.key()))[..10].into()
    }
}

impl EarlierRuns {
    /// A run that set out to sample a cell afresh disowns its older trials, even if it was stopped
    /// before it got there: the server's code may have changed in between.
    pub fn find(store: &Store, commands: &[Command], cells: &[PlannedCell]) -> Result<Self> {
        let mut found = Self::default();
        let mut open: Vec<_> = cells.iter().map(|cell| (cell, cell.key())).collect();
        for run in store.latest(commands)? {
            let scope = store.scope(run)?;
            open.retain(|(cell, key)| {
                let planned = scope.as_ref().is_none_or(|scope| scope.cells.contains(key));
                let of_case = found.0.entry(cell.case.id.clone()).or_default();
                of_case
                    .entry(cell.stream())
                    .or_default()
                    .extend(planned.then_some(run));
                !planned || scope.as_ref().is_some_and(|scope| scope.continues)
            });
            if open.is_empty() {
                break;
            }
        }
        Ok(found)
    }

    /// Newest first. A search is shared by the cells of its case, so it has the runs of them all.
    pub fn of(&self, case: &str, stream: &str) -> Vec<RunId> {
        let Some(cells) = self.0.get(case) else {
            return Vec::new();
        };
        let of_all = || cells.values().flatten().copied().collect::<BTreeSet<_>>();
        cells
            .get(stream)
            .cloned()
            .unwrap_or_else(|| of_all().into_iter().rev().collect())
    }
}
