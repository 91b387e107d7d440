//! The ids in a call's arguments, and whether the server has really returned them. No I/O.

use serde_json::Value;

use super::sending::Step;
use crate::import::words::{any_in, label_words};
use crate::mcp::{ToolResult, codes, schema};
use crate::text::{has_word, seems_to_object};

/// The last words of the parameters that pick out one record.
const ID_WORDS: &str = "id ids uuid guid sku";

pub struct Id {
    pub value: String,
    pub kind: IdKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IdKind {
    /// Its parameter is called an id.
    Record,
    /// A file or a folder. Results seldom repeat one, so a call that works with it proves it.
    Path,
    /// A code, or a new name that the user chose.
    Other,
}

impl Id {
    pub fn is_in(&self, text: &str) -> bool {
        // In JSON text, the value would be escaped.
        has_word(text, &self.value) || has_word(text, &crate::json::word(&self.value))
    }
}

/// The values that the model spelled out, and that nobody could work out unaided. Those that the
/// schema lists as choices are left out.
pub fn ids_in(step: &Step) -> Vec<Id> {
    let mut ids = Vec::new();
    collect_named("", &step.literal_args, &mut ids);
    let root = step.tool.schema();
    for code in codes::unseen(root, &step.literal_args, &[], "") {
        if ids.iter().all(|id| id.value != code.value) {
            let kind = if code.value.contains(['/', '\\']) {
                IdKind::Path
            } else {
                IdKind::Other
            };
            ids.push(Id {
                value: code.value,
                kind,
            });
        }
    }
    let nodes = schema::nodes(root);
    let choices = nodes
        .iter()
        .flat_map(|(_, node)| [node.get("enum"), node.get("const")])
        .flatten();
    let choices: Vec<_> = choices.flat_map(crate::json::strings).collect();
    ids.retain(|id| !choices.contains(&id.value.as_str()));
    ids
}

fn collect_named(key: &str, value: &Value, ids: &mut Vec<Id>) {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        Value::Array(items) => {
            for item in items {
                collect_named(key, item, ids);
            }
            return;
        }
        Value::Object(fields) => {
            for (key, item) in fields {
                collect_named(key, item, ids);
            }
            return;
        }
        Value::Null | Value::Bool(_) => return,
    };
    let last_word = label_words(key).pop();
    if !text.is_empty() && any_in(last_word.as_slice(), ID_WORDS) {
        ids.push(Id {
            value: text,
            kind: IdKind::Record,
        });
    }
}

pub fn is_proven_path(id: &Id, step: &Step) -> bool {
    let has_worked = |result: &ToolResult| !result.is_error && !seems_to_object(&result.text());
    id.kind == IdKind::Path && step.result.as_ref().is_some_and(has_worked)
}

/// All that the server has returned to calls that worked.
#[derive(Default)]
pub struct ServerData(Vec<Returned>);

struct Returned {
    text: String,
    /// The ids in the call. Servers repeat those even to say that they found nothing.
    echoed: Vec<String>,
}

impl ServerData {
    pub fn add(&mut self, step: &Step) {
        if let Some(result) = &step.result
            && !step.failed()
        {
            // What a write was given exists from then on.
            let given = if step.only_reads {
                ids_in(step)
            } else {
                Vec::new()
            };
            let mut text = result.everything();
            let mut echoed = Vec::new();
            for id in given {
                if is_proven_path(&id, step) {
                    text.extend(["\n", &id.value]);
                } else {
                    echoed.push(id.value);
                }
            }
            self.0.push(Returned { text, echoed });
        }
    }

    pub fn has(&self, id: &Id) -> bool {
        self.0
            .iter()
            .any(|returned| id.is_in(&returned.text) && !returned.echoed.contains(&id.value))
    }
}
