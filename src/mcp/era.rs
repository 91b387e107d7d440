//! MCP has two eras: the modern one from 2026-07-28, and the legacy one, which begins with
//! `initialize`. A modern server may show a legacy client other definitions, or refuse it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Catalog, ServerInfo, Tool, ToolResult};
use crate::json::Object;

/// The first revision of the modern era.
pub const MODERN: &str = "2026-07-28";

pub fn is_modern(revision: &str) -> bool {
    revision >= MODERN
}

/// What a modern server does when a legacy client connects.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LegacyService {
    /// With the error that hostsim got.
    Refused(String),
    Served(LegacyList),
}

/// How the list that a legacy client gets differs from the modern one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LegacyList {
    protocol: String,
    instructions: Option<String>,
    /// By the tool's name. Only fields are kept, so that a patch of another field holds in both eras.
    changed: BTreeMap<String, ChangedFields>,
    missing: Vec<String>,
    added: Vec<Tool>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct ChangedFields {
    modern: Object,
    legacy: Object,
}

impl LegacyList {
    pub fn between(modern: &[&Tool], info: ServerInfo, mut legacy: Vec<Tool>) -> Self {
        let mut list = Self {
            protocol: info.protocol,
            instructions: info.instructions,
            ..Self::default()
        };
        for tool in modern {
            let Some(place) = legacy.iter().position(|other| other.name == tool.name) else {
                list.missing.push(tool.name.clone());
                continue;
            };
            let other = legacy.remove(place);
            if other.definition != tool.definition {
                let fields = ChangedFields {
                    modern: fields_unlike(&tool.definition, &other.definition),
                    legacy: fields_unlike(&other.definition, &tool.definition),
                };
                list.changed.insert(other.name, fields);
            }
        }
        Self {
            added: legacy,
            ..list
        }
    }
}

fn fields_unlike(definition: &Value, other: &Value) -> Object {
    let mut fields = definition.as_object().cloned().unwrap_or_default();
    fields.retain(|key, value| other.get(key) != Some(value));
    fields
}

impl ChangedFields {
    fn apply(&self, tool: &Tool) -> Tool {
        let mut definition = tool.definition.as_object().cloned().unwrap_or_default();
        for key in self.modern.keys().chain(self.legacy.keys()) {
            let is_patched = tool.definition.get(key) != self.modern.get(key);
            match self.legacy.get(key) {
                _ if is_patched => {}
                Some(value) => drop(definition.insert(key.clone(), value.clone())),
                None => drop(definition.shift_remove(key)),
            }
        }
        let mut tool = tool.redefined(definition.into());
        if self.modern.contains_key("annotations") {
            let annotations = self.legacy.get("annotations");
            tool.read_only &= annotations.is_some_and(|given| given["readOnlyHint"] == true);
        }
        tool
    }
}

impl ServerInfo {
    /// Why a legacy client cannot connect, if it cannot.
    pub fn legacy_refusal(&self) -> Option<String> {
        let Some(LegacyService::Refused(_)) = self.legacy else {
            return None;
        };
        Some(format!(
            "the server {} speaks only MCP {}, and the host only earlier revisions",
            self.name, self.protocol
        ))
    }
}

impl Catalog {
    /// Gives `server` the definitions that it shows a legacy client. Tools that such a client does
    /// not get stay in the catalog, so that cases can name them; see [`Self::legacy_omits`].
    pub fn switch_to_legacy(&mut self, server: &str) {
        let Some(info) = self.servers.iter_mut().find(|info| info.name == server) else {
            return;
        };
        let list = match &info.legacy {
            Some(LegacyService::Served(list)) if is_modern(&info.protocol) => list,
            Some(LegacyService::Refused(_)) => return info.instructions = None,
            _ => return,
        };
        info.protocol.clone_from(&list.protocol);
        info.instructions.clone_from(&list.instructions);
        for tool in self.tools.iter_mut().filter(|tool| tool.server == server) {
            if let Some(fields) = list.changed.get(&tool.name) {
                *tool = Arc::new(fields.apply(tool));
            }
        }
        for mut tool in list.added.iter().cloned() {
            if self.tools.iter().any(|other| other.name == tool.name) {
                tool.id = format!("{server}/{}", tool.name);
            }
            self.tools.push(Arc::new(tool));
        }
    }

    /// Why a legacy client does not get this tool, if it does not.
    pub fn legacy_omits(&self, tool: &Tool) -> Option<String> {
        let info = self.servers.iter().find(|info| info.name == tool.server)?;
        match info.legacy.as_ref()? {
            LegacyService::Refused(_) => info.legacy_refusal(),
            LegacyService::Served(list) => list.missing.contains(&tool.name).then(|| {
                format!("the server lists it only in MCP {MODERN}, which the host does not speak")
            }),
        }
    }
}

/// Whether a result for a legacy client holds `{"result": X}` where a modern one would get `X`.
/// `modern_schema` is the tool's `outputSchema` in the modern list.
pub fn is_wrapped(result: &ToolResult, modern_schema: Option<&Value>) -> bool {
    let fields = result
        .structured_content
        .as_ref()
        .and_then(Value::as_object);
    let Some(inner) = fields
        .filter(|all| all.len() == 1)
        .and_then(|all| all.get("result"))
    else {
        return false;
    };
    match modern_schema {
        Some(schema) => schema["type"] != "object",
        None => serde_json::from_str::<Value>(&result.text()).is_ok_and(|text| text == *inner),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_legacy_form_changes_only_what_differs_and_is_not_patched() {
        let tool = |name, description, output| {
            let definition =
                json!({"name": name, "description": description, "outputSchema": {"type": output}});
            Tool::new("s", definition, 0)
        };
        let info = |protocol| json!({"name": "s", "protocol": protocol, "instructions": null});
        let info = |protocol| serde_json::from_value::<ServerInfo>(info(protocol)).unwrap();
        let modern = [tool("both", "New.", "array"), tool("new", "", "array")];
        let legacy = vec![tool("old", "", "object"), tool("both", "Old.", "object")];
        let list = LegacyList::between(&[&modern[0], &modern[1]], info("2025-11-25"), legacy);
        let server = ServerInfo {
            legacy: Some(LegacyService::Served(list)),
            ..info(MODERN)
        };
        let patched = vec![tool("both", "Patched.", "array"), tool("new", "", "array")];
        let mut catalog = Catalog::new(vec![server], patched);

        catalog.switch_to_legacy("s");
        catalog.switch_to_legacy("s");
        assert_eq!(catalog.ids().collect::<Vec<_>>(), ["both", "new", "old"]);
        assert_eq!(
            catalog.tools[0].definition,
            tool("both", "Patched.", "object").definition
        );
        let omitted = catalog
            .tools
            .iter()
            .map(|tool| catalog.legacy_omits(tool).is_some());
        assert_eq!(omitted.collect::<Vec<_>>(), [false, true, false]);
    }
}
