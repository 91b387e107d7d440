//! The model's call differs from the case's, and the server makes no difference between them.

use serde_json::{Value, json};

use super::loosening::{any_order, any_value, either_value, first_that_passes};
use crate::experiments::blame::example::{Example, Mismatch, shares_a_word, stands_in};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Lead, settle};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::repairs::shapes::has_a_stated_format;
use crate::experiments::verdict::{Blame, Confidence};
use crate::lab::Lab;
use crate::mcp::codes::looks_like_code;
use crate::mcp::{ToolResult, schema};
use crate::text::list;
use crate::trial::grade::{Clue, FailureKind};

/// A parameter with such a name takes any wording.
const QUERIES: [&str; 8] = [
    "q", "query", "search", "keywords", "question", "prompt", "term", "topic",
];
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
    let agrees =
        is_the_same(&mismatch, &ours, theirs) && !names_another_record(example, &mismatch, theirs);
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
    let is_free = mismatch
        .parameters
        .iter()
        .all(|name| is_free_text(&mismatch, name));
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

/// Only suspected, since a server that takes anything shows nothing by taking this. It comes after
/// the removals: a sentence that makes the model alter the user's words is still a cause.
pub async fn is_strict_about_free_text(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    settle(free_text(cell).await)
}

async fn free_text(cell: &FailingCell<'_, impl Lab>) -> Option<Blame> {
    let example = cell
        .example(cell.host)
        .filter(|example| example.proof_from_the_outcome().is_none())?;
    let mismatch = example.mismatch()?;
    let theirs = mismatch.call.answer().filter(|result| result.has_data())?;
    let is_harmless = match cell.lab.read(mismatch.tool, &mismatch.wanted).await {
        Some(ours) => is_the_same(&mismatch, &ours, theirs),
        // A write keeps what it is sent, so only another spelling of the same words can be harmless.
        None => matches!(example.failure.clue, Some(Clue::Restated(_))),
    };
    if !is_harmless
        || !mismatch
            .parameters
            .iter()
            .all(|name| is_free_text(&mismatch, name))
    {
        return None;
    }
    let loosenings = [
        either_value(&example, &mismatch),
        any_value(&example, &mismatch),
    ];
    let (line, tally) = first_that_passes(cell, loosenings.into_iter().flatten())?;
    let why = format!(
        "the case may be too strict: the model words {} differently, and {} takes that just as well",
        list(&mismatch.parameters, "and"),
        mismatch.tool.id
    );
    let blame = Blame::of_the_case(Confidence::Suspected, why, line, tally);
    Some(
        blame.noting(
            "if the wording does matter, add an `answer` or a `state` check that shows the harm"
                .to_owned(),
        ),
    )
}

fn nonsense_like(wanted: &Value, sent: &Value) -> Value {
    match if wanted.is_null() { sent } else { wanted } {
        Value::Number(_) => json!(-7919),
        Value::Array(_) => json!([NONSENSE]),
        _ => json!(NONSENSE),
    }
}

fn letters(value: &Value) -> String {
    value
        .to_string()
        .to_lowercase()
        .replace(|c: char| !c.is_alphanumeric(), "")
}

fn is_free_text(
    Mismatch {
        tool, call, wanted, ..
    }: &Mismatch,
    name: &str,
) -> bool {
    let root = tool.schema();
    let node = schema::property(root, root, name);
    let is_bound = ["enum", "pattern", "format", "const"]
        .iter()
        .any(|it| schema::keyword(root, node, it).is_some());
    let both = [&wanted[name], &call.graded_args()[name]];
    let has_words = both
        .iter()
        .filter_map(|value| value.as_str())
        .any(|text| text.contains(' '));
    let is_a_query = QUERIES
        .iter()
        .any(|word| name.to_lowercase().split('_').any(|part| part == *word));
    let is_a_rewording = is_a_query || has_words && shares_a_word(both[0], both[1]);
    !is_bound
        && !has_a_stated_format(tool, name)
        && both.iter().all(|value| value.is_string())
        && (is_a_rewording || letters(both[0]) == letters(both[1]))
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

fn is_the_same(mismatch: &Mismatch, ours: &ToolResult, theirs: &ToolResult) -> bool {
    // A search often repeats its query. For any other parameter, an echo is a difference.
    let echoed: Vec<_> = mismatch
        .parameters
        .iter()
        .filter(|name| is_free_text(mismatch, name))
        .cloned()
        .collect();
    is_the_same_but_for(
        ours,
        theirs,
        [&mismatch.wanted, &mismatch.call.args],
        &echoed,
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
