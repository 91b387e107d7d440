//! The case's own call gets an error or nothing, and the model's gets data.

use serde_json::Value;

use super::loosening::{first_that_passes, the_models_call};
use crate::experiments::blame::example::{Example, Origin};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Lead, settle};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::verdict::{Blame, Confidence};
use crate::lab::Lab;
use crate::mcp::{Tool, ToolResult, schema};
use crate::text::brief;
use crate::trial::grade::Clue;

/// Sends the case's own call. Nothing may be the right answer, so only an error, or the right
/// answer from the model's call, confirms it.
pub async fn by_reading(cell: &FailingCell<'_, impl Lab>, example: &Example) -> Option<Blame> {
    let call = example.wrong_call()?;
    call.answer().filter(|result| result.has_data())?;
    let (index, tool, mut wanted) = example.missed_call()?;
    if example.case.expected()[index].error || example.proof_from_the_outcome().is_some() {
        return None;
    }
    if let Some(mismatch) = example.mismatch() {
        // A model that drops a filter, or alters the user's own value, finds data too.
        let is_the_models_slip = |name: &String| {
            call.args[name].is_null()
                || example.origin_of(&mismatch.wanted[name]) == Some(Origin::Question)
        };
        if mismatch.parameters.iter().any(is_the_models_slip) {
            return None;
        }
    } else if call.is_to(&tool.id) {
        return None;
    } else {
        wanted = borrowing(tool, wanted, &call.args)?;
    }
    let ours = cell
        .lab
        .read(tool, &wanted)
        .await
        .filter(|result| !result.has_data())?;
    let is_proven = example.failure.clue == Some(Clue::OtherRoute)
        || ours.is_error && example.mismatch().is_some();
    let confidence = if is_proven {
        Confidence::Confirmed
    } else {
        Confidence::Suspected
    };
    out_of_date(cell, example, confidence, (tool, &wanted, &ours))
}

/// `listed`, filled up from what the model sent to another tool. `None` if that is no whole call.
fn borrowing(tool: &Tool, mut listed: Value, sent: &Value) -> Option<Value> {
    for (name, _) in schema::properties(tool.schema()) {
        if listed[name].is_null() {
            listed[name] = sent.get(name)?.clone();
        }
    }
    tool.fault_in(&listed, false).is_none().then_some(listed)
}

/// The cure removes a sentence such as "use the new tool", and the old tool then finds nothing.
pub fn expects_a_retired_tool(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    settle(retired_tool(cell, ledger))
}

fn retired_tool(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Option<Blame> {
    let example = cell
        .example(cell.host)
        .filter(|it| matches!(it.failure.clue, Some(Clue::LookAlike(_))))?;
    example
        .wrong_call()?
        .answer()
        .filter(|result| result.has_data())?;
    let cause = ledger
        .causes()
        .next()
        .filter(|cause| cause.members.iter().all(|it| it.edit().is_some()))?;
    let cured = cell
        .lab
        .traces(cause.tests[0].without.good_example().as_slice())
        .pop()?;
    let (_, tool, _) = example.missed_call()?;
    let (_, call) = cured.calls().find(|(_, call)| call.is_to(&tool.id))?;
    let ours = call
        .answer()
        .filter(|result| !result.has_data() && example.proof_from_the_outcome().is_none())?;
    out_of_date(
        cell,
        &example,
        Confidence::Suspected,
        (tool, &call.args, ours),
    )
}

fn out_of_date(
    cell: &FailingCell<'_, impl Lab>,
    example: &Example,
    confidence: Confidence,
    (tool, args, result): (&Tool, &Value, &ToolResult),
) -> Option<Blame> {
    let (line, tally) = first_that_passes(cell, the_models_call(example))?;
    let why = format!(
        "the case {} out of date: its call {} {} gets {}, and the model's gets data",
        if confidence == Confidence::Confirmed {
            "is"
        } else {
            "may be"
        },
        tool.id,
        brief(&args.to_string(), 80),
        if result.is_empty() {
            "nothing"
        } else {
            "an error"
        }
    );
    Some(Blame::of_the_case(confidence, why, line, tally))
}
