//! A settings file as data, with the line of each value. No I/O.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use crate::error::Mistake;

/// No program's settings come near this, and the parser of JSON with comments has no limit.
const DEEPEST: usize = 64;

/// A comment, a string, a bracket, a separator or a bare word.
static JSON_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[{}\[\],:]|[\w$.+-]+"#;
    Regex::new(pattern).expect("a valid pattern")
});

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Syntax {
    /// With comments and trailing commas, which some programs take.
    Json,
    Toml,
}

impl Syntax {
    pub fn of_path(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "json" | "jsonc" => Some(Self::Json),
            "toml" => Some(Self::Toml),
            _ => None,
        }
    }

    pub fn write(self, value: &Value) -> String {
        match self {
            Self::Json => format!("{value:#}\n"),
            Self::Toml => toml::to_string(value).unwrap_or_default(),
        }
    }
}

pub struct Document<'a> {
    pub syntax: Syntax,
    pub value: Value,
    text: &'a str,
}

impl<'a> Document<'a> {
    /// The error names the line, and never quotes the file, which may hold a key.
    pub fn parse(syntax: Syntax, text: &'a str) -> Result<Self, Mistake> {
        let text = text.trim_start_matches('\u{feff}');
        let value = match syntax {
            Syntax::Json if text.trim().is_empty() => serde_json::json!({}),
            Syntax::Json => parse_json(text)?,
            Syntax::Toml => toml::from_str(text).map_err(|error| {
                let line = line_at(text, error.span().unwrap_or_default().start);
                format!("is not valid TOML at line {line} ({})", error.message())
            })?,
        };
        if !value.is_object() {
            return Err("does not hold a table of settings".into());
        }
        Ok(Self { syntax, value, text })
    }

    /// The line of the first comment or trailing comma, or of whatever else plain JSON forbids.
    pub fn lenient_line(&self) -> Option<usize> {
        if self.syntax != Syntax::Json || self.text.trim().is_empty() {
            return None;
        }
        let error = serde_json::from_str::<Value>(self.text).err()?;
        if !error.to_string().starts_with("trailing comma") {
            return Some(error.line());
        }
        // The parser notices the comma only at the bracket that follows it.
        let lines_before = self.text.split_inclusive('\n').take(error.line() - 1);
        let bracket = lines_before.map(str::len).sum::<usize>() + error.column();
        let comma = self.text.get(..bracket)?.rfind(',')?;
        Some(line_at(self.text, comma))
    }

    /// The line of the value at `path`, or of its nearest ancestor. An index is written in digits.
    pub fn line_of(&self, path: &[String]) -> usize {
        let offset = match self.syntax {
            Syntax::Json => json_offset(self.text, path),
            Syntax::Toml => toml_offset(self.text, path),
        };
        line_at(self.text, offset)
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

fn parse_json(text: &str) -> Result<Value, Mistake> {
    let mut depth = 0usize;
    for token in JSON_TOKEN.find_iter(text) {
        match token.as_str() {
            "{" | "[" => depth += 1,
            "}" | "]" => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > DEEPEST {
            return Err(format!("is nested more than {DEEPEST} levels deep").into());
        }
    }
    json5::from_str(text).map_err(|error| match error.position() {
        Some(position) => format!("is not valid JSON at line {}", position.line + 1).into(),
        None => "is not valid JSON: it ends too early".into(),
    })
}

fn toml_offset(text: &str, path: &[String]) -> usize {
    let Ok(root) = DeTable::parse(text) else { return 0 };
    let root = DeValue::Table(root.into_inner());
    let mut value = &root;
    let mut offset = 0;
    for step in path {
        let next = match value {
            DeValue::Array(items) => step.parse().ok().and_then(|index: usize| items.get(index)),
            table => table.get(step.as_str()),
        };
        let Some(next) = next else { break };
        offset = next.span().start;
        value = next.get_ref();
    }
    offset
}

/// Where the reader stands in one open object or array.
enum Position {
    Key(String),
    BeforeKey,
    Index(usize),
}

fn json_offset(text: &str, path: &[String]) -> usize {
    let mut open: Vec<Position> = Vec::new();
    let mut nearest = (0, 0);
    for token in JSON_TOKEN.find_iter(text).filter(|token| !token.as_str().starts_with('/')) {
        match (token.as_str(), open.last_mut()) {
            (",", Some(Position::Index(index))) => *index += 1,
            (",", Some(position)) => *position = Position::BeforeKey,
            ("}" | "]", _) => drop(open.pop()),
            (":", _) => {}
            (key, Some(position @ Position::BeforeKey)) => {
                *position = Position::Key(json5::from_str(key).unwrap_or_else(|_| key.to_owned()));
            }
            (value, _) => {
                let on_path = open.iter().zip(path).all(|(position, step)| match position {
                    Position::Key(key) => key == step,
                    Position::Index(index) => index.to_string() == *step,
                    Position::BeforeKey => false,
                });
                // Of two equal keys the later counts.
                if on_path && open.len() <= path.len() {
                    nearest = nearest.max((open.len(), token.start()));
                }
                match value {
                    "{" => open.push(Position::BeforeKey),
                    "[" => open.push(Position::Index(0)),
                    _ => {}
                }
            }
        }
    }
    nearest.1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(syntax: Syntax, text: &str, path: &str) -> usize {
        let path: Vec<_> = path.split('/').map(str::to_owned).collect();
        Document::parse(syntax, text).unwrap().line_of(&path)
    }

    #[test]
    fn a_value_is_found_at_its_line_past_comments_and_look_alikes() {
        let json = "\u{feff}{\r\n// \"deny\": [\r\n\"x\": {\"deny\": [\"a,]\"]},\r\n\"deny\": [\r\n\"a\",\r\n\"b\",\r\n]}";
        assert_eq!(line(Syntax::Json, json, "deny/1"), 6);
        assert_eq!(line(Syntax::Json, json, "deny/7"), 4);
        let toml = "[[rule]]\na = 1\n[[rule]]\n\na = [\n'x']";
        assert_eq!(line(Syntax::Toml, toml, "rule/1/a/0"), 6);
        assert_eq!(line(Syntax::Toml, toml, "rule/1/b"), 3);
    }

    #[test]
    fn a_trailing_comma_is_named_at_its_own_line() {
        let lenient = |text| Document::parse(Syntax::Json, text).unwrap().lenient_line();
        assert_eq!(lenient("{\n\"a\": 1,\n\n}"), Some(2));
        assert_eq!(lenient("{\n// no\n\"a\": 1}"), Some(2));
        assert_eq!(lenient("{\"a\": 1}"), None);
    }

    #[test]
    fn a_broken_file_is_refused_without_being_quoted() {
        let error = |text: &str| Document::parse(Syntax::Json, text).err().unwrap().0;
        assert_eq!(error("{\n\"key\": \"secret\" \"b\": 1}"), "is not valid JSON at line 2");
        assert_eq!(error(&"[".repeat(100_000)), "is nested more than 64 levels deep");
    }
}
