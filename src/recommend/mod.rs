//! Advice on configuring each host, from what a stored run measured. No I/O.

mod verify;

use indexmap::IndexMap;
use serde::Serialize;

pub use verify::verify;

use crate::cell::{Cell, Status};
use crate::gates::Row;
use crate::host::approval::Action;
use crate::host::{Change, Dimension};
use crate::mcp::Catalog;
use crate::stats::Tally;
use crate::text::{grouped, list, some_of, unique};
use crate::trace::Usage;
use crate::verdict::{Fix, FixIn, Reason};

#[derive(Serialize)]
pub struct Guide {
    pub host: String,
    pub model: String,
    pub rehearsed: bool,
    pub cases: usize,
    pub passing: usize,
    pub advice: Vec<Advice>,
    /// Each model that ran every case on this host.
    pub models: Vec<ModelRecord>,
    /// From the last `gates`, a row for each kind of user.
    pub approval: Vec<Row>,
    pub problems: Vec<Problem>,
    pub not_simulated: Vec<String>,
    pub verified: Option<Verified>,
}

#[derive(Clone, Serialize)]
pub struct Advice {
    pub topic: Topic,
    pub text: String,
    pub cases: Vec<String>,
    pub before: Tally,
    pub after: Tally,
    /// For another model, what a trial of these cases took.
    pub tokens_a_trial: Option<f64>,
    pub cost_a_trial: Option<f64>,
    /// What following it lets through.
    pub caution: Option<String>,
    /// Other advice mends the same cases, so `--verify` leaves this out.
    pub alternative: bool,
    /// Why `--verify` took it back.
    pub withdrawn: Option<String>,
    #[serde(skip)]
    changes: Vec<Change>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Topic {
    Tools,
    Prompt,
    Model,
    Approval,
    Limits,
    Other,
}

#[derive(Serialize)]
pub struct ModelRecord {
    pub model: String,
    pub passing: usize,
    pub cases: usize,
    /// It passes every case that any model passes here.
    pub good_enough: bool,
    pub tokens_a_trial: f64,
    pub cost_a_trial: Option<f64>,
}

/// A failure that is not the host's to mend, or that nothing was seen to mend.
#[derive(Serialize)]
pub struct Problem {
    pub case: String,
    pub text: String,
    pub before: Tally,
    pub workarounds: Vec<Workaround>,
}

#[derive(Serialize)]
pub struct Workaround {
    pub text: String,
    pub after: Tally,
}

#[derive(Serialize)]
pub struct Verified {
    pub cases: usize,
    pub passing_before: usize,
    pub passing_after: usize,
    pub file: String,
    #[serde(skip)]
    pub profile: serde_json::Value,
}

fn is_fine(cell: &Cell) -> bool {
    matches!(cell.status, Status::Pass | Status::Blocked)
}

/// A guide for each host with each model that it ran with.
pub fn guides(cells: &[Cell], gates: &[Row], catalog: &Catalog) -> Vec<Guide> {
    let mut seats = IndexMap::<_, Vec<&Cell>>::new();
    for cell in cells.iter().filter(|cell| cell.trials > 0) {
        seats.entry((&cell.host, &cell.model)).or_default().push(cell);
    }
    let guide = |(&(host, model), own): (&(&String, &String), &Vec<&Cell>)| Guide {
        host: host.clone(),
        model: model.clone(),
        rehearsed: own[0].rehearsed,
        cases: own.len(),
        passing: own.iter().filter(|cell| is_fine(cell)).count(),
        advice: advice(own, catalog),
        models: models(
            seats
                .iter()
                .filter(|((other, _), _)| *other == host)
                .map(|(_, cells)| &cells[..])
                .collect(),
        ),
        approval: gates
            .iter()
            .filter(|row| row.host == *host && row.model == *model)
            .cloned()
            .collect(),
        problems: own.iter().filter_map(|cell| problem(cell)).collect(),
        not_simulated: own[0].not_simulated.clone(),
        verified: None,
    };
    seats.iter().map(guide).collect()
}

fn advice(cells: &[&Cell], catalog: &Catalog) -> Vec<Advice> {
    let mut groups = IndexMap::<&str, Vec<(&Cell, &Fix)>>::new();
    for cell in cells {
        for fix in
            cell.blame.iter().flat_map(|blame| &blame.fixes).filter(|fix| fix.place == FixIn::Host)
        {
            groups.entry(&fix.change).or_default().push((cell, fix));
        }
    }
    let mut mended = Vec::new();
    let mut all = Vec::new();
    for group in groups.into_values() {
        let cases: Vec<_> = group.iter().map(|(cell, _)| cell.case.clone()).collect();
        let (fix, needs) = (group[0].1, group.iter().filter_map(|(_, fix)| fix.needs).max());
        let (text, changes) = match (&fix.changes[..], needs) {
            ([Change::Lift(limit)], Some(needs)) => (
                format!(
                    "raise {}.{} from {} to {} or more, which is what these trials took",
                    limit.dimension,
                    limit.key,
                    limit.value,
                    grouped(needs)
                ),
                vec![
                    Change::Lift(limit.clone()),
                    Change::Add(limit.with_value(needs.into()).into()),
                ],
            ),
            _ => (fix.change.clone(), fix.changes.clone()),
        };
        let topic = topic(&fix.changes);
        let cautions = fix.changes.iter().filter_map(|change| caution(change, catalog));
        all.push(Advice {
            topic,
            text,
            before: group.iter().fold(Tally::default(), |sum, (cell, _)| sum + cell.tally()),
            after: group.iter().fold(Tally::default(), |sum, (_, fix)| sum + fix.tally),
            tokens_a_trial: (topic == Topic::Model).then_some(fix.tokens_a_trial),
            cost_a_trial: fix.cost_a_trial.filter(|_| topic == Topic::Model),
            caution: Some(list(cautions, "and")).filter(|text| !text.is_empty()),
            alternative: cases.iter().all(|case| mended.contains(case)),
            withdrawn: None,
            changes,
            cases: cases.clone(),
        });
        mended.extend(cases);
    }
    all.sort_by_key(|advice| advice.topic);
    all
}

fn topic(changes: &[Change]) -> Topic {
    match changes.first().and_then(Change::setting) {
        None => Topic::Model,
        Some(setting) if setting.value.is_number() => Topic::Limits,
        Some(setting) => match setting.dimension {
            Dimension::Tools => Topic::Tools,
            Dimension::Prompt => Topic::Prompt,
            Dimension::Approval => Topic::Approval,
            _ => Topic::Other,
        },
    }
}

/// What a change lets through.
fn caution(change: &Change, catalog: &Catalog) -> Option<String> {
    let (setting, lifts) = (change.setting()?, matches!(change, Change::Lift(_)));
    if setting.is_paragraph() {
        return lifts.then(|| {
            "whatever that paragraph kept the model from doing, in every conversation".into()
        });
    }
    if setting.is_hidden_tool() {
        let writes = catalog.find(&setting.item).is_some_and(|tool| !tool.read_only);
        return (lifts && writes)
            .then(|| format!("calls to {}, which is not read-only", setting.item));
    }
    let rule = setting.rule();
    let allows = rule.as_ref().is_some_and(|rule| rule.action == Action::Allow);
    if setting.dimension != Dimension::Approval || lifts == allows {
        return None;
    }
    let covered = |tool: &&std::sync::Arc<crate::mcp::Tool>| {
        rule.as_ref().is_none_or(|rule| {
            if rule.reads_arguments() {
                tool.matches(&rule.tool)
            } else {
                rule.matches(tool, &serde_json::json!({}))
            }
        })
    };
    let mut tools: Vec<_> = catalog.tools.iter().filter(covered).collect();
    tools.sort_by_key(|tool| tool.read_only);
    let names = some_of(&tools.iter().map(|tool| &tool.id).collect::<Vec<_>>(), 6);
    let when = rule
        .filter(|rule| rule.reads_arguments())
        .and_then(|rule| rule.when)
        .map(|when| format!(" where {}", when.as_str()));
    Some(format!("calls to {names}{}, unless another rule stops them", when.unwrap_or_default()))
}

fn models(seats: Vec<&[&Cell]>) -> Vec<ModelRecord> {
    let passable =
        unique(seats.iter().copied().flatten().filter(|cell| is_fine(cell)).map(|cell| &cell.case));
    let record = |cells: &&[&Cell]| {
        let mut usage = Usage::default();
        cells.iter().for_each(|cell| usage += cell.usage);
        let passing = cells.iter().filter(|cell| is_fine(cell)).count();
        let outdone = cells
            .iter()
            .flat_map(|cell| &cell.blame)
            .flat_map(|blame| &blame.causes)
            .flat_map(|cause| &cause.settings);
        ModelRecord {
            model: cells[0].model.clone(),
            passing,
            cases: cells.len(),
            good_enough: passing > 0
                && passing == passable.len()
                && !outdone.into_iter().any(|named| named.dimension == Dimension::Model),
            tokens_a_trial: usage.tokens_a_trial().round(),
            cost_a_trial: usage.cost.map(|cost| cost / usage.trials.max(1) as f64),
        }
    };
    seats.iter().map(record).collect()
}

fn problem(cell: &Cell) -> Option<Problem> {
    let blame = cell
        .blame
        .as_ref()
        .filter(|blame| !matches!(blame.reason, Some(Reason::Noise | Reason::Intended)))?;
    let patches = blame.fixes.iter().filter(|fix| fix.place == FixIn::Server);
    let workarounds: Vec<_> =
        patches.map(|fix| Workaround { text: fix.change.clone(), after: fix.tally }).collect();
    if workarounds.is_empty()
        && !blame.fixes.is_empty()
        && blame.verdict == crate::verdict::Verdict::Host
    {
        return None;
    }
    let causes = list(blame.causes.iter().map(|cause| &cause.text), "and");
    let text = if causes.is_empty() {
        blame.notes.first()?.clone()
    } else {
        format!("the cause is {causes}")
    };
    Some(Problem { case: cell.case.clone(), text, before: cell.tally(), workarounds })
}
