use std::path::Path;

use futures::future::join_all;

use super::Exit;
use super::output::Output;
use super::trials::Trials;
use crate::error::{Error, Result};
use crate::experiments::cell::{Cell, Grid};
use crate::experiments::compare::{self, Advice, Compared, alpha};
use crate::host::Setup;
use crate::lab::{Lab, PlannedCell};
use crate::project::Patch;
use crate::report::Runs;
use crate::report::terminal::compare::page;
use crate::store::Command;

const NO_SHARED_CELL: &str =
    "that run has none of these cells; choose the cases, hosts and models that it ran";

#[derive(clap::Args)]
pub struct Args {
    /// Compare with this stored run: its number, `last`, or an exported file. Without it, --patch names the change
    #[arg(long, value_name = "RUN")]
    against: Option<String>,
    /// Print the whole diff of the definitions, however long
    #[arg(long)]
    diff: bool,
    /// Also exit with 1 on a breaking change that no case notices
    #[arg(long, value_name = "WHAT", value_parser = ["breaking"])]
    fail_on: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    trials: Trials,
}

pub async fn run(dir: &Path, args: Args) -> Result<Exit> {
    let Args {
        against,
        diff,
        fail_on,
        output,
        trials,
    } = args;
    let project = super::load(dir)?;
    let request = trials.request();
    if against.is_none() && request.selection.patches.is_empty() {
        return Err(Error::Usage(
            "compare needs a change to measure: --patch NAME, or --against RUN".into(),
        ));
    }
    let stored = against.map(|name| Runs::open(dir, &[name])).transpose()?;
    let patches = request
        .selection
        .patches
        .iter()
        .map(|name| project.patch(name))
        .collect::<Result<Vec<_>>>()?;
    let results = trials.conduct(
        &project,
        &request,
        Command::Compare,
        &output,
        async |lab, plan| {
            let planned_cells = &plan.planned_cells;
            let alpha = alpha(plan.planned_cells.len());
            let earlier = |planned| earlier(&stored.as_ref()?.results.found, planned);
            if stored.is_some()
                && !planned_cells.is_empty()
                && planned_cells
                    .iter()
                    .all(|planned| earlier(planned).is_none())
            {
                return Err(Error::Usage(NO_SHARED_CELL.into()));
            }
            let cells = planned_cells.iter().map(async |planned| {
                if stored.is_some() {
                    compare::against(lab, planned, earlier(planned), alpha).await
                } else {
                    let before = Setup {
                        patches: Vec::new(),
                        ..planned.setup.clone()
                    };
                    compare::paired(lab, planned, [&before, &planned.setup], alpha).await
                }
            });
            let before = stored
                .as_ref()
                .map_or(lab.catalog(), |runs| &runs.header().catalog);
            let after = Patch::apply_all(patches.iter().copied(), lab.catalog().as_ref().clone());
            Ok(
                compare::conclude(lab, planned_cells, join_all(cells).await, [before, &after])
                    .await,
            )
        },
    );
    let Some(results) = results.await? else {
        return Ok(Exit::Done);
    };
    output.print(&results, |results| page(results, diff, &trials.next(dir)))?;
    let breaks = fail_on.is_some() && !results.found.breaking.is_empty();
    let unfinished = results
        .stopped
        .or_else(|| why_unfinished(&results.found.cells));
    Ok(Exit::of(
        breaks || results.found.advice == Advice::Revert,
        unfinished,
    ))
}

fn why_unfinished(cells: &[Compared]) -> Option<String> {
    if let Some(cut_short) = cells.iter().find(|cell| cell.unfinished) {
        return cut_short.message.clone();
    }
    let reasons: Vec<_> = cells
        .iter()
        .map(|cell| cell.message.as_ref())
        .collect::<Option<_>>()?;
    Some(format!(
        "nothing was tested, since no cell could be measured: {}",
        reasons.first()?
    ))
}

fn earlier<'a>(grid: &'a Grid, planned: &PlannedCell) -> Option<&'a Cell> {
    grid.cells.iter().find(|cell| {
        cell.case == planned.case.id
            && cell.host == planned.host.name
            && cell.model == planned.setup.model
    })
}
