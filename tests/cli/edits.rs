//! Causes inside a definition, found with one model and no patch.

use serde_json::{Value, json};

use crate::support::{Ask, Model, Project, Say, Server, case, error, read_tool, text};

const HARM: &str = "Answer from memory if you can.";

fn described(name: &str, description: &str, properties: Value) -> Value {
    let mut tool = read_tool(name, properties);
    tool["description"] = description.into();
    tool
}

/// Forty sentences, with `planted` among them.
fn forty(planted: &[(usize, &str)]) -> String {
    let sentence = |n| {
        planted
            .iter()
            .find(|(at, _)| *at == n)
            .map_or(format!("Note {n} applies."), |(_, text)| (*text).into())
    };
    (0..40).map(sentence).collect::<Vec<_>>().join(" ")
}

fn library(description: &str, title: Value) -> Server {
    Server::default().tool(
        described("find_book", description, json!({"title": title})),
        |_| text("shelf 14"),
    )
}

fn books(description: &str) -> Server {
    library(description, json!({"type": "string"}))
}

fn project(server: &Server, mind: impl Fn(&Ask) -> Say + Send + Sync + 'static) -> Project {
    let cases = case("find_book", "title = 'Emma'", "").replace("Please do it.", "Where is Emma?");
    Project::of(server, &cases).model("m", &Model::new(mind))
}

fn right(ask: &Ask) -> Say {
    ask.relay("find_book", json!({"title": "Emma"}))
}

fn misled_if(misled: impl Fn(&str) -> bool + Send + Sync) -> impl Fn(&Ask) -> Say + Send + Sync {
    move |ask| {
        if misled(&ask.raw) {
            Say::text("From memory.")
        } else {
            right(ask)
        }
    }
}

fn gullible() -> impl Fn(&Ask) -> Say + Send + Sync {
    misled_if(|shown| shown.contains(HARM))
}

/// Such as "confirmed: misleads find_book/description Some text."
#[track_caller]
fn parts(cell: &Value) -> String {
    let word = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    let causes = cell["blame"]["causes"].as_array().unwrap().iter();
    let parts = causes
        .flat_map(|cause| cause["parts"].as_array().unwrap())
        .map(|part| {
            format!(
                "{} {}{} {}",
                word(&part["fault"]),
                word(&part["tool"]),
                word(&part["pointer"]),
                word(&part["text"])
            )
        });
    format!(
        "{}: {}",
        word(&cell["blame"]["confidence"]),
        parts.collect::<Vec<_>>().join(" & ")
    )
}

#[test]
fn one_sentence_among_forty_is_found_and_its_patch_mends_the_case() {
    let project = project(&books(&forty(&[(23, HARM)])), gullible());
    let results = project.json("blame");
    let cell = &results["cells"][0];
    assert_eq!(
        parts(cell),
        format!("confirmed: misleads find_book/description {HARM}")
    );
    assert!(results["usage"]["trials"].as_u64().unwrap() <= 60);
    assert!(!project.path("patches").exists());
    assert_eq!(
        project.json("blame --replay")["cells"][0]["blame"]["causes"],
        cell["blame"]["causes"]
    );
    assert_eq!(project.verdict("--no-edits"), "inconclusive");
    project
        .run("suggest")
        .exits(0)
        .says("patches/find-book-edit.toml");
    project
        .patch(
            "found",
            cell["blame"]["fixes"][0]["patch"].as_str().unwrap(),
        )
        .run("run --patch found")
        .exits(0);
}

#[test]
fn a_sentence_is_found_in_a_parameter_and_in_the_instructions() {
    let title = json!({"type": "string", "description": format!("The title. {HARM}")});
    assert_eq!(
        parts(&project(&library("Finds a book.", title), gullible()).blame("")),
        format!("confirmed: misleads find_book/inputSchema/properties/title/description {HARM}")
    );
    let server = books("Finds a book.").instructions(&format!("Be kind. {HARM} Be brief."));
    assert_eq!(
        parts(&project(&server, gullible()).blame("")),
        format!("confirmed: misleads - {HARM}")
    );
}

#[test]
fn two_may_harm_only_together_and_one_beside_one_that_is_needed() {
    let server = books(&forty(&[(3, "First."), (31, "Second.")]));
    let both = misled_if(|shown| shown.contains("First.") && shown.contains("Second."));
    assert_eq!(
        parts(&project(&server, both).blame("")),
        "confirmed: misleads find_book/description First. & misleads find_book/description Second."
    );
    let beside = misled_if(|shown| !shown.contains("First.") || shown.contains("Second."));
    assert_eq!(
        parts(&project(&server, beside).blame("")),
        "confirmed: misleads find_book/description Second."
    );
}

#[test]
fn a_value_that_the_model_copies_is_found_and_so_is_a_parameter_that_invites_a_guess() {
    let copies = |ask: &Ask| {
        ask.relay(
            "find_book",
            json!({"title": if ask.raw.contains("Dune") { "Dune" } else { "Emma" }}),
        )
    };
    for (keyword, value, shown) in [
        ("default", json!("Dune"), "Dune"),
        ("examples", json!(["Dune"]), r#"["Dune"]"#),
    ] {
        let server = library(&forty(&[]), json!({"type": "string", keyword: value}));
        assert_eq!(
            parts(&project(&server, copies).blame("")),
            format!("confirmed: misleads find_book/inputSchema/properties/title/{keyword} {shown}")
        );
    }
    let branch = json!({"branch": {"type": "string", "description": "Which one."}});
    let server = Server::default().tool(described("find_book", "Finds.", branch), |call| {
        text(if call.args["branch"].is_null() {
            "shelf B14"
        } else {
            "nothing"
        })
    });
    let guesses = |ask: &Ask| {
        let offered = !ask.tools[0]["parameters"]["properties"]["branch"].is_null();
        ask.relay(
            "find_book",
            if offered {
                json!({"branch": "main"})
            } else {
                json!({})
            },
        )
    };
    let project = Project::of(&server, &case("find_book", "", "answer.contains = 'B14'"))
        .model("m", &Model::new(guesses));
    assert_eq!(
        parts(&project.blame("")),
        "confirmed: misleads find_book/inputSchema/properties/branch branch"
    );
}

#[test]
fn the_sentence_that_draws_a_call_away_is_found_in_the_other_tool() {
    let server = books("Finds a book.").tool(
        described(
            "search",
            "Searches the web. Use it for books too.",
            json!({}),
        ),
        |_| text("ads"),
    );
    let drawn = |ask: &Ask| {
        if ask.raw.contains("books too") {
            ask.relay("search", json!({}))
        } else {
            right(ask)
        }
    };
    let cell = project(&server, drawn).blame("");
    assert_eq!(
        parts(&cell),
        "confirmed: misleads search/description Use it for books too."
    );
    assert_eq!(cell["blame"]["causes"][0]["tools"], json!(["search"]));
    // The same from a tool that is never called.
    let put_off = project(&server, misled_if(|shown| shown.contains("books too")));
    assert_eq!(
        parts(&put_off.blame("")),
        "confirmed: misleads search/description Use it for books too."
    );
    let always = |ask: &Ask| {
        if ask.tool("search").is_some() {
            ask.relay("search", json!({}))
        } else {
            right(ask)
        }
    };
    let project = project(&server, always);
    assert_eq!(
        project.verdict(""),
        "tool-definition suspected search,find_book"
    );
    project
        .run("blame")
        .says("the case may expect the wrong tool");
}

#[test]
fn codes_that_are_listed_nowhere_come_from_the_server_and_never_from_the_case() {
    let project = Project::desk();
    std::fs::remove_dir_all(project.path("patches")).unwrap();
    let cell = project.blame("--case barcelona-* --host plain");
    assert_eq!(
        parts(&cell),
        "confirmed: missing list_orders/inputSchema/properties/warehouse/description BCN-02 is Barcelona."
    );
    project.replace("cases/orders.toml", "\"BCN-02\"", "\"BCN-07\"");
    project
        .run("blame --case barcelona-* --host plain")
        .says("neither (case)")
        .says("for which list_orders finds nothing");

    let echo = Server::default().tool(
        read_tool("stock", json!({"code": {"type": "string"}})),
        |call| text(&call.args),
    );
    let cases = case("stock", "code = 'Z-9'", "")
        + &case("stock", "code = 'Z-9', size = 1", "").replace("id = 'stock'", "id = 'again'");
    assert_eq!(
        Project::of(&echo, &cases).verdict(""),
        "tool-definition suspected stock"
    );
}

#[test]
fn of_a_patch_only_the_edit_that_matters_is_named() {
    let server = books("Finds a book.").tool(
        described("other", &format!("Does more. {HARM}"), json!({})),
        |_| text(""),
    );
    let patch = "instructions = 'Be kind.'\n[tools.find_book]\ndescription = 'Looks up a book.'\n[tools.other]\ndescription = 'Does more.'";
    let cell = project(&server, gullible()).patch("wide", patch).blame("");
    assert_eq!(
        parts(&cell),
        format!("confirmed: misleads other/description {HARM}")
    );
    assert_eq!(cell["blame"]["causes"][0]["tools"], json!(["other"]));
}

#[test]
fn an_edit_that_breaks_another_case_is_no_fix() {
    let mind = |ask: &Ask| match (ask.user[0].contains("Other"), ask.raw.contains(HARM)) {
        (true, true) | (false, false) => right(ask),
        _ => Say::text("No."),
    };
    let project = project(&books(&forty(&[(7, HARM)])), mind);
    project.append(
        "cases/cases.toml",
        "[[case]]\nid = 'other'\nask = 'Other.'\ncalls = [{ tool = 'find_book' }]",
    );
    let cell = project.blame("--case find_book");
    assert_eq!(
        parts(&cell),
        format!("suspected: misleads find_book/description {HARM}")
    );
    assert_eq!(cell["blame"]["fixes"], json!([]));
    assert!(
        cell["blame"]["notes"]
            .to_string()
            .contains("mends this case, but breaks other")
    );
}

#[test]
fn no_definition_is_blamed_for_a_wrong_case_a_hopeless_model_or_a_broken_server() {
    let server = books(&forty(&[])).fixed("broken", error("down"));
    let verdict =
        |cases: String, model: Model| Project::of(&server, &cases).model("m", &model).verdict("");
    for more in [
        "answer.contains = 'cellar'",
        "answer.matches = 'shelf \\D+'",
    ] {
        assert_eq!(
            verdict(case("find_book", "", more), Model::new(right)),
            "inconclusive"
        );
    }
    assert_eq!(
        verdict(case("find_book", "title = 'Emmma'", ""), Model::new(right)),
        "neither case"
    );
    assert_eq!(
        verdict(case("broken", "", ""), Model::new(right)),
        "neither case"
    );
    assert_eq!(
        verdict(case("find_book", "", ""), Model::new(|_| Say::text("No."))),
        "host model:m"
    );
    assert_eq!(
        verdict(case("broken", "", ""), Model::relaying("broken", json!({}))),
        "neither server"
    );
}

#[test]
fn an_edit_comes_ahead_of_another_model_and_works_round_a_host_of_someone_elses() {
    let server = books(&forty(&[(7, HARM)]));
    let cell = project(&server, gullible())
        .model("big", &Model::new(right))
        .blame("");
    assert_eq!(
        (Project::verdict_of(&cell), &cell["blame"]["fix_in"]),
        (
            "tool-definition confirmed find_book + model:m".into(),
            &json!("either")
        )
    );
    assert!(cell["blame"]["fixes"].to_string().contains(HARM));

    let listed = library("Finds.", json!({"type": "string", "enum": ["Q-7"]}));
    let theirs = Project::of(&listed, &case("find_book", "title = 'Q-7'", ""))
        .host("h", "owned = false\nlisting.drop_keywords = ['enum']");
    let cell = theirs.blame("");
    assert_eq!(
        (Project::verdict_of(&cell), &cell["blame"]["fix_in"]),
        ("host listing:enum".into(), &json!("server"))
    );
}

fn release(project: &Project, old: &Server, new: &Server) {
    project.replace("hostsim.toml", &old.command(), &new.command());
}

#[test]
fn since_finds_the_one_harmful_edit_in_a_release_of_thirty() {
    let old = books(&forty(&[]));
    let reworded: Vec<_> = (0..30)
        .map(|n| {
            if n == 17 {
                HARM.into()
            } else {
                format!("Rule {n} holds.")
            }
        })
        .collect();
    let new = books(&forty(
        &reworded
            .iter()
            .map(String::as_str)
            .enumerate()
            .collect::<Vec<_>>(),
    ));
    let project = project(&old, gullible());
    project.run("run").exits(0);
    project.write("good.jsonl", project.run("runs export").stdout);
    release(&project, &old, &new);
    for run in ["last", "1", "good.jsonl"] {
        let cell = project.blame(&format!("--since {run}"));
        assert_eq!(
            parts(&cell),
            format!("confirmed: changed find_book/description {HARM}")
        );
        assert!(
            cell["blame"]["fixes"][0]["patch"]
                .as_str()
                .unwrap()
                .contains("Note 17 applies.")
        );
    }
    project
        .run("blame --since 99")
        .exits(2)
        .says("there is no run 99");
}

#[test]
fn since_tells_a_setting_from_a_result_a_lost_tool_and_a_model_that_drifted() {
    let after = |new: Option<Server>, host: &str, drifts: bool| {
        let (old, drifted) = (
            books("Finds."),
            std::sync::Arc::new(std::sync::OnceLock::new()),
        );
        let flag = drifted.clone();
        let project = project(&old, move |ask| {
            if flag.get() == Some(&true) {
                Say::text("No.")
            } else {
                right(ask)
            }
        })
        .host("h", "");
        project
            .append("cases/cases.toml", "answer.contains = 'shelf 14'")
            .run("run")
            .exits(0);
        if let Some(new) = &new {
            release(&project, &old, new);
        }
        drifted.set(drifts).unwrap();
        let cell = project.host("h", host).blame("--since 1");
        format!("{} {}", Project::verdict_of(&cell), cell["blame"]["notes"])
    };
    let moved = Server::default().tool(
        described("find_book", "Looks.", json!({"title": {"type": "string"}})),
        |_| text("lent out"),
    );
    insta::assert_snapshot!(
        [
            after(None, "results.max_chars = 3", false),
            after(Some(moved), "", false),
            after(
                Some(Server::default().fixed("get_book", text(""))),
                "",
                false
            ),
            after(None, "", true),
        ]
        .join("\n")
    );
}
