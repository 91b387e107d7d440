//! A host that the user owns can make many of a server's repairs itself, or give the model advice.

use std::sync::Arc;

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Hypothesis, Lead, try_each};
use crate::experiments::blame::ledger::{Entry, Ledger};
use crate::experiments::repairs::errors::no_retries_paragraph;
use crate::host::{Change, Setting};
use crate::lab::Lab;
use crate::text::unique;

fn adding(cell: &FailingCell<'_, impl Lab>, settings: Vec<Setting>) -> Vec<Hypothesis> {
    if !cell.may_change_the_host() {
        return Vec::new();
    }
    let add = |setting| Hypothesis::new(cell.host, vec![Change::Add(Arc::new(setting))]);
    unique(settings).into_iter().map(add).collect()
}

fn as_setting(entry: &Entry) -> Option<Setting> {
    entry.hypothesis.repair()?.as_setting.clone()
}

/// The repairs did not help in the server's place, but a model may heed its prompt.
pub fn lacking(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let mut settings: Vec<_> = ledger.entries.iter().filter_map(as_setting).collect();
    if cell
        .example(cell.host)
        .is_some_and(|example| example.repeats_a_call())
        && !cell.is_rehearsed()
    {
        settings.push(no_retries_paragraph());
    }
    try_each(adding(cell, settings).into_iter().map(Hypothesis::optional))
}

/// The server is to blame, but its host need not wait for it.
pub fn in_place_of_the_repair(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let as_fixes = ledger
        .entries
        .iter()
        .filter(|entry| entry.hypothesis.aim.is_fix());
    let settings = ledger
        .cure()
        .into_iter()
        .chain(as_fixes)
        .filter_map(as_setting)
        .collect();
    try_each(
        adding(cell, settings)
            .into_iter()
            .map(|it| it.into_fix(Aim::EveryFix)),
    )
}
