//! `hostsim settings`: from a profile to a program's own files. The second suite tries such files
//! on the real programs.

use serde_json::{Value, json};

use crate::support::policies::{ACTIONS, SERVER, TOOLS, random_policy};
use crate::support::{Project, Server, case, read_tool, text, write_tool};

const PROGRAMS: [&str; 4] = ["claude-code", "codex", "gemini-cli", "opencode"];

fn desk() -> Project {
    let amount = json!({"amount": {"type": "number"}});
    let server = Server::default()
        .tool(read_tool("balance", json!({})), |_| text("100"))
        .tool(write_tool("refund", amount), |_| text("refunded"))
        .tool(write_tool("user.delete", json!({})), |_| text("deleted"));
    let host = "tools.exclude = ['user.delete']\nprompt.system = 'Be brief.'\n\
        results.max_chars = 8000\nloop = { tool_timeout_s = 30, steps = 5 }\n\
        approval.rules = [{ tool = 'refund', when = 'args.amount > 100', action = 'ask' }]";
    Project::of(&server, "").host("desk", host)
}

#[test]
fn one_profile_becomes_each_programs_files() {
    let project = desk();
    let mut all = String::new();
    for program in PROGRAMS {
        let ran = project
            .run_without_path(&format!("settings desk --for {program} -o out"))
            .exits(0);
        all += &ran.stdout;
        for file in ran
            .stdout
            .lines()
            .filter_map(|line| line.strip_prefix("Wrote "))
        {
            all += &format!("--- {file}\n{}", project.read(file));
        }
        all += "\n";
    }
    let filters = vec![
        (r#""[^"]*relay-[^"]*""#, "\"SERVER\""),
        (r"127\.0\.0\.1:\d+", "ADDRESS"),
    ];
    insta::with_settings!({filters => filters}, { insta::assert_snapshot!(all) });
}

#[test]
fn a_gate_that_no_program_can_express_is_named() {
    desk()
        .host("wary", "approval.elicitation = 'decline'")
        .run_without_path("settings wary --for codex -o out")
        .says("Codex has no such setting: approval.elicitation");
}

#[test]
fn advice_for_an_imitation_comes_as_the_real_hosts_lines() {
    let project = desk().host(
        "desk",
        "extends = 'preset:opencode'\napproval.rules = [{ tool = 'refund', action = 'deny' }, \
         { tool = 'ref*', action = 'ask' }]",
    );
    project.write("cases/cases.toml", case("refund", "", ""));
    project.blame("");
    project
        .run("recommend")
        .says("Merge this into opencode.json")
        .says(r#""shop_refund": "ask""#);
}

#[test]
fn a_file_of_the_users_is_not_replaced_unasked() {
    let project = desk();
    project.write(".claude/settings.json", "{}");
    let command = "settings desk --for claude-code --output .";
    project
        .run_without_path(command)
        .exits(2)
        .says("would be lost");
    assert_eq!(project.read(".claude/settings.json"), "{}");
    assert!(!project.path(".claude/CLAUDE.md").exists());
    project
        .run_without_path(&format!("{command} --force"))
        .exits(0);
    project.run_without_path(command).exits(0);
}

#[test]
fn a_servers_keys_stay_out_of_the_files() {
    let project = desk();
    project.replace(
        "hostsim.toml",
        "\"]\n",
        "\", '--token', 'made-up-1', '--api-key=made-up-2']\nenv.A = 'made-up-3'\n",
    );
    project
        .run_without_path("settings desk --for codex -o out")
        .exits(0)
        .says("add those yourself");
    assert!(!project.read("out/.codex/config.toml").contains("made-up"));
}

/// What the written files say of a tool, by the names and the order that each program goes by.
fn written_action(project: &Project, program: &str, tool: &str) -> String {
    let json = |path| serde_json::from_str::<Value>(&project.read(path)).unwrap();
    let toml = |path| toml::from_str::<Value>(&project.read(path)).unwrap();
    let holds = |list: &Value, name: &str| {
        list.as_array()
            .is_some_and(|list| list.contains(&json!(name)))
    };
    let undotted = tool.replace('.', "_");
    let action = match program {
        "claude-code" => {
            let lists = &json("out/.claude/settings.json")["permissions"];
            let name = format!("mcp__{SERVER}__{undotted}");
            json!(
                ["deny", "ask", "allow"]
                    .into_iter()
                    .find(|list| holds(&lists[list], &name))
            )
        }
        "codex" => {
            let server = &toml("out/.codex/config.toml")["mcp_servers"][SERVER];
            let is_disabled = holds(&server["disabled_tools"], tool);
            if is_disabled {
                json!("deny")
            } else {
                server["tools"][tool]["approval_mode"].clone()
            }
        }
        "gemini-cli" => {
            let mut name = format!("mcp_{SERVER}_{tool}");
            if name.len() > 63 {
                name = format!("{}...{}", &name[..30], &name[name.len() - 30..]);
            }
            let rules = &toml("out/.gemini/policies/hostsim.toml")["rule"];
            let rule = rules
                .as_array()
                .unwrap()
                .iter()
                .find(|rule| rule["toolName"] == name);
            rule.unwrap()["decision"].clone()
        }
        _ => {
            let rules = &json("out/opencode.json")["permission"];
            let names = [format!("{SERVER}_*"), format!("{SERVER}_{undotted}")];
            rules
                .as_object()
                .unwrap()
                .iter()
                .rfind(|(name, _)| names.contains(name))
                .unwrap()
                .1
                .clone()
        }
    };
    action
        .as_str()
        .unwrap()
        .replace("approve", "allow")
        .replace("prompt", "ask")
        .replace("_user", "")
}

#[test]
fn the_files_are_never_looser_than_a_random_policy_and_stricter_only_for_a_shared_name() {
    for seed in 0..24 {
        let policy = random_policy(seed);
        let program = PROGRAMS[seed as usize % 4];
        policy
            .project
            .run_without_path(&format!("settings policy --for {program} -o out"))
            .exits(0);
        for (tool, &meant) in TOOLS.into_iter().zip(&policy.strictest) {
            let action = written_action(&policy.project, program, tool);
            let written = ACTIONS.iter().position(|known| *known == action).unwrap();
            let meant = meant.min(2);
            assert!(
                written == meant || written > meant && tool.starts_with("db"),
                "seed {seed}: {tool} gets {action}"
            );
        }
    }
}
