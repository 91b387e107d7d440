use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::hosts::Presence;
use super::output::{Output, warn};
use super::{Exit, servers};
use crate::error::{Error, Outage, Result};
use crate::experiments::run::{secrets_of, today};
use crate::host::{Origin, Shown};
use crate::mcp::Catalog;
use crate::model::Endpoint;
use crate::project::{Config, Project, recipes};
use crate::report::terminal::{Page, Tone};
use crate::text::{count, unique};

#[derive(clap::Args)]
pub struct Args {
    /// Check this model instead of the project's (a name, or API:NAME; repeatable)
    #[arg(long = "model", value_name = "MODEL")]
    models: Vec<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Health {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Check {
    subject: String,
    status: Health,
    message: String,
}

impl Check {
    fn of(subject: String, outcome: Result<(Health, String), Outage>) -> Self {
        let (status, message) = outcome.unwrap_or_else(|why| (Health::Failed, why.0));
        Self {
            subject,
            status,
            message,
        }
    }
}

pub async fn run(dir: &Path, Args { models, output }: Args) -> Result<Exit> {
    let project = super::load(dir)?;
    let files = [
        (project.hosts.len(), "host"),
        (project.cases.len(), "case"),
        (project.patches.len(), "patch file"),
    ];
    let mut checks = vec![Check::of(
        "project".into(),
        Ok((Health::Ok, files.map(|(n, noun)| count(n, noun)).join(", "))),
    )];
    let catalog = check_servers(&project, &mut checks).await;
    checks.extend(check_programs(&project).await);
    let defaults = &project.config.defaults;
    let in_use = project
        .hosts
        .iter()
        .filter_map(|host| host.profile.model.as_ref())
        .chain([&defaults.model])
        .chain(&defaults.judge);
    let own = project
        .config
        .models
        .keys()
        .chain(in_use)
        .cloned()
        .collect();
    for name in unique(if models.is_empty() { own } else { models }) {
        checks.push(Check::of(
            format!("model {name}"),
            check_model(&project, &name).await,
        ));
    }
    let fit = catalog.map(|catalog| {
        warn(&project.check_against(&catalog, &today())?);
        let cases: Vec<_> = project
            .cases
            .iter()
            .filter(|case| !case.draft)
            .map(|case| Arc::clone(case))
            .collect();
        project.check_safety(&cases, &catalog)
    });
    output.print(&json!({"checks": checks}), |_| page(&checks))?;
    fit.transpose()?;
    let failed = checks
        .iter()
        .filter(|check| check.status == Health::Failed)
        .count();
    Ok(Exit::of(
        false,
        (failed > 0).then(|| format!("{} failed", count(failed, "check"))),
    ))
}

/// Each by itself, so that one that is down does not hide the next.
async fn check_servers(project: &Project, checks: &mut Vec<Check>) -> Option<Catalog> {
    let mut servers = Vec::new();
    let mut tools = Vec::new();
    for (name, spec) in &project.config.servers {
        let config = Config {
            servers: [(name.clone(), spec.clone())].into(),
            ..project.config.value.clone()
        };
        let listed = servers::catalog(&Project {
            dir: project.dir.clone(),
            ..Project::bare(config)
        })
        .await;
        let outcome =
            listed
                .map_err(|why: Error| Outage(why.to_string()))
                .map(|(catalog, noise)| {
                    let found = format!(
                        "{}, MCP {}",
                        count(catalog.tools.len(), "tool"),
                        catalog.servers[0].protocol
                    );
                    servers.extend(catalog.servers);
                    tools.extend(catalog.tools.iter().map(|tool| tool.as_ref().clone()));
                    noise.first().map_or((Health::Ok, found), |noise| {
                        (
                            Health::Warning,
                            noise.trim_start_matches("warning: ").into(),
                        )
                    })
                });
        checks.push(Check::of(format!("server {name}"), outcome));
    }
    (servers.len() == project.config.servers.len()).then(|| Catalog::new(servers, tools))
}

/// The project's own programs must work. A built-in `live:` host is listed only if it is installed.
async fn check_programs(project: &Project) -> Vec<Check> {
    let secrets = secrets_of(project);
    let recipes = recipes();
    let own = Presence::of(
        project.hosts.iter().map(|host| &host.value),
        &project.dir,
        &secrets,
    )
    .await;
    let shipped = Presence::of(recipes.iter(), &project.dir, &secrets).await;
    let check = |Presence {
                     host,
                     version,
                     problem,
                     ..
                 },
                 broken| {
        let works = (
            Health::Ok,
            version.map_or("installed".into(), |it| format!("version {it}")),
        );
        Check::of(
            format!("host {host}"),
            Ok(problem.map_or(works, |why| (broken, why))),
        )
    };
    let shipped = shipped.into_iter().filter(|program| program.installed);
    let own = own
        .into_iter()
        .map(|program| check(program, Health::Failed));
    own.chain(shipped.map(|program| check(program, Health::Warning)))
        .collect()
}

async fn check_model(project: &Project, name: &str) -> Result<(Health, String), Outage> {
    let spec = project.config.model(name)?;
    if spec.traits().is_rehearsal {
        return Ok((Health::Ok, "built in, and needs no key".into()));
    }
    let city =
        json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let tool = Shown::new(
        "get_weather",
        "Get the weather in a city.",
        city,
        Origin::Builtin,
    );
    let endpoint = Endpoint::new(name, &spec, &secrets_of(project))?;
    let reply = endpoint
        .ask("", "What is the weather in Oslo? Use the tool.", &[&tool])
        .await;
    let reply = reply.map_err(|fault| fault.message().to_owned())?;
    if reply.calls.is_empty() {
        let doubt = "answers, but did not call a tool when told to; check that the model and its \
                     server support tools";
        return Ok((Health::Warning, doubt.into()));
    }
    Ok((Health::Ok, "answers, and calls tools".into()))
}

fn page(checks: &[Check]) -> Page {
    let mut page = Page::default();
    for check in checks {
        let (mark, tone) = match check.status {
            Health::Ok => ("✓ ", Tone::Plain),
            Health::Warning => ("! ", Tone::Notable),
            Health::Failed => ("✗ ", Tone::Bad),
        };
        page.hang(mark, tone, &format!("{}: {}", check.subject, check.message));
    }
    page
}
