//! Did a change help, did it break anything, and is there any point in going on?

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use crate::cell::{Cell, decide};
use crate::grade::Clue;
use crate::host::Setup;
use crate::lab::{Lab, Sample, Subject};
use crate::mcp::Catalog;
use crate::stats::{Pairs, Tally, differs_from_baseline};
use crate::text::{diff, unique};
use crate::trace::Usage;

/// The chance that any cell of a run is called better or worse when nothing has changed.
const FALSE_ALARMS: f64 = 0.05;
const MOST_PAIRS: u32 = 100;
/// Against a stored run, the cell is looked at after this many first batches.
const LOOKS: [u32; 4] = [1, 2, 4, 8];

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Movement {
    Better,
    Worse,
    Same,
    Unclear,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Advice {
    Keep,
    Revert,
    Stop,
    MoreTrials,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Compared {
    pub case: String,
    pub host: String,
    pub model: String,
    pub before: Tally,
    pub after: Tally,
    pub change: Movement,
    /// A trial, before and after.
    pub tokens: [f64; 2],
    pub holdout: bool,
    pub rehearsed: bool,
    pub still_fails: bool,
    /// For an unclear cell, about how many trials a side would settle it.
    pub trials_needed: Option<u32>,
    /// Why it could not be measured.
    pub message: Option<String>,
    /// Errors or a halt cut it short.
    pub unfinished: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Comparison {
    pub cells: Vec<Compared>,
    pub advice: Advice,
    /// For `more-trials`, the `--trials` to ask for.
    pub trials_needed: Option<u32>,
    pub definitions: Vec<Redefinition>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Redefinition {
    pub tool: String,
    pub diff: Vec<String>,
}

/// Each cell's share of the false alarms, for each of the two directions.
pub fn alpha(cells: usize) -> f64 {
    FALSE_ALARMS / 2.0 / cells.max(1) as f64
}

impl Compared {
    fn new(
        lab: &impl Lab,
        subject: &Subject,
        before: (Tally, Usage),
        after: &Sample,
        change: Movement,
    ) -> Self {
        Self {
            case: subject.case.id.clone(),
            host: subject.host.name.clone(),
            model: subject.setup.model.clone(),
            before: before.0,
            after: after.tally(),
            change,
            tokens: [before.1, after.usage].map(|usage| usage.tokens_a_trial().round()),
            holdout: subject.case.holdout,
            rehearsed: lab.is_rehearsal(&subject.setup.model),
            still_fails: after.trials() > 0 && !subject.bar().met_by(after.tally()),
            trials_needed: None,
            message: None,
            unfinished: false,
        }
    }

    fn cut_short(self, lab: &impl Lab, sample: &Sample) -> Self {
        Self {
            message: Some(Subject::shortfall(lab, sample)),
            unfinished: sample.skipped.is_none(),
            ..self
        }
    }
}

fn direction(before: Tally, after: Tally) -> Movement {
    match after.rate().total_cmp(&before.rate()) {
        std::cmp::Ordering::Greater => Movement::Better,
        std::cmp::Ordering::Less => Movement::Worse,
        std::cmp::Ordering::Equal => Movement::Same,
    }
}

/// Runs one cell as `before` and as `after`, in pairs, until the difference is decided.
pub async fn paired(
    lab: &impl Lab,
    subject: &Subject,
    [before, after]: [&Setup; 2],
    alpha: f64,
) -> Compared {
    let (mut old, mut new, mut pairs) = (Sample::default(), Sample::default(), Pairs::default());
    let mut batch = subject.first_batch;
    loop {
        let (a, b) =
            futures::join!(subject.draw(lab, before, batch), subject.draw(lab, after, batch));
        let short = [&a, &b].into_iter().find(|sample| sample.trials() < batch).cloned();
        a.outcomes.iter().zip(&b.outcomes).for_each(|(&was, &is)| pairs.record(was, is));
        old.absorb(a);
        new.absorb(b);
        let result = |change| Compared::new(lab, subject, (old.tally(), old.usage), &new, change);
        let rehearsed = lab.is_rehearsal(&before.model) && lab.is_rehearsal(&after.model);
        let change = match short {
            Some(sample) => return result(Movement::Unclear).cut_short(lab, &sample),
            None if rehearsed && pairs.before.unanimous() && pairs.after.unanimous() => {
                direction(pairs.before, pairs.after)
            }
            None if pairs.improved(alpha) => Movement::Better,
            None if pairs.reversed().improved(alpha) => Movement::Worse,
            None if pairs.all_agree() || pairs.unmoved() => Movement::Same,
            None if pairs.count() >= MOST_PAIRS => {
                return Compared {
                    trials_needed: Some(pairs.count() + pairs.pairs_to_settle(alpha)),
                    ..result(Movement::Unclear)
                };
            }
            None => {
                batch = pairs
                    .pairs_to_improve(alpha)
                    .min(pairs.reversed().pairs_to_improve(alpha))
                    .min(4);
                continue;
            }
        };
        return result(change);
    }
}

/// Runs one cell against its stored self, whose trials cannot be added to.
pub async fn against(
    lab: &impl Lab,
    subject: &Subject,
    stored: Option<&Cell>,
    alpha: f64,
) -> Compared {
    let mut new = Sample::default();
    let Some(stored) = stored.filter(|cell| cell.trials > 0) else {
        let unknown = Compared::new(lab, subject, Default::default(), &new, Movement::Unclear);
        return Compared {
            message: Some("the earlier run has no trial of this cell".into()),
            ..unknown
        };
    };
    let before = Tally::new(stored.passed + stored.blocked, stored.trials);
    let result =
        |new: &Sample, change| Compared::new(lab, subject, (before, stored.usage), new, change);
    let certain = stored.rehearsed && lab.is_rehearsal(&subject.setup.model);
    for total in LOOKS.map(|batches| batches * subject.first_batch.max(5 * u32::from(!certain))) {
        new.absorb(subject.draw(lab, &subject.setup, total - new.trials()).await);
        let after = new.tally();
        if after.trials < total {
            return result(&new, Movement::Unclear).cut_short(lab, &new);
        }
        let steady = before.unanimous() && after.unanimous();
        let change = direction(before, after);
        if steady && (certain || change == Movement::Same)
            || differs_from_baseline(before, after, alpha / LOOKS.len() as f64)
        {
            return result(&new, change);
        }
        if after.trials >= 20 && (before.rate() - after.rate()).abs() <= 0.15 {
            return result(&new, Movement::Same);
        }
    }
    // The stored side is what limits the test, so the figure is for making it again.
    let scaled = |tally: Tally, trials: u32| {
        Tally::new((tally.rate() * f64::from(trials)).round() as u32, trials)
    };
    let settles = |&trials: &u32| {
        differs_from_baseline(
            scaled(before, trials),
            scaled(new.tally(), trials),
            alpha / LOOKS.len() as f64,
        )
    };
    Compared {
        trials_needed: (1..=50).map(|tens| tens * 10).find(settles).or(Some(500)),
        ..result(&new, Movement::Unclear)
    }
}

/// `cells` are those of `subjects`, whose setups are the ones after the change.
pub async fn conclude(
    lab: &impl Lab,
    subjects: &[Subject],
    cells: Vec<Compared>,
    definitions: Vec<Redefinition>,
) -> Comparison {
    let any = |change| cells.iter().any(|cell| cell.change == change);
    let (advice, trials_needed) = if any(Movement::Worse) {
        (Advice::Revert, None)
    } else if cells.iter().any(|cell| cell.unfinished) {
        (Advice::MoreTrials, subjects.iter().map(|subject| subject.first_batch).max())
    } else if any(Movement::Better) {
        (Advice::Keep, None)
    } else {
        let unclear = subjects.iter().zip(&cells).filter(|(_, cell)| cell.trials_needed.is_some());
        let open = unclear.map(async |(subject, cell)| {
            let elsewhere = cell.still_fails
                && !subject.bar().met_by(cell.before)
                && belongs_elsewhere(lab, subject).await;
            cell.trials_needed.filter(|_| !elsewhere)
        });
        let needed = join_all(open).await.into_iter().flatten().max();
        (if needed.is_some() { Advice::MoreTrials } else { Advice::Stop }, needed)
    };
    Comparison { cells, advice, trials_needed, definitions }
}

/// No definition could mend this cell: it passes on the reference, or the server or the case is wrong.
async fn belongs_elsewhere(lab: &impl Lab, subject: &Subject) -> bool {
    let plain =
        decide(lab, &Subject { setup: subject.setup.keeping(|_| false), ..subject.clone() }).await;
    match plain.passes {
        Some(true) => !subject.setup.settings.is_empty(),
        _ => matches!(plain.sample.clue(), Some((Clue::Server | Clue::OtherRoute, _))),
    }
}

pub fn redefinitions(before: &Catalog, after: &Catalog) -> Vec<Redefinition> {
    let instructions = |catalog: &Catalog| {
        catalog.servers.iter().filter_map(|server| server.instructions.clone()).collect()
    };
    let tools = unique(before.ids().chain(after.ids())).into_iter().map(|id| {
        (
            id,
            [before, after].map(|catalog| {
                catalog.find(id).map(|tool| tool.definition.clone()).unwrap_or_default()
            }),
        )
    });
    let all = tools.chain([("(instructions)", [instructions(before), instructions(after)])]);
    let changed = all.filter(|(_, [old, new])| old != new);
    changed
        .map(|(tool, [old, new])| Redefinition { tool: tool.into(), diff: diff(&old, &new) })
        .collect()
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::lab::simulated::{self, Simulated};

    /// Fifty cells at 95%, of which the first passes at `first` after the change.
    fn run(seed: u64, first: f64) -> (Vec<Movement>, u64) {
        let lab = Simulated::new(seed, move |case, setup| {
            if case == "0" && !setup.patches.is_empty() { first } else { 0.95 }
        });
        let before = Setup::reference("model");
        let after = Setup { patches: vec!["change".into()], ..before.clone() };
        let cell = |index: u32| {
            let subject = simulated::subject(&index.to_string(), before.clone());
            paired(&lab, &subject, [&before, &after], alpha(50)).now_or_never().unwrap().change
        };
        ((0..50).map(cell).collect(), lab.trials())
    }

    #[test]
    fn benchmark_of_false_alarms_and_catches() {
        let unchanged: Vec<_> = (0..1000).map(|seed| run(seed, 0.95)).collect();
        let alarming = |cells: &[Movement]| {
            cells.iter().any(|cell| matches!(cell, Movement::Better | Movement::Worse))
        };
        let alarms = unchanged.iter().filter(|(cells, _)| alarming(cells)).count();
        let trials = unchanged.iter().map(|(_, trials)| trials).sum::<u64>() / 1000;
        let caught = (1000..2000).filter(|&seed| run(seed, 0.5).0[0] == Movement::Worse).count();
        println!(
            "compare, of 1,000 runs each: {alarms} false alarms, {caught} drops caught, {trials} trials a run"
        );
        assert!(alarms <= 50 && caught >= 900);
    }
}
