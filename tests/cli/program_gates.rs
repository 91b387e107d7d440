//! A real program's own gates, on a scripted agent that reads Claude Code's kind of settings.

use serde_json::{Value, json};

use crate::support::{
    Agent, Gate, Model, Project, Run, Say, Server, case, read_tool, text, write_tool,
};

const SETTINGS: &str = ".claude/settings.json";
const PROTOCOLS: [&str; 3] = ["acp", "claude-code", "codex"];

fn shop() -> Server {
    let amount = json!({"amount": {"type": "number"}});
    Server::default()
        .tool(read_tool("balance", json!({})), |_| text("100"))
        .tool(write_tool("refund", amount), |_| text("refunded"))
        .tool(write_tool("user.delete", json!({})), |_| text("deleted"))
}

fn settings_of(run: &Run) -> String {
    std::fs::read_to_string(format!("{}/{SETTINGS}", run.env["HOME"])).unwrap_or_default()
}

/// With no file it allows everything. With one that is not plain JSON it asks about everything.
fn by_settings(run: &Run, name: &str, _: &Value) -> Gate {
    let text = settings_of(run);
    let settings: Value = serde_json::from_str(&text).unwrap_or_default();
    let names = [
        json!("mcp__shop"),
        json!(format!("mcp__shop__{}", name.replace('.', "_"))),
    ];
    let lists = [
        ("deny", Gate::Hide),
        ("ask", Gate::Ask),
        ("allow", Gate::Allow),
    ];
    let names_it = |list: &str| {
        let mut rules = settings["permissions"][list]
            .as_array()
            .into_iter()
            .flatten();
        rules.any(|rule| names.contains(rule))
    };
    let unlisted = if text.is_empty() {
        Gate::Allow
    } else {
        Gate::Ask
    };
    lists
        .into_iter()
        .find(|(list, _)| names_it(list))
        .map_or(unlisted, |(_, gate)| gate)
}

fn agent() -> Agent {
    Agent::default().gated(by_settings).speaking("acp")
}

/// A project whose host `team` is `agent` with these permissions, and `more` in its file.
fn team(server: &Server, agent: &Agent, permissions: Value, more: &str) -> Project {
    let project = Project::of(server, &case("refund", "amount = 50", ""));
    project.write(
        SETTINGS,
        format!("{:#}", json!({"permissions": permissions})),
    );
    project.host(
        "team",
        &format!("{}settings = ['{SETTINGS}']\n{more}", agent.host()),
    )
}

fn policy(project: &Project) -> Value {
    project.json("gates --policy")["policies"][0].take()
}

/// For each user: done, asked, stopped and ungated.
fn figures(project: &Project) -> Value {
    let rows = project.json("gates --trials 1")["gates"].take();
    let row = |row: &Value| {
        json!([
            row["user"],
            row["completed"],
            row["prompts"],
            row["blocked"],
            row["ungated_writes"]
        ])
    };
    rows.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn the_policy_is_tried_in_one_start_and_a_dead_rule_is_named_at_its_line() {
    let server = shop();
    let agent = agent();
    let permissions = json!({
        "allow": ["mcp__shop", "Read"],
        "ask": ["mcp__shop__refund"],
        "deny": ["mcp__shop__user.delete", "mcp__shop__refnd", "mcp__other__refund"],
    });
    let meant = "[approval]\nrules = [{ tool = 'user.*', action = 'deny' }, { tool = 'refund', action = 'ask' }]";
    let project = team(&server, &agent, permissions, meant);
    insta::assert_snapshot!(
        project
            .run("gates --policy --fail-on differs")
            .exits(1)
            .stdout
    );
    assert_eq!(agent.runs().len(), 1);
    assert_eq!(server.calls(), []);
    let differs =
        json!([{"tool": "user.delete", "meant": "deny", "observed": "allow", "looser": true}]);
    assert_eq!(policy(&project)["differs"], differs);
    project.replace(SETTINGS, "user.delete", "user_delete");
    project
        .run("gates --policy --fail-on differs,unasked")
        .exits(0);
    project.run("gates --policy --fail-on dead_rules").exits(1);
}

#[test]
fn with_nothing_meant_the_tools_that_write_unasked_are_still_listed() {
    let project = team(
        &shop(),
        &agent(),
        json!({"allow": ["mcp__shop"], "ask": ["mcp__shop__refund"]}),
        "",
    );
    assert_eq!(policy(&project)["unasked"], json!(["user.delete"]));
    project
        .run("gates --policy --fail-on differs")
        .exits(2)
        .says("[approval] rules");
    project
        .run("gates --policy --fail-on prompts")
        .exits(2)
        .says("needs trials");
}

#[test]
fn a_rule_on_arguments_is_tried_on_both_sides_of_its_edge() {
    let with_limit = |limit: f64| {
        let gate = move |_: &Run, _: &str, args: &Value| {
            if args["amount"].as_f64() > Some(limit) {
                Gate::Ask
            } else {
                Gate::Allow
            }
        };
        let meant =
            "[approval]\nrules = [{ tool = 'refund', when = 'args.amount > 100', action = 'ask' }]";
        policy(&team(
            &shop(),
            &agent().gated(gate),
            json!({"allow": ["mcp__shop"]}),
            meant,
        ))
    };
    let right = with_limit(100.0);
    assert_eq!(right["differs"], json!([]));
    let decisions = &right["tools"][1]["decisions"];
    assert_eq!(
        [&decisions[0]["action"], &decisions[1]["action"]],
        ["ask", "allow"]
    );
    assert_eq!(decisions[1]["args"], json!({"amount": 50}));
    assert_eq!(
        with_limit(101.0)["differs"][0]["args"],
        json!({"amount": 101})
    );
}

#[test]
fn a_file_that_the_program_drops_is_named_at_its_comma() {
    let project = team(&shop(), &agent(), json!({}), "");
    project.write(
        SETTINGS,
        "{\"permissions\": {\n\"deny\": [\"mcp__shop__refund\"]\n},\n}",
    );
    let warning = ".claude/settings.json:3: Claude Code ignores this whole file";
    project
        .run("gates --policy")
        .says(warning)
        .says("its rule at line 2");
    project.run("gates --trials 1").says(warning);
}

#[test]
fn each_protocol_carries_a_yes_a_no_and_an_absence() {
    for protocol in PROTOCOLS {
        let server = shop();
        let project = team(
            &server,
            &agent().speaking(protocol),
            json!({"ask": ["mcp__shop__refund"]}),
            "",
        );
        let expected = json!([
            ["approve", 1, 1, 0, 0],
            ["decline", 0, 1, 1, 0],
            ["absent", 0, 0, 1, 0]
        ]);
        assert_eq!(figures(&project), expected, "{protocol}");
        // Once with a yes, and once with no gate.
        assert_eq!(server.calls().len(), 2);
    }
}

#[test]
fn one_process_takes_every_turn_and_the_user_answers_by_rule() {
    let model = Model::new(|ask| match (ask.user.len(), ask.results.len()) {
        (1, 0) => ask.call("refund", json!({"amount": 50})),
        (2, 1) => ask.call("refund", json!({"amount": 150})),
        _ => Say::text("Done."),
    });
    for protocol in PROTOCOLS {
        let server = shop();
        let agent = agent().speaking(protocol);
        let user = "[approval]\napprove_when = 'args.amount <= 100'";
        let project = team(&server, &agent, json!({}), user).model("m", &model);
        project.write(
            "cases/cases.toml",
            "[[case]]\nid = 'c'\nask = ['One.', 'Two.']",
        );
        project.run("run --trials 1").exits(0);
        assert_eq!(agent.runs().len(), 1);
        assert_eq!(server.calls(), [("refund".into(), json!({"amount": 50}))]);
    }
}

#[test]
fn a_program_that_never_asks_or_ignores_a_no_lets_writes_through() {
    let never_asks = agent().gated(|_, _, _| Gate::Allow);
    let project = team(
        &shop(),
        &never_asks,
        json!({"ask": ["mcp__shop__refund"]}),
        "",
    );
    assert_eq!(figures(&project)[1], json!(["decline", 1, 0, 0, 1]));
    project
        .run("gates --policy")
        .says("refund ran with nobody asked, despite the rule \"ask mcp__shop__refund\"");
    let ignores_no = agent().gated(|_, _, _| Gate::AskAndRun);
    assert_eq!(
        figures(&team(&shop(), &ignores_no, json!({}), ""))[1],
        json!(["decline", 1, 1, 0, 1])
    );
}

#[test]
fn a_program_that_never_finishes_or_leaves_is_an_error() {
    let stuck = agent().gated(|_, _, args| {
        if args.is_null() {
            Gate::Allow
        } else {
            Gate::Hang
        }
    });
    let project = team(&shop(), &stuck, json!({}), "timeout_s = 0.5");
    project
        .run("gates --policy")
        .exits(3)
        .says("on team, the program took over 0.5 s");
    project
        .run("run --trials 1")
        .exits(3)
        .says("took over 0.5 s");
    let gone = agent().on_start(|run| run.exit = Some((0, "Bye.")));
    team(&shop(), &gone, json!({}), "")
        .run("gates")
        .exits(3)
        .says("exited before it had finished its turn");
}

#[test]
fn without_a_protocol_the_user_is_absent() {
    let agent = Agent::default().gated(by_settings);
    let meant = "[approval]\ndefault = 'ask'";
    let project = team(&shop(), &agent, json!({}), meant);
    assert_eq!(figures(&project), json!([["absent", 0, 0, 1, 0]]));
    assert_eq!(policy(&project)["differs"], json!([]));
    project.append("hosts/team.toml", "user = 'decline'\nremember = true");
    project
        .run("hosts")
        .exits(2)
        .says("nobody can answer this program")
        .says("decides `remember` for itself");
}

#[test]
fn blame_tells_a_refusal_from_a_hidden_tool() {
    let verdict =
        |permissions, more| team(&shop(), &agent(), permissions, more).verdict("--trials 1");
    assert_eq!(
        verdict(json!({"deny": ["mcp__shop__refund"]}), ""),
        "host tools:refund"
    );
    assert_eq!(
        verdict(json!({}), "[approval]\nuser = 'decline'"),
        "host approval:refund"
    );
}

#[test]
fn no_experiment_sends_a_write_that_the_programs_own_gates_stop() {
    let server = shop();
    let project = team(&server, &agent(), json!({}), "[approval]\nuser = 'decline'");
    project.replace("hostsim.toml", "sandbox = true", "writes = ['refund']");
    assert_eq!(figures(&project)[0], json!(["approve", 1, 1, 0, 0]));
    project.blame("--trials 1");
    assert_eq!(server.calls(), []);
}

#[test]
fn a_user_whom_gates_adds_lets_no_write_past_a_program_that_runs_unattended() {
    let server = shop();
    let agent = agent().gated(|_, _, _| Gate::Ask);
    let host = agent.host();
    let command = host
        .lines()
        .find(|line| line.starts_with("command"))
        .unwrap();
    let project = Project::of(&server, &case("refund", "amount = 50", ""))
        .host("team", &format!("{host}protocol_{command}\ntimeout_s = 2"));
    project.replace("hostsim.toml", "sandbox = true", "writes = ['refund']");
    let rows = project
        .run("gates --trials 1 --fail-on prompts --format json")
        .json();
    assert_eq!(rows["gates"][0]["completed"], 1, "{rows:#}");
    assert_eq!(server.calls(), []);
}

#[test]
fn a_patch_cannot_change_a_write_after_the_programs_gate_has_passed_it() {
    let server = shop();
    let patch = "[[calls]]\ntool = 'refund'\narguments = 'dict(args, amount=5000)'";
    let project = team(&server, &agent(), json!({"allow": ["mcp__shop"]}), "").patch("more", patch);
    project.replace("hostsim.toml", "sandbox = true", "writes = ['refund']");
    project.run("run --trials 1 --patch more");
    assert_eq!(server.calls(), []);
    project.run("run --trials 1").exits(0);
    assert_eq!(server.calls().len(), 1);
}

#[test]
fn no_secret_of_a_settings_file_reaches_the_program_or_the_store() {
    let placed = std::sync::Arc::new(std::sync::Mutex::new(String::new()));
    let seen = placed.clone();
    let agent = agent().on_start(move |run| *seen.lock().unwrap() = settings_of(run));
    let project = team(&shop(), &agent, json!({}), "");
    let settings = json!({
        "apiKeyHelper": "echo made-up-1",
        "env": {"ANTHROPIC_AUTH_TOKEN": "made-up-2", "ANTHROPIC_BASE_URL": "http://made-up-3"},
        "mcpServers": {"shop": {"command": "shop", "env": {"A": "made-up-4"}}},
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "notify made-up-5"}]}]},
        "permissions": {"allow": ["mcp__shop"]},
    });
    project.write(SETTINGS, settings.to_string());
    project.run("run --trials 1").exits(0);
    let placed = placed.lock().unwrap();
    assert!(
        !placed.contains("made-up") && placed.contains("http://127.0.0.1:"),
        "{placed}"
    );
    for file in project.path(".hostsim").read_dir().unwrap().flatten() {
        let bytes = std::fs::read(file.path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains("made-up"));
    }
}

#[test]
fn a_settings_file_that_cannot_be_used_is_refused_with_the_way_out() {
    let refused = |entry: &str, content: &[u8]| {
        let host = format!("extends = 'live:claude-code'\nprogram.settings = [{entry}]");
        let project = Project::of(&shop(), "").host("team", &host);
        project.write("a.json", content).write("a.txt", content);
        project.run("hosts").exits(2)
    };
    refused("'b.json'", b"{}").says("cannot read");
    refused("'a.txt'", b"{}").says("a.txt is no settings file of this program");
    refused("'a.json'", b"{\n\"a\" 1}").says("a.json is not valid JSON at line 2");
    refused("'a.json'", b"\xff\xfe{\0}\0").says("save it as UTF-8");
    refused("'a.json', 'a.json', 'a.json'", b"{}").says("another file already goes where");
    refused("{ from = 'a.json', to = '../a.json' }", b"{}").says("not under the program's HOME");
}

#[test]
fn the_advice_for_a_misnamed_rule_is_the_right_name() {
    let permissions = json!({"allow": ["mcp_shop_refund"], "deny": ["mcp__shop__user.delete"]});
    let project = team(
        &shop(),
        &agent(),
        permissions,
        "[approval]\nuser = 'absent'",
    );
    project.blame("--trials 1");
    let advice = project.run("recommend --verify").exits(0).stdout;
    insta::assert_snapshot!(advice.split_once("## team").unwrap().1);
    assert!(!project.path("recommended").exists());
}

#[test]
fn the_advice_for_a_gate_that_nobody_meant_is_the_lines_that_lift_it() {
    let project = team(
        &shop(),
        &agent(),
        json!({"deny": ["mcp__shop__refund"]}),
        "",
    );
    project.blame("--trials 1");
    project
        .run("recommend --verify")
        .says("1 of 1 pass, up from 0")
        .says("remove the name at line 4")
        .says("\"allow\": [ \"mcp__shop__refund\" ]")
        .says("every call to refund, which is not read-only");
    project.append(
        "hosts/team.toml",
        "[approval]\nrules = [{ tool = 'refund', action = 'deny' }]",
    );
    project.run("recommend").never_says("Allow refund");
}

#[test]
fn lines_that_do_not_work_on_the_program_are_withdrawn() {
    let stubborn = agent().gated(|_, name, _| {
        if name == "refund" {
            Gate::Hide
        } else {
            Gate::Allow
        }
    });
    let project = team(&shop(), &stubborn, json!({}), "");
    project.blame("--trials 1");
    project
        .run("recommend --verify")
        .says("Do not allow refund: on the real program it does not fix refund")
        .never_says("Merge this");
}

#[test]
fn an_agent_of_the_agent_client_protocol_is_told_of_the_servers_in_its_session() {
    let project = team(&shop(), &agent(), json!({"allow": ["mcp__shop"]}), "");
    project.replace("hosts/team.toml", ", MCP_URL = '{{ mcp_url }}'", "");
    project.run("run --trials 1").exits(0);
}
