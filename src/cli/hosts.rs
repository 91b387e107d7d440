use std::path::Path;

use serde_json::json;

use super::Exit;
use super::output::{Output, print};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::host::presets::{ALL, PREFIX};
use crate::json::word;
use crate::project::{CONFIG_FILE, presets};
use crate::report::terminal::{Page, Tone};
use crate::text::suggest;

#[derive(clap::Args)]
pub struct Args {
    /// Print this preset's file, to read or to copy
    #[arg(value_name = "PRESET")]
    name: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(dir: &Path, Args { name, output }: Args) -> Result<Exit> {
    if let Some(name) = name {
        return print(&preset_text(name.trim_start_matches(PREFIX))?).map(|()| Exit::Done);
    }
    let own = if dir.join(CONFIG_FILE).is_file() { super::load(dir)?.hosts } else { Vec::new() };
    let (own, presets): (Vec<Host>, _) =
        (own.into_iter().map(|host| host.value).collect(), presets());
    let describe = |host: &Host| {
        let (profile, about) = (&host.profile, host.profile.about.as_ref());
        json!({
            "host": host.name, "extends": profile.extends, "model": profile.model, "owned": host.owned(),
            "grade": about.map(|about| about.grade), "version": about.map(|about| &about.version),
            "date": about.map(|about| &about.date), "not_simulated": profile.not_simulated,
        })
    };
    let hosts: Vec<_> = own.iter().chain(&presets).map(describe).collect();
    output.print(&json!({"hosts": hosts}), |_| page(&own, &presets)).map(|()| Exit::Done)
}

fn preset_text(name: &str) -> Result<String> {
    let found = ALL
        .iter()
        .find(|(known, _)| *known == name)
        .zip(presets().into_iter().find(|host| host.name[PREFIX.len()..] == *name));
    let ((_, text), host) = found.ok_or_else(|| {
        Error::Usage(format!(
            "no preset is named `{name}`; {}",
            suggest(name, ALL.iter().map(|(name, _)| name))
        ))
    })?;
    let inherited = host.profile.not_simulated.iter().filter(|what| !text.contains(what.as_str()));
    Ok(inherited.fold((*text).to_owned(), |text, what| {
        format!("{}\n# Not simulated: {what}\n", text.trim_end())
    }))
}

fn page(own: &[Host], presets: &[Host]) -> Page {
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
        page.table(1, ["host", "extends", "model", "owned"], own.iter().map(row).collect());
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
    page.table(1, ["preset", "grade", "date", "version"], presets.iter().filter_map(row).collect());
    page.say(Tone::Faint, "captured: checked against what the real host sent. documented: only read about. Use one as --host preset:NAME. `hostsim hosts NAME` prints its file, with what it does not simulate.");
    page
}
