//! What hosts do with `$ref`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::pointer_token;
use crate::mcp::schema::{self, DEFINITIONS};

/// References that one schema may expand, since nested ones can double at each level.
const MOST_EXPANSIONS: usize = 2_000;
/// References inside references.
const DEEPEST: usize = 16;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Refs {
    #[default]
    Keep,
    Inline,
    Erase,
}

impl Refs {
    pub fn apply(self, published: &Value) -> Value {
        let mut root = published.clone();
        if let (Self::Inline | Self::Erase, Some(node)) = (self, root.as_object_mut()) {
            node.retain(|keyword, _| !DEFINITIONS.contains(&keyword.as_str()));
        }
        match self {
            Self::Keep => {}
            Self::Inline => {
                inline(published, &mut root, 0, &mut vec!["#".into()], &mut {
                    MOST_EXPANSIONS
                });
            }
            Self::Erase => schema::rewrite(&mut root, &mut |node| drop(node.shift_remove("$ref"))),
        }
        root
    }
}

/// A reference that is recursive, dangling or past a limit leaves only its siblings.
fn inline(
    root: &Value,
    value: &mut Value,
    depth: usize,
    open: &mut Vec<String>,
    budget: &mut usize,
) {
    let Value::Object(node) = value else { return };
    let reference = node.shift_remove("$ref");
    schema::children_mut(node).for_each(|child| inline(root, child, depth + 2, open, budget));
    let Some(Value::String(reference)) = reference else {
        return;
    };
    let allowed = *budget > 0 && open.len() <= DEEPEST && !open.contains(&reference);
    // A deeper schema could not be read back from the store.
    let fits =
        |target: &&Value| allowed && depth + crate::json::depth(target) <= crate::json::DEEPEST;
    let Some(mut target) = schema::resolve(root, &reference).filter(fits).cloned() else {
        return;
    };
    *budget -= 1;
    open.push(reference);
    inline(root, &mut target, depth, open, budget);
    open.pop();
    if let Value::Object(mut merged) = target {
        merged.append(node);
        *node = merged;
    }
}

/// Removes the definitions that nothing reachable refers to.
pub fn prune(root: &mut Value) {
    let mut reachable = vec![String::new()];
    let nodes = schema::nodes(root);
    let owner = |pointer: &str| {
        let steps: Vec<_> = pointer.splitn(4, '/').take(3).collect();
        let defined = steps.len() == 3 && DEFINITIONS.contains(&steps[1]);
        if defined {
            steps.join("/")
        } else {
            String::new()
        }
    };
    let links: Vec<(String, String)> = (nodes.iter())
        .filter_map(|(at, node)| {
            Some((
                owner(at),
                owner(&schema::pointer_of(node.get("$ref")?.as_str()?)?),
            ))
        })
        .collect();
    while let Some((_, to)) = links
        .iter()
        .find(|(from, to)| reachable.contains(from) && !reachable.contains(to))
    {
        reachable.push(to.clone());
    }
    let Some(node) = root.as_object_mut() else {
        return;
    };
    node.retain(|keyword, value| match value {
        Value::Object(defined) if DEFINITIONS.contains(&keyword.as_str()) => {
            defined.retain(|name, _| {
                reachable.contains(&format!("/{keyword}/{}", pointer_token(name)))
            });
            !defined.is_empty()
        }
        _ => true,
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_recursive_reference_is_inlined_once() {
        let node = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}});
        let list =
            json!({"properties": {"head": {"$ref": "#/$defs/Node"}}, "$defs": {"Node": node}});
        let head = json!({"type": "object", "properties": {"next": {}}});
        assert_eq!(
            Refs::Inline.apply(&list),
            json!({"properties": {"head": head}})
        );
    }

    #[test]
    fn references_that_double_at_each_level_stay_small() {
        let level = |n: u32| {
            let next = json!({"$ref": format!("#/$defs/{}", n + 1)});
            (n.to_string(), json!({"properties": {"a": next, "b": next}}))
        };
        let defs: crate::json::Object = (0..60).map(level).collect();
        let inlined = Refs::Inline.apply(&json!({"$ref": "#/$defs/0", "$defs": defs}));
        assert!(schema::nodes(&inlined).len() <= 2 * MOST_EXPANSIONS + 1);
    }

    #[test]
    fn a_chain_of_deep_references_stays_within_the_limit() {
        let level = |n: u32| {
            let next = json!({"$ref": format!("#/$defs/{}", n + 1)});
            (
                n.to_string(),
                (0..5).fold(next, |inner, _| json!({"properties": {"a": inner}})),
            )
        };
        let defs: crate::json::Object = (0..14).map(level).collect();
        let inlined = Refs::Inline.apply(&json!({"$ref": "#/$defs/0", "$defs": defs}));
        assert!((80..=crate::json::DEEPEST).contains(&crate::json::depth(&inlined)));
    }

    #[test]
    fn pruning_keeps_what_is_reached_through_other_definitions() {
        let to = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
        let mut root = json!({"items": to("A%3CT%3E"), "$defs": {"A<T>": to("B"), "B": {}, "C": to("D"), "D": {}}});
        prune(&mut root);
        assert_eq!(root["$defs"], json!({"A<T>": to("B"), "B": {}}));
    }
}
