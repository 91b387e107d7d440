//! `hostsim ci`, on GitHub and elsewhere.

use super::*;
use crate::support::Ran;

/// Runs a job as GitHub would, with one stream. The summary goes to `summary.md`.
fn on_github(project: &Project, args: &str) -> Ran {
    let log = std::fs::File::create(project.path("log")).unwrap();
    project.write("summary.md", "");
    let mut command = project.command(args);
    command
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", project.path("summary.md"));
    let status = command
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .status()
        .unwrap();
    Ran {
        code: status.code().unwrap(),
        stdout: project.read("log"),
        stderr: String::new(),
    }
}

/// The names of the commands that GitHub's runner would obey in a log.
fn obeyed(log: &str) -> Vec<&str> {
    let mut commands = Vec::new();
    let mut paused_until = None;
    for line in log.split(['\n', '\r']) {
        let usual = line
            .trim_start()
            .strip_prefix("::")
            .and_then(|rest| rest.split_once("::"));
        let older = line
            .split_once("##[")
            .and_then(|(_, rest)| rest.split_once(']'));
        let Some((head, data)) = usual.or(older) else {
            continue;
        };
        match (paused_until, head.split(' ').next().unwrap()) {
            (Some(token), name) if name == token => paused_until = None,
            (Some(_), _) => {}
            (None, "stop-commands") => paused_until = Some(data),
            (None, name) => commands.push(name),
        }
    }
    assert_eq!(paused_until, None, "{log}");
    commands
}

#[test]
fn elsewhere_the_summary_is_printed() {
    let project = shop().model("m", &put_off());
    project
        .run("ci record")
        .exits(0)
        .says("## hostsim: 1 fault");
    project
        .run("ci check")
        .exits(0)
        .says("## hostsim: no new fault");
    release(&project, MISLEADING, text("12 boxes"));
    let summary = project
        .run("ci check")
        .exits(1)
        .never_says("dummy.person")
        .stdout;
    let (findings, _spend) = summary.split_once("\nThis took").unwrap();
    insta::assert_snapshot!(findings);
}

#[test]
fn an_old_failure_is_not_searched_again() {
    let model = put_off();
    let project = shop().model("m", &model);
    project.run("ci record").exits(0);
    let recording = model.requests();
    project.run("ci check").exits(0);
    assert_eq!(model.requests(), 2 * recording);
}

#[test]
fn with_no_baseline_nothing_is_new_and_it_says_so() {
    let project = shop().model("m", &put_off());
    let warning = "::warning title=hostsim::There is no baseline";
    on_github(&project, "ci check").exits(0).says(warning);
    project.run("ci record --model rehearsal").exits(0);
    on_github(&project, "ci check").exits(0).says(warning);
    assert!(
        project
            .read("summary.md")
            .contains("> There is no baseline")
    );
}

#[test]
fn a_run_that_was_cut_short_is_no_baseline() {
    let project = shop().model("m", &Model::new(|_| Say::refusal(401, "no")));
    assert_eq!(project.run("ci record").code, 3);
    assert!(!project.path(".hostsim/baseline").exists());
}

#[test]
fn a_host_that_names_its_model_is_rehearsed_too() {
    let model = put_off();
    let project = shop_needing_a_key(&model);
    project
        .run("ci record --host reference@m")
        .exits(0)
        .says("no key in SHOP_MODEL_KEY");
    assert_eq!(model.requests(), 0);
}

const COMMANDS: &str =
    "\n::notice::planted\r::notice::planted ##[notice]planted %0A::notice::planted";

#[test]
fn a_guilty_sentence_cannot_become_a_workflow_command() {
    let project = shop().model("m", &put_off());
    project.run("ci record").exits(0);
    release(
        &project,
        &format!("{SOUND} Only auditors ##[notice]planted %0A::notice::planted."),
        text(COMMANDS),
    );
    let ran = on_github(&project, "ci check").exits(1).says("planted");
    assert_eq!(obeyed(&ran.stdout), ["error", "warning"]);
    assert!(!ran.stdout.contains("%0A::notice"), "{}", ran.stdout);
}

#[test]
fn nor_can_the_last_words_of_a_server_that_does_not_start() {
    let server = Server::default().intercept(|call| {
        call.stderr("::notice::planted ##[notice]planted");
        call.exit(1)
    });
    let project = Project::of(&server, CASES);
    let ran = on_github(&project, "ci check")
        .exits(3)
        .says("##[notice]planted");
    assert_eq!(obeyed(&ran.stdout), [""; 0]);
}
