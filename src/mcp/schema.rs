//! Walks JSON Schemas by their structure, so a property named `enum` is never taken for a keyword.

use serde_json::{Value, json};

use crate::json::{Object, pointer_steps, pointer_token};

/// Keywords whose value maps names to schemas.
pub const NAMED: [&str; 6] = [
    "properties",
    "patternProperties",
    "$defs",
    "definitions",
    "dependentSchemas",
    "dependencies",
];
/// Keywords whose value is a schema or a list of schemas.
#[rustfmt::skip]
pub const NESTED: [&str; 16] = [
    "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains",
    "additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema",
    "allOf", "anyOf", "oneOf", "not", "if", "then", "else",
];
#[rustfmt::skip]
const PLAIN: [&str; 33] = [
    "$schema", "$id", "$ref", "$comment", "$anchor", "type", "title", "description", "enum", "const",
    "default", "examples", "format", "pattern", "minLength", "maxLength", "minimum", "maximum",
    "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems", "uniqueItems",
    "required", "minProperties", "maxProperties", "dependentRequired", "deprecated", "readOnly",
    "writeOnly", "contentEncoding", "contentMediaType",
];
pub const UNIONS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
pub const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

pub fn standard_keywords() -> impl Iterator<Item = &'static str> {
    PLAIN.into_iter().chain(NAMED).chain(NESTED)
}

/// The schemas directly inside `node`.
pub fn children_mut(node: &mut Object) -> impl Iterator<Item = &mut Value> {
    node.iter_mut()
        .flat_map(|(keyword, value)| -> Vec<&mut Value> {
            match (
                NAMED.contains(&keyword.as_str()),
                NESTED.contains(&keyword.as_str()),
                value,
            ) {
                (true, _, Value::Object(map)) => map.values_mut().collect(),
                (_, true, Value::Array(items)) => items.iter_mut().collect(),
                (_, true, value) => vec![value],
                _ => Vec::new(),
            }
        })
}

/// Changes every schema, outermost first. References are not followed, so recursion is safe.
pub fn rewrite(schema: &mut Value, change: &mut impl FnMut(&mut Object)) {
    if let Value::Object(node) = schema {
        change(node);
        children_mut(node).for_each(|child| rewrite(child, change));
    }
}

/// Every schema, outermost first, with its JSON pointer.
pub fn nodes(schema: &Value) -> Vec<(String, &Object)> {
    fn walk<'a>(at: String, schema: &'a Value, found: &mut Vec<(String, &'a Object)>) {
        let Value::Object(node) = schema else { return };
        found.push((at.clone(), node));
        for (keyword, value) in node {
            match (
                NAMED.contains(&keyword.as_str()),
                NESTED.contains(&keyword.as_str()),
                value,
            ) {
                (true, _, Value::Object(map)) => map.iter().for_each(|(name, child)| {
                    walk(
                        format!("{at}/{keyword}/{}", pointer_token(name)),
                        child,
                        found,
                    );
                }),
                (_, true, Value::Array(items)) => (items.iter().enumerate())
                    .for_each(|(i, child)| walk(format!("{at}/{keyword}/{i}"), child, found)),
                (_, true, child) => walk(format!("{at}/{keyword}"), child, found),
                _ => {}
            }
        }
    }
    let mut found = Vec::new();
    walk(String::new(), schema, &mut found);
    found
}

/// A pointer as people say it: `/properties/edits/items/properties/text` is `edits[].text`.
pub fn place(pointer: &str) -> String {
    let mut said = String::new();
    let mut steps = pointer_steps(pointer).into_iter();
    while let Some(keyword) = steps.next() {
        if NAMED.contains(&keyword.as_str()) {
            said += if said.is_empty() { "" } else { "." };
            said += &steps.next().unwrap_or_default();
        } else if keyword == "items" {
            said += "[]";
        }
    }
    said
}

/// What a `$ref` within the document points at.
pub fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(&pointer_of(reference)?)
}

pub fn pointer_of(reference: &str) -> Option<std::borrow::Cow<'_, str>> {
    Some(percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8_lossy())
}

/// A value for `node`: the schema's own where it has one, else one of its type. `text` is the last resort.
pub fn example(root: &Value, node: &Value, text: &str) -> Value {
    let given = |name| keyword(root, node, name);
    let listed = ["examples", "enum"].map(|list| given(list)?.get(0));
    let mut offered = [given("const"), given("default")]
        .into_iter()
        .chain(listed)
        .flatten();
    if let Some(value) = offered.find(|value| !value.is_null() && value.to_string().len() <= 200) {
        return value.clone();
    }
    let types = alternatives(root, node)
        .into_iter()
        .flat_map(|option| crate::json::strings(&option["type"]));
    match (
        types.into_iter().find(|kind| *kind != "null"),
        given("format").and_then(Value::as_str),
    ) {
        (Some("integer" | "number"), _) => given("minimum").cloned().unwrap_or(json!(1)),
        (Some("boolean"), _) => json!(false),
        (Some("array"), _) => json!([]),
        (Some("object"), _) => json!({}),
        (_, Some("date")) => json!("2026-01-31"),
        (_, Some("date-time")) => json!("2026-01-31T09:00:00Z"),
        (_, Some("email")) => json!("someone@example.com"),
        _ => json!(text),
    }
}

/// The pointer-style references that lead nowhere.
pub fn dangling(schema: &Value) -> Vec<&str> {
    let references = nodes(schema)
        .into_iter()
        .filter_map(|(_, node)| node.get("$ref")?.as_str());
    references
        .filter(|to| to.starts_with("#/") && resolve(schema, to).is_none())
        .collect()
}

/// `node` and the schemas that its references and unions stand for.
pub fn alternatives<'a>(root: &'a Value, node: &'a Value) -> Vec<&'a Value> {
    let mut found = vec![node];
    let mut next = 0;
    while let Some(&node) = found.get(next) {
        next += 1;
        let target = node["$ref"].as_str().and_then(|to| resolve(root, to));
        let branches = UNIONS
            .iter()
            .filter_map(|union| node[union].as_array())
            .flatten();
        for more in target.into_iter().chain(branches) {
            if !found.iter().any(|seen| std::ptr::eq(*seen, more)) {
                found.push(more);
            }
        }
    }
    found
}

/// The value of `keyword` in `node` or in what `node` stands for.
pub fn keyword<'a>(root: &'a Value, node: &'a Value, keyword: &str) -> Option<&'a Value> {
    alternatives(root, node)
        .into_iter()
        .find_map(|option| option.get(keyword))
}

/// The schema of one property of the object that `node` describes; null if there is none.
pub fn property<'a>(root: &'a Value, node: &'a Value, name: &str) -> &'a Value {
    let mut options = alternatives(root, node).into_iter();
    options
        .find_map(|option| option["properties"].get(name))
        .unwrap_or(&Value::Null)
}

pub fn has_type(node: &Object, name: &str) -> bool {
    match node.get("type") {
        Some(Value::Array(types)) => types.iter().any(|given| given == name),
        given => given.is_some_and(|given| given == name),
    }
}

pub fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

pub fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

/// A validator that never fetches a reference.
pub fn compile(schema: &Value) -> Option<jsonschema::Validator> {
    jsonschema::options().offline().build(schema).ok()
}

/// Why a host that compiles schemas would refuse this one.
pub fn flaw(schema: &Value) -> Option<String> {
    if let Some(reference) = dangling(schema).first() {
        return Some(format!("$ref {reference} points at nothing"));
    }
    let known_draft = jsonschema::Draft::default().detect(schema) != jsonschema::Draft::Unknown;
    let error = known_draft
        .then(|| jsonschema::meta::validate(schema).err())
        .flatten()?;
    Some(format!(
        "{} is not valid JSON Schema",
        error.instance_path()
    ))
}

/// The keywords that tell a model which values will do, each with the words that restate it.
pub const CONSTRAINTS: [(&str, &str); 14] = [
    ("enum", "One of"),
    ("pattern", "Matches"),
    ("format", "Format"),
    ("default", "Default"),
    ("examples", "Examples"),
    ("minimum", "At least"),
    ("maximum", "At most"),
    ("exclusiveMinimum", "Above"),
    ("exclusiveMaximum", "Below"),
    ("multipleOf", "A multiple of"),
    ("minLength", "Fewest characters"),
    ("maxLength", "Most characters"),
    ("minItems", "Fewest items"),
    ("maxItems", "Most items"),
];
