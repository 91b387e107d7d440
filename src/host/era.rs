//! `loop.era`: which eras of MCP a host speaks.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Profile;
use crate::mcp::{Catalog, Tool};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HostEra {
    /// The modern era where the server has it, and otherwise the legacy one.
    #[default]
    Both,
    /// Only the revisions before 2026-07-28.
    Legacy,
}

impl HostEra {
    /// What the servers list for such a host.
    pub fn catalog(self, catalog: &Arc<Catalog>) -> Arc<Catalog> {
        if self == Self::Both {
            return catalog.clone();
        }
        let mut legacy = catalog.as_ref().clone();
        catalog.servers.iter().for_each(|server| legacy.switch_to_legacy(&server.name));
        Arc::new(legacy)
    }

    pub(super) fn omits(self, catalog: &Catalog, tool: &Tool) -> Option<String> {
        if self == Self::Legacy { catalog.legacy_omits(tool) } else { None }
    }

    /// Why such a host can connect to none of the servers, if it can't.
    pub(super) fn refusal(self, catalog: &Catalog) -> Option<String> {
        let refusals = catalog.servers.iter().map(|server| server.legacy_refusal());
        if self == Self::Legacy { refusals.collect::<Option<Vec<_>>>()?.pop() } else { None }
    }

    /// The era is a difference from the reference only where some server is modern.
    pub(super) fn settle(&mut self, catalog: &Catalog) {
        if catalog.servers.iter().all(|server| server.legacy.is_none()) {
            *self = Self::Both;
        }
    }
}

impl Profile {
    /// A program's era shows only once it connects.
    pub fn may_use_legacy_era(&self) -> bool {
        self.program.is_some() || self.pacing.era == HostEra::Legacy
    }
}
