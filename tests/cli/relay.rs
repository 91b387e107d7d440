//! What the model tap passes on, between a scripted program and a mock of each vendor's rules.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Agent, Ask, Model, Project, Say, Server, case, post, read_tool, text};

fn shop() -> Server {
    Server::default().tool(read_tool("ping", json!({})), |_| text("pong"))
}

fn project(model: &Model, api: &str, program: &Agent) -> Project {
    Project::of(&shop(), &case("ping", "", "answer.contains = ['pong']"))
        .model_with("m", model, &format!("api = '{api}'"))
        .host("program", &program.host())
}

/// A program that speaks Anthropic's API, asks for thinking, and has a tool of its own, `Bash`.
/// `on_error` may mend a refused request, and gives the exit code if the program is to stop.
fn anthropic_program(
    on_error: impl Fn(&mut Value, &str) -> Option<i32> + Send + Sync + 'static,
) -> Agent {
    Agent::default().on_start(move |run| {
        let ask_server = |method: &str, params: Value| {
            let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
            post(&run.env["MCP_URL"], "", &request)
        };
        ask_server("initialize", json!({"protocolVersion": "2025-11-25"}));
        ask_server("tools/list", json!({}));
        let schema = json!({"type": "object", "properties": {}});
        let tool = |name| json!({"name": name, "description": "Does it.", "input_schema": schema});
        let mut request = json!({
            "model": "any", "max_tokens": 99, "thinking": {"type": "adaptive"},
            "tools": [tool("ping"), tool("Bash")],
            "messages": [{"role": "user", "content": run.env["ASK"]}],
        });
        let url = format!("{}/v1/messages", run.env["MODEL_URL"]);
        let code = loop {
            let Some((status, body)) = post(&url, &run.env["KEY"], &request) else {
                break 1;
            };
            if status != 200 {
                match on_error(&mut request, &format!("{status} {body}")) {
                    Some(code) => break code,
                    None => continue,
                }
            }
            let reply: Value = serde_json::from_str(&body).unwrap();
            let blocks = reply["content"].as_array().unwrap();
            let Some(call) = blocks.iter().find(|block| block["type"] == "tool_use") else {
                break 0;
            };
            ask_server(
                "tools/call",
                json!({"name": call["name"], "arguments": call["input"]}),
            );
            let result =
                json!({"type": "tool_result", "tool_use_id": call["id"], "content": "pong"});
            request["messages"].as_array_mut().unwrap().extend([
                json!({"role": "assistant", "content": blocks}),
                json!({"role": "user", "content": [result]}),
            ]);
        };
        run.exit = Some((code, "Bye."));
    })
}

/// Signs its thinking with all that came before, and refuses a block whose prefix has changed.
fn checking_prefixes(mind: impl Fn(&Ask) -> Say + Send + Sync + 'static) -> Model {
    Model::new(move |ask| {
        let messages = ask.body["messages"].as_array().unwrap();
        let signature = |count: usize| {
            let prefix = json!([ask.body["tools"], ask.body["system"], messages[..count]]);
            blake3::hash(prefix.to_string().as_bytes()).to_string()
        };
        for (index, message) in messages.iter().enumerate() {
            let signed = message["content"][0]["signature"].as_str();
            if signed.is_some_and(|signed| signed != signature(index)) {
                return Say::refusal(400, "Invalid `signature` in `thinking` block");
            }
        }
        let reply = ask.answer(mind(ask)).to_string();
        Say::Http(200, "", reply.replace("SIGNED", &signature(messages.len())))
    })
}

fn without_cache_marks(project: Project) -> Project {
    project.append("hostsim.toml", "cache = false");
    project
}

#[test]
fn a_withheld_call_is_answered_after_the_results_so_that_thinking_stays_valid() {
    let model = checking_prefixes(|ask| match ask.results.len() {
        0 => Say::Calls(vec![("Bash".into(), json!({})), ("ping".into(), json!({}))]),
        2 => Say::call("ping", json!({})),
        _ => Say::text("pong"),
    });
    let project = project(&model, "anthropic", &anthropic_program(|_, _| Some(1)));
    without_cache_marks(project).run("run --trials 1").exits(0);
    let last = model.asked().pop().unwrap();
    assert_eq!(last.results, ["pong", "This tool is unavailable.", "pong"]);
    assert_eq!(last.raw.matches("\"signature\"").count(), 2);
}

fn answer_schema() -> Value {
    let place = json!({"type": "object", "properties": {"floor": {"type": "integer"}}, "required": ["floor"]});
    json!({
        "type": "object", "$defs": {"Place": place}, "required": ["said", "place"],
        "properties": {"said": {"type": "string"}, "place": {"$ref": "#/$defs/Place"}},
    })
}

/// It demands a call in its first request, and JSON for an answer.
fn demanding_program() -> Agent {
    Agent::default().on_request(|request| {
        let format = json!({"name": "answer", "strict": true, "schema": answer_schema()});
        request["response_format"] = json!({"type": "json_schema", "json_schema": format});
        if request["messages"].as_array().unwrap().len() == 2 {
            request["tool_choice"] = "required".into();
        }
    })
}

#[test]
fn the_answers_schema_and_the_tool_choice_reach_a_model_of_another_api() {
    for (api, schema_at, choice_at, choice) in [
        (
            "anthropic",
            "/output_config/format/schema",
            "/tool_choice/type",
            "any",
        ),
        (
            "openai-responses",
            "/text/format/schema",
            "/tool_choice",
            "required",
        ),
        (
            "gemini",
            "/generationConfig/responseJsonSchema",
            "/toolConfig/functionCallingConfig/mode",
            "ANY",
        ),
    ] {
        let model = Model::relaying("ping", json!({}));
        project(&model, api, &demanding_program())
            .run("run --trials 1")
            .exits(0);
        let [first, second] = &model.asked()[..] else {
            panic!("{api} was not asked twice")
        };
        assert_eq!(first.body.pointer(choice_at), Some(&json!(choice)), "{api}");
        assert_eq!(second.body.pointer(choice_at), None, "{api}");
        assert_eq!(
            second.body.pointer(schema_at),
            Some(&answer_schema()),
            "{api}"
        );
    }
}

#[test]
fn a_refused_answer_schema_is_not_blamed_on_the_tools() {
    let model = Model::new(|_| Say::refusal(400, "output_config.format.schema: not supported"));
    let ran = project(&model, "anthropic", &demanding_program()).run("run --trials 1");
    ran.exits(3).says("output_config.format.schema");
}

#[test]
fn the_rehearsal_answers_in_the_schema_that_the_program_asks_for() {
    let program = demanding_program();
    let project = Project::of(&shop(), &case("ping", "", "answer.contains = ['pong']"));
    project
        .host("program", &program.host())
        .run("run --trials 1")
        .exits(0);
    let answer = program.replies().pop().unwrap();
    let answer: Value = serde_json::from_str(answer["content"].as_str().unwrap()).unwrap();
    assert!(
        answer["said"].as_str().unwrap().contains("pong"),
        "{answer}"
    );
    assert!(answer["place"]["floor"].is_u64(), "{answer}");
}

#[test]
fn a_model_of_another_api_gets_its_reasoning_back() {
    let model = Model::new(|ask| {
        let messages = ask.body["messages"].as_array().unwrap();
        let mut calling = messages
            .iter()
            .filter(|message| message["tool_calls"].is_array());
        if calling.any(|message| message["reasoning_content"] != "Hm.") {
            return Say::refusal(400, "The `reasoning_content` must be passed back");
        }
        let mut reply = ask.answer(match ask.results.len() {
            0 => Say::call("ping", json!({})),
            1 => Say::Calls(vec![
                ("ping".into(), json!({"n": 1})),
                ("Bash".into(), json!({})),
            ]),
            _ => Say::text("pong"),
        });
        reply["choices"][0]["message"]["reasoning_content"] = "Hm.".into();
        Say::Http(200, "", reply.to_string())
    });
    let program = anthropic_program(|_, _| Some(1));
    project(&model, "openai-chat", &program)
        .run("run --trials 1")
        .exits(0);
    assert_eq!(model.requests(), 3);
}

#[test]
fn translated_thinking_is_sent_back_only_after_the_prefix_that_it_was_signed_for() {
    let changing_prompt = Agent::default().on_request(|request| {
        let count = request["messages"].as_array().unwrap().len();
        request["messages"][0]["content"] = format!("There are {count} messages.").into();
    });
    for (program, blocks) in [(Agent::default(), 1), (changing_prompt, 0)] {
        let model = checking_prefixes(|ask| ask.relay("ping", json!({})));
        let project = without_cache_marks(project(&model, "anthropic", &program));
        project.run("run --trials 1").exits(0);
        assert_eq!(
            model.asked()[1].raw.matches("\"signature\"").count(),
            blocks
        );
    }
}

const NO_THINKING: &str = "thinking.type: `adaptive` is not permitted";

fn refusing_to_think() -> Model {
    Model::new(|ask| match ask.body.get("thinking") {
        Some(_) => Say::refusal(400, NO_THINKING),
        None => ask.relay("ping", json!({})),
    })
}

#[test]
fn a_program_gets_the_apis_own_error_and_may_recover_from_it() {
    let errors = Arc::new(Mutex::new(Vec::new()));
    let seen = errors.clone();
    let program = anthropic_program(move |request, error| {
        seen.lock().unwrap().push(error.to_owned());
        request
            .as_object_mut()
            .unwrap()
            .remove("thinking")
            .is_none()
            .then_some(1)
    });
    project(&refusing_to_think(), "anthropic", &program)
        .run("run --trials 5")
        .exits(0);
    let sent = format!("400 {}", json!({"error": {"message": NO_THINKING}}));
    assert_eq!(errors.lock().unwrap()[..5], vec![sent; 5]);
}

#[test]
fn an_error_that_the_program_does_not_recover_from_is_the_models_and_no_failure() {
    for exit in [Some(0), Some(1), None] {
        let model = refusing_to_think();
        let program =
            anthropic_program(move |_, error| exit.or(error.starts_with("410").then_some(1)));
        let ran = project(&model, "anthropic", &program).run("run --trials 1");
        ran.exits(3).says(NO_THINKING);
        assert!(model.requests() <= 15, "{}", model.requests());
    }
}
