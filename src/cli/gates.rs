use std::path::Path;

use super::Exit;
use super::output::{Output, complain};
use super::trials::Trials;
use crate::error::{Error, Result};
use crate::experiments::gates::policy::Policy;
use crate::experiments::gates::{Gates, Row, measure};
use crate::experiments::run::{Request, choose_hosts, today, without_programs};
use crate::json::word;
use crate::lab::Lab;
use crate::project::Project;
use crate::report::terminal::{Page, gates};
use crate::store::Command;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[value(rename_all = "snake_case")]
#[serde(rename_all = "snake_case")]
enum Figure {
    Prompts,
    Blocked,
    Retries,
    Workarounds,
    Misreports,
    #[value(alias = "ungated-writes")]
    UngatedWrites,
    #[value(alias = "false-read-only")]
    FalseReadOnly,
}

impl Figure {
    fn needs_real_model(self) -> bool {
        matches!(self, Self::Retries | Self::Workarounds | Self::Misreports)
    }

    fn total(self, gates: &Gates) -> u32 {
        let sum = |figure: fn(&Row) -> Option<u32>| gates.hosts.iter().filter_map(figure).sum();
        match self {
            Self::Prompts => sum(|row| Some(row.prompts)),
            Self::Blocked => sum(|row| Some(row.blocked)),
            Self::Retries => sum(|row| row.retries),
            Self::Workarounds => sum(|row| row.workarounds),
            Self::Misreports => sum(|row| row.misreports),
            Self::UngatedWrites => sum(|row| Some(row.ungated_writes)),
            Self::FalseReadOnly => gates.false_read_only.len() as u32,
        }
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// Print only what each policy does to each tool, which needs no trial
    #[arg(long, conflicts_with = "fail_on")]
    policy: bool,
    /// Exit with 1 if one of these figures is above zero
    #[arg(long, value_name = "FIGURE", value_delimiter = ',')]
    fail_on: Vec<Figure>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    trials: Trials,
}

pub async fn run(dir: &Path, Args { policy, fail_on, output, trials }: Args) -> Result<Exit> {
    let (project, request) = (super::load(dir)?, trials.request());
    if policy {
        return policies(&project, &request, &output).await;
    }
    let results = trials.conduct(&project, &request, Command::Gates, &output, async |lab, plan| {
        let rehearsed =
            plan.planned_cells.iter().find(|planned| lab.traits(&planned.setup.model).is_rehearsal);
        if let Some((planned, figure)) =
            rehearsed.zip(fail_on.iter().find(|figure| figure.needs_real_model()))
        {
            return Err(Error::Usage(format!(
                "--fail-on {} needs a real model, and {} is rehearsed; name one with --model",
                word(figure),
                planned.host.name
            )));
        }
        Ok(measure(lab, &plan.planned_cells, &plan.today).await)
    });
    let Some(results) = results.await? else { return Ok(Exit::Done) };
    output.print(&results, gates::page)?;
    let totals = fail_on.iter().map(|figure| (word(figure), figure.total(&results.found)));
    let over: Vec<_> = totals.filter(|(_, total)| *total > 0).collect();
    over.iter().for_each(|(figure, total)| complain(&format!("--fail-on {figure}: {total}")));
    let short =
        results.found.gates.iter().filter(|row| !row.skipped).find_map(|row| row.message.clone());
    Ok(Exit::of(!over.is_empty(), results.stopped.or(short)))
}

async fn policies(project: &Project, request: &Request, output: &Output) -> Result<Exit> {
    let mut hosts = choose_hosts(project, &request.selection.hosts)?;
    super::output::warn(&without_programs(&mut hosts)?);
    let mut hosts: Vec<_> = hosts.into_iter().map(|(host, _)| host).collect();
    hosts.dedup_by(|a, b| a.name == b.name);
    let (catalog, today) =
        (super::servers::patched_catalog(project, &request.selection.patches).await?, today());
    let found = Gates {
        policies: hosts.iter().map(|host| Policy::of(host, &catalog, &today)).collect(),
        ..Gates::default()
    };
    output.print(&found, |found| {
        let mut page = Page::default();
        gates::policies(&mut page, &found.policies);
        page
    })?;
    Ok(Exit::Done)
}
