//! Who is to blame for each failing cell. It only asks a `Lab` for trials.

mod bisect;
mod confirm;
mod convict;
mod elsewhere;
mod fixes;
mod inquiry;
mod locate;
mod neighbours;
mod partial;
mod probe;
mod rejected;
#[cfg(test)]
mod tests;
mod unexplained;

use std::collections::{HashMap, HashSet};

use futures::future::join_all;

use crate::experiments::cell::{Cell, Decided, Grid, decide_all};
use crate::host::{Change, Setup};
use crate::lab::{Lab, PlannedCell};
use inquiry::Inquiry;
use probe::{Evidence, Prober};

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
    let mut evidence = HashMap::<&str, Evidence>::new();
    for (planned, cell) in planned_cells.iter().zip(&decided) {
        evidence.entry(&planned.case.id).or_default().add(&planned.setup, cell.sample.clone());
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
        let inquiries = wave.iter().map(|&index| {
            let planned = &planned_cells[index];
            let prober = Prober::new(lab, planned, &evidence[planned.case.id.as_str()]);
            Inquiry::new(prober, &decided[index], alternatives, &known).conclude()
        });
        for (index, found) in wave.iter().zip(join_all(inquiries).await) {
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
