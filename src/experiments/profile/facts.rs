//! What a model can tell of a definition or a result, whatever words a host puts around it.
//! Two hosts agree on one where these facts are equal.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::probe::{ERROR_CODE, Kind, Sample};
use crate::driver::program::CapturedCall;
use crate::host::Shown;
use crate::mcp::Tool;

static MARK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"MARK\d").expect("a valid pattern"));
static HASH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("_[0-9a-f]{6,}$").expect("a valid pattern"));
/// Fewer characters than this can match by chance.
const LEAST_KEPT: usize = 12;

/// Each is an aspect, in words for `not_simulated`, and its value.
pub type Facts = BTreeSet<(&'static str, String)>;

/// The greatest length up to `most` that `holds`, which is true of every shorter one.
fn longest(most: usize, holds: impl Fn(usize) -> bool) -> usize {
    let mut low = 0;
    let mut high = most;
    while low < high {
        let middle = (low + high).div_ceil(2);
        if holds(middle) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    if low < LEAST_KEPT.min(most) { 0 } else { low }
}

/// How much of the start of `sent`, which is ASCII, is in `shown`.
pub fn kept_head(sent: &str, shown: &str) -> usize {
    longest(sent.len(), |length| {
        sent.get(..length).is_some_and(|part| shown.contains(part))
    })
}

pub fn kept_tail(sent: &str, shown: &str) -> usize {
    longest(sent.len(), |length| {
        shown.contains(&sent[sent.len() - length..])
    })
}

pub fn hash_digits(name: &str) -> Option<usize> {
    HASH.find(name).map(|hash| hash.len() - 1)
}

pub fn of_definition(tool: &Tool, shown: Option<&Shown>) -> Facts {
    let Some(shown) = shown else {
        return [("whether it is shown", String::new())].into();
    };
    let kept = kept_head(tool.description(), &shown.description);
    let mut facts = Facts::from([
        (
            "its name",
            format!(
                "{} {:?}",
                HASH.replace(&shown.name, ""),
                hash_digits(&shown.name)
            ),
        ),
        ("how much of its description is kept", kept.to_string()),
        (
            "words added to its description",
            (shown.description.trim().len() > kept).to_string(),
        ),
        ("strictness", shown.strict.to_string()),
    ]);
    add_schema(
        &mut facts,
        "",
        &shown.parameters,
        &tool.schema().to_string(),
    );
    facts
}

fn add_schema(facts: &mut Facts, at: &str, node: &Value, published: &str) {
    let value = match node {
        Value::Object(map) => {
            for (key, child) in map {
                add_schema(facts, &format!("{at}/{key}"), child, published);
            }
            if at.ends_with("/properties") {
                let sorted = map
                    .keys()
                    .filter(|name| published.contains(*name))
                    .is_sorted();
                facts.insert(("the order of its parameters", format!("{at} {sorted}")));
            }
            String::new()
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for (index, child) in items.iter().enumerate() {
                add_schema(facts, &format!("{at}/{index}"), child, published);
            }
            String::new()
        }
        Value::String(text) if at.ends_with("/description") => {
            kept_head(text, published).to_string()
        }
        other => other.to_string(),
    };
    facts.insert(("its schema", format!("{at} {value}")));
}

pub fn of_call(sample: &Sample, call: &CapturedCall) -> Facts {
    if sample.kind == Kind::Arguments {
        let fact = |args: &Value| {
            (
                "what reaches the server",
                format!("{} {}", args["part"], args["count"]),
            )
        };
        return call.arrived.iter().map(fact).collect();
    }
    let Some(seen) = &call.seen else {
        return [("whether the run ends", String::new())].into();
    };
    // This is how an API with no flag carries it.
    let whole = seen.text();
    let text = whole.strip_prefix("Error: ").unwrap_or(&whole);
    let flagged = seen.is_error || text.len() < whole.len();
    if sample.kind != Kind::Marked {
        let sent = sample.call.result.text();
        let share = match kept_head(&sent, text) {
            _ if text.contains(&sent) => "all",
            0 if kept_tail(&sent, text) == 0 => "nothing",
            _ => "part",
        };
        return [("how much is kept", share.into())].into();
    }
    let marks: Vec<_> = MARK.find_iter(text).collect();
    let between: Vec<_> = MARK.split(text).collect();
    let has_words = |text: &str| text.contains(char::is_alphanumeric);
    let mut facts = Facts::from([
        ("how an error is marked", flagged.to_string()),
        (
            "the error's code",
            text.contains(&ERROR_CODE.to_string()).to_string(),
        ),
        (
            "words added to it",
            between.iter().any(|text| has_words(text)).to_string(),
        ),
        (
            "whether it is JSON",
            [r#""uri""#, r#""content""#, r#"["MARK"#]
                .map(|sign| text.contains(sign))
                .map(|found| found.to_string())
                .concat(),
        ),
    ]);
    let images = seen
        .parts
        .iter()
        .filter(|part| part.as_text().is_none())
        .count();
    facts.extend((images > 0).then(|| ("its image", String::new())));
    facts.extend((images > 0 && seen.images_apart).then(|| ("its image", "apart".into())));
    for mark in &marks {
        let times = marks
            .iter()
            .filter(|other| other.as_str() == mark.as_str())
            .count();
        facts.insert(("which parts are kept", format!("{} {times}", mark.as_str())));
    }
    let plain = |block: &Value| {
        block["type"] == "text"
            && block["text"]
                .as_str()
                .is_some_and(|text| text.starts_with("MARK"))
    };
    let result = &sample.call.result;
    if !marks.is_empty()
        && !result.is_error
        && result.structured_content.is_none()
        && result.content.iter().all(plain)
    {
        facts.insert((
            "words added to it",
            format!("after {}", has_words(between[marks.len()])),
        ));
        let inner = between[1..marks.len()]
            .iter()
            .filter(|text| !has_words(text));
        facts.extend(inner.map(|text| ("how blocks are joined", text.to_string())));
        let apart = seen
            .parts
            .iter()
            .filter_map(|part| part.as_text())
            .filter(|text| MARK.is_match(text));
        facts.insert(("how blocks are joined", apart.count().to_string()));
    }
    facts
}
