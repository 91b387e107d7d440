//! "It worked last week": a cell against its passing self in a stored run.

use std::sync::Arc;

use super::{Evidence, Investigation, Source};
use crate::experiments::blame::search::Probed;
use crate::host::Setup;
use crate::lab::Lab;
use crate::mcp::{Catalog, edit};
use crate::stats::Tally;
use crate::text::brief;
use crate::trial::trace::Trace;

/// A cell that passed in a stored run.
pub struct Earlier {
    /// Such as "run 12".
    pub run: String,
    pub tally: Tally,
    /// What its trials were shown, before any host had touched it.
    pub definitions: Arc<Catalog>,
    /// Absent if the run was exported without its traces.
    pub trial: Option<(Setup, Trace)>,
}

/// What has changed, where no setting and no definition explains the failure.
pub enum Since {
    /// The same call gets another result.
    Result {
        call: String,
        then: String,
        now: String,
    },
    Nothing {
        then: Tally,
    },
}

impl<L: Lab> Investigation<'_, L> {
    pub(super) async fn search_since(
        &self,
        earlier: &Earlier,
        evidence: &mut Evidence,
    ) -> Probed<()> {
        let host = self.host();
        let mut then = host.clone();
        if let Some((setup, _)) = &earlier.trial {
            then.settings.clone_from(&setup.settings);
            if self.alternatives.models.contains(&setup.model) {
                then.model.clone_from(&setup.model);
            }
        }
        let mut edits = edit::between(&self.definitions(), &earlier.definitions);
        // A server that has dropped its output schema no longer honours it.
        edits.retain(|edit| edit.pointer != "/outputSchema" || edit.before.is_some());
        let then = then.with(&super::definitions::as_changes(edits));
        if then != *host
            && let Some(causes) = self.explain_by(&then).await?
        {
            (evidence.causes, evidence.source) = (causes, Source::Since(earlier.run.clone()));
            return Ok(());
        }
        let failing = [&then, host].map(|setup| self.prober.arm(setup).bad_example());
        let now = self.prober.lab.traces(&failing.into_iter().flatten().collect::<Vec<_>>());
        let changed = earlier
            .trial
            .iter()
            .find_map(|(_, old)| now.iter().find_map(|new| changed_result(old, new)));
        let gone = earlier.definitions.ids().any(|id| self.definitions().find(id).is_none());
        // Without a trace, a setting or a result may have changed unseen.
        let same = then == *host
            && !gone
            && earlier.trial.as_ref().is_some_and(|(setup, _)| setup.model == host.model);
        let drifts = same && !self.prober.lab.traits(&host.model).is_rehearsal;
        evidence.since = changed.or(drifts.then_some(Since::Nothing { then: earlier.tally }));
        if evidence.since.is_none() {
            evidence.notes.push(format!(
                "it passed in {}, but nothing that is known to have changed since explains this",
                earlier.run
            ));
        }
        Ok(())
    }
}

fn changed_result(old: &Trace, new: &Trace) -> Option<Since> {
    new.calls().find_map(|(_, call)| {
        let (_, same) =
            old.calls().find(|(_, then)| then.name() == call.name() && then.args == call.args)?;
        let [then, now] = [same.answer()?, call.answer()?].map(|result| result.everything());
        // Long results often differ only far in.
        let shared = then.chars().zip(now.chars()).take_while(|(a, b)| a == b).count();
        let excerpt = |text: &str| match shared.checked_sub(60).filter(|_| shared > 120) {
            Some(skipped) => {
                brief(&format!("…{}", text.chars().skip(skipped).collect::<String>()), 200)
            }
            None => brief(text, 200),
        };
        let call = format!("{} {}", call.name(), brief(&call.args.to_string(), 80));
        (then != now).then(|| Since::Result { call, then: excerpt(&then), now: excerpt(&now) })
    })
}
