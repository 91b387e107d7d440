//! `compare`, with a patch and with a stored run.

use serde_json::{Value, json};

use crate::support::{Call, Model, Project, Say, Server, case, error, read_tool, text};

/// Two cases, of which `b` is held out. The model passes each at a rate before and after the patch.
fn project(rates: [[f64; 2]; 2]) -> Project {
    let model = Model::new(move |ask| {
        let rate = rates[usize::from(ask.user[0].ends_with('b'))]
            [usize::from(ask.raw.contains("Patched"))];
        Say::text(if ask.chance(rate) { "right" } else { "wrong" })
    });
    let cases = ["a", "b"].map(|id| {
        format!(
            "[[case]]\nid = '{id}'\nask = '{id}'\nanswer.contains = 'right'\nholdout = {}\n",
            id == "b"
        )
    });
    Project::of(&Server::default().fixed("ping", text("")), &cases.concat())
        .model("m", &model)
        .patch("p", "tools.ping.description = 'Patched'")
}

fn outcome(results: &Value) -> Value {
    json!([
        results["cells"][0]["change"],
        results["cells"][1]["change"],
        results["advice"]
    ])
}

#[test]
fn the_demos_patch_is_worth_keeping() {
    insta::assert_snapshot!(
        Project::desk()
            .run("compare --patch warehouse-enum")
            .exits(0)
            .stdout
    );
}

#[test]
fn each_advice_follows_from_the_cells() {
    let compared = |rates, code| {
        outcome(
            &project(rates)
                .run("compare --patch p --seed 1 --format json")
                .exits(code)
                .json(),
        )
    };
    assert_eq!(
        compared([[0.0, 1.0], [1.0, 1.0]], 0),
        json!(["better", "same", "keep"])
    );
    assert_eq!(
        compared([[0.0, 1.0], [1.0, 0.1]], 1),
        json!(["better", "worse", "revert"])
    );
    assert_eq!(
        compared([[0.0, 0.0], [1.0, 1.0]], 0),
        json!(["same", "same", "stop"])
    );
    assert_eq!(
        compared([[0.45, 0.55], [1.0, 1.0]], 0),
        json!(["unclear", "same", "more-trials"])
    );
    project([[1.0, 1.0], [1.0, 0.0]])
        .run("compare --patch p")
        .exits(1)
        .says("Held out case host before after change tokens a trial");
}

#[test]
fn the_server_as_it_is_now_is_set_against_a_baseline() {
    let before = Server::default()
        .fixed("ping", text("pong"))
        .fixed("old", text(""));
    let project = Project::of(&before, &(case("ping", "", "") + &case("old", "", "")));
    project
        .run("compare")
        .exits(2)
        .says("needs a change to measure");
    project.run("run").exits(0);
    project.run("runs export --baseline -o base.jsonl").exits(0);
    assert_eq!(
        outcome(&project.json("compare --against 1")),
        json!(["same", "same", "stop"])
    );
    project.replace(
        "hostsim.toml",
        &before.command(),
        &Server::default().fixed("ping", text("pong")).command(),
    );
    project
        .run("compare --against base.jsonl")
        .exits(1)
        .says("- \"name\": \"old\"")
        .says("Advice: revert");
    project.run("show ping --run base.jsonl").exits(2);
}

#[test]
fn a_real_model_is_sampled_on_until_a_baseline_is_beaten() {
    let project = project([[0.0, 1.0], [1.0, 1.0]]);
    project.run("run").exits(1);
    let results = project.json("compare --against last --patch p");
    assert_eq!(
        (outcome(&results), &results["cells"][0]["after"]["trials"]),
        (json!(["better", "same", "keep"]), &json!(10))
    );
}

#[test]
fn a_run_that_was_cut_short_promises_no_number_of_trials() {
    let ran = project([[0.0, 1.0], [1.0, 1.0]])
        .run("compare --patch p --max-trials 3")
        .exits(3);
    ran.says("Advice: run more trials. The run was cut short.")
        .never_says("should settle it");
}

/// A project whose baseline was made with `before`, and whose server is now `after`.
fn released(before: &Server, after: &Server) -> Project {
    let project = Project::of(before, &case("find", "title = 'Emma'", ""));
    project.run("run").exits(0);
    project.replace("hostsim.toml", &before.command(), &after.command());
    project
}

fn library(find: Value, others: usize) -> Server {
    let answer = |call: &mut Call| {
        if call.args["title"] == "Emma" {
            text("14")
        } else {
            error("?")
        }
    };
    let tools = (0..others).map(|n| read_tool(&format!("other_{n}"), json!({})));
    tools.fold(Server::default().tool(find, answer), |server, tool| {
        server.tool(tool, |_| text(""))
    })
}

#[test]
fn a_release_opens_with_its_breaking_changes_and_says_how_cells_fail() {
    let typed = |name| json!({"type": name});
    let old = read_tool(
        "find",
        json!({"title": typed("string"), "year": typed("string"), "max": typed("integer")}),
    );
    let mut new = read_tool(
        "find",
        json!({"title": typed("string"), "year": typed("integer")}),
    );
    new["inputSchema"]["required"] = json!(["title"]);
    let failing = Server::default().tool(new.clone(), |_| error("the index is gone"));
    let project = released(&library(old.clone(), 6), &failing);
    insta::assert_snapshot!(project.run("compare --against 1").exits(1).stdout);
    project
        .run("compare --against 1 --diff")
        .says(r#"- "name": "other_5""#);
    let unnoticed = released(&library(old, 0), &library(new, 0));
    unnoticed
        .run("compare --against 1")
        .exits(0)
        .says("No case covers the breaking changes");
    let found = unnoticed
        .run("compare --against 1 --fail-on breaking --format json")
        .exits(1)
        .json();
    assert_eq!(
        found["breaking"][2],
        json!({"kind": "retyped", "tool": "find", "field": "year", "detail": "string to integer"})
    );
}

#[test]
fn a_release_that_breaks_the_protocol_is_to_be_reverted_though_every_cell_passes() {
    let old = read_tool("find", json!({"title": {"type": "string"}}));
    let mut new = old.clone();
    new["inputSchema"] = json!({});
    released(&library(old, 0), &library(new, 0))
        .run("compare --against 1")
        .exits(1)
        .says("parameter gone find.title")
        .says("Advice: revert. No cell got worse");
}
