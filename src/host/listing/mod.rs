//! The `listing` dimension: how definitions are rewritten for the model.

mod faults;
mod names;
pub mod refs;
mod rewrites;
pub mod search;

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use faults::{InvalidSchema, OnBreach};
pub use names::{Alphabet, Collision, NameScope, Overflow};
pub use rewrites::Rewrite;

use super::{Companions, Origin, Shown, View};
use crate::checked::expression::Expression;
use crate::checked::template::{Template, scope};
use crate::checked::{Glob, any_match};
use crate::json::Object;
use crate::mcp::protocol::ListRule;
use crate::mcp::{Catalog, Tool, schema};
use crate::text::{brief, head};

scope!(ToolScope: "tool", "schema", "annotations");

pub(super) const COMPANIONS: Companions = &[
    (&["name_overflow"], &["name_max"]),
    (&["hash_digits"], &["name_max", "collision"]),
    (&["on_breach"], &["enforce"]),
    (&["search_hits"], &["exposure"]),
];

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Listing {
    /// The name that the model sees: a template over `server` and `tool`.
    pub name: Option<Template<NameScope>>,
    /// The characters that a name may hold, such as `A-Za-z0-9_-`. Others become `_`.
    pub name_chars: Option<Alphabet>,
    /// The longest name.
    pub name_max: Option<NonZeroUsize>,
    /// How a longer name is shortened.
    pub name_overflow: Overflow,
    /// The length of a hash in a name. Default: 8.
    pub hash_digits: Option<u8>,
    /// What happens when two tools get the same name.
    pub collision: Collision,
    /// List the tools by name, not in the servers' order.
    pub sorted: bool,
    /// Read only the first page of each server's tools.
    pub first_page_only: bool,
    /// Leave out the tools that a server adds during a conversation.
    pub ignore_new_tools: bool,
    /// Whether tools are listed up front, or found through a search tool.
    pub exposure: Exposure,
    /// The most tools that one search finds. Default: 8.
    pub search_hits: Option<usize>,
    /// Cut a tool's description to this many characters.
    pub description_max: Option<usize>,
    /// Cut the descriptions inside a schema to this many characters.
    pub parameter_description_max: Option<usize>,
    /// Drop all descriptions from a schema of more than this many bytes.
    pub drop_descriptions_over: Option<usize>,
    /// Schema keywords to remove, as globs.
    pub drop_keywords: Vec<Glob>,
    /// Remove every schema keyword but these.
    pub keep_keywords: Option<Vec<Glob>>,
    /// Leave out a tool whose schema has one of these keywords.
    pub refuse_keywords: Vec<Glob>,
    /// Leave out a tool where one of these holds: expressions over `tool`, `schema`, `annotations`.
    pub drop_when: Vec<Expression<ToolScope>>,
    /// What a schema that does not compile costs.
    pub invalid_schema: InvalidSchema,
    /// The rules of the protocol to which the host holds a tool list.
    pub enforce: Vec<ListRule>,
    /// What a tool that breaks one costs.
    pub on_breach: OnBreach,
    /// What happens to `$ref`.
    pub refs: refs::Refs,
    /// Which objects get `additionalProperties: false`.
    pub close_objects: Close,
    /// Require every property and ask the API to enforce the schema, where the schema allows it.
    pub strict: bool,
    /// Parameters added to every tool, and taken out of each call again.
    pub inject: Object,
    /// Small schema rewrites, by name.
    pub rewrites: Vec<Rewrite>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Exposure {
    #[default]
    Direct,
    Search,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Close {
    #[default]
    No,
    Root,
    Unset,
}

impl Listing {
    pub(super) fn omits(&self, tool: &Tool) -> Option<String> {
        if self.first_page_only && tool.page > 0 {
            return Some("the host reads only the first page of tools".into());
        }
        if self.ignore_new_tools && tool.late {
            return Some("the host ignores tools that appear later".into());
        }
        let context = || json!({"tool": tool.name, "schema": tool.schema(), "annotations": tool.annotations()});
        if let Some(when) = self.drop_when.iter().find(|when| when.holds(&context())) {
            return Some(format!(
                "the host drops a tool where {}",
                brief(when.as_str(), 120)
            ));
        }
        self.refuse_keywords.iter().find_map(|glob| {
            let nodes = schema::nodes(tool.schema());
            let keyword = nodes
                .iter()
                .flat_map(|(_, node)| node.keys())
                .find(|k| glob.matches(k))?;
            Some(format!("the host refuses a schema with `{keyword}`"))
        })
    }

    pub(super) fn list(&self, tools: &[&Tool], view: &mut View) {
        let names = match names::assign(self, tools) {
            Ok(names) => names,
            Err(refusal) => return view.refusal = Some(refusal.0),
        };
        for (tool, name) in tools.iter().zip(names) {
            match name {
                Ok(name) => view.tools.push(self.show(tool, &name)),
                Err(reason) => view.omitted.push((tool.id.clone(), reason)),
            }
        }
        if self.sorted {
            view.tools.sort_by(|a, b| a.name.cmp(&b.name));
        }
        if self.exposure == Exposure::Search {
            view.tools.insert(0, search::tool(&view.catalog));
        }
    }

    fn show(&self, tool: &Tool, name: &str) -> Shown {
        let description = head(
            tool.description(),
            self.description_max.unwrap_or(usize::MAX),
        );
        let mut parameters = self.rewrite(tool.schema());
        let strict = self.strict && rewrites::make_strict(&mut parameters);
        let shown = Shown::new(
            name,
            description,
            parameters,
            Origin::Server(tool.id.clone()),
        );
        Shown {
            strict,
            deferred: self.exposure == Exposure::Search,
            ..shown
        }
    }

    fn rewrite(&self, published: &Value) -> Value {
        let mut root = self.refs.apply(published);
        rewrites::apply(&self.rewrites, &mut root);
        schema::rewrite(&mut root, &mut |node| {
            node.retain(|keyword, _| !any_match(&self.drop_keywords, keyword));
            if let (Some(max), Some(Value::String(text))) =
                (self.parameter_description_max, node.get_mut("description"))
            {
                text.truncate(head(text, max).len());
            }
            if self.close_objects == Close::Unset && schema::has_type(node, "object") {
                node.entry("additionalProperties").or_insert(false.into());
            }
        });
        if self
            .drop_descriptions_over
            .is_some_and(|max| root.to_string().len() > max)
        {
            schema::rewrite(&mut root, &mut |node| {
                drop(node.shift_remove("description"));
            });
        }
        let Some(node) = root.as_object_mut() else {
            return root;
        };
        if self.close_objects == Close::Root {
            node.insert("additionalProperties".into(), false.into());
        }
        for (name, parameter) in &self.inject {
            if let Some(properties) = node
                .entry("properties")
                .or_insert(json!({}))
                .as_object_mut()
            {
                properties.entry(name).or_insert(parameter.clone());
            }
        }
        root
    }

    pub fn without_injected(&self, tool: &Tool, args: &Value) -> Value {
        let mut args = args.clone();
        if let Some(map) = args.as_object_mut() {
            let own = |name: &str| tool.schema()["properties"].get(name).is_some();
            map.retain(|name, _| !self.inject.contains_key(name) || own(name));
        }
        args
    }

    /// Turns `keep_keywords` into the keywords that it drops, so that blame can name one.
    pub(super) fn settle_keywords(&mut self, catalog: &Catalog) {
        let Some(keep) = self.keep_keywords.take() else {
            return;
        };
        let nodes = catalog
            .tools
            .iter()
            .flat_map(|tool| schema::nodes(tool.schema()));
        let used = nodes.flat_map(|(_, node)| node.keys().map(String::as_str));
        // A patch may bring in a standard keyword that no tool uses yet.
        let all: std::collections::BTreeSet<_> = used
            .chain(schema::standard_keywords().map(|keyword| -> &str { keyword }))
            .collect();
        for keyword in all {
            if !any_match(&keep, keyword) && !any_match(&self.drop_keywords, keyword) {
                self.drop_keywords.push(Glob::literal(keyword));
            }
        }
    }
}
