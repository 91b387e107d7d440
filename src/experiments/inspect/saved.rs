//! A list of tools that was saved to a file, in the place of a server.

use indexmap::IndexMap;
use serde_json::Value;

use crate::error::Mistake;
use crate::json::{DEEPEST, depth};
use crate::mcp::{Catalog, ServerInfo, Tool};

/// Assumed where the file names none. Its rules for output schemas are the stricter ones.
const PROTOCOL: &str = "2025-11-25";
const MOST_TOOLS: usize = 10_000;

/// `text` is the result of `tools/list`, the JSON-RPC response that holds it, or a bare array.
pub fn saved_catalog(server: &str, text: &str) -> Result<Catalog, Mistake> {
    let too_deep = || format!("it is nested deeper than the limit of {DEEPEST} levels");
    let json: Value = serde_json::from_str(text).map_err(|why| {
        let is_too_deep = why.to_string().starts_with("recursion limit");
        if is_too_deep {
            too_deep()
        } else {
            format!("it is not valid JSON: {why}")
        }
    })?;
    if depth(&json) > DEEPEST {
        return Err(too_deep().into());
    }
    let result = json.get("result").unwrap_or(&json);
    let definitions = result.get("tools").unwrap_or(result).as_array().ok_or(
        r#"it holds no list of tools; save the result of tools/list, which is like {"tools": […]}"#,
    )?;
    if definitions.len() > MOST_TOOLS {
        return Err(format!("it is over the limit of {MOST_TOOLS} tools").into());
    }
    let mut tools = IndexMap::new();
    let mut listed_twice = Vec::new();
    for (number, definition) in (1..).zip(definitions) {
        let name = definition["name"].as_str().ok_or_else(|| {
            format!("tool {number} has no `name`; each must be an MCP tool, with an `inputSchema`")
        })?;
        if tools.contains_key(name) {
            listed_twice.push(name.to_owned());
        } else {
            tools.insert(name, Tool::new(server, definition.clone(), 0));
        }
    }
    let info = ServerInfo {
        name: server.into(),
        protocol: result["protocolVersion"]
            .as_str()
            .unwrap_or(PROTOCOL)
            .into(),
        instructions: result["instructions"].as_str().map(Into::into),
        listed_twice,
        repeated_cursor: None,
        has_resources: false,
        is_on_http: false,
        legacy: None,
    };
    Ok(Catalog::new(vec![info], tools.into_values().collect()))
}
