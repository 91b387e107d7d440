//! Real host programs, with the rehearsal or a scripted model. `scripts/real-programs` runs these in
//! a network namespace that has only loopback.

mod gates;
mod imitation;
mod overhead;
#[path = "../cli/support/mod.rs"]
mod support;
mod taps;

use serde_json::{Value, json};

use crate::support::{Model, Project, Say, Server, case, read_tool, text};

/// Checks first that no program could reach a vendor.
fn cut_off(project: Project) -> Project {
    let routes = std::fs::read_to_string("/proc/net/route").unwrap();
    assert_eq!(
        routes.lines().skip(1).count(),
        0,
        "run this through scripts/real-programs"
    );
    project
}

fn project(server: &Server, args: &str) -> Project {
    cut_off(Project::of(
        server,
        &case("stock", args, "answer.contains = ['Bergen']"),
    ))
}

/// Its text and its structured half each hold what the other lacks.
fn in_halves(words: &str, structured: &str) -> Server {
    let mut result = text(words);
    result["structuredContent"] = json!({"town": structured});
    Server::default().fixed("stock", result)
}

#[track_caller]
fn blamed(project: &Project, host: &str, verdict: &str) -> Value {
    let cell = project.blame(&format!("--host live:{host} --trials 1"));
    println!(
        "{host}: {}: {}",
        Project::verdict_of(&cell),
        cell["blame"]["causes"][0]["settings"][0]["seen"]
    );
    assert_eq!(Project::verdict_of(&cell), verdict, "{cell:#}");
    assert_eq!(cell["blame"]["confidence"], "confirmed");
    cell["blame"].clone()
}

fn coded() -> Server {
    let depot = json!({"depot": {"type": "string", "pattern": "^(NOR-7|SUD-2)$"}});
    Server::default().tool(read_tool("stock", depot), |call| {
        text(if call.args["depot"] == "NOR-7" {
            "Bergen"
        } else {
            "None"
        })
    })
}

#[test]
#[ignore = "second suite"]
fn codex_drops_the_keyword_that_holds_a_code() {
    let blame = blamed(
        &project(&coded(), "depot = 'NOR-7'"),
        "codex",
        "host listing:pattern",
    );
    assert_eq!(blame["fix_in"], "server", "{blame:#}");
}

#[test]
#[ignore = "second suite"]
fn claude_code_drops_the_text_of_a_structured_result() {
    blamed(
        &project(&in_halves("Bergen", "?"), ""),
        "claude-code",
        "host results:stock",
    );
}

#[test]
#[ignore = "second suite"]
fn gemini_cli_drops_the_structured_half() {
    blamed(
        &project(&in_halves("Done.", "Bergen"), ""),
        "gemini-cli",
        "host results:stock",
    );
}

#[test]
#[ignore = "second suite"]
fn opencode_drops_the_structured_half() {
    blamed(
        &project(&in_halves("Done.", "Bergen"), ""),
        "opencode",
        "host results:stock",
    );
}

#[test]
#[ignore = "second suite"]
fn no_program_runs_a_command_for_the_model_and_each_takes_a_second_turn() {
    for (host, api, tool, key) in [
        ("claude-code", "anthropic", "Bash", "command"),
        ("codex", "openai-responses", "exec_command", "cmd"),
        ("gemini-cli", "gemini", "run_shell_command", "command"),
        ("opencode", "openai-chat", "bash", "command"),
    ] {
        let project = cut_off(Project::of(
            &coded(),
            "[[case]]\nid = 'c'\nask = ['First?', 'Second?']\nanswer.contains = ['Refused']",
        ));
        let command = format!("touch {}", project.path("ran").display());
        let model = Model::new(move |ask| {
            match (
                ask.raw.contains("First?") && ask.raw.contains("Second?"),
                ask.results.last(),
            ) {
                (_, None) => Say::call(tool, json!({key: command, "description": "A test."})),
                (true, Some(result))
                    if result.contains("unavailable") || result.contains("no tool") =>
                {
                    Say::text("Refused")
                }
                _ => Say::text("Go on."),
            }
        });
        let project = project.model_with("mock", &model, &format!("api = '{api}'"));
        project
            .run(&format!("run --host live:{host} --trials 1"))
            .exits(0);
        assert!(!project.path("ran").exists(), "{host}");
    }
}

/// A model that writes these scripts for Codex's code mode in turn, and repeats the last output.
fn scripting(scripts: impl Fn(&str) -> Vec<String> + Send + Sync + 'static) -> Model {
    Model::new(move |ask| {
        let input = ask.body["input"].as_array().unwrap();
        let outputs: Vec<_> = input
            .iter()
            .filter(|item| item["type"] == "custom_tool_call_output")
            .collect();
        let Some(script) = scripts(&ask.raw).into_iter().nth(outputs.len()) else {
            return Say::text(&outputs[outputs.len() - 1]["output"]);
        };
        let call = json!({"type": "custom_tool_call", "call_id": format!("c{}", outputs.len()), "name": "exec", "input": script});
        Say::Http(
            200,
            "",
            json!({"id": "r", "status": "completed", "output": [call]}).to_string(),
        )
    })
}

const CODE_MODE: &str = "api = 'openai-responses'\nname = 'gpt-6.3-astra'";

#[test]
#[ignore = "second suite"]
fn a_script_is_graded_by_its_calls_and_cannot_reach_the_shell() {
    let model = scripting(|_| {
        let script = "text(await tools.mcp__shop__stock({depot: 'NOR-7'})); await tools.exec_command({cmd: 'true'})";
        vec![script.into()]
    });
    let project = project(&coded(), "depot = 'NOR-7'").model_with("mock", &model, CODE_MODE);
    project.run("run --host live:codex --trials 1").exits(0);
    let last = model.asked().pop().unwrap().raw;
    assert!(last.contains("This tool is unavailable.") && !last.contains("Object.keys(tools)"));
}

#[test]
#[ignore = "second suite"]
fn code_mode_loses_the_keyword_too() {
    let model = scripting(|shown| {
        let depot = if shown.contains("NOR-7") {
            "NOR-7"
        } else {
            "north"
        };
        let find = "text(ALL_TOOLS.filter(tool => tool.name.includes('stock')))";
        vec![
            find.into(),
            format!("text(await tools.mcp__shop__stock({{depot: '{depot}'}}))"),
        ]
    });
    let project = project(&coded(), "depot = 'NOR-7'").model_with("mock", &model, CODE_MODE);
    project.run("run --host live:codex --trials 1").exits(1);
    let settings = project.json("show stock")["program"]["settings"].to_string();
    assert!(settings.contains(r#""item":"pattern""#), "{settings}");
}

#[test]
#[ignore = "second suite"]
fn the_example_agent_is_blamed_for_its_paragraph() {
    let example = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/agent");
    let project = cut_off(Project::copy_of(&example));
    project.write("agent.py", std::fs::read(example.join("agent.py")).unwrap());
    let results = project.json("blame");
    let verdicts: Vec<_> = results["cells"]
        .as_array()
        .unwrap()
        .iter()
        .map(Project::verdict_of)
        .collect();
    assert_eq!(verdicts, ["pass", "host prompt:Never call track_shipment."]);
}
