//! The edits that turn one set of definitions into another.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::{Edit, Owner};
use crate::json::pointer_token;
use crate::mcp::{Catalog, schema};
use crate::text::{sentences, unique};

/// A tool that only `after` has is left out, since no server would answer it.
pub fn between(before: &Catalog, after: &Catalog) -> Vec<Arc<Edit>> {
    let mut edits = Vec::new();
    for old in &before.servers {
        if let Some(new) = after.servers.iter().find(|new| new.name == old.name) {
            let texts = [old, new].map(|info| info.instructions.as_deref().unwrap_or_default());
            edits.extend(of_text(
                Owner {
                    server: &old.name,
                    tool: None,
                },
                "",
                texts,
            ));
        }
    }
    let tools: HashMap<_, _> = after.tools.iter().map(|tool| (&tool.id, tool)).collect();
    for old in &before.tools {
        match tools.get(&old.id) {
            Some(new) if Arc::ptr_eq(old, new) => {}
            Some(new) => {
                edits.extend(of_node(
                    Owner::of(old),
                    "",
                    [&old.definition, &new.definition],
                ));
            }
            None => edits.push(Edit::removing(old)),
        }
    }
    edits
}

pub(super) fn of_text(owner: Owner, pointer: &str, texts: [&str; 2]) -> Vec<Arc<Edit>> {
    let [old, new] = texts.map(|text| {
        sentences(text)
            .into_iter()
            .map(str::trim)
            .collect::<Vec<_>>()
    });
    // A last sentence that has only gained its full stop, since more follows it now, is the same.
    let mut compared = new.clone();
    if let Some(last) = old.last() {
        let with_full_stop = compared.iter_mut().rev().skip(1);
        for sentence in with_full_stop.filter(|it| it.strip_suffix('.') == Some(last)) {
            *sentence = last;
        }
    }
    let mut edits = Vec::new();
    let mut gone = 0..0;
    let mut added = 0..0;
    for change in capture_diff_slices(Algorithm::Myers, &old, &compared) {
        // Counted here, since an insertion's own index into the old text may be off.
        gone = gone.end..gone.end + change.old_range().len();
        added = added.end..added.end + change.new_range().len();
        let tag = change.tag();
        let gone = gone.clone();
        let added = added.clone();
        let mut edit = |place, texts: [Option<&str>; 2]| {
            edits.push(owner.edit(
                pointer,
                Some(place),
                texts.map(|text| text.map(Value::from)),
            ));
        };
        match tag {
            DiffTag::Equal => {}
            _ if gone.len() == added.len() => {
                gone.zip(added)
                    .for_each(|(i, j)| edit((i, j), [Some(old[i]), Some(new[j])]));
            }
            _ => {
                gone.clone()
                    .for_each(|i| edit((i, added.start), [Some(old[i]), None]));
                added.for_each(|j| edit((gone.end, j), [None, Some(new[j])]));
            }
        }
    }
    edits
}

/// For a definition, or a schema inside one.
pub(super) fn of_node(owner: Owner, at: &str, nodes: [&Value; 2]) -> Vec<Arc<Edit>> {
    let keys = |nodes: [&'_ Value; 2]| -> Vec<String> {
        unique(
            nodes
                .into_iter()
                .filter_map(Value::as_object)
                .flat_map(|node| node.keys().cloned()),
        )
    };
    let inside = |at: &str, pair: [Option<&Value>; 2]| match pair {
        [old, new] if old == new => Vec::new(),
        [Some(old), Some(new)] if old.is_object() && new.is_object() => {
            of_node(owner, at, [old, new])
        }
        _ => vec![owner.edit(at, None, pair.map(|value| value.cloned()))],
    };
    let mut edits = Vec::new();
    for key in keys(nodes)
        .iter()
        .filter(|key| nodes[0].get(key) != nodes[1].get(key))
    {
        let (here, pair) = (
            format!("{at}/{}", pointer_token(key)),
            nodes.map(|node| node.get(key)),
        );
        let both = pair.map(|value| value.unwrap_or(&Value::Null));
        let is_schema =
            key == "inputSchema" || !at.is_empty() && schema::NESTED.contains(&key.as_str());
        match both {
            _ if key == "description" => {
                edits.extend(of_text(
                    owner,
                    &here,
                    both.map(|text| text.as_str().unwrap_or_default()),
                ));
            }
            _ if key == "properties"
                || schema::DEFINITIONS.contains(&key.as_str()) && pair[0].is_some() =>
            {
                for name in keys(both) {
                    let at = format!("{here}/{}", pointer_token(&name));
                    edits.extend(inside(&at, both.map(|map| map.get(&name))));
                }
            }
            [Value::Array(old), Value::Array(new)]
                if is_schema
                    && old.len() == new.len()
                    && old.iter().chain(new).all(Value::is_object) =>
            {
                for (index, (old, new)) in old.iter().zip(new).enumerate() {
                    edits.extend(of_node(owner, &format!("{here}/{index}"), [old, new]));
                }
            }
            _ if is_schema => edits.extend(inside(&here, pair)),
            _ => edits.push(owner.edit(&here, None, pair.map(|value| value.cloned()))),
        }
    }
    edits
}
