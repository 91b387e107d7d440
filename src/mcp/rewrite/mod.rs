//! Changes to what a tool accepts and returns: the `[[calls]]` and `[[results]]` of a patch. No I/O.

mod calls;
pub mod parts;
mod results;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use calls::{CallRule, Intercepted, rewrite_call};
pub use results::{ResultRule, json_of, rewrite_result};

use super::Catalog;
use crate::json::fingerprint;
use crate::text::brief;

/// One entry of a patch.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Call(CallRule),
    Result(ResultRule),
}

impl Rule {
    pub fn for_calls(&self) -> Option<&CallRule> {
        if let Self::Call(rule) = self {
            Some(rule)
        } else {
            None
        }
    }

    pub fn for_results(&self) -> Option<&ResultRule> {
        if let Self::Result(rule) = self {
            Some(rule)
        } else {
            None
        }
    }
}

/// Which of the things that a server shows or accepts a part belongs to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Within {
    #[default]
    Definition,
    Result,
    Error,
    Arguments,
}

/// A rule that a search can try, with the words that a verdict needs for it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rewrite {
    /// Equal for rewrites that do the same.
    pub id: String,
    pub rule: Rule,
    /// Rules apply in this order, whatever order they were chosen in.
    pub position: usize,
    pub part: RewrittenPart,
}

/// What a rewrite removes or adds.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RewrittenPart {
    pub tool: String,
    pub within: Within,
    /// A field of a result, such as `/rows/*/note`, or a parameter. Empty for the whole.
    pub pointer: String,
    pub text: String,
    /// The rewrite takes `text` out. Otherwise it supplies something that the server lacks.
    pub is_removed: bool,
    /// A noun phrase, such as "the field next in the result of get_order".
    pub name: String,
}

impl RewrittenPart {
    /// For a rule that a person or a model wrote, of which only its text is known.
    pub fn of_rule(rule: &Rule, definitions: &Catalog) -> Self {
        let (glob, within, text, what) = match rule {
            Rule::Call(CallRule {
                tool,
                error: Some(error),
                ..
            }) => (tool, Within::Error, error.as_str(), "the error"),
            Rule::Call(CallRule {
                tool, arguments, ..
            }) => {
                let text = arguments
                    .as_ref()
                    .map_or("", |arguments| arguments.as_str());
                (tool, Within::Arguments, text, "the reading of arguments")
            }
            Rule::Result(ResultRule {
                tool,
                text: Some(text),
                is_error: Some(true),
                ..
            }) => (tool, Within::Error, text.as_str(), "the error"),
            Rule::Result(ResultRule {
                tool,
                text: Some(text),
                ..
            }) => (tool, Within::Result, text.as_str(), "the result"),
            Rule::Result(ResultRule {
                tool,
                json: Some(json),
                ..
            }) => (tool, Within::Result, json.as_str(), "the result"),
            Rule::Result(ResultRule { tool, .. }) => (tool, Within::Error, "isError", "the flag"),
        };
        let matching: Vec<_> = definitions
            .tools
            .iter()
            .filter(|tool| tool.matches(glob))
            .collect();
        let tool = if let [only] = matching[..] {
            &only.id
        } else {
            glob.as_str()
        };
        Self {
            tool: tool.to_owned(),
            within,
            text: text.to_owned(),
            name: format!("{what} \"{}\" in {tool}", brief(text, 100)),
            ..Self::default()
        }
    }
}

impl PartialEq for Rewrite {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Rewrite {
    pub fn new(rule: Rule, position: usize, part: RewrittenPart) -> Self {
        Self {
            id: fingerprint(&rule),
            rule,
            position,
            part,
        }
    }

    /// A command, such as "remove the field next in the result of get_order".
    pub fn text(&self) -> String {
        let verb = if self.part.is_removed {
            "remove"
        } else {
            "add"
        };
        format!("{verb} {}", self.part.name)
    }
}

/// `text` as a string in an expression or a template.
pub fn literal(text: &str) -> String {
    let is_plain = !text.contains(|c: char| c == '\'' || c == '\\' || c.is_control());
    if is_plain {
        format!("'{text}'")
    } else {
        crate::json::to_json(text)
    }
}
