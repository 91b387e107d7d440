//! A real program's settings are written nowhere, so they are taken from its trials.

use std::sync::Arc;

use super::Investigation;
use crate::experiments::blame::search::{ConfirmedCause, Probed, Prober, TrialLog};
use crate::experiments::cell::Decided;
use crate::host::{Change, Setting, Setup};
use crate::lab::{Lab, PlannedCell, Sample};
use crate::stats::Certainty;
use crate::text::list;

/// Undoing one loss lets a trial go further, where it may meet another.
const MOST_LOOKS: usize = 4;

/// The cell with the settings that its program was seen to have, and that a tap can undo.
pub async fn observed(
    lab: &impl Lab,
    planned: &PlannedCell,
    cell: &Decided,
    log: &TrialLog,
) -> PlannedCell {
    let mut setup = with_observed(planned.setup.clone(), &cell.sample);
    let prober = Prober::new(lab, planned, log);
    for _ in
        (0..MOST_LOOKS).filter(|_| planned.setup.program.is_some() && cell.passes == Some(false))
    {
        let undone = setup.keeping(|_| false);
        let fails =
            prober.is_healthy(&undone, Certainty::SCREENING).await.is_ok_and(|passes| !passes);
        let more = with_observed(setup.clone(), &prober.arm(&undone));
        if !fails || more == setup {
            break;
        }
        setup = more;
    }
    PlannedCell { setup, ..planned.clone() }
}

/// Trials of `setup` go the same way with these settings added, so its key stays the same.
pub(super) fn with_observed(mut setup: Setup, sample: &Sample) -> Setup {
    let new =
        |setting: &&Arc<Setting>| setting.can_be_undone() && !setup.settings.contains(setting);
    let new: Vec<_> = sample.observed.iter().filter(new).cloned().collect();
    setup.settings.extend(new);
    setup
}

impl<L: Lab> Investigation<'_, L> {
    /// For a program that fails with everything undone, where the simulated reference passes.
    pub(super) async fn beyond_the_taps(
        &self,
        notes: &mut Vec<String>,
    ) -> Probed<Option<Vec<ConfirmedCause>>> {
        let (prober, mut undone) = (&self.prober, self.reference());
        let simulated = Setup { program: None, ..undone.clone() };
        let trials = prober.arm(&undone);
        // Then it may be hostsim that is in the way, and not the program.
        let withheld = trials.failures.iter().any(|failed| failed.failure.withheld.is_some());
        if undone.program.is_none()
            || withheld
            || !prober.passes(&simulated, Certainty::FIRM).await?
        {
            return Ok(None);
        }
        let fixed = trials.observed.iter().filter(|setting| !setting.can_be_undone());
        let imitation = simulated.with(&Vec::from_iter(fixed.cloned().map(Change::Add)));
        let fails_alike = || {
            let theirs = prober.arm(&imitation);
            theirs
                .typical()
                .zip(trials.typical())
                .is_some_and(|(a, b)| a.failure.is_like(&b.failure))
        };
        if !prober.passes(&imitation, Certainty::FIRM).await?
            && fails_alike()
            && let Some(causes) = prober.explain(&imitation, &simulated, &[]).await?
        {
            let settings =
                causes.iter().flat_map(|cause| &cause.members).filter_map(Change::setting);
            let settings = list(settings.map(|setting| setting.text()), "and");
            notes.push(format!(
                "no tap can undo {settings}, so it was tested by doing it to the reference"
            ));
            return Ok(Some(causes));
        }
        let rest = Arc::new(Setting::rest_of_program());
        undone.settings.push(rest.clone());
        let confirmed = prober.confirm(&undone, &[vec![Change::Lift(rest)]]).await?;
        notes.extend(confirmed.is_some().then(|| {
            "the reference passes, but the program fails with all that was seen undone. `hostsim show --raw` has its requests".into()
        }));
        Ok(confirmed)
    }
}
