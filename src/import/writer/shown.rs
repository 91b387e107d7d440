//! What the model that drafts cases is shown of the tools and of their results. No I/O.

use serde_json::{Value, json};

use super::sending::{Step, WrittenCall};
use crate::import::personal::{People, Redactor};
use crate::mcp::Tool;
use crate::text::head;

const LONGEST_RESULT: usize = 4_000;
const MOST_ITEMS: usize = 8;

pub fn definition(tool: &Tool, only_reads: bool) -> Value {
    json!({
        "name": tool.id,
        "description": tool.description(),
        "parameters": tool.schema(),
        "read_only": only_reads,
    })
}

/// A call with the start of its result. What the model never sees cannot end up in a case file, so
/// personal data is replaced.
pub fn step(step: &Step, call: &WrittenCall, redactor: &mut Redactor) -> Value {
    let mut shown = json!({"tool": step.tool.id, "args": call.args});
    let Some(result) = &step.result else {
        shown["not_sent"] = "it is held back, and has no result".into();
        return shown;
    };
    let start = start_of(&result.value());
    let mut people = People::default();
    people.add_named_in("", &start);
    let clean = redactor.clean_value("", &start, &mut people);
    let text = clean.as_str().map_or_else(|| clean.to_string(), str::to_owned);
    let key = if step.failed() { "error" } else { "result" };
    shown[key] =
        if text.len() > LONGEST_RESULT { head(&text, LONGEST_RESULT).into() } else { clean };
    shown
}

/// The first items of each list. A text is kept longer than it is shown, so that no email address
/// or the like is cut in two before it is replaced.
fn start_of(value: &Value) -> Value {
    match value {
        Value::String(text) => head(text, 2 * LONGEST_RESULT).into(),
        Value::Array(items) => items.iter().take(MOST_ITEMS).map(start_of).collect(),
        Value::Object(fields) => fields.iter().map(|(key, item)| (key, start_of(item))).collect(),
        other => other.clone(),
    }
}
