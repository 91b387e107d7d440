use std::path::Path;

use futures::future::join_all;
use serde::Serialize;
use serde_json::json;

use super::Exit;
use super::output::{Output, print};
use crate::driver::program::Installed;
use crate::error::{Error, Result};
use crate::host::presets::{ALL, PREFIX};
use crate::host::{Host, recipes};
use crate::json::word;
use crate::project::secrets::Secrets;
use crate::project::{self, CONFIG_FILE, presets};
use crate::report::terminal::{Page, Tone};
use crate::text::suggest;

#[derive(clap::Args)]
pub struct Args {
    /// Print the file of this preset, or of live:NAME, to read or to copy
    #[arg(value_name = "PRESET")]
    name: Option<String>,
    #[command(flatten)]
    output: Output,
}

/// Whether a host's real program is on this machine.
#[derive(Serialize)]
pub struct Presence {
    pub host: String,
    pub installed: bool,
    pub version: Option<String>,
    /// Why it cannot be used.
    pub problem: Option<String>,
}

impl Presence {
    /// One for each of these hosts that is a program.
    pub async fn of(
        hosts: impl Iterator<Item = &Host>,
        dir: &Path,
        secrets: &Secrets,
    ) -> Vec<Self> {
        let programs =
            hosts.filter_map(|host| Some((host.name.clone(), host.profile.program.as_ref()?)));
        let ask = async |(host, program)| {
            let installed = Installed::may_exist(program, dir);
            let asked = if installed {
                Installed::ask(program, dir, secrets).await
            } else {
                Err(format!("`{}` is not installed", program.command[0].as_str()).into())
            };
            let problem = asked.as_ref().err().map(ToString::to_string);
            Self {
                host,
                installed,
                version: asked.ok().and_then(|copy| copy.version),
                problem,
            }
        };
        join_all(programs.map(ask)).await
    }
}

pub async fn run(dir: &Path, Args { name, output }: Args) -> Result<Exit> {
    if let Some(name) = name {
        let text = match name.strip_prefix(recipes::PREFIX) {
            Some(name) => recipe_text(name)?,
            None => preset_text(name.trim_start_matches(PREFIX))?,
        };
        return print(&text).map(|()| Exit::Done);
    }
    let own = if dir.join(CONFIG_FILE).is_file() {
        super::load(dir)?.hosts
    } else {
        Vec::new()
    };
    let own: Vec<Host> = own.into_iter().map(|host| host.value).collect();
    let presets = presets();
    let describe = |host: &Host| {
        let profile = &host.profile;
        let about = host.profile.about.as_ref();
        json!({
            "host": host.name, "extends": profile.extends, "model": profile.model, "owned": host.owned(),
            "grade": about.map(|about| about.grade), "version": about.map(|about| &about.version),
            "date": about.map(|about| &about.date), "not_simulated": profile.not_simulated,
        })
    };
    let hosts: Vec<_> = own.iter().chain(&presets).map(describe).collect();
    let programs = Presence::of(project::recipes().iter(), dir, &Secrets::default()).await;
    let found = json!({"hosts": hosts, "programs": programs});
    output
        .print(&found, |_| page(&own, &presets, &programs))
        .map(|()| Exit::Done)
}

fn recipe_text(name: &str) -> Result<String> {
    let found = recipes::ALL.iter().find(|(known, _)| *known == name);
    let hint = || suggest(name, recipes::ALL.iter().map(|(name, _)| name));
    let unknown = || Error::Usage(format!("there is no recipe for `{name}`; {}", hint()));
    found
        .map(|(_, text)| (*text).to_owned())
        .ok_or_else(unknown)
}

fn preset_text(name: &str) -> Result<String> {
    let found = ALL.iter().find(|(known, _)| *known == name).zip(
        presets()
            .into_iter()
            .find(|host| host.name[PREFIX.len()..] == *name),
    );
    let ((_, text), host) = found.ok_or_else(|| {
        Error::Usage(format!(
            "no preset is named `{name}`; {}",
            suggest(name, ALL.iter().map(|(name, _)| name))
        ))
    })?;
    let inherited = host
        .profile
        .not_simulated
        .iter()
        .filter(|what| !text.contains(what.as_str()));
    Ok(inherited.fold((*text).to_owned(), |text, what| {
        format!("{}\n# Not simulated: {what}\n", text.trim_end())
    }))
}

fn page(own: &[Host], presets: &[Host], programs: &[Presence]) -> Page {
    let mut page = Page::default();
    let or_dot = |text: &Option<String>| text.as_deref().unwrap_or("·").into();
    if !own.is_empty() {
        let row = |host: &Host| {
            vec![
                (&host.name).into(),
                or_dot(&host.profile.extends),
                or_dot(&host.profile.model),
                if host.owned() { "yes" } else { "no" }.into(),
            ]
        };
        page.table(
            1,
            ["host", "extends", "model", "yours to change"],
            own.iter().map(row).collect(),
        );
    }
    let row = |host: &Host| {
        let about = host.profile.about.as_ref()?;
        Some(vec![
            host.name[PREFIX.len()..].into(),
            word(&about.grade).into(),
            (&about.date).into(),
            (&about.version).into(),
        ])
    };
    page.table(
        1,
        ["preset", "evidence", "date", "version"],
        presets.iter().filter_map(row).collect(),
    );
    page.say(
        Tone::Faint,
        "A preset imitates a real host; use one with --host preset:NAME. A captured preset was \
         checked against the requests that the host sent, and a documented one was written from \
         its documentation. `hostsim hosts NAME` prints a preset, with what it leaves out.",
    );
    let row = |program: &Presence| {
        let state = if program.installed {
            "does not start"
        } else {
            "not installed"
        };
        vec![
            (&program.host).into(),
            program.version.as_deref().unwrap_or(state).into(),
        ]
    };
    page.table(
        1,
        ["real program", "version"],
        programs.iter().map(row).collect(),
    );
    page
}
