//! The filters that hostsim adds for working on arguments and results. The language has no
//! comprehensions, so these are the way to reach every key of a map.

use minijinja::value::{Rest, Serde, ValueKind};
use minijinja::{Environment, Error, ErrorKind, State, Value};
use serde_json::Value as Json;

pub fn add_to(env: &mut Environment) {
    env.add_filter("map_values", map_values);
    env.add_filter("fill", fill);
    env.add_filter("without", without);
    env.add_filter("without_empty", without_empty);
    env.add_filter("without_field", without_field);
    env.add_filter("without_text", without_text);
    env.add_filter("parse", parse);
}

fn entries(map: &Value) -> Result<Vec<(Value, Value)>, Error> {
    map.try_iter()?
        .map(|key| Ok((key.clone(), map.get_item(&key)?)))
        .collect()
}

/// Applies `filter` to each value that passes `test`, at any depth. With no test, to each value.
fn map_values(
    state: &mut State,
    value: &Value,
    filter: &str,
    test: Option<&str>,
) -> Result<Value, Error> {
    let mut convert = |item: Value| {
        let item = [item];
        if test.map_or(Ok(true), |test| state.perform_test(test, &item))? {
            state.apply_filter(filter, &item)
        } else {
            map_values(state, &item[0], filter, test)
        }
    };
    match value.kind() {
        ValueKind::Map => {
            let pairs = entries(value)?
                .into_iter()
                .map(|(key, item)| Ok((key, convert(item)?)));
            pairs.collect::<Result<Vec<_>, _>>().map(Value::from_pairs)
        }
        ValueKind::Seq => value.try_iter()?.map(convert).collect(),
        _ => Ok(value.clone()),
    }
}

/// Gives `value` to each of `keys` that the map lacks.
fn fill(map: &Value, keys: &Value, value: &Value) -> Result<Value, Error> {
    let given = entries(map)?;
    let lacking = keys
        .try_iter()?
        .filter(|key| given.iter().all(|(other, _)| other != key));
    let added: Vec<_> = lacking.map(|key| (key, value.clone())).collect();
    Ok(Value::from_pairs(given.into_iter().chain(added)))
}

fn without(map: &Value, keys: Rest<Value>) -> Result<Value, Error> {
    Ok(Value::from_pairs(
        entries(map)?
            .into_iter()
            .filter(|(key, _)| !keys.contains(key)),
    ))
}

/// Drops those of `keys` whose value is "" or null. With no keys, it drops every such value.
fn without_empty(map: &Value, keys: Rest<Value>) -> Result<Value, Error> {
    let mut kept = entries(map)?;
    kept.retain(|(key, value)| {
        let is_empty = value.is_none() || value.as_str() == Some("");
        !(is_empty && (keys.is_empty() || keys.contains(key)))
    });
    Ok(Value::from_pairs(kept))
}

/// Reads those of `keys` that hold JSON in a string, such as "5" or "[1]", as that JSON.
fn parse(map: &Value, keys: Rest<Value>) -> Result<Value, Error> {
    let mut pairs = entries(map)?;
    for (_, value) in pairs.iter_mut().filter(|(key, _)| keys.contains(key)) {
        if let Some(parsed) = value.as_str().and_then(crate::json::parse_leniently) {
            *value = Value::from(Serde(parsed));
        }
    }
    Ok(Value::from_pairs(pairs))
}

fn as_json(value: &Value) -> Result<Json, Error> {
    serde_json::to_value(value)
        .map_err(|why| Error::new(ErrorKind::InvalidOperation, why.to_string()))
}

/// Drops the field at each JSON pointer. In a pointer, `*` stands for every item of a list.
fn without_field(value: &Value, pointers: Rest<String>) -> Result<Value, Error> {
    fn drop_at(value: &mut Json, steps: &[String]) {
        match (value, steps) {
            (Json::Object(map), [last]) => drop(map.shift_remove(last)),
            (Json::Object(map), [key, rest @ ..]) => {
                if let Some(inner) = map.get_mut(key) {
                    drop_at(inner, rest);
                }
            }
            (Json::Array(items), [every, rest @ ..]) if every == "*" => {
                for item in items {
                    drop_at(item, rest);
                }
            }
            _ => {}
        }
    }
    let mut json = as_json(value)?;
    for pointer in pointers.iter() {
        drop_at(&mut json, &crate::json::pointer_steps(pointer));
    }
    Ok(Value::from(Serde(json)))
}

/// Takes a sentence or a line out of every string, at any depth.
fn without_text(value: &Value, sentence: &str) -> Result<Value, Error> {
    fn drop_from(value: &mut Json, sentence: &str) {
        match value {
            // Whole sentences only, or "Row 1" would be cut out of "Row 12" too.
            Json::String(text) if text.contains(sentence) => {
                let mut pieces = crate::text::sentences_of_result(text);
                pieces.retain(|piece| piece.trim() != sentence);
                *text = pieces.concat().trim_end().to_owned();
            }
            Json::Array(items) => items.iter_mut().for_each(|item| drop_from(item, sentence)),
            Json::Object(map) => map.values_mut().for_each(|item| drop_from(item, sentence)),
            _ => {}
        }
    }
    let mut json = as_json(value)?;
    drop_from(&mut json, sentence);
    Ok(Value::from(Serde(json)))
}
