//! A profile as TOML, in which a line break inside a value stays visible.

use serde_json::Value;
use toml_writer::ToTomlKey;

const WIDEST_LIST: usize = 80;

/// The plain keys of `table`, and then its sections, whose names follow `path`.
pub fn write(table: &Value, path: &str) -> String {
    let mut keys = String::new();
    let mut sections = String::new();
    for (key, value) in table.as_object().into_iter().flatten() {
        let key = key.as_str().to_toml_key();
        match value {
            Value::Object(_) => sections += &write(value, &format!("{path}.{key}")),
            _ => keys += &format!("{key} = {}\n", inline(value)),
        }
    }
    match path.strip_prefix('.') {
        Some(name) if !keys.is_empty() => format!("\n[{name}]\n{keys}{sections}"),
        _ => keys + &sections,
    }
}

/// JSON writes a string, a number and a boolean as TOML does.
fn inline(value: &Value) -> String {
    let Value::Array(items) = value else {
        return value.to_string();
    };
    let items: Vec<_> = items.iter().map(inline).collect();
    match items.join(", ") {
        line if line.len() <= WIDEST_LIST => format!("[{line}]"),
        _ => format!("[\n  {},\n]", items.join(",\n  ")),
    }
}
