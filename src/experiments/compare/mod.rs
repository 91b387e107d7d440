//! Did a change help, did it break anything, and is there any point in going on?

#[cfg(test)]
mod accuracy;
mod advice;
mod breaking;
mod definitions;
mod facts;

use std::ops::Range;

use futures::future::{join, join_all};
use serde::{Deserialize, Serialize};

pub use advice::{Advice, Comparison, conclude};
pub use breaking::{Break, Breaking};

use crate::experiments::cell::Cell;
use crate::experiments::control;
use crate::host::Setup;
use crate::host::harmless::Places;
use crate::lab::{Lab, PlannedCell, Sample, TrialOptions};
use crate::stats::{Pairs, Tally, differs_from_baseline};
use crate::trial::grade::FailureKind;
use crate::trial::trace::Usage;

/// The chance that any cell of a run is called better or worse when nothing has changed.
const FALSE_ALARMS: f64 = 0.05;
const MOST_PAIRS: u32 = 100;
/// Fewer could all agree by chance, and hide a difference that the first batch showed.
const FEWEST_FRESH_PAIRS: u32 = 7;
const LARGEST_BATCH: u32 = 4;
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

    /// For a cell whose trials `blame` has run already.
    pub fn of_tallies(cell: &Cell, [before, after]: [Tally; 2], change: Movement) -> Self {
        Self {
            case: cell.case.clone(),
            host: cell.host.clone(),
            model: cell.model.clone(),
            before,
            after,
            change,
            tokens: [0.0; 2],
            holdout: false,
            rehearsed: cell.rehearsed,
            still_fails: false,
            failure: None,
            failure_message: None,
            trials_needed: None,
            message: None,
            unfinished: false,
        }
    }

    /// Such as "find on plain: 0/5 before, 6/6 after". A rehearsal's counts would look like a sample.
    pub fn before_and_after(&self) -> String {
        let Self {
            case,
            host,
            before,
            after,
            ..
        } = self;
        if !self.rehearsed {
            return format!("{case} on {host}: {before} before, {after} after");
        }
        let [before, after] =
            [before, after].map(|it| if it.failed() == 0 { "passes" } else { "fails" });
        format!("{case} on {host}: {before} before, {after} after (rehearsed)")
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
///
/// The first batch puts the question as it is written, and most cells end there. A model may repeat
/// itself, so a difference must then hold up in fresh pairs, each with a harmless change of its own.
pub async fn paired(
    lab: &impl Lab,
    planned: &PlannedCell,
    setups: [&Setup; 2],
    alpha: f64,
) -> Compared {
    let is_rehearsed = setups
        .iter()
        .all(|setup| lab.traits(&setup.model).is_rehearsal);
    let places = control::places(lab, &planned.case, &[setups]);
    let mut old = Sample::default();
    let mut new = Sample::default();
    let mut pairs = Pairs::default();
    let mut batch = planned.first_batch;
    loop {
        let is_screening = old.trials() == 0 && !is_rehearsed;
        let [before, after] = if is_screening || is_rehearsed {
            join(
                planned.draw(lab, setups[0], batch),
                planned.draw(lab, setups[1], batch),
            )
            .await
            .into()
        } else {
            varied_pairs(
                lab,
                planned,
                setups,
                &places,
                pairs.count()..pairs.count() + batch,
            )
            .await
        };
        let short = [&before, &after]
            .into_iter()
            .find(|sample| sample.trials() < batch)
            .cloned();
        for (&was, &is) in before.outcomes.iter().zip(&after.outcomes) {
            pairs.record(was, is);
        }
        old.absorb(before);
        new.absorb(after);
        let result = |change| Compared::new(lab, planned, (old.tally(), old.usage), &new, change);
        let change = match short {
            Some(sample) => return result(Movement::Unclear).cut_short(lab, &sample),
            None if is_rehearsed && pairs.before.unanimous() && pairs.after.unanimous() => {
                direction(pairs.before, pairs.after)
            }
            None if pairs.all_agree() || pairs.unmoved() => Movement::Same,
            None if is_screening => {
                pairs = Pairs::default();
                batch = batch.clamp(
                    FEWEST_FRESH_PAIRS,
                    pairs.pairs_to_improve(alpha).max(FEWEST_FRESH_PAIRS),
                );
                continue;
            }
            None if pairs.improved(alpha) => Movement::Better,
            None if pairs.reversed().improved(alpha) => Movement::Worse,
            None if pairs.count() >= MOST_PAIRS => {
                return Compared {
                    trials_needed: Some(pairs.count() + pairs.pairs_to_settle(alpha)),
                    ..result(Movement::Unclear)
                };
            }
            None => {
                let nearest = pairs
                    .pairs_to_improve(alpha)
                    .min(pairs.reversed().pairs_to_improve(alpha));
                batch = nearest.min(LARGEST_BATCH);
                continue;
            }
        };
        return facts::weigh(
            lab,
            planned,
            result(change),
            facts::Before::of_sample(&old),
            &new,
        );
    }
}

/// One pair for each of `variations`. It ends at a pair of which a half could not be had.
async fn varied_pairs(
    lab: &impl Lab,
    planned: &PlannedCell,
    setups: [&Setup; 2],
    places: &Places,
    variations: Range<u32>,
) -> [Sample; 2] {
    let stream = format!("pairs {}", planned.stream());
    let trial = async |setup: &Setup, variation| {
        let setup = control::with_harmless_change(setup, &planned.case, places, variation);
        let options = TrialOptions {
            variation: Some(variation),
            replay_from: None,
        };
        lab.draw(planned, &setup, &stream, 1, options).await
    };
    let pairs =
        variations.map(|variation| join(trial(setups[0], variation), trial(setups[1], variation)));
    let mut samples = [Sample::default(), Sample::default()];
    for (before, after) in join_all(pairs).await {
        let is_whole = before.trials() == 1 && after.trials() == 1;
        samples[0].absorb(before);
        samples[1].absorb(after);
        if !is_whole {
            break;
        }
    }
    samples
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
    let batch = if certain {
        planned.first_batch
    } else {
        planned.first_batch.max(5)
    };
    let mut options = TrialOptions::default();
    // A model may repeat itself, so a difference must hold up when the question is varied.
    if !lab.traits(&planned.setup.model).is_rehearsal {
        let exact = planned.draw(lab, &planned.setup, batch).await;
        if exact.trials() < batch {
            return result(&exact, Movement::Unclear).cut_short(lab, &exact);
        }
        if before.unanimous() && direction(before, exact.tally()) == Movement::Same {
            return result(&exact, Movement::Same);
        }
        options.variation = Some(0);
    }
    for total in LOOKS.map(|batches| batches * batch) {
        options.variation = options.variation.map(|_| new.trials());
        let wanted = total - new.trials();
        new.absorb(
            lab.draw(planned, &planned.setup, &planned.stream(), wanted, options)
                .await,
        );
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
