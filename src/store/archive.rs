//! A run as one JSON Lines file: the run, its stages, chunks and trials, and a closing line.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::chunks::{self, ChunkId};
use super::{
    FORMAT, Header, RunId, SavedRun, Store, TrialId, baseline, insert_run, insert_stage,
    insert_trial,
};
use crate::error::{Error, Mistake, Result};
use crate::json::to_json;

const LONGEST_LINE_MIB: u64 = 256;
/// A short list of chunks can stand for a trace of any length.
const LONGEST_TRACE_MIB: usize = 1024;

type Json = Box<RawValue>;

#[derive(Serialize, Deserialize)]
struct Opening {
    format: u32,
    run: Json,
    results: Option<Json>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Stage {
        id: String,
        stage: Json,
    },
    /// Comes before the first trial that needs it.
    Chunk {
        id: ChunkId,
        text: String,
    },
    Trial {
        id: TrialId,
        stream: String,
        number: u32,
        stage: String,
        /// The trace, or the list of the chunks that make up its text.
        trace: Json,
    },
    /// Shows that the file is whole.
    End {
        trials: u64,
    },
}

/// A file named on the command line: in the working directory, or else in the project.
pub fn export_path(project: &Path, name: &str) -> std::path::PathBuf {
    let inside = project.join(name);
    if Path::new(name).exists() || !inside.exists() {
        name.into()
    } else {
        inside
    }
}

impl SavedRun {
    /// Without `traces`, the file is a baseline, which holds nothing that a tool returned.
    pub fn export(&self, out: &mut dyn Write, traces: bool) -> Result<()> {
        let store = &self.store;
        let raw = |text: String| RawValue::from_string(text).map_err(|why| store.damaged(&why));
        let mut write = |line: String| {
            writeln!(out, "{line}")
                .map_err(|why| Error::Unfinished(format!("cannot write the export: {why}")))
        };
        let results = if traces {
            self.results.clone().map(raw).transpose()?
        } else {
            Some(raw(baseline::of(&self.results()?).to_string())?)
        };
        write(to_json(&Opening {
            format: FORMAT,
            run: raw(to_json(&self.header))?,
            results,
        }))?;
        let query = "SELECT trials.id, stream, number, stages.id, stages.stage, trace FROM links
            JOIN trials ON trials.id = trial JOIN stages ON stages.id = trials.stage WHERE run = ? AND ?";
        let mut statement = store.db.prepare(query).map_err(|why| store.damaged(&why))?;
        let rows = statement.query_map((self.id, traces), |row| {
            <(TrialId, String, u32, String, String, String)>::try_from(row)
        });
        let mut stages_written = HashSet::new();
        let mut chunks_written = HashSet::new();
        let mut trials = 0;
        for row in store.with(|_| rows)? {
            let (id, stream, number, stage, staged, trace) = store.with(|_| row)?;
            if stages_written.insert(stage.clone()) {
                write(to_json(&Line::Stage {
                    id: stage.clone(),
                    stage: raw(staged)?,
                }))?;
            }
            for id in chunks::ids(&trace).unwrap_or_default() {
                if chunks_written.insert(id) {
                    let text = store.with(|db| chunks::text(db, id))?;
                    write(to_json(&Line::Chunk { id, text }))?;
                }
            }
            write(to_json(&Line::Trial {
                id,
                stream,
                number,
                stage,
                trace: raw(trace)?,
            }))?;
            trials += 1;
        }
        write(to_json(&Line::End { trials }))
    }
}

impl Store {
    /// Adds an exported run, whole or not at all.
    pub fn load(&self, path: &Path) -> Result<RunId> {
        let file = Self::in_memory(&path.display().to_string())?;
        let unreadable = |why| {
            Error::Usage(format!(
                "cannot read {}: {why}; give a run's number or an exported file",
                file.name
            ))
        };
        let mut reader = std::io::BufReader::new(std::fs::File::open(path).map_err(unreadable)?);
        let mut at = 0;
        let mut next = || loop {
            let mut line = String::new();
            at += 1;
            let read = reader
                .by_ref()
                .take(LONGEST_LINE_MIB << 20)
                .read_line(&mut line)
                .map_err(unreadable)?;
            if read as u64 == LONGEST_LINE_MIB << 20 {
                return Err(Error::Usage(format!(
                    "{}:{at} is over the limit of {LONGEST_LINE_MIB} MiB for a line of an export",
                    file.name
                )));
            }
            if read == 0 || !line.trim().is_empty() {
                return Ok::<_, Error>((at, line.trim_start_matches('\u{feff}').to_owned()));
            }
        };
        let bad = |at: u32, why: &dyn std::fmt::Display| {
            Error::Usage(format!(
                "{}:{at} is damaged or is no hostsim export ({why}); export the run again",
                file.name
            ))
        };
        let (at, first) = next()?;
        let format = serde_json::from_str::<serde_json::Value>(&first)
            .map_err(|why| bad(at, &why))?["format"]
            .as_u64();
        file.check_format(format.unwrap_or_default().try_into().unwrap_or(u32::MAX))?;
        let opening: Opening = serde_json::from_str(&first).map_err(|why| bad(at, &why))?;
        let header: Header =
            serde_json::from_str(opening.run.get()).map_err(|why| bad(at, &why))?;
        let work = self.with(|_| self.db.unchecked_transaction())?;
        let run = self.with(|db| insert_run(db, &header))?;
        opening
            .results
            .iter()
            .try_for_each(|results| self.finish(run, results))?;
        let mut read = 0;
        let mut loaded_chunks = HashMap::new();
        loop {
            let (at, line) = next()?;
            if line.is_empty() {
                return Err(bad(at, &"it ends too early"));
            }
            match serde_json::from_str(&line).map_err(|why| bad(at, &why))? {
                Line::Stage { id, stage } => self.with(|db| insert_stage(db, &id, stage.get()))?,
                Line::Chunk { id, text } => {
                    let stored = self.with(|db| chunks::insert(db, &text))?;
                    loaded_chunks.insert(
                        id,
                        LoadedChunk {
                            id: stored,
                            bytes: text.len(),
                        },
                    );
                }
                Line::Trial {
                    id,
                    stream,
                    number,
                    stage,
                    trace,
                } => {
                    read += 1;
                    let packed = match chunks::ids(trace.get()) {
                        Some(ids) => renumber(&ids, &loaded_chunks).map_err(|why| bad(at, &why))?,
                        None => self.with(|db| chunks::pack(db, trace.get()))?,
                    };
                    self.with(|db| insert_trial(db, (run, &stream, number), id, &stage, &packed))?;
                }
                Line::End { trials } if trials == read => {
                    return self.with(|_| work.commit()).map(|()| run);
                }
                Line::End { trials } => {
                    return Err(bad(at, &format!("it holds {read} of {trials} trials")));
                }
            }
        }
    }
}

struct LoadedChunk {
    /// In this store.
    id: ChunkId,
    bytes: usize,
}

/// A list of an export's chunks, as this store numbers them.
fn renumber(ids: &[ChunkId], loaded: &HashMap<ChunkId, LoadedChunk>) -> Result<String, Mistake> {
    let chunks: Option<Vec<_>> = ids.iter().map(|id| loaded.get(id)).collect();
    let chunks = chunks.ok_or("a chunk of its trace is missing")?;
    if chunks.iter().map(|chunk| chunk.bytes).sum::<usize>() > LONGEST_TRACE_MIB << 20 {
        return Err(format!("its trace is over the limit of {LONGEST_TRACE_MIB} MiB").into());
    }
    Ok(to_json(
        &chunks.iter().map(|chunk| chunk.id).collect::<Vec<_>>(),
    ))
}
