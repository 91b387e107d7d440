//! Reading arguments leniently: a number sent as a string, or `""` for an option that is unset. No I/O.

use serde_json::{Value, json};

use super::{Repair, literals};
use crate::host::{Dimension, Setting};
use crate::json::{parse_leniently, pointer_token};
use crate::mcp::rewrite::{RewrittenPart, Within};
use crate::mcp::{Tool, schema};
use crate::text::{list, unique};

/// `calls` are the arguments, as the server got them, of calls to `tool` that did not work.
pub fn lenient(tool: &Tool, calls: &[&Value]) -> Option<Repair> {
    let sent = || calls.iter().filter_map(|args| args.as_object()).flatten();
    let quoted = sent().filter(|(name, value)| is_quoted(tool, name, value));
    let quoted = unique(quoted.map(|(name, _)| name.as_str()));
    let empty = sent().filter(|(name, value)| is_empty_option(tool, name, value));
    let empty = unique(empty.map(|(name, _)| name.as_str()));

    let mut expression = "args".to_owned();
    let mut commands = Vec::new();
    let mut faults = Vec::new();
    if !empty.is_empty() {
        let names = list(&empty, "and");
        expression = format!("{expression} | without_empty({})", literals(&empty));
        commands.push(format!("treat an empty {names} as not given"));
        faults.push(format!("an empty value for the optional {names}"));
    }
    if !quoted.is_empty() {
        // A model that quotes one number will quote the others on another day.
        let all = schema::properties(tool.schema()).map(|(name, _)| name);
        let all = literals(
            all.filter(|name| takes_no_string(tool, name) || quoted.contains(&name.as_str())),
        );
        let names = list(&quoted, "and");
        expression = format!("{expression} | parse({all})");
        commands.push(format!("accept {names} as a string too"));
        faults.push(format!("{names} sent as a string"));
    }
    let first = empty.iter().chain(&quoted).next()?;
    let faults = list(faults, "or");
    let part = RewrittenPart {
        within: Within::Arguments,
        pointer: format!("/inputSchema/properties/{}", pointer_token(first)),
        text: list(empty.iter().chain(&quoted), "and"),
        name: format!("a way for {} to read {faults}", tool.id),
        ..RewrittenPart::default()
    };
    let repair = Repair::of_rule(tool, "lenient", json!({"arguments": expression}), part)?;
    let for_a_host = format!(
        "({expression}) if tool == {} else args",
        literals([&tool.name])
    );
    Some(Repair {
        purpose: format!("make {} {}", tool.id, list(commands, "and")),
        finding: Some(format!(
            "{} fails on {faults}, and that is what it gets",
            tool.id
        )),
        as_setting: Some(Setting::new(
            Dimension::Loop,
            "arguments",
            &for_a_host,
            json!([for_a_host]),
        )),
        ..repair
    })
}

fn is_quoted(tool: &Tool, name: &str, value: &Value) -> bool {
    takes_more_than_strings(tool, name) && value.as_str().and_then(parse_leniently).is_some()
}

fn is_empty_option(tool: &Tool, name: &str, value: &Value) -> bool {
    let is_required = schema::required(tool.schema()).any(|required| required == name);
    !is_required && (value == "" || value.is_null())
}

fn takes_no_string(tool: &Tool, name: &str) -> bool {
    takes_more_than_strings(tool, name) && !takes(tool, name, "string")
}

fn takes_more_than_strings(tool: &Tool, name: &str) -> bool {
    ["number", "integer", "boolean", "object", "array"]
        .into_iter()
        .any(|kind| takes(tool, name, kind))
}

fn takes(tool: &Tool, name: &str, kind: &str) -> bool {
    let root = tool.schema();
    let forms = schema::alternatives(root, schema::property(root, root, name));
    forms
        .iter()
        .filter_map(|form| form.as_object())
        .any(|form| schema::has_type(form, kind))
}
