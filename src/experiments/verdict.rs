//! Who is to blame for a cell, and where the fix belongs.

use serde::{Deserialize, Serialize};

use crate::host::{Change, Dimension, Excerpts, Setting};
use crate::mcp::excerpt::Excerpt;
pub use crate::mcp::rewrite::Within;
use crate::project::Patch;
use crate::source::SourceLine;
use crate::stats::{Effect, Tally};
use crate::store::TrialId;

/// Who is to blame.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// What the server says about its tools.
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
    /// Independent causes, a definition before a host.
    pub causes: Vec<Cause>,
    pub(crate) fixes: Vec<Fix>,
    /// The reasoning where no cause speaks for itself, and what would settle an open question.
    pub notes: Vec<String>,
    /// A model or a server was out of reach, or the budget ran out.
    pub(crate) unfinished: bool,
}

/// One setting, or several that fail only together.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cause {
    /// [`Verdict::ToolDefinition`] or [`Verdict::Host`].
    pub party: Verdict,
    /// Empty for a definition.
    pub settings: Vec<Named>,
    /// The tools whose definitions are at fault.
    pub tools: Vec<String>,
    /// The parts of those definitions that are at fault, where they were found.
    #[serde(default)]
    pub(crate) parts: Vec<Part>,
    /// False for a group that was confirmed only as a whole. Its members are ranked by their effect.
    #[serde(default = "yes")]
    pub(crate) minimal: bool,
    /// The cause in words.
    pub text: String,
    /// Fresh trials with the cause, and without it. Every other cause is lifted in both.
    pub(crate) with: Option<Tally>,
    pub(crate) without: Option<Tally>,
    #[serde(rename = "_stored", default)]
    pub(crate) proof: Proof,
}

impl Cause {
    /// One that no pairs of trials have tested.
    pub(crate) fn in_definition(tools: Vec<String>, text: String, proof: Proof) -> Self {
        let (party, settings) = (Verdict::ToolDefinition, Vec::new());
        Self {
            party,
            settings,
            tools,
            parts: Vec::new(),
            minimal: true,
            text,
            with: None,
            without: None,
            proof,
        }
    }
}

/// A host's setting.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Named {
    /// Its family.
    pub dimension: Dimension,
    /// The tool, the paragraph's text, the model, the rule's `tool`, the keyword or the key.
    pub item: String,
    /// The host fails for the lack of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub missing: bool,
    /// For a real program: what it was given, and what it passed on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) seen: Option<Excerpts>,
    /// What lifting it gains, where that was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) effect: Option<Effect>,
}

impl Named {
    pub(crate) fn new(dimension: Dimension, item: &str) -> Self {
        Self { dimension, item: item.into(), missing: false, seen: None, effect: None }
    }

    pub(crate) fn of(setting: &Setting) -> Self {
        Self { seen: setting.seen.clone(), ..Self::new(setting.dimension, &setting.item) }
    }
}

/// A sentence, a keyword or a parameter of a definition.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Part {
    /// `None` for the server's instructions.
    pub tool: Option<String>,
    /// Into the tool as it is published.
    pub pointer: String,
    pub text: String,
    pub fault: PartFault,
    #[serde(rename = "in", default)]
    pub within: Within,
    /// Where the server's code has this text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceLine>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PartFault {
    Misleads,
    /// The part's text is what had to be added.
    Missing,
    /// It differs from the run of `--since`.
    Changed,
}

fn yes() -> bool {
    true
}

/// The two trials that show a cause at work.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Proof {
    pub failing: Option<TrialId>,
    pub passing: Option<TrialId>,
}

/// A change that was seen to make this very cell pass.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Fix {
    #[serde(rename = "where")]
    pub place: FixIn,
    pub change: String,
    #[serde(flatten)]
    pub tally: Tally,
    pub tokens_a_trial: f64,
    pub cost_a_trial: Option<f64>,
    /// For a limit, the least value that the passing trials needed.
    pub needs: Option<u64>,
    /// For a change to definitions, the text of a patch file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    /// What that patch changes, sentence by sentence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<Excerpt>,
    /// What a person must check before taking it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<String>,
    /// For an edit, how many other cases use what it changes. None of them got worse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_cases: Option<usize>,
    /// The patch, if it is not yet in patches/.
    #[serde(skip)]
    pub unsaved: Option<Patch>,
    #[serde(rename = "_stored", default)]
    pub changes: Vec<Change>,
}

impl Blame {
    /// A patch in patches/ was seen to make the cell pass.
    pub(crate) fn has_patch(&self) -> bool {
        self.fixes.iter().flat_map(|fix| &fix.changes).any(Change::is_patch)
    }

    /// The definition is at fault, may be, or can help, and patches/ has nothing that mends it.
    pub(crate) fn awaits_a_patch(&self) -> bool {
        let open = matches!(self.verdict, Verdict::ToolDefinition | Verdict::Inconclusive);
        (open || self.fixes.iter().any(|fix| fix.place == FixIn::Server))
            && !self.unfinished
            && !self.has_patch()
    }

    pub(crate) fn new(
        verdict: Verdict,
        confidence: Option<Confidence>,
        causes: Vec<Cause>,
    ) -> Self {
        let (fixes, notes) = (Vec::new(), Vec::new());
        Self {
            verdict,
            confidence,
            reason: None,
            fix_in: FixIn::Nowhere,
            causes,
            fixes,
            notes,
            unfinished: false,
        }
    }

    pub(crate) fn neither(reason: Reason, confidence: Confidence, why: String) -> Self {
        Self { reason: Some(reason), ..Self::new(Verdict::Neither, Some(confidence), Vec::new()) }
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
        let alone = |fix: &&Fix| fix.changes.iter().all(Change::is_definition);
        let patch_works = self.fixes.iter().any(|fix| alone(&fix));
        let host_works = self.fixes.iter().any(|fix| fix.place == FixIn::Host);
        let server_should = patch_works || self.verdict == Verdict::ToolDefinition;
        self.fix_in = match self.reason {
            Some(Reason::Server) => FixIn::Server,
            Some(Reason::Case) => FixIn::Case,
            Some(_) => FixIn::Nowhere,
            None if patch_works && host_works && owned => FixIn::Either,
            None if server_should => FixIn::Server,
            None if host_works || self.verdict == Verdict::Host => FixIn::Host,
            None => FixIn::Nowhere,
        };
        self
    }
}
