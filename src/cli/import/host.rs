//! `hostsim import` of a program's permission settings, which makes a host and no case.

use std::path::Path;

use serde::Serialize;

use crate::cli::Exit;
use crate::cli::output::Output;
use crate::error::Result;
use crate::import::files;
use crate::import::setup::permissions::{self, PermissionFile, ProgramHost};
use crate::project::Project;
use crate::report::terminal::{Next, Page, Tone};
use crate::text::list;

#[derive(Serialize)]
struct Summary {
    hosts: Vec<ProgramHost>,
    files: Vec<String>,
    warnings: Vec<String>,
}

pub fn run(file: PermissionFile, project: &Project, output: &Output) -> Result<Exit> {
    let mut warnings = Vec::new();
    let settings = permissions::with_companions(vec![file], &project.dir, &mut warnings)?;
    let mut hosts = permissions::hosts(&settings, &project.dir);
    let mut new_files = files::Files::new();
    for host in &mut hosts {
        match host.imported_before(project) {
            Some(name) => name.clone_into(&mut host.name),
            None => new_files.extend([host.file()]),
        }
    }
    let summary = Summary {
        hosts,
        files: files::create_all(&project.dir, new_files)?,
        warnings,
    };
    super::warn(&summary.warnings);
    output.print(&summary, |summary| page(summary, &project.dir))?;
    Ok(Exit::Done)
}

fn page(summary: &Summary, dir: &Path) -> Page {
    let mut page = Page::default();
    if summary.files.is_empty() {
        page.say(Tone::Plain, "Nothing is new.");
    } else {
        page.say(
            Tone::Good,
            &format!("Wrote {}.", list(&summary.files, "and")),
        );
    }
    describe_hosts(&mut page, &summary.hosts, dir);
    page
}

pub fn describe_hosts(page: &mut Page, hosts: &[ProgramHost], dir: &Path) {
    for ProgramHost {
        name,
        program,
        settings,
        ..
    } in hosts
    {
        let what = format!(
            "The host {name} runs the real {} with {}, hooks included. To see which tools those \
             settings let through, with no model and no call to your server:",
            program.title(),
            list(settings, "and"),
        );
        let command = Next::in_project(dir).command(&["gates", "--policy", "--host", name]);
        page.gap()
            .say(Tone::Plain, &what)
            .verbatim(Tone::Plain, &format!("  {command}"));
    }
}
