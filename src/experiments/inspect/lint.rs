//! Flaws in the definitions as the servers publish them.

use super::{Finding, Severity};
use crate::json::{Object, word};
use crate::mcp::{Catalog, Tool, schema};
use crate::model::limits;
use crate::text::{has_word, list, some_of, unique};

pub fn find(catalog: &Catalog) -> Vec<Finding> {
    let mut findings: Vec<_> = catalog.tools.iter().flat_map(|tool| of_tool(tool)).collect();
    for api in &limits::ALL {
        if let Some(most) = api.most_tools.filter(|&most| catalog.tools.len() > most) {
            let gist =
                format!("{}'s API may refuse more than {most} tools at once", word(&api.vendor));
            findings.push(Finding::new(Severity::Warning, None, gist, ""));
        }
    }
    findings
}

fn of_tool(tool: &Tool) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |severity, gist: &str, detail: String| {
        findings.push(Finding::new(severity, Some(&tool.id), gist, detail))
    };
    for key in ["inputSchema", "outputSchema"] {
        if let Some(flaw) = tool.definition.get(key).and_then(schema::flaw) {
            add(Severity::Error, &format!("has an invalid {key}"), flaw);
        }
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
