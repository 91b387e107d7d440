//! Servers that break the protocol: the reference warns, and a preset fails where its client does.

use serde_json::{Value, json};

use crate::support::{Project, Server, case, read_tool, text};

const PRESETS: [&str; 8] = [
    "claude-code",
    "codex-direct",
    "gemini-cli",
    "opencode",
    "langchain",
    "openai-agents",
    "pydantic-ai",
    "vercel-ai",
];

/// `base` with these fields over it, where "absent" takes one out.
fn with(mut base: Value, fields: Value) -> Value {
    let map = base.as_object_mut().unwrap();
    map.extend(fields.as_object().unwrap().clone());
    map.retain(|_, value| value != "absent");
    base
}

/// A project whose case calls `t`, which has these fields in its definition and in its result.
fn project(definition: Value, result: Value) -> Project {
    let result = with(text("ok"), result);
    let server = Server::default()
        .tool(with(read_tool("t", json!({})), definition), move |_| {
            result.clone()
        })
        .fixed("sound", text("ok"));
    Project::of(&server, &case("t", "", ""))
}

fn promising() -> Value {
    json!({"outputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}}})
}

/// Each row is what the real clients did, in the order of `PRESETS`: `x` refused it, `.` took it.
#[test]
fn each_preset_refuses_what_its_real_client_does() {
    let (none, ok) = (|| json!({}), json!({"type": "text", "text": "ok"}));
    let half = |value: Value| json!({"structuredContent": value});
    for (refusals, definition, result) in [
        ("........", promising(), half(json!({"n": 1}))),
        ("xxxxxxxx", json!({"inputSchema": "absent"}), none()),
        ("xxxxxxxx", json!({"description": 3}), none()),
        ("..xx...x", json!({"description": null}), none()),
        (
            "x.xx.xx.",
            json!({"inputSchema": {"$schema": "http://json-schema.org/draft-07/schema#"}}),
            none(),
        ),
        (
            "..x..xx.",
            json!({"outputSchema": {}}),
            half(json!({"n": 1})),
        ),
        ("..xxxxx.", promising(), none()),
        ("..xxxxx.", promising(), half(json!({"n": "x"}))),
        (
            "....xxx.",
            none(),
            json!({"content": "absent", "structuredContent": {}}),
        ),
        (
            "xxxxxxx.",
            none(),
            json!({"content": [ok, {"type": "json"}]}),
        ),
        (
            "xxxxxxxx",
            none(),
            json!({"content": [{"type": "text", "text": {}}]}),
        ),
        ("x.xxxxx.", none(), half(json!([1]))),
        ("x.xx....", none(), half(Value::Null)),
    ] {
        let hosts = PRESETS
            .map(|name| format!("--host preset:{name}"))
            .join(" ");
        let found =
            project(definition.clone(), result.clone()).json(&format!("run --trials 1 {hosts}"));
        let mark = |cell: &Value| if cell["status"] == "fail" { 'x' } else { '.' };
        let marks: String = found["cells"]
            .as_array()
            .unwrap()
            .iter()
            .map(mark)
            .collect();
        assert_eq!(marks, refusals, "{definition} {result}");
        assert_eq!(
            found["warnings"].as_array().unwrap().len(),
            usize::from(marks.contains('x'))
        );
    }
}

#[test]
fn the_reference_passes_and_warns_once() {
    let ran = project(promising(), json!({"structuredContent": {"n": "x"}})).run("run --trials 3");
    let ran = ran
        .exits(0)
        .says(r#"does not fit the tool's `outputSchema` (n: "x" is not of type "integer")"#);
    assert_eq!(ran.stdout.matches("breaks the protocol").count(), 1);
    project(json!({"inputSchema": {"type": "string"}}), json!({})).run("run").says(
        r#"The tool list of shop breaks the protocol: in t, `inputSchema` has the type "string""#,
    );
}

#[test]
fn the_fix_is_the_servers_and_can_fail_the_build() {
    for (definition, is_in_a_result) in [(promising(), true), (json!({"inputSchema": {}}), false)] {
        let project = project(definition, json!({}))
            .host("mine", "extends = 'preset:opencode'\nowned = true");
        let cell = project.blame("");
        assert_eq!(
            (Project::verdict_of(&cell), &cell["blame"]["fix_in"]),
            ("tool-definition confirmed t".into(), &json!("server"))
        );
        project
            .run("blame --fail-on server")
            .exits(1)
            .says("breaks the protocol");
        project
            .run("recommend")
            .exits(0)
            .says("breaks the protocol")
            .never_says("Remove");
        let passes_with_a_breach = project.run("blame --fail-on server --host reference");
        passes_with_a_breach.exits(i32::from(is_in_a_result));
    }
}

#[test]
fn one_bad_tool_costs_the_others_only_where_the_host_drops_the_list() {
    let project = project(json!({"inputSchema": {}}), json!({}));
    project.write("cases/cases.toml", case("sound", "", ""));
    project.run("run --host preset:claude-code").exits(0);
    project
        .run("run --host preset:gemini-cli")
        .exits(1)
        .says("drops the whole server, since t breaks");
}

#[test]
fn an_error_a_stub_and_a_modern_list_break_nothing() {
    let quiet = |project: &Project| {
        project
            .run("run --host preset:openai-agents")
            .exits(0)
            .never_says("breaks the protocol");
    };
    let erring = project(promising(), json!({"isError": true}));
    quiet(erring.replace("cases/cases.toml", "tool = 't'", "tool = 't', error = true"));
    quiet(project(promising(), json!({})).append("hostsim.toml", "stubs.t = 'done'"));
    let definition = with(
        read_tool("t", json!({})),
        json!({"outputSchema": {"type": "array"}}),
    );
    let modern = Server::default().modern(true);
    let modern = modern.tool(definition, |_| {
        with(text("[1]"), json!({"structuredContent": [1]}))
    });
    quiet(&Project::of(&modern, &case("t", "", "")));
}
