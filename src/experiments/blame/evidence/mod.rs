//! Runs one cell's experiments, cheapest first, and fills in what the rules read.

mod neighbours;
mod partial;
mod program;
mod rejected;
mod unexplained;

use std::sync::Arc;

pub use program::observed;
pub use rejected::{Refusal, hiding};
pub use unexplained::Unexplained;

use super::Alternatives;
use super::search::{ConfirmedCause, Probed, Prober, Stuck};
use crate::experiments::cell::Decided;
use crate::host::approval::Action;
use crate::host::{Change, Dimension, Setting, Setup};
use crate::lab::{Lab, PlannedCell, Sample};
use crate::project::Case;
use crate::stats::{Certainty, Tally};
use crate::text::list;
use crate::trial::grade::{Clue, FailureKind};

/// What the experiments on one cell showed. One that was not needed leaves its field empty.
#[derive(Default)]
pub struct Evidence {
    pub case: Arc<Case>,
    pub model: String,
    pub pass_rate: f64,
    /// Every trial of the cell's own setup.
    pub own: Sample,
    /// Its trials started from data that earlier ones wrote.
    pub leaked: bool,
    /// A tool that the case needs, and no server lists.
    pub missing_tool: Option<String>,
    pub standing: Standing,
    pub causes: Vec<ConfirmedCause>,
    /// Each patch, with the tools that it touches.
    pub patches: Vec<(String, Vec<String>)>,
    /// For a cause whose cure uncovers a lesser failure, the trials with that cure.
    pub partly_cured: Option<Sample>,
    pub unexplained: Option<Unexplained>,
    pub refusal: Option<Refusal>,
    /// Why the experiments ended early.
    pub stuck: Option<Stuck>,
    /// The fewest changes that had been seen to pass by then.
    pub lead: Option<(Vec<Change>, Tally)>,
    pub notes: Vec<String>,
}

#[derive(Default, PartialEq)]
pub enum Standing {
    #[default]
    Fails,
    Passes,
    BlockedAsIntended,
}

/// The experiments on one cell.
pub struct Investigation<'a, L> {
    pub prober: Prober<'a, L>,
    pub cell: &'a Decided,
    pub alternatives: &'a Alternatives,
    /// The causes of other cells, which are tried first.
    pub known: &'a [Vec<Change>],
    /// An alternative that could not be tried, and might have changed the verdict.
    pub untried: Option<Stuck>,
}

impl<'a, L: Lab> Investigation<'a, L> {
    pub fn host(&self) -> &'a Setup {
        &self.prober.planned.setup
    }

    /// The reference, but for a gate that is meant to be there and is what the case is about.
    pub fn reference(&self) -> Setup {
        self.host().keeping(|setting| self.holds_in_place(setting))
    }

    fn holds_in_place(&self, setting: &Setting) -> bool {
        let sample = &self.cell.sample;
        let gated = sample.blocked > 0
            || sample.failures.iter().any(|failed| failed.failure.clue == Some(Clue::Misreport));
        // Without its allow rules, a default of deny would stop the calls before the gated one.
        let allows = || setting.rule().is_some_and(|rule| rule.action == Action::Allow);
        gated && setting.dimension == Dimension::Approval && (setting.intended || allows())
    }

    pub async fn gather(&mut self) -> Evidence {
        let PlannedCell { case, setup, pass_rate, .. } = self.prober.planned;
        let mut evidence = Evidence {
            case: case.clone(),
            model: setup.model.clone(),
            pass_rate: *pass_rate,
            missing_tool: self.missing_tool(),
            patches: self.alternatives.patches.clone(),
            ..Evidence::default()
        };
        if !self.has_leaked() && evidence.missing_tool.is_none() {
            evidence.stuck = self.experiment(&mut evidence).await.err();
        }
        if evidence.stuck.is_some() || self.untried.is_some() {
            evidence.lead = self.prober.log.nearest_passing(setup, self.prober.pass_test);
        }
        // The search's own trials may be the first to show a leak.
        Evidence { own: self.prober.arm(setup), leaked: self.has_leaked(), ..evidence }
    }

    async fn experiment(&mut self, evidence: &mut Evidence) -> Probed<()> {
        evidence.standing = self.standing().await?;
        if evidence.standing != Standing::Fails {
            return Ok(());
        }
        if let Some(causes) = self.search(&mut evidence.notes).await? {
            evidence.causes = causes;
        } else if self.prober.passes(self.host(), Certainty::FIRM).await? {
            // The further trials of the search have shown that there is nothing to find.
            evidence.standing = Standing::Passes;
            return Ok(());
        } else if let Some((cause, cured)) = self.partial_cure().await? {
            (evidence.causes, evidence.partly_cured) = (vec![cause], Some(cured));
        } else {
            evidence.unexplained = Some(self.unexplained().await?);
        }
        let typical = self.cell.sample.typical();
        if typical.is_some_and(|failed| failed.failure.kind == FailureKind::Rejected) {
            evidence.refusal = Some(self.narrow_refusal(evidence.causes.is_empty()).await?);
        }
        Ok(())
    }

    fn has_leaked(&self) -> bool {
        self.prober.lab.has_leaked(&self.prober.planned.case)
            && self.cell.sample.tally().failed() > 0
    }

    fn missing_tool(&self) -> Option<String> {
        let (sample, catalog) = (&self.cell.sample, self.prober.lab.catalog());
        let case = &self.prober.planned.case;
        let calls = case.expected().iter().map(|call| &call.tool[..]);
        let mut needs =
            calls.chain(case.state.iter().map(|check| std::slice::from_ref(&check.tool)));
        let missing = needs.find(|names| names.iter().all(|name| catalog.find(name).is_none()));
        // A server may add the tool during a trial.
        let added =
            sample.passed > 0 || sample.failures.iter().any(|failed| failed.failure.relisted);
        missing.filter(|_| !added).map(|names| list(names, "or"))
    }

    async fn standing(&self) -> Probed<Standing> {
        let sample = &self.cell.sample;
        Ok(match self.cell.passes {
            None => {
                let why = PlannedCell::shortfall(self.prober.lab, sample);
                return Err(Stuck { why, unfinished: true });
            }
            Some(true) if sample.blocked > sample.tally().failed() && sample.forbidden == 0 => {
                Standing::BlockedAsIntended
            }
            Some(false) if !self.prober.passes(self.host(), Certainty::FIRM).await? => {
                Standing::Fails
            }
            Some(_) => Standing::Passes,
        })
    }
}
