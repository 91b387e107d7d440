//! The official conformance suite's client scenarios, acted out by a scripted model through hostsim.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::web::log_in;
use crate::support::{Ask, Model, Project, Ran, Say, eventually};

const LEGACY: &str = "2025-11-25";
const MODERN: &str = "2026-07-28";
const SCENARIOS: [(&str, &[&str]); 11] = [
    ("initialize", &[LEGACY]),
    ("elicitation-sep1034-client-defaults", &[LEGACY]),
    ("sse-retry", &[LEGACY]),
    ("tools_call", &[LEGACY, MODERN]),
    ("json-schema-2020-12-preservation", &[LEGACY, MODERN]),
    ("request-metadata", &[MODERN]),
    ("sep-2322-client-request-state", &[MODERN]),
    ("http-standard-headers", &[MODERN]),
    ("http-custom-headers", &[MODERN]),
    ("http-invalid-tool-headers", &[MODERN]),
    ("json-schema-ref-no-deref", &[MODERN]),
];

/// They need signed assertions, token exchange or DPoP, which hostsim lacks.
const UNSUPPORTED: [&str; 5] = [
    "auth/client-credentials-jwt",
    "auth/enterprise-managed-authorization",
    "auth/dpop",
    "auth/dpop-nonce",
    "auth/wif-jwt-bearer",
];

/// The suite starts a command for each scenario. This one hands the scenario over to the test.
const CLIENT: &str = r#"printf '%s\n%s' "$1" "$MCP_CONFORMANCE_CONTEXT" >part; mv part scenario
for _ in $(seq 250); do [ -f finished ] && exit "$(cat finished)"; sleep 0.1; done"#;

/// The calls that the scenario lists, or else one to each tool.
fn calls(ask: &Ask, context: &Value) -> Vec<(String, Value)> {
    let name = |of: &Value| of["name"].as_str().unwrap().to_owned();
    if let Some(listed) = context["toolCalls"].as_array() {
        return listed
            .iter()
            .map(|call| (name(call), call["arguments"].clone()))
            .collect();
    }
    let richest = ask
        .tools
        .iter()
        .map(|tool| &tool["parameters"])
        .max_by_key(|schema| schema.to_string().len());
    let value = |parameter: &str, schema: &Value| match schema["type"].as_str() {
        _ if parameter == "schema" => json!(richest),
        Some("number" | "integer") => json!(2),
        _ => json!("x"),
    };
    let args = |tool: &Value| {
        let properties = tool["parameters"]["properties"]
            .as_object()
            .into_iter()
            .flatten();
        Value::Object(
            properties
                .map(|(parameter, schema)| (parameter.clone(), value(parameter, schema)))
                .collect(),
        )
    };
    ask.tools
        .iter()
        .map(|tool| (name(tool), args(tool)))
        .collect()
}

/// The `oauth` key that the user of this scenario's server would write.
fn oauth(scenario: &str, context: &Value) -> String {
    let given = ["client_id", "client_secret", "issuer"].into_iter();
    let given = given.filter_map(|key| Some(format!("oauth.{key} = {}\n", context.get(key)?)));
    match (scenario, given.collect::<String>()) {
        _ if !scenario.starts_with("auth/") => String::new(),
        ("auth/basic-cimd", _) => {
            "oauth.client_id = 'https://conformance-test.local/client-metadata.json'".into()
        }
        ("auth/client-credentials-basic", given) => given + "oauth.grant = 'client-credentials'",
        (_, given) => {
            if given.is_empty() {
                "oauth = {}".into()
            } else {
                given
            }
        }
    }
}

/// Runs one trial, and signs in each time that hostsim says to. Whether that ends is up to hostsim.
fn run_as_told(project: &Project) -> Ran {
    let command = |args| {
        let mut command = project.command(args);
        command.env("HOME", project.path("home"));
        command
    };
    for _ in 0..10 {
        let ran = Ran::from(command("run --trials 1").output().unwrap());
        if !ran.stderr.contains("hostsim login") {
            return ran;
        }
        let login = log_in(&mut command("login s --no-browser"));
        if login.code != 0 {
            return login;
        }
    }
    panic!("hostsim kept asking for a sign-in");
}

fn passes(scenario: &str, version: &str) -> bool {
    let project = Project::empty();
    project
        .write("client.sh", CLIENT)
        .write("cases/c.toml", "[[case]]\nid = 'c'\nask = 'Go.'");
    let suite = Command::new("conformance")
        .args([
            "client",
            "--command",
            "sh client.sh",
            "--scenario",
            scenario,
        ])
        .args(
            ["--spec-version", version]
                .iter()
                .filter(|_| version != "extension"),
        )
        .current_dir(project.path(""))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually(|| project.path("scenario").exists());
    let handed = project.read("scenario");
    let (url, context) = handed.split_once('\n').unwrap();
    let context: Value = serde_json::from_str(context).unwrap_or_default();
    let oauth = oauth(scenario, &context);
    let model = Model::new(move |ask| {
        if ask.results.is_empty() {
            Say::Calls(calls(ask, &context))
        } else {
            Say::text("Done.")
        }
    });
    let era = if version == MODERN {
        "modern"
    } else {
        "legacy"
    };
    project.write(
        "hostsim.toml",
        format!(
            "[servers.s]\nurl = '{url}'\nera = '{era}'\nsandbox = true\nreset = []\ntimeout_s = 5\n{oauth}"
        ),
    );
    let project = project.model("m", &model);
    let ran = run_as_told(&project);
    project.write("part", ran.code.to_string());
    std::fs::rename(project.path("part"), project.path("finished")).unwrap();
    let report = suite.wait_with_output().unwrap();
    if !report.status.success() {
        let [out, err] = [report.stdout, report.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        println!("{scenario} on {version}:\n{}\n{out}\n{err}", ran.stderr);
    }
    report.status.success()
}

#[test]
#[ignore = "second suite"]
fn every_client_scenario_but_auth_passes() {
    let runs: Vec<_> = SCENARIOS
        .iter()
        .flat_map(|(scenario, versions)| versions.iter().map(move |version| (*scenario, *version)))
        .collect();
    all_pass(&runs);
}

#[test]
#[ignore = "second suite"]
fn every_auth_scenario_passes_but_five_extensions() {
    let list = Command::new("conformance")
        .args(["list", "--client"])
        .output()
        .unwrap()
        .stdout;
    let list = String::from_utf8(list).unwrap();
    let listed = list
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- ")?.split_once(" ["));
    let supported =
        listed.filter(|(name, _)| name.starts_with("auth/") && !UNSUPPORTED.contains(name));
    let runs: Vec<_> = supported
        .flat_map(|(name, versions)| {
            versions
                .trim_end_matches(']')
                .split(',')
                .map(move |v| (name, v))
        })
        .collect();
    assert_eq!(runs.len(), 45);
    all_pass(&runs);
}

fn all_pass(runs: &[(&str, &str)]) {
    let failed: Vec<_> = runs
        .iter()
        .filter(|(scenario, version)| !passes(scenario, version))
        .collect();
    println!(
        "conformance: {} of {} runs pass",
        runs.len() - failed.len(),
        runs.len()
    );
    assert!(failed.is_empty(), "{failed:?}");
}
