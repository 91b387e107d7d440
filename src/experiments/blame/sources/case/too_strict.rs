//! The model's call differs from the case's, and the server makes no difference between them.

use serde_json::{Value, json};

use super::loosening::{any_order, any_value, either_value, first_that_passes};
use crate::experiments::blame::example::{Difference, Example, Mismatch, letters, stands_in};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Lead, settle};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::verdict::{Blame, Confidence};
use crate::lab::Lab;
use crate::mcp::ToolResult;
use crate::mcp::codes::looks_like_code;
use crate::text::list;
use crate::trial::grade::{Clue, FailureKind};

const NONSENSE: &str = "zq7 xv9 kw4";

/// Confirmed, since the server tells the model's call from nonsense, and not from the case's.
pub async fn by_reading(cell: &FailingCell<'_, impl Lab>, example: &Example) -> Option<Blame> {
    if example.proof_from_the_outcome().is_some() {
        return None;
    }
    if example.failure.kind == FailureKind::Sequence {
        return only_the_order_differs(cell, example);
    }
    let mismatch = example.mismatch()?;
    let theirs = mismatch.call.answer().filter(|result| result.has_data())?;
    let ours = cell.lab.read(mismatch.tool, &mismatch.wanted).await?;
    let mut nonsense = mismatch.wanted.clone();
    for name in &mismatch.parameters {
        nonsense[name] = nonsense_like(&mismatch.wanted[name], &mismatch.call.args[name]);
    }
    let for_nonsense = cell.lab.read(mismatch.tool, &nonsense).await?;

    let answer_holds = example.failure.clue == Some(Clue::OtherRoute);
    let agrees = is_the_same(example, &mismatch, &ours, theirs)
        && !names_another_record(example, &mismatch, theirs);
    let is_telling = if answer_holds {
        !example.serves(&for_nonsense)
    } else {
        agrees
            && !is_the_same_but_for(
                &for_nonsense,
                theirs,
                [&nonsense, &mismatch.call.args],
                &mismatch.parameters,
            )
    };
    if !is_telling {
        return None;
    }
    let is_free = example.parameters_with(Difference::Reworded).len() == mismatch.parameters.len();
    let any = if is_free || answer_holds {
        any_value(example, &mismatch)
    } else {
        None
    };
    let (line, tally) = first_that_passes(
        cell,
        [either_value(example, &mismatch), any]
            .into_iter()
            .flatten(),
    )?;
    let gets = if agrees {
        "the same result"
    } else {
        "the right answer"
    };
    let why = format!(
        "the case is too strict: the model's {} gets {gets} from {}",
        list(&mismatch.parameters, "and"),
        mismatch.tool.id
    );
    Some(Blame::of_the_case(Confidence::Confirmed, why, line, tally))
}

/// Reads that each found their data cannot have depended on each other.
fn only_the_order_differs(cell: &FailingCell<'_, impl Lab>, example: &Example) -> Option<Blame> {
    let mut answered = example.answered();
    if !answered.all(|(tool, _, result)| cell.lab.only_reads(tool) && result.has_data()) {
        return None;
    }
    let (line, tally) = first_that_passes(cell, [any_order(example)])?;
    let why = "the case is too strict: the model makes the same reads in another order, and each finds its data";
    let answer_holds = example.failure.clue == Some(Clue::OtherRoute);
    let confidence = if answer_holds {
        Confidence::Confirmed
    } else {
        Confidence::Suspected
    };
    Some(Blame::of_the_case(confidence, why.into(), line, tally))
}

/// The schema itself says that the two calls are one, so no edit of it should take the blame.
pub async fn is_strict_about_a_default(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    settle(only_differs_by(cell, &[Difference::OnlyTheDefault]).await)
}

/// This comes after the removals: a sentence that makes the model alter the user's words is still a cause.
pub async fn is_strict_about_free_text(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    settle(only_differs_by(cell, &[Difference::OnlyTheDefault, Difference::Reworded]).await)
}

/// Only suspected, since a server that takes anything shows nothing by taking this.
async fn only_differs_by(
    cell: &FailingCell<'_, impl Lab>,
    harmless: &[Difference],
) -> Option<Blame> {
    let example = cell
        .example(cell.host)
        .filter(|example| example.proof_from_the_outcome().is_none())?;
    let mismatch = example.mismatch()?;
    let theirs = mismatch.call.answer().filter(|result| result.has_data())?;
    if example
        .differences()
        .iter()
        .any(|(_, it)| !harmless.contains(it))
    {
        return None;
    }
    let reworded = example.parameters_with(Difference::Reworded);
    let is_harmless = match cell.lab.read(mismatch.tool, &mismatch.wanted).await {
        Some(ours) => is_the_same(&example, &mismatch, &ours, theirs),
        // A write keeps what it is sent, so only another spelling of the same words can be harmless.
        None => reworded.is_empty() || matches!(example.failure.clue, Some(Clue::Restated(_))),
    };
    if !is_harmless {
        return None;
    }
    let loosenings = [
        either_value(&example, &mismatch),
        any_value(&example, &mismatch),
    ];
    let (line, tally) = first_that_passes(cell, loosenings.into_iter().flatten())?;
    let tool = &mismatch.tool.id;
    let how = if reworded.is_empty() {
        let names = list(&mismatch.parameters, "and");
        format!("by the schema of {tool}, leaving out {names} is the same as sending the default")
    } else {
        let names = list(&reworded, "and");
        format!("the model words {names} differently, and {tool} takes that just as well")
    };
    let why = format!("the case may be too strict: {how}");
    let advice =
        "if the difference does matter, add an `answer` or a `state` check that shows the harm";
    Some(Blame::of_the_case(Confidence::Suspected, why, line, tally).noting(advice.to_owned()))
}

fn nonsense_like(wanted: &Value, sent: &Value) -> Value {
    match if wanted.is_null() { sent } else { wanted } {
        Value::Number(_) => json!(-7919),
        Value::Array(_) => json!([NONSENSE]),
        _ => json!(NONSENSE),
    }
}

/// Two records can give the same short answer, such as "shipped", by chance.
fn names_another_record(example: &Example, mismatch: &Mismatch, result: &ToolResult) -> bool {
    mismatch.parameters.iter().any(|name| {
        let wanted = &mismatch.wanted[name];
        let is_an_id = wanted.is_number() || wanted.as_str().is_some_and(looks_like_code);
        is_an_id
            && example.origin_of(wanted).is_some()
            && letters(wanted) != letters(&mismatch.call.args[name])
            && !stands_in(wanted, &result.everything())
    })
}

fn is_the_same(
    example: &Example,
    mismatch: &Mismatch,
    ours: &ToolResult,
    theirs: &ToolResult,
) -> bool {
    // A search often repeats its query. For any other parameter, an echo is a difference.
    let args = [&mismatch.wanted, &mismatch.call.args];
    is_the_same_but_for(
        ours,
        theirs,
        args,
        &example.parameters_with(Difference::Reworded),
    )
}

/// Each result is compared without its own call's values of the `echoed` parameters.
fn is_the_same_but_for(
    one: &ToolResult,
    other: &ToolResult,
    args: [&Value; 2],
    echoed: &[String],
) -> bool {
    let without_echo = |result: &ToolResult, args: &Value| {
        let echoes = echoed
            .iter()
            .filter_map(|name| args[name].as_str())
            .filter(|it| !it.is_empty());
        echoes.fold(result.everything(), |text, echo| text.replace(echo, ""))
    };
    one.is_error == other.is_error
        && (one.everything() == other.everything()
            || without_echo(one, args[0]) == without_echo(other, args[1]))
}
