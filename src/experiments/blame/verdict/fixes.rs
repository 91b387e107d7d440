//! From the ledger's measurements to the fixes that are offered, and the patches that can be saved.

use super::doubts::copies_the_case;
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::Meaning;
use crate::experiments::blame::ledger::{Entry, Ledger, Outcome};
use crate::experiments::blame::search::Stuck;
use crate::experiments::repairs::Repair;
use crate::experiments::verdict::{Blame, Draft, Fix, FixIn, PatchOutcome};
use crate::host::{Change, Dimension};
use crate::lab::Lab;
use crate::mcp::excerpt::{Excerpt, excerpts};
use crate::project::Patch;
use crate::stats::Tally;
use crate::text::{has_fact, list, slug, some_of};

/// A sentence with one of these is there to keep somebody from harm.
const WARNINGS: [&str; 8] = [
    "undone",
    "irreversible",
    "permanent",
    "confirm",
    "warning",
    "danger",
    "destructive",
    "careful",
];

/// Adds the fixes that break no other case, the one that takes least away first.
pub fn add(blame: &mut Blame, cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) {
    let is_copied = ledger
        .blamed()
        .iter()
        .any(|(entry, cause)| copies_the_case(cell, entry, cause).is_some());
    for entry in &ledger.entries {
        let broken = entry
            .other_cases
            .as_ref()
            .map(|others| others.broken())
            .unwrap_or_default();
        let is_cut_short = entry
            .other_cases
            .as_ref()
            .is_some_and(|it| matches!(it.stuck, Some(Stuck::Unfinished(_))));
        blame.unfinished |= is_cut_short;
        if !broken.is_empty() {
            let note = format!(
                "to {} mends this case, but breaks {}",
                words(entry),
                some_of(&broken, 4)
            );
            blame.notes.push(note);
        }
        if entry.is_fix() {
            let fix = fix(cell, entry);
            blame.drafts.extend(draft(cell, entry, &fix));
            if broken.is_empty() && !(is_copied && fix.place == FixIn::Server) {
                blame.fixes.push(fix);
            }
        } else if !entry.holds()
            && let Some(repair) = entry.hypothesis.repair()
        {
            blame.drafts.push(in_vain(repair, entry));
        }
    }
    blame
        .drafts
        .extend(ledger.refused.iter().map(|repair| Draft {
            message: repair.refusal.clone(),
            ..untried(repair, PatchOutcome::Refused)
        }));
    let refusals = ledger
        .refused
        .iter()
        .filter_map(|repair| repair.refusal.as_ref());
    blame.notes.extend(
        refusals
            .take(1)
            .map(|why| format!("a written patch was not tried, as {why}")),
    );
    let unmeasured = ledger
        .entries
        .iter()
        .filter(|entry| entry.hypothesis.aim.is_fix())
        .find_map(Entry::stuck);
    blame
        .notes
        .extend(unmeasured.map(|why| format!("not every fix could be tried: {why}")));

    let owned = cell.planned.host.owned();
    blame
        .fixes
        .sort_by_key(|fix| (!owned && fix.place == FixIn::Host, fix.loses.is_some()));
    let cut = blame.causes.iter().find_map(|cause| cause.cut.as_ref());
    let has_a_server_fix = blame.fixes.iter().any(|fix| fix.place == FixIn::Server);
    if owned || has_a_server_fix {
        return;
    }
    if let Some(cut) = cut {
        blame.notes.push(format!(
            "make {} return less, or let the model ask for a part of it",
            cut.tool
        ));
    }
}

fn changes(entry: &Entry) -> &[Change] {
    let kept = entry
        .cure()
        .map(|cure| &cure.changes)
        .filter(|kept| !kept.is_empty());
    kept.unwrap_or(&entry.hypothesis.changes)
}

/// What the entry does, as a command. If it picked among its changes, it names those that it kept.
pub fn words(entry: &Entry) -> String {
    let cause = entry.cure().and_then(|cure| cure.causes.first());
    let kept = cause.map_or_else(|| changes(entry).to_vec(), |cause| cause.cures().remove(0));
    let names_a_group = cause.is_some() && matches!(entry.hypothesis.meaning, Meaning::Plain);
    if kept == entry.hypothesis.changes && !names_a_group || entry.hypothesis.repair().is_some() {
        return entry.hypothesis.words.clone();
    }
    some_of(&kept.iter().map(Change::text).collect::<Vec<_>>(), 12)
}

/// The patch that makes the same change to the server as `changes`.
fn patch_of(cell: &FailingCell<'_, impl Lab>, changes: &[Change]) -> (Patch, Vec<Excerpt>) {
    let setup = cell.host.with(changes);
    let patched = cell.lab.definitions(&setup);
    let of_patches = cell
        .lab
        .rules(&setup)
        .into_iter()
        .skip(cell.lab.rules(cell.host).len());
    let rules: Vec<_> = of_patches
        .chain(setup.rewrites.iter().map(|it| it.rule.clone()))
        .collect();
    let mut diff = excerpts(&cell.definitions, &patched);
    diff.extend(rules.iter().map(Excerpt::of_rule));
    (
        Patch::between(&cell.definitions, &patched).with_rules(rules),
        diff,
    )
}

fn fix(cell: &FailingCell<'_, impl Lab>, entry: &Entry) -> Fix {
    let changes = changes(entry);
    let setup = cell.host.with(changes);
    let trials = cell.fresh_trials(&setup);
    let in_the_server = changes.iter().any(Change::is_definition);
    let (patch, diff) = if in_the_server {
        patch_of(cell, changes)
    } else {
        Default::default()
    };
    let needs = match changes {
        [Change::Lift(limit)] if limit.value.is_number() => {
            cell.lab
                .smallest_limit(&setup, limit, &cell.plain_trials(&setup).passes)
        }
        _ => None,
    };
    let losses: Vec<_> = changes.iter().filter_map(loss).collect();
    let finished = entry
        .other_cases
        .as_ref()
        .filter(|others| others.stuck.is_none());
    Fix {
        place: if in_the_server {
            FixIn::Server
        } else {
            FixIn::Host
        },
        change: words(entry),
        tally: trials.tally(),
        tokens_a_trial: trials.usage.tokens_a_trial().round(),
        cost_a_trial: trials
            .usage
            .cost
            .map(|cost| cost / f64::from(trials.trials().max(1))),
        needs,
        patch: if in_the_server {
            patch.to_toml().ok()
        } else {
            None
        },
        diff,
        review: entry
            .hypothesis
            .repair()
            .and_then(|repair| repair.review.clone()),
        other_cases: finished.map(|others| others.run.len()),
        loses: (!losses.is_empty()).then(|| {
            if losses.len() > 3 {
                some_of(&losses, 3)
            } else {
                list(losses, "and")
            }
        }),
        changes: changes.to_vec(),
    }
}

/// What `change` takes away that somebody may rely on, though no case does.
fn loss(change: &Change) -> Option<String> {
    let warns = |text: &str| WARNINGS.iter().any(|word| has_fact(text, word));
    match change {
        Change::Add(setting) if setting.is_hidden_tool() => {
            Some(format!("the tool {}", setting.item))
        }
        Change::Lift(setting) if setting.dimension == Dimension::Approval => Some("a gate".into()),
        Change::Lift(setting) if setting.is_paragraph() && warns(&setting.item) => {
            Some("a warning".into())
        }
        Change::Edit(edit) if edit.after.is_none() => {
            match (edit.removed_parameter(), edit.texts()) {
                (Some(parameter), _) => Some(format!("the parameter {parameter}")),
                (None, [Some(text), _]) if warns(&text) => Some("a warning".into()),
                _ => None,
            }
        }
        Change::Rewrite(rewrite)
            if rewrite.part.is_removed && rewrite.part.name.starts_with("the field") =>
        {
            Some("data that other callers may read".into())
        }
        _ => None,
    }
}

/// `None` unless the fix is an edit that is not yet in patches/, and that needs nothing of the host.
fn draft(cell: &FailingCell<'_, impl Lab>, entry: &Entry, fix: &Fix) -> Option<Draft> {
    if fix.patch.is_none() || fix.changes.iter().any(Change::is_patch) {
        return None;
    }
    let tool = fix
        .changes
        .iter()
        .find_map(Change::tool)
        .unwrap_or("instructions");
    let name = entry.hypothesis.repair().map_or_else(
        || format!("{}-edit", slug(tool, 5)),
        |it| it.patch.name.clone(),
    );
    let others = entry.other_cases.clone().unwrap_or_default();
    let outcome = if entry.breaks_another_case() {
        PatchOutcome::Breaks
    } else if others.stuck.is_some() {
        PatchOutcome::Unmeasured
    } else {
        PatchOutcome::Helps
    };
    Some(Draft {
        patch: Patch {
            name,
            ..patch_of(cell, &fix.changes).0
        },
        purpose: fix.change.clone(),
        outcome,
        message: others.stuck.map(|why| why.to_string()),
        review: fix.review.clone(),
        loses: fix.loses.clone(),
        tally: fix.tally,
        tokens_a_trial: fix.tokens_a_trial,
        other_cases: others.run,
    })
}

fn in_vain(repair: &Repair, entry: &Entry) -> Draft {
    let is_cut_short = matches!(entry.outcome, Outcome::NotFinished(_));
    let outcome = if is_cut_short {
        PatchOutcome::Unmeasured
    } else {
        PatchOutcome::NoHelp
    };
    Draft {
        tally: entry.tally,
        message: entry.stuck().map(ToString::to_string),
        ..untried(repair, outcome)
    }
}

fn untried(repair: &Repair, outcome: PatchOutcome) -> Draft {
    Draft {
        patch: repair.patch.clone(),
        purpose: repair.purpose.clone(),
        outcome,
        message: None,
        review: repair.review.clone(),
        loses: None,
        tally: Tally::default(),
        tokens_a_trial: 0.0,
        other_cases: Vec::new(),
    }
}
