//! Once the built-in ideas are spent, a model is asked for patches. They are tested like any other.

use serde_json::{Value, json};

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Hypothesis, Lead};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::repairs::writer::{Complaint, Written, write};
use crate::host::Change;
use crate::lab::Lab;
use crate::text::unique;

pub async fn patches(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    // One request serves every host on which the case fails in the same way.
    if cell.has_resisted_elsewhere() || !cell.may_be_the_models_doing() {
        return Vec::new();
    }
    ask(cell, ledger, Hypothesis::optional).await
}

/// For a cause that nothing in the server has mended, if the user has named a writer.
pub async fn as_a_fix(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let is_the_servers =
        ledger.members().any(Change::is_definition) && !ledger.has_a_fix_in_the_server();
    let is_wanted = is_the_servers || super::fixes::needs_a_way_round(cell, ledger);
    if cell.alternatives.writer.is_none() || !is_wanted {
        return Vec::new();
    }
    ask(cell, ledger, |hypothesis| {
        hypothesis.into_fix(Aim::FirstFix)
    })
    .await
}

async fn ask(
    cell: &FailingCell<'_, impl Lab>,
    ledger: &Ledger,
    with_its_aim: impl Fn(Hypothesis) -> Hypothesis,
) -> Vec<Lead> {
    let named = cell.alternatives.writer.as_ref();
    let model = named.unwrap_or(&cell.host.model);
    if !cell.may_edit() || cell.lab.traits(model).is_rehearsal {
        return Vec::new();
    }
    let Some(example) = cell.example(cell.host) else {
        return Vec::new();
    };
    let mut names = example.tools_named();
    if names.is_empty() {
        names = cell.definitions.ids().map(Into::into).collect();
    }
    let in_vain = ledger
        .entries
        .iter()
        .filter(|it| it.is_an_attempt() && !it.holds());
    let complaint = Complaint {
        case: cell.case,
        trace: &example.trace,
        tools: names
            .iter()
            .filter_map(|name| cell.definitions.find(name))
            .map(AsRef::as_ref)
            .collect(),
        what_went_wrong: &example.failure.sentence,
        at_fault: ledger.members().map(Change::text).collect(),
        tried: unique(in_vain.map(|entry| entry.hypothesis.words.clone())),
    };
    let seen: Value = example
        .answered()
        .map(|(.., result)| result.everything())
        .collect();
    let mut from_server = json!([seen]);
    if cell.lacks_a_value(cell.host) {
        from_server = json!([from_server, cell.harvest(cell.host).await.records]);
    }
    match write(
        cell.lab,
        model,
        &complaint,
        &cell.open_cases(),
        &from_server,
    )
    .await
    {
        Ok(Written::Repairs(repairs)) => {
            let lead = |repair: crate::experiments::repairs::Repair| {
                if repair.refusal.is_some() {
                    return vec![Lead::Refused(repair.into())];
                }
                cell.hypotheses(cell.host, [repair])
                    .into_iter()
                    .map(|it| with_its_aim(it).into())
                    .collect()
            };
            repairs.into_iter().flat_map(lead).collect()
        }
        // The cell's own model has just failed a simpler task, so that is no news.
        Ok(Written::Unusable(why)) => Vec::from_iter(named.map(|_| Lead::NoPatch(why))),
        Err(why) => {
            vec![Lead::NoPatch(format!(
                "the model {model} could not be asked for a patch: {}",
                why.0
            ))]
        }
    }
}
