//! `inspect` and the presets.

use serde_json::json;

use crate::support::{Project, Server, read_tool, text, write_tool};

fn flawed() -> Server {
    let mut tree = read_tool(
        "tree",
        json!({"root": {"$ref": "#/$defs/Node"}, "enum": {"type": "string", "description": "Not a keyword."}}),
    );
    tree["inputSchema"]["$defs"] = json!({"Node": {"type": "object", "description": "A node.", "properties": {"next": {"$ref": "#/$defs/Node"}}}});
    let code = json!({"site": {"type": "string", "pattern": "^[A-Z]-[0-9]$", "description": "A site."}, "n": {"type": "integer", "maximum": 9}});
    let dangling = read_tool(
        "lost",
        json!({"a": {"$ref": "#/$defs/Gone", "description": "A."}}),
    );
    [tree, write_tool("files.put", code), dangling]
        .into_iter()
        .fold(
            Server::default().instructions("Be exact."),
            |server, tool| server.tool(tool, |_| text("")),
        )
}

#[test]
fn with_no_project_it_checks_every_preset() {
    let (server, project) = (flawed(), Project::empty());
    insta::assert_snapshot!(
        project
            .run(&format!("inspect -- {}", server.words().join(" ")))
            .exits(0)
            .stdout
    );
    assert!(server.calls().is_empty() && !project.path(".hostsim").exists());
}

#[test]
fn one_tool_is_shown_as_a_diff() {
    insta::assert_snapshot!(
        Project::desk()
            .run("inspect --tool list_orders --host preset:codex* --host plain")
            .exits(0)
            .stdout
    );
}

#[test]
fn a_property_named_like_a_keyword_survives() {
    let project = Project::of(&flawed(), "").host(
        "h",
        "[listing]\ndrop_keywords = ['enum', 'desc*']\nrefs = 'inline'",
    );
    let node = json!({"type": "object", "properties": {"next": {}}});
    assert_eq!(
        project.json("inspect")["hosts"][0]["tools"][0]["parameters"]["properties"],
        json!({"root": node, "enum": {"type": "string"}})
    );
}

#[test]
fn caps_apply_to_tools_descriptions_and_instructions() {
    let host = "tools.max = 1\nprompt.instructions_max = 2\n[listing]\ndescription_max = 4\nparameter_description_max = 3";
    let ran = Project::of(&flawed(), "")
        .host("h", host)
        .run("inspect --format json");
    let ran = ran
        .says("only the first 1 tool")
        .says("4 of 8 characters")
        .says("instructions of shop are cut short");
    assert_eq!(
        ran.json()["hosts"][0]["tools"][0]["parameters"]["properties"]["enum"]["description"],
        "Not"
    );
}

#[test]
fn every_preset_can_be_copied_and_runs_the_demo() {
    let project = Project::desk();
    insta::assert_snapshot!(project.run_without_path("hosts").exits(0).stdout);
    for preset in project.json("hosts")["hosts"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|host| host["host"].as_str()?.strip_prefix("preset:"))
    {
        project.write(
            &format!("hosts/copy-{preset}.toml"),
            project.run(&format!("hosts {preset}")).exits(0).stdout,
        );
    }
    let ran = project
        .run("run --host copy-* --host preset:* --case tracking-* --trials 1")
        .exits(0);
    assert_eq!(
        ran.says("26 of 26 cells pass")
            .says("may still fail")
            .stderr,
        ""
    );
    project
        .run("run --host preset:codex --case tracking-*")
        .says("code mode");
}

#[test]
fn what_hosts_do_to_every_server_is_behind_a_flag() {
    let project = Project::of(&flawed(), "");
    project
        .run("inspect")
        .never_says("never reach the model")
        .never_says("on host #");
    insta::assert_snapshot!(project.run("inspect --all").exits(0).stdout);
}

#[test]
fn fail_on_counts_the_findings_that_are_shown() {
    let codes = |tool: serde_json::Value| {
        let project = Project::of(
            &Server::default()
                .instructions("Be exact.")
                .tool(tool, |_| text("")),
            "",
        );
        ["error", "warning", "warning --all"]
            .map(|rank| project.run(&format!("inspect --fail-on {rank}")).code)
    };
    assert_eq!(codes(read_tool("sound", json!({}))), [0, 0, 1]);
    assert_eq!(codes(read_tool("untyped", json!({"a": {}}))), [0, 1, 1]);
    assert_eq!(codes(read_tool("a.b", json!({}))), [1, 1, 1]);
}

#[test]
fn schemas_and_descriptions_that_mislead_are_found() {
    let mut plot = read_tool(
        "plot",
        json!({
            "pageSize": {"description": "Any value."},
            "point": {"type": "array", "items": [{"type": "number"}], "description": "A pair."},
            "shut": {"type": "object", "additionalProperties": false, "description": "Fields."},
            "style": {"type": "object", "description": "Any keys."},
        }),
    );
    plot["inputSchema"]["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    plot["description"] = "Keep page_size low, and call load_data first.".into();
    let endless = Server::default()
        .instructions("Start with the sign_in tool.")
        .intercept(move |call| {
            if call.message["method"] == "tools/list" {
                json!({"tools": [plot], "nextCursor": "more"})
            } else {
                false.into()
            }
        });
    let project = Project::of(&endless, "");
    insta::assert_snapshot!(
        project
            .run("inspect --host preset:pydantic-ai")
            .exits(0)
            .stdout
    );
}
