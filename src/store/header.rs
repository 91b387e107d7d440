//! What is stored about a run, beside its trials and its results.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::mcp::Catalog;
use crate::project::Case;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    Run,
    Blame,
    Gates,
    Compare,
    Suggest,
    Verify,
    Propose,
}

impl Command {
    /// The commands whose trials `--resume` takes over. `suggest` starts as `blame` does.
    pub fn resumes(&self) -> &[Self] {
        match self {
            Self::Suggest => &[Self::Run, Self::Blame, Self::Suggest],
            other => other.family(),
        }
    }

    /// The commands whose results have the shape of this one's.
    pub fn family(&self) -> &[Self] {
        match self {
            Self::Run | Self::Blame => &[Self::Run, Self::Blame],
            other => std::slice::from_ref(other),
        }
    }
}

/// What a run was asked, and what it needs in order to be read without the project.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Header {
    pub command: Command,
    pub started: String,
    pub today: String,
    /// The flags that repeat it, but for the choice of cells.
    pub flags: Vec<String>,
    pub catalog: Arc<Catalog>,
    pub cases: Vec<Arc<Case>>,
    /// Counts the changes to the search after which it asks for other trials.
    #[serde(default)]
    pub search: u32,
    #[serde(default)]
    pub scope: Option<Scope>,
}

/// What a run set out to do, which tells `--resume` whose trials it replaces.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scope {
    /// The key of each cell.
    pub cells: BTreeSet<String>,
    /// It went on from the runs before it, and replaces none of their trials.
    pub continues: bool,
}
