//! What the user has written down to try: other models, and the patches in patches/.

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Hypothesis, Lead, Meaning, Method, try_each};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::repairs::parts_of;
use crate::host::Change;
use crate::lab::Lab;
use crate::project::Patch;
use crate::text::unique;

pub fn other_models(cell: &FailingCell<'_, impl Lab>) -> Vec<Change> {
    let models = cell.alternatives.models.iter();
    let others = models.filter(|model| **model != cell.host.model && cell.is_comparable(model));
    others.cloned().map(Change::Model).collect()
}

fn other_patches<'a>(cell: &FailingCell<'a, impl Lab>) -> Vec<&'a Patch> {
    let patches = cell.alternatives.patches.iter();
    patches
        .filter(|patch| !cell.host.patches.contains(&patch.name))
        .collect()
}

/// Each is tried on the host, and then on the reference, where no other fault hides its gain.
fn on_both(cell: &FailingCell<'_, impl Lab>, hypotheses: Vec<Hypothesis>) -> Vec<Lead> {
    if cell.reference_passes() {
        return Vec::new();
    }
    let bases = unique([cell.host.clone(), cell.reference()]);
    try_each(hypotheses.iter().flat_map(|hypothesis| {
        bases.iter().map(|base| Hypothesis {
            base: base.clone(),
            ..hypothesis.clone()
        })
    }))
}

pub fn models(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let swap = |model| Hypothesis::new(cell.host, vec![model]).optional();
    on_both(cell, other_models(cell).into_iter().map(swap).collect())
}

/// A patch as its parts, so that only the one that matters is named.
fn in_parts(cell: &FailingCell<'_, impl Lab>, patch: &Patch) -> Hypothesis {
    let whole = Hypothesis::new(cell.host, vec![Change::Patch(patch.name.clone())]).optional();
    let parts = if cell.alternatives.edits {
        parts_of(patch, &cell.definitions)
    } else {
        Vec::new()
    };
    let meaning = Meaning::Patch {
        name: patch.name.clone(),
        tools: patch.tools.keys().cloned().collect(),
        parts: parts.len(),
    };
    let changes = if parts.is_empty() {
        whole.changes.clone()
    } else {
        parts
    };
    Hypothesis {
        changes,
        meaning,
        ..whole
    }
}

pub fn patches(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let alone: Vec<_> = other_patches(cell)
        .into_iter()
        .map(|it| in_parts(cell, it))
        .collect();
    // A patch is not blamed while a model that was never heard might pass without it.
    if ledger.untried().is_some() {
        let screen = |patch: Hypothesis| patch.tested_by(Method::Screen, Aim::Evidence);
        return on_both(cell, alone.into_iter().map(screen).collect());
    }
    let mut all = alone.clone();
    for model in other_models(cell) {
        all.extend(alone.iter().map(|patch| Hypothesis {
            words: format!("{} and {}", patch.words, model.text()),
            changes: [&patch.changes[..], std::slice::from_ref(&model)].concat(),
            ..patch.clone()
        }));
    }
    on_both(cell, all)
}

/// Where the reference makes the host's own mistake, a patch is likelier to help than some mix of
/// the host's settings, and far fewer trials tell. Another model must still be heard before it.
pub fn patches_at_once(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    if !cell.fails_as_on_the_reference() || !other_models(cell).is_empty() {
        return Vec::new();
    }
    patches(cell, ledger)
}

pub fn as_fixes(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let mut patches = other_patches(cell);
    patches.retain(|patch| cell.seems_to_pass(&in_parts(cell, patch).setup()) != Some(false));
    let patches = patches
        .into_iter()
        .map(|patch| Change::Patch(patch.name.clone()));
    let swaps = other_models(cell).into_iter().chain(patches);
    try_each(swaps.map(|swap| Hypothesis::new(cell.host, vec![swap]).into_fix(Aim::EveryFix)))
}

/// What cured this case on another host, which spares this one the search for it.
pub fn cure_of_another_host(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let Some(cure) = cell.cure_elsewhere() else {
        return Vec::new();
    };
    try_each(cell.bases().into_iter().map(|base| Hypothesis {
        base,
        ..cure.clone()
    }))
}
