use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::Exit;
use super::output::{Output, complain};
use super::trials::{Trials, flag};
use crate::error::Result;
use crate::experiments::blame::blame;
use crate::experiments::suggest::Suggester;
use crate::experiments::verdict::Verdict;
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
    #[arg(long, value_name = "VERDICT", value_delimiter = ',', value_parser = verdicts())]
    fail_on: Vec<Verdict>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    trials: Trials,
}

fn verdicts() -> impl TypedValueParser<Value = Verdict> {
    let names = PossibleValuesParser::new(["tool-definition", "host", "neither", "inconclusive"]);
    names.try_map(|name| serde_json::from_value(name.into()))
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
    let blames = results.found.cells.iter().filter_map(|cell| cell.blame.as_ref());
    // A host's fault is not excused by a definition's in the same cell.
    let mut verdicts = blames
        .flat_map(|blame| blame.causes.iter().map(|cause| cause.party).chain([blame.verdict]));
    Ok(Exit::of(verdicts.any(|verdict| fail_on.contains(&verdict)), results.unfinished()))
}
