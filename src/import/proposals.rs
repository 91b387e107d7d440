//! Puts a model's calls into drafts that have none, and leaves every other byte as it is.

use std::collections::HashMap;

use serde_json::Value;
use toml::de::DeTable;

use super::drafts::{Call, calls_toml};
use super::files;
use super::personal::{People, Redactor};
use crate::error::Result;
use crate::project::Project;
use crate::text::{brief, decode, printable, read_bytes, unique};
use crate::trial::trace::{Delivery, Trace};

pub struct Proposal {
    pub calls: Vec<Call>,
    /// The tools among them that were not sent to the server.
    pub withheld: Vec<String>,
}

impl Proposal {
    /// The trial's calls to the servers, less repeats and the mistakes that the model corrected.
    pub fn of(trace: &Trace, question: &str, redactor: &mut Redactor) -> Self {
        let made: Vec<_> = trace
            .calls()
            .map(|(_, call)| call)
            .filter(|call| call.tool.is_some())
            .collect();
        let mut proposal = Self {
            calls: Vec::new(),
            withheld: Vec::new(),
        };
        for (at, call) in made.iter().enumerate() {
            let failed = call.invalid.is_some()
                || call.result.as_ref().is_some_and(|result| result.is_error);
            let corrected = failed
                && made[at + 1..]
                    .iter()
                    .any(|later| later.name() == call.name());
            let args = without_personal_data(&call.args, question, redactor);
            let proposed = Call::new(call.name(), args);
            if !corrected && !proposal.calls.contains(&proposed) {
                let is_withheld = matches!(call.delivery, Delivery::Withheld | Delivery::Stubbed);
                proposal
                    .withheld
                    .extend(is_withheld.then(|| proposed.tool.clone()));
                proposal.calls.push(proposed);
            }
        }
        proposal
    }
}

/// A model may pass on personal data that a tool returned. What it took from the question is a
/// stand-in already, and must go on matching it.
fn without_personal_data(args: &Value, question: &str, redactor: &mut Redactor) -> Value {
    fn restore(clean: &mut Value, made: &Value, question: &str) {
        match (clean, made) {
            (Value::Array(clean), Value::Array(made)) => {
                for (clean, made) in clean.iter_mut().zip(made) {
                    restore(clean, made, question);
                }
            }
            (Value::Object(clean), Value::Object(made)) => {
                for (clean, made) in clean.values_mut().zip(made.values()) {
                    restore(clean, made, question);
                }
            }
            (clean, made) if question.contains(&bare(&made.to_string())) => *clean = made.clone(),
            _ => {}
        }
    }
    fn bare(text: &str) -> String {
        text.to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    }
    let mut people = People::default();
    people.add_named_in("", args);
    let mut clean = redactor.clean_value("", args, &mut people);
    restore(&mut clean, args, &bare(question));
    clean
}

/// `proposals` are by case id. Gives the files that changed, and how many cases did.
pub fn fill_in(
    project: &Project,
    model: &str,
    proposals: &HashMap<String, Proposal>,
) -> Result<(Vec<String>, usize)> {
    let mut changed = Vec::new();
    let mut total = 0;
    for name in unique(project.cases.iter().map(|case| &case.source.path)) {
        // Read afresh, since the user may have edited it while the model worked.
        let path = project.dir.join(name);
        let bytes = read_bytes(&path, 16)?;
        let Ok(text) = decode(&bytes, None) else {
            continue;
        };
        let Some((mut text, filled @ 1..)) = inserted(&text, model, proposals) else {
            continue;
        };
        if bytes.windows(2).any(|pair| pair == b"\r\n") {
            text = text.replace('\n', "\r\n");
        }
        files::replace(&path, &text)?;
        changed.push(name.clone());
        total += filled;
    }
    Ok((changed, total))
}

fn inserted(
    text: &str,
    model: &str,
    proposals: &HashMap<String, Proposal>,
) -> Option<(String, usize)> {
    let root = DeTable::parse(text).ok()?;
    let mut out = String::new();
    let mut copied = 0;
    let mut filled = 0;
    for case in root.get_ref().get("case")?.get_ref().as_array()? {
        // A line can be added only under a [[case]] header, not to an inline table.
        let has_header = text[case.span().start..].starts_with("[[");
        let case = case.get_ref();
        let proposal = proposals.get(case.get("id")?.get_ref().as_str()?);
        let Some(proposal) = proposal else { continue };
        if !has_header || case.get("calls").is_some() {
            continue;
        }
        let after = case.get("ask")?.span().end;
        let end = text[after..].find('\n').map_or(text.len(), |at| after + at);
        out.extend([&text[copied..end], &lines(model, proposal)]);
        copied = end;
        filled += 1;
    }
    Some((out + &text[copied..], filled))
}

fn lines(model: &str, proposal: &Proposal) -> String {
    let mut mark = format!("model-proposed by {model}: check these calls");
    if !proposal.withheld.is_empty() {
        mark += &format!(" ({} withheld)", proposal.withheld.join(", "));
    }
    format!(
        "\n# {}\ncalls = {}",
        printable(&brief(&mark, 200)),
        calls_toml(&proposal.calls)
    )
}
