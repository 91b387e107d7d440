//! MCPJam's suites: cases whose `steps` are prompts and assertions. Its older files are flat
//! records, which are read as a table.

use serde_json::{Value, json};

use super::expected::{Expected, ExpectedCall, ToolName};
use super::{Eval, items};

pub fn is_own(record: &Value) -> bool {
    let mut steps = cases(record).iter().flat_map(|case| items(&case["steps"]));
    steps.any(|step| step["kind"] == "prompt")
}

/// Those of a suite, or else the record itself.
fn cases(record: &Value) -> &[Value] {
    record
        .get("cases")
        .or(record.get("tests"))
        .map_or(std::slice::from_ref(record), items)
}

pub fn read(records: &[&Value]) -> Vec<Eval> {
    records
        .iter()
        .flat_map(|record| cases(record))
        .map(read_case)
        .collect()
}

fn read_case(case: &Value) -> Eval {
    let mut ask = Vec::new();
    let mut expected = Expected::default();
    if case["isNegativeTest"] == true {
        expected.calls = Some(Vec::new());
    }
    for step in items(&case["steps"]) {
        match step["kind"].as_str().unwrap_or("a step") {
            "prompt" => ask.extend(step["prompt"].as_str().map(str::to_owned)),
            "assert" => add_assertion(&mut expected, &step["assertion"]),
            other => expected.leave_out(other),
        }
    }
    for assertion in items(&case["assertions"]) {
        add_assertion(&mut expected, assertion);
    }
    if case["expectedOutput"].is_string() {
        expected.leave_out("expectedOutput");
    }
    Eval { ask, expected }
}

fn add_assertion(expected: &mut Expected, assertion: &Value) {
    let kind = assertion["type"].as_str().unwrap_or("an assertion");
    let tool = assertion["toolName"]
        .as_str()
        .map(|name| ToolName::Exact(name.to_owned()));
    match (kind, tool, assertion["needle"].as_str()) {
        ("toolCalledWith" | "toolCalledAtLeastOnce", Some(tool), _) => {
            let matcher = &assertion["args"];
            let is_checked = matcher["args"].is_object() && matcher["argumentMatching"] != "ignore";
            let args = if is_checked {
                matcher["args"].clone()
            } else {
                json!({})
            };
            expected.add_calls(vec![ExpectedCall {
                tools: vec![tool],
                args,
            }]);
        }
        ("toolNeverCalled", Some(tool), _) => expected.never.push(tool),
        ("responseContains", _, Some(fact)) => expected.facts.push(fact.to_owned()),
        _ => expected.leave_out(kind),
    }
}
