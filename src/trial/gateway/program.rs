//! What a real program needs of the servers besides calls.

use std::sync::Arc;

use serde_json::Value;

use super::ToolGateway;
use crate::host::{Capabilities, HostEra};
use crate::server::{Relay, RpcOutcome};

impl ToolGateway<'_, '_> {
    /// From now on, `server` is reached as a program with these capabilities would reach it.
    pub fn reach_as(&mut self, server: &str, capabilities: Capabilities) {
        self.lease.reach_as(server, capabilities);
        if capabilities.era == HostEra::Legacy {
            let mut catalog = self.catalog.as_ref().clone();
            catalog.switch_to_legacy(server);
            let unswitched = &self.catalog;
            catalog
                .tools
                .retain(|tool| tool.server != server || unswitched.legacy_omits(tool).is_none());
            self.catalog = Arc::new(catalog);
        }
    }

    /// Where to pass on what a server says during a call.
    pub fn relay_to(&mut self, relay: Option<Relay>) {
        self.lease.relay = relay;
    }

    /// Lists or reads resources, which changes nothing on a server.
    pub async fn ask_for_resources(
        &mut self,
        server: &str,
        method: &str,
        params: &Value,
    ) -> RpcOutcome {
        self.lease.ask_for_resources(server, method, params).await
    }
}
