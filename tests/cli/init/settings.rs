//! `init --from` and `import` on the permission settings of host programs.

use std::path::Path;

use serde_json::{Value, json};

use super::{HOSTSIM, run};
use crate::support::Project;

const SECRET: &str = "hunter22";

/// Each as its path and its text.
type Files = Vec<(&'static str, String)>;

/// For each program: the files of a team's repository, the first of which is given to hostsim, and
/// the `settings` of the host that it should make.
fn repositories() -> [(&'static str, Files, Value); 4] {
    let ops = json!({"command": HOSTSIM, "args": ["demo-server"], "env": {"OPS_TOKEN": SECRET}});
    let servers = json!({"mcpServers": {"ops": ops}}).to_string();
    let claude_code = json!({
        "permissions": {"deny": ["mcp__ops__refund_order"]},
        "env": {"ANTHROPIC_API_KEY": SECRET},
        "statusLine": {"type": "command", "command": "date"},
    });
    let codex = format!(
        "[mcp_servers.ops]\ncommand = '{HOSTSIM}'\nargs = ['demo-server']\n\
         env.OPS_TOKEN = '{SECRET}'\ndefault_tools_approval_mode = 'prompt'"
    );
    let policy =
        "[[rule]]\nmcpName = 'ops'\ntoolName = 'refund_order'\ndecision = 'deny'\npriority = 900";
    let opencode = json!({
        "mcp": {"ops": {"type": "local", "command": [HOSTSIM, "demo-server"]}},
        "provider": {"mine": {"options": {"apiKey": SECRET}}},
        "permission": {"ops_refund_order": "deny"},
    });
    [
        (
            "claude-code",
            vec![
                (".claude/settings.json", claude_code.to_string()),
                (".mcp.json", servers.clone()),
            ],
            json!([".claude/settings.json"]),
        ),
        (
            "codex",
            vec![(".codex/config.toml", codex)],
            json!([".codex/config.toml"]),
        ),
        (
            "gemini-cli",
            vec![
                (".gemini/settings.json", servers),
                (".gemini/policies/ops.toml", policy.into()),
            ],
            json!([".gemini/settings.json", {"from": ".gemini/policies", "to": "work/.gemini/policies"}]),
        ),
        (
            "opencode",
            vec![("opencode.json", opencode.to_string())],
            json!(["opencode.json"]),
        ),
    ]
}

fn with_files(files: &[(&str, String)]) -> Project {
    let project = Project::empty();
    for (path, text) in files {
        project.write(path, text);
    }
    project
}

fn host(project: &Project, name: &str) -> Value {
    toml::from_str(&project.read(&format!("hosts/{name}.toml"))).unwrap()
}

fn holds_the_secret(path: &Path) -> bool {
    match path.read_dir() {
        Ok(mut inside) => inside.any(|entry| holds_the_secret(&entry.unwrap().path())),
        Err(_) => {
            String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(SECRET)
        }
    }
}

#[test]
fn init_and_import_make_the_same_host_for_each_program_and_copy_no_secret() {
    for (program, files, settings) in repositories() {
        let given = files[0].0;
        let name = format!("my-{program}");
        let expected =
            json!({"extends": format!("live:{program}"), "program": {"settings": settings}});

        let new = with_files(&files);
        new.run(&format!("init --from {given}"))
            .exits(0)
            .says("Connected to ops")
            .never_says("warning");
        let existing = with_files(&files);
        existing.write("hostsim.toml", "[servers.ops]\nbuiltin = 'orders'");
        existing
            .run(&format!("import {given}"))
            .exits(0)
            .never_says(SECRET);
        existing
            .run(&format!("import {given}"))
            .exits(0)
            .says("Nothing is new");
        assert!(!existing.path("cases").exists());

        for project in [new, existing] {
            assert_eq!(host(&project, &name), expected);
            project
                .run("hosts --format json")
                .exits(0)
                .says(&name)
                .never_says(SECRET);
            for ours in ["hostsim.toml", "hosts", "cases", ".hostsim"] {
                assert!(
                    !holds_the_secret(&project.path(ours)),
                    "{ours} of {program}"
                );
            }
        }
    }
}

#[test]
fn the_output_says_what_the_host_is_and_what_to_run() {
    let [(_, files, _), ..] = repositories();
    let project = with_files(&files);
    project
        .write(".claude/settings.local.json", "{}")
        .write(".git/HEAD", "");
    let ran = project
        .run("init -C tests --from .claude/settings.json")
        .exits(0);
    insta::assert_snapshot!(
        [
            ran.stderr,
            ran.stdout,
            project.read("tests/hosts/my-claude-code.toml")
        ]
        .join("---\n")
    );
}

#[test]
fn a_file_of_any_name_is_known_by_its_rules_and_one_in_the_home_folder_is_named_from_there() {
    let project = Project::empty();
    project.write("work/hostsim.toml", "[servers.ops]\nbuiltin = 'orders'");
    project.write(
        "home/team.json",
        r#"{"permissions": {"ask": ["mcp__ops"]}}"#,
    );
    let home = project.path("home").canonicalize().unwrap();
    let variables = [("HOME", home.to_str().unwrap())];
    run(
        &project,
        &["-C", "work", "import", "home/team.json"],
        &variables,
    )
    .exits(0);
    assert!(
        project
            .read("work/hosts/my-claude-code.toml")
            .contains("[\"~/team.json\"]")
    );
    run(&project, &["-C", "work", "hosts"], &variables).exits(0);
}

#[test]
fn rules_with_no_server_say_where_to_get_one() {
    let [(_, files, _), ..] = repositories();
    let project = with_files(&files[..1]);
    project
        .run("init --from .claude/settings.json")
        .exits(2)
        .says("a second --from");
    project.write("servers.json", &files[1].1);
    project
        .run("init --from .claude/settings.json --from servers.json")
        .exits(0);
    assert_eq!(
        host(&project, "my-claude-code")["extends"],
        "live:claude-code"
    );
}

#[test]
fn a_broken_file_or_a_config_with_no_rules_is_refused_and_never_becomes_a_question() {
    for (file, text, cause) in [
        (
            ".claude/settings.json",
            "{\n\"env\": \"hunter22\" oops}",
            "line 2",
        ),
        (".codex/config.toml", "\ntoken = hunter22", "line 2"),
        ("team.toml", "\ntoken = hunter22", "line 2"),
        (
            ".codex/auth.json",
            r#"{"OPENAI_API_KEY": "hunter22"}"#,
            "a program's config",
        ),
        (
            "settings.json",
            r#"{"env": {"PIN": "hunter22"}}"#,
            "a program's config",
        ),
        (
            "mcp.json",
            r#"{"mcpServers": {"a": {"command": "run hunter22"}}}"#,
            "init --from",
        ),
    ] {
        let project = Project::empty();
        project
            .write("hostsim.toml", "[servers.ops]\nbuiltin = 'orders'")
            .write(file, text);
        project
            .run(&format!("import {file}"))
            .exits(2)
            .says(file)
            .says(cause)
            .never_says(SECRET);
        assert!(!project.path("hosts").exists() && !project.path("cases").exists());
    }
}
