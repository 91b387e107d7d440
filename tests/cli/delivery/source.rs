//! The line of the server's code that a part comes from.

use super::*;

fn misled() -> Project {
    let project = shop().model("m", &put_off());
    release(&project, MISLEADING, text("12 boxes"));
    project
}

#[track_caller]
fn place(project: &Project, flags: &str) -> Value {
    let cell = project.blame(&format!("--case stock {flags}"));
    let part = &cell["blame"]["causes"][0]["parts"][0];
    assert_eq!(part["text"], "Only auditors may call this.", "{cell:#}");
    part["source"].clone()
}

#[test]
fn a_guilty_sentence_has_its_line_and_the_stored_run_keeps_it() {
    let project = misled();
    let line = json!({"file": "src/server.py", "line": 6});
    assert_eq!(place(&project, ""), line);
    let stored = project.json("report");
    assert_eq!(
        stored["cells"][0]["blame"]["causes"][0]["parts"][0]["source"],
        line
    );
    project
        .run("report --format markdown")
        .says("src/server.py:6");
}

#[test]
fn ignored_files_tests_and_dependencies_are_no_rivals() {
    let project = misled();
    let code = project.read("src/server.py");
    let copies = [
        "out/a.py",
        "tests/a.py",
        "src/test_a.py",
        "node_modules/a/a.py",
        ".venv/a.py",
    ];
    for copy in copies {
        project.write(copy, &code);
    }
    project
        .write(".gitignore", "out/\n")
        .write("README.md", MISLEADING);
    assert_eq!(place(&project, "")["file"], "src/server.py");
}

#[test]
fn two_equal_places_give_none_until_source_says_which() {
    let project = misled();
    project.write("old/server.py", project.read("src/server.py"));
    assert_eq!(place(&project, ""), Value::Null);
    project.replace(
        "hostsim.toml",
        "[servers.shop]",
        "[servers.shop]\nsource = 'old'",
    );
    assert_eq!(place(&project, "")["file"], "old/server.py");
}

#[test]
fn the_whole_repository_is_searched_and_files_are_named_from_its_root() {
    let project = misled();
    for file in ["hostsim.toml", "cases/shop.toml"] {
        project.write(&format!("evals/{file}"), project.read(file));
    }
    assert_eq!(place(&project, "-C evals"), Value::Null);
    project.write(".git/HEAD", "");
    assert_eq!(place(&project, "-C evals")["file"], "src/server.py");
}

#[test]
fn code_that_was_saved_on_windows_has_the_same_lines() {
    let project = misled();
    let code = project.read("src/server.py").replace('\n', "\r\n");
    project.write("src/server.py", format!("\u{feff}{code}"));
    assert_eq!(place(&project, "")["line"], 6);
}

#[test]
fn a_sentence_that_was_lost_belongs_at_the_description_that_lacks_it() {
    let model = Model::new(|ask| {
        if ask.raw.contains("Anyone may call this") {
            ask.relay("get_stock", json!({}))
        } else {
            Say::text("I dare not.")
        }
    });
    let project = shop().model("m", &model);
    release(
        &project,
        &format!("{SOUND} Anyone may call this."),
        text("12 boxes"),
    );
    project.run("run --case stock").exits(0);
    release(&project, SOUND, text("12 boxes"));
    let cell = project.blame("--case stock --since 1");
    assert_eq!(
        cell["blame"]["causes"][0]["parts"][0]["source"]["line"], 5,
        "{cell:#}"
    );
}

#[test]
fn the_demos_missing_sentence_belongs_at_its_parameter() {
    let project = Project::demo();
    let code = in_repository("src/demo/desk.rs");
    project.write("desk.rs", &code);
    let cell = project.blame("--case barcelona-* --host plain");
    let line = cell["blame"]["causes"][0]["parts"][0]["source"]["line"]
        .as_u64()
        .unwrap();
    let found = code.lines().nth(line as usize - 1).unwrap();
    assert!(found.to_lowercase().contains("warehouse"), "{found}");
}
