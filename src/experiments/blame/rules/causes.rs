//! From confirmed changes to a verdict with its causes, in words.

use crate::experiments::blame::evidence::Evidence;
use crate::experiments::blame::search::ConfirmedCause;
use crate::experiments::verdict::{Blame, Cause, Confidence, Named, Proof, Reason, Verdict};
use crate::host::{Change, Dimension};
use crate::json::word;
use crate::text::{list, some_of};

/// The causes that someone should mend, a definition's first.
pub fn blamed(evidence: &Evidence) -> Vec<ConfirmedCause> {
    let mut causes = evidence.causes.clone();
    causes.retain(|cause| !cause.members.iter().all(Change::lifts_intended));
    // A definition is to blame only where no change to the host would do in its place.
    for cause in causes.iter_mut().filter(|cause| !cause.members.iter().all(Change::is_patch)) {
        if let Some(at) = cause.members.iter().position(Change::is_patch) {
            cause.members.remove(at);
            cause.tests.remove(at);
        }
    }
    causes.sort_by_key(|cause| !cause.members[0].is_patch());
    causes
}

pub fn confirmed(evidence: &Evidence) -> Option<Blame> {
    let first = evidence.causes.first()?;
    let intended =
        evidence.causes.iter().filter(|cause| cause.members.iter().all(Change::lifts_intended));
    let intended = list(intended.map(|cause| describe(cause, evidence).text), "and");
    let causes: Vec<_> = blamed(evidence).iter().map(|cause| describe(cause, evidence)).collect();
    let Some(party) = causes.first().map(|cause| cause.party) else {
        let why = format!("the host marks {intended} as intended");
        return Some(Blame::neither(Reason::Intended, Confidence::Confirmed, why));
    };
    let stopped = (!intended.is_empty())
        .then(|| format!("it would still be stopped by {intended}, as intended"));
    let left = evidence.partly_cured.as_ref().and_then(|cured| {
        let left = &cured.typical()?.failure;
        Some(format!(
            "to {} ends this failure, but the cell then passes only {}. What is left is {}: {}",
            first.members[0].text(),
            cured.tally(),
            word(&left.kind),
            left.sentence
        ))
    });
    Some(Blame::new(party, Some(Confidence::Confirmed), causes).noting(stopped).noting(left))
}

fn describe(cause: &ConfirmedCause, evidence: &Evidence) -> Cause {
    let model = &evidence.model;
    let named = |dimension, item: &str, missing| {
        Some(Named { dimension, item: item.to_owned(), missing, seen: None })
    };
    let mut tools = Vec::new();
    let (texts, settings): (Vec<_>, Vec<_>) = (cause.members.iter())
        .map(|member| match member {
            Change::Lift(setting) => {
                let (named, seen) =
                    (named(setting.dimension, &setting.item, false), setting.seen.clone());
                (setting.text(), named.map(|named| Named { seen, ..named }))
            }
            Change::Add(setting) if setting.is_hidden_tool() => {
                (format!("showing {}", setting.item), named(setting.dimension, &setting.item, true))
            }
            Change::Add(setting) => (
                format!("the lack of {}", setting.text()),
                named(setting.dimension, &setting.item, true),
            ),
            Change::Model(_) => {
                (format!("the model {model}"), named(Dimension::Model, model, false))
            }
            Change::Patch(patch) => {
                tools = patched_tools(patch, evidence);
                (definition_of(&tools), None)
            }
        })
        .unzip();
    let tested = &cause.tests[0];
    Cause {
        party: if cause.members[0].is_patch() { Verdict::ToolDefinition } else { Verdict::Host },
        settings: settings.into_iter().flatten().collect(),
        tools,
        text: texts.join(", together with "),
        with: Some(tested.with.tally()),
        without: Some(tested.without.tally()),
        proof: Proof {
            failing: tested.with.typical().map(|failed| failed.trial),
            passing: tested.without.good_example(),
        },
    }
}

/// The tools that a patch touches, narrowed to those of this case if it touches any of them.
fn patched_tools(patch: &str, evidence: &Evidence) -> Vec<String> {
    let touched =
        evidence.patches.iter().filter(|(name, _)| name == patch).flat_map(|(_, tools)| tools);
    let expected =
        |tool: &&String| evidence.case.expected().iter().any(|call| call.tool.contains(tool));
    let own: Vec<_> = touched.clone().filter(expected).cloned().collect();
    if own.is_empty() { touched.cloned().collect() } else { own }
}

pub fn definition_of(tools: &[String]) -> String {
    match tools {
        [] => "the server's instructions".into(),
        [tool] => format!("the definition of {tool}"),
        _ => format!("the definitions of {}", some_of(tools, 4)),
    }
}
