use std::io::Write;
use std::path::Path;

use super::Exit;
use super::output::Output;
use super::trials::Trials;
use crate::error::{Error, Outage, Result};
use crate::experiments::suggest::{Measured, suggest};
use crate::experiments::verdict::PatchOutcome;
use crate::model::Endpoint;
use crate::project::Project;
use crate::project::secrets::Secrets;
use crate::report::terminal::suggest::page;
use crate::store::Command;

#[derive(clap::Args)]
pub struct Args {
    /// The model that writes patches from the failing traces [default: each cell's own]
    #[arg(long, value_name = "MODEL", conflicts_with = "replay")]
    writer: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    trials: Trials,
}

pub fn check_writer(project: &Project, writer: Option<&str>) -> Result<()> {
    writer.into_iter().try_for_each(|name| {
        Endpoint::new(name, &project.model(name)?, &Secrets::default())
            .map(drop)
            .map_err(Error::from)
    })
}

pub async fn run(
    dir: &Path,
    Args {
        writer,
        output,
        trials,
    }: Args,
) -> Result<Exit> {
    let mut project = super::load(dir)?;
    let mut request = trials.request();
    request.selection.writer.clone_from(&writer);
    check_writer(&project, writer.as_deref())?;
    project.cases.retain(|case| !case.holdout);
    let results = trials.conduct(
        &project,
        &request,
        Command::Suggest,
        &output,
        async |lab, plan| {
            let mut found = suggest(lab, &plan.planned_cells, &plan.alternatives).await;
            for candidate in found
                .candidates
                .iter_mut()
                .filter(|candidate| candidate.outcome == PatchOutcome::Helps)
            {
                match write(dir, candidate) {
                    Ok(file) => candidate.file = Some(file),
                    Err(why) => found.error = Some(why.0),
                }
            }
            Ok(found)
        },
    );
    let Some(results) = results.await? else {
        return Ok(Exit::Done);
    };
    output.print(&results, |results| {
        page(results, writer.is_some(), &trials.next(dir))
    })?;
    let short = results
        .found
        .candidates
        .iter()
        .find(|candidate| candidate.outcome == PatchOutcome::Unmeasured);
    let short = short.and_then(|candidate| candidate.message.clone());
    Ok(Exit::of(
        false,
        results.stopped.or(results.found.error).or(short),
    ))
}

fn write(dir: &Path, candidate: &Measured) -> Result<String, Outage> {
    let file = format!("patches/{}.toml", candidate.name);
    let text = candidate.to_toml()?;
    std::fs::create_dir_all(dir.join("patches"))
        .and_then(|()| std::fs::File::create_new(dir.join(&file))?.write_all(text.as_bytes()))
        .map_err(|why| format!("cannot write {file}: {why}"))?;
    Ok(file)
}
