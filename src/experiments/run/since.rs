//! What `blame --since` needs of a stored run.

use std::collections::HashMap;

use serde_json::json;

use super::RunResults;
use crate::error::Result;
use crate::experiments::blame::Earlier;
use crate::experiments::cell::{Grid, Status};
use crate::project::{Case, Project};
use crate::store::{Command, SavedRun};

/// The cells that passed in the run `name`, by case, host and model.
pub fn passing_cells(
    project: &Project,
    name: &str,
) -> Result<HashMap<(String, String, String), Earlier>> {
    let stored = SavedRun::find(&project.dir, Some(name), Command::Blame.family())?;
    let run = if name == "last" || name.parse::<i64>().is_ok() {
        format!("run {}", stored.id)
    } else {
        name.into()
    };
    let asks = |case: &Case| json!([case.ask, case.calls, case.never, case.answer, case.state]);
    let then: HashMap<_, _> = stored
        .header
        .cases
        .iter()
        .map(|case| (&case.id, asks(case)))
        .collect();
    // A case that has changed did not pass then: another did.
    let now: HashMap<_, _> = project
        .cases
        .iter()
        .map(|case| (&case.id, asks(case)))
        .collect();
    let mut cells = HashMap::new();
    for cell in stored.results::<RunResults<Grid>>()?.found.cells {
        if cell.status != Status::Pass || then.get(&cell.case) != now.get(&cell.case) {
            continue;
        }
        let trial = cell
            .examples
            .passing
            .map(|id| stored.trial(id))
            .transpose()?
            .flatten();
        let earlier = Earlier {
            run: run.clone(),
            tally: cell.tally(),
            definitions: trial
                .as_ref()
                .map_or(&stored.header.catalog, |trial| &trial.prepared.view.catalog)
                .clone(),
            trial: trial.map(|trial| (trial.prepared.setup, trial.trace)),
        };
        cells.insert((cell.case, cell.host, cell.model), earlier);
    }
    Ok(cells)
}
