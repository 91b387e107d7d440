//! Which cases need to write, and whether they may.

use super::{Case, Problems, Project};
use crate::mcp::Catalog;

impl Project {
    /// The server with shared state that this case is expected to write to, if there is one.
    pub fn writes_shared_state<'a>(&self, case: &Case, catalog: &'a Catalog) -> Option<&'a str> {
        let calls = case.expected().iter().flat_map(|call| call.tool.iter());
        let named: Vec<_> = calls.chain(case.state.iter().map(|check| &check.tool)).collect();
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
        for case in self.cases.iter().filter(|case| chosen.contains(&case.id)) {
            let calls = case
                .expected()
                .iter()
                .flat_map(|call| call.tool.iter().map(|name| ("calls", name)));
            for (key, name) in calls.chain(case.state.iter().map(|check| ("state", &check.tool))) {
                let Some(tool) = catalog.find(name) else { continue };
                let Some(server) = self.config.servers.get(&tool.server) else { continue };
                if server.only_reads(tool) || server.may_write(tool) || server.stub(tool).is_some()
                {
                    continue;
                }
                let (tool, server) = (&tool.name, &tool.server);
                let message = format!(
                    "{tool} is not known to be read-only, so hostsim will not call it; \
                     add one of these under [servers.{server}], narrowest first:\n\
                     stubs = {{ {tool} = \"Done.\" }}  # answer it here, never send it\n\
                     read_only = [\"{tool}\"]  # if it changes nothing\n\
                     writes = [\"{tool}\"]  # let it change the server's data\n\
                     sandbox = true  # let every tool do so\n\
                     If its data outlives its process, also add a `reset` command."
                );
                problems.error(&case.source, &["case", &case.id, key], &message);
            }
        }
        problems.into_result().map(drop)
    }
}
