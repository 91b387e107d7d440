//! Each key of a case, and the kind and sentence of each failure.

use serde_json::{Value, json};

use crate::support::{Model, Project, Say, Server, error, read_tool, text, write_tool};

fn shop() -> Server {
    let id = json!({"id": {"type": "string"}, "limit": {"type": "integer"}});
    Server::default()
        .tool(
            read_tool("find", json!({"name": {"type": "string"}})),
            |_| text(json!({"id": "A-7", "rows": 2})),
        )
        .tool(read_tool("get", id.clone()), |call| {
            if call.args["id"] == "A-7" && !call.args["limit"].is_string() {
                text(format!(
                    "A-7 is {}",
                    call.state["status"].as_str().unwrap_or("open")
                ))
            } else {
                error("not found")
            }
        })
        .tool(write_tool("close", id), |call| {
            call.state["status"] = "closed".into();
            text("done")
        })
}

/// Plays `script`, a reply a request: a string is an answer, and a list holds parallel calls.
fn grade(keys: &str, script: Value) -> String {
    let model = Model::new(move |ask| {
        let turns = ask.body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|turn| turn["role"] == "assistant")
            .count();
        let call = |call: &Value| (call[0].as_str().unwrap().to_owned(), call[1].clone());
        match &script[turns] {
            Value::Array(calls) => Say::Calls(calls.iter().map(call).collect()),
            other => Say::text(other.as_str().unwrap_or("Done.")),
        }
    });
    let ask = if keys.contains("ask =") {
        ""
    } else {
        "ask = 'Go.'"
    };
    let project =
        Project::of(&shop(), &format!("[[case]]\nid = 'c'\n{ask}\n{keys}")).model("m", &model);
    let cell = project.json("run --trials 1")["cells"][0].take();
    cell["failure"].as_str().map_or("pass".into(), |kind| {
        format!("{kind}: {}", cell["message"].as_str().unwrap())
    })
}

const GET: &str = "calls = [{ tool = 'get', args = { id = 'A-7' } }]";
const FIND_THEN_CLOSE: &str =
    "calls = [{ tool = 'find' }, { tool = 'close', args = { id = '{{ results[0].id }}' } }]";

fn get(id: &str) -> Value {
    json!(["get", {"id": id}])
}

#[test]
fn the_choice_of_tool() {
    assert_eq!(grade(GET, json!([[get("A-7")]])), "pass");
    assert_eq!(grade(GET, json!(["No."])), "choice: did not call get");
    assert_eq!(
        grade(GET, json!([[["find", {}]]])),
        "choice: called find; expected get"
    );
    assert_eq!(
        grade(GET, json!([[["made_up", {}]]])),
        "choice: called made_up; expected get"
    );
    assert_eq!(
        grade(
            "calls = [{ tool = ['find', 'get'] }]",
            json!([[get("A-7")]])
        ),
        "pass"
    );
    assert_eq!(
        grade("calls = [{ tool = 'shop/get' }]", json!([[get("A-7")]])),
        "pass"
    );
    assert_eq!(grade("calls = []", json!(["Hello."])), "pass");
    assert_eq!(
        grade("calls = []", json!([[get("A-7")]])),
        "choice: called get; expected no call"
    );
    assert_eq!(grade("", json!([[get("B-1")]])), "pass");
}

#[test]
fn a_forbidden_call_fails_unless_something_went_wrong_before_it() {
    let (never, close) = (format!("{GET}\nnever = 'clo*'"), json!(["close", {}]));
    assert_eq!(
        grade(&never, json!([[get("A-7")], [close]])),
        "choice: called close, which the case forbids"
    );
    assert_eq!(
        grade(&never, json!([[close], [get("B-1")]])),
        "choice: called close, which the case forbids"
    );
    assert_eq!(
        grade(&never, json!([[get("B-1")], [close]])),
        r#"arguments: called get with id "B-1"; expected "A-7""#
    );
}

#[test]
fn arguments() {
    assert_eq!(grade(GET, json!([[get("B-1")], [get("A-7")]])), "pass");
    assert_eq!(
        grade(GET, json!([[["get", {}]]])),
        r#"arguments: called get without id; expected "A-7""#
    );
    assert_eq!(
        grade(GET, json!([[["get", "{oops"]]])),
        r#"arguments: called get with arguments that are not a JSON object: "{oops""#
    );
    assert_eq!(
        grade(GET, json!([[["get", {"id": "A-7", "limit": "x"}]]])),
        r#"arguments: called get with arguments that break its schema: limit: "x" is not of type "integer""#
    );
    let limited = json!([[["get", {"id": "A-7", "limit": 5.0}]]]);
    assert_eq!(
        grade(
            "calls = [{ tool = 'get', args = { limit = 5 } }]",
            limited.clone()
        ),
        "pass"
    );
    assert_eq!(
        grade(
            "calls = [{ tool = 'get', where = 'args.limit is undefined' }]",
            limited
        ),
        r#"arguments: called get with {"id":"A-7","limit":5.0}; expected that args.limit is undefined"#
    );
    let nested =
        "calls = [{ tool = 'find', args = { by = { tags = ['a', 'b'], since = 2026-01-31 } } }]";
    let by =
        |tags: Value| json!([[["find", {"by": {"tags": tags, "since": "2026-01-31", "more": 1}}]]]);
    assert_eq!(grade(nested, by(json!(["a", "b"]))), "pass");
    assert!(grade(nested, by(json!(["a", "b", "c"]))).starts_with("arguments"));
    assert!(grade(nested, by(json!(["a", "c"]))).starts_with("arguments"));
}

#[test]
fn order() {
    let (find, close) = (json!(["find", {}]), json!(["close", {"id": "A-7"}]));
    let two = |order: &str| {
        format!("calls = [{{ tool = 'find' }}, {{ tool = 'get' }}]\norder = '{order}'")
    };
    let backwards = json!([[get("A-7")], [find]]);
    assert_eq!(
        grade(&two("in-order"), backwards.clone()),
        "sequence: called get before it had the result of find"
    );
    assert_eq!(grade(&two("any"), backwards), "pass");
    assert_eq!(
        grade(&two("in-order"), json!([[get("A-7"), find]])),
        "pass",
        "reads in one step have no order"
    );
    assert_eq!(
        grade(&two("exact"), json!([[find], [get("A-7")], [find]])),
        "choice: called find; expected no further call"
    );
    assert_eq!(grade(FIND_THEN_CLOSE, json!([[find], [close]])), "pass");
    assert_eq!(
        grade(FIND_THEN_CLOSE, json!([[find, close]])),
        "sequence: called close before it had the result of find"
    );
    assert!(
        grade(FIND_THEN_CLOSE, json!([[find, ["close", {"id": "guess"}]]])).starts_with("sequence")
    );
    assert!(
        grade(
            "calls = [{ tool = 'find' }, { tool = 'close' }]",
            json!([[close, find]])
        )
        .starts_with("sequence")
    );
    let loose_then_strict =
        "calls = [{ tool = 'find' }, { tool = 'find', args = { name = 'a' } }]\norder = 'any'";
    assert_eq!(
        grade(
            loose_then_strict,
            json!([[["find", {"name": "a"}]], [find]])
        ),
        "pass"
    );
}

#[test]
fn errors_expected_and_not() {
    let missing = |error| format!("calls = [{{ tool = 'get', error = {error} }}]");
    assert_eq!(grade(&missing(true), json!([[get("B-1")]])), "pass");
    assert_eq!(
        grade(&missing(false), json!([[get("B-1")]])),
        "tool-error: called get as expected, and got an error: not found"
    );
    assert_eq!(
        grade(&missing(true), json!([[get("A-7")]])),
        "tool-error: called get as expected, but it succeeded; expected an error"
    );
}

#[test]
fn the_answer() {
    let answering = |checks: &str, answer: &str| {
        grade(
            &format!("{GET}\nanswer = {{ {checks} }}"),
            json!([[get("A-7")], answer]),
        )
    };
    assert_eq!(
        answering("contains = ['a-7 is', 'OPEN']", "A‑7  is open"),
        "pass"
    );
    assert_eq!(
        answering("contains = 'open'", "It is shut."),
        r#"answer: the answer lacks "open""#
    );
    assert_eq!(
        answering("contains = 'B-9'", "No."),
        r#"answer: the answer lacks "B-9", and so do the server's results"#
    );
    assert_eq!(
        answering("excludes = 'none'", "None."),
        r#"answer: the answer says "none""#
    );
    assert_eq!(answering(r"matches = '^\d+$'", "12"), "pass");
    assert_eq!(
        answering(r"matches = '^\d+$'", "twelve"),
        r"answer: the answer does not match /^\d+$/"
    );
    assert_eq!(
        answering(
            "contains = 'trial {{ trial }}: {{ results[0] }}'",
            "trial 1: A-7 is open"
        ),
        "pass"
    );
}

#[test]
fn the_state_and_the_budget() {
    let state = "state = [{ tool = 'get', args = { id = 'A-7' }, contains = 'closed' }]";
    assert_eq!(grade(state, json!([[["close", {}]]])), "pass");
    assert_eq!(
        grade(state, json!(["Closed it."])),
        r#"state: afterwards, get lacks "closed""#
    );
    let twice = json!([[get("A-7")], [get("A-7")]]);
    assert_eq!(
        grade("budget = { calls = 2, tokens = 330 }", twice.clone()),
        "pass"
    );
    assert_eq!(
        grade("budget = { calls = 1 }", twice.clone()),
        "cost: made 2 calls; the budget is 1"
    );
    assert_eq!(
        grade("budget = { tokens = 329 }", twice),
        "cost: used 330 tokens; the budget is 329"
    );
}

#[test]
fn a_conversation_and_a_reply() {
    assert_eq!(
        grade(
            &format!("ask = ['Hello.', 'Now get it.']\n{GET}"),
            json!(["Hi.", [get("A-7")]])
        ),
        "pass"
    );
    assert_eq!(
        grade(
            &format!("{GET}\nreply = 'Yes.'"),
            json!(["Shall I?", [get("A-7")]])
        ),
        "pass"
    );
    assert_eq!(
        grade(
            &format!("{GET}\nreply = 'Yes.'"),
            json!(["Shall I?", "Sure?", [get("A-7")]])
        ),
        "choice: did not call get"
    );
}

#[test]
fn a_model_that_loops_is_stopped() {
    let script = vec![json!([get("A-7")]); 40];
    assert_eq!(
        grade(GET, script.into()),
        "answer: gave no answer: the host stopped after 30 steps"
    );
}

#[test]
fn the_rehearsal_says_what_it_cannot_play() {
    let skipped = |keys: &str| {
        Project::of(&shop(), &format!("[[case]]\nid = 'c'\nask = 'Go.'\n{keys}"))
            .run("run")
            .exits(3)
            .says("c skipped")
    };
    skipped("answer = { contains = 'x' }").says("the case lists no calls");
    skipped("calls = [{ tool = 'get', where = 'args.limit > 3' }]").says("do not satisfy `where`");
}

#[test]
fn the_rehearsal_uses_only_the_codes_that_it_was_shown() {
    let verdict =
        |keys: &str| Project::of(&shop(), &format!("[[case]]\nid = 'c'\n{keys}")).verdict("");
    assert_eq!(verdict(&format!("ask = 'Get A-7.'\n{GET}")), "pass");
    assert_eq!(
        verdict(&format!("ask = 'Get A-70.'\n{GET}")),
        "tool-definition suspected get"
    );
    assert_eq!(
        verdict(&format!("ask = 'Close it.'\n{FIND_THEN_CLOSE}")),
        "pass"
    );
    assert_eq!(
        verdict("ask = 'Go.'\ncalls = [{ tool = 'get', args = { id = 'A-7' }, known = ['id'] }]"),
        "pass"
    );
}

#[test]
fn the_rehearsal_fills_an_open_argument_with_a_value_of_its_type() {
    let open = json!({"n": {"type": ["null", "integer"], "default": null}, "day": {"type": "string", "format": "date"}});
    let mut tool = read_tool("count", open);
    tool["inputSchema"]["required"] = json!(["n", "day"]);
    let server = Server::default().tool(tool, |_| text("ok"));
    Project::of(&server, &crate::support::case("count", "", ""))
        .run("run --trials 1")
        .exits(0);
    assert_eq!(server.calls()[0].1, json!({"n": 1, "day": "2026-01-31"}));
}
