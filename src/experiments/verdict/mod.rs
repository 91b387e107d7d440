//! Who is to blame for a cell, and where the fix belongs.

mod cause;
mod fix;

use serde::{Deserialize, Serialize};

pub use cause::{Cause, Cut, Named, Part, PartFault, Proof, Reproduction, Unit};
pub use fix::{Draft, Fix, OtherCase, PatchOutcome, Tried, TriedOutcome};

use crate::host::Change;
pub use crate::mcp::rewrite::Within;
use crate::stats::Tally;

/// Who is to blame.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// What the server shows the model or takes from it: definitions, arguments, results and errors.
    ToolDefinition,
    /// One of the host's settings, or its choice of model.
    Host,
    /// Neither of them.
    Neither,
    /// The evidence does not say.
    Inconclusive,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Confidence {
    Confirmed,
    Suspected,
}

/// Why neither the definition nor the host is to blame.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// The server answers the expected calls wrongly.
    Server,
    /// The case asks for something that is wrong or out of reach.
    Case,
    /// Models fail in different ways, and no change helps.
    NoDimension,
    /// The host is meant to stop this.
    Intended,
    /// The cell passes, with an occasional failure.
    Noise,
    /// The failure comes and goes with time, or with harmless changes to the question.
    Fragile,
}

/// Where a fix belongs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FixIn {
    /// In the server or its definitions.
    Server,
    /// In the host.
    Host,
    /// A change in either was seen to work.
    Either,
    /// In the case.
    Case,
    /// There is nothing to fix, or nothing is known to work.
    #[default]
    Nowhere,
}

/// The verdict on one cell.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Blame {
    /// Who is to blame.
    pub verdict: Verdict,
    pub(crate) confidence: Option<Confidence>,
    /// Set when the verdict is [`Verdict::Neither`].
    pub reason: Option<Reason>,
    /// Where the fix belongs.
    pub fix_in: FixIn,
    /// Independent causes: the confirmed ones first, and a definition before a host.
    pub causes: Vec<Cause>,
    pub(crate) fixes: Vec<Fix>,
    /// The reasoning where no cause speaks for itself, and what would settle an open question.
    pub notes: Vec<String>,
    /// A model or a server was out of reach, or the budget ran out.
    pub(crate) unfinished: bool,
    /// Every change that was tried, and how it did.
    #[serde(default)]
    pub(crate) tried: Vec<Tried>,
    /// For a verdict with no cause to hold it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reproduce: Option<Reproduction>,
    #[serde(skip)]
    pub(crate) drafts: Vec<Draft>,
    /// Why the writer gave no patch. It is among the notes too.
    #[serde(skip)]
    pub(crate) about_the_writer: Option<String>,
}

impl Blame {
    /// A patch in patches/ was seen to make the cell pass.
    pub(crate) fn has_patch(&self) -> bool {
        self.fixes
            .iter()
            .flat_map(|fix| &fix.changes)
            .any(Change::is_patch)
    }

    /// The search made up a patch that works, and patches/ has none that does.
    pub(crate) fn has_a_patch_to_save(&self) -> bool {
        self.drafts
            .iter()
            .any(|draft| draft.outcome == PatchOutcome::Helps)
            && !self.has_patch()
    }

    /// A cause with no confidence of its own gets the verdict's.
    pub(crate) fn new(
        verdict: Verdict,
        confidence: Option<Confidence>,
        mut causes: Vec<Cause>,
    ) -> Self {
        for cause in &mut causes {
            cause.confidence = cause.confidence.or(confidence);
        }
        Self {
            verdict,
            confidence,
            reason: None,
            fix_in: FixIn::Nowhere,
            causes,
            fixes: Vec::new(),
            notes: Vec::new(),
            unfinished: false,
            tried: Vec::new(),
            reproduce: None,
            drafts: Vec::new(),
            about_the_writer: None,
        }
    }

    /// `line` says what to change in the case. With that, its trials would pass as in `tally`.
    pub(crate) fn of_the_case(
        confidence: Confidence,
        why: String,
        line: String,
        tally: Tally,
    ) -> Self {
        let fix = Fix {
            place: FixIn::Case,
            change: line,
            tally,
            ..Fix::default()
        };
        Self {
            fixes: vec![fix],
            ..Self::neither(Reason::Case, confidence, why)
        }
    }

    pub(crate) fn neither(reason: Reason, confidence: Confidence, why: String) -> Self {
        Self {
            reason: Some(reason),
            ..Self::new(Verdict::Neither, Some(confidence), Vec::new())
        }
        .noting(why)
    }

    pub(crate) fn inconclusive(why: String) -> Self {
        Self::new(Verdict::Inconclusive, None, Vec::new()).noting(why)
    }

    pub(crate) fn noting(mut self, note: impl Into<Option<String>>) -> Self {
        self.notes.extend(note.into());
        self
    }

    /// Sets `fix_in` from the verdict and the fixes.
    pub(crate) fn placed(mut self, owned: bool) -> Self {
        let patch_works = self
            .fixes
            .iter()
            .any(|fix| fix.changes.iter().all(Change::is_definition));
        let host_works = self.fixes.iter().any(|fix| fix.place == FixIn::Host);
        // A result that is too long is the server's to shorten, if the host is someone else's.
        let must_be_shorter = !owned && self.causes.iter().any(|cause| cause.cut.is_some());
        let server_should =
            patch_works || must_be_shorter || self.verdict == Verdict::ToolDefinition;
        self.fix_in = match self.reason {
            Some(Reason::Server) => FixIn::Server,
            Some(Reason::Case) => FixIn::Case,

            None if patch_works && host_works && owned => FixIn::Either,
            None if server_should => FixIn::Server,
            None if host_works || self.verdict == Verdict::Host => FixIn::Host,
            _ => FixIn::Nowhere,
        };
        self
    }
}
