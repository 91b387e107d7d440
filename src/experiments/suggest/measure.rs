//! Measuring a candidate as `compare` would.

use futures::future::join_all;
use serde::Serialize;

use super::{Candidate, Suggester};
use crate::error::Outage;
use crate::experiments::compare::{Compared, Movement, alpha, paired};
use crate::experiments::repairs::Repair;
use crate::host::Change;
use crate::project::Patch;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PatchOutcome {
    Helps,
    NoHelp,
    Breaks,
    Refused,
    Unmeasured,
}

#[derive(Serialize)]
pub struct Measured {
    pub name: String,
    pub purpose: String,
    pub outcome: PatchOutcome,
    /// Why it was refused, or could not be measured.
    pub message: Option<String>,
    pub review: Option<String>,
    pub cells: Vec<Compared>,
    pub patch: Patch,
    /// Where it was written.
    pub file: Option<String>,
}

impl Suggester<'_> {
    /// The cells that it is for go first, as most candidates end there.
    pub(super) async fn measure(&self, candidate: Candidate) -> Measured {
        let Candidate {
            repair: Repair { patch, purpose, review, refusal }, cells: targets, ..
        } = candidate;
        let compare = async |first: bool| {
            let chosen = self
                .planned_cells
                .iter()
                .enumerate()
                .filter(|(index, _)| targets.contains(index) == first);
            join_all(chosen.map(async |(_, planned)| {
                let after = planned.setup.with([&Change::Patch(patch.name.clone())]);
                paired(self.lab, planned, [&planned.setup, &after], alpha(self.planned_cells.len()))
                    .await
            }))
            .await
        };
        let mut cells = if refusal.is_none() { compare(true).await } else { Vec::new() };
        let any = |cells: &[Compared], change| cells.iter().any(|cell| cell.change == change);
        if any(&cells, Movement::Better) && !any(&cells, Movement::Worse) {
            cells.extend(compare(false).await);
        }
        let cut_short =
            cells.iter().find(|cell| cell.unfinished).and_then(|cell| cell.message.clone());
        let outcome = match (&refusal, &cut_short) {
            (Some(_), _) => PatchOutcome::Refused,
            _ if any(&cells, Movement::Worse) => PatchOutcome::Breaks,
            (_, Some(_)) => PatchOutcome::Unmeasured,
            _ if any(&cells, Movement::Better) => PatchOutcome::Helps,
            _ => PatchOutcome::NoHelp,
        };
        Measured {
            name: patch.name.clone(),
            purpose,
            outcome,
            message: refusal.or(cut_short),
            review,
            cells,
            patch,
            file: None,
        }
    }
}

impl Measured {
    /// The patch as a small, commented file.
    pub fn to_toml(&self) -> Result<String, Outage> {
        let moved = self.cells.iter().filter(|cell| cell.change == Movement::Better);
        let rehearsed =
            if self.cells.iter().any(|cell| cell.rehearsed) { " (rehearsed)" } else { "" };
        let evidence = moved.map(|cell| {
            format!(
                "{} on {}: {} before, {} after{rehearsed}.",
                cell.case, cell.host, cell.before, cell.after
            )
        });
        let review = self.review.iter().map(|review| format!("REVIEW: {review}."));
        let comments = [format!("This would {}.", self.purpose)]
            .into_iter()
            .chain(evidence.take(5))
            .chain(review);
        let lines = comments.flat_map(|text| {
            textwrap::wrap(&crate::text::printable(&text), 98)
                .into_iter()
                .map(|line| format!("# {line}\n"))
                .collect::<Vec<_>>()
        });
        Ok(lines.collect::<String>() + &self.patch.to_toml()?)
    }
}
