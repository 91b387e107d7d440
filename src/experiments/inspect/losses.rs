//! What a model misses of a definition once a host has rewritten it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::{Finding, Severity};
use crate::host::listing::refs::Refs;
use crate::host::{Behaviour, Host, Shown, View};
use crate::json::word;
use crate::mcp::{Tool, schema};
use crate::model::limits;
use crate::text::{grouped, some_of};

/// What a schema tells a model, by parameter, however it is spelt.
#[derive(Default)]
pub struct Facts {
    /// Each keyword with the length of its text, if it is a description.
    keywords: BTreeMap<(String, String), usize>,
    required: BTreeSet<String>,
    /// Where the keys of an object are the caller's to choose.
    open: BTreeSet<String>,
}

impl Facts {
    pub fn of(root: &Value) -> Self {
        let (root, mut facts) = (Refs::Inline.apply(root), Self::default());
        for (at, node) in schema::nodes(&root) {
            let place = schema::place(&at);
            for (keyword, value) in node.iter().filter(|(_, value)| !value.is_null()) {
                let keyword = if keyword == "const" { "enum" } else { keyword };
                if ["type", "description"].contains(&keyword)
                    || schema::CONSTRAINTS.iter().any(|(known, _)| *known == keyword)
                {
                    let length =
                        value.as_str().filter(|_| keyword == "description").map_or(0, str::len);
                    facts.keywords.insert((keyword.to_owned(), place.clone()), length);
                }
            }
            let names = node
                .get("required")
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            facts.required.extend(names.map(|name| {
                if place.is_empty() { name.into() } else { format!("{place}.{name}") }
            }));
            if node.get("additionalProperties").is_some_and(|more| more != false) {
                facts.open.insert(place);
            }
        }
        facts
    }
}

/// `published` holds the facts of each tool of the view's catalog.
pub fn find(host: &Host, behaviour: &Behaviour, view: &View, published: &[Facts]) -> Vec<Finding> {
    if let Some(why) = &view.refusal {
        return vec![Finding::new(Severity::Error, None, "the host refuses to start", why)];
    }
    let shown: HashMap<_, _> =
        view.tools.iter().filter_map(|shown| Some((shown.id()?, shown))).collect();
    let mut findings = Vec::new();
    for (id, why) in &view.omitted {
        let chosen = behaviour.tools.hidden.contains(id);
        findings.push(Finding::new(
            if chosen { Severity::Note } else { Severity::Error },
            Some(id),
            format!("is not shown, as {why}"),
            "",
        ));
    }
    for (tool, facts) in view.catalog.tools.iter().zip(published) {
        findings.extend(
            shown
                .get(tool.id.as_str())
                .into_iter()
                .flat_map(|shown| of_tool(host, tool, shown, facts)),
        );
    }
    let whole = |text: &String| view.system.contains(text) || view.preamble.contains(text);
    for server in view
        .catalog
        .servers
        .iter()
        .filter(|server| server.instructions.as_ref().is_some_and(|text| !whole(text)))
    {
        let fate = if behaviour.prompt.server_instructions {
            "are cut short"
        } else {
            "never reach the model"
        };
        findings.push(Finding::new(
            Severity::Warning,
            None,
            format!("the instructions of {} {fate}", server.name),
            "",
        ));
    }
    if view.tools.iter().any(|shown| shown.deferred) {
        findings.push(Finding::new(
            Severity::Note,
            None,
            "no tool is listed until the model searches for it",
            "",
        ));
    }
    findings
}

fn of_tool(host: &Host, tool: &Tool, shown: &Shown, published: &Facts) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |severity, gist: String, detail: String| {
        findings.push(Finding::new(severity, Some(&tool.id), gist, detail))
    };
    let gets_names = |api: &&limits::Limits| {
        host.profile.about.as_ref().is_none_or(|about| about.vendor == Some(api.vendor))
    };
    for api in limits::ALL
        .iter()
        .filter(gets_names)
        .filter(|api| api.name_fault(tool.published_name()).is_none())
    {
        if let Some(fault) = api.name_fault(&shown.name) {
            add(
                Severity::Error,
                format!("gets {fault}, which {}'s API refuses", word(&api.vendor)),
                shown.name.clone(),
            );
        }
    }
    if !shown.name.contains(tool.published_name()) {
        add(Severity::Note, "has its name altered".into(), shown.name.clone());
    }
    let [whole, kept] =
        [tool.description(), &shown.description].map(|text| text.chars().count() as u64);
    if kept < whole {
        add(
            Severity::Warning,
            "has its description cut".into(),
            format!("{} of {} characters", grouped(kept), grouped(whole)),
        );
    }
    if shown.parameters == *tool.schema() {
        return findings;
    }
    let received = Facts::of(&shown.parameters);
    let mut minor = Vec::new();
    let mut losses = BTreeMap::<_, Vec<&str>>::new();
    for (key @ (keyword, place), length) in
        published.keywords.iter().filter(|((_, place), _)| !place.is_empty())
    {
        let (severity, gist) = match (received.keywords.get(key), keyword.as_str()) {
            (Some(kept), _) if kept < length => {
                (Severity::Warning, "has descriptions of parameters cut".into())
            }
            (Some(_), _) => continue,
            (None, "type") => (Severity::Warning, "loses the type of parameters".into()),
            (None, "enum" | "pattern" | "format" | "description") => {
                (Severity::Warning, format!("loses `{keyword}`"))
            }
            (None, _) => {
                minor.push(format!("`{keyword}` of {place}"));
                continue;
            }
        };
        losses.entry((severity, gist)).or_default().push(place);
    }
    if !minor.is_empty() {
        add(Severity::Note, "loses bounds, defaults or examples".into(), some_of(&minor, 12));
    }
    for place in received.required.difference(&published.required) {
        losses
            .entry((Severity::Warning, "has optional parameters made required".into()))
            .or_default()
            .push(place);
    }
    for place in published.open.difference(&received.open) {
        let place = if place.is_empty() { "its arguments" } else { place };
        losses
            .entry((Severity::Note, "no longer says that an object takes any key".into()))
            .or_default()
            .push(place);
    }
    for ((severity, gist), places) in losses {
        add(severity, gist, some_of(&places, 6));
    }
    findings
}
