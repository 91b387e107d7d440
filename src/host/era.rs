//! `loop.era`: which eras of MCP a host speaks.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Profile;
use crate::mcp::{Catalog, ServerInfo, Tool};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HostEra {
    /// The modern era where the server has it, and otherwise the legacy one.
    #[default]
    Both,
    /// Only the revisions before 2026-07-28.
    Legacy,
    /// Both eras to a server on stdio, but only the legacy one to a server with a `url`.
    LegacyOverHttp,
}

impl HostEra {
    /// What such a host speaks to one server: `Both` or `Legacy`.
    pub fn towards(self, server_is_on_http: bool) -> Self {
        match self {
            Self::LegacyOverHttp if server_is_on_http => Self::Legacy,
            Self::LegacyOverHttp => Self::Both,
            Self::Both | Self::Legacy => self,
        }
    }

    fn is_legacy_for(self, server: &ServerInfo) -> bool {
        self.towards(server.is_on_http) == Self::Legacy
    }

    /// What the servers list for such a host.
    pub fn catalog(self, catalog: &Arc<Catalog>) -> Arc<Catalog> {
        let mut listed = catalog.clone();
        for server in catalog
            .servers
            .iter()
            .filter(|server| self.is_legacy_for(server))
        {
            Arc::make_mut(&mut listed).switch_to_legacy(&server.name);
        }
        listed
    }

    pub(super) fn omits(self, catalog: &Catalog, tool: &Tool) -> Option<String> {
        let server = catalog
            .servers
            .iter()
            .find(|server| server.name == tool.server)?;
        if self.is_legacy_for(server) {
            catalog.legacy_omits(tool)
        } else {
            None
        }
    }

    /// Why such a host can connect to none of the servers, if it can't.
    pub(super) fn refusal(self, catalog: &Catalog) -> Option<String> {
        let refusal = |server: &ServerInfo| {
            if self.is_legacy_for(server) {
                server.legacy_refusal()
            } else {
                None
            }
        };
        catalog
            .servers
            .iter()
            .map(refusal)
            .collect::<Option<Vec<_>>>()?
            .pop()
    }

    /// The era is a difference from the reference only where the host meets a modern server in
    /// the legacy era.
    pub(super) fn settle(&mut self, catalog: &Catalog) {
        let differs = |server: &ServerInfo| server.legacy.is_some() && self.is_legacy_for(server);
        if !catalog.servers.iter().any(differs) {
            *self = Self::Both;
        }
    }
}

impl Profile {
    /// A program's era shows only once it connects.
    pub fn may_use_legacy_era(&self) -> bool {
        self.program.is_some() || self.pacing.era != HostEra::Both
    }
}
