//! `hostsim import` on eval files, whose expected tools are kept.

use serde_json::{Value, json};

use super::{accept, parsed, project};
use crate::support::Project;

/// Each draft, less the keys that only identify it.
fn cases(project: &Project, file: &str) -> Vec<Value> {
    let mut cases = parsed(project, file)["case"].as_array().unwrap().clone();
    for case in &mut cases {
        case.as_object_mut()
            .unwrap()
            .retain(|key, _| !["id", "draft", "imported"].contains(&&**key));
    }
    cases
}

#[test]
fn csv_json_and_yaml_give_the_same_cases_which_run() {
    let track = json!({"tool": "track_shipment", "args": {"id": "PED-2026-004801"}});
    let refund = json!([{"tool": "customer_orders"}, {"tool": "refund_order"}]);
    let expected = [
        json!({"ask": "Where is order PED-2026-004801?", "calls": [track], "never": ["refund_order"]}),
        json!({"ask": "Refund the last order of Acme", "calls": refund}),
        json!({"ask": "What can you do?", "calls": []}),
    ];
    for (name, text) in [
        ("t.csv", include_str!("../files/evals/flat.csv")),
        ("t.json", include_str!("../files/evals/flat.json")),
        ("t.yaml", include_str!("../files/evals/flat.yaml")),
    ] {
        let project = project();
        let ran = project
            .write(name, text)
            .run(&format!("import {name}"))
            .exits(0);
        ran.says("expected tools for 3 drafts")
            .never_says("warning");
        assert_eq!(cases(&project, "cases/t.toml"), expected, "{name}");
        accept(&project, "cases/t.toml");
        project.run("run --case where-* --case what-*").exits(0);
    }
}

#[test]
fn promptfoos_assertions_are_kept_or_named() {
    let project = project();
    project.write("t.yaml", include_str!("../files/evals/promptfoo.yaml"));
    let ran = project.run("import t.yaml").exits(0);
    insta::assert_snapshot!([ran.stderr, ran.stdout, project.read("cases/t.toml")].join("---\n"));
}

#[test]
fn an_mcpjam_suite_keeps_its_turns_and_assertions() {
    let called =
        json!({"type": "toolCalledWith", "toolName": "get_order", "args": {"args": {"id": "A-1"}}});
    let steps = json!([
        {"kind": "prompt", "prompt": "Hello"},
        {"kind": "prompt", "prompt": "Show A-1"},
        {"kind": "assert", "assertion": called},
        {"kind": "assert", "assertion": {"type": "responseContains", "needle": "shipped"}},
    ]);
    let project = project();
    project
        .write("t.json", json!({"cases": [{"steps": steps}]}).to_string())
        .run("import t.json")
        .exits(0);
    let calls = json!([{"tool": "get_order", "args": {"id": "A-1"}}]);
    let case =
        json!({"ask": ["Hello", "Show A-1"], "calls": calls, "answer": {"contains": ["shipped"]}});
    assert_eq!(cases(&project, "cases/t.toml"), [case]);
}

#[test]
fn an_mcpchecker_eval_gives_its_assertions_to_its_tasks() {
    let project = project();
    project.write(
        "evals/t.yaml",
        "kind: Eval\nconfig:\n  taskSets:\n    - glob: tasks/*/task.yaml\n      assertions:\n        \
         toolsUsed: [{ server: orders, toolPattern: '^(get|list)_order' }]\n        \
         toolsNotUsed: [{ tool: refund_order }]\n",
    );
    let task = |file: &str| format!("kind: Task\nspec:\n  prompt: {{ file: {file} }}\n");
    project
        .write("evals/tasks/a/task.yaml", task("ask.md"))
        .write("evals/tasks/a/ask.md", "Is it late?\n");
    project
        .run("import evals/t.yaml")
        .exits(0)
        .never_says("warning");
    let calls = json!([{"tool": ["list_orders", "get_order"]}]);
    let case = json!({"ask": "Is it late?", "calls": calls, "never": ["refund_order"]});
    assert_eq!(cases(&project, "cases/t.toml"), [case]);

    project.write("evals/tasks/a/task.yaml", task("../../../hostsim.toml"));
    project
        .run("import evals/t.yaml")
        .exits(2)
        .says("outside its task's folder");
}

#[test]
fn a_column_that_is_not_read_is_named_and_can_be_chosen() {
    let project = project();
    project.write(
        "t.jsonl",
        r#"{"question": "Is it late?", "expected": ["get_order", "track_shipment"]}"#,
    );
    project
        .run("import t.jsonl")
        .exits(0)
        .says("nothing of `expected`")
        .says("--expected");
    std::fs::remove_file(project.path("cases/t.toml")).unwrap();
    project
        .run("import t.jsonl --expected expected")
        .exits(0)
        .never_says("warning");
    let calls = json!([{"tool": "get_order"}, {"tool": "track_shipment"}]);
    assert_eq!(
        cases(&project, "cases/t.toml"),
        [json!({"ask": "Is it late?", "calls": calls, "order": "any"})]
    );
}

#[test]
fn the_ids_of_an_eval_with_no_questions_are_not_taken_for_them() {
    let project = project();
    project.write(
        "t.csv",
        "id,expected_tools\n1,get_order\n2,track_shipment\n",
    );
    project
        .run("import t.csv")
        .exits(2)
        .says("which column holds the questions?");
}

#[test]
fn broken_yaml_is_refused_at_its_line_without_being_quoted() {
    let project = project();
    project.write("t.yaml", "tests:\n  - key: hunter22\n   vars: [\n");
    project
        .run("import t.yaml")
        .exits(2)
        .says("t.yaml")
        .says("line 3")
        .never_says("hunter22");
}
