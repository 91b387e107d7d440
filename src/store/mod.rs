//! Saved runs: SQLite in `.hostsim/`, written as trials finish.

mod archive;
mod baseline;
mod chunks;
mod header;
mod saved;

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use archive::export_path;
pub use header::{Command, Header, Scope};
pub use saved::{SavedRun, SavedTrial};

use crate::error::{Error, Result};
use crate::json::to_json;
use crate::trial::trace::Trace;

/// The version of the tables, of the JSON in them, and of an export. Format 1 had no chunks.
pub const FORMAT: u32 = 2;
const FOLDER: &str = ".hostsim";
const FILE: &str = "runs.sqlite";

/// A trial belongs to each run that links to it, so resuming copies nothing. A link's key is
/// the trial's place in the run, which is why none can be counted twice.
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY AUTOINCREMENT, started TEXT NOT NULL,
        command TEXT NOT NULL, header TEXT NOT NULL, results TEXT);
    CREATE TABLE IF NOT EXISTS stages (id TEXT PRIMARY KEY, stage TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS trials (id INTEGER PRIMARY KEY, stage TEXT NOT NULL, trace TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS chunks (id INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, text TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS links (run INTEGER NOT NULL, stream TEXT NOT NULL, number INTEGER NOT NULL,
        trial INTEGER NOT NULL, PRIMARY KEY (run, stream, number)) WITHOUT ROWID;";

pub type RunId = i64;
/// Unique across stores, so that results keep their meaning in an export.
pub type TrialId = i64;

#[derive(Debug, Serialize)]
pub struct RunEntry {
    pub id: RunId,
    pub started: String,
    pub command: String,
    pub trials: u32,
    pub finished: bool,
}

pub struct Store {
    db: Connection,
    /// What messages call it.
    name: String,
}

impl Store {
    /// The project's store, made if there is none.
    pub fn open(project: &Path) -> Result<Self> {
        let folder = project.join(FOLDER);
        let failed = |why: &dyn std::fmt::Display| {
            Error::Unfinished(format!("cannot write to {}: {why}", folder.display()))
        };
        // Traces hold a server's data, which should not end up in a commit by accident.
        let ignore_file = folder.join(".gitignore");
        if !ignore_file.exists() {
            std::fs::create_dir_all(&folder).map_err(|why| failed(&why))?;
            std::fs::write(ignore_file, "*\n").map_err(|why| failed(&why))?;
        }
        let db = Connection::open(folder.join(FILE)).map_err(|why| failed(&why))?;
        Self {
            db,
            name: format!("{FOLDER}/{FILE}"),
        }
        .prepared()
    }

    pub fn exists(project: &Path) -> bool {
        project.join(FOLDER).join(FILE).is_file()
    }

    pub fn open_existing(project: &Path) -> Result<Self> {
        if Self::exists(project) {
            Self::open(project)
        } else {
            Err(Error::Usage(
                "no run is stored here; make one with `hostsim blame`".into(),
            ))
        }
    }

    pub fn in_memory(name: &str) -> Result<Self> {
        let db = Connection::open_in_memory().map_err(|why| Error::Unfinished(why.to_string()))?;
        Self {
            db,
            name: name.into(),
        }
        .prepared()
    }

    fn prepared(self) -> Result<Self> {
        self.with(|db| db.busy_timeout(Duration::from_secs(30)))?;
        let format: u32 =
            self.with(|db| db.pragma_query_value(None, "user_version", |row| row.get(0)))?;
        self.check_format(format)?;
        if format < FORMAT {
            let setup = format!(
                "PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {TABLES} PRAGMA user_version = {FORMAT}; COMMIT;"
            );
            // SQLite does not wait for a change of journal mode, which two first runs may race for.
            let made = (0..100).any(|_| {
                self.db.execute_batch(&setup).is_ok() || {
                    std::thread::sleep(Duration::from_millis(10));
                    false
                }
            });
            if !made {
                self.with(|db| db.execute_batch(&setup))?;
            }
        }
        // A commit then survives the death of the process, without waiting for the disk.
        self.with(|db| db.pragma_update(None, "synchronous", "NORMAL"))?;
        Ok(self)
    }

    fn check_format(&self, format: u32) -> Result<()> {
        if format <= FORMAT {
            Ok(())
        } else {
            Err(Error::Usage(format!(
                "{} has format {format}, from a newer hostsim; this one reads format {FORMAT}. Upgrade hostsim",
                self.name
            )))
        }
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        use rusqlite::ErrorCode::{DatabaseCorrupt, DiskFull, NotADatabase, SystemIoFailure};
        work(&self.db).map_err(|why| match why.sqlite_error_code() {
            Some(DiskFull | SystemIoFailure) => Error::Unfinished(format!(
                "cannot write to {}: {why}. If the disk is full, free some space and go on with --resume",
                self.name
            )),
            Some(DatabaseCorrupt | NotADatabase) | None => self.damaged(&why),
            Some(_) => Error::Unfinished(format!("cannot use {}: {why}", self.name)),
        })
    }

    fn damaged(&self, why: &dyn std::fmt::Display) -> Error {
        Error::Usage(format!(
            "{} is damaged ({why}). Move it away, and make the run again",
            self.name
        ))
    }

    fn decode<T: DeserializeOwned>(&self, text: &str) -> Result<T> {
        serde_json::from_str(text).map_err(|why| self.damaged(&why))
    }

    /// Starts a run that holds, from its first moment, all the trials of `from`.
    pub fn begin(&self, header: &Header, from: Option<RunId>) -> Result<RunId> {
        self.with(|db| {
            let work = db.unchecked_transaction()?;
            let run = insert_run(db, header)?;
            db.execute(
                "INSERT INTO links SELECT ?, stream, number, trial FROM links WHERE run = ?",
                params![run, from],
            )?;
            work.commit().map(|()| run)
        })
    }

    pub fn discard(&self, run: RunId) -> Result<()> {
        self.with(|db| {
            db.execute_batch(&format!(
                "DELETE FROM runs WHERE id = {run}; DELETE FROM links WHERE run = {run};"
            ))
        })
    }

    pub fn finish(&self, run: RunId, results: &impl Serialize) -> Result<()> {
        self.with(|db| {
            db.execute(
                "UPDATE runs SET results = ? WHERE id = ?",
                params![to_json(results), run],
            )
        })
        .map(drop)
    }

    /// `stage` is the stage's id and its JSON.
    pub fn add(
        &self,
        (run, stream): (RunId, &str),
        id: TrialId,
        stage: (&str, &str),
        trace: &Trace,
    ) -> Result<()> {
        self.with(|db| {
            let work = db.unchecked_transaction()?;
            // Written each time, since a prune beside this run may have taken it.
            insert_stage(db, stage.0, stage.1)?;
            let packed = chunks::pack(db, &to_json(trace))?;
            insert_trial(db, (run, stream, trace.number), id, stage.0, &packed)?;
            work.commit()
        })
    }

    /// Makes a stored trial a part of `run` too.
    pub fn link(&self, place: (RunId, &str, u32), id: TrialId) -> Result<()> {
        self.with(|db| insert_link(db, place, id))
    }

    /// The trial at one place of a run.
    pub fn trial_at(&self, run: RunId, stream: &str, number: u32) -> Result<Option<TrialId>> {
        let query = "SELECT trial FROM links WHERE run = ? AND stream = ? AND number = ?";
        self.with(|db| {
            db.prepare_cached(query)?
                .query_row(params![run, stream, number], |row| row.get(0))
                .optional()
        })
    }

    pub fn trace(&self, id: TrialId) -> Result<Trace> {
        let query = "SELECT trace FROM trials WHERE id = ?";
        let text = self.with(|db| {
            let stored = db
                .prepare_cached(query)?
                .query_row([id], |row| row.get(0))?;
            chunks::unpack(db, stored)
        })?;
        self.decode(&text)
    }

    /// When the oldest of these trials was played: the start of the first run that holds one.
    pub fn first_played(&self, trials: &[TrialId]) -> Result<Option<String>> {
        let query = "SELECT started, trial FROM runs JOIN links ON links.run = runs.id
            WHERE trial IN (SELECT value FROM json_each(?)) ORDER BY started LIMIT 1";
        let first = self.with(|db| {
            db.query_row(query, [to_json(trials)], |row| {
                <(String, TrialId)>::try_from(row)
            })
            .optional()
        })?;
        let Some((started, trial)) = first else {
            return Ok(None);
        };
        // The run that played it may have been pruned, and then only its day is known.
        let end_of_its_day = format!("{}T23:59:59Z", self.trace(trial)?.today);
        Ok(Some(started.min(end_of_its_day)))
    }

    /// Newest first.
    pub fn runs(&self) -> Result<Vec<RunEntry>> {
        let query = "SELECT id, started, command, (SELECT count(*) FROM links WHERE run = runs.id),
            results IS NOT NULL FROM runs ORDER BY id DESC";
        let entry = |row: &rusqlite::Row| {
            Ok(RunEntry {
                id: row.get(0)?,
                started: row.get(1)?,
                command: row.get(2)?,
                trials: row.get(3)?,
                finished: row.get(4)?,
            })
        };
        self.with(|db| db.prepare(query)?.query_map([], entry)?.collect())
    }

    /// The runs of these commands, or of any, that got somewhere. Newest first.
    pub fn latest(&self, commands: &[Command]) -> Result<Vec<RunId>> {
        let names: Vec<_> = commands.iter().map(crate::json::word).collect();
        let runs = self.runs()?.into_iter().filter(|run| {
            (run.trials > 0 || run.finished) && (names.is_empty() || names.contains(&run.command))
        });
        Ok(runs.map(|run| run.id).collect())
    }

    pub fn last(&self, commands: &[Command]) -> Result<Option<RunId>> {
        Ok(self.latest(commands)?.first().copied())
    }

    /// `None` for a run from before that was recorded.
    pub fn scope(&self, run: RunId) -> Result<Option<Scope>> {
        let query = "SELECT coalesce((SELECT header -> 'scope' FROM runs WHERE id = ?), 'null')";
        self.decode(&self.with(|db| db.query_row(query, [run], |row| row.get::<_, String>(0)))?)
    }

    /// Deletes all but the newest `keep` runs, and tells how many went.
    pub fn prune(&self, keep: u32) -> Result<usize> {
        self.with(|db| {
            let work = db.unchecked_transaction()?;
            let gone = db.execute(
                "DELETE FROM runs WHERE id NOT IN (SELECT id FROM runs ORDER BY id DESC LIMIT ?)",
                [keep],
            )?;
            db.execute_batch(
                "DELETE FROM links WHERE run NOT IN (SELECT id FROM runs);
                 DELETE FROM trials WHERE id NOT IN (SELECT trial FROM links);
                 DELETE FROM stages WHERE id NOT IN (SELECT stage FROM trials);
                 DELETE FROM chunks WHERE id NOT IN (SELECT value
                     FROM (SELECT trace FROM trials WHERE trace LIKE '[%'), json_each(trace));",
            )?;
            work.commit()?;
            db.execute_batch("VACUUM").map(|()| gone)
        })
    }
}

fn insert_run(db: &Connection, header: &Header) -> rusqlite::Result<RunId> {
    let values = params![
        header.started,
        crate::json::word(&header.command),
        to_json(header)
    ];
    db.query_row(
        "INSERT INTO runs (started, command, header) VALUES (?, ?, ?) RETURNING id",
        values,
        |row| row.get(0),
    )
}

fn insert_stage(db: &Connection, id: &str, stage: &str) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO stages VALUES (?, ?)")?
        .execute([id, stage])
        .map(drop)
}

fn insert_trial(
    db: &Connection,
    place: (RunId, &str, u32),
    id: TrialId,
    stage: &str,
    trace: &str,
) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO trials VALUES (?, ?, ?)")?
        .execute(params![id, stage, trace])?;
    insert_link(db, place, id)
}

fn insert_link(db: &Connection, place: (RunId, &str, u32), id: TrialId) -> rusqlite::Result<()> {
    let link = params![place.0, place.1, place.2, id];
    db.prepare_cached("INSERT OR REPLACE INTO links VALUES (?, ?, ?, ?)")?
        .execute(link)
        .map(drop)
}
