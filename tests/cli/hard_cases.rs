//! Inputs that invite a wrong verdict, and models that are less than fair coins.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;

use crate::support::{Ask, Model, Project, Say, Server, case, error, read_tool, text};

fn books() -> Server {
    Server::default().tool(
        read_tool("find", json!({"title": {"type": "string"}})),
        |_| text("shelf 14"),
    )
}

fn right(ask: &Ask) -> Say {
    ask.relay("find", json!({"title": "Emma"}))
}

fn passing_if(passes: impl Fn(&Ask) -> bool + Send + Sync + 'static) -> Model {
    Model::new(move |ask| {
        if passes(ask) {
            right(ask)
        } else {
            Say::text("No idea.")
        }
    })
}

fn rules(count: u32) -> String {
    format!(
        "prompt.system = '''{}'''",
        (0..count)
            .map(|n| format!("R{n:02}.\n\n"))
            .collect::<String>()
    )
}

#[test]
fn two_models_that_break_a_wrong_pattern_say_nothing_of_the_definition() {
    let project = Project::of(&books(), &case("find", "", "answer.matches = 'shelf \\D+'"));
    let project = project
        .model("a", &Model::new(right))
        .model("b", &Model::new(right));
    project
        .run("blame")
        .says("inconclusive")
        .says("The case may be wrong");
}

#[test]
fn a_server_that_errs_only_sometimes_is_named() {
    for period in [2, 3, 7] {
        let calls = AtomicU32::new(1);
        let server = Server::default().tool(read_tool("find", json!({})), move |_| {
            if calls.fetch_add(1, Ordering::SeqCst).is_multiple_of(period) {
                text("shelf 14")
            } else {
                error("503")
            }
        });
        let project = Project::of(&server, &case("find", "", "")).host("h", &rules(3));
        assert_eq!(
            project
                .model("a", &Model::new(right))
                .model("b", &Model::new(right))
                .verdict("--jobs 1"),
            "neither server"
        );
    }
}

#[test]
fn a_harmful_paragraph_is_found_in_a_long_prompt_that_the_case_needs() {
    let model = passing_if(|ask| ask.system.contains("R20") && !ask.system.contains("R21"));
    assert_eq!(
        Project::of(&books(), &case("find", "", ""))
            .host("h", &rules(60))
            .model("m", &model)
            .verdict(""),
        "host prompt:R21."
    );
}

#[test]
fn too_many_tools_are_the_hosts_fault() {
    let server = (0..70).fold(books(), |server, n| {
        server.fixed(&format!("other_{n}"), text(""))
    });
    let cell = Project::of(&server, &case("find", "", ""))
        .model("m", &passing_if(|ask| ask.tools.len() < 30))
        .blame("");
    assert_eq!(Project::verdict_of(&cell), "host tools:count");
    assert_eq!(
        cell["blame"]["fixes"][0]["change"],
        "show no more than about 22 tools"
    );
}

#[test]
fn another_host_of_the_project_may_show_what_this_one_lacks() {
    let project = Project::of(&books(), &case("find", "", ""))
        .host("bare", "")
        .host("told", &rules(3));
    assert_eq!(
        project
            .model("m", &passing_if(|ask| ask.system.contains("R01")))
            .verdict("--host bare"),
        "host prompt:R01."
    );
}

#[test]
fn a_cause_from_another_case_is_not_taken_for_the_whole() {
    let model = passing_if(|ask| {
        !ask.system.contains("R03") || ask.user[0].contains("last") && !ask.system.contains("R08")
    });
    let cases = case("find", "", "")
        + "[[case]]\nid = 'last'\nask = 'The last.'\ncalls = [{ tool = 'find' }]";
    let results = Project::of(&books(), &cases)
        .host("h", &rules(10))
        .model("m", &model)
        .json("blame");
    assert_eq!(
        Project::verdict_of(&results["cells"][1]),
        "host prompt:R03. & prompt:R08."
    );
}

#[test]
fn only_the_variable_results_makes_a_call_wait() {
    let server = books().tool(read_tool("search", json!({})), |_| text(""));
    let both = |ask: &Ask| {
        if ask.results.is_empty() {
            Say::Calls(vec![
                ("find".into(), json!({})),
                (
                    "search".into(),
                    json!({"max_results": 5, "results": 1, "q": "results"}),
                ),
            ])
        } else {
            Say::text("Done.")
        }
    };
    let status = |condition: &str| {
        let cases = format!(
            "[[case]]\nid = 'c'\nask = 'Go.'\ncalls = [{{ tool = 'find' }}, {{ tool = 'search', where = \"{condition}\" }}]"
        );
        Project::of(&server, &cases)
            .model("m", &Model::new(both))
            .json("run")["cells"][0]["status"]
            .take()
    };
    let conditions = [
        "args.max_results <= 10",
        "args.results == 1",
        "args.q == 'results'",
        "results[0] is defined",
    ];
    assert_eq!(conditions.map(status), ["pass", "pass", "pass", "fail"]);
}

#[test]
fn the_letter_case_of_a_fact_does_not_decide_who_owes_it() {
    let verdict = |fact: &str| {
        Project::of(
            &books(),
            &case("find", "", &format!("answer.contains = '{fact}'")),
        )
        .model("m", &Model::new(right))
        .verdict("")
    };
    assert_eq!(
        ["Lent", "lent", "B7", "b7"].map(verdict),
        [
            "inconclusive",
            "inconclusive",
            "neither server",
            "neither server"
        ]
    );
}

#[test]
fn a_code_is_not_called_unseen_once_the_list_has_changed() {
    let server = Server::default().tool(read_tool("unlock", json!({})), |call| {
        call.unlocked = true;
        call.stdout(json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}));
        text("open")
    });
    let mut ship = read_tool("ship", json!({"depot": {"enum": ["M-1", "B-2"]}}));
    ship["locked"] = true.into();
    let cases = "[[case]]\nid = 'c'\nask = 'Go.'\ncalls = [{ tool = 'unlock' }, { tool = 'ship', args = { depot = 'B-2' } }]";
    let model = Model::new(|ask| match ask.results.len() {
        0 => ask.call("unlock", json!({})),
        1 => ask.call("ship", json!({"depot": "M-1"})),
        _ => Say::text("Done."),
    });
    let project = Project::of(&server.tool(ship, |_| text("ok")), cases).model("m", &model);
    project
        .run("blame")
        .says("expected \"B-2\"")
        .never_says("shown nowhere");
}

#[test]
fn arguments_that_break_the_schema_are_the_cases_fault_whoever_checks_them() {
    let shut = read_tool(
        "extract",
        json!({"shape": {"type": "object", "additionalProperties": false}}),
    );
    let project = Project::of(
        &Server::default().tool(shut, |_| text("ok")),
        &case("extract", "shape = { a = 1 }", ""),
    );
    assert_eq!(
        project
            .host("h", "loop.validate_arguments = true")
            .verdict(""),
        "neither case"
    );

    let strict = read_tool("get", json!({"id": {"type": "string"}}));
    let server = Server::default()
        .fixed("list", text(r#"{"id": 7}"#))
        .tool(strict, |_| error("id must be a string"));
    let cases = "[[case]]\nid = 'c'\nask = 'Go.'\ncalls = [{ tool = 'list' }, { tool = 'get', args = { id = '{{ results[0].id }}' } }]";
    Project::of(&server, cases)
        .run("blame")
        .says("neither (case)")
        .says("7 is not of type \"string\"");
}

#[test]
fn a_failure_that_any_harmless_change_cures_is_fragile() {
    let model = passing_if(|ask| {
        ask.user[0] != "Please do it." || !ask.system.contains("R00") || ask.raw.contains("Idle")
    });
    let project = Project::of(&books(), &case("find", "", ""))
        .host("h", &rules(4))
        .patch("idle", "instructions = 'Idle.'");
    let project = project.model("m", &model);
    assert_eq!(project.verdict(""), "neither fragile");
    project
        .run("blame")
        .says("with a harmless change to the question");
}

#[test]
fn a_failure_that_passes_with_time_is_fragile() {
    let project = Project::of(&books(), &case("find", "", ""))
        .host("h", &rules(4))
        .model("m", &passing_if(|ask| ask.number >= 5));
    project
        .run("blame")
        .says("neither (fragile)")
        .says("comes and goes by itself");
}

#[test]
fn trials_take_the_wordings_in_turn_and_a_cell_names_the_one_that_fails() {
    let cases = case("find", "", "wordings = ['Do find it.', 'Where is it?']");
    let project = Project::of(&books(), &cases)
        .model("m", &passing_if(|ask| !ask.user[0].starts_with("Where")));
    let cell = project.json("run --trials 6")["cells"][0].take();
    assert_eq!(
        cell["message"],
        "did not call find, but only when asked \"Where is it?\""
    );
    assert_eq!(
        (&cell["wordings"][2]["passed"], &cell["status"]),
        (&json!(0), &json!("fail"))
    );
}

#[test]
fn a_search_pays_for_the_failing_step_only() {
    let server = (0..4).fold(Server::default(), |server, n| {
        server.fixed(&format!("step{n}"), text("ok"))
    });
    let model = Model::new(|ask| match ask.results.len() {
        3 if ask.system.contains("R11") => Say::text("I stop."),
        4 => Say::text("Done."),
        done => ask.call(&format!("step{done}"), json!({})),
    });
    let cases = "[[case]]\nid = 'c'\nask = 'Go.'\ncalls = [{ tool = 'step0' }, { tool = 'step1' }, { tool = 'step2' }, { tool = 'step3' }]";
    let results = Project::of(&server, cases)
        .host("h", &rules(32))
        .model("m", &model)
        .json("blame");
    assert_eq!(
        Project::verdict_of(&results["cells"][0]),
        "host prompt:R11."
    );
    let starts = model
        .asked()
        .iter()
        .filter(|ask| ask.results.is_empty())
        .count() as u64;
    assert_eq!(results["usage"]["model_requests"], model.requests());
    assert!(
        results["usage"]["trials"].as_u64().unwrap() >= starts + 12,
        "bisection starts at the fourth step"
    );
}

#[test]
fn one_rehearsal_is_enough_for_a_cell_that_passes_unless_more_were_asked_for() {
    let project = Project::of(&books(), &case("find", "", ""));
    assert_eq!(
        ["run", "run --trials 3"].map(|args| project.json(args)["usage"]["trials"].take()),
        [1, 3]
    );
}

#[test]
fn a_greedy_model_on_an_edge_is_found_out_before_any_search() {
    let model = passing_if(|ask| ask.user[0] != "Please do it.");
    let project = Project::of(&books(), &case("find", "", "")).host("h", &rules(4));
    let project = project.model_with("m", &model, "api = 'openai-chat'\ntemperature = 0");
    let results = project.json("blame");
    assert_eq!(Project::verdict_of(&results["cells"][0]), "neither fragile");
    assert_eq!(results["usage"]["trials"], 12);
}

/// The model sends `usual` until the definition has `cure`.
fn asked_for_emma(ask: &str, usual: serde_json::Value, cure: &'static str) -> Project {
    let model = Model::new(move |ask| {
        if ask.raw.contains(cure) {
            right(ask)
        } else {
            ask.relay("find", usual.clone())
        }
    });
    let call = "{ tool = 'find', args = { title = 'Emma' } }";
    let case = format!("[[case]]\nid = 'c'\nask = '{ask}'\ncalls = [{call}]");
    Project::of(&books(), &case).model("m", &model)
}

#[test]
fn a_value_of_the_users_that_the_model_drops_or_alters_gets_a_repair() {
    asked_for_emma("Where is Emma?", json!({}), r#""required":["title"]"#)
        .run("blame")
        .says("The model m leaves out title, and no fault in the tools explains it")
        .says("A model will make up a required value");
    for (usual, cure) in [
        (json!({}), "Always set it"),
        (json!({"title": "Emily"}), "Copy it"),
    ] {
        let cell = asked_for_emma("Where is Emma?", usual, cure).blame("");
        let patch = cell["blame"]["fixes"][0]["patch"].as_str().unwrap();
        assert!(patch.contains(cure) && !patch.contains("Emma"), "{patch}");
    }
}

#[test]
fn a_spelling_that_the_server_takes_convicts_no_definition() {
    for title in ["EMMA", "Emma, by Jane Austen"] {
        let project = |cure| asked_for_emma("Where is Emma?", json!({"title": title}), cure);
        assert_eq!(project("Copy it").verdict(""), "neither case");
        project("no cure")
            .run("blame")
            .says("suspected")
            .says("The case may be too strict");
    }
}

#[test]
fn no_repair_makes_a_model_guess_what_the_user_never_said() {
    let project = asked_for_emma("Where is that novel?", json!({}), r#""required":["title"]"#);
    project
        .run("blame")
        .says("neither (case), suspected")
        .says("stands nowhere that the model could see");
}

#[test]
fn a_setting_that_tips_the_model_to_a_look_alike_names_the_twin_too() {
    let server = books().fixed("find_v2", text("shelf 14"));
    let model = Model::new(|ask| match ask.tool("find_v2") {
        Some(_) if ask.system.contains("R01") => ask.relay("find_v2", json!({})),
        _ => right(ask),
    });
    let project = Project::of(&server, &case("find", "", "")).host("h", &rules(2));
    project
        .model("m", &model)
        .run("blame")
        .says("host (prompt)")
        .says("hide find_v2");
}

/// The model takes the twin, but only while a third tool is there too.
fn torn_between_twins() -> Project {
    let twin = json!({"name": "find_v2", "description": "Newer. Faster. Fuller. Better.",
        "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}});
    let server = books()
        .tool(twin, |_| text("shelf 14"))
        .fixed("lend", text("lent"));
    let model = Model::new(|ask| match ask.tool("find_v2").and(ask.tool("lend")) {
        Some(_) => ask.relay("find_v2", json!({})),
        None => right(ask),
    });
    Project::of(&server, &case("find", "", "")).model("m", &model)
}

#[test]
fn the_twin_that_is_called_is_named_ahead_of_a_bystander() {
    let ran = torn_between_twins().run("blame");
    ran.says("The server also has find_v2")
        .says("suspected")
        .says("Only hiding find_v2 helps");
}

#[test]
fn a_cause_stands_when_the_trials_run_out_on_a_narrower_one() {
    let ran = torn_between_twins().run("blame --jobs 1 --max-trials 40");
    ran.says("The server also has find_v2")
        .says("Another explanation could not be ruled out");
}

/// The model asks for another book while it is shown a sentence. `more` ends the case.
fn swayed_by_a_sentence(more: &str) -> Project {
    let sentence = "Give the title in French.";
    let title = json!({"type": "string", "description": sentence});
    let server = Server::default().tool(read_tool("find", json!({"title": title})), |call| {
        text(if call.args["title"] == "Emma" {
            "shelf 14"
        } else {
            "shelf 2"
        })
    });
    let model = Model::new(move |ask| {
        if ask.raw.contains(sentence) {
            ask.relay("find", json!({"title": "Aimée"}))
        } else {
            right(ask)
        }
    });
    Project::of(&server, &case("find", "title = 'Emma'", more)).model("m", &model)
}

#[test]
fn a_sentence_that_the_server_agrees_with_is_only_suspected_until_the_case_shows_the_harm() {
    let ran = swayed_by_a_sentence("")
        .run("blame")
        .says("tool-definition, suspected");
    ran.says("With this part the model sends title \"Aimée\", and the case expects title \"Emma\"");
    let with_a_check = swayed_by_a_sentence("answer.contains = 'shelf 14'");
    with_a_check.run("blame").says("tool-definition, confirmed");
}

#[test]
fn a_tool_that_is_never_called_is_not_offered_as_the_right_one() {
    let model = passing_if(|ask| ask.tool("lend").is_none());
    let server = books().fixed("lend", text("lent"));
    let ran = Project::of(&server, &case("find", "", ""))
        .model("m", &model)
        .run("blame");
    ran.says("tool-definition, suspected")
        .says("The model does not call lend");
}
