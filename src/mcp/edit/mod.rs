//! Edits to definitions: each removes, adds or replaces one part, and any of them can be combined.

mod diff;
mod parts;
mod sentences;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use diff::between;
pub use parts::{removals, removals_from_instructions};

use super::{Catalog, Tool, schema};
use crate::json::{fingerprint, pointer_steps, strings, to_json};
use crate::text::{brief, has_word, list};

/// A part is a sentence, a schema keyword, a parameter, a tool's name or a whole tool.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Edit {
    /// Equal for edits that do the same.
    pub id: u64,
    pub server: String,
    /// `None` for the server's instructions.
    pub tool: Option<String>,
    /// Into the tool's definition. Empty for the whole tool.
    pub pointer: String,
    /// For a sentence, its place in the old text and in the new.
    pub sentence: Option<(usize, usize)>,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl PartialEq for Edit {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

/// Where the parts of one tool, or of one server's instructions, are.
#[derive(Clone, Copy)]
struct Owner<'a> {
    server: &'a str,
    tool: Option<&'a str>,
}

impl<'a> Owner<'a> {
    fn of(tool: &'a Tool) -> Self {
        Self {
            server: &tool.server,
            tool: Some(&tool.id),
        }
    }

    fn edit(
        self,
        pointer: &str,
        sentence: Option<(usize, usize)>,
        [before, after]: [Option<Value>; 2],
    ) -> Arc<Edit> {
        let Self { server, tool } = self;
        let hash = fingerprint(&(server, tool, pointer, sentence, &before, &after));
        // Below 2^53, which every JSON reader keeps exact.
        let id = u64::from_str_radix(&hash[..13], 16).unwrap_or_default();
        let server = server.into();
        let tool = tool.map(Into::into);
        let pointer = pointer.into();
        Arc::new(Edit {
            id,
            server,
            tool,
            pointer,
            sentence,
            before,
            after,
        })
    }
}

impl Edit {
    pub fn removing(tool: &Tool) -> Arc<Self> {
        Owner::of(tool).edit("", None, [Some(tool.id.as_str().into()), None])
    }

    pub fn removes_a_tool(&self) -> bool {
        self.tool.is_some() && self.pointer.is_empty()
    }

    /// Whether `other` is about something inside this edit's part.
    pub fn contains(&self, other: &Self) -> bool {
        let inside = other
            .pointer
            .strip_prefix(&self.pointer)
            .is_some_and(|rest| rest.starts_with('/'));
        self.tool == other.tool && inside
    }

    /// Edits are applied in this order, whatever order they were chosen in.
    pub fn place(&self) -> impl Ord + '_ {
        (&self.tool, &self.server, &self.pointer, self.sentence)
    }

    /// The part as it is, and as it would be.
    pub fn texts(&self) -> [Option<String>; 2] {
        let name = self.parameter();
        [&self.before, &self.after].map(|value| {
            let value = value.as_ref()?;
            Some(
                name.clone()
                    .or(value.as_str().map(Into::into))
                    .unwrap_or_else(|| value.to_string()),
            )
        })
    }

    /// Whether a model could have copied `value` from the part.
    pub fn shows(&self, value: &Value) -> bool {
        let words = if value.is_number() || value.is_boolean() {
            vec![value.to_string()]
        } else {
            strings(value).into_iter().map(Into::into).collect()
        };
        words
            .iter()
            .any(|word| !word.is_empty() && has_word(&to_json(&self.before), word))
    }

    /// The tool's own parameter that the part is, or lies in.
    pub fn top_parameter(&self) -> Option<String> {
        pointer_steps(self.pointer.strip_prefix("/inputSchema/properties")?)
            .into_iter()
            .next()
    }

    /// The name of the tool's own parameter, if this removes it.
    pub fn removed_parameter(&self) -> Option<String> {
        self.parameter()
            .filter(|name| self.after.is_none() && self.top_parameter().as_ref() == Some(name))
    }

    /// The parameter's name, if the part is a whole one.
    fn parameter(&self) -> Option<String> {
        let (parent, _) = self.pointer.rsplit_once('/')?;
        let nested = parent
            .split('/')
            .rev()
            .take_while(|step| *step == "properties")
            .count();
        // A parameter may itself be named `properties`.
        (nested % 2 == 1).then(|| pointer_steps(&self.pointer).pop())?
    }

    /// Such as "limit in search", if all that this edit does is to require that parameter.
    pub fn newly_required(&self) -> Option<String> {
        if self.pointer != "/inputSchema/required" {
            return None;
        }
        let tool = self.tool.as_ref()?;
        let [before, after] =
            [&self.before, &self.after].map(|names| names.iter().flat_map(strings));
        let (before, after): (Vec<_>, Vec<_>) = (before.collect(), after.collect());
        let new: Vec<_> = after.iter().filter(|name| !before.contains(name)).collect();
        let only_adds = !new.is_empty() && new.len() + before.len() == after.len();
        only_adds.then(|| format!("{} in {tool}", list(new, "and")))
    }

    /// A noun phrase for `value` in this edit's place, such as `the default 5 of limit in search`.
    pub fn naming(&self, value: &Value) -> String {
        let quoted = brief(&value.to_string(), 100);
        let Some(tool) = &self.tool else {
            return format!(
                "the sentence {quoted} in the instructions of {}",
                self.server
            );
        };
        let (parent, key) = self.pointer.rsplit_once('/').unwrap_or_default();
        let holder = match schema::place(parent) {
            parameter if parameter.is_empty() => tool.clone(),
            parameter => format!("{parameter} in {tool}"),
        };
        match key {
            _ if self.removes_a_tool() => format!("the tool {tool}"),
            _ if self.sentence.is_some() => {
                format!("the sentence {quoted} in the description of {holder}")
            }
            _ if self.parameter().is_some() => {
                format!("the parameter {} of {tool}", schema::place(&self.pointer))
            }
            _ => format!("`{key}` = {quoted} on {holder}"),
        }
    }

    /// A command, such as "remove the parameter limit of search".
    pub fn text(&self) -> String {
        if let Some(parameters) = self.newly_required() {
            return format!("require {parameters}");
        }
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => {
                format!(
                    "replace {} with {}",
                    self.naming(before),
                    brief(&after.to_string(), 100)
                )
            }
            (Some(before), None) => format!("remove {}", self.naming(before)),
            (None, after) => format!(
                "add {}",
                self.naming(after.as_ref().unwrap_or(&Value::Null))
            ),
        }
    }

    fn apply_to(&self, definition: &mut Value) {
        let mut steps = pointer_steps(&self.pointer);
        let Some(key) = steps.pop() else { return };
        // What held the part may be gone, by another edit.
        if self.before.is_some() && definition.pointer(&self.pointer) != self.before.as_ref() {
            return;
        }
        let parent = self.pointer.rsplit_once('/').unwrap_or_default().0;
        let (holder, keyword) = parent.rsplit_once('/').unwrap_or_default();
        if self.parameter().is_some()
            && let Some(Value::Object(node)) = definition.pointer_mut(holder)
        {
            node.entry(keyword).or_insert(json!({}));
            if let (Some(Value::Array(required)), None) = (node.get_mut("required"), &self.after) {
                required.retain(|name| *name != key);
            }
        }
        set(definition, parent, key, self.after.clone());
    }
}

fn set(definition: &mut Value, parent: &str, key: String, value: Option<Value>) {
    match (definition.pointer_mut(parent), value) {
        (Some(Value::Object(node)), Some(value)) => drop(node.insert(key, value)),
        (Some(Value::Object(node)), None) => drop(node.shift_remove(&key)),
        _ => {}
    }
}

/// `edits` are in the order of their [`Edit::place`].
pub fn apply(edits: &[Arc<Edit>], mut catalog: Catalog) -> Catalog {
    for own in edits.chunk_by(|a, b| (&a.tool, &a.server) == (&b.tool, &b.server)) {
        let Edit { server, tool, .. } = own[0].as_ref();
        let Some(id) = tool else {
            for info in catalog
                .servers
                .iter_mut()
                .filter(|info| info.name == *server)
            {
                info.instructions =
                    sentences::edited(info.instructions.as_deref().unwrap_or_default(), own);
            }
            continue;
        };
        let Some(at) = catalog.tools.iter().position(|tool| tool.is_named(id)) else {
            continue;
        };
        if own[0].removes_a_tool() {
            catalog.tools.remove(at);
            continue;
        }
        let mut definition = catalog.tools[at].definition.clone();
        for same in own.chunk_by(|a, b| a.pointer == b.pointer) {
            let Edit {
                pointer,
                sentence: Some(_),
                ..
            } = same[0].as_ref()
            else {
                same[0].apply_to(&mut definition);
                continue;
            };
            let text = definition
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_default();
            let text = sentences::edited(text, same).map(Value::from);
            let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
            set(&mut definition, parent, key.into(), text);
        }
        catalog.tools[at] = Arc::new(catalog.tools[at].redefined(definition));
    }
    catalog
}
