//! Repairs for a value that the user gave, and that the model left out or altered. No I/O.
//! They say how to take the value, and never what it is.

use serde_json::{Value, json};

use super::{Repair, described};
use crate::mcp::{Tool, schema};
use crate::project::Case;
use crate::text::has_word;

/// `sent` are the arguments of a call to `tool` that failed the case.
pub fn repairs(tool: &Tool, case: &Case, sent: &Value) -> Vec<Repair> {
    // A value that the question lacks could only be guessed, and the case may be wrong to expect it.
    let given = case.calls_to(tool).flat_map(|call| &call.args).filter(|(name, value)| {
        schema::properties(tool.schema()).any(|(known, _)| known == *name)
            && is_in(&case.question(), value)
    });
    let (left_out, altered): (Vec<_>, Vec<_>) = given
        .filter(|(name, value)| value.is_string() && sent[name] != **value || sent[name].is_null())
        .map(|(name, _)| name.as_str())
        .partition(|name| sent[name].is_null());
    let told = |names: &[&str], kind, sentence: &str| {
        let properties = names.iter().map(|&name| {
            let node = schema::property(tool.schema(), tool.schema(), name);
            (name.to_owned(), json!({"description": described(node, sentence)}))
        });
        let change = json!({"inputSchema": {"properties": Value::from_iter(properties)}});
        let purpose = format!("say in {} how to fill in {}", tool.id, names.join(" and "));
        Repair::new(&tool.id, kind, change, purpose).filter(|_| !names.is_empty())
    };
    let repairs = [
        told(&altered, "verbatim", "Copy it exactly from the user's words, and add nothing."),
        told(&left_out, "reminder", "Always set it if the user gives it."),
        requiring(tool, &left_out),
    ];
    repairs.into_iter().flatten().collect()
}

fn is_in(question: &str, value: &Value) -> bool {
    match value {
        Value::String(text) => !text.is_empty() && has_word(question, text),
        Value::Number(number) => {
            number.as_f64().is_some_and(|n| has_word(question, &n.to_string()))
        }
        _ => false,
    }
}

fn requiring(tool: &Tool, names: &[&str]) -> Option<Repair> {
    let before: Vec<_> = schema::required(tool.schema()).collect();
    let new: Vec<_> = names.iter().copied().filter(|name| !before.contains(name)).collect();
    let change = json!({"inputSchema": {"required": ([&before[..], &new].concat())}});
    let purpose = format!("require {} in {}", new.join(" and "), tool.id);
    let repair = Repair::new(&tool.id, "required", change, purpose).filter(|_| !new.is_empty())?;
    let review = "a model will make up a required value that the user has not given, and callers that leave it out will break";
    Some(Repair { review: Some(review.into()), ..repair })
}
