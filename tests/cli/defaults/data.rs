//! Where a server's data may go.

use serde_json::json;

use crate::support::{Model, Project, Say, Server, case, error, text};

#[test]
fn a_model_that_nobody_chose_is_sent_nothing() {
    let server = Server::default().fixed("lookup", text("SH-3"));
    let other = Model::relaying("lookup", json!({}));
    let project = Project::of(&server, &case("lookup", "", ""))
        .model("weak", &Model::new(|_| Say::text("No idea.")))
        .model_with("other", &other, "api = 'openai-chat'");
    for command in ["blame", "suggest", "gates"] {
        project.run(command);
    }
    let project = project.host("named", "model = 'other'");
    project.run("blame --model weak");
    assert_eq!(other.requests(), 0);

    project.append("hostsim.toml", "second_opinion = true");
    assert_eq!(project.verdict("--model weak"), "host model:weak");
}

#[test]
fn a_baseline_holds_nothing_that_a_tool_returned_and_still_serves() {
    let server = Server::default()
        .fixed("lookup", text("Dummy Alpha"))
        .fixed("consent", error("no consent from Dummy Beta"));
    let cases = case("lookup", "", "") + &case("consent", "", "");
    let project = Project::of(&server, &cases).host("h", "");
    project.run("blame").says("Dummy Beta");
    project.run("gates");
    let baseline = project
        .run("runs export --baseline")
        .exits(0)
        .never_says("Dummy")
        .stdout;
    project
        .write("main.jsonl", baseline)
        .run("report main.jsonl")
        .exits(0);

    let project = project.patch("p", "tools.lookup.description = 'New.'");
    project
        .run("compare --against main.jsonl --patch p")
        .exits(0)
        .says("No measurable difference");
    let project = project.host("h", "tools.exclude = ['lookup']");
    project
        .run("compare --against main.jsonl")
        .exits(1)
        .says("Worse: lookup on h");
    assert_eq!(
        project.verdict("--since main.jsonl --case lookup"),
        "host tools:lookup"
    );
}

#[test]
fn a_long_result_is_stored_and_exported_once() {
    let rows: Vec<_> = (0..8_000)
        .map(|row| json!({"id": format!("A-{row}"), "año": row}))
        .collect();
    let result = json!(rows).to_string();
    let server = Server::default().fixed("rows", text(&result));
    let project = Project::of(&server, &case("rows", "", "answer.contains = 'A-7999'"))
        .model("m", &Model::relaying("rows", json!({})));
    let store = project.path(".hostsim/runs.sqlite");
    let size = || std::fs::metadata(&store).unwrap().len() as usize;
    project.run("run --trials 1").exits(0);
    let one_trial = size();
    project.run("run --trials 10").exits(0);
    assert!(
        size() < 2 * one_trial,
        "{} bytes, after {one_trial} for one trial",
        size()
    );

    project.run("runs prune --keep 1").exits(0);
    let export = project.run("runs export").exits(0).stdout;
    // JSON Lines escapes each chunk once more.
    assert!(export.len() < 3 * one_trial, "{} bytes", export.len());
    project.run("runs prune --keep 0").exits(0);
    assert!(size() < result.len());
    project
        .write("run.jsonl", &export)
        .run("run --trials 10 --replay --run run.jsonl")
        .exits(0);

    let chunk = export
        .lines()
        .find(|line| line.starts_with(r#"{"chunk""#))
        .unwrap();
    project.write("cut.jsonl", export.replace(chunk, ""));
    project
        .run("runs load cut.jsonl")
        .exits(2)
        .says("a chunk of its trace is missing");
}

#[test]
fn a_store_of_format_1_opens_and_takes_new_runs() {
    let project = Project::desk();
    project.write("run.jsonl", include_str!("../files/run-format-1.jsonl"));
    project.run("runs load run.jsonl").exits(0);
    let shown = project
        .run("show barcelona-incidents --diff")
        .exits(0)
        .stdout;
    let store = rusqlite::Connection::open(project.path(".hostsim/runs.sqlite")).unwrap();
    store
        .execute_batch("DROP TABLE chunks; PRAGMA user_version = 1")
        .unwrap();
    drop(store);
    assert_eq!(
        project
            .run("show barcelona-incidents --diff")
            .exits(0)
            .stdout,
        shown
    );
    project.run("run --host plain").exits(1);
    project.run("runs prune --keep 1").exits(0);
}
