//! For commands that need a server's tools, and no trial.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{output, signals};
use crate::error::{Error, Result};
use crate::experiments::run::{add_legacy_lists, list_tools, secrets_of, today};
use crate::host::HostEra;
use crate::lab::Interrupt;
use crate::mcp::Catalog;
use crate::project::{Patch, Project};
use crate::server::Servers;

/// Starts the servers, lists their tools and stops them again. Also gives warnings.
pub async fn catalog(project: &Project) -> Result<(Catalog, Vec<String>)> {
    catalog_for(project, HostEra::Both).await
}

/// With `Legacy`, it also holds what the servers list for hosts of that era.
async fn catalog_for(project: &Project, oldest_host: HostEra) -> Result<(Catalog, Vec<String>)> {
    let interrupt = Interrupt::default();
    signals::listen(&interrupt);
    let servers = Servers::new(&project.config, &project.dir, &secrets_of(project));
    let listed = async {
        let (mut catalog, noise) = list_tools(&servers, &interrupt).await?;
        if oldest_host == HostEra::Legacy {
            add_legacy_lists(&servers, &mut catalog, &interrupt).await?;
        }
        Ok((catalog, noise))
    };
    let listed = listed.await;
    // Nothing was written, so there is no reset to fail.
    let _ = servers.close().await;
    listed
}

/// The tools with these patches applied, after the project's warnings have been printed.
pub async fn patched_catalog(project: &Project, patches: &[String]) -> Result<Arc<Catalog>> {
    let patches = patches
        .iter()
        .map(|name| project.patch(name))
        .collect::<Result<Vec<_>>>()?;
    let (catalog, noise) = catalog_for(project, HostEra::Legacy).await?;
    output::warn(&[noise, project.check_against(&catalog, &today())?].concat());
    Ok(Patch::apply_all(patches, catalog).into())
}

/// From `--header`. The error does not quote the header, which may hold a key.
pub fn headers(given: &[String]) -> Result<BTreeMap<String, String>> {
    let pairs = given.iter().map(|header| {
        header
            .split_once(':')
            .map(|(name, value)| (name.trim().into(), value.trim().into()))
    });
    let example = "write a --header like 'Authorization: Bearer ${TOKEN}'";
    pairs
        .collect::<Option<_>>()
        .ok_or(Error::Usage(example.into()))
}

/// From `--env`, where a bare name passes on the user's own variable.
pub fn variables(given: &[String]) -> BTreeMap<String, String> {
    let pair = |variable: &String| match variable.split_once('=') {
        Some((name, value)) => (name.into(), value.into()),
        None => (variable.clone(), format!("${{{variable}}}")),
    };
    given.iter().map(pair).collect()
}
