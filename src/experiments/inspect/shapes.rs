//! Places in a schema that are valid, and that a model or an API cannot work with.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::host::listing::refs::Refs;
use crate::json::{Object, pointer_token};
use crate::mcp::schema::{self, UNIONS, has_type};
use crate::text::unique;

fn places(root: &Value, flawed: impl Fn(&Object) -> bool) -> Vec<String> {
    let nodes = schema::nodes(root)
        .into_iter()
        .filter(|(_, node)| flawed(node));
    unique(nodes.map(|(at, _)| schema::place(&at)))
}

/// The parameters of which nothing says what type they take.
pub fn untyped(root: &Value) -> Vec<String> {
    let tells = |node: &Value| {
        let shapes = ["type", "$ref", "enum", "const", "properties", "items"];
        node == false
            || shapes
                .iter()
                .chain(&UNIONS)
                .any(|keyword| node.get(keyword).is_some())
    };
    // A branch or a condition may only narrow what the object around it has typed.
    let objects = schema::nodes(root)
        .into_iter()
        .filter(|(_, node)| has_type(node, "object"));
    let found = objects.flat_map(|(at, node)| {
        let properties = node
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flatten();
        properties
            .filter(|(_, property)| !tells(property))
            .map(move |(name, _)| {
                schema::place(&format!("{at}/properties/{}", pointer_token(name)))
            })
    });
    unique(found)
}

/// The parameters whose description asks for objects, and whose schema takes only strings.
pub fn objects_typed_as_strings(root: &Value) -> Vec<String> {
    static OBJECTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\barray of \W?(\w+ ){0,2}objects\b").expect("it is valid")
    });
    static AN_OBJECT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^an? (\w+ )?object (with|containing|mapping)\b").expect("it is valid")
    });
    static AS_TEXT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\b(json|string|seriali[sz]|encod|by (its |their )?(id|name|key|path))")
            .expect("it is valid")
    });
    let is_plain_string = |node: &Value| node["type"] == "string" && node["format"].is_null();
    places(root, |node| {
        let description = node
            .get("description")
            .and_then(Value::as_str)
            .unwrap_or_default();
        let disagrees = match node.get("items") {
            Some(items) => is_plain_string(items) && OBJECTS.is_match(description),
            None => AN_OBJECT.is_match(description) && is_plain_string(&node.clone().into()),
        };
        // An object that is sent as text, or is known by its name, is rightly a string.
        disagrees && !AS_TEXT.is_match(description)
    })
}

/// The arrays whose `items` is a list, which JSON Schema 2020-12 no longer allows.
pub fn tuples(root: &Value) -> Vec<String> {
    places(root, |node| node.get("items").is_some_and(Value::is_array))
}

/// The objects that only `{}` fits. The root is among them only for a tool that `takes_arguments`.
pub fn keyless(root: &Value, takes_arguments: bool) -> Vec<String> {
    let closed = places(&Refs::Inline.apply(root), |node| {
        let names = |keyword| {
            node.get(keyword)
                .and_then(Value::as_object)
                .is_some_and(|map| !map.is_empty())
        };
        node.get("additionalProperties")
            .is_some_and(|more| more == false)
            && !names("properties")
            && !names("patternProperties")
    });
    let named = |place: String| {
        if place.is_empty() {
            takes_arguments.then(|| "its arguments".into())
        } else {
            Some(place)
        }
    };
    closed.into_iter().filter_map(named).collect()
}

pub fn takes_arguments(root: &Value) -> bool {
    schema::alternatives(root, root).into_iter().any(|node| {
        schema::properties(node).next().is_some()
            || schema::required(node).next().is_some()
            || node
                .get("additionalProperties")
                .is_some_and(Value::is_object)
    })
}
