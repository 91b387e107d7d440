//! The parts that a definition can do without.

use std::sync::Arc;

use super::diff::{of_node, of_text};
use super::{Edit, Owner};
use crate::json::pointer_token;
use crate::mcp::{ServerInfo, Tool, schema};

/// Without these a schema would say nothing, or something else.
const STRUCTURE: [&str; 6] = ["type", "required", "$ref", "$schema", "$id", "const"];

/// Together they strip `tool` to its name, its types, and its required or `needed` parameters.
pub fn removals(tool: &Tool, needed: impl Fn(&str) -> bool) -> Vec<Arc<Edit>> {
    let owner = Owner::of(tool);
    let mut bare = tool.definition.clone();
    if let Some(root) = bare.get_mut("inputSchema") {
        schema::rewrite(root, &mut |node| {
            let kept = [&STRUCTURE[..], &schema::NAMED, &schema::NESTED].concat();
            node.retain(|keyword, _| kept.contains(&keyword.as_str()));
        });
    }
    bare.as_object_mut()
        .map(|definition| definition.shift_remove("description"));
    let mut edits = of_node(owner, "", [&tool.definition, &bare]);
    for (name, node) in schema::properties(tool.schema()) {
        if !needed(name) && !schema::required(tool.schema()).any(|required| required == name) {
            let pointer = format!("/inputSchema/properties/{}", pointer_token(name));
            edits.push(owner.edit(&pointer, None, [Some(node.clone()), None]));
        }
    }
    edits
}

pub fn removals_from_instructions(server: &ServerInfo) -> Vec<Arc<Edit>> {
    let text = server.instructions.as_deref().unwrap_or_default();
    of_text(
        Owner {
            server: &server.name,
            tool: None,
        },
        "",
        [text, ""],
    )
}
