//! The secret that stand-ins are made with.

use serde_json::Value;

use super::parsed;
use crate::support::Project;

const IMPORT: &str = r"import t.txt --redact \d{4,}";
const QUESTION: &str = "My PIN 482148214821 is refused";

fn checkout(questions: &str) -> Project {
    let project = Project::empty();
    project
        .write("hostsim.toml", "[servers.orders]\nbuiltin = 'orders'")
        .write("t.txt", questions);
    project
}

fn first_case(project: &Project) -> Value {
    parsed(project, "cases/t.toml")["case"][0].take()
}

#[test]
fn a_right_guess_in_another_project_gives_another_stand_in_and_key() {
    let published = checkout(QUESTION);
    let guessed = checkout(QUESTION);
    published.run(IMPORT).exits(0);
    guessed.run(IMPORT).exits(0);
    for field in ["id", "ask", "imported"] {
        assert_ne!(first_case(&published)[field], first_case(&guessed)[field]);
    }
    assert_eq!(published.read(".hostsim/.gitignore"), "*\n");
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let file = published.path(".hostsim/import.secret").metadata().unwrap();
        assert_eq!(file.permissions().mode() & 0o077, 0);
    }
}

#[test]
fn checkouts_can_share_a_secret_that_is_long_enough() {
    let import = |secret: &str| {
        let project = checkout(QUESTION);
        let output = project
            .command(IMPORT)
            .env("HOSTSIM_IMPORT_SECRET", secret)
            .output()
            .unwrap();
        (project, crate::support::Ran::from(output))
    };
    let (one, _) = import("shared by the whole team");
    let (other, _) = import("shared by the whole team");
    assert_eq!(first_case(&one), first_case(&other));
    assert!(!one.path(".hostsim/import.secret").exists());
    import("hunter2")
        .1
        .exits(2)
        .says("at least 16")
        .never_says("hunter2");
}

#[test]
fn a_checkout_with_another_secret_still_adds_only_what_is_new() {
    let first = checkout(QUESTION);
    first.run(IMPORT).exits(0);
    let second = checkout(&format!("{QUESTION}\nIs my card blocked?"));
    second.write("cases/t.toml", first.read("cases/t.toml"));
    let summary = second.json(IMPORT);
    assert_eq!([&summary["already_imported"], &summary["added"]], [1, 1]);
}

#[test]
fn a_case_that_was_imported_before_there_were_secrets_is_still_known() {
    let project = checkout("Can I return it?");
    let case =
        "[[case]]\nid = 'a'\nask = 'Reworded'\nimported = { key = '05102dfd51715d82', count = 1 }";
    project
        .write("cases/old.toml", case)
        .run("import t.txt")
        .exits(0)
        .says("Nothing is new");
}
