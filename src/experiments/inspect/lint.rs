//! Flaws in the definitions as the servers publish them.

use indexmap::IndexSet;
use serde_json::Value;

use super::mentions::{Mention, Names, Sort};
use super::{Finding, Severity, shapes};
use crate::json::{Object, pointer_steps, word};
use crate::mcp::protocol::list_breaches;
use crate::mcp::{Catalog, ServerInfo, Tool, effect, schema};
use crate::model::limits;
use crate::text::{brief, has_word, invisible_chars, list, some_of, tag_text, unique};

pub fn find(catalog: &Catalog) -> Vec<Finding> {
    let names = Names::of(catalog);
    let mut findings: Vec<_> = catalog
        .servers
        .iter()
        .flat_map(|info| of_server(info, &names))
        .collect();
    for tool in &catalog.tools {
        findings.extend(errors(catalog, tool));
        findings.extend(missing(
            Some(tool),
            "the description names",
            &names.missing_from_tool(tool),
        ));
        findings.extend(weaknesses(tool));
        findings.extend(hidden_text(
            Some(&tool.id),
            "the definition holds",
            &tool.definition,
        ));
    }
    for api in &limits::ALL {
        if let Some(most) = api.most_tools.filter(|&most| catalog.tools.len() > most) {
            let gist = format!(
                "{}'s API may refuse more than {most} tools at once",
                word(&api.vendor)
            );
            findings.push(Finding::new(Severity::Warning, None, gist, ""));
        }
    }
    findings
}

fn of_server<'a>(info: &'a ServerInfo, names: &Names<'a>) -> Vec<Finding> {
    let name = &info.name;
    let mut findings = Vec::new();
    if let Some(cursor) = &info.repeated_cursor {
        let gist = format!(
            "the tool list of {name} repeats the cursor {:?}, so a host that follows cursors never \
             reaches its end. Leave `nextCursor` out of the last page",
            brief(cursor, 40)
        );
        findings.push(Finding::new(Severity::Error, None, gist, ""));
    }
    // A page that comes again lists all its tools twice.
    if info.repeated_cursor.is_none() {
        for tool in &info.listed_twice {
            let gist = "the server lists a tool twice, and hosts differ in which one they keep";
            findings.push(Finding::new(Severity::Error, Some(tool), gist, ""));
        }
    }
    let mentions = names.missing(info.instructions.as_deref().unwrap_or_default(), &[]);
    findings.extend(missing(
        None,
        &format!("the instructions of {name} name"),
        &mentions,
    ));
    let lead = format!("the instructions of {name} hold");
    findings.extend(hidden_text(None, &lead, &info.instructions.clone().into()));
    findings
}

fn hidden_text(tool: Option<&str>, lead: &str, definition: &Value) -> Option<Finding> {
    let mut hidden = String::new();
    collect_invisible(definition, &mut hidden);
    if hidden.is_empty() {
        return None;
    }
    let spelled = tag_text(&hidden);
    let detail = if spelled.is_empty() {
        let codes: IndexSet<_> = hidden
            .chars()
            .map(|c| format!("U+{:04X}", u32::from(c)))
            .collect();
        some_of(&Vec::from_iter(codes), 6)
    } else {
        format!("they spell \"{}\"", brief(&spelled, 200))
    };
    let gist =
        format!("{lead} invisible characters, which a model reads and a person does not see");
    Some(Finding::new(Severity::Warning, tool, gist, detail))
}

/// From every key and every string.
fn collect_invisible(value: &Value, found: &mut String) {
    let scan = |text: &str, found: &mut String| {
        found.extend(invisible_chars(&text.replace("\r\n", "\n")).map(|(_, c)| c));
    };
    match value {
        Value::String(text) => scan(text, found),
        Value::Array(items) => items.iter().for_each(|item| collect_invisible(item, found)),
        Value::Object(fields) => {
            for (key, field) in fields {
                scan(key, found);
                collect_invisible(field, found);
            }
        }
        _ => {}
    }
}

fn missing(tool: Option<&Tool>, lead: &str, mentions: &[Mention]) -> Vec<Finding> {
    let of_sort = |(sort, what)| {
        let named = mentions.iter().filter(|mention| mention.sort == sort);
        let named = named.map(|Mention { name, meant, .. }| match meant {
            Some(meant) => format!("`{name}` for `{meant}`"),
            None => format!("`{name}`"),
        });
        let detail =
            Some(some_of(&named.collect::<Vec<_>>(), 6)).filter(|text| !text.is_empty())?;
        let id = tool.map(|tool| tool.id.as_str());
        Some(Finding::new(
            Severity::Warning,
            id,
            format!("{lead} {what}"),
            detail,
        ))
    };
    [
        (Sort::Parameter, "a parameter that no schema has"),
        (Sort::Tool, "a tool that does not exist"),
    ]
    .into_iter()
    .filter_map(of_sort)
    .collect()
}

fn errors(catalog: &Catalog, tool: &Tool) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |severity, gist: &str, detail: String| {
        findings.push(Finding::new(severity, Some(&tool.id), gist, detail));
    };
    for breach in list_breaches(catalog, tool) {
        add(
            Severity::Error,
            &format!("the definition breaks the protocol: {}", breach.text),
            String::new(),
        );
    }
    for (field, flaw) in tool.schema_flaws() {
        add(Severity::Error, &format!("the {field} is not valid"), flaw);
    }
    let keyless = shapes::keyless(tool.schema(), shapes::takes_arguments(tool.schema()));
    if !keyless.is_empty() {
        let gist = "a parameter accepts only `{}`, as it has `additionalProperties: false` and no `properties`";
        add(Severity::Error, gist, some_of(&keyless, 6));
    }
    let faults: Vec<_> = (limits::ALL.iter())
        .flat_map(|api| {
            [
                api.name_fault(tool.published_name()),
                api.schema_fault(tool.schema()),
            ]
            .map(|fault| Some((word(&api.vendor), fault?)))
        })
        .flatten()
        .collect();
    for fault in unique(faults.iter().map(|(_, fault)| fault)) {
        let vendors = list(
            faults
                .iter()
                .filter(|(_, other)| other == fault)
                .map(|(vendor, _)| vendor),
            "and",
        );
        add(
            Severity::Error,
            &format!("the tool, as it is published, would be refused by {vendors}"),
            fault.clone(),
        );
    }
    findings
}

fn weaknesses(tool: &Tool) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |severity, gist: &str, detail: String| {
        findings.push(Finding::new(severity, Some(&tool.id), gist, detail));
    };
    for (gist, places) in [
        (
            "a parameter has no type, so a model may send anything as a string",
            shapes::untyped(tool.schema()),
        ),
        (
            "a tuple is written as in draft-07, which JSON Schema 2020-12 refuses; use `prefixItems`",
            shapes::tuples(tool.schema()),
        ),
        (
            "a parameter is described as objects but typed as strings, so a model that follows \
             the description breaks the schema",
            shapes::objects_typed_as_strings(tool.schema()),
        ),
    ] {
        if !places.is_empty() {
            add(Severity::Warning, gist, some_of(&places, 6));
        }
    }
    let nodes = schema::nodes(tool.schema());
    let places = |flawed: &dyn Fn(&str, &Object) -> bool| {
        let flawed = nodes.iter().filter(|(at, node)| flawed(at, node));
        Some(some_of(&unique(flawed.map(|(at, _)| schema::place(at))), 6))
            .filter(|places| !places.is_empty())
    };
    if let Some(places) = places(&|_, node| is_bare_code(tool, node)) {
        add(
            Severity::Warning,
            "a code has a pattern but no list of values, so a model may make one up",
            places,
        );
    }
    if tool.description().trim().is_empty() {
        add(
            Severity::Warning,
            "the tool has no description",
            String::new(),
        );
    }
    if let Some(places) = places(&|at, _| is_undescribed(tool, at)) {
        add(Severity::Note, "a parameter has no description", places);
    }
    if tool.definition["annotations"]["readOnlyHint"].is_null() {
        if effect::seems_to_only_read(tool) {
            let gist = "the tool seems only to read but has no readOnlyHint, so hosts gate it as a \
                        write. If it changes nothing, annotate it with `readOnlyHint: true`";
            add(Severity::Warning, gist, String::new());
        } else {
            let gist = "the tool has no readOnlyHint, so hosts treat it as one that writes";
            add(Severity::Note, gist, String::new());
        }
    }
    findings
}

fn is_bare_code(tool: &Tool, node: &Object) -> bool {
    let states_values = ["enum", "const", "examples", "default", "format"]
        .iter()
        .any(|keyword| node.contains_key(*keyword));
    if states_values {
        return false;
    }
    let Some(pattern) = node.get("pattern").and_then(Value::as_str) else {
        return false;
    };
    let prose = format!(
        "{} {}",
        tool.description(),
        node.get("description")
            .and_then(|text| text.as_str())
            .unwrap_or_default()
    );
    let mut words = prose
        .split(|c: char| c.is_whitespace() || ",;()\"'`".contains(c))
        .map(|word| word.trim_end_matches(['.', ':']));
    // A value in the description counts, and a pattern that plain words fit is no code.
    regex::Regex::new(pattern).is_ok_and(|pattern| {
        !words.any(|word| pattern.is_match(word)) && !pattern.is_match("2026-01-31")
    })
}

fn is_undescribed(tool: &Tool, pointer: &str) -> bool {
    let steps = pointer_steps(pointer);
    let (root, [.., parent, name]) = (tool.schema(), &steps[..]) else {
        return false;
    };
    let described = root
        .pointer(pointer)
        .and_then(|node| schema::keyword(root, node, "description"))
        .is_some_and(|text| text != "");
    // Many servers describe their parameters in the tool's own text.
    parent == "properties" && !described && !has_word(tool.description(), name)
}
