//! Changes to a case that would accept what the model did, each with the line to write. No I/O.

use serde_json::{Value, json};

use crate::experiments::blame::example::{Example, Mismatch};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::repairs::member;
use crate::lab::Lab;
use crate::project::{Case, ExpectedCall, Order};
use crate::stats::Tally;
use crate::text::list;

pub struct Loosening {
    /// What to change, as a command.
    line: String,
    case: Case,
}

/// With how the cell's failing trials would be graded then.
pub fn first_that_passes(
    cell: &FailingCell<'_, impl Lab>,
    loosenings: impl IntoIterator<Item = Loosening>,
) -> Option<(String, Tally)> {
    let mut graded = loosenings
        .into_iter()
        .map(|Loosening { line, case }| (line, cell.regraded(&case)));
    graded.find(|(_, tally)| cell.reaches_the_rate(*tally))
}

/// The one that takes least away first.
pub fn all(example: &Example) -> Vec<Loosening> {
    let mismatch = example.mismatch();
    let arguments = mismatch
        .iter()
        .flat_map(|it| [either_value(example, it), any_value(example, it)]);
    let any_route = Loosening {
        line: "remove its `calls`, and keep its checks of the outcome".into(),
        case: Case {
            calls: None,
            ..example.case.as_ref().clone()
        },
    };
    arguments
        .chain([
            either_tool(example),
            Some(any_order(example)),
            Some(any_route),
        ])
        .flatten()
        .collect()
}

fn with_call(
    example: &Example,
    index: usize,
    change: impl FnOnce(&mut ExpectedCall),
) -> Option<Case> {
    let mut case = example.case.as_ref().clone();
    change(case.calls.as_mut()?.get_mut(index)?);
    Some(case)
}

/// Leaves the expected call with nothing to say of the parameters that differ.
fn forget(call: &mut ExpectedCall, parameters: &[String]) {
    call.args.retain(|name, _| !parameters.contains(name));
    if parameters.iter().any(|name| call.mentions(name)) {
        call.condition = None;
    }
}

pub fn either_value(example: &Example, mismatch: &Mismatch) -> Option<Loosening> {
    let Mismatch {
        tool,
        call,
        index,
        wanted,
        parameters,
    } = mismatch;
    let clauses = parameters.iter().map(|name| {
        let argument = member("args", name);
        match (&wanted[name], &call.graded_args()[name]) {
            (only, Value::Null) | (Value::Null, only) => {
                format!("{argument} | default({only}) == {only}")
            }
            (ours, theirs) => format!("{argument} in [{ours}, {theirs}]"),
        }
    });
    let condition = clauses.collect::<Vec<_>>().join(" and ");
    let parsed = condition.parse().ok()?;
    let case = with_call(example, *index, |expected| {
        forget(expected, parameters);
        expected.condition = Some(parsed);
    })?;
    let line = format!(
        "for {}, take {} out of `args` and write where = {}",
        tool.id,
        list(parameters, "and"),
        toml::Value::String(condition)
    );
    Some(Loosening { line, case })
}

pub fn any_value(
    example: &Example,
    Mismatch {
        tool,
        index,
        parameters,
        ..
    }: &Mismatch,
) -> Option<Loosening> {
    let case = with_call(example, *index, |expected| forget(expected, parameters))?;
    let names = list(parameters, "and");
    let line = format!(
        "for {}, take {names} out of `args` and `where`, and check the `answer` instead",
        tool.id
    );
    Some(Loosening { line, case })
}

pub fn any_order(example: &Example) -> Loosening {
    let case = Case {
        order: Order::Any,
        ..example.case.as_ref().clone()
    };
    Loosening {
        line: "write order = \"any\"".into(),
        case,
    }
}

pub fn either_tool(example: &Example) -> Option<Loosening> {
    let (index, expected, _) = example.missed_call()?;
    let called = example
        .tool_of(example.wrong_call()?)
        .filter(|called| called.id != expected.id)?;
    let both = json!([expected.id, called.id]);
    let tools = serde_json::from_value(both.clone()).ok()?;
    let case = with_call(example, index, |call| call.tool = tools)?;
    Some(Loosening {
        line: format!("write tool = {}", toml::Value::try_from(both).ok()?),
        case,
    })
}

/// The model's own call takes the expected one's place.
pub fn the_models_call(example: &Example) -> Option<Loosening> {
    let (index, expected, _) = example.missed_call()?;
    let call = example.wrong_call()?;
    let mut args = call.graded_args().as_object()?.clone();
    args.retain(|name, value| !value.is_null() && example.case.expected()[index].mentions(name));
    let written = json!({"tool": call.name(), "args": args});
    let line = format!(
        "replace the call to {} by {}",
        expected.id,
        toml::Value::try_from(&written).ok()?
    );
    let new = serde_json::from_value(written).ok()?;
    Some(Loosening {
        line,
        case: with_call(example, index, |call| *call = new)?,
    })
}
