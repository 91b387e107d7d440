//! Eval files: questions that come with the tools that they should lead to.
//!
//! Each format is read into [`Eval`]s, and [`Drafting`] turns those into cases. A check that a
//! case cannot express is named in its draft and in a warning.

mod columns;
mod drafting;
mod expected;
mod mcpchecker;
mod mcpjam;
mod promptfoo;

use std::path::Path;

use serde_json::Value;

pub use columns::ExpectedColumns;
pub use drafting::Drafting;
use expected::Expected;

use super::found::Found;
use super::personal::{People, Redactor};
use crate::error::Mistake;
use crate::mcp::Catalog;

pub struct Eval {
    /// The user's turns. There are none if the test has no question that can be read.
    pub ask: Vec<String>,
    pub expected: Expected,
}

/// The tests of an eval tool that has a format of its own. Flat records are read as a table instead.
pub fn read(
    records: &[&Value],
    path: &Path,
    column: Option<&str>,
    warnings: &mut Vec<String>,
) -> Result<Option<Vec<Eval>>, Mistake> {
    let evals = if records.iter().copied().any(mcpchecker::is_own) {
        mcpchecker::read(records, path, warnings)?
    } else if records.iter().copied().any(promptfoo::is_own) {
        promptfoo::read(records, column, warnings)?
    } else if records.iter().copied().any(mcpjam::is_own) {
        mcpjam::read(records)
    } else {
        return Ok(None);
    };
    Ok(Some(evals))
}

pub fn collect(
    evals: &[Eval],
    catalog: Option<&Catalog>,
    redactor: &mut Redactor,
) -> Result<Found, Mistake> {
    let mut found = Found::default();
    let mut drafting = Drafting::new(catalog, redactor);
    for eval in evals {
        if eval.ask.iter().all(|turn| turn.trim().is_empty()) {
            found.rows_without_question += 1;
        } else {
            drafting.add(eval, People::default(), &mut found);
        }
    }
    if found.drafts.is_empty() {
        return Err("it holds no test with a question; import the file that has the tests".into());
    }
    found.warnings = drafting.warnings();
    Ok(found)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A list's items, or else the value itself.
fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}
