//! Deciding whether a case passes on a host. `run` and `blame` share this.

use std::collections::HashMap;

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use crate::experiments::verdict::Blame;
use crate::lab::{Lab, PlannedCell, Sample};
use crate::stats::{PassTest, Tally};
use crate::store::TrialId;
use crate::text::brief;
use crate::trial::grade::{FailureKind, Grading};
use crate::trial::trace::Usage;

/// How a cell ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// It passes at the required rate.
    Pass,
    /// It does not.
    Fail,
    /// A rule marked `intended` stops it.
    Blocked,
    /// A model or a server was out of reach.
    Error,
    /// It was not run, or the rehearsal could not judge it.
    Skipped,
}

/// All trials of one case on one host with one model.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cell {
    /// The case's id.
    pub case: String,
    /// The host's name.
    pub host: String,
    /// The model's name.
    pub model: String,
    /// How it ended.
    pub status: Status,
    /// Trials that passed.
    pub passed: u32,
    /// Trials that ended in a result. Errors are not among them.
    pub trials: u32,
    pub(crate) errors: u32,
    /// The model was the rehearsal, so a pass says only that a model could succeed.
    pub rehearsed: bool,
    /// The most common way in which it failed.
    pub failure: Option<FailureKind>,
    /// Absent where no trial failed, and after [`Experiment::run`](crate::Experiment::run).
    pub blame: Option<Blame>,
    /// What went wrong, in one sentence.
    pub message: Option<String>,
    pub(crate) blocked: u32,
    /// Trials that called a `never` tool.
    pub(crate) forbidden: u32,
    /// False if the run stopped before the test had decided.
    pub(crate) decided: bool,
    /// The answer needs a fact that no result held, which the rehearsal cannot judge.
    #[serde(default)]
    pub(crate) answer_unchecked: bool,
    pub(crate) pass_rate: f64,
    /// The rate that its test was asked to catch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) detect: Option<f64>,
    pub(crate) interval: [f64; 2],
    pub(crate) k: u32,
    pub(crate) pass_k: Option<f64>,
    /// For `ask` and then each of the case's `wordings`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) wordings: Vec<Tally>,
    pub(crate) usage: Usage,
    pub(crate) not_simulated: Vec<String>,
    /// The tools whose results broke the protocol, whether or not the cell passes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) breaches: Vec<String>,
    /// Those of `breaches` that the run of `--since` did not have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) new_breaches: Vec<String>,
    /// Whether it passed in the run of `--since`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) passed_before: Option<bool>,
    #[serde(rename = "_stored", default)]
    pub(crate) examples: Examples,
}

/// Where a cell's trials are in the store.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Examples {
    pub stream: String,
    pub failing: Option<TrialId>,
    pub passing: Option<TrialId>,
}

/// The trials of a cell, and whether they settled it.
#[derive(Default)]
pub struct Decided {
    pub sample: Sample,
    pub passes: Option<bool>,
}

pub async fn decide(lab: &impl Lab, planned: &PlannedCell) -> Decided {
    let test = planned.cell_test();
    let mut sample = Sample::default();
    loop {
        let passes = test.decide(sample.tally());
        let passes = passes
            .or((planned.one_pass_is_enough && sample.tally() == Tally::new(1, 1)).then_some(true));
        if passes.is_some() {
            return Decided { sample, passes };
        }
        let wanted = match sample.trials() {
            0 if planned.one_pass_is_enough => 1,
            done if done < planned.first_batch => planned.first_batch - done,
            _ => PassTest::next_batch(sample.tally(), |tally| test.decide(tally)),
        };
        let more = planned.draw(lab, &planned.setup, wanted).await;
        let short = more.trials() < wanted;
        sample.absorb(more);
        if short {
            return Decided {
                sample,
                passes: None,
            };
        }
    }
}

pub async fn decide_all(lab: &impl Lab, planned_cells: &[PlannedCell]) -> Vec<Decided> {
    join_all(planned_cells.iter().map(|planned| decide(lab, planned))).await
}

/// Says so if one wording always fails, and the others never do.
fn only_wording(planned: &PlannedCell, sample: &Sample) -> Option<String> {
    let asked = sample.by_wording.iter().zip(planned.case.first_questions());
    let failing: Vec<_> = asked.filter(|(tally, _)| tally.failed() > 0).collect();
    let [(Tally { passed: 0, .. }, question)] = failing[..] else {
        return None;
    };
    (sample.passed > 0)
        .then(|| format!(", but only when asked \"{}\"", brief(question.as_str(), 80)))
}

/// Why trials that made the right calls do not add up to a rehearsed pass.
///
/// The trials themselves count as passes, so that a search can still find what stops the calls.
pub fn unjudged_fact(lab: &impl Lab, planned: &PlannedCell, sample: &Sample) -> Option<String> {
    let fact = missing_fact(lab, planned, sample)?;
    Some(format!(
        "the calls were right, but no result holds \"{fact}\". If the server should return it, \
         the server is wrong. If a model should work it out, run this with --model"
    ))
}

/// A fact that the answer needs, and that no result of some passing trial held.
pub fn missing_fact(lab: &impl Lab, planned: &PlannedCell, sample: &Sample) -> Option<String> {
    let traces = lab.traces(&sample.passes);
    let fact = traces.iter().find_map(|trace| {
        Grading::new(&planned.case, &lab.view(&planned.setup, None), trace).missing_fact()
    })?;
    Some(brief(&fact, 80))
}

impl Cell {
    pub(crate) fn new(
        lab: &impl Lab,
        planned: &PlannedCell,
        Decided { sample, passes }: &Decided,
    ) -> Self {
        let tally = Tally::new(sample.passed, sample.trials());
        let meets = planned.pass_test().met_by(sample.tally());
        let is_rehearsed = lab.traits(&planned.setup.model).is_rehearsal;
        let answer_unchecked = is_rehearsed && sample.with_all_facts < sample.passed;
        let unjudged = if answer_unchecked {
            unjudged_fact(lab, planned, sample)
        } else {
            None
        };
        let status = match passes {
            None if sample.skipped.is_some() => Status::Skipped,
            None if lab.halted().is_none() || sample.errors > 0 && tally.trials == 0 => {
                Status::Error
            }
            None if tally.trials == 0 => Status::Skipped,
            _ if !passes.unwrap_or(meets) => Status::Fail,
            _ if sample.blocked > 0 && !planned.pass_test().met_by(tally) => Status::Blocked,
            _ if unjudged.is_some() => Status::Skipped,
            _ => Status::Pass,
        };
        let forbidden = sample
            .failures
            .iter()
            .find(|failed| failed.failure.forbidden && status != Status::Fail);
        let block = sample.block.as_ref();
        let example = forbidden
            .or(if status == Status::Blocked {
                block
            } else {
                None
            })
            .or(sample.typical())
            .or(block);
        let message = match status {
            Status::Error => sample.error.clone(),
            Status::Skipped => unjudged.or_else(|| Some(PlannedCell::shortfall(lab, sample))),
            _ => example.map(|failed| {
                failed.failure.sentence.clone() + &only_wording(planned, sample).unwrap_or_default()
            }),
        };
        let k = if planned.one_pass_is_enough && tally.trials == 1 {
            1
        } else {
            planned.first_batch
        };
        Self {
            case: planned.case.id.clone(),
            host: planned.host.name.clone(),
            model: planned.setup.model.clone(),
            status,
            passed: tally.passed,
            trials: tally.trials,
            errors: sample.errors,
            rehearsed: is_rehearsed,
            failure: example.map(|failed| failed.failure.kind),
            blame: None,
            message,
            blocked: sample.blocked,
            forbidden: sample.forbidden,
            decided: passes.is_some(),
            answer_unchecked,
            pass_rate: planned.pass_rate,
            detect: planned.cell_test().detect,
            interval: tally.interval(),
            k,
            pass_k: tally.pass_k(k),
            wordings: if planned.case.wordings.is_empty() {
                Vec::new()
            } else {
                sample.by_wording.clone()
            },
            usage: sample.usage,
            not_simulated: planned.host.profile.not_simulated.clone(),
            breaches: sample.breaches.iter().cloned().collect(),
            new_breaches: Vec::new(),
            passed_before: None,
            examples: Examples {
                stream: sample.stream.clone(),
                failing: example.map(|failed| failed.trial),
                passing: sample.passes.first().copied(),
            },
        }
    }

    /// What was out of reach, if anything was.
    pub(crate) fn unfinished(&self) -> Option<String> {
        match &self.blame {
            _ if self.status == Status::Error => self.message.clone(),
            Some(blame) if blame.unfinished => blame.notes.first().cloned(),
            _ => None,
        }
    }

    pub(crate) fn tally(&self) -> Tally {
        Tally::new(self.passed, self.trials)
    }
}

/// The cells of a `run` or a `blame`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Grid {
    /// Case by case, then host by host.
    pub cells: Vec<Cell>,
}

impl Grid {
    /// Takes the verdict of each cell that ended the same way in `earlier`.
    pub fn with_verdicts_of(mut self, earlier: &Self) -> Self {
        let key = |cell: &Cell| {
            (
                cell.case.clone(),
                cell.host.clone(),
                cell.model.clone(),
                cell.status as u8,
            )
        };
        let earlier: HashMap<_, _> = earlier
            .cells
            .iter()
            .map(|cell| (key(cell), &cell.blame))
            .collect();
        for cell in &mut self.cells {
            cell.blame = earlier.get(&key(cell)).and_then(|&blame| blame.clone());
        }
        self
    }

    pub async fn decide(lab: &impl Lab, planned_cells: &[PlannedCell]) -> Self {
        let cells = planned_cells
            .iter()
            .zip(decide_all(lab, planned_cells).await);
        Self {
            cells: cells
                .map(|(planned, decided)| Cell::new(lab, planned, &decided))
                .collect(),
        }
    }
}
