//! One difference between a host and the reference.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::approval::Rule;
use crate::json::{Object, fingerprint, word};
use crate::text::brief;

/// A family of settings, named as its section in a host's file is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Dimension {
    /// Which tools are shown.
    Tools,
    /// The system prompt and the servers' instructions.
    Prompt,
    /// Which model answers.
    Model,
    /// Which calls need a yes.
    Approval,
    /// How definitions are rewritten.
    Listing,
    /// What is shown of a result.
    Results,
    /// Step limits, timeouts and connections.
    Loop,
}

impl std::fmt::Display for Dimension {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&word(self))
    }
}

/// The key of a setting that hides one tool.
pub(super) const HIDDEN: &str = "hidden";
/// The key of a setting that is one paragraph of the prompt.
pub(super) const PARAGRAPH: &str = "paragraph";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setting {
    pub dimension: Dimension,
    /// The key in the dimension's section.
    pub key: String,
    /// What people call it: the tool, the paragraph, the rule's `tool`, the keyword or the key.
    pub item: String,
    /// For a key that takes a list, a list of one.
    pub value: Value,
    /// The keys that travel with it.
    pub companions: Object,
    pub intended: bool,
    /// Equal for settings that do the same.
    pub id: String,
}

impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Setting {
    pub fn new(dimension: Dimension, key: &str, item: &str, value: Value) -> Self {
        let id = fingerprint(&(dimension, key, &value));
        let (key, item) = (key.to_owned(), item.to_owned());
        Self { dimension, key, item, value, companions: Object::new(), intended: false, id }
    }

    pub fn hidden_tool(id: &str) -> Self {
        Self::new(Dimension::Tools, HIDDEN, id, id.into())
    }

    pub fn paragraph(text: &str) -> Self {
        Self::new(Dimension::Prompt, PARAGRAPH, text, text.into())
    }

    pub(super) fn with_companions(self, companions: Object) -> Self {
        Self { id: fingerprint(&(&self.id, &companions)), companions, ..self }
    }

    /// The same limit at another value.
    pub fn with_value(&self, value: Value) -> Self {
        Self::new(self.dimension, &self.key, &self.item, value)
            .with_companions(self.companions.clone())
    }

    pub fn is_paragraph(&self) -> bool {
        self.key == PARAGRAPH
    }

    pub fn is_hidden_tool(&self) -> bool {
        self.key == HIDDEN
    }

    /// It holds the server to the protocol, so lifting it would only hide the server's fault.
    pub fn enforces_protocol(&self) -> bool {
        ["enforce", "invalid_schema"].contains(&self.key.as_str())
    }

    pub fn rule(&self) -> Option<Rule> {
        (self.key == "rules").then(|| Rule::deserialize(&self.value[0]).ok()).flatten()
    }

    /// A noun phrase, such as "the hidden tool refund_order".
    pub fn text(&self) -> String {
        let Self { dimension, key, item, .. } = self;
        match (key.as_str(), self.rule()) {
            (_, Some(rule)) => format!("the approval rule \"{}\"", rule.text()),
            (HIDDEN, _) => format!("hiding {item}"),
            (PARAGRAPH, _) => format!("the prompt paragraph \"{}\"", brief(item, 120)),
            ("enforce", _) => {
                let of = if *dimension == Dimension::Listing { "tool lists" } else { "results" };
                format!("the host's check \"{item}\" of {of}")
            }
            ("builtin", _) => format!("the host's own tool {item}"),
            _ if item != key && self.value.is_array() => format!("\"{item}\" in {dimension}.{key}"),
            _ => format!("{dimension}.{key} = {}", brief(&self.value.to_string(), 80)),
        }
    }

    /// How to undo it, as a command.
    pub fn lift_text(&self) -> String {
        match self.key.as_str() {
            HIDDEN => format!("show {}", self.item),
            _ if self.value.is_number() => format!("raise or remove {}", self.text()),
            _ => format!("remove {}", self.text()),
        }
    }
}
