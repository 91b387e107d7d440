//! Which of the tools that a program offers are the servers'. A wrong yes would let a call to one
//! of the program's own tools through, so a name alone is never enough.

use std::sync::Arc;

use super::letters;
use crate::host::Program;
use crate::mcp::{Tool, schema};
use crate::model::incoming::{OfferedTool, ToolKind};
use crate::text::{head, tail};

/// As much of a name or a description as any known host keeps.
const KEPT_LETTERS: usize = 24;

/// For each offered tool, the server's tool that it stands for.
pub fn pair(
    offered: &[OfferedTool],
    tools: &[Arc<Tool>],
    program: &Program,
) -> Vec<Option<Arc<Tool>>> {
    let theirs: Vec<_> = offered.iter().map(|one| Signs::of(&one.name, &one.description)).collect();
    let mut candidates = Vec::new();
    for (index, tool) in tools.iter().enumerate() {
        let ours = Signs::of(tool.published_name(), tool.description());
        let server = letters(&tool.server);
        for (place, (one, signs)) in offered.iter().zip(&theirs).enumerate() {
            let named = signs.name.contains(tail(&ours.name, KEPT_LETTERS));
            let described = !ours.description.is_empty()
                && signs.description.contains(head(&ours.description, KEPT_LETTERS));
            if one.kind != ToolKind::Function || !named && !described {
                continue;
            }
            let whole = signs.name.ends_with(&ours.name);
            let prefixed = whole && is_full_name(&signs.name, &server, &ours.name);
            let same_words = signs.description == ours.description;
            let alike = schema::properties(tool.schema())
                .all(|(name, _)| one.schema["properties"].get(name).is_some());
            let harmless = tool.read_only || program.always_allows(&one.name);
            let bare =
                signs.name == ours.name && alike && (harmless || signs.description.is_empty());
            if prefixed || bare || described && (named || same_words && alike) {
                let score = (prefixed, whole, same_words, described, ours.name.len(), alike);
                candidates.push((score, place, index));
            }
        }
    }
    candidates.sort_by(|a, b| b.0.cmp(&a.0));
    let (mut paired, mut taken) = (vec![None; offered.len()], vec![false; tools.len()]);
    for (_, place, index) in candidates {
        if paired[place].is_none() && !std::mem::replace(&mut taken[index], true) {
            paired[place] = Some(tools[index].clone());
        }
    }
    paired
}

/// The server's tool that a name such as `mcp__SERVER__TOOL` means, though it was not offered.
pub fn by_full_name<'a>(name: &str, tools: &'a [Arc<Tool>]) -> Option<&'a Arc<Tool>> {
    let name = letters(name);
    let full =
        |tool: &Tool| format!("mcp{}{}", letters(&tool.server), letters(tool.published_name()));
    tools.iter().find(|tool| name == full(tool))
}

fn is_full_name(name: &str, server: &str, tool: &str) -> bool {
    name.strip_suffix(tool).is_some_and(|prefix| !server.is_empty() && prefix.ends_with(server))
}

struct Signs {
    name: String,
    description: String,
}

impl Signs {
    fn of(name: &str, description: &str) -> Self {
        Self { name: letters(name), description: letters(head(description, 2_000)) }
    }
}
