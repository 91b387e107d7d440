//! What each host does to the tools, and what is wrong with them as published.
//! Only `probe` does any I/O.

mod lint;
mod losses;
mod mentions;
mod probe;
mod saved;
mod shapes;

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

pub use probe::{Probed, probe};
pub use saved::saved_catalog;

use crate::error::Mistake;
use crate::host::{Host, Setup, View};
use crate::mcp::{Catalog, ServerInfo};

#[derive(Serialize)]
pub struct Inspection {
    pub servers: Vec<ServerInfo>,
    /// On the servers themselves, whatever the host.
    pub findings: Vec<Finding>,
    pub hosts: Vec<HostReport>,
    /// What `--probe` called. Its findings are among the others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probed>,
    #[serde(skip)]
    pub catalog: Arc<Catalog>,
}

#[derive(Serialize)]
pub struct HostReport {
    pub host: String,
    /// As the model receives them, those behind a search included.
    pub tools: Vec<Received>,
    pub findings: Vec<Finding>,
    /// An estimate of what the tools add to the first request.
    pub tokens: u64,
}

#[derive(Serialize)]
pub struct Received {
    pub name: String,
    pub shown_as: String,
    pub description: String,
    pub parameters: Value,
    pub deferred: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    /// Absent where it is about a server as a whole.
    pub tool: Option<String>,
    pub message: String,
    pub severity: Severity,
    /// The host does this to every server, so it says nothing about this one.
    pub general: bool,
    /// The message without its details, for telling many findings as one.
    #[serde(skip)]
    pub gist: String,
    #[serde(skip)]
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// A tool or a parameter cannot be used.
    Error,
    /// The model lacks something that it may need.
    Warning,
    Note,
}

impl Finding {
    fn new(
        severity: Severity,
        tool: Option<&str>,
        gist: impl Into<String>,
        detail: impl Into<String>,
    ) -> Self {
        let gist = gist.into();
        let detail = detail.into();
        let message = if detail.is_empty() {
            gist.clone()
        } else {
            format!("{gist}: {detail}")
        };
        Self {
            tool: tool.map(Into::into),
            message,
            severity,
            general: false,
            gist,
            detail,
        }
    }

    fn general(self) -> Self {
        Self {
            general: true,
            ..self
        }
    }
}

/// `captured` holds what each host that is a program showed. The error is a prompt that does not render.
pub fn inspect(
    catalog: Arc<Catalog>,
    hosts: &[Arc<Host>],
    captured: &HashMap<&str, View>,
    today: &str,
) -> Result<Inspection, Mistake> {
    let published: Vec<_> = catalog
        .tools
        .iter()
        .map(|tool| losses::Facts::of(tool.schema()))
        .collect();
    let report = |host: &Arc<Host>| {
        let behaviour = Setup {
            settings: host.settings(&catalog, today)?,
            ..Setup::reference("")
        }
        .behaviour();
        let view = captured
            .get(host.name.as_str())
            .cloned()
            .unwrap_or_else(|| behaviour.view(&catalog));
        let findings = losses::find(host, &behaviour, &view, &published);
        let tokens = view.offered(&[]).map(|shown| shown.tokens()).sum();
        let servers_tools = view.tools.into_iter().filter_map(|shown| {
            let name = shown.id()?.to_owned();
            Some(Received {
                name,
                shown_as: shown.name,
                description: shown.description,
                parameters: shown.parameters,
                deferred: shown.deferred,
            })
        });
        Ok(HostReport {
            host: host.name.clone(),
            tools: servers_tools.collect(),
            findings,
            tokens,
        })
    };
    let hosts = hosts.iter().map(report).collect::<Result<_, Mistake>>()?;
    Ok(Inspection {
        servers: catalog.servers.clone(),
        findings: lint::find(&catalog),
        hosts,
        probe: None,
        catalog,
    })
}

impl Inspection {
    /// Each finding, with the host that brings it about. `general` ones only if asked for.
    pub fn all_findings(
        &self,
        general: bool,
    ) -> impl Iterator<Item = (&Finding, Option<&HostReport>)> {
        let by_hosts = (self.hosts.iter()).flat_map(|host| {
            host.findings
                .iter()
                .map(move |finding| (finding, Some(host)))
        });
        let all = self
            .findings
            .iter()
            .map(|finding| (finding, None))
            .chain(by_hosts);
        all.filter(move |(finding, _)| general || !finding.general)
    }

    pub fn keep_only(&mut self, tool: &str) {
        let about_it =
            |finding: &Finding| finding.tool.as_deref().is_none_or(|named| named == tool);
        self.findings.retain(about_it);
        for host in &mut self.hosts {
            host.findings.retain(about_it);
            host.tools.retain(|received| received.name == tool);
        }
    }
}
