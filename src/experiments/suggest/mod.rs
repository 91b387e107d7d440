//! Patches for a blamed definition, each measured on every case before it is offered.

mod measure;

use serde::Serialize;

pub use measure::{Measured, PatchOutcome};

use crate::experiments::blame::{Alternatives, blame};
use crate::experiments::cell::{Cell, Grid};
use crate::experiments::repairs::{self, Complaint, Repair, Written};
use crate::experiments::verdict::{Blame, Verdict};
use crate::json::to_json;
use crate::lab::{Lab, LiveLab, PlannedCell};
use crate::text::{some_of, unique};

/// A patch that has yet to be measured.
struct Candidate {
    repair: Repair,
    /// The cells that it is meant to mend, by index.
    cells: Vec<usize>,
    /// It is measured even if an earlier candidate has mended those cells.
    always: bool,
}

#[derive(Default, Serialize)]
pub struct Suggestions {
    /// How many cells called for a patch.
    pub targets: usize,
    pub candidates: Vec<Measured>,
    /// For the server's author.
    pub questions: Vec<String>,
    pub notes: Vec<String>,
    /// What was out of reach.
    pub error: Option<String>,
}

pub struct Suggester<'a> {
    pub lab: &'a LiveLab<'a>,
    pub planned_cells: &'a [PlannedCell],
    pub alternatives: &'a Alternatives,
    pub writer: Option<&'a str>,
}

impl Suggester<'_> {
    pub async fn suggest(&self) -> Suggestions {
        // Another host's paragraph is no patch, so none is tried.
        let alternatives = Alternatives { hosts: Vec::new(), ..self.alternatives.clone() };
        let Grid { cells } = blame(self.lab, self.planned_cells, &alternatives).await;
        let mut open = self.targets(&cells);
        let error = cells
            .iter()
            .find_map(Cell::unfinished)
            .or(self.lab.halted().map(|halt| halt.to_string()));
        let mut found = Suggestions { targets: open.len(), error, ..Suggestions::default() };
        let mended = cells.iter().filter(|cell| cell.blame.as_ref().is_some_and(Blame::has_patch));
        let mended = unique(mended.map(|cell| &cell.case));
        found.notes.extend(
            (!mended.is_empty())
                .then(|| format!("a patch in patches/ already mends {}", some_of(&mended, 4))),
        );
        for candidate in self.candidates(&cells, &open, &mut found).await {
            if candidate.always || candidate.cells.iter().any(|index| open.contains(index)) {
                let measured = self.measure(candidate).await;
                let mends = |cell: &Cell| {
                    measured.cells.iter().any(|moved| {
                        (&moved.case, &moved.host, &moved.model)
                            == (&cell.case, &cell.host, &cell.model)
                            && !moved.still_fails
                    })
                };
                open.retain(|&index| {
                    measured.outcome != PatchOutcome::Helps || !mends(&cells[index])
                });
                found.candidates.push(measured);
            }
        }
        found
    }

    /// The cells that a patch might mend. Held-out cases are never among them.
    fn targets(&self, cells: &[Cell]) -> Vec<usize> {
        let wanted = |&index: &usize| {
            let (planned, cell) = (&self.planned_cells[index], &cells[index]);
            let beyond_reach = |blame: &Blame| {
                blame.verdict == Verdict::Host && !planned.host.owned() && !blame.has_patch()
            };
            !planned.case.holdout
                && cell
                    .blame
                    .as_ref()
                    .is_some_and(|blame| blame.awaits_a_patch() || beyond_reach(blame))
        };
        (0..cells.len()).filter(wanted).collect()
    }

    /// The edits that the search found, then the other repairs. All are made known to the lab.
    async fn candidates(
        &self,
        cells: &[Cell],
        targets: &[usize],
        found: &mut Suggestions,
    ) -> Vec<Candidate> {
        let (mut candidates, mut written) = (Vec::<Candidate>::new(), Vec::new());
        for &index in targets {
            let (planned, cell) = (&self.planned_cells[index], &cells[index]);
            let edits = cell.blame.iter().flat_map(|blame| &blame.fixes).filter_map(|fix| {
                let repair = Repair::of(fix.unsaved.clone()?, fix.change.clone());
                Some((Repair { review: fix.review.clone(), ..repair }, true))
            });
            let blamed: Vec<_> = causes(cell).flat_map(|cause| cause.tools.clone()).collect();
            let view = self.lab.view(&planned.setup, cell.examples.failing);
            let others = repairs::mechanical(
                self.lab,
                &self.alternatives.harvest,
                &view,
                &planned.case,
                &blamed,
            )
            .await;
            let mut own: Vec<_> =
                edits.chain(others.into_iter().map(|repair| (repair, false))).collect();
            if !written.contains(&&cell.case) && found.error.is_none() {
                written.push(&cell.case);
                own.extend(self.write(planned, cell, found).await.map(|repair| (repair, true)));
            }
            for (repair, always) in own {
                match candidates
                    .iter_mut()
                    .find(|other| to_json(&other.repair.patch) == to_json(&repair.patch))
                {
                    Some(same) => same.cells.push(index),
                    None => candidates.push(Candidate { repair, cells: vec![index], always }),
                }
            }
            let expected = planned.case.expected().iter().flat_map(|call| call.tool.iter());
            let tools = expected.filter_map(|name| view.catalog.find(name));
            found
                .questions
                .extend(tools.filter_map(|tool| repairs::read_only_question(tool, planned, cell)));
        }
        let mut names: Vec<_> =
            self.alternatives.patches.iter().map(|patch| patch.name.to_lowercase()).collect();
        for patch in candidates.iter_mut().map(|candidate| &mut candidate.repair.patch) {
            let numbered = (1..)
                .map(|n| if n == 1 { patch.name.clone() } else { format!("{}-{n}", patch.name) });
            patch.name =
                numbered.into_iter().find(|name| !names.contains(name)).unwrap_or_default();
            names.push(patch.name.clone());
            self.lab.setups.add_patch(patch.clone());
        }
        found.questions = unique(found.questions.drain(..));
        candidates
    }

    async fn write(
        &self,
        planned: &PlannedCell,
        cell: &Cell,
        found: &mut Suggestions,
    ) -> Option<Repair> {
        let complaint = Complaint {
            case: &planned.case,
            trace: self.lab.traces(cell.examples.failing.as_slice()).pop().unwrap_or_default(),
            what_went_wrong: cell.message.as_deref(),
            parts_at_fault: causes(cell).flat_map(|cause| &cause.parts).collect(),
        };
        match repairs::write(self.lab, &self.alternatives.harvest, self.writer?, complaint).await {
            Ok(Written::Repair(repair)) => return Some(repair),
            Ok(Written::Unusable(why)) => found.notes.push(why),
            Err(why) => found.error = Some(why.0),
        }
        None
    }
}

fn causes(cell: &Cell) -> impl Iterator<Item = &crate::experiments::verdict::Cause> {
    cell.blame.iter().flat_map(|blame| &blame.causes)
}
