use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::output::Output;
use super::{Exit, servers, signals};
use crate::checked::Glob;
use crate::error::{Error, Result};
use crate::experiments::inspect::{Inspection, Severity, inspect, probe, saved_catalog};
use crate::experiments::run::{choose_hosts, secrets_of, today};
use crate::host::presets::PREFIX;
use crate::host::{Host, Setup};
use crate::lab::Interrupt;
use crate::mcp::Catalog;
use crate::project::{Config, Project, ServerSpec};
use crate::report::terminal::inspect::{one_tool, overview};
use crate::server::Servers;
use crate::text::{read_text, suggest};

const LARGEST_LIST_MIB: u64 = 16;

#[derive(clap::Args)]
pub struct Args {
    /// Only these hosts (a glob, preset:NAME or live:NAME; repeatable) [default: the project's, or every preset]
    #[arg(long = "host", value_name = "GLOB")]
    hosts: Vec<String>,
    /// Show what each host makes of this one tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Also show what the hosts do to every server, a grid of tools by host, and the tokens
    #[arg(long)]
    all: bool,
    /// Exit with 1 if a finding that is shown is this grave, or graver
    #[arg(long, value_name = "RANK")]
    fail_on: Option<Rank>,
    /// Apply this patch from patches/ first (repeatable)
    #[arg(long = "patch", value_name = "NAME")]
    patches: Vec<String>,
    /// Also call the tools that only read, with good and bad arguments, and check their answers
    #[arg(long, conflicts_with_all = ["patches", "tools_file"])]
    probe: bool,
    /// With --probe, these tools only read, though they are not annotated so (a glob; repeatable)
    #[arg(long, value_name = "GLOB", requires = "probe")]
    read_only: Vec<Glob>,
    /// Inspect this saved result of tools/list, with no project and no server
    #[arg(long, value_name = "FILE", conflicts_with_all = ["url", "command", "patches"])]
    tools_file: Option<PathBuf>,
    /// Inspect the server at this address, with no project
    #[arg(long, conflicts_with = "command")]
    url: Option<String>,
    /// With --url, a header such as 'Authorization: Bearer ${TOKEN}' (repeatable)
    #[arg(long = "header", value_name = "NAME: VALUE", requires = "url")]
    headers: Vec<String>,
    /// With a command, pass it this variable: NAME, or NAME=VALUE (repeatable)
    #[arg(long = "env", value_name = "NAME", requires = "command")]
    variables: Vec<String>,
    /// With no project, the name that hosts would know the server by
    #[arg(long, default_value = "server")]
    name: String,
    #[command(flatten)]
    output: Output,
    /// Inspect the server that this command starts, with no project
    #[arg(last = true)]
    command: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Rank {
    Error,
    Warning,
}

impl Args {
    fn project(&self, dir: &Path) -> Result<Project> {
        if self.tools_file.is_some() {
            return Ok(Project {
                dir: dir.into(),
                ..Project::bare(Config::default())
            });
        }
        if self.url.is_none() && self.command.is_empty() {
            let mut project = super::load(dir)?;
            for server in project.config.value.servers.values_mut() {
                server.read_only.extend(self.read_only.iter().cloned());
            }
            return Ok(project);
        }
        let server = ServerSpec {
            url: self.url.clone(),
            command: self.url.is_none().then(|| self.command.clone()),
            headers: servers::headers(&self.headers)?,
            env: servers::variables(&self.variables),
            read_only: self.read_only.clone(),
            ..ServerSpec::default()
        };
        let config = Config {
            servers: [(self.name.clone(), server)].into(),
            ..Config::default()
        };
        Ok(Project {
            dir: dir.into(),
            ..Project::bare(config)
        })
    }

    async fn catalog(&self, project: &Project) -> Result<Arc<Catalog>> {
        let Some(file) = &self.tools_file else {
            return servers::patched_catalog(project, &self.patches).await;
        };
        let in_project = project.dir.join(file);
        let file = if !file.exists() && in_project.exists() {
            &in_project
        } else {
            file
        };
        let catalog = saved_catalog(&self.name, &read_text(file, LARGEST_LIST_MIB)?);
        let unusable = |why| Error::Usage(format!("cannot inspect {}: {why}", file.display()));
        Ok(catalog.map_err(unusable)?.into())
    }
}

pub async fn run(dir: &Path, args: Args) -> Result<Exit> {
    let project = args.project(dir)?;
    let every_preset = [format!("{PREFIX}*")];
    let patterns = if args.hosts.is_empty() && project.hosts.is_empty() {
        &every_preset
    } else {
        &args.hosts[..]
    };
    let hosts: Vec<_> = choose_hosts(&project, patterns)?
        .into_iter()
        .map(|(host, _)| host)
        .collect();
    let catalog = args.catalog(&project).await?;
    let find = |name: &String| {
        catalog.find(name).ok_or_else(|| {
            Error::Usage(format!(
                "no server has a tool `{name}`; {}",
                suggest(name, catalog.ids())
            ))
        })
    };
    let tool = args.tool.as_ref().map(find).transpose()?;
    let mut captured = HashMap::new();
    for host in &hosts {
        if let Some(program) = &host.profile.program {
            let capture = super::profile::capture(&project, (host, program), &catalog, &[]).await?;
            captured.insert(host.name.as_str(), capture.view);
        }
    }
    let mut inspection = inspect(catalog.clone(), &hosts, &captured, &today())?;
    if args.probe {
        let only = tool.map(|tool| tool.id.as_str());
        probe_servers(&project, &hosts, only, &mut inspection).await?;
    }
    if let Some(tool) = tool {
        inspection.keep_only(&tool.id);
        args.output
            .print(&inspection, |inspection| one_tool(inspection, tool))?;
    } else {
        args.output
            .print(&inspection, |inspection| overview(inspection, args.all))?;
    }
    let gravest = inspection
        .all_findings(args.all)
        .map(|(finding, _)| finding.severity)
        .min();
    let found = matches!(
        (args.fail_on, gravest),
        (Some(_), Some(Severity::Error)) | (Some(Rank::Warning), Some(Severity::Warning))
    );
    Ok(Exit::of(found, None))
}

async fn probe_servers(
    project: &Project,
    hosts: &[Arc<Host>],
    only: Option<&str>,
    inspection: &mut Inspection,
) -> Result<()> {
    let mut result_settings = Vec::new();
    for host in hosts {
        let settings = host.settings(&inspection.catalog, &today())?;
        result_settings.push(
            Setup {
                settings,
                ..Setup::reference("")
            }
            .behaviour()
            .results,
        );
    }
    let interrupt = Interrupt::default();
    signals::listen(&interrupt);
    let servers = Servers::new(&project.config, &project.dir, &secrets_of(project));
    let probing = probe(project, &servers, &result_settings, only, inspection);
    let probed = interrupt.cuts_short(probing).await;
    // Nothing was written, so there is no reset to fail.
    let _ = servers.close().await;
    probed.map_err(|_| Error::Unfinished("interrupted".into()))?
}
