//! The cause may be among the host's settings: one that it has, or one that another host has.

use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Hypothesis, Lead, Method, settle, try_each};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::blame::search::halves;
use crate::experiments::blame::test::with_observed;
use crate::experiments::verdict::Blame;
use crate::host::{Change, Dimension, Setting, Setup};
use crate::lab::Lab;
use crate::text::unique;

/// A longer prompt is tried in this many runs of paragraphs, and then in halves.
const MOST_PARAGRAPHS: usize = 12;
/// Trying every other host for every cell would cost the square of their number.
pub const MOST_OTHER_HOSTS: usize = 3;

/// The host of `--against`, with its name.
fn other_host<'a>(cell: &FailingCell<'a, impl Lab>) -> Option<(&'a str, Setup)> {
    let (name, other) = cell.alternatives.against.as_ref()?;
    let has_its_own_model = !other.model.is_empty() && cell.is_comparable(&other.model);
    let model = if has_its_own_model {
        &other.model
    } else {
        &cell.host.model
    };
    let other = Setup {
        model: model.clone(),
        ..other.clone()
    };
    (other != *cell.host).then_some((name, other))
}

pub fn screen_the_other_host(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    try_each(other_host(cell).map(|(name, other)| {
        let hypothesis =
            Hypothesis::towards(cell.host, other).called(format!("use the host {name}"));
        hypothesis.tested_by(Method::Screen, Aim::Evidence)
    }))
}

pub fn differences_from_the_other_host(
    cell: &FailingCell<'_, impl Lab>,
    ledger: &Ledger,
) -> Vec<Lead> {
    let Some((name, other)) = other_host(cell) else {
        return Vec::new();
    };
    if !ledger.passed_screening(&other) {
        return vec![Lead::Note(format!("it fails on {name} too"))];
    }
    let other = with_observed(other.clone(), &cell.trials(&other));
    // What this host has and the other lacks is a plainer answer than the reverse.
    let shared = cell.host.keeping(|setting| {
        other.settings.iter().any(|theirs| **theirs == *setting) || cell.must_stay(setting)
    });
    let with_its_model = shared.with([&Change::Model(other.model.clone())]);
    towards_each(cell, [shared, with_its_model, other])
}

fn towards_each(
    cell: &FailingCell<'_, impl Lab>,
    setups: impl IntoIterator<Item = Setup>,
) -> Vec<Lead> {
    let others = unique(setups)
        .into_iter()
        .filter(|setup| setup != cell.host);
    try_each(others.map(|setup| Hypothesis::towards(cell.host, setup)))
}

pub fn all_settings(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    let reference = cell.reference();
    if reference == *cell.host {
        return Vec::new();
    }
    vec![
        Hypothesis::towards(cell.host, reference)
            .called("remove all the host's settings")
            .into(),
    ]
}

/// For a case that needs something of the host's, which the reference lacks.
pub fn some_settings(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    if cell.reference_passes() {
        return Vec::new();
    }
    let keeping =
        |keep: &dyn Fn(&Setting) -> bool| cell.host.keeping(|it| keep(it) || cell.must_stay(it));
    let active = cell
        .active_host()
        .keeping(|setting| !cell.must_stay(setting));
    let dimensions = unique(active.settings.iter().map(|setting| setting.dimension));
    let paragraphs: Vec<_> = active
        .settings
        .iter()
        .filter(|it| it.is_paragraph())
        .collect();
    let mut setups = Vec::new();
    if dimensions.len() > 1 {
        if !paragraphs.is_empty() {
            setups.push(keeping(&Setting::is_paragraph));
        }
        setups.extend(
            dimensions
                .iter()
                .map(|&lifted| keeping(&|it| it.dimension != lifted)),
        );
    }
    // One paragraph may help and another harm, and so may one hidden tool and another.
    let mut groups = if paragraphs.len() > MOST_PARAGRAPHS {
        halves(&paragraphs)
    } else {
        Vec::new()
    };
    let run_length = paragraphs.len().div_ceil(MOST_PARAGRAPHS).max(1);
    groups.extend(paragraphs.chunks(run_length).map(<[_]>::to_vec));
    for lifted in groups {
        setups.push(keeping(&|it| {
            lifted.iter().all(|paragraph| it != paragraph.as_ref())
        }));
    }
    let is_expected = |tool: &String| {
        cell.case
            .expected()
            .iter()
            .any(|call| call.tool.contains(tool))
    };
    setups.push(keeping(&|it| {
        it.dimension != Dimension::Tools || !is_expected(&it.item)
    }));
    towards_each(cell, setups)
}

/// A change passed, but fresh trials could not pin the gain on anything.
pub fn unconfirmed_help(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let mut tried = ledger
        .entries
        .iter()
        .filter(|it| it.hypothesis.method == Method::Explain);
    let helps = tried.find(|entry| entry.tally.trials > 2 && cell.reaches_the_rate(entry.tally));
    settle(helps.map(|entry| {
        Blame::inconclusive(format!(
            "it seems to help to {} ({} against {}), but the effect is too small or too spread out to confirm. \
             A larger --trials, or a case that fails more often, would settle it",
            entry.hypothesis.words,
            entry.tally,
            cell.trials(cell.host).tally()
        ))
    }))
}

/// The project's other hosts, with this cell's model, but for those known to fail this case too.
pub fn promising_hosts(cell: &FailingCell<'_, impl Lab>) -> Vec<Setup> {
    let profiles = cell
        .alternatives
        .hosts
        .iter()
        .filter(|other| other.program.is_none());
    let as_here = profiles.map(|other| Setup {
        settings: other.settings.clone(),
        ..cell.host.clone()
    });
    let mut hosts: Vec<_> = as_here.filter(|other| other != cell.host).collect();
    hosts.retain(|other| cell.seems_to_pass(other) != Some(false));
    hosts.sort_by_cached_key(|other| cell.seems_to_pass(other).is_none());
    hosts
}

pub fn settings_of_other_hosts(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    // A host that shows a value which the definition lacks is no excuse for the definition.
    if cell.lacks_a_value(&cell.reference()) || !cell.may_be_the_models_doing() {
        return Vec::new();
    }
    let mut hosts = promising_hosts(cell);
    hosts.retain(|other| !other.settings.iter().any(|setting| setting.intended));
    towards_each(cell, hosts.into_iter().take(MOST_OTHER_HOSTS))
}
