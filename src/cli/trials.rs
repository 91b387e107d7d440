//! The flags and the steps that every command which runs trials shares.

use std::time::Duration;

use clap::value_parser;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::output::Output;
use crate::error::Result;
use crate::lab::{Budget, Interrupt, LiveLab, Mode};
use crate::mcp::Catalog;
use crate::project::{Patch, Project};
use crate::report::terminal::grid;
use crate::server::Servers;
use crate::session::{Plan, Request, Results, Selection, Session, Shard, list_tools, secrets_of};
use crate::store::Command;

#[derive(clap::Args)]
#[command(next_help_heading = "What to run")]
pub struct Trials {
    /// Only these cases (a glob; repeatable)
    #[arg(long = "case", value_name = "GLOB")]
    cases: Vec<String>,
    /// Only these hosts (a glob, preset:NAME or HOST@MODEL; repeatable)
    #[arg(long = "host", value_name = "GLOB")]
    hosts: Vec<String>,
    /// Run each host with this model instead of its own (a name, or API:NAME; repeatable)
    #[arg(long = "model", value_name = "MODEL")]
    models: Vec<String>,
    /// Apply this patch from patches/ (repeatable)
    #[arg(long = "patch", value_name = "NAME")]
    patches: Vec<String>,
    /// Run one part of the cells, such as 1/4
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Makes the sampling repeatable, where the API takes a seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    pub spending: Spending,
    /// Keep the last run's finished trials, and run the rest
    #[arg(long, group = "earlier")]
    resume: bool,
    /// Grade the last run's trials again, contacting neither model nor server
    #[arg(long, group = "earlier")]
    replay: bool,
    /// The run to resume or replay: its number, or an exported file
    #[arg(long, requires = "earlier", value_name = "RUN")]
    run: Option<String>,
    /// Estimate the spend, and ask no model
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What to spend")]
pub struct Spending {
    /// The first batch of each cell [default: the project's, or 5]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    trials: Option<u32>,
    /// Trials at once [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=512))]
    jobs: Option<u16>,
    /// Start no more than this many trials
    #[arg(long, value_name = "N")]
    max_trials: Option<u64>,
    /// Start no trial once this many tokens are spent
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Start no trial once this much money is spent
    #[arg(long, value_name = "AMOUNT", value_parser = amount)]
    max_cost: Option<f64>,
}

fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
        .ok_or("write it like 2.50")
}

impl Spending {
    pub fn request(&self, selection: Selection) -> Request {
        Request {
            selection: Selection { trials: self.trials, ..selection },
            jobs: self.jobs.map(usize::from),
            budget: Budget {
                trials: self.max_trials,
                tokens: self.max_tokens,
                cost: self.max_cost,
            },
            ..Request::default()
        }
    }
}

impl Trials {
    pub fn request(&self) -> Request {
        let (cases, hosts, models, patches) =
            (self.cases.clone(), self.hosts.clone(), self.models.clone(), self.patches.clone());
        let selection =
            Selection { cases, hosts, models, patches, shard: self.shard, ..Selection::default() };
        let mode = match (self.resume, self.replay) {
            (true, _) => Mode::Resume,
            (_, true) => Mode::Replay,
            _ => Mode::Fresh,
        };
        let numbers = [("--trials", self.spending.trials.map(u64::from)), ("--seed", self.seed)];
        let numbers =
            numbers.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?.to_string()]));
        let flags = self
            .patches
            .iter()
            .map(|patch| ["--patch".into(), patch.clone()])
            .chain(numbers)
            .flatten()
            .collect();
        Request {
            mode,
            from: self.run.clone(),
            seed: self.seed,
            flags,
            ..self.spending.request(selection)
        }
    }

    /// Conducts the experiment, or for `--dry-run` prints an estimate and gives nothing.
    pub async fn conduct<T: Serialize>(
        &self,
        (project, request, command): (&Project, &Request, Command),
        output: &Output,
        experiment: impl AsyncFnOnce(&LiveLab, &Plan) -> Result<T>,
    ) -> Result<Option<Results<T>>> {
        let session = open(project, request, command).await?;
        if self.dry_run {
            session.close().await;
            return output.print(&session.estimate(), grid::estimate).map(|()| None);
        }
        session.conduct(progress(), experiment).await.map(Some)
    }
}

/// Opens a session that Ctrl-C stops cleanly, and prints its warnings.
pub async fn open<'a>(
    project: &'a Project,
    request: &'a Request,
    command: Command,
) -> Result<Session<'a>> {
    listen_for_signals(&request.interrupt);
    let session = Session::open(project, request, command).await?;
    super::output::warn(&session.warnings);
    Ok(session)
}

/// Starts the servers, lists their tools and stops them again. Also gives warnings.
pub async fn catalog(project: &Project) -> Result<(Catalog, Vec<String>)> {
    let interrupt = Interrupt::default();
    listen_for_signals(&interrupt);
    let servers = Servers::new(&project.config, &project.dir, &secrets_of(project));
    let listed = list_tools(&servers, &interrupt).await;
    // Nothing was written, so there is no reset to fail.
    let _ = servers.close().await;
    listed
}

/// The tools with these patches applied, after the project's warnings have been printed.
pub async fn patched_catalog(
    project: &Project,
    patches: &[String],
) -> Result<std::sync::Arc<Catalog>> {
    let patches = patches.iter().map(|name| project.patch(name)).collect::<Result<Vec<_>>>()?;
    let (catalog, noise) = catalog(project).await?;
    super::output::warn(
        &[noise, project.check_against(&catalog, &crate::session::today())?].concat(),
    );
    Ok(Patch::apply_all(patches, catalog).into())
}

/// Drawn on stderr, and only if that is a terminal. Its length grows as a search asks for more.
pub fn progress() -> ProgressBar {
    let style = ProgressStyle::with_template(
        "{spinner} {bar:30} {human_pos}/{human_len} trials, {elapsed}",
    );
    let bar =
        ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}

#[cfg(unix)]
fn listen_for_signals(interrupt: &Interrupt) {
    use tokio::signal::unix::{SignalKind, signal};
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        if let (Ok(mut signal), interrupt) = (signal(kind), interrupt.clone()) {
            tokio::spawn(async move { signal.recv().await.map(|()| interrupt.raise()) });
        }
    }
    // With a listener, a limit on file size is a write error that can be reported.
    drop(signal(SignalKind::from_raw(libc::SIGXFSZ)));
}

#[cfg(not(unix))]
fn listen_for_signals(interrupt: &Interrupt) {
    let interrupt = interrupt.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| interrupt.raise()) });
}
