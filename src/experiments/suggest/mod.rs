//! The patches that `blame` made up and measured, gathered from every cell. It runs no trial of its own.

mod file;

use serde::Serialize;

use crate::experiments::blame::{Alternatives, blame};
use crate::experiments::cell::{Cell, Grid};
use crate::experiments::compare::{Compared, Movement};
use crate::experiments::verdict::{Blame, Draft, FixIn, OtherCase, PatchOutcome, Verdict};
use crate::json::to_json;
use crate::lab::{Lab, PlannedCell};
use crate::project::Patch;
use crate::text::{some_of, unique};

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

#[derive(Serialize)]
pub struct Measured {
    pub name: String,
    pub purpose: String,
    pub outcome: PatchOutcome,
    /// Why it was refused, or could not be measured.
    pub message: Option<String>,
    pub review: Option<String>,
    pub loses: Option<String>,
    pub cells: Vec<Compared>,
    pub patch: Patch,
    /// Where it was written.
    pub file: Option<String>,
}

pub async fn suggest(
    lab: &impl Lab,
    planned_cells: &[PlannedCell],
    alternatives: &Alternatives,
) -> Suggestions {
    // Another host's paragraph is no patch, so none is tried.
    let alternatives = Alternatives {
        hosts: Vec::new(),
        ..alternatives.clone()
    };
    let Grid { cells } = blame(lab, planned_cells, &alternatives).await;
    let halt = lab.halted().map(|halt| halt.to_string());
    let mut found = Suggestions {
        error: cells.iter().find_map(Cell::unfinished).or(halt),
        ..Suggestions::default()
    };

    let mended = cells
        .iter()
        .filter(|cell| cell.blame.as_ref().is_some_and(Blame::has_patch));
    let mended = unique(mended.map(|cell| &cell.case));
    if !mended.is_empty() {
        found.notes.push(format!(
            "a patch in patches/ already mends {}",
            some_of(&mended, 4)
        ));
    }
    for (planned, cell) in planned_cells.iter().zip(&cells) {
        let Some(blame) = cell.blame.as_ref().filter(|blame| !blame.has_patch()) else {
            continue;
        };
        if calls_for_a_patch(planned, blame) {
            found.targets += 1;
            found
                .questions
                .extend(crate::experiments::blame::read_only_question(lab, planned));
            found.notes.extend(blame.about_the_writer.iter().cloned());
        }
        for draft in &blame.drafts {
            add(&mut found.candidates, cell, draft);
        }
    }
    found.questions = unique(found.questions);
    found.notes = unique(found.notes);
    give_names(&mut found.candidates, &alternatives.patches);
    found
}

fn calls_for_a_patch(planned: &PlannedCell, blame: &Blame) -> bool {
    let has_no_cure = blame.verdict == Verdict::Host && blame.fixes.is_empty();
    let is_open = has_no_cure
        || matches!(
            blame.verdict,
            Verdict::ToolDefinition | Verdict::Inconclusive
        );
    let is_beyond_reach = blame.verdict == Verdict::Host && !planned.host.owned();
    let can_help = blame.fixes.iter().any(|fix| fix.place == FixIn::Server);
    (is_open || is_beyond_reach || can_help) && !blame.unfinished
}

/// Several cells may have come to the same patch. What is known against it outweighs the rest.
fn add(candidates: &mut Vec<Measured>, cell: &Cell, draft: &Draft) {
    let cures = matches!(draft.outcome, PatchOutcome::Helps | PatchOutcome::Breaks)
        || !draft.other_cases.is_empty();
    let own = Compared {
        still_fails: !cures,
        tokens: [cell.usage.tokens_a_trial().round(), draft.tokens_a_trial],
        ..Compared::of_tallies(
            cell,
            [cell.tally(), draft.tally],
            if cures {
                Movement::Better
            } else {
                Movement::Same
            },
        )
    };
    let others = draft.other_cases.iter().map(
        |OtherCase {
             case,
             before,
             after,
             is_broken,
         }| Compared {
            case: case.clone(),
            still_fails: *is_broken,
            ..Compared::of_tallies(
                cell,
                [*before, *after],
                if *is_broken {
                    Movement::Worse
                } else {
                    Movement::Same
                },
            )
        },
    );
    let cells: Vec<_> = std::iter::once(own)
        .chain(others)
        .filter(|cell| cell.after.trials > 0)
        .collect();
    let Some(same) = candidates
        .iter_mut()
        .find(|other| to_json(&other.patch) == to_json(&draft.patch))
    else {
        candidates.push(Measured {
            name: String::new(),
            purpose: draft.purpose.clone(),
            outcome: draft.outcome,
            message: draft.message.clone(),
            review: draft.review.clone(),
            loses: draft.loses.clone(),
            cells,
            patch: draft.patch.clone(),
            file: None,
        });
        return;
    };
    if draft.outcome == PatchOutcome::Breaks || same.outcome == PatchOutcome::NoHelp {
        same.outcome = draft.outcome;
    }
    for new in cells {
        let is_the_same = |old: &Compared| {
            (&old.case, &old.host, &old.model) == (&new.case, &new.host, &new.model)
        };
        match same.cells.iter_mut().find(|old| is_the_same(old)) {
            Some(old) if old.change == Movement::Same => *old = new,
            Some(_) => {}
            None => same.cells.push(new),
        }
    }
}

/// Those that will be saved get the plainest names.
fn give_names(candidates: &mut [Measured], existing: &[Patch]) {
    candidates.sort_by_key(|candidate| candidate.outcome != PatchOutcome::Helps);
    let mut taken: Vec<_> = existing
        .iter()
        .map(|patch| patch.name.to_lowercase())
        .collect();
    for candidate in candidates {
        let wanted = &candidate.patch.name;
        let numbered = (2..=taken.len() + 2).map(|number| format!("{wanted}-{number}"));
        let mut names = std::iter::once(wanted.clone()).chain(numbered);
        candidate.name = names.find(|name| !taken.contains(name)).unwrap_or_default();
        taken.push(candidate.name.clone());
    }
}
