//! The model may need a code that it is shown nowhere.

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Lead, try_each};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::repairs::Repair;
use crate::experiments::repairs::values::{all_values, list, open_codes, point_to};
use crate::host::Setup;
use crate::lab::Lab;
use crate::mcp::Tool;

/// Where a value is shown nowhere, showing less will not help. So this goes ahead of the removals.
pub async fn missing(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let mut hypotheses = Vec::new();
    for base in cell
        .bases()
        .iter()
        .filter(|base| cell.may_edit() && cell.lacks_a_value(base))
    {
        hypotheses.extend(cell.hypotheses(base, repairs_of(cell, base).await));
    }
    try_each(hypotheses)
}

/// For each code that the case expects and no definition shows: its values, or where to get them.
pub async fn repairs_of(cell: &FailingCell<'_, impl Lab>, base: &Setup) -> Vec<Repair> {
    let expected = cell.expected_tools();
    let tools = cell.definitions.tools.iter().map(AsRef::as_ref);
    let mut others: Vec<&Tool> = tools.filter(|tool| cell.lab.only_reads(tool)).collect();
    others.retain(|other| expected.iter().all(|tool| tool.id != other.id));
    let mut repairs = Vec::new();
    for tool in &expected {
        for parameter in open_codes(tool, cell.case) {
            let harvest = cell.harvest(base).await;
            let listing = list(tool, &parameter, &harvest);
            // The rehearsal follows no advice.
            let pointer = if cell.is_rehearsed() {
                None
            } else {
                point_to(tool, &parameter, &others)
            };
            // A list that may lack values mends fewer requests than the way to them all.
            let is_complete = !all_values(tool, &parameter, &harvest).is_empty();
            let both = if is_complete {
                [listing, pointer]
            } else {
                [pointer, listing]
            };
            repairs.extend(both.into_iter().flatten());
        }
    }
    repairs
}
