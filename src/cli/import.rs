//! `hostsim import`: draft cases from questions, evals or conversations, or a host from a program's
//! permission settings.

mod host;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Serialize;

pub use self::host::describe_hosts;
use super::Exit;
use super::output::{Output, complain};
use super::propose::{self, Proposed};
use crate::checked::Pattern;
use crate::error::Result;
use crate::import::conversation::replays;
use crate::import::found::Found;
use crate::import::input::{self, Hints, Input};
use crate::import::personal::{Kind, Redactor};
use crate::import::secret::Secret;
use crate::import::setup::permissions::PermissionFile;
use crate::import::words::name_from;
use crate::import::{evals, questions, tools};
use crate::mcp::Catalog;
use crate::project::Project;
use crate::report::terminal::{Page, Tone};
use crate::text::{count, grouped, list, some_of};

const CAUTION: &str = "Names in free text can slip through, and so can street addresses. \
                       Read the drafts before you commit them or send them to a model.";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: Output,
    /// Questions or evals (CSV, TSV, xlsx, JSON, YAML or text), a trace, a logged request, or a host
    /// program's transcript or permission settings
    file: PathBuf,
    #[command(flatten)]
    hints: Hints,
    /// Further personal data to replace (repeatable)
    #[arg(long, value_name = "REGEX")]
    redact: Vec<Pattern>,
    /// Add, and propose calls for, only the N most asked questions
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Fill in the calls that this model makes, with every write withheld
    #[arg(long, value_name = "MODEL")]
    propose: Option<String>,
}

#[derive(Serialize)]
struct Summary {
    /// Questions or conversations, with the repeats.
    read: usize,
    repeats: usize,
    already_imported: usize,
    /// New, but past `--limit`.
    over_limit: usize,
    added: usize,
    /// Those of `added` that came with their calls.
    with_calls: usize,
    #[serde(flatten)]
    found: Found,
    replaced: BTreeMap<Kind, u64>,
    caution: &'static str,
    files: Vec<String>,
    proposed: Option<Proposed>,
    #[serde(skip)]
    is_of_conversations: bool,
}

pub async fn run(dir: &Path, args: Args) -> Result<Exit> {
    let project = super::load(dir)?;
    if let Some(settings) = PermissionFile::recognise(&args.file)? {
        return host::run(settings, &project, &args.output);
    }
    if let Some(model) = &args.propose {
        propose::check(&project, model)?;
    }
    let mut warnings = Vec::new();
    let input = input::read(&args.file, &args.hints, &mut warnings)?;
    let catalog = catalog_for(&input, &args.hints, &project, &mut warnings).await;
    let secret = Secret::of_project(&project.dir)?;
    let patterns = [&project.config.import.redact[..], &args.redact].concat();
    let mut redactor = Redactor::new(patterns, &secret);
    let mut summary = import(
        &args,
        &input,
        catalog.as_ref(),
        &project,
        &secret,
        &mut redactor,
    )?;
    summary.found.warnings.splice(0..0, warnings);
    warn(&summary.found.warnings);

    let mut proposing = Ok(());
    if let Some(model) = &args.propose {
        let outcome = propose::run(
            dir,
            model,
            &summary.found,
            &secret,
            args.limit(),
            &mut redactor,
        )
        .await;
        proposing = outcome.map(|proposed| summary.proposed = Some(proposed));
    }
    // The drafts are written by now, so they are reported even if no model could be asked.
    args.output.print(&summary, page)?;
    proposing?;
    Ok(Exit::of(
        false,
        summary.proposed.and_then(|proposed| proposed.stopped),
    ))
}

impl Args {
    fn limit(&self) -> usize {
        self.limit.map_or(usize::MAX, usize::from)
    }
}

pub fn warn(warnings: &[String]) {
    for warning in warnings {
        complain(&format!("warning: {warning}\n"));
    }
}

/// The project's tools, if the file names any. Drafts can be written while the servers are down.
async fn catalog_for(
    input: &Input,
    hints: &Hints,
    project: &Project,
    warnings: &mut Vec<String>,
) -> Option<Catalog> {
    if let Input::Tables(tables) = input
        && !questions::name_tools(tables, hints)
    {
        return None;
    }
    match tools::list(project).await {
        Ok(catalog) => Some(catalog),
        Err(why) => {
            warnings.push(format!(
                "{why}\nSo the tools keep the names that the file gives them."
            ));
            None
        }
    }
}

/// Writes the most asked drafts that are new.
fn import(
    args: &Args,
    input: &Input,
    catalog: Option<&Catalog>,
    project: &Project,
    secret: &Secret,
    redactor: &mut Redactor,
) -> Result<Summary> {
    let file_stem = args.file.file_stem().unwrap_or_default().to_string_lossy();
    let stem = name_from(&file_stem, 6, "imported");
    let found = match input {
        Input::Tables(tables) => questions::collect(tables, &args.hints, catalog, redactor),
        Input::Evals(tests) => evals::collect(tests, catalog, redactor),
        Input::Conversations(all) => replays(all, project, catalog, &stem, redactor),
    };
    let found = found.map_err(|why| input::in_file(&args.file, &why))?;
    let new = found.new_to(project, secret);
    let (added, over_limit) = new.split_at(args.limit().min(new.len()));
    let read = found.drafts.values().map(|draft| draft.count).sum();
    Ok(Summary {
        read,
        repeats: read - found.drafts.len(),
        already_imported: found.drafts.len() - new.len(),
        over_limit: over_limit.len(),
        added: added.len(),
        with_calls: added.iter().filter(|draft| draft.calls.is_some()).count(),
        files: found.write(added, project, &stem, secret)?,
        found,
        replaced: std::mem::take(&mut redactor.replaced),
        caution: CAUTION,
        proposed: None,
        is_of_conversations: matches!(input, Input::Conversations(_)),
    })
}

fn page(summary: &Summary) -> Page {
    let mut page = Page::default();
    figures(&mut page, summary);
    if summary.added == 0 {
        page.gap().say(Tone::Plain, "Nothing is new.");
    } else {
        personal_data(page.gap(), summary);
        page.gap().say(
            Tone::Good,
            &format!("Wrote {}.", some_of(&summary.files, 4)),
        );
    }
    if let Some(proposed) = &summary.proposed {
        page.gap().say(Tone::Plain, &proposals(proposed));
    }
    let next = match &summary.proposed {
        Some(proposed) if proposed.filled > 0 => "check the `calls` of each draft",
        _ if summary.added == 0 => return page,
        _ if summary.is_of_conversations => "set the case's `calls` to what should have happened",
        _ if summary.with_calls == summary.added => "check the `calls` of each draft",
        _ if summary.with_calls > 0 => {
            "add `calls` where a draft has none (--propose MODEL fills them in)"
        }
        _ => "give each draft its `calls` (--propose MODEL fills them in)",
    };
    page.gap().say(Tone::Strong, &format!("Next, {next}."));
    page.say(
        Tone::Plain,
        "A draft is skipped until you remove its `draft = true`.",
    );
    page
}

fn figures(page: &mut Page, summary: &Summary) {
    let Summary {
        read,
        repeats,
        added,
        ref found,
        ..
    } = *summary;
    let unit = if summary.is_of_conversations {
        "conversation"
    } else {
        "question"
    };
    let mut text = format!("Read {}", count(read, unit));
    if !found.columns.is_empty() {
        text += &format!(" from the column {}", quoted(&found.columns));
    }
    if found.rows_without_question > 0 {
        text += &format!(
            "; {} had none",
            count(found.rows_without_question, "other row")
        );
    }
    page.say(Tone::Plain, &format!("{text}."));
    let figures = [
        (
            repeats,
            if repeats == 1 {
                "merged as a repeat"
            } else {
                "merged as repeats"
            },
        ),
        (summary.already_imported, "imported before"),
        (summary.over_limit, "past --limit"),
        (
            added,
            if added == 1 {
                "added as a draft"
            } else {
                "added as drafts"
            },
        ),
    ];
    let width = grouped(read as u64).len();
    for (n, what) in figures.into_iter().filter(|(n, _)| *n > 0) {
        page.verbatim(
            Tone::Plain,
            &format!("  {:>width$} {what}", grouped(n as u64)),
        );
    }
    if summary.with_calls > 0 && !summary.is_of_conversations {
        let kept = count(summary.with_calls, "draft");
        page.say(
            Tone::Plain,
            &format!("The file gave the expected tools for {kept}."),
        );
    }
}

fn personal_data(page: &mut Page, summary: &Summary) {
    let kinds = summary.replaced.iter().map(|(kind, n)| kind.counted(*n));
    let mut text = if summary.replaced.is_empty() {
        "Found no personal data.".to_owned()
    } else {
        format!("Replaced with made-up values: {}.", list(kinds, "and"))
    };
    if !summary.found.name_columns.is_empty() {
        text += &format!(
            " Looked for the names in {}.",
            quoted(&summary.found.name_columns)
        );
    }
    page.say(Tone::Plain, &text).say(Tone::Notable, CAUTION);
}

fn proposals(proposed: &Proposed) -> String {
    let Proposed {
        model,
        asked,
        filled,
        withheld_calls,
        usage,
        ..
    } = proposed;
    if *asked == 0 {
        return "No draft from this file lacks `calls`, so no model was asked.".into();
    }
    format!(
        "{model} proposed calls for {filled} of {}, marked model-proposed. That took {}, \
         and {} withheld.",
        count(*asked, "draft"),
        count(usage.tokens(), "token"),
        count(*withheld_calls, "write")
            + if *withheld_calls == 1 {
                " was"
            } else {
                " were"
            },
    )
}

fn quoted(headings: &[String]) -> String {
    some_of(
        &headings
            .iter()
            .map(|heading| format!("`{heading}`"))
            .collect::<Vec<_>>(),
        6,
    )
}
