use std::path::Path;

use super::Exit;
use super::output::Output;
use super::trials::Trials;
use crate::blame::blame;
use crate::cell::decide_all;
use crate::error::Result;
use crate::project::Project;
use crate::report::terminal::grid;
use crate::store::Command;
use crate::verdict::Verdict;

#[derive(clap::Args)]
pub struct Args {
    /// Explain each failure by how its host differs from this one
    #[arg(long, value_name = "HOST")]
    against: Option<String>,
    /// Exit with 1 if a cell gets one of these verdicts
    #[arg(long, value_name = "VERDICT", value_delimiter = ',')]
    fail_on: Vec<Verdict>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    trials: Trials,
}

pub async fn run(dir: &Path, Args { against, fail_on, output, trials }: Args) -> Result<Exit> {
    let (project, mut request) = (Project::load(dir)?, trials.request());
    request.flags.extend(against.iter().flat_map(|host| ["--against".into(), host.clone()]));
    request.selection.against = against;
    let results =
        trials.conduct((&project, &request, Command::Blame), &output, async |lab, plan| {
            let decided = decide_all(lab, &plan.subjects).await;
            Ok(blame(lab, &plan.subjects, decided, &plan.alternatives).await)
        });
    let Some(results) = results.await? else { return Ok(Exit::Done) };
    output.print(&results, grid::blame)?;
    let blames = results.found.cells.iter().filter_map(|cell| cell.blame.as_ref());
    // A host's fault is not excused by a definition's in the same cell.
    let mut verdicts = blames
        .flat_map(|blame| blame.causes.iter().map(|cause| cause.party).chain([blame.verdict]));
    Ok(Exit::of(verdicts.any(|verdict| fail_on.contains(&verdict)), results.unfinished()))
}
