//! Stored runs, budgets and shards.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::support::{Model, Project, Ran, Say, Server, case, eventually, text};

fn setup() -> (Project, Server, Model) {
    let (server, model) = (
        Server::default().fixed("ping", text("pong")),
        Model::relaying("ping", json!({})),
    );
    let keys = "api = 'openai-chat'\nprice = { input = 1000.0, output = 0.0 }";
    (
        Project::of(&server, &case("ping", "", "answer.contains = 'pong'"))
            .model_with("m", &model, keys)
            .host("h", ""),
        server,
        model,
    )
}

fn fresh_and_reused(project: &Project, args: &str) -> [Value; 2] {
    let mut results = project.json(args);
    [
        results["usage"]["trials"].take(),
        results["reused_trials"].take(),
    ]
}

#[test]
fn resume_keeps_what_is_unchanged_and_counts_nothing_twice() {
    let (project, ..) = setup();
    assert_eq!(fresh_and_reused(&project, "run"), [5, 0]);
    assert_eq!(fresh_and_reused(&project, "run"), [5, 0]);
    assert_eq!(
        fresh_and_reused(&project, "blame --resume --trials 8"),
        [3, 5]
    );
    assert_eq!(
        project.json("run --resume --trials 8")["cells"][0]["trials"],
        8
    );
    for (file, old, new) in [
        ("cases/cases.toml", "Please", "Kindly"),
        ("hosts/h.toml", "", "loop.steps = 9"),
        ("hostsim.toml", "price", "temperature = 1\nprice"),
    ] {
        project.replace(file, old, new);
        assert_eq!(fresh_and_reused(&project, "run --resume"), [5, 0], "{file}");
    }
    assert_eq!(
        fresh_and_reused(
            &project.patch("p", "tools.ping.description = 'New.'"),
            "run --resume --patch p"
        ),
        [5, 0]
    );
}

#[test]
fn replay_grades_anew_and_contacts_nobody() {
    let (project, server, model) = setup();
    let project = project.host("shut", "approval.default = 'deny'");
    let first = project.json("blame");
    let contacts = (server.children().len(), model.requests());
    assert_eq!(project.json("blame --replay")["cells"], first["cells"]);
    project
        .replace("cases/cases.toml", "'pong'", "'other'")
        .run("run --replay --host h")
        .exits(1)
        .says("lacks \"other\"");
    project
        .run("run --replay --trials 6")
        .exits(3)
        .says("the stored run has a gap");
    assert_eq!((server.children().len(), model.requests()), contacts);
}

#[test]
fn a_run_travels_as_one_file() {
    let (here, there) = (Project::desk(), Project::desk());
    here.run("blame --host kiosk").exits(0);
    there.write("run.jsonl", here.run("runs export").exits(0).stdout);
    there
        .run("runs load run.jsonl")
        .exits(0)
        .says("Loaded as run 1.");
    for command in ["report", "show return-window --diff"] {
        assert_eq!(there.run(command).exits(0).stdout, here.run(command).stdout);
    }
    there.run("runs load run.jsonl").exits(0);
    assert_eq!(
        there.json("blame --host kiosk --replay")["cells"],
        here.json("blame --host kiosk")["cells"]
    );
}

/// Written by the first release. It must open whole in every later one.
#[test]
fn a_run_of_format_1_opens_whole() {
    let project = Project::empty();
    project
        .write("run.jsonl", include_str!("files/run-format-1.jsonl"))
        .run("runs load run.jsonl")
        .exits(0);
    project
        .run("report --format html")
        .exits(0)
        .says("The definition of list_orders");
    project
        .run("show barcelona-incidents --diff")
        .exits(0)
        .says("BCN-01")
        .says("patch: warehouse-enum");
    project
        .run("recommend")
        .exits(0)
        .says("Show customer_orders");
}

#[test]
fn a_run_that_is_missing_damaged_or_newer_gets_a_clear_message() {
    let project = Project::desk();
    project.run("report").exits(2).says("no run is stored here");
    project
        .run("run --replay")
        .exits(2)
        .says("no stored run can be replayed");
    project.run("run --host plain").exits(1);
    project
        .run("report --run 9")
        .exits(2)
        .says("there is no run 9");
    let export = project.run("runs export").stdout;
    let lines: Vec<_> = export.lines().collect();
    for (text, why) in [
        (lines[..3].join("\n"), "it ends too early"),
        (export[..export.len() / 2].to_owned(), "is damaged"),
        ([&lines[..3], &lines[4..]].concat().join("\n"), "is damaged"),
        (
            export.replacen("\"format\":2", "\"format\":3", 1),
            "from a newer hostsim",
        ),
    ] {
        project
            .write("bad.jsonl", text)
            .run("runs load bad.jsonl")
            .exits(2)
            .says(why);
    }
    assert_eq!(project.json("runs")["runs"].as_array().unwrap().len(), 1);
    rusqlite::Connection::open(project.path(".hostsim/runs.sqlite"))
        .unwrap()
        .pragma_update(None, "user_version", 3)
        .unwrap();
    project.run("report").exits(2).says("from a newer hostsim");
    project
        .write(".hostsim/runs.sqlite", "not a database ".repeat(100))
        .run("report")
        .exits(2)
        .says("is damaged");
}

#[test]
fn runs_at_once_do_not_clash_and_old_ones_can_be_pruned() {
    let project = Project::desk();
    let running: Vec<_> = (0..4)
        .map(|_| {
            project
                .command("run --host plain --trials 20")
                .spawn()
                .unwrap()
        })
        .collect();
    for child in running {
        Ran::from(child.wait_with_output().unwrap()).exits(1);
    }
    assert!(
        project.json("runs")["runs"]
            .as_array()
            .unwrap()
            .iter()
            .all(|run| run["trials"] == 180)
    );
    project
        .run("runs prune --keep 1")
        .exits(0)
        .says("Deleted 3 runs.");
    project
        .run("run --host plain --trials 20 --replay")
        .exits(1);
}

#[test]
fn a_budget_stops_the_run_with_what_is_known() {
    for (budget, trials) in [
        ("--max-trials 2", 2),
        ("--max-tokens 500", 3),
        ("--max-cost 0.7", 4),
    ] {
        let (project, ..) = setup();
        let results = project
            .run(&format!("run --jobs 1 --format json {budget}"))
            .exits(3)
            .says("is spent")
            .json();
        assert_eq!(
            [
                &results["cells"][0]["trials"],
                &results["cells"][0]["decided"]
            ],
            [&json!(trials), &json!(false)]
        );
        assert_eq!(
            fresh_and_reused(&project, "run --resume"),
            [5 - trials, trials]
        );
    }
    let (project, ..) = setup();
    let project = project.host("h", "approval.default = 'deny'");
    project
        .run("blame --max-trials 12")
        .exits(3)
        .says("inconclusive")
        .says("Not yet confirmed: it passes");
    project
        .replace("hostsim.toml", "price", "#")
        .run("run --max-cost 1")
        .exits(2)
        .says("needs a price");
}

#[test]
fn a_dry_run_asks_no_model() {
    let (project, _, model) = setup();
    let estimate = project.json("blame --dry-run");
    assert_eq!(
        [
            &estimate["estimate"]["trials"],
            &estimate["each_finding"]["trials"]
        ],
        [5, 60]
    );
    assert!(estimate["estimate"]["cost"].as_f64().unwrap() > 0.0 && model.requests() == 0);
}

#[test]
fn a_case_may_set_its_own_bar() {
    let half = Model::new(|ask| Say::text(ask.number % 2));
    let project = Project::of(
        &Server::default().fixed("ping", text("")),
        "[[case]]\nid = 'c'\nask = 'Go.'\nanswer.contains = '0'\ntrials = 40\npass_rate = 0.5",
    )
    .model("m", &half);
    let cell = project.run("run --format json").exits(0).json()["cells"][0].take();
    assert_eq!(
        [&cell["trials"], &cell["interval"], &cell["pass_k"]],
        [&json!(40), &json!([0.352, 0.648]), &json!(0.0)]
    );
}

#[test]
fn shards_cover_every_cell_once_and_merge_into_one_report() {
    let project = Project::desk();
    let whole = project.run("blame").stdout;
    for shard in 1..=3 {
        project.run(&format!("blame --shard {shard}/3")).exits(0);
        project
            .run(&format!("runs export -o {shard}.jsonl"))
            .exits(0);
    }
    let summary = whole
        .lines()
        .find(|line| line.contains("cells pass"))
        .unwrap()
        .trim_end_matches('.');
    project
        .run("report 1.jsonl 2.jsonl 3.jsonl")
        .exits(0)
        .says(summary);
    project
        .run("report 1.jsonl --run 1")
        .exits(2)
        .says("not shards of one run");
}

#[cfg(unix)]
#[test]
fn ctrl_c_acts_as_a_spent_budget() {
    let (server, stalling) = (
        Server::default().fixed("ping", text("pong")),
        Arc::new(AtomicBool::new(true)),
    );
    let stalls = stalling.clone();
    let model = Model::new(move |ask| {
        eventually(|| ask.number < 6 || !stalls.load(SeqCst));
        ask.relay("ping", json!({}))
    });
    let project = Project::of(&server, &case("ping", "", "")).model("m", &model);
    let child = project.command("run --jobs 1").spawn().unwrap();
    eventually(|| model.requests() == 7);
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    Ran::from(child.wait_with_output().unwrap())
        .exits(3)
        .says("3/3?")
        .says("interrupted");
    crate::faults::all_gone(&server);
    stalling.store(false, SeqCst);
    assert_eq!(fresh_and_reused(&project, "run --resume"), [2, 3]);
}

#[test]
fn a_kill_at_any_moment_loses_only_the_trials_in_flight() {
    for requests in [0, 1, 9, 40, 101, 170] {
        let (project, server, model) = setup();
        let mut child = project
            .command("run --trials 100 --jobs 4 --max-cost 99")
            .spawn()
            .unwrap();
        eventually(|| model.requests() >= requests);
        child.kill().and_then(|()| child.wait()).unwrap();
        crate::faults::all_gone(&server);
        assert_eq!(
            project.json("run --trials 100 --resume --max-cost 99")["cells"][0]["passed"],
            100
        );
        assert!(
            model.requests() <= 2 * (100 + 4),
            "{} requests after a kill at {requests}",
            model.requests()
        );
    }
}
