//! Finding out what a modern server does for a host that speaks only the legacy era.

use futures::future::join_all;

use super::pool::Server;
use super::{Connection, Servers};
use crate::error::Outage;
use crate::host::{Capabilities, HostEra};
use crate::mcp::era::{self, LegacyList, LegacyService};
use crate::mcp::{Catalog, Tool};

impl Servers {
    /// Connects to each modern server as a legacy client, and notes the outcome in `catalog`.
    /// It costs a start of each, so it is only for runs that have such a host.
    pub async fn add_legacy_lists(&self, catalog: &mut Catalog) -> Result<(), Outage> {
        let Catalog { servers, tools } = catalog;
        let asked = self.all.iter().zip(servers).map(async |(server, info)| {
            if era::is_modern(&info.protocol) {
                let own = tools.iter().filter(|tool| tool.server == server.name);
                let own: Vec<_> = own.map(AsRef::as_ref).collect();
                info.legacy = Some(self.legacy_service(server, &own).await?);
            }
            Ok(())
        });
        join_all(asked).await.into_iter().collect()
    }

    async fn legacy_service(
        &self,
        server: &Server,
        modern_tools: &[&Tool],
    ) -> Result<LegacyService, Outage> {
        let mut connection = match self.connect_as_legacy(server).await {
            Ok(connection) => connection,
            Err(refusal) => {
                // It is a refusal only if the server is otherwise well.
                let modern = self.take(server, Capabilities::default()).await?;
                self.give_back(server, modern);
                return Ok(LegacyService::Refused(refusal.0));
            }
        };
        let listing = connection.list_tools().await?;
        let info = connection.info(&listing);
        self.give_back(server, connection);
        let schemas = modern_tools.iter().filter_map(|tool| {
            Some((
                tool.name.clone(),
                tool.definition.get("outputSchema")?.clone(),
            ))
        });
        server
            .modern_output_schemas
            .get_or_init(|| schemas.collect());
        Ok(LegacyService::Served(LegacyList::between(
            modern_tools,
            info,
            listing.into_tools(),
        )))
    }

    async fn connect_as_legacy(&self, server: &Server) -> Result<Connection, Outage> {
        let capabilities = Capabilities {
            era: HostEra::Legacy,
            ..Capabilities::default()
        };
        if let Ok(connection) = self.open(server, capabilities, None).await {
            return Ok(connection);
        }
        // The server may allow only one process at a time, or the failure may have been chance.
        self.disconnect([server]).await;
        self.open(server, capabilities, None).await
    }
}
