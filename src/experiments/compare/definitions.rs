//! How two sets of definitions differ.

use serde::{Deserialize, Serialize};

use crate::json::diff;
use crate::mcp::Catalog;
use crate::text::unique;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Redefinition {
    pub tool: String,
    pub diff: Vec<String>,
}

pub fn redefinitions(before: &Catalog, after: &Catalog) -> Vec<Redefinition> {
    let instructions = |catalog: &Catalog| {
        catalog
            .servers
            .iter()
            .filter_map(|server| server.instructions.clone())
            .collect()
    };
    let tools = unique(before.ids().chain(after.ids()))
        .into_iter()
        .map(|id| {
            (
                id,
                [before, after].map(|catalog| {
                    catalog
                        .find(id)
                        .map(|tool| tool.definition.clone())
                        .unwrap_or_default()
                }),
            )
        });
    let all = tools.chain([(
        "(instructions)",
        [instructions(before), instructions(after)],
    )]);
    let changed = all.filter(|(_, [old, new])| old != new);
    changed
        .map(|(tool, [old, new])| Redefinition {
            tool: tool.into(),
            diff: diff(&old, &new),
        })
        .collect()
}
