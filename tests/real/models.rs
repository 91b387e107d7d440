//! Real models behind llama.cpp. They write ten tokens a second, so replies are kept short.

use crate::support::{Project, Ran};

fn url(model: &str) -> String {
    std::env::var(format!("HOSTSIM_{}_URL", model.to_uppercase()))
        .expect("scripts/real-suite sets the address")
}

fn with_model(project: &Project, name: &str, served: &str, keys: &str) {
    project.append(
        "hostsim.toml",
        &format!(
            "[models.{name}]\nbase_url = '{}'\nmax_tokens = 40\ntimeout_s = 600\n{keys}",
            url(served)
        ),
    );
}

/// The demo, graded on its calls alone.
fn demo() -> Project {
    let project = Project::desk();
    project.replace("cases/orders.toml", "\nanswer = ", "\n# ");
    project
}

#[test]
#[ignore = "second suite"]
fn granite_invents_a_code_and_the_patch_confirms_the_definition() {
    let project = demo();
    with_model(&project, "granite", "granite", "api = 'openai-chat'");
    std::fs::remove_file(project.path("hosts/helpdesk.toml")).unwrap();
    std::fs::remove_file(project.path("hosts/console.toml")).unwrap();
    let cell = project
        .blame("--case barcelona-* --host plain@granite --trials 3 --jobs 1 --seed 1 --no-edits");
    println!("{}: {}", Project::verdict_of(&cell), cell["message"]);
    assert_eq!(
        (Project::verdict_of(&cell), &cell["failure"]),
        (
            "tool-definition confirmed list_orders".into(),
            &"arguments".into()
        )
    );
}

#[test]
#[ignore = "second suite"]
fn a_host_that_uses_smol_is_blamed_for_its_model() {
    let project = Project::empty();
    project.write("hostsim.toml", "[servers.orders]\nbuiltin = 'orders'");
    project.write("cases/c.toml", "[[case]]\nid = 'c'\nask = 'Look up the shipping policy.'\ncalls = [{ tool = 'get_policy', args = { topic = 'shipping' } }]");
    with_model(
        &project,
        "granite",
        "granite",
        "api = 'openai-chat'\ntemperature = 0\nsecond_opinion = true",
    );
    with_model(
        &project,
        "smol",
        "smol",
        "api = 'openai-chat'\nbody.max_tokens = 12",
    );
    assert_eq!(
        project
            .host("small", "model = 'smol'")
            .verdict("--trials 3 --jobs 1 --no-edits"),
        "host model:smol"
    );
}

#[test]
#[ignore = "second suite"]
fn three_adapters_carry_a_call_and_its_result() {
    for api in ["openai-chat", "openai-responses", "anthropic"] {
        let project = Project::desk();
        with_model(
            &project,
            "real",
            "granite",
            &format!("api = '{api}'\ntemperature = 0"),
        );
        let results = project.json("run --case tracking-* --host plain@real --trials 1");
        assert_eq!(
            results["cells"][0]["status"], "pass",
            "{api}: {}",
            results["cells"][0]["message"]
        );
        assert!(
            results["usage"]["input_tokens"].as_u64().unwrap() > 500,
            "{api}"
        );
    }
}

/// Runs the commands of the example's own page, in their order.
#[test]
#[ignore = "second suite"]
fn the_example_project_goes_from_inspect_to_recommend() {
    Project::empty()
        .run("init -- mcp-server-time")
        .exits(0)
        .says("2 draft cases");
    let example = crate::in_repository("examples/time");
    let (project, page) = (Project::copy_of(&example), example.join("README.md"));
    // The answers of the cases that the model runs are not graded, and a call fits in this.
    project.replace(
        "hostsim.toml",
        "max_tokens = 60",
        "max_tokens = 32\ntimeout_s = 600",
    );
    let run = |args: &str| {
        let mut command = project.command(&args.replace('\'', ""));
        let ran = Ran::from(
            command
                .env("LOCAL_MODEL_URL", url("granite"))
                .output()
                .unwrap(),
        );
        println!("$ hostsim {args}\n{}", ran.stdout);
        ran.exits(args.starts_with("run").into())
    };
    run("doctor").says("model local: answers");
    let expected = [
        "2 tools",
        "and this host keeps 160",
        "with timezone \"Europe/Munich\"",
        "decline 0/3",
        "## widget",
    ];
    let page = std::fs::read_to_string(page).unwrap();
    let commands: Vec<_> = page
        .lines()
        .filter_map(|line| line.strip_prefix("hostsim "))
        .collect();
    // The last two rest on an effect that differs between builds of the model server.
    assert_eq!(commands.len(), expected.len() + 2);
    for (args, result) in commands.into_iter().zip(expected) {
        run(args).says(result);
    }
}
