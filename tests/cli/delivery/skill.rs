//! An agent that does exactly as the skill says.

use super::*;

const VAGUE: &str = "Lists the late orders of a warehouse.";

fn warehouse_server(description: &str) -> Server {
    let mut tool = read_tool("list_orders", json!({"warehouse": {"type": "string"}}));
    tool["description"] = description.into();
    Server::default().tool(tool, |call| {
        text(if call.args["warehouse"] == "BCN-02" {
            r#"["A-17"]"#
        } else {
            "[]"
        })
    })
}

#[test]
fn its_commands_lead_from_a_complaint_to_a_fix() {
    let model = Model::new(|ask| {
        let described = ask
            .tool("list_orders")
            .map(|tool| tool["description"].to_string());
        let knows = described.is_some_and(|text| text.contains("BCN-02"));
        ask.relay(
            "list_orders",
            json!({"warehouse": if knows { "BCN-02" } else { "Barcelona" }}),
        )
    });
    let server = warehouse_server(VAGUE);
    let project = Project::empty();
    let skill = in_repository("skills/hostsim/SKILL.md");
    let mut exits = Vec::new();

    for block in skill.split("```").skip(1).step_by(2) {
        if let Some(file) = block.strip_prefix("toml\n# ") {
            project.write(file.lines().next().unwrap(), format!("# {file}"));
            continue;
        }
        for line in block.strip_prefix("sh\n").unwrap().lines() {
            let args = line.strip_prefix("hostsim ").unwrap();
            let args = args.replace("python3 server.py", &server.words().join(" "));
            let args = args.replace("MODEL", "m");
            if args.starts_with("compare --against") {
                let patch: Value = toml::from_str(&project.read("patches/guess.toml")).unwrap();
                let fixed = patch["tools"]["list_orders"]["description"]
                    .as_str()
                    .unwrap();
                let address = &warehouse_server(fixed).words()[1];
                project.replace("hostsim.toml", &server.words()[1], address);
                std::fs::remove_file(project.path("patches/guess.toml")).unwrap();
            }
            let ran = project.run(&args);

            exits.push(format!("{} {}", args.split(' ').next().unwrap(), ran.code));
            if args.starts_with("init") {
                let entry = format!(
                    "[models.m]\napi = 'openai-chat'\nbase_url = '{}'",
                    model.url
                );
                project.append("hostsim.toml", &entry);
                // That host hides its tools behind a search, which this model cannot use.
                std::fs::remove_file(project.path("hosts/claude-code.toml")).unwrap();
            } else if args.contains("--dry-run") {
                assert_eq!(model.requests(), 0, "it spent before the dry run");
            } else if args.starts_with("compare") {
                ran.says("Advice: keep");
            }
        }
    }
    let expected =
        "init 0, inspect 0, blame 0, blame 0, blame 0, show 0, compare 0, run 1, compare 0, run 0";
    assert_eq!(exits.join(", "), expected);
}

#[test]
fn the_plugin_has_the_crates_version() {
    let plugin: Value = serde_json::from_str(&in_repository(".claude-plugin/plugin.json")).unwrap();
    assert_eq!(plugin["version"], env!("CARGO_PKG_VERSION"));
}
