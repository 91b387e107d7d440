//! Servers that others wrote.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::{Model, Project, Ran, eventually};

/// One case whose call takes these arguments, all of them known to the rehearsal.
fn case(tool: &str, args: &str, more: &str) -> String {
    let names: Vec<_> = toml::from_str::<toml::Table>(&format!("a = {{ {args} }}")).unwrap()["a"]
        .as_table()
        .unwrap()
        .keys()
        .cloned()
        .collect();
    format!(
        "[[case]]\nid = '{tool}'\nask = 'Go.'\ncalls = [{{ tool = '{tool}', args = {{ {args} }}, known = {} }}]\n{more}\n",
        json!(names)
    )
}

fn project(server: &str, cases: &str) -> Project {
    let project = Project::empty();
    let server = server.replace("HERE", &project.path("").display().to_string());
    project
        .write(
            "hostsim.toml",
            format!("[defaults]\ntrials = 2\n[servers.real]\n{server}"),
        )
        .write("cases/c.toml", cases);
    project
}

fn fastmcp_file() -> String {
    crate::in_repository("tests/real/fastmcp_server.py")
        .display()
        .to_string()
}

/// `read` and `write` are the ids of two cases, and the names of their tools.
fn blames_a_hidden_tool_and_a_denied_write(
    project: Project,
    protocol: &str,
    read: &str,
    write: &str,
) {
    let project = project
        .host("plain", "")
        .host(
            "narrow",
            &format!("tools.exclude = ['{read}', '*_diff', 'move_*']"),
        )
        .host(
            "gated",
            "[[approval.rules]]\nwhen = 'not annotations.readOnlyHint'\naction = 'deny'",
        );
    assert_eq!(project.json("inspect")["servers"][0]["protocol"], protocol);
    let verdicts: Vec<_> = project.json("blame")["cells"]
        .as_array()
        .unwrap()
        .iter()
        .map(Project::verdict_of)
        .collect();
    assert_eq!(
        verdicts,
        [
            "pass",
            &format!("host tools:{read}"),
            "pass",
            "host approval:*",
            "pass",
            "pass"
        ],
        "{write}"
    );
}

#[test]
#[ignore = "second suite"]
fn filesystem() {
    let cases = case("read_text_file", "path = 'note.txt'", "")
        + &case(
            "write_file",
            "path = 'new.txt', content = 'Hi'",
            "state = [{ tool = 'list_directory', args = { path = '.' }, contains = 'new.txt' }]",
        );
    let project = project(
        "command = ['mcp-server-filesystem', 'data']\nwrites = ['write_file']\nreset = ['rm', '-f', 'data/new.txt']",
        &cases,
    );
    project.write("data/note.txt", "Hello.");
    blames_a_hidden_tool_and_a_denied_write(project, "2025-11-25", "read_text_file", "write_file");
}

#[test]
#[ignore = "second suite"]
fn git() {
    let staged =
        "state = [{ tool = 'git_diff_staged', args = { repo_path = 'repo' }, contains = 'Hello' }]";
    let cases = case("git_status", "repo_path = 'repo'", "")
        + &case(
            "git_add",
            "repo_path = 'repo', files = ['note.txt']",
            staged,
        );
    let project = project(
        "command = ['mcp-server-git', '--repository', 'repo']\nwrites = ['git_add']\nreset = ['git', '-C', 'repo', 'reset', '-q']",
        &cases,
    );
    project.write("repo/note.txt", "Hello.");
    let start = "git init -q && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m start";
    assert!(
        Command::new("sh")
            .args(["-c", start])
            .current_dir(project.path("repo"))
            .status()
            .unwrap()
            .success()
    );
    blames_a_hidden_tool_and_a_denied_write(project, "2026-07-28", "git_status", "git_add");
}

#[test]
#[ignore = "second suite"]
fn the_other_five_run_a_case_and_are_inspected() {
    let memory = "command = ['mcp-server-memory']\nenv.MEMORY_FILE_PATH = 'HERE/memory.jsonl'\nsandbox = true\nreset = ['rm', '-f', 'memory.jsonl']";
    let entity = "entities = [{ name = 'Ada', entityType = 'cat', observations = [] }]";
    let thought = "thought = 'Hm', nextThoughtNeeded = false, thoughtNumber = 1, totalThoughts = 1";
    let fastmcp = format!(
        "command = ['fastmcp', 'run', '{}', '--no-banner']\nenv.FASTMCP_CHECK_FOR_UPDATES = 'off'",
        fastmcp_file()
    );
    for (server, case) in [
        (
            "command = ['mcp-server-everything', 'stdio']\nread_only = ['get-sum']",
            case("get-sum", "a = 2, b = 3", ""),
        ),
        (
            memory,
            case(
                "create_entities",
                entity,
                "state = [{ tool = 'read_graph', contains = 'Ada' }]",
            ),
        ),
        (
            "command = ['mcp-server-sequential-thinking']\nsandbox = true",
            case("sequentialthinking", thought, ""),
        ),
        (
            "command = ['mcp-server-time', '--local-timezone', 'UTC']",
            case("get_current_time", "timezone = 'UTC'", ""),
        ),
        (&fastmcp, case("postage", "parcel = { weight = 2 }", "")),
    ] {
        let project = project(server, &case);
        project.run("run").exits(0).says("1 of 1 cell passes");
        assert_eq!(
            project.json("inspect")["hosts"].as_array().unwrap().len(),
            13
        );
    }
}

#[test]
#[ignore = "second suite"]
fn fastmcp_over_http_with_a_bearer_token() {
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let mut server = Command::new("fastmcp")
        .args([
            "run",
            &fastmcp_file(),
            "--no-banner",
            "-t",
            "http",
            "--host",
            "127.0.0.1",
            "--port",
            &port.to_string(),
        ])
        .envs([
            ("TOKEN", "open-sesame"),
            ("FASTMCP_CHECK_FOR_UPDATES", "off"),
        ])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually(|| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let config =
        format!("url = 'http://127.0.0.1:{port}/mcp'\nheaders.Authorization = 'Bearer ${{TOKEN}}'");
    let project = project(
        &config,
        &case(
            "postage",
            "parcel = { weight = 2 }",
            "answer.contains = '6.0'",
        ),
    );
    let project = project.model_with(
        "m",
        &Model::relaying("postage", json!({"parcel": {"weight": 2}})),
        "api = 'openai-chat'",
    );
    let [right, wrong] = ["open-sesame", "wrong-token"].map(|token| {
        project
            .command("run --model m")
            .env("TOKEN", token)
            .output()
            .unwrap()
    });
    server.kill().and_then(|()| server.wait()).unwrap();
    Ran::from(right).exits(0).says("2/2");
    Ran::from(wrong)
        .exits(3)
        .says("Check its credentials")
        .never_says("wrong-token");
}

/// Runs a case that passes only on unspoiled data, in several trials at once and in a shard.
fn writes_only_to_copies(project: &Project) {
    let contents = || {
        let mut listing = Command::new("sh");
        listing.args(["-c", "find data -type f | sort | xargs cksum"]);
        listing
            .current_dir(project.path(""))
            .output()
            .unwrap()
            .stdout
    };
    let before = contents();
    std::fs::create_dir(project.path("tmp")).unwrap();
    for args in ["run --trials 4", "run --trials 1 --shard 1/2"] {
        let ran = project
            .command(args)
            .env("TMPDIR", project.path("tmp"))
            .output()
            .unwrap();
        Ran::from(ran)
            .exits(0)
            .says("1 of 1 cell passes")
            .never_says("an earlier one wrote");
    }
    project.run("runs export").never_says("hostsim-fixture");
    assert!(!before.is_empty() && before == contents());
    assert_eq!(project.path("tmp").read_dir().unwrap().count(), 0);
}

fn shell_in_data(project: &Project, script: &str) {
    let status = Command::new("sh")
        .args(["-c", script])
        .current_dir(project.path("data"))
        .status();
    assert!(status.unwrap().success());
}

#[test]
#[ignore = "second suite"]
fn git_makes_the_same_branch_in_each_copy_of_a_fixture() {
    let branches = "state = [{ tool = 'git_branch', contains = 'mended', \
                    args = { repo_path = '/fixture', branch_type = 'local' } }]";
    let project = project(
        "command = ['mcp-server-git', '--repository', '${FIXTURE}']\nfixture = 'data'\nwrites = ['git_create_branch']",
        &case(
            "git_create_branch",
            "repo_path = '/fixture', branch_name = 'mended'",
            branches,
        ),
    );
    project.write("data/note.txt", "Hello.");
    shell_in_data(
        &project,
        "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm start",
    );
    writes_only_to_copies(&project);
}

#[test]
#[ignore = "second suite"]
fn sqlite_inserts_one_row_into_each_copy_of_a_fixture() {
    let total = "state = [{ tool = 'read_query', contains = '42', \
                 args.query = 'SELECT sum(amount) FROM refunds' }]";
    let project = project(
        "command = ['mcp-server-sqlite', '--db-path', '${FIXTURE}/shop.db']\nfixture = 'data'\n\
         read_only = ['read_query']\nwrites = ['write_query']",
        &case(
            "write_query",
            "query = 'INSERT INTO refunds (amount) VALUES (40)'",
            total,
        ),
    );
    let schema = "CREATE TABLE refunds (amount INTEGER); INSERT INTO refunds VALUES (2);";
    std::fs::create_dir(project.path("data")).unwrap();
    rusqlite::Connection::open(project.path("data/shop.db"))
        .unwrap()
        .execute_batch(schema)
        .unwrap();
    shell_in_data(&project, "chmod a-w shop.db");
    writes_only_to_copies(&project);
}

#[test]
#[ignore = "second suite"]
fn memory_makes_the_same_entity_in_each_copy_of_a_fixture() {
    // It returns only the entities that are new.
    let checks = "answer.contains = ['tabby']\nstate = [{ tool = 'read_graph', contains = ['Ada', 'Grace'] }]";
    let entity = "entities = [{ name = 'Ada', entityType = 'tabby', observations = [] }]";
    let project = project(
        "command = ['mcp-server-memory']\nenv.MEMORY_FILE_PATH = '${FIXTURE}/memory.jsonl'\n\
         fixture = 'data'\nwrites = ['create_entities']\nread_only = ['read_graph']",
        &case("create_entities", entity, checks),
    );
    let grace = json!({"type": "entity", "name": "Grace", "entityType": "dog", "observations": []});
    project.write("data/memory.jsonl", grace.to_string());
    writes_only_to_copies(&project);
}
