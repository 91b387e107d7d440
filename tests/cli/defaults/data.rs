//! Where a server's data may go.

use serde_json::json;

use crate::support::{Model, Project, Say, Server, case, text};

#[test]
fn a_model_that_nobody_chose_is_sent_nothing() {
    let server = Server::default().fixed("lookup", text("SH-3"));
    let other = Model::relaying("lookup", json!({}));
    let project = Project::of(&server, &case("lookup", "", ""))
        .model("weak", &Model::new(|_| Say::text("No idea.")))
        .model_with("other", &other, "api = 'openai-chat'");
    for command in ["blame", "suggest", "gates"] {
        project.run(command);
    }
    let project = project.host("named", "model = 'other'");
    project.run("blame --model weak");
    assert_eq!(other.requests(), 0);

    project.append("hostsim.toml", "second_opinion = true");
    assert_eq!(project.verdict("--model weak"), "host model:weak");
}
