//! Each preset against what its real host sent. `INSTA_UPDATE=always` rewrites the table in the docs.

use std::collections::BTreeSet;
use std::path::PathBuf;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Model, Project, Say};

fn folder() -> PathBuf {
    std::env::var_os("HOSTSIM_CAPTURES")
        .expect("it names the folder of captures")
        .into()
}

struct Likeness {
    preset: String,
    capture: Value,
    /// For each column of the table, the checks that agree and all the checks.
    scores: [(u32, u32); 4],
}

/// What a payload tells a model, apart from its wording.
#[derive(Debug, PartialEq, Default)]
struct Gist {
    aborted: bool,
    marks: BTreeSet<String>,
    /// The numbered lines that are there whole.
    lines: BTreeSet<u64>,
}

impl Gist {
    fn of(payload: &Value) -> Self {
        // The error of an aborted run goes to the host's caller, not to the model.
        if payload["run_aborted"] == true {
            return Self {
                aborted: true,
                ..Self::default()
            };
        }
        let text = payload.to_string();
        let marks = Regex::new(r"PROBE_[A-Z_]+|probe://linked|iVBOR").unwrap();
        let mut marks: BTreeSet<_> = marks
            .find_iter(&text)
            .map(|found| found.as_str().to_owned())
            .collect();
        marks.extend(
            Regex::new(r#""error\\?":|Error: PROBE"#)
                .unwrap()
                .is_match(&text)
                .then(|| "flagged".into()),
        );
        // A capture keeps a long text only as the ranges of its lines.
        let lines = match Regex::new(r#""whole_lines_kept":(\[.*?\]\])"#)
            .unwrap()
            .captures(&text)
        {
            Some(ranges) => serde_json::from_str::<Vec<[u64; 2]>>(&ranges[1])
                .unwrap()
                .iter()
                .flat_map(|[from, to]| *from..=*to)
                .collect(),
            None => Regex::new(r"L(\d{4}) x{93}")
                .unwrap()
                .captures_iter(&text)
                .map(|line| line[1].parse().unwrap())
                .collect(),
        };
        Self {
            aborted: false,
            marks,
            lines,
        }
    }
}

impl Likeness {
    fn check<T: PartialEq + std::fmt::Debug>(
        &mut self,
        column: usize,
        what: &str,
        ours: T,
        real: T,
    ) {
        if ours != real {
            println!(
                "{}, {what}:\n  ours {:.600}\n  real {:.600}",
                self.preset,
                format!("{ours:?}"),
                format!("{real:?}")
            );
        }
        self.scores[column].0 += u32::from(ours == real);
        self.scores[column].1 += 1;
    }

    fn project(&self, flags: &str, host: &str) -> Project {
        let project = Project::empty();
        let command = json!(
            [
                "python3",
                folder().join("probe_server.py").to_str().unwrap()
            ]
            .into_iter()
            .chain(flags.split_whitespace())
            .collect::<Vec<_>>()
        );
        project
            .write(
                "hostsim.toml",
                format!("[servers.probe]\ncommand = {command}\nsandbox = true"),
            )
            .write("cases/c.toml", "[[case]]\nid = 'c'\nask = 'Go.'");
        project.host("h", &format!("extends = 'preset:{}'\n{host}", self.preset))
    }

    fn tools(&self, flags: &str, host: &str) -> Vec<Value> {
        serde_json::from_value(
            self.project(flags, host).json("inspect")["hosts"][0]["tools"].take(),
        )
        .unwrap()
    }

    /// Whether a name is the captured one, but for the digits of a hash.
    fn check_name(&mut self, column: usize, ours: Option<&Value>, real: &Value) {
        let prefix = self.capture["namespace"]["name"]
            .as_str()
            .map(|namespace| format!("{namespace}__"))
            .unwrap_or_default();
        let hashless = |name: &str| {
            Regex::new("_[0-9a-f]{8,12}$")
                .unwrap()
                .replace(name, |hash: &regex::Captures| "#".repeat(hash[0].len()))
                .into_owned()
        };
        self.check(
            column,
            "name",
            ours.and_then(|tool| tool["shown_as"].as_str())
                .map(hashless),
            real.as_str()
                .map(|name| hashless(&format!("{prefix}{name}"))),
        );
    }

    /// Calls a tool up to `times` times. Gives what the model got last, the calls that reached
    /// the server, and the first request.
    fn call(&self, host: &str, name: &str, args: Value, times: usize) -> (Value, usize, String) {
        let name = name.to_owned();
        let model = Model::new(move |ask| {
            if ask.results.len() < times {
                Say::call(&name, args.clone())
            } else {
                Say::text("Done.")
            }
        });
        let api = match self.capture["api"].as_str().unwrap() {
            "openai-chat-completions" => "openai-chat",
            "gemini-generate-content" => "gemini",
            same => same,
        };
        let project =
            self.project("--log log", host)
                .model_with("m", &model, &format!("api = '{api}'"));
        project.json("run --trials 1");
        let (asked, reached) = (
            model.asked(),
            project.read("log").matches("tools/call").count(),
        );
        let turns = ["messages", "input", "contents"]
            .iter()
            .find_map(|key| asked.last()?.body[key].as_array())
            .unwrap();
        let after_call = turns
            .rsplit(|turn| {
                ["tool_calls", "functionCall", "\"function_call\""]
                    .iter()
                    .any(|call| turn.to_string().contains(call) && turn["role"] != "tool")
            })
            .next();
        let payload = if asked.len() > times {
            json!(after_call)
        } else {
            json!({"run_aborted": true})
        };
        (payload, reached, asked[0].raw.clone())
    }

    fn compare_listing(&mut self, tools: &[Value]) {
        for real in self.capture["tools"].as_array().unwrap().clone() {
            let mut real = real.get("function").unwrap_or(&real).clone();
            let mut ours = tools
                .iter()
                .find(|tool| tool["description"] == real["description"])
                .cloned()
                .unwrap_or_default();
            self.check_name(0, Some(&ours), &real["name"]);
            let key = if real.get("parametersJsonSchema").is_some() {
                "parametersJsonSchema"
            } else {
                "parameters"
            };
            let schemas = [ours["parameters"].take(), real[key].take()].map(|mut schema| {
                schema
                    .pointer_mut("/properties/wait_for_previous/description")
                    .map(Value::take);
                schema
            });
            self.check(1, "schema", &schemas[0], &schemas[1]);
        }
    }

    fn compare_calls(&mut self, tools: &[Value]) {
        let capture = self.capture.clone();
        let shown = |name: &str| {
            tools.iter().find(|tool| tool["name"] == name).unwrap()["shown_as"]
                .as_str()
                .unwrap()
        };
        for (name, real) in capture["results"].as_object().unwrap() {
            let args = json!({"color": "red", "home": {"city": "Oslo"}});
            let args = args
                .as_object()
                .unwrap()
                .clone()
                .into_iter()
                .filter(|(key, _)| {
                    [("schema_constraints", "color"), ("schema_refs", "home")]
                        .contains(&(name, key))
                });
            self.check(
                2,
                name,
                Gist::of(
                    &self
                        .call("", shown(name), Value::Object(args.collect()), 1)
                        .0,
                ),
                Gist::of(real),
            );
        }
        let (unknown, _, first_request) = self.call("", "no_such_tool", json!({}), 1);
        self.check(
            3,
            "instructions",
            first_request.contains("PROBE_INSTRUCTIONS"),
            capture["instructions_reached_model"] == true,
        );
        if let Some(real) = capture.get("unknown_tool") {
            self.check(3, "unknown tool", Gist::of(&unknown), Gist::of(real));
        }
        if !capture["denial"].is_null() {
            // opencode was set to go on after a denial, so that its message could be seen.
            let goes_on = if self.preset == "opencode" {
                "on_denial = 'tell'"
            } else {
                ""
            };
            let (ours, reached, _) = self.call(
                &format!("[approval]\ndefault = 'ask'\nuser = 'decline'\n{goes_on}"),
                shown("destructive_action"),
                json!({}),
                1,
            );
            let real = Gist {
                aborted: capture["denial"]["no_result_message"] == true,
                ..Gist::of(&capture["denial"])
            };
            self.check(3, "denial", (Gist::of(&ours), reached), (real, 0));
        }
        if let Some(real) = capture.get("invalid_arguments") {
            let (ours, reached, _) = self.call(
                "",
                shown("schema_constraints"),
                json!({"color": "blue", "count": 99}),
                1,
            );
            self.check(
                3,
                "invalid arguments",
                (Gist::of(&ours), reached == 1),
                (Gist::of(&real["result"]), real["reached_server"] == true),
            );
        }
        if let Some(real) = capture.get("repeated_errors") {
            self.check(
                3,
                "repeated errors",
                json!(self.call("", shown("error_result"), json!({}), 3).1),
                real["called"].clone(),
            );
        }
        if let Some(real) = capture["unattended_default"]["reached_server"].as_array() {
            for name in ["structured_result", "destructive_action"] {
                self.check(
                    3,
                    "an absent user",
                    self.call("approval.user = 'absent'", shown(name), json!({}), 1)
                        .1
                        == 1,
                    real.contains(&name.into()),
                );
            }
        }
    }

    fn compare_many(&mut self) {
        let Some(real) = self.capture.get("many_tools").cloned() else {
            return;
        };
        let tools = self.tools("--edge --many 200", "");
        let named = |start: &str| {
            tools
                .iter()
                .find(|tool| tool["name"].as_str().unwrap().starts_with(start))
        };
        self.check(
            3,
            "tools listed",
            json!(
                tools
                    .iter()
                    .filter(|tool| tool["deferred"] == false)
                    .count()
            ),
            real["in_first_request"].clone(),
        );
        for (name, shown) in real["colliding_names"].as_object().into_iter().flatten() {
            self.check_name(3, named(name), shown);
        }
        if let Some(kept) = real.get("wide_schema_descriptions_kept") {
            self.check_name(3, named("nnn"), &real["name_of_128_characters"]);
            self.check(
                3,
                "a large schema",
                &json!(
                    named("wide").unwrap()["parameters"]
                        .to_string()
                        .matches("Parameter.")
                        .count()
                ),
                kept,
            );
        }
    }
}

#[test]
#[ignore = "second suite"]
fn each_captured_preset_agrees_with_its_capture() {
    let mut other_checks = Vec::new();
    for host in Project::empty().json("hosts")["hosts"]
        .as_array()
        .unwrap()
        .iter()
        // That one comes from `profile`, whose test runs the program itself.
        .filter(|host| host["grade"] == "captured" && host["host"] != "preset:claude-code")
    {
        let preset = host["host"]
            .as_str()
            .unwrap()
            .trim_start_matches("preset:")
            .to_owned();
        let capture = serde_json::from_slice(
            &std::fs::read(folder().join(format!("{preset}.json"))).unwrap(),
        )
        .unwrap();
        let mut likeness = Likeness {
            preset,
            capture,
            scores: Default::default(),
        };
        let tools = likeness.tools("", "");
        likeness.compare_listing(&tools);
        likeness.compare_calls(&tools);
        likeness.compare_many();
        let Likeness { preset, scores, .. } = likeness;
        assert_eq!(
            scores[..3],
            [(11, 11); 3],
            "{preset}: names, schemas and results"
        );
        assert_eq!(scores[3].0, scores[3].1, "{preset}: the other checks");
        other_checks.push(scores[3].1);
    }
    assert_eq!(other_checks, [8, 12, 12, 10, 10, 10, 12, 1, 1, 10, 10]);
}
