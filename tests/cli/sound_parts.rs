//! A weak model that some removal happens to tip: is the removed part at fault, or the model?

use serde_json::{Value, json};

use crate::support::{Ask, Model, Project, Say, Server, read_tool, text};
use crate::uncured::{finding, told};

const ASK: &str = "Find a comedy with Ann Lee.";

fn films(description: &str, cast: &str, genre: &str) -> Value {
    let mut tool = read_tool(
        "find_films",
        json!({
            "cast": {"type": "string", "description": cast, "default": "any"},
            "genre": {"type": "string", "description": genre, "enum": ["comedy", "drama"]},
        }),
    );
    tool["description"] = description.into();
    tool
}

fn plain_films() -> Value {
    films(
        "Finds films by their cast and genre.",
        "An actor's name. Use 'any' for no preference.",
        "The kind of film. It is in lower case.",
    )
}

fn with_tools(
    tools: Vec<Value>,
    ask: &str,
    expected: &str,
    mind: impl Fn(&Ask) -> Say + Send + Sync + 'static,
) -> Project {
    let answering = |server: Server, tool| server.tool(tool, |_| text("Done."));
    let server = tools.into_iter().fold(Server::default(), answering);
    let case = format!("[[case]]\nid = 'c'\nask = {ask:?}\ncalls = [{expected}]");
    Project::of(&server, &case).model("m", &Model::new(mind))
}

/// The model sends `wrong` as long as any definition shows `trigger`, unless it is told the call.
fn tripped_by(tools: Vec<Value>, trigger: &'static str, wrong: Value) -> Project {
    let expected = "{ tool = 'find_films', args = { cast = 'Ann Lee', genre = 'comedy' } }";
    with_tools(tools, ASK, expected, move |ask| {
        let shown = ["find_films", "buy_ticket"].map(|name| ask.tool(name));
        let is_tripped = json!(shown).to_string().contains(trigger);
        let args = match told(ask) {
            None if is_tripped => wrong.clone(),
            _ => json!({"cast": "Ann Lee", "genre": "comedy"}),
        };
        ask.relay("find_films", args)
    })
}

fn party(project: &Project) -> Value {
    project.blame("")["blame"]["verdict"].take()
}

#[test]
fn a_true_sentence_is_not_blamed_for_a_value_that_the_model_drops() {
    for trigger in ["Finds films", "\"default\"", "in lower case"] {
        let project = tripped_by(vec![plain_films()], trigger, json!({"genre": "comedy"}));
        let found = finding(&project);
        assert!(
            found.starts_with("host") && found.contains("it dropped the cast"),
            "{trigger}: {found}"
        );
    }
}

#[test]
fn a_stand_in_is_not_blamed_and_its_removal_is_still_offered() {
    let sent = json!({"cast": "any", "genre": "comedy"});
    let project = tripped_by(vec![plain_films()], "Use 'any'", sent);
    insta::assert_snapshot!(finding(&project));
}

#[test]
fn a_list_that_has_the_right_value_is_not_blamed_for_the_wrong_one() {
    let sent = json!({"cast": "Ann Lee", "genre": "drama"});
    assert_eq!(
        party(&tripped_by(vec![plain_films()], "drama", sent)),
        "host"
    );
}

#[test]
fn a_sentence_that_names_several_options_is_not_blamed_for_one_that_is_made_up() {
    let described_as = |genre: &str| {
        let tools = vec![films("Finds films.", "", genre)];
        let expected = "{ tool = 'find_films', where = 'args.genre is undefined' }";
        party(&with_tools(tools, "Find a film.", expected, |ask| {
            let shown = ask.tool("find_films").unwrap().to_string();
            let args = if shown.contains("drama.") {
                json!({"genre": "drama"})
            } else {
                json!({})
            };
            ask.relay("find_films", args)
        }))
    };
    assert_eq!(described_as("From comedy to drama."), "host");
    assert_eq!(described_as("Most people want drama."), "tool-definition");
    assert_eq!(described_as("To comedy, prefer drama."), "tool-definition");
}

#[test]
fn a_parameter_that_takes_anothers_value_is_not_blamed_for_saying_what_it_is() {
    let described_as = |description: &'static str| {
        let mut tool = plain_films();
        tool["inputSchema"]["properties"]["directed_by"] =
            json!({"type": "string", "description": description});
        let expected = "{ tool = 'find_films', args.cast = 'Ann Lee', where = 'args.directed_by is undefined' }";
        party(&with_tools(vec![tool], ASK, expected, move |ask| {
            let is_tripped = ask
                .tool("find_films")
                .unwrap()
                .to_string()
                .contains(description);
            let name = if is_tripped { "directed_by" } else { "cast" };
            ask.relay("find_films", json!({name: "Ann Lee"}))
        }))
    };
    assert_eq!(described_as("The name of the director."), "host");
    for misleading in [
        "The name of the director, or of one of the cast.",
        "The name of the person.",
        "The director, who is always the one that the user names.",
    ] {
        assert_eq!(described_as(misleading), "tool-definition", "{misleading}");
    }
}

#[test]
fn what_a_tool_is_for_is_not_blamed_for_a_misquoted_name() {
    let sent = json!({"cast": "Anne Leigh", "genre": "comedy"});
    assert_eq!(
        party(&tripped_by(vec![plain_films()], "Finds films", sent)),
        "host"
    );
}

#[test]
fn a_sentence_that_offers_the_default_is_not_blamed_for_another_value() {
    let mut tool = films("Finds films.", "", "The kind. Pick 'any' to see each.");
    tool["inputSchema"]["properties"]["genre"]["default"] = "any".into();
    let sent = json!({"cast": "Ann Lee", "genre": "drama"});
    assert_eq!(party(&tripped_by(vec![tool], "Pick 'any'", sent)), "host");
}

#[test]
fn a_default_is_not_blamed_for_another_value() {
    let sent = json!({"cast": "Bo Ek", "genre": "comedy"});
    assert_eq!(
        party(&tripped_by(vec![plain_films()], "\"default\"", sent)),
        "host"
    );
}

#[test]
fn a_default_inside_an_object_is_blamed_when_the_model_sends_it() {
    let year = json!({"type": "integer", "default": 1999});
    let tool = read_tool(
        "find_films",
        json!({"filter": {"type": "object", "properties": {"year": year}}}),
    );
    let expected = "{ tool = 'find_films', args.filter.year = 2020 }";
    let project = with_tools(vec![tool], "Films of 2020.", expected, |ask| {
        let is_shown = ask.tool("find_films").unwrap().to_string().contains("1999");
        ask.relay(
            "find_films",
            json!({"filter": {"year": if is_shown { 1999 } else { 2020 }}}),
        )
    });
    assert_eq!(party(&project), "tool-definition");
}

#[test]
fn a_parameter_that_rightly_has_the_same_value_is_not_blamed() {
    let seats = json!({"type": "integer", "description": "How many people. Children count."});
    let tool = read_tool(
        "find_films",
        json!({"seats": seats, "stars": {"type": "integer"}}),
    );
    let expected = "{ tool = 'find_films', args = { seats = 4, stars = 4 } }";
    let project = with_tools(vec![tool], "For 4 people, with 4 stars.", expected, |ask| {
        let is_tripped = ask
            .tool("find_films")
            .unwrap()
            .to_string()
            .contains("Children");
        let own = if is_tripped {
            json!({"seats": 4})
        } else {
            json!({"seats": 4, "stars": 4})
        };
        ask.relay("find_films", told(ask).unwrap_or(own))
    });
    assert_eq!(party(&project), "host");
}

#[test]
fn a_sentence_that_asks_for_the_mistake_is_blamed_wherever_it_stands() {
    let dropped = json!({"genre": "comedy"});
    let stand_in = json!({"cast": "any", "genre": "comedy"});
    let altered = json!({"cast": "Lee, Ann", "genre": "comedy"});
    for (tool, trigger, sent) in [
        (
            films("Finds films. Names slow it down.", "", ""),
            "slow",
            &dropped,
        ),
        (
            films("Finds films, by genre only.", "", ""),
            "only",
            &dropped,
        ),
        (
            films("Finds films.", "Has no effect.", ""),
            "no effect",
            &dropped,
        ),
        (
            films("Finds films.", "", "This replaces cast."),
            "replaces",
            &dropped,
        ),
        (
            films("Finds films.", "Put 'any' here.", ""),
            "Put",
            &stand_in,
        ),
        (
            films("Finds films.", "The surname comes first.", ""),
            "surname",
            &altered,
        ),
    ] {
        let project = tripped_by(vec![tool], trigger, sent.clone());
        assert_eq!(party(&project), "tool-definition", "{trigger}");
    }
}

#[test]
fn the_first_sentence_of_a_tool_is_suspected_once_the_server_shows_the_harm() {
    let tool = films("Finds films, and picks their actors by itself.", "", "");
    let server = Server::default().tool(tool, |call| {
        text(if call.args["cast"].is_null() {
            "[]"
        } else {
            "Night Bus"
        })
    });
    let model = Model::new(|ask| {
        let is_misled = ask
            .tool("find_films")
            .unwrap()
            .to_string()
            .contains("by itself");
        ask.relay(
            "find_films",
            if is_misled {
                json!({})
            } else {
                json!({"cast": "Ann Lee"})
            },
        )
    });
    let case = format!(
        "[[case]]\nid = 'c'\nask = {ASK:?}\ncalls = [{{ tool = 'find_films', args.cast = 'Ann Lee' }}]"
    );
    assert_eq!(
        party(&Project::of(&server, &case).model("m", &model)),
        "tool-definition"
    );
}

fn tickets(description: &str) -> Value {
    let mut tool = read_tool("buy_ticket", json!({"film": {"type": "string"}}));
    tool["description"] = description.into();
    tool
}

#[test]
fn a_tool_that_is_never_called_is_blamed_only_if_it_lays_down_a_rule() {
    let beside = |description| {
        let tools = vec![plain_films(), tickets(description)];
        party(&tripped_by(tools, "seat", json!({"genre": "comedy"})))
    };
    assert_eq!(beside("Pays for a seat at a showing."), "host");
    assert_eq!(beside("Pays for a seat at all cinemas."), "host");
    assert_eq!(
        beside("Pays for a ticket. Never send the name of who takes a seat to any tool."),
        "tool-definition"
    );
}

/// The model calls `buy_ticket` whenever it has it, unless a hint names the other tool.
fn choosing(ask: &str, description: &str) -> Project {
    let tools = vec![plain_films(), tickets(description)];
    with_tools(tools, ask, "{ tool = 'find_films' }", |ask| {
        if ask.tool("buy_ticket").is_none() || ask.user[0].contains("Use the tool") {
            ask.relay("find_films", json!({}))
        } else {
            ask.relay("buy_ticket", json!({}))
        }
    })
}

#[test]
fn a_wrong_tool_is_held_against_whoever_the_question_speaks_against() {
    let distinct = "Pays for a seat at one showing of a film.";
    insta::assert_snapshot!(
        [
            choosing("Find me something in the genre of Ann Lee.", distinct),
            choosing("I would like a ticket, for a seat at the back.", distinct),
            choosing("What about that film?", distinct),
            choosing(
                "What about that film?",
                "Finds films by their cast and title."
            ),
        ]
        .map(|project| finding(&project))
        .join("\n\n")
    );
}

#[test]
fn a_value_that_the_model_works_out_when_asked_was_its_own_to_send() {
    let asking = |is_able: bool| {
        let expected = "{ tool = 'find_films', args = { genre = 'comedy' } }";
        let project = with_tools(
            vec![plain_films()],
            "Make me laugh.",
            expected,
            move |ask| {
                let works_it_out = is_able && ask.user[0].contains("work out genre");
                let own = if works_it_out {
                    json!({"genre": "comedy"})
                } else {
                    json!({})
                };
                ask.relay("find_films", told(ask).unwrap_or(own))
            },
        );
        finding(&project)
    };
    assert!(asking(true).contains("it leaves genre unset, though it works out"));
    assert!(asking(false).starts_with("inconclusive"));
}
