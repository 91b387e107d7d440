//! From confirmed changes to causes, in words.

use super::doubts::doubt;
use super::{breach, summary};
use crate::experiments::blame::blamed::fault_of;
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Hypothesis, Meaning};
use crate::experiments::blame::ledger::{Entry, Ledger};
use crate::experiments::blame::search::{ConfirmedCause, Stuck};
use crate::experiments::repairs::third_party;
use crate::experiments::verdict::{
    Blame, Cause, Confidence, Named, Part, PartFault, Proof, Reason, Verdict, Within,
};
use crate::host::{Change, Dimension, Setting};
use crate::json::word;
use crate::lab::Lab;
use crate::mcp::edit::Edit;
use crate::mcp::rewrite::RewrittenPart;
use crate::text::{count, list, some_of, unique};

pub fn confirmed(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Option<Blame> {
    let cure = ledger.cure()?;
    let intended = ledger
        .causes()
        .filter(|cause| cause.members.iter().all(Change::lifts_intended));
    let intended = list(
        intended.map(|cause| describe(cell, cure, cause).text),
        "and",
    );
    let mut causes = Vec::new();
    let mut notes = Vec::new();
    for (entry, confirmed) in ledger.blamed() {
        let doubt = doubt(cell, ledger, entry, &confirmed);
        let confidence = if doubt.is_some() {
            Confidence::Suspected
        } else {
            Confidence::Confirmed
        };
        let cause = Cause {
            confidence: Some(confidence),
            ..describe(cell, entry, &confirmed)
        };
        notes.extend(doubt);
        causes.push(breach::in_the_servers_terms(
            cell, &confirmed, cause, &mut notes,
        ));
    }
    // One cause that is in doubt takes nothing from another that is proven.
    causes.sort_by_key(|cause| (cause.confidence == Some(Confidence::Suspected), cause.party));
    let Some(first) = causes.first() else {
        let why = format!("the host marks {intended} as intended");
        return Some(Blame::neither(Reason::Intended, Confidence::Confirmed, why));
    };
    if !intended.is_empty() {
        notes.push(format!(
            "it would still be stopped by {intended}, as intended"
        ));
    }
    notes.extend(advice(cell, ledger));
    notes.extend(what_is_left(cell, cure));
    let stuck = ledger.stuck().or(ledger.untried_rival());
    Some(Blame {
        notes: unique(notes),
        unfinished: matches!(stuck, Some(Stuck::Unfinished(_))),
        ..Blame::new(first.party, first.confidence, causes)
    })
}

/// What the reader needs to know of a cause that was found in a roundabout way, or has no plain fix.
fn advice(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Option<String> {
    let settings = || ledger.members().filter_map(Change::setting);
    if matches!(ledger.cure()?.hypothesis.meaning, Meaning::Imitation) {
        if settings().all(|setting| setting.dimension == Dimension::Approval) {
            return Some("this was tested by adding the same refusal to a plain host. `hostsim gates --policy` names the program's rule".into());
        }
        let settings = list(settings().map(|setting| setting.text()), "and");
        return Some(format!(
            "hostsim cannot undo {settings} on the program, so it was tested by adding it to a plain host"
        ));
    }
    if settings().any(|setting| **setting == Setting::rest_of_program()) {
        return Some("the reference passes, but the program fails with all that was seen undone. `hostsim show --raw` has its requests".into());
    }
    let part = ledger
        .members()
        .find_map(|change| third_partys_text(cell, change))?;
    let example = cell.example(cell.host)?;
    let misused = example.wrong_call().filter(|call| call.writes());
    let gate = misused.map(|call| format!(", and have the host ask before {} runs", call.name()));
    Some(format!(
        "this text seems to come from a third party, so it cannot be reworded. Mark what {} returns as data{}",
        part.tool,
        gate.unwrap_or_default()
    ))
}

/// For a cure that ends the failure, and uncovers a lesser one.
fn what_is_left(cell: &FailingCell<'_, impl Lab>, cure: &Entry) -> Option<String> {
    let changes = cure.cure()?.causes.first()?.cures().remove(0);
    let cured = cell.fresh_trials(&cell.host.with(&changes));
    if cell.reaches_the_rate(cured.tally()) {
        return None;
    }
    let left = &cured.typical()?.failure;
    let ends_it = cell.typical().is_some_and(|own| !own.failure.is_like(left));
    Some(format!(
        "to {} {}, but the cell then passes only {}. What is left is {}: {}",
        some_of(&changes.iter().map(Change::text).collect::<Vec<_>>(), 3),
        if ends_it {
            "ends this failure"
        } else {
            "helps"
        },
        cured.tally(),
        word(&left.kind),
        left.sentence
    ))
}

/// The part of a result that `change` removes, if somebody other than the server's author wrote it.
pub fn third_partys_text<'a>(
    cell: &FailingCell<'_, impl Lab>,
    change: &'a Change,
) -> Option<&'a RewrittenPart> {
    let part = &change.rewrite()?.part;
    let example = cell.example(cell.host)?;
    let is_another_tool = |name: &str| example.failure.tool.as_deref() != Some(name);
    let causes_a_write = example
        .wrong_call()
        .is_some_and(|call| call.writes() && is_another_tool(call.name()));
    let is_prose = part.is_removed && part.within == Within::Result && part.text.contains(' ');
    (is_prose && third_party::wrote(&part.pointer, causes_a_write)).then_some(part)
}

fn describe(cell: &FailingCell<'_, impl Lab>, entry: &Entry, confirmed: &ConfirmedCause) -> Cause {
    let tested = &confirmed.tests[0];
    let hypothesis = &entry.hypothesis;
    let examples = tested.examples;
    let mut cause = Cause {
        party: if confirmed.members[0].is_definition() {
            Verdict::ToolDefinition
        } else {
            Verdict::Host
        },
        minimal: confirmed.minimal,
        with: Some(tested.with.tally()),
        without: Some(tested.without.tally()),
        proof: Proof {
            failing: examples.map(|pair| pair[0]),
            passing: examples.map(|pair| pair[1]),
        },
        ..Cause::in_definition(Vec::new(), String::new())
    };
    if matches!(hypothesis.meaning, Meaning::Crowding) {
        let shown = count(cell.shown_tools(), "tool");
        return Cause {
            settings: vec![Named::new(Dimension::Tools, "count")],
            minimal: true,
            text: format!("showing {shown} at once"),
            summary: format!(
                "the host shows {shown} at once, which is more than the model can choose among"
            ),
            ..cause
        };
    }
    let mut texts = Vec::new();
    for (index, member) in confirmed.members.iter().enumerate() {
        texts.push(add_member(&mut cause, cell, hypothesis, member));
        let effect = confirmed.effects.get(index).copied();
        match member {
            Change::Edit(_) | Change::Rewrite(_) => {
                cause
                    .parts
                    .iter_mut()
                    .last()
                    .into_iter()
                    .for_each(|it| it.effect = effect);
            }
            _ => cause
                .settings
                .iter_mut()
                .last()
                .into_iter()
                .for_each(|it| it.effect = effect),
        }
    }
    cause.text = if confirmed.minimal {
        texts.join(", together with ")
    } else {
        format!("the sum of {}", some_of(&texts, 4))
    };
    cause.tools = unique(cause.tools);
    let example = cell.example(cell.host);
    let mut settings = confirmed.members.iter().filter_map(Change::setting);
    cause.cut = example.and_then(|example| settings.find_map(|setting| example.cut_by(setting)));
    cause.summary = summary::of(cell, hypothesis, confirmed, &cause);
    cause
}

/// Adds `member` to the settings or the parts of `cause`, and gives its name.
fn add_member(
    cause: &mut Cause,
    cell: &FailingCell<'_, impl Lab>,
    hypothesis: &Hypothesis,
    member: &Change,
) -> String {
    cause.tools.extend(member.tool().map(Into::into));
    match member {
        Change::Lift(setting) => {
            cause.settings.push(Named::of(setting));
            setting.text()
        }
        Change::Add(setting) => {
            cause.settings.push(Named {
                missing: true,
                ..Named::of(setting)
            });
            if setting.is_hidden_tool() {
                format!("showing {}", setting.item)
            } else {
                format!("the lack of {}", setting.text())
            }
        }
        Change::Model(_) => {
            cause
                .settings
                .push(Named::new(Dimension::Model, &cell.host.model));
            format!("the model {}", cell.host.model)
        }
        Change::Edit(edit) => {
            if edit.removes_a_tool() {
                cause.tools.extend(
                    cell.typical()
                        .and_then(|failed| failed.failure.tool.clone()),
                );
            }
            let (part, name) = part_of_a_definition(edit, hypothesis);
            cause.parts.push(part);
            name
        }
        Change::Rewrite(rewrite) => {
            let (part, name) = part_of_a_result(&rewrite.part, hypothesis);
            cause.parts.push(part);
            name
        }
        // A reply and a hint are never among the causes.
        Change::Patch(_) | Change::Reply(_) | Change::Hint(_) => {
            if let Meaning::Patch { tools, .. } = &hypothesis.meaning {
                cause.tools.clone_from(tools);
            }
            definition_of(&cause.tools)
        }
    }
}

fn part_of_a_definition(edit: &Edit, hypothesis: &Hypothesis) -> (Part, String) {
    let fault = fault_of(edit, hypothesis);
    let [now, edited] =
        [&edit.before, &edit.after].map(|it| it.as_ref().map(|value| edit.naming(value)));
    let name = match (hypothesis.since(), now, edited) {
        (Some(run), Some(now), None) => format!("{now}, new since {run}"),
        (Some(run), Some(now), Some(_)) => format!("{now}, changed since {run}"),
        (Some(run), None, then) => format!("the loss of {} since {run}", then.unwrap_or_default()),
        (None, _, Some(added)) if fault == PartFault::Missing => match edit.newly_required() {
            Some(parameters) => format!("not requiring {parameters}"),
            None => format!("the lack of {added}"),
        },
        (None, now, _) => now.unwrap_or_default(),
    };
    let [before, after] = edit.texts();
    let text = if fault == PartFault::Missing {
        after
    } else {
        before.or(after)
    };
    let part = Part {
        tool: edit.tool.clone(),
        pointer: edit.pointer.clone(),
        text: text.unwrap_or_default(),
        ..Part::of_tool("", fault)
    };
    (part, name)
}

fn part_of_a_result(part: &RewrittenPart, hypothesis: &Hypothesis) -> (Part, String) {
    let (fault, name) = match hypothesis.since() {
        Some(run) => (
            PartFault::Changed,
            format!("{}, new since {run}", part.name),
        ),
        None if part.is_removed => (PartFault::Misleads, part.name.clone()),
        None => (PartFault::Missing, format!("the lack of {}", part.name)),
    };
    let part = Part {
        pointer: part.pointer.clone(),
        text: part.text.clone(),
        within: part.within,
        ..Part::of_tool(&part.tool, fault)
    };
    (part, name)
}

pub fn definition_of(tools: &[String]) -> String {
    match tools {
        [] => "the server's instructions".into(),
        [tool] => format!("the definition of {tool}"),
        _ => format!("the definitions of {}", some_of(tools, 4)),
    }
}
