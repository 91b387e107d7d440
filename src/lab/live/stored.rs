//! Taking a trial from the store in place of playing it.

use super::{Batch, LiveLab, Mode, Resources, broken};
use crate::lab::{Halt, reuse};
use crate::store::TrialId;
use crate::trial::grade::Grading;
use crate::trial::judge;
use crate::trial::trace::{End, Trace};

impl LiveLab<'_> {
    /// The stored trial that stands for the one which would start from `blank`.
    pub(super) fn stored(
        &self,
        batch: &Batch<'_>,
        blank: &Trace,
    ) -> Result<Option<(TrialId, Trace)>, Halt> {
        let Resources { store, run, .. } = &self.resources;
        let mode = self.options.mode;
        if mode == Mode::Fresh {
            return Ok(None);
        }
        for source in [run].into_iter().chain(&batch.earlier) {
            let found = store
                .trial_at(*source, batch.stream, blank.number)
                .map_err(broken)?;
            let Some(id) = found else { continue };
            let trace = store.trace(id).map_err(broken)?;
            if mode == Mode::Replay || reuse::can_resume(&trace, blank) {
                if source != run {
                    store
                        .link((*run, batch.stream, blank.number), id)
                        .map_err(broken)?;
                }
                return Ok(Some((id, trace)));
            }
        }
        Ok(None)
    }

    /// A conversation does not depend on its judge, so only the verdict is paid for again.
    pub(super) async fn judged_by_todays_judge(
        &self,
        batch: &Batch<'_>,
        id: TrialId,
        mut trace: Trace,
    ) -> Result<(TrialId, Trace), Halt> {
        let config = &self.resources.project.config;
        let replays = self.options.mode == Mode::Replay;
        if !batch.case.has_rubric() {
            return Ok((id, trace));
        }
        let Some(name) = &config.defaults.judge else {
            return Ok((id, trace));
        };
        let Some(rubric) =
            Grading::new(batch.case, &batch.cached.prepared.view, &trace).rubric_due()
        else {
            return Ok((id, trace));
        };
        let spec = config.model(name).unwrap_or_default();
        let stands = trace
            .judged
            .as_ref()
            .is_some_and(|judged| reuse::is_by(judged, &spec, replays));
        if stands || matches!(trace.end, End::Error(_)) {
            return Ok((id, trace));
        }
        if replays {
            return Err(Halt::Broken(format!(
                "the stored run has a gap: the judge {name} has not graded trial {} of {}; --resume asks it, and keeps the trials",
                trace.number, batch.case.id
            )));
        }
        self.allow_request().await?;
        let asked = async { judge::ask(&*self.setups.endpoint(name)?, rubric, &trace).await };
        match self.options.interrupt.cuts_short(asked).await? {
            Ok(judged) => self.charge(trace.judged.insert(judged).usage),
            // Not stored, so that the conversation is still there for the next try.
            Err(why) => {
                return Ok((
                    id,
                    Trace {
                        end: why.into(),
                        ..trace
                    },
                ));
            }
        }
        self.keep(batch, trace)
    }
}
