//! The commands that pages propose, run as a user would paste them.

use serde_json::json;

use crate::support::{Model, Project, Ran, Server, case, read_tool, text};

/// The arguments of the command that the page proposes with `command`.
#[track_caller]
fn proposed(ran: &Ran, command: &str) -> String {
    let lines = ran
        .stdout
        .lines()
        .filter_map(|line| line.split_once("hostsim "));
    let mut commands = lines
        .map(|(_, args)| args)
        .filter(|args| args.contains(command));
    commands.next_back().expect(&ran.stdout).replace('\'', "")
}

#[test]
fn each_step_goes_on_with_the_same_model_and_pays_for_nothing_twice() {
    let server = Server::default().fixed("sites", text("north")).tool(
        read_tool("stock", json!({"site": {"type": "string"}})),
        |call| {
            let rows = json!([{"site": "Z-9"}, {"site": "Z-9", "n": 2}]);
            text(if call.args["site"] == "A-1" {
                json!([])
            } else {
                rows
            })
        },
    );
    let model = Model::new(|ask| {
        ask.relay(
            "stock",
            json!({"site": if ask.raw.contains("Z-9") { "Z-9" } else { "A-1" }}),
        )
    });
    let project = Project::of(
        &server,
        &(case("stock", "site = 'Z-9'", "") + &case("sites", "", "")),
    )
    .model("real", &model);
    project.replace("hostsim.toml", "model = 'real'", "");
    let (elsewhere, dir) = (Project::empty(), project.path("").display().to_string());

    let ran = elsewhere
        .run(&format!(
            "-C {dir} run --case sto* --model real --max-trials 90"
        ))
        .exits(1);
    let blame = proposed(&ran, "blame");
    assert_eq!(
        blame,
        format!("-C {dir} blame --resume --case sto* --model real --max-trials 90")
    );
    let ran = elsewhere
        .run(&blame)
        .exits(0)
        .says("Reused 5 stored trials")
        .says("confirmed");
    elsewhere
        .run(&proposed(&ran, "show"))
        .exits(0)
        .says("model real");
    let ran = elsewhere
        .run(&proposed(&ran, "suggest"))
        .exits(0)
        .says("stock-values helps");
    let ran = ran.never_says("Reused 5 stored trials").says("Reused");
    let ran = elsewhere
        .run(&proposed(&ran, "compare"))
        .exits(0)
        .never_says("rehearsed");
    let ran = ran
        .says("Advice: keep")
        .says("Failing after the change: 1 cell");
    elsewhere
        .run(&proposed(&ran, "blame"))
        .exits(0)
        .says("1 of 2 cells pass");
}

#[test]
fn suggest_says_what_is_left_when_it_finds_nothing() {
    let silent = Model::new(|_| crate::support::Say::text("No idea."));
    let project = Project::of(
        &Server::default().fixed("ping", text("")),
        &case("ping", "", ""),
    )
    .model("m", &silent);
    project
        .run("suggest")
        .says("suggest --resume --writer MODEL")
        .says("compare --patch NAME");
    project
        .run("suggest --writer m")
        .says("The model m wrote no usable patch")
        .never_says("--writer");
}

#[test]
fn a_verification_can_be_resumed() {
    let project = Project::desk();
    project.run("blame --host kiosk").exits(0);
    project
        .run("recommend --verify --max-trials 4")
        .exits(3)
        .says("--resume goes on from here");
    let spent = |args: &str| {
        let ran = project.run(args).exits(0);
        ran.stderr
            .split(' ')
            .nth(1)
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    assert_eq!(
        spent("recommend --verify --resume") + 4,
        spent("recommend --verify")
    );
}

#[test]
fn a_blame_that_was_cut_short_proposes_to_go_on() {
    let project = Project::desk();
    let ran = project
        .run("blame --host kiosk --against plain --max-trials 30")
        .exits(3);
    let again = proposed(&ran, "--resume");
    assert_eq!(
        again,
        "blame --resume --against plain --host kiosk --max-trials 30"
    );
    project.run(&again).exits(0).says("Reused 30 stored trials");
}
