//! A host that refuses what breaks the protocol is right to. So the cause is told in the server's terms.

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::search::ConfirmedCause;
use crate::experiments::verdict::{Cause, Part, PartFault, Verdict, Within};
use crate::host::Change;
use crate::lab::Lab;
use crate::mcp::OutputFault;
use crate::text::{has_word, some_of};
use crate::trial::grade::Clue;
use crate::trial::trace::Call;

pub fn advice_for_an_invalid_result(tool: &str) -> String {
    format!("make the result of {tool} keep to the protocol and to its own `outputSchema`")
}

/// Those in the result of `call` that the tool's `outputSchema` forbids.
fn forbidden_fields(cell: &FailingCell<'_, impl Lab>, call: &Call) -> Option<Vec<String>> {
    let tool = cell.definitions.find(call.name())?;
    let structured = call.result.as_ref()?.structured_content.as_ref()?;
    match tool.fault_in_output(structured)? {
        OutputFault::Forbidden { fields, .. } => Some(fields),
        OutputFault::Other(_) => None,
    }
}

/// `cause` as it is, unless it is a host's check that the server fails. Then `notes` gets the fix.
pub fn in_the_servers_terms(
    cell: &FailingCell<'_, impl Lab>,
    confirmed: &ConfirmedCause,
    cause: Cause,
    notes: &mut Vec<String>,
) -> Cause {
    let failed = confirmed.tests[0].with.typical();
    let is_a_breach = failed.is_some_and(|it| it.failure.clue == Some(Clue::BreaksProtocol));
    let is_a_check = confirmed
        .members
        .iter()
        .all(|change| matches!(change, Change::Lift(_)));
    if !is_a_breach || !is_a_check {
        return cause;
    }
    let Some(failed) = failed else { return cause };
    let trace = cell.lab.traces(&[failed.trial]).pop().unwrap_or_default();
    let refused = trace
        .calls()
        .find_map(|(_, call)| Some((call, call.refused.as_ref()?)));

    let (part, summary, fix) = if let Some((call, breach)) = refused {
        let tool = call.name();
        let in_result = Part {
            within: Within::Result,
            text: breach.clone(),
            ..Part::of_tool(tool, PartFault::Misleads)
        };
        if let Some(fields) = forbidden_fields(cell, call) {
            let named = OutputFault::naming(&fields);
            (
                Part {
                    pointer: "/outputSchema".into(),
                    text: some_of(&fields, 3),
                    ..in_result
                },
                format!(
                    "{tool} returns {named}, which its `outputSchema` forbids, so this host refuses the result"
                ),
                format!(
                    "leave {named} out of the result of {tool}, or add it to the `outputSchema`"
                ),
            )
        } else {
            (
                in_result,
                format!("this host refuses the result of {tool}, since {breach}"),
                advice_for_an_invalid_result(tool),
            )
        }
    } else {
        let view = cell.lab.view(cell.host, Some(failed.trial));
        let lost = failed.failure.tool.as_ref().or(view.unusable.first());
        let Some(tool) = lost else { return cause };
        let why = view
            .why_omitted(tool)
            .unwrap_or("the host refuses the list");
        // A host may drop a whole server for the fault of one tool, which its reason then names.
        let culprit = view
            .unusable
            .iter()
            .find(|other| has_word(why, other))
            .unwrap_or(tool);
        (
            Part::of_tool(culprit, PartFault::Misleads),
            format!(
                "the server's list of tools breaks the protocol, so the model never gets {tool}: {why}"
            ),
            "make the list keep to the protocol. `hostsim inspect` names each breach".to_owned(),
        )
    };
    let what = if refused.is_some() {
        "a result"
    } else {
        "the definition"
    };
    let text = format!(
        "{what} of {}, which breaks the protocol",
        part.tool.as_deref().unwrap_or_default()
    );
    notes.push(format!(
        "{fix}. Removing the host's check would only hide the fault"
    ));
    Cause {
        party: Verdict::ToolDefinition,
        settings: Vec::new(),
        tools: Vec::from_iter(part.tool.clone()),
        parts: vec![part],
        is_a_breach: true,
        text,
        summary,
        ..cause
    }
}
