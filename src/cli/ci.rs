//! The two jobs of a repository's CI: keeping a baseline, and checking a change against it.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::Exit;
use super::output::{self, Format, Output};
use super::trials::Trials;
use crate::error::{Error, Result};
use crate::experiments::blame::blame;
use crate::experiments::cell::{Cell, Grid};
use crate::experiments::regression;
use crate::experiments::run::{Plan, Request, choose_hosts};
use crate::lab::{Lab, PlannedCell};
use crate::project::{Project, REHEARSAL};
use crate::report::alerts::alerts;
use crate::report::{Runs, github, summary};
use crate::store::{Command, SavedRun};
use crate::text::{list, unique};

/// In the project, with the models that were asked for.
const BASELINE: &str = ".hostsim/baseline/main.jsonl";
/// For a job that has no key, such as that of a pull request from a fork.
const REHEARSED_BASELINE: &str = ".hostsim/baseline/main-rehearsed.jsonl";
/// For `--dry-run`. Everything else is printed as Markdown.
const ESTIMATE: Output = Output {
    format: Format::Table,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    job: Job,
}

#[derive(clap::Subcommand)]
enum Job {
    /// On the main branch: run the cases, and keep the results in .hostsim/baseline/
    Record(Trials),
    /// On a pull request: blame what fails, and exit with 1 only for what passed in the baseline
    Check(Trials),
}

/// What a job has to say once its trials are stored.
struct Outcome {
    exit: Exit,
    /// Reasons not to take a green check for more than it is.
    cautions: Vec<String>,
}

pub async fn run(dir: &Path, Args { job }: Args) -> Result<Exit> {
    let on_github = std::env::var("GITHUB_ACTIONS").is_ok_and(|value| value == "true");
    let outcome = if on_github {
        // Warnings and errors quote servers. The error is printed here, while commands are off.
        let pause = github::Pause::new()?;
        output::print(&pause.start())?;
        let outcome = conduct(dir, &job)
            .await
            .inspect_err(|why| output::complain(&why.to_string()));
        output::print(&pause.end())?;
        outcome.map_err(without_its_text)?
    } else {
        conduct(dir, &job).await?
    };
    let Some(Outcome { exit, cautions }) = outcome else {
        return Ok(Exit::Done);
    };

    let runs = Runs::open(dir, &[])?;
    let alerts = alerts(&runs, dir);
    let page = summary::report(&runs, &alerts, &cautions)?;
    if !on_github {
        return output::print(&page).map(|()| exit);
    }
    cautions
        .iter()
        .try_for_each(|caution| output::print(&github::warning(caution)))?;
    output::print(&github::annotations(&alerts))?;
    output::print(&format!("hostsim: {}\n", summary::headline(&runs, &alerts)))?;
    if let Some(file) = std::env::var_os("GITHUB_STEP_SUMMARY") {
        append(file.into(), &github::within_summary_limit(page))?;
    }
    Ok(exit)
}

/// An error with the same exit code.
fn without_its_text(error: Error) -> Error {
    let text = "the job stopped, for the reason above".to_owned();
    match error {
        Error::Unfinished(_) => Error::Unfinished(text),
        _ => Error::Usage(text),
    }
}

fn append(file: PathBuf, text: &str) -> Result<()> {
    let opened = std::fs::File::options()
        .create(true)
        .append(true)
        .open(&file);
    opened
        .and_then(|mut opened| opened.write_all(text.as_bytes()))
        .map_err(|why| cannot_write(&file, &why))
}

fn cannot_write(file: &Path, why: &std::io::Error) -> Error {
    Error::Unfinished(format!("cannot write {}: {why}", file.display()))
}

/// Gives nothing after `--dry-run`.
async fn conduct(dir: &Path, job: &Job) -> Result<Option<Outcome>> {
    let (Job::Record(trials) | Job::Check(trials)) = job;
    let project = super::load(dir)?;
    let mut request = trials.request();
    let mut baseline = BASELINE;
    let mut cautions = Vec::new();

    let keys = key_variables(&project, &request)?;
    let is_unset = |name: &&String| std::env::var(name).unwrap_or_default().trim().is_empty();
    let unset: Vec<_> = keys.iter().filter(is_unset).collect();
    if !unset.is_empty() {
        let unset = list(unset, "or");
        cautions.push(format!(
            "There is no key in {unset}, so this run is rehearsed."
        ));
        request = rehearsed(request);
        baseline = REHEARSED_BASELINE;
    }

    let exit = match job {
        Job::Record(_) => {
            if baseline == BASELINE && !keys.is_empty() {
                record(
                    &project,
                    trials,
                    &rehearsed(request.clone()),
                    REHEARSED_BASELINE,
                )
                .await?;
            }
            record(&project, trials, &request, baseline).await?
        }
        Job::Check(_) => check(&project, trials, request, baseline, &mut cautions).await?,
    };
    Ok(exit.map(|exit| Outcome { exit, cautions }))
}

/// The variables that hold the keys of the models which the cells would run on.
fn key_variables(project: &Project, request: &Request) -> Result<Vec<String>> {
    let selection = &request.selection;
    let mut models = selection.models.clone();
    for (host, named) in choose_hosts(project, &selection.hosts)? {
        if let Some(named) = named {
            models.push(named);
        } else if selection.models.is_empty() {
            let own = host.profile.model.as_ref();
            models.push(own.unwrap_or(&project.config.defaults.model).clone());
        }
    }
    let mut variables = Vec::new();
    for model in &models {
        variables.extend(project.model(model)?.key_variables());
    }
    Ok(unique(variables))
}

fn rehearsed(mut request: Request) -> Request {
    request.selection.models = vec![REHEARSAL.into()];
    for host in &mut request.selection.hosts {
        host.truncate(host.find('@').unwrap_or(host.len()));
    }
    request
}

/// Cells that fail are no finding here: they are what the baseline is for.
async fn record(
    project: &Project,
    trials: &Trials,
    request: &Request,
    baseline: &str,
) -> Result<Option<Exit>> {
    let results = trials.conduct(
        project,
        request,
        Command::Run,
        &ESTIMATE,
        async |lab, plan| Ok(Grid::decide(lab, &plan.planned_cells).await),
    );
    let Some(results) = results.await? else {
        return Ok(None);
    };
    let unfinished = results.unfinished();
    // A cell that was cut short would not count as passing, and could then break unnoticed.
    if unfinished.is_none() {
        let mut export = Vec::new();
        SavedRun::find(&project.dir, None, &[Command::Run])?.export(&mut export, false)?;
        let file = project.dir.join(baseline);
        let folder = file.parent().unwrap_or(&project.dir);
        std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::write(&file, export))
            .map_err(|why| cannot_write(&file, &why))?;
    }
    Ok(Some(Exit::of(false, unfinished)))
}

async fn check(
    project: &Project,
    trials: &Trials,
    mut request: Request,
    baseline: &str,
    cautions: &mut Vec<String>,
) -> Result<Option<Exit>> {
    let file = project.dir.join(baseline);
    let name = file
        .strip_prefix(".")
        .unwrap_or(&file)
        .display()
        .to_string();
    request.selection.since = file.exists().then_some(name);
    let stored = request
        .selection
        .since
        .clone()
        .map(|name| Runs::open(&project.dir, &[name]));
    let stored = stored.transpose()?;

    let results = trials.conduct(
        project,
        &request,
        Command::Blame,
        &ESTIMATE,
        async |lab, plan| {
            let earlier = stored.as_ref().map(Runs::cells);
            let earlier =
                earlier.filter(|cells| regression::is_comparable(&plan.planned_cells, cells));
            if earlier.is_none() {
                cautions.push(
                "There is no baseline for these hosts and models, so nothing can count as new. \
                 The next run on the main branch records one."
                    .into(),
            );
            }
            let grid = blame_all_but_old_failures(lab, plan, earlier.unwrap_or(&[])).await;
            Ok(super::blame::completed(grid, project, lab, plan, earlier))
        },
    );
    let Some(results) = results.await? else {
        return Ok(None);
    };
    let has_regressed = results.found.cells.iter().any(Cell::has_regressed);
    Ok(Some(Exit::of(has_regressed, results.unfinished())))
}

/// Searching a known failure again would cost every pull request the same money.
async fn blame_all_but_old_failures(lab: &impl Lab, plan: &Plan, earlier: &[Cell]) -> Grid {
    let is_old = |planned: &PlannedCell| regression::failed_before(planned, earlier);
    let (old, others): (Vec<_>, Vec<_>) = plan.planned_cells.iter().cloned().partition(is_old);
    let mut old = Grid::decide(lab, &old).await.cells.into_iter();
    let mut others = blame(lab, &others, &plan.alternatives)
        .await
        .cells
        .into_iter();
    let in_order = plan.planned_cells.iter().filter_map(|planned| {
        if is_old(planned) {
            old.next()
        } else {
            others.next()
        }
    });
    Grid {
        cells: in_order.collect(),
    }
}
