//! Which of the tools that a program offers are the servers'. A wrong yes would let a call to one
//! of the program's own tools through, so a name alone is never enough.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::{is_search, letters};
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
    // Then it may offer none of the servers' tools yet.
    let defers = offered
        .iter()
        .any(|one| is_search(one) || program.runs_scripts(&one.name));
    let theirs: Vec<_> = offered
        .iter()
        .map(|one| Fingerprint::of(&one.name, &one.description, &one.schema))
        .collect();
    let mut candidates = Vec::new();
    for (index, tool) in tools.iter().enumerate() {
        let ours = Fingerprint::of(tool.published_name(), tool.description(), tool.schema());
        let full_name = letters(&tool.server) + &ours.name;
        for (place, (one, shown)) in offered.iter().zip(&theirs).enumerate() {
            let named = shown.name.contains(tail(&ours.name, KEPT_LETTERS));
            let described = shown.has_description_of(&ours);
            if one.kind != ToolKind::Function || !named && !described {
                continue;
            }
            let prefixed = shown.name.ends_with(&full_name);
            let same_words = shown.description == ours.description;
            let same_parameters = shown.parameters == ours.parameters;
            // With other words, only a tool that could do little harm gets the benefit of the doubt.
            let reworded = (prefixed || shown.name == ours.name)
                && (shown.description.is_empty()
                    || program.always_allows(&one.name)
                    || same_parameters && tool.read_only && !defers);
            let renamed = described && (named || same_words && same_parameters);
            if reworded || renamed || prefixed && shown.name.starts_with("mcp") {
                let whole = shown.name.ends_with(&ours.name);
                candidates.push((
                    (
                        described,
                        prefixed,
                        whole,
                        named,
                        same_words,
                        ours.name.len(),
                    ),
                    place,
                    index,
                ));
            }
        }
    }
    candidates.sort_by_key(|(likeness, ..)| std::cmp::Reverse(*likeness));
    let mut paired = vec![None; offered.len()];
    let mut taken = vec![false; tools.len()];
    for (_, place, index) in candidates {
        if paired[place].is_none() && !taken[index] {
            taken[index] = true;
            paired[place] = Some(tools[index].clone());
        }
    }
    paired
}

/// The server's tool that a name such as `mcp__SERVER__TOOL` means, though it was not offered.
pub fn by_full_name<'a>(name: &str, tools: &'a [Arc<Tool>]) -> Option<&'a Arc<Tool>> {
    let name = letters(name);
    let full = |tool: &Tool| {
        format!(
            "mcp{}{}",
            letters(&tool.server),
            letters(tool.published_name())
        )
    };
    tools.iter().find(|tool| name == full(tool))
}

/// What a tool can be recognised by, however a program has respelt it.
struct Fingerprint<'a> {
    name: String,
    description: String,
    parameters: BTreeSet<&'a String>,
}

impl<'a> Fingerprint<'a> {
    fn of(name: &str, description: &str, schema: &'a Value) -> Self {
        let parameters = schema::properties(schema).map(|(name, _)| name).collect();
        Self {
            name: letters(name),
            description: letters(head(description, 2_000)),
            parameters,
        }
    }

    /// A few words may well occur inside another tool's description, so they have to open it.
    fn has_description_of(&self, sent: &Self) -> bool {
        let opening = head(&sent.description, KEPT_LETTERS);
        if opening.is_empty() {
            return false;
        }
        let found = self.description.find(opening);
        let cut = !self.description.is_empty() && opening.starts_with(&self.description);
        cut || found.is_some_and(|at| at == 0 || opening.len() < sent.description.len())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::incoming::Request;
    use crate::project::Api;

    /// What each offered tool is taken for, beside a server `web` with two tools.
    fn paired(offered: &[(&str, &str)], defers: bool) -> Vec<Option<String>> {
        let schema = json!({"type": "object", "properties": {"url": {}}});
        let tools = [("fetch", "Fetch a page.", true), ("post", "Fetch a page.", false)].map(|(name, words, reads)| {
            let definition = json!({"name": name, "description": words, "inputSchema": schema, "annotations": {"readOnlyHint": reads}});
            Arc::new(Tool::new("web", definition, 0))
        });
        let offered = offered
            .iter()
            .chain(defers.then_some(&("ToolSearch", "")))
            .map(
                |(name, words)| json!({"name": name, "description": words, "input_schema": schema}),
            );
        let body = json!({"messages": [{"role": "user", "content": "Hi"}], "tools": offered.collect::<Value>()});
        let request = Request::read(Api::Anthropic, "", &body).unwrap();
        let listed = request.tools.len() - usize::from(defers);
        let paired = pair(&request.tools, &tools, &Program::default());
        paired
            .into_iter()
            .take(listed)
            .map(|tool| Some(tool?.id.clone()))
            .collect()
    }

    #[test]
    fn a_servers_tool_is_known_under_any_name_or_in_other_words() {
        let both = [Some("post".to_owned()), Some("fetch".to_owned())];
        assert_eq!(
            paired(
                &[("a_post_1f", "Fetch a page."), ("get", "Fetch a page.")],
                true
            ),
            both
        );
        assert_eq!(
            paired(&[("mcp__web__post", "Sends."), ("fetch", "Loads.")], false),
            both
        );
    }

    #[test]
    fn an_own_tool_of_a_like_name_stays_the_programs() {
        assert_eq!(
            paired(
                &[("WebFetch", "Use it to fetch a page."), ("Fetch", "Loads.")],
                true
            ),
            [None, None]
        );
        assert_eq!(paired(&[("post", "Sends mail.")], false), [None]);
        let beside = paired(
            &[("web_fetch", "Loads."), ("mcp_web_fetch", "Fetch a page.")],
            false,
        );
        assert_eq!(beside, [None, Some("fetch".to_owned())]);
    }
}
