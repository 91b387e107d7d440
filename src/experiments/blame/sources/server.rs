//! The server may answer a right call wrongly: now and then, or for one parameter.

use serde_json::{Value, json};

use crate::experiments::blame::example::{Example, stands_in};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Lead, settle};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::verdict::{Blame, Confidence, Reason};
use crate::host::Change;
use crate::lab::Lab;
use crate::mcp::{Tool, ToolResult, schema};
use crate::text::{brief, count, list};
use crate::trial::grade::{Clue, FailureKind};
use crate::trial::trace::Call;

/// A server that fails half the time shows both of its sides in this many reads, nine times in ten.
const READS: u32 = 5;
/// Of a longer `enum`, this many values are tried.
const MOST_VALUES: usize = 8;
/// Parameters with such names shape a result, and should never empty it.
const NO_FILTERS: [&str; 9] = [
    "sort", "order", "limit", "format", "size", "verbose", "include", "detail", "max",
];

pub(super) fn servers_fault(confidence: Confidence, why: String) -> Blame {
    Blame::neither(Reason::Server, confidence, why)
}

pub async fn unsteady(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let own = cell.trials(cell.host);
    let example = cell.example(cell.host);
    let lapses = own.clue().is_some_and(|(clue, failed)| {
        *clue == Clue::Server
            && own.with_all_facts > 0
            && cell.lab.made_the_same_calls(failed, &own.passes)
    });
    let mut tool = None;
    if !lapses && let Some(example) = &example {
        tool = unsteady_tool(cell, example).await;
    }
    if !lapses && tool.is_none() {
        return Vec::new();
    }
    // A sound server refuses a write that it has made already, and never takes it again.
    let first_batch = cell.planned.first_batch as usize;
    let passes_again =
        own.passed > 1 && own.outcomes.iter().skip(first_batch).any(|passed| *passed);
    if !passes_again
        && let Some(example) = &example
        && let Some(blame) = repeated_write(cell, example)
    {
        return settle(Some(blame));
    }
    let who = tool.unwrap_or_else(|| "the server".into());
    let why = format!("{who} answers the same call well in some trials, and wrongly in others");
    settle(Some(servers_fault(Confidence::Confirmed, why)))
}

/// A tool that gave the failing trial nothing, and gives the very same call data at other times.
async fn unsteady_tool(cell: &FailingCell<'_, impl Lab>, example: &Example) -> Option<String> {
    let passing = cell.lab.traces(&cell.trials(cell.host).passes);
    let calls: Vec<_> = example
        .trace
        .calls()
        .filter(|(_, call)| call.result.is_some())
        .collect();
    for (index, &(at, call)) in calls
        .iter()
        .enumerate()
        .filter(|(_, (at, _))| *at <= example.failure.at)
    {
        let is_useless = call.answer().is_some_and(|result| !result.has_data());
        if !is_useless || call.result_patched {
            continue;
        }
        let Some(tool) = example.tool_of(call) else {
            continue;
        };
        let so_far = example.trace.sent(at);
        let mut alike = passing
            .iter()
            .filter(|trace| trace.sent(usize::MAX).starts_with(&so_far));
        let served_another_trial = alike.any(|trace| {
            let mut results = trace.calls().filter_map(|(_, call)| call.result.as_ref());
            results.nth(index).is_some_and(ToolResult::has_data)
        });
        if served_another_trial || varies_when_read(cell, tool, call).await {
            return Some(tool.id.clone());
        }
    }
    None
}

async fn varies_when_read(cell: &FailingCell<'_, impl Lab>, tool: &Tool, call: &Call) -> bool {
    // A cell that never passes, and is not about an expected call, is not worth the reads.
    if cell.case.calls_to(tool).next().is_none() || cell.fails_by(FailureKind::Arguments) {
        return false;
    }
    let mut outcomes = Vec::new();
    for repeat in 0..READS {
        let result = cell.lab.read_again(tool, call.args_as_sent(), repeat).await;
        outcomes.extend(result.map(|result| result.has_data()));
    }
    outcomes.contains(&true) && outcomes.contains(&false)
}

pub(super) fn repeated_write(cell: &FailingCell<'_, impl Lab>, example: &Example) -> Option<Blame> {
    let mut answered = example.answered();
    let (tool, ..) =
        answered.find(|(tool, ..)| !cell.lab.only_reads(tool) && !cell.lab.is_restored(tool))?;
    Some(Blame::inconclusive(format!(
        "{} writes, and nothing restores the server's data, so a trial may fail on what an earlier one wrote. \
         Giving the server a `fixture` or a `reset` command would settle it",
        tool.id
    )))
}

/// A call that got nothing for a valid argument, and that gets data without it.
struct Spoilt<'a> {
    tool: &'a Tool,
    args: &'a Value,
    parameter: &'a str,
    result: &'a ToolResult,
}

async fn spoilt_by<'a>(
    cell: &FailingCell<'_, impl Lab>,
    example: &'a Example,
    is_suspect: impl Fn(&Tool, &str) -> bool,
) -> Option<Spoilt<'a>> {
    let expected = || {
        example
            .answered()
            .filter(|(tool, ..)| cell.case.calls_to(tool).next().is_some())
    };
    let found_nothing = expected().find(|(.., result)| !result.has_data());
    let lacks_the_facts = expected()
        .next_back()
        .filter(|(.., result)| !example.serves(result));
    let (tool, call, result) = found_nothing.or(lacks_the_facts)?;
    let args = call.args_as_sent();
    if tool.fault_in(args, false).is_some() {
        return None;
    }
    for (parameter, value) in args.as_object()? {
        let is_declared = schema::properties(tool.schema()).any(|(name, _)| name == parameter);
        if !is_declared || value == "" || !is_suspect(tool, parameter) {
            continue;
        }
        let mut without = args.as_object()?.clone();
        without.shift_remove(parameter);
        if cell
            .lab
            .read(tool, &without.into())
            .await
            .is_some_and(|it| example.makes_up_for(result, &it))
        {
            return Some(Spoilt {
                tool,
                args,
                parameter,
                result,
            });
        }
    }
    None
}

/// Every value that the schema allows, if they are few.
fn closed_set(tool: &Tool, parameter: &str) -> Option<Vec<Value>> {
    let root = tool.schema();
    let node = schema::property(root, root, parameter);
    if schema::keyword(root, node, "type").is_some_and(|kind| kind == "boolean") {
        return Some(vec![json!(true), json!(false)]);
    }
    Some(
        schema::keyword(root, node, "enum")?
            .as_array()?
            .iter()
            .take(MOST_VALUES)
            .cloned()
            .collect(),
    )
}

fn mishandled(
    Spoilt {
        tool,
        args,
        parameter,
        ..
    }: &Spoilt,
    confidence: Confidence,
    values: &str,
) -> Blame {
    let why = format!(
        "{} mishandles {parameter}: a call misses its data with {values}, and finds it without {parameter}",
        tool.id
    );
    let call = brief(&args.to_string(), 120);
    servers_fault(confidence, why).noting(format!(
        "mend how the server reads {parameter}. The call {call} shows it, with no model"
    ))
}

/// If every value of a parameter finds nothing, no choice of the model's could have been right.
pub async fn mishandles_a_parameter(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let Some(example) = cell.example(cell.host) else {
        return Vec::new();
    };
    let is_suspect = |tool: &Tool, name: &str| {
        closed_set(tool, name).is_some()
            && !cell.case.calls_to(tool).any(|call| call.mentions(name))
    };
    let Some(spoilt) = spoilt_by(cell, &example, is_suspect).await else {
        return Vec::new();
    };
    let values = closed_set(spoilt.tool, spoilt.parameter).unwrap_or_default();
    for value in &values {
        let mut args = spoilt.args.clone();
        args[spoilt.parameter] = value.clone();
        if cell
            .lab
            .read(spoilt.tool, &args)
            .await
            .is_none_or(|it| example.makes_up_for(spoilt.result, &it))
        {
            return Vec::new();
        }
    }
    let values = list(values.iter().map(Value::to_string), "or");
    settle(Some(mishandled(&spoilt, Confidence::Confirmed, &values)))
}

/// Removing a parameter cures the case, but the model may have had every right to use it.
pub async fn mishandles_the_removed_parameter(
    cell: &FailingCell<'_, impl Lab>,
    ledger: &Ledger,
) -> Vec<Lead> {
    let removed: Vec<_> = ledger
        .blamed()
        .into_iter()
        .flat_map(|(_, cause)| cause.members)
        .collect();
    let removed: Vec<_> = removed
        .iter()
        .filter_map(Change::edit)
        .filter_map(|it| it.removed_parameter())
        .collect();
    if removed.is_empty() {
        return Vec::new();
    }
    let Some(example) = cell.example(cell.host) else {
        return Vec::new();
    };
    let is_suspect = |_: &Tool, name: &str| removed.iter().any(|it| it == name);
    let Some(spoilt) = spoilt_by(cell, &example, is_suspect).await else {
        return Vec::new();
    };
    let root = spoilt.tool.schema();
    let value = &spoilt.args[spoilt.parameter];
    let default = schema::keyword(
        root,
        schema::property(root, root, spoilt.parameter),
        "default",
    );
    let is_no_filter = NO_FILTERS
        .iter()
        .any(|word| spoilt.parameter.to_lowercase().contains(word));
    // A filter that the model made up is right to find nothing.
    if !is_no_filter && default != Some(value) && !stands_in(value, &cell.case.question()) {
        return Vec::new();
    }
    let value = format!("the valid value {}", brief(&value.to_string(), 40));
    settle(Some(mishandled(&spoilt, Confidence::Suspected, &value)))
}

/// No model could keep to the budget, and dropping unused fields was not enough.
pub fn returns_too_much(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let Some(example) = cell.example(cell.host) else {
        return Vec::new();
    };
    let Some((tool, size)) = example.budget_spent_on() else {
        return Vec::new();
    };
    let why = format!(
        "{} returned {}, which alone is over the case's budget",
        tool.id,
        count(size, "character")
    );
    let advice = format!(
        "make {} return a part, and say that there is more. If it must return it all, raise the case's `budget`",
        tool.id
    );
    settle(Some(
        servers_fault(Confidence::Suspected, why).noting(advice),
    ))
}
