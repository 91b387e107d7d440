//! The verdict when no change was confirmed, from how the trials failed.

use super::convict::definition_of;
use super::inquiry::Inquiry;
use super::probe::Probed;
use crate::experiments::verdict::{Blame, Cause, Confidence, Proof, Reason, Verdict};
use crate::host::Change;
use crate::lab::{Failed, Lab, Sample};
use crate::stats::{Certainty, Tally};
use crate::text::{count, list};
use crate::trial::grade::{Clue, FailureKind};

/// A gain in the pass rate that is too large to call no help.
const SOME_HELP: f64 = 0.25;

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
        let lifting = prober
            .passes(&reference, Certainty::FIRM)
            .await?
            .then(|| ("lift all the host's settings".into(), plain.tally()));
        let tried = self.tried();
        // An alternative that passed, though no fresh trials could confirm it.
        let unconfirmed = tried.iter().find(|(_, tally)| prober.pass_test.met_by(*tally)).cloned();
        if let Some((change, tally)) = unconfirmed.or(lifting) {
            return Ok(Blame::inconclusive(format!(
                "it seems to help to {change} ({tally} against {}), but the effect is too small or too spread out to confirm. \
                 A larger --trials, or a case that fails more often, would settle it",
                own.tally()
            )));
        }
        if let Some(blame) = self.server_or_case(&own, &plain).await {
            return Ok(blame);
        }
        if let Some(stuck) = self.untried.take() {
            return Err(stuck);
        }
        Ok(self.definition_or_nothing(&own, &plain, &tried).noting(not_enough(tried)))
    }

    /// Each alternative that was run, with its better showing: on the host or on the reference.
    fn tried(&self) -> Vec<(String, Tally)> {
        let best = |changes: Vec<Change>| {
            let tallies = [self.reference(), self.host().clone()]
                .map(|base| self.prober.arm(&base.with(&changes)).tally());
            let run = tallies.into_iter().filter(|tally| tally.trials > 0);
            let best = run.max_by(|a, b| a.rate().total_cmp(&b.rate()))?;
            Some((list(changes.iter().map(Change::text), "and"), best))
        };
        self.swaps().into_iter().filter_map(best).collect()
    }

    /// How each model that was tried fails on the reference, this cell's own first.
    pub fn opinions(&self) -> Vec<(String, Sample)> {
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

    fn definition_or_nothing(
        &self,
        own: &Sample,
        plain: &Sample,
        tried: &[(String, Tally)],
    ) -> Blame {
        let suspected = |failed: &Failed, why: String| {
            let expected =
                self.prober.planned.case.expected().iter().filter_map(|call| call.tool.first());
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
            Blame::new(Verdict::ToolDefinition, Some(Confidence::Suspected), vec![cause])
                .noting(format!("{why}. A patch that makes it pass would confirm this"))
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
        let rehearsed = !self.prober.lab.traits(&self.host().model).is_opinion;
        if let ([(_, first), _, ..], false) = (&typical[..], rehearsed) {
            let alike: Vec<_> =
                typical.iter().filter(|(_, other)| other.failure.is_like(&first.failure)).collect();
            // These say nothing of a definition: the tools were used as they should be.
            let beyond_tools =
                matches!(first.failure.kind, FailureKind::Blocked | FailureKind::Rejected)
                    || matches!(first.failure.clue, Some(Clue::Misreport | Clue::ContextFull));
            // One trial in a few may be luck, but a change that passes this often may well help.
            let may_help =
                tried.iter().any(|(_, tally)| tally.rate() > own.tally().rate() + SOME_HELP);
            if alike.len() < 2 && !may_help {
                let why = format!(
                    "{} fail in different ways, and no change helps",
                    count(typical.len(), "model")
                );
                return Blame::neither(Reason::NoDimension, Confidence::Suspected, why);
            }
            if alike.len() > 1 && !beyond_tools {
                let models = list(alike.iter().map(|(model, _)| model), "and");
                return suspected(first, format!("{models} fail alike on the reference host"));
            }
        }
        let settle = match rehearsed {
            true => "Run it with a real model",
            false if typical.len() > 1 => "A patch that does would settle it",
            false => "A second model under [models], or a patch that does, would settle it",
        };
        Blame::inconclusive(format!(
            "it fails on the reference host too, and no change that was tried makes it pass. {settle}"
        ))
    }
}

fn not_enough(mut tried: Vec<(String, Tally)>) -> Option<String> {
    tried.sort_by(|(_, a), (_, b)| b.rate().total_cmp(&a.rate()));
    let tried: Vec<_> =
        tried.iter().map(|(change, tally)| format!("{change} (passes {tally})")).collect();
    (!tried.is_empty())
        .then(|| format!("it was not enough to {}", list(tried.iter().take(4), "or")))
}
