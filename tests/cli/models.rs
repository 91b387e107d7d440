//! The four APIs against a mock, and what each does with keys, limits and a judge.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::support::{Ask, Model, Project, Ran, Say, Server, case, error, text};

const APIS: [&str; 4] = ["openai-chat", "openai-responses", "anthropic", "gemini"];
const KEY: &str = "not-a-real-key-123";

fn shop() -> Server {
    let shot = json!({"content": [{"type": "text", "text": "A picture."}, {"type": "image", "mimeType": "image/png", "data": "UE5H"}]});
    Server::default()
        .instructions("Be exact.")
        .fixed("shot", shot)
        .fixed("fail", error("no"))
        .fixed("ping", text("pong"))
}

fn with_key(project: &Project, args: &str) -> Ran {
    project
        .command(args)
        .env("MY_KEY", KEY)
        .output()
        .unwrap()
        .into()
}

/// What Gemini is documented to refuse. It has no local server, so this stands in for one.
fn gemini_objection(ask: &Ask) -> Option<&'static str> {
    let only = |value: &Value, keys: &[&str]| {
        value
            .as_object()
            .is_some_and(|map| map.keys().all(|key| keys.contains(&key.as_str())))
    };
    let turns = ask.body["contents"].as_array()?;
    let parts = |turn: &Value, kind: &str| {
        turn["parts"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|part| part.get(kind).cloned())
            .collect::<Vec<_>>()
    };
    let answered = turns.windows(2).all(|pair| {
        let named = |parts: Vec<Value>| {
            parts
                .iter()
                .map(|part| (part["id"].clone(), part["name"].clone()))
                .collect::<Vec<_>>()
        };
        named(parts(&pair[0], "functionCall")) == named(parts(&pair[1], "functionResponse"))
    });
    let declarations = ask.body["tools"][0]["functionDeclarations"].as_array()?;
    let rules = [
        (ask.path == "/v1/models/m:generateContent", "the path"),
        (
            ask.headers
                .get("x-goog-api-key")
                .is_some_and(|key| key == KEY),
            "the key",
        ),
        (
            only(
                &ask.body,
                &["systemInstruction", "contents", "tools", "generationConfig"],
            ),
            "an unknown field",
        ),
        (
            declarations
                .iter()
                .all(|tool| only(tool, &["name", "description", "parametersJsonSchema"])),
            "a declaration",
        ),
        (
            turns.iter().all(|turn| {
                only(turn, &["role", "parts"])
                    && (turn["role"] == "user" || turn["role"] == "model")
            }),
            "a role",
        ),
        (
            turns
                .iter()
                .filter(|turn| turn["role"] == "model")
                .all(|turn| !parts(turn, "thoughtSignature").is_empty()),
            "a signature",
        ),
        (
            turns
                .iter()
                .flat_map(|turn| parts(turn, "functionResponse"))
                .all(|part| part["response"].is_object()),
            "a response",
        ),
        (answered, "an unanswered call"),
    ];
    rules
        .iter()
        .find(|(kept, _)| !kept)
        .map(|(_, broken)| *broken)
}

#[test]
fn each_api_gets_its_own_turns_back_with_images_and_errors() {
    for api in APIS {
        let model = Model::new(|ask| match gemini_objection(ask) {
            Some(objection) => Say::refusal(400, objection),
            None if ask.results.is_empty() => {
                Say::Calls(vec![("shot".into(), json!({})), ("fail".into(), json!({}))])
            }
            None => Say::text("Seen."),
        });
        let keys = format!(
            "api = '{api}'\napi_key_env = 'MY_KEY'\nmax_tokens = 99\nprice = {{ input = 2.0, output = 10.0 }}"
        );
        let project = Project::of(&shop(), &case("shot", "", "answer.matches = '^Seen.$'"))
            .model_with("m", &model, &keys);
        let usage = with_key(&project, "run --trials 1 --format json")
            .exits(0)
            .json()["usage"]
            .take();
        assert_eq!(
            usage,
            json!({"trials": 1, "model_requests": 2, "tool_calls": 2, "input_tokens": 200, "cached_input_tokens": 40, "output_tokens": 20, "cost": 0.0006})
        );
        let last = model.asked().pop().unwrap();
        assert!(
            ["authorization", "x-api-key", "x-goog-api-key"]
                .iter()
                .any(|name| last
                    .headers
                    .get(*name)
                    .is_some_and(|value| value.ends_with(KEY)))
        );
        insta::assert_snapshot!(api, format!("{}\n{:#}", last.path, last.body));
        assert_eq!(
            project.json("show shot --raw")["exchanges"][1]["request"],
            last.raw
        );
    }
}

#[test]
fn refusals_and_cut_off_replies_are_failures_that_say_so() {
    for (api, body, why) in [
        (
            "openai-chat",
            json!({"choices": [{"finish_reason": "length", "message": {"content": "I"}}]}),
            "its reply was cut off",
        ),
        (
            "openai-chat",
            json!({"choices": [{"finish_reason": "stop", "message": {"refusal": "No."}}]}),
            "the model refused",
        ),
        (
            "openai-responses",
            json!({"status": "incomplete", "output": []}),
            "its reply was cut off",
        ),
        (
            "openai-responses",
            json!({"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]}),
            "the model refused",
        ),
        (
            "anthropic",
            json!({"stop_reason": "max_tokens", "content": []}),
            "its reply was cut off",
        ),
        (
            "anthropic",
            json!({"stop_reason": "refusal", "content": []}),
            "the model refused",
        ),
        (
            "gemini",
            json!({"promptFeedback": {"blockReason": "SAFETY"}}),
            "the model refused",
        ),
        (
            "gemini",
            json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}),
            "its API dropped a malformed call",
        ),
    ] {
        let model = Model::new(move |_| Say::Http(200, "", body.to_string()));
        Project::of(&shop(), &case("ping", "", ""))
            .model_with("m", &model, &format!("api = '{api}'"))
            .run("run --trials 1")
            .exits(1)
            .says(why);
    }
}

#[test]
fn extra_headers_body_fields_and_a_query_reach_the_endpoint() {
    let model = Model::relaying("ping", json!({}));
    let keys = "api = 'openai-chat'\nheaders = { api-key = '${MY_KEY}' }\nbody = { provider = { order = ['a'] } }\ntemperature = 0.5";
    let project = Project::of(&shop(), &case("ping", "", "")).model_with("m", &model, keys);
    project.replace("hostsim.toml", "/v1'", "/v1/?api-version=1'");
    with_key(&project, "run --trials 1").exits(0);
    let ask = &model.asked()[0];
    assert_eq!(
        (ask.path.as_str(), ask.headers["api-key"].as_str()),
        ("/v1/chat/completions?api-version=1", KEY)
    );
    assert_eq!(
        (&ask.body["provider"], &ask.body["temperature"]),
        (&json!({"order": ["a"]}), &json!(0.5))
    );
}

#[test]
fn a_vendors_model_needs_no_entry_but_needs_its_key() {
    let (model, project) = (
        Model::relaying("ping", json!({})),
        Project::of(&shop(), &case("ping", "", "")),
    );
    for (vendor, key, address) in [
        ("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
        ("openai", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
        ("gemini", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
    ] {
        let mut command = project.command(&format!("run --trials 1 --model {vendor}:some-model"));
        command.env(address, model.url.trim_end_matches("/v1"));
        Ran::from(command.output().unwrap())
            .exits(2)
            .says(&format!("{key}, which is not set"));
        Ran::from(command.env(key, KEY).output().unwrap()).exits(0);
        let ask = model.asked().pop().unwrap();
        assert!(
            ask.headers.values().any(|value| value.ends_with(KEY))
                && format!("{}{}", ask.path, ask.raw).contains("some-model")
        );
    }
}

#[test]
fn a_vendors_key_is_not_sent_to_an_address_of_ones_own() {
    let model = Model::relaying("ping", json!({}));
    let project = Project::of(&shop(), &case("ping", "", "")).model("m", &model);
    Ran::from(
        project
            .command("run --trials 1")
            .env("OPENAI_API_KEY", KEY)
            .output()
            .unwrap(),
    )
    .exits(0);
    assert!(!model.asked()[0].headers.contains_key("authorization"));
}

#[test]
fn a_wrong_key_an_unknown_model_or_a_spent_quota_stops_at_once_and_shows_no_key() {
    for (status, message, advice) in [
        (401, "bad key", "check api_key_env"),
        (404, "no model", "check name and base_url"),
        (429, "insufficient_quota", "billing"),
    ] {
        let model = Model::new(move |_| Say::refusal(status, &format!("{message} {KEY}")));
        let project = Project::of(&shop(), &(case("ping", "", "") + &case("shot", "", "")))
            .model_with("m", &model, "api = 'openai-chat'\napi_key_env = 'MY_KEY'");
        with_key(&project, "blame --jobs 1")
            .exits(3)
            .says(advice)
            .never_says(KEY);
        assert_eq!(model.requests(), 1);
        project.run("runs export").says(message).never_says(KEY);
    }
}

#[test]
fn no_redirect_carries_a_key_to_another_origin() {
    let elsewhere = Model::relaying("ping", json!({}));
    let location: &'static str = format!("location: {}/messages\r\n", elsewhere.url).leak();
    let model = Model::new(move |_| Say::Http(307, location, String::new()));
    let project = Project::of(&shop(), &case("ping", "", "")).model_with(
        "m",
        &model,
        "api = 'anthropic'\napi_key_env = 'MY_KEY'",
    );
    with_key(&project, "run")
        .exits(3)
        .says("it redirects elsewhere");
    assert_eq!(elsewhere.requests(), 0);
}

#[test]
fn a_rate_limit_is_waited_out_unless_the_wait_is_too_long() {
    let limited = |header: &'static str| {
        Model::new(move |ask| {
            if ask.number == 0 || header.contains("9999") {
                Say::Http(429, header, "{}".into())
            } else {
                ask.relay("ping", json!({}))
            }
        })
    };
    let project = |model: &Model| Project::of(&shop(), &case("ping", "", "")).model("m", model);
    let cell =
        project(&limited("retry-after-ms: 300\r\n")).json("run --trials 1")["cells"][0].take();
    assert_eq!([&cell["passed"], &cell["errors"]], [1, 0]);
    let never = limited("retry-after: 9999\r\n");
    project(&never)
        .run("run --trials 1")
        .exits(3)
        .says("HTTP 429");
    assert_eq!(never.requests(), 3);
}

#[test]
fn concurrency_is_limited_for_each_model() {
    let (now, most) = (Arc::new(AtomicU32::new(0)), Arc::new(AtomicU32::new(0)));
    let peak = most.clone();
    let model = Model::new(move |ask| {
        peak.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(std::time::Duration::from_millis(10));
        now.fetch_sub(1, SeqCst);
        ask.relay("ping", json!({}))
    });
    let keys = "api = 'openai-chat'\nconcurrency = 2\nrequests_per_minute = 60000";
    Project::of(&shop(), &case("ping", "", ""))
        .model_with("m", &model, keys)
        .run("run --trials 12 --jobs 8")
        .exits(0);
    assert!(most.load(SeqCst) <= 2);
}

#[test]
fn a_conversation_that_outgrows_the_context_is_the_models_limit() {
    let small = Model::new(|ask| {
        if ask.results.is_empty() {
            ask.call("ping", json!({}))
        } else {
            Say::refusal(400, "prompt is too long")
        }
    });
    let project = Project::of(&shop(), &case("ping", "", ""))
        .model("small", &small)
        .model("large", &Model::relaying("ping", json!({})));
    let cell = project.blame("");
    assert_eq!(
        (Project::verdict_of(&cell), &cell["errors"]),
        ("host model:small".into(), &json!(0))
    );
}

#[test]
fn a_judge_grades_a_rubric_and_its_errors_are_errors() {
    let judged = |verdict: &'static str| {
        let judge = Model::new(move |ask| {
            Say::text(if ask.user[0].contains("Is polite.") {
                verdict
            } else {
                "?"
            })
        });
        let project = Project::of(&shop(), &case("ping", "", "answer.rubric = 'Is polite.'"))
            .model("m", &Model::relaying("ping", json!({})))
            .model("judge", &judge);
        project.replace("hostsim.toml", "[defaults]", "[defaults]\njudge = 'judge'");
        project
    };
    judged("```json\n{\"pass\": true, \"reason\": \"Kind.\"}\n```")
        .run("run")
        .exits(0);
    let rude = judged(r#"{"pass": false, "reason": "Too curt."}"#);
    rude.run("run")
        .exits(1)
        .says("the answer fails the rubric: Too curt.");
    rude.run("show ping").says("judge fail: Too curt.");
    assert_eq!(
        judged("Perhaps.").run("run --format json").exits(3).json()["cells"][0]["trials"],
        0
    );
}

#[test]
fn doctor_says_what_to_mend() {
    let project = Project::of(&shop(), &case("ping", "", ""))
        .model("good", &Model::relaying("weather", json!({})))
        .model("mute", &Model::new(|_| Say::text("Sunny.")))
        .model("locked", &Model::new(|_| Say::refusal(401, "bad key")));
    project.append(
        "hostsim.toml",
        "[servers.gone]\ncommand = ['./no-such-server']",
    );
    insta::assert_snapshot!(project.run_without_path("doctor").exits(3).stdout);
    Project::desk().run_without_path("doctor").exits(0);
}

#[test]
fn a_key_that_the_reply_escapes_is_scrubbed_too() {
    let model =
        Model::new(|_| Say::Http(401, "", r#"{"error": "bad key qzx\/def\u002bghi"}"#.into()));
    let project = Project::of(&shop(), &case("ping", "", "")).model_with(
        "m",
        &model,
        "api = 'openai-chat'\napi_key_env = 'MY_KEY'",
    );
    let ran = project
        .command("run")
        .env("MY_KEY", "qzx/def+ghi")
        .output()
        .unwrap();
    Ran::from(ran).exits(3).says("bad key [secret]");
    project.run("runs export").never_says("qzx");
}
