use std::collections::HashMap;
use std::path::Path;

use super::output::Output;
use super::{Exit, servers};
use crate::error::{Error, Result};
use crate::experiments::inspect::{Severity, inspect};
use crate::experiments::run::{choose_hosts, today};
use crate::host::presets::PREFIX;
use crate::project::{Config, Project, ServerSpec};
use crate::report::terminal::inspect::{one_tool, overview};
use crate::text::suggest;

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
        if self.url.is_none() && self.command.is_empty() {
            return super::load(dir);
        }
        let server = ServerSpec {
            url: self.url.clone(),
            command: self.url.is_none().then(|| self.command.clone()),
            headers: servers::headers(&self.headers)?,
            env: servers::variables(&self.variables),
            ..ServerSpec::default()
        };
        let config = Config { servers: [(self.name.clone(), server)].into(), ..Config::default() };
        Ok(Project { dir: dir.into(), ..Project::bare(config) })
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
    let hosts: Vec<_> =
        choose_hosts(&project, patterns)?.into_iter().map(|(host, _)| host).collect();
    let (catalog, today) = (servers::patched_catalog(&project, &args.patches).await?, today());
    let mut captured = HashMap::new();
    for host in &hosts {
        if let Some(program) = &host.profile.program {
            let capture = super::profile::capture(&project, (host, program), &catalog, &[]).await?;
            captured.insert(host.name.as_str(), capture.view);
        }
    }
    let mut inspection = inspect(catalog.clone(), &hosts, &captured, &today)?;
    if let Some(name) = &args.tool {
        let tool = catalog.find(name).ok_or_else(|| {
            Error::Usage(format!("no server has a tool `{name}`; {}", suggest(name, catalog.ids())))
        })?;
        inspection.keep_only(&tool.id);
        args.output.print(&inspection, |inspection| one_tool(inspection, tool))?;
    } else {
        args.output.print(&inspection, |inspection| overview(inspection, args.all))?;
    }
    let gravest = inspection.all_findings(args.all).map(|(finding, _)| finding.severity).min();
    let found = matches!(
        (args.fail_on, gravest),
        (Some(_), Some(Severity::Error)) | (Some(Rank::Warning), Some(Severity::Warning))
    );
    Ok(Exit::of(found, None))
}
