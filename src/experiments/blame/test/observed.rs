//! A real program's settings are written nowhere, so they are taken from its trials.

use std::sync::Arc;

use crate::experiments::blame::search::{Prober, TrialLog};
use crate::experiments::cell::Decided;
use crate::host::{Setting, Setup};
use crate::lab::{Lab, PlannedCell, Sample};
use crate::stats::Certainty;

/// Undoing one loss lets a trial go further, where it may meet another.
const MOST_LOOKS: usize = 4;

/// The cell with the settings that its program was seen to have, and that a tap can undo.
pub async fn with_observed_settings(
    lab: &impl Lab,
    planned: &PlannedCell,
    decided: &Decided,
    log: &TrialLog,
) -> PlannedCell {
    let mut setup = with_observed(planned.setup.clone(), &decided.sample);
    if planned.setup.program.is_some() && decided.passes == Some(false) {
        let prober = Prober::new(lab, planned, log);
        for _ in 0..MOST_LOOKS {
            let undone = setup.keeping(|_| false);
            let passes = prober
                .is_healthy(&undone, Certainty::SCREENING)
                .await
                .unwrap_or(true);
            let more = with_observed(setup.clone(), &prober.arm(&undone));
            if passes || more == setup {
                break;
            }
            setup = more;
        }
    }
    PlannedCell {
        setup,
        ..planned.clone()
    }
}

/// Trials of `setup` go the same way with these settings added, so its key stays the same.
pub fn with_observed(mut setup: Setup, sample: &Sample) -> Setup {
    let is_new =
        |setting: &&Arc<Setting>| setting.can_be_undone() && !setup.settings.contains(setting);
    let new: Vec<_> = sample.observed.iter().filter(is_new).cloned().collect();
    setup.settings.extend(new);
    setup
}
