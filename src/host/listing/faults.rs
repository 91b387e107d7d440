//! What a host does about a tool that its server has published wrongly.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Listing;
use crate::mcp::protocol::list_breaches;
use crate::mcp::{Catalog, Tool};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InvalidSchema {
    #[default]
    Keep,
    DropTool,
    DropServer,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnBreach {
    DropTool,
    #[default]
    DropServer,
}

impl Listing {
    /// The ids of the tools that are lost to a fault of their server's, each with the reason.
    pub(in crate::host) fn unusable<'a>(&self, catalog: &'a Catalog) -> HashMap<&'a str, String> {
        let mut tools = HashMap::new();
        let mut servers = HashMap::new();
        for tool in &catalog.tools {
            for (cost, fault) in self
                .breach(catalog, tool)
                .into_iter()
                .chain(self.flaw(tool))
            {
                match cost {
                    OnBreach::DropTool => tools
                        .entry(tool.id.as_str())
                        .or_insert_with(|| format!("the host drops it, since {fault}")),
                    OnBreach::DropServer => servers.entry(&tool.server).or_insert_with(|| {
                        format!("the host drops the whole server, since {fault}")
                    }),
                };
            }
        }
        let with_server =
            |tool: &'a Tool| Some((tool.id.as_str(), servers.get(&tool.server)?.clone()));
        tools.extend(catalog.tools.iter().filter_map(|tool| with_server(tool)));
        tools
    }

    fn breach(&self, catalog: &Catalog, tool: &Tool) -> Option<(OnBreach, String)> {
        if self.enforce.is_empty() {
            return None;
        }
        let mut breaches = list_breaches(catalog, tool).into_iter();
        let breach = breaches.find(|breach| self.enforce.contains(&breach.rule))?;
        let who = if self.on_breach == OnBreach::DropTool {
            "it"
        } else {
            &tool.name
        };
        Some((
            self.on_breach,
            format!("{who} breaks the protocol: {}", breach.text),
        ))
    }

    fn flaw(&self, tool: &Tool) -> Option<(OnBreach, String)> {
        let cost = match self.invalid_schema {
            InvalidSchema::Keep => return None,
            InvalidSchema::DropTool => OnBreach::DropTool,
            InvalidSchema::DropServer => OnBreach::DropServer,
        };
        let (field, flaw) = tool.schema_flaws().next()?;
        Some((
            cost,
            format!("the {field} of {} is invalid: {flaw}", tool.name),
        ))
    }
}
