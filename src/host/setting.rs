//! One difference between a host and the reference.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Excerpts;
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
/// The key of a setting that a program was seen to have, and that no profile's key expresses.
const OBSERVED: &str = "observed";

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
    /// For a setting of a real program: what showed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<Excerpts>,
}

impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Setting {
    pub fn new(dimension: Dimension, key: &str, item: &str, value: Value) -> Self {
        let id = fingerprint(&(dimension, key, &value));
        let key = key.to_owned();
        let item = item.to_owned();
        Self {
            dimension,
            key,
            item,
            value,
            companions: Object::new(),
            intended: false,
            id,
            seen: None,
        }
    }

    /// `doing` says what the program does, as in "renaming the tools".
    pub fn observed(dimension: Dimension, item: &str, doing: String) -> Self {
        Self::new(dimension, OBSERVED, item, doing.into())
    }

    /// All that a program does and no tap can undo. Lifting it leaves the simulated loop.
    pub fn rest_of_program() -> Self {
        let doing = "something in the program that no tap can undo".into();
        let seen = Some(Excerpts::of("", ""));
        Self {
            seen,
            ..Self::observed(Dimension::Loop, "program", doing)
        }
    }

    /// A program has it, and a tap can undo it.
    pub fn can_be_undone(&self) -> bool {
        self.seen.is_some() && (self.key == OBSERVED || self.is_paragraph())
    }

    /// The same as a setting of a profile, if a key expresses it.
    pub fn as_written(&self) -> Option<Self> {
        (self.key != OBSERVED).then(|| Self {
            seen: None,
            ..self.clone()
        })
    }

    pub fn hidden_tool(id: &str) -> Self {
        Self::new(Dimension::Tools, HIDDEN, id, id.into())
    }

    pub fn paragraph(text: &str) -> Self {
        Self::new(Dimension::Prompt, PARAGRAPH, text, text.into())
    }

    pub(super) fn with_companions(self, companions: Object) -> Self {
        Self {
            id: fingerprint(&(&self.id, &companions)),
            companions,
            ..self
        }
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
        (self.key == "rules")
            .then(|| Rule::deserialize(&self.value[0]).ok())
            .flatten()
    }

    /// A noun phrase, such as "the hidden tool refund_order".
    pub fn text(&self) -> String {
        let Self {
            dimension,
            key,
            item,
            ..
        } = self;
        match (key.as_str(), self.rule()) {
            (_, Some(rule)) => format!("the approval rule \"{}\"", rule.text()),
            (OBSERVED, _) => self.value.as_str().unwrap_or(item).to_owned(),
            (HIDDEN, _) => format!("hiding {item}"),
            (PARAGRAPH, _) => format!("the prompt paragraph \"{}\"", brief(item, 120)),
            ("enforce", _) => {
                let of = if *dimension == Dimension::Listing {
                    "tool lists"
                } else {
                    "results"
                };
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
            OBSERVED => format!("stop {}", self.text()),
            HIDDEN => format!("show {}", self.item),
            _ if self.value.is_number() => format!("raise or remove {}", self.text()),
            _ => format!("remove {}", self.text()),
        }
    }
}
