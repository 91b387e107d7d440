//! A gate that stops a read is doing its job, if the tool does not say that it only reads.

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Hypothesis, Lead, try_each};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::repairs::annotation::{is_unsaid, read_only, would_let_through};
use crate::host::{Change, Dimension};
use crate::json::to_json;
use crate::lab::{Lab, PlannedCell};
use crate::mcp::Tool;
use crate::mcp::effect::{seems_to_only_read, seems_to_write};
use crate::text::list;

pub fn instead_of_the_gate(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let goes_by_annotations = ledger.members().filter_map(Change::setting).any(|setting| {
        setting.dimension == Dimension::Approval || to_json(&setting.value).contains("readOnlyHint")
    });
    if !goes_by_annotations || !cell.may_edit() {
        return Vec::new();
    }
    let mut reads = cell.expected_tools();
    reads.retain(|tool| is_unsaid(tool) && (cell.lab.only_reads(tool) || seems_to_only_read(tool)));
    let is_vouched_for = reads.iter().all(|tool| cell.lab.only_reads(tool));
    let repair = read_only(&reads, is_vouched_for);
    try_each(repair.map(|it| Hypothesis::of_repair(cell.host, it, &cell.definitions).optional()))
}

/// For the server's author, who alone knows whether a tool writes.
pub fn read_only_question(lab: &impl Lab, planned: &PlannedCell) -> Option<String> {
    let approval = planned.setup.behaviour().approval;
    let definitions = lab.definitions(&planned.setup);
    let tools = definitions.tools.iter().map(AsRef::as_ref);
    let expected = tools.filter(|tool| planned.case.calls_to(tool).next().is_some());
    let is_held_up = |tool: &&Tool| !seems_to_write(tool) && would_let_through(tool, &approval);
    let tools: Vec<_> = expected.filter(is_held_up).collect();
    tools.first()?;
    Some(format!(
        "Does {} change anything? If not, annotate it readOnlyHint = true, and {} would let it run.",
        list(tools.iter().map(|tool| &tool.id), "or"),
        planned.host.name
    ))
}
