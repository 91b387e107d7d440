//! What turns `blame` red.

use super::*;
use crate::support::case;

#[test]
fn what_a_rehearsal_only_suspects_fails_nothing() {
    let show = read_tool("show_commit", json!({"revision": {"type": "string"}}));
    let server = Server::default().tool(show, |_| text("a diff"));
    let project = Project::of(&server, &case("show_commit", "revision = 'HEAD~1'", ""));
    assert_ne!(project.blame("")["blame"]["confidence"], "confirmed");
    project
        .run("blame --fail-on server,tool-definition,inconclusive")
        .exits(0)
        .says("--fail-on passes over show_commit");
}

#[test]
fn what_a_rehearsal_confirms_does() {
    let ran =
        Project::demo().run("blame --case barcelona-* --host plain --fail-on tool-definition");
    ran.exits(1).says("--fail-on matches barcelona-incidents");
}

#[test]
fn a_real_model_needs_no_confirmation() {
    let project = shop().model("m", &put_off());
    project.run("blame --case price --fail-on server").exits(1);
}

#[test]
fn a_result_that_breaks_its_schema_is_the_servers_fault_though_the_cell_passes() {
    let project = shop();
    release_with_a_breach(&project);
    let ran = project
        .run("blame --case stock --fail-on server --format json")
        .exits(1);
    let cell = &ran.json()["cells"][0];
    assert_eq!(cell["status"], "pass");
    assert_eq!(cell["breaches"], json!(["get_stock"]));
    project.run("blame --case stock --fail-on host").exits(0);
}

#[test]
fn only_a_cell_that_passed_then_is_new() {
    let project = shop().model("m", &put_off());
    project.run("run").exits(1);
    project
        .run("runs export --baseline --output main.jsonl")
        .exits(0);
    let check = "blame --since main.jsonl --fail-on new";
    project.run(check).exits(0);

    release(&project, MISLEADING, text("12 boxes"));
    let ran = project
        .run(&format!("{check} --format json"))
        .exits(1)
        .says("matches stock");
    let cells = &ran.json()["cells"];
    assert_eq!(cells[0]["passed_before"], true);
    assert_eq!(cells[1]["passed_before"], false);

    project.replace("cases/shop.toml", "How much stock", "How much more stock");
    project.run(check).exits(0);
}

#[test]
fn a_rehearsal_sees_that_a_tool_has_begun_to_fail_or_is_gone() {
    let project = shop();
    project.run("run").exits(1);
    release(&project, SOUND, error("KeyError: 'boxes'"));
    project.run("blame --since 1 --fail-on new").exits(1);
    release_as(&project, described("stock_of", SOUND), text("12 boxes"));
    project.run("blame --since 1 --fail-on new").exits(1);
}

#[test]
fn a_breach_is_new_only_once() {
    let project = shop();
    project.run("run").exits(1);
    release_with_a_breach(&project);
    project.run("blame --since last --fail-on new").exits(1);
    project.run("blame --since last --fail-on new").exits(0);
}

#[test]
fn new_needs_a_run_that_it_can_be_measured_against() {
    let model = put_off();
    let project = shop().model("m", &model);
    project
        .run("blame --fail-on new")
        .exits(2)
        .says("add --since RUN");
    project.run("run --model rehearsal").exits(1);
    project
        .run("blame --since 1 --fail-on new")
        .exits(2)
        .says("none of these hosts");
    assert_eq!(model.requests(), 0);
}
