//! What a source proposes: changes that might cure a cell, or something that it has found out.

use crate::experiments::repairs::Repair;
use crate::experiments::verdict::Blame;
use crate::host::{Change, Setup};
use crate::mcp::Catalog;
use crate::text::some_of;

pub enum Lead {
    Try(Box<Hypothesis>),
    Found(Box<Finding>),
    Note(String),
    /// Why the writer gave no patch.
    NoPatch(String),
    /// A patch that is not even tried, such as one that gives the answer away.
    Refused(Box<Repair>),
}

#[derive(Clone)]
pub struct Hypothesis {
    /// What it does, as a command.
    pub words: String,
    /// The changes are made to this: the cell's own setup, or the reference.
    pub base: Setup,
    pub changes: Vec<Change>,
    pub meaning: Meaning,
    pub method: Method,
    pub aim: Aim,
}

/// What it would show, if it cured.
#[derive(Clone, Default)]
pub enum Meaning {
    /// The changes speak for themselves: settings, a model, or parts that were removed.
    #[default]
    Plain,
    /// The server lacks what this supplies.
    Repair(Box<Repair>),
    /// One of the project's patches is needed, or some of its `parts`.
    Patch {
        name: String,
        tools: Vec<String>,
        parts: usize,
    },
    /// Something has changed since this stored run.
    Since(String),
    /// The model is shown too many tools.
    Crowding,
    /// No tap can undo these settings of a program, so they were added to the reference.
    Imitation,
    /// The case lacks a `reply`.
    Reply,
    /// How much the model must be told.
    Hint(Told),
}

/// What a hint tells the model, the least telling first.
#[derive(Clone, Copy, PartialEq)]
pub enum Told {
    WhichTool,
    /// For a value that it would have to work out.
    WhichParameter,
    WhereTheValueStands,
    TheWholeCall,
}

/// How `test` tries it.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// A few trials, which only guide what is tried next.
    Screen,
    /// Screen it, bisect for the changes that matter, and confirm those on fresh pairs.
    Explain,
    /// The same, where the setup that fails is `base`, and not the cell's own.
    ExplainBase,
    /// Measure on fresh trials whether it reaches the case's pass rate.
    Measure,
    /// The same, for the fewest of the changes that will do.
    MeasureFewest,
    /// Find how many of the tools that it hides can stay.
    CountTools,
    /// Find the tools for which the model's API refuses the whole list.
    NarrowRefusal,
    /// Run the cell again, to see whether it fails steadily.
    Repeat(Checkpoint),
    /// Send the expected calls as the rehearsal makes them.
    Rehearse,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Checkpoint {
    First,
    Later,
    Last,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    /// A cure is the cause. If it cannot be tried, the search ends.
    Cause,
    /// The same, but the search goes on without it.
    OptionalCause,
    /// It only informs later sources.
    Evidence,
    /// A cure is a fix, and the source's later ones are not needed.
    FirstFix,
    /// A cure is one fix among the source's others.
    EveryFix,
}

/// A verdict that needs no cure, since the traces or a few reads show it.
pub struct Finding {
    pub weight: Weight,
    pub blame: Blame,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Weight {
    /// It ends the search, and beats any cure.
    Settles,
    /// It stands only since nothing cures the cell.
    Guess,
}

impl Hypothesis {
    /// That some of `changes` are the cause.
    pub fn new(base: &Setup, changes: Vec<Change>) -> Self {
        let words = some_of(&changes.iter().map(Change::text).collect::<Vec<_>>(), 12);
        let meaning = Meaning::Plain;
        Self {
            words,
            base: base.clone(),
            changes,
            meaning,
            method: Method::Explain,
            aim: Aim::Cause,
        }
    }

    /// That the cause is among the differences between `own` and `other`.
    pub fn towards(own: &Setup, other: Setup) -> Self {
        let words = Self::new(own, own.changes_to(&other)).words;
        Self {
            words,
            ..Self::new(&other, Vec::new())
        }
    }

    /// That the server lacks what `repair` supplies.
    pub fn of_repair(base: &Setup, repair: Repair, definitions: &Catalog) -> Self {
        let words = repair.purpose.clone();
        let changes = repair.changes(definitions);
        Self {
            words,
            meaning: Meaning::Repair(repair.into()),
            ..Self::new(base, changes)
        }
    }

    pub fn called(self, words: impl Into<String>) -> Self {
        Self {
            words: words.into(),
            ..self
        }
    }

    pub fn meaning(self, meaning: Meaning) -> Self {
        Self { meaning, ..self }
    }

    pub fn tested_by(self, method: Method, aim: Aim) -> Self {
        Self {
            method,
            aim,
            ..self
        }
    }

    /// The search goes on if it cannot be tried.
    pub fn optional(self) -> Self {
        Self {
            aim: Aim::OptionalCause,
            ..self
        }
    }

    pub fn into_fix(self, aim: Aim) -> Self {
        self.tested_by(Method::Measure, aim)
    }

    /// The stored run whose state it restores.
    pub fn since(&self) -> Option<&str> {
        if let Meaning::Since(run) = &self.meaning {
            Some(run)
        } else {
            None
        }
    }

    /// The setup that it expects to pass.
    pub fn setup(&self) -> Setup {
        self.base.with(&self.changes)
    }

    pub fn repair(&self) -> Option<&Repair> {
        if let Meaning::Repair(repair) = &self.meaning {
            Some(repair)
        } else {
            None
        }
    }
}

impl Aim {
    pub fn is_cause(self) -> bool {
        matches!(self, Self::Cause | Self::OptionalCause)
    }

    pub fn is_fix(self) -> bool {
        matches!(self, Self::FirstFix | Self::EveryFix)
    }
}

impl From<Hypothesis> for Lead {
    fn from(hypothesis: Hypothesis) -> Self {
        Self::Try(Box::new(hypothesis))
    }
}

pub fn try_each(hypotheses: impl IntoIterator<Item = Hypothesis>) -> Vec<Lead> {
    hypotheses.into_iter().map(Lead::from).collect()
}

/// No lead, unless there is a verdict.
pub fn settle(blame: Option<Blame>) -> Vec<Lead> {
    found(Weight::Settles, blame)
}

pub fn guess(blame: Option<Blame>) -> Vec<Lead> {
    found(Weight::Guess, blame)
}

fn found(weight: Weight, blame: Option<Blame>) -> Vec<Lead> {
    blame
        .into_iter()
        .map(|blame| Lead::Found(Box::new(Finding { weight, blame })))
        .collect()
}
