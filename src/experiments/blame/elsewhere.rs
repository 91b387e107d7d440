//! Failures that no host and no definition could mend: the server is wrong, or the case is.

use super::inquiry::Inquiry;
use crate::experiments::verdict::{Blame, Confidence, Reason};
use crate::host::Setup;
use crate::lab::{Failed, Lab, Sample};
use crate::project::REHEARSAL;
use crate::trial::grade::{Clue, FailureKind, Skip};

impl<L: Lab> Inquiry<'_, L> {
    /// `own` are the host's trials, and `plain` those of the reference.
    pub async fn server_or_case(&self, own: &Sample, plain: &Sample) -> Option<Blame> {
        let neither =
            |reason, why: String| Some(Blame::neither(reason, Confidence::Suspected, why));
        let with_clue = |wanted: Clue| {
            [plain, own].into_iter().find_map(|arm| arm.clue().filter(|(clue, _)| **clue == wanted))
        };
        if let Some(why) = self.impossible_arguments() {
            return neither(Reason::Case, why);
        }
        if let Some((_, failed)) = with_clue(Clue::Server)
            && !self.rehearsal_clears_server(failed).await
        {
            let same = own
                .typical()
                .is_some_and(|typical| typical.failure.sentence == failed.failure.sentence);
            let detail = if same {
                String::new()
            } else {
                format!(". On the reference, the model {}", failed.failure.sentence)
            };
            let doubt =
                "that holds if the case is right: check its `args` and what it expects".to_owned();
            return neither(
                Reason::Server,
                format!("the server answers the expected calls wrongly{detail}"),
            )
            .map(|blame| blame.noting(doubt));
        }
        let over_budget = |arm: &Sample| {
            arm.typical().is_some_and(|failed| failed.failure.kind == FailureKind::Cost)
        };
        if over_budget(plain) && self.opinions().iter().all(|(_, arm)| over_budget(arm)) {
            return neither(
                Reason::Case,
                "every model that was tried does the task, but over budget; raise `budget`".into(),
            );
        }
        with_clue(Clue::OtherRoute)?;
        neither(Reason::Case, "the outcome is right by another route; let `calls` allow it".into())
    }

    fn impossible_arguments(&self) -> Option<String> {
        let calls = self.prober.planned.case.expected().iter().filter(|call| !call.error);
        calls.into_iter().find_map(|call| {
            let mut args = call.args.clone();
            args.retain(|_, value| {
                !crate::json::strings(value).into_iter().any(crate::checked::template::is_template)
            });
            let args = serde_json::Value::Object(args);
            let tools = call.tool.iter().filter_map(|name| self.prober.lab.catalog().find(name));
            let faults: Option<Vec<_>> = tools.map(|tool| tool.fault_in(&args, true)).collect();
            Some(format!(
                "the case expects arguments that the schema of {} forbids: {}",
                call.name(),
                faults?.first()?
            ))
        })
    }

    /// A model may add arguments that the case does not list. If the listed ones alone get
    /// the right answer from the server, the server is not at fault.
    async fn rehearsal_clears_server(&self, failed: &Failed) -> bool {
        if !self.prober.lab.traits(&self.host().model).is_opinion {
            return false;
        }
        let setup = Setup { model: REHEARSAL.into(), ..self.reference() };
        let Ok(rehearsed) = self.prober.fresh(&setup, 1).await else {
            // With no rehearsal the server gets the doubt, unless it turned the rehearsal down too.
            return !matches!(self.prober.arm(&setup).skipped, Some(Skip::MadeUp(_)));
        };
        // The rehearsal passes over a fact that the server never returned, so a pass is not enough.
        let has_facts = failed.failure.kind != FailureKind::Answer || rehearsed.with_all_facts > 0;
        rehearsed.passed > 0 && has_facts
    }
}
