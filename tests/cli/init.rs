//! `hostsim init`.

mod settings;

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::{Model, Project, Ran, Say, Server, read_tool, text, write_tool};

const HOSTSIM: &str = env!("CARGO_BIN_EXE_hostsim");

fn shop() -> Server {
    let mut find = read_tool(
        "find",
        json!({"city": {"enum": ["BCN-02"]}, "id": {"type": "string"}}),
    );
    find["description"] = "Finds {{ orders }}. Slowly.".into();
    find["inputSchema"]["required"] = json!(["city", "id"]);
    Server::default()
        .tool(find, |_| text("none"))
        .tool(write_tool("refund", json!({})), |_| text("ok"))
}

fn run(project: &Project, args: &[&str], variables: &[(&str, &str)]) -> Ran {
    project
        .command("")
        .args(args)
        .envs(variables.iter().copied())
        .output()
        .unwrap()
        .into()
}

fn servers(project: &Project) -> Value {
    toml::from_str::<Value>(&project.read("hostsim.toml")).unwrap()["servers"].take()
}

#[test]
fn a_command_gives_a_project_that_runs_once_a_draft_is_accepted() {
    let (project, server) = (Project::empty(), shop());
    let [program, address] = server.words();
    project.write(
        "mcp.json",
        json!({"mcpServers": {"shop": {"command": program, "args": [address]}}}).to_string(),
    );
    let ran = project.run("init --from mcp.json").exits(0);
    let config = project.read("hostsim.toml");
    let config = regex::Regex::new(r"(?s)command = \[.*?\]")
        .unwrap()
        .replace(&config, "command = […]");
    insta::assert_snapshot!(
        [&ran.stdout, &*config, &project.read("cases/tools.toml")].join("---\n")
    );
    assert_eq!((ran.stderr.as_str(), server.calls().len()), ("", 0));

    project
        .run("blame")
        .exits(2)
        .says("nothing to run (2 draft cases)");
    project.write(
        "cases/tools.toml",
        project
            .read("cases/tools.toml")
            .replacen("\ndraft = true", "", 1),
    );
    project
        .run("run")
        .exits(0)
        .says("skipping 1 draft case")
        .never_says("warning");
}

#[test]
fn a_command_after_two_dashes_is_found_from_another_folder() {
    let project = Project::empty();
    let ran = run(
        &project,
        &[
            "init",
            "-C",
            "new/desk",
            "--env",
            "DESK_TOKEN=hunter22",
            "--",
            HOSTSIM,
            "demo-server",
        ],
        &[],
    );
    ran.exits(0)
        .says("export DESK_TOKEN=…")
        .says("hostsim -C new/desk blame");
    let config = project.read("new/desk/hostsim.toml");
    assert!(
        config.contains("[servers.hostsim]") && !config.contains("hunter22"),
        "{config}"
    );
}

#[cfg(unix)]
#[test]
fn relative_paths_and_working_folders_go_on_working() {
    let project = Project::empty();
    project.write("app/serve.sh", format!("exec '{HOSTSIM}' demo-server"));
    project
        .run("init -C one -- sh app/serve.sh")
        .exits(0)
        .says("Connected to serve");
    project.write(
        ".vscode/mcp.json",
        r#"{"servers": {
        "a": {"command": "sh", "args": ["serve.sh"], "cwd": "${workspaceFolder}/app"},
        "b": {"command": "sh app/serve.sh"}}}"#,
    );
    let made = project.json("init -C two --from .vscode/mcp.json");
    assert_eq!(
        (made["servers"].as_array().unwrap().len(), &made["warnings"]),
        (2, &json!([]))
    );
    assert!(
        project
            .read("two/cases/tools.toml")
            .contains("\"b/get_order\"")
    );
}

#[test]
fn an_address_and_codex_headers_keep_their_secrets_out() {
    let (project, codex) = (Project::empty(), Project::empty());
    let mut server = project.command("demo-server --http 0").spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let keyed = format!("{url}?api_key=hunter22");
    let ran = run(
        &project,
        &[
            "init",
            "--url",
            &keyed,
            "--header",
            "Authorization: Bearer hunter33",
        ],
        &[],
    );
    codex.write("config.toml", format!(
        "[mcp_servers.desk]\nurl = '{url}'\nbearer_token_env_var = 'DESK'\ntool_timeout_sec = 5\n\
         http_headers = {{ X-Api-Key = 'hunter44', X-Region = 'eu' }}"
    ));
    let from_codex = run(
        &codex,
        &["init", "--from", "config.toml"],
        &[("DESK", "hunter55")],
    );
    server.kill().and_then(|()| server.wait()).unwrap();

    ran.exits(0).never_says("hunter");
    let headers = json!({"Authorization": "Bearer ${SERVER_TOKEN}"});
    let url_written = format!("{url}?api_key=${{SERVER_API_KEY}}");
    assert_eq!(
        servers(&project)["server"],
        json!({"url": url_written, "headers": headers})
    );
    from_codex.exits(0);
    let headers = json!({"Authorization": "Bearer ${DESK}", "X-Api-Key": "${DESK_API_KEY}", "X-Region": "eu"});
    assert_eq!(
        servers(&codex)["desk"],
        json!({"url": url, "headers": headers, "timeout_s": 5})
    );
}

#[test]
fn the_server_gets_its_secrets_and_the_project_gets_variables() {
    let (project, server) = (Project::empty(), shop());
    let [program, address] = server.words().map(|word| json!(word));
    project.write(".env", "# local\nexport FROM_FILE_TOKEN='hunter55'\n");
    project.write("mcp.json", format!(
        "\u{feff}// Mine\r\n{{\"servers\": {{\"shop\": {{ /* local */\r\n\
         \"command\": {program}, \"args\": [{address}, \"--token\", \"hunter11\",], \"envFile\": \".env\",\r\n\
         \"env\": {{\"API_KEY\": \"hunter22\", \"DB\": \"postgres://app:hunter33@db/x\", \"PORT\": 80,\r\n\
         \"OPENAI_API_KEY\": \"hunter44\", \"A\": \"${{input:shop-pin}}\", \"B\": \"${{env:MINE}}\"}}}}}}}}"
    ));
    project
        .run("init --from mcp.json")
        .exits(2)
        .says("SHOP_PIN is not set");
    let ran = run(
        &project,
        &["init", "--from", "mcp.json"],
        &[("SHOP_PIN", "1"), ("MINE", "2")],
    );
    ran.exits(0).says("export API_KEY=…").never_says("hunter");
    let written = &servers(&project)["shop"];
    assert_eq!(written["command"][3], "${SHOP_TOKEN}");
    assert_eq!(
        written["env"],
        json!({
            "A": "${SHOP_PIN}", "API_KEY": "${API_KEY}", "B": "${MINE}", "PORT": "80",
            "DB": "postgres://app:${SHOP_PASSWORD}@db/x", "FROM_FILE_TOKEN": "${FROM_FILE_TOKEN}",
            "OPENAI_API_KEY": "${SHOP_OPENAI_API_KEY}",
        })
    );
    let (_, environment) = &server.children()[0];
    assert!(
        ["API_KEY=hunter22", "app:hunter33@", "=hunter55"]
            .iter()
            .all(|v| environment.contains(v))
    );
}

#[test]
fn servers_that_are_off_or_broken_do_not_stop_the_others() {
    let project = Project::empty();
    let desk = json!({"command": HOSTSIM, "args": ["demo-server"]});
    let own = json!({"mcpServers": {"desk": desk}});
    let global =
        json!({"gone": {"command": "./missing"}, "off": {"command": "./off", "disabled": true}});
    project.write(
        "claude.json",
        json!({"mcpServers": global, "projects": {".": own}}).to_string(),
    );
    project
        .run("init --from claude.json --server dsk")
        .exits(2)
        .says("did you mean `desk`?");
    project
        .run("init -C only --from claude.json --server desk")
        .exits(0)
        .never_says("warning");
    let ran = project.run("init --from claude.json").exits(0);
    ran.says("the server gone did not start")
        .says("the server off was left out");
    assert_eq!(servers(&project).as_object().unwrap().len(), 1);
    assert!(project.read("hostsim.toml").contains("# [servers.gone]"));
}

#[test]
fn both_layouts_of_opencodes_config_are_read() {
    let desk = |timeout| {
        let environment = json!({"A": "{env:MINE}", "B": "{file:~/.secrets/desk-pin}"});
        json!({"type": "local", "command": [HOSTSIM, "demo-server"], "environment": environment, "timeout": timeout})
    };
    let off = json!({"type": "remote", "url": "http://127.0.0.1:1/mcp", "enabled": false});
    let phases = json!({"startup": 45_000, "request": 45_000});
    for mcp in [
        json!({"desk": desk(json!(45_000)), "off": off}),
        json!({"servers": {"desk": desk(phases), "off": off}}),
    ] {
        let project = Project::empty();
        project.write(
            "opencode.jsonc",
            json!({"model": "a/b", "mcp": mcp}).to_string(),
        );
        run(
            &project,
            &["init", "--from", "opencode.jsonc"],
            &[("MINE", "1"), ("DESK_PIN", "2")],
        )
        .exits(0)
        .says("the server off was left out");
        let env = json!({"A": "${MINE}", "B": "${DESK_PIN}"});
        let desk = json!({"command": [HOSTSIM, "demo-server"], "env": env, "start_timeout_s": 45, "timeout_s": 45});
        assert_eq!(servers(&project), json!({"desk": desk}));
    }
}

#[test]
fn a_timeout_of_unknown_unit_is_not_taken_for_milliseconds() {
    let project = Project::empty();
    let desk = json!({"command": HOSTSIM, "args": ["demo-server"], "timeout": 60});
    project.write("a.json", json!({"mcpServers": {"desk": desk}}).to_string());
    project.run("init --from a.json").exits(0);
    assert_eq!(
        servers(&project)["desk"],
        json!({"command": [HOSTSIM, "demo-server"]})
    );
}

#[test]
fn codexs_passed_variables_and_hidden_tools_are_not_lost() {
    let project = Project::empty();
    project.write(
        "config.toml",
        format!(
            "[mcp_servers.desk]\ncommand = '{HOSTSIM}'\nargs = ['demo-server']\n\
         env_vars = ['A', {{ name = 'B', source = 'local' }}]\nstartup_timeout_ms = 40500\n\
         enabled_tools = ['get_order', 'get_policy']\ndisabled_tools = ['get_policy']"
        ),
    );
    project
        .run("init --from config.toml")
        .exits(0)
        .never_says("warning");
    let desk = &servers(&project)["desk"];
    assert_eq!(desk["env"], json!({"A": "${A:-}", "B": "${B:-}"}));
    assert_eq!(desk["start_timeout_s"], 40.5);
    assert!(
        project
            .read("hosts/my-codex.toml")
            .contains("settings = [\"config.toml\"]")
    );
}

#[test]
fn tools_that_another_program_hides_come_with_the_lines_that_hide_them() {
    let project = Project::empty();
    let desk =
        json!({"command": HOSTSIM, "args": ["demo-server"], "disabledTools": ["get_policy"]});
    project.write(
        "mcp.json",
        json!({"mcpServers": {"desk": desk}}).to_string(),
    );
    let ran = project.run("init --from mcp.json").exits(0);
    let (_, advice) = ran.stderr.split_once("hosts/my-agent.toml:").unwrap();
    let tools = json!({"exclude": ["get_policy"]});
    assert_eq!(
        toml::from_str::<Value>(advice).unwrap(),
        json!({"tools": tools})
    );
}

#[test]
fn nothing_is_written_when_no_server_answers() {
    let project = Project::empty();
    project
        .run("init -C new -- ./missing")
        .exits(3)
        .says("Nothing was written");
    assert!(!project.path("new").exists());
}

#[test]
fn the_demo_is_written_whole_and_never_over_a_file() {
    let project = Project::empty();
    insta::assert_snapshot!(project.run("init --demo try").exits(0).stdout);
    project
        .run("-C try run --host plain --case tracking-*")
        .exits(0);

    project.write("mine/hosts/plain.toml", "# mine");
    project
        .run("init --demo mine")
        .exits(2)
        .says("already has hosts/plain.toml");
    run(
        &project,
        &["init", "-C", "mine", "--", HOSTSIM, "demo-server"],
        &[],
    )
    .exits(2);
    assert_eq!(project.read("mine/hosts/plain.toml"), "# mine");
    assert!(!project.path("mine/hostsim.toml").exists());
}

#[test]
fn a_bad_config_is_refused_with_its_cause_and_without_its_secrets() {
    let deep = "[".repeat(100_000);
    for (file, content, cause) in [
        ("a.json", "{\n\"token\": \"hunter22\" oops}", "line 2"),
        (
            "a.toml",
            "[mcp_servers.a]\ntoken = hunter22",
            "line 2 is not valid TOML",
        ),
        ("a.json", &deep, "limit of 64 levels"),
        ("a.json", "{}", "lists no server"),
        (
            "a.json",
            r#"{"servers": {"a": {"args": []}}}"#,
            "neither a `command` nor a `url`",
        ),
        (
            "a.json",
            r#"{"servers": {"a": {"type": "sse", "url": "x"}}}"#,
            "old SSE transport",
        ),
    ] {
        let project = Project::empty();
        let ran = project
            .write(file, content)
            .run(&format!("init --from {file}"));
        ran.exits(2).says(file).says(cause).never_says("hunter22");
    }
}

#[test]
fn a_servers_oauth_client_is_copied_and_what_cannot_be_is_named() {
    let project = Project::empty();
    let signed_out = Model::new(|_| Say::refusal(401, "Sign in."));
    let url = &signed_out.url;
    let oauth = json!({
        "clientId": "desk-app", "clientSecret": "hunter22", "callbackPort": 8123,
        "scopes": "read write", "authServerMetadataUrl": format!("{url}/metadata"),
    });
    let listed = json!({
        "crm": {"type": "http", "url": url, "oauth": oauth},
        "wiki": {"type": "http", "url": url, "headersHelper": "./token.sh hunter33"},
    });
    project.write("mcp.json", json!({"mcpServers": listed}).to_string());
    let ran = project
        .run("init --from mcp.json")
        .exits(0)
        .never_says("hunter");
    ran.says("authServerMetadataUrl")
        .says("headersHelper")
        .says("hostsim login crm");
    let copied = json!({
        "client_id": "desk-app", "client_secret": "${CRM_CLIENT_SECRET}",
        "scopes": ["read", "write"], "redirect_port": 8123,
    });
    assert_eq!(
        servers(&project),
        json!({"crm": {"url": url, "oauth": copied}})
    );
}
