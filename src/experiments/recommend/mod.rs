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
pub use real_host::add_real_settings;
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
    let mut seats = IndexMap::<_, Vec<&Cell>>::new();
    for cell in cells.iter().filter(|cell| cell.trials > 0) {
        seats.entry((&cell.host, &cell.model)).or_default().push(cell);
    }
    let guide = |(&(host, model), own): (&(&String, &String), &Vec<&Cell>)| Guide {
        host: host.clone(),
        model: model.clone(),
        rehearsed: own[0].rehearsed,
        cases: own.len(),
        passing: own.iter().filter(|cell| is_fine(cell)).count(),
        advice: advice(own, catalog),
        misnamed_gates: Vec::new(),
        models: models(
            seats
                .iter()
                .filter(|((other, _), _)| *other == host)
                .map(|(_, cells)| &cells[..])
                .collect(),
        ),
        approval: gates
            .hosts
            .iter()
            .filter(|row| row.host == *host && row.model == *model)
            .cloned()
            .collect(),
        approval_cases: unique(
            gates
                .gates
                .iter()
                .filter(|row| row.host == *host && row.model == *model)
                .filter_map(|row| row.case.clone()),
        ),
        problems: own.iter().filter_map(|cell| problem(cell)).collect(),
        not_simulated: own[0].not_simulated.clone(),
        verified: None,
    };
    seats.iter().map(guide).collect()
}

fn models(seats: Vec<&[&Cell]>) -> Vec<ModelRecord> {
    let passable =
        unique(seats.iter().copied().flatten().filter(|cell| is_fine(cell)).map(|cell| &cell.case));
    let record = |cells: &&[&Cell]| {
        let mut usage = Usage::default();
        cells.iter().for_each(|cell| usage += cell.usage);
        let passing = cells.iter().filter(|cell| is_fine(cell)).count();
        let outdone = cells
            .iter()
            .flat_map(|cell| &cell.blame)
            .flat_map(|blame| &blame.causes)
            .flat_map(|cause| &cause.settings);
        ModelRecord {
            model: cells[0].model.clone(),
            passing,
            cases: cells.len(),
            good_enough: passing > 0
                && passing == passable.len()
                && !outdone.into_iter().any(|named| named.dimension == Dimension::Model),
            tokens_a_trial: usage.tokens_a_trial().round(),
            cost_a_trial: usage.cost.map(|cost| cost / usage.trials.max(1) as f64),
        }
    };
    seats.iter().map(record).collect()
}
