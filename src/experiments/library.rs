//! The library's front door.

use std::path::PathBuf;

use indicatif::ProgressBar;

use crate::error::{Error, Result};
use crate::experiments::blame::blame;
use crate::experiments::cell::{Cell, Grid};
use crate::experiments::run::{Request, Run};
use crate::project::Project;
use crate::store::Command;

/// A run of a project's cases, as `hostsim run` and `hostsim blame` make it.
///
/// It blocks until it is done, and is safe to call from an async test. The run is stored in the
/// project's `.hostsim/`, where `hostsim show` finds it.
#[derive(Clone)]
#[must_use]
pub struct Experiment {
    dir: PathBuf,
    request: Request,
}

impl Experiment {
    /// Every case on every host of the project in `dir`.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            request: Request::default(),
        }
    }

    /// Only the cases that match this glob or an earlier one.
    pub fn case(mut self, glob: &str) -> Self {
        self.request.selection.cases.push(glob.into());
        self
    }

    /// Only the hosts that match this glob or an earlier one. `preset:NAME` needs no file.
    pub fn host(mut self, glob: &str) -> Self {
        self.request.selection.hosts.push(glob.into());
        self
    }

    /// Runs each host with this model, and with any earlier one, instead of its own.
    pub fn model(mut self, name: &str) -> Self {
        self.request.selection.models.push(name.into());
        self
    }

    /// Decides which cells pass.
    ///
    /// # Errors
    ///
    /// If the project is invalid or the run cannot be carried out. A failing case is no error.
    pub fn run(&self) -> Result<Vec<Cell>> {
        self.conduct(Command::Run)
    }

    /// Decides which cells pass, and who is to blame for each that does not.
    ///
    /// # Errors
    ///
    /// The same as [`Self::run`].
    pub fn blame(&self) -> Result<Vec<Cell>> {
        self.conduct(Command::Blame)
    }

    fn conduct(&self, command: Command) -> Result<Vec<Cell>> {
        let work = async || {
            let project = Project::load(&self.dir)?;
            let run = Run::open(&project, &self.request, command).await?;
            let results = run.conduct(ProgressBar::hidden(), async |lab, plan| {
                Ok(match command {
                    Command::Blame => blame(lab, &plan.planned_cells, &plan.alternatives).await,
                    _ => Grid::decide(lab, &plan.planned_cells).await,
                })
            });
            let results = results.await?;
            results
                .unfinished()
                .map_or(Ok(results.found.cells), |why| Err(Error::Unfinished(why)))
        };
        // A thread of its own, since a runtime cannot start inside another.
        let outcome = std::thread::scope(|scope| scope.spawn(|| block_on(work())).join());
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// One thread is enough, as trials spend their time waiting.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let runtime = runtime.map_err(|why| Error::Unfinished(format!("cannot start: {why}")))?;
    let outcome = runtime.block_on(Box::pin(work));
    // A read of stdin may still be blocking a thread.
    runtime.shutdown_background();
    outcome
}
