//! mcpchecker: a `Task` holds a prompt, and an `Eval` names sets of task files. Either may have
//! assertions.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::Value;

use super::expected::{Expected, ExpectedCall, ToolName};
use super::{Eval, items};
use crate::error::Mistake;
use crate::import::input::read_records;
use crate::import::setup::document::entries;
use crate::project::Order;
use crate::text::{brief, read_text};

pub fn is_own(record: &Value) -> bool {
    record["kind"] == "Task" && !body(record)["prompt"].is_null()
        || record["kind"] == "Eval" && record["config"].is_object()
}

/// The older format calls it `steps`.
fn body(task: &Value) -> &Value {
    task.get("spec").unwrap_or(&task["steps"])
}

pub fn read(
    records: &[&Value],
    path: &Path,
    warnings: &mut Vec<String>,
) -> Result<Vec<Eval>, Mistake> {
    let path = std::path::absolute(path).unwrap_or(path.into());
    let mut evals = Vec::new();
    for record in records {
        if record["kind"] == "Task" {
            evals.push(read_task(record, &path)?);
        } else {
            evals.extend(read_task_sets(
                items(&record["config"]["taskSets"]),
                &path,
                warnings,
            )?);
        }
    }
    Ok(evals)
}

/// A task that is in several sets gets the assertions of each.
fn read_task_sets(
    sets: &[Value],
    path: &Path,
    warnings: &mut Vec<String>,
) -> Result<Vec<Eval>, Mistake> {
    let mut tasks = IndexMap::new();
    for set in sets {
        let pattern = set["glob"]
            .as_str()
            .or(set["path"].as_str())
            .unwrap_or_default();
        // A set with a `source` is in another repository.
        let files = if set["source"].is_null() {
            files_matching(path, pattern)
        } else {
            Vec::new()
        };
        if files.is_empty() {
            warnings.push(format!(
                "no task file is at `{}`, so that set was left out",
                brief(pattern, 80)
            ));
        }
        for file in files {
            let records = read_records(&file)?;
            let Some((_, task)) = records.iter().find(|(_, record)| record["kind"] == "Task")
            else {
                continue;
            };
            let labels = &task["metadata"]["labels"];
            if entries(&set["labelSelector"]).all(|(label, value)| labels[label] == *value) {
                let eval = tasks.entry(file.clone()).or_insert(read_task(task, &file)?);
                add_assertions(&mut eval.expected, &set["assertions"]);
            }
        }
    }
    Ok(tasks.into_values().collect())
}

/// The files that a glob names, starting from the folder of `eval`.
fn files_matching(eval: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![eval.with_file_name("")];
    for part in Path::new(pattern).components() {
        let glob = globset::Glob::new(&part.as_os_str().to_string_lossy());
        found = match glob {
            Ok(glob) if glob.glob().contains(['*', '?', '[']) => {
                let matcher = glob.compile_matcher();
                let inside = found.iter().flat_map(std::fs::read_dir).flatten().flatten();
                inside
                    .filter(|entry| matcher.is_match(entry.file_name()))
                    .map(|entry| entry.path())
                    .collect()
            }
            _ => found.iter().map(|folder| folder.join(part)).collect(),
        };
    }
    found.retain(|path| path.is_file());
    found.sort();
    found
}

fn read_task(task: &Value, path: &Path) -> Result<Eval, Mistake> {
    let body = body(task);
    let question = match body["prompt"]["file"].as_str() {
        Some(file) => Some(read_prompt(path, file)?),
        None => body["prompt"]["inline"].as_str().map(str::to_owned),
    };
    let mut expected = Expected::default();
    add_assertions(&mut expected, &body["assertions"]);
    for phase in ["setup", "verify"] {
        if !body[phase].is_null() {
            expected.leave_out(phase);
        }
    }
    Ok(Eval {
        ask: Vec::from_iter(question),
        expected,
    })
}

/// Someone else's task must not get one of the user's private files into a draft.
fn read_prompt(task: &Path, file: &str) -> Result<String, Mistake> {
    let folder = task.with_file_name("");
    let path = folder.join(file);
    if let (Ok(folder), Ok(real)) = (folder.canonicalize(), path.canonicalize())
        && !real.starts_with(folder)
    {
        return Err(Mistake(format!(
            "the prompt {} is outside its task's folder; copy it there",
            brief(file, 80)
        )));
    }
    read_text(&path, 1)
}

fn add_assertions(expected: &mut Expected, assertions: &Value) {
    for (kind, value) in entries(assertions) {
        let tools: Vec<_> = items(value).iter().filter_map(tool_name).collect();
        let calls = tools.iter().cloned().map(ExpectedCall::to).collect();
        match kind.as_str() {
            _ if tools.is_empty() => expected.leave_out(kind),
            "toolsUsed" => expected.add_calls(calls),
            "toolsNotUsed" => expected.forbid(calls),
            "callOrder" => expected.add_sequence(calls, Order::Listed),
            "requireAny" => {
                expected.add_calls(vec![ExpectedCall {
                    tools,
                    args: serde_json::json!({}),
                }]);
            }
            _ => expected.leave_out(kind),
        }
    }
}

/// `None` for an entry about a resource or a prompt.
fn tool_name(entry: &Value) -> Option<ToolName> {
    if entry["type"].as_str().is_some_and(|kind| kind != "tool") {
        return None;
    }
    match entry["tool"].as_str().or(entry["name"].as_str()) {
        Some(name) => Some(ToolName::Exact(name.to_owned())),
        // With no pattern either, any tool will do.
        None => Some(ToolName::Regex(
            entry["toolPattern"].as_str().unwrap_or(".*").to_owned(),
        )),
    }
}
