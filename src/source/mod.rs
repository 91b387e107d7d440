//! Finding a text in a server's code. No place is better than a wrong one, so a tie gives none.
//!
//! `files` chooses what to read, `literals` takes the strings out of a file, `matching` compares
//! one string with a text, and `code` decides between the matches.

mod code;
mod files;
mod literals;
mod matching;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use code::Code;
pub use files::Repository;

/// A line of a server's code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SourceLine {
    /// Relative to the project's repository, or absolute if the file lies outside it.
    pub file: String,
    /// Counts from 1.
    pub line: usize,
}

impl std::fmt::Display for SourceLine {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
