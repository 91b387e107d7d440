//! The rival of every cure: that any change at all would have done as well.
//!
//! Both halves of a confirming pair get the same harmless change, so such a cure is never
//! confirmed. This tells the user why, and ends a search that would only try one edit after another.

use futures::future::join_all;

use super::probe::{Probed, Prober, Stuck};
use crate::host::Setup;
use crate::host::harmless::Places;
use crate::lab::Lab;
use crate::stats::{Certainty, Pairs, Tally};

/// The first try may give up on an unlucky batch.
const MOST_TRIES: usize = 2;
const MOST_PAIRS: u32 = 40;
const LARGEST_BATCH: u32 = 6;
/// The chance of calling a steady failure fragile.
const ALPHA: f64 = 0.01;
/// A smaller gain in the pass rate could not make a harmless edit look like a cure.
const NOTABLE_GAIN: f64 = 0.2;

/// A harmless change in these `places` cures the case.
#[derive(Clone)]
pub struct Tipped {
    pub places: Places,
    pub untouched: Tally,
    pub changed: Tally,
}

impl<L: Lab> Prober<'_, L> {
    /// For a bisection in which every setup has passed. It mostly costs one trial.
    pub(super) async fn glance_at_any_change(
        &self,
        failing: &Setup,
        passing: &Setup,
    ) -> Probed<()> {
        let places = self.control_places(&[[failing, passing]]);
        if places.is_empty() || self.plain_arm(failing).passed > 0 {
            return Ok(());
        }
        if self.log.with_arm(failing, |arm| arm.controlled.trials == 0) {
            self.together(vec![(failing, places)]).await?;
        }
        self.rule_out_any_change(failing, passing).await
    }

    /// For a cure that was not confirmed. The error says that a harmless change cures `failing` too.
    pub(super) async fn rule_out_any_change(&self, failing: &Setup, passing: &Setup) -> Probed<()> {
        let places = self.control_places(&[[failing, passing]]);
        let controlled = self.log.with_arm(failing, |arm| arm.controlled);
        let plain = self.plain_arm(failing).tally();
        let is_worth_asking =
            controlled.passed > 0 && controlled.rate() >= plain.rate() + NOTABLE_GAIN;
        if places.is_empty() {
            return Ok(());
        }
        self.rule_out_one_unlucky_request(failing, &places).await?;
        let tries = self
            .controls_tried
            .borrow()
            .iter()
            .filter(|it| **it == places)
            .count();
        if !is_worth_asking || tries >= MOST_TRIES {
            return Ok(());
        }
        let mut pairs = Pairs::default();
        while !pairs.improved(ALPHA) {
            let is_futile = pairs.count() >= LARGEST_BATCH
                && pairs.after.rate() < pairs.before.rate() + NOTABLE_GAIN;
            if is_futile || pairs.count() >= MOST_PAIRS {
                self.controls_tried.borrow_mut().push(places);
                return Ok(());
            }
            let count = pairs.pairs_to_improve(ALPHA).min(LARGEST_BATCH);
            let batch = (0..count).map(|_| {
                self.together(vec![
                    (failing, Places::default()),
                    (failing, places.clone()),
                ])
            });
            for pair in join_all(batch).await {
                let pair = pair?;
                pairs.record(pair[0].outcomes[0], pair[1].outcomes[0]);
            }
        }
        Err(Stuck::AnyChangeHelps(Tipped {
            places,
            untouched: pairs.before,
            changed: pairs.after,
        }))
    }

    /// A model at temperature 0 may fail the very request of the case, and pass nearly all others.
    /// Whether the greeting or the remark tips it is then not worth a trial.
    async fn rule_out_one_unlucky_request(&self, failing: &Setup, places: &Places) -> Probed<()> {
        let is_greedy = self.lab.traits(&failing.model).is_greedy;
        let Some(as_asked) = self.failures_as_asked(failing).filter(|_| is_greedy) else {
            return Ok(());
        };
        loop {
            let changed = self.log.with_arm(failing, |arm| arm.controlled);
            match self.pass_test.likely_passes(changed, Certainty::FIRM) {
                Some(true) => {
                    let places = places.clone();
                    return Err(Stuck::AnyChangeHelps(Tipped {
                        places,
                        untouched: as_asked,
                        changed,
                    }));
                }
                None if self.pass_test.met_by(changed) && changed.passed > 0 => {
                    self.together(vec![(failing, places.clone())]).await?;
                }
                _ => return Ok(()),
            }
        }
    }
}
