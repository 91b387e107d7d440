//! The changes to definitions that break a caller who relied on the old ones. No I/O.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::host::listing::refs::Refs;
use crate::json::strings;
use crate::mcp::protocol::list_breaches;
use crate::mcp::{Catalog, Tool, schema};
use crate::text::{list, some_of};

/// The worst comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Break {
    Protocol,
    ToolGone,
    ToolRenamed,
    ParameterGone,
    NewlyRequired,
    Retyped,
    ValuesGone,
    OutputGone,
    OutputRetyped,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Breaking {
    pub kind: Break,
    pub tool: String,
    /// A parameter or a field of the result, such as `edits[].text`.
    pub field: Option<String>,
    /// Such as "string to integer".
    pub detail: Option<String>,
}

pub fn breaking(before: &Catalog, after: &Catalog) -> Vec<Breaking> {
    let mut found = Vec::new();
    // A tool's id changes when another server gains one of the same name.
    let same = |a: &Tool, b: &Tool| a.id == b.id || (&a.server, &a.name) == (&b.server, &b.name);
    for new in &after.tools {
        let old = before.tools.iter().find(|old| same(old, new));
        let known = old
            .map(|old| list_breaches(before, old))
            .unwrap_or_default();
        let breaches = list_breaches(after, new)
            .into_iter()
            .filter(|breach| !known.contains(breach));
        found.extend(
            breaches.map(|breach| Breaking::new(Break::Protocol, new, None, Some(breach.text))),
        );
    }
    for old in &before.tools {
        match after.tools.iter().find(|new| same(old, new)) {
            None => found.push(Breaking::new(Break::ToolGone, old, None, None)),
            Some(new) if new.definition != old.definition => found.extend(of_tool(old, new)),
            Some(_) => {}
        }
    }
    found.sort_by_key(|change| change.kind);
    found
}

impl Breaking {
    fn new(kind: Break, tool: &Tool, field: Option<&str>, detail: Option<String>) -> Self {
        Self {
            kind,
            tool: tool.id.clone(),
            field: field.map(Into::into),
            detail,
        }
    }
}

fn of_tool(old: &Tool, new: &Tool) -> Vec<Breaking> {
    let mut found = Vec::new();
    let mut add = |kind, field, detail| found.push(Breaking::new(kind, old, field, detail));
    if old.published_name() != new.published_name() {
        add(
            Break::ToolRenamed,
            None,
            Some(format!("now {}", new.published_name())),
        );
    }
    let [was, is] = [old, new].map(|tool| fields(tool.schema()));
    for (place, field) in &was {
        let place = Some(place.as_str());
        match place.and_then(|place| is.get(place)) {
            None if field.is_within(&is) => add(Break::ParameterGone, place, None),
            Some(now) if !now.takes(field) => add(Break::Retyped, place, Some(field.retyped(now))),
            Some(now) if !field.values_gone(now).is_empty() => {
                add(
                    Break::ValuesGone,
                    place,
                    Some(some_of(&field.values_gone(now), 3)),
                );
            }
            _ => {}
        }
    }
    for (place, field) in is
        .iter()
        .filter(|(_, field)| field.required && field.is_within(&was))
    {
        if !was
            .get(place)
            .is_some_and(|earlier| earlier.required && earlier.parent == field.parent)
        {
            add(Break::NewlyRequired, Some(place), None);
        }
    }
    let [was, is] = [old, new].map(|tool| fields(&tool.definition["outputSchema"]));
    for (place, field) in &was {
        match is.get(place) {
            None if field.is_within(&is) => add(Break::OutputGone, Some(place), None),
            Some(now) if !field.takes(now) => {
                add(Break::OutputRetyped, Some(place), Some(field.retyped(now)));
            }
            _ => {}
        }
    }
    found
}

/// A property, or the items of an array, however the schema spells it.
struct Field {
    /// Empty at the top.
    parent: String,
    required: bool,
    /// Empty if any will do.
    types: BTreeSet<String>,
    values: IndexSet<Value>,
}

type Fields = IndexMap<String, Field>;

impl Field {
    /// What came or went with its parent is told once, as the parent.
    fn is_within(&self, others: &Fields) -> bool {
        self.parent.is_empty() || others.contains_key(&self.parent)
    }

    /// Whether it takes every type that `other` does. Nothing is held against one with no type.
    fn takes(&self, other: &Self) -> bool {
        let takes = |name: &String| {
            self.types.contains(name) || name == "integer" && self.types.contains("number")
        };
        self.types.is_empty() || other.types.iter().all(takes)
    }

    fn retyped(&self, now: &Self) -> String {
        format!("{} to {}", list(&self.types, "or"), list(&now.types, "or"))
    }

    fn values_gone(&self, now: &Self) -> Vec<String> {
        let gone = |value: &&Value| !now.values.is_empty() && !now.values.contains(*value);
        self.values
            .iter()
            .filter(gone)
            .map(Value::to_string)
            .collect()
    }
}

fn fields(root: &Value) -> Fields {
    let mut found = Fields::new();
    collect(&Refs::Inline.apply(root), "", &mut found);
    found
}

/// References are inlined by now, and none is followed, so this ends.
fn collect(node: &Value, place: &str, found: &mut Fields) {
    let options = |node| schema::alternatives(&Value::Null, node);
    let branches = node["allOf"].as_array().into_iter().flatten();
    let nullable = options(node)
        .iter()
        .filter(|option| option.get("properties").is_some())
        .count()
        == 1;
    // What one branch of several requires, a caller may still leave out.
    let binding = if nullable {
        options(node)
    } else {
        [node].into_iter().chain(branches).collect()
    };
    for option in options(node) {
        let named = schema::properties(option).map(|(name, child)| {
            let required = binding
                .iter()
                .any(|node| schema::required(node).any(|other| other == name));
            (
                if place.is_empty() {
                    name.clone()
                } else {
                    format!("{place}.{name}")
                },
                child,
                required,
            )
        });
        let items = option.get("items").filter(|items| items.is_object());
        for (at, child, required) in
            named.chain(items.map(|items| (format!("{place}[]"), items, false)))
        {
            let parent = place.to_owned();
            let types = BTreeSet::new();
            let values = IndexSet::new();
            let field = found.entry(at.clone()).or_insert(Field {
                parent,
                required,
                types,
                values,
            });
            for option in options(child) {
                field
                    .types
                    .extend(strings(&option["type"]).into_iter().map(Into::into));
                let values = option["enum"].as_array().into_iter().flatten();
                field
                    .values
                    .extend(values.chain(option.get("const")).cloned());
            }
            collect(child, &at, found);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::json::word;

    fn changes(field: &str, before: Value, after: Value) -> Vec<String> {
        let [before, after] = [before, after].map(|mut schema| {
            schema["type"] = "object".into();
            let mut definition = json!({"name": "t", "inputSchema": {"type": "object"}});
            definition[field] = schema;
            Catalog::new(Vec::new(), vec![Tool::new("s", definition, 0)])
        });
        let line = |change: Breaking| {
            let words = [Some(word(&change.kind)), change.field, change.detail];
            words.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        breaking(&before, &after).into_iter().map(line).collect()
    }

    #[test]
    fn each_kind_is_told_once_at_its_outermost_place() {
        let before = json!({"properties": {
            "gone": {"properties": {"inner": {}}},
            "rows": {"items": {"properties": {"n": {"type": "number"}}}},
            "unit": {"enum": ["kg", "lb"]},
        }});
        let after = json!({"required": ["unit"], "properties": {
            "rows": {"items": {"properties": {"n": {"type": "integer"}}}},
            "unit": {"enum": ["kg"]},
            "new": {"required": ["inner"], "properties": {"inner": {}}},
        }});
        assert_eq!(
            changes("inputSchema", before.clone(), after.clone()),
            [
                "parameter-gone gone",
                "newly-required unit",
                "retyped rows[].n number to integer",
                "values-gone unit \"lb\""
            ]
        );
        assert_eq!(
            changes("outputSchema", after, before),
            [
                "output-gone new",
                "output-retyped rows[].n integer to number"
            ]
        );
    }

    #[test]
    fn a_schema_that_is_respelt_or_widened_breaks_nobody() {
        let home = json!({"type": "object", "required": ["city"], "properties": {"city": {"type": "string"}}});
        let before =
            json!({"required": ["n"], "properties": {"n": {"type": "integer"}, "home": home}});
        let after = json!({"$defs": {"Home": home}, "properties": {
            "n": {"type": ["number", "null"]},
            "home": {"anyOf": [{"$ref": "#/$defs/Home"}, {"type": "null"}]},
            "more": {"type": "string"},
        }});
        assert_eq!(changes("inputSchema", before, after), [""; 0]);
    }
}
