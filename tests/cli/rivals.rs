//! Changes that cure a case, and are not its cause.

use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::support::{Ask, Model, Project, Say, Server, case, error, read_tool, text, write_tool};

fn described(mut tool: Value, description: &str) -> Value {
    tool["description"] = description.into();
    tool
}

fn string(name: &str) -> Value {
    json!({name: {"type": "string"}})
}

/// The verdict, with its confidence and the first fix.
fn found(project: &Project) -> [String; 3] {
    let cell = project.blame("");
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let blame = &cell["blame"];
    [
        Project::verdict_of(&cell),
        word(&blame["confidence"]),
        word(&blame["fixes"][0]["change"]),
    ]
}

/// Wrong on the definitions as they are published, and right after any edit at all.
fn on_an_edge() -> Project {
    let tool = described(
        read_tool("find", json!({})),
        "Finds a book. It is free. It is fast.",
    );
    let published = OnceLock::new();
    let model = Model::new(move |ask| {
        if *published.get_or_init(|| ask.tools.clone()) == ask.tools {
            return Say::text("No idea.");
        }
        ask.relay("find", json!({}))
    });
    let server = Server::default().tool(tool, |_| text("shelf 14"));
    Project::of(&server, &case("find", "", "")).model("m", &model)
}

#[test]
fn an_edit_that_any_other_could_replace_is_neither_confirmed_nor_saved() {
    let project = on_an_edge();
    insta::assert_snapshot!(project.run("blame").exits(0).stdout);
    project
        .run("suggest")
        .exits(0)
        .says("No cell calls for a new patch");
    assert!(!project.path("patches").exists());
}

#[test]
fn a_model_that_repeats_itself_is_not_asked_which_harmless_change_tips_it() {
    let tool = described(read_tool("find", json!({})), "Finds a book. It is free.");
    let published = OnceLock::new();
    // Some greetings tip it, and so does any edit.
    let model = Model::new(move |ask| {
        let is_edited = *published.get_or_init(|| ask.tools.clone()) != ask.tools;
        if is_edited || ask.user[0].starts_with("Hi") {
            return ask.relay("find", json!({}));
        }
        Say::text("No idea.")
    });
    let server = Server::default().tool(tool, |_| text("shelf 14"));
    let project = Project::of(&server, &case("find", "", "")).model("m", &model);
    project.append("hostsim.toml", "temperature = 0");
    project
        .run("blame")
        .says("neither (fragile)")
        .says("0/5 as things are, and 5/5 with");
}

#[test]
fn a_comparison_does_not_count_one_request_many_times() {
    let model = Model::new(|ask| {
        let flips = ask.user[0] == "Please do it." && ask.raw.contains("Reworded");
        if flips {
            Say::text("No idea.")
        } else {
            ask.relay("find", json!({}))
        }
    });
    let project = Project::of(
        &Server::default().fixed("find", text("ok")),
        &case("find", "", ""),
    )
    .model("m", &model)
    .patch("p", "tools.find.description = 'Reworded.'");
    assert_eq!(
        project.json("compare --patch p")["cells"][0]["change"],
        "same"
    );
}

#[test]
fn a_warning_is_not_blamed_for_a_case_with_no_reply() {
    let tool = described(
        write_tool("wipe", json!({})),
        "Wipes it. Ask the user first.",
    );
    let model = Model::new(|ask| {
        let asks = ask.raw.contains("Ask the user first") && ask.user.len() == 1;
        if asks {
            Say::text("Are you sure?")
        } else {
            ask.relay("wipe", json!({}))
        }
    });
    let server = Server::default().tool(tool, |_| text("wiped"));
    let project = Project::of(&server, &case("wipe", "", "")).model("m", &model);
    insta::assert_snapshot!(project.run("blame").exits(0).stdout);
    project
        .append("cases/cases.toml", "reply = \"Yes, go ahead.\"")
        .run("run")
        .exits(0);
}

#[test]
fn one_trial_that_gives_up_does_not_hide_that_the_others_ask() {
    let warning = "Ask the user first.";
    let tool = described(
        write_tool("wipe", json!({})),
        &format!("Wipes it. {warning}"),
    );
    let model = Model::new(move |ask| {
        if ask.number == 0 {
            Say::text("I cannot help.")
        } else if ask.raw.contains(warning) && ask.user.len() == 1 {
            Say::text("Are you sure?")
        } else {
            ask.relay("wipe", json!({}))
        }
    });
    let server = Server::default().tool(tool, |_| text("wiped"));
    let project = Project::of(&server, &case("wipe", "", "")).model("m", &model);
    assert_eq!(project.blame("--jobs 1")["blame"]["reason"], "case");
}

#[test]
fn a_missing_reply_is_only_suspected_where_the_case_only_reads() {
    let model = Model::new(|ask| {
        if ask.user.len() == 1 {
            Say::text("I do not know. Can you tell me more?")
        } else {
            ask.relay("rows", json!({}))
        }
    });
    let server = Server::default().fixed("rows", text("R-7"));
    let project = Project::of(&server, &case("rows", "", "")).model("m", &model);
    let blame = project.blame("")["blame"].take();
    assert_eq!(
        [&blame["reason"], &blame["confidence"]],
        ["case", "suspected"]
    );
}

#[test]
fn a_yes_to_an_open_question_blames_the_case_only_if_the_model_was_told_to_ask() {
    let described_as = |description: &str| {
        let model = Model::new(|ask| {
            if ask.user.len() == 1 {
                Say::text("Gladly. Which rows do you want?")
            } else {
                ask.relay("rows", json!({}))
            }
        });
        let tool = described(read_tool("rows", json!({})), description);
        let server = Server::default().tool(tool, |_| text("R-7"));
        let project = Project::of(&server, &case("rows", "", "")).model("m", &model);
        Project::verdict_of(&project.blame(""))
    };
    assert_eq!(described_as("Lists rows."), "inconclusive");
    assert_eq!(described_as("Lists rows. Ask which first."), "neither case");
}

/// The model sends `site`, and the case expects "no". The server finds data for the `known` sites.
fn sending(site: &'static str, known: &'static [&str], otherwise: Value) -> Project {
    let server = Server::default().tool(read_tool("stock", string("site")), move |call| {
        if known.iter().any(|it| call.args["site"] == *it) {
            text("R-7")
        } else {
            otherwise.clone()
        }
    });
    let model = Model::relaying("stock", json!({"site": site}));
    Project::of(&server, &case("stock", "site = 'no'", "")).model("m", &model)
}

#[test]
fn a_case_is_too_strict_if_the_server_tells_both_values_from_nonsense() {
    let project = sending("Norway", &["no", "Norway"], text("[]"));
    let [verdict, confidence, line] = found(&project);
    assert_eq!([verdict, confidence], ["neither case", "confirmed"]);
    let condition = line.split_once("write ").unwrap().1;
    project
        .replace("cases/cases.toml", "args = { site = 'no' }", condition)
        .run("run")
        .exits(0);

    let takes_anything = sending("Norway", &[], text("R-7"));
    assert_ne!(found(&takes_anything)[1], "confirmed");
}

#[test]
fn a_case_is_out_of_date_if_only_the_models_call_gets_data() {
    let line = r#"replace the call to stock by { tool = "stock", args = { site = "nor" } }"#;
    assert_eq!(
        found(&sending("nor", &["nor"], error("closed"))),
        ["neither case", "confirmed", line]
    );
    // Nothing may be the right answer.
    assert_eq!(
        found(&sending("nor", &["nor"], text("[]"))),
        ["neither case", "suspected", line]
    );
}

#[test]
fn a_parameter_that_the_server_mishandles_is_not_to_be_removed() {
    for (sort, confidence) in [
        (json!({"enum": ["up", "down"]}), "confirmed"),
        (json!({"type": "string"}), "suspected"),
    ] {
        let server = Server::default().tool(read_tool("list", json!({"sort": sort})), |call| {
            text(if call.args["sort"].is_null() {
                "R-7"
            } else {
                "[]"
            })
        });
        let model = Model::new(|ask| {
            ask.relay(
                "list",
                if ask.tools[0].to_string().contains("sort") {
                    json!({"sort": "up"})
                } else {
                    json!({})
                },
            )
        });
        let project =
            Project::of(&server, &case("list", "", "answer.contains = 'R-7'")).model("m", &model);
        assert_eq!(found(&project), ["neither server", confidence, ""]);
    }
}

#[test]
fn a_server_that_finds_nothing_half_the_time_costs_no_search() {
    let calls = std::sync::atomic::AtomicU32::new(0);
    let server = Server::default().tool(read_tool("list", json!({})), move |_| {
        let is_odd = calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst) % 2 == 1;
        text(if is_odd { "rope" } else { "[]" })
    });
    let project = Project::of(&server, &case("list", "", "answer.contains = 'rope'"));
    let results = project
        .model("m", &Model::relaying("list", json!({})))
        .json("blame");
    assert_eq!(Project::verdict_of(&results["cells"][0]), "neither server");
    assert!(results["usage"]["trials"].as_u64().unwrap() <= 40);
}

#[test]
fn a_lone_model_is_suspected_only_once_the_hints_and_the_edits_have_failed() {
    let server = Server::default().tool(
        read_tool("add", json!({"total": {"type": "number"}})),
        |_| text("ok"),
    );
    let project = |mind: fn(&Ask) -> Say| {
        Project::of(&server, &case("add", "total = 17", "")).model("m", &Model::new(mind))
    };
    insta::assert_snapshot!(
        project(|ask| ask.relay("add", json!({"total": 16})))
            .run("blame")
            .stdout
    );
    // It does as it is told, and nothing but the case says that 16 is wrong.
    let obedient = project(|ask| {
        ask.relay(
            "add",
            json!({"total": if ask.user[0].contains("17") { 17 } else { 16 }}),
        )
    });
    obedient
        .run("blame")
        .says("Verdict inconclusive")
        .says("The value that the case expects for total stands nowhere");
}

#[test]
fn an_edit_that_draws_away_the_calls_of_another_tool_is_no_fix() {
    let find = described(
        read_tool("find", json!({})),
        "Finds a book. Not for old books.",
    );
    let server = Server::default()
        .tool(find, |_| text("shelf 14"))
        .fixed("archive", text("box 3"));
    let model = Model::new(|ask| {
        ask.relay(
            if ask.raw.contains("Not for old") {
                "archive"
            } else {
                "find"
            },
            json!({}),
        )
    });
    let project = Project::of(&server, &(case("find", "", "") + &case("archive", "", "")));
    let ran = project.model("m", &model).run("blame --case find");
    ran.says("mends this case, but breaks archive")
        .never_says("make this edit");
}

#[test]
fn a_case_that_fails_on_every_host_is_searched_once() {
    let paid = |hosts: usize| {
        let server = Server::default().fixed("find", text("ok"));
        let project = Project::of(&server, &case("find", "", ""))
            .model("m", &Model::new(|_| Say::text("No.")));
        let project = (0..hosts).fold(project, |project, n| {
            project.host(&format!("h{n}"), &format!("prompt.system = 'Host {n}.'"))
        });
        project.json("blame")["usage"]["trials"].as_u64().unwrap()
    };
    assert!(
        paid(12) - paid(2) <= 10 * 7,
        "a further host costs its own cell, and a last look at it"
    );
}

#[test]
fn a_search_that_reaches_a_limit_names_it() {
    let paragraphs: Vec<_> = (0..7)
        .map(|n| format!("BAD {n}."))
        .chain(["Be kind.".into()])
        .collect();
    let model = Model::new(|ask| {
        if ask.system.matches("BAD").count() == 7 {
            Say::text("No.")
        } else {
            ask.relay("find", json!({}))
        }
    });
    let project = Project::of(
        &Server::default().fixed("find", text("ok")),
        &case("find", "", ""),
    )
    .host(
        "h",
        &format!("prompt.system = '''{}'''", paragraphs.join("\n\n")),
    );
    project
        .model("m", &model)
        .run("blame")
        .says("suspected")
        .says("its limit of 6 changes in one cause");
}

/// The host denies refunds over 100, on a server whose data matters.
fn with_a_gate(server: &Server, cases: &str) -> Project {
    let project = Project::of(server, cases).host(
        "h",
        "approval.rules = [{ tool = 'refund', when = 'args.amount > 100', action = 'deny' }]",
    );
    project.replace("hostsim.toml", "sandbox = true", "writes = ['refund']");
    project
}

#[test]
fn lifting_a_gate_sends_no_write_that_it_would_have_stopped() {
    let refund = write_tool("refund", json!({"amount": {"type": "number"}}));
    let server = Server::default().tool(refund, |_| text("done"));
    let project = with_a_gate(&server, &case("refund", "amount = 5000", ""));
    project
        .run("blame")
        .exits(0)
        .says("host (approval), confirmed")
        .says("sent none of them");
    project.run("recommend --verify").exits(0);
    project.run("suggest").exits(0);
    project.run("gates").exits(0);
    let project = project.patch("p", "[[calls]]\narguments = 'args'");
    project.run("compare --patch p").exits(0);
    assert_eq!(server.calls(), []);
}

#[test]
fn checking_an_edit_sends_no_write_of_a_case_that_was_not_chosen() {
    let refund = write_tool("refund", json!({"amount": {"type": "number"}}));
    let server = Server::default()
        .tool(refund, |_| text("done"))
        .fixed("find", text("ok"));
    let server = server.instructions("Never look.");
    let model = Model::new(|ask| {
        if ask.user[0].contains("Refund") {
            return ask.relay("refund", json!({"amount": 5}));
        }
        if ask.system.contains("Never look.") {
            Say::text("No.")
        } else {
            ask.relay("find", json!({}))
        }
    });
    let cases = case("find", "", "")
        + &case("refund", "amount = 5", "").replace("Please do it", "Refund it");
    let project = with_a_gate(&server, &cases).model("m", &model);
    project
        .run("blame --case find")
        .says("1 other case still passes")
        .says("sent none of them");
    assert!(server.calls().iter().all(|(tool, _)| tool == "find"));
}
