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
use crate::text::{slug, unique};

/// Withdraws advice until no case is worse for it. The error says what could not be measured.
pub async fn verify(
    lab: &impl Lab,
    planned_cells: &[PlannedCell],
    guide: &mut Guide,
) -> Result<(), Outage> {
    let several = planned_cells
        .iter()
        .any(|planned| planned.host.name == guide.host && planned.setup.model != guide.model);
    let planned_cells: Vec<_> = planned_cells
        .iter()
        .filter(|s| s.host.name == guide.host && s.setup.model == guide.model)
        .collect();
    let Some(first) = planned_cells.first().filter(|_| !guide.advice.is_empty()) else {
        return Ok(());
    };
    for advice in &mut guide.advice {
        let stale = |change: &Change| match change {
            // What a program was seen to do is written nowhere, so it cannot be looked up.
            Change::Lift(old) if old.seen.is_none() => {
                !first.setup.settings.iter().any(|now| now == old && !now.intended)
            }
            _ => false,
        };
        if advice.changes.iter().any(stale) {
            advice.withdrawn = Some("the host has changed since that run".into());
        }
    }
    let compare = async |planned: &PlannedCell, after: &Setup| {
        paired(lab, planned, [&planned.setup, after], alpha(planned_cells.len())).await
    };
    let following = |advice: &[&Advice]| following(&first.setup, advice);
    loop {
        let applied: Vec<usize> = (0..guide.advice.len())
            .filter(|&i| !guide.advice[i].alternative && guide.advice[i].withdrawn.is_none())
            .collect();
        let after =
            following(&applied.iter().map(|&index| &guide.advice[index]).collect::<Vec<_>>());
        let cells = join_all(planned_cells.iter().map(|planned| compare(planned, &after))).await;
        if let Some(why) =
            cells.iter().filter(|cell| cell.unfinished).find_map(|cell| cell.message.clone())
        {
            return Err(why.into());
        }
        let broken =
            planned_cells.iter().zip(&cells).find(|(_, cell)| cell.change == Movement::Worse);
        let (Some((planned, cell)), Some(&last)) = (broken, applied.last()) else {
            let name = if several {
                format!("{} {}", guide.host, guide.model)
            } else {
                guide.host.clone()
            };
            guide.verified = Some(verified(lab, &planned_cells, &cells, &after, &name));
            return Ok(());
        };
        // If no advice does it alone, the last goes and the rest are tried again.
        let mut culprit = last;
        for &index in &applied[..applied.len() - 1] {
            if compare(planned, &following(&[&guide.advice[index]])).await.change == Movement::Worse
            {
                culprit = index;
                break;
            }
        }
        guide.advice[culprit].withdrawn =
            Some(format!("it breaks {}: {} before, {} after", cell.case, cell.before, cell.after));
        let cases = guide.advice[culprit].cases.clone();
        let stands_in = |other: &&mut Advice| {
            other.alternative && other.cases.iter().any(|case| cases.contains(case))
        };
        guide
            .advice
            .iter_mut()
            .find(stands_in)
            .into_iter()
            .for_each(|other| other.alternative = false);
    }
}

/// The setup with this advice applied.
fn following(setup: &Setup, advice: &[&Advice]) -> Setup {
    let changes = unique(advice.iter().flat_map(|advice| &advice.changes));
    let mut setup = setup.clone();
    if let Some(program) = &mut setup.program {
        *program = edited(program, advice.iter().flat_map(|advice| &advice.edits));
        // The taps undo an observed setting only if the setup is known to have it.
        let lifted = changes.iter().filter(|change| matches!(change, Change::Lift(_)));
        setup.settings.extend(lifted.filter_map(|change| change.setting()).cloned());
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
    let Some(setup) = host.and_then(|host| host.program()) else { return Ok(()) };
    if guide.misnamed_gates.is_empty() {
        return Ok(());
    }
    let edits: Vec<_> = guide.misnamed_gates.iter().map(|gate| gate.edit()).collect();
    let no_rules = Approval::default();
    let setup = edited(&setup, edits.iter()).answered_by(User::Approve, &no_rules);
    let policy = try_program(project, &setup, &no_rules, catalog, &today()).await?;
    for gate in &mut guide.misnamed_gates {
        let rule = &gate.rule;
        let is_gated = |tool: &Treatment| {
            tool.decisions
                .iter()
                .any(|ruling| ruling.action.stops() || ruling.action == rule.action)
        };
        let mut tools =
            policy.tools.iter().filter(|tool| rule.meant.iter().any(|meant| meant.id == tool.tool));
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
        file: after.program.is_none().then(|| format!("recommended/{}.toml", slug(name, 12))),
        profile,
    }
}
