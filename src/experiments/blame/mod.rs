//! Who is to blame for each failing cell.
//!
//! `investigate.rs` is the place to start: `sources/` propose hypotheses, `test/` tries each, the
//! `ledger` keeps the outcomes, and `verdict/` reads them. This file shares the work among cells.

mod blamed;
mod example;
mod failing_cell;
mod hypothesis;
mod investigate;
mod ledger;
mod search;
mod sources;
mod test;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use futures::future::join_all;

pub use sources::annotation::read_only_question;
pub use sources::since::Earlier;

use crate::experiments::cell::{Cell, Decided, Grid, decide_all};
use crate::experiments::verdict::{Blame, Reason};
use crate::host::{Change, Setup};
use crate::lab::{Lab, PlannedCell};
use crate::project::{Case, Patch};
use failing_cell::FailingCell;
use hypothesis::{Hypothesis, Weight};
use ledger::Ledger;
use search::{Prober, TrialLog};

/// What a search may try, beside lifting the host's own settings.
#[derive(Default, Clone)]
pub struct Alternatives {
    /// Second opinions.
    pub models: Vec<String>,
    pub patches: Vec<Patch>,
    /// The project's hosts.
    pub hosts: Vec<Setup>,
    /// The host to explain the difference from. With no model, it takes each cell's own.
    pub against: Option<(String, Setup)>,
    /// Whether to try edits to definitions, arguments and results.
    pub edits: bool,
    /// The model that writes patches, if not each cell's own.
    pub writer: Option<String>,
    /// Every case of the project, with its pass rate. An edit must make none worse.
    pub cases: Vec<(Arc<Case>, f64)>,
    /// The cells that passed in the run of `--since`, by case, host and model.
    pub since: Rc<HashMap<(String, String, String), Earlier>>,
}

impl Alternatives {
    fn earlier(&self, planned: &PlannedCell) -> Option<&Earlier> {
        let PlannedCell {
            case, host, setup, ..
        } = planned;
        self.since
            .get(&(case.id.clone(), host.name.clone(), setup.model.clone()))
    }
}

/// What the cells searched so far have shown, which makes the later ones cheaper.
#[derive(Default)]
struct Learnt {
    /// The causes found, the latest first, as cases that stand together often share one.
    causes: Vec<Vec<Change>>,
    /// The cases that nothing cured, each with its model.
    uncured: HashSet<(String, String)>,
    /// The edit that cured each of the others, if it was an edit.
    cures: HashMap<(String, String), Hypothesis>,
}

/// The trials of each case, by its id.
type Logs<'a> = HashMap<&'a str, TrialLog>;

/// Decides each cell, and searches those in which a trial failed.
pub async fn blame(
    lab: &impl Lab,
    planned_cells: &[PlannedCell],
    alternatives: &Alternatives,
) -> Grid {
    let mut decided = decide_all(lab, planned_cells).await;
    let chosen_cases = planned_cells.iter().map(|planned| &planned.case);
    let cases = chosen_cases.chain(alternatives.cases.iter().map(|(case, _)| case));
    let logs: Logs = cases
        .map(|case| (case.id.as_str(), TrialLog::default()))
        .collect();
    for (planned, cell) in planned_cells.iter().zip(&decided) {
        logs[planned.case.id.as_str()].add(&planned.setup, cell.sample.clone());
    }
    let chosen: HashSet<&str> = planned_cells
        .iter()
        .map(|cell| cell.case.id.as_str())
        .collect();

    let mut waiting: Vec<usize> = (0..planned_cells.len()).collect();
    waiting.retain(|&index| has_failures(lab, &decided[index]));
    let mut blames = HashMap::new();
    let mut learnt = Learnt::default();
    let mut searched_hosts = HashSet::new();
    while !waiting.is_empty() {
        let wave = next_wave(planned_cells, &mut waiting, &mut searched_hosts);
        let cells: Vec<_> = wave
            .iter()
            .map(|&index| (&planned_cells[index], &decided[index]))
            .collect();
        let found = search_wave(lab, &cells, alternatives, &logs, &chosen, &learnt).await;
        for (index, (blame, ledger)) in wave.into_iter().zip(found) {
            let planned = &planned_cells[index];
            learnt.add(planned, &ledger);
            // The search's own trials showed that the first ones were unlucky.
            if blame.reason == Some(Reason::Noise) && decided[index].passes == Some(false) {
                let sample =
                    Prober::new(lab, planned, &logs[planned.case.id.as_str()]).arm(&planned.setup);
                decided[index] = Decided {
                    sample,
                    passes: Some(true),
                };
            }
            blames.insert(index, blame);
        }
    }
    let cells =
        planned_cells
            .iter()
            .zip(&decided)
            .enumerate()
            .map(|(index, (planned, decided))| {
                let blame = blames.remove(&index);
                let blame = blame
                    .or_else(|| sources::since::lost_fact(lab, planned, decided, alternatives));
                Cell {
                    blame,
                    ..Cell::new(lab, planned, decided)
                }
            });
    Grid {
        cells: cells.collect(),
    }
}

/// A cell that errors cut short says nothing about anyone.
fn has_failures(lab: &impl Lab, Decided { sample, passes }: &Decided) -> bool {
    sample.passed < sample.trials() && (passes.is_some() || lab.halted().is_some())
}

/// Searches these cells side by side, and gives each one's verdict.
async fn search_wave(
    lab: &impl Lab,
    wave: &[(&PlannedCell, &Decided)],
    alternatives: &Alternatives,
    logs: &Logs<'_>,
    chosen: &HashSet<&str>,
    learnt: &Learnt,
) -> Vec<(Blame, Ledger)> {
    let log_of = |planned: &PlannedCell| &logs[planned.case.id.as_str()];
    let observed = wave.iter().map(|(planned, decided)| {
        test::with_observed_settings(lab, planned, decided, log_of(planned))
    });
    let observed = join_all(observed).await;
    let probers: Vec<_> = observed
        .iter()
        .map(|planned| Prober::new(lab, planned, log_of(planned)))
        .collect();
    let cells: Vec<_> = (probers.iter().zip(wave))
        .map(|(prober, (_, decided))| FailingCell::new(prober, decided, alternatives, learnt))
        .collect();
    let searches = (cells.iter().zip(&probers))
        .map(|(cell, prober)| Box::pin(investigate::investigate(cell, prober)));
    let ledgers = join_all(searches).await;

    // One at a time, since these checks add to the logs of cases that the wave was searching.
    let mut found = Vec::new();
    for (cell, mut ledger) in cells.iter().zip(ledgers) {
        test::check_other_cases(cell, &mut ledger, logs, chosen).await;
        found.push((verdict::verdict(cell, &ledger), ledger));
    }
    found
}

impl Learnt {
    fn add(&mut self, planned: &PlannedCell, ledger: &Ledger) {
        let key = (planned.case.id.clone(), planned.setup.model.clone());
        match ledger.cure().map(|entry| &entry.hypothesis) {
            None if ledger.finding(Weight::Guess).is_some() => {
                self.uncured.insert(key);
            }
            Some(cure) if cure.changes.iter().any(Change::is_definition) => {
                self.cures.insert(key, cure.clone());
            }
            _ => {}
        }
        for cause in ledger.causes().filter(|cause| cause.minimal) {
            self.causes.retain(|other| *other != cause.members);
            self.causes.insert(0, cause.members.clone());
        }
    }
}

/// The cells to search side by side. Cells of one case share their trials, so they take turns,
/// and a host's first cell goes ahead of its others, which then try its cause first.
fn next_wave<'a>(
    planned_cells: &'a [PlannedCell],
    waiting: &mut Vec<usize>,
    searched_hosts: &mut HashSet<&'a str>,
) -> Vec<usize> {
    let mut cases = HashSet::new();
    let mut new_hosts = HashSet::new();
    let wave = waiting.extract_if(.., |&mut index| {
        let case = &planned_cells[index].case.id;
        let host = planned_cells[index].host.name.as_str();
        !cases.contains(case)
            && (searched_hosts.contains(host) || new_hosts.insert(host))
            && cases.insert(case)
    });
    let wave = wave.collect();
    searched_hosts.extend(new_hosts);
    wave
}
