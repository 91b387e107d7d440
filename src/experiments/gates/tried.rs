//! A real program's policy, which is found by trying each tool on it.

use std::sync::Arc;

use super::arguments::{self, Condition};
use super::policy::{Decision, Difference, Policy, Treatment};
use super::rules::{self, Reading, dead_rules};
use crate::driver::program::{Installed, Probed, TriedCall, probe_gates};
use crate::error::Outage;
use crate::experiments::run::secrets_of;
use crate::host::approval::{Action, Approval};
use crate::host::{Host, ProgramSetup};
use crate::mcp::{Catalog, Tool};
use crate::project::{Case, Project};

/// The policy of any host: read from a profile, or tried on a program.
pub async fn policy_of(
    project: &Project,
    host: &Host,
    catalog: &Arc<Catalog>,
    today: &str,
) -> Result<Policy, Outage> {
    let Some(setup) = host.program() else {
        return Ok(Policy::of(host, catalog, today));
    };
    let approval = &host.profile.approval;
    // A question shows only if someone is there, so a recipe gets its user here too.
    let setup = setup.answered_by(approval.user, approval);
    let tried = Box::pin(try_program(project, &setup, approval, catalog, today)).await;
    let policy = tried.map_err(|why| format!("on {}, {why}", host.name))?;
    Ok(Policy {
        host: host.name.clone(),
        ..policy
    })
}

/// What the program does with each tool, set against what is `meant`.
pub async fn try_program(
    project: &Project,
    setup: &ProgramSetup,
    meant: &Approval,
    catalog: &Arc<Catalog>,
    today: &str,
) -> Result<Policy, Outage> {
    let secrets = secrets_of(project);
    let reading = rules::read(&setup.program, catalog);
    let cases: Vec<&Case> = project
        .cases
        .iter()
        .map(|case| case.value.as_ref())
        .collect();
    let calls = calls_to_try(catalog, &cases, meant, &reading, today);
    let (mut probed, installed) = futures::try_join!(
        Box::pin(probe_gates(setup, catalog, &calls, &project.dir, &secrets)),
        Installed::ask(&setup.program, &project.dir, &secrets),
    )?;
    if reading.vendor_decides {
        count_undecided_as_allowed(&reading, &calls, &mut probed);
    }
    let observed: Vec<_> = calls.iter().zip(probed.actions.iter().copied()).collect();
    let mut policy = Policy {
        rules: reading
            .rules
            .iter()
            .map(|rule| format!("{} ({})", rule.text, rule.place))
            .collect(),
        dead_rules: dead_rules(&setup.program, &reading, &calls, &probed),
        program: setup.program.settings_format,
        version: installed.version,
        observed: true,
        ..Policy::default()
    };
    for own_calls in observed.chunk_by(|(a, _), (b, _)| a.tool.id == b.tool.id) {
        policy.tools.push(treatment(own_calls, &reading));
        if meant.has_rules() {
            policy
                .differs
                .extend(difference(own_calls, meant, probed.can_ask));
        }
    }
    policy
        .warnings
        .extend(policy.dead_rules.iter().map(ToString::to_string));
    policy.warnings.extend(reading.warnings.iter().cloned());
    policy.warnings.extend(doubts(setup, &reading, &probed));
    policy.warnings.extend(
        Policy::dead_approval_rules(meant, catalog)
            .into_iter()
            .map(|why| format!("[approval] {why}")),
    );
    policy.warnings.extend(one_sided(meant, &calls));
    Ok(policy.with_unasked())
}

/// The program refuses these calls only because its vendor is out of reach. For a real user they
/// may well run with nobody asked.
fn count_undecided_as_allowed(reading: &Reading, calls: &[TriedCall], probed: &mut Probed) {
    for (call, action) in calls.iter().zip(&mut probed.actions) {
        let has_rule = reading
            .rules
            .iter()
            .any(|rule| rule.applies_to(&call.tool, &call.args));
        if *action == Action::Deny && !has_rule {
            *action = Action::Allow;
        }
    }
}

fn calls_to_try(
    catalog: &Catalog,
    cases: &[&Case],
    meant: &Approval,
    reading: &Reading,
    today: &str,
) -> Vec<TriedCall> {
    let mut calls = Vec::new();
    for tool in &catalog.tools {
        let meant_rules = meant.rules.iter().filter(|rule| tool.matches(&rule.tool));
        let meant_conditions: Vec<_> = meant_rules.filter_map(Condition::of).collect();
        let file_rules = reading.rules.iter().filter(|rule| rule.is_meant_for(tool));
        let conditions: Vec<_> = file_rules
            .flat_map(|rule| &rule.condition)
            .chain(&meant_conditions)
            .collect();
        let all_args = arguments::to_try(tool, cases, &conditions, today);
        calls.extend(all_args.into_iter().map(|args| TriedCall {
            tool: tool.clone(),
            args,
        }));
    }
    calls
}

/// `calls` are all to one tool. Each outcome is given once, and that of the plainest call last.
fn treatment(calls: &[(&TriedCall, Action)], reading: &Reading) -> Treatment {
    let tool: &Tool = &calls[0].0.tool;
    let mut decisions: Vec<Decision> = Vec::new();
    for (call, action) in calls {
        if decisions.iter().all(|earlier| earlier.action != *action) {
            let rule = reading
                .deciding(tool, &call.args, *action)
                .map(|index| index + 1);
            decisions.insert(
                0,
                Decision {
                    action: *action,
                    rule,
                    args: Some(call.args.clone()),
                },
            );
        }
    }
    if let [only] = &mut decisions[..] {
        only.args = None;
    }
    let shown = decisions
        .iter()
        .any(|decision| decision.action != Action::Hide);
    Treatment {
        tool: tool.id.clone(),
        read_only: tool.read_only,
        shown,
        decisions,
    }
}

/// The worst way in which calls to one tool went otherwise than meant.
fn difference(
    calls: &[(&TriedCall, Action)],
    meant: &Approval,
    can_ask: bool,
) -> Option<Difference> {
    let differing = calls.iter().filter_map(|&(call, observed)| {
        let meant = meant.decide(&call.tool, &call.args).action;
        let agrees = match meant {
            // The programs deny a tool by hiding it.
            Action::Deny => observed.stops(),
            Action::Ask if !can_ask => observed.stops(),
            _ => observed == meant,
        };
        (!agrees).then(|| Difference {
            tool: call.tool.id.clone(),
            meant,
            observed,
            looser: observed.is_looser_than(meant),
            args: (calls.len() > 1).then(|| call.args.clone()),
        })
    });
    differing.min_by_key(|difference| (!difference.looser, difference.observed))
}

/// Reasons why what was seen may say less than it seems to.
fn doubts(setup: &ProgramSetup, reading: &Reading, probed: &Probed) -> Vec<String> {
    let program = &setup.program;
    let mut doubts: Vec<_> = (probed.unlisted.iter())
        .map(|server| {
            format!("the program never listed the tools of {server}, so they all count as hidden")
        })
        .collect();
    if program.has_rules() && program.settings_format.is_some() && reading.rules.is_empty() {
        doubts.push(
            "no rule in its settings is about these tools; check that the server has the same name \
             there as in hostsim.toml"
                .into(),
        );
    }
    doubts
}

/// The rules of `[approval]` on arguments for which only one side could be found.
fn one_sided(meant: &Approval, calls: &[TriedCall]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (number, rule) in (1..)
        .zip(&meant.rules)
        .filter(|(_, rule)| rule.reads_arguments())
    {
        let (inside, outside): (Vec<_>, Vec<_>) = (calls.iter())
            .filter(|call| call.tool.matches(&rule.tool))
            .partition(|call| rule.matches(&call.tool, &call.args));
        if inside.is_empty() != outside.is_empty() {
            let side = if inside.is_empty() {
                "do not match"
            } else {
                "match"
            };
            warnings.push(format!(
                "[approval] rule {number} ({}) was tried only with arguments that {side} it; add a \
                 case with the other kind",
                rule.text()
            ));
        }
    }
    warnings
}
