//! Places in real servers' code, a real breach, and SARIF against its schema.

use serde_json::{Value, json};

use crate::support::{Model, Project, Say, case};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("scripts/real-suite sets {name}"))
}

fn memory_server(release: &str) -> Project {
    let project = Project::empty();
    let folder = format!("{}/memory-{release}/dist", variable("HOSTSIM_RELEASES"));
    let config = json!({"servers": {"memory": {
        "command": ["node", format!("{folder}/index.js")],
        "env": {"MEMORY_FILE_PATH": project.path("memory.jsonl")},
        "read_only": ["read_graph"],
        "source": folder,
    }}});
    let entity =
        json!({"type": "entity", "name": "Ada", "entityType": "person", "observations": []});
    project
        .write("hostsim.toml", toml::to_string(&config).unwrap())
        .write("memory.jsonl", entity.to_string())
        .write(
            "cases/c.toml",
            case("read_graph", "", "answer.contains = 'Ada'"),
        );
    project
}

/// The results of the last run, from a log that fits the schema.
fn sarif_results(project: &Project) -> Vec<Value> {
    let schema = std::fs::read_to_string(variable("HOSTSIM_SARIF_SCHEMA")).unwrap();
    // Its pattern for a language tag, which the log has no use for, holds a stray bracket.
    let schema: Value = serde_json::from_str(&schema.replace("{2}]?$", "{2}$")).unwrap();
    let validator = jsonschema::options()
        .should_validate_formats(true)
        .build(&schema)
        .unwrap();
    let mut log = project.run("report --format sarif").exits(0).json();
    let faults: Vec<_> = validator
        .iter_errors(&log)
        .map(|fault| fault.to_string())
        .collect();
    assert_eq!(faults, [""; 0]);
    let results = log["runs"][0]["results"].as_array().unwrap().clone();
    log["runs"][0]["results"][0]["level"] = "no such level".into();
    assert!(!validator.is_valid(&log));
    results
}

fn line_of(file: &str, line: &Value) -> String {
    let code = std::fs::read_to_string(file).unwrap();
    code.lines()
        .nth(line.as_u64().unwrap() as usize - 1)
        .unwrap()
        .to_owned()
}

#[test]
#[ignore = "second suite"]
fn a_result_that_breaks_its_output_schema_fails_the_build_at_its_tool() {
    let project = memory_server("2025.11.25");
    project
        .run("blame --fail-on server")
        .exits(1)
        .says("✓")
        .says("breaks the protocol");
    let place = &sarif_results(&project)[0]["locations"][0]["physicalLocation"];
    let file = place["artifactLocation"]["uri"]
        .as_str()
        .unwrap()
        .strip_prefix("file://")
        .unwrap();
    assert!(
        line_of(file, &place["region"]["startLine"]).contains("Read the entire knowledge graph")
    );
}

#[test]
#[ignore = "second suite"]
fn a_sentence_is_found_in_a_published_server() {
    let sentence = "Only works within allowed directories.";
    let model = Model::new(move |ask| {
        let tool = ask
            .tool("get_file_info")
            .map(Value::to_string)
            .unwrap_or_default();
        if tool.contains(sentence) {
            Say::text("I may not.")
        } else {
            ask.relay("get_file_info", json!({"path": "."}))
        }
    });
    let folder = format!(
        "{}/filesystem-2025.12.18/dist",
        variable("HOSTSIM_RELEASES")
    );
    let command = json!(["node", format!("{folder}/index.js"), "."]);
    let project = Project::empty();
    project
        .write(
            "hostsim.toml",
            format!("[servers.files]\ncommand = {command}\nsource = '{folder}'"),
        )
        .write("cases/c.toml", case("get_file_info", "", ""));
    let project = project.model("m", &model);

    // Most of this server's tools end in that sentence.
    let source = &project.blame("")["blame"]["causes"][0]["parts"][0]["source"];
    let line = line_of(source["file"].as_str().unwrap(), &source["line"]);
    assert!(
        line.contains(sentence) && line.contains("without reading the actual content"),
        "{line}"
    );
    assert_eq!(sarif_results(&project).len(), 1);
}

#[test]
#[ignore = "second suite"]
fn every_kind_of_verdict_fits_the_sarif_schema() {
    let project = Project::desk();
    project.run("run").exits(1);
    assert!(!sarif_results(&project).is_empty());
    project.run("blame --since 1").exits(0);
    assert!(sarif_results(&project).len() > 3);
}
