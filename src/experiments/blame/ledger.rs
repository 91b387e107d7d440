//! All that has been tried on one cell, and how each attempt ended. No I/O.

use super::hypothesis::{Aim, Finding, Hypothesis, Meaning, Method, Weight};
use super::search::{ConfirmedCause, SizeLimit, Stuck, Tipped};
use crate::experiments::repairs::Repair;
use crate::experiments::verdict::{Blame, OtherCase};
use crate::host::{Change, Setup};
use crate::stats::Tally;
use crate::store::TrialId;

#[derive(Default)]
pub struct Ledger {
    pub entries: Vec<Entry>,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
    pub refused: Vec<Repair>,
    /// Why the writer gave no patch.
    pub no_patch: Option<String>,
}

pub struct Entry {
    pub hypothesis: Hypothesis,
    pub outcome: Outcome,
    /// For a cure, its fresh trials. Otherwise every trial of the setup.
    pub tally: Tally,
    /// How the other cases fared with it, for an edit that cures.
    pub other_cases: Option<OtherCases>,
}

pub enum Outcome {
    NoHelp,
    /// It passed at first, but fresh trials did not bear that out.
    Chance,
    Cures(Cure),
    /// The failure goes away with no cure at all.
    Unsteady(Unsteady),
    /// The API refuses the list, and these tools are why.
    Refused(Refusal),
    NotFinished(Stuck),
}

#[derive(Default)]
pub struct Cure {
    /// Empty unless the method looks for causes.
    pub causes: Vec<ConfirmedCause>,
    /// The changes that were kept, where the method picks among them.
    pub changes: Vec<Change>,
    /// Why the causes could not be told apart.
    pub limit: Option<SizeLimit>,
}

pub enum Unsteady {
    /// It reaches the required rate after all.
    Passes,
    /// The cell's `first` trials, later ones with the question `varied`, and the cell `again`.
    Fragile {
        first: Tally,
        varied: Tally,
        again: Tally,
    },
    AnyChangeHelps(Tipped),
}

pub struct Refusal {
    /// Absent where no few tools explain it.
    pub tools: Option<Vec<String>>,
    /// No setting brings it about.
    pub on_reference: bool,
    /// A trial that passes with those tools hidden.
    pub without: Option<TrialId>,
}

#[derive(Default, Clone)]
pub struct OtherCases {
    /// Those that pass without the edit, or with it.
    pub run: Vec<OtherCase>,
    pub stuck: Option<Stuck>,
}

impl OtherCases {
    pub fn broken(&self) -> Vec<&str> {
        self.run
            .iter()
            .filter(|other| other.is_broken)
            .map(|other| other.case.as_str())
            .collect()
    }
}

impl Entry {
    pub fn cure(&self) -> Option<&Cure> {
        if let Outcome::Cures(cure) = &self.outcome {
            Some(cure)
        } else {
            None
        }
    }

    pub fn holds(&self) -> bool {
        self.cure().is_some()
    }

    pub fn stuck(&self) -> Option<&Stuck> {
        if let Outcome::NotFinished(stuck) = &self.outcome {
            Some(stuck)
        } else {
            None
        }
    }

    pub fn ends_the_search(&self) -> bool {
        match self.outcome {
            Outcome::Unsteady(_) => true,
            Outcome::NotFinished(_) => matches!(self.hypothesis.aim, Aim::Cause | Aim::Evidence),
            _ => false,
        }
    }

    /// It tried a change, and did not only repeat the cell or ask the server.
    pub fn is_an_attempt(&self) -> bool {
        !matches!(
            self.hypothesis.method,
            Method::Repeat(_) | Method::Rehearse | Method::NarrowRefusal
        )
    }

    pub fn breaks_another_case(&self) -> bool {
        self.other_cases
            .as_ref()
            .is_some_and(|others| !others.broken().is_empty())
    }

    /// It was measured as a fix, and the cell passes with it.
    pub fn is_fix(&self) -> bool {
        let is_measured = matches!(
            self.hypothesis.method,
            Method::Measure | Method::MeasureFewest
        );
        self.hypothesis.aim.is_fix() && is_measured && self.holds()
    }

    /// Every change that lifts one of its causes.
    pub fn members(&self) -> impl Iterator<Item = &Change> {
        self.cure()
            .into_iter()
            .flat_map(|cure| &cure.causes)
            .flat_map(|cause| &cause.members)
    }

    /// Its only cause is the choice of model.
    pub fn blames_the_model(&self) -> bool {
        self.holds()
            && self
                .members()
                .all(|change| matches!(change, Change::Model(_)))
    }
}

impl Ledger {
    pub fn has_tried(&self, hypothesis: &Hypothesis) -> bool {
        let alike = self
            .entries
            .iter()
            .map(|entry| &entry.hypothesis)
            .filter(|other| {
                other.method == hypothesis.method && other.aim.is_fix() == hypothesis.aim.is_fix()
            });
        let setup = hypothesis.setup();
        let has_the_same_start = |other: &Hypothesis| {
            other.method != Method::ExplainBase || other.base == hypothesis.base
        };
        alike
            .into_iter()
            .any(|other| other.setup() == setup && has_the_same_start(other))
    }

    pub fn passed_screening(&self, setup: &Setup) -> bool {
        let mut screened = self
            .entries
            .iter()
            .filter(|it| it.hypothesis.method == Method::Screen);
        screened.any(|entry| entry.holds() && entry.hypothesis.setup() == *setup)
    }

    fn cures(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries
            .iter()
            .filter(|entry| entry.hypothesis.aim.is_cause() && entry.holds())
    }

    /// The cure that stands. A rival that wins comes later than the cure that it beats.
    pub fn cure(&self) -> Option<&Entry> {
        self.cures().next_back()
    }

    /// The cure that stands, and a choice of model that it has beaten, which is still a cause.
    pub fn standing_cures(&self) -> impl Iterator<Item = &Entry> {
        let beaten = self.cures().rev().skip(1);
        self.cure()
            .into_iter()
            .chain(beaten.filter(|entry| entry.blames_the_model()))
    }

    pub fn causes(&self) -> impl Iterator<Item = &ConfirmedCause> {
        self.standing_cures()
            .filter_map(Entry::cure)
            .flat_map(|cure| &cure.causes)
    }

    pub fn members(&self) -> impl Iterator<Item = &Change> {
        self.causes().flat_map(|cause| &cause.members)
    }

    pub fn blames_a_setting(&self) -> bool {
        self.members().any(|change| change.setting().is_some())
    }

    pub fn finding(&self, weight: Weight) -> Option<&Blame> {
        self.findings
            .iter()
            .find(|finding| finding.weight == weight)
            .map(|finding| &finding.blame)
    }

    pub fn unsteady(&self) -> Option<&Unsteady> {
        let mut before_the_fixes = self.entries.iter().filter(|it| !it.hypothesis.aim.is_fix());
        before_the_fixes.find_map(|entry| match &entry.outcome {
            Outcome::Unsteady(unsteady) => Some(unsteady),
            _ => None,
        })
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        self.entries.iter().find_map(|entry| match &entry.outcome {
            Outcome::Refused(refusal) => Some(refusal),
            _ => None,
        })
    }

    /// Why the search for a cause ended early.
    pub fn stuck(&self) -> Option<&Stuck> {
        self.entries
            .iter()
            .filter(|entry| entry.ends_the_search())
            .find_map(Entry::stuck)
    }

    /// Why an alternative that might have changed the verdict could not be tried.
    pub fn untried(&self) -> Option<&Stuck> {
        let optional = self
            .entries
            .iter()
            .filter(|it| it.hypothesis.aim == Aim::OptionalCause);
        optional.into_iter().find_map(Entry::stuck)
    }

    /// Why a rival of the cure could not be tried.
    pub fn untried_rival(&self) -> Option<&Stuck> {
        let causes = self
            .entries
            .iter()
            .filter(|entry| entry.hypothesis.aim.is_cause());
        causes
            .skip_while(|entry| !entry.holds())
            .find_map(Entry::stuck)
    }

    /// No further experiment could change the verdict.
    pub fn is_settled(&self) -> bool {
        self.finding(Weight::Settles).is_some()
            || self.entries.iter().any(Entry::ends_the_search)
            || self.lacks_a_reply()
    }

    pub fn lacks_a_reply(&self) -> bool {
        self.cure()
            .is_some_and(|entry| matches!(entry.hypothesis.meaning, Meaning::Reply))
    }

    /// The model stops to ask, and a reply gets most trials through, though not enough to confirm it.
    pub fn reply_helps(&self) -> bool {
        let mut replies = self
            .entries
            .iter()
            .filter(|it| matches!(it.hypothesis.meaning, Meaning::Reply));
        replies.any(|entry| entry.tally.rate() > 0.5)
    }

    /// Whether the server or the host may have something to mend.
    pub fn calls_for_fixes(&self) -> bool {
        let finding = self
            .finding(Weight::Settles)
            .or(self.finding(Weight::Guess));
        let is_nobodys = finding.is_some_and(|blame| blame.reason.is_some() || blame.unfinished);
        let is_intended = self.cure().is_some() && self.members().all(Change::lifts_intended);
        let has_ended = self.entries.iter().any(Entry::ends_the_search);
        !(is_nobodys || is_intended || has_ended || self.lacks_a_reply())
    }

    pub fn fixes(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.is_fix())
    }

    pub fn has_a_fix_in_the_server(&self) -> bool {
        self.fixes()
            .any(|entry| entry.hypothesis.changes.iter().any(Change::is_definition))
    }
}
