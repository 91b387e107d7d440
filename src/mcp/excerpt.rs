//! What a change does to definitions, sentence by sentence, with enough around it to find the place.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use similar::{Algorithm, ChangeTag, capture_diff_slices, group_diff_ops};

use super::rewrite::Rule;
use super::{Catalog, schema};
use crate::json::{pointer_token, spaced};
use crate::text::brief;

/// Of a sentence or a keyword that has changed, and of one beside it.
const CHANGED_CHARS: usize = 1_000;
const CONTEXT_CHARS: usize = 120;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    /// Such as "find_book, parameter title, description".
    pub place: String,
    /// Sentences or keywords, each after `-`, `+` or a space.
    pub lines: Vec<String>,
}

impl Excerpt {
    /// What a rule of a patch does, in the words of its file.
    pub fn of_rule(rule: &Rule) -> Self {
        let (place, mut keys) = match rule {
            Rule::Call(rule) => (
                format!("calls to {}", rule.tool.as_str()),
                serde_json::json!(rule),
            ),
            Rule::Result(rule) => (
                format!("results of {}", rule.tool.as_str()),
                serde_json::json!(rule),
            ),
        };
        let mut keys = keys.as_object_mut().map(std::mem::take).unwrap_or_default();
        keys.shift_remove("tool");
        let line = |(key, value): (String, Value)| {
            format!("+ {key} = {}", brief(&value.to_string(), CHANGED_CHARS))
        };
        Self {
            place,
            lines: keys.into_iter().map(line).collect(),
        }
    }

    /// One part by itself. `tool` is `None` for the instructions.
    pub fn of_part(tool: Option<&str>, pointer: &str, sign: char, text: &str) -> Self {
        let (holder, key) = pointer.rsplit_once('/').unwrap_or_default();
        let place = match tool {
            Some(tool) if key.is_empty() => tool.into(),
            Some(tool) => format!("{}, {key}", place(tool, holder)),
            None => "the server's instructions".into(),
        };
        Self {
            place,
            lines: vec![format!("{sign} {}", brief(text, CHANGED_CHARS))],
        }
    }
}

pub fn excerpts(before: &Catalog, after: &Catalog) -> Vec<Excerpt> {
    let mut found = Vec::new();
    for (old, new) in before.servers.iter().zip(&after.servers) {
        let texts = [old, new].map(|info| info.instructions.as_deref().unwrap_or_default());
        found.extend(excerpt(
            format!("the instructions of {}", old.name),
            texts.map(sentences),
        ));
    }
    for old in &before.tools {
        if let Some(new) = after
            .find(&old.id)
            .filter(|new| new.definition != old.definition)
        {
            walk(&old.id, "", [&old.definition, &new.definition], &mut found);
        }
    }
    found
}

fn walk(tool: &str, pointer: &str, both: [&Value; 2], found: &mut Vec<Excerpt>) {
    let objects = both.iter().filter_map(|node| node.as_object());
    let keys: IndexSet<_> = objects.flat_map(|map| map.keys()).collect();
    let mut entries = [Vec::new(), Vec::new()];
    let mut deeper = Vec::new();
    for key in keys {
        let values = both.map(|node| &node[key]);
        let at = format!("{pointer}/{}", pointer_token(key));
        let is_prose =
            key == "description" && values.iter().all(|text| text.is_string() || text.is_null());
        let entry = |value: &Value| format!("{key}: {}", spaced(&value.to_string()));
        if values[0] != values[1] && is_prose {
            let texts = values.map(|text| sentences(text.as_str().unwrap_or_default()));
            found.extend(excerpt(
                format!("{}, description", place(tool, pointer)),
                texts,
            ));
        } else if values[0] != values[1] && values.iter().all(|value| value.is_object()) {
            deeper.push((at, values));
        } else {
            for (side, node) in entries.iter_mut().zip(both) {
                side.extend(node.get(key).map(entry));
            }
        }
    }
    found.extend(excerpt(place(tool, pointer), entries));
    for (at, values) in deeper {
        walk(tool, &at, values, found);
    }
}

fn place(tool: &str, pointer: &str) -> String {
    let (field, rest) = match pointer.get(1..).unwrap_or_default().split_once('/') {
        Some((field, rest)) => (field, format!("/{rest}")),
        None => (pointer.trim_start_matches('/'), String::new()),
    };
    match (field, schema::place(&rest).trim_end_matches('.')) {
        ("", _) => tool.to_owned(),
        ("inputSchema", "") => format!("{tool}, parameters"),
        ("inputSchema", name) => format!("{tool}, parameter {name}"),
        (field, "") => format!("{tool}, {field}"),
        (field, name) => format!("{tool}, {field} {name}"),
    }
}

/// Nothing if the two sides are the same.
fn excerpt(place: String, [before, after]: [Vec<String>; 2]) -> Option<Excerpt> {
    let groups = group_diff_ops(capture_diff_slices(Algorithm::Myers, &before, &after), 1);
    let mut lines = Vec::new();
    let mut shown = 0;
    for op in groups.iter().flatten() {
        lines.extend((op.old_range().start > shown).then(|| "  …".to_owned()));
        shown = op.old_range().end;
        lines.extend(
            op.iter_changes(&before, &after)
                .map(|change| match change.tag() {
                    ChangeTag::Delete => format!("- {}", brief(&change.value(), CHANGED_CHARS)),
                    ChangeTag::Insert => format!("+ {}", brief(&change.value(), CHANGED_CHARS)),
                    ChangeTag::Equal => format!("  {}", brief(&change.value(), CONTEXT_CHARS)),
                }),
        );
    }
    lines.extend((shown < before.len()).then(|| "  …".to_owned()));
    (!groups.is_empty()).then_some(Excerpt { place, lines })
}

fn sentences(text: &str) -> Vec<String> {
    crate::text::sentences(text)
        .into_iter()
        .map(|sentence| sentence.trim().into())
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::mcp::Tool;

    #[test]
    fn each_change_is_shown_at_its_place_between_its_neighbours() {
        let catalog = |description, properties| {
            let schema = json!({"properties": properties});
            let tool = json!({"name": "find", "description": description, "inputSchema": schema});
            Catalog::new(Vec::new(), vec![Tool::new("s", tool, 0)])
        };
        let before = catalog(
            "One. Two. Guess. Three. Four.",
            json!({"max": {"type": "integer", "default": 1}, "description": {"type": "string"}}),
        );
        let after = catalog(
            "One. Two. Three. Four.",
            json!({"max": {"type": "integer", "description": "At most 9."}}),
        );
        let told = |excerpt: Excerpt| format!("{}|{}", excerpt.place, excerpt.lines.join("|"));
        assert_eq!(
            excerpts(&before, &after)
                .into_iter()
                .map(told)
                .collect::<Vec<_>>(),
            [
                "find, description|  …|  Two.|- Guess.|  Three.|  …",
                r#"find, parameters|- description: {"type": "string"}"#,
                "find, parameter max, description|+ At most 9.",
                r#"find, parameter max|  type: "integer"|- default: 1"#,
            ]
        );
    }
}
