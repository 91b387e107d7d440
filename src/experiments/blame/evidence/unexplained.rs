//! What can be learnt of a cell that no change was confirmed to mend.

use super::Investigation;
use crate::checked::template::is_template;
use crate::experiments::blame::search::{Probed, Stuck};
use crate::experiments::repairs::known_values;
use crate::host::{Change, Setup};
use crate::json::strings;
use crate::lab::{Failed, Lab, Sample};
use crate::project::REHEARSAL;
use crate::stats::{Certainty, Tally};
use crate::text::list;
use crate::trial::grade::{Clue, FailureKind, Skip};

/// One could miss a server that errs only sometimes.
const REHEARSALS: u32 = 3;

#[derive(Default)]
pub struct Unexplained {
    /// The trials of the reference.
    pub plain: Sample,
    /// A tool that hostsim kept from the server.
    pub withheld: Option<String>,
    /// Each alternative that was run, with its better showing: on the host or on the reference.
    pub tried: Vec<(String, Tally)>,
    /// The same for the repairs, and for the barest definitions.
    pub edited: Vec<(String, Tally)>,
    /// One that passed, though no fresh trials could confirm it.
    pub unconfirmed: Option<(String, Tally)>,
    /// How the expected arguments break the schema.
    pub impossible_arguments: Option<String>,
    /// How an expected code differs from all that the server has.
    pub unknown_value: Option<String>,
    /// A repair shows the code that the model needs, so its lack cannot be why that fails too.
    pub value_was_shown: bool,
    /// A trial in which the server answered the expected calls wrongly.
    pub server_fault: Option<Failed>,
    /// How each model that was tried fails on the reference, this cell's own first.
    pub opinions: Vec<(String, Sample)>,
    pub is_opinion: bool,
    pub untried: Option<Stuck>,
}

impl<L: Lab> Investigation<'_, L> {
    pub(super) async fn unexplained(&self) -> Probed<Unexplained> {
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
        found.impossible_arguments = self.impossible_arguments(&found.plain);
        self.look_up_unseen_value(&mut found).await;
        let clues = [&found.plain, &own].map(Sample::clue);
        if let Some((_, failed)) =
            clues.into_iter().flatten().find(|(clue, _)| **clue == Clue::Server)
            && found.unconfirmed.is_none()
            && found.impossible_arguments.is_none()
            && !self.rehearsal_clears_server(failed).await
        {
            found.server_fault = Some(failed.clone());
        }
        let is_opinion = !prober.lab.traits(&self.host().model).is_rehearsal;
        Ok(Unexplained {
            opinions: self.opinions(),
            is_opinion,
            untried: self.untried.get().cloned(),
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

    /// Before a definition is suspected of hiding a code, the server is asked whether it has one.
    async fn look_up_unseen_value(&self, found: &mut Unexplained) {
        let (lab, case) = (self.prober.lab, &self.prober.planned.case);
        let Some((Clue::Unseen(value), failed)) = found.plain.clue().filter(|_| self.may_edit())
        else {
            return;
        };
        let Some(tool) = failed.failure.tool.as_ref().and_then(|name| lab.catalog().find(name))
        else {
            return;
        };
        let mut arguments = case.calls_to(tool).flat_map(|call| &call.args);
        let Some((parameter, _)) = arguments.find(|(_, expected)| *expected == value) else {
            return;
        };
        let known = known_values(tool, parameter, self.alternatives.harvest.records(lab).await);
        found.value_was_shown = known.contains(&value.as_str());
        found.unknown_value = (known.len() > 1 && !found.value_was_shown).then(|| {
            format!(
                "the case expects {parameter} \"{value}\", but the server's data has only {}",
                list(&known, "and")
            )
        });
    }

    pub(super) fn impossible_arguments(&self, sample: &Sample) -> Option<String> {
        // What a template yields is known only in a trial.
        if let Some((Clue::Impossible(why), _)) = sample.clue() {
            return Some(why.clone());
        }
        let calls = self.prober.planned.case.expected().iter().filter(|call| !call.error);
        calls.into_iter().find_map(|call| {
            let mut args = call.args.clone();
            args.retain(|_, value| !strings(value).into_iter().any(is_template));
            call.forbidden_by(&self.definitions(), &args.into())
        })
    }

    /// A model may add arguments that the case does not list. If the listed ones alone get
    /// the right answer from the server, the server is not at fault.
    async fn rehearsal_clears_server(&self, failed: &Failed) -> bool {
        if self.prober.lab.traits(&self.host().model).is_rehearsal {
            return false;
        }
        let setup = Setup { model: REHEARSAL.into(), ..self.reference() };
        let Ok(rehearsed) = self.prober.fresh(&setup, REHEARSALS).await else {
            // With no rehearsal the server gets the doubt, unless it turned the rehearsal down too.
            return !matches!(self.prober.arm(&setup).skipped, Some(Skip::MadeUp(_)));
        };
        // The rehearsal passes over a fact that the server never returned, so a pass is not enough.
        let has_facts =
            failed.failure.kind != FailureKind::Answer || rehearsed.with_all_facts == REHEARSALS;
        rehearsed.passed == REHEARSALS
            && has_facts
            && !self.prober.lab.made_the_same_calls(failed, &rehearsed.passes)
    }
}
