//! Runs one cell's experiments, cheapest first, and fills in what the rules read.

mod crowding;
mod definitions;
mod neighbours;
mod partial;
mod program;
mod rejected;
mod side_effects;
mod since;
mod steadiness;
mod unexplained;

use std::cell::OnceCell;
use std::sync::Arc;

pub use program::observed;
pub use rejected::{Refusal, hiding};
pub use side_effects::SideEffects;
pub use since::{Earlier, Since};
pub use unexplained::Unexplained;

use super::search::{ConfirmedCause, Probed, Prober, Stuck};
use super::{Alternatives, rules};
use crate::experiments::cell::Decided;
use crate::experiments::repairs::{Repair, quotes_a_case};
use crate::host::approval::Action;
use crate::host::{Change, Dimension, Setting, Setup};
use crate::lab::{Lab, PlannedCell, Sample};
use crate::project::Case;
use crate::stats::Tally;
use crate::text::list;
use crate::trial::grade::{Clue, FailureKind};

/// What the experiments on one cell showed. One that was not needed leaves its field empty.
#[derive(Default)]
pub struct Evidence {
    pub case: Arc<Case>,
    pub model: String,
    pub pass_rate: f64,
    /// Every whole trial of the cell's own setup.
    pub own: Sample,
    /// The same for the reference, if it was run.
    pub plain: Sample,
    /// Its trials started from data that earlier ones wrote.
    pub leaked: bool,
    /// A tool that the case needs, and no server lists.
    pub missing_tool: Option<String>,
    /// The stored run that did list it.
    pub listed_in: Option<String>,
    pub standing: Standing,
    /// The server failed a trial, though it answered the very same calls well in another.
    pub server_lapse: bool,
    pub causes: Vec<ConfirmedCause>,
    pub source: Source,
    /// The trials with every cause lifted, if they still fall short.
    pub partly_cured: Option<Sample>,
    /// How the cure takes its words from the case.
    pub copied: Option<String>,
    pub side_effects: Vec<SideEffects>,
    pub since: Option<Since>,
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
    /// The cell's `first` trials, later ones with the question `varied`, and the cell `again`.
    Fragile {
        first: Tally,
        varied: Tally,
        again: Tally,
    },
}

/// Where the changes among the causes came from.
#[derive(Default, Clone)]
pub enum Source {
    #[default]
    Host,
    Stripping,
    Repair(Box<Repair>),
    /// One of the project's, with the tools that it touches and the number of its edits.
    Patch {
        name: String,
        tools: Vec<String>,
        edits: usize,
    },
    /// The name of a stored run.
    Since(String),
    Crowding {
        shown: usize,
        passes_with: usize,
    },
}

/// The experiments on one cell.
pub struct Investigation<'a, L> {
    pub prober: Prober<'a, L>,
    pub cell: &'a Decided,
    pub alternatives: &'a Alternatives,
    /// The causes of other cells, which are tried first.
    pub known: &'a [Vec<Change>],
    /// An alternative that could not be tried, and might have changed the verdict.
    pub untried: OnceCell<Stuck>,
}

impl<'a, L: Lab> Investigation<'a, L> {
    pub fn host(&self) -> &'a Setup {
        &self.prober.planned.setup
    }

    /// The reference, but for what it would be wrong to blame.
    pub fn reference(&self) -> Setup {
        self.host().keeping(|setting| self.holds_in_place(setting))
    }

    /// A gate that is meant to be there and is what the case is about, or a check of arguments
    /// that the case's own would fail.
    fn holds_in_place(&self, setting: &Setting) -> bool {
        let sample = &self.cell.sample;
        let gated = sample.blocked > 0
            || sample.failures.iter().any(|failed| failed.failure.clue == Some(Clue::Misreport));
        // Without its allow rules, a default of deny would stop the calls before the gated one.
        let allows = || setting.rule().is_some_and(|rule| rule.action == Action::Allow);
        gated && setting.dimension == Dimension::Approval && (setting.intended || allows())
            || setting.key == "validate_arguments" && self.impossible_arguments(sample).is_some()
    }

    pub async fn gather(&self) -> Evidence {
        let PlannedCell { case, setup, pass_rate, .. } = self.prober.planned;
        let missing = self.missing_tool();
        let listed = |earlier: &&Earlier| {
            missing.into_iter().flatten().any(|name| earlier.definitions.find(name).is_some())
        };
        let mut evidence = Evidence {
            case: case.clone(),
            model: setup.model.clone(),
            pass_rate: *pass_rate,
            missing_tool: missing.map(|names| list(names, "or")),
            listed_in: self.earlier().filter(listed).map(|earlier| earlier.run.clone()),
            ..Evidence::default()
        };
        if !self.has_leaked() && missing.is_none() {
            evidence.stuck = self.experiment(&mut evidence).await.err();
        }
        if evidence.stuck.is_some() || self.untried.get().is_some() {
            evidence.lead = self.prober.log.nearest_passing(setup, self.prober.pass_test);
        }
        if let Some(cure) = evidence.causes.first().map(|cause| cause.cures().remove(0)) {
            let (cured, added) =
                (setup.with(&cure), cure.iter().filter_map(|change| change.edit()?.after.clone()));
            evidence.partly_cured =
                Some(self.prober.arm(&cured)).filter(|_| !self.reaches_the_rate(&cured));
            if matches!(evidence.source, Source::Patch { .. }) {
                evidence.copied = quotes_a_case(
                    &added.collect(),
                    &serde_json::json!(self.definitions()),
                    [case.as_ref()],
                );
            }
        }
        let [own, plain] = [setup, &self.reference()].map(|setup| self.prober.arm(setup));
        // The search's own trials may be the first to show a leak.
        Evidence { own, plain, leaked: self.has_leaked(), ..evidence }
    }

    async fn experiment(&self, evidence: &mut Evidence) -> Probed<()> {
        evidence.standing = self.first_standing().await?;
        evidence.server_lapse = self.server_lapse();
        if evidence.standing != Standing::Fails || evidence.server_lapse {
            return Ok(());
        }
        if let Some(earlier) = self.earlier() {
            self.search_since(earlier, evidence).await?;
        }
        if evidence.causes.is_empty() && evidence.since.is_none() {
            self.search_neighbours(evidence).await?;
        }
        if evidence.causes.is_empty() {
            self.look_further(evidence).await?;
        }
        if self
            .cell
            .sample
            .typical()
            .is_some_and(|failed| failed.failure.kind == FailureKind::Rejected)
        {
            evidence.refusal = Some(self.narrow_refusal(evidence.causes.is_empty()).await?);
        }
        Ok(())
    }

    /// For a cell that no setting, model or patch mends.
    async fn look_further(&self, evidence: &mut Evidence) -> Probed<()> {
        (evidence.standing, evidence.server_lapse) =
            (self.later_standing().await?, self.server_lapse());
        if evidence.standing != Standing::Fails || evidence.server_lapse {
            return Ok(());
        }
        if evidence.since.is_none() {
            evidence.own = self.prober.arm(self.host());
            evidence.unexplained = Some(self.unexplained().await?);
        }
        if rules::leaves_open(evidence) {
            if self.may_edit() {
                match self.twin().await? {
                    Some(twin) => self.search_twin(&twin, evidence).await?,
                    None => self.search_definitions(&self.bases(), evidence).await?,
                }
            }
            if evidence.causes.is_empty() {
                self.search_other_tools(evidence).await?;
            }
            if evidence.causes.is_empty() {
                self.search_other_hosts(evidence).await?;
            }
        }
        if evidence.causes.is_empty() {
            (evidence.standing, evidence.server_lapse) =
                (self.last_standing().await?, self.server_lapse());
        }
        Ok(())
    }

    /// Where to try definitions. A host that fails in its own way may hide what an edit has gained.
    fn bases(&self) -> Vec<Setup> {
        let (host, reference) = (self.host().clone(), self.reference());
        let [own, plain] = [&host, &reference].map(|setup| self.prober.arm(setup));
        let alike =
            own.typical().zip(plain.typical()).is_none_or(|(a, b)| a.failure.is_like(&b.failure));
        if alike && self.also_in_the_way().is_none() { vec![host] } else { vec![reference, host] }
    }

    pub fn reaches_the_rate(&self, setup: &Setup) -> bool {
        self.prober.pass_test.met_by(self.prober.tally(setup))
    }

    fn earlier(&self) -> Option<&'a Earlier> {
        let PlannedCell { case, host, setup, .. } = self.prober.planned;
        self.alternatives.since.get(&(case.id.clone(), host.name.clone(), setup.model.clone()))
    }

    fn has_leaked(&self) -> bool {
        self.prober.lab.has_leaked(&self.prober.planned.case)
            && self.cell.sample.tally().failed() > 0
    }

    fn missing_tool(&self) -> Option<&'a [String]> {
        let (sample, catalog) = (&self.cell.sample, self.prober.lab.catalog());
        let case = &self.prober.planned.case;
        let calls = case.expected().iter().map(|call| &call.tool[..]);
        let mut needs =
            calls.chain(case.state.iter().map(|check| std::slice::from_ref(&check.tool)));
        let missing = needs.find(|names| names.iter().all(|name| catalog.find(name).is_none()));
        // A server may add the tool during a trial.
        let added =
            sample.passed > 0 || sample.failures.iter().any(|failed| failed.failure.relisted);
        missing.filter(|_| !added)
    }
}
