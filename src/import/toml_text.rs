//! Pieces of TOML for files that people will edit, in which outside text stays text.

use serde_json::Value;
use toml_writer::ToTomlValue;

use crate::text::printable;

pub fn string(text: &str) -> String {
    text.to_toml_value()
}

pub fn strings<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let items: Vec<_> = items
        .into_iter()
        .map(|item| string(item.as_ref()))
        .collect();
    match items.iter().map(|item| item.len() + 2).sum::<usize>() {
        ..=66 => format!("[{}]", items.join(", ")),
        _ => format!("[\n  {},\n]", items.join(",\n  ")),
    }
}

/// A value on one line, with `change` applied to each string. TOML has no null, so those go.
pub fn inline(value: &Value, change: fn(&str) -> String) -> String {
    fn convert(value: &Value, change: fn(&str) -> String) -> Option<toml::Value> {
        let entry = |(key, item): (&String, &Value)| Some((key.clone(), convert(item, change)?));
        Some(match value {
            Value::String(text) => change(text).into(),
            Value::Array(items) => items
                .iter()
                .filter_map(|v| convert(v, change))
                .collect::<Vec<_>>()
                .into(),
            Value::Object(map) => toml::Value::Table(map.iter().filter_map(entry).collect()),
            // A whole number past TOML's signed range becomes a float.
            other => toml::Value::try_from(other)
                .ok()
                .or(other.as_f64().map(Into::into))?,
        })
    }
    convert(value, change)
        .map(|value| value.to_string())
        .unwrap_or_default()
}

/// Whole comment lines, wrapped.
pub fn comment(text: &str) -> String {
    let text = printable(text);
    let options = textwrap::Options::new(78)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&text, options)
        .iter()
        .map(|line| format!("# {line}\n"))
        .collect()
}

/// TOML that does nothing until the `#` is removed.
pub fn disabled(toml: &str) -> String {
    toml.lines().map(|line| format!("# {line}\n")).collect()
}
