use std::path::Path;

use serde_json::{Value, json};

use super::Exit;
use super::output::{Format, Output, print};
use crate::error::{Error, Result};
use crate::experiments::cell::Cell;
use crate::json::diff;
use crate::mcp::excerpt::{Excerpt, excerpts};
use crate::report::Runs;
use crate::report::story::{Definition, Story, as_offered};
use crate::report::terminal::show;
use crate::store::{SavedTrial, TrialId};
use crate::text::{printable, suggest, unique};

#[derive(clap::Args)]
pub struct Args {
    /// The case's id
    case: String,
    /// The host, or HOST@MODEL [default: the one that does worst]
    #[arg(long)]
    host: Option<String>,
    /// The trial's number in its cell [default: a failing one]
    #[arg(long, value_name = "N")]
    trial: Option<u32>,
    /// Set it beside the passing trial that convicted the cause
    #[arg(long, conflicts_with = "raw")]
    diff: bool,
    /// Print the exact requests and replies
    #[arg(long)]
    raw: bool,
    /// The run: its number, or an exported file [default: the last]
    #[arg(long)]
    run: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(dir: &Path, args: Args) -> Result<Exit> {
    let runs = Runs::open(dir, args.run.as_slice())?;
    let cell = find_cell(runs.cells(), &args)?;
    let place = format!("{} on {}", cell.case, cell.host);
    let cause = cell
        .blame
        .iter()
        .flat_map(|blame| &blame.causes)
        .find(|cause| cause.proof.passing.is_some());
    let proof = if args.diff {
        cause.map(|cause| &cause.proof)
    } else {
        None
    };
    let id = match args.trial {
        Some(number) => runs.trial_of(cell, number)?,
        None => proof
            .and_then(|proof| proof.failing)
            .or(cell.examples.failing)
            .or(runs.trial_of(cell, 1)?),
    };
    let load = |id: Option<TrialId>, missing: String| -> Result<(Story, SavedTrial)> {
        let trial = runs.trial(id.ok_or(Error::Usage(missing))?)?;
        let (trial, case) = trial.zip(runs.case(&cell.case)).ok_or(Error::Usage(
            "that run was exported without its traces".into(),
        ))?;
        Ok((Story::new(case, &trial, &runs.header().catalog), trial))
    };
    let (story, trial) = load(
        id,
        format!(
            "{place} has no such trial; the run holds {}",
            cell.trials + cell.errors
        ),
    )?;
    if args.raw {
        return raw(&trial, args.output.format);
    }
    let passing = if story.passed {
        None
    } else {
        proof
            .and_then(|proof| proof.passing)
            .or(cell.examples.passing)
    };
    let no_pair = format!("{place} has no failing and passing trial to set side by side");
    // A program that asked for two trials must not be handed one.
    let makes_do = args.diff && passing.is_none() && args.output.format == Format::Table;
    if makes_do {
        super::output::complain(&format!("note: {no_pair}, so here is one\n"));
    }
    if !args.diff || makes_do {
        let found = trial_as_json(cell, &story, &trial);
        return args
            .output
            .print(&found, |_| show::one(&place, &story))
            .map(|()| Exit::Done);
    }
    let (other, passing) = load(passing, format!("{no_pair}; leave out --diff"))?;
    let edited = excerpts(&trial.prepared.view.catalog, &passing.prepared.view.catalog);
    let seen = |trial: &SavedTrial, tool: &str| {
        let shown = trial.prepared.view.showing(tool);
        shown.map(|shown| as_offered(&shown.name, &shown.description, &shown.parameters))
    };
    let rewritten = story
        .definitions
        .iter()
        .filter_map(|Definition { tool, .. }| {
            let lines = diff(&seen(&trial, tool)?, &seen(&passing, tool)?);
            (!lines.is_empty()).then(|| Excerpt {
                place: tool.clone(),
                lines,
            })
        });
    let mut fixes = cell.blame.iter().flat_map(|blame| &blame.fixes);
    let patch = if edited.is_empty() {
        None
    } else {
        fixes.find_map(|fix| fix.patch.as_deref())
    };
    let redefined = if edited.is_empty() {
        rewritten.collect()
    } else {
        edited
    };
    let found = json!({
        "case": cell.case, "host": cell.host, "trial": story, "passing": other,
        "diff": redefined, "patch": patch,
    });
    let cause = cause.map(|cause| cause.text.as_str());
    let page = |_: &_| show::two(&place, cause, [&story, &other], &redefined, patch);
    args.output.print(&found, page).map(|()| Exit::Done)
}

fn trial_as_json(cell: &Cell, story: &Story, trial: &SavedTrial) -> Value {
    let mut found = json!({
        "case": cell.case, "host": cell.host, "trial": story,
        "shown": trial.prepared.view, "events": trial.trace.events,
    });
    if let Some(program) = &trial.trace.program {
        let settings: Value = program
            .settings
            .iter()
            .map(|it| json!({"dimension": it.dimension, "item": it.item, "seen": it.seen}))
            .collect();
        found["program"] =
            json!({"version": program.version, "settings": settings, "output": program.output});
    }
    found
}

fn find_cell<'a>(cells: &'a [Cell], args: &Args) -> Result<&'a Cell> {
    let own: Vec<_> = cells.iter().filter(|cell| cell.case == args.case).collect();
    let named = |cell: &&&Cell| {
        args.host.as_ref().is_none_or(|host| {
            *host == cell.host || *host == format!("{}@{}", cell.host, cell.model)
        })
    };
    let worst = own
        .iter()
        .filter(named)
        .min_by(|a, b| a.tally().rate().total_cmp(&b.tally().rate()));
    worst.copied().ok_or_else(|| {
        Error::Usage(match &args.host {
            Some(host) if !own.is_empty() => {
                format!(
                    "{} did not run on `{host}` in that run; {}",
                    args.case,
                    suggest(host, unique(own.iter().map(|cell| &cell.host)))
                )
            }
            _ => format!(
                "that run has no case `{}`; {}",
                args.case,
                suggest(&args.case, unique(cells.iter().map(|cell| &cell.case)))
            ),
        })
    })
}

fn raw(SavedTrial { prepared, trace }: &SavedTrial, format: Format) -> Result<Exit> {
    let exchanges: Vec<_> = trace
        .requests(&prepared.head)
        .into_iter()
        .zip(trace.exchanges.iter().map(|exchange| &exchange.reply))
        .collect();
    let calls: Vec<_> = (trace.calls())
        .filter_map(|(_, call)| {
            let arguments = call.sent_args.as_ref().unwrap_or(&call.args);
            let result = call.result.as_ref()?;
            Some(json!({"name": call.name(), "arguments": arguments, "result": result}))
        })
        .collect();
    if format == Format::Json {
        let exchanges: Vec<_> = exchanges
            .iter()
            .map(|(request, reply)| json!({"request": request, "reply": reply}))
            .collect();
        return print(&crate::report::json(
            &json!({"rehearsed": trace.rehearsed, "exchanges": exchanges, "calls": calls}),
        ))
        .map(|()| Exit::Done);
    }
    let mut text = String::from(if trace.rehearsed {
        "# This trial is rehearsed, so no model request was made.\n"
    } else {
        ""
    });
    for (index, (request, reply)) in exchanges.iter().enumerate() {
        text += &format!(
            "# request {0}\n{request}\n# reply {0}\n{reply}\n",
            index + 1
        );
    }
    for (index, call) in calls.iter().enumerate() {
        text += &format!("# call {}\n{call}\n", index + 1);
    }
    print(&printable(&text)).map(|()| Exit::Done)
}
