//! The orders desk: the demo at the repository's root, and a fuller project on its server.

use std::io::{BufRead, BufReader};

use crate::support::Project;

#[test]
fn the_demo_shows_all_three_verdicts_on_two_screens() {
    let project = Project::demo();
    let ran = project
        .run("blame")
        .exits(0)
        .says("tool-definition, confirmed");
    let ran = ran
        .says("host (prompt), confirmed")
        .says("neither (server), suspected");
    assert!(!project.path("patches").exists());
    assert!(ran.stdout.lines().count() <= 72 && !ran.stdout.contains("inconclusive"));
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn help_groups_the_commands_by_job() {
    let help = Project::empty().run("--help").exits(0).stdout;
    assert!(help.lines().all(|line| line.len() <= 80));
    insta::assert_snapshot!(help);
}

#[test]
fn blame_explains_each_failure() {
    let ran = Project::desk().run("blame").exits(0);
    assert_eq!(ran.stderr, "");
    let verdicts = [
        "tool-definition, confirmed",
        "neither (server)",
        "Verdict inconclusive",
    ];
    let dimensions = [
        "host (tools)",
        "host (prompt)",
        "host (model)",
        "host (approval)",
    ];
    let ran = verdicts
        .iter()
        .chain(&dimensions)
        .fold(ran, |ran, label| ran.says(label));
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn run_prints_the_table_and_exits_with_a_finding() {
    insta::assert_snapshot!(
        Project::desk()
            .run("run --host console --host kiosk")
            .exits(1)
            .stdout
    );
}

#[test]
fn the_json_has_the_fields_of_the_contract() {
    insta::assert_snapshot!(
        Project::desk()
            .run("blame --case customer-* --host kiosk --format json")
            .exits(0)
            .stdout
    );
}

#[test]
fn the_rehearsal_gives_the_same_result_every_time() {
    let project = Project::desk();
    assert_eq!(project.json("blame"), project.json("blame --jobs 1"));
}

#[test]
fn two_models_get_a_column_each() {
    let ran =
        Project::desk().run("run --host plain --case return-* --model rehearsal --model tiny");
    ran.exits(1)
        .says("case plain@rehearsal plain@tiny")
        .says("return-window ✓ 5/5 ✗ 0/5");
}

#[test]
fn fail_on_turns_only_the_named_verdicts_into_a_finding() {
    let project = Project::desk();
    project.run("blame --host plain --fail-on host").exits(0);
    project
        .run("blame --host plain --fail-on tool-definition")
        .exits(1);
    project
        .run("blame --host plain --patch warehouse-enum --fail-on tool-definition")
        .exits(0);
}

#[test]
fn colour_obeys_the_environment() {
    let project = Project::desk();
    let coloured = |variables: &[(&str, &str)]| {
        project
            .command("run --host plain")
            .envs(variables.iter().copied())
            .output()
            .unwrap()
            .stdout
            .contains(&0x1b)
    };
    assert!(coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!coloured(&[]) && !coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn the_desk_gives_the_same_verdicts_over_stdio_and_http_in_both_eras() {
    let project = Project::desk();
    let verdicts = || {
        let results =
            project.json("blame --trials 1 --case barcelona-* --case tracking-* --host helpdesk");
        results["cells"]
            .as_array()
            .unwrap()
            .iter()
            .map(Project::verdict_of)
            .collect::<Vec<_>>()
    };
    let (config, expected) = (project.read("hostsim.toml"), verdicts());
    let mut server = project.command("demo-server --http 0").spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let stdio = format!(
        "command = ['{}', 'demo-server']",
        env!("CARGO_BIN_EXE_hostsim")
    );
    let mut found = Vec::new();
    for way in [stdio, format!("url = '{url}'\nreset = []")] {
        for era in ["auto", "legacy"] {
            project.write(
                "hostsim.toml",
                config.replace("builtin = \"orders\"", &format!("era = '{era}'\n{way}")),
            );
            found.push(verdicts());
        }
    }
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!(found, vec![expected; 4]);
}

#[test]
fn many_hosts_share_one_table() {
    let ran = Project::desk()
        .run("run --host preset:* --host console --case *-refund --case barcelona-* --trials 1");
    insta::assert_snapshot!(ran.stdout.split_once("cells pass").unwrap().0);
}

#[test]
fn the_repository_itself_loads_without_a_warning() {
    let output = Project::empty()
        .command("hosts")
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output();
    assert_eq!(
        crate::support::Ran::from(output.unwrap()).exits(0).stderr,
        ""
    );
}
