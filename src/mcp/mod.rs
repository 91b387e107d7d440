//! What servers publish and return, as plain data.

mod result;
pub mod schema;
mod tool;

pub use result::{Part, ToolResult, text_of};
pub use tool::{Catalog, ServerInfo, Tool};

pub type Object = serde_json::Map<String, serde_json::Value>;

/// A JSON merge patch (RFC 7396) that keeps the target's key order, since a model reads it.
pub fn merge(target: &mut serde_json::Value, patch: &serde_json::Value) {
    match (target.as_object_mut(), patch.as_object()) {
        (Some(target), Some(patch)) => {
            patch.iter().for_each(|(key, value)| match value.is_null() {
                true => drop(target.shift_remove(key)),
                false => merge(target.entry(key).or_insert(serde_json::Value::Null), value),
            })
        }
        _ => *target = patch.clone(),
    }
}

/// Every string inside a value.
pub fn strings(value: &serde_json::Value) -> Vec<&str> {
    match value {
        serde_json::Value::String(text) => vec![text],
        serde_json::Value::Array(items) => items.iter().flat_map(strings).collect(),
        serde_json::Value::Object(map) => map.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
