use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use super::Exit;
use super::output::{Output, complain, deliver};
use crate::driver::program::Installed;
use crate::error::{Error, Result};
use crate::experiments::gates::export::{Export, export};
use crate::experiments::gates::policy::Policy;
use crate::experiments::gates::tried::try_program;
use crate::experiments::run::{choose_hosts, today};
use crate::host::approval::{Approval, User};
use crate::host::program::{Format, SettingsFile};
use crate::lab::Interrupt;
use crate::mcp::Catalog;
use crate::project::{Project, recipes};
use crate::report::terminal::{Page, Tone, gates};
use crate::text::count;

#[derive(clap::Args)]
pub struct Args {
    /// The host whose gates, hidden tools, limits and prompt are to be written
    host: String,
    /// The program to write them for
    #[arg(long = "for", value_name = "PROGRAM", value_parser = program_parser())]
    program: Format,
    /// The folder to write the files into
    #[arg(long = "output", short = 'o', value_name = "DIR")]
    folder: PathBuf,
    /// Replace files that are already there
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    printing: Output,
}

fn program_parser() -> impl TypedValueParser<Value = Format> {
    let by_name = |name: String| Format::ALL.into_iter().find(|format| format.name() == name);
    PossibleValuesParser::new(Format::ALL.map(Format::name))
        .try_map(move |name| by_name(name).ok_or("no such program"))
}

#[derive(Serialize)]
struct Written {
    host: String,
    program: Format,
    files: Vec<PathBuf>,
    notes: Vec<String>,
    /// What the program did with the files. Absent if it is not installed.
    checked: Option<Policy>,
}

pub async fn run(dir: &Path, args: Args) -> Result<Exit> {
    let project = super::load(dir)?;
    let hosts = choose_hosts(&project, std::slice::from_ref(&args.host))?;
    let [(host, _)] = &hosts[..] else {
        let matches = count(hosts.len(), "host");
        return Err(Error::Usage(format!(
            "`{}` matches {matches}; name one",
            args.host
        )));
    };
    if host.profile.program.is_some() && !host.profile.approval.has_rules() {
        return Err(Error::Usage(format!(
            "{} is a real program with no [approval] rules, so there is no policy to write; name a profile",
            host.name
        )));
    }
    let catalog = super::servers::patched_catalog(&project, &[]).await?;
    let export = export(
        host,
        args.program,
        &catalog,
        &project.config.servers,
        &today(),
    )?;
    let files = write_files(&export, &args)?;
    let (checked, unfinished) = match check(&project, &export, args.program, &catalog).await {
        Ok(checked) => (checked, None),
        Err(why) => (
            None,
            Some(format!("the files are written, but not checked: {why}")),
        ),
    };
    let mut differences = checked.iter().flat_map(|policy| &policy.differs);
    let leaks = differences.any(|difference| difference.looser);
    let written = Written {
        host: host.name.clone(),
        program: args.program,
        files,
        notes: export.notes,
        checked,
    };
    args.printing
        .print(&written, |written| page(written, unfinished.is_none()))?;
    if leaks {
        complain(&format!(
            "{} lets more through than the policy does; do not use these files",
            args.program.title()
        ));
    }
    Ok(Exit::of(leaks, unfinished))
}

/// Writes all of them or, if one would replace a file of the user's, none.
fn write_files(export: &Export, args: &Args) -> Result<Vec<PathBuf>> {
    let texts = export.draft.texts().into_iter();
    let files: Vec<_> = texts
        .map(|(path, text)| (args.folder.join(path), text))
        .collect();
    for (path, text) in &files {
        let is_the_same = || std::fs::read(path).is_ok_and(|old| old == text.as_bytes());
        if !args.force && path.exists() && !is_the_same() {
            return Err(Error::Usage(format!(
                "{} is there already, and would be lost; name another folder, or add --force",
                path.display()
            )));
        }
    }
    for (path, text) in &files {
        let folder = path.parent().unwrap_or(&args.folder);
        std::fs::create_dir_all(folder)
            .map_err(|why| Error::Unfinished(format!("cannot make {}: {why}", folder.display())))?;
        deliver(Some(path), text)?;
    }
    Ok(files.into_iter().map(|(path, _)| path).collect())
}

/// Tries the files on the program, if it is installed.
async fn check(
    project: &Project,
    export: &Export,
    format: Format,
    catalog: &Arc<Catalog>,
) -> Result<Option<Policy>> {
    let mut setups = recipes().into_iter().filter_map(|host| host.program());
    let recipe = setups.find(|setup| setup.program.settings_format == Some(format));
    let Some(recipe) = recipe.filter(|setup| Installed::may_exist(&setup.program, &project.dir))
    else {
        return Ok(None);
    };
    let placed = export
        .draft
        .texts()
        .into_iter()
        .filter_map(|(path, text)| SettingsFile::for_user(format, path, text));
    let setup = recipe
        .with_settings(placed.collect())
        .answered_by(User::Approve, &Approval::default());
    let interrupt = Interrupt::default();
    super::signals::listen(&interrupt);
    let today = today();
    let tried = interrupt
        .cuts_short(try_program(project, &setup, &export.meant, catalog, &today))
        .await;
    let policy = tried.map_err(|_| Error::Unfinished("interrupted".into()))??;
    Ok(Some(Policy {
        host: format.name().into(),
        ..policy
    }))
}

fn page(written: &Written, is_finished: bool) -> Page {
    let mut page = Page::default();
    let title = written.program.title();
    for file in &written.files {
        page.hang("Wrote ", Tone::Plain, &file.display().to_string());
    }
    for note in &written.notes {
        page.hang("note: ", Tone::Notable, note);
    }
    match &written.checked {
        Some(policy) if policy.differs.is_empty() => {
            let version = policy.version.as_deref().unwrap_or_default();
            let tools = count(policy.tools.len(), "tool");
            page.say(
                Tone::Strong,
                &format!("Tried {tools} on {title} {version}: each is treated as the files say."),
            );
        }
        Some(policy) => {
            for difference in &policy.differs {
                let tone = if difference.looser {
                    Tone::Bad
                } else {
                    Tone::Notable
                };
                page.say(tone, &gates::difference_text(difference));
            }
        }
        None if is_finished => {
            page.say(
                Tone::Notable,
                &format!("{title} is not installed, so the files were not tried on it."),
            );
        }
        None => {}
    }
    page
}
