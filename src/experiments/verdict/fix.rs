//! What was tried on a cell, and what mends it.

use serde::{Deserialize, Serialize};

use super::FixIn;
use crate::host::Change;
use crate::mcp::excerpt::Excerpt;
use crate::project::Patch;
use crate::stats::Tally;

/// A change that was seen to make this very cell pass.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Fix {
    #[serde(rename = "where")]
    pub place: FixIn,
    pub change: String,
    #[serde(flatten)]
    pub tally: Tally,
    pub tokens_a_trial: f64,
    pub cost_a_trial: Option<f64>,
    /// For a limit, the least value that the passing trials needed.
    pub needs: Option<u64>,
    /// For a change to the server, the text of a patch file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    /// What that patch changes, sentence by sentence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<Excerpt>,
    /// What a person must check before taking it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<String>,
    /// For an edit, how many other cases were run with it and passed. None got worse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_cases: Option<usize>,
    /// What it takes away: a tool, a parameter, a field, a warning or a gate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loses: Option<String>,
    #[serde(rename = "_stored", default)]
    pub changes: Vec<Change>,
}

/// One entry of the ledger, as it is reported.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tried {
    pub change: String,
    pub outcome: TriedOutcome,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TriedOutcome {
    Cures,
    NoHelp,
    /// It passed at first, but fresh trials did not bear that out.
    Chance,
    /// It cures this case, and breaks another.
    Harms,
    NotFinished,
}

/// A patch that the search made up, with all that it measured. `suggest` saves those that help.
#[derive(Debug, Clone)]
pub struct Draft {
    pub patch: Patch,
    pub purpose: String,
    pub outcome: PatchOutcome,
    /// Why it was refused, or could not be measured.
    pub message: Option<String>,
    pub review: Option<String>,
    pub loses: Option<String>,
    pub tally: Tally,
    pub tokens_a_trial: f64,
    pub other_cases: Vec<OtherCase>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PatchOutcome {
    Helps,
    NoHelp,
    Breaks,
    Refused,
    Unmeasured,
}

/// Another case, run with an edit.
#[derive(Debug, Clone)]
pub struct OtherCase {
    pub case: String,
    /// No trials, if it passed with the edit and was not in the run.
    pub before: Tally,
    pub after: Tally,
    pub is_broken: bool,
}
