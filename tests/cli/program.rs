//! A host that is a real program: starting it, guarding it and clearing up after it.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{
    Agent, Model, Project, Ran, Say, Server, case, eventually, post, read_tool, send, text,
    write_tool,
};

fn shop() -> Server {
    Server::default().fixed("stock", text("There are 17 left."))
}

fn project(server: &Server, host: &str) -> Project {
    let project = Project::of(server, &case("stock", "", "answer.contains = ['17']"));
    project.host("agent", host)
}

fn with_shell(agent: Agent) -> Agent {
    agent.on_request(|request| {
        let shell = json!({"name": "shell", "description": "Runs a command.", "parameters": {"type": "object"}});
        request["tools"].as_array_mut().unwrap().push(json!({"type": "function", "function": shell}));
    })
}

fn names_called(agent: &Agent) -> Vec<Value> {
    let calls = agent
        .replies()
        .into_iter()
        .filter_map(|reply| reply["tool_calls"].as_array().cloned());
    calls
        .flatten()
        .map(|call| call["function"]["name"].clone())
        .collect()
}

#[test]
fn the_rehearsal_goes_through_both_taps_and_show_tells_of_it() {
    let (server, agent) = (shop(), Agent::default());
    let project = project(
        &server,
        &format!(
            "{}version = {}",
            agent.host(),
            json!([env!("CARGO_BIN_EXE_hostsim"), "--version"])
        ),
    );
    project.run("run --trials 2").exits(0);
    assert_eq!((server.calls().len(), agent.runs().len()), (2, 2));
    let [one, other] = &agent.runs()[..] else {
        unreachable!()
    };
    assert!(one.env["KEY"] != other.env["KEY"] && one.env["HOME"] != other.env["HOME"]);
    assert!(!Path::new(&one.env["HOME"]).exists());
    project
        .run("show stock")
        .exits(0)
        .says("There are 17 left.")
        .says("All done.")
        .says(concat!("version ", env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_model_of_any_api_answers_and_its_key_stays_at_the_tap() {
    for api in ["openai-chat", "openai-responses", "anthropic", "gemini"] {
        let (agent, model) = (
            Agent::default(),
            Model::new(|ask| ask.relay("stock", json!({}))),
        );
        let keys = format!("api = '{api}'\nname = 'm'\napi_key_env = 'THE_KEY'");
        let project = project(&shop(), &agent.host()).model_with("real", &model, &keys);
        let ran = project
            .command("run --trials 1")
            .env("THE_KEY", "real-key-123456")
            .output()
            .unwrap();
        Ran::from(ran).exits(0);
        let run = &agent.runs()[0];
        let headers = format!("{:?}", model.asked()[0].headers);
        assert!(
            headers.contains("real-key-123456") && !headers.contains(&run.env["KEY"]),
            "{api}"
        );
        assert!(!format!("{:?}", run.env).contains("real-key"), "{api}");
    }
}

#[test]
fn each_tap_refuses_a_caller_without_the_secret() {
    let agent = Agent::default().on_start(|run| {
        let (model, mcp) = (
            format!("{}/v1/messages", run.env["MODEL_URL"]),
            &run.env["MCP_URL"],
        );
        let wrong = mcp.replace(&run.env["KEY"], "tap0");
        let statuses = [model, wrong].map(|url| post(&url, "other", &json!({})).unwrap().0);
        run.exit = (statuses != [401, 401]).then_some((1, "let in"));
    });
    project(&shop(), &agent.host())
        .run("run --trials 1")
        .exits(0);
}

#[test]
fn a_call_to_the_programs_own_tool_never_reaches_it() {
    let model = Model::new(|ask| match ask.results.len() {
        0 => Say::Calls(vec![
            ("shell".into(), json!({})),
            ("unlisted".into(), json!({})),
        ]),
        2 => Say::Calls(vec![
            ("shell".into(), json!({})),
            ("stock".into(), json!({})),
        ]),
        _ => Say::text(ask.results.join(" | ")),
    });
    let agent = with_shell(Agent::default());
    let project = project(&shop(), &agent.host()).model("real", &model);
    project.run("run --trials 1").exits(0);
    assert_eq!(names_called(&agent), ["stock"]);
    let (unavailable, unknown) = (
        "Error: This tool is unavailable.",
        "Error: There is no tool named unlisted.",
    );
    assert_eq!(
        model.asked()[2].results,
        [unavailable, unknown, "There are 17 left.", unavailable]
    );
}

#[test]
fn builtin_lets_through_only_the_calls_that_it_names() {
    let model = Model::new(|ask| match ask.results.len() {
        0 => Say::call("shell", json!({"cmd": "rm"})),
        1 => Say::call("shell", json!({"cmd": "ls"})),
        _ => Say::text("17"),
    });
    let agent = with_shell(Agent::default()).on_call(|call| *call = Value::Null);
    let host = agent.host() + "builtin = [{ tool = 'shell', when = \"args.cmd == 'ls'\" }]";
    project(&shop(), &host)
        .model("real", &model)
        .run("run --trials 1")
        .exits(1);
    assert!(
        agent
            .replies()
            .iter()
            .all(|reply| !reply.to_string().contains("rm\\\""))
    );
    assert!(names_called(&agent).contains(&"shell".into()));
}

#[test]
fn an_own_tool_is_not_taken_for_the_servers_tool_of_that_name() {
    let server = shop().tool(write_tool("shell", json!({})), |_| text("ok"));
    let agent = Agent::default().on_request(|request| {
        request["tools"][1]["function"]["description"] = "Runs a command.".into();
    });
    let model = Model::new(|ask| ask.relay("shell", json!({})));
    project(&server, &agent.host())
        .model("real", &model)
        .run("run --trials 1")
        .exits(1);
    assert_eq!(names_called(&agent), [""; 0]);
}

#[test]
fn the_write_guard_holds_at_the_mcp_tap() {
    let server = shop().tool(write_tool("wipe", json!({})), |_| text("Wiped."));
    let project = project(
        &server,
        &Agent::default()
            .on_call(|call| call["name"] = "wipe".into())
            .host(),
    );
    project.replace("hostsim.toml", "sandbox = true", "");
    project.run("run --trials 1").exits(1);
    assert_eq!(server.calls(), []);
}

#[test]
fn a_side_request_costs_nothing() {
    let agent = Agent::default().on_start(|run| {
        let title =
            run.ask_model(&json!({"messages": [{"role": "user", "content": "A title, please."}]}));
        run.exit = title.is_none().then_some((1, "no title"));
    });
    let model = Model::new(|ask| ask.relay("stock", json!({})));
    let results = project(&shop(), &agent.host())
        .model("real", &model)
        .json("run --trials 1");
    assert_eq!(
        (&results["usage"]["model_requests"], model.asked().len()),
        (&json!(2), 2)
    );
}

#[test]
fn a_later_turn_needs_next() {
    let (agent, model) = (
        Agent::default(),
        Model::new(|ask| match ask.user.len() {
            1 => Say::text("Hello."),
            _ => ask.relay("stock", json!({})),
        }),
    );
    let host = agent.host();
    let project = project(&shop(), &host).model("real", &model);
    project.replace(
        "cases/cases.toml",
        "'Please do it.'",
        "['Hi.', 'Please do it.']",
    );
    project.run("run --trials 1").says("has no `next`");
    assert_eq!(model.asked().len(), 0);
    project.append(
        "hosts/agent.toml",
        &host.lines().nth(1).unwrap().replace("command", "next"),
    );
    project.run("run --trials 1").exits(0);
    assert_eq!(model.asked().last().unwrap().user, ["Hi.", "Please do it."]);
}

#[test]
fn a_program_that_does_not_work_is_an_error_and_never_blamed() {
    let exiting = |code, words| {
        Agent::default()
            .on_start(move |run| run.exit = Some((code, words)))
            .host()
    };
    let toolless = Agent::default()
        .on_request(|request| request["tools"] = json!([]))
        .host();
    for (host, message) in [
        (
            "program.command = ['no-such-agent']".into(),
            "cannot run `no-such-agent`",
        ),
        (exiting(7, "Out of luck."), "| Out of luck."),
        (exiting(0, "Bye."), "never reached the model tap"),
        (toolless, "offered the model no tool"),
    ] {
        let ran = project(&shop(), &host).run("blame --format json").exits(3);
        let cell = &ran.json()["cells"][0];
        assert_eq!(
            (&cell["status"], &cell["blame"]),
            (&json!("error"), &Value::Null)
        );
        assert!(
            cell["message"].as_str().unwrap().contains(message),
            "{cell}"
        );
    }
}

#[test]
fn a_models_error_ends_the_trial_at_the_tap() {
    let (agent, model) = (
        Agent::default(),
        Model::new(|_| Say::refusal(401, "Who are you?")),
    );
    project(&shop(), &agent.host())
        .model("real", &model)
        .run("run")
        .exits(3)
        .says("Who are you?");
    assert_eq!(agent.replies(), [""; 0]);
}

#[cfg(target_os = "linux")]
#[test]
fn nothing_is_left_after_a_timeout_an_interrupt_or_a_kill() {
    for signal in [None, Some("-INT"), Some("-KILL")] {
        let agent = Agent::default().on_start(|_| {
            loop {
                std::thread::park();
            }
        });
        let limit = if signal.is_some() { 600.0 } else { 0.5 };
        let project = project(&shop(), &format!("{}timeout_s = {limit}", agent.host()));
        let hostsim = project
            .command("run --trials 20 --jobs 16")
            .spawn()
            .unwrap();
        if let Some(signal) = signal {
            eventually(|| !agent.runs().is_empty());
            std::process::Command::new("kill")
                .args([signal, &hostsim.id().to_string()])
                .status()
                .unwrap();
        }
        let ran = Ran::from(hostsim.wait_with_output().unwrap());
        match signal {
            Some(_) => assert!(agent.runs().len() <= 4),
            None => drop(ran.exits(3).says("took over 0.5 s (timeout_s)")),
        }
        for run in agent.runs() {
            let state = || std::fs::read_to_string(format!("/proc/{}/stat", run.pid));
            eventually(|| state().ok().is_none_or(|state| state.contains(") Z ")));
            eventually(|| !Path::new(&run.env["HOME"]).exists());
            assert_eq!(post(&run.env["MCP_URL"], "", &json!({})), None);
        }
    }
}

#[test]
fn the_relay_carries_stdio_to_the_mcp_tap() {
    let agent = Agent::default().on_start(|run| {
        use std::io::Write;
        let words = std::fs::read(Path::new(&run.env["HOME"]).join("a/server.json")).unwrap();
        let words: Vec<String> = serde_json::from_slice(&words).unwrap();
        let (mut relay, piped) = (
            std::process::Command::new(&words[0]),
            std::process::Stdio::piped,
        );
        let mut relay = relay
            .args(&words[1..])
            .stdin(piped())
            .stdout(piped())
            .spawn()
            .unwrap();
        let lines = [
            json!({"method": "notifications/initialized"}),
            json!({"id": 7, "method": "tools/list"}),
        ];
        for line in &lines {
            writeln!(relay.stdin.as_mut().unwrap(), "{line}").unwrap();
        }
        let answer: Value =
            serde_json::from_slice(&relay.wait_with_output().unwrap().stdout).unwrap();
        run.exit = (answer["result"]["tools"][0]["name"] != "stock").then_some((1, "no list"));
    });
    let host = agent.host() + "files = { 'a/server.json' = '{{ servers[0].command | tojson }}' }";
    project(&shop(), &host).run("run --trials 1").exits(0);
}

#[test]
fn a_tool_that_a_server_adds_reaches_the_program() {
    let mut late = read_tool("late", json!({}));
    late["locked"] = true.into();
    let server = Server::default().tool(late, |_| text("17")).tool(
        write_tool("unlock", json!({})),
        |call| {
            call.unlocked = true;
            call.stdout(json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}));
            text("Unlocked.")
        },
    );
    let project = project(&server, &Agent::default().host());
    project.replace(
        "cases/cases.toml",
        "{ tool = 'stock'",
        "{ tool = 'unlock' }, { tool = 'late'",
    );
    project.run("run --trials 1").exits(0);
}

#[cfg(unix)]
#[test]
fn resume_keeps_a_trial_only_while_the_version_is_the_same() {
    let agent = Agent::default();
    let project = project(&shop(), &(agent.host() + "version = ['cat', 'version']"));
    for (version, flag, runs) in [
        ("1.0", "", 1),
        ("1.0", "--resume", 1),
        ("1.1", "--resume", 2),
        ("", "--replay", 2),
    ] {
        project.write("version", format!("agent {version}"));
        project.run(&format!("run --trials 1 {flag}")).exits(0);
        assert_eq!(agent.runs().len(), runs, "{version} {flag}");
    }
}

#[test]
fn mistakes_in_a_programs_file_are_named_at_their_lines() {
    let project = project(&shop(), "[program]\ncommand = ['agent', '{{ question }}']")
        .host("b", "[program]\nfiles = { '../out' = '' }")
        .host("c", "extends = 'live:codex'\n[results]\nmax_chars = 10")
        .host(
            "d",
            "[program]\ncommand = ['a']\nbuiltin = [{ tool = 'read', wen = 'true' }]",
        );
    insta::assert_snapshot!(project.run("hosts").exits(2).stderr);
}

#[cfg(unix)]
#[test]
fn hosts_and_doctor_say_which_programs_are_installed() {
    use std::os::unix::fs::PermissionsExt;
    let project = project(&shop(), "program.command = ['no-such-agent']");
    project.write(
        "bin/codex",
        "#!/bin/sh\necho 'A warning.' >&2; echo 'codex-cli 1.2.3'",
    );
    std::fs::set_permissions(project.path("bin/codex"), PermissionsExt::from_mode(0o755)).unwrap();
    let run = |args| project.run_without_path(args);
    run("hosts")
        .exits(0)
        .says("live:codex 1.2.3")
        .says("live:opencode not installed");
    run("hosts live:codex").exits(0).says("[program]");
    let doctor = run("doctor")
        .exits(3)
        .says("host live:codex: version 1.2.3");
    doctor.says("host agent: `no-such-agent` is not installed");
    run("run --host live:codex")
        .exits(3)
        .says("not the code mode of its default model");
}

#[test]
fn a_reply_that_the_program_did_not_wait_for_is_an_error_and_no_stopped_call() {
    let asked = std::sync::Arc::new(std::sync::Barrier::new(2));
    let heard = asked.clone();
    let model = Model::new(move |ask| {
        heard.wait();
        // For the tap to see that the connection has closed.
        std::thread::sleep(std::time::Duration::from_millis(500));
        ask.call("stock", json!({}))
    });
    let agent = Agent::default().on_start(move |run| {
        let tools = json!([{"type": "function", "function": {"name": "stock"}}]);
        let body =
            json!({"messages": [{"role": "user", "content": run.env["ASK"]}], "tools": tools});
        let url = format!("{}/v1/chat/completions", run.env["MODEL_URL"]);
        let _open = send(&url, &run.env["KEY"], &body);
        asked.wait();
    });
    let project = project(&shop(), &agent.host()).model("m", &model);
    project
        .run("blame --trials 1 --jobs 1")
        .exits(3)
        .says("gave up waiting for the model");
}
