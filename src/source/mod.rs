//! Finding a text in a server's code.

use serde::{Deserialize, Serialize};

/// A line of a server's code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SourceLine {
    pub file: String,
    /// Counts from 1.
    pub line: usize,
}
