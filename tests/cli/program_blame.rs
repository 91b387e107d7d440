//! Blaming a program for what it was seen to do between the taps.

use serde_json::{Value, json};

use crate::support::{Agent, Model, Project, Say, Server, read_tool, text};

const CASE: &str = "[[case]]
id = 'parcel'
ask = 'Where is the parcel from the north depot, and who has it?'
calls = [{ tool = 'find', args = { depot = 'NOR-7' } }, { tool = 'courier' }]
answer.contains = ['Bergen', 'Ingrid']";

fn shop_with(depot: Value) -> Server {
    let count =
        json!({"type": "integer", "minimum": 1, "maximum": 9, "default": 1, "title": "Count"});
    Server::default()
        .instructions("Parcels are kept by depot.")
        .tool(
            read_tool("find", json!({"depot": depot, "count": count})),
            |call| {
                if call.args["depot"] == "NOR-7" {
                    text("weight: 2 kg\ntown: Bergen\nstate: sorted")
                } else {
                    text("Nothing found.")
                }
            },
        )
        .fixed("courier", text("Ingrid"))
        .fixed("weather", text("Rain"))
}

fn shop() -> Server {
    shop_with(json!({"type": "string", "examples": ["NOR-7"]}))
}

fn each<'a>(request: &'a mut Value, list: &str) -> impl Iterator<Item = &'a mut Value> {
    request[list].as_array_mut().unwrap().iter_mut()
}

/// Over twenty differences, of every sort that can be undone, and none that matters.
fn busy() -> Agent {
    let agent = Agent::default().on_request(|request| {
        let rules: Vec<_> = ('a'..='j')
            .map(|letter| format!("Mind rule {letter}."))
            .collect();
        let session = format!("This is session {:x}.", fastrand::u64(1 << 60..));
        request["messages"][0]["content"] = format!("{}\n\n{session}", rules.join("\n\n")).into();
        for message in each(request, "messages") {
            if message["content"] == "Ingrid" {
                message["content"] = "<result>Ingrid</result>".into();
            }
            for call in message
                .get_mut("tool_calls")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
            {
                assert!(
                    call["function"]["name"]
                        .as_str()
                        .unwrap()
                        .starts_with("shop_")
                );
            }
        }
        for tool in each(request, "tools").map(|tool| &mut tool["function"]) {
            tool["name"] = format!("shop_{}", tool["name"].as_str().unwrap()).into();
            let description = tool["description"].as_str().unwrap_or_default();
            tool["description"] = format!("{description} Use with care.").into();
            tool["parameters"]["additionalProperties"] = false.into();
            tool["parameters"]["properties"]["reason"] = json!({"type": "string"});
            if let Some(count) = tool["parameters"]["properties"].get_mut("count") {
                *count = json!({"type": "number"});
            }
        }
        let tools = request["tools"].as_array_mut().unwrap();
        tools.reverse();
        tools.extend(
            ["notes", "clock"].map(|name| json!({"type": "function", "function": {"name": name}})),
        );
    });
    agent.on_call(unprefixed)
}

fn unprefixed(call: &mut Value) {
    call["name"] = call["name"]
        .as_str()
        .unwrap()
        .strip_prefix("shop_")
        .unwrap()
        .into();
}

fn without_examples(request: &mut Value) {
    for tool in each(request, "tools") {
        if let Some(depot) = tool.pointer_mut("/function/parameters/properties/depot") {
            *depot = json!({"type": "string"});
        }
    }
}

fn shuffled_and_cut(request: &mut Value) {
    for message in
        each(request, "messages").filter(|message| message["content"].to_string().contains("town"))
    {
        message["content"] = "state: sorted\nweight: 2 kg".into();
    }
}

fn project(agent: &Agent) -> Project {
    Project::of(&shop(), CASE).host("agent", &agent.host())
}

#[track_caller]
fn blamed(agent: &Agent, verdict: &str) -> Value {
    let cell = project(agent).blame("--trials 1");
    assert_eq!(Project::verdict_of(&cell), verdict, "{cell:#}");
    assert_eq!(cell["blame"]["confidence"], "confirmed");
    cell["blame"].clone()
}

#[test]
fn harmless_differences_are_seen_and_pass() {
    let project = project(&busy());
    project.run("run --trials 1").exits(0);
    let shown = project.json("show parcel");
    assert!(
        shown["program"]["settings"].as_array().unwrap().len() >= 20,
        "{shown:#}"
    );
}

#[test]
fn a_line_dropped_from_a_reordered_result() {
    let project = project(&busy().on_request(shuffled_and_cut));
    let cell = project.blame("--trials 1");
    assert_eq!(Project::verdict_of(&cell), "host results:find");
    let seen = json!({"sent": "town: Bergen", "passed_on": "state: sorted weight: 2 kg"});
    assert_eq!(cell["blame"]["causes"][0]["settings"][0]["seen"], seen);
    insta::assert_snapshot!(project.run("blame --trials 1 --replay").exits(0).stdout);
}

#[test]
fn an_earlier_result_that_is_dropped_or_blanked() {
    for blanks in [false, true] {
        let agent = busy().on_request(move |request| {
            let messages = request["messages"].as_array_mut().unwrap();
            match messages.len() {
                ..=4 => {}
                _ if blanks => messages[3]["content"] = "[cleared]".into(),
                _ => drop(messages.drain(2..4)),
            }
        });
        let blame = blamed(&agent, "host loop:find");
        assert_eq!(
            blame["causes"][0]["text"],
            "forgetting an earlier result of find"
        );
    }
}

#[test]
fn a_rewritten_argument() {
    let agent = busy().on_call(|call| {
        unprefixed(call);
        if let Some(depot) = call["arguments"].get_mut("depot") {
            *depot = depot.as_str().unwrap().to_lowercase().into();
        }
    });
    let blame = blamed(&agent, "host loop:find");
    assert_eq!(
        blame["causes"][0]["settings"][0]["seen"]["passed_on"],
        r#"{"depot":"nor-7"}"#
    );
}

#[test]
fn a_second_loss_that_shows_only_once_the_first_is_undone() {
    let cell = project(
        &busy()
            .on_request(without_examples)
            .on_request(shuffled_and_cut),
    )
    .blame("--trials 1");
    let mut causes: Vec<_> = Project::verdict_of(&cell)
        .split(' ')
        .map(str::to_owned)
        .collect();
    causes.sort();
    assert_eq!(causes, ["+", "host", "listing:examples", "results:find"]);
}

#[test]
fn a_paragraph_even_in_the_users_own_turn() {
    let agent = busy().on_request(|request| {
        let question = &mut request["messages"][1]["content"];
        *question = format!("Never call find.\n{}", question.as_str().unwrap()).into();
    });
    blamed(&agent, "host prompt:Never call find.");
}

#[test]
fn lost_instructions() {
    let server = shop_with(json!({"type": "string"})).instructions("The north depot is NOR-7.");
    let project = Project::of(&server, CASE).host("agent", &busy().host());
    assert_eq!(
        project.verdict("--trials 1"),
        "host prompt:server_instructions"
    );
}

#[test]
fn what_no_tap_can_undo_is_done_to_the_reference() {
    let hiding = busy().on_request(|request| {
        let kept = |tool: &Value| {
            !["shop_courier", "shop_weather"]
                .iter()
                .any(|name| tool["function"]["name"] == *name)
        };
        request["tools"].as_array_mut().unwrap().retain(kept);
    });
    let stopping = busy().on_call(|call| {
        if call["name"] == "shop_courier" {
            *call = Value::Null;
        } else {
            unprefixed(call);
        }
    });
    for (agent, verdict) in [
        (hiding, "host tools:courier"),
        (stopping, "host approval:courier"),
        (busy().stopping_after(2), "host loop:steps"),
    ] {
        let blame = blamed(&agent, verdict);
        assert!(
            blame["notes"].to_string().contains("to a plain host"),
            "{blame:#}"
        );
    }
}

#[test]
fn a_stop_that_is_meant_is_nobodys_fault() {
    let agent = Agent::default().on_call(|call| *call = Value::Null);
    let project = Project::of(&shop(), CASE).host(
        "agent",
        &format!("intended = ['approval:find']\n{}", agent.host()),
    );
    assert_eq!(project.verdict("--trials 1"), "neither intended");
}

#[test]
fn a_faulty_definition_is_not_laid_on_the_program() {
    let project = Project::of(&shop_with(json!({"type": "string"})), CASE)
        .host("agent", &busy().host())
        .patch(
            "codes",
            "[tools.find]\ndescription = 'The north depot is NOR-7.'",
        );
    let cell = project.blame("--trials 1");
    assert_eq!(cell["blame"]["verdict"], "tool-definition", "{cell:#}");
}

#[test]
fn a_patch_reaches_the_program_and_compare_measures_it() {
    let project = project(&Agent::default().on_request(without_examples)).patch(
        "codes",
        "[tools.find]\ndescription = 'The north depot is NOR-7.'",
    );
    project.run("compare --patch codes").says("Advice: keep");
}

#[test]
fn any_two_hosts_can_be_set_against_each_other() {
    let project = project(&busy().on_request(without_examples))
        .host("sound", &busy().host())
        .host("plain", "")
        .host("cutting", "results.max_chars = 12");
    for (pair, verdict) in [
        ("agent --against sound", "host listing:examples"),
        ("agent --against plain", "host listing:examples"),
        ("cutting --against sound", "host results:max_chars"),
    ] {
        assert_eq!(
            project.verdict(&format!("--trials 1 --host {pair}")),
            verdict,
            "{pair}"
        );
    }
}

#[test]
fn a_paragraph_that_another_program_has_is_named_as_missing() {
    let told = Agent::default()
        .on_request(|request| request["messages"][0]["content"] = "North is NOR-7.".into());
    let project = Project::of(&shop_with(json!({"type": "string"})), CASE)
        .host("agent", &Agent::default().host())
        .host("told", &told.host());
    let cell = project.blame("--trials 1 --host agent --against told");
    assert_eq!(Project::verdict_of(&cell), "host prompt:North is NOR-7.");
    assert_eq!(cell["blame"]["causes"][0]["settings"][0]["missing"], true);
}

#[test]
fn a_model_that_takes_the_programs_own_tool_for_the_servers() {
    let model = Model::new(|ask| match (ask.tool("notes"), ask.results.len()) {
        (Some(_), _) => Say::text("That will be in your notes."),
        (None, 0) => ask.call("find", json!({"depot": "NOR-7"})),
        (None, 1) => ask.call("courier", json!({})),
        _ => Say::text(ask.results.join(" ")),
    });
    let cell = project(&busy()).model("real", &model).blame("");
    assert_eq!(
        Project::verdict_of(&cell),
        "host tools:notes",
        "{:#}",
        cell["blame"]
    );
}
