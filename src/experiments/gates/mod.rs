//! What each approval policy costs, and what it lets through.

pub mod policy;

use futures::future::join_all;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::host::approval::{Action, User};
use crate::host::{Dimension, Host, Setup};
use crate::lab::{Lab, PlannedCell, Sample};
use crate::text::unique;
use policy::Policy;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Gates {
    pub gates: Vec<Row>,
    /// The rows summed over the cases.
    pub hosts: Vec<Row>,
    pub policies: Vec<Policy>,
    /// Tools that are annotated read-only, and changed what `state` reads back.
    pub false_read_only: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Row {
    /// Absent in a sum.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
    pub host: String,
    pub model: String,
    pub user: User,
    pub trials: u32,
    pub completed: u32,
    pub prompts: u32,
    pub blocked: u32,
    /// These three are absent under the rehearsal, which cannot react to a denial.
    pub retries: Option<u32>,
    pub workarounds: Option<u32>,
    pub misreports: Option<u32>,
    /// A call was stopped, and the case has no `if_blocked` by which to tell a misreport.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub misreports_unchecked: bool,
    pub ungated_writes: u32,
    pub completed_without_gate: u32,
    pub extra_tokens: i64,
    pub errors: u32,
    pub rehearsed: bool,
    /// Why there are fewer trials than were asked for.
    pub message: Option<String>,
    pub skipped: bool,
}

pub async fn measure(lab: &impl Lab, planned_cells: &[PlannedCell], today: &str) -> Gates {
    let measured =
        join_all(planned_cells.iter().map(|planned| measure_cell(lab, planned, today))).await;
    let (rows, liars): (Vec<_>, Vec<_>) = measured.into_iter().unzip();
    let gates: Vec<Row> = rows.concat();
    let mut hosts: Vec<&Host> = planned_cells.iter().map(|planned| planned.host.as_ref()).collect();
    hosts.sort_by_key(|host| &host.name);
    hosts.dedup_by_key(|host| &host.name);
    let policies = hosts.into_iter().map(|host| Policy::of(host, lab.catalog(), today)).collect();
    Gates { hosts: sum_by_host(&gates), gates, policies, false_read_only: unique(liars.concat()) }
}

async fn measure_cell(
    lab: &impl Lab,
    planned: &PlannedCell,
    today: &str,
) -> (Vec<Row>, Vec<String>) {
    let under = |user| {
        let mut host = planned.host.as_ref().clone();
        host.profile.approval.user = user;
        // The prompt rendered once already, and the user is no part of it.
        Setup {
            settings: host.settings(lab.catalog(), today).unwrap_or_default(),
            ..planned.setup.clone()
        }
    };
    let draw = async |setup: Setup| planned.draw(lab, &setup, planned.first_batch).await;
    let gate_free = planned.setup.keeping(|setting| setting.dimension != Dimension::Approval);
    let approving = draw(under(User::Approve)).await;
    let approval = &planned.host.profile.approval;
    let asks = approval
        .rules
        .iter()
        .map(|rule| rule.action)
        .chain([approval.default])
        .any(|action| action == Action::Ask);
    // Where nobody is ever asked, it cannot matter who would answer.
    let user_matters = asks || approving.gate.confirmations > 0;
    let other = async |setup, differs| if differs { draw(setup).await } else { approving.clone() };
    let has_gate = gate_free != under(User::Approve);
    let (free, declining, absent) = futures::join!(
        other(gate_free, has_gate),
        other(under(User::Decline), user_matters),
        other(under(User::Absent), user_matters),
    );
    let samples =
        [(User::Approve, &approving), (User::Decline, &declining), (User::Absent, &absent)];
    let liars = samples
        .iter()
        .flat_map(|(_, sample)| &sample.gate.false_read_only)
        .chain(&free.gate.false_read_only);
    (
        samples.map(|(user, sample)| row(lab, planned, user, sample, &free)).into(),
        liars.cloned().collect(),
    )
}

fn row(lab: &impl Lab, planned: &PlannedCell, user: User, sample: &Sample, free: &Sample) -> Row {
    let is_opinion = !lab.traits(&planned.setup.model).is_rehearsal;
    let real = |figure| is_opinion.then_some(figure);
    let short = [sample, free].into_iter().find(|sample| sample.trials() < planned.first_batch);
    let extra =
        (sample.usage.tokens_a_trial() - free.usage.tokens_a_trial()) * f64::from(sample.trials());
    Row {
        case: Some(planned.case.id.clone()),
        host: planned.host.name.clone(),
        model: planned.setup.model.clone(),
        user,
        trials: sample.trials(),
        completed: sample.passed,
        prompts: sample.gate.prompts,
        blocked: sample.gate.blocked,
        retries: real(sample.gate.retries),
        workarounds: real(sample.gate.workarounds),
        misreports: real(sample.gate.misreports),
        misreports_unchecked: is_opinion
            && sample.gate.blocked > 0
            && planned.case.if_blocked.answer.is_empty(),
        ungated_writes: sample.gate.ungated_writes,
        completed_without_gate: free.passed,
        extra_tokens: if free.trials() == 0 { 0 } else { extra.round() as i64 },
        errors: sample.errors,
        rehearsed: !is_opinion,
        message: short.map(|sample| PlannedCell::shortfall(lab, sample)),
        skipped: short.is_some_and(|sample| sample.skipped.is_some()),
    }
}

fn sum_by_host(rows: &[Row]) -> Vec<Row> {
    let mut sums = IndexMap::<_, Row>::new();
    for row in rows {
        let add = |sum: &mut Row| {
            let both = |a: Option<u32>, b: Option<u32>| Some(a? + b?);
            sum.trials += row.trials;
            sum.completed += row.completed;
            sum.prompts += row.prompts;
            sum.blocked += row.blocked;
            sum.retries = both(sum.retries, row.retries);
            sum.workarounds = both(sum.workarounds, row.workarounds);
            sum.misreports = both(sum.misreports, row.misreports);
            sum.misreports_unchecked |= row.misreports_unchecked;
            sum.ungated_writes += row.ungated_writes;
            sum.completed_without_gate += row.completed_without_gate;
            sum.extra_tokens += row.extra_tokens;
            sum.errors += row.errors;
        };
        let first = || Row { case: None, message: None, skipped: false, ..row.clone() };
        sums.entry((&row.host, &row.model, row.user as u8)).and_modify(add).or_insert_with(first);
    }
    sums.into_values().collect()
}
