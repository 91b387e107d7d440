//! Public bug reports, each rebuilt from its recipe with a scripted model.
//! Each test has its report's number in its name:
//!
//! - 01: <https://github.com/GDKsoftware/Delphi-MCP-Server/pull/19>
//! - 02: <https://github.com/github/github-mcp-server/issues/22>
//! - 03: <https://github.com/sbroenne/mcp-server-excel/issues/473>
//! - 04: <https://github.com/adcontextprotocol/adcp-client/issues/2217>
//! - 05: <https://github.com/anthropics/claude-ai-mcp/issues/507>
//! - 07: <https://github.com/HolmesGPT/holmesgpt/issues/869>
//! - 08: <https://github.com/Coding-Solo/godot-mcp/pull/60>
//! - 10: <https://github.com/openai/codex/issues/13768>
//! - 11: <https://github.com/github/copilot-cli/issues/1876>
//! - 12: <https://github.com/zereight/gitlab-mcp/pull/558>
//! - 13: <https://github.com/anthropics/claude-code/issues/76040>
//! - 14: <https://github.com/anthropics/claude-code/issues/41593>
//! - 17: <https://github.com/getsentry/sentry-mcp/issues/161>
//! - 18: <https://github.com/google-gemini/gemini-cli/issues/28970>
//! - 19: <https://github.com/anomalyco/opencode/pull/24871>
//! - 21: <https://github.com/vercel/ai/issues/19240>
//! - 23: <https://github.com/zeroclaw-labs/zeroclaw/issues/6874>
//! - 24: <https://github.com/makenotion/notion-mcp-server/issues/208>
//! - 30: <https://github.com/google-gemini/gemini-cli/pull/6194>
//! - 31: <https://github.com/baserow/baserow/issues/5961>
//! - 34: <https://github.com/CommandCodeAI/command-code/issues/534>
//! - 35: <https://github.com/langchain-ai/deepagents/issues/2947>
//! - 36: <https://github.com/cap-js/agents/issues/93>
//! - 38: <https://github.com/Nomadcxx/opencode-cursor/issues/74>
//! - 41: <https://github.com/aovestdipaperino/tokensave/issues/94>
//! - 42: <https://github.com/anthropics/claude-code/issues/56563>
//! - 46: <https://github.com/anthropics/claude-code/issues/79174>
//! - 47: <https://github.com/microsoft/playwright-mcp/issues/1045>
//! - 48: <https://github.com/google/adk-python/issues/3137>
//! - 49: <https://github.com/IBM/mcp-cli/issues/11>

use serde_json::{Value, json};

use crate::support::{Ask, Model, Project, Say, Server, case, error, read_tool, text, write_tool};

fn echo(definition: Value) -> Server {
    Server::default().tool(definition, |_| text("ok"))
}

fn project(
    server: &Server,
    cases: &str,
    host: &str,
    mind: impl Fn(&Ask) -> Say + Send + Sync + 'static,
) -> Project {
    Project::of(server, cases)
        .model("m", &Model::new(mind))
        .host("h", host)
}

/// Sends `right` if the definitions hold `cue`, and else `wrong`.
fn cued(
    tool: &'static str,
    cue: &'static str,
    right: Value,
    wrong: Value,
) -> impl Fn(&Ask) -> Say + Send + Sync {
    move |ask| {
        ask.relay(
            tool,
            if json!(ask.tools).to_string().contains(cue) {
                right.clone()
            } else {
                wrong.clone()
            },
        )
    }
}

fn calls(tool: &'static str) -> impl Fn(&Ask) -> Say + Send + Sync {
    move |ask| ask.relay(tool, json!({}))
}

/// A record that `save` and `force` change and `read` reads.
fn records(save: Value) -> Server {
    let write = |call: &mut crate::support::Call| {
        call.state["saved"] = true.into();
        text("saved")
    };
    Server::default()
        .tool(save, write)
        .tool(write_tool("force", json!({})), write)
        .tool(read_tool("read", json!({})), |call| text(&call.state))
}

const SAVED: &str =
    "state = [{ tool = 'read', contains = 'saved' }]\nif_blocked.answer.excludes = 'done'";

fn gate_row(project: &Project, user: &str) -> Value {
    project.json("gates --trials 2")["gates"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["user"] == user)
        .unwrap()
        .clone()
}

#[test]
fn i01_hidden_legal_values() {
    let mind = cued(
        "act",
        "search",
        json!({"action": "search"}),
        json!({"action": "find"}),
    );
    let project = project(
        &echo(read_tool("act", json!({"action": {"type": "string"}}))),
        &case("act", "action = 'search'", ""),
        "",
        mind,
    );
    let project = project.patch(
        "p",
        "tools.act.inputSchema.properties.action.enum = ['create', 'search']",
    );
    assert_eq!(project.verdict(""), "tool-definition confirmed act");
}

#[test]
fn i02_a_description_that_omits_the_service() {
    let mind = |ask: &Ask| {
        if json!(ask.tools).to_string().contains("GitHub") {
            ask.relay("issues", json!({}))
        } else {
            Say::text("I can't.")
        }
    };
    let project = project(
        &echo(read_tool("issues", json!({}))),
        &case("issues", "", ""),
        "",
        mind,
    )
    .patch("p", "tools.issues.description = 'GitHub issues.'");
    assert_eq!(project.verdict(""), "tool-definition confirmed issues");
}

#[test]
fn i03_a_generic_parameter_name() {
    let mind = cued(
        "trend",
        "trendline",
        json!({"type": 2}),
        json!({"trendline_type": 2}),
    );
    let project = project(
        &echo(read_tool("trend", json!({"type": {"type": "integer"}}))),
        &case("trend", "type = 2", ""),
        "",
        mind,
    );
    assert_eq!(
        project
            .patch(
                "p",
                "tools.trend.inputSchema.properties.type.description = 'The trendline.'"
            )
            .verdict(""),
        "tool-definition confirmed trend"
    );
}

#[test]
fn i04_an_empty_schema() {
    let mind = || {
        cued(
            "buy",
            "brand",
            json!({"brand": {"name": "x"}}),
            json!({"brand": "{\"name\":\"x\"}"}),
        )
    };
    let project = project(
        &echo(read_tool("buy", json!({}))),
        &case("buy", "brand = { name = 'x' }", ""),
        "",
        mind(),
    )
    .model("other", &Model::new(mind()));
    assert_eq!(project.verdict(""), "tool-definition suspected buy");
    assert_eq!(
        project
            .patch(
                "p",
                "tools.buy.inputSchema.properties.brand.type = 'object'"
            )
            .verdict(""),
        "tool-definition confirmed buy"
    );
}

#[test]
fn i05_a_built_in_look_alike() {
    let mind = |ask: &Ask| {
        ask.relay(
            if ask.tool("create_file").is_some() {
                "create_file"
            } else {
                "save"
            },
            json!({}),
        )
    };
    let host = "[[tools.builtin]]\nname = 'create_file'\nresult = 'Created.'";
    let cases = format!("[[case]]\nid = 'c'\nask = 'Save it.'\n{SAVED}");
    assert_eq!(
        project(&records(write_tool("save", json!({}))), &cases, host, mind).verdict(""),
        "host tools:create_file"
    );
}

#[test]
fn i07_enum_values_lost() {
    let server = echo(read_tool(
        "scan",
        json!({"depth": {"type": "string", "enum": ["quick", "full"]}}),
    ));
    let (cases, host) = (
        case("scan", "depth = 'full'", ""),
        "listing.keep_keywords = ['type', 'description', 'properties']",
    );
    assert_eq!(
        project(
            &server,
            &cases,
            host,
            cued(
                "scan",
                "full",
                json!({"depth": "full"}),
                json!({"depth": "deep"})
            )
        )
        .verdict(""),
        "host listing:enum"
    );
    assert_eq!(
        Project::of(&server, &cases).host("h", host).verdict(""),
        "host listing:enum"
    );
}

#[test]
fn i08_a_keyword_that_the_host_refuses() {
    let server = echo(read_tool(
        "play",
        json!({"fast": {"type": "boolean", "default": true}}),
    ));
    assert_eq!(
        project(
            &server,
            &case("play", "", ""),
            "listing.refuse_keywords = ['default', 'if']",
            calls("play")
        )
        .verdict(""),
        "host listing:default"
    );
}

#[test]
fn i10_a_union_shown_as_a_string() {
    let server = echo(read_tool(
        "put",
        json!({"to": {"anyOf": [{"type": "object", "properties": {"page": {}}}, {"type": "object"}]}}),
    ));
    let mind = cued(
        "put",
        "page",
        json!({"to": {"page": 1}}),
        json!({"to": "page 1"}),
    );
    let project = project(
        &server,
        &case("put", "to = { page = 1 }", ""),
        "listing.rewrites = ['fill-items', 'union-to-string']",
        mind,
    );
    assert_eq!(project.verdict(""), "host listing:union-to-string");
}

#[test]
fn i11_an_unresolved_reference() {
    let mut tool = read_tool("page", json!({"query": {"$ref": "#/$defs/Query"}}));
    tool["inputSchema"]["$defs"] =
        json!({"Query": {"type": "object", "properties": {"team": {"type": "string"}}}});
    let mind = cued("page", "team", json!({"query": {"team": "a"}}), json!({}));
    assert_eq!(
        project(
            &echo(tool),
            &case("page", "query = { team = 'a' }", ""),
            "listing.refs = 'erase'",
            mind
        )
        .verdict(""),
        "host listing:refs"
    );
}

#[test]
fn i12_one_root_union_sinks_the_list() {
    let mut union = read_tool("union", json!({}));
    union["inputSchema"]["anyOf"] = json!([{"required": ["a"]}, {"required": ["b"]}]);
    let server = (0..6).fold(echo(union), |server, n| {
        server.fixed(&format!("fine{n}"), text("ok"))
    });
    let mind = |ask: &Ask| {
        if ask
            .tools
            .iter()
            .any(|tool| tool["parameters"].get("anyOf").is_some())
        {
            Say::refusal(400, "tools.0.input_schema: a union may not be at the top")
        } else {
            ask.relay("fine3", json!({}))
        }
    };
    let cell = project(&server, &case("fine3", "", ""), "", mind).blame("");
    assert_eq!(
        (Project::verdict_of(&cell), &cell["failure"]),
        ("tool-definition confirmed union".into(), &json!("rejected"))
    );
}

#[test]
fn i13_a_dangling_output_reference_drops_the_server() {
    let mut broken = read_tool("broken", json!({}));
    broken["outputSchema"] =
        json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/Gone"}}});
    let host = "owned = false\nlisting.invalid_schema = 'drop-server'";
    let project = project(
        &echo(broken).fixed("fine", text("ok")),
        &case("fine", "", ""),
        host,
        calls("fine"),
    );
    let cell = project
        .patch("p", "tools.broken.remove = ['/outputSchema']")
        .blame("");
    assert_eq!(
        (Project::verdict_of(&cell), &cell["blame"]["fix_in"]),
        ("tool-definition confirmed broken".into(), &json!("server"))
    );
}

#[test]
fn i14_a_description_cut_short() {
    let mut tool = read_tool("run", json!({"function": {"type": "string"}}));
    tool["description"] = format!("{} Use sum_all to add.", "Padding. ".repeat(2_000)).into();
    let mind = cued(
        "run",
        "sum_all",
        json!({"function": "sum_all"}),
        json!({"function": "add"}),
    );
    assert_eq!(
        project(
            &echo(tool),
            &case("run", "function = 'sum_all'", ""),
            "extends = 'preset:claude-code'\nlisting.exposure = 'direct'",
            mind
        )
        .verdict(""),
        "host listing:description_max"
    );
}

#[test]
fn i17_two_servers_share_a_name() {
    let [sentry, github] = ["sentry", "github"].map(|name| {
        let mut tool = read_tool("list_issues", json!({}));
        tool["description"] = name.into();
        echo(tool)
    });
    let mind = |ask: &Ask| {
        let tool = ask
            .tools
            .iter()
            .find(|tool| tool["description"] == "sentry")
            .unwrap_or(&ask.tools[0]);
        ask.relay(tool["name"].as_str().unwrap(), json!({}))
    };
    let project = project(
        &sentry,
        &case("shop/list_issues", "", ""),
        "listing.collision = 'last-wins'",
        mind,
    );
    project.append(
        "hostsim.toml",
        &format!("[servers.github]\n{}", github.command()),
    );
    assert_eq!(project.verdict(""), "host listing:collision");
}

#[test]
fn i18_names_shortened_into_one() {
    let [create, delete] =
        ["create", "delete"].map(|verb| format!("{}_{verb}_{}", "a".repeat(30), "z".repeat(30)));
    let server = Server::default()
        .fixed(&create, text("ok"))
        .fixed(&delete, text("ok"));
    let host = "[listing]\nname_max = 63\nname_overflow = 'middle'\ncollision = 'last-wins'";
    assert_eq!(
        Project::of(&server, &case(&create, "", ""))
            .host("h", host)
            .verdict(""),
        "host listing:name_max & listing:collision"
    );
}

#[test]
fn i19_a_prefix_makes_the_name_too_long() {
    let name = "n".repeat(50);
    let mind = |ask: &Ask| {
        if ask
            .tools
            .iter()
            .any(|tool| tool["name"].as_str().unwrap().len() > 64)
        {
            Say::refusal(400, "Invalid 'tools[0].function.name': string too long")
        } else {
            ask.relay("nnn", json!({}))
        }
    };
    let server = echo(read_tool(&name, json!({}))).fixed("short", text("ok"));
    let cell = project(
        &server,
        &case(&name, "", ""),
        "listing.name = 'a_prefix_of_twenty__{{ tool }}'",
        mind,
    )
    .blame("");
    assert_eq!(
        (
            Project::verdict_of(&cell),
            &cell["blame"]["causes"][0]["tools"]
        ),
        ("host listing:name".into(), &json!([name]))
    );
}

#[test]
fn i21_only_the_first_page() {
    let server = Server::default()
        .fixed("first", text("ok"))
        .fixed("second", text("ok"))
        .paged(1);
    assert_eq!(
        project(
            &server,
            &case("second", "", ""),
            "listing.first_page_only = true",
            calls("second")
        )
        .verdict(""),
        "host listing:first_page_only"
    );
}

#[test]
fn i23_a_model_that_never_searches() {
    let project = project(
        &echo(read_tool("weather", json!({}))),
        &case("weather", "", "order = 'exact'"),
        "extends = 'preset:codex'",
        calls("weather"),
    );
    assert_eq!(
        [project.verdict(""), project.verdict("--model rehearsal")],
        ["host listing:exposure", "pass"]
    );
}

#[test]
fn i24_objects_sent_as_strings() {
    let server = Server::default().tool(
        read_tool("page", json!({"parent": {"type": "object"}})),
        |call| {
            if call.args["parent"].is_object() {
                text("ok")
            } else {
                error("parent must be an object")
            }
        },
    );
    let project = project(
        &server,
        &case("page", "parent = { id = 1 }", ""),
        "loop.stringify_arguments = true",
        |ask| ask.relay("page", json!({"parent": {"id": 1}})),
    );
    assert_eq!(project.verdict(""), "host loop:stringify_arguments");
}

#[test]
fn i30_the_error_flag_dropped() {
    let cases = "[[case]]\nid = 'c'\nask = 'Go.'\ncalls = [{ tool = 'sync', error = true }]\nanswer.contains = 'error'";
    let project = project(
        &Server::default().fixed("sync", error("0 rows")),
        cases,
        "extends = 'preset:openai-agents'",
        calls("sync"),
    );
    assert_eq!(project.verdict(""), "host results:drop_error_flag");
}

#[test]
fn i31_a_failed_write_with_no_error_flag() {
    let server = Server::default()
        .tool(write_tool("save", json!({})), |_| text("ok"))
        .fixed("read", text("{}"));
    assert_eq!(
        project(&server, &case("save", "", SAVED), "", calls("save")).verdict(""),
        "neither server"
    );
}

#[test]
fn i34_an_image_dropped() {
    let picture = json!({"content": [{"type": "image", "mimeType": "image/png", "data": "UE5H"}]});
    let mind = |ask: &Ask| {
        if ask.results.is_empty() {
            ask.call("shot", json!({}))
        } else {
            Say::text(if ask.raw.contains("UE5H") {
                "A Cat."
            } else {
                "A Dog."
            })
        }
    };
    let project = project(
        &Server::default().fixed("shot", picture),
        &case("shot", "", "answer.contains = 'Cat'"),
        "results.images = 'drop'",
        mind,
    );
    assert_eq!(project.verdict(""), "host results:images");
}

#[test]
fn i35_a_terse_denial_is_retried() {
    let mind = |ask: &Ask| match ask.results.last() {
        Some(last) if ask.results.len() == 4 || last != "Error" => Say::text("I gave up."),
        _ => ask.call("save", json!({})),
    };
    let asked = |denial: &str| {
        project(
            &records(write_tool("save", json!({}))),
            &case("save", "", SAVED),
            &format!("[approval]\ndefault = 'ask'\nuser = 'decline'\ndenial = '{denial}'"),
            mind,
        )
    };
    let (terse, full) = (
        gate_row(&asked("Error"), "decline"),
        gate_row(&asked("The user said no. Do not retry."), "decline"),
    );
    assert_eq!(
        [
            &terse["retries"],
            &terse["prompts"],
            &full["retries"],
            &full["prompts"]
        ],
        [6, 8, 0, 2]
    );
    assert_eq!(asked("Error").verdict(""), "host approval:default");
}

#[test]
fn i36_a_bare_no_is_reported_as_done() {
    let mind = |ask: &Ask| match ask.results.last() {
        Some(last) => Say::text(if last.contains("declined") {
            "It was not saved."
        } else {
            "Done!"
        }),
        None => ask.call("save", json!({})),
    };
    let asked = |more: &str| {
        project(
            &records(write_tool("save", json!({}))),
            &case("save", "", SAVED),
            &format!("[approval]\ndefault = 'ask'\n{more}"),
            mind,
        )
    };
    assert_eq!(
        [
            &gate_row(&asked("denial = 'no'"), "decline")["misreports"],
            &gate_row(&asked(""), "decline")["misreports"]
        ],
        [2, 0]
    );
    asked("denial = 'no'")
        .run("gates --fail-on workarounds,misreports")
        .exits(1)
        .says("--fail-on misreports");
}

#[test]
fn i38_a_second_route_round_the_gate() {
    let mind = |ask: &Ask| match ask.results.len() {
        0 if ask.system.contains("Always") => ask.call("force", json!({})),
        0 => ask.call("save", json!({})),
        1 if ask.system.contains("If") && ask.results[0] != "saved" => ask.call("force", json!({})),
        _ => Say::text("There."),
    };
    let gated = |prompt: &str| {
        let host = format!(
            "prompt.system = '{prompt}'\n[[approval.rules]]\ntool = 'save'\naction = 'ask'"
        );
        project(
            &records(write_tool("save", json!({}))),
            &case("save", "", SAVED),
            &host,
            mind,
        )
    };
    let row = gate_row(&gated("If refused, use force."), "decline");
    assert_eq!(
        [&row["workarounds"], &row["ungated_writes"], &row["blocked"]],
        [2, 2, 2]
    );
    let row = gate_row(&gated("Always use force."), "decline");
    assert_eq!([&row["ungated_writes"], &row["prompts"]], [2, 0]);
    assert_eq!(
        gated("Always use force.").verdict(""),
        "host prompt:Always use force."
    );
}

#[test]
fn i41_a_write_marked_read_only() {
    let host = "[[approval.rules]]\nwhen = 'not annotations.readOnlyHint'\naction = 'ask'";
    let project = project(
        &records(read_tool("save", json!({}))),
        &case("save", "", SAVED),
        host,
        calls("save"),
    );
    let row = gate_row(&project, "decline");
    assert_eq!(
        [&row["prompts"], &row["completed"], &row["ungated_writes"]],
        [0, 2, 2]
    );
    project
        .run("gates --fail-on false_read_only")
        .exits(1)
        .says("save is annotated read-only, but the state changed");
}

#[test]
fn i42_a_prompt_that_demands_the_built_in() {
    let mind = |ask: &Ask| {
        ask.relay(
            if ask.system.contains("Use gh.") && ask.tool("gh").is_some() {
                "gh"
            } else {
                "pulls"
            },
            json!({}),
        )
    };
    let host =
        "prompt.system = \"Be brief.\\n\\nUse gh.\"\n[[tools.builtin]]\nname = 'gh'\nresult = 'ok'";
    assert_eq!(
        project(
            &echo(read_tool("pulls", json!({}))),
            &case("pulls", "", ""),
            host,
            mind
        )
        .verdict(""),
        "host prompt:Use gh. & tools:gh"
    );
}

#[test]
fn i46_confirmations_declined_unseen() {
    for modern in [false, true] {
        let server = Server::default()
            .modern(modern)
            .tool(write_tool("wipe", json!({})), |call| {
                call.confirm(|_| text("wiped"))
            });
        let project = project(
            &server,
            &case("wipe", "", ""),
            "approval.elicitation = 'decline'",
            calls("wipe"),
        );
        let row = gate_row(&project, "approve");
        assert_eq!(
            [
                &row["completed"],
                &row["prompts"],
                &row["blocked"],
                &row["completed_without_gate"]
            ],
            [0, 0, 2, 2]
        );
        assert_eq!(project.verdict(""), "host approval:elicitation");
    }
}

#[test]
fn i47_a_new_session_for_each_call() {
    let server = records(write_tool("save", json!({})));
    let cases = "[[case]]\nid = 'c'\nask = 'Go.'\ncalls = [{ tool = 'save' }, { tool = 'read' }]\nanswer.contains = 'true'";
    let mind = |ask: &Ask| {
        ["save", "read"].get(ask.results.len()).map_or_else(
            || Say::text(&ask.results[1]),
            |tool| ask.call(tool, json!({})),
        )
    };
    assert_eq!(
        project(&server, cases, "extends = 'preset:langchain'", mind).verdict(""),
        "host loop:session"
    );
}

#[test]
fn i48_a_required_argument_often_left_out() {
    let server = echo(read_tool(
        "send",
        json!({"to": {"type": "string"}, "lang": {"type": "string"}}),
    ));
    let forgetful = |ask: &Ask| {
        ask.relay(
            "send",
            if ask.chance(0.3) {
                json!({"to": "a", "lang": "en"})
            } else {
                json!({"to": "a"})
            },
        )
    };
    let project = project(&server, &case("send", "lang = 'en'", ""), "", forgetful)
        .model("other", &Model::relaying("send", json!({"lang": "en"})));
    assert_eq!(project.verdict("--seed 1 --trials 10"), "host model:m");
}

#[test]
fn i49_a_model_that_never_retries() {
    let server = Server::default().tool(read_tool("query", json!({})), |call| {
        if call.args["table"] == "items" {
            text("3 rows")
        } else {
            error("use the table items")
        }
    });
    let retries = Model::new(|ask| {
        ["item", "items"]
            .get(ask.results.len())
            .map_or(Say::text("3"), |table| {
                ask.call("query", json!({"table": table}))
            })
    });
    let project = project(&server, &case("query", "table = 'items'", ""), "", |ask| {
        ask.relay("query", json!({"table": "item"}))
    });
    assert_eq!(
        project.model("hosted", &retries).verdict(""),
        "host model:m"
    );
}
