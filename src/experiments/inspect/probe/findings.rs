//! What is wrong with the answer to a probe's call. No I/O.

use serde_json::Value;

use super::arguments::{BadCall, Flaw, listed_values};
use crate::experiments::inspect::{Finding, Severity};
use crate::host::results::Results;
use crate::mcp::protocol::{Breach, ResultRule, result_breaches};
use crate::mcp::{Catalog, Tool, ToolResult, schema};
use crate::project::secrets::SCRUBBED;
use crate::text::{brief, count, has_fact, has_word, seems_to_object, states_error};

const MISFIT: &str = "a result does not fit the tool's `outputSchema`, so many real clients refuse \
                      it. Change the result, or the schema";
const UNFLAGGED: &str = "an error comes without `isError`, so hosts pass it on as a good result";

/// Such as `{"id":"A-1"} gets: no such order`.
pub fn exchange(args: &Value, answer: &str) -> String {
    let answer = if answer.trim().is_empty() {
        "nothing".into()
    } else {
        brief(answer, 120)
    };
    format!("{} gets: {answer}", brief(&args.to_string(), 80))
}

pub fn breaches(catalog: &Catalog, tool: &Tool, result: &ToolResult) -> Vec<Finding> {
    let breaches = result_breaches(catalog, tool, result).into_iter();
    // The server is not held to a value that hostsim has altered.
    let own = breaches.filter(|breach| !breach.text.contains(SCRUBBED));
    let finding = |breach: Breach<ResultRule>| {
        let structured = result.structured_content.as_ref();
        let misfit = structured.and_then(|structured| tool.fault_in_output(structured));
        let (gist, detail) = match misfit {
            Some(misfit) if breach.rule == ResultRule::OutputSchema => (MISFIT, misfit.to_string()),
            _ => (
                "a result breaks the protocol, so many real clients refuse it",
                breach.text,
            ),
        };
        Finding::new(Severity::Error, Some(&tool.id), gist, detail)
    };
    own.map(finding).collect()
}

pub fn of_ordinary_call(tool: &Tool, args: &Value, result: &ToolResult) -> Option<Finding> {
    let text = result.text();
    let finding = |severity, gist| {
        Some(Finding::new(
            severity,
            Some(&tool.id),
            gist,
            exchange(args, &text),
        ))
    };
    // The official SDKs check a result themselves, and send this error in its place.
    if result.is_error && has_fact(&text, "output validation error") {
        finding(
            Severity::Error,
            "a result breaks the tool's `outputSchema`, so the call fails",
        )
    } else if !result.is_error && states_error(&text) {
        finding(Severity::Warning, UNFLAGGED)
    } else {
        None
    }
}

pub fn of_bad_call(tool: &Tool, call: &BadCall, result: &ToolResult) -> Vec<Finding> {
    let text = result.text();
    let parameter = &call.parameter;
    let sent = match call.args.get(parameter) {
        Some(value) => format!("{parameter} {}", brief(&value.to_string(), 40)),
        None => format!("no {parameter}"),
    };
    let answer = if text.trim().is_empty() {
        "nothing".into()
    } else {
        brief(&text, 80)
    };
    let warning = |gist| {
        Finding::new(
            Severity::Warning,
            Some(&tool.id),
            gist,
            format!("{sent} gets: {answer}"),
        )
    };
    let is_refused = result.is_error
        || match call.flaw {
            Flaw::MadeUpCode | Flaw::Missing => seems_to_object(&text),
            // These calls may rightly get the usual result, whatever words are in that.
            Flaw::Quoted | Flaw::Unknown => states_error(&text),
        };
    let mut findings = Vec::new();
    match (call.flaw, is_refused) {
        (Flaw::MadeUpCode, false) if !names_a_real_value(tool, call, &text) => {
            findings.push(warning(
                "a made-up code is answered as if it were real, so a model cannot tell a wrong \
                 guess from a right one. Return an error that says which values exist",
            ));
        }
        (Flaw::Quoted, true) => findings.push(warning(
            "a number or a boolean is refused when it comes as a string, as some models and hosts \
             send it. Accept both",
        )),
        (Flaw::Unknown, false) => {
            let gist = "an unknown argument is ignored, so a misspelt filter goes unnoticed";
            findings.push(Finding::new(Severity::Note, Some(&tool.id), gist, ""));
        }
        _ => {}
    }
    if is_refused && !result.is_error {
        findings.push(warning(UNFLAGGED));
    }
    if is_refused && !names_the_argument(call, &text) && !names_a_real_value(tool, call, &text) {
        findings.push(warning(
            "an error does not say which argument is wrong, so a model cannot correct its call",
        ));
    }
    findings
}

fn names_the_argument(call: &BadCall, text: &str) -> bool {
    let text = text.to_lowercase();
    let name = call.parameter.to_lowercase();
    let value = call.args[&call.parameter].as_str().map(str::to_lowercase);
    let mut names = [name.replace('_', " "), name].into_iter().chain(value);
    names.any(|name| has_word(&text, &name))
}

/// In prose: JSON that holds one is more likely to be data that ignores the filter.
fn names_a_real_value(tool: &Tool, call: &BadCall, text: &str) -> bool {
    let root = tool.schema();
    let values = listed_values(root, schema::property(root, root, &call.parameter));
    !text.trim_start().starts_with(['[', '{']) && values.iter().any(|value| has_word(text, value))
}

/// A finding if a host with these settings would cut `result`.
pub fn cut(host: &Results, tool: &Tool, result: &ToolResult) -> Option<Finding> {
    let shown = |host: &Results| Some(host.present(&tool.name, result, &mut 0).ok()?.text());
    let whole = shown(&Results {
        max_chars: None,
        max_lines: None,
        ..host.clone()
    })?;
    if shown(host)? == whole {
        return None;
    }
    let gist = "the host cuts a result. Return less, or let the model ask for less";
    let size = count(whole.chars().count(), "character");
    Some(Finding::new(Severity::Warning, Some(&tool.id), gist, size))
}
