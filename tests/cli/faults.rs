//! Servers, models and machines that break. None of it may become blame, a panic or a stray process.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Call, Model, Project, Ran, Say, Server, case, eventually, read_tool, text};

fn serving(handler: impl Fn(&mut Call) -> Value + Send + Sync + 'static) -> Server {
    Server::default().tool(read_tool("ping", json!({})), handler)
}

fn listing(handler: impl Fn(&mut Call) -> Value + Send + Sync + 'static) -> Server {
    serving(|_| text("pong")).intercept(move |call| {
        if call.message["method"] == "tools/list" {
            handler(call)
        } else {
            false.into()
        }
    })
}

fn project(server: &Server) -> Project {
    Project::of(server, &case("ping", "", "")).host("h", "prompt.system = 'Be brief.'")
}

pub fn all_gone(server: &Server) {
    let running = |pid: &u32| {
        std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
    };
    eventually(|| !server.children().iter().any(|(pid, _)| running(pid)));
}

#[track_caller]
fn is_an_error(project: &Project, cause: &str) {
    let ran = project
        .run("blame --trials 1 --format json")
        .exits(3)
        .says(cause);
    let cell = &ran.json()["cells"][0];
    assert_eq!(
        [&cell["status"], &cell["trials"], &cell["blame"]],
        [&json!("error"), &json!(0), &Value::Null]
    );
}

#[test]
fn a_server_that_will_not_start_shows_the_end_of_its_stderr() {
    let server = Server::default().intercept(|call| {
        (0..50).for_each(|line| call.stderr(&format!("line {line}")));
        call.exit(7)
    });
    project(&server)
        .run("blame")
        .exits(3)
        .says("the server shop did not start")
        .says("exit status: 7")
        .says("line 49")
        .never_says("line 3 ");
    let mute = Server::default().intercept(|_| Value::Null);
    project(&mute)
        .append("hostsim.toml", "start_timeout_s = 0.3")
        .run("blame")
        .exits(3)
        .says("did not answer within 0.3 s");
    all_gone(&mute);
}

#[test]
fn a_server_that_dies_or_hangs_in_a_call() {
    let dies = serving(|call| {
        call.stderr("out of memory");
        call.exit(1)
    });
    is_an_error(&project(&dies), "out of memory");
    let hangs = serving(|_| Value::Null);
    is_an_error(
        project(&hangs).append("hostsim.toml", "timeout_s = 0.2"),
        "did not answer a call to ping within 0.2 s",
    );
    all_gone(&hangs);
}

#[test]
fn a_hosts_timeout_is_blamed_for_a_slow_server_but_not_for_a_hung_one() {
    let slow = serving(|_| {
        std::thread::sleep(Duration::from_millis(400));
        text("pong")
    });
    assert_eq!(
        project(&slow)
            .host("h", "loop.tool_timeout_s = 0.05")
            .verdict("--trials 1"),
        "host loop:tool_timeout_s"
    );
    let hung = project(&serving(|_| Value::Null)).host("h", "loop.tool_timeout_s = 0.05");
    hung.append("hostsim.toml", "timeout_s = 0.2")
        .run("blame --trials 1")
        .exits(3)
        .says("inconclusive");
}

#[test]
fn noise_on_stdout_is_named_and_a_flood_on_stderr_is_drained() {
    let server = serving(|call| {
        (0..200).for_each(|_| call.stderr(&"x".repeat(100_000)));
        text("pong")
    });
    let noisy = server.intercept(|call| {
        call.stdout("Listening…");
        false.into()
    });
    project(&noisy)
        .run("run --trials 1")
        .exits(0)
        .says("printed \"Listening…\" on stdout");
}

#[test]
fn a_list_that_never_ends_or_is_nested_too_deeply() {
    project(&listing(
        |call| json!({"tools": [], "nextCursor": call.message["id"].to_string()}),
    ))
    .run("blame")
    .exits(3)
    .says("limit of 1,000 pages");
    let deep = listing(|call| {
        let schema = format!(
            "{}{{}}{}",
            r#"{"items":"#.repeat(10_000),
            "}".repeat(10_000)
        );
        call.stdout(format!(r#"{{"jsonrpc":"2.0","id":{},"result":{{"tools":[{{"name":"a","inputSchema":{schema}}}]}}}}"#, call.message["id"]));
        Value::Null
    });
    project(&deep)
        .run("blame")
        .exits(3)
        .says("nested deeper than the limit of 100 levels");
    all_gone(&deep);
}

#[test]
fn a_result_of_100_mb() {
    let server = serving(|call| {
        call.stdout(format!(
            r#"{{"jsonrpc":"2.0","id":{},"result":{{"content":[{{"type":"text","text":"{}"}}]}}}}"#,
            call.message["id"],
            "x".repeat(100 << 20)
        ));
        Value::Null
    });
    is_an_error(&project(&server), "over the limit of 16 MiB");
    all_gone(&server);
}

#[test]
fn a_model_that_stalls_cuts_the_line_or_sends_bad_json() {
    let stall = || {
        std::thread::sleep(Duration::from_secs(5));
        Say::Cut
    };
    let faults = [
        (stall as fn() -> Say, "no reply within 0.3 s"),
        (|| Say::Cut, "lost the connection"),
        (|| Say::Http(200, "", "<html>".into()), "not valid JSON"),
    ];
    for (fault, cause) in faults {
        let keys = format!(
            "api = 'openai-chat'\nretries = 1\ntimeout_s = {}",
            if cause.contains("0.3") { 0.3 } else { 30.0 }
        );
        is_an_error(
            &project(&serving(|_| text("pong"))).model_with(
                "m",
                &Model::new(move |_| fault()),
                &keys,
            ),
            cause,
        );
    }
}

#[test]
fn a_model_that_fails_30_percent_of_requests_changes_no_verdict() {
    let mut rng = fastrand::Rng::with_seed(8);
    let fails: Vec<bool> = (0..10_000).map(|_| rng.f64() < 0.3).collect();
    let flaky = Model::new(move |ask| {
        if fails[ask.number as usize] {
            Say::refusal(503, "busy")
        } else {
            ask.relay("ping", json!({}))
        }
    });
    let project = project(&serving(|_| text("pong")))
        .model("m", &flaky)
        .host("shut", "approval.default = 'deny'");
    let cells = project.json("blame --jobs 16")["cells"].take();
    assert_eq!(
        [&cells[0], &cells[1]].map(Project::verdict_of),
        ["pass", "host approval:default"]
    );
}

#[test]
fn a_second_opinion_that_is_down_leaves_the_verdict_open() {
    let needs_patch = Model::new(|ask| {
        if ask.raw.contains("Pings") {
            ask.relay("ping", json!({}))
        } else {
            Say::text("?")
        }
    });
    let project = project(&serving(|_| text("pong")))
        .model("m", &needs_patch)
        .model("down", &Model::new(|_| Say::refusal(401, "no")));
    project
        .patch("p", "tools.ping.description = 'Pings.'")
        .run("blame")
        .exits(3)
        .says("inconclusive")
        .never_says("tool-definition");
}

#[cfg(unix)]
#[test]
fn a_full_disk_loses_no_finished_trial() {
    let project = project(&serving(|_| text("pong ".repeat(2_000))));
    // A limit on file size gives the same failed write, and needs no mount.
    let script = format!(
        "ulimit -f 600; exec '{}' run --trials 500 --format json",
        env!("CARGO_BIN_EXE_hostsim")
    );
    let ran = Ran::from(
        std::process::Command::new("sh")
            .args(["-c", &script])
            .current_dir(project.path(""))
            .output()
            .unwrap(),
    );
    let finished = ran.exits(3).says("If the disk is full").json()["cells"][0]["trials"].take();
    assert!(finished.as_u64().unwrap() > 0);
    assert_eq!(
        project.json("run --trials 500 --resume")["reused_trials"],
        finished
    );
}

#[test]
fn a_closed_stdout_ends_quietly_and_the_run_is_kept() {
    let (project, (reader, writer)) = (Project::desk(), std::io::pipe().unwrap());
    drop(reader);
    for (command, code) in [("run --host plain", 1), ("runs export", 0)] {
        let output = project
            .command(command)
            .stdout(writer.try_clone().unwrap())
            .output();
        assert_eq!(Ran::from(output.unwrap()).exits(code).stderr, "");
    }
    project.run("report").exits(0).says("barcelona-incidents");
}

#[test]
fn a_server_with_no_tools_does_not_stop_the_others() {
    let empty = Server::default().intercept(|call| if call.message["method"] == "initialize" { json!({"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "e", "version": "1"}}) } else { json!({"error": {"code": -32601, "message": "Method not found"}}) });
    project(&serving(|_| text("pong")))
        .append(
            "hostsim.toml",
            &format!("[servers.empty]\n{}", empty.command()),
        )
        .run("run")
        .exits(0);
}

#[test]
fn an_address_where_nothing_listens_is_named() {
    let address = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    Project::empty()
        .run(&format!("inspect --url http://{address}/mcp"))
        .exits(3)
        .says("Is it running?");
}
