//! Whether a program's profile predicts what the program does to servers that others wrote.

use serde_json::{Value, json};

use crate::cut_off;
use crate::support::Project;

const SERVERS: &str = r#"
[servers.everything]
command = ["mcp-server-everything"]
sandbox = true

[servers.files]
command = ["mcp-server-filesystem", "data"]

[servers.git]
command = ["mcp-server-git"]
read_only = ["git_status"]
"#;

fn project() -> Project {
    let project = cut_off(Project::empty());
    let lines = |count| {
        (0..count)
            .map(|n| format!("Order {n} has left the depot.\n"))
            .collect::<String>()
    };
    project
        .write("hostsim.toml", SERVERS)
        .write("data/short.txt", lines(20));
    project
        .write("data/long.txt", lines(300))
        .write("data/empty.txt", "");
    let file = |name: &str| json!({"path": project.path("data").join(name)});
    let calls = [
        ("echo", json!({"message": "Good morning"})),
        ("get-sum", json!({"a": 2, "b": 3})),
        ("get-tiny-image", json!({})),
        ("get-structured-content", json!({"location": "Chicago"})),
        ("get-resource-links", json!({"count": 2})),
        (
            "get-resource-reference",
            json!({"resourceType": "Text", "resourceId": 1}),
        ),
        (
            "get-annotated-message",
            json!({"messageType": "success", "includeImage": false}),
        ),
        ("read_text_file", file("short.txt")),
        ("read_text_file", file("long.txt")),
        ("read_text_file", file("empty.txt")),
        ("read_text_file", file("missing.txt")),
        ("list_directory", file("")),
        ("directory_tree", file("")),
        (
            "git_status",
            json!({"repo_path": project.path("missing.git")}),
        ),
    ];
    let calls = calls.map(|(tool, args)| {
        let known: Vec<_> = args.as_object().unwrap().keys().collect();
        json!({"tool": tool, "args": args, "known": known, "error": args.to_string().contains("missing")})
    });
    let case = json!({"case": [{"id": "all", "ask": "Go.", "calls": calls}]});
    project.write("cases/all.toml", toml::to_string(&case).unwrap());
    project
}

/// Whole, but for the wording of a parameter that the host adds.
fn definition(tool: &Value) -> Value {
    let mut parameters = tool["parameters"].clone();
    parameters
        .pointer_mut("/properties/wait_for_previous/description")
        .map(Value::take);
    json!([
        tool["shown_as"],
        tool["description"],
        parameters,
        tool["deferred"]
    ])
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(map) => map.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// Which of the server's lines and links the model gets, whether it gets the structured half as
/// JSON, its images, and the sign of an error.
fn result(call: &Value) -> Value {
    let (sent, parts) = (&call["result"], call["seen"]["parts"].as_array().unwrap());
    let text = parts
        .iter()
        .filter_map(|part| part["text"].as_str())
        .collect::<Vec<_>>()
        .join("\n");
    let blocks = sent["content"].as_array().unwrap().iter();
    let pieces =
        blocks.flat_map(|block| [&block["text"], &block["uri"], &block["resource"]["text"]]);
    let lines = pieces
        .chain([&sent["structuredContent"]])
        .flat_map(strings)
        .flat_map(str::lines);
    json!({
        "lines": lines.map(|line| if text.contains(line) { '+' } else { '-' }).collect::<String>(),
        "structured": sent.get("structuredContent").map(|half| text.contains(&half.to_string())),
        "images": parts.iter().filter(|part| part.get("image").is_some()).count(),
        "error": call["seen"]["is_error"] == true || text.starts_with("Error: "),
    })
}

/// Each definition and each result, by name, as `host` shows it.
fn shown(project: &Project, host: &str) -> [Vec<(String, Value)>; 2] {
    let inspected = project.json(&format!("inspect --host {host}"));
    let tools = inspected["hosts"][0]["tools"].as_array().unwrap().iter();
    let mut tools: Vec<_> = tools
        .map(|tool| (tool["name"].to_string(), definition(tool)))
        .collect();
    tools.sort_by(|a, b| a.0.cmp(&b.0));
    project.json(&format!("run --host {host} --trials 1"));
    let trial = project.json("show all");
    let calls = trial["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| &event["call"]);
    let calls = calls.filter(|call| call["result"].is_object());
    [
        tools,
        calls
            .map(|call| {
                (
                    format!("{} {}", call["tool"]["id"], call["args"]),
                    result(call),
                )
            })
            .collect(),
    ]
}

fn agrees(host: &str) {
    let project = project();
    project.write("hosts/likeness.toml", "");
    project
        .run(&format!("profile live:{host} --output hosts/likeness.toml"))
        .exits(0);
    let (real, imitated) = (
        shown(&project, &format!("live:{host}")),
        shown(&project, "likeness"),
    );
    assert_eq!(real[1].len(), 14, "every call is made");
    let (mut agreed, mut all) = (0, 0);
    for ((real, imitated), kind) in real.iter().zip(&imitated).zip(["definitions", "results"]) {
        let differing: Vec<_> = real.iter().filter(|one| !imitated.contains(one)).collect();
        for (name, shown) in &differing {
            let other = imitated
                .iter()
                .find(|(other, _)| other == name)
                .map(|(_, shown)| shown);
            println!(
                "{name}\n  program: {shown}\n  profile: {}",
                other.unwrap_or(&Value::Null)
            );
        }
        for (name, _) in imitated
            .iter()
            .filter(|one| real.iter().all(|other| other.0 != one.0))
        {
            println!("{name}\n  only the profile shows it");
        }
        let (same, of) = (real.len() - differing.len(), real.len().max(imitated.len()));
        println!("{host}: {same} of {of} {kind}");
        (agreed, all) = (agreed + same, all + of);
    }
    assert!(
        all >= 50 && agreed * 100 >= all * 95,
        "{host}: {agreed} of {all}"
    );
}

#[test]
#[ignore = "second suite"]
fn claude_code() {
    agrees("claude-code");
}

#[test]
#[ignore = "second suite"]
fn codex() {
    agrees("codex");
}

#[test]
#[ignore = "second suite"]
fn gemini_cli() {
    agrees("gemini-cli");
}

#[test]
#[ignore = "second suite"]
fn opencode() {
    agrees("opencode");
}
