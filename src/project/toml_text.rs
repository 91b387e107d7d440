//! Writing TOML for a person to review. The `toml` crate leaves invisible characters as they are,
//! and a terminal's own escapes for them would not be valid in the file.

use toml::{Table, Value};

use crate::text::printable;

pub fn document(table: &Table) -> String {
    let mut text = String::new();
    write_table(&mut text, "", table);
    text.trim_start().to_owned()
}

fn is_list_of_tables(value: &Value) -> bool {
    value
        .as_array()
        .is_some_and(|items| !items.is_empty() && items.iter().all(Value::is_table))
}

/// Writes the plain keys of `table`, whose header is already there, and then the tables inside it.
fn write_table(text: &mut String, path: &str, table: &Table) {
    let has_header =
        |value: &Value| value.is_table() || path.is_empty() && is_list_of_tables(value);
    for (name, value) in table.iter().filter(|(_, value)| !has_header(value)) {
        text.extend([&key(name), " = ", &inline(value), "\n"]);
    }
    for (name, value) in table.iter().filter(|(_, value)| has_header(value)) {
        let path = if path.is_empty() {
            key(name)
        } else {
            format!("{path}.{}", key(name))
        };
        if let Some(inner) = value.as_table() {
            let holds_only_tables = !inner.is_empty() && inner.values().all(Value::is_table);
            if !holds_only_tables {
                text.extend(["\n[", &path, "]\n"]);
            }
            write_table(text, &path, inner);
        }
        for entry in value
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_table)
        {
            text.extend(["\n[[", &path, "]]\n"]);
            write_table(text, &path, entry);
        }
    }
}

fn key(name: &str) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if !name.is_empty() && name.chars().all(is_bare) {
        name.to_owned()
    } else {
        string(name)
    }
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => {
            format!(
                "[{}]",
                items.iter().map(inline).collect::<Vec<_>>().join(", ")
            )
        }
        Value::Table(table) => {
            let pairs = table
                .iter()
                .map(|(name, value)| format!("{} = {}", key(name), inline(value)));
            format!("{{ {} }}", pairs.collect::<Vec<_>>().join(", "))
        }
        plain => plain.to_string(),
    }
}

fn string(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        c if printable(&c.to_string()) == c.to_string() => c.to_string(),
        c if c.len_utf16() == 1 => format!("\\u{:04X}", u32::from(c)),
        c => format!("\\U{:08X}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[test]
fn any_text_is_printable_and_reads_back_the_same() {
    let mut rng = fastrand::Rng::with_seed(8);
    let awkward = [
        '"',
        '\'',
        '\\',
        '\n',
        '\r',
        '\t',
        '\u{1b}',
        '\u{9b}',
        '\u{202e}',
        '\u{e0041}',
        '.',
        'é',
    ];
    for _ in 0..200 {
        let text: String = (0..rng.usize(..6))
            .filter_map(|_| rng.choice(awkward))
            .collect();
        let value = serde_json::json!({
            "tools": {&text: {"description": text, "empty": {}, "anyOf": [{&text: 1.5}]}},
            "calls": [{"error": text}, {"error": "second"}],
        });
        let table = Table::try_from(value).unwrap();
        let written = document(&table);
        assert_eq!(printable(&written), written);
        assert_eq!(written.parse::<Table>().unwrap(), table);
    }
}
