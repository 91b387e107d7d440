//! What a run may spend.

use serde_json::json;

use crate::support::{Model, Project, Say, Server, case, text};

/// Calls `ping`, and reports this many input tokens for each request, or no usage at all.
fn billing(tokens: Option<u64>) -> Model {
    Model::new(move |ask| {
        let mut body = ask.answer(ask.relay("ping", json!({})));
        body["usage"] = json!(tokens.map(|n| json!({"prompt_tokens": n, "completion_tokens": 1})));
        Say::Http(200, "", body.to_string())
    })
}

fn project(model: &Model, keys: &str) -> Project {
    let server = Server::default().fixed("ping", text("pong"));
    let keys = format!("api = 'openai-chat'\n{keys}");
    Project::of(&server, &case("ping", "", "")).model_with("m", model, &keys)
}

const PRICE: &str = "price = { input = 4.0, output = 0.0 }";

#[test]
fn a_run_stops_at_a_cost_of_20_and_says_how_to_go_on() {
    for command in ["run", "blame", "gates", "compare --patch p"] {
        let model = billing(Some(1_000_000));
        let project = project(&model, PRICE).patch("p", "tools.ping.description = 'New.'");
        project
            .run(&format!("{command} --jobs 1"))
            .exits(3)
            .says("the limit is a cost of 20 (--max-cost)")
            .says(&format!("To go on: hostsim {command} --jobs 1 --resume"));
        assert_eq!(model.requests(), 6, "{command}");
    }
}

#[test]
fn a_model_with_no_price_stops_at_ten_million_tokens() {
    let model = billing(Some(2_000_000));
    let project = project(&model, "");
    project
        .run("run --jobs 1")
        .exits(3)
        .says("10,000,000 tokens of models that have no price");
    assert_eq!(model.requests(), 6);
    project.run("run --jobs 1 --resume").exits(0);
    assert_eq!(model.requests(), 10);
}

#[test]
fn a_flag_or_the_project_changes_the_limit_and_a_rehearsal_has_none() {
    let project = project(&billing(Some(1_000_000)), PRICE);
    project.run("run --jobs 1 --max-cost 50").exits(0);
    project.replace("hostsim.toml", "[defaults]", "[defaults]\nmax_cost = 50");
    project.run("run --jobs 1").exits(0);
    project.run("run --jobs 1 --max-cost 5").exits(3);
    project.replace(
        "hostsim.toml",
        "max_cost = 50",
        "max_tokens = 1\nmax_trials = 1",
    );
    project.run("run --model rehearsal --trials 3").exits(0);
    project.replace("hostsim.toml", "max_tokens = 1", "max_cost = -1");
    project.run("run").exits(2).says("write it like 2.50");
}

#[test]
fn a_first_batch_past_the_limit_is_refused_before_any_trial() {
    let model = billing(Some(1));
    let project = project(&model, PRICE);
    let ran = project.run("run --trials 100000").exits(3);
    ran.says("so no trial was run").says("or add --max-cost");
    assert_eq!(model.requests(), 0);
}

#[test]
fn limits_hold_where_replies_state_no_usage() {
    let model = billing(None);
    project(&model, "")
        .run("run --jobs 1 --trials 50 --max-tokens 500")
        .exits(3);
    assert!(model.requests() < 20, "{} requests", model.requests());
}

#[test]
fn a_dry_run_counts_every_model_that_could_be_asked() {
    let model = billing(Some(1));
    let priced = format!("api = 'openai-chat'\n{PRICE}");
    let project = project(&model, "price = { input = 0.0, output = 0.0 }")
        .model_with("judge", &model, &priced)
        .model_with("writer", &model, &priced)
        .model_with("other", &model, &priced);
    let costs = |flags: &str| {
        let plan = project.json(&format!("blame --dry-run {flags}"));
        ["estimate", "each_finding"].map(|part| plan[part]["cost"].as_f64().unwrap() > 0.0)
    };
    assert_eq!(costs(""), [false, false]);
    assert_eq!(costs("--writer writer"), [false, true]);
    project.append("hostsim.toml", "second_opinion = true");
    assert_eq!(costs(""), [false, true]);
    project.replace("hostsim.toml", "[defaults]", "[defaults]\njudge = 'judge'");
    project.append("cases/cases.toml", "answer.rubric = 'Polite.'");
    assert_eq!(costs(""), [true, true]);
    project
        .run("blame --dry-run --writer writer")
        .says("could ask m, judge as the judge, other as a second opinion and writer as the writer")
        .says("It would stop at a cost of 20 (--max-cost).");
    assert_eq!(model.requests(), 0);
}

/// Runs a command with a terminal as stdin and stderr, at which `typed` has been typed.
#[cfg(unix)]
fn at_a_terminal(project: &Project, args: &str, typed: &str) -> (Option<i32>, String) {
    use std::fs::File;
    use std::io::{Read, Write};
    use std::os::fd::FromRawFd;
    use std::ptr::null_mut;

    let mut ends = [0; 2];
    let [user, program] = ends.each_mut();
    // SAFETY: `openpty` fills in two new descriptors, and each gets one owner.
    let [mut user, program] = unsafe {
        assert_eq!(
            libc::openpty(user, program, null_mut(), null_mut(), null_mut()),
            0
        );
        ends.map(|end| File::from_raw_fd(end))
    };
    user.write_all(typed.as_bytes()).unwrap();
    let mut screen = program.try_clone().unwrap();
    let mut command = project.command(args);
    let child = command
        .stdin(program.try_clone().unwrap())
        .stderr(program)
        .spawn()
        .unwrap();
    // Another test's child may hold the terminal open, so a mark ends the reading.
    let reader = std::thread::spawn(move || {
        let mut shown = Vec::new();
        let mut byte = [0];
        while user.read_exact(&mut byte).is_ok() && byte != [0] {
            shown.extend(byte);
        }
        String::from_utf8_lossy(&shown)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    });
    let code = child.wait_with_output().unwrap().status.code();
    screen.write_all(&[0]).unwrap();
    (code, reader.join().unwrap())
}

#[cfg(unix)]
#[test]
fn at_a_terminal_the_user_is_asked_whether_to_go_on() {
    let model = billing(Some(1_000_000));
    let project = project(&model, PRICE);
    let (code, shown) = at_a_terminal(&project, "run --jobs 1 --trials 8", "y\nn\n");
    assert!(
        shown.contains("Go on, up to a cost of 44? [y/N]"),
        "{shown}"
    );
    assert_eq!((code, model.requests()), (Some(3), 12), "{shown}");

    let (code, shown) = at_a_terminal(&project, "run --trials 100000", "\n");
    assert!(shown.contains("Run it, up to"), "{shown}");
    assert_eq!((code, model.requests()), (Some(3), 12), "{shown}");

    let (code, shown) = at_a_terminal(&project, "run --jobs 1 --max-cost 1", "y\n");
    assert!(code == Some(3) && !shown.contains("[y/N]"), "{shown}");
}
