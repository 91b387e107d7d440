//! What the protocol requires of a tool list and of a result.
//!
//! The rules are as fine as real clients differ: each enforces some and lets others pass.

mod list;
mod result;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use list::{ListRule, list_breaches, list_warnings};
pub use result::{ResultRule, result_breaches};

use super::Catalog;

/// One way in which a server breaks a rule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Breach<Rule> {
    pub rule: Rule,
    /// A clause, such as "`inputSchema` is missing".
    pub text: String,
}

/// Since this revision, structured output may be any JSON value.
const ANY_OUTPUT_SINCE: &str = "2026-07-28";

fn output_must_be_object(catalog: &Catalog, server: &str) -> bool {
    let info = catalog.servers.iter().find(|info| info.name == server);
    info.is_some_and(|info| info.protocol.as_str() < ANY_OUTPUT_SINCE)
}

/// A JSON type, as a sentence names it.
fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

/// Says so if `value` is not of the kind `wanted`.
fn mistyped(field: &str, value: Option<&Value>, wanted: &str) -> Option<String> {
    match value.map(kind) {
        None => Some(format!("`{field}` is missing")),
        Some(given) => (given != wanted).then(|| format!("`{field}` is {given}, not {wanted}")),
    }
}

fn null_field(field: &str) -> String {
    format!("`{field}` is null, where it should be left out")
}
