use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Exit, output, signals};
use crate::driver::program::{Capture, Installed, PlannedCall};
use crate::error::{Error, Outage, Result};
use crate::experiments::profile::{Probe, imitate};
use crate::experiments::run::{choose_hosts, secrets_of, today};
use crate::host::{Host, HostEra, Program, recipes};
use crate::lab::Interrupt;
use crate::mcp::{Catalog, era};
use crate::project::{CONFIG_FILE, Config, Project};

#[derive(clap::Args)]
pub struct Args {
    /// A host with a [program], or live:NAME
    host: String,
    /// Write the profile to this file, such as hosts/NAME.toml
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn run(dir: &Path, args: Args) -> Result<Exit> {
    let project = if args.host.starts_with(recipes::PREFIX) && !dir.join(CONFIG_FILE).exists() {
        Project {
            dir: dir.into(),
            ..Project::bare(Config::default())
        }
    } else {
        super::load(dir)?
    };
    let hosts = choose_hosts(&project, std::slice::from_ref(&args.host))?;
    let [(host, _)] = &hosts[..] else {
        return Err(Error::Usage(format!(
            "`{}` matches {} hosts; name one",
            args.host,
            hosts.len()
        )));
    };
    let program = host.profile.program.as_ref().ok_or_else(|| {
        Error::Usage(format!(
            "{} is a profile already; name a host with a [program], such as live:codex",
            host.name
        ))
    })?;
    if let Some(file) = args.output.as_ref().filter(|file| holds_program(file)) {
        return Err(Error::Usage(format!(
            "{} holds a [program], which would be lost; name another file",
            file.display()
        )));
    }
    let probe = Probe::new();
    let planned: Vec<_> = probe.samples.iter().map(|sample| &sample.call).collect();
    let captured = capture(&project, (host, program), &probe.catalog, &planned).await?;
    let era = if captured.tried_modern_era {
        HostEra::Both
    } else {
        era_beyond_http(&project, program, &probe.catalog).await?
    };
    let installed = Installed::ask(program, &project.dir, &secrets_of(&project)).await?;
    let name = host.name.trim_start_matches(recipes::PREFIX);
    let version = installed
        .version
        .map_or(name.into(), |version| format!("{name} {version}"));
    let profile = imitate(host, &probe, &captured, era, &version, &today());
    output::deliver(args.output.as_deref(), &profile).map(|()| Exit::Done)
}

/// The era of a program that spoke only the legacy one over HTTP. It may do otherwise on stdio.
async fn era_beyond_http(project: &Project, program: &Program, probe: &Catalog) -> Result<HostEra> {
    let mut catalog = probe.clone();
    catalog.tools.truncate(1);
    for server in &mut catalog.servers {
        server.protocol = era::MODERN.into();
    }
    let captured = capture_quietly(project, program, &Arc::new(catalog), &[]).await?;
    let tried_modern_era = captured.is_ok_and(|capture| capture.tried_modern_era);
    Ok(if tried_modern_era {
        HostEra::LegacyOverHttp
    } else {
        HostEra::Legacy
    })
}

fn holds_program(file: &Path) -> bool {
    let keys = std::fs::read_to_string(file)
        .ok()
        .and_then(|text| text.parse::<toml::Table>().ok());
    keys.is_some_and(|keys| keys.contains_key("program"))
}

/// What a host's program makes of these tools and calls.
pub async fn capture(
    project: &Project,
    (host, program): (&Host, &Program),
    catalog: &Arc<Catalog>,
    planned: &[&PlannedCall],
) -> Result<Capture> {
    if let Some(note) = &program.rehearsal.note {
        output::complain(&format!("note: on {}, {note}", host.name));
    }
    let captured = capture_quietly(project, program, catalog, planned).await?;
    captured.map_err(|why| Error::Unfinished(format!("on {}, {why}", host.name)))
}

/// The outer error is Ctrl-C.
async fn capture_quietly(
    project: &Project,
    program: &Program,
    catalog: &Arc<Catalog>,
    planned: &[&PlannedCall],
) -> Result<Result<Capture, Outage>> {
    let interrupt = Interrupt::default();
    signals::listen(&interrupt);
    let secrets = secrets_of(project);
    let capture =
        crate::driver::program::capture(program, (catalog, planned), &project.dir, &secrets);
    interrupt
        .cuts_short(capture)
        .await
        .map_err(|_| Error::Unfinished("interrupted".into()))
}
