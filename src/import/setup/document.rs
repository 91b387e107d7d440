//! Another program's config file, in TOML or in JSON with comments.
//!
//! Errors give a line but never quote it, since it may hold a secret.

use std::path::Path;

use regex::regex;
use serde_json::Value;

use crate::error::Mistake;
use crate::import::input::{extension, in_file, unwrapped};
use crate::text::read_text;

const LARGEST_MIB: u64 = 16;
const DEEPEST: usize = 64;

pub fn read(path: &Path) -> Result<Value, Mistake> {
    let text = read_text(path, LARGEST_MIB)?;
    parse(unwrapped(&text), &extension(path)).map_err(|why| in_file(path, &why))
}

fn parse(text: &str, extension: &str) -> Result<Value, Mistake> {
    if text.trim().is_empty() {
        return Err("the file is empty; give the config that lists your servers".into());
    }
    let looks_like_toml =
        !text.trim_start().starts_with(['{', '/']) && text.contains("[mcp_servers");
    if extension == "toml" || looks_like_toml {
        parse_toml(text)
    } else {
        parse_json(text)
    }
}

fn parse_toml(text: &str) -> Result<Value, Mistake> {
    toml::from_str(text).map_err(|error| {
        let before = text
            .get(..error.span().map_or(0, |span| span.start))
            .unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let written = text.lines().nth(line - 1).unwrap_or_default();
        if written.contains('\u{a0}') {
            format!("line {line} holds a no-break space; retype it as a plain one").into()
        } else {
            format!(
                "line {line} is not valid TOML ({}); mend it",
                error.message()
            )
            .into()
        }
    })
}

/// Allows comments, single quotes and trailing commas.
pub fn parse_json(text: &str) -> Result<Value, Mistake> {
    // The parser has no limit of its own, and would overflow the stack.
    if is_too_deep(text) {
        return Err(
            format!("it is nested deeper than the limit of {DEEPEST} levels; flatten it").into(),
        );
    }
    json5::from_str(text).map_err(|error| format!("it is not valid JSON ({error}); mend it").into())
}

fn is_too_deep(json: &str) -> bool {
    let token = regex!(
        r#"(?s)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|//[^\n\x{2028}\x{2029}]*|/\*.*?\*/|[\[\]{}]"#
    );
    let mut level = 0_usize;
    token.find_iter(json).any(|token| {
        level += usize::from(matches!(token.as_str(), "[" | "{"));
        level = level.saturating_sub(matches!(token.as_str(), "]" | "}").into());
        level > DEEPEST
    })
}

/// The value under one of these keys, however its words are cased and joined.
pub fn field<'a>(table: &'a Value, names: &[&str]) -> &'a Value {
    let found = entries(table).find(|(key, _)| names.contains(&&*plain_key(key)));
    found.map_or(&Value::Null, |(_, value)| value)
}

pub fn plain_key(key: &str) -> String {
    key.to_lowercase().replace(['_', '-'], "")
}

pub fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}
