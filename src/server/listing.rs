//! Puts a tool list together from its pages, as the server sent them. No I/O.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::observed::LARGEST_MIB;
use crate::mcp::Tool;
use crate::project::secrets::Secrets;
use crate::text::count;

const MOST_PAGES: usize = 1_000;
const MOST_TOOLS: usize = 10_000;

/// Each reads on from "the server NAME".
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ListFault {
    #[error("did not list its tools: its answer has no list under `tools`")]
    NoList,
    #[error("did not list its tools: tool {0} of its answer has no `name`")]
    NoName(usize),
    #[error("lists more than the limit of {}", count(MOST_TOOLS, "tool"))]
    TooMany,
    #[error("lists tools past the limit of {LARGEST_MIB} MiB for all pages together")]
    TooLarge,
    #[error(
        "was still listing tools at the limit of {}",
        count(MOST_PAGES, "page")
    )]
    Endless,
}

#[derive(Default)]
pub struct Listing {
    tools: IndexMap<String, Tool>,
    pub listed_twice: Vec<String>,
    pub repeated_cursor: Option<String>,
    cursors: HashSet<String>,
    pages: usize,
    bytes: usize,
}

impl Listing {
    /// Takes in a page of `bytes`, and gives the cursor of the next if that is to be asked for.
    pub fn add(
        &mut self,
        server: &str,
        (mut page, bytes): (Value, usize),
        secrets: &Secrets,
    ) -> Result<Option<String>, ListFault> {
        self.bytes += bytes;
        if self.bytes > LARGEST_MIB << 20 {
            return Err(ListFault::TooLarge);
        }
        let cursor = page["nextCursor"].as_str().map(str::to_owned);
        let Some(Value::Array(listed)) = page.get_mut("tools").map(Value::take) else {
            return Err(ListFault::NoList);
        };
        let known = self.tools.len();
        for (index, sent) in listed.into_iter().enumerate() {
            let name = sent["name"]
                .as_str()
                .ok_or(ListFault::NoName(index + 1))?
                .to_owned();
            let mut definition = in_usual_order(sent);
            secrets.scrub_json(&mut definition);
            // A weak password may well be a word in a name.
            definition["name"] = name.into();
            self.insert(Tool::new(server, definition, self.pages));
        }
        self.pages += 1;
        match cursor {
            _ if self.tools.len() > MOST_TOOLS => Err(ListFault::TooMany),
            // A server that keeps its place by itself may well give one cursor for every page.
            Some(cursor) if !self.cursors.insert(cursor.clone()) && self.tools.len() == known => {
                self.repeated_cursor = Some(secrets.scrub(cursor));
                Ok(None)
            }
            Some(_) if self.pages == MOST_PAGES => Err(ListFault::Endless),
            cursor => Ok(cursor),
        }
    }

    fn insert(&mut self, tool: Tool) {
        let Some(first) = self.tools.get_mut(&tool.name) else {
            self.tools.insert(tool.name.clone(), tool);
            return;
        };
        if !self.listed_twice.contains(&tool.name) {
            self.listed_twice.push(tool.name.clone());
        }
        // Nobody can tell which of the two a call would reach, so the one that writes counts.
        if first.read_only && !tool.read_only {
            *first = Tool::new(&tool.server, tool.definition, first.page);
        }
    }

    pub fn into_tools(self) -> Vec<Tool> {
        self.tools.into_values().collect()
    }
}

/// A stored trial is known by its definitions, so those that keep to the protocol are given one
/// order of keys. Any other stays as it was sent.
fn in_usual_order(sent: Value) -> Value {
    let is_null = |value: &Value| {
        value
            .as_object()
            .is_some_and(|map| map.values().any(Value::is_null))
    };
    let Ok(tool) = rmcp::model::Tool::deserialize(&sent) else {
        return sent;
    };
    if is_null(&sent) || is_null(&sent["annotations"]) {
        sent
    } else {
        json!(tool)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(listing: &mut Listing, page: Value) -> Result<Option<String>, ListFault> {
        listing.add("s", (page, 1), &Secrets::default())
    }

    fn tool(name: &str, read_only: bool) -> Value {
        json!({"name": name, "inputSchema": {}, "annotations": {"readOnlyHint": read_only}})
    }

    #[test]
    fn a_name_only_reads_if_it_does_each_time_that_it_is_listed() {
        for hints in [[true, false], [false, true], [true, true]] {
            let mut listing = Listing::default();
            for hint in hints {
                add(&mut listing, json!({"tools": [tool("wipe", hint)]})).unwrap();
            }
            assert_eq!(listing.listed_twice, ["wipe"]);
            let read_only: Vec<_> = listing.into_tools().iter().map(|t| t.read_only).collect();
            assert_eq!(read_only, [hints == [true, true]]);
        }
    }

    #[test]
    fn a_cursor_that_comes_again_is_followed_while_it_brings_new_tools() {
        let mut listing = Listing::default();
        let followed = ["a", "b", "b"].map(|name| {
            add(
                &mut listing,
                json!({"tools": [tool(name, true)], "nextCursor": "on"}),
            )
            .unwrap()
        });
        assert_eq!(followed, [Some("on".into()), Some("on".into()), None]);
        assert_eq!(listing.repeated_cursor.as_deref(), Some("on"));
    }

    #[test]
    fn a_page_needs_a_list_and_a_tool_a_name() {
        for page in [json!(null), json!([]), json!({"tools": {}})] {
            assert_eq!(add(&mut Listing::default(), page), Err(ListFault::NoList));
        }
        let nameless = json!({"tools": [tool("a", true), "b"]});
        assert_eq!(
            add(&mut Listing::default(), nameless),
            Err(ListFault::NoName(2))
        );
    }
}
