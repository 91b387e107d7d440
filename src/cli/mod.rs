//! The command line: one file for each command.

mod blame;
mod ci;
mod compare;
mod completions;
mod demo_server;
mod doctor;
mod fail_on;
mod gates;
mod help;
mod hosts;
mod import;
mod init;
mod inspect;
mod login;
mod output;
mod profile;
mod progress;
mod propose;
mod recommend;
mod report;
mod run;
mod runs;
mod schema;
mod servers;
mod settings;
mod show;
mod signals;
mod suggest;
mod trials;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::error::{Error, Result};
use crate::project::Project;

/// Finds out why a model misuses an MCP tool: the tool, the host or neither.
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
    /// Say who is to blame for each failure, and what mends it
    Blame(blame::Args),
    /// Run every case on every host, and print the pass table
    Run(run::Args),
    /// Show one stored trial, step by step
    Show(show::Args),
    /// Check your tools and what hosts do to them, with no model
    Inspect(inspect::Args),
    /// Write a project for your server, or the demo
    Init(init::Args),
    /// Turn support questions or a conversation into draft cases
    Import(import::Args),
    /// Measure what each approval policy costs and lets through
    Gates(gates::Args),
    /// Measure whether a change helped, and whether it broke anything
    Compare(compare::Args),
    /// Keep a baseline in CI, or check a pull request against it
    Ci(ci::Args),
    /// Write measured patches for blamed definitions
    Suggest(suggest::Args),
    /// Write advice on configuring each host, with its evidence
    Recommend(recommend::Args),
    /// Write a stored run as HTML, Markdown, JUnit or SARIF
    Report(report::Args),
    /// List, export, load or prune stored runs
    Runs(runs::Args),
    /// List the hosts, presets and real programs, or print one
    Hosts(hosts::Args),
    /// Write the profile that imitates a real host program
    Profile(profile::Args),
    /// Write a host's policy as a real program's own settings files
    Settings(settings::Args),
    /// Sign in to a server that uses OAuth
    Login(login::Args),
    /// Forget the sign-in to a server
    Logout(login::Which),
    /// Check the project, each server and each model
    Doctor(doctor::Args),
    /// Print the JSON Schema of a kind of file, for editors
    Schema(schema::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// Serve the demo's orders desk
    DemoServer(demo_server::Args),
    /// Carry a host program's stdio to the MCP tap of its trial
    #[command(hide = true)]
    Relay { url: String },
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
#[must_use]
pub fn main() -> ExitCode {
    let parsed = help::by_job(Cli::command()).try_get_matches();
    let parsed = parsed.and_then(|matches| Cli::from_arg_matches(&matches));
    let Cli { dir, command } = parsed.unwrap_or_else(|error| with_tip(error).exit());
    let code = match crate::experiments::library::block_on(dispatch(&dir, command)) {
        Ok(exit) => exit as u8,
        Err(error) => {
            let label = if matches!(error, Error::Project(_)) {
                ""
            } else {
                "error: "
            };
            output::complain(&format!("{label}{error}"));
            if matches!(error, Error::Unfinished(_)) {
                Exit::Unfinished as u8
            } else {
                2
            }
        }
    };
    code.into()
}

/// The project, after its warnings have been printed.
fn load(dir: &std::path::Path) -> Result<Project> {
    Project::load(dir).inspect(|project| output::warn(&project.warnings))
}

/// Says where a stray word belongs, for the commands where that is easy to guess.
fn with_tip(mut error: clap::Error) -> clap::Error {
    let stray = error
        .get(ContextKind::InvalidArg)
        .map(ToString::to_string)
        .unwrap_or_default();
    if error.kind() != ErrorKind::UnknownArgument || stray.starts_with('-') {
        return error;
    }
    let lenient = Cli::command().ignore_errors(true).try_get_matches();
    let word = crate::text::shell_word(&crate::text::printable(&stray));
    let tip = match lenient
        .as_ref()
        .ok()
        .and_then(|matches| matches.subcommand_name())
    {
        Some("inspect" | "init") => format!("a server's command goes after two dashes: -- {word}"),
        Some("run" | "blame" | "gates" | "compare" | "suggest") => {
            format!("to choose a case, write --case {word}")
        }
        _ => return error,
    };
    error.insert(
        ContextKind::Suggested,
        ContextValue::StyledStrs(vec![tip.into()]),
    );
    error
}

async fn dispatch(dir: &std::path::Path, command: Command) -> Result<Exit> {
    match command {
        Command::Blame(args) => blame::run(dir, args).await,
        Command::Run(args) => run::run(dir, args).await,
        Command::Show(args) => show::run(dir, args),
        Command::Inspect(args) => inspect::run(dir, args).await,
        Command::Gates(args) => gates::run(dir, args).await,
        Command::Compare(args) => compare::run(dir, args).await,
        Command::Ci(args) => ci::run(dir, args).await,
        Command::Suggest(args) => suggest::run(dir, args).await,
        Command::Recommend(args) => recommend::run(dir, args).await,
        Command::Report(args) => report::run(dir, args),
        Command::Runs(args) => runs::run(dir, args),
        Command::Hosts(args) => hosts::run(dir, args).await,
        Command::Profile(args) => profile::run(dir, args).await,
        Command::Settings(args) => settings::run(dir, args).await,
        Command::Login(args) => login::login(dir, args).await,
        Command::Logout(args) => login::logout(dir, args).await,
        Command::Doctor(args) => doctor::run(dir, args).await,
        Command::Schema(args) => schema::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Init(args) => init::run(dir, args).await,
        Command::Import(args) => import::run(dir, args).await,
        Command::Relay { url } => Ok(crate::driver::program::relay(&url)
            .await
            .map(|()| Exit::Done)?),
        Command::DemoServer(args) => demo_server::run(args).await,
    }
}
