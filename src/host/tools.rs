//! The `tools` dimension: which tools are shown.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Origin, Shown, View};
use crate::checked::Glob;
use crate::json::Object;
use crate::mcp::Tool;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tools {
    /// Show only the tools that match. Default: all.
    pub include: Option<Vec<Glob>>,
    /// Hide the tools that match.
    pub exclude: Vec<Glob>,
    /// Show at most this many, in the servers' order.
    pub max: Option<usize>,
    /// The host's own tools, which answer with a fixed text.
    pub builtin: Vec<Builtin>,
    /// What the globs hide among the tools known at the start: one setting for each.
    #[serde(skip)]
    pub hidden: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Builtin {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// A JSON Schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Object>,
    /// What every call returns.
    pub result: String,
}

impl Tools {
    pub fn globs_hide(&self, tool: &Tool) -> bool {
        tool.matches_any(&self.exclude)
            || self
                .include
                .as_ref()
                .is_some_and(|include| !tool.matches_any(include))
    }

    /// Why `tool` is left out, when `shown` tools are in already.
    pub(super) fn omits(&self, tool: &Tool, shown: usize) -> Option<String> {
        if self.hidden.contains(&tool.id) || tool.late && self.globs_hide(tool) {
            return Some("the host hides it".into());
        }
        let max = self.max.filter(|&max| shown >= max)?;
        Some(format!(
            "the host shows only the first {}",
            crate::text::count(max, "tool")
        ))
    }

    pub(super) fn add_builtins(&self, view: &mut View) {
        for builtin in self.builtin.iter().rev() {
            if let Some(at) = view
                .tools
                .iter()
                .position(|shown| shown.name == builtin.name)
                && let Origin::Server(id) = view.tools.remove(at).origin
            {
                view.omitted
                    .push((id, "the host has its own tool of that name".into()));
            }
            let none = || json!({"type": "object", "properties": {}});
            let parameters = builtin.parameters.clone().map_or_else(none, Value::Object);
            let shown = Shown::new(
                &builtin.name,
                &builtin.description,
                parameters,
                Origin::Builtin,
            );
            view.tools.insert(0, shown);
        }
    }
}
