//! `patches/*.toml`: changes to a server's definitions, arguments and results, tried without touching the server.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Problems, Source};
use crate::error::Mistake;
use crate::json::{Object, pointer_steps, pointer_token};
use crate::mcp::Catalog;
use crate::mcp::rewrite::{CallRule, ResultRule, Rule};

/// A proposed change to what a server shows, accepts and returns.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Patch {
    #[serde(skip)]
    pub name: String,
    /// Replaces the server's instructions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// A JSON merge patch for each tool.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, ToolPatch>,
    /// What happens to a call before the server has it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<CallRule>,
    /// What happens to a result before the host has it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<ResultRule>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ToolPatch {
    /// Renames the tool. Cases keep using the server's own name.
    pub name: Option<String>,
    pub title: Option<String>,
    pub description: Option<String>,
    /// JSON pointers to delete from the definition, before the rest is merged in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<String>,
    pub input_schema: Option<Object>,
    pub output_schema: Option<Object>,
    pub annotations: Option<Object>,
}

impl Patch {
    /// Applies each patch in turn.
    pub fn apply_all<'a>(patches: impl IntoIterator<Item = &'a Self>, catalog: Catalog) -> Catalog {
        patches
            .into_iter()
            .fold(catalog, |catalog, patch| patch.apply(catalog))
    }

    /// The patch that turns `before` into `after`, which has the same tools.
    pub fn between(before: &Catalog, after: &Catalog) -> Self {
        let mut patch = Self::default();
        for (old, new) in before
            .tools
            .iter()
            .zip(&after.tools)
            .filter(|(old, new)| !Arc::ptr_eq(old, new))
        {
            let mut remove = Vec::new();
            let merged = difference("", &old.definition, &new.definition, &mut remove);
            if merged.is_some() || !remove.is_empty() {
                let change = merged
                    .and_then(|fields| ToolPatch::deserialize(fields).ok())
                    .unwrap_or_default();
                patch
                    .tools
                    .insert(old.id.clone(), ToolPatch { remove, ..change });
            }
        }
        let mut servers = before.servers.iter().zip(&after.servers).enumerate();
        if let Some((index, (_, new))) =
            servers.find(|(_, (old, new))| old.instructions != new.instructions)
        {
            patch.instructions = Some(new.instructions.clone().unwrap_or_default());
            // Naming one of its tools says whose instructions these are.
            let own = before
                .tools
                .iter()
                .find(|tool| index > 0 && tool.server == new.name);
            own.map(|tool| patch.tools.entry(tool.id.clone()).or_default());
        }
        patch
    }

    /// Reports each rule that cannot do what it was written for.
    pub(super) fn check(&self, source: &Arc<Source>, problems: &mut Problems) {
        let calls = self.calls.iter().map(CallRule::mistake).enumerate();
        let results = self.results.iter().map(ResultRule::mistake).enumerate();
        let entries = calls
            .map(|entry| ("calls", entry))
            .chain(results.map(|entry| ("results", entry)));
        for (list, (index, mistake)) in entries {
            if let Some(mistake) = mistake {
                problems.error(source, &[list, &index.to_string()], mistake);
            }
        }
    }

    pub fn rules(&self) -> impl Iterator<Item = Rule> {
        let calls = self.calls.iter().cloned().map(Rule::Call);
        calls.chain(self.results.iter().cloned().map(Rule::Result))
    }

    pub fn with_rules(mut self, rules: impl IntoIterator<Item = Rule>) -> Self {
        for rule in rules {
            match rule {
                Rule::Call(rule) => self.calls.push(rule),
                Rule::Result(rule) => self.results.push(rule),
            }
        }
        self
    }

    /// The text of its file, in which every character that a reader could not see is an escape.
    /// The error is a null inside a list, which TOML cannot hold.
    pub fn to_toml(&self) -> Result<String, Mistake> {
        let table = toml::Table::try_from(self).map_err(|why| why.to_string())?;
        Ok(super::toml_text::document(&table))
    }

    fn apply(&self, mut patched: Catalog) -> Catalog {
        let mut server = None;
        for (name, change) in &self.tools {
            for tool in patched.tools.iter_mut().filter(|tool| tool.is_named(name)) {
                server.get_or_insert(tool.server.clone());
                *tool = Arc::new(tool.redefined(change.apply(&tool.definition)));
            }
        }
        // With several servers, the instructions are those of the one whose tools are patched.
        let mut servers = patched.servers.iter_mut();
        let owner = servers.find(|info| server.as_ref().is_none_or(|name| *name == info.name));
        if let (Some(owner), Some(instructions)) = (owner, &self.instructions) {
            owner.instructions = Some(instructions.clone()).filter(|text| !text.is_empty());
        }
        patched
    }
}

/// What to merge into `old` to get `new`, once the pointers added to `remove` are gone.
fn difference(at: &str, old: &Value, new: &Value, remove: &mut Vec<String>) -> Option<Value> {
    let Value::Object(new) = new else {
        return Some(new.clone()).filter(|new| new != old && !new.is_null());
    };
    let pointer = |key: &str| format!("{at}/{}", pointer_token(key));
    let gone = old
        .as_object()
        .into_iter()
        .flat_map(Object::keys)
        .filter(|key| !new.contains_key(*key));
    remove.extend(gone.map(|key| pointer(key)));
    let fields = new.iter().filter_map(|(key, value)| {
        Some((
            key.clone(),
            difference(&pointer(key), &old[key], value, remove)?,
        ))
    });
    Some(fields.collect::<Object>())
        .filter(|fields| !fields.is_empty() || !old.is_object())
        .map(Value::Object)
}

impl ToolPatch {
    fn apply(&self, definition: &Value) -> Value {
        let mut definition = definition.clone();
        for pointer in &self.remove {
            let (Some((parent, _)), Some(last)) =
                (pointer.rsplit_once('/'), pointer_steps(pointer).pop())
            else {
                continue;
            };
            match (definition.pointer_mut(parent), last.parse::<usize>()) {
                (Some(Value::Object(map)), _) => drop(map.shift_remove(&last)),
                (Some(Value::Array(items)), Ok(at)) if at < items.len() => drop(items.remove(at)),
                _ => {}
            }
        }
        let mut fields = serde_json::json!(self);
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|key, value| key != "remove" && !value.is_null());
        }
        crate::json::merge(&mut definition, &fields);
        definition
    }
}
