//! The profile that imitates a program. Settings are fitted by comparing what the simulated hooks
//! make of the probe with what the program made of it. No I/O.

mod facts;
mod file;
mod measure;
mod options;
mod probe;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

pub use probe::Probe;

use crate::driver::program::{Capture, CapturedCall};
use crate::host::{Behaviour, Host, HostEra, Route, Vendor};
use crate::json::merge;
use crate::project::Api;
use crate::text::{count, list, unique};
use facts::Facts;
use options::Choice;
use probe::{Kind, Sample};

const NOT_PROBED: &str =
    "approval prompts, time limits and servers that break the protocol, which were not tried";

/// The text of a host's file. `version` names the program's copy. Nothing that the program worded is in the profile.
pub fn imitate(
    host: &Host,
    probe: &Probe,
    capture: &Capture,
    era: HostEra,
    version: &str,
    today: &str,
) -> String {
    let real_definitions = definitions(probe, &capture.view);
    let listing_choices = options::listing(probe, &capture.view);
    let listing = fit(
        measure::listing(probe, capture),
        &listing_choices,
        |listing| {
            let view = behaviour(&json!({"listing": listing}))?.view(&probe.catalog);
            Some(distance(&real_definitions, &definitions(probe, &view)))
        },
    );

    let fit_calls = |section: &str, choices: &[Choice], kind| {
        let samples = probe
            .samples
            .iter()
            .zip(&capture.calls)
            .filter(|(sample, _)| sample.kind == kind);
        let (samples, real): (Vec<_>, Vec<_>) = samples
            .map(|(sample, call)| (sample, facts::of_call(sample, call)))
            .unzip();
        fit(json!({}), choices, |keys| {
            Some(distance(
                &real,
                &calls(probe, &samples, &behaviour(&json!({section: keys}))?),
            ))
        })
    };
    let mut results = fit_calls("results", &options::results(), Kind::Marked);
    let wrapping = results["block"]
        .as_str()
        .map_or(0, |block| block.replace("{{ text }}", "").len());
    merge(&mut results, &measure::cuts(probe, capture, wrapping));

    let mut sections = json!({
        "prompt": measure::prompt(probe, capture), "approval": {}, "listing": listing, "results": results,
        "loop": fit_calls("loop", &options::arguments(), Kind::Arguments),
    });
    merge(&mut sections, &measure::connection(capture, era));
    let (gaps, (agreed, all)) = gaps(probe, capture, &behaviour(&sections).unwrap_or_default());
    options::generalise_keywords(probe, &mut sections["listing"]);
    let vendor = match capture.api {
        Api::Anthropic => Some(Vendor::Anthropic),
        Api::Gemini => Some(Vendor::Gemini),
        _ => (!capture.namespaced).then_some(Vendor::OpenAI),
    };
    let own = match capture.own_tools {
        0 => "its own prompt".into(),
        tools => format!("its own prompt, and {} of its own", count(tools, "tool")),
    };
    let caveats = [
        (
            results["spill"] == true,
            "reading a long result back from its file",
        ),
        (
            listing["drop_when"].is_array(),
            "how a longer name of the server leaves less room for a tool's",
        ),
    ];
    let caveats = caveats
        .into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, text)| text.into());
    let not_simulated = [own].into_iter().chain(caveats);
    let mut profile = json!({
        "model": host.profile.model, "owned": host.profile.owned,
        "not_simulated": not_simulated.chain(gaps).chain([NOT_PROBED.into()]).collect::<Value>(),
        "about": {"version": version, "date": today, "grade": "captured", "vendor": vendor},
    });
    merge(&mut profile, &sections);
    let keys = file::write(&pruned(&profile), "");
    format!(
        "# Written by `hostsim profile`. It agrees with the program on {agreed} of {all} probes.\n{keys}"
    )
}

/// Takes each choice that brings `keys` nearer to the program, until none does. Of two that are
/// equally near, the shorter wins, so a setting that a later one made needless goes again.
fn fit(keys: Value, choices: &[Choice], distance: impl Fn(&Value) -> Option<usize>) -> Value {
    let cost = |keys: &Value| {
        (
            distance(keys).unwrap_or(usize::MAX),
            crate::json::strings(keys).len() + size(keys),
        )
    };
    let mut best = pruned(&keys);
    let mut least = cost(&best);
    let mut tried_in_vain = 0;
    for choice in choices.iter().cycle() {
        tried_in_vain += 1;
        for patch in patches(choice, &best) {
            let mut keys = best.clone();
            merge(&mut keys, &patch);
            let keys = pruned(&keys);
            if let Some(cost) = (keys != best)
                .then(|| cost(&keys))
                .filter(|cost| *cost < least)
            {
                best = keys;
                least = cost;
                tried_in_vain = 0;
            }
        }
        if tried_in_vain == choices.len() {
            break;
        }
    }
    best
}

fn size(keys: &Value) -> usize {
    keys.as_object().map_or(0, |keys| keys.len())
}

fn patches(choice: &Choice, keys: &Value) -> Vec<Value> {
    match choice {
        Choice::OneOf(patches) => patches.clone(),
        Choice::Entry(key, entry) => {
            let mut list = keys[key].as_array().cloned().unwrap_or_default();
            if list.extract_if(.., |other| other == entry).count() == 0 {
                list.push(entry.clone());
            }
            vec![json!({*key: list})]
        }
    }
}

/// Without the keys that say nothing.
fn pruned(value: &Value) -> Value {
    let Value::Object(keys) = value else {
        return value.clone();
    };
    let keys = keys.iter().map(|(key, value)| (key.clone(), pruned(value)));
    Value::Object(
        keys.filter(|(_, value)| ![json!(null), json!([]), json!({})].contains(value))
            .collect(),
    )
}

fn behaviour(sections: &Value) -> Option<Behaviour> {
    Behaviour::deserialize(pruned(sections)).ok()
}

fn distance(real: &[Facts], simulated: &[Facts]) -> usize {
    real.iter()
        .zip(simulated)
        .map(|(one, other)| one.symmetric_difference(other).count())
        .sum()
}

fn definitions(probe: &Probe, view: &crate::host::View) -> Vec<Facts> {
    probe
        .catalog
        .tools
        .iter()
        .map(|tool| facts::of_definition(tool, view.showing(&tool.id)))
        .collect()
}

fn calls(probe: &Probe, samples: &[&Sample], behaviour: &Behaviour) -> Vec<Facts> {
    let view = behaviour.view(&probe.catalog);
    let simulate = |sample: &&Sample| {
        let call = &sample.call;
        let name = view.showing(&call.tool).map_or("", |shown| &shown.name);
        let arrived = match behaviour.route(&view, name, &call.args) {
            Route::Server { args, .. } => Some(args),
            _ => None,
        };
        let seen = behaviour
            .results
            .present(&call.tool, &call.result, &mut 0)
            .ok();
        facts::of_call(
            sample,
            &CapturedCall {
                arrived,
                seen,
                names_file: false,
            },
        )
    };
    samples.iter().map(simulate).collect()
}

/// Where `behaviour` still differs from the program, and how much agrees.
fn gaps(probe: &Probe, capture: &Capture, behaviour: &Behaviour) -> (Vec<String>, (usize, usize)) {
    let samples: Vec<_> = probe.samples.iter().collect();
    let topics = probe
        .tool_topics
        .iter()
        .chain(samples.iter().map(|sample| &sample.topic));
    let real_calls = samples
        .iter()
        .zip(&capture.calls)
        .map(|(sample, call)| facts::of_call(sample, call));
    let real = definitions(probe, &capture.view)
        .into_iter()
        .chain(real_calls);
    let simulated = [
        definitions(probe, &behaviour.view(&probe.catalog)),
        calls(probe, &samples, behaviour),
    ]
    .concat();
    let mut gaps = IndexMap::<String, Vec<&String>>::new();
    let mut agreed = 0;
    for ((topic, real), simulated) in topics.zip(real).zip(&simulated) {
        let aspects = unique(
            real.symmetric_difference(simulated)
                .map(|(aspect, _)| *aspect),
        );
        let decisive = aspects.iter().find(|aspect| {
            aspect.starts_with("whether it is shown") || aspect.starts_with("whether the run")
        });
        match decisive {
            _ if aspects.is_empty() => agreed += 1,
            Some(aspect) => gaps.entry((*aspect).into()).or_default().push(topic),
            None => gaps.entry(list(aspects, "and")).or_default().push(topic),
        }
    }
    let told = gaps
        .into_iter()
        .map(|(aspects, topics)| format!("for {}: {aspects}", list(unique(topics), "and")));
    (told.collect(), (agreed, simulated.len()))
}
