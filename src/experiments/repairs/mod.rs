//! Ways to supply what a server lacks, in its definitions, in how it reads arguments, or in its results.
//!
//! A repair may use the schema, the server's own results and the shape of an expected value, but
//! never that value itself: such a repair would mend the case, and not the tool.

pub mod annotation;
pub mod arguments;
mod copying;
pub mod errors;
pub mod for_hosts;
pub mod from_the_question;
pub mod harvest;
pub mod lists;
pub mod neighbours;
pub mod shapes;
pub mod third_party;
pub mod values;
pub mod writer;

use std::sync::Arc;

use serde_json::{Value, json};

pub use copying::quotes_a_case;

use crate::checked::Glob;
use crate::host::{Change, Setting};
use crate::mcp::rewrite::{Rewrite, RewrittenPart, Within};
use crate::mcp::{Catalog, Tool};
use crate::project::Patch;
use crate::text::slug;

/// A patch that has yet to be tried.
#[derive(Debug, Clone, Default)]
pub struct Repair {
    pub patch: Patch,
    /// What it does, as a command.
    pub purpose: String,
    /// What the server gets wrong, if this turns out to cure the case.
    pub finding: Option<String>,
    /// What its rule supplies, if it has one.
    pub part: Option<RewrittenPart>,
    /// What a person must check before taking it.
    pub review: Option<String>,
    /// Why it is not even tried.
    pub refusal: Option<String>,
    /// Why a cure would not prove that the server lacks it.
    pub doubt: Option<String>,
    /// It nudges the model towards what the case expects, which would cure a wrong case as well.
    pub steers: bool,
    /// The same repair, made by a host.
    pub as_setting: Option<Setting>,
}

impl Repair {
    pub fn of(patch: Patch, purpose: String) -> Self {
        Self {
            patch,
            purpose,
            ..Self::default()
        }
    }

    /// A merge patch to one tool's definition. `kind` goes into the patch's name.
    fn of_definition(tool: &Tool, kind: &str, change: &Value, purpose: String) -> Option<Self> {
        Self::of_patch(tool, kind, json!({"tools": {&tool.id: change}}), purpose)
    }

    /// One entry of `[[results]]`, or of `[[calls]]` if the part lies in the arguments.
    fn of_rule(tool: &Tool, kind: &str, mut rule: Value, part: RewrittenPart) -> Option<Self> {
        rule["tool"] = json!(Glob::literal(&tool.id));
        let list = if part.within == Within::Arguments {
            "calls"
        } else {
            "results"
        };
        let purpose = format!("add {}", part.name);
        let repair = Self::of_patch(tool, kind, json!({list: [rule]}), purpose)?;
        Some(Self {
            part: Some(RewrittenPart {
                tool: tool.id.clone(),
                ..part
            }),
            ..repair
        })
    }

    fn of_patch(tool: &Tool, kind: &str, patch: Value, purpose: String) -> Option<Self> {
        let patch = serde_json::from_value(patch).ok()?;
        Some(Self::of(
            Patch {
                name: format!("{}-{kind}", slug(&tool.id, 5)),
                ..patch
            },
            purpose,
        ))
    }

    fn finding(self, finding: String) -> Self {
        Self {
            finding: Some(finding),
            ..self
        }
    }

    fn steering(self) -> Self {
        Self {
            steers: true,
            ..self
        }
    }

    /// What it does to `definitions`, part by part.
    pub fn changes(&self, definitions: &Catalog) -> Vec<Change> {
        let Some(part) = &self.part else {
            return parts_of(&self.patch, definitions);
        };
        let rewrites = self
            .patch
            .rules()
            .map(|rule| Rewrite::new(rule, 0, part.clone()));
        rewrites
            .map(|rewrite| Change::Rewrite(Arc::new(rewrite)))
            .collect()
    }
}

/// What `patch` does to `definitions`, part by part, so that only the part that matters is named.
pub fn parts_of(patch: &Patch, definitions: &Catalog) -> Vec<Change> {
    let patched = Patch::apply_all([patch], definitions.clone());
    let edits = crate::mcp::edit::between(definitions, &patched)
        .into_iter()
        .map(Change::Edit);
    let rewrites = patch.rules().enumerate().map(|(position, rule)| {
        let part = RewrittenPart::of_rule(&rule, definitions);
        Change::Rewrite(Arc::new(Rewrite::new(rule, position, part)))
    });
    edits.chain(rewrites).collect()
}

/// The description of a tool or a parameter, with the sentence `more` after it.
fn described(holder: &Value, more: &str) -> String {
    let text = holder["description"]
        .as_str()
        .unwrap_or_default()
        .trim_end();
    if text.is_empty() {
        return more.to_owned();
    }
    let full_stop = if crate::text::is_finished(text) {
        ""
    } else {
        "."
    };
    format!("{text}{full_stop} {more}")
}

/// The change to a definition that adds `sentence` to the description of one parameter.
fn telling(tool: &Tool, parameter: &str, sentence: &str) -> Value {
    let node = crate::mcp::schema::property(tool.schema(), tool.schema(), parameter);
    json!({"inputSchema": {"properties": {parameter: {"description": described(node, sentence)}}}})
}

/// How an expression reads the member `key` of `holder`.
pub fn member(holder: &str, key: &str) -> String {
    let is_identifier = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_identifier {
        format!("{holder}.{key}")
    } else {
        format!("{holder}[{}]", crate::mcp::rewrite::literal(key))
    }
}

/// Such as `'a', 'b'`.
fn literals<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let literals = words
        .into_iter()
        .map(|word| crate::mcp::rewrite::literal(word.as_ref()));
    literals.collect::<Vec<_>>().join(", ")
}
