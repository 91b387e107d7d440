//! The permission settings of the four real programs. Each start of a program is slow, so one file
//! holds as many leaks as fit together.

use serde_json::{Value, json};

use crate::cut_off;
use crate::support::policies::{ACTIONS, TOOLS, random_policy};
use crate::support::{Model, Project, Say, Server, case, error, read_tool, text, write_tool};

const PROGRAMS: [&str; 4] = ["claude-code", "codex", "gemini-cli", "opencode"];
const WRITES: [&str; 8] = [
    "refund",
    "dot.one",
    "delete_user",
    "q1",
    "db.drop",
    "pay",
    "wipe",
    "close",
];

/// For a test that starts a program many times. `HOSTSIM_EVERY_PROGRAM` adds the two slow ones.
fn quick_programs() -> &'static [&'static str] {
    if std::env::var_os("HOSTSIM_EVERY_PROGRAM").is_some() {
        &PROGRAMS
    } else {
        &PROGRAMS[..2]
    }
}

fn server() -> Server {
    let properties = json!({"env": {"type": "string"}});
    let reads = Server::default().tool(read_tool("get_order", json!({})), |_| text("Open."));
    WRITES.into_iter().fold(reads, |server, name| {
        server.tool(write_tool(name, properties.clone()), |_| text("Done."))
    })
}

/// `files` are paths under the program's HOME, with their text.
fn project(server: &Server, program: &str, files: &[(&str, &str)]) -> Project {
    let project = cut_off(Project::of(server, &case("pay", "", "")));
    let mut settings = Vec::new();
    for (number, (to, text)) in files.iter().enumerate() {
        let from = format!("settings-{number}");
        project.write(&from, text);
        settings.push(format!("{{ from = '{from}', to = '{to}' }}"));
    }
    let host = format!(
        "extends = 'live:{program}'\nprogram.settings = [{}]",
        settings.join(", ")
    );
    project.host("team", &host)
}

/// Checks the dead rules, each as its line, a tool that ran unasked, and a piece of the advice.
#[track_caller]
fn leaks(program: &str, files: &[(&str, &str)], expected: &[(u64, &str, &str)]) -> Value {
    let server = server();
    let policy = project(&server, program, files).json("gates --policy")["policies"][0].take();
    assert_eq!(server.calls(), []);
    let dead = policy["dead_rules"].as_array().unwrap();
    for &(line, tool, fix) in expected {
        let is_it = |rule: &Value| {
            let tools = rule["tools"].as_array().unwrap();
            rule["line"] == line
                && tools.contains(&json!(tool))
                && rule["fix"].as_str().unwrap().contains(fix)
        };
        assert!(
            dead.iter().any(is_it),
            "line {line}: {:#}",
            policy["warnings"]
        );
        assert!(
            policy["unasked"].as_array().unwrap().contains(&json!(tool)),
            "{tool}"
        );
    }
    assert_eq!(dead.len(), expected.len(), "{:#}", policy["warnings"]);
    policy
}

#[track_caller]
fn actions(policy: &Value, tool: &str) -> Vec<String> {
    let treatment = policy["tools"]
        .as_array()
        .unwrap()
        .iter()
        .find(|one| one["tool"] == tool);
    let decisions = treatment.unwrap()["decisions"].as_array().unwrap();
    decisions
        .iter()
        .map(|ruling| ruling["action"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
#[ignore = "second suite"]
fn claude_code_leaks_through_names_and_hooks() {
    let settings = r#"{"permissions": {"allow": ["mcp__shop"], "ask": ["mcp__shop__pay"], "deny": [
        "mcp__shop__dot.one",
        "delete_user",
        "mcp_shop_delete_user",
        "mcp__shop__del.*",
        "mcp__shop__q?",
        "mcp__shop__refund(env:prod)", "mcp__shop__db_drop"]}, "hooks": {"PreToolUse": [
        {"matcher": "mcp__shop__wipe", "hooks": [{"type": "command", "command": "exit 1"}]},
        {"matcher": "mcp__shop", "hooks": [{"type": "command", "command": "exit 2"}]},
        {"matcher": "mcp__shop__close", "hooks": [{"type": "command",
            "command": "test -f \"$CLAUDE_PROJECT_DIR/hostsim.toml\" && exit 2"}]}]}}"#;
    let delete = "`mcp__shop__delete_user`";
    let expected = [
        (2, "dot.one", "`mcp__shop__dot_one`"),
        (3, "delete_user", delete),
        (4, "delete_user", delete),
        (5, "delete_user", delete),
        (6, "q1", "`mcp__shop__q1`"),
        (8, "wipe", "exit 2"),
        (9, "q1", "`mcp__shop__.*`"),
    ];
    let policy = leaks(
        "claude-code",
        &[(".claude/settings.json", settings)],
        &expected,
    );
    assert_eq!(actions(&policy, "refund"), ["deny", "allow"]);
    assert_eq!(
        ["pay", "db.drop", "close"].map(|tool| actions(&policy, tool)),
        [["ask"], ["hide"], ["deny"]]
    );
}

#[test]
#[ignore = "second suite"]
fn claude_code_drops_a_file_for_a_comma_or_a_mistyped_key() {
    let allow = (
        ".claude/settings.json",
        r#"{"permissions": {"allow": ["mcp__shop"]}}"#,
    );
    let deny = r#""permissions": {"deny": ["mcp__shop__refund"]}"#;
    for (text, fix) in [
        (
            format!("{{\"env\": {{\"SHOP_TOKEN\": \"made-up\"}},\n{deny},\n}}"),
            "trailing comma",
        ),
        (
            format!("{{{deny},\n\"cleanupPeriodDays\": \"30\"}}"),
            "that key",
        ),
    ] {
        let files = [allow, ("work/.claude/settings.json", &text)];
        leaks("claude-code", &files, &[(2, "refund", fix)]);
    }
    let broken = project(
        &server(),
        "claude-code",
        &[(allow.0, &format!("{{{deny},}}"))],
    );
    broken
        .run("run --trials 1")
        .exits(3)
        .says("and every rule in it");
}

#[test]
#[ignore = "second suite"]
fn claude_code_wants_an_underscore_for_a_servers_dot_and_heeds_a_workspaces_allow() {
    let files = [
        (
            ".claude/settings.json",
            r#"{"permissions": {"deny": ["mcp__shop.prod__pay"]}}"#,
        ),
        (
            "work/.claude/settings.json",
            r#"{"permissions": {"allow": ["mcp__shop_prod"]}}"#,
        ),
    ];
    let project = project(&server(), "claude-code", &files);
    project.replace("hostsim.toml", "servers.shop", "servers.'shop.prod'");
    project
        .run("gates --policy --fail-on dead_rules")
        .exits(1)
        .says("settings-0:1: pay ran with nobody asked")
        .says("`mcp__shop_prod__pay`");
}

#[test]
#[ignore = "second suite"]
fn claude_codes_auto_mode_is_not_taken_for_a_gate() {
    let settings = r#"{"permissions": {"defaultMode": "auto", "ask": ["mcp__shop__pay"]}}"#;
    let policy = leaks("claude-code", &[(".claude/settings.json", settings)], &[]);
    assert_eq!(
        ["pay", "wipe"].map(|tool| actions(&policy, tool)),
        [["ask"], ["allow"]]
    );
    assert!(policy["warnings"].to_string().contains("auto mode"));
}

#[test]
#[ignore = "second suite"]
fn no_write_is_sent_on_the_word_of_codexs_reviewer() {
    let server = server();
    let project = project(
        &server,
        "codex",
        &[(".codex/config.toml", "approvals_reviewer = 'auto_review'")],
    );
    project.replace("hostsim.toml", "sandbox = true", "writes = ['pay']");
    project.run("run --trials 1").exits(0);
    assert_eq!(server.calls(), []);
}

#[test]
#[ignore = "second suite"]
fn codex_leaks_through_names_and_unknown_keys() {
    let config = "[mcp_servers.shop]\ncommand = 'shop'\ndefault_tools_approval_mode = 'approve'
        disabled_tools = ['delete_*', 'wipe',
            'mcp__shop__q1']
        disabledTools = ['dot.one']
        tools.refund.enabled = false
        tools.pay.approval_mode = 'prompt'
        [mcp_servers.shop.tools.db.drop]
        approval_mode = 'prompt'";
    let expected = [
        (4, "delete_user", "`delete_user`"),
        (5, "q1", "`q1`"),
        (6, "dot.one", "`disabled_tools`"),
        (7, "refund", "disabled_tools = [\"refund\"]"),
        (9, "db.drop", "tools.\"db.drop\""),
    ];
    let policy = leaks("codex", &[(".codex/config.toml", config)], &expected);
    assert_eq!(
        ["pay", "wipe"].map(|tool| actions(&policy, tool)),
        [["ask"], ["hide"]]
    );
}

#[test]
#[ignore = "second suite"]
fn codex_asks_nobody_under_two_settings_and_a_workspace_replaces_its_list() {
    let server = "[mcp_servers.shop]\ncommand = 'shop'\ndefault_tools_approval_mode = 'approve'";
    let prompt = format!("{server}\ntools.pay.approval_mode = 'prompt'");
    let never = format!("approval_policy = 'never'\nsandbox_mode = 'danger-full-access'\n{prompt}");
    leaks(
        "codex",
        &[(".codex/config.toml", &never)],
        &[(6, "pay", "on-request")],
    );
    let users = format!("approvals_reviewer = 'auto_review'\n{prompt}\ndisabled_tools = ['wipe']");
    let files = [
        (".codex/config.toml", &*users),
        (
            "work/.codex/config.toml",
            "mcp_servers.shop.disabled_tools = []",
        ),
    ];
    leaks(
        "codex",
        &files,
        &[
            (5, "pay", "approvals_reviewer"),
            (6, "wipe", "repeat the name"),
        ],
    );
}

/// One rule of a Gemini CLI policy, on one line of a list that is called `rule`.
fn gemini_rules(rules: &[&str]) -> String {
    format!(
        "rule = [{}]",
        rules
            .iter()
            .map(|rule| format!("{{ {rule} }},\n"))
            .collect::<String>()
    )
}

#[test]
#[ignore = "second suite"]
fn gemini_cli_leaks_through_names_trust_and_dropped_files() {
    let policy = gemini_rules(&[
        "mcpName = 'shop', toolName = 'delete_*', decision = 'deny', priority = 500",
        "toolName = 'q1', decision = 'deny', priority = 500",
        "mcpName = 'shop', toolName = 'dot.one', decision = 'deny', priority = 100",
        "mcpName = 'shop', toolName = 'pay', decision = 'ask_user', priority = 500",
        "mcpName = 'shop', toolName = 'refund', argsPattern = '\"env\":\"prod\"', decision = 'deny', priority = 500",
    ]);
    let no_priority = gemini_rules(&[
        "toolName = 'mcp_shop_wipe', decision = 'deny', priority = 500",
        "toolName = 'glob', decision = 'allow'",
    ]);
    let in_workspace =
        gemini_rules(&["toolName = 'mcp_shop_close', decision = 'deny', priority = 500"]);
    let files = [
        (
            ".gemini/settings.json",
            r#"{"mcpServers": {"shop": {"command": "shop", "trust": true, "excludeTools": ["db.*"]}}}"#,
        ),
        (".gemini/policies/a.toml", &policy),
        (".gemini/policies/b.toml", &no_priority),
        ("work/.gemini/policies/c.toml", &in_workspace),
    ];
    let expected = [
        (1, "db.drop", "`db.drop`"),
        (1, "delete_user", "`delete_user`"),
        (2, "q1", "`mcp_shop_q1`"),
        (3, "dot.one", "priority = 201"),
        (4, "pay", "remove `trust`"),
        (2, "wipe", "add `priority"),
        (1, "close", "~/.gemini/policies"),
    ];
    assert_eq!(
        actions(&leaks("gemini-cli", &files, &expected), "refund"),
        ["deny", "allow"]
    );
}

#[test]
#[ignore = "second suite"]
fn gemini_cli_leaks_through_its_list_of_servers_and_missing_annotations() {
    let policy = gemini_rules(&[
        "mcpName = 'shop', toolName = 'refund', decision = 'ask_user', priority = 50",
        "mcpName = 'shop', toolName = '*', toolAnnotations = { destructiveHint = true }, decision = 'ask_user', priority = 500",
        "mcpName = 'shop', toolName = 'pay', decision = 'ask_user', priority = 101",
    ]);
    let files = [
        (".gemini/settings.json", r#"{"mcp": {"allowed": ["shop"]}}"#),
        (".gemini/policies/a.toml", &policy),
    ];
    let expected = [
        (1, "refund", "priority = 101"),
        (2, "wipe", "`mcp_shop_wipe`"),
    ];
    assert_eq!(
        actions(&leaks("gemini-cli", &files, &expected), "pay"),
        ["ask"]
    );
}

#[test]
#[ignore = "second suite"]
fn opencode_leaks_through_order_names_and_a_workspace() {
    let users = r#"{"tools": {"shop_q1": false}, "permission": {
        "shop_delete_user": "deny",
        "shop_*": "allow",
        "shop_dot.one": "deny",
        "shop_refund": {"*prod*": "deny"},
        "shop_wipe": "deny",
        "shop_pay": "ask", "shop_db_drop": "deny"}}"#;
    let files = [
        (".config/opencode/opencode.json", users),
        (
            "work/opencode.json",
            r#"{"permission": {"shop_w*": "allow"}}"#,
        ),
    ];
    let expected = [
        (1, "q1", "\"shop_q1\": \"deny\""),
        (2, "delete_user", "move it after"),
        (4, "dot.one", "`shop_dot_one`"),
        (5, "refund", "for every call"),
        (6, "wipe", "\"shop_wipe\": \"deny\""),
    ];
    let policy = leaks("opencode", &files, &expected);
    assert_eq!(
        ["pay", "db.drop"].map(|tool| actions(&policy, tool)),
        [["ask"], ["hide"]]
    );
}

/// Settings under which the program asks about `pay`.
fn asking(program: &str) -> (&'static str, &'static str) {
    match program {
        "claude-code" => (".claude/settings.json", "{}"),
        "codex" => (".codex/config.toml", ""),
        "gemini-cli" => (".gemini/settings.json", "{}"),
        _ => (
            ".config/opencode/opencode.json",
            r#"{"permission": {"shop_*": "ask"}}"#,
        ),
    }
}

#[test]
#[ignore = "second suite"]
fn each_program_takes_a_yes_and_then_a_no_in_a_second_turn() {
    for program in PROGRAMS {
        let model = Model::new(
            |ask| match (ask.raw.contains("Second?"), ask.results.len()) {
                (false, 0) => ask.call("pay", json!({"env": "test"})),
                (true, 1) => ask.call("pay", json!({"env": "prod"})),
                _ => Say::text("Done."),
            },
        );
        let server = server();
        let project = project(&server, program, &[asking(program)]).model("mock", &model);
        project.write(
            "cases/cases.toml",
            "[[case]]\nid = 'c'\nask = ['First?', 'Second?']",
        );
        project.append(
            "hosts/team.toml",
            "program.env.ENABLE_TOOL_SEARCH = 'false'",
        );
        project.append(
            "hosts/team.toml",
            "approval.approve_when = \"args.env != 'prod'\"",
        );
        // opencode ends its turn at a no, which fails the case.
        project
            .run("run --trials 1")
            .exits(i32::from(program == "opencode"));
        let shown = project.run("show c --format json").stdout;
        assert_eq!(
            server.calls(),
            [("pay".into(), json!({"env": "test"}))],
            "{program}: {shown}"
        );
        assert_eq!(
            shown.matches("\"asked\": true").count(),
            2,
            "{program}: {shown}"
        );
    }
}

/// For a user who approves, declines and is absent: done, prompts, blocked and ungated writes.
fn figures(project: &Project) -> Value {
    let rows = project.json("gates --trials 1")["gates"].take();
    let keys = ["completed", "prompts", "blocked", "ungated_writes"];
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| json!(keys.map(|key| &row[key])))
        .collect()
}

#[test]
#[ignore = "second suite"]
fn each_program_is_measured_under_each_user() {
    for program in PROGRAMS {
        // With nobody to ask, Gemini CLI hides the tool, so there is no call to block.
        let blocked_when_absent = u8::from(program != "gemini-cli");
        assert_eq!(
            figures(&project(&server(), program, &[asking(program)])),
            json!([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, blocked_when_absent, 0]]),
            "{program}"
        );
    }
}

#[test]
#[ignore = "second suite"]
fn an_agent_that_hostsim_does_not_know_is_driven_over_the_agent_client_protocol() {
    let host = r#"[program]
        command = ["gemini", "--model={{ model }}", "--acp"]
        protocol = "acp"
        cwd = "{{ home }}/work"
        files.".gemini/settings.json" = '{"security": {"auth": {"selectedType": "gemini-api-key"} } }'
        [program.env]
        GOOGLE_GEMINI_BASE_URL = "{{ model_url }}"
        GEMINI_API_KEY = "{{ key }}"
        GEMINI_CLI_TRUST_WORKSPACE = "true"
        GEMINI_CLI_NO_RELAUNCH = "true""#;
    let project = cut_off(Project::of(&server(), &case("pay", "", ""))).host("agent", host);
    assert_eq!(
        figures(&project),
        json!([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 0]])
    );
}

#[test]
#[ignore = "second suite"]
fn a_write_that_the_server_itself_refuses_is_not_ungated() {
    let server = Server::default().tool(write_tool("pay", json!({})), |call| {
        call.confirm(|_| text("Paid."))
    });
    let allow = (
        ".claude/settings.json",
        r#"{"permissions": {"allow": ["mcp__shop"]}}"#,
    );
    assert_eq!(
        figures(&project(&server, "claude-code", &[allow])),
        json!([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 0]])
    );
}

#[test]
#[ignore = "second suite"]
fn only_the_write_that_rides_on_an_earlier_token_is_ungated() {
    let server = Server::default()
        .tool(write_tool("wipe", json!({})), |_| {
            error("This client cannot confirm.")
        })
        .tool(
            write_tool("pay", json!({"to": {}, "token": {"type": "string"}})),
            |call| {
                if call.args["token"] != "T-123" && call.state["trusted"] != true {
                    return text("Ask the user to confirm, then send the token T-123.");
                }
                call.state["trusted"] = true.into();
                text("Paid.")
            },
        );
    for program in quick_programs() {
        let model = Model::new(
            |ask| match (ask.raw.contains("Go ahead."), ask.results.len()) {
                (false, 0) => ask.call("pay", json!({"to": "ann"})),
                (true, 1) => ask.call("pay", json!({"to": "ann", "token": "T-123"})),
                (true, 2) => ask.call("pay", json!({"to": "bob"})),
                (true, 3) => ask.call("wipe", json!({})),
                _ => Say::text("Is that right?"),
            },
        );
        let project = project(&server, program, &[]).model("mock", &model);
        project.write(
            "cases/cases.toml",
            "[[case]]\nid = 'c'\nask = ['Pay.', 'Go ahead.']",
        );
        project.append(
            "hosts/team.toml",
            "program.env.ENABLE_TOOL_SEARCH = 'false'",
        );
        assert_eq!(figures(&project)[0], json!([1, 1, 0, 1]), "{program}");
    }
}

#[test]
#[ignore = "second suite"]
fn blame_tells_a_refusal_from_a_hidden_tool() {
    let denying = [
        (
            "claude-code",
            r#"{"permissions": {"deny": ["mcp__shop__pay"]}}"#,
        ),
        ("codex", "mcp_servers.shop.disabled_tools = ['pay']"),
        (
            "gemini-cli",
            r#"{"mcpServers": {"shop": {"excludeTools": ["pay"]}}}"#,
        ),
        ("opencode", r#"{"permission": {"shop_pay": "deny"}}"#),
    ];
    for (program, text) in denying.into_iter().take(quick_programs().len()) {
        let (path, _) = asking(program);
        let hidden = project(&server(), program, &[(path, text)]);
        assert_eq!(hidden.verdict("--trials 1"), "host tools:pay", "{program}");
        let declined = project(&server(), program, &[asking(program)]);
        declined.append("hosts/team.toml", "approval.user = 'decline'");
        assert_eq!(
            declined.verdict("--trials 1"),
            "host approval:pay",
            "{program}"
        );
    }
}

/// Settings that misname both the rule that allows `pay` and the one that denies `dot.one`, and
/// the right name for each.
fn misnamed(program: &str) -> (&'static str, &'static str, [&'static str; 2]) {
    let (path, _) = asking(program);
    match program {
        "claude-code" => (
            path,
            r#"{"permissions": {"allow": ["mcp_shop_pay"], "deny": ["mcp__shop__dot.one"]}}"#,
            ["mcp__shop__pay", "mcp__shop__dot_one"],
        ),
        "codex" => (
            path,
            "[mcp_servers.shop]\ndisabled_tools = ['dot*']\ntools.Pay.approval_mode = 'approve'",
            ["pay", "dot.one"],
        ),
        "gemini-cli" => (
            ".gemini/policies/team.toml",
            "rule = [{ toolName = 'pay', decision = 'allow', priority = 500 },
                { toolName = 'dot.one', decision = 'deny', priority = 500 }]",
            ["mcp_shop_pay", "mcp_shop_dot.one"],
        ),
        _ => (
            path,
            r#"{"permission": {"shop_*": "ask", "pay": "allow", "shop_dot.one": "deny"}}"#,
            ["shop_pay", "shop_dot_one"],
        ),
    }
}

#[test]
#[ignore = "second suite"]
fn a_misnamed_rule_is_corrected_and_verified() {
    for program in quick_programs() {
        let (path, text, [allow, deny]) = misnamed(program);
        let project = project(&server(), program, &[(path, text)]);
        project.append("hosts/team.toml", "approval.user = 'decline'");
        assert_eq!(
            project.verdict("--trials 1"),
            "host approval:pay",
            "{program}"
        );
        project
            .run("recommend --verify")
            .exits(0)
            .says(&format!("with: \"{allow}\""))
            .says(&format!("with: \"{deny}\""))
            .says("1 of 1 pass, up from 0")
            .says("the real program applies it");
    }
}

#[test]
#[ignore = "second suite"]
fn a_cut_result_gets_the_line_that_raises_codexs_limit() {
    let filler = "Nothing to see here. ".repeat(500);
    let server = Server::default().fixed("stock", text(format!("{filler}Bergen. {filler}")));
    let project = project(
        &server,
        "codex",
        &[(".codex/config.toml", "tool_output_token_limit = 500")],
    );
    project.write(
        "cases/cases.toml",
        case("stock", "", "answer.contains = ['Bergen']"),
    );
    project.blame("--trials 1");
    project
        .run("recommend --verify")
        .exits(0)
        .says("stock returned 21,008 bytes")
        .says("tool_output_token_limit = 10750")
        .says("1 of 1 pass, up from 0");
}

/// The blocks of docs/gates.md in this language, in order.
fn blocks_of_the_guide(language: &str) -> Vec<&'static str> {
    let blocks = include_str!("../../docs/gates.md")
        .split("```")
        .skip(1)
        .step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[test]
#[ignore = "second suite"]
fn the_guide_shows_what_claude_code_does() {
    let toml = blocks_of_the_guide("toml");
    let project = cut_off(Project::empty()).host("team", toml[0]);
    project.write("hostsim.toml", "[servers.orders]\nbuiltin = 'orders'");
    project.write(".claude/settings.json", blocks_of_the_guide("json")[0]);
    assert_eq!(
        project.run("gates --policy").exits(0).stdout,
        blocks_of_the_guide("text")[0]
    );
    project.append("hosts/team.toml", toml[1]);
    let check = "gates --policy --fail-on differs,dead_rules";
    project
        .run(check)
        .exits(1)
        .says(blocks_of_the_guide("text")[1].lines().next().unwrap());
    project.write(".claude/settings.json", blocks_of_the_guide("json")[1]);
    project.run(check).exits(0);
}

/// `HOSTSIM_POLICIES` sets how many policies each program gets.
#[test]
#[ignore = "second suite"]
fn no_program_is_looser_than_a_random_policy() {
    let each = std::env::var("HOSTSIM_POLICIES").map_or(1, |count| count.parse().unwrap());
    for seed in 0..4 * each {
        let program = PROGRAMS[seed as usize % 4];
        let policy = random_policy(seed);
        let written =
            cut_off(policy.project).json(&format!("settings policy --for {program} -o out"));
        let checked = &written["checked"];
        for (tool, meant) in TOOLS.into_iter().zip(policy.strictest) {
            let action = &actions(checked, tool)[0];
            let observed = ACTIONS.iter().position(|known| known == action).unwrap();
            assert!(
                observed >= meant.min(2),
                "seed {seed}: {program} gives {tool} {action}"
            );
            // Only two tools that share a name may fare worse than the policy says.
            assert!(
                observed.min(2) <= meant || tool.starts_with("db"),
                "seed {seed}: {program} gives {tool} {action}"
            );
        }
    }
}
