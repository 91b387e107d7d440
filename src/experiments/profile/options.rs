//! The settings that are found by trying them. Every sentence here is hostsim's own.

use serde_json::{Value, json};

use super::facts::hash_digits;
use super::probe::{PLAIN, Probe, UNKNOWN_KEYWORD};
use crate::host::View;
use crate::host::listing::Rewrite;
use crate::mcp::schema;
use crate::text::unique;

/// The limits that the vendors' APIs set on a name.
const NAME_LIMITS: [usize; 2] = [64, 128];

pub enum Choice {
    /// Sets of keys, of which the best is taken.
    OneOf(Vec<Value>),
    /// An entry that a list has or lacks.
    Entry(&'static str, Value),
}

/// The key left out, and then with each of these values.
fn values_of(key: &str, values: Value) -> Vec<Value> {
    let values = values.as_array().into_iter().flatten();
    [&Value::Null]
        .into_iter()
        .chain(values)
        .map(|value| json!({key: value}))
        .collect()
}

fn one_of(key: &str, values: Value) -> Choice {
    Choice::OneOf(values_of(key, values))
}

/// For settings of which neither looks right without the other.
fn together(some: &[Value], others: &[Value]) -> Choice {
    let pairs = some
        .iter()
        .flat_map(|one| others.iter().map(move |other| [one, other]));
    let keys = |pair: [&Value; 2]| {
        pair.into_iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    };
    Choice::OneOf(pairs.map(keys).collect())
}

fn keywords(probe: &Probe) -> Vec<&str> {
    let nodes = probe
        .catalog
        .tools
        .iter()
        .flat_map(|tool| schema::nodes(tool.schema()));
    unique(nodes.flat_map(|(_, node)| node.keys().map(String::as_str)))
}

/// Rewrites come ahead of dropped keywords, which would explain half of what a rewrite does.
pub fn listing(probe: &Probe, view: &View) -> Vec<Choice> {
    let names = || view.tools.iter().map(|shown| shown.name.as_str());
    let longest = names().map(str::len).max();
    let overflows = ["cut", "middle", "hash"].map(|way| {
        json!({"name_max": longest, "name_overflow": way, "hash_digits": names().find_map(hash_digits)})
    });
    let prefix = view
        .showing(PLAIN)
        .map_or(0, |shown| shown.name.len().saturating_sub(PLAIN.len()));
    let too_long =
        NAME_LIMITS.map(|limit| [format!("tool | length > {}", limit.saturating_sub(prefix))]);
    let mut choices = vec![
        together(
            &values_of("name_chars", json!(["A-Za-z0-9_-", "A-Za-z0-9_"])),
            &values_of("collision", json!(["first-wins", "last-wins", "hash"])),
        ),
        Choice::OneOf(overflows.into()),
        one_of("drop_when", json!(too_long)),
        one_of("strict", json!([true])),
        one_of("refs", json!(["inline", "erase"])),
        one_of("close_objects", json!(["root", "unset"])),
        one_of(
            "drop_descriptions_over",
            json!([2_000, 4_000, 5_000, 10_000]),
        ),
    ];
    let rewrites = schemars::schema_for!(Rewrite);
    let rewrites = rewrites.as_value()["enum"].as_array().into_iter().flatten();
    choices.extend(rewrites.map(|name| Choice::Entry("rewrites", name.clone())));
    choices.extend(
        keywords(probe)
            .into_iter()
            .map(|name| Choice::Entry("drop_keywords", name.into())),
    );
    if !view.omitted.is_empty() {
        let refused = keywords(probe).into_iter();
        choices.extend(refused.map(|name| Choice::Entry("refuse_keywords", name.into())));
    }
    choices
}

/// A host that drops a keyword which no standard has is taken to keep only those that it knows.
pub fn generalise_keywords(probe: &Probe, listing: &mut Value) {
    let dropped = listing["drop_keywords"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    if dropped.contains(&UNKNOWN_KEYWORD.into()) {
        // A keyword that a rewrite replaces is never there to be dropped, so keeping it does no harm.
        let kept = keywords(probe)
            .into_iter()
            .filter(|name| !dropped.contains(&(*name).into()));
        (listing["keep_keywords"], listing["drop_keywords"]) = (kept.collect(), Value::Null);
    }
}

pub fn results() -> Vec<Choice> {
    let said = "{{ tool }} failed, and said: {{ message }}";
    let coded = "{{ tool }} failed with code {{ code }}, and said: {{ message }}";
    let wrappings = [
        json!({"header": null, "block": null}),
        json!({"header": "The tool returned:", "block": null}),
        json!({"header": null, "block": "<result>\n{{ text }}\n</result>"}),
    ];
    vec![
        together(
            &values_of(
                "content",
                json!(["text", "text-first", "structured", "json"]),
            ),
            &wrappings,
        ),
        one_of("separator", json!(["\n", "\n\n", " ", ""])),
        one_of("json_array", json!([true])),
        one_of("empty", json!(["The tool returned nothing."])),
        one_of("images", json!(["message", "drop"])),
        one_of("drop_user_only", json!([true])),
        one_of(
            "resource_link",
            json!([
                "drop",
                "abort",
                "A link to {{ name }}: {{ uri }}",
                "A link to {{ uri }}"
            ]),
        ),
        one_of("resource_json", json!([true])),
        one_of("drop_error_flag", json!([true])),
        one_of(
            "error",
            json!(["drop", "abort", said, "{{ tool }} failed."]),
        ),
        one_of(
            "protocol_error",
            json!(["drop", "abort", said, coded, "{{ tool }} failed."]),
        ),
    ]
}

pub fn arguments() -> Vec<Choice> {
    vec![
        one_of("validate_arguments", json!([true])),
        one_of("stringify_arguments", json!([true])),
    ]
}
