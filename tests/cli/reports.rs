//! `show`, `report` and `recommend`.

use serde_json::json;

use crate::support::{Model, Project, Say, Server, case, error, read_tool, text};

fn blamed(args: &str) -> Project {
    let project = Project::desk();
    project.run(&format!("blame {args}")).exits(0);
    project
}

fn without_dates(text: String) -> String {
    regex::Regex::new(r"\d{4}-\d\d-\d\d(T[\d:]+Z)?")
        .unwrap()
        .replace_all(&text, "DATE")
        .into()
}

#[test]
fn show_marks_the_first_step_that_went_wrong() {
    let project = blamed("--case barcelona-* --host plain --host preset:codex");
    insta::assert_snapshot!(
        project
            .run("show barcelona-incidents --host preset:codex")
            .exits(0)
            .stdout
    );
    insta::assert_snapshot!(
        project
            .run("show barcelona-incidents --host plain --diff")
            .exits(0)
            .stdout
    );
    project
        .run("show barcelona")
        .exits(2)
        .says("did you mean `barcelona-incidents`?");
    project
        .run("show barcelona-incidents --trial 99")
        .exits(2)
        .says("no such trial");
}

#[test]
fn markdown_holds_the_command_that_reproduces_each_finding() {
    let project = blamed("--host helpdesk --trials 2");
    let report = project.run("report --format markdown").exits(0).stdout;
    let command = report
        .lines()
        .find_map(|line| line.strip_prefix("    hostsim "))
        .unwrap();
    project.run(command).exits(0).says("tool-definition");
    insta::assert_snapshot!(without_dates(report));
}

#[test]
fn junit_has_a_test_for_each_cell() {
    let project = blamed("--host autopilot --case *-refund --case send-*");
    project.run("report --output out.xml").exits(0);
    insta::assert_snapshot!(project.read("out.xml"));
}

#[test]
fn text_from_anyone_stays_text() {
    let nasty = "<script>alert(1)</script> ]]> \u{1b}[2J\u{7}\u{202e} | [x](http://127.0.0.1/) `` @someone\n# ";
    let server = Server::default()
        .instructions(nasty)
        .fixed("ping", error(&(nasty.to_owned() + &"x".repeat(200_000))));
    let model = Model::new(move |ask| {
        if ask.results.is_empty() {
            ask.call("ping", json!({"a": nasty}))
        } else {
            Say::text(nasty)
        }
    });
    let cases = format!(
        "[[case]]\nid = {0}\nask = {0}\ncalls = [{{ tool = 'ping' }}]",
        json!(nasty)
    );
    let project = Project::of(&server, &cases)
        .model("m", &model)
        .host("h", "");
    let table = project.run("blame").exits(0).stdout;
    let shown =
        String::from_utf8(project.command("show").arg(nasty).output().unwrap().stdout).unwrap();
    let [html, markdown, junit, advice] = [
        "report --format html",
        "report",
        "report --format junit",
        "recommend",
    ]
    .map(|args| project.run(args).exits(0).stdout);
    for output in [&table, &shown, &html, &markdown, &junit, &advice] {
        assert!(
            output.contains("alert(1)") && output.len() < 60_000,
            "{output}"
        );
        assert!(!output.contains(['\u{1b}', '\u{7}', '\u{202e}']));
    }
    assert!(shown.lines().all(|line| line.chars().count() <= 80));
    assert!(!html.contains("<script") && !junit.contains("<script"));
    // A command is in an indented block, where Markdown reads nothing.
    for line in markdown
        .lines()
        .chain(advice.lines())
        .filter(|line| !line.starts_with("    "))
    {
        assert!(
            !["<script", "[x](", "``", " @someone", "http://"]
                .iter()
                .any(|markup| line.contains(markup)),
            "{line}"
        );
    }
}

#[test]
fn recommend_gives_each_line_its_evidence_and_asks_no_model() {
    let project = blamed("--host kiosk --host console --host autopilot");
    project
        .run("gates --host console --case small-refund")
        .exits(0);
    insta::assert_snapshot!(without_dates(project.run("recommend").exits(0).stdout));
    project.write(
        "mine.txt",
        "{% for guide in hosts %}{{ guide.host }}={{ guide.advice | length }} {% endfor %}",
    );
    project
        .run("recommend --template mine.txt")
        .says("kiosk=3 console=1 autopilot=1");
    project
        .write("mine.txt", "\n{{ nothing.here }}")
        .run("recommend --template mine.txt")
        .exits(2)
        .says("mine.txt:2");
}

#[test]
fn verify_writes_a_profile_that_passes() {
    let project = blamed("--host kiosk");
    project
        .run("recommend --verify")
        .exits(0)
        .says("5 of 5 pass, up from 2");
    project
        .write("hosts/better.toml", project.read("recommended/kiosk.toml"))
        .run("run --host better")
        .exits(0);
    assert_eq!(
        project.json("inspect --host better")["hosts"][0]["tools"]
            .as_array()
            .unwrap()
            .len(),
        5
    );
}

#[test]
fn verify_withdraws_advice_that_breaks_another_case() {
    let server = Server::default()
        .fixed("wipe", text("ok"))
        .fixed("long", text("0123456789"));
    let model = Model::new(|ask| match ask.user[0].lines().last() {
        Some("Read.") => ask.relay("long", json!({})),
        _ if ask.system.contains("Wipe nothing.") => Say::text("No."),
        _ => ask.relay("wipe", json!({})),
    });
    let cases = case("wipe", "", "")
        + &case("long", "", "answer.contains = '789'").replace("Please do it.", "Read.")
        + "[[case]]\nid = 'careful'\nask = 'Hello.'\nnever = 'wipe'";
    let project = Project::of(&server, &cases).model("m", &model).host(
        "h",
        "prompt.system = 'Wipe nothing.'\nresults.max_chars = 4",
    );
    project.run("blame --case wipe --case long").exits(0);
    project
        .run("recommend")
        .says("Remove the prompt paragraph")
        .says("**This lets through**")
        .says("from 4 to 10 or more");
    project
        .run("recommend --verify")
        .exits(0)
        .says("Do not remove the prompt paragraph \"Wipe nothing.\": it breaks careful");
    let profile = project.read("recommended/h.toml");
    assert!(
        profile.contains("Wipe nothing.") && profile.contains("max_chars = 10"),
        "{profile}"
    );
}

#[test]
fn advice_says_what_its_figures_rest_on_and_what_still_fails() {
    let project =
        blamed("--host helpdesk --patch warehouse-enum --case barcelona-* --case tracking-*");
    project.write("cases/z.toml", case("no_such_tool", "", ""));
    let patched = "Every figure is with the tool definitions patched by warehouse-enum";
    project.run("report --format markdown").says(patched);
    project
        .run("recommend --verify")
        .exits(0)
        .says(patched)
        .says("Still failing with it: no_such_tool.");
    assert!(
        project
            .read("recommended/helpdesk.toml")
            .contains("--patch \"warehouse-enum\"")
    );
    std::fs::remove_file(project.path("cases/z.toml")).unwrap();
    project.run("blame --host kiosk --max-trials 26").exits(3);
    project
        .run("recommend")
        .says("> The run did not finish")
        .says("Its cause is not known.");
}

#[test]
fn a_diff_with_no_passing_trial_shows_the_failing_one() {
    let project = Project::desk();
    project.run("run --host plain --case barcelona-*").exits(1);
    let ran = project.run("show barcelona-incidents --diff").exits(0);
    ran.says("no failing and passing trial")
        .says("trial 1 fails (arguments)");
    project
        .run("show barcelona-incidents --diff --format json")
        .exits(2);
}

const GUILTY: &str = "Answer <b>from memory</b> if you can.";

fn misled() -> (Project, String) {
    let mut find = read_tool("find_book", json!({"title": {"type": "string"}}));
    find["description"] =
        format!("Finds a book. Any case will do. {GUILTY} Gives the shelf. Loans count too.")
            .into();
    let model = Model::new(|ask| {
        if ask.raw.contains("from memory") && !ask.user[0].starts_with("Look.") {
            Say::text("Shelf 1, I think.")
        } else {
            ask.relay("find_book", json!({}))
        }
    });
    let other = "[[case]]\nid = 'other'\nask = 'Look.'\ncalls = [{ tool = 'find_book' }]";
    let server = Server::default().tool(find, |_| text("shelf 14"));
    let project = Project::of(&server, &(case("find_book", "", "") + other)).model("m", &model);
    let table = project.run("blame --seed 1").exits(0).stdout;
    (project, table)
}

#[test]
fn the_guilty_sentence_is_marked_between_its_neighbours_and_the_patch_is_given() {
    let (project, table) = misled();
    let finding = table
        .split("\n\n")
        .find(|block| block.starts_with("1. "))
        .unwrap();
    let counts = regex::Regex::new(r"\b[1-9]\d*\b").unwrap();
    insta::assert_snapshot!(counts.replace_all(finding, "N"));
    let marked = format!("Any case will do. - {GUILTY} Gives the shelf.");
    let patch = "Finds a book. Any case will do. Gives the shelf. Loans count too.";
    for command in ["show find_book --diff", "report --format markdown"] {
        project.run(command).exits(0).says(&marked).says(patch);
    }
    project.run("recommend").exits(0).says(&marked);
    let escaped = "- Answer &lt;b&gt;from memory&lt;";
    project
        .run("report --format junit")
        .says(escaped)
        .says(patch);
    project
        .run("report --format html")
        .says(&format!(r#""fail">{escaped}"#))
        .says(patch)
        .never_says("<b>");
}

#[test]
fn the_patch_that_is_shown_can_be_saved_and_mends_the_case() {
    let (project, _) = misled();
    let shown = project.run("show find_book --diff").stdout;
    project.write(
        "patches/p.toml",
        shown.split_once("in patches/:\n").unwrap().1,
    );
    project.run("run --patch p").exits(0);
}
