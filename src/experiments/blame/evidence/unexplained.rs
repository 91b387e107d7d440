//! What can be learnt of a cell that no change was confirmed to mend.

use super::Investigation;
use crate::checked::template::is_template;
use crate::experiments::blame::search::{Probed, Stuck};
use crate::host::{Change, Setup};
use crate::json::strings;
use crate::lab::{Failed, Lab, Sample};
use crate::project::REHEARSAL;
use crate::stats::{Certainty, Tally};
use crate::text::list;
use crate::trial::grade::{Clue, FailureKind, Skip};

#[derive(Default)]
pub struct Unexplained {
    /// The trials of the reference.
    pub plain: Sample,
    /// A tool that hostsim kept from the server.
    pub withheld: Option<String>,
    /// Each alternative that was run, with its better showing: on the host or on the reference.
    pub tried: Vec<(String, Tally)>,
    /// One that passed, though no fresh trials could confirm it.
    pub unconfirmed: Option<(String, Tally)>,
    /// How the expected arguments break the schema.
    pub impossible_arguments: Option<String>,
    /// A trial in which the server answered the expected calls wrongly.
    pub server_fault: Option<Failed>,
    /// How each model that was tried fails on the reference, this cell's own first.
    pub opinions: Vec<(String, Sample)>,
    pub is_opinion: bool,
    pub untried: Option<Stuck>,
}

impl<L: Lab> Investigation<'_, L> {
    pub(super) async fn unexplained(&mut self) -> Probed<Unexplained> {
        let (prober, reference) = (&self.prober, self.reference());
        let (own, plain) = (prober.arm(self.host()), prober.arm(&reference));
        let mut failures = own.failures.iter().chain(&plain.failures);
        let withheld = failures.find_map(|failed| failed.failure.withheld.clone());
        let mut found = Unexplained { plain, withheld, ..Unexplained::default() };
        if found.withheld.is_some() || matches!(found.plain.clue(), Some((Clue::Stubbed(_), _))) {
            return Ok(found);
        }
        let lifting = (prober.passes(&reference, Certainty::FIRM).await?)
            .then(|| ("lift all the host's settings".into(), found.plain.tally()));
        found.tried = self.tried();
        let passing = found.tried.iter().find(|(_, tally)| prober.pass_test.met_by(*tally));
        found.unconfirmed = passing.cloned().or(lifting);
        found.impossible_arguments = self.impossible_arguments();
        let clues = [&found.plain, &own].map(Sample::clue);
        if let Some((_, failed)) =
            clues.into_iter().flatten().find(|(clue, _)| **clue == Clue::Server)
            && found.unconfirmed.is_none()
            && found.impossible_arguments.is_none()
            && !self.rehearsal_clears_server(failed).await
        {
            found.server_fault = Some(failed.clone());
        }
        let is_opinion = prober.lab.traits(&self.host().model).is_opinion;
        Ok(Unexplained {
            opinions: self.opinions(),
            is_opinion,
            untried: self.untried.clone(),
            ..found
        })
    }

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

    fn impossible_arguments(&self) -> Option<String> {
        let calls = self.prober.planned.case.expected().iter().filter(|call| !call.error);
        calls.into_iter().find_map(|call| {
            let mut args = call.args.clone();
            args.retain(|_, value| !strings(value).into_iter().any(is_template));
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
