//! `readOnlyHint`, for a tool that only reads and does not say so. No I/O.

use serde_json::{Value, json};

use super::Repair;
use crate::host::approval::{Action, Approval};
use crate::mcp::Tool;
use crate::text::list;

/// Whether `approval` holds the tool up only because it lacks the annotation.
pub fn would_let_through(tool: &Tool, approval: &Approval) -> bool {
    let mut annotated = tool.definition.clone();
    annotated["annotations"]["readOnlyHint"] = true.into();
    let allows = |tool: &Tool| approval.decide(tool, &json!({})).action == Action::Allow;
    is_unsaid(tool) && !allows(tool) && allows(&tool.redefined(annotated))
}

pub fn is_unsaid(tool: &Tool) -> bool {
    tool.definition["annotations"]["readOnlyHint"].is_null()
}

/// `is_vouched_for` says that the project lists every one of `tools` under `read_only`.
pub fn read_only(tools: &[&Tool], is_vouched_for: bool) -> Option<Repair> {
    let names = list(tools.iter().map(|tool| &tool.id), "and");
    let hint = json!({"annotations": {"readOnlyHint": true}});
    let changes: Value = tools
        .iter()
        .map(|tool| (tool.id.clone(), hint.clone()))
        .collect();
    let purpose = format!("annotate {names} with readOnlyHint = true");
    let repair = Repair::of_patch(
        tools.first()?,
        "read-only",
        json!({"tools": changes}),
        purpose,
    )?;
    let verb = if tools.len() == 1 { "lacks" } else { "lack" };
    let doubt = format!("hostsim goes by the name alone in taking {names} to change nothing");
    Some(Repair {
        finding: Some(format!(
            "{names} {verb} readOnlyHint, so a host that guards writes stops this read too"
        )),
        review: Some(format!(
            "annotate {names} only if no call can change anything, since hosts then stop asking"
        )),
        doubt: (!is_vouched_for).then_some(doubt),
        ..repair
    })
}
