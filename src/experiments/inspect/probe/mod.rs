//! Calls each tool that only reads, with good and bad arguments, to see how it answers.

mod arguments;
mod findings;

use serde::Serialize;
use serde_json::Value;

use super::{Finding, Inspection, Severity};
use crate::error::{Error, Result};
use crate::host::approval::Confirmation;
use crate::host::results::Results;
use crate::mcp::{Catalog, Tool, ToolResult, effect};
use crate::project::{Project, ServerSpec};
use crate::server::Servers;
use crate::text::states_error;

#[derive(Default, Serialize)]
pub struct Probed {
    pub calls: usize,
    pub tools: Vec<String>,
    /// Those of `tools` that refused every ordinary call, so that little could be learned.
    pub refused: Vec<String>,
    /// The tools that may write, or that a stub answers.
    pub left_out: Vec<String>,
}

/// Adds to `inspection`, whose hosts treat results as `hosts` say. `only` names a single tool.
pub async fn probe(
    project: &Project,
    servers: &Servers,
    hosts: &[Results],
    only: Option<&str>,
    inspection: &mut Inspection,
) -> Result<()> {
    let catalog = inspection.catalog.clone();
    let mut probed = Probed::default();
    for tool in catalog
        .tools
        .iter()
        .filter(|tool| only.is_none_or(|id| id == tool.id))
    {
        let spec = &project.config.servers[&tool.server];
        if !may_call(spec, tool) {
            probed.left_out.push(tool.id.clone());
            continue;
        }
        let mut prober = ToolProber {
            servers,
            catalog: &catalog,
            spec,
            tool,
            calls: 0,
            findings: Vec::new(),
            results: Vec::new(),
        };
        if !prober.probe(project).await? {
            probed.refused.push(tool.id.clone());
        }
        probed.tools.push(tool.id.clone());
        probed.calls += prober.calls;
        inspection.findings.extend(prober.findings);
        for (report, host) in inspection.hosts.iter_mut().zip(hosts) {
            let cut = prober
                .results
                .iter()
                .find_map(|result| findings::cut(host, tool, result));
            report.findings.extend(cut);
        }
    }
    if probed.tools.is_empty() {
        return Err(Error::Usage(
            "--probe calls only tools that are known to only read, and there is none. Name them \
             under `read_only` in hostsim.toml, or with --read-only GLOB"
                .into(),
        ));
    }
    inspection.probe = Some(probed);
    Ok(())
}

/// A glob such as `*` was written for the calls that cases make. It is no leave to send made-up
/// arguments to a tool whose annotation or name says that it writes.
fn may_call(spec: &ServerSpec, tool: &Tool) -> bool {
    let is_named = spec
        .read_only
        .iter()
        .any(|glob| tool.is_named_on_its_server(glob.as_str()));
    let may_write =
        tool.definition["annotations"]["readOnlyHint"] == false || effect::seems_to_write(tool);
    spec.only_reads(tool) && spec.stub(tool).is_none() && (tool.read_only || is_named || !may_write)
}

struct ToolProber<'a> {
    servers: &'a Servers,
    catalog: &'a Catalog,
    spec: &'a ServerSpec,
    tool: &'a Tool,
    calls: usize,
    findings: Vec<Finding>,
    /// Those of the ordinary calls.
    results: Vec<ToolResult>,
}

impl ToolProber<'_> {
    /// False if no ordinary call worked. A bad call then shows nothing by failing too.
    async fn probe(&mut self, project: &Project) -> Result<bool> {
        let tool = self.tool;
        let mut working = None;
        for args in arguments::ordinary(tool, project.cases.iter().map(|case| &*case.value)) {
            let Some(result) = self.call(&args).await? else {
                return Ok(false);
            };
            self.note(findings::of_ordinary_call(tool, &args, &result));
            if succeeded(&result) {
                working.get_or_insert(args);
            }
            self.results.push(result);
        }
        let Some(working) = working else {
            return Ok(false);
        };
        for bad in arguments::bad(tool, &working) {
            if let Some(control) = &bad.control
                && !self
                    .call(control)
                    .await?
                    .is_some_and(|result| succeeded(&result))
            {
                continue;
            }
            let Some(result) = self.call(&bad.args).await? else {
                break;
            };
            self.note(findings::of_bad_call(tool, &bad, &result));
        }
        Ok(true)
    }

    /// `None` if the server gave no answer, which is a finding. Each further call might cost a
    /// whole timeout.
    async fn call(&mut self, args: &Value) -> Result<Option<ToolResult>> {
        let tool = self.tool;
        let timeout = self.spec.timeout();
        let mut lease = self.servers.lease(Default::default(), false).await?;
        lease.connect(tool).await?;
        let outcome = lease
            .call(tool, args, Confirmation::Declined, timeout)
            .await;
        lease.finish();
        self.calls += 1;
        match outcome {
            Ok((result, _)) => {
                self.note(findings::breaches(self.catalog, tool, &result));
                Ok(Some(result))
            }
            Err(fault) => {
                let detail = findings::exchange(args, &fault.message(tool, timeout).0);
                let gist = "a call gets no answer";
                self.note([Finding::new(Severity::Error, Some(&tool.id), gist, detail)]);
                Ok(None)
            }
        }
    }

    /// One example of each finding is enough for a tool.
    fn note(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            if self
                .findings
                .iter()
                .all(|earlier| earlier.gist != finding.gist)
            {
                self.findings.push(finding);
            }
        }
    }
}

fn succeeded(result: &ToolResult) -> bool {
    !result.is_error && !states_error(&result.text())
}
