//! Reading one stored run.

use std::path::Path;
use std::rc::Rc;

use rusqlite::OptionalExtension;
use serde::de::DeserializeOwned;

use super::{Command, Header, RunId, Store, TrialId};
use crate::error::{Error, Result};
use crate::json::word;
use crate::text::list;
use crate::trial::PreparedSetup;
use crate::trial::trace::Trace;

pub struct SavedRun {
    pub(super) store: Rc<Store>,
    pub id: RunId,
    pub header: Header,
    /// Absent if the run was killed.
    pub(super) results: Option<String>,
}

pub struct SavedTrial {
    pub prepared: PreparedSetup,
    pub trace: Trace,
}

impl SavedRun {
    /// `name` is a run's number or an exported file. Without it, the last run of `commands`.
    pub fn find(project: &Path, name: Option<&str>, commands: &[Command]) -> Result<Self> {
        let named = if commands.is_empty() {
            &[Command::Blame]
        } else {
            commands
        };
        let wanted = list(
            named
                .iter()
                .map(|command| format!("`hostsim {}`", word(command))),
            "or",
        );
        let (store, id) = match name
            .filter(|name| *name != "last")
            .map(|name| (name, name.parse::<RunId>()))
        {
            Some((_, Ok(id))) => (Store::open_existing(project)?, id),
            Some((file, Err(_))) => {
                let store = Store::in_memory(file)?;
                let id = store.load(&super::export_path(project, file))?;
                (store, id)
            }
            None => {
                let store = Store::open_existing(project)?;
                let none =
                    || Error::Usage(format!("no run of {wanted} is stored here; make one first"));
                let id = store.last(commands)?.ok_or_else(none)?;
                (store, id)
            }
        };
        let run = Self::read(Rc::new(store), id)?;
        if !commands.is_empty() && !commands.contains(&run.header.command) {
            let made = word(&run.header.command);
            return Err(Error::Usage(format!(
                "that run was made by `hostsim {made}`; this needs one of {wanted}"
            )));
        }
        Ok(run)
    }

    pub fn read(store: Rc<Store>, id: RunId) -> Result<Self> {
        let query = "SELECT header, results FROM runs WHERE id = ?";
        let row = store.with(|db| {
            db.query_row(query, [id], |row| {
                Ok((row.get::<_, String>(0)?, row.get(1)?))
            })
            .optional()
        })?;
        let (header, results) = row.ok_or_else(|| {
            Error::Usage(format!("there is no run {id}; `hostsim runs` lists them"))
        })?;
        Ok(Self {
            header: store.decode(&header)?,
            store,
            id,
            results,
        })
    }

    pub fn results<T: DeserializeOwned>(&self) -> Result<T> {
        let id = self.id;
        let command = word(&self.header.command);
        let unfinished = || {
            Error::Usage(format!(
                "run {id} has not finished. If it was killed, go on with `hostsim {command} --resume`"
            ))
        };
        self.store
            .decode(self.results.as_deref().ok_or_else(unfinished)?)
    }

    pub fn trial_at(&self, stream: &str, number: u32) -> Result<Option<TrialId>> {
        self.store.trial_at(self.id, stream, number)
    }

    /// `None` if the run was exported without its traces.
    pub fn trial(&self, id: TrialId) -> Result<Option<SavedTrial>> {
        let query = "SELECT stages.stage FROM trials JOIN stages ON stages.id = trials.stage WHERE trials.id = ?";
        let prepared = self.store.with(|db| {
            db.query_row(query, [id], |row| row.get::<_, String>(0))
                .optional()
        })?;
        let Some(prepared) = prepared else {
            return Ok(None);
        };
        let mut prepared = self
            .store
            .decode::<PreparedSetup>(&prepared)?
            .restored(&self.header.catalog);
        let trace = self.store.trace(id)?;
        prepared.view = trace.view(&prepared.view).into_owned().into();
        Ok(Some(SavedTrial { prepared, trace }))
    }
}
