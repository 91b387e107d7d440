//! Parameters and tools that a description names, and that do not exist.
//!
//! Prose holds many words that look like names. One counts only if it is another spelling of a
//! real name, or if the words or the list around it say what it is.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::json::strings;
use crate::mcp::{Catalog, Tool, schema};
use crate::text::unique;

/// A word, or a path or an address that holds some.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[A-Za-z0-9_/$@-]+(?:[.:][A-Za-z0-9_/-]+)*").expect("it is valid")
});
/// A line such as "- name: …" or "name (str): …".
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([ \t]*(?:[-*] +)?)[`*]*([a-z][A-Za-z0-9_]*)[`*]*(?: \([^)]*\))?: ")
        .expect("it is valid")
});

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Parameter,
    Tool,
}

#[derive(PartialEq)]
pub struct Mention<'a> {
    pub sort: Sort,
    pub name: &'a str,
    /// The real name of which it is another spelling.
    pub meant: Option<&'a str>,
}

pub struct Names<'a> {
    tools: Vec<&'a str>,
    /// Every tool, parameter, field of a result and listed value.
    known: HashSet<&'a str>,
}

fn property_names(root: &Value) -> Vec<&str> {
    let nodes = schema::nodes(root).into_iter();
    let properties = nodes.filter_map(|(_, node)| node.get("properties")?.as_object());
    properties
        .flat_map(|map| map.keys().map(String::as_str))
        .collect()
}

fn same_but_for_style(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes()
            .filter(u8::is_ascii_alphanumeric)
            .map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// In snake_case or camelCase.
fn is_compound(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.contains(|c: char| c == '_' || c.is_ascii_uppercase())
}

impl<'a> Names<'a> {
    pub fn of(catalog: &'a Catalog) -> Self {
        let tools: Vec<_> = catalog
            .tools
            .iter()
            .map(|tool| tool.published_name())
            .collect();
        let mut known: HashSet<_> = tools.iter().copied().collect();
        let schemas = |tool: &'a Tool| [tool.schema(), &tool.definition["outputSchema"]];
        for root in catalog.tools.iter().flat_map(|tool| schemas(tool)) {
            known.extend(property_names(root));
            for (_, node) in schema::nodes(root) {
                let lists = ["enum", "const", "default", "examples"].map(|key| node.get(key));
                known.extend(lists.into_iter().flatten().flat_map(strings));
            }
        }
        Self { tools, known }
    }

    /// In its description, and in those of its parameters.
    pub fn missing_from_tool(&self, tool: &'a Tool) -> Vec<Mention<'a>> {
        let parameters = property_names(tool.schema());
        let nodes = schema::nodes(tool.schema());
        let inner = nodes
            .iter()
            .filter_map(|(_, node)| node.get("description")?.as_str());
        let in_prose = [tool.description()]
            .into_iter()
            .chain(inner)
            .flat_map(|text| self.missing(text, &parameters));
        let mut found = unique(in_prose);
        for name in self.listed_with(tool.description(), &parameters) {
            if found.iter().all(|mention| mention.name != name) {
                found.push(Mention {
                    sort: Sort::Parameter,
                    name,
                    meant: None,
                });
            }
        }
        found
    }

    pub fn missing(&self, text: &'a str, parameters: &[&'a str]) -> Vec<Mention<'a>> {
        let words: Vec<_> = WORD.find_iter(text).collect();
        // A neighbour counts only within the same phrase.
        let beside = |first: usize, of: usize| {
            let between = &text[words.get(first)?.end()..words.get(first + 1)?.start()];
            (between.trim_matches(['`', '\'', '"', '*']) == " ")
                .then(|| words[of].as_str().to_lowercase())
        };
        let mention = |(at, word): (usize, &regex::Match<'a>)| {
            let name = word.as_str();
            let plain = name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let quoted = text[..word.start()].ends_with('`') && text[word.end()..].starts_with('`');
            if !plain || !quoted && !is_compound(name) || self.known.contains(name) {
                return None;
            }
            let spelt = |names: &[&'a str]| {
                names
                    .iter()
                    .copied()
                    .find(|real| is_compound(name) && same_but_for_style(name, real))
            };
            let before = at.checked_sub(1).and_then(|before| beside(before, before));
            let (sort, meant) = match (spelt(parameters), spelt(&self.tools)) {
                (meant @ Some(_), _) => (Sort::Parameter, meant),
                (_, meant @ Some(_)) => (Sort::Tool, meant),
                _ => (
                    self.said_to_be(before.as_deref(), name, beside(at, at + 1).as_deref())?,
                    None,
                ),
            };
            Some(Mention { sort, name, meant })
        };
        unique(words.iter().enumerate().filter_map(mention))
    }

    fn said_to_be(&self, before: Option<&str>, name: &str, after: Option<&str>) -> Option<Sort> {
        let verb = |name: &'_ str| name.split_once('_').map(|(verb, _)| verb.to_owned());
        match (before, after) {
            (_, Some("parameter" | "param" | "argument")) => Some(Sort::Parameter),
            (_, Some("tool")) | (Some("call" | "calling"), _) => Some(Sort::Tool),
            (Some("use" | "using" | "see" | "with" | "from"), _) => {
                let like_a_tool =
                    verb(name).is_some() && self.tools.iter().any(|tool| verb(tool) == verb(name));
                like_a_tool.then_some(Sort::Tool)
            }
            _ => None,
        }
    }

    /// The unknown entries of each list in which at least half are real parameters.
    fn listed_with(&self, text: &'a str, parameters: &[&str]) -> Vec<&'a str> {
        let lines: Vec<_> = text.lines().collect();
        let is_heading = |line: &&str| line.trim_end().ends_with(':') && !ENTRY.is_match(line);
        let mut found = Vec::new();
        for list in lines.split(|line| line.trim().is_empty() || is_heading(line)) {
            let entries = list
                .iter()
                .filter_map(|line| Some(ENTRY.captures(line)?.extract().1));
            let entries: Vec<[&str; 2]> = entries.collect();
            // An entry that is indented further describes the one above it.
            let outer = entries.iter().filter(|[lead, _]| *lead == entries[0][0]);
            let (real, other): (Vec<_>, Vec<_>) = outer
                .map(|[_, name]| *name)
                .partition(|name| parameters.contains(name));
            if real.len() >= other.len() {
                found.extend(other.into_iter().filter(|name| !self.known.contains(name)));
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn missing(description: &str) -> Vec<String> {
        let properties = json!({"pageSize": {}, "query": {}, "sort": {"enum": ["most_recent"]}});
        let tool = |name| {
            let schema = json!({"properties": properties});
            Tool::new(
                "s",
                json!({"name": name, "description": description, "inputSchema": schema}),
                0,
            )
        };
        let catalog = Catalog::new(Vec::new(), vec![tool("find_books"), tool("get_book")]);
        let found = Names::of(&catalog).missing_from_tool(&catalog.tools[0]);
        let line = |Mention { sort, name, meant }| {
            let sort = if sort == Sort::Tool {
                "tool"
            } else {
                "parameter"
            };
            format!("{sort} {name} {}", meant.unwrap_or("-"))
        };
        found.into_iter().map(line).collect()
    }

    #[test]
    fn a_name_that_does_not_exist_is_found() {
        for (description, found) in [
            ("Lower page_size for speed.", "parameter page_size pageSize"),
            ("Then getBook.", "tool getBook get_book"),
            ("Set the `limit` parameter.", "parameter limit -"),
            (
                "Ids come from the list_shelves tool.",
                "tool list_shelves -",
            ),
            (
                "For one author, use get_author instead.",
                "tool get_author -",
            ),
            (
                "Args:\n  query (str): Words.\n  limit: How many.",
                "parameter limit -",
            ),
        ] {
            assert_eq!(missing(description), [found], "{description}");
        }
    }

    #[test]
    fn other_words_that_look_like_names_are_left_alone() {
        for description in [
            "Use get_book next. Set pageSize, and sort by most_recent.",
            "Works on iOS, and returns created_at. Tool output is JSON.",
            "See https://example.com/page_size and docs/get_started.md, or use utf_8.",
            "Args:\n  query: Words.\nReturns:\n  total: A count.",
            "- sort: One of\n  - oldest: first in\n- query: Words.",
        ] {
            assert_eq!(missing(description), [""; 0], "{description}");
        }
    }
}
