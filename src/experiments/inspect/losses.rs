//! What a model misses of a definition once a host has rewritten it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::{Finding, Severity, shapes};
use crate::host::listing::refs::Refs;
use crate::host::{Behaviour, Host, Shown, View};
use crate::json::word;
use crate::mcp::{Tool, schema};
use crate::model::limits;
use crate::text::{grouped, head, some_of};

/// Enough of some instructions to know them by in a program's prompt.
const OPENING_CHARS: usize = 40;

/// What a schema tells a model, by parameter, however it is spelt.
#[derive(Default)]
pub struct Facts {
    /// Each keyword with the length of its text, if it is a description.
    keywords: BTreeMap<(String, String), usize>,
    required: BTreeSet<String>,
    /// Where the keys of an object are the caller's to choose.
    open: BTreeSet<String>,
    keyless: Vec<String>,
    takes_arguments: bool,
}

impl Facts {
    pub fn of(root: &Value) -> Self {
        let takes_arguments = shapes::takes_arguments(root);
        let keyless = shapes::keyless(root, takes_arguments);
        let mut facts = Self {
            keyless,
            takes_arguments,
            ..Self::default()
        };
        let root = Refs::Inline.apply(root);
        for (at, node) in schema::nodes(&root) {
            let place = schema::place(&at);
            for (keyword, value) in node.iter().filter(|(_, value)| !value.is_null()) {
                let keyword = if keyword == "const" { "enum" } else { keyword };
                if ["type", "description"].contains(&keyword)
                    || schema::CONSTRAINTS
                        .iter()
                        .any(|(known, _)| *known == keyword)
                {
                    let length = if keyword == "description" {
                        value.as_str().map_or(0, str::len)
                    } else {
                        0
                    };
                    facts
                        .keywords
                        .insert((keyword.to_owned(), place.clone()), length);
                }
            }
            let names = node
                .get("required")
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            facts.required.extend(names.map(|name| {
                if place.is_empty() {
                    name.into()
                } else {
                    format!("{place}.{name}")
                }
            }));
            if node
                .get("additionalProperties")
                .is_some_and(|more| more != false)
            {
                facts.open.insert(place);
            }
        }
        facts
    }
}

/// `published` holds the facts of each tool of the view's catalog.
pub fn find(host: &Host, behaviour: &Behaviour, view: &View, published: &[Facts]) -> Vec<Finding> {
    if let Some(why) = &view.refusal {
        return vec![Finding::new(
            Severity::Error,
            None,
            "the host refuses to start",
            why,
        )];
    }
    let shown: HashMap<_, _> = view
        .tools
        .iter()
        .filter_map(|shown| Some((shown.id()?, shown)))
        .collect();
    let mut findings = Vec::new();
    for (id, why) in &view.omitted {
        let omitted = |severity| {
            Finding::new(
                severity,
                Some(id),
                format!("the tool is not shown, as {why}"),
                "",
            )
        };
        let chosen = behaviour.tools.hidden.contains(id);
        findings.push(if chosen {
            omitted(Severity::Note).general()
        } else if view.unusable.contains(id) {
            // The error itself is among the findings on the definitions.
            let gist = "the host drops a faulty tool, or its whole server".into();
            Finding {
                gist,
                ..omitted(Severity::Error)
            }
        } else {
            omitted(Severity::Error)
        });
    }
    for (tool, facts) in view.catalog.tools.iter().zip(published) {
        findings.extend(
            shown
                .get(tool.id.as_str())
                .into_iter()
                .flat_map(|shown| of_tool(host, tool, shown, facts)),
        );
    }
    let whole = |text: &String| {
        [&view.system, &view.preamble]
            .iter()
            .any(|all| all.contains(text.trim()))
    };
    for server in view.catalog.servers.iter().filter(|server| {
        server
            .instructions
            .as_ref()
            .is_some_and(|text| !whole(text))
    }) {
        let lost = |how| {
            Finding::new(
                Severity::Warning,
                None,
                format!("the instructions of {} {how}", server.name),
                "",
            )
        };
        let opening = head(
            server.instructions.as_deref().unwrap_or_default().trim(),
            OPENING_CHARS,
        );
        let begun = match host.profile.program {
            Some(_) => view.system.contains(opening) || view.preamble.contains(opening),
            None => behaviour.prompt.server_instructions,
        };
        findings.push(if begun {
            lost("are cut short")
        } else {
            lost("never reach the model").general()
        });
    }
    if view.tools.iter().any(|shown| shown.deferred) {
        let gist = "no tool is listed until the model searches for it";
        findings.push(Finding::new(Severity::Note, None, gist, "").general());
    }
    findings
}

fn of_tool(host: &Host, tool: &Tool, shown: &Shown, published: &Facts) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |severity, gist: String, detail: String| {
        findings.push(Finding::new(severity, Some(&tool.id), gist, detail));
    };
    let gets_names = |api: &&limits::Limits| {
        host.profile
            .about
            .as_ref()
            .is_none_or(|about| about.vendor == Some(api.vendor))
    };
    for api in limits::ALL
        .iter()
        .filter(gets_names)
        .filter(|api| api.name_fault(tool.published_name()).is_none())
    {
        if let Some(fault) = api.name_fault(&shown.name) {
            add(
                Severity::Error,
                format!(
                    "the host gives the tool {fault}, which {}'s API refuses",
                    word(&api.vendor)
                ),
                shown.name.clone(),
            );
        }
    }
    if !shown.name.contains(tool.published_name()) {
        add(
            Severity::Note,
            "the host changes the tool's name".into(),
            shown.name.clone(),
        );
    }
    let [whole, kept] =
        [tool.description(), &shown.description].map(|text| text.chars().count() as u64);
    if kept < whole {
        add(
            Severity::Warning,
            "the host cuts the description".into(),
            format!("{} of {} characters", grouped(kept), grouped(whole)),
        );
    }
    if shown.parameters != *tool.schema() {
        findings.extend(of_schema(tool, shown, published));
    }
    findings
}

fn of_schema(tool: &Tool, shown: &Shown, published: &Facts) -> Vec<Finding> {
    let received = Facts::of(&shown.parameters);
    let mut minor = Vec::new();
    let mut losses = BTreeMap::<String, Vec<String>>::new();
    for (key @ (keyword, place), length) in published
        .keywords
        .iter()
        .filter(|((_, place), _)| !place.is_empty())
    {
        let gist = match (received.keywords.get(key), keyword.as_str()) {
            (Some(kept), _) if kept < length => "the host cuts a parameter's description".into(),
            (Some(_), _) => continue,
            (None, "type") => "the host drops a parameter's type".into(),
            (None, "enum" | "pattern" | "format" | "description") => {
                format!("the host drops `{keyword}` from a parameter")
            }
            (None, _) => {
                minor.push(format!("`{keyword}` of {place}"));
                continue;
            }
        };
        losses.entry(gist).or_default().push(place.clone());
    }
    let mut keyless = shapes::keyless(&shown.parameters, published.takes_arguments);
    keyless.retain(|place| !published.keyless.contains(place));
    let required = received
        .required
        .difference(&published.required)
        .cloned()
        .collect();
    let closed = published.open.difference(&received.open);
    let closed = closed.map(|place| {
        if place.is_empty() {
            "its arguments".into()
        } else {
            place.clone()
        }
    });
    let closed = closed.filter(|place| !keyless.contains(place)).collect();
    losses.insert(
        "the host makes a parameter accept only `{}`".into(),
        keyless,
    );
    let finding = |severity, gist: &str, places: Vec<String>, most| {
        (!places.is_empty())
            .then(|| Finding::new(severity, Some(&tool.id), gist, some_of(&places, most)))
    };
    let general = [
        finding(
            Severity::Warning,
            "the host makes optional parameters required",
            required,
            6,
        ),
        finding(
            Severity::Note,
            "the host drops bounds, defaults or examples",
            minor,
            12,
        ),
        finding(
            Severity::Note,
            "the host hides that an object takes any key",
            closed,
            6,
        ),
    ];
    (losses.into_iter())
        .filter_map(|(gist, places)| finding(Severity::Warning, &gist, places, 6))
        .chain(general.into_iter().flatten().map(Finding::general))
        .collect()
}
