//! The project's tools, and the names that other programs' files give them.

use crate::error::Result;
use crate::experiments::run::secrets_of;
use crate::mcp::{Catalog, Tool};
use crate::project::Project;
use crate::server::Servers;

/// Starts the servers only to list their tools.
pub async fn list(project: &Project) -> Result<Catalog> {
    let servers = Servers::new(&project.config, &project.dir, &secrets_of(project));
    let listed = servers.catalog().await;
    // Nothing was written, so there is no reset to fail.
    let _ = servers.close().await;
    listed.map(|(catalog, _)| catalog)
}

/// The server's tool that a host showed under this name, perhaps behind a prefix.
pub fn published<'a>(catalog: &'a Catalog, shown: &str) -> Option<&'a Tool> {
    // Hosts put an underscore for what their API does not take in a name.
    let plain = |name: &str| name.replace(['.', '-'], "_");
    let plainly_shown = plain(shown);
    let fits = |tool: &&Tool| {
        plainly_shown
            .strip_suffix(&plain(&tool.name))
            .is_some_and(|prefix| {
                prefix.is_empty()
                    || prefix.ends_with("__")
                    || prefix.ends_with(['_', '/', ':'])
                        && (prefix.starts_with("mcp") || prefix.contains(&plain(&tool.server)))
            })
    };
    let closeness = |tool: &&Tool| {
        (
            tool.name.len(),
            shown.ends_with(&tool.name),
            plainly_shown.contains(&plain(&tool.server)),
        )
    };
    catalog
        .tools
        .iter()
        .map(AsRef::as_ref)
        .filter(fits)
        .max_by_key(closeness)
}
