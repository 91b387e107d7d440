//! A trial told step by step, for the terminal and the page alike.

use serde::Serialize;
use serde_json::{Value, json};

use crate::json::{diff, spaced, to_json, word};
use crate::mcp::Catalog;
use crate::model::Stop;
use crate::project::Case;
use crate::store::SavedTrial;
use crate::text::{count, head, some_of, tail, unique};
use crate::trial::grade::{Failure, Grading, Outcome};
use crate::trial::trace::{Call, Delivery, Event};

/// The rest of a long text is in `show --raw` and in the JSON.
const TEXT_CHARS: usize = 1_200;
const OUTPUT_CHARS: usize = 400;

#[derive(Serialize)]
pub struct Story {
    /// Such as "fails (arguments)".
    pub outcome: String,
    pub passed: bool,
    pub model: String,
    pub rehearsed: bool,
    pub number: u32,
    /// The tools that the case is about.
    pub definitions: Vec<Definition>,
    /// What the model was given ahead of the question.
    pub setting: Vec<Step>,
    pub steps: Vec<Step>,
}

#[derive(Serialize)]
pub struct Definition {
    pub tool: String,
    pub published: Value,
    /// Such as "shown as published".
    pub fate: String,
    /// From what the server published to what the model saw.
    pub diff: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Step {
    pub label: &'static str,
    pub text: String,
    /// This is where it first went wrong.
    pub wrong: bool,
}

fn step(label: &'static str, text: impl AsRef<str>) -> Step {
    let text = text.as_ref().trim();
    let kept = head(text, TEXT_CHARS);
    let more = text[kept.len()..].chars().count();
    let text = if more == 0 {
        kept.to_owned()
    } else {
        format!("{kept}… ({} more)", count(more, "character"))
    };
    Step {
        label,
        text,
        wrong: false,
    }
}

impl Story {
    /// `published` is the catalog before any patch.
    pub fn new(case: &Case, trial: &SavedTrial, published: &Catalog) -> Self {
        let SavedTrial { prepared, trace } = trial;
        let grading = Grading::new(case, &prepared.view, trace);
        let outcome = grading.outcome(&prepared.setup);
        let failure = match &outcome {
            Outcome::Fail(failure) | Outcome::Blocked(failure) => Some(failure),
            _ => None,
        };
        let mark = |failure: &Failure| Step {
            wrong: true,
            ..step(
                "✗",
                format!("{}: {}", word(&failure.kind), failure.sentence),
            )
        };
        let mut steps = Vec::new();
        for (at, event) in trace.events.iter().enumerate() {
            steps.extend(tell(event, grading.expected_at(at)));
            // A failure of the end is marked after the state and the judge, which it may be about.
            steps.extend(
                failure
                    .filter(|failure| failure.at == at && at + 1 < trace.events.len())
                    .map(mark),
            );
        }
        let reads = case.state.iter().zip(&trace.state);
        steps.extend(reads.filter_map(|(check, read)| {
            Some(step(
                "state",
                format!("{}: {}", check.tool, spaced(read.after.as_ref()?)),
            ))
        }));
        steps.extend(trace.judged.iter().map(|judged| {
            step(
                "judge",
                format!(
                    "{}: {}",
                    if judged.passed { "pass" } else { "fail" },
                    judged.reason
                ),
            )
        }));
        steps.extend(
            failure
                .filter(|failure| failure.at + 1 >= trace.events.len())
                .map(mark),
        );
        let output = trace
            .program
            .iter()
            .map(|run| run.output.trim())
            .filter(|text| !text.is_empty());
        let plain = output.map(|text| anstream::adapter::strip_str(text).to_string());
        steps.extend(plain.map(|text| step("printed", tail(&text, OUTPUT_CHARS))));
        let mut no_result = |why: String| {
            steps.push(Step {
                wrong: true,
                ..step("!", why)
            });
            "has no result".into()
        };
        let said = match &outcome {
            Outcome::Pass => "passes".into(),
            Outcome::Fail(failure) => format!("fails ({})", word(&failure.kind)),
            Outcome::Blocked(_) => "is blocked, as intended".into(),
            Outcome::Error(why) => no_result(why.clone()),
            Outcome::Skipped(why) => no_result(why.to_string()),
        };
        let expected = case
            .expected()
            .iter()
            .flat_map(|call| call.tool.iter().map(String::as_str));
        let tools = unique(
            expected
                .chain(trace.calls().map(|(_, call)| call.name()))
                .filter_map(|name| Some(&published.find(name)?.id)),
        );
        Self {
            outcome: said,
            passed: outcome == Outcome::Pass,
            model: prepared.setup.model.clone(),
            rehearsed: trace.rehearsed,
            number: trace.number,
            definitions: tools
                .into_iter()
                .filter_map(|id| definition(id, trial, published))
                .collect(),
            setting: setting(case, trial),
            steps,
        }
    }
}

/// A definition in the terms in which a model gets it.
pub fn as_offered(name: &str, description: &str, parameters: &Value) -> Value {
    json!({"name": name, "description": description, "parameters": parameters})
}

fn definition(id: &str, trial: &SavedTrial, published: &Catalog) -> Option<Definition> {
    let tool = published.find(id)?;
    let view = &trial.prepared.view;
    let published = as_offered(&tool.name, tool.description(), tool.schema());
    let seen = view
        .showing(id)
        .map(|shown| as_offered(&shown.name, &shown.description, &shown.parameters));
    let diff = seen
        .as_ref()
        .map(|seen| diff(&published, seen))
        .unwrap_or_default();
    let fate = match view.why_omitted(id) {
        Some(why) => format!("not shown, as {why}"),
        None if diff.is_empty() => "shown as published".into(),
        None => "changed from what the server published (-) to what the model saw (+)".into(),
    };
    Some(Definition {
        tool: id.into(),
        published,
        fate,
        diff,
    })
}

fn setting(case: &Case, SavedTrial { prepared, trace }: &SavedTrial) -> Vec<Step> {
    let view = &prepared.view;
    let omitted: Vec<_> = view.omitted.iter().map(|(id, _)| id).collect();
    let hidden = if omitted.is_empty() {
        String::new()
    } else {
        format!("; not shown: {}", some_of(&omitted, 8))
    };
    let mut steps = vec![step(
        "tools",
        format!("{} shown{hidden}", view.offered(&[]).count()),
    )];
    if let Some((run, setup)) = trace.program.as_ref().zip(prepared.setup.program.as_ref()) {
        let version = run
            .version
            .as_ref()
            .map(|it| format!("version {it}; "))
            .unwrap_or_default();
        let differences = count(run.settings.len(), "difference");
        steps.push(step(
            "program",
            format!("{version}{differences} between its taps"),
        ));
        let undone: Vec<_> = setup.undone.iter().map(|setting| setting.text()).collect();
        steps.extend((!undone.is_empty()).then(|| step("undone", some_of(&undone, 4))));
    }
    steps.extend(
        prepared
            .setup
            .patches
            .iter()
            .map(|patch| step("patch", patch)),
    );
    steps.extend(
        [&view.system, &view.preamble]
            .into_iter()
            .filter(|text| !text.is_empty())
            .map(|text| step("prompt", text)),
    );
    steps.extend(case.expected().iter().map(|call| {
        let condition = call
            .condition
            .as_ref()
            .map(|condition| format!(" where {}", condition.as_str()))
            .unwrap_or_default();
        step(
            "expected",
            format!(
                "{} {}{condition}{}",
                call.name(),
                spaced(&to_json(&call.args)),
                if call.error { ", to fail" } else { "" }
            ),
        )
    }));
    steps
}

fn tell(event: &Event, expected: bool) -> Vec<Step> {
    match event {
        Event::User(text) => vec![step("user", text)],
        Event::Model {
            text,
            stop: Stop::Finished,
        } => (!text.trim().is_empty())
            .then(|| step("model", text))
            .into_iter()
            .collect(),
        Event::Model { text, stop } => vec![step("model", format!("[{}] {text}", word(stop)))],
        Event::ToolsChanged(names) => vec![step("tools", format!("now {}", some_of(names, 12)))],
        Event::Call(call) => tell_call(call, expected),
    }
}

fn what_the_host_did(call: &Call) -> Option<String> {
    match &call.delivery {
        Delivery::Blocked(_) if call.asked => Some("asked the user, who declined".to_owned()),
        Delivery::Blocked(_) if call.remembered => Some("remembered an earlier no".into()),
        Delivery::Blocked(item) => Some(format!("stopped it (approval: {item})")),
        Delivery::Withheld if call.tool.is_none() => {
            Some("never got it: hostsim withholds a call to the program's own tool".into())
        }
        _ if call.held_back => {
            Some("let it go, but hostsim answered it: you have not allowed this write".into())
        }
        Delivery::Script => Some("ran it".into()),
        Delivery::Withheld => Some("let it go, but hostsim withheld it from the server".into()),
        Delivery::Invalid => Some("refused the arguments".into()),
        Delivery::TimedOut => Some("gave up waiting".into()),
        Delivery::Unknown => Some("knows no such tool".into()),
        Delivery::Builtin | Delivery::Search => Some("answered it itself".into()),
        _ => call.asked.then(|| "asked the user, who approved".into()),
    }
}

fn tell_call(call: &Call, expected: bool) -> Vec<Step> {
    let mut steps = vec![step(
        "call",
        format!(
            "{} {}{}",
            call.shown_as,
            spaced(&call.args.to_string()),
            if expected { " ✓" } else { "" }
        ),
    )];
    steps.extend(what_the_host_did(call).map(|text| step("host", text)));
    let sender = if call.arguments_patched {
        "patch"
    } else {
        "host"
    };
    steps.extend(
        call.sent_args
            .as_ref()
            .map(|args| step(sender, format!("sent {args}"))),
    );
    steps.extend(call.confirmations.iter().map(|asked| {
        step(
            "server",
            format!("asked \"{}\": {}", asked.message, word(&asked.reply)),
        )
    }));
    let flagged = |is_error: bool, text: String| {
        if is_error {
            format!("[error] {text}")
        } else {
            spaced(&text)
        }
    };
    let images = |images: usize| "\n[image]".repeat(images);
    let seen = flagged(
        call.seen.is_error,
        call.seen.text()
            + &images(
                call.seen
                    .parts
                    .iter()
                    .filter(|part| part.as_text().is_none())
                    .count(),
            ),
    );
    let returned = call.result.as_ref().map(|result| {
        // The two halves of a result often say the same.
        let text = result.text();
        let is_the_text =
            |half: &Value| serde_json::from_str::<Value>(&text).is_ok_and(|parsed| parsed == *half);
        let repeats = result.content.len() == 1
            && result.structured_content.as_ref().is_some_and(is_the_text);
        let text = if repeats || text == call.seen.text() {
            text
        } else {
            result.everything()
        };
        flagged(
            result.is_error,
            text + &images(
                result
                    .content
                    .iter()
                    .filter(|block| block["type"] == "image")
                    .count(),
            ),
        )
    });
    let source = match call.delivery {
        Delivery::Stubbed => "stub",
        Delivery::Patched => "patched",
        _ if call.result_patched => "patched",
        _ => "result",
    };
    steps.extend(returned.as_ref().map(|text| step(source, text)));
    let breaches = call.breaches.iter();
    steps.extend(breaches.map(|breach| {
        step(
            "warning",
            format!("this breaks the protocol: {}", breach.text),
        )
    }));
    if returned.as_ref() != Some(&seen) && call.delivery != Delivery::Lost {
        steps.push(step(
            "seen as",
            if seen.is_empty() { "(nothing)" } else { &seen },
        ));
    }
    steps
}
