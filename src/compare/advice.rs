//! What to do about a change, from how the cells moved.

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::definitions::Redefinition;
use super::{Compared, Movement};
use crate::cell::decide;
use crate::grade::Clue;
use crate::lab::{Lab, Subject};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Advice {
    Keep,
    Revert,
    Stop,
    MoreTrials,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Comparison {
    pub cells: Vec<Compared>,
    pub advice: Advice,
    /// For `more-trials`, the `--trials` to ask for.
    pub trials_needed: Option<u32>,
    pub definitions: Vec<Redefinition>,
}

/// `cells` are those of `subjects`, whose setups are the ones after the change.
pub async fn conclude(
    lab: &impl Lab,
    subjects: &[Subject],
    cells: Vec<Compared>,
    definitions: Vec<Redefinition>,
) -> Comparison {
    let any = |change| cells.iter().any(|cell| cell.change == change);
    let (advice, trials_needed) = if any(Movement::Worse) {
        (Advice::Revert, None)
    } else if cells.iter().any(|cell| cell.unfinished) {
        (Advice::MoreTrials, subjects.iter().map(|subject| subject.first_batch).max())
    } else if any(Movement::Better) {
        (Advice::Keep, None)
    } else {
        let unclear = subjects.iter().zip(&cells).filter(|(_, cell)| cell.trials_needed.is_some());
        let open = unclear.map(async |(subject, cell)| {
            let elsewhere = cell.still_fails
                && !subject.bar().met_by(cell.before)
                && belongs_elsewhere(lab, subject).await;
            cell.trials_needed.filter(|_| !elsewhere)
        });
        let needed = join_all(open).await.into_iter().flatten().max();
        (if needed.is_some() { Advice::MoreTrials } else { Advice::Stop }, needed)
    };
    Comparison { cells, advice, trials_needed, definitions }
}

/// No definition could mend this cell: it passes on the reference, or the server or the case is wrong.
async fn belongs_elsewhere(lab: &impl Lab, subject: &Subject) -> bool {
    let plain =
        decide(lab, &Subject { setup: subject.setup.keeping(|_| false), ..subject.clone() }).await;
    match plain.passes {
        Some(true) => !subject.setup.settings.is_empty(),
        _ => matches!(plain.sample.clue(), Some((Clue::Server | Clue::OtherRoute, _))),
    }
}
