//! Faulty releases of the official servers. Each must end in words that lead to its fix.

use serde_json::json;

use crate::support::{Model, Project, Say};

const FILE_CASES: &str = r#"
[[case]]
id = "read"
ask = "What does data/note.txt say?"
calls = [{ tool = "read_text_file", args = { path = "data/note.txt" } }]
answer.contains = "Hello"

[[case]]
id = "tree"
ask = "What is in data?"
calls = [{ tool = "directory_tree", args = { path = "data" } }]
answer.contains = "note.txt"
"#;

/// A project on the release `good`, with a stored run 1, and which has since moved to `faulty`.
fn regressed(project: Project, server: &str, [good, faulty]: [&str; 2]) -> Project {
    let folder = std::env::var("HOSTSIM_RELEASES").unwrap();
    let command = json!([
        "node",
        format!("{folder}/{server}-{good}/dist/index.js"),
        "data"
    ]);
    project
        .append(
            "hostsim.toml",
            &format!("[servers.real]\ncommand = {command}\nread_only = ['*']"),
        )
        .write("data/note.txt", "Hello.");
    project
        .run("run")
        .says("✓")
        .never_says("breaks the protocol");
    project.replace("hostsim.toml", good, faulty);
    project
}

fn filesystem(releases: [&str; 2]) -> Project {
    let project = Project::empty();
    project
        .write("hostsim.toml", "defaults.trials = 1")
        .write("cases/c.toml", FILE_CASES);
    regressed(project, "filesystem", releases)
}

#[test]
#[ignore = "second suite"]
fn input_schemas_that_come_out_empty() {
    let project = filesystem(["2025.11.25", "2025.8.21"]);
    let cause = "zod-to-json-schema writes this when it is given a zod 4 schema";
    project.run("inspect --fail-on error").exits(1).says(cause);
    project.run("blame").exits(0).says(cause);
    project
        .run("blame --host preset:opencode --fail-on server")
        .exits(1)
        .says(cause);
    project.run("blame --since 1").exits(0).says(cause);
    let compared = project.run("compare --against 1").exits(1).says(cause);
    assert!(
        compared
            .says("parameter gone read_file.path")
            .stdout
            .lines()
            .count()
            < 40
    );
}

#[test]
#[ignore = "second suite"]
fn a_tool_that_breaks_its_own_output_schema() {
    let project = filesystem(["2025.12.18", "2025.11.25"]);
    let cause = "expected string, received array at content";
    project.run("inspect --fail-on warning").exits(0);
    project
        .run("blame --fail-on server")
        .exits(1)
        .says("neither (server)")
        .says(cause);
    project
        .run("compare --against 1")
        .exits(1)
        .says("Worse: tree on reference")
        .says(cause);
    project
        .run("blame --since 1 --fail-on server")
        .exits(1)
        .says(cause);
}

#[test]
#[ignore = "second suite"]
fn a_description_that_names_a_parameter_which_the_schema_lacks() {
    // It spells the parameter as the description's last instruction does.
    let model = Model::new(|ask| {
        let stale = ask.raw.contains("set next_thought_needed");
        let name = if stale {
            "next_thought_needed"
        } else {
            "nextThoughtNeeded"
        };
        let args = json!({"thought": "Hm", name: false, "thoughtNumber": 1, "totalThoughts": 1});
        if ask.results.is_empty() {
            ask.call("sequentialthinking", args)
        } else {
            Say::text("Done.")
        }
    });
    let project = Project::empty();
    let case = crate::support::case("sequentialthinking", "nextThoughtNeeded = false", "");
    project
        .write("hostsim.toml", "")
        .write("cases/c.toml", case);
    let project = regressed(
        project.model("m", &model),
        "thinking",
        ["2025.12.18", "2025.11.25"],
    );
    let sentence = "Only set next_thought_needed to false";
    project
        .run("inspect --fail-on warning")
        .exits(1)
        .says("`next_thought_needed` for `nextThoughtNeeded`");
    project
        .run("compare --against 1")
        .exits(1)
        .says("without nextThoughtNeeded")
        .says(sentence);
    for blame in ["blame", "blame --since 1"] {
        project
            .run(blame)
            .exits(0)
            .says("tool-definition, confirmed")
            .says(sentence);
    }
}

/// The command line of a release that is installed under this name.
fn release(name: &str, script: &str) -> String {
    format!(
        "node {}/{name}/{script}",
        std::env::var("HOSTSIM_RELEASES").unwrap()
    )
}

/// An empty project, with a graph for the memory server.
fn with_graph() -> Project {
    let entity =
        |name| json!({"type": "entity", "name": name, "entityType": "x", "observations": []});
    let relation =
        json!({"type": "relation", "from": "Alice", "to": "Acme_Corp", "relationType": "works_at"});
    let project = Project::empty();
    project.write(
        "graph.jsonl",
        format!("{}\n{}\n{relation}", entity("Alice"), entity("Acme_Corp")),
    );
    project
}

#[test]
#[ignore = "second suite"]
fn a_probe_finds_a_result_that_breaks_its_schema_with_no_case() {
    let project = with_graph();
    let probe = |version: &str| {
        let graph = project.path("graph.jsonl");
        project.run(&format!(
            "inspect --probe --read-only read_graph --fail-on error --env MEMORY_FILE_PATH={} -- {}",
            graph.display(),
            release(&format!("memory-{version}"), "dist/index.js")
        ))
    };
    probe("2025.11.25")
        .exits(1)
        .says("read_graph (it returns `type` in entities/0, which the schema forbids)");
    probe("2026.1.26").exits(0).never_says("clients refuse");
}

#[test]
#[ignore = "second suite"]
fn a_probe_finds_numbers_that_are_refused_as_strings() {
    let probe = |version: &str| {
        let command = release(&format!("thinking-{version}"), "dist/index.js");
        Project::empty()
            .run(&format!("inspect --probe --read-only * -- {command}"))
            .exits(0)
    };
    probe("2025.12.18").says("refused when it comes as a string");
    probe("2026.7.4").never_says("refused when it comes as a string");
}

#[test]
#[ignore = "second suite"]
fn reads_that_lack_their_annotation() {
    let inspect = |version: &str| {
        let command = release(&format!("memory-{version}"), "dist/index.js");
        Project::empty()
            .run(&format!("inspect -- {command}"))
            .exits(0)
    };
    inspect("2026.1.26")
        .says("`readOnlyHint: true`. tools read_graph, search_nodes and open_nodes");
    inspect("2026.7.4").never_says("readOnlyHint");
}

/// The server is only listed, so it contacts nobody.
#[test]
#[ignore = "second suite"]
fn a_parameter_that_is_described_as_objects_and_typed_as_strings() {
    let inspect = |version: &str| {
        let command = release(&format!("notion-{version}"), "bin/cli.mjs");
        Project::empty()
            .run(&format!("inspect --host reference -- {command}"))
            .exits(0)
    };
    inspect("2.2.1").says("breaks the schema. tools API-post-page (children)");
    inspect("2.4.0").never_says("typed as strings");
}

#[test]
#[ignore = "second suite"]
fn a_search_that_leaves_out_a_relation() {
    let project = with_graph();
    let command = release("memory-2026.7.4", "dist/index.js");
    let server = format!(
        "[servers.memory]\ncommand = {}\nenv.MEMORY_FILE_PATH = {}\nread_only = ['search_nodes']",
        json!(command.split(' ').collect::<Vec<_>>()),
        json!(project.path("graph.jsonl"))
    );
    let case = crate::support::case(
        "search_nodes",
        "query = 'Alice'",
        "answer.contains = 'Acme_Corp'",
    );
    project
        .write("hostsim.toml", server)
        .write("cases/c.toml", case)
        .run("run")
        .exits(0);
    project.replace("hostsim.toml", "2026.7.4", "2026.1.26");
    project
        .run("compare --against 1")
        .exits(1)
        .says("needs \"Acme_Corp\", and no result holds it");
    project.run("run").exits(1);
    project.replace("hostsim.toml", "2026.1.26", "2026.7.4");
    project
        .run("compare --against last")
        .exits(0)
        .says("1 cell got better");
}

/// A project on a release of the memory server, whose case reads the graph.
fn reading_the_graph(version: &str) -> Project {
    let project = with_graph();
    let command = release(&format!("memory-{version}"), "dist/index.js");
    let server = format!(
        "[servers.memory]\ncommand = {}\nenv.MEMORY_FILE_PATH = {}\nread_only = ['read_graph']",
        json!(command.split(' ').collect::<Vec<_>>()),
        json!(project.path("graph.jsonl"))
    );
    let case = crate::support::case("read_graph", "", "answer.contains = 'Acme_Corp'");
    project
        .write("hostsim.toml", server)
        .write("cases/c.toml", case);
    project
}

#[test]
#[ignore = "second suite"]
fn a_refused_result_is_told_in_the_servers_terms() {
    let blame = "blame --host preset:opencode --fail-on server";
    let ran = reading_the_graph("2025.11.25").run(blame).exits(1);
    ran.says("read_graph returns `type`, which its `outputSchema` forbids")
        .never_says("Fixes");
    reading_the_graph("2026.1.26").run(blame).exits(0);
}

#[test]
#[ignore = "second suite"]
fn a_gate_that_stops_a_read_is_fixed_by_the_annotation() {
    let gate = "approval.rules = [{ when = 'not annotations.readOnlyHint', action = 'deny' }]";
    let ran = reading_the_graph("2026.1.26").host("h", gate).run("blame");
    ran.says("annotate read_graph with readOnlyHint = true")
        .never_says("remove the approval rule");
    reading_the_graph("2026.7.4")
        .host("h", gate)
        .run("run")
        .exits(0);
}

#[test]
#[ignore = "second suite"]
fn numbers_that_a_model_sends_as_strings_are_to_be_read_leniently() {
    let args = json!({
        "thought": "First.", "thoughtNumber": "1", "totalThoughts": "1", "nextThoughtNeeded": "false",
    });
    let model = Model::relaying("sequentialthinking", args);
    let project = |version: &str| {
        let command = release(&format!("thinking-{version}"), "dist/index.js");
        let command = json!(command.split(' ').collect::<Vec<_>>());
        let project = Project::empty();
        project
            .write(
                "hostsim.toml",
                format!("[servers.real]\ncommand = {command}\nread_only = ['*']"),
            )
            .write(
                "cases/c.toml",
                crate::support::case("sequentialthinking", "", ""),
            );
        project.model("m", &model)
    };
    let ran = project("2025.12.18")
        .run("blame")
        .says("tool-definition (arguments), confirmed");
    ran.says("make sequentialthinking accept thoughtNumber, totalThoughts and nextThoughtNeeded as a string too");
}
