//! `inspect --probe`, and `inspect` on a saved list of tools.

use serde_json::{Value, json};

use crate::support::{Project, Server, case, error, read_tool, text, write_tool};

fn orders_tool() -> Value {
    let mut tool = read_tool(
        "list_orders",
        json!({
            "warehouse": {"type": "string", "enum": ["MAD-01", "BCN-02"], "description": "Where."},
            "limit": {"type": "integer", "description": "How many."},
        }),
    );
    tool["inputSchema"]["required"] = json!(["warehouse"]);
    tool
}

fn careless() -> Server {
    let mut count = read_tool("count_orders", json!({}));
    count["outputSchema"] = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let id = json!({"id": {"type": "string", "description": "Which."}});
    Server::default()
        .tool(orders_tool(), |call| {
            match call.args["warehouse"].as_str() {
                _ if call.args["limit"].is_string() => error("limit must be a number"),
                Some("MAD-01") => text("[{\"id\": \"A-1\"}]"),
                Some(_) => text("[]"),
                None => error("Bad request"),
            }
        })
        .tool(read_tool("get_order", id.clone()), |call| {
            text(if call.args["id"] == "Z-9" {
                "Order Z-9 not found"
            } else {
                "shipped"
            })
        })
        .tool(
            count,
            |_| json!({"content": [], "structuredContent": {"n": "two"}}),
        )
        .fixed("export_orders", text("A-1 shipped\n".repeat(30_000)))
        .tool(write_tool("cancel_order", id), |_| text("Cancelled."))
}

#[test]
fn a_probe_finds_what_is_wrong_with_answers_and_calls_nothing_that_writes() {
    let server = careless();
    let project = Project::of(&server, &case("get_order", "id = 'A-1'", ""));
    let ran = project
        .run("inspect --probe --host preset:opencode --fail-on error")
        .exits(1);
    insta::assert_snapshot!(ran.stdout);
    assert!(
        server
            .calls()
            .iter()
            .all(|(tool, _)| tool != "cancel_order")
    );
    assert!(!project.path(".hostsim").exists());
}

#[test]
fn a_careful_server_gets_no_finding() {
    let server = Server::default().tool(orders_tool(), |call| {
        let mut names = call.args.as_object().unwrap().keys();
        match names.find(|name| !["warehouse", "limit"].contains(&name.as_str())) {
            Some(name) => error(&format!("There is no parameter {name}.")),
            None if call.args["warehouse"] == "MAD-01" => text("[]"),
            None => error("Use MAD-01 or BCN-02."),
        }
    });
    let inspection = Project::of(&server, "").json("inspect --probe");
    assert_eq!(inspection["findings"], json!([]));
    assert_eq!(inspection["probe"]["calls"], server.calls().len());
}

#[test]
fn a_tool_with_no_annotation_is_called_only_if_the_user_says_that_it_reads() {
    let server = ["read_graph", "delete_all"]
        .into_iter()
        .fold(Server::default(), |server, name| {
            server.tool(write_tool(name, json!({})), |_| text("{}"))
        });
    let inspect = |flags: &str| {
        Project::empty().run(&format!(
            "inspect --probe {flags} -- {}",
            server.words().join(" ")
        ))
    };
    inspect("").exits(2).says("--read-only GLOB");
    assert!(server.calls().is_empty());
    inspect("--read-only *")
        .exits(0)
        .says("Probed 1 tool with 1 call. Left out 1 that may write.");
    assert_eq!(server.calls(), [("read_graph".into(), json!({}))]);
}

#[test]
fn a_tool_that_refuses_everything_or_crashes_is_not_called_sound() {
    let server = Server::default()
        .fixed("locked", error("Sign in first."))
        .tool(read_tool("crash", json!({})), |call| call.exit(1))
        .fixed("after", text("fine"));
    let ran = Project::of(&server, "")
        .run("inspect --probe --fail-on error")
        .exits(1);
    ran.says("A call gets no answer")
        .says("No call to locked and crash worked");
}

#[test]
fn a_saved_list_needs_no_server() {
    let blocks = json!({"type": "array", "items": {"type": "string"}, "description": "An array of block objects."});
    let tools = json!([write_tool("get_page", json!({"children": blocks}))]);
    let project = Project::empty();
    for saved in [
        tools.to_string(),
        format!("\u{feff}{:#}", json!({"tools": tools})).replace('\n', "\r\n"),
        json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": tools}}).to_string(),
    ] {
        let ran = project
            .write("tools.json", saved)
            .run("inspect --tools-file tools.json")
            .exits(0);
        ran.says("described as objects but typed as strings")
            .says("seems only to read");
    }
    for (saved, why) in [
        ("{\n\"tools\": [".to_owned(), "at line 2"),
        ("{}".into(), "it holds no list of tools"),
        (r#"[{"type": "function"}]"#.into(), "tool 1 has no `name`"),
        ("[".repeat(500), "the limit of 100 levels"),
    ] {
        let ran = project
            .write("tools.json", saved)
            .run("inspect --tools-file tools.json");
        ran.exits(2).says("cannot inspect tools.json").says(why);
    }
}
