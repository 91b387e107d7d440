//! Why a cure that fresh trials bear out may still not be the cause. Such a cause is only suspected.

use serde_json::json;

use crate::experiments::blame::blamed::fault_of;
use crate::experiments::blame::example::{Example, Origin};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::Meaning;
use crate::experiments::blame::ledger::{Entry, Ledger};
use crate::experiments::blame::search::ConfirmedCause;
use crate::experiments::repairs::quotes_a_case;
use crate::experiments::verdict::PartFault;
use crate::host::Change;
use crate::lab::Lab;
use crate::text::{brief, list};
use crate::trial::grade::Clue;

pub fn doubt(
    cell: &FailingCell<'_, impl Lab>,
    ledger: &Ledger,
    entry: &Entry,
    cause: &ConfirmedCause,
) -> Option<String> {
    if let Some(limit) = entry.cure()?.limit {
        return Some(format!(
            "the search reached {limit}, so some of these may be harmless"
        ));
    }
    if let Some(stuck) = ledger.untried_rival() {
        return Some(format!(
            "another explanation could not be ruled out: {stuck}"
        ));
    }
    if ledger.reply_helps() {
        return Some("the model stops to ask, and a `reply` in the case helps too".into());
    }
    if entry.blames_the_model() && ledger.members().any(Change::is_definition) {
        return Some("the other model may pass only because it ignores what this one obeys".into());
    }
    if !cause.members[0].is_definition() {
        return None;
    }
    let example = cell.example(cell.host);
    let example = example.as_deref();
    removes_a_tool(cell, entry, cause)
        .or_else(|| entry.hypothesis.repair()?.doubt.clone())
        .or_else(|| {
            copies_the_case(cell, entry, cause).map(|how| format!("the patch is no fix, as {how}"))
        })
        .or_else(|| only_steers(entry, example?))
        .or_else(|| either_could_be_wrong(cell, entry, cause, example?))
        .or_else(|| parameter_may_be_mishandled(cell, cause, example?))
        .or_else(|| breaks_another_case(ledger))
}

fn removes_a_tool(
    cell: &FailingCell<'_, impl Lab>,
    entry: &Entry,
    cause: &ConfirmedCause,
) -> Option<String> {
    let tool = cause
        .members
        .iter()
        .find(|change| change.removes_a_tool())?
        .tool()?;
    match cell.clue() {
        _ if entry.hypothesis.since().is_some() => None,
        Some(Clue::LookAlike(twin)) if twin == tool => Some(format!(
            "only hiding {tool} helps, so the case may expect the wrong tool. If not, make the two descriptions tell the tools apart"
        )),
        _ => Some(format!(
            "the model does not call {tool}, and no part of its definition was found to be the cause"
        )),
    }
}

/// How a patch of the user's takes its words from the case.
pub fn copies_the_case(
    cell: &FailingCell<'_, impl Lab>,
    entry: &Entry,
    cause: &ConfirmedCause,
) -> Option<String> {
    if !matches!(entry.hypothesis.meaning, Meaning::Patch { .. }) {
        return None;
    }
    let added = cause.members.iter().filter_map(|change| match change {
        Change::Edit(edit) => edit.after.clone(),
        Change::Rewrite(rewrite) => Some(json!(rewrite.part.text)),
        _ => None,
    });
    quotes_a_case(&added.collect(), &json!(cell.definitions), [cell.case])
}

fn only_steers(entry: &Entry, example: &Example) -> Option<String> {
    let steers = entry.hypothesis.repair()?.steers;
    (steers && example.proof_of_a_mistake().is_none()).then(|| {
        "the edit steers the model to what the case expects, and nothing but the case says that the model was wrong. \
         An `answer` or a `state` check that shows the harm would confirm this".into()
    })
}

/// The model does as the definition says, and the server takes it. So the definition may be right.
fn either_could_be_wrong(
    cell: &FailingCell<'_, impl Lab>,
    entry: &Entry,
    cause: &ConfirmedCause,
    example: &Example,
) -> Option<String> {
    let mut edits = cause.members.iter().filter_map(Change::edit);
    let edit = edits.find(|edit| fault_of(edit, &entry.hypothesis) == PartFault::Misleads)?;
    if cell.is_rehearsed() {
        return None;
    }
    let mismatch = example.mismatch()?;
    let is_harm_shown = example.proof_of_harm().is_some();
    // No definition can be right to have its example sent in the place of the user's own value.
    let replaces_the_users_value = mismatch.parameters.iter().any(|name| {
        edit.shows(&mismatch.call.args[name])
            && example.origin_of(&mismatch.wanted[name]) == Some(Origin::Question)
    });
    if is_harm_shown || replaces_the_users_value {
        return None;
    }
    let side = |args: &serde_json::Value| {
        let values = mismatch.parameters.iter().map(|name| match &args[name] {
            serde_json::Value::Null => format!("no {name}"),
            value => format!("{name} {}", brief(&value.to_string(), 60)),
        });
        list(values, "and")
    };
    Some(format!(
        "with this part the model sends {}, and the case expects {}. The server takes the model's call, so either could be wrong. \
         An `answer` or a `state` check would tell",
        side(&mismatch.call.args),
        side(&mismatch.wanted)
    ))
}

/// The call cannot be sent with and without the parameter, since it writes.
fn parameter_may_be_mishandled(
    cell: &FailingCell<'_, impl Lab>,
    cause: &ConfirmedCause,
    example: &Example,
) -> Option<String> {
    let parameter = cause
        .members
        .iter()
        .filter_map(Change::edit)
        .find_map(|edit| edit.removed_parameter())?;
    let (tool, ..) = example.answered().find(|(tool, call, result)| {
        let is_valid =
            call.args.get(&parameter).is_some() && tool.fault_in(&call.args, false).is_none();
        is_valid && !result.has_data() && !cell.lab.only_reads(tool)
    })?;
    Some(format!(
        "{} refuses a {parameter} that its schema allows, so the server may mishandle it",
        tool.id
    ))
}

fn breaks_another_case(ledger: &Ledger) -> Option<String> {
    let checks: Vec<_> = ledger
        .entries
        .iter()
        .filter_map(|entry| entry.other_cases.as_ref())
        .collect();
    if checks
        .iter()
        .any(|check| check.broken().is_empty() && check.stuck.is_none())
    {
        return None;
    }
    let first = checks.first()?;
    Some(match &first.stuck {
        Some(why) if first.broken().is_empty() => format!("the other cases could not be run with the edit: {why}"),
        _ => "the edit that mends this case breaks another, so the part needs rewording, or this case is wrong".into(),
    })
}
