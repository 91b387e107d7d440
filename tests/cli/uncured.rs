//! A wrong argument that nothing cures, on a server that takes anything: is it the model's fault,
//! or the case's?

use serde_json::{Value, json};

use crate::support::{Ask, Model, Project, Say, Server, read_tool, text};

/// The case `ask`s for the `expected` arguments of `book`. The tool `cancel` is there to be mistaken.
fn project(
    parameters: Value,
    ask: &str,
    expected: &str,
    mind: impl Fn(&Ask) -> Say + Send + Sync + 'static,
) -> Project {
    let mut cancel = read_tool("cancel", json!({"ticket": {"type": "string"}}));
    cancel["description"] = "Gives back the money for a ticket that went unused.".into();
    cancel["inputSchema"]["required"] = json!(["ticket"]);
    let mut book = read_tool("book", parameters);
    book["description"] = "Reserves a place on a train or a bus.".into();
    let server = Server::default()
        .tool(book, |_| text("Done."))
        .tool(cancel, |_| text("Done."));
    let case = format!(
        "[[case]]\nid = 'c'\nask = {ask:?}\ncalls = [{{ tool = 'book', args = {{ {expected} }} }}]"
    );
    Project::of(&server, &case).model("m", &Model::new(mind))
}

/// It does as a hint says, so that failing when told is never the evidence.
fn sending(parameters: Value, ask: &str, expected: &str, sent: Value) -> Project {
    project(parameters, ask, expected, move |ask| {
        ask.relay("book", told(ask).unwrap_or_else(|| sent.clone()))
    })
}

pub fn told(ask: &Ask) -> Option<Value> {
    let (_, rest) = ask.user[0].split_once("these arguments: ")?;
    serde_json::from_str(rest.lines().next()?).ok()
}

fn text_of(name: &str, description: &str) -> Value {
    json!({name: {"type": "string", "description": description}})
}

/// The verdict, its notes and its fixes.
pub fn finding(project: &Project) -> String {
    let cell = project.blame("");
    let blame = &cell["blame"];
    let notes = blame["notes"].as_array().unwrap().iter();
    let fixes = blame["fixes"].as_array().unwrap().iter();
    let lines = notes.chain(fixes.map(|fix| &fix["change"]));
    assert_ne!(blame["confidence"], "confirmed");
    lines.fold(Project::verdict_of(&cell), |all, line| {
        format!("{all}\n  {}", line.as_str().unwrap())
    })
}

/// The same, where the only parameter is the text `to`.
fn finding_for_to(description: &str, ask: &str, expected: &str, sent: &str) -> String {
    let to = text_of("to", description);
    finding(&sending(to, ask, expected, json!({"to": sent})))
}

#[test]
fn a_default_that_is_sent_or_left_out_is_the_same_call() {
    let seats = json!({"seats": {"type": "integer", "default": 1}});
    let left_out = sending(seats.clone(), "Book 1 seat.", "seats = 1", json!({}));
    insta::assert_snapshot!(finding(&left_out));
    let dropped = sending(seats, "Book 2 seats.", "seats = 2", json!({}));
    assert!(finding(&dropped).contains("it dropped the seats that the user gave"));
}

#[test]
fn a_default_is_no_excuse_where_the_server_does_not_keep_to_it() {
    let tool = read_tool("book", json!({"seats": {"type": "integer", "default": 1}}));
    let server = Server::default().tool(tool, |call| text(format!("{} held", call.args["seats"])));
    let project = Project::of(&server, &crate::support::case("book", "seats = 1", ""))
        .model("m", &Model::relaying("book", json!({})));
    assert_ne!(Project::verdict_of(&project.blame("")), "neither case");
}

#[test]
fn a_form_is_held_against_whoever_breaks_it() {
    let going = |description: &str, ask: &str, expected: &str, sent: &str| {
        let expected = format!("to = '{expected}'");
        let found = finding_for_to(description, ask, &expected, sent);
        format!("{description} The case has {expected}, and the model '{sent}':\n{found}")
    };
    let demanded = "In the format 'Town, Country'.";
    insta::assert_snapshot!(
        [
            going(demanded, "To Oslo.", "Oslo, Norway", "Oslo"),
            going(demanded, "To Oslo.", "Oslo", "Oslo, Norway"),
            going(demanded, "To St Paul, US.", "Saint Paul, US", "St Paul, US"),
            going(
                demanded,
                "To Pier 4 in Oslo, Norway.",
                "Oslo, Norway",
                "Pier 4, Oslo, Norway"
            ),
            going(
                "Such as 'Cork, Ireland'.",
                "To Oslo.",
                "Oslo, Norway",
                "Oslo"
            ),
        ]
        .join("\n\n")
    );
}

#[test]
fn a_form_that_the_model_keeps_only_when_told_is_not_held_against_the_case() {
    let to = text_of("to", "In the format 'Town, Country'.");
    let project = project(to, "To Oslo.", "to = 'Oslo'", |ask| {
        let is_told = ask.tool("book").unwrap().to_string().contains("format");
        ask.relay(
            "book",
            json!({"to": if is_told { "Oslo, Norway" } else { "Bergen" }}),
        )
    });
    assert!(finding(&project).starts_with("inconclusive"));
}

#[test]
fn a_form_that_is_only_shown_is_first_demanded_of_the_model() {
    let to = text_of("to", "Such as 'Cork, Ireland'.");
    let project = project(to, "To Oslo.", "to = 'Oslo, Norway'", |ask| {
        let is_demanded = ask.tool("book").unwrap().to_string().contains("must");
        ask.relay(
            "book",
            json!({"to": if is_demanded { "Oslo, Norway" } else { "Oslo" }}),
        )
    });
    assert!(finding(&project).starts_with("tool-definition suspected book"));
}

#[test]
fn a_day_is_the_models_to_work_out_only_if_it_knows_the_year() {
    let day = || text_of("day", "In the format YYYY-MM-DD.");
    let asking = |ask| {
        sending(
            day(),
            ask,
            "day = '2031-05-06'",
            json!({"day": "2024-05-05"}),
        )
    };
    let dated = asking("Go tomorrow.").host("h", "prompt.system = 'Today is 2031-05-05.'");
    insta::assert_snapshot!(
        [
            asking("Go on May 6th, 2031."),
            asking("Go tomorrow."),
            asking("Go tomorrow. Today is 2031-05-05."),
            sending(
                day(),
                "Go tomorrow. Today is 2031-05-05.",
                "day = '2031-05-06'",
                json!({"day": "2031-05-05"})
            ),
            dated,
        ]
        .map(|project| finding(&project))
        .join("\n\n")
    );
}

#[test]
fn a_case_that_no_model_could_pass_comes_before_the_models_own_slip() {
    let parameters = json!({"to": {"type": "string"}, "name": {"type": "string"}});
    let project = sending(
        parameters,
        "To Oslo.",
        "to = 'Oslo', name = 'Kim'",
        json!({"name": "me"}),
    );
    insta::assert_snapshot!(finding(&project));
}

#[test]
fn a_value_that_the_users_words_may_come_to_is_not_held_against_the_case() {
    let found = finding(&sending(
        text_of("to", ""),
        "To Wien.",
        "to = 'Vienna'",
        json!({"to": "Wien"}),
    ));
    assert!(
        found.starts_with("inconclusive") && found.contains("for to stands nowhere"),
        "{found}"
    );
}

#[test]
fn a_wrong_tool_is_the_models_fault_only_if_the_question_speaks_against_it() {
    let cancelling = |ask: &str, expected: &str, ticket: &'static str| {
        finding(&project(
            text_of("to", ""),
            ask,
            expected,
            move |ask| match told(ask) {
                Some(args) => ask.relay("book", args),
                None if ask.user[0].contains("Use the tool") => ask.relay("book", json!({})),
                None if ask.tool("cancel").is_none() => Say::text("No."),
                None => ask.relay("cancel", json!({"ticket": ticket})),
            },
        ))
    };
    assert!(
        cancelling("To Oslo.", "to = 'Oslo'", "x").contains("it chose cancel, and dropped the to")
    );
    assert!(
        cancelling("Anywhere.", "", "x").contains("it chose cancel, and had to make up its ticket")
    );
    assert!(cancelling("To Oslo.", "to = 'Oslo'", "Oslo").starts_with("inconclusive"));
}

#[test]
fn a_model_that_is_told_the_tool_and_keeps_to_its_own_is_at_fault_only_if_that_is_wrong() {
    let keeping_to = |ticket: &'static str| {
        finding(&project(
            text_of("to", ""),
            "To Oslo.",
            "to = 'Oslo'",
            move |ask| match told(ask) {
                Some(args) => ask.relay("book", args),
                None if ask.tool("cancel").is_none() => Say::text("No."),
                None => ask.relay("cancel", json!({"ticket": ticket})),
            },
        ))
    };
    assert!(keeping_to("x").contains("even when it is told which tool to call"));
    assert!(keeping_to("Oslo").starts_with("inconclusive"));
}

#[test]
fn a_hint_that_goes_against_the_users_words_is_no_test_of_the_model() {
    let insisting_on = |to: &'static str| {
        finding(&project(
            text_of("to", "A town, such as Vienna or Rome."),
            "To Wien.",
            "to = 'Vienna'",
            move |ask| ask.relay("book", json!({"to": to})),
        ))
    };
    assert!(insisting_on("Wien").starts_with("inconclusive"));
    assert!(insisting_on("Graz").contains("it fails even when it is told the right call"));
}

#[test]
fn other_words_of_the_users_are_no_slip_unless_they_belong_elsewhere() {
    let noting = |note: &str| {
        finding(&sending(
            json!({"to": {"type": "string"}, "note": {"type": "string"}}),
            "To Bergen, for a wedding. Seat me by the window.",
            "to = 'Bergen', note = 'by the window'",
            json!({"to": "Bergen", "note": note}),
        ))
    };
    assert!(noting("wedding").starts_with("inconclusive"));
    assert!(noting("Bergen").contains("it altered the note that the user gave"));
}

#[test]
fn a_day_may_be_given_without_its_zeros() {
    let day = text_of("day", "In the format YYYY-MM-DD.");
    let project = sending(day, "Go on 2031.5.6.", "day = '2031-05-06'", json!({}));
    assert!(finding(&project).contains("it dropped the day that the user gave"));
}

#[test]
fn a_time_may_be_given_by_the_twelve_hour_clock() {
    let leaving = |ask, sent| finding_for_to("A time.", ask, "to = '17:00'", sent);
    assert!(leaving("Go at 5 PM.", "05:00").contains("it altered the to that the user gave"));
    assert!(leaving("Go at 5:00pm.", "17:30").contains("it altered the to that the user gave"));
    for same_time in ["17:00:00", "5:00 PM"] {
        assert!(!leaving("Go at 5pm.", same_time).contains("altered"));
    }
    assert!(!leaving("Go at 5:30pm.", "17:30").contains("altered"));
}

#[test]
fn a_command_is_no_rewording() {
    let expected = "to = 'stop /name clock'";
    let found = finding_for_to("A command.", "Stop the clock.", expected, "stop /id clock");
    assert!(found.starts_with("inconclusive"), "{found}");
}

#[test]
fn an_abbreviation_beside_a_form_is_no_example_of_it() {
    let description = "In the format 'Town, Country', where Norway is 'NO'.";
    let found = finding_for_to(description, "To Oslo.", "to = 'Oslo, NO'", "Oslo");
    assert!(found.contains("it ignored the format"), "{found}");
}

#[test]
fn a_code_of_a_public_standard_need_not_be_listed() {
    let asking = |description| finding_for_to(description, "To Britain.", "to = 'GB'", "UK");
    assert!(asking("The country.").starts_with("tool-definition"));
    assert!(!asking("The country's ISO 3166 code.").starts_with("tool-definition"));
}

#[test]
fn a_number_may_be_given_as_a_word() {
    let seats = json!({"seats": {"type": "integer"}});
    let project = sending(seats, "Book four seats.", "seats = 4", json!({}));
    assert!(finding(&project).contains("it dropped the seats that the user gave"));
}

#[test]
fn a_case_may_not_forbid_what_the_user_asked_for() {
    let sending_note = |note: &str| {
        let parameters =
            json!({"to": {"type": "string"}, "note": {"type": "string", "default": ""}});
        let ask = "To Bergen, with a window seat.";
        finding(&sending(
            parameters,
            ask,
            "to = 'Bergen', note = ''",
            json!({"to": "Bergen", "note": note}),
        ))
    };
    assert!(sending_note("window seat").contains("is in the user's own words"));
    assert!(sending_note("vegan meal").starts_with("host"));
    assert!(!sending_note("Bergen").starts_with("neither case"));
}

#[test]
fn a_day_in_a_guessed_year_or_a_broken_form_is_told_apart() {
    let asking = |ask, sent| {
        finding_for_to(
            "In the format YYYY-MM-DD, as in 2031-01-31.",
            ask,
            "to = '2031-05-06'",
            sent,
        )
    };
    assert!(asking("Go tomorrow.", "2031-05-09").starts_with("neither case"));
    let next_year = asking("It is 2030. Go on May 6th next year.", "2030-05-06");
    assert!(!next_year.starts_with("neither case"), "{next_year}");
    assert!(asking("Go on 2031.5.6.", "2031-5-6").contains("it ignored the format"));
}

#[test]
fn the_users_words_in_an_unstated_syntax_are_not_held_against_the_case() {
    let found = finding_for_to(
        "A filter.",
        "Anything named alpha.",
        "to = 'name=alpha'",
        "*",
    );
    assert!(found.starts_with("inconclusive"), "{found}");
}

#[test]
fn another_form_that_the_description_allows_is_not_called_broken() {
    let forms = "In the format 'hh:mm' or 'YYYY-MM-DD hh:mm'.";
    let found = finding_for_to(
        forms,
        "At seven on 2031.5.6.",
        "to = '2031-05-06 07:00'",
        "07:00",
    );
    assert!(!found.contains("ignored the format"), "{found}");
}

#[test]
fn a_value_that_the_next_call_takes_was_not_dropped() {
    let project = project(
        text_of("to", ""),
        "To Oslo.",
        "to = 'Oslo'",
        |ask| match told(ask) {
            Some(args) => ask.relay("book", args),
            None if ask.user[0].contains("Use the tool") => ask.relay("book", json!({})),
            None if ask.results.len() > 1 || ask.tool("cancel").is_none() => Say::text("No."),
            None => Say::call(
                "cancel",
                json!({"ticket": (["To", "Oslo"][ask.results.len()])}),
            ),
        },
    );
    let found = finding(&project);
    assert!(found.starts_with("inconclusive"), "{found}");
}
