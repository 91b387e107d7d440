//! Candidate patches for a blamed definition, each measured before it is offered.

mod harvest;
mod measure;
mod repairs;
mod values;
mod writer;

use serde::Serialize;

pub use measure::{Measured, PatchOutcome};

use crate::experiments::blame::{Alternatives, blame};
use crate::experiments::cell::{Cell, Grid};
use crate::experiments::verdict::{Blame, Confidence, Verdict};
use crate::host::Change;
use crate::json::to_json;
use crate::lab::{Lab, LiveLab, PlannedCell};
use crate::project::{Patch, Project};
use crate::text::{slug, unique};

/// A patch that has yet to be measured.
#[derive(Clone)]
pub struct Candidate {
    pub patch: Patch,
    /// What it does, as a command.
    pub purpose: String,
    /// What a person must check before taking it.
    pub review: Option<String>,
    /// The cells that it is meant to mend, by index.
    cells: Vec<usize>,
    refusal: Option<String>,
}

impl Candidate {
    fn new(tool: &str, kind: &str, change: serde_json::Value, purpose: String) -> Option<Self> {
        let patch = serde_json::from_value(serde_json::json!({"tools": {tool: change}})).ok()?;
        Some(Self::of(Patch { name: format!("{}-{kind}", slug(tool, 5)), ..patch }, purpose))
    }

    fn of(patch: Patch, purpose: String) -> Self {
        Self { patch, purpose, review: None, cells: Vec::new(), refusal: None }
    }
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

/// All that candidates are made from.
pub struct Suggester<'a> {
    pub lab: &'a LiveLab<'a>,
    pub project: &'a Project,
    pub planned_cells: &'a [PlannedCell],
    pub writer: Option<&'a str>,
}

fn has_patch(cell: &Cell) -> bool {
    cell.blame.as_ref().is_some_and(Blame::has_patch)
}

impl Suggester<'_> {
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

    /// Makes the candidates known to the lab, and gives them with any questions and notes.
    async fn candidates(
        &self,
        cells: &[Cell],
        targets: &[usize],
        found: &mut Suggestions,
    ) -> Vec<Candidate> {
        let mut candidates: Vec<Candidate> = Vec::new();
        let mut records = None;
        for &index in targets {
            let (planned, cell) = (&self.planned_cells[index], &cells[index]);
            let view = planned.setup.behaviour().view(self.lab.catalog());
            let blamed =
                cell.blame.iter().flat_map(|blame| &blame.causes).flat_map(|cause| &cause.tools);
            let named =
                blamed.chain(planned.case.expected().iter().flat_map(|call| call.tool.iter()));
            let mut own = Vec::new();
            for tool in unique(named).into_iter().filter_map(|name| view.catalog.find(name)) {
                let codes = values::open_codes(tool, &planned.case);
                if !codes.is_empty() && records.is_none() {
                    records = Some(harvest::records(self.lab, self.project).await);
                }
                own.extend(
                    codes.iter().filter_map(|name| values::list(tool, name, records.as_deref()?)),
                );
                own.extend(repairs::all(tool, &view, &planned.case));
                found.questions.extend(repairs::read_only_question(tool, planned, cell));
            }
            for mut candidate in own {
                match candidates
                    .iter_mut()
                    .find(|other| to_json(&other.patch) == to_json(&candidate.patch))
                {
                    Some(same) => same.cells.push(index),
                    None => {
                        candidate.cells.push(index);
                        candidates.push(candidate);
                    }
                }
            }
        }
        if let Some(model) = self.writer {
            candidates.extend(writer::write_all(self, model, cells, targets, found).await);
        }
        let mut names: Vec<_> =
            self.project.patches.iter().map(|patch| patch.name.to_lowercase()).collect();
        for Candidate { patch, .. } in &mut candidates {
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

    pub async fn suggest(&self, alternatives: &Alternatives) -> Suggestions {
        // Another host's paragraph is no patch, so none is tried.
        let alternatives = Alternatives { hosts: Vec::new(), ..alternatives.clone() };
        let Grid { cells } = blame(self.lab, self.planned_cells, &alternatives).await;
        let targets = self.targets(&cells);
        let error = cells.iter().find_map(Cell::unfinished);
        let mut found = Suggestions { targets: targets.len(), error, ..Suggestions::default() };
        let mended = unique(cells.iter().filter(|cell| has_patch(cell)).map(|cell| &cell.case));
        found.notes.extend((!mended.is_empty()).then(|| {
            format!("a patch in patches/ already mends {}", crate::text::some_of(&mended, 4))
        }));
        let mut open = targets.clone();
        for candidate in self.candidates(&cells, &targets, &mut found).await {
            if candidate.cells.iter().any(|index| open.contains(index)) {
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

    /// Searches again, with candidates, wherever no definition could be confirmed.
    pub async fn confirm(&self, grid: &mut Grid) -> Suggestions {
        let mut targets = self.targets(&grid.cells);
        targets.retain(|&index| {
            grid.cells[index]
                .blame
                .as_ref()
                .is_some_and(|blame| blame.confidence != Some(Confidence::Confirmed))
        });
        let mut found = Suggestions::default();
        let mut candidates = self.candidates(&grid.cells, &targets, &mut found).await;
        candidates.retain(|candidate| candidate.refusal.is_none());
        targets.retain(|index| candidates.iter().any(|candidate| candidate.cells.contains(index)));
        let patches = candidates
            .iter()
            .map(|c| (c.patch.name.clone(), c.patch.tools.keys().cloned().collect()))
            .collect();
        let planned_cells: Vec<_> =
            targets.iter().map(|&index| self.planned_cells[index].clone()).collect();
        let again =
            blame(self.lab, &planned_cells, &Alternatives { patches, ..Alternatives::default() })
                .await;
        for (index, cell) in
            targets.into_iter().zip(again.cells).filter(|(_, cell)| has_patch(cell))
        {
            let (Some(mut blame), earlier) = (cell.blame, grid.cells[index].blame.take()) else {
                continue;
            };
            let used = |candidate: &&Candidate| {
                blame
                    .fixes
                    .iter()
                    .any(|fix| fix.changes.contains(&Change::Patch(candidate.patch.name.clone())))
            };
            let notes: Vec<_> = (candidates.iter().filter(used))
                .map(|c| format!("the patch {} would {}; `hostsim suggest` measures it on every case and writes it", c.patch.name, c.purpose))
                .collect();
            blame.notes.extend(notes);
            blame.fixes.extend(earlier.into_iter().flat_map(|earlier| earlier.fixes));
            grid.cells[index].blame = Some(blame.placed(self.planned_cells[index].host.owned()));
        }
        found
    }
}
