//! What the model that drafts cases is shown of the tools and of their results.

use serde_json::{Value, json};

use super::sending::{Step, WrittenCall};
use crate::import::personal::{People, Redactor};
use crate::mcp::{Catalog, ServerInfo, Tool};
use crate::project::Project;
use crate::text::head;

const LONGEST_RESULT: usize = 4_000;
const MOST_ITEMS: usize = 8;

/// Each server's instructions, and the folders in its command, which its tools may need as
/// arguments. The rest of a command may be secret.
pub fn servers(project: &Project, catalog: &Catalog) -> Value {
    let describe = |server: &ServerInfo| {
        let command = project.config.servers[&server.name]
            .command
            .iter()
            .flatten();
        let paths = command
            .skip(1)
            .filter(|word| !word.is_empty())
            .map(|word| project.dir.join(word));
        let folders = paths
            .filter(|path| path.is_dir())
            .flat_map(|path| path.canonicalize());
        let folders: Vec<_> = folders
            .map(|path| path.to_string_lossy().into_owned())
            .collect();
        json!({"name": server.name, "instructions": server.instructions, "folders": folders})
    };
    catalog.servers.iter().map(describe).collect()
}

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
    // Results in plain text have lines such as `Author: Ana Ruiz`.
    let lines = crate::json::strings(&start)
        .into_iter()
        .flat_map(str::lines);
    for (label, value) in lines.filter_map(|line| line.split_once(':')) {
        people.add_named_in(&label.trim().to_lowercase(), &value.into());
    }
    let clean = redactor.clean_value("", &start, &mut people);
    let text = clean
        .as_str()
        .map_or_else(|| clean.to_string(), str::to_owned);
    let key = if step.failed() { "error" } else { "result" };
    shown[key] = if text.len() > LONGEST_RESULT {
        head(&text, LONGEST_RESULT).into()
    } else {
        clean
    };
    shown
}

/// The first items of each list. A text is kept longer than it is shown, so that no email address
/// or the like is cut in two before it is replaced.
fn start_of(value: &Value) -> Value {
    match value {
        Value::String(text) => head(text, 2 * LONGEST_RESULT).into(),
        Value::Array(items) => items.iter().take(MOST_ITEMS).map(start_of).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, item)| (key, start_of(item)))
            .collect(),
        other => other.clone(),
    }
}
