//! Nothing is green that was not seen to work.

use serde_json::json;

use crate::support::{Project, Server, case, read_tool, text};

fn lookup() -> Server {
    Server::default().fixed("lookup", text("2 boxes and 3 crates"))
}

#[test]
fn a_run_that_skipped_every_cell_is_not_green() {
    let unplayable = "[[case]]\nid = 'open'\nask = 'Go.'\nanswer.contains = 'x'\n";
    let project =
        Project::of(&lookup(), unplayable).patch("p", "tools.lookup.description = 'New.'");
    for command in ["run", "blame", "gates", "suggest", "compare --patch p"] {
        project.run(command).exits(3).says("nothing was tested");
    }
    project
        .append("cases/cases.toml", &case("lookup", "", ""))
        .run("run")
        .exits(0);
}

#[test]
fn a_rehearsal_fails_without_an_id_and_does_not_judge_a_sum() {
    let needing = |fact: &str| {
        Project::of(
            &lookup(),
            &case("lookup", "", &format!("answer.contains = '{fact}'")),
        )
    };
    needing("crates").run("run").exits(0);
    needing("Acme_Corp")
        .run("run")
        .exits(1)
        .says("needs \"Acme_Corp\", and no result holds it");
    let sum = needing("5");
    let cells = sum
        .run("run --format json")
        .exits(3)
        .says("no result holds \"5\"")
        .json();
    assert_eq!(cells["cells"][0]["status"], "skipped");
    // The calls can still be judged.
    assert_eq!(
        sum.host("h", "tools.exclude = ['lookup']").verdict(""),
        "host tools:lookup"
    );
}

#[test]
fn a_rehearsal_does_not_pass_on_an_objection_to_what_it_made_up() {
    let status = |answer: &'static str| {
        let mut tool = read_tool("query", json!({"sql": {"type": "string"}}));
        tool["inputSchema"]["required"] = json!(["sql"]);
        let server = Server::default().tool(tool, move |_| text(answer));
        let ran = Project::of(&server, &case("query", "", "")).run("run --format json");
        ran.json()["cells"][0]["status"].take()
    };
    assert_eq!(status("Error: Only SELECT queries are allowed"), "skipped");
    assert_eq!(status(r#"{"error": "bad SQL"}"#), "skipped");
    assert_eq!(status("[]"), "pass");
}

#[test]
fn resume_notices_edited_code_and_data_and_otherwise_gives_the_age() {
    let server = lookup();
    let [relay, address] = server.words();
    let project = Project::of(&server, &case("lookup", "", ""));
    let command = json!([relay, address, "main.py", "run.log", "${FIXTURE}"]);
    let entry = format!("command = {command}\nsource = 'lib'\nfixture = 'data'");
    project.replace("hostsim.toml", &server.command(), &entry);
    for file in ["main.py", "run.log", "lib/tools.py", "data/rows.csv"] {
        project.write(file, "1");
    }
    project.run("run").exits(0);
    let reused_after_editing =
        |file| project.write(file, "2").json("run --resume")["reused_trials"].take();
    assert_eq!(
        ["main.py", "lib/tools.py", "data/rows.csv", "run.log"].map(reused_after_editing),
        [0, 0, 0, 1]
    );

    let store = rusqlite::Connection::open(project.path(".hostsim/runs.sqlite")).unwrap();
    let backdate = "UPDATE runs SET started = strftime('%Y-%m-%dT%H:%M:%SZ', 'now', '-3 days')";
    store.execute(backdate, []).unwrap();
    let age =
        "the oldest reused trial is 3 days old, and hostsim cannot tell whether the server shop";
    project.run("run --resume").exits(0).says(age);
    project.run("report --format markdown").says(age);
}

#[test]
fn a_rehearsed_comparison_counts_a_fact_that_is_lost_or_regained() {
    // The first is an id, which the rehearsal can judge by itself. The second is not.
    for fact in ["Acme_Corp", "Initech"] {
        let whole = Server::default().fixed("lookup", text(format!("Alice works at {fact}")));
        let partial = Server::default().fixed("lookup", text("Alice"));
        let project = Project::of(
            &whole,
            &case("lookup", "", &format!("answer.contains = '{fact}'")),
        );
        project.run("run").exits(0);
        project.write("patches/p.toml", "[[results]]\ntext = 'Alice'");
        project
            .run("compare --patch p")
            .exits(1)
            .says("1 cell got worse");

        project.replace("hostsim.toml", &whole.command(), &partial.command());
        project
            .run("compare --against 1")
            .exits(1)
            .says(&format!("the answer needs \"{fact}\""));
        project.run("run");
        project.write(
            "without.jsonl",
            project.run("runs export --baseline").stdout,
        );
        if fact == "Initech" {
            project
                .run("compare --against without.jsonl")
                .exits(3)
                .says("nothing was tested");
        }

        project.replace("hostsim.toml", &partial.command(), &whole.command());
        project
            .run("compare --against without.jsonl")
            .exits(0)
            .says("1 cell got better");
    }
}
