//! The sentence that a finding opens with: what happened, and why.
//!
//! It never quotes an argument, which may be a server's data.

use crate::experiments::blame::blamed::fault_of;
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::Hypothesis;
use crate::experiments::blame::search::ConfirmedCause;
use crate::experiments::verdict::{Cause, PartFault, Within};
use crate::host::{Change, Dimension, Setting};
use crate::json::word;
use crate::lab::Lab;
use crate::mcp::edit::Edit;
use crate::mcp::rewrite::RewrittenPart;
use crate::mcp::schema;
use crate::text::{brief, grouped};
use crate::trial::grade::{Clue, Failure, FailureKind};

const QUOTED_CHARS: usize = 120;

/// What goes wrong, as a clause. `model` is what to call the model.
pub fn consequence(failure: &Failure, model: &str) -> String {
    let tool = failure.tool.as_deref().unwrap_or("the tool");
    match (failure.kind, &failure.argument, &failure.clue) {
        (_, _, Some(Clue::ContextFull)) => "the conversation outgrows the model's context".into(),
        (FailureKind::Arguments, Some((name, sent)), _) if sent.is_null() => {
            format!("{model} leaves out {name}")
        }
        (FailureKind::Arguments, Some((name, _)), _) => format!("{model} sends the wrong {name}"),
        (FailureKind::Arguments, ..) => format!("{model} calls {tool} with the wrong arguments"),
        (FailureKind::Choice, _, Some(Clue::LookAlike(other))) => {
            format!("{model} calls {other} instead of {tool}")
        }
        (FailureKind::Choice, ..) if failure.forbidden => {
            format!("{model} calls a tool that it must not")
        }
        (FailureKind::Choice, ..) if failure.tool.is_some() => {
            format!("{model} does not call {tool}")
        }
        (FailureKind::Choice, ..) => format!("{model} makes a call that is not wanted"),
        (FailureKind::Sequence, ..) => format!("{model} makes its calls in the wrong order"),
        (FailureKind::Cost, ..) => "the task goes over its budget".into(),
        (FailureKind::Blocked, ..) => "the call does not go through".into(),
        (FailureKind::ToolError, ..) => format!("the call to {tool} fails"),
        (FailureKind::Answer, ..) => format!("{model} does not give the right answer"),
        (FailureKind::State, ..) => "the data ends up wrong".into(),
        (FailureKind::Rejected, ..) => "the model's API refuses the request".into(),
    }
}

pub fn of(
    cell: &FailingCell<'_, impl Lab>,
    hypothesis: &Hypothesis,
    confirmed: &ConfirmedCause,
    cause: &Cause,
) -> String {
    // With every other cause lifted, these trials show what this one does by itself.
    let Some(failed) = confirmed.tests[0].with.typical().or(cell.typical()) else {
        return cause.text.clone();
    };
    let failure = &failed.failure;
    let effect = consequence(failure, "the model");
    let finding = hypothesis
        .repair()
        .and_then(|repair| repair.finding.clone());
    if let Some(finding) = finding
        && confirmed.members[0].is_definition()
    {
        return finding;
    }
    let said = match &confirmed.members[..] {
        [_] if cause.cut.is_some() => cause.cut.as_ref().map(|cut| {
            let [size, kept] = [cut.size, cut.kept].map(|size| grouped(size as u64));
            format!(
                "{} returned {size} {}, and this host keeps {kept}",
                cut.tool,
                word(&cut.unit)
            )
        }),
        [Change::Lift(setting)] => of_a_setting(setting, failure, &effect),
        [Change::Add(setting)] if setting.is_hidden_tool() => {
            Some(format!("the host also shows {}, so {effect}", setting.item))
        }
        [Change::Add(setting)] => Some(format!("the host lacks {}, so {effect}", setting.text())),
        [Change::Model(other)] => {
            let own = consequence(failure, &format!("the model {}", cell.host.model));
            Some(format!("{own}, where the model {other} gets it right"))
        }
        _ if hypothesis.since().is_some() => None,
        [Change::Edit(edit)] => of_an_edit(edit, fault_of(edit, hypothesis), failure, &effect),
        [Change::Rewrite(rewrite)] => of_a_result(&rewrite.part, &effect),
        _ => None,
    };
    said.unwrap_or_else(|| format!("{effect} because of {}", cause.text))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", brief(text.trim_end_matches('.'), QUOTED_CHARS))
}

fn of_a_setting(setting: &Setting, failure: &Failure, effect: &str) -> Option<String> {
    let item = &setting.item;
    let tool = failure.tool.as_deref().unwrap_or("the tool");
    let is_a_gate =
        setting.dimension == Dimension::Approval && failure.kind == FailureKind::Blocked;
    Some(match setting.key.as_str() {
        _ if *setting == Setting::rest_of_program() => return None,
        _ if setting.is_hidden_tool() && tool == item => {
            format!("the host hides {item}, so the model cannot call it")
        }
        _ if setting.is_hidden_tool() => format!("the host hides {item}, so {effect}"),
        _ if setting.is_paragraph() => {
            format!("the host's prompt says {}, so {effect}", quoted(item))
        }
        _ if is_a_gate && setting.seen.is_some() => {
            format!("the program, or its user, refuses the call to {tool}")
        }
        _ if is_a_gate => format!("the host stops the call to {tool} with {}", setting.text()),
        _ if setting.can_be_undone() => format!("the program is {}, so {effect}", setting.text()),
        "drop_keywords" => format!("the host drops `{item}` from the schemas, so {effect}"),
        "description_max" => {
            format!(
                "the host cuts descriptions at {} characters, so {effect}",
                setting.value
            )
        }
        "steps" => format!(
            "the host stops after {} steps, before the task is done",
            setting.value
        ),
        "server_instructions" if setting.value == false => {
            format!("the host leaves out the server's instructions, so {effect}")
        }
        _ => return None,
    })
}

fn of_an_edit(edit: &Edit, fault: PartFault, failure: &Failure, effect: &str) -> Option<String> {
    let (holder, _) = edit.pointer.rsplit_once('/').unwrap_or_default();
    let place = match (&edit.tool, schema::place(holder)) {
        (None, _) => format!("the server {}", edit.server),
        (Some(tool), parameter) if parameter.is_empty() => format!("the description of {tool}"),
        (Some(tool), parameter) => format!("the description of {parameter} in {tool}"),
    };
    let [before, after] = edit.texts();
    match (fault, &failure.clue, &failure.argument) {
        (PartFault::Missing, Some(Clue::Unseen(_)), Some((name, sent))) => {
            let tool = failure.tool.as_deref()?;
            let outcome = if sent.is_null() {
                "leaves it out"
            } else {
                "made one up"
            };
            Some(format!(
                "{tool} does not say which {name} codes exist, so the model {outcome}"
            ))
        }
        _ if edit.removes_a_tool() => Some(format!(
            "the server also has {}, so {effect}",
            edit.tool.as_ref()?
        )),
        _ if edit.sentence.is_none() => None,
        (PartFault::Missing, ..) => Some(format!(
            "{place} does not say {}, so {effect}",
            quoted(&after?)
        )),
        _ => Some(format!("{place} says {}, so {effect}", quoted(&before?))),
    }
}

fn of_a_result(part: &RewrittenPart, effect: &str) -> Option<String> {
    let tool = &part.tool;
    let holder = if part.within == Within::Error {
        "an error"
    } else {
        "the result"
    };
    Some(match part.within {
        _ if part.is_removed && part.text.contains(' ') => {
            format!(
                "{holder} of {tool} says {}, so {effect}",
                quoted(&part.text)
            )
        }
        _ if part.is_removed => return None,
        Within::Arguments => {
            format!("{tool} does not take the arguments in the form that it gets, so {effect}")
        }
        Within::Error => {
            format!("{tool} gives no error that the model can learn from, so {effect}")
        }
        _ => format!("the result of {tool} is misleading or incomplete, so {effect}"),
    })
}
