//! Stored runs, read as one: the shards of a run, or a single run.

use std::path::Path;

use crate::error::{Error, Result};
use crate::experiments::cell::{Cell, Grid};
use crate::experiments::run::RunResults;
use crate::project::Case;
use crate::store::{Command, Header, SavedRun, SavedTrial, TrialId};
use crate::text::{list, shell_line};

pub struct Runs {
    saved: Vec<SavedRun>,
    pub results: RunResults<Grid>,
}

impl Runs {
    /// Each name is a run's number or an exported file. No name means the last run.
    pub fn open(project: &Path, names: &[String]) -> Result<Self> {
        let names: Vec<_> = if names.is_empty() {
            vec![None]
        } else {
            crate::text::unique(names.iter().map(|name| Some(name.as_str())))
        };
        let saved = names
            .into_iter()
            .map(|name| SavedRun::find(project, name, Command::Run.family()))
            .collect::<Result<Vec<_>>>()?;
        let mut results = RunResults::<Grid>::default();
        for run in &saved {
            let part: RunResults<Grid> = run.results()?;
            results.found.cells.extend(part.found.cells);
            results.warnings.extend(part.warnings);
            results.usage += part.usage;
            results.reused_trials += part.reused_trials;
            let ages = results.old_trials.into_iter().chain(part.old_trials);
            results.old_trials = ages.max_by_key(|old| old.age_s);
            results.stopped = results.stopped.or(part.stopped);
        }
        let mut seen = std::collections::HashSet::new();
        if let Some(cell) = results
            .found
            .cells
            .iter()
            .find(|cell| !seen.insert((&cell.case, &cell.host, &cell.model)))
        {
            return Err(Error::Usage(format!(
                "two of these runs hold {} on {}, so they are not shards of one run; report them one at a time",
                cell.case, cell.host
            )));
        }
        if saved.len() > 1 {
            results
                .found
                .cells
                .sort_by(|a, b| (&a.case, &a.host, &a.model).cmp(&(&b.case, &b.host, &b.model)));
        }
        Ok(Self { saved, results })
    }

    pub fn cells(&self) -> &[Cell] {
        &self.results.found.cells
    }

    pub fn header(&self) -> &Header {
        &self.saved[0].header
    }

    /// The patches that every cell ran with.
    pub fn patches(&self) -> Vec<String> {
        let pairs = self
            .header()
            .flags
            .windows(2)
            .filter(|pair| pair[0] == "--patch");
        pairs.map(|pair| pair[1].clone()).collect()
    }

    /// What a reader must know about the run as a whole.
    pub fn caveats(&self) -> Vec<String> {
        let patches = self.patches();
        let patched = (!patches.is_empty()).then(|| format!("Every figure is with the tool definitions patched by {}, not as they are published.", list(patches, "and")));
        let stopped = self
            .results
            .stopped
            .iter()
            .map(|why| format!("The run did not finish: {why}."));
        let old = self
            .results
            .old_trials
            .iter()
            .map(|old| format!("When this ran, {old}."));
        stopped
            .chain(patched)
            .chain(old)
            .chain(self.results.warnings.clone())
            .collect()
    }

    pub fn case(&self, id: &str) -> Option<&Case> {
        self.saved
            .iter()
            .flat_map(|run| &run.header.cases)
            .find(|case| case.id == id)
            .map(AsRef::as_ref)
    }

    pub fn trial(&self, id: TrialId) -> Result<Option<SavedTrial>> {
        self.saved
            .iter()
            .find_map(|run| run.trial(id).transpose())
            .transpose()
    }

    /// A cell's trial by its number, from 1.
    pub fn trial_of(&self, cell: &Cell, number: u32) -> Result<Option<TrialId>> {
        self.saved
            .iter()
            .find_map(|run| run.trial_at(&cell.examples.stream, number).transpose())
            .transpose()
    }

    /// The command that runs one cell again.
    pub fn command(&self, cell: &Cell) -> String {
        let own = [
            "--case",
            &cell.case,
            "--host",
            &format!("{}@{}", cell.host, cell.model),
        ]
        .map(String::from);
        let flags = shell_line(own.iter().chain(&self.header().flags));
        format!(
            "hostsim {} {flags}",
            crate::json::word(&self.header().command)
        )
    }
}
