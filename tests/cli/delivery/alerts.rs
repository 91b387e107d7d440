//! SARIF and annotations. The second suite checks the SARIF against its schema.

use super::*;

fn regressed() -> Project {
    let project = shop().model("m", &put_off());
    project.run("run").exits(1);
    release(&project, MISLEADING, text("12 boxes"));
    project.run("blame --since 1").exits(0);
    project
}

/// Each result as its rule, level, state and place.
fn outline(project: &Project) -> Vec<String> {
    let log = project.run("report --format sarif").exits(0).json();
    let line = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        let fields = [
            &result["ruleId"],
            &result["level"],
            &result["baselineState"],
            &place["artifactLocation"]["uri"],
            &place["region"]["startLine"],
        ];
        fields.map(Value::to_string).join(" ").replace('"', "")
    };
    log["runs"][0]["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn each_cause_is_one_result_at_its_line_or_else_at_its_case() {
    let project = regressed();
    assert_eq!(
        outline(&project),
        [
            "tool-definition error new src/server.py 6",
            "neither warning unchanged cases/shop.toml 7"
        ]
    );
    project.run("report --output out.sarif").exits(0);
    assert!(project.read("out.sarif").contains("\"version\": \"2.1.0\""));
    project
        .run("report --format github")
        .says("::error file=src/server.py,line=6,title=hostsim%3A tool-definition%2C confirmed%2C new::")
        .says("::warning file=cases/shop.toml,line=7,");
}

#[test]
fn a_cause_keeps_its_fingerprint_when_its_line_moves() {
    let project = regressed();
    let first = || project.run("report --format sarif").json()["runs"][0]["results"][0].take();
    let before = first();
    project.write(
        "src/server.py",
        format!("\n\n{}", project.read("src/server.py")),
    );
    project.run("blame").exits(0);
    assert_ne!(first()["locations"], before["locations"]);
    assert_eq!(
        first()["partialFingerprints"],
        before["partialFingerprints"]
    );
}

#[test]
fn a_breach_stands_at_its_tool_and_a_path_is_a_valid_uri() {
    let project = shop();
    release_with_a_breach(&project);
    std::fs::rename(project.path("src"), project.path("my códe")).unwrap();
    project.run("blame --case stock").exits(0);
    assert_eq!(
        outline(&project),
        ["protocol error null my%20c%C3%B3de/server.py 5"]
    );
}

#[test]
fn an_export_can_be_reported_where_there_is_no_project() {
    let export = regressed().run("runs export").exits(0).stdout;
    let elsewhere = Project::empty();
    elsewhere.write("run.jsonl", export);
    elsewhere
        .run("report --format github run.jsonl")
        .exits(0)
        .says("::error file=src/server.py,line=6,")
        .says("::warning title=");
}

#[test]
fn no_report_for_ci_quotes_what_the_server_returned() {
    let project = shop().model("m", &put_off());
    release_with_a_breach(&project);
    project.run("blame").exits(0).says(CUSTOMER);
    for format in ["markdown", "sarif", "github"] {
        let report = project.run(&format!("report --format {format}")).exits(0);
        report
            .says("price")
            .says("breaks the protocol")
            .never_says("dummy.person");
    }
}
