//! What the vendors' APIs refuse or report, each as a mock that does the same.

use serde_json::{Value, json};

use crate::support::{Model, Project, Ran, Say, Server, case, read_tool, text};

const KEY: &str = "not-a-real-key-123";

fn shop() -> Server {
    let picture = |mime| json!({"content": [{"type": "image", "mimeType": mime, "data": "UE5H"}]});
    Server::default()
        .tool(
            read_tool("ping", json!({"n": {"type": "integer", "minimum": 1}})),
            |_| text("pong"),
        )
        .fixed("shot", picture("image/png"))
        .fixed("plan", picture("image/svg+xml"))
}

fn project(tool: &str, model: &Model, keys: &str) -> Project {
    Project::of(&shop(), &case(tool, "", "")).model_with("m", model, keys)
}

fn replying(body: Value) -> Model {
    Model::new(move |_| Say::Http(200, "", body.to_string()))
}

/// Calls `tool`, unless `objection` finds a reason for a 400 in the request.
fn objecting(tool: &'static str, objection: fn(&str) -> Option<&'static str>) -> Model {
    Model::new(
        move |ask| match objection(&format!("{:?} {}", ask.headers, ask.raw)) {
            Some(why) => Say::refusal(400, why),
            None if ask.results.is_empty() => ask.call(tool, json!({})),
            None => Say::text("Done."),
        },
    )
}

#[test]
fn thinking_is_sent_back_only_under_the_tools_that_it_was_signed_for() {
    let model = Model::new(|ask| {
        let signature = format!("tools-{}", ask.tools.len());
        if ask.raw.matches("\"signature\"").count() != ask.raw.matches(&signature).count() {
            return Say::refusal(
                400,
                "Invalid signature: it is bound to a different conversation",
            );
        }
        let say = match ask.results.len() {
            0 => ask.call("search", json!({"query": "ping"})),
            1 => ask.call("ping", json!({})),
            _ => Say::text("Done."),
        };
        Say::Http(
            200,
            "",
            ask.answer(say).to_string().replace("SIGNED", &signature),
        )
    });
    let project = project("ping", &model, "api = 'anthropic'");
    project
        .host("h", "listing.exposure = 'search'")
        .run("run --trials 1")
        .exits(0);
    let kept: Vec<_> = model
        .asked()
        .iter()
        .map(|ask| ask.raw.matches("Hm.").count())
        .collect();
    assert_eq!(kept, [0, 0, 1]);
}

#[test]
fn a_temperature_goes_to_anthropic_under_the_version_that_takes_it() {
    let older = objecting("ping", |request| {
        (request.contains("temperature") && !request.contains("2023-06-01")).then_some("no")
    });
    let keys = "api = 'anthropic'\ntemperature = 0";
    project("ping", &older, keys).run("run --trials 1").exits(0);
    let newer = objecting("ping", |_| {
        Some("`temperature` is deprecated for this model")
    });
    project("ping", &newer, keys)
        .run("run --jobs 1")
        .exits(3)
        .says("remove that key");
    assert_eq!(newer.requests(), 1);
}

#[test]
fn geminis_own_faults_are_errors_and_no_answer_of_the_models() {
    for (reason, requests) in [
        ("OTHER", 6),
        ("MALFORMED_RESPONSE", 6),
        ("A_REASON_TO_COME", 6),
        ("LANGUAGE", 3),
        ("ESCALATION", 3),
        ("TOO_MANY_TOOL_CALLS", 3),
        ("CONTINUATION", 3),
        ("PUP_LIMITED_DISABLED", 1),
    ] {
        let model = replying(json!({"candidates": [{"finishReason": reason}]}));
        let project = project("ping", &model, "api = 'gemini'\nretries = 1");
        project
            .run("run --trials 1")
            .exits(3)
            .says(&format!("ended the reply with {reason}"));
        assert_eq!(model.requests(), requests, "{reason}");
    }
}

#[test]
fn the_calls_of_a_reply_that_did_not_finish_are_not_run() {
    let whole = json!([{"type": "tool_use", "id": "1", "name": "ping", "input": {}}]);
    let half = json!([{"id": "1", "function": {"name": "ping", "arguments": "{\"n\":"}}]);
    let cut_off = "its reply was cut off (raise the model's max_tokens)";
    for (api, body, why) in [
        (
            "anthropic",
            json!({"stop_reason": "schema_enforcement_failed", "content": whole}),
            "malformed call",
        ),
        (
            "anthropic",
            json!({"stop_reason": "max_tokens", "content": whole}),
            cut_off,
        ),
        (
            "openai-chat",
            json!({"choices": [{"finish_reason": "length", "message": {"tool_calls": half}}]}),
            cut_off,
        ),
    ] {
        let project = project("ping", &replying(body), &format!("api = '{api}'"));
        project.run("run --trials 1").exits(1).says(why);
        assert_eq!(project.json("run --trials 1")["usage"]["tool_calls"], 0);
    }
}

#[test]
fn a_vendors_variables_are_read_as_its_sdk_reads_them() {
    let (model, project) = (
        Model::relaying("ping", json!({})),
        Project::of(&shop(), &case("ping", "", "")),
    );
    let gemini = "/v4/v1beta/models/m:generateContent";
    for (vendor, key, address, path, header) in [
        (
            "openai",
            "OPENAI_API_KEY",
            "OPENAI_BASE_URL",
            "/v4/responses",
            "authorization",
        ),
        (
            "anthropic",
            "ANTHROPIC_AUTH_TOKEN",
            "ANTHROPIC_BASE_URL",
            "/v4/v1/messages",
            "authorization",
        ),
        (
            "gemini",
            "GOOGLE_API_KEY",
            "GOOGLE_GEMINI_BASE_URL",
            gemini,
            "x-goog-api-key",
        ),
    ] {
        let mut command = project.command(&format!("run --trials 1 --model {vendor}:m"));
        command
            .env(address, model.url.replace("/v1", "/v4"))
            .env(key, KEY);
        Ran::from(command.output().unwrap()).exits(0);
        let ask = model.asked().pop().unwrap();
        assert_eq!(ask.path, path);
        assert!(ask.headers[header].ends_with(KEY));
    }
}

#[test]
fn trials_are_not_resumed_once_a_variable_points_the_model_elsewhere() {
    let project = Project::of(&shop(), &case("ping", "", ""));
    let [first, second] = [(); 2].map(|()| Model::relaying("ping", json!({})));
    for (model, flag) in [(&first, ""), (&first, "--resume"), (&second, "--resume")] {
        let mut command = project.command(&format!("run --trials 1 --model openai:m {flag}"));
        command
            .env("OPENAI_BASE_URL", &model.url)
            .env("OPENAI_API_KEY", KEY);
        Ran::from(command.output().unwrap()).exits(0);
    }
    assert_eq!([first.requests(), second.requests()], [2, 2]);
}

#[test]
fn anthropic_is_not_asked_to_enforce_a_schema_written_for_openai() {
    let model = objecting("ping", |request| {
        request
            .contains("\"strict\"")
            .then_some("tools.0.input_schema: minimum is not supported")
    });
    project("ping", &model, "api = 'anthropic'")
        .run("run --trials 1 --host preset:openai-agents-strict")
        .exits(0);
}

#[test]
fn an_image_is_sent_only_where_and_as_the_model_takes_it() {
    for (name, nested) in [("gemini-2.5-pro", false), ("gemini-3-pro", true)] {
        let model = objecting("shot", |_| None);
        project("shot", &model, &format!("api = 'gemini'\nname = '{name}'")).run("run --trials 1");
        let last = model.asked().pop().unwrap();
        let inside = last
            .body
            .pointer("/contents/2/parts/0/functionResponse/parts");
        assert_eq!(
            (last.raw.contains("UE5H"), inside.is_some()),
            (true, nested)
        );
    }
    for api in ["anthropic", "gemini", "openai-chat", "openai-responses"] {
        let model = objecting("plan", |request| {
            request.contains("UE5H").then_some("bad image")
        });
        project("plan", &model, &format!("api = '{api}'"))
            .run("run --trials 1")
            .exits(0);
        assert!(model.asked()[1].results[0].contains("An image of type image/svg+xml"));
    }
}

#[test]
fn a_failed_response_is_tried_again_only_if_that_could_help() {
    for (code, requests) in [("invalid_prompt", 3), ("server_error", 6)] {
        let error = json!({"code": code, "message": "It failed."});
        let model =
            replying(json!({"status": "failed", "error": error, "tools": [], "output": []}));
        let project = project("ping", &model, "api = 'openai-responses'\nretries = 1");
        project.run("run --trials 1").exits(3).says("It failed.");
        assert_eq!(model.requests(), requests);
    }
}

#[test]
fn openais_models_behind_a_gateway_get_the_limit_under_its_newer_name() {
    let model = objecting("ping", |request| {
        request
            .contains("\"max_tokens\"")
            .then_some("Unsupported. Use 'max_completion_tokens' instead.")
    });
    let run = |name: &str| {
        project(
            "ping",
            &model,
            &format!("api = 'openai-chat'\nmax_tokens = 9\nname = '{name}'"),
        )
        .run("run --trials 1")
    };
    run("openai/gpt-5.5").exits(0);
    run("o3").exits(0);
    run("an-alias")
        .exits(3)
        .says("body = { max_completion_tokens");
}

const PLAIN_REFUSAL: &str = "Request contains an invalid argument.";

#[test]
fn a_refusal_that_names_no_tool_is_a_rejection_if_the_request_works_without_tools() {
    let model = Model::new(|ask| match ask.tool("plan") {
        Some(_) => Say::refusal(400, PLAIN_REFUSAL),
        None => ask.relay("ping", json!({})),
    });
    let cell = project("ping", &model, "api = 'gemini'").blame("");
    assert_eq!(cell["blame"]["verdict"], "tool-definition", "{cell:#}");
    assert_eq!(
        cell["blame"]["causes"][0]["tools"],
        json!(["plan"]),
        "{cell:#}"
    );
}

#[test]
fn a_refusal_that_stands_without_tools_is_an_error_and_soon_gives_the_model_up() {
    let model = Model::new(|_| Say::refusal(400, PLAIN_REFUSAL));
    project("ping", &model, "api = 'gemini'")
        .run("run --jobs 1")
        .exits(3)
        .says(PLAIN_REFUSAL);
    let with_tools: Vec<_> = model
        .asked()
        .iter()
        .map(|ask| !ask.tools.is_empty())
        .collect();
    assert_eq!(with_tools, [true, false, true, false, true, false]);
}

#[test]
fn a_conversation_that_the_vendor_stops_costs_only_its_own_trial() {
    let model = Model::new(|ask| {
        if ask.user[0].contains("Stop") {
            let error = json!({"code": "misalignment_policy_violation", "message": "Stopped."});
            return Say::Http(403, "", json!({"error": error}).to_string());
        }
        ask.relay("ping", json!({}))
    });
    let cases = format!(
        "[[case]]\nid = 'a'\nask = 'Stop?'\ncalls = []\n{}",
        case("ping", "", "")
    );
    let project = Project::of(&shop(), &cases).model_with("m", &model, "api = 'openai-responses'");
    let ran = project
        .run("run --trials 1 --jobs 1 --format json")
        .exits(3);
    assert_eq!(ran.json()["cells"][1]["status"], "pass");
    ran.says("stopped this conversation")
        .never_says("key was refused");
    assert_eq!(
        model
            .asked()
            .iter()
            .filter(|ask| ask.user[0].contains("Stop"))
            .count(),
        3
    );
}
