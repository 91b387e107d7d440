//! Who is to blame for each failing cell. It only asks a `Lab` for trials.

mod evidence;
mod fixes;
mod rules;
mod search;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use futures::future::join_all;

use crate::experiments::cell::{Cell, Decided, Grid, decide_all};
use crate::experiments::verdict::{Blame, FixIn, Reason, Verdict};
use crate::host::{Change, Setup};
use crate::lab::{Lab, PlannedCell};
use evidence::Investigation;
use search::{Prober, TrialLog};

/// What a search may try, beside lifting the host's own settings.
#[derive(Default, Clone)]
pub struct Alternatives {
    /// Second opinions.
    pub models: Vec<String>,
    /// Each patch, with the tools that it touches.
    pub patches: Vec<(String, Vec<String>)>,
    /// The project's hosts, whose prompts may help another.
    pub hosts: Vec<Setup>,
    /// The host to explain the difference from. With no model, it takes each cell's own.
    pub against: Option<(String, Setup)>,
}

/// Decides each cell, and searches those in which a trial failed.
pub async fn blame(
    lab: &impl Lab,
    planned_cells: &[PlannedCell],
    alternatives: &Alternatives,
) -> Grid {
    let mut decided = decide_all(lab, planned_cells).await;
    let mut log = HashMap::<&str, TrialLog>::new();
    for (planned, cell) in planned_cells.iter().zip(&decided) {
        log.entry(&planned.case.id).or_default().add(&planned.setup, cell.sample.clone());
    }
    let troubled = |&index: &usize| {
        let Decided { sample, passes } = &decided[index];
        // A cell cut short by errors says nothing about anyone.
        sample.passed < sample.trials() && (passes.is_some() || lab.halted().is_some())
    };
    let mut waiting: Vec<usize> = (0..planned_cells.len()).filter(troubled).collect();
    let mut blames = HashMap::new();
    let (mut known, mut searched) = (Vec::<Vec<Change>>::new(), HashSet::new());
    while !waiting.is_empty() {
        let wave = next_wave(planned_cells, &mut waiting, &mut searched);
        let conclusions = wave.iter().map(async |&index| {
            let log = &log[planned_cells[index].case.id.as_str()];
            let planned =
                evidence::observed(lab, &planned_cells[index], &decided[index], log).await;
            let prober = Prober::new(lab, &planned, log);
            conclude(Investigation {
                prober,
                cell: &decided[index],
                alternatives,
                known: &known,
                untried: None,
            })
            .await
        });
        for (index, found) in wave.iter().zip(join_all(conclusions).await) {
            known.extend(
                found.causes.into_iter().filter(|cause| !known.contains(cause)).collect::<Vec<_>>(),
            );
            decided[*index] = found.revised.unwrap_or_else(|| std::mem::take(&mut decided[*index]));
            blames.insert(*index, found.blame);
        }
    }
    let cell = |(index, planned)| Cell {
        blame: blames.remove(&index),
        ..Cell::new(lab, planned, &decided[index])
    };
    Grid { cells: planned_cells.iter().enumerate().map(cell).collect() }
}

struct Conclusion {
    blame: Blame,
    /// For other cells to try first.
    causes: Vec<Vec<Change>>,
    /// The cell, if further trials overturned its first batch.
    revised: Option<Decided>,
}

async fn conclude(mut cell: Investigation<'_, impl Lab>) -> Conclusion {
    let evidence = cell.gather().await;
    let mut blame = rules::verdict(&evidence);
    cell.add_fixes(&evidence, &mut blame).await;
    blame.notes.extend(evidence.notes);
    let mut blame = blame.placed(cell.prober.planned.host.owned());
    if blame.fix_in == FixIn::Server && blame.verdict != Verdict::Host {
        blame = blame.noting(cell.also_in_the_way());
    }
    let overturned = blame.reason == Some(Reason::Noise) && cell.cell.passes == Some(false);
    let revised = overturned.then_some(Decided { sample: evidence.own, passes: Some(true) });
    let cured = evidence.causes.into_iter().filter(|_| evidence.partly_cured.is_none());
    Conclusion { blame, causes: cured.map(|cause| cause.members).collect(), revised }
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
