use std::path::Path;

use super::Exit;
use super::output::Output;
use super::trials::Trials;
use crate::error::Result;
use crate::experiments::cell::{Grid, Status};
use crate::report::terminal::grid;
use crate::store::Command;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    trials: Trials,
}

pub async fn run(dir: &Path, Args { output, trials }: Args) -> Result<Exit> {
    let project = super::load(dir)?;
    let request = trials.request();
    let results = trials.conduct(
        &project,
        &request,
        Command::Run,
        &output,
        async |lab, plan| Ok(Grid::decide(lab, &plan.planned_cells).await),
    );
    let Some(results) = results.await? else {
        return Ok(Exit::Done);
    };
    output.print(&results, |results| grid::run(results, &trials.next(dir)))?;
    let fails = results
        .found
        .cells
        .iter()
        .any(|cell| cell.status == Status::Fail);
    Ok(Exit::of(fails, results.unfinished()))
}
