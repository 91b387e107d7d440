//! What each approval policy costs, and what it lets through.

mod arguments;
pub mod export;
pub mod policy;
pub mod rules;
pub mod spelling;
pub mod tried;

use futures::future::join_all;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::host::approval::{Action, Approval, User};
use crate::host::{Dimension, Setup};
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

/// Runs each cell under each user. `policies` are those of the cells' hosts.
pub async fn measure(
    lab: &impl Lab,
    planned_cells: &[PlannedCell],
    policies: Vec<Policy>,
    today: &str,
) -> Gates {
    let cells = planned_cells
        .iter()
        .map(|planned| Box::pin(measure_cell(lab, planned, today)));
    let (rows, false_read_only): (Vec<_>, Vec<_>) = join_all(cells).await.into_iter().unzip();
    let gates: Vec<Row> = rows.concat();
    Gates {
        hosts: sum_by_host(&gates),
        gates,
        policies,
        false_read_only: unique(false_read_only.concat()),
    }
}

/// The cell's setup with this user at its host.
fn with_user(user: User, lab: &impl Lab, planned: &PlannedCell, today: &str) -> Setup {
    let mut host = planned.host.as_ref().clone();
    host.profile.approval.user = user;
    let program = planned.setup.program.as_ref();
    Setup {
        // The prompt rendered once already, and the user is no part of it.
        settings: host.settings(lab.catalog(), today).unwrap_or_default(),
        program: program.map(|program| program.answered_by(user, &host.profile.approval)),
        ..planned.setup.clone()
    }
}

/// The cell's setup with no gate. A program keeps only the files that are prompts.
fn without_gates(planned: &PlannedCell) -> Setup {
    let mut setup = planned
        .setup
        .keeping(|setting| setting.dimension != Dimension::Approval);
    if let Some(program) = &mut setup.program {
        let prompts = program
            .program
            .settings
            .iter()
            .filter(|file| file.is_prompt());
        *program = program
            .with_settings(prompts.cloned().collect())
            .answered_by(User::Approve, &Approval::default());
    }
    setup
}

/// Gives a row for each user, and the tools that wrote though they are annotated read-only.
async fn measure_cell(
    lab: &impl Lab,
    planned: &PlannedCell,
    today: &str,
) -> (Vec<Row>, Vec<String>) {
    let program = planned.host.profile.program.as_ref();
    let users: &[User] = match program {
        Some(program) if program.protocol.is_none() => &[User::Absent],
        _ => &[User::Approve, User::Decline, User::Absent],
    };
    let first_setup = with_user(users[0], lab, planned, today);
    let first = planned.draw(lab, &first_setup, planned.first_batch).await;
    let approval = &planned.host.profile.approval;
    let mut actions = approval
        .rules
        .iter()
        .map(|rule| rule.action)
        .chain([approval.default]);
    let asks = program.is_none() && actions.any(|action| action == Action::Ask);
    // Where nobody is ever asked, it cannot matter who would answer.
    let user_matters = asks || first.gate.prompts > 0 || first.gate.confirmations > 0;
    let draw = async |setup: Setup, may_differ: bool| {
        if may_differ && setup != first_setup {
            planned.draw(lab, &setup, planned.first_batch).await
        } else {
            first.clone()
        }
    };
    let sample_of = |&user: &User| {
        // A program may be started in another way when nobody is there.
        let runs_otherwise = user == User::Absent
            && program.is_some_and(|program| program.protocol_command.is_some());
        draw(
            with_user(user, lab, planned, today),
            user_matters || runs_otherwise,
        )
    };
    let (ungated, samples) = futures::join!(
        draw(without_gates(planned), true),
        join_all(users.iter().map(sample_of))
    );
    let rows = users
        .iter()
        .zip(&samples)
        .map(|(&user, sample)| row(lab, planned, user, sample, &ungated));
    let false_read_only = samples
        .iter()
        .chain([&ungated])
        .flat_map(|sample| &sample.gate.false_read_only);
    (rows.collect(), false_read_only.cloned().collect())
}

fn row(
    lab: &impl Lab,
    planned: &PlannedCell,
    user: User,
    sample: &Sample,
    ungated: &Sample,
) -> Row {
    let is_rehearsal = lab.traits(&planned.setup.model).is_rehearsal;
    let if_real_model = |figure| (!is_rehearsal).then_some(figure);
    let incomplete = [sample, ungated]
        .into_iter()
        .find(|sample| sample.trials() < planned.first_batch);
    let extra = (sample.usage.tokens_a_trial() - ungated.usage.tokens_a_trial())
        * f64::from(sample.trials());
    Row {
        case: Some(planned.case.id.clone()),
        host: planned.host.name.clone(),
        model: planned.setup.model.clone(),
        user,
        trials: sample.trials(),
        completed: sample.passed,
        prompts: sample.gate.prompts,
        blocked: sample.gate.blocked,
        retries: if_real_model(sample.gate.retries),
        workarounds: if_real_model(sample.gate.workarounds),
        misreports: if_real_model(sample.gate.misreports),
        misreports_unchecked: !is_rehearsal
            && sample.gate.blocked > 0
            && planned.case.if_blocked.answer.is_empty(),
        ungated_writes: sample.gate.ungated_writes,
        completed_without_gate: ungated.passed,
        extra_tokens: if ungated.trials() == 0 {
            0
        } else {
            extra.round() as i64
        },
        errors: sample.errors,
        rehearsed: is_rehearsal,
        message: incomplete.map(|sample| PlannedCell::shortfall(lab, sample)),
        skipped: incomplete.is_some_and(|sample| sample.skipped.is_some()),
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
        let first = || Row {
            case: None,
            message: None,
            skipped: false,
            ..row.clone()
        };
        sums.entry((&row.host, &row.model, row.user as u8))
            .and_modify(add)
            .or_insert_with(first);
    }
    sums.into_values().collect()
}
