//! Did a change help, did it break anything, and is there any point in going on?

#[cfg(test)]
mod accuracy;
mod advice;
mod breaking;
mod definitions;
mod facts;

use serde::{Deserialize, Serialize};

pub use advice::{Advice, Comparison, conclude};
pub use breaking::{Break, Breaking};

use crate::experiments::cell::Cell;
use crate::host::Setup;
use crate::lab::{Lab, PlannedCell, Sample};
use crate::stats::{Pairs, Tally, differs_from_baseline};
use crate::trial::grade::FailureKind;
use crate::trial::trace::Usage;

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
    /// The most common way in which it fails after the change.
    pub failure: Option<FailureKind>,
    pub failure_message: Option<String>,
    /// For an unclear cell, about how many trials a side would settle it.
    pub trials_needed: Option<u32>,
    /// Why it could not be measured.
    pub message: Option<String>,
    /// Errors or a halt cut it short.
    pub unfinished: bool,
}

/// Each cell's share of the false alarms, for each of the two directions.
pub fn alpha(cells: usize) -> f64 {
    FALSE_ALARMS / 2.0 / cells.max(1) as f64
}

impl Compared {
    fn new(
        lab: &impl Lab,
        planned: &PlannedCell,
        before: (Tally, Usage),
        after: &Sample,
        change: Movement,
    ) -> Self {
        let typical = after.typical().map(|failed| &failed.failure);
        Self {
            failure: typical.map(|failure| failure.kind),
            failure_message: typical.map(|failure| failure.sentence.clone()),
            case: planned.case.id.clone(),
            host: planned.host.name.clone(),
            model: planned.setup.model.clone(),
            before: before.0,
            after: after.tally(),
            change,
            tokens: [before.1, after.usage].map(|usage| usage.tokens_a_trial().round()),
            holdout: planned.case.holdout,
            rehearsed: lab.traits(&planned.setup.model).is_rehearsal,
            still_fails: after.trials() > 0 && !planned.pass_test().met_by(after.tally()),
            trials_needed: None,
            message: None,
            unfinished: false,
        }
    }

    fn cut_short(self, lab: &impl Lab, sample: &Sample) -> Self {
        Self {
            message: Some(PlannedCell::shortfall(lab, sample)),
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
    planned: &PlannedCell,
    [before, after]: [&Setup; 2],
    alpha: f64,
) -> Compared {
    let (mut old, mut new, mut pairs) = (Sample::default(), Sample::default(), Pairs::default());
    let mut batch = planned.first_batch;
    loop {
        let (a, b) =
            futures::join!(planned.draw(lab, before, batch), planned.draw(lab, after, batch));
        let short = [&a, &b].into_iter().find(|sample| sample.trials() < batch).cloned();
        a.outcomes.iter().zip(&b.outcomes).for_each(|(&was, &is)| pairs.record(was, is));
        old.absorb(a);
        new.absorb(b);
        let result = |change| Compared::new(lab, planned, (old.tally(), old.usage), &new, change);
        let repeats = [before, after].iter().all(|setup| lab.traits(&setup.model).is_rehearsal);
        let change = match short {
            Some(sample) => return result(Movement::Unclear).cut_short(lab, &sample),
            None if repeats && pairs.before.unanimous() && pairs.after.unanimous() => {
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
        return facts::weigh(lab, planned, result(change), facts::Before::of_sample(&old), &new);
    }
}

/// Runs one cell against its stored self, whose trials cannot be added to.
pub async fn against(
    lab: &impl Lab,
    planned: &PlannedCell,
    stored: Option<&Cell>,
    alpha: f64,
) -> Compared {
    let mut new = Sample::default();
    let Some(stored) = stored.filter(|cell| cell.trials > 0) else {
        let unknown = Compared::new(lab, planned, Default::default(), &new, Movement::Unclear);
        return Compared {
            message: Some("the earlier run has no trial of this cell".into()),
            ..unknown
        };
    };
    let before = Tally::new(stored.passed + stored.blocked, stored.trials);
    let result =
        |new: &Sample, change| Compared::new(lab, planned, (before, stored.usage), new, change);
    let certain = stored.rehearsed && lab.traits(&planned.setup.model).is_rehearsal;
    for total in LOOKS.map(|batches| batches * planned.first_batch.max(5 * u32::from(!certain))) {
        new.absorb(planned.draw(lab, &planned.setup, total - new.trials()).await);
        let after = new.tally();
        if after.trials < total {
            return result(&new, Movement::Unclear).cut_short(lab, &new);
        }
        let steady = before.unanimous() && after.unanimous();
        let change = direction(before, after);
        if steady && (certain || change == Movement::Same)
            || differs_from_baseline(before, after, alpha / LOOKS.len() as f64)
        {
            return facts::weigh(
                lab,
                planned,
                result(&new, change),
                facts::Before::of_cell(stored),
                &new,
            );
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
