//! The official conformance suite's client scenarios, acted out by a scripted model through hostsim.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Ask, Model, Project, Say, eventually};

const LEGACY: &str = "2025-11-25";
const MODERN: &str = "2026-07-28";
const SCENARIOS: [(&str, &[&str]); 11] = [
    ("initialize", &[LEGACY]),
    ("elicitation-sep1034-client-defaults", &[LEGACY]),
    ("sse-retry", &[LEGACY]),
    ("tools_call", &[LEGACY, MODERN]),
    ("json-schema-2020-12-preservation", &[LEGACY, MODERN]),
    ("request-metadata", &[MODERN]),
    ("sep-2322-client-request-state", &[MODERN]),
    ("http-standard-headers", &[MODERN]),
    ("http-custom-headers", &[MODERN]),
    ("http-invalid-tool-headers", &[MODERN]),
    ("json-schema-ref-no-deref", &[MODERN]),
];

/// The suite starts a command for each scenario. This one hands the scenario over to the test.
const CLIENT: &str = r#"printf '%s\n%s' "$1" "$MCP_CONFORMANCE_CONTEXT" >part; mv part scenario
for _ in $(seq 250); do [ -f finished ] && exit "$(cat finished)"; sleep 0.1; done"#;

/// The calls that the scenario lists, or else one to each tool.
fn calls(ask: &Ask, context: &Value) -> Vec<(String, Value)> {
    let name = |of: &Value| of["name"].as_str().unwrap().to_owned();
    if let Some(listed) = context["toolCalls"].as_array() {
        return listed.iter().map(|call| (name(call), call["arguments"].clone())).collect();
    }
    let richest = ask
        .tools
        .iter()
        .map(|tool| &tool["parameters"])
        .max_by_key(|schema| schema.to_string().len());
    let value = |parameter: &str, schema: &Value| match schema["type"].as_str() {
        _ if parameter == "schema" => json!(richest),
        Some("number" | "integer") => json!(2),
        _ => json!("x"),
    };
    let args = |tool: &Value| {
        let properties = tool["parameters"]["properties"].as_object().into_iter().flatten();
        Value::Object(
            properties
                .map(|(parameter, schema)| (parameter.clone(), value(parameter, schema)))
                .collect(),
        )
    };
    ask.tools.iter().map(|tool| (name(tool), args(tool))).collect()
}

fn passes(scenario: &str, version: &str) -> bool {
    let project = Project::empty();
    project.write("client.sh", CLIENT).write("cases/c.toml", "[[case]]\nid = 'c'\nask = 'Go.'");
    let suite = Command::new("conformance")
        .args([
            "client",
            "--command",
            "sh client.sh",
            "--scenario",
            scenario,
            "--spec-version",
            version,
        ])
        .current_dir(project.path(""))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually(|| project.path("scenario").exists());
    let handed = project.read("scenario");
    let (url, context) = handed.split_once('\n').unwrap();
    let context: Value = serde_json::from_str(context).unwrap_or_default();
    let model = Model::new(move |ask| {
        if ask.results.is_empty() { Say::Calls(calls(ask, &context)) } else { Say::text("Done.") }
    });
    let era = if version == LEGACY { "legacy" } else { "modern" };
    project.write(
        "hostsim.toml",
        format!(
            "[servers.s]\nurl = '{url}'\nera = '{era}'\nsandbox = true\nreset = []\ntimeout_s = 5"
        ),
    );
    let project = project.model("m", &model);
    let ran = project.run("run --trials 1");
    project.write("part", ran.code.to_string());
    std::fs::rename(project.path("part"), project.path("finished")).unwrap();
    let report = suite.wait_with_output().unwrap();
    if !report.status.success() {
        let [out, err] = [report.stdout, report.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        println!("{scenario} on {version}:\n{}\n{out}\n{err}", ran.stderr);
    }
    report.status.success()
}

#[test]
#[ignore = "second suite"]
fn every_client_scenario_but_auth_passes() {
    let runs: Vec<_> = SCENARIOS
        .iter()
        .flat_map(|(scenario, versions)| versions.iter().map(move |version| (*scenario, *version)))
        .collect();
    let failed: Vec<_> =
        runs.iter().filter(|(scenario, version)| !passes(scenario, version)).collect();
    println!("conformance: {} of {} runs pass", runs.len() - failed.len(), runs.len());
    assert!(failed.is_empty(), "{failed:?}");
}
