//! Small schema rewrites that real hosts make.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::Object;
use crate::mcp::schema::{self, UNIONS, has_type};

/// They apply in this order, however a profile lists them.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Rewrite {
    DropRootUnion,
    UnwrapAllOf,
    WrapRef,
    UnionToString,
    ConstToEnum,
    EnumToStrings,
    NullToNullable,
    NullBranchToNullable,
    TypeListToAnyOf,
    BlankUntyped,
    FillItems,
    FillProperties,
    FillRootProperties,
    PruneDefs,
    SortProperties,
    OmitEmpty,
}

pub fn apply(rewrites: &[Rewrite], root: &mut Value) {
    let mut ordered = rewrites.to_vec();
    ordered.sort();
    for rewrite in ordered {
        let at_root = |change: fn(&mut Object), root: &mut Value| {
            root.as_object_mut().into_iter().for_each(change);
        };
        let everywhere = |mut change: fn(&mut Object), root: &mut Value| {
            schema::rewrite(root, &mut change);
        };
        let below_root = |change: fn(&mut Object), root: &mut Value| {
            let children = root
                .as_object_mut()
                .into_iter()
                .flat_map(schema::children_mut);
            children.for_each(|child| everywhere(change, child));
        };
        match rewrite {
            Rewrite::DropRootUnion => at_root(drop_union, root),
            Rewrite::UnwrapAllOf => everywhere(unwrap_all_of, root),
            Rewrite::WrapRef => below_root(wrap_ref, root),
            Rewrite::UnionToString => below_root(union_to_string, root),
            Rewrite::ConstToEnum => everywhere(const_to_enum, root),
            Rewrite::EnumToStrings => everywhere(enum_to_strings, root),
            Rewrite::NullToNullable => everywhere(null_to_nullable, root),
            Rewrite::NullBranchToNullable => everywhere(null_branch_to_nullable, root),
            Rewrite::TypeListToAnyOf => everywhere(type_list_to_any_of, root),
            Rewrite::BlankUntyped => below_root(blank_untyped, root),
            Rewrite::FillItems => everywhere(fill_items, root),
            Rewrite::FillProperties => everywhere(fill_properties, root),
            Rewrite::FillRootProperties => at_root(fill_properties, root),
            Rewrite::PruneDefs => super::refs::prune(root),
            Rewrite::SortProperties => everywhere(sort_properties, root),
            Rewrite::OmitEmpty if schema::properties(root).next().is_none() => *root = Value::Null,
            Rewrite::OmitEmpty => {}
        }
    }
}

fn drop_union(node: &mut Object) {
    let conditional = ["not", "if", "then", "else"];
    node.retain(|key, _| !UNIONS.contains(&key.as_str()) && !conditional.contains(&key.as_str()));
}

/// Replaces a union of one branch with that branch. The node's own keywords win.
fn unwrap_single(node: &mut Object, union: &str) {
    if let Some([Value::Object(only)]) =
        node.get(union).and_then(Value::as_array).map(Vec::as_slice)
    {
        let mut merged = only.clone();
        node.shift_remove(union);
        merged.append(node);
        *node = merged;
    }
}

fn unwrap_all_of(node: &mut Object) {
    unwrap_single(node, "allOf");
}

fn wrap_ref(node: &mut Object) {
    if node.len() > 1
        && !node.contains_key("anyOf")
        && let Some(reference) = node.shift_remove("$ref")
    {
        node.insert("anyOf".into(), json!([{"$ref": reference}]));
    }
}

fn union_to_string(node: &mut Object) {
    if node.contains_key("anyOf") || node.contains_key("oneOf") {
        node.retain(|keyword, _| keyword == "description");
        node.insert("type".into(), "string".into());
    }
}

fn const_to_enum(node: &mut Object) {
    if let Some(only) = node.shift_remove("const") {
        node.insert("enum".into(), json!([only]));
    }
}

fn enum_to_strings(node: &mut Object) {
    let Some(Value::Array(values)) = node.get_mut("enum") else {
        return;
    };
    for value in values.iter_mut().filter(|value| !value.is_string()) {
        *value = value.to_string().into();
    }
    if has_type(node, "integer") || has_type(node, "number") {
        node.insert("type".into(), "string".into());
    }
}

fn null_to_nullable(node: &mut Object) {
    let Some(Value::Array(types)) = node.get("type") else {
        return;
    };
    if let [first, second] = types.as_slice()
        && (first == "null" || second == "null")
    {
        let other = if first == "null" { second } else { first }.clone();
        node.extend([("type".into(), other), ("nullable".into(), true.into())]);
    }
}

fn null_branch_to_nullable(node: &mut Object) {
    let Some(Value::Array(branches)) = node.get_mut("anyOf") else {
        return;
    };
    let before = branches.len();
    branches.retain(|branch| branch["type"] != "null");
    if branches.len() < before {
        node.insert("nullable".into(), true.into());
        unwrap_single(node, "anyOf");
    }
}

fn type_list_to_any_of(node: &mut Object) {
    let Some(Value::Array(types)) = node.get("type") else {
        return;
    };
    let branches = types
        .iter()
        .filter(|name| *name != "null")
        .map(|name| json!({"type": name}));
    node.insert("anyOf".into(), branches.collect());
    node.shift_remove("type");
}

fn blank_untyped(node: &mut Object) {
    let shapes = ["type", "$ref", "enum", "const", "properties", "items"];
    if !shapes
        .iter()
        .chain(&UNIONS)
        .any(|keyword| node.contains_key(*keyword))
    {
        node.clear();
    }
}

fn fill_items(node: &mut Object) {
    if has_type(node, "array") {
        node.entry("items").or_insert(json!({"type": "string"}));
    }
}

fn fill_properties(node: &mut Object) {
    if has_type(node, "object") {
        node.entry("properties").or_insert(json!({}));
    }
}

fn sort_properties(node: &mut Object) {
    if let Some(Value::Object(properties)) = node.get_mut("properties") {
        properties.sort_keys();
    }
}

/// Closes every object and requires every property. An empty or open schema is left alone.
pub fn make_strict(root: &mut Value) -> bool {
    let open = |node: &Object| {
        node.get("additionalProperties")
            .is_some_and(|more| more != false)
    };
    let empty = schema::properties(root).next().is_none();
    if empty || schema::nodes(root).iter().any(|(_, node)| open(node)) {
        return false;
    }
    schema::rewrite(root, &mut |node| {
        if let Some(Value::Object(properties)) = node.get("properties") {
            let names = properties.keys().cloned().collect();
            node.insert("required".into(), names);
        }
        if has_type(node, "object") {
            node.insert("additionalProperties".into(), false.into());
        }
    });
    true
}
