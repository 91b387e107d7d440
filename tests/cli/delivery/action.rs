//! The steps of action.yml, on a local repository. A stand-in plays GitHub's runner and its cache.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use super::*;
use crate::support::Ran;

#[derive(Default)]
struct Runner {
    /// Each key with its files, oldest first.
    cache: Vec<(String, Vec<(String, String)>)>,
    jobs: u32,
}

struct Job {
    log: Ran,
    summary: String,
}

/// The values of `${{ }}` expressions, by name.
struct Context(HashMap<String, String>);

impl Context {
    fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.into(), value.to_string());
    }

    fn get(&self, name: &str) -> String {
        self.0.get(name.trim()).cloned().unwrap_or_default()
    }

    fn expand(&self, text: &Value) -> String {
        let expression = regex::Regex::new(r"\$\{\{(.*?)\}\}").unwrap();
        let first_set = |found: &regex::Captures| {
            let mut values = found[1].split("||").map(|name| self.get(name));
            values.find(|value| !value.is_empty()).unwrap_or_default()
        };
        expression
            .replace_all(text.as_str().unwrap(), first_set)
            .into_owned()
    }

    fn holds(&self, condition: &str) -> bool {
        let (name, value) = condition.split_once(" == ").unwrap();
        self.get(name) == value.trim_matches('\'')
    }
}

fn git(project: &Project, args: &str) -> String {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=test", "-c", "user.email=test@example.org"]);
    command
        .args(args.split(' '))
        .current_dir(project.path(""))
        .env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap());
    Ran::from(command.output().unwrap())
        .exits(0)
        .stdout
        .trim()
        .to_owned()
}

fn commit(project: &Project) {
    git(project, "add --all");
    git(project, "commit --quiet --allow-empty --message change");
}

impl Runner {
    /// Runs the action on a fresh clone of what `origin` has checked out.
    fn job(&mut self, origin: &Project, event: &str, key: &str) -> Job {
        let action: Value = serde_saphyr::from_str(&in_repository("action.yml")).unwrap();
        let machine = Project::empty();
        git(
            &machine,
            &format!("clone --quiet {} work", origin.path("").display()),
        );
        machine.write("summary", "");

        self.jobs += 1;
        let mut context = Context(HashMap::new());
        for (name, input) in action["inputs"].as_object().unwrap() {
            context.set(
                &format!("inputs.{name}"),
                input["default"].as_str().unwrap(),
            );
        }
        context.set("inputs.args", "--host * --max-trials 500");
        context.set("github.sha", git(origin, "rev-parse HEAD"));
        context.set("github.run_id", self.jobs);
        context.set("github.event_name", event);
        context.set("secrets.key", key);
        if event == "pull_request" {
            context.set(
                "github.event.pull_request.base.sha",
                git(origin, "merge-base main HEAD"),
            );
        }

        let mut log = Ran {
            code: 0,
            stdout: String::new(),
            stderr: String::new(),
        };
        for step in action["runs"]["steps"].as_array().unwrap() {
            if log.code != 0 || step["if"].as_str().is_some_and(|test| !context.holds(test)) {
                continue;
            }
            match step["uses"]
                .as_str()
                .and_then(|uses| uses.split('@').next())
            {
                Some("actions/cache/restore") => self.restore(step, &machine, &mut context),
                Some("actions/cache/save") => self.save(step, &machine, &context),
                Some(other) => panic!("there is no stand-in for {other}"),
                None => {
                    let ran = run_in_bash(step, &machine, &mut context);
                    log.code = ran.code;
                    log.stdout += &(ran.stdout + &ran.stderr);
                }
            }
        }
        Job {
            log,
            summary: machine.read("summary"),
        }
    }

    fn restore(&self, step: &Value, machine: &Project, context: &mut Context) {
        let [path, key, fallback] =
            ["path", "key", "restore-keys"].map(|name| context.expand(&step["with"][name]));
        let newest = |prefix: &str| self.cache.iter().rfind(|(key, _)| key.starts_with(prefix));
        let Some((key, files)) = newest(&key).or(newest(&fallback)) else {
            return;
        };
        for (name, content) in files {
            machine.write(&format!("work/{path}/{name}"), content);
        }
        let id = step["id"].as_str().unwrap();
        context.set(&format!("steps.{id}.outputs.cache-matched-key"), key);
    }

    fn save(&mut self, step: &Value, machine: &Project, context: &Context) {
        let folder = format!("work/{}", context.expand(&step["with"]["path"]));
        let files = machine.path(&folder).read_dir().unwrap().map(|entry| {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let content = machine.read(&format!("{folder}/{name}"));
            (name, content)
        });
        self.cache
            .push((context.expand(&step["with"]["key"]), files.collect()));
    }
}

fn run_in_bash(step: &Value, machine: &Project, context: &mut Context) -> Ran {
    let script = step["run"].as_str().unwrap();
    assert!(
        !script.contains("${{"),
        "an input must reach a script only as a variable"
    );
    machine.write("output", "");
    let binaries = Path::new(env!("CARGO_BIN_EXE_hostsim")).parent().unwrap();
    let mut bash = Command::new("bash");
    bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script])
        .current_dir(machine.path("work"))
        .env_clear()
        .env(
            "PATH",
            format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()),
        )
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_EVENT_NAME", context.get("github.event_name"))
        .env("GITHUB_SHA", context.get("github.sha"))
        .env("GITHUB_OUTPUT", machine.path("output"))
        .env("GITHUB_STEP_SUMMARY", machine.path("summary"))
        .env("SHOP_MODEL_KEY", context.get("secrets.key"));
    for (name, value) in step["env"].as_object().unwrap() {
        bash.env(name, context.expand(value));
    }
    let ran = bash.output().unwrap().into();
    for line in machine.read("output").lines() {
        let (name, value) = line.split_once('=').unwrap();
        context.set(
            &format!("steps.{}.outputs.{name}", step["id"].as_str().unwrap()),
            value,
        );
    }
    ran
}

const KEY: &str = "dummy-key-of-the-test";

/// A repository whose main branch has an old fault and a baseline, with a new branch checked out.
fn with_a_baseline(model: &Model) -> (Project, Runner) {
    let origin = shop_needing_a_key(model);
    git(&origin, "init --quiet --initial-branch main");
    commit(&origin);
    let mut runner = Runner::default();
    runner.job(&origin, "push", KEY).log.exits(0);
    git(&origin, "switch --quiet --create change");
    (origin, runner)
}

#[test]
fn a_pull_request_fails_only_for_its_own_fault_and_at_its_line() {
    let (origin, mut runner) = with_a_baseline(&put_off());
    commit(&origin);
    let harmless = runner.job(&origin, "pull_request", KEY);
    harmless
        .log
        .exits(0)
        .says("::warning file=cases/shop.toml,line=7,")
        .never_says("::error");
    assert!(harmless.summary.starts_with("## hostsim: no new fault"));

    release(&origin, MISLEADING, text("12 boxes"));
    commit(&origin);
    let harmful = runner.job(&origin, "pull_request", KEY);
    harmful
        .log
        .exits(1)
        .says("::error file=src/server.py,line=6,");
    assert!(harmful.summary.starts_with("## hostsim: 1 new fault"));
    assert!(!harmful.summary.contains("ehearsed"));

    assert_eq!(
        runner.cache.len(),
        1,
        "only the main branch keeps a baseline"
    );
}

#[test]
fn a_pull_request_with_no_key_is_rehearsed_against_a_rehearsed_baseline() {
    let model = put_off();
    let (origin, mut runner) = with_a_baseline(&model);
    let asked = model.requests();
    release(&origin, SOUND, error("KeyError: 'boxes'"));
    commit(&origin);
    let job = runner.job(&origin, "pull_request", "");
    job.log.exits(1).says("so this run is rehearsed");
    assert!(
        job.summary.contains("There is no key in SHOP_MODEL_KEY"),
        "{}",
        job.summary
    );
    assert_eq!(model.requests(), asked);
}

#[test]
fn a_scheduled_run_spends_only_if_the_baseline_is_gone() {
    let model = put_off();
    let (origin, mut runner) = with_a_baseline(&model);
    let asked = model.requests();
    runner.job(&origin, "schedule", KEY).log.exits(0);
    assert_eq!(model.requests(), asked);
    runner.cache.clear();
    runner.job(&origin, "schedule", KEY).log.exits(0);
    assert_eq!(runner.cache.len(), 1);
}
