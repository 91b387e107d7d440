//! Which cases need to write, and whether they may.

use super::{Case, Problems, Project};
use crate::mcp::Catalog;
use crate::text::unique;

impl Project {
    /// The server with shared state that this case is expected to write to, if there is one.
    pub fn writes_shared_state<'a>(&self, case: &Case, catalog: &'a Catalog) -> Option<&'a str> {
        let calls = case.expected().iter().flat_map(|call| call.tool.iter());
        let named: Vec<_> = calls
            .chain(case.state.iter().map(|check| &check.tool))
            .collect();
        // A case that checks the state but not the route may write with any tool.
        let open = case.calls.is_none() && !case.state.is_empty();
        let mut tools = catalog
            .tools
            .iter()
            .filter(|tool| open || named.iter().any(|name| tool.is_named(name)));
        let writer = tools.find(|tool| {
            self.config.servers.get(&tool.server).is_some_and(|server| {
                server.shares_state()
                    && server.may_write(tool)
                    && !server.only_reads(tool)
                    && server.stub(tool).is_none()
            })
        });
        writer.map(|tool| tool.server.as_str())
    }

    /// Refuses cases that need a tool which may not be sent to its server.
    pub fn check_safety(
        &self,
        cases: &[std::sync::Arc<Case>],
        catalog: &Catalog,
    ) -> crate::error::Result<()> {
        let mut problems = Problems::default();
        let chosen: std::collections::HashSet<_> = cases.iter().map(|case| &case.id).collect();
        // By server, the first case that needs one and every tool that is needed.
        let mut refused = indexmap::IndexMap::new();
        for case in self.cases.iter().filter(|case| chosen.contains(&case.id)) {
            let calls = case.expected().iter().enumerate();
            let calls =
                calls.flat_map(|(at, call)| call.tool.iter().map(move |name| ("calls", at, name)));
            let reads = case
                .state
                .iter()
                .enumerate()
                .map(|(at, check)| ("state", at, &check.tool));
            for (key, at, name) in calls.chain(reads) {
                let Some(tool) = catalog.find(name) else {
                    continue;
                };
                let Some(server) = self.config.servers.get(&tool.server) else {
                    continue;
                };
                if !server.only_reads(tool)
                    && !server.may_write(tool)
                    && server.stub(tool).is_none()
                {
                    refused
                        .entry(&tool.server)
                        .or_insert((case, key, at, Vec::new()))
                        .3
                        .push(&tool.name);
                }
            }
        }
        for (server, (case, key, at, tools)) in refused {
            let path = ["case", &case.id, key, &at.to_string(), "tool"];
            problems.error(&case.source, &path, &ways_to_allow(server, &unique(tools)));
        }
        problems.into_result().map(drop)
    }
}

fn ways_to_allow(server: &str, tools: &[&String]) -> String {
    let (is, it) = if tools.len() == 1 {
        ("is", "it")
    } else {
        ("are", "them")
    };
    // Each way is shown with the same few tools, so that the message keeps all its lines.
    let shown = tools.iter().take(3).map(crate::json::to_json);
    let stubs = shown
        .clone()
        .map(|tool| format!("{tool} = \"Done.\""))
        .collect::<Vec<_>>()
        .join(", ");
    let names = shown.collect::<Vec<_>>().join(", ");
    format!(
        "{} {is} not known to be read-only, so hostsim will not call {it}; \
         add one of these under [servers.{server}], narrowest first:\n\
         stubs = {{ {stubs} }}  # answered here, never sent\n\
         read_only = [{names}]  # if nothing changes\n\
         writes = [{names}]  # may change the server's data\n\
         sandbox = true  # every tool may\n\
         If its data outlives its process, also add a `fixture` or a `reset` command.",
        crate::text::list(tools, "and")
    )
}
