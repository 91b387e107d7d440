//! Advice on configuring each host, from what a stored run measured.

mod advice;
mod edits;
mod problems;
mod real_host;
mod verify;

use indexmap::IndexMap;
use serde::Serialize;

pub use advice::{above_its_diff, hides_a_breach};
pub use problems::by_cause;
pub use real_host::{Measured, add_real_settings};
pub use verify::{verify, verify_misnamed_gates};

use crate::experiments::cell::{Cell, Status};
use crate::experiments::gates::{Gates, Row};
use crate::host::Dimension;
use crate::mcp::Catalog;
use crate::text::unique;
use crate::trial::trace::Usage;
use advice::{Advice, advice};
use problems::{Problem, problem};
use real_host::MisnamedGate;

#[derive(Serialize)]
pub struct Guide {
    pub host: String,
    pub model: String,
    pub rehearsed: bool,
    pub cases: usize,
    pub passing: usize,
    pub advice: Vec<Advice>,
    pub misnamed_gates: Vec<MisnamedGate>,
    /// Each model that ran every case on this host.
    pub models: Vec<ModelRecord>,
    /// From the last `gates`, a row for each kind of user.
    pub approval: Vec<Row>,
    /// The cases that those rows sum up.
    pub approval_cases: Vec<String>,
    pub problems: Vec<Problem>,
    pub not_simulated: Vec<String>,
    pub verified: Option<Verified>,
}

#[derive(Serialize)]
pub struct ModelRecord {
    pub model: String,
    pub passing: usize,
    pub cases: usize,
    /// It passes every case that any model passes here.
    pub good_enough: bool,
    pub tokens_a_trial: f64,
    pub cost_a_trial: Option<f64>,
}

#[derive(Serialize)]
pub struct Verified {
    pub cases: usize,
    pub passing_before: usize,
    pub passing_after: usize,
    pub still_failing: Vec<String>,
    /// The profile with the advice applied. A real program has none: its files are the user's.
    pub file: Option<String>,
    /// The program ran with its own files edited, and not with changes made at the taps.
    pub edited_files: bool,
    #[serde(skip)]
    pub profile: serde_json::Value,
}

impl Guide {
    /// There is something to change in this host, or a choice of models to make.
    pub fn advises(&self) -> bool {
        let compares_models = self.models.len() > 1 && self.models[0].model == self.model;
        !self.advice.is_empty() || !self.misnamed_gates.is_empty() || compares_models
    }
}

fn is_fine(cell: &Cell) -> bool {
    matches!(cell.status, Status::Pass | Status::Blocked)
}

/// A guide for each host with each model that it ran with.
pub fn guides(cells: &[Cell], gates: &Gates, catalog: &Catalog) -> Vec<Guide> {
    let mut groups = IndexMap::<_, Vec<&Cell>>::new();
    for cell in cells.iter().filter(|cell| cell.trials > 0) {
        groups
            .entry((&cell.host, &cell.model))
            .or_default()
            .push(cell);
    }
    let mut guides = Vec::new();
    for (&(host, model), own) in &groups {
        let is_own = |row: &&Row| row.host == *host && row.model == *model;
        let on_this_host = groups.values().filter(|cells| cells[0].host == *host);
        let gated_cases = gates
            .gates
            .iter()
            .filter(is_own)
            .filter_map(|row| row.case.clone());
        guides.push(Guide {
            host: host.clone(),
            model: model.clone(),
            rehearsed: own[0].rehearsed,
            cases: own.len(),
            passing: own.iter().filter(|cell| is_fine(cell)).count(),
            advice: advice(own, catalog),
            misnamed_gates: Vec::new(),
            models: model_records(&on_this_host.map(Vec::as_slice).collect::<Vec<_>>()),
            approval: gates.hosts.iter().filter(is_own).cloned().collect(),
            approval_cases: unique(gated_cases),
            problems: own.iter().filter_map(|cell| problem(cell)).collect(),
            not_simulated: own[0].not_simulated.clone(),
            verified: None,
        });
    }
    guides
}

/// `by_model` are the cells of one host.
fn model_records(by_model: &[&[&Cell]]) -> Vec<ModelRecord> {
    let all_cells = by_model.iter().copied().flatten();
    let passable = unique(
        all_cells
            .filter(|cell| is_fine(cell))
            .map(|cell| &cell.case),
    );
    let record = |cells: &&[&Cell]| {
        let mut usage = Usage::default();
        cells.iter().for_each(|cell| usage += cell.usage);
        let passing = cells.iter().filter(|cell| is_fine(cell)).count();
        let causes = cells
            .iter()
            .flat_map(|cell| &cell.blame)
            .flat_map(|blame| &blame.causes);
        let mut blamed = causes.flat_map(|cause| &cause.settings);
        let is_blamed = blamed.any(|named| named.dimension == Dimension::Model);
        ModelRecord {
            model: cells[0].model.clone(),
            passing,
            cases: cells.len(),
            good_enough: passing > 0 && passing == passable.len() && !is_blamed,
            tokens_a_trial: usage.tokens_a_trial().round(),
            cost_a_trial: usage.cost.map(|cost| cost / usage.trials.max(1) as f64),
        }
    };
    by_model.iter().map(record).collect()
}
