use std::path::Path;

use super::Exit;
use super::fail_on::FailOn;
use super::output::Output;
use super::trials::{Trials, flag};
use crate::error::Result;
use crate::experiments::blame::blame;
use crate::experiments::cell::Grid;
use crate::experiments::run::Selection;
use crate::report::terminal::grid;
use crate::store::Command;

#[derive(clap::Args)]
pub struct Args {
    /// Explain each failure by how its host differs from this one
    #[arg(long, value_name = "HOST")]
    against: Option<String>,
    /// Explain each failure by what has changed since this run: a number, `last` or an exported file
    #[arg(long, value_name = "RUN")]
    since: Option<String>,
    /// Do not look inside the definitions
    #[arg(long, conflicts_with = "writer")]
    no_edits: bool,
    /// Repairs are always tried, so this changes nothing
    #[arg(long, hide = true)]
    suggest: bool,
    /// Also try a patch that this model writes
    #[arg(long, value_name = "MODEL", conflicts_with = "replay")]
    writer: Option<String>,
    /// Exit with 1 if a cell gets one of these verdicts
    #[arg(long, value_name = "VERDICT", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    trials: Trials,
}

pub async fn run(dir: &Path, args: Args) -> Result<Exit> {
    let Args { against, since, no_edits, suggest: _, writer, fail_on, output, trials } = args;
    let (project, mut request) = (super::load(dir)?, trials.request());
    let mut own_flags = flag("--against", &against);
    own_flags
        .extend(flag("--since", &since).into_iter().chain(no_edits.then(|| "--no-edits".into())));
    request.flags.extend(own_flags.clone());
    own_flags.extend(flag("--writer", &writer));
    super::suggest::check_writer(&project, writer.as_deref())?;
    request.selection = Selection { against, since, no_edits, writer, ..request.selection };
    let results = trials.conduct(&project, &request, Command::Blame, &output, async |lab, plan| {
        Ok(match &plan.searched_before {
            Some(earlier) => Grid::decide(lab, &plan.planned_cells).await.with_verdicts_of(earlier),
            None => blame(lab, &plan.planned_cells, &plan.alternatives).await,
        })
    });
    let Some(results) = results.await? else { return Ok(Exit::Done) };
    output.print(&results, |results| grid::blame(results, &trials.next(dir), &own_flags))?;
    let mut blames = results.found.cells.iter().filter_map(|cell| cell.blame.as_ref());
    let found = blames.any(|blame| fail_on.iter().any(|wanted| wanted.matches(blame)));
    Ok(Exit::of(found, results.unfinished()))
}
