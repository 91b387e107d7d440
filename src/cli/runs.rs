use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::Exit;
use super::output::Output;
use crate::error::{Error, Result};
use crate::report::terminal::{Page, Tone};
use crate::store::{Command, SavedRun, Store, export_path};
use crate::text::{count, grouped};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a run as one JSON Lines file
    Export {
        /// The run's number [default: the last]
        run: Option<String>,
        /// Write to this file instead of stdout
        #[arg(long = "output", short = 'o', value_name = "FILE")]
        file: Option<PathBuf>,
        /// Write only the counts and the definitions, for `compare --against` and `blame --since`
        #[arg(long)]
        baseline: bool,
    },
    /// Add an exported run to the store
    Load { file: String },
    /// Delete old runs
    Prune {
        /// How many of the newest to keep
        #[arg(long, value_name = "N")]
        keep: u32,
    },
}

pub fn run(dir: &Path, Args { action, output }: Args) -> Result<Exit> {
    let tell =
        |found: serde_json::Value, text: String| output.print(&found, |_| Page::saying(&text));
    match action {
        None => list(dir, &output),
        Some(Action::Export {
            run,
            file,
            baseline,
        }) => {
            let commands = if baseline { Command::Run.family() } else { &[] };
            export(
                &SavedRun::find(dir, run.as_deref(), commands)?,
                file,
                !baseline,
            )
        }
        Some(Action::Load { file }) => {
            let id = Store::open(dir)?.load(&export_path(dir, &file))?;
            tell(json!({"run": id}), format!("Loaded as run {id}."))
        }
        Some(Action::Prune { keep }) => {
            let gone = Store::open_existing(dir)?.prune(keep)?;
            tell(
                json!({"deleted": gone}),
                format!("Deleted {}.", count(gone, "run")),
            )
        }
    }
    .map(|()| Exit::Done)
}

fn list(dir: &Path, output: &Output) -> Result<()> {
    let runs = if Store::exists(dir) {
        Store::open(dir)?.runs()?
    } else {
        Vec::new()
    };
    output.print(&json!({"runs": runs}), |_| {
        let mut page = Page::default();
        let row = |run: &crate::store::RunEntry| {
            let state = if run.finished { "" } else { "unfinished" };
            vec![
                run.id.into(),
                (&run.started).into(),
                (&run.command).into(),
                grouped(run.trials.into()).into(),
                state.into(),
            ]
        };
        if runs.is_empty() {
            page.say(Tone::Plain, "No run is stored here.")
        } else {
            page.table(
                1,
                ["run", "started", "command", "trials", ""],
                runs.iter().map(row).collect(),
            )
        };
        page
    })
}

fn export(run: &SavedRun, file: Option<PathBuf>, traces: bool) -> Result<()> {
    let name = file
        .as_ref()
        .map_or("stdout".into(), |file| file.display().to_string());
    let failed = |why| Error::Unfinished(format!("cannot write {name}: {why}"));
    let mut out: BufWriter<Box<dyn Write>> = BufWriter::new(match file {
        Some(file) => Box::new(std::fs::File::create(file).map_err(failed)?),
        None => Box::new(super::output::Stdout),
    });
    run.export(&mut out, traces)?;
    out.flush().map_err(failed)
}
