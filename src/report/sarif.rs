//! Alerts as a SARIF 2.1.0 log, which code scanning services and editors read.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Runs;
use super::alerts::{Alert, Kind};
use crate::experiments::verdict::Verdict;
use crate::source::SourceLine;
use crate::text::{printable, unique};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
const ENCODED_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub fn report(runs: &Runs, alerts: &[Alert]) -> String {
    let rules = unique(alerts.iter().map(|alert| rule(alert.kind)));
    let rules = rules
        .iter()
        .map(|(id, text)| json!({"id": id, "shortDescription": {"text": text}}));
    let log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "hostsim",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.collect::<Vec<_>>(),
            }},
            "invocations": [{"executionSuccessful": runs.results.unfinished().is_none()}],
            "results": alerts.iter().map(result).collect::<Vec<_>>(),
        }],
    });
    format!("{log:#}\n")
}

/// A rule's id and its description.
fn rule(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Blamed(Verdict::ToolDefinition) => (
            "tool-definition",
            "What the server shows the model makes a case fail",
        ),
        Kind::Blamed(Verdict::Host) => ("host", "A host's setting or model makes a case fail"),
        Kind::Blamed(Verdict::Neither) => (
            "neither",
            "A case fails, and neither a definition nor a host is the cause",
        ),
        Kind::Blamed(Verdict::Inconclusive) => (
            "inconclusive",
            "A case fails, and the search found no cause",
        ),
        Kind::Breach => ("protocol", "A tool's result breaks the protocol"),
        Kind::Unexplained => ("fail", "A case fails, and was not searched"),
    }
}

fn result(alert: &Alert) -> Value {
    let mut result = json!({
        "ruleId": rule(alert.kind).0,
        "level": if alert.is_error() { "error" } else { "warning" },
        "message": {"text": plain_text(&alert.message())},
        "partialFingerprints": {"cause/v1": alert.fingerprint},
    });
    if let Some((first, others)) = alert.places.split_first() {
        result["locations"] = json!([location(first)]);
        if !others.is_empty() {
            result["relatedLocations"] = others.iter().map(location).collect();
        }
    }
    if let Some(is_new) = alert.is_new {
        result["baselineState"] = json!(if is_new { "new" } else { "unchanged" });
    }
    result
}

/// In a SARIF message, square brackets make a link and braces a placeholder.
fn plain_text(text: &str) -> String {
    let text = printable(text)
        .replace('\\', r"\\")
        .replace('[', r"\[")
        .replace(']', r"\]");
    text.replace('{', "{{").replace('}', "}}")
}

fn location(place: &SourceLine) -> Value {
    let uri = match reqwest::Url::from_file_path(Path::new(&place.file)) {
        Ok(absolute) => absolute.to_string(),
        Err(()) => utf8_percent_encode(&place.file, ENCODED_IN_A_PATH).to_string(),
    };
    json!({"physicalLocation": {
        "artifactLocation": {"uri": uri},
        "region": {"startLine": place.line},
    }})
}
