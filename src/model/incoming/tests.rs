use serde_json::{Value, json};

use super::*;
use crate::host::{Origin, Shown};
use crate::model::{Stop, ToolCall};

const PATHS: [&str; 4] = [
    "/v1/chat/completions",
    "/x/v1/responses",
    "/v1/messages",
    "/v1beta/models/m:streamGenerateContent",
];

fn read(path: &str, body: &Value) -> Request {
    let Some(Route::Reply(api)) = Route::of(path) else {
        panic!("{path} is no route")
    };
    Request::read(api, path, body).unwrap()
}

fn seen(text: &str) -> Seen {
    Seen {
        parts: vec![Part::Text(text.into())],
        ..Seen::default()
    }
}

fn call(name: &str, args: Value) -> ToolCall {
    ToolCall {
        id: Some("c1".into()),
        name: name.into(),
        args,
    }
}

/// A prompt, a tool, a question, a call and its result, as hostsim itself would send them.
fn exchange(path: &str) -> Value {
    let Some(Route::Reply(api)) = Route::of(path) else {
        panic!("{path} is no route")
    };
    let api = api::served_api(api);
    let tool = Shown::new("find", "Finds.", json!({"type": "object"}), Origin::Builtin);
    let mut body = api::without_nulls(api.frame(Some("Be exact."), &[&tool]));
    let (field, first) = api.opening(Some("Be exact."));
    let result = ToolReply {
        id: Some("c1".into()),
        name: "find".into(),
        seen: seen("Found."),
    };
    let said = api.assistant("Looking.", &[call("find", json!({"q": 1}))]);
    let turns = first.into_iter().chain([api.user("Where?")]).chain(said);
    body[field] = turns.chain(api.results(&[result])).collect();
    body["stream"] = true.into();
    body
}

fn outline(request: &Request) -> Vec<String> {
    let line = |item: &Item| match item {
        Item::System(block) => format!("system {}", block.text),
        Item::User(block) => format!("user {}", block.text),
        Item::Assistant(block) => format!("assistant {}", block.text),
        Item::Call(call) => format!("call {} {}", call.name, call.args),
        Item::Result(result) => format!("result {} {}", result.name, result.seen.text()),
    };
    request.items.iter().map(line).collect()
}

fn events(request: &Request, whole: &Value) -> Vec<Value> {
    let (kind, stream) = request.encode(whole);
    assert_eq!(kind, "text/event-stream");
    let data = stream
        .lines()
        .filter_map(|line| line.strip_prefix("data: "));
    data.filter_map(|data| serde_json::from_str(data).ok())
        .collect()
}

#[test]
fn each_piece_is_read_and_can_be_edited_where_it_stands() {
    for path in PATHS {
        let mut body = exchange(path);
        let request = read(path, &body);
        let [
            _,
            Item::User(question),
            _,
            Item::Call(call),
            Item::Result(result),
        ] = &request.items[..]
        else {
            panic!("{path}: {:?}", request.items)
        };
        set(&mut body, &question.at, "When?".into());
        set(&mut body, &request.tools[0].description_at, "Seeks.".into());
        set(&mut body, &call.name_at, "seek".into());
        request.set_args(&mut body, call, &json!({"q": 2}));
        request.set_result(&mut body, result, &seen("Lost."));
        request.add_system(&mut body, "Be kind.");
        let edited = read(path, &body);
        assert_eq!(edited.steps().0, "Be exact.\n\nBe kind.", "{path}");
        assert_eq!(
            outline(&edited)[edited.items.len() - 4..],
            [
                "user When?",
                "assistant Looking.",
                r#"call seek {"q":2}"#,
                "result seek Lost."
            ]
        );
        assert_eq!(edited.tools[0].description, "Seeks.");
        assert_eq!(
            body.pointer(&edited.tools[0].schema_at),
            Some(&json!({"type": "object"}))
        );
        remove(&mut body, &edited.tools[0].at);
        assert_eq!(read(path, &body).tools, []);
    }
}

#[test]
fn a_written_reply_is_read_back_and_can_join_the_conversation() {
    for path in PATHS {
        let mut body = exchange(path);
        let request = read(path, &body);
        let calls = vec![call("find", json!({"q": 3}))];
        let whole = request.write_reply(&Reply {
            text: "Again.".into(),
            calls,
            ..Reply::default()
        });
        let made = request.calls_in(&whole).remove(0);
        assert_ne!(
            made.id.as_deref(),
            Some("c1"),
            "an id that the history has is replaced"
        );
        let result = ToolReply {
            id: made.id,
            name: made.name,
            seen: seen("No."),
        };
        let turns = body
            .pointer_mut(request.turns_at())
            .unwrap()
            .as_array_mut()
            .unwrap();
        turns.extend(request.exchange_turns(&whole, &[result]));
        assert_eq!(
            outline(&read(path, &body))[5..],
            [
                "assistant Again.",
                r#"call find {"q":3}"#,
                "result find No."
            ]
        );
        for stop in [Stop::Finished, Stop::CutOff, Stop::Refused] {
            let whole = request.write_reply(&Reply {
                text: "I".into(),
                stop,
                ..Reply::default()
            });
            assert_eq!(request.format().parse(&whole).unwrap().stop, stop);
        }
    }
}

#[test]
fn a_stream_keeps_what_is_signed() {
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "SIGNED"});
    let reasoning = json!({"type": "reasoning", "id": "r", "encrypted_content": "SIGNED"});
    let part = json!({"text": "A", "thoughtSignature": "SIGNED"});
    let replies = [
        (
            json!({"choices": [{"message": {"extra": "SIGNED"}}]}),
            0,
            "/choices/0/delta/extra",
        ),
        (json!({"output": [reasoning]}), 2, "/item/encrypted_content"),
        (json!({"content": [thinking]}), 3, "/delta/signature"),
        (
            json!({"candidates": [{"content": {"parts": [part]}}]}),
            0,
            "/candidates/0/content/parts/0/thoughtSignature",
        ),
    ];
    for (path, (whole, event, at)) in PATHS.into_iter().zip(replies) {
        let events = events(&read(path, &exchange(path)), &whole);
        assert_eq!(events[event].pointer(at), Some(&json!("SIGNED")), "{path}");
    }
}

#[test]
fn tools_are_found_in_namespaces_and_searches_and_called_by_their_own_kind() {
    let shop = json!({"type": "namespace", "name": "mcp__shop", "description": "Use codes.",
        "tools": [{"type": "function", "name": "find", "defer_loading": true}]});
    let own = json!({"type": "namespace", "name": "functions",
        "tools": [{"type": "custom", "name": "exec"}]});
    let body = json!({
        "tools": [{"type": "tool_search", "execution": "client"}, {"type": "web_search"}],
        "input": [
            {"type": "additional_tools", "role": "developer", "tools": [own]},
            {"role": "user", "content": "Where?"},
            {"type": "tool_search_call", "call_id": "s", "arguments": {"query": "find"}},
            {"type": "tool_search_output", "call_id": "s", "tools": [shop]},
        ],
    });
    let request = read("/responses", &body);
    let names: Vec<_> = request
        .visible_tools()
        .into_iter()
        .map(|tool| tool.name)
        .collect();
    assert_eq!(names, ["tool_search", "exec", "mcp__shop__find"]);
    assert_eq!(request.tools[3].at, "/input/3/tools/0/tools/0");
    let (_, steps) = request.steps();
    assert!(steps[1].results[0].seen.text().ends_with("__find"));
    assert_eq!(steps[1].told, ["Use codes."]);

    let args = json!({"input": "1 + 1"});
    let calls = names.iter().map(|name| call(name, args.clone())).collect();
    let mut whole = request.write_reply(&Reply {
        calls,
        ..Reply::default()
    });
    let [search, script, find] = &whole["output"].as_array().unwrap()[..] else {
        panic!()
    };
    assert_eq!(
        (&search["type"], &search["arguments"]),
        (&json!("tool_search_call"), &args)
    );
    assert_eq!(
        [&script["type"], &script["input"]],
        ["custom_tool_call", "1 + 1"]
    );
    assert_eq!([&find["namespace"], &find["name"]], ["mcp__shop", "find"]);
    let made = request.calls_in(&whole);
    assert!(made.iter().map(|call| &call.name).eq(&names));
    request.set_args(&mut whole, &made[1], &json!({"input": "2"}));
    assert_eq!(whole["output"][1]["input"], "2");
    let answer = |call: &Call| ToolReply {
        id: call.id.clone(),
        name: String::new(),
        seen: seen(""),
    };
    let turns = request.exchange_turns(&whole, &made.iter().map(answer).collect::<Vec<_>>());
    let kinds: Vec<_> = turns[3..].iter().map(|turn| &turn["type"]).collect();
    assert_eq!(
        kinds,
        [
            "tool_search_output",
            "custom_tool_call_output",
            "function_call_output"
        ]
    );
}

#[test]
fn a_deferred_tool_is_visible_once_a_result_refers_to_it() {
    let deferred = |name| json!({"name": name, "defer_loading": true});
    let reference = json!([{"type": "tool_reference", "tool_name": "b"}]);
    let body = json!({"tools": [deferred("a"), deferred("b")], "messages": [
        {"role": "user", "content": "Where?"},
        {"role": "system", "content": "Use codes."},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "s", "name": "search"}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "s", "content": reference}]},
    ]});
    let request = read("/messages", &body);
    let loading: Vec<_> = request.tools.iter().map(|tool| tool.loading).collect();
    assert_eq!(loading, [Loading::Deferred, Loading::Found]);
    assert_eq!(request.steps().0, "Use codes.");
}

#[test]
fn calls_with_no_ids_are_paired_with_their_results_in_order() {
    let call = |name| json!({"functionCall": {"name": name}});
    let result = |name| json!({"functionResponse": {"name": name, "response": {"rows": 1}}});
    let body = json!({"contents": [
        {"role": "model", "parts": [call("a"), call("b")]},
        {"role": "user", "parts": [result("a"), result("b")]},
    ]});
    let (_, steps) = read(PATHS[3], &body).steps();
    let [Step { calls, results, .. }] = &steps[..] else {
        panic!()
    };
    assert_eq!(calls[1].id, results[1].id);
    assert_ne!(results[0].id, results[1].id);
    assert_eq!(results[0].seen.text(), r#"{"rows":1}"#);
}

#[test]
fn a_body_of_the_wrong_shape_is_refused() {
    for body in [
        json!(1),
        json!([]),
        json!({"messages": [1, {"content": [2]}], "tools": [3]}),
    ] {
        for api in [
            Api::OpenaiChat,
            Api::OpenaiResponses,
            Api::Anthropic,
            Api::Gemini,
        ] {
            assert_eq!(
                Request::read(api, "", &body).err(),
                Some(Unreadable::NoConversation)
            );
        }
    }
    let stored = json!({"input": "And?", "previous_response_id": "r"});
    let refused = Request::read(Api::OpenaiResponses, "", &stored).err();
    assert_eq!(
        refused,
        Some(Unreadable::StoredHistory("previous_response_id"))
    );
}

#[test]
fn whatever_a_program_could_run_is_a_call() {
    let kinds = [
        "local_shell_call",
        "web_search_call",
        "apply_patch_call",
        "reasoning",
    ];
    let whole = json!({"output": kinds.map(|kind| json!({"type": kind}))});
    let calls = read(PATHS[1], &exchange(PATHS[1])).calls_in(&whole);
    assert!(
        calls
            .iter()
            .map(|call| &call.name)
            .eq(["local_shell", "apply_patch"])
    );
    let whole = json!({"choices": [{}, {"message": {"function_call": {"name": "shell"}}}]});
    assert_eq!(
        read(PATHS[0], &exchange(PATHS[0])).calls_in(&whole)[0].name,
        "shell"
    );
}
