//! How mild a fault a run catches.

use serde_json::json;

use crate::support::{Model, Project, Say, Server, case, text};

fn project(rate: f64) -> Project {
    let model = Model::new(move |ask| {
        if ask.chance(rate) {
            ask.relay("ping", json!({}))
        } else {
            Say::text("No.")
        }
    });
    Project::of(
        &Server::default().fixed("ping", text("pong")),
        &case("ping", "", ""),
    )
    .model("m", &model)
}

#[test]
fn a_pass_on_a_real_model_says_what_could_have_been_missed() {
    let project = project(1.0);
    project
        .run("run")
        .says("catch only faults that strike about half the time or more");
    project
        .run("run --detect 0.7")
        .says("11/11")
        .says("strike 30% of the time");
    project
        .run("run --detect 0.7 --dry-run")
        .says("about 11 trials");
    project
        .run("run --detect 0.7 --model rehearsal")
        .never_says("catch only")
        .never_says("11/11");
    project.replace("hostsim.toml", "[defaults]", "[defaults]\ndetect = 0.6");
    project
        .run("blame")
        .says("8/8")
        .says("strike 39% of the time");
}

#[test]
fn a_mild_fault_that_five_trials_miss_is_caught() {
    let project = project(0.65);
    let missed = (1..1000)
        .find(|seed| project.run(&format!("run --seed {seed}")).code == 0)
        .unwrap();
    project
        .run(&format!("run --seed {missed} --detect 0.7"))
        .exits(1)
        .says("--detect 0.7");
}

#[test]
fn a_rate_that_cannot_be_detected_is_refused_before_any_trial() {
    let project = project(1.0);
    project
        .run("run --detect 0.8")
        .exits(2)
        .says("its pass_rate is 0.8; choose a rate below it");
    project.run("run --detect 0.799").exits(2).says("too close");
    project.run("run --detect 70").exits(2).says("80% is 0.8");
    project
        .run("gates --detect 0.7")
        .exits(2)
        .says("only run, blame and suggest");
}
