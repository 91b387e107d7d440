//! The command line: one file for each command.

mod blame;
mod demo_server;
mod import;
mod init;
mod output;
mod propose;
mod run;
mod trials;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::{Error, Result};

/// Finds out whether a model's misuse of an MCP tool is the fault of the tool, the host or neither.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "New here? Try `hostsim init --demo DIR`, then `hostsim -C DIR blame`."
)]
struct Cli {
    /// The project's folder
    #[arg(
        short = 'C',
        global = true,
        value_name = "DIR",
        default_value = ".",
        display_order = 100
    )]
    dir: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run every case on every host, and say who is to blame for each failure
    Blame(blame::Args),
    /// Print the pass table alone
    Run(run::Args),
    /// Write a project for your server, from its command, its address or an MCP config
    Init(init::Args),
    /// Turn support questions or a production conversation into draft cases
    Import(import::Args),
    /// Serve the demo's orders desk
    DemoServer(demo_server::Args),
}

/// How a command that ran to its end went. Bad usage (2) is an [`Error`].
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    Finding = 1,
    Unfinished = 3,
}

impl Exit {
    /// An unfinished run is never taken for a clean one, nor for a finding.
    fn of(finding: bool, unfinished: Option<String>) -> Self {
        match unfinished {
            Some(why) => {
                output::complain(&format!("error: {why}"));
                Self::Unfinished
            }
            None if finding => Self::Finding,
            None => Self::Done,
        }
    }
}

/// Runs the command line. It is public only for the `hostsim` binary.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let Cli { dir, command } = Cli::parse();
    let code = match crate::experiment::block_on(dispatch(&dir, command)) {
        Ok(exit) => exit as u8,
        Err(error) => {
            let label = if matches!(error, Error::Project(_)) { "" } else { "error: " };
            output::complain(&format!("{label}{error}"));
            if matches!(error, Error::Unfinished(_)) { Exit::Unfinished as u8 } else { 2 }
        }
    };
    code.into()
}

async fn dispatch(dir: &std::path::Path, command: Command) -> Result<Exit> {
    match command {
        Command::Blame(args) => blame::run(dir, args).await,
        Command::Run(args) => run::run(dir, args).await,
        Command::Init(args) => init::run(dir, args).await,
        Command::Import(args) => import::run(dir, args).await,
        Command::DemoServer(args) => demo_server::run(args).await,
    }
}
