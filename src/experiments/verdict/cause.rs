//! What makes a cell fail: a host's settings, or parts of what a server shows and returns.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Confidence, Verdict, Within};
use crate::host::{Dimension, Excerpts, Setting};
use crate::source::SourceLine;
use crate::stats::{Effect, Tally};
use crate::store::TrialId;

/// One setting, or several that fail only together.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cause {
    /// [`Verdict::ToolDefinition`] or [`Verdict::Host`].
    pub party: Verdict,
    /// Empty for a definition.
    pub settings: Vec<Named>,
    /// The tools whose definitions are at fault.
    pub tools: Vec<String>,
    /// The parts of those definitions that are at fault, where they were found.
    #[serde(default)]
    pub(crate) parts: Vec<Part>,
    /// False for a group that was confirmed only as a whole. Its members are ranked by their effect.
    #[serde(default = "yes")]
    pub(crate) minimal: bool,
    /// The cause as a noun phrase, such as "hiding refund_order".
    pub text: String,
    /// What happened and why, in one sentence. Empty in a run that an earlier release stored.
    #[serde(default)]
    pub summary: String,
    /// Absent in such a run too, where the verdict's own confidence stands for it.
    #[serde(default)]
    pub(crate) confidence: Option<Confidence>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reproduce: Option<Reproduction>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cut: Option<Cut>,
    /// The server breaks the protocol. Its trials were run with and without the host's check.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_a_breach: bool,
    /// Fresh trials with the cause, and without it. Every other cause is lifted in both.
    pub(crate) with: Option<Tally>,
    pub(crate) without: Option<Tally>,
    #[serde(rename = "_stored", default)]
    pub(crate) proof: Proof,
}

impl Cause {
    /// One that no pairs of trials have tested.
    pub(crate) fn in_definition(tools: Vec<String>, text: String) -> Self {
        Self {
            party: Verdict::ToolDefinition,
            settings: Vec::new(),
            tools,
            parts: Vec::new(),
            minimal: true,
            text,
            summary: String::new(),
            confidence: None,
            reproduce: None,
            cut: None,
            is_a_breach: false,
            with: None,
            without: None,
            proof: Proof::default(),
        }
    }

    pub(crate) fn of_the_model(model: &str, text: String) -> Self {
        let settings = vec![Named::new(Dimension::Model, model)];
        Self {
            party: Verdict::Host,
            settings,
            ..Self::in_definition(Vec::new(), text)
        }
    }
}

/// A host's setting.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Named {
    /// Its family.
    pub dimension: Dimension,
    /// The tool, the paragraph's text, the model, the rule's `tool`, the keyword or the key.
    pub item: String,
    /// The host fails for the lack of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub missing: bool,
    /// For a real program: what it was given, and what it passed on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) seen: Option<Excerpts>,
    /// What lifting it gains, where that was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) effect: Option<Effect>,
}

impl Named {
    pub(crate) fn new(dimension: Dimension, item: &str) -> Self {
        Self {
            dimension,
            item: item.into(),
            missing: false,
            seen: None,
            effect: None,
        }
    }

    pub(crate) fn of(setting: &Setting) -> Self {
        Self {
            seen: setting.seen.clone(),
            ..Self::new(setting.dimension, &setting.item)
        }
    }
}

/// A sentence, a keyword or a parameter of a definition, or a sentence or a field of a result.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Part {
    /// `None` for the server's instructions.
    pub tool: Option<String>,
    /// Into the tool as it is published, or into its result.
    pub pointer: String,
    pub text: String,
    pub fault: PartFault,
    #[serde(rename = "in", default)]
    pub within: Within,
    /// Where the server's code has this text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceLine>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
}

impl Part {
    /// The tool as a whole.
    pub fn of_tool(tool: &str, fault: PartFault) -> Self {
        Self {
            tool: Some(tool.into()),
            pointer: String::new(),
            text: tool.into(),
            fault,
            within: Within::Definition,
            source: None,
            effect: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PartFault {
    Misleads,
    /// The part's text is what had to be added.
    Missing,
    /// It differs from the run of `--since`.
    Changed,
}

fn yes() -> bool {
    true
}

/// The two trials that show a cause at work.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Proof {
    pub failing: Option<TrialId>,
    pub passing: Option<TrialId>,
}

/// The step that went wrong, from which a test of the server can be made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reproduction {
    pub tool: String,
    /// As the server got them.
    pub arguments: Value,
    pub result: String,
    pub is_error: bool,
}

/// A result that a host cuts short.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cut {
    pub tool: String,
    pub size: usize,
    pub kept: usize,
    pub unit: Unit,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    Characters,
    Lines,
}
