//! `hostsim import`: draft cases from support questions or from production conversations.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Exit;
use super::output::{Output, complain};
use super::propose::{self, Proposed};
use crate::checked::Pattern;
use crate::error::{Mistake, Result};
use crate::import::conversation::replays;
use crate::import::drafts::Found;
use crate::import::input::{self, Hints, Input};
use crate::import::personal::{Kind, Redactor};
use crate::import::questions;
use crate::import::words::name_from;
use crate::project::Project;
use crate::report::terminal::{Page, Tone};
use crate::text::{count, grouped, list, some_of};

const CAUTION: &str = "Names in free text can slip through, and so can street addresses. \
                       Read the drafts before you commit them or send them to a model.";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: Output,
    /// Questions as CSV, TSV, xlsx, JSON Lines or text; or a trace, a logged request, or a
    /// transcript of Claude Code, Codex or Gemini CLI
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
    #[serde(flatten)]
    found: Found,
    replaced: BTreeMap<Kind, u64>,
    caution: &'static str,
    files: Vec<String>,
    proposed: Option<Proposed>,
    #[serde(skip)]
    of_conversations: bool,
}

pub async fn run(dir: &Path, args: Args) -> Result<Exit> {
    let project = super::load(dir)?;
    args.propose.iter().try_for_each(|model| propose::check(&project, model))?;
    let limit = args.limit.map_or(usize::MAX, usize::from);
    let mut redactor = Redactor::new([&project.config.import.redact[..], &args.redact].concat());
    let mut summary = import(&args, &project, limit, &mut redactor).await?;
    summary.found.warnings.iter().for_each(|warning| complain(&format!("warning: {warning}\n")));
    let mut proposing = Ok(None);
    if let Some(model) = &args.propose {
        proposing = propose::run(dir, model, &summary.found, limit, &mut redactor).await.map(Some);
    }
    // The drafts are written by now, so they are reported even if no model could be asked.
    summary.proposed = proposing.as_mut().ok().and_then(Option::take);
    args.output.print(&summary, page)?;
    proposing?;
    Ok(Exit::of(false, summary.proposed.and_then(|proposed| proposed.stopped)))
}

/// Writes the `limit` most asked drafts that are new.
async fn import(
    args: &Args,
    project: &Project,
    limit: usize,
    redactor: &mut Redactor,
) -> Result<Summary> {
    let stem =
        name_from(&args.file.file_stem().unwrap_or_default().to_string_lossy(), 6, "imported");
    let input = input::read(&args.file, &args.hints)?;
    let found = match &input {
        Input::Tables(tables) => questions::collect(tables, &args.hints, redactor),
        Input::Conversations(all) => replays(all, project, &stem, redactor).await,
    };
    let found = found.map_err(|why| Mistake(format!("{}: {why}", args.file.display())))?;
    let new = found.new_to(project);
    let (added, over_limit) = new.split_at(limit.min(new.len()));
    let read = found.drafts.values().map(|draft| draft.count).sum();
    Ok(Summary {
        read,
        repeats: read - found.drafts.len(),
        already_imported: found.drafts.len() - new.len(),
        over_limit: over_limit.len(),
        added: added.len(),
        files: found.write(added, project, &stem)?,
        found,
        replaced: std::mem::take(&mut redactor.replaced),
        caution: CAUTION,
        proposed: None,
        of_conversations: matches!(input, Input::Conversations(_)),
    })
}

fn page(summary: &Summary) -> Page {
    let mut page = Page::default();
    figures(&mut page, summary);
    if summary.added == 0 {
        page.gap().say(Tone::Plain, "Nothing is new.");
    } else {
        personal_data(page.gap(), summary);
        page.gap().say(Tone::Good, &format!("Wrote {}.", some_of(&summary.files, 4)));
    }
    if let Some(proposed) = &summary.proposed {
        page.gap().say(Tone::Plain, &proposals(proposed));
    }
    let next = match &summary.proposed {
        Some(proposed) if proposed.filled > 0 => "check the `calls` of each draft",
        _ if summary.added == 0 => return page,
        _ if summary.of_conversations => "set the case's `calls` to what should have happened",
        _ => "give each draft its `calls` (--propose MODEL fills them in)",
    };
    page.gap().say(Tone::Strong, &format!("Next, {next}."));
    page.say(Tone::Plain, "A draft is skipped until you remove its `draft = true`.");
    page
}

fn figures(page: &mut Page, summary: &Summary) {
    let Summary { read, repeats, added, ref found, .. } = *summary;
    let unit = if summary.of_conversations { "conversation" } else { "question" };
    let mut text = format!("Read {}", count(read, unit));
    if !found.columns.is_empty() {
        text += &format!(" from the column {}", quoted(&found.columns));
    }
    if found.rows_without_question > 0 {
        text += &format!("; {} had none", count(found.rows_without_question, "other row"));
    }
    page.say(Tone::Plain, &format!("{text}."));
    let figures = [
        (repeats, if repeats == 1 { "merged as a repeat" } else { "merged as repeats" }),
        (summary.already_imported, "imported before"),
        (summary.over_limit, "past --limit"),
        (added, if added == 1 { "added as a draft" } else { "added as drafts" }),
    ];
    let width = grouped(read as u64).len();
    for (n, what) in figures.into_iter().filter(|(n, _)| *n > 0) {
        page.verbatim(Tone::Plain, &format!("  {:>width$} {what}", grouped(n as u64)));
    }
}

fn personal_data(page: &mut Page, summary: &Summary) {
    let kinds = summary.replaced.iter().map(|(kind, n)| kind.counted(*n));
    let mut text = match summary.replaced.is_empty() {
        true => "Found no personal data.".to_owned(),
        false => format!("Replaced with stand-ins: {}.", list(kinds, "and")),
    };
    if !summary.found.name_columns.is_empty() {
        text += &format!(" Looked for the names in {}.", quoted(&summary.found.name_columns));
    }
    page.say(Tone::Plain, &text).say(Tone::Notable, CAUTION);
}

fn proposals(proposed: &Proposed) -> String {
    let Proposed { model, asked, filled, withheld_calls, usage, .. } = proposed;
    if *asked == 0 {
        return "No draft from this file lacks `calls`, so no model was asked.".into();
    }
    format!(
        "{model} proposed calls for {filled} of {}, marked model-proposed. That took {}, \
         and {} withheld.",
        count(*asked, "draft"),
        count(usage.tokens(), "token"),
        count(*withheld_calls, "write") + if *withheld_calls == 1 { " was" } else { " were" },
    )
}

fn quoted(headings: &[String]) -> String {
    some_of(&headings.iter().map(|heading| format!("`{heading}`")).collect::<Vec<_>>(), 6)
}
