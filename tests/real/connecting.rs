//! Reaching real servers that are slow, old, or behind OAuth.

use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use serde_json::json;

use crate::in_repository;
use crate::support::web::{log_in, open_page};
use crate::support::{Model, Project, Ran, Say, case, eventually};

/// A server that listens on loopback until it is dropped. Its output is in the project's `log`.
struct Listening(Child, String);

impl Listening {
    fn start(project: &Project, words: &[&str]) -> Self {
        let address = std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .arg(address.port().to_string())
            .stderr(Stdio::null());
        command.envs([
            ("FASTMCP_CHECK_FOR_UPDATES", "off"),
            ("PYTHONUNBUFFERED", "1"),
        ]);
        let log = std::fs::File::create(project.path("log")).unwrap();
        let server = Self(
            command.stdout(log).spawn().unwrap(),
            format!("http://{address}"),
        );
        eventually(|| std::net::TcpStream::connect(address).is_ok());
        server
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

fn on_the_python_sdk(seconds: &str) -> Project {
    let command = json!(["python", in_repository("tests/real/sdk_server.py"), seconds]);
    let project = Project::empty();
    project.write("hostsim.toml", format!("[servers.s]\ncommand = {command}"));
    project
}

#[test]
#[ignore = "second suite"]
fn a_python_server_that_takes_over_ten_seconds_to_start() {
    on_the_python_sdk("10.5")
        .run("doctor")
        .exits(0)
        .says("1 tool, MCP 2026-07-28");
}

#[test]
#[ignore = "second suite"]
fn a_python_server_announces_a_tool_after_a_read() {
    let model = Model::new(|ask| match ["unlock", "extra"].get(ask.results.len()) {
        Some(tool) => ask.call(tool, json!({})),
        None => Say::text("Done."),
    });
    let project = on_the_python_sdk("0").model("m", &model);
    project
        .write("cases/c.toml", case("unlock", "", ""))
        .run("run --trials 1")
        .exits(0);
    assert_eq!(model.asked().pop().unwrap().results.len(), 2);
}

#[test]
#[ignore = "second suite"]
fn fastmcp_on_the_old_transport_is_recognised() {
    let (project, file) = (
        Project::empty(),
        in_repository("tests/real/fastmcp_server.py"),
    );
    let words = [
        "fastmcp",
        "run",
        file.to_str().unwrap(),
        "-t",
        "sse",
        "--host",
        "127.0.0.1",
        "--port",
    ];
    let server = Listening::start(&project, &words);
    project
        .run(&format!("inspect --url {}/sse", server.1))
        .exits(3)
        .says("mcp-remote");
}

#[test]
#[ignore = "second suite"]
fn fastmcp_with_its_own_oauth_provider() {
    let (project, home) = (Project::empty(), Project::empty());
    let file = in_repository("tests/real/oauth_server.py");
    let server = Listening::start(&project, &["python", file.to_str().unwrap()]);
    let (origin, waiting) = (server.1.clone(), Mutex::new(0));
    // The token expires once all 16 trials are under way.
    let model = Model::new(move |ask| {
        if ask.number == 15 {
            open_page(&format!("{origin}/expire"));
        }
        *waiting.lock().unwrap() += 1;
        eventually(|| *waiting.lock().unwrap() >= 16);
        ask.relay("whoami", json!({}))
    });
    project.write(
        "hostsim.toml",
        format!("[servers.crm]\nurl = '{}/mcp'\noauth = {{}}", server.1),
    );
    project.write("cases/c.toml", case("whoami", "", ""));
    let project = project.model("m", &model);
    let command = |args: &str| {
        let mut command = project.command(args);
        command.env("HOME", home.path(""));
        command
    };
    let run = |args: &str| Ran::from(command(args).output().unwrap());
    run(&format!("inspect --url {}/mcp", server.1))
        .exits(3)
        .says("hostsim login http");
    log_in(&mut command("login crm --no-browser"))
        .exits(0)
        .says("with read");
    let results = run("run --trials 16 --jobs 16 --format json")
        .exits(0)
        .json();
    assert_eq!(
        [&results["cells"][0]["passed"], &results["usage"]["trials"]],
        [16, 16]
    );
    assert_eq!(
        project.read("log").matches("POST /token").count(),
        2,
        "a sign-in and a refresh"
    );
    run("runs export")
        .says("You sent Bearer [secret]")
        .never_says("test_access_token");
    open_page(&format!("{}/revoke", server.1));
    run("run")
        .exits(3)
        .says("was revoked")
        .says("hostsim login crm");
}
