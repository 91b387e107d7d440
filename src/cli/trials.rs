//! The flags and the steps that every command which runs trials shares.

mod limits;

use std::path::Path;

use clap::value_parser;
use serde::Serialize;

use super::output::Output;
use super::progress::progress;
use crate::error::Result;
use crate::experiments::run::{Plan, Request, Run, RunResults, Selection, Shard};
use crate::lab::{Budget, LiveLab, Mode};
use crate::project::{Amount, Project};
use crate::report::terminal::Next;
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
    /// Take enough trials to catch a cell that passes at this rate, such as 0.7
    #[arg(long, value_name = "RATE", value_parser = rate)]
    detect: Option<f64>,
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
    /// Start no trial once this many tokens are spent [default: 10 million, of a model with no price]
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Start no trial once this much money is spent [default: 20]
    #[arg(long, value_name = "AMOUNT", value_parser = amount)]
    max_cost: Option<f64>,
}

fn amount(text: &str) -> Result<f64, &'static str> {
    Amount::try_from(text.parse().unwrap_or(f64::NAN)).map(|amount| amount.0)
}

fn rate(text: &str) -> Result<f64, &'static str> {
    crate::checked::Share::try_from(text.parse().unwrap_or(f64::NAN)).map(|share| share.0)
}

/// The words that give a flag each of these values.
pub fn flag(name: &str, values: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    values
        .into_iter()
        .flat_map(|value| [name.to_owned(), value.to_string()])
        .collect()
}

impl Spending {
    pub fn request(&self, selection: Selection) -> Request {
        Request {
            selection: Selection {
                trials: self.trials,
                ..selection
            },
            jobs: self.jobs.map(usize::from),
            budget: Budget {
                trials: self.max_trials,
                tokens: self.max_tokens,
                cost: self.max_cost,
            },
            confirm: limits::confirm_at_terminal(),
            resume_words: limits::resume_words(),
            ..Request::default()
        }
    }
}

impl Trials {
    pub fn request(&self) -> Request {
        let cases = self.cases.clone();
        let hosts = self.hosts.clone();
        let models = self.models.clone();
        let patches = self.patches.clone();
        let selection = Selection {
            cases,
            hosts,
            models,
            patches,
            shard: self.shard,
            detect: self.detect,
            ..Selection::default()
        };
        let mode = match (self.resume, self.replay) {
            (true, _) => Mode::Resume,
            (_, true) => Mode::Replay,
            _ => Mode::Fresh,
        };

        let mut request = Request {
            mode,
            from: self.run.clone(),
            seed: self.seed,
            flags: self.stored_flags(),
            ..self.spending.request(selection)
        };
        // The new run will hold the trials of the named one, and its own besides.
        if let Some(at) = request.resume_words.iter().position(|word| word == "--run") {
            request.resume_words.drain(at..=at + 1);
        }
        request
    }

    /// Those that decide how a cell's trials go.
    fn stored_flags(&self) -> Vec<String> {
        [
            flag("--patch", &self.patches),
            flag("--trials", self.spending.trials),
            flag("--detect", self.detect),
            flag("--seed", self.seed),
        ]
        .concat()
    }

    /// For proposing a command that goes on from this one, within the same limits.
    pub fn next(&self, dir: &Path) -> Next {
        let Spending {
            jobs,
            max_trials,
            max_tokens,
            max_cost,
            ..
        } = self.spending;
        let mut next = Next::in_project(dir);
        next.cases = [flag("--case", &self.cases), flag("--shard", self.shard)].concat();
        next.flags = [
            flag("--host", &self.hosts),
            flag("--model", &self.models),
            self.stored_flags(),
            flag("--jobs", jobs),
            flag("--max-trials", max_trials),
            flag("--max-tokens", max_tokens),
            flag("--max-cost", max_cost),
        ]
        .concat();
        next
    }

    /// Conducts the experiment, or for `--dry-run` prints an estimate and gives nothing.
    pub async fn conduct<T: Serialize>(
        &self,
        project: &Project,
        request: &Request,
        command: Command,
        output: &Output,
        experiment: impl AsyncFnOnce(&LiveLab, &Plan) -> Result<T>,
    ) -> Result<Option<RunResults<T>>> {
        if self.detect.is_some() && matches!(command, Command::Gates | Command::Compare) {
            let why = "only run, blame and suggest take --detect; here, raise --trials";
            return Err(crate::Error::Usage(why.into()));
        }
        let run = open(project, request, command).await?;
        if self.dry_run {
            run.close().await;
            return output
                .print(&run.estimate(), limits::estimate_page)
                .map(|()| None);
        }
        let results = run.conduct(progress(), experiment).await?;
        note_old_trials(&results);
        Ok(Some(results))
    }
}

/// Opens a run that Ctrl-C stops cleanly, and prints its warnings.
pub async fn open<'a>(
    project: &'a Project,
    request: &'a Request,
    command: Command,
) -> Result<Run<'a>> {
    super::signals::listen(&request.interrupt);
    let run = Run::open(project, request, command).await?;
    super::output::warn(&run.warnings);
    Ok(run)
}

pub fn note_old_trials<T>(results: &RunResults<T>) {
    if let Some(old_trials) = &results.old_trials {
        super::output::complain(&format!("note: {old_trials}\n"));
    }
}
