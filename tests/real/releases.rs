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
    let command = json!(["node", format!("{folder}/{server}-{good}/dist/index.js"), "data"]);
    project
        .append("hostsim.toml", &format!("[servers.real]\ncommand = {command}\nread_only = ['*']"))
        .write("data/note.txt", "Hello.");
    project.run("run").says("✓").never_says("breaks the protocol");
    project.replace("hostsim.toml", good, faulty);
    project
}

fn filesystem(releases: [&str; 2]) -> Project {
    let project = Project::empty();
    project.write("hostsim.toml", "defaults.trials = 1").write("cases/c.toml", FILE_CASES);
    regressed(project, "filesystem", releases)
}

#[test]
#[ignore = "second suite"]
fn input_schemas_that_come_out_empty() {
    let project = filesystem(["2025.11.25", "2025.8.21"]);
    let cause = "zod-to-json-schema writes this when it is given a zod 4 schema";
    project.run("inspect --fail-on error").exits(1).says(cause);
    project.run("blame").exits(0).says(cause);
    project.run("blame --host preset:opencode --fail-on server").exits(1).says(cause);
    project.run("blame --since 1").exits(0).says(cause);
    let compared = project.run("compare --against 1").exits(1).says(cause);
    assert!(compared.says("parameter gone read_file.path").stdout.lines().count() < 40);
}

#[test]
#[ignore = "second suite"]
fn a_tool_that_breaks_its_own_output_schema() {
    let project = filesystem(["2025.12.18", "2025.11.25"]);
    let cause = "expected string, received array at content";
    project.run("inspect --fail-on warning").exits(0);
    project.run("blame --fail-on server").exits(1).says("neither (server)").says(cause);
    project.run("compare --against 1").exits(1).says("Worse: tree on reference").says(cause);
    project.run("blame --since 1 --fail-on server").exits(1).says(cause);
}

#[test]
#[ignore = "second suite"]
fn a_description_that_names_a_parameter_which_the_schema_lacks() {
    // It spells the parameter as the description's last instruction does.
    let model = Model::new(|ask| {
        let stale = ask.raw.contains("set next_thought_needed");
        let name = if stale { "next_thought_needed" } else { "nextThoughtNeeded" };
        let args = json!({"thought": "Hm", name: false, "thoughtNumber": 1, "totalThoughts": 1});
        if ask.results.is_empty() {
            ask.call("sequentialthinking", args)
        } else {
            Say::text("Done.")
        }
    });
    let project = Project::empty();
    let case = crate::support::case("sequentialthinking", "nextThoughtNeeded = false", "");
    project.write("hostsim.toml", "").write("cases/c.toml", case);
    let project = regressed(project.model("m", &model), "thinking", ["2025.12.18", "2025.11.25"]);
    let sentence = "Only set next_thought_needed to false";
    project
        .run("inspect --fail-on warning")
        .exits(1)
        .says("`next_thought_needed` for `nextThoughtNeeded`");
    project.run("compare --against 1").exits(1).says("without nextThoughtNeeded").says(sentence);
    for blame in ["blame", "blame --since 1"] {
        project.run(blame).exits(0).says("tool-definition (confirmed)").says(sentence);
    }
}
