//! The verdict when no change was confirmed, from how the trials failed.

use super::convict::definition_of;
use super::inquiry::Inquiry;
use super::probe::Probed;
use crate::grade::{Clue, FailureKind, MADE_UP};
use crate::host::{Change, Setup};
use crate::lab::{Failed, Lab, Sample};
use crate::project::REHEARSAL;
use crate::stats::Certainty;
use crate::text::{count, list};
use crate::verdict::{Blame, Cause, Confidence, Proof, Reason, Verdict};

impl<L: Lab> Inquiry<'_, L> {
    pub async fn unexplained(&self) -> Probed<Blame> {
        let (prober, reference) = (&self.prober, self.reference());
        let (own, plain) = (prober.arm(self.host()), prober.arm(&reference));
        if let Some(tool) = own
            .failures
            .iter()
            .chain(&plain.failures)
            .find_map(|failed| failed.failure.withheld.as_ref())
        {
            return Ok(Blame::inconclusive(format!(
                "hostsim kept a call to {tool} from the server, which may be why this fails. \
                 Allow it under `stubs`, `read_only` or `writes`"
            )));
        }
        if let Some((Clue::Stubbed(tool), _)) = plain.clue() {
            return Ok(Blame::inconclusive(format!(
                "a stub answers {tool} in the server's place. Taking it out of `stubs` would settle it"
            )));
        }
        let helped = self.helped().or(prober
            .passes(&reference, Certainty::FIRM)
            .await?
            .then(|| ("lifting all the host's settings".into(), plain.clone())));
        if let Some((change, arm)) = helped {
            return Ok(Blame::inconclusive(format!(
                "{change} seems to help ({} against {}), but the effect is too small or too spread out to confirm. \
                 A larger --trials, or a case that fails more often, would settle it",
                arm.tally(),
                own.tally()
            )));
        }
        if let Some(blame) = self.server_or_case(&own, &plain).await {
            return Ok(blame);
        }
        if let Some(stuck) = self.untried.take() {
            return Err(stuck);
        }
        Ok(self.definition_or_nothing(&own, &plain))
    }

    /// An alternative that passed, though no fresh trials could confirm it.
    fn helped(&self) -> Option<(String, Sample)> {
        self.swaps().into_iter().find_map(|changes| {
            let arms = [self.host().with(&changes), self.reference().with(&changes)]
                .map(|setup| self.prober.arm(&setup));
            let passing = arms
                .into_iter()
                .find(|arm| arm.trials() > 0 && self.prober.bar.met_by(arm.tally()))?;
            Some((format!("to {}", list(changes.iter().map(Change::text), "and")), passing))
        })
    }

    /// How each model that was tried fails on the reference, this cell's own first.
    fn opinions(&self) -> Vec<(String, Sample)> {
        let reference = self.reference();
        let others =
            self.swaps().into_iter().filter(|changes| matches!(changes[..], [Change::Model(_)]));
        let setups = std::iter::once(reference.clone())
            .chain(others.map(|changes| reference.with(&changes)));
        setups
            .map(|setup| (setup.model.clone(), self.prober.arm(&setup)))
            .filter(|(_, arm)| !arm.failures.is_empty())
            .collect()
    }

    async fn server_or_case(&self, own: &Sample, plain: &Sample) -> Option<Blame> {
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
        let calls = self.prober.subject.case.expected().iter().filter(|call| !call.error);
        calls.into_iter().find_map(|call| {
            let mut args = call.args.clone();
            args.retain(|_, value| {
                !crate::mcp::strings(value).into_iter().any(crate::text::template::is_template)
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
        if self.prober.lab.is_rehearsal(&self.host().model) {
            return false;
        }
        let setup = Setup { model: REHEARSAL.into(), ..self.reference() };
        let Ok(rehearsed) = self.prober.fresh(&setup, 1).await else {
            // With no rehearsal the server gets the doubt, unless it turned the rehearsal down too.
            return !self.prober.arm(&setup).skipped.is_some_and(|why| why.starts_with(MADE_UP));
        };
        // The rehearsal passes over a fact that the server never returned, so a pass is not enough.
        let has_facts = failed.failure.kind != FailureKind::Answer || rehearsed.with_all_facts > 0;
        rehearsed.passed > 0 && has_facts
    }

    fn definition_or_nothing(&self, own: &Sample, plain: &Sample) -> Blame {
        let suspected = |failed: &Failed, why: String| {
            let expected =
                self.prober.subject.case.expected().iter().filter_map(|call| call.tool.first());
            let tools = failed
                .failure
                .tool
                .clone()
                .map_or_else(|| crate::text::unique(expected.cloned()), |tool| vec![tool]);
            let text = if tools.is_empty() {
                "the tools' definitions".into()
            } else {
                definition_of(&tools)
            };
            let proof = Proof { failing: Some(failed.trial), passing: None };
            let cause = Cause {
                party: Verdict::ToolDefinition,
                settings: Vec::new(),
                tools,
                text,
                with: None,
                without: None,
                proof,
            };
            Blame::new(Verdict::ToolDefinition, Some(Confidence::Suspected), vec![cause]).noting(
                format!(
                    "{why}. A patch that makes it pass would confirm this: try `hostsim suggest`"
                ),
            )
        };
        // A value that the host's own trials got right was shown somewhere, or is common knowledge.
        let past_arguments = own.passed + plain.passed > 0
            || own.typical().is_some_and(|failed| {
                !matches!(
                    failed.failure.kind,
                    FailureKind::Arguments | FailureKind::Choice | FailureKind::Blocked
                )
            });
        if let Some((Clue::Unseen(value), failed)) = plain.clue().filter(|_| !past_arguments) {
            return suspected(
                failed,
                format!("the model needs \"{value}\", which it is shown nowhere"),
            );
        }
        let advice = match plain.clue() {
            Some((Clue::CutOff, _)) => Some("the model's reply is cut off. Raise its max_tokens"),
            Some((Clue::NotReturned, _)) => Some(
                "no result holds a fact that the answer must. If the server should return it, the server is wrong; \
                 if the model should work it out, a stronger model would settle it",
            ),
            _ => None,
        };
        if let Some(advice) = advice {
            return Blame::inconclusive(advice.into());
        }
        let opinions = self.opinions();
        let typical: Vec<_> =
            opinions.iter().filter_map(|(model, arm)| Some((model, arm.typical()?))).collect();
        let rehearsed = self.prober.lab.is_rehearsal(&self.host().model);
        if let ([(_, first), _, ..], false) = (&typical[..], rehearsed) {
            let alike: Vec<_> =
                typical.iter().filter(|(_, other)| other.failure.is_like(&first.failure)).collect();
            // These say nothing of a definition: the tools were used as they should be.
            let beyond_tools =
                matches!(first.failure.kind, FailureKind::Blocked | FailureKind::Rejected)
                    || matches!(first.failure.clue, Some(Clue::Misreport | Clue::ContextFull));
            if alike.len() < 2 {
                let why = format!(
                    "{} fail in different ways, and no change helps",
                    count(typical.len(), "model")
                );
                return Blame::neither(Reason::NoDimension, Confidence::Suspected, why);
            }
            if !beyond_tools {
                let models = list(alike.iter().map(|(model, _)| model), "and");
                return suspected(first, format!("{models} fail alike on the reference host"));
            }
        }
        let settle = match rehearsed {
            true => "Run it with a real model",
            false => {
                "A second model under [models], or a patch from `hostsim suggest`, would settle it"
            }
        };
        Blame::inconclusive(format!(
            "it fails on the reference host too, and no change that was tried helps. {settle}"
        ))
    }
}
