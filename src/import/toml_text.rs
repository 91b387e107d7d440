//! Pieces of TOML for files that people will edit, in which outside text stays text.

use serde_json::Value;

use crate::checked::template;
use crate::text::printable;

pub fn string(text: &str) -> String {
    toml::Value::String(text.to_owned()).to_string()
}

pub fn strings<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| string(item.as_ref())).collect();
    match items.iter().map(|item| item.len() + 2).sum::<usize>() {
        ..=66 => format!("[{}]", items.join(", ")),
        _ => format!("[\n  {},\n]", items.join(",\n  ")),
    }
}

pub fn key(name: &str) -> String {
    let bare = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    match !name.is_empty() && name.chars().all(bare) {
        true => name.to_owned(),
        // A JSON string is a one-line TOML string, but for this character.
        false => crate::json::to_json(name).replace('\u{7f}', r"\u007f"),
    }
}

/// A value on one line. TOML has no null, so nulls are left out.
pub fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().filter(|item| !item.is_null()).map(inline).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(map) => {
            let entries = map.iter().filter(|(_, item)| !item.is_null());
            let entries: Vec<_> =
                entries.map(|(name, item)| format!("{} = {}", key(name), inline(item))).collect();
            if entries.is_empty() { "{}".into() } else { format!("{{ {} }}", entries.join(", ")) }
        }
        // TOML's whole numbers are signed.
        Value::Number(number) if number.is_u64() && !number.is_i64() => format!("{number}.0"),
        other => other.to_string(),
    }
}

/// The value with each string made a template that renders as that string.
pub fn untemplated(value: &Value) -> Value {
    match value {
        Value::String(text) => template::escape(text).into(),
        Value::Array(items) => items.iter().map(untemplated).collect(),
        Value::Object(map) => {
            map.iter().map(|(name, item)| (name.clone(), untemplated(item))).collect()
        }
        other => other.clone(),
    }
}

/// Whole comment lines, wrapped.
pub fn comment(text: &str) -> String {
    let text = printable(text);
    let options = textwrap::Options::new(78)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&text, options).iter().map(|line| format!("# {line}\n")).collect()
}

/// TOML that does nothing until the `#` is removed.
pub fn disabled(toml: &str) -> String {
    toml.lines().map(|line| format!("# {line}\n")).collect()
}
