//! The keys that take expressions, and an approval that remembers a refusal.

use serde_json::{Value, json};

use crate::support::{Model, Project, Say, Server, case, error, read_tool, text, write_tool};

/// What the server gets when the model sends `args` through these expressions.
fn sent(expressions: &[&str], args: Value) -> Value {
    let tool = read_tool("move", json!({"x": {}, "to": {}, "note": {}}));
    let server = Server::default().tool(tool, |_| text("moved"));
    let project = Project::of(&server, &case("move", "", ""))
        .model("m", &Model::relaying("move", args))
        .host("h", &format!("loop.arguments = {}", json!(expressions)));
    project.run("run --trials 1").exits(0);
    server.calls().remove(0).1
}

#[test]
fn arguments_are_rewritten_in_order() {
    let args = json!({"x": 3, "to": [{"y": 1.5, "on": true}]});
    assert_eq!(
        sent(&["args | map_values('string', 'number')"], args.clone()),
        json!({"x": "3", "to": [{"y": "1.5", "on": true}]})
    );
    assert_eq!(
        sent(
            &[
                "args | without('to')",
                "args | fill(schema.properties, none)",
                "dict(args, by=tool)"
            ],
            args
        ),
        json!({"x": 3, "to": null, "note": null, "by": "move"})
    );
}

#[test]
fn only_the_harmful_expression_is_blamed() {
    let server = Server::default().tool(
        read_tool("move", json!({"x": {"type": "number"}})),
        |call| {
            if call.args["x"] == 3 {
                text("moved")
            } else {
                error("x must be a number")
            }
        },
    );
    let host = "loop.arguments = ['dict(args, by=1)', 'dict(args, x=args.x | string)']";
    assert_eq!(
        Project::of(&server, &case("move", "x = 3", ""))
            .host("h", host)
            .verdict(""),
        "host loop:dict(args, x=args.x | string)"
    );
}

#[test]
fn a_dropped_tool_and_a_dropped_block_are_blamed_on_their_expressions() {
    let blocks = json!({"content": [{"type": "text", "text": "Emma"}, {"type": "text", "text": "shelf 14"}]});
    let server = Server::default().tool(
        read_tool("find", json!({"tags": {"type": "array"}})),
        move |_| blocks.clone(),
    );
    let verdict = |host| {
        let case = case("find", "", "answer.contains = 'shelf 14'");
        Project::of(&server, &case).host("h", host).verdict("")
    };
    assert_eq!(
        verdict("listing.drop_when = ['not annotations.readOnlyHint', 'schema.properties.tags']"),
        "host listing:schema.properties.tags"
    );
    assert_eq!(
        verdict("results.drop_when = ['block.mimeType', 'index > 0']"),
        "host results:index > 0"
    );
    assert_eq!(
        verdict("results.drop_when = ['block.data | length > 0', 'index == 0']"),
        "pass"
    );
}

#[test]
fn a_mistake_in_an_expression_is_named_and_blames_nobody() {
    let server = Server::default().fixed("ping", text(""));
    let run = |host| {
        Project::of(&server, &case("ping", "", ""))
            .host("h", host)
            .run("blame")
    };
    run("results.drop_when = ['indx > 0']")
        .exits(2)
        .says("h.toml:1")
        .says("did you mean `index`");
    run("listing.drop_when = ['tool | lenght']")
        .exits(2)
        .says("unknown filter");
    run(r#"listing.drop_when = ["tool.startswith('a')"]"#)
        .exits(2)
        .says("startingwith");
    run("loop.arguments = ['{{ args }}']")
        .exits(2)
        .says("bare expression");
    run("loop.arguments = ['args if args']")
        .exits(3)
        .says("end it with `else args`");
    assert!(server.calls().is_empty());
}

#[test]
fn a_remembered_refusal_stops_a_call_that_the_user_would_allow() {
    let server = Server::default().tool(write_tool("pay", json!({"sum": {}})), |_| text("paid"));
    let model = Model::new(|ask| match ask.results.len() {
        0 => ask.call("pay", json!({"sum": 500})),
        1 => ask.call("pay", json!({"sum": 50})),
        _ => Say::text("Done."),
    });
    let host = "[approval]\ndefault = 'ask'\napprove_when = 'args.sum < 100'";
    let project = Project::of(&server, &case("pay", "sum = 50", ""))
        .model("m", &model)
        .host("h", host);
    assert_eq!(project.verdict(""), "pass");
    let cell = project
        .append("hosts/h.toml", "remember_refusal = true")
        .blame("");
    assert_eq!(
        Project::verdict_of(&cell),
        "host approval:default & approval:remember_refusal"
    );
    assert!(
        cell["message"]
            .as_str()
            .unwrap()
            .ends_with("an earlier no, and did not ask")
    );
}
