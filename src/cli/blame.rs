use std::path::Path;

use super::Exit;
use super::fail_on::FailOn;
use super::output::{self, Output};
use super::trials::{Trials, flag};
use crate::error::{Error, Result};
use crate::experiments::blame::blame;
use crate::experiments::cell::{Cell, Grid};
use crate::experiments::regression;
use crate::experiments::run::{Plan, Selection};
use crate::experiments::sources::Sources;
use crate::lab::Lab;
use crate::project::Project;
use crate::report::Runs;
use crate::report::terminal::grid;
use crate::store::Command;
use crate::text::{some_of, unique};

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
    /// Also try a patch that this model writes
    #[arg(long, value_name = "MODEL", conflicts_with = "replay")]
    writer: Option<String>,
    /// Exit with 1 if a cell gets one of these verdicts. Under a rehearsal it must be confirmed
    #[arg(long, value_name = "VERDICT", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    trials: Trials,
}

pub async fn run(dir: &Path, args: Args) -> Result<Exit> {
    let Args {
        against,
        since,
        no_edits,
        writer,
        fail_on,
        output,
        trials,
    } = args;
    let fails_on_new = fail_on.contains(&FailOn::New);
    if fails_on_new && since.is_none() {
        let why = "--fail-on new needs a run to compare with; add --since RUN";
        return Err(Error::Usage(why.into()));
    }
    let project = super::load(dir)?;
    super::suggest::check_writer(&project, writer.as_deref())?;
    let earlier = since
        .clone()
        .map(|name| Runs::open(dir, &[name]))
        .transpose()?;
    let earlier = earlier.as_ref().map(Runs::cells);

    let mut own_flags = [flag("--against", &against), flag("--since", &since)].concat();
    if no_edits {
        own_flags.push("--no-edits".into());
    }
    let mut request = trials.request();
    request.flags.extend(own_flags.clone());
    own_flags.extend(flag("--writer", &writer));
    request.selection = Selection {
        against,
        since,
        no_edits,
        writer,
        ..request.selection
    };

    let results = trials.conduct(&project, &request, Command::Blame, &output, async |lab, plan| {
        let is_comparable = regression::is_comparable(&plan.planned_cells, earlier.unwrap_or(&[]));
        if fails_on_new && !is_comparable {
            let why = "the run of --since has none of these hosts with these models, so nothing \
                       could be new; choose the hosts and models that it ran";
            return Err(Error::Usage(why.into()));
        }
        let grid = match &plan.searched_before {
            Some(before) => Grid::decide(lab, &plan.planned_cells).await.with_verdicts_of(before),
            None => blame(lab, &plan.planned_cells, &plan.alternatives).await,
        };
        Ok(completed(grid, &project, lab, plan, earlier))
    });
    let Some(results) = results.await? else {
        return Ok(Exit::Done);
    };
    output.print(&results, |results| {
        grid::blame(results, &trials.next(dir), &own_flags)
    })?;
    Ok(Exit::of(
        is_a_finding(&results.found.cells, &fail_on),
        results.unfinished(),
    ))
}

/// Adds what is stored with the verdicts: their lines in the code, and which cells are new.
pub fn completed(
    mut grid: Grid,
    project: &Project,
    lab: &impl Lab,
    plan: &Plan,
    earlier: Option<&[Cell]>,
) -> Grid {
    let mut sources = Sources::new(project, lab.catalog());
    sources.fill_in(&mut grid);
    output::warn(&sources.warnings);
    if let Some(earlier) = earlier {
        regression::mark(&mut grid, plan, earlier);
    }
    grid
}

/// Also says on stderr which cases decided it, since the table does not.
fn is_a_finding(cells: &[Cell], fail_on: &[FailOn]) -> bool {
    let cases_where = |test: fn(FailOn, &Cell) -> bool| {
        let found = cells
            .iter()
            .filter(|cell| fail_on.iter().any(|&kind| test(kind, cell)));
        unique(found.map(|cell| &cell.case))
    };
    let matched = cases_where(FailOn::matches);
    let named = cases_where(FailOn::names);
    if !matched.is_empty() {
        output::complain(&format!("--fail-on matches {}", some_of(&matched, 5)));
    } else if !named.is_empty() {
        output::complain(&format!(
            "note: --fail-on passes over {}, which the rehearsal could not confirm; \
             name a real model with --model to settle it",
            some_of(&named, 5)
        ));
    }
    !matched.is_empty()
}
