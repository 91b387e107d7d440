//! Whether a case that a model wrote is sound, given what its calls returned. No I/O.

use serde::Deserialize;
use serde_json::Value;

use super::ids::{IdKind, ServerData, ids_in, is_proven_path};
use super::sending::{Step, WrittenCall};
use crate::import::drafts::{Call, Draft};
use crate::mcp::{Catalog, ToolResult};
use crate::text::{brief, has_fact, has_word, list, unique};

const LONGEST_QUESTION: usize = 2_000;

#[derive(Deserialize)]
pub struct WrittenCase {
    pub ask: String,
    pub calls: Vec<WrittenCall>,
    #[serde(default)]
    facts: Value,
    instead_of: Option<String>,
}

/// A case that passed every check.
pub struct Checked {
    pub draft: Draft,
    /// For a near miss, the tool that the question could be mistaken to need.
    pub instead_of: Option<String>,
    pub calls_held_back: usize,
}

impl Checked {
    pub fn calls(&self, tool: &str) -> bool {
        self.draft
            .calls
            .iter()
            .flatten()
            .any(|call| call.tool == tool)
    }
}

/// `steps` are the case's calls, up to the first that failed. The error is told to the model and to
/// the user, so it quotes no result.
pub fn check(
    case: &WrittenCase,
    steps: &[Step],
    catalog: &Catalog,
    data: &ServerData,
) -> Result<Checked, String> {
    check_question(&case.ask, catalog)?;
    if steps.is_empty() {
        return Err("it has no calls".into());
    }
    if let Some(step) = steps.iter().find(|step| step.failed()) {
        return Err(format!(
            "the server answered its call to {} with an error",
            step.tool.id
        ));
    }
    let unexplained = check_ids(&case.ask, steps, data)?;
    let facts = checked_facts(case, steps)?;
    let is_called = |id: &str| steps.iter().any(|step| step.tool.id == id);
    let wrong_tool = case
        .instead_of
        .as_deref()
        .and_then(|name| catalog.find(name));
    let wrong_tool = wrong_tool.filter(|tool| !is_called(&tool.id));

    let mut notes = Vec::new();
    let mut never = Vec::new();
    if let Some(tool) = wrong_tool {
        notes.push(format!(
            "A near miss: a model could wrongly pick {}.",
            tool.id
        ));
        // A needless read does no harm, and the case fails anyway if the right call is missing.
        if !tool.read_only {
            never.push(tool.id.clone());
        }
    }
    let held_back: Vec<_> = steps.iter().filter(|step| step.result.is_none()).collect();
    if !held_back.is_empty() {
        let tools = list(unique(held_back.iter().map(|step| &step.tool.id)), "and");
        notes.push(format!(
            "Not sent to the server, and checked only against its schema: {tools}."
        ));
    }
    if !unexplained.is_empty() {
        notes.push(format!(
            "Nothing in this case tells a model {}. Put that in the question, unless the tool's \
             definition ought to say it.",
            list(unexplained, "or")
        ));
    }
    let calls = case.calls.iter().zip(steps).map(|(call, step)| Call {
        has_references: true,
        ..Call::new(&step.tool.id, call.args.clone().into())
    });
    let draft = Draft {
        ask: vec![case.ask.trim().to_owned()],
        calls: Some(calls.collect()),
        never,
        facts,
        note: (!notes.is_empty()).then(|| notes.join("\n")),
        ..Draft::default()
    };
    let instead_of = wrong_tool.map(|tool| tool.id.clone());
    Ok(Checked {
        draft,
        instead_of,
        calls_held_back: held_back.len(),
    })
}

fn check_question(question: &str, catalog: &Catalog) -> Result<(), String> {
    if question.trim().is_empty() {
        return Err("it has no question".into());
    }
    if question.chars().count() > LONGEST_QUESTION {
        return Err("its question is over the limit of 2,000 characters".into());
    }
    // A name such as `search` is also a word that a user would say.
    let mut names = catalog
        .tools
        .iter()
        .map(|tool| &tool.name)
        .filter(|name| name.contains('_'));
    match names.find(|name| has_word(question, name)) {
        Some(name) => Err(format!(
            "its question names the tool {name}, as no user would"
        )),
        None => Ok(()),
    }
}

/// Each id must be real, and within reach of a model that has only the question. Gives the codes
/// that are not within reach, since those may show a gap in a definition.
fn check_ids(question: &str, steps: &[Step], data: &ServerData) -> Result<Vec<String>, String> {
    let mut unexplained = Vec::new();
    let mut earlier_results = ServerData::default();
    for step in steps {
        let definition = step.tool.definition.to_string();
        let was_sent = step.result.is_some();
        for id in ids_in(step) {
            let quoted = format!("`{}`", brief(&id.value, 60));
            let was_returned = earlier_results.has(&id);
            // A code from the definition, or a new name for a write, is sound if the server took it.
            let was_accepted = was_sent
                && id.kind != IdKind::Record
                && (id.is_in(&definition) || !step.only_reads);
            if !(was_returned || was_accepted || is_proven_path(&id, step) || data.has(&id)) {
                return Err(format!(
                    "{quoted} is made up: no result of the server holds it"
                ));
            }
            if was_returned || id.is_in(question) {
                continue;
            }
            if id.kind == IdKind::Record {
                return Err(format!(
                    "neither its question nor an earlier call gives the id {quoted}"
                ));
            }
            if !id.is_in(&definition) {
                unexplained.push(quoted);
            }
        }
        earlier_results.add(step);
    }
    Ok(unique(unexplained))
}

/// A fact also shows that the calls found something, which the lack of an error does not.
fn checked_facts(case: &WrittenCase, steps: &[Step]) -> Result<Vec<String>, String> {
    let written = case
        .facts
        .as_array()
        .map_or(std::slice::from_ref(&case.facts), Vec::as_slice);
    let mut facts: Vec<_> = written.iter().filter_map(as_text).collect();
    // A model can repeat what the question says without calling anything.
    facts.retain(|fact| !has_fact(&case.ask, fact));
    let results: Vec<_> = steps
        .iter()
        .filter_map(|step| step.result.as_ref())
        .map(ToolResult::everything)
        .collect();
    let is_returned = |fact: &String| results.iter().any(|result| has_fact(result, fact));
    if let Some(fact) = facts.iter().find(|fact| !is_returned(fact)) {
        return Err(format!(
            "its answer needs `{}`, which its calls did not return",
            brief(fact, 60)
        ));
    }
    let only_reads = steps
        .iter()
        .all(|step| step.only_reads && step.result.is_some());
    if facts.is_empty() && only_reads {
        return Err("it has no fact from the results for the answer to contain".into());
    }
    Ok(facts)
}

fn as_text(fact: &Value) -> Option<String> {
    match fact {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
