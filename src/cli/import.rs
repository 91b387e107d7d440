//! `hostsim import`: draft cases from support questions or from production conversations.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use serde::Serialize;

use super::Exit;
use super::output::{Output, complain};
use super::propose::{self, Proposed};
use crate::checked::Pattern;
use crate::error::{Error, Result};
use crate::experiments::run::secrets_of;
use crate::import::conversation::{Conversation, Replays, replays};
use crate::import::input::{self, Hints, Input};
use crate::import::personal::{Kind, Redactor};
use crate::import::{drafts, questions};
use crate::project::Project;
use crate::report::terminal::{Page, Tone};
use crate::server::Servers;
use crate::text::{count, grouped, list, some_of};

const CAUTION: &str = "Names in free text can slip through, and so can street addresses. \
                       Read the drafts before you commit them or send them to a model.";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    output: Output,
    /// Questions as CSV, TSV, xlsx, JSON Lines or text; or a trace or a logged request as JSON
    file: PathBuf,
    /// The heading or number of the column with the questions
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
    /// The sheet to read [default: each one with questions]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// A further column of people's names (repeatable)
    #[arg(long, value_name = "COLUMN")]
    names: Vec<String>,
    /// Further personal data to replace (repeatable)
    #[arg(long, value_name = "REGEX")]
    redact: Vec<Pattern>,
    /// The file's encoding, such as windows-1252 [default: detected]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// Add, and propose calls for, only the N most asked questions
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Fill in the calls that this model makes, with every write withheld
    #[arg(long, value_name = "MODEL")]
    propose: Option<String>,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    let found = Encoding::for_label_no_replacement(label.as_bytes());
    found.ok_or("unknown encoding; try utf-8, utf-16le, windows-1252 or macintosh")
}

#[derive(Default, Serialize)]
struct Summary {
    /// Questions or conversations, with the repeats.
    read: u64,
    repeats: u64,
    already_imported: usize,
    /// New, but past `--limit`.
    over_limit: usize,
    added: usize,
    rows_without_question: usize,
    columns: Vec<String>,
    name_columns: Vec<String>,
    replaced: BTreeMap<Kind, u64>,
    caution: &'static str,
    files: Vec<String>,
    warnings: Vec<String>,
    proposed: Option<Proposed>,
    #[serde(skip)]
    of_conversations: bool,
}

impl Args {
    fn limit(&self) -> usize {
        self.limit.map_or(usize::MAX, usize::from)
    }

    fn redactor(&self, project: &Project) -> Redactor {
        Redactor::new([&project.config.import.redact[..], &self.redact].concat())
    }
}

pub async fn run(dir: &Path, args: Args) -> Result<Exit> {
    let project = super::load(dir)?;
    args.propose.iter().try_for_each(|model| propose::check(&project, model))?;
    let (mut summary, keys) = import(&args, &project).await?;
    summary.warnings.iter().for_each(|warning| complain(&format!("warning: {warning}\n")));
    let mut proposing = Ok(None);
    if let Some(model) = &args.propose {
        let redactor = &mut args.redactor(&project);
        proposing = propose::run(dir, model, (&keys, args.limit()), redactor).await.map(Some);
    }
    // The drafts are written by now, so they are reported even if no model could be asked.
    summary.proposed = proposing.as_mut().ok().and_then(Option::take);
    args.output.print(&summary, page)?;
    proposing?;
    Ok(Exit::of(false, summary.proposed.and_then(|proposed| proposed.stopped)))
}

/// Writes the drafts. Also gives the keys of all the file's questions, new or not.
async fn import(args: &Args, project: &Project) -> Result<(Summary, HashSet<String>)> {
    let hints = Hints {
        column: args.column.clone(),
        sheet: args.sheet.clone(),
        names: args.names.clone(),
        encoding: args.encoding,
    };
    let stem = drafts::stem_for(&args.file);
    let in_file = |why| Error::Usage(format!("{}: {why}", args.file.display()));
    let mut redactor = args.redactor(project);
    let mut summary = Summary { caution: CAUTION, ..Summary::default() };
    let (found, mut hosts) = match input::read(&args.file, &hints).map_err(Error::Usage)? {
        Input::Tables(tables) => {
            let found = questions::collect(&tables, &hints, &mut redactor).map_err(in_file)?;
            summary.rows_without_question = found.without_question;
            (summary.columns, summary.name_columns) = (found.columns, found.name_columns);
            summary.warnings = found.warnings;
            (found.drafts, Default::default())
        }
        Input::Conversations(all) => {
            let found = replay(&all, project, &stem, &mut redactor).await.map_err(in_file)?;
            (summary.of_conversations, summary.warnings) = (true, found.warnings);
            (found.drafts, found.hosts)
        }
    };
    let keys = found.keys();
    (summary.read, summary.repeats) = (found.total(), found.total() - keys.len() as u64);
    let mut new = found.new_to(project);
    summary.already_imported = keys.len() - new.len();
    new.truncate(args.limit());
    (summary.added, summary.over_limit) =
        (new.len(), keys.len() - summary.already_imported - new.len());
    hosts.retain(|name, _| new.iter().any(|draft| draft.host.as_ref() == Some(name)));
    summary.files = drafts::write(project, &stem, &new, hosts.into_values().collect())?;
    summary.replaced = redactor.replaced;
    Ok((summary, keys))
}

/// The servers tell which logged tools are theirs. A case can be written without them.
async fn replay(
    conversations: &[Conversation],
    project: &Project,
    stem: &str,
    redactor: &mut Redactor,
) -> Result<Replays, String> {
    let servers = Servers::new(&project.config, &project.dir, &secrets_of(project));
    let catalog = servers.catalog().await.map(|(catalog, _)| catalog);
    servers.close().await.map_err(|why| why.0)?;
    let mut found = replays(conversations, project, catalog.as_ref().ok(), stem, redactor)?;
    let unchecked = |why| format!("tools keep the names that the log gives them, since {why}");
    found.warnings.extend(catalog.err().map(unchecked));
    Ok(found)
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
    let mut read = format!(
        "Read {}",
        count(summary.read, if summary.of_conversations { "conversation" } else { "question" })
    );
    if !summary.columns.is_empty() {
        read += &format!(" from the column {}", quoted(&summary.columns));
    }
    if summary.rows_without_question > 0 {
        read += &format!("; {} had none", count(summary.rows_without_question, "other row"));
    }
    page.say(Tone::Plain, &format!("{read}."));
    let figures = [
        (
            summary.repeats,
            if summary.repeats == 1 { "merged as a repeat" } else { "merged as repeats" },
        ),
        (summary.already_imported as u64, "imported before"),
        (summary.over_limit as u64, "past --limit"),
        (
            summary.added as u64,
            if summary.added == 1 { "added as a draft" } else { "added as drafts" },
        ),
    ];
    let width = grouped(summary.read).len();
    for (n, what) in figures.into_iter().filter(|(n, _)| *n > 0) {
        page.verbatim(Tone::Plain, &format!("  {:>width$} {what}", grouped(n)));
    }
}

fn personal_data(page: &mut Page, summary: &Summary) {
    let kinds = summary.replaced.iter().map(|(kind, n)| kind.counted(*n));
    let mut text = match summary.replaced.is_empty() {
        true => "Found no personal data.".to_owned(),
        false => format!("Replaced with stand-ins: {}.", list(kinds, "and")),
    };
    if !summary.name_columns.is_empty() {
        text += &format!(" Looked for the names in {}.", quoted(&summary.name_columns));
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
