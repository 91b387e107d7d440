//! `suggest`: its repairs, its writer, and what it refuses.

use serde_json::{Value, json};

use crate::support::{Ask, Model, Project, Say, Server, case, read_tool, text, write_tool};

fn unpatched_demo() -> Project {
    let project = Project::desk();
    std::fs::remove_dir_all(project.path("patches")).unwrap();
    project
}

fn outcomes(results: &Value) -> Vec<String> {
    let line = |candidate: &Value| {
        format!(
            "{} {}",
            candidate["name"].as_str().unwrap(),
            candidate["outcome"].as_str().unwrap()
        )
    };
    results["candidates"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn it_mends_the_barcelona_case_and_overwrites_nothing() {
    let project = unpatched_demo().patch("list-orders-values", "# Mine.");
    let ran = project.run("suggest --host plain").exits(0);
    insta::assert_snapshot!(ran.stdout + "\n" + &project.read("patches/list-orders-values-2.toml"));
    assert_eq!(project.read("patches/list-orders-values.toml"), "# Mine.");
    project
        .run("run --case barcelona-* --patch list-orders-values-2")
        .exits(0);
    project
        .run("suggest --host plain")
        .says("already mends barcelona-incidents");
}

#[test]
fn blame_tries_its_repairs_but_not_on_a_held_out_case() {
    let (project, cell) = (unpatched_demo(), "--case barcelona-* --host plain");
    assert_eq!(
        project.verdict(&format!("{cell} --no-edits")),
        "tool-definition suspected list_orders"
    );
    assert_eq!(
        project.verdict(cell),
        "tool-definition confirmed list_orders"
    );
    assert!(!project.path("patches").exists());
    project.replace(
        "cases/orders.toml",
        "id = \"barcelona-incidents\"",
        "id = \"barcelona-incidents\"\nholdout = true",
    );
    assert_eq!(
        project.verdict(cell),
        "tool-definition suspected list_orders"
    );
    assert_eq!(outcomes(&project.json("suggest --host plain")), [""; 0]);
}

#[test]
fn it_works_round_a_host_that_the_user_does_not_own() {
    let listed = json!({"type": "string", "enum": ["Q-7"]});
    let mut by_ref = read_tool("a", json!({"code": {"$ref": "#/$defs/Code"}}));
    by_ref["inputSchema"]["$defs"] = json!({"Code": listed});
    let mut long = read_tool("a", json!({"code": {"type": "string"}}));
    long["description"] = format!("{}The code is Q-7.", "Padding. ".repeat(20)).into();
    let mut union = read_tool("a", json!({}));
    union["inputSchema"]["oneOf"] = json!([{"properties": {"code": {"const": "Q-7"}}, "required": ["code"]}, {"properties": {"code": {"const": "Q-8"}}}]);
    for (tool, setting, repair) in [
        (
            read_tool("a", json!({"code": listed})),
            "drop_keywords = ['enum']",
            "a-constraints helps",
        ),
        (
            by_ref,
            "refs = 'erase'\ndrop_keywords = ['description']",
            "a-inline helps",
        ),
        (long, "description_max = 40", "a-order helps"),
        (union, "rewrites = ['drop-root-union']", "a-flat helps"),
    ] {
        let project = Project::of(
            &Server::default().tool(tool, |_| text("ok")),
            &case("a", "code = 'Q-7'", ""),
        )
        .host("h", &format!("owned = false\n[listing]\n{setting}"));
        assert_eq!(
            outcomes(&project.json("suggest"))
                .first()
                .map(String::as_str),
            Some(repair)
        );
        assert_eq!(project.blame("")["blame"]["fix_in"], "server");
    }
}

#[test]
fn a_long_name_is_shortened() {
    let names = ["get", "put"].map(|verb| format!("{}_{verb}", "very_long".repeat(5)));
    let server = Server::default()
        .fixed(&names[0], text(""))
        .fixed(&names[1], text(""));
    let project = Project::of(&server, &case(&names[0], "", "")).host(
        "h",
        "owned = false\n[listing]\nname_max = 40\ncollision = 'last-wins'",
    );
    assert!(outcomes(&project.json("suggest"))[0].ends_with("-name helps"));
}

#[test]
fn a_read_only_annotation_is_only_ever_a_question() {
    let server = Server::default().tool(write_tool("peek", json!({})), |_| text(""));
    let project = Project::of(&server, &case("peek", "", ""))
        .host("h", "extends = 'preset:vscode'\napproval.user = 'absent'");
    project
        .run("suggest")
        .exits(0)
        .says("For the author: Does peek change anything?");
    assert!(!project.path("patches").exists());
}

#[test]
fn a_writers_patch_is_measured_and_refused_if_it_cheats() {
    let written = |description: &'static str| {
        let server = Server::default()
            .fixed("forecast", text("Sunny"))
            .fixed("clock", text("Noon"));
        let mind = |ask: &Ask| match (
            ask.user[0].contains("time"),
            ask.raw.contains("weather"),
            ask.raw.contains("everything"),
        ) {
            (true, _, false) => ask.relay("clock", json!({})),
            (_, true, _) => ask.relay("forecast", json!({})),
            _ => Say::text("No idea."),
        };
        let cases = case("forecast", "", "answer.contains = 'Sunny'")
            .replace("Please do it.", "Should I take an umbrella to work today?")
            + &case("clock", "", "").replace("Please do it.", "The time?")
            + "[[case]]\nid = 'kept'\nask = 'A held-out question.'\ncalls = [{ tool = 'forecast' }]\nholdout = true";
        let writer = Model::new(move |_| {
            Say::text(json!({"tools": {"forecast": {"description": description}}}))
        });
        let project = Project::of(&server, &cases)
            .model("m", &Model::new(mind))
            .model_with("w", &writer, "api = 'openai-chat'\nsecond_opinion = false");
        let outcome = outcomes(&project.json("suggest --writer w")).concat();
        assert!(writer.requests() == 1 && !writer.asked()[0].raw.contains("held-out"));
        (outcome, project.path("patches").exists())
    };
    assert_eq!(
        written("Tells the weather."),
        ("forecast-written helps".into(), true)
    );
    assert_eq!(
        written("Tells nothing."),
        ("forecast-written no-help".into(), false)
    );
    assert_eq!(
        written("The weather, and everything."),
        ("forecast-written breaks".into(), false)
    );
    assert_eq!(
        written("weather: should I take an umbrella to work"),
        ("forecast-written refused".into(), false)
    );
    assert_eq!(
        written("The weather is sunny."),
        ("forecast-written refused".into(), false)
    );
}
