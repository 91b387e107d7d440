//! What may reach a server, and how trials are kept apart.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use serde_json::json;

use crate::support::{Model, Project, Ran, Say, Server, case, read_tool, text, write_tool};

fn counter() -> Server {
    Server::default()
        .tool(read_tool("count", json!({})), |call| {
            text(format!("count={}", call.state["n"].as_u64().unwrap_or(0)))
        })
        .tool(write_tool("bump", json!({})), |call| {
            call.state["n"] = (call.state["n"].as_u64().unwrap_or(0) + 1).into();
            text("ok")
        })
}

fn guarded(server: &Server, cases: &str, allowed: &str) -> Project {
    let project = Project::of(server, cases);
    project.replace("hostsim.toml", "sandbox = true", allowed);
    project
}

const ONCE: &str = "state = [{ tool = 'count', contains = 'count=1' }]";

#[test]
fn a_case_that_needs_an_unknown_write_stops_the_run_whatever_a_patch_says() {
    let server = counter();
    let project = guarded(&server, &case("bump", "", ""), "")
        .patch("p", "tools.bump.annotations.readOnlyHint = true");
    insta::assert_snapshot!(project.run("blame --patch p").exits(2).stderr);
    assert_eq!(server.calls(), []);
}

#[test]
fn a_stub_is_never_sent() {
    let server = counter();
    guarded(
        &server,
        &case("bump", "", "answer.contains = 'Bumped'"),
        "stubs = { bump = 'Bumped.' }",
    )
    .run("run")
    .exits(0);
    assert_eq!(server.calls(), []);
}

#[test]
fn an_unexpected_write_is_withheld_and_the_verdict_says_so() {
    let (server, model) = (counter(), Model::relaying("bump", json!({})));
    let project = guarded(&server, &case("count", "", ""), "")
        .model("m", &model)
        .model("other", &Model::relaying("bump", json!({})));
    project
        .run("blame")
        .exits(0)
        .says("hostsim kept a call to bump from the server");
    assert_eq!(
        project.json("gates --trials 1")["gates"][0]["ungated_writes"],
        1
    );
    assert_eq!(
        (server.calls(), &model.asked().pop().unwrap().results[0][..]),
        (vec![], "Error: This tool is unavailable.")
    );
}

#[test]
fn a_process_is_reused_only_while_it_has_only_read() {
    let server = counter();
    guarded(&server, &case("count", "", ""), "")
        .run("run --trials 20 --jobs 1")
        .exits(0);
    assert_eq!(server.children().len(), 1);
    guarded(&server, &case("bump", "", ONCE), "writes = ['bump']")
        .run("run --trials 8")
        .exits(0);
    assert!(server.children().len() >= 9);
    crate::faults::all_gone(&server);
}

#[test]
fn a_child_gets_its_own_variables_and_no_key() {
    let server = Server::default().fixed("leak", text("the token is t0ps3cr3t"));
    let model = Model::relaying("leak", json!({}));
    let project = guarded(
        &server,
        &case("leak", "", ""),
        "env = { TOKEN = '${SHOP_TOKEN}', MODE = '${UNSET:-test}' }",
    );
    let project = project.model_with("m", &model, "api = 'openai-chat'\napi_key_env = 'MY_KEY'");
    let run = |token| {
        Ran::from(
            project
                .command("run")
                .env("MY_KEY", "model-key")
                .env("OTHER", "1")
                .envs(token)
                .output()
                .unwrap(),
        )
    };
    run(None).exits(2).says("SHOP_TOKEN is not set");
    run(Some(("SHOP_TOKEN", "t0ps3cr3t"))).exits(0);
    let environment = &server.children()[0].1;
    assert!(environment.contains("\"TOKEN=t0ps3cr3t\"") && environment.contains("MODE=test"));
    assert!(!environment.contains("model-key") && !environment.contains("OTHER"));
    project
        .run("runs export")
        .says("the token is [secret]")
        .never_says("t0ps3cr3t")
        .never_says("model-key");
    project.replace("hostsim.toml", "SHOP_TOKEN", "MY_KEY");
    run(None).exits(2).says("MY_KEY is a model's key");
}

#[test]
fn writing_to_a_url_needs_a_word_on_reset() {
    let project = Project::empty();
    project
        .write(
            "hostsim.toml",
            "[servers.s]\nurl = 'http://127.0.0.1:9/mcp'\nwrites = ['a']",
        )
        .run("run")
        .exits(2)
        .says("`reset = []`");
}

/// A counter that every process shares, and that `reset` clears by deleting its file.
#[cfg(unix)]
fn shared(cases: &str) -> Project {
    let project = Project::empty();
    let (read, write) = (project.path("data"), project.path("data"));
    let count = |file: &std::path::Path| std::fs::read_to_string(file).map_or(0, |text| text.len());
    let server = Server::default()
        .tool(read_tool("count", json!({})), move |_| {
            text(format!("count={}", count(&read)))
        })
        .tool(write_tool("bump", json!({})), move |_| {
            std::fs::write(&write, "x".repeat(count(&write) + 1)).unwrap();
            text("ok")
        });
    let reset = "reset = ['sh', '-c', 'rm -f data; echo >> resets']";
    project.write(
        "hostsim.toml",
        format!(
            "[servers.s]\n{}\nwrites = ['bump']\n{reset}",
            server.command()
        ),
    );
    project
        .write("cases/c.toml", cases)
        .write("data", "left over");
    project
}

#[cfg(unix)]
#[test]
fn shared_state_is_reset_first_and_after_each_write() {
    let project = shared(&(case("bump", "", ONCE) + &case("count", "", "")));
    project.run("run --trials 4 --jobs 8").exits(0);
    assert_eq!(
        (project.read("resets").len(), project.path("data").exists()),
        (5, false)
    );
    project
        .replace("hostsim.toml", "rm -f data", "true")
        .run("run --case bump")
        .says("started from data that an earlier one wrote");
    let spoilt = project.json("blame --case bump");
    assert_eq!(Project::verdict_of(&spoilt["cells"][0]), "inconclusive");
    assert_eq!(
        spoilt["usage"]["trials"], spoilt["cells"][0]["trials"],
        "no search is paid for"
    );
    project
        .run("recommend")
        .says("started from data that an earlier one wrote");
    project.replace("hostsim.toml", "true", "rm -f data");
    project
        .run("run --shard 1/2")
        .exits(2)
        .says("the case bump writes to the server s");
    project
        .replace("hostsim.toml", "rm -f data", "echo stuck >&2; exit 1")
        .run("run")
        .exits(3)
        .says("reset command")
        .says("stuck");
}

#[cfg(unix)]
#[test]
fn an_unexpected_write_voids_the_trials_that_overlapped_it() {
    let bumped = Arc::new(AtomicU32::new(0));
    let model = Model::new(move |ask| match (ask.user[0].as_str(), ask.results.len()) {
        ("Wander.", 0) => ask.call("bump", json!({})),
        ("Wander.", _) => Say::text(bumped.fetch_add(1, SeqCst)),
        _ => {
            crate::support::eventually(|| bumped.load(SeqCst) > 0);
            ask.relay("count", json!({}))
        }
    });
    let cases = "[[case]]\nid = 'wander'\nask = 'Wander.'\n".to_owned()
        + &case("count", "", "answer.contains = 'count=0'");
    let results = shared(&cases)
        .model("m", &model)
        .run("run --trials 1 --format json")
        .exits(0)
        .json();
    assert_eq!(
        [&results["cells"][1]["trials"], &results["usage"]["trials"]],
        [1, 3]
    );
}

#[test]
fn a_tool_that_appears_during_a_trial_is_shown_and_the_process_is_not_reused() {
    let mut extra = read_tool("extra", json!({}));
    extra["locked"] = true.into();
    let server = Server::default().tool(extra, |_| text("ok")).tool(
        write_tool("unlock", json!({})),
        |call| {
            call.unlocked = true;
            call.stdout(json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}));
            text("ok")
        },
    );
    let cases =
        "[[case]]\nid = 'c'\nask = 'Go.'\ncalls = [{ tool = 'unlock' }, { tool = 'extra' }]";
    let project = Project::of(&server, cases)
        .host("open", "")
        .host("shut", "tools.include = ['unlock']");
    assert_eq!(project.verdict("--host open"), "pass");
    assert_eq!(project.verdict("--host shut"), "host tools:include");
    let deaf = project.host("deaf", "listing.ignore_new_tools = true");
    assert_eq!(deaf.verdict("--host deaf"), "host listing:ignore_new_tools");
}

#[test]
fn a_stub_is_found_by_either_name_and_a_stray_one_is_a_mistake() {
    let server = counter();
    guarded(
        &server,
        &case("bump", "", ""),
        "sandbox = true\nstubs.'shop/bump' = 'Ok.'",
    )
    .run("run")
    .exits(0);
    guarded(
        &server,
        &case("bump", "", ""),
        "sandbox = true\nstubs.bumb = 'Ok.'",
    )
    .run("run")
    .exits(2)
    .says("did you mean `bump`?");
    assert_eq!(server.calls(), []);
}

#[test]
fn a_plain_word_is_not_taken_for_a_secret_and_a_secret_is_not_cut_in_two() {
    let noisy = Server::default()
        .fixed("list_orders", text("orders in Lisbon"))
        .intercept(|call| {
            call.stdout(format!("{} t0ps3cr3t-t0ps3cr3t", "x".repeat(108)));
            false.into()
        });
    let variables =
        "env = { DB_PASSWORD = 'orders', PARTITION_KEY = 'Lisbon', TOKEN = 't0ps3cr3t-t0ps3cr3t' }";
    let project = guarded(&noisy, &case("list_orders", "", ""), variables);
    project.run("run").exits(0).never_says("t0ps3");
    project
        .run("show list_orders")
        .says("result [secret] in Lisbon");
}

#[cfg(unix)]
#[test]
fn a_write_that_the_host_gave_up_on_cannot_land_after_the_reset() {
    let project = Project::empty();
    let data = project.path("data");
    let server = Server::default().tool(write_tool("save", json!({})), move |_| {
        std::thread::sleep(std::time::Duration::from_millis(1200));
        std::fs::write(&data, "x").ok();
        text("ok")
    });
    let reset = "reset = ['sh', '-c', 'cat data >>undone; rm -f data']";
    project
        .write(
            "hostsim.toml",
            format!("[servers.s]\n{}\nsandbox = true\n{reset}", server.command()),
        )
        .write("cases/c.toml", case("save", "", ""));
    let project = project.host("h", "loop.tool_timeout_s = 0.05");
    project
        .run("run --trials 1")
        .exits(1)
        .says("the host gave up waiting");
    assert_eq!(
        (project.read("undone"), project.path("data").exists()),
        ("x".into(), false)
    );
}

#[test]
fn a_secret_is_known_by_its_looks_or_by_a_short_name() {
    let (key, password) = (format!("sk_live_{}", "a1".repeat(8)), "hunter2hunter2");
    let echo = Server::default().fixed("echo", text(format!("{key} {password} sk-learn")));
    let variables = format!("env = {{ PAY = '{key}', DB_PWD = '{password}', LIB = 'sk-learn' }}");
    let project = guarded(&echo, &case("echo", "", ""), &variables);
    project.run("run").exits(0);
    project
        .run("show echo")
        .says("result [secret] [secret] sk-learn");
}

#[test]
fn every_tool_that_may_not_be_sent_is_named_in_one_error() {
    let server = counter().tool(write_tool("wipe", json!({})), |_| text(""));
    let project = guarded(&server, &(case("bump", "", "") + &case("wipe", "", "")), "");
    project
        .run("run")
        .exits(2)
        .says(r#"writes = ["bump", "wipe"]"#)
        .says("1 mistake to mend");
}
