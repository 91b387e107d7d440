//! `profile`, and `inspect` of a host that is a real program.

use serde_json::{Value, json};

use crate::support::{Agent, Project, Server, case, read_tool, text};

fn project(server: &Server, agent: &Agent) -> Project {
    let cases = case("stock", "depot = 'NOR-7'", "answer.contains = ['17']");
    Project::of(server, &cases).host("agent", &agent.host())
}

fn coded() -> Server {
    let depot = json!({"depot": {"type": "string", "pattern": "^(NOR-7|SUD-2)$"}});
    Server::default().tool(read_tool("stock", depot), |_| text("There are 17 left."))
}

fn each(request: &mut Value, list: &str, change: impl Fn(&mut Value)) {
    request[list]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(change);
}

fn cut(text: &mut Value, chars: usize, marker: &str) {
    if let Some(long) = text.as_str().filter(|text| text.len() > chars) {
        *text = format!("{}{marker}", &long[..chars]).into();
    }
}

fn dropping_patterns() -> Agent {
    Agent::default().on_request(|request| {
        each(request, "tools", |tool| {
            let properties = tool.pointer_mut("/function/parameters/properties");
            for property in properties
                .and_then(Value::as_object_mut)
                .into_iter()
                .flatten()
            {
                property.1.as_object_mut().unwrap().shift_remove("pattern");
            }
        });
    })
}

fn profile_of(agent: &Agent) -> toml::Table {
    project(&coded(), agent)
        .run("profile agent")
        .exits(0)
        .stdout
        .parse()
        .unwrap()
}

#[test]
fn the_profile_has_what_the_program_does_and_none_of_its_words() {
    let (server, agent) = (coded(), dropping_patterns());
    let agent = agent.on_request(|request| {
        each(request, "tools", |tool| cut(&mut tool["function"]["description"], 700, ""));
        each(request, "messages", |message| match message["role"].as_str() {
            Some("tool") => cut(&mut message["content"], 9_000, " (Kumquat snipped this)"),
            Some("system") => cut(&mut message["content"], 1_500, " You are Kumquat."),
            _ => {}
        });
        let shell = json!({"name": "kumquat_shell", "description": "Runs.", "parameters": {"type": "object"}});
        request["tools"].as_array_mut().unwrap().push(json!({"type": "function", "function": shell}));
    });
    let project = project(&server, &agent);
    project
        .run("profile agent --output hosts/likeness.toml")
        .exits(0);
    let profile = project.read("hosts/likeness.toml");
    assert!(!profile.to_lowercase().contains("kumquat"));
    assert!(
        server.children().is_empty(),
        "the project's own server is left alone"
    );
    insta::with_settings!({filters => vec![(r"\d{4}-\d\d-\d\d", "DATE")]}, {
        insta::assert_snapshot!(profile);
    });
    assert_eq!(project.verdict("--host likeness"), "host listing:pattern");
}

#[test]
fn a_program_that_runs_out_of_steps_is_started_again_and_its_limit_is_found() {
    let mut limited = profile_of(&Agent::default().stopping_after(10));
    let free = profile_of(&Agent::default());
    assert_eq!(
        limited["loop"].as_table_mut().unwrap().remove("steps"),
        Some(10.into())
    );
    assert_eq!(limited, free);
}

#[test]
fn what_no_key_expresses_is_listed_as_not_simulated() {
    let agent = Agent::default().on_call(|call| {
        if call["arguments"]["count"] == "3" {
            call["arguments"]["count"] = 3.into();
        }
    });
    let gaps = profile_of(&agent)["not_simulated"].to_string();
    assert!(
        gaps.contains("for a number written as a string: what reaches the server"),
        "{gaps}"
    );
}

#[test]
fn a_host_that_cannot_be_profiled_is_refused_with_the_reason() {
    let crashing = Agent::default().on_start(|run| run.exit = Some((1, "No such flag.")));
    let project = project(&coded(), &crashing).host("plain", "");
    project
        .run("profile agent")
        .exits(3)
        .says("never listed the tools")
        .says("No such flag.");
    project
        .run("profile plain")
        .exits(2)
        .says("plain is a profile already");
    project.run("profile *").exits(2).says("matches 2 hosts");
    project
        .run("profile agent --output hosts/agent.toml")
        .exits(2)
        .says("would be lost");
    Project::empty()
        .run_without_path("profile live:codex")
        .exits(3)
        .says("codex");
}

#[test]
fn inspect_shows_what_a_program_does_to_the_tools_and_calls_none() {
    let server = coded()
        .fixed("secret", text(""))
        .instructions("Ask for the depot first.");
    let agent = dropping_patterns().on_request(|request| {
        request["tools"].as_array_mut().unwrap().truncate(1);
        request["messages"][0]["content"] = "Be brief.".into();
    });
    let inspected = project(&server, &agent).json("inspect --host agent");
    let findings = inspected["hosts"][0]["findings"].as_array().unwrap();
    assert_eq!(
        findings
            .iter()
            .map(|finding| &finding["message"])
            .collect::<Vec<_>>(),
        [
            "the tool is not shown, as the program does not offer it",
            "the host drops `pattern` from a parameter: depot",
            "the instructions of shop never reach the model"
        ]
    );
    assert!(server.calls().is_empty());
}
