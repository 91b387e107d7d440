//! promptfoo: tests with `vars` that fill in a prompt, and assertions under `assert`.

use regex::{Captures, regex};
use serde_json::Value;

use super::expected::{Expected, calls_in};
use super::{Eval, items, one_or_many};
use crate::error::Mistake;
use crate::import::table::columns::{Role, is_named, role};
use crate::import::words::{any_in, label_words};
use crate::json::Object;
use crate::project::Order;
use crate::text::{brief, some_of};

const QUESTION_NAMES: &str = "question query prompt input message task request inquiry ask";

/// A config, or a test from a file that holds only tests.
pub fn is_own(record: &Value) -> bool {
    let is_test = |test: &Value| test["assert"].is_array() && test["vars"].is_object();
    let has_setup = ["prompts", "providers", "targets"]
        .iter()
        .any(|key| record.get(key).is_some());
    is_test(record)
        || items(&record["tests"]).iter().any(is_test)
        || has_setup && record.get("tests").is_some()
}

/// `column` is the user's name for the variable that holds the questions.
pub fn read(
    records: &[&Value],
    column: Option<&str>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Eval>, Mistake> {
    let mut evals = Vec::new();
    let mut other_files = Vec::new();
    for &record in records {
        for test in one_or_many(record.get("tests").unwrap_or(record)) {
            match test.as_str().or(test["path"].as_str()) {
                Some(file) => other_files.push(brief(file.trim_start_matches("file://"), 80)),
                None => evals.extend(read_test(test, record, column)?),
            }
        }
    }
    if !other_files.is_empty() {
        let files = some_of(&other_files, 4);
        if evals.is_empty() {
            return Err(format!("its tests are in {files}; import that").into());
        }
        warnings.push(format!("further tests are in {files}; import that too"));
    }
    Ok(evals)
}

/// A variable that holds a list gives a test for each item.
fn read_test(test: &Value, config: &Value, column: Option<&str>) -> Result<Vec<Eval>, Mistake> {
    let defaults = &config["defaultTest"];
    let mut vars = Object::new();
    for given in [&defaults["vars"], &test["vars"]] {
        vars.extend(given.as_object().cloned().unwrap_or_default());
    }
    let mut expected = Expected::default();
    for assertion in items(&defaults["assert"])
        .iter()
        .chain(items(&test["assert"]))
    {
        add_assertion(&mut expected, &filled(assertion, &vars));
    }
    // Tests that check the calls in a script of their own keep them in a variable.
    for (name, value) in &vars {
        if role(name) == Some(Role::ExpectedTools) {
            match calls_in(value) {
                Some(calls) => expected.add_calls(calls),
                None => expected.leave_out(name),
            }
        }
    }
    let questions = questions(&vars, &config["prompts"], column)?;
    let mut evals = Vec::new();
    for question in one_or_many(&questions) {
        let text = question
            .as_str()
            .filter(|text| !text.starts_with("file://"));
        evals.push(Eval {
            ask: Vec::from_iter(text.map(str::to_owned)),
            expected: expected.clone(),
        });
    }
    if evals.is_empty() {
        evals.push(Eval {
            ask: Vec::new(),
            expected,
        });
    }
    Ok(evals)
}

/// A variable with a question's name, or else the only prompt, or else the only variable.
fn questions(vars: &Object, prompts: &Value, column: Option<&str>) -> Result<Value, Mistake> {
    if let Some(column) = column {
        let named = vars
            .iter()
            .find(|(name, _)| is_named(name, column.trim_start_matches("vars.")));
        return Ok(named.map(|(_, value)| value.clone()).unwrap_or_default());
    }
    let candidates: Vec<_> = vars.keys().filter(|name| role(name).is_none()).collect();
    let is_question = |name: &&&String| {
        let words = label_words(name);
        any_in(&words, QUESTION_NAMES) && !any_in(&words, "system id expected")
    };
    if let [name] = candidates
        .iter()
        .filter(is_question)
        .collect::<Vec<_>>()
        .as_slice()
    {
        return Ok(vars[name.as_str()].clone());
    }
    if let [prompt @ Value::String(text)] = one_or_many(prompts)
        && !text.starts_with("file://")
        && !text.trim_start().starts_with('[')
    {
        return Ok(filled(prompt, vars));
    }
    match candidates.as_slice() {
        [] => Ok(Value::Null),
        [name] => Ok(vars[name.as_str()].clone()),
        several => Err(Mistake(format!(
            "which variable holds the questions? Name one of {} with --column",
            some_of(several, 12)
        ))),
    }
}

/// The value with each `{{ name }}` filled in. A text that is one whole variable takes its type.
fn filled(value: &Value, vars: &Object) -> Value {
    match value {
        Value::String(text) => {
            let placeholder = regex!(r"\{\{\s*(\w+)\s*\}\}");
            let whole = placeholder
                .captures(text)
                .filter(|found| found[0].len() == text.len());
            if let Some(value) = whole.and_then(|found| vars.get(&found[1])) {
                return value.clone();
            }
            let fill = |found: &Captures| vars.get(&found[1]).map_or(found[0].to_owned(), as_text);
            placeholder.replace_all(text, fill).into()
        }
        Value::Array(items) => items.iter().map(|item| filled(item, vars)).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, item)| (key, filled(item, vars)))
            .collect(),
        other => other.clone(),
    }
}

fn as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// A cell of a CSV file's `__expected` column: `TYPE:VALUE`, or `TYPE(THRESHOLD):VALUE`.
pub fn add_cell(expected: &mut Expected, cell: &str) {
    let form = regex!(r"(?s)^((?:not-)?(?:trajectory:)?[a-z][a-z\d-]*)(?:\([\d.]+\))?:(.*)$");
    let Some(found) = form.captures(cell) else {
        return expected.leave_out("equals");
    };
    let text = found[2].trim();
    let value = if found[1].ends_with("-all") {
        text.split(',').map(str::trim).collect()
    } else {
        Value::from(text)
    };
    add_assertion(
        expected,
        &serde_json::json!({"type": found[1], "value": value}),
    );
}

fn add_assertion(expected: &mut Expected, assertion: &Value) {
    let kind = assertion["type"].as_str().unwrap_or("a shared assertion");
    let value = &assertion["value"];
    // A count of zero turns "used" into "not used".
    let is_forbidden = kind.starts_with("not-") || value["max"] == 0;
    match (kind, calls_in(value.get("steps").unwrap_or(value))) {
        ("trajectory:tool-used" | "not-trajectory:tool-used", Some(calls)) if is_forbidden => {
            expected.forbid(calls);
        }
        ("trajectory:tool-used" | "trajectory:tool-args-match" | "tool-call-f1", Some(calls)) => {
            expected.add_calls(calls);
        }
        ("trajectory:tool-sequence", Some(calls)) => {
            let order = if value["mode"] == "exact" {
                Order::Exact
            } else {
                Order::Listed
            };
            expected.add_sequence(calls, order);
        }
        ("contains" | "icontains" | "contains-all" | "icontains-all", _) => {
            expected
                .facts
                .extend(one_or_many(value).iter().map(as_text));
        }
        ("assert-set", _) if assertion["threshold"].is_null() => {
            for inner in items(&assertion["assert"]) {
                add_assertion(expected, inner);
            }
        }
        _ => expected.leave_out(kind),
    }
}
