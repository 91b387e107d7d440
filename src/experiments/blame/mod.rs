//! Who is to blame for each failing cell. It only asks a `Lab` for trials.

mod evidence;
mod fixes;
mod rules;
mod search;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use futures::future::join_all;

pub use evidence::Earlier;

use crate::experiments::cell::{Cell, Decided, Grid, decide_all};
use crate::experiments::repairs::Harvest;
use crate::experiments::verdict::{Blame, Fix, FixIn, Reason, Verdict};
use crate::host::{Change, Setup};
use crate::lab::{Lab, PlannedCell};
use crate::project::{Case, Patch};
use crate::text::unique;
use evidence::{Evidence, Investigation};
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
    /// Whether to look inside definitions.
    pub edits: bool,
    /// The model that may write a repair.
    pub writer: Option<String>,
    pub harvest: Rc<Harvest>,
    /// Every case of the project, with its pass rate. An edit must make none worse.
    pub cases: Vec<(Arc<Case>, f64)>,
    /// The cells that passed in the run of `--since`, by case, host and model.
    pub since: Rc<HashMap<(String, String, String), Earlier>>,
}

/// Decides each cell, and searches those in which a trial failed.
pub async fn blame(
    lab: &impl Lab,
    planned_cells: &[PlannedCell],
    alternatives: &Alternatives,
) -> Grid {
    let mut decided = decide_all(lab, planned_cells).await;
    let cases = planned_cells
        .iter()
        .map(|planned| &planned.case)
        .chain(alternatives.cases.iter().map(|(case, _)| case));
    let logs: HashMap<_, _> = cases.map(|case| (case.id.as_str(), TrialLog::default())).collect();
    for (planned, cell) in planned_cells.iter().zip(&decided) {
        logs[planned.case.id.as_str()].add(&planned.setup, cell.sample.clone());
    }
    let troubled = |&index: &usize| {
        let Decided { sample, passes } = &decided[index];
        // A cell cut short by errors says nothing about anyone.
        sample.passed < sample.trials() && (passes.is_some() || lab.halted().is_some())
    };
    let mut waiting: Vec<usize> = (0..planned_cells.len()).filter(troubled).collect();
    let (mut blames, mut known, mut searched) = (HashMap::new(), Vec::new(), HashSet::new());
    while !waiting.is_empty() {
        let wave = next_wave(planned_cells, &mut waiting, &mut searched);
        let observed = wave.iter().map(|&index| {
            let planned = &planned_cells[index];
            evidence::observed(lab, planned, &decided[index], &logs[planned.case.id.as_str()])
        });
        let observed = join_all(observed).await;
        let searches = wave.iter().zip(&observed).map(async |(&index, planned)| {
            let cell = &decided[index];
            let prober = Prober::new(lab, planned, &logs[planned.case.id.as_str()]);
            let cell = Investigation {
                prober,
                cell,
                alternatives,
                known: &known,
                untried: Default::default(),
            };
            let mut evidence = Box::pin(cell.gather()).await;
            let fixes = Box::pin(cell.fixes(&mut evidence)).await;
            (index, cell, evidence, fixes)
        });
        let mut concluded = Vec::new();
        for (index, cell, mut evidence, fixes) in join_all(searches).await {
            let blame = conclude(&cell, &mut evidence, fixes, &logs).await;
            concluded.push((index, blame, evidence));
        }
        for (index, blame, Evidence { causes, own, .. }) in concluded {
            for cause in causes.into_iter().filter(|cause| cause.minimal) {
                // The latest first, as cases that stand together often share a cause.
                known.retain(|other| *other != cause.members);
                known.insert(0, cause.members);
            }
            if blame.reason == Some(Reason::Noise) && decided[index].passes == Some(false) {
                decided[index] = Decided { sample: own, passes: Some(true) };
            }
            blames.insert(index, blame);
        }
    }
    let cell = |(index, planned)| Cell {
        blame: blames.remove(&index),
        ..Cell::new(lab, planned, &decided[index])
    };
    Grid { cells: planned_cells.iter().enumerate().map(cell).collect() }
}

/// Tries each edit on the other cases, and gives the verdict with the fixes that break none.
async fn conclude(
    cell: &Investigation<'_, impl Lab>,
    evidence: &mut Evidence,
    fixes: Vec<Fix>,
    logs: &HashMap<&str, TrialLog>,
) -> Blame {
    let edits = |cure: &Vec<Change>| cure.iter().any(|change| change.edit().is_some());
    let mut cures: Vec<_> = fixes.iter().map(|fix| fix.changes.clone()).filter(edits).collect();
    if cures.is_empty() {
        cures.extend(
            rules::blamed(evidence).iter().take(1).flat_map(|cause| cause.cures()).filter(edits),
        );
    }
    for cure in unique(cures) {
        evidence.side_effects.push(cell.side_effects(cure, logs).await);
    }
    let blame = rules::with_fixes(
        rules::verdict(evidence),
        fixes,
        evidence,
        cell.prober.planned.host.owned(),
    );
    let in_the_server = blame.fix_in == FixIn::Server && blame.verdict != Verdict::Host;
    blame.noting(cell.also_in_the_way().filter(|_| in_the_server))
}

/// The cells to search side by side. Cells of one case share their trials, so they take turns,
/// and a host's first cell goes ahead of its others, which then try its cause first.
fn next_wave<'a>(
    planned_cells: &'a [PlannedCell],
    waiting: &mut Vec<usize>,
    searched: &mut HashSet<&'a str>,
) -> Vec<usize> {
    let (mut cases, mut new_hosts) = (HashSet::new(), HashSet::new());
    let wave = waiting.extract_if(.., |&mut index| {
        let (case, host) = (&planned_cells[index].case.id, planned_cells[index].host.name.as_str());
        !cases.contains(case)
            && (searched.contains(host) || new_hosts.insert(host))
            && cases.insert(case)
    });
    let wave = wave.collect();
    searched.extend(new_hosts);
    wave
}
