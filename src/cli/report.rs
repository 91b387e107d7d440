use std::path::{Path, PathBuf};

use super::{Exit, output};
use crate::error::Result;
use crate::report::alerts::alerts;
use crate::report::{self, Runs};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Html,
    #[value(alias = "md")]
    Markdown,
    Junit,
    Json,
    /// One result for each cause, at its line
    Sarif,
    /// The same, as annotations for GitHub Actions
    Github,
}

#[derive(clap::Args)]
pub struct Args {
    /// Exported runs to merge, such as the shards of one run
    #[arg(value_name = "FILE")]
    files: Vec<String>,
    /// A run: its number, or an exported file (repeatable) [default: the last]
    #[arg(long = "run", value_name = "RUN")]
    runs: Vec<String>,
    /// [default: by the ending of --output, or else markdown]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file instead of stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(dir: &Path, args: Args) -> Result<Exit> {
    let runs = Runs::open(dir, &[args.runs, args.files].concat())?;
    let ending = args
        .output
        .as_ref()
        .and_then(|file| Some(file.extension()?.to_str()?.to_lowercase()));
    let format = args.format.unwrap_or(match ending.as_deref() {
        Some("html" | "htm") => Format::Html,
        Some("xml") => Format::Junit,
        Some("json") => Format::Json,
        Some("sarif") => Format::Sarif,
        _ => Format::Markdown,
    });
    let text = match format {
        Format::Html => report::html::report(&runs)?,
        Format::Markdown => report::markdown::report(&runs)?,
        Format::Junit => report::junit::report(&runs)?,
        Format::Json => report::json(&runs.results),
        Format::Sarif => report::sarif::report(&runs, &alerts(&runs, dir)),
        Format::Github => report::github::annotations(&alerts(&runs, dir)),
    };
    output::deliver(args.output.as_deref(), &text).map(|()| Exit::Done)
}
