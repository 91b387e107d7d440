//! Which stored trials `--resume` keeps, and which it must not.

use serde_json::{Value, json};

use crate::support::{Model, Project, Ran, Say, Server, case, text};

fn ping() -> Server {
    Server::default().fixed("ping", text("pong"))
}

/// Four cases on two hosts, of one trial each.
fn eight_cells() -> Project {
    let one = |n| case("ping", "", "trials = 1").replace("id = 'ping'", &format!("id = 'c{n}'"));
    let project = Project::of(&ping(), &(0..4).map(one).collect::<String>());
    project
        .model("m", &Model::relaying("ping", json!({})))
        .host("a", "")
        .host("b", "loop.steps = 9")
}

fn paid(project: &Project, args: &str) -> Value {
    project.json(args)["usage"]["trials"].take()
}

#[test]
fn a_small_run_in_between_loses_no_trial() {
    for small in [
        "--case c0",
        "--host a",
        "--shard 1/2",
        "--model rehearsal",
        "--patch p",
    ] {
        let project = eight_cells().patch("p", "tools.ping.description = 'New.'");
        project.run("run").exits(0);
        project.run(&format!("run {small}")).exits(0);
        assert_eq!(paid(&project, "run --resume"), 0, "{small}");
        project.run("runs prune --keep 1").exits(0);
        project.run("run --replay").exits(0);
    }
}

#[test]
fn a_search_survives_a_small_run_and_a_resumed_one() {
    let project = eight_cells().host("b", "approval.default = 'deny'");
    project.run("blame --case c0").exits(0);
    project.run("run --case c1 --host a").exits(0);
    project.run("run --case c0 --resume").exits(1);
    assert_eq!(paid(&project, "blame --case c0 --resume"), 0);
}

#[test]
fn a_fresh_run_that_was_stopped_still_replaces_what_it_did_not_reach() {
    let project = eight_cells();
    project.run("run").exits(0);
    project.run("run --host a --max-trials 1 --jobs 1").exits(3);
    assert_eq!(paid(&project, "run --resume"), 3);
    project.run("run --case c0").exits(0);
    assert_eq!(
        paid(&project, "run --resume --run 4"),
        6,
        "a named run stands alone"
    );
}

#[test]
fn another_server_is_tried_afresh_but_another_key_is_not() {
    let project = eight_cells();
    project.replace(
        "hostsim.toml",
        "sandbox",
        "env = { DB = '${DB}', TOKEN = '${TOKEN}' }\nsandbox",
    );
    let paid = |db, token| {
        let mut command = project.command("run --resume --format json");
        let ran = Ran::from(
            command
                .envs([("DB", db), ("TOKEN", token)])
                .output()
                .unwrap(),
        );
        ran.exits(0).json()["usage"]["trials"].take()
    };
    assert_eq!(
        [
            paid("test", "token-1"),
            paid("test", "token-2"),
            paid("live", "token-2")
        ],
        [8, 0, 8]
    );
}

#[test]
fn another_judge_grades_the_kept_conversations_again() {
    let judge = |pass| Model::new(move |_| Say::text(json!({"reason": "So.", "pass": pass})));
    let (model, strict) = (Model::relaying("ping", json!({})), judge(false));
    let project = Project::of(
        &ping(),
        &case(
            "ping",
            "",
            "answer = { rubric = 'Polite.', contains = 'other' }",
        ),
    );
    let project = project
        .model("m", &model)
        .model("kind", &judge(true))
        .model("strict", &strict);
    let project = project.model("down", &Model::new(|_| Say::refusal(401, "no")));
    project
        .replace("hostsim.toml", "[defaults]", "[defaults]\njudge = 'kind'")
        .run("run")
        .exits(1);
    // No judge was asked while the plain check failed.
    project
        .replace("cases/cases.toml", "other", "pong")
        .run("run --resume")
        .exits(0);
    project
        .replace("hostsim.toml", "'kind'", "'down'")
        .run("run --resume")
        .exits(3);
    project.replace("hostsim.toml", "'down'", "'strict'");
    project
        .run("run --replay --run 2")
        .exits(3)
        .says("the judge strict has not graded");
    let results = project.run("run --resume --format json").exits(1).json();
    assert_eq!(
        [
            &results["reused_trials"],
            &results["usage"]["model_requests"]
        ],
        [5, 5]
    );
    project
        .run("run --resume")
        .exits(1)
        .says("fails the rubric");
    assert_eq!((model.requests(), strict.requests()), (10, 5));
}
