//! A settings file as data, with the line of each value. No I/O.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use crate::error::Mistake;

/// A comment, a string, a bracket, a separator or a bare word.
static JSON_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|[{}\[\],:]|[\w$.+-]+"#;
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
        match path.rsplit_once('.')?.1.to_lowercase().as_str() {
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
    pub extras: JsonExtras,
    text: &'a str,
}

/// What a file holds that plain JSON forbids, each by its first line. Some programs take these, and
/// others then ignore the whole file.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct JsonExtras {
    pub comment: Option<usize>,
    pub trailing_comma: Option<usize>,
}

impl<'a> Document<'a> {
    /// The error names the line, and never quotes the file, which may hold a key.
    pub fn parse(syntax: Syntax, text: &'a str) -> Result<Self, Mistake> {
        let text = text.trim_start_matches('\u{feff}');
        let mut extras = JsonExtras::default();
        let value = match syntax {
            Syntax::Json => parse_json(&without_extras(text, &mut extras))?,
            Syntax::Toml => toml::from_str(text).map_err(|error| {
                let line = line_at(text, error.span().unwrap_or_default().start);
                format!("is not valid TOML at line {line} ({})", error.message())
            })?,
        };
        if !value.is_object() {
            return Err("does not hold a table of settings".into());
        }
        Ok(Self {
            syntax,
            value,
            extras,
            text,
        })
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
    1 + text
        .bytes()
        .take(offset)
        .filter(|&byte| byte == b'\n')
        .count()
}

/// The text with spaces for its comments and trailing commas, so that every line stays in place.
fn without_extras(text: &str, extras: &mut JsonExtras) -> Vec<u8> {
    let mut plain = text.as_bytes().to_vec();
    let mut last_comma = None;
    for token in JSON_TOKEN.find_iter(text) {
        if token.as_str().starts_with('/') {
            extras
                .comment
                .get_or_insert_with(|| line_at(text, token.start()));
            for byte in plain[token.range()]
                .iter_mut()
                .filter(|byte| **byte != b'\n')
            {
                *byte = b' ';
            }
            continue;
        }
        if let ("}" | "]", Some(comma)) = (token.as_str(), last_comma) {
            extras
                .trailing_comma
                .get_or_insert_with(|| line_at(text, comma));
            plain[comma] = b' ';
        }
        last_comma = (token.as_str() == ",").then(|| token.start());
    }
    plain
}

fn parse_json(text: &[u8]) -> Result<Value, Mistake> {
    if text.trim_ascii().is_empty() {
        return Ok(serde_json::json!({}));
    }
    // A syntax error's message is one of the parser's own phrases, and quotes nothing.
    serde_json::from_slice(text).map_err(|error| {
        let message = error.to_string();
        let why = message.split(" at line ").next().unwrap_or_default();
        format!("is not valid JSON at line {} ({why})", error.line()).into()
    })
}

fn toml_offset(text: &str, path: &[String]) -> usize {
    let Ok(root) = DeTable::parse(text) else {
        return 0;
    };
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
    for token in JSON_TOKEN
        .find_iter(text)
        .filter(|token| !token.as_str().starts_with('/'))
    {
        match (token.as_str(), open.last_mut()) {
            (",", Some(Position::Index(index))) => *index += 1,
            (",", Some(position)) => *position = Position::BeforeKey,
            ("}" | "]", _) => drop(open.pop()),
            (":", _) => {}
            (key, Some(position @ Position::BeforeKey)) => {
                *position =
                    Position::Key(serde_json::from_str(key).unwrap_or_else(|_| key.to_owned()));
            }
            (value, _) => {
                let on_path = open
                    .iter()
                    .zip(path)
                    .all(|(position, step)| match position {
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
    fn a_trailing_comma_and_a_comment_are_named_at_their_own_lines() {
        let extras = |text| Document::parse(Syntax::Json, text).unwrap().extras;
        assert_eq!(
            extras("{\n\"a\": 1,\n/* é\n */\n}"),
            JsonExtras {
                comment: Some(3),
                trailing_comma: Some(2)
            }
        );
        assert_eq!(extras(r#"{"a": "// b,]"}"#), JsonExtras::default());
    }

    #[test]
    fn a_file_that_no_program_reads_is_refused_without_being_quoted() {
        let error = |text: &str| Document::parse(Syntax::Json, text).err().unwrap().0;
        assert_eq!(
            error("{\n\"key\": \"secret\" \"b\": 1}"),
            "is not valid JSON at line 2 (expected `,` or `}`)"
        );
        assert_eq!(
            error("{\n\n'a': 1}"),
            "is not valid JSON at line 3 (key must be a string)"
        );
        assert!(error(&"[".repeat(100_000)).contains("recursion limit"));
    }
}
