//! One run from start to end: servers up, cells planned, an experiment conducted, all stored.

mod estimate;
mod limits;
mod plan;
mod resume;
mod since;

use std::sync::Arc;

use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};

pub use estimate::{Estimate, Role};
pub use plan::{Plan, Selection, Shard, choose_hosts};
pub use resume::OldTrials;

use crate::error::{Error, Result};
use crate::experiments::cell::{Cell, Grid, Status};
use crate::lab::{
    Budget, Confirm, EarlierRuns, Halt, Interrupt, Lab, LiveLab, Mode, Options, PlannedCell,
    Resources,
};
use crate::project::Project;
use crate::project::secrets::Secrets;
use crate::server::Servers;
use crate::store::{Command, Header, RunId, SavedRun, Scope, Store};
use crate::trial::trace::Usage;

/// The `format` of everything that `--format json` prints.
pub const JSON_FORMAT: u32 = 1;
/// Goes up whenever the search comes to ask for other trials, which an older run does not hold.
const SEARCH: u32 = 2;
pub const DEFAULT_JOBS: usize = 4;

/// What to run, and how.
#[derive(Clone, Default)]
pub struct Request {
    pub selection: Selection,
    pub mode: Mode,
    /// The run to resume or replay, if not the last.
    pub from: Option<String>,
    pub jobs: Option<usize>,
    pub seed: Option<u64>,
    pub budget: Budget,
    /// Present if somebody can be asked whether to go past a limit.
    pub confirm: Option<Confirm>,
    /// The command line that goes on from this run. Empty if there is none.
    pub resume_words: Vec<String>,
    /// Stored, for the command that repeats the run.
    pub flags: Vec<String>,
    pub interrupt: Interrupt,
}

impl Request {
    /// The commands whose runs it takes trials from. None if it starts afresh, or names its run.
    fn earlier_commands<'a>(&self, command: &'a Command) -> &'a [Command] {
        match self.mode {
            _ if self.from.as_deref().is_some_and(|name| name != "last") => &[],
            Mode::Fresh => &[],
            Mode::Resume => command.resumes(),
            Mode::Replay => command.family(),
        }
    }
}

/// What an experiment found, and what that cost.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RunResults<T> {
    #[serde(flatten)]
    pub found: T,
    /// What this run paid for.
    pub usage: Usage,
    /// Trials taken from a stored run.
    pub reused_trials: u64,
    /// Set if a server may have changed unseen since those trials were played.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_trials: Option<OldTrials>,
    /// Why the run ended early, or tested nothing.
    pub stopped: Option<String>,
    /// Reasons to doubt these results.
    #[serde(default)]
    pub warnings: Vec<String>,
}

pub struct Run<'a> {
    pub project: &'a Project,
    pub plan: Plan,
    pub warnings: Vec<String>,
    request: &'a Request,
    secrets: Secrets,
    servers: Servers,
    header: Header,
    /// The run to take trials from, if it is in the project's store.
    from: Option<RunId>,
}

pub fn today() -> String {
    jiff::ZonedDateTime::now().date().to_string()
}

/// Registers every model's key, so that none can be shown even if its model is never asked.
pub fn secrets_of(project: &Project) -> Secrets {
    let secrets = Secrets::default();
    let keys = project
        .config
        .models
        .values()
        .flat_map(|model| model.key_variables())
        .flat_map(std::env::var);
    keys.for_each(|key| secrets.add(key.trim()));
    secrets
}

pub async fn list_tools(
    servers: &Servers,
    interrupt: &Interrupt,
) -> Result<(crate::mcp::Catalog, Vec<String>)> {
    let listed = interrupt.cuts_short(servers.catalog()).await;
    listed.map_err(|_| Error::Unfinished("interrupted".into()))?
}

pub async fn add_legacy_lists(
    servers: &Servers,
    catalog: &mut crate::mcp::Catalog,
    interrupt: &Interrupt,
) -> Result<()> {
    let added = interrupt
        .cuts_short(servers.add_legacy_lists(catalog))
        .await;
    Ok(added.map_err(|_| Error::Unfinished("interrupted".into()))??)
}

impl<'a> Run<'a> {
    /// Finds every mistake that can be found before a trial. Contacts no model.
    pub async fn open(
        project: &'a Project,
        request: &'a Request,
        command: Command,
    ) -> Result<Self> {
        let chosen = request.selection.choose(project)?;
        let secrets = secrets_of(project);
        let servers = Servers::new(&project.config, &project.dir, &secrets);
        let mut warnings = chosen.notices.clone();
        let from = earlier_run(project, request, command, &mut warnings)?;
        let (catalog, today) = match &from {
            Some(run) if request.mode == Mode::Replay => {
                (run.header.catalog.clone(), run.header.today.clone())
            }
            _ => {
                let (mut catalog, noise) = list_tools(&servers, &request.interrupt).await?;
                if chosen.may_use_legacy_era(project) {
                    add_legacy_lists(&servers, &mut catalog, &request.interrupt).await?;
                }
                warnings.extend(noise);
                (Arc::new(catalog), today())
            }
        };
        warnings.extend(project.check_against(&catalog, &today)?);
        let mut plan = chosen.plan(project, &request.selection, &catalog, &today)?;
        if let Some(name) = &request.selection.since {
            plan.alternatives.since = since::passing_cells(project, name)?.into();
            let none = || {
                format!(
                    "note: no case, as it is written now, passed in the run `{name}`; `hostsim runs` lists the others"
                )
            };
            warnings.extend(plan.alternatives.since.is_empty().then(none));
        }
        let replayed = from
            .as_ref()
            .filter(|run| request.mode == Mode::Replay && run.header.command == command);
        let search = replayed.map_or(SEARCH, |run| run.header.search);
        if let Some(run) = replayed
            && search < SEARCH
            && command == Command::Blame
        {
            plan.searched_before = Some(run.results::<RunResults<_>>()?.found);
            warnings.push("note: an earlier release searched this run, so its cells are graded again and their verdicts kept".into());
        }
        let mut cases: Vec<_> = plan
            .planned_cells
            .iter()
            .map(|planned| planned.case.clone())
            .collect();
        cases.dedup_by(|a, b| Arc::ptr_eq(a, b));
        project.check_safety(&cases, &catalog)?;
        let started = jiff::Timestamp::now()
            .strftime("%Y-%m-%dT%H:%M:%SZ")
            .to_string();
        let cells = plan.planned_cells.iter().map(PlannedCell::key).collect();
        let scope = Some(Scope {
            cells,
            continues: !request.earlier_commands(&command).is_empty(),
        });
        let flags = request.flags.clone();
        let header = Header {
            command,
            started,
            today,
            flags,
            catalog,
            cases,
            search,
            scope,
        };
        Ok(Self {
            project,
            plan,
            warnings,
            request,
            secrets,
            servers,
            header,
            from: from.map(|run| run.id),
        })
    }

    pub async fn conduct<T: Serialize>(
        &self,
        progress: ProgressBar,
        experiment: impl AsyncFnOnce(&LiveLab, &Plan) -> Result<T>,
    ) -> Result<RunResults<T>> {
        let Request {
            mode,
            jobs,
            seed,
            confirm,
            interrupt,
            ..
        } = self.request.clone();
        if mode != Mode::Replay {
            self.check_models()?;
        }
        let limits = self.limits_for_first_batch(&progress).await?;
        let store = Store::open(&self.project.dir)?;
        let resume_command = resume::command(&self.request.resume_words, &store)?;
        let earlier = match self.request.earlier_commands(&self.header.command) {
            [] => EarlierRuns::default(),
            commands => EarlierRuns::find(&store, commands, &self.plan.planned_cells)?,
        };
        let run = store.begin(&self.header, self.from)?;
        let options = Options {
            mode,
            jobs: jobs.unwrap_or(DEFAULT_JOBS),
            seed,
            limits,
            confirm,
            interrupt,
            progress: progress.clone(),
        };
        let Self {
            project,
            servers,
            secrets,
            header,
            ..
        } = self;
        let lab = LiveLab::new(
            Resources {
                project,
                servers,
                secrets,
                store: &store,
                run,
                header,
                earlier,
            },
            options,
        );
        let found = experiment(&lab, &self.plan).await;
        progress.finish_and_clear();
        let closed = self.servers.close().await;
        let halt = lab.halted().or(closed.err().map(|why| Halt::Broken(why.0)));
        if let (Mode::Replay, Some(halt)) = (mode, &halt) {
            // Results with a gap must not take the place of the run that they came from.
            store.discard(run)?;
            return Err(Error::Unfinished(halt.to_string()));
        }
        let found = found.inspect_err(|_| drop(store.discard(run)))?;
        let reused = lab.reused();
        let is_resumable = matches!(halt, Some(Halt::Budget(_) | Halt::Interrupted));
        let only_skips = lab.only_skips().map(|why| nothing_tested(&why.to_string()));
        let mut results = RunResults {
            found,
            usage: lab.spent(),
            reused_trials: reused.len() as u64,
            old_trials: match mode {
                Mode::Resume => OldTrials::among(&reused, &store, &project.config),
                Mode::Fresh | Mode::Replay => None,
            },
            stopped: halt.map(|halt| halt.to_string()).or(only_skips),
            warnings: lab.warnings(),
        };
        // What was paid for is still shown when it cannot be stored.
        if let Err(why) = store.finish(run, &results) {
            results.stopped.get_or_insert(why.to_string());
        }
        // Not stored, since it holds only for this folder and this moment.
        if is_resumable && let Some((why, command)) = results.stopped.as_mut().zip(resume_command) {
            *why += &format!("\nTo go on: {command}");
        }
        Ok(results)
    }

    /// For a session that runs no experiment.
    pub async fn close(&self) {
        let _ = self.servers.close().await;
    }
}

fn earlier_run(
    project: &Project,
    request: &Request,
    command: Command,
    warnings: &mut Vec<String>,
) -> Result<Option<SavedRun>> {
    if request.mode == Mode::Fresh {
        return Ok(None);
    }
    let store = Store::open(&project.dir)?;
    let id = match request.from.as_deref().filter(|name| *name != "last") {
        Some(name) => Some(
            name.parse()
                .or_else(|_| store.load(&crate::store::export_path(&project.dir, name)))?,
        ),
        None => store.last(request.earlier_commands(&command))?,
    };
    match id {
        None if request.mode == Mode::Replay => Err(Error::Usage(
            "no stored run can be replayed; run once without --replay".into(),
        )),
        None => {
            warnings.push("note: there is no run to resume, so this one starts afresh".into());
            Ok(None)
        }
        Some(id) => SavedRun::read(store.into(), id).map(Some),
    }
}

fn nothing_tested(why: &str) -> String {
    format!("nothing was tested, since every cell was skipped: {why}")
}

impl RunResults<Grid> {
    /// Why these results are not the whole answer.
    pub fn unfinished(&self) -> Option<String> {
        let cells = &self.found.cells;
        let cut_short = self
            .stopped
            .clone()
            .or_else(|| cells.iter().find_map(Cell::unfinished));
        if cut_short.is_none() && cells.iter().all(|cell| cell.status == Status::Skipped) {
            return Some(nothing_tested(
                cells.first()?.message.as_deref().unwrap_or_default(),
            ));
        }
        cut_short
    }
}
