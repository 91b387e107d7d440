//! Small operations on JSON values.

mod diff;
mod pointer;
mod spacing;

use serde::Serialize;
use serde_json::Value;

pub use diff::diff;
pub use pointer::{pointer_steps, pointer_token};
pub use spacing::spaced;

/// serde_json gives up at 128 levels, and a stored trace adds a few of its own.
pub const DEEPEST: usize = 100;

pub type Object = serde_json::Map<String, Value>;

/// A JSON merge patch (RFC 7396) that keeps the target's key order, since a model reads it.
pub fn merge(target: &mut Value, patch: &Value) {
    match (target.as_object_mut(), patch.as_object()) {
        (Some(target), Some(patch)) => patch.iter().for_each(|(key, value)| {
            if value.is_null() {
                drop(target.shift_remove(key));
            } else {
                merge(target.entry(key).or_insert(Value::Null), value);
            }
        }),
        _ => *target = patch.clone(),
    }
}

/// `value` with its keys in the order that `model` has them, since a model reads that order too.
pub fn in_order_of(value: Value, model: &Value) -> Value {
    match (value, model) {
        (Value::Object(mut map), Value::Object(model)) => {
            let mut ordered = Object::new();
            for (key, inner) in model {
                if let Some(value) = map.shift_remove(key) {
                    ordered.insert(key.clone(), in_order_of(value, inner));
                }
            }
            ordered.extend(map);
            Value::Object(ordered)
        }
        (Value::Array(items), Value::Array(models)) => {
            let ordered = items.into_iter().enumerate().map(|(index, item)| {
                in_order_of(
                    item,
                    models.get(index).or(models.first()).unwrap_or(&Value::Null),
                )
            });
            ordered.collect()
        }
        (value, _) => value,
    }
}

/// The number, boolean, list or object that a string spells, such as "5" or "True".
pub fn parse_leniently(text: &str) -> Option<Value> {
    let text = text.trim();
    let boolean = text.to_lowercase().parse().ok().map(Value::Bool);
    boolean
        .or_else(|| serde_json::from_str(text).ok())
        .filter(|value| !value.is_string())
}

/// Every string inside a value.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(map) => map.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Why the arguments of a call are not an object, as the end of "the arguments are …".
pub fn why_no_object(args: &Value) -> String {
    // Arguments that are too deep to parse are kept as the text that the model wrote.
    if args.as_str().is_some_and(|text| text_depth(text) > DEEPEST) {
        format!("nested deeper than the limit of {DEEPEST} levels")
    } else {
        "not a JSON object".into()
    }
}

/// How deeply the brackets of a JSON text nest, without parsing it.
fn text_depth(json: &str) -> usize {
    let without_escapes = json.replace(r"\\", "").replace(r#"\""#, "");
    let outside_strings = without_escapes.split('"').step_by(2).flat_map(str::chars);
    let depths = outside_strings.scan(0_usize, |depth, c| {
        match c {
            '{' | '[' => *depth += 1,
            '}' | ']' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// The same JSON, with each invisible character written as an escape.
pub fn with_escapes(json: &str) -> String {
    crate::text::escape_invisible(json, |c| {
        c.encode_utf16(&mut [0; 2])
            .iter()
            .map(|unit| format!("\\u{unit:04x}"))
            .collect()
    })
}

/// The JSON object in a model's reply, which may have prose or a code fence around it.
pub fn object_in(text: &str) -> Option<Value> {
    serde_json::from_str(text.get(text.find('{')?..=text.rfind('}')?)?).ok()
}

/// Compact JSON of one of our own types, all of which serialize.
pub fn to_json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// The word that stands for a unit variant in files and JSON.
pub fn word(variant: &impl Serialize) -> String {
    to_json(variant).trim_matches('"').to_owned()
}

/// 32 hex digits that stand for a value. Key order counts, as it does for a model.
pub fn fingerprint(value: &(impl Serialize + ?Sized)) -> String {
    blake3::hash(to_json(value).as_bytes()).to_hex()[..32].to_owned()
}
