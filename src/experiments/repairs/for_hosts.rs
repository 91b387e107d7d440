//! Repairs that need no model and no data: each undoes one thing that a host does. No I/O.

use serde_json::{Value, json};

use super::{Repair, described};
use crate::host::listing::refs::Refs;
use crate::host::{Shown, View};
use crate::json::Object;
use crate::mcp::{Tool, schema};
use crate::model::limits;
use crate::project::Case;
use crate::text::{has_word, head};

/// Leaves room for the longest prefix that a known host adds, within 64 characters.
const SHORT_NAME: usize = 28;

pub fn all(tool: &Tool, view: &View, case: &Case) -> Vec<Repair> {
    let shown = view.showing(&tool.id);
    let by_host = shown.into_iter().flat_map(|shown| {
        [
            restate_constraints(tool, shown),
            move_ahead_of_cap(tool, shown, case),
        ]
    });
    by_host
        .chain([
            inline_refs(tool),
            flatten_union(tool),
            shorten_name(tool, view),
        ])
        .flatten()
        .collect()
}

fn restate_constraints(tool: &Tool, shown: &Shown) -> Option<Repair> {
    let root = tool.schema();
    let mut properties = Object::new();
    for (name, node) in schema::properties(root) {
        let kept = schema::property(&shown.parameters, &shown.parameters, name);
        let lost = schema::CONSTRAINTS.iter().filter_map(|(keyword, words)| {
            let value = schema::keyword(root, node, keyword).filter(|value| !value.is_null())?;
            schema::keyword(&shown.parameters, kept, keyword)
                .is_none()
                .then(|| format!("{words} {value}."))
        });
        let lost: Vec<_> = lost.collect();
        if !lost.is_empty() {
            properties.insert(
                name.clone(),
                json!({"description": described(node, &lost.join(" "))}),
            );
        }
    }
    let purpose = format!(
        "repeat in the descriptions of {} the constraints that a host drops",
        tool.id
    );
    let change =
        (!properties.is_empty()).then(|| json!({"inputSchema": {"properties": properties}}))?;
    Repair::of_definition(tool, "constraints", &change, purpose)
}

fn move_ahead_of_cap(tool: &Tool, shown: &Shown, case: &Case) -> Option<Repair> {
    let whole = tool.description();
    if shown.description.len() >= whole.len() {
        return None;
    }
    let values: Vec<_> = case
        .expected()
        .iter()
        .flat_map(|call| call.args.values())
        .flat_map(crate::json::strings)
        .collect();
    let question = case.question().to_lowercase();
    let worth = |sentence: &str| {
        let words = sentence
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| word.len() > 3);
        let overlap = words
            .filter(|word| has_word(&question, &word.to_lowercase()))
            .count();
        (
            values
                .iter()
                .filter(|value| has_word(sentence, value))
                .count(),
            overlap,
        )
    };
    let sentences: Vec<&str> = whole
        .split_inclusive('\n')
        .flat_map(|line| line.split_inclusive(". "))
        .collect();
    let cut = sentences
        .iter()
        .enumerate()
        .filter(|(_, sentence)| !shown.description.contains(sentence.trim()));
    let (at, needed) = cut
        .max_by_key(|(_, sentence)| worth(sentence))
        .filter(|(_, sentence)| worth(sentence) > (0, 0))?;
    let rest = [&sentences[..at], &sentences[at + 1..]].concat().concat();
    let change = json!({"description": described(&json!({"description": needed}), rest.trim())});
    Repair::of_definition(
        tool,
        "order",
        &change,
        format!(
            "move the sentence that matters to the front of the description of {}",
            tool.id
        ),
    )
}

/// A patch that replaces the whole schema.
fn replacing(tool: &Tool, kind: &str, mut root: Value, purpose: String) -> Option<Repair> {
    // TOML has no null.
    schema::rewrite(&mut root, &mut |node| {
        node.retain(|_, value| !value.is_null());
        node.get_mut("enum")
            .and_then(Value::as_array_mut)
            .into_iter()
            .for_each(|values| values.retain(|v| !v.is_null()));
    });
    Repair::of_definition(
        tool,
        kind,
        &json!({"remove": ["/inputSchema"], "inputSchema": root}),
        purpose,
    )
}

fn inline_refs(tool: &Tool) -> Option<Repair> {
    schema::nodes(tool.schema())
        .iter()
        .find(|(_, node)| node.contains_key("$ref"))?;
    replacing(
        tool,
        "inline",
        Refs::Inline.apply(tool.schema()),
        format!("inline each $ref of {}", tool.id),
    )
}

fn flatten_union(tool: &Tool) -> Option<Repair> {
    let mut root = Refs::Inline.apply(tool.schema());
    let union = schema::UNIONS
        .into_iter()
        .find(|union| root.get(union).is_some())?;
    let branches = root
        .as_object_mut()?
        .shift_remove(union)?
        .as_array()?
        .clone();
    let mut properties = Object::new();
    for (name, node) in std::iter::once(&root)
        .chain(&branches)
        .flat_map(schema::properties)
    {
        let choices = |node: &Value| {
            node["enum"]
                .as_array()
                .cloned()
                .or(node.get("const").map(|only| vec![only.clone()]))
        };
        let merged = properties.entry(name).or_insert(node.clone());
        // The tag that tells the branches apart becomes one list.
        if let Some((ours, theirs)) = choices(merged).zip(choices(node)) {
            merged.as_object_mut()?.shift_remove("const");
            merged["enum"] = crate::text::unique(ours.into_iter().chain(theirs)).into();
        }
    }
    let needs =
        |branch: &Value, name: &str| schema::required(branch).any(|required| required == name);
    let always = |name: &&String| {
        needs(&root, name)
            || if union == "allOf" {
                branches.iter().any(|b| needs(b, name))
            } else {
                branches.iter().all(|b| needs(b, name))
            }
    };
    let required = json!(properties.keys().filter(always).collect::<Vec<_>>());
    root["type"] = "object".into();
    root["properties"] = properties.into();
    root["required"] = required;
    replacing(
        tool,
        "flat",
        root,
        format!("flatten the union at the root of the schema of {}", tool.id),
    )
}

fn shorten_name(tool: &Tool, view: &View) -> Option<Repair> {
    let shown = view.showing(&tool.id).map(|shown| shown.name.as_str());
    let intact = shown.is_some_and(|name| {
        name.contains(&tool.name) && limits::ALL.iter().all(|api| api.name_fault(name).is_none())
    });
    let plain = tool.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let mut short = head(&plain, SHORT_NAME);
    if short.len() < plain.len() {
        short = short.rsplit_once('_').map_or(short, |(words, _)| words);
    }
    if intact || short == tool.name {
        return None;
    }
    let names = (1..).map(|n| {
        if n == 1 {
            short.to_owned()
        } else {
            format!("{short}_{n}")
        }
    });
    let name = names
        .into_iter()
        .find(|name| view.catalog.find(name).is_none())?;
    let repair = Repair::of_definition(
        tool,
        "name",
        &json!({"name": name}),
        format!("rename {} to {name}", tool.id),
    )?;
    Some(Repair {
        review: Some("a new name breaks the rules and prompts that use the old one".into()),
        ..repair
    })
}
