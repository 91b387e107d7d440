//! The model's API refuses the list of tools, so no trial gets as far as a call.

use serde_json::json;

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Hypothesis, Lead, Method, settle, try_each};
use crate::experiments::blame::ledger::{Ledger, Refusal};
use crate::experiments::blame::verdict::definition_of;
use crate::experiments::verdict::{Blame, Cause, Confidence, Proof, Verdict};
use crate::host::{Change, Dimension, Setting};
use crate::lab::Lab;
use crate::model::limits;
use crate::trial::grade::FailureKind;

/// What every known API takes in a name.
const NAME_CHARS: &str = "A-Za-z0-9_-";
const NAME_MAX: usize = 64;

pub fn which_tools(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    if !cell.fails_by(FailureKind::Rejected) {
        return Vec::new();
    }
    let unchanged = Hypothesis::new(cell.host, Vec::new());
    vec![
        unchanged
            .tested_by(Method::NarrowRefusal, Aim::Evidence)
            .into(),
    ]
}

pub fn finding(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let Some(Refusal {
        tools: Some(tools),
        on_reference: true,
        without,
    }) = ledger.refusal()
    else {
        return Vec::new();
    };
    let definition = definition_of(tools);
    let cause = Cause {
        summary: format!("the model's API refuses {definition}, so no request gets through"),
        proof: Proof {
            failing: cell.decided.sample.bad_example(),
            passing: *without,
        },
        ..Cause::in_definition(
            tools.clone(),
            format!("{definition}, which the model's API refuses"),
        )
    };
    settle(Some(Blame::new(
        Verdict::ToolDefinition,
        Some(Confidence::Confirmed),
        vec![cause],
    )))
}

/// A host can clean the names that the API refuses, or hide their tools.
pub fn fixes(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let Some(tools) = ledger.refusal().and_then(|refusal| refusal.tools.as_ref()) else {
        return Vec::new();
    };
    let view = cell.lab.view(cell.host, None);
    let names = || {
        tools
            .iter()
            .filter_map(|tool| view.showing(tool))
            .map(|shown| &shown.name)
    };
    let has_a_bad_name =
        names().any(|name| limits::ALL.iter().any(|api| api.name_fault(name).is_some()));
    let add = |key, value| Change::Add(Setting::new(Dimension::Listing, key, key, value).into());
    let mut cleaning = Vec::new();
    if has_a_bad_name && cell.may_change_the_host() {
        if names()
            .any(|name| name.contains(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)))
        {
            cleaning.push(add("name_chars", json!(NAME_CHARS)));
        }
        if names().any(|name| name.chars().count() > NAME_MAX) {
            cleaning.push(add("name_max", json!(NAME_MAX)));
        }
    }
    let fixes = [cleaning, Change::hiding(tools)]
        .into_iter()
        .filter(|changes| !changes.is_empty());
    try_each(fixes.map(|changes| Hypothesis::new(cell.host, changes).into_fix(Aim::EveryFix)))
}
