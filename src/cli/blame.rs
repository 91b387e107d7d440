use std::path::Path;

use super::Exit;
use super::fail_on::FailOn;
use super::output::{Output, complain};
use super::trials::{Trials, flag};
use crate::error::Result;
use crate::experiments::blame::blame;
use crate::experiments::suggest::Suggester;
use crate::report::terminal::grid;
use crate::store::Command;

#[derive(clap::Args)]
pub struct Args {
    /// Explain each failure by how its host differs from this one
    #[arg(long, value_name = "HOST")]
    against: Option<String>,
    /// Try candidate patches, to confirm a suspected definition
    #[arg(long)]
    suggest: bool,
    /// With --suggest, also try patches that this model writes
    #[arg(long, value_name = "MODEL", requires = "suggest", conflicts_with = "replay")]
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
    let Args { against, suggest, writer, fail_on, output, trials } = args;
    let (project, mut request) = (super::load(dir)?, trials.request());
    let mut own_flags = flag("--against", &against);
    own_flags.extend(suggest.then(|| "--suggest".into()));
    request.flags.extend(own_flags.clone());
    own_flags.extend(flag("--writer", &writer));
    super::suggest::check_writer(&project, writer.as_deref())?;
    request.selection.against = against;
    let results = trials.conduct(&project, &request, Command::Blame, &output, async |lab, plan| {
        let mut grid = blame(lab, &plan.planned_cells, &plan.alternatives).await;
        if suggest {
            let suggester = Suggester {
                lab,
                project: &project,
                planned_cells: &plan.planned_cells,
                writer: writer.as_deref(),
            };
            let found = suggester.confirm(&mut grid).await;
            found
                .notes
                .iter()
                .chain(&found.error)
                .for_each(|note| complain(&format!("note: {note}")));
        }
        Ok(grid)
    });
    let Some(results) = results.await? else { return Ok(Exit::Done) };
    output.print(&results, |results| grid::blame(results, &trials.next(dir), &own_flags))?;
    let mut blames = results.found.cells.iter().filter_map(|cell| cell.blame.as_ref());
    let found = blames.any(|blame| fail_on.iter().any(|wanted| wanted.matches(blame)));
    Ok(Exit::of(found, results.unfinished()))
}
