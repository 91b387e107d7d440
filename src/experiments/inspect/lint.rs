//! Flaws in the definitions as the servers publish them.

use super::mentions::{Mention, Names, Sort};
use super::{Finding, Severity, shapes};
use crate::json::{Object, word};
use crate::mcp::protocol::list_breaches;
use crate::mcp::{Catalog, ServerInfo, Tool, schema};
use crate::model::limits;
use crate::text::{brief, has_word, list, some_of, unique};

pub fn find(catalog: &Catalog) -> Vec<Finding> {
    let names = Names::of(catalog);
    let mut findings: Vec<_> =
        catalog.servers.iter().flat_map(|info| of_server(info, &names)).collect();
    for tool in &catalog.tools {
        findings.extend(errors(catalog, tool));
        findings.extend(missing(
            Some(tool),
            "has a description that names",
            &names.missing_from_tool(tool),
        ));
        findings.extend(weaknesses(tool));
    }
    for api in &limits::ALL {
        if let Some(most) = api.most_tools.filter(|&most| catalog.tools.len() > most) {
            let gist =
                format!("{}'s API may refuse more than {most} tools at once", word(&api.vendor));
            findings.push(Finding::new(Severity::Warning, None, gist, ""));
        }
    }
    findings
}

fn of_server<'a>(info: &'a ServerInfo, names: &Names<'a>) -> Vec<Finding> {
    let (name, mut findings) = (&info.name, Vec::new());
    if let Some(cursor) = &info.repeated_cursor {
        let gist = format!(
            "the tool list of {name} repeats the cursor {:?}, so a host that follows cursors never \
             reaches its end. Leave `nextCursor` out of the last page",
            brief(cursor, 40)
        );
        findings.push(Finding::new(Severity::Error, None, gist, ""));
    }
    // A page that comes again lists all its tools twice.
    for tool in info.listed_twice.iter().filter(|_| info.repeated_cursor.is_none()) {
        let gist = "is listed twice, and hosts differ in which one they keep";
        findings.push(Finding::new(Severity::Error, Some(tool), gist, ""));
    }
    let mentions = names.missing(info.instructions.as_deref().unwrap_or_default(), &[]);
    findings.extend(missing(None, &format!("the instructions of {name} name"), &mentions));
    findings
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
        Some(Finding::new(Severity::Warning, id, format!("{lead} {what}"), detail))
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
        findings.push(Finding::new(severity, Some(&tool.id), gist, detail))
    };
    for breach in list_breaches(catalog, tool) {
        add(Severity::Error, &format!("breaks the protocol: {}", breach.text), String::new());
    }
    for (field, flaw) in tool.schema_flaws() {
        add(Severity::Error, &format!("has an invalid {field}"), flaw);
    }
    let keyless = shapes::keyless(tool.schema(), shapes::takes_arguments(tool.schema()));
    if !keyless.is_empty() {
        let gist = "has an object that admits no key: `additionalProperties` is false, with no `properties`";
        add(Severity::Error, gist, some_of(&keyless, 6));
    }
    let faults: Vec<_> = (limits::ALL.iter())
        .flat_map(|api| {
            [api.name_fault(tool.published_name()), api.schema_fault(tool.schema())]
                .map(|fault| Some((word(&api.vendor), fault?)))
        })
        .flatten()
        .collect();
    for fault in unique(faults.iter().map(|(_, fault)| fault)) {
        let vendors = list(
            faults.iter().filter(|(_, other)| other == fault).map(|(vendor, _)| vendor),
            "and",
        );
        add(Severity::Error, &format!("is refused as published by {vendors}"), fault.clone());
    }
    findings
}

fn weaknesses(tool: &Tool) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |severity, gist: &str, detail: String| {
        findings.push(Finding::new(severity, Some(&tool.id), gist, detail))
    };
    let tuple =
        "has a tuple in the form of draft-07, which JSON Schema 2020-12 refuses; use `prefixItems`";
    for (gist, places) in [
        (
            "has parameters with no type, so a model may send anything as a string",
            shapes::untyped(tool.schema()),
        ),
        (tuple, shapes::tuples(tool.schema())),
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
            "has a code with a pattern but no values, so a model may invent one",
            places,
        );
    }
    if tool.description().trim().is_empty() {
        add(Severity::Warning, "has no description", String::new());
    }
    if let Some(places) = places(&|at, _| is_undescribed(tool, at)) {
        add(Severity::Note, "has parameters with no description", places);
    }
    if tool.definition["annotations"]["readOnlyHint"].is_null() {
        add(
            Severity::Note,
            "has no readOnlyHint annotation, so hosts treat it as one that writes",
            String::new(),
        );
    }
    findings
}

fn is_bare_code(tool: &Tool, node: &Object) -> bool {
    let told = ["enum", "const", "examples", "default", "format"]
        .iter()
        .any(|keyword| node.contains_key(*keyword));
    let Some(pattern) = node.get("pattern").and_then(|pattern| pattern.as_str()).filter(|_| !told)
    else {
        return false;
    };
    let prose = format!(
        "{} {}",
        tool.description(),
        node.get("description").and_then(|text| text.as_str()).unwrap_or_default()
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
    let steps = schema::pointer_steps(pointer);
    let (root, [.., parent, name]) = (tool.schema(), &steps[..]) else { return false };
    let described = root
        .pointer(pointer)
        .and_then(|node| schema::keyword(root, node, "description"))
        .is_some_and(|text| text != "");
    // Many servers describe their parameters in the tool's own text.
    parent == "properties" && !described && !has_word(tool.description(), name)
}
