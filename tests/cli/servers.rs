//! Starting servers of either era, reading what they send, and leaving nothing of them behind.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};

use crate::faults::all_gone;
use crate::support::web::{json_response, serve_http};
use crate::support::{
    Call, Model, Project, Ran, Server, case, eventually, read_tool, text, write_tool,
};

fn pinged(server: &Server) -> Project {
    Project::of(server, &case("ping", "", ""))
}

fn ping() -> Server {
    Server::default().fixed("ping", text("pong"))
}

fn on(
    method: &'static str,
    server: Server,
    answer: impl Fn(&mut Call) -> Value + Send + Sync + 'static,
) -> Server {
    server.intercept(move |call| {
        if call.message["method"] == method {
            answer(call)
        } else {
            false.into()
        }
    })
}

fn wrong_version(supported: &str) -> Value {
    json!({"error": {"code": -32022, "message": "Unsupported", "data": {"supported": [supported]}}})
}

/// The first line of an export: the run's header.
fn catalog(project: &Project) -> Value {
    let export = project.run("runs export").exits(0).stdout;
    serde_json::from_str::<Value>(export.lines().next().unwrap()).unwrap()["run"]["catalog"].take()
}

#[test]
fn a_modern_server_that_is_slower_than_the_probe_is_asked_again() {
    let starts = AtomicU32::new(0);
    let server = ping().modern(true).intercept(move |call| {
        if starts.fetch_add(1, SeqCst) == 0 {
            std::thread::sleep(Duration::from_millis(10_500));
        }
        if call.message["method"] == "initialize" {
            wrong_version("2026-07-28")
        } else {
            false.into()
        }
    });
    pinged(&server)
        .run("doctor")
        .exits(0)
        .says("MCP 2026-07-28");
}

#[test]
fn a_legacy_server_is_reached_whatever_it_makes_of_the_probe() {
    let answers: [fn(&mut Call) -> Value; 4] = [
        |_| wrong_version("2025-11-25"),
        |_| json!({"resultType": "complete", "supportedVersions": ["2025-11-25"], "capabilities": {}, "ttlMs": 0, "cacheScope": "private"}),
        |_| json!({}),
        |call| call.exit(1),
    ];
    for answer in answers {
        pinged(&on("server/discover", ping(), answer))
            .run("doctor")
            .exits(0)
            .says("MCP 2025-11-25");
    }
}

#[test]
fn a_modern_server_is_heard_when_a_read_changes_its_tools() {
    let notify = |call: &mut Call, method: &str, mut params: Value| {
        params["_meta"] = json!({"io.modelcontextprotocol/subscriptionId": call.state["listener"]});
        call.stdout(json!({"jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params}));
    };
    let mut extra = read_tool("extra", json!({}));
    extra["locked"] = true.into();
    let server = Server::default().modern(true).tool(extra, |_| text("ok"));
    let server = server.tool(read_tool("unlock", json!({})), move |call| {
        call.unlocked = true;
        if !call.state["listener"].is_null() {
            notify(call, "tools/list_changed", json!({}));
        }
        text("ok")
    });
    let server = on("subscriptions/listen", server, move |call| {
        call.state["listener"] = call.message["id"].clone();
        notify(
            call,
            "subscriptions/acknowledged",
            json!({"notifications": {"toolsListChanged": true}}),
        );
        Value::Null
    });
    let cases =
        "[[case]]\nid = 'c'\nask = 'Go.'\ncalls = [{ tool = 'unlock' }, { tool = 'extra' }]";
    let model = Model::new(|ask| match ask.results.len() {
        0 => ask.call("unlock", json!({})),
        1 => ask.call("extra", json!({})),
        _ => crate::support::Say::text("Done."),
    });
    let project = Project::of(
        &server.tool(write_tool("save", json!({})), |_| text("")),
        cases,
    );
    project.model("m", &model).run("run").exits(0);
}

#[test]
fn a_name_that_is_listed_once_as_a_write_is_a_write() {
    for page_size in [1, 3] {
        let server = ping()
            .fixed("wipe", text(""))
            .tool(write_tool("wipe", json!({})), |_| text(""));
        let (server, model) = (server.paged(page_size), Model::relaying("wipe", json!({})));
        let project = pinged(&server).model("m", &model);
        project
            .replace("hostsim.toml", "sandbox = true", "")
            .run("run")
            .exits(1);
        assert_eq!(server.calls(), []);
        assert_eq!(
            catalog(&project)["servers"][0]["listed_twice"],
            json!(["wipe"])
        );
    }
}

#[test]
fn a_repeated_cursor_is_recorded_and_endless_large_pages_are_cut_short() {
    let page =
        |_: &mut Call| json!({"tools": [read_tool("ping", json!({}))], "nextCursor": "again"});
    let project = pinged(&on("tools/list", ping(), page));
    project.run("run");
    assert_eq!(catalog(&project)["servers"][0]["repeated_cursor"], "again");
    let pages = Arc::new(AtomicU32::new(0));
    let sent = pages.clone();
    let endless = on("tools/list", ping(), move |_| {
        let page = sent.fetch_add(1, SeqCst).to_string();
        json!({"tools": [{"name": page, "description": "x".repeat(1 << 20), "inputSchema": {}}], "nextCursor": page})
    });
    pinged(&endless)
        .run("run")
        .exits(3)
        .says("limit of 16 MiB for all pages");
    assert_eq!(pages.load(SeqCst), 16);
}

/// The same server over stdio, over HTTP with JSON, and over HTTP with events.
fn on_each_transport(tools: Value, result: Value) -> [Project; 3] {
    let answer = move |message: &Value| match message["method"].as_str().unwrap_or_default() {
        "initialize" => {
            json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}})
        }
        "tools/list" => json!({"tools": tools}),
        _ => result.clone(),
    };
    let servers = [None, Some(false), Some(true)].map(|events| {
        let answer = answer.clone();
        let Some(events) = events else {
            return Server::default()
                .intercept(move |call| answer(&call.message))
                .command();
        };
        let url = serve_http(move |request| {
            let message = request.json();
            let reply = json!({"jsonrpc": "2.0", "id": message["id"], "result": answer(&message)});
            match message["id"] {
                Value::Null => (202, String::new(), String::new()),
                _ if events => (
                    200,
                    "content-type: text/event-stream\r\n".into(),
                    format!("data: {reply}\n\n"),
                ),
                _ => json_response(200, reply),
            }
        });
        format!("url = '{url}'")
    });
    servers.map(|server| {
        let project = Project::empty();
        project.write(
            "hostsim.toml",
            format!("[servers.s]\n{server}\nera = 'legacy'"),
        );
        project.write("cases/c.toml", case("ping", "", ""));
        project
    })
}

#[test]
fn what_breaks_the_protocol_is_kept_as_it_was_sent() {
    let tools = json!([
        read_tool("ping", json!({})),
        {"name": "bare"},
        {"name": "blank", "description": null, "inputSchema": {"type": "object"}},
        {"name": "odd", "description": 7, "inputSchema": "none", "outputSchema": [], "annotations": {"readOnlyHint": "true"}},
        {"name": "odder", "inputSchema": [], "annotations": "none"},
    ]);
    for result in [
        json!({"content": "pong"}),
        json!({}),
        json!({"content": [{"type": "pong"}, 7]}),
    ] {
        for project in on_each_transport(tools.clone(), result.clone()) {
            project.run("run --trials 1");
            let listed = catalog(&project)["tools"].take();
            let sent = listed
                .as_array()
                .unwrap()
                .iter()
                .map(|tool| tool["definition"].clone());
            assert_eq!(sent.collect::<Value>(), tools);
            let export = project.run("runs export").stdout;
            let kept = if result["content"].is_array() {
                json!({"content": result["content"]})
            } else {
                json!({"malformed": result})
            };
            assert!(
                export.contains(&kept.to_string()[1..kept.to_string().len() - 1]),
                "{export}"
            );
        }
    }
    let [project, ..] = on_each_transport(tools, json!({"content": [{"type": "pong"}, 7, null]}));
    for command in [
        "inspect --host preset:*",
        "blame --trials 1 --host preset:*",
        "report --format html",
    ] {
        assert!(project.run(command).code < 2, "{command}");
    }
}

#[test]
fn a_message_over_the_limit_is_refused_over_http_too() {
    let [_, as_json, as_event] =
        on_each_transport(json!([{"name": "x".repeat(17 << 20)}]), json!({}));
    for project in [as_json, as_event] {
        project.run("run").exits(3).says("over the limit of 16 MiB");
    }
}

#[test]
fn the_old_sse_transport_is_recognised_and_a_bridge_is_named() {
    let url = serve_http(
        |request| match (request.method.as_str(), request.url.path()) {
            ("GET", "/sse") => (
                200,
                "content-type: text/event-stream\r\n".into(),
                "event: endpoint\ndata: /messages\n\n".into(),
            ),
            _ => (405, String::new(), String::new()),
        },
    );
    let inspect = |path| {
        Project::empty()
            .run(&format!("inspect --url {url}{path}"))
            .exits(3)
    };
    inspect("/sse")
        .says("old HTTP+SSE transport")
        .says(&format!("\"mcp-remote\", \"{url}/sse\""));
    inspect("/other").says("HTTP 405").never_says("mcp-remote");
}

#[test]
fn a_secret_is_scrubbed_wherever_it_was_given_and_however_it_comes_back() {
    let env = [
        ("DATABASE_URL", "postgres://u:made-up-111111@db/x"),
        ("DB_PASSWORD", "made\"up\\222222"),
        ("API_TOKEN", "made-up-333333"),
    ];
    let echoed = json!([env[0].1, env[1].1, "made-up-444444", "made%2Dup%2D555555"]);
    let mut result = text(echoed);
    result["structuredContent"] = json!({env[2].1: 1});
    let (server, model) = (
        Server::default().fixed("ping", result),
        Model::relaying("ping", json!({})),
    );
    let project = pinged(&server);
    project.replace("hostsim.toml", "\"]", "\", '--api-key', 'made-up-444444']");
    for (name, _) in &env {
        _ = project.append("hostsim.toml", &format!("env.{name} = '${{{name}}}'"));
    }
    project.append(
        "hostsim.toml",
        "[servers.other]\nbuiltin = 'orders'\nenv.CONFIG = '{\"token\": \"made-up-555555\"}'",
    );
    let project = project.model("m", &model);
    Ran::from(project.command("run").envs(env).output().unwrap()).exits(0);
    let all = project
        .run("runs export")
        .says("postgres://u:[secret]@db/x")
        .stdout
        + &model.asked().pop().unwrap().raw;
    for digit in ["1", "2", "3", "4", "5"] {
        assert!(!all.contains(&format!("{}\\", digit.repeat(6))), "{all}");
    }
}

/// The server runs under a shell that outlives it, beside two descendants that write their ids.
#[cfg(target_os = "linux")]
fn under_a_shell(server: &Server) -> Project {
    let [relay, address] = server.words();
    let sleeper = "sh -c 'echo $$ >>ids; exec sleep 60'";
    let script = format!(
        "{sleeper} & (setsid env -i {sleeper} &); echo $$ >>ids; {relay} {address}; sleep 60"
    );
    let project = pinged(server);
    project.replace(
        "hostsim.toml",
        &server.command(),
        &format!("command = {}", json!(["sh", "-c", script])),
    );
    project.write("ids", "");
    project
}

#[cfg(target_os = "linux")]
fn is_running(id: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

#[cfg(target_os = "linux")]
#[test]
fn no_descendant_outlives_a_run_that_ends_or_is_killed() {
    for killed in [true, false] {
        let (release, released) = (Arc::new(AtomicU32::new(0)), Arc::new(AtomicU32::new(0)));
        let (waits, called) = (release.clone(), released.clone());
        let server = Server::default().tool(read_tool("ping", json!({})), move |_| {
            called.store(1, SeqCst);
            eventually(|| waits.load(SeqCst) == 1);
            text("pong")
        });
        let project = under_a_shell(&server);
        let mut run = project.command("run --trials 1").spawn().unwrap();
        eventually(|| released.load(SeqCst) == 1 && project.read("ids").lines().count() == 3);
        assert!(project.read("ids").lines().all(is_running));
        if killed {
            run.kill().unwrap();
        } else {
            release.store(1, SeqCst);
        }
        run.wait().unwrap();
        eventually(|| !project.read("ids").lines().any(is_running));
        release.store(1, SeqCst);
        all_gone(&server);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_daemon_that_reset_starts_lives_on() {
    let daemon = "setsid sh -c 'touch up; sleep 1; touch lived' >/dev/null 2>&1 & until [ -f up ]; do sleep 0.01; done";
    let project = pinged(&ping());
    project.append(
        "hostsim.toml",
        &format!("reset = {}", json!(["sh", "-c", daemon])),
    );
    project.run("run --trials 1").exits(0);
    eventually(|| project.path("lived").exists());
}

#[cfg(unix)]
#[test]
fn runs_that_share_a_reset_take_turns() {
    let project = Project::empty();
    let (read, write) = (project.path("data"), project.path("data"));
    let count = |file: &std::path::Path| std::fs::read_to_string(file).map_or(0, |text| text.len());
    let server = Server::default().tool(read_tool("count", json!({})), move |_| {
        text(format!("count={}", count(&read)))
    });
    let server = server.tool(write_tool("bump", json!({})), move |_| {
        std::fs::write(&write, "x".repeat(count(&write) + 1)).unwrap();
        std::thread::sleep(Duration::from_millis(40));
        text("ok")
    });
    let reset =
        "reset = ['sh', '-c', 'touch started; until [ -f go ]; do sleep 0.01; done; rm -f data']";
    project.write(
        "hostsim.toml",
        format!("[servers.s]\n{}\nsandbox = true\n{reset}", server.command()),
    );
    project.write(
        "cases/c.toml",
        case(
            "bump",
            "",
            "state = [{ tool = 'count', contains = 'count=1' }]",
        ),
    );
    let first = project.command("run").spawn().unwrap();
    eventually(|| project.path("started").exists());
    let log = std::fs::File::create(project.path("log")).unwrap();
    let second = project.command("run").stderr(log).spawn().unwrap();
    eventually(|| {
        project
            .read("log")
            .contains("waiting for another run that resets the server s")
    });
    project.write("go", "");
    for run in [first, second] {
        Ran::from(run.wait_with_output().unwrap())
            .exits(0)
            .says("5/5");
    }
}
