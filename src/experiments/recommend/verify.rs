//! Running every case with all of a guide's advice applied.

use std::sync::Arc;

use futures::future::join_all;

use super::edits::Edit;
use super::{Advice, Guide, Verified};
use crate::error::Outage;
use crate::experiments::compare::{Compared, Movement, alpha, paired};
use crate::experiments::gates::policy::Treatment;
use crate::experiments::gates::tried::try_program;
use crate::experiments::run::today;
use crate::host::approval::{Approval, User};
use crate::host::{Change, ProgramSetup, Setup};
use crate::lab::{Lab, PlannedCell};
use crate::mcp::Catalog;
use crate::project::Project;
use crate::text::{list, slug, unique};

/// Withdraws advice until no case is worse for it. The error says what could not be measured.
pub async fn verify(
    lab: &impl Lab,
    planned_cells: &[PlannedCell],
    guide: &mut Guide,
) -> Result<(), Outage> {
    let on_host = planned_cells
        .iter()
        .filter(|planned| planned.host.name == guide.host);
    let (own, other_models): (Vec<_>, Vec<_>) =
        on_host.partition(|planned| planned.setup.model == guide.model);
    if own.is_empty() || guide.advice.is_empty() {
        return Ok(());
    }
    let before = &own[0].setup;
    withdraw_stale(&mut guide.advice, before);
    let compare = async |planned: &PlannedCell, after: &Setup| {
        paired(lab, planned, [&planned.setup, after], alpha(own.len())).await
    };
    loop {
        let applied: Vec<usize> = (0..guide.advice.len())
            .filter(|&index| is_applied(&guide.advice[index]))
            .collect();
        let all_advice: Vec<_> = applied.iter().map(|&index| &guide.advice[index]).collect();
        let after = following(before, &all_advice);
        let cells = join_all(own.iter().map(|planned| compare(planned, &after))).await;
        let mut unfinished = cells.iter().filter(|cell| cell.unfinished);
        if let Some(why) = unfinished.find_map(|cell| cell.message.clone()) {
            return Err(why.into());
        }
        let broken = cells.iter().position(|cell| cell.change == Movement::Worse);
        if let (Some(broken), Some((&last, others))) = (broken, applied.split_last()) {
            // If no advice does it alone, the last goes and the rest are tried again.
            let mut culprit = last;
            for &index in others {
                let alone = following(before, &[&guide.advice[index]]);
                if compare(own[broken], &alone).await.change == Movement::Worse {
                    culprit = index;
                    break;
                }
            }
            let Compared {
                case,
                before,
                after,
                ..
            } = &cells[broken];
            let why = format!("it breaks {case}: {before} before, {after} after");
            withdraw(&mut guide.advice, culprit, why);
        } else if let Some(&useless) = applied
            .iter()
            .find(|&&index| is_useless_edit(&guide.advice[index], &cells))
        {
            let cases = list(&guide.advice[useless].cases, "and");
            withdraw(
                &mut guide.advice,
                useless,
                format!("on the real program it does not fix {cases}"),
            );
        } else {
            let name = if other_models.is_empty() {
                guide.host.clone()
            } else {
                format!("{} {}", guide.host, guide.model)
            };
            guide.verified = Some(verified(lab, &own, &cells, &after, &name));
            return Ok(());
        }
    }
}

fn is_applied(advice: &Advice) -> bool {
    !advice.alternative && advice.withdrawn.is_none()
}

/// `blame` saw a change at the taps work. The edit that stands for it may not.
fn is_useless_edit(advice: &Advice, cells: &[Compared]) -> bool {
    let still_fails = |case: &String| {
        cells
            .iter()
            .any(|cell| cell.case == *case && cell.still_fails)
    };
    !advice.edits.is_empty() && advice.cases.iter().all(still_fails)
}

/// Withdraws the advice to lift a setting that the host no longer has.
fn withdraw_stale(all: &mut [Advice], setup: &Setup) {
    let is_stale = |change: &Change| match change {
        // What a program was seen to do is written nowhere, so it cannot be looked up.
        Change::Lift(old) if old.seen.is_none() => {
            !setup.settings.iter().any(|now| now == old && !now.intended)
        }
        _ => false,
    };
    for advice in all
        .iter_mut()
        .filter(|advice| advice.changes.iter().any(is_stale))
    {
        advice.withdrawn = Some("the host has changed since that run".into());
    }
}

/// The next advice for the same cases takes its place.
fn withdraw(all: &mut [Advice], index: usize, why: String) {
    all[index].withdrawn = Some(why);
    let cases = all[index].cases.clone();
    let shares_a_case = |other: &Advice| other.cases.iter().any(|case| cases.contains(case));
    if let Some(next) = all
        .iter_mut()
        .find(|other| other.alternative && shares_a_case(other))
    {
        next.alternative = false;
    }
}

/// The setup with this advice applied.
fn following(setup: &Setup, advice: &[&Advice]) -> Setup {
    let changes = unique(advice.iter().flat_map(|advice| &advice.changes));
    let mut setup = setup.clone();
    if let Some(program) = &mut setup.program {
        *program = edited(program, advice.iter().flat_map(|advice| &advice.edits));
        // The taps undo an observed setting only if the setup is known to have it.
        let lifted = changes
            .iter()
            .filter(|change| matches!(change, Change::Lift(_)));
        setup
            .settings
            .extend(lifted.filter_map(|change| change.setting()).cloned());
    }
    setup.with(changes)
}

fn edited<'a>(setup: &ProgramSetup, edits: impl Iterator<Item = &'a Edit>) -> ProgramSetup {
    let mut files = setup.program.settings.clone();
    if let Some(format) = setup.program.settings_format {
        edits.for_each(|edit| edit.apply(format, &mut files));
    }
    setup.with_settings(files)
}

/// Tries the program with each misnamed gate under its right name. No case is run for this: a gate
/// that comes to hold is meant to stop calls.
pub async fn verify_misnamed_gates(
    project: &Project,
    catalog: &Arc<Catalog>,
    guide: &mut Guide,
) -> Result<(), Outage> {
    let host = project.hosts.iter().find(|host| host.name == guide.host);
    let Some(setup) = host.and_then(|host| host.program()) else {
        return Ok(());
    };
    if guide.misnamed_gates.is_empty() {
        return Ok(());
    }
    let edits: Vec<_> = guide
        .misnamed_gates
        .iter()
        .map(|gate| gate.edit())
        .collect();
    let no_rules = Approval::default();
    let setup = edited(&setup, edits.iter()).answered_by(User::Approve, &no_rules);
    let policy = try_program(project, &setup, &no_rules, catalog, &today()).await?;
    for gate in &mut guide.misnamed_gates {
        let rule = &gate.rule;
        let is_gated = |tool: &Treatment| {
            tool.decisions
                .iter()
                .any(|decision| decision.action.stops() || decision.action == rule.action)
        };
        let mut tools = policy
            .tools
            .iter()
            .filter(|tool| rule.meant.iter().any(|meant| meant.id == tool.tool));
        gate.holds = Some(tools.all(is_gated));
    }
    Ok(())
}

fn verified(
    lab: &impl Lab,
    planned_cells: &[&PlannedCell],
    cells: &[Compared],
    after: &Setup,
    name: &str,
) -> Verified {
    let passing = |tally: fn(&Compared) -> crate::stats::Tally| {
        planned_cells
            .iter()
            .zip(cells)
            .filter(|(planned, cell)| planned.pass_test().met_by(tally(cell)))
            .count()
    };
    let own = &planned_cells[0].host.profile;
    let mut profile = serde_json::json!({});
    if own.model.is_some() || after.model != planned_cells[0].setup.model {
        profile["model"] = after.model.as_str().into();
    }
    if !own.intended.is_empty() {
        profile["intended"] = serde_json::json!(own.intended);
    }
    crate::json::merge(&mut profile, &after.profile(lab.catalog()));
    Verified {
        cases: cells.len(),
        passing_before: passing(|cell| cell.before),
        passing_after: passing(|cell| cell.after),
        still_failing: cells
            .iter()
            .filter(|cell| cell.still_fails)
            .map(|cell| cell.case.clone())
            .collect(),
        edited_files: after
            .program
            .as_ref()
            .is_some_and(|it| it.program.settings_format.is_some()),
        file: after
            .program
            .is_none()
            .then(|| format!("recommended/{}.toml", slug(name, 12))),
        profile,
    }
}
