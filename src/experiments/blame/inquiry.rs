//! One cell's way down the table of verdicts.

use std::cell::RefCell;

use super::Alternatives;
use super::probe::{Probed, Prober, Stuck};
use crate::experiments::cell::Decided;
use crate::experiments::verdict::{Blame, Confidence, FixIn, Reason, Verdict};
use crate::host::approval::Action;
use crate::host::{Change, Dimension, Setting, Setup};
use crate::lab::Lab;
use crate::stats::Certainty;
use crate::text::{count, list, unique};
use crate::trial::grade::{Clue, FailureKind};

pub struct Inquiry<'a, L> {
    pub prober: Prober<'a, L>,
    pub cell: &'a Decided,
    pub alternatives: &'a Alternatives,
    pub known: &'a [Vec<Change>],
    /// An alternative that could not be tried, and might have changed the verdict.
    pub untried: RefCell<Option<Stuck>>,
    pub notes: RefCell<Vec<String>>,
}

pub struct Conclusion {
    pub blame: Blame,
    /// For other cells to try first.
    pub causes: Vec<Vec<Change>>,
    /// The cell, if further trials overturned its first batch.
    pub revised: Option<Decided>,
}

impl<'a, L: Lab> Inquiry<'a, L> {
    pub fn new(
        prober: Prober<'a, L>,
        cell: &'a Decided,
        alternatives: &'a Alternatives,
        known: &'a [Vec<Change>],
    ) -> Self {
        Self {
            prober,
            cell,
            alternatives,
            known,
            untried: RefCell::default(),
            notes: RefCell::default(),
        }
    }

    pub fn host(&self) -> &'a Setup {
        &self.prober.planned.setup
    }

    /// The reference, but for a gate that is meant to be there and is what the case is about.
    pub fn reference(&self) -> Setup {
        self.host().keeping(|setting| self.holds_in_place(setting))
    }

    pub fn holds_in_place(&self, setting: &Setting) -> bool {
        let sample = &self.cell.sample;
        let gated = sample.blocked > 0
            || sample.failures.iter().any(|failed| failed.failure.clue == Some(Clue::Misreport));
        // Without its allow rules, a default of deny would stop the calls before the gated one.
        let allows = || setting.rule().is_some_and(|rule| rule.action == Action::Allow);
        gated && setting.dimension == Dimension::Approval && (setting.intended || allows())
    }

    pub async fn conclude(self) -> Conclusion {
        let mut causes = Vec::new();
        let judged = match self.spoilt() {
            Some(blame) => Ok(blame),
            None => self.judge(&mut causes).await,
        };
        // The search's own trials may be the first to show it.
        let mut blame = self.spoilt().map_or(judged, Ok).unwrap_or_else(|stuck| Blame {
            unfinished: stuck.unfinished,
            ..Blame::inconclusive(format!("the search could not finish: {}", stuck.why))
                .noting(self.so_far())
        });
        blame.notes.append(&mut self.notes.take());
        let mut blame = blame.placed(self.prober.planned.host.owned());
        if blame.fix_in == FixIn::Server && blame.verdict != Verdict::Host {
            blame = blame.noting(self.also_in_the_way());
        }
        let overturned = blame.reason == Some(Reason::Noise) && self.cell.passes == Some(false);
        let revised = overturned
            .then(|| Decided { sample: self.prober.arm(self.host()), passes: Some(true) });
        Conclusion { blame, causes, revised }
    }

    /// Trials that change each other's data are evidence against nobody.
    fn spoilt(&self) -> Option<Blame> {
        let why = "its trials start from data that earlier ones wrote. Giving the server a `reset` command would settle it";
        let leaked = self.prober.lab.has_leaked(&self.prober.planned.case);
        (leaked && self.cell.sample.tally().failed() > 0).then(|| Blame::inconclusive(why.into()))
    }

    async fn judge(&self, causes: &mut Vec<Vec<Change>>) -> Probed<Blame> {
        if let Some(blame) = self.without_searching().await? {
            return Ok(blame);
        }
        let mut blame = match self.search().await? {
            Some(findings) => {
                causes.extend(findings.iter().map(|finding| finding.members.clone()));
                self.convict(findings)
            }
            // The further trials of the search may have shown that there is nothing to find.
            None if self.prober.passes(self.host(), Certainty::FIRM).await? => {
                return Ok(self.noise());
            }
            None => match self.partial_cure().await? {
                Some(blame) => blame,
                None => self.unexplained().await?,
            },
        };
        if self
            .cell
            .sample
            .typical()
            .is_some_and(|failed| failed.failure.kind == FailureKind::Rejected)
        {
            blame = self.narrow_rejection(blame).await?;
        }
        if blame.reason.is_none() {
            self.add_fixes(&mut blame).await;
        }
        Ok(blame)
    }

    /// The verdicts that need no other setup.
    async fn without_searching(&self) -> Probed<Option<Blame>> {
        let (sample, catalog) = (&self.cell.sample, self.prober.lab.catalog());
        let case = &self.prober.planned.case;
        let calls = case.expected().iter().map(|call| &call.tool[..]);
        let mut needs =
            calls.chain(case.state.iter().map(|check| std::slice::from_ref(&check.tool)));
        let missing = needs.find(|names| names.iter().all(|name| catalog.find(name).is_none()));
        // A server may add the tool during a trial.
        let added =
            sample.passed > 0 || sample.failures.iter().any(|failed| failed.failure.relisted);
        if let Some(names) = missing.filter(|_| !added) {
            let why = format!("the case expects {}, which no server lists", list(names, "or"));
            return Ok(Some(Blame::neither(Reason::Case, Confidence::Confirmed, why)));
        }
        Ok(match self.cell.passes {
            None => {
                return Err(Stuck {
                    why: crate::lab::PlannedCell::shortfall(self.prober.lab, sample),
                    unfinished: true,
                });
            }
            Some(true) if sample.blocked > sample.tally().failed() && sample.forbidden == 0 => {
                let why = "the host marks this rule as intended".to_owned();
                Some(Blame::neither(Reason::Intended, Confidence::Confirmed, why))
            }
            Some(true) => Some(self.noise()),
            Some(false) => {
                self.prober.passes(self.host(), Certainty::FIRM).await?.then(|| self.noise())
            }
        })
    }

    /// The leads of a search that was cut short.
    fn so_far(&self) -> Option<String> {
        let (changes, tally) =
            self.prober.evidence.nearest_passing(self.host(), self.prober.pass_test)?;
        let changes =
            crate::text::some_of(&changes.iter().map(Change::text).collect::<Vec<_>>(), 3);
        Some(format!("not yet confirmed: it passes {tally} if you {changes}"))
    }

    fn noise(&self) -> Blame {
        let arm = self.prober.arm(self.host());
        if arm.forbidden > 0 {
            return Blame::inconclusive(format!(
                "{} of {} called a forbidden tool, which is never mere noise, but is too rare to trace at this \
                 pass_rate. Set pass_rate = 1 on the case to search for the cause",
                arm.forbidden,
                count(arm.trials(), "trial")
            ));
        }
        let why = format!(
            "the cell passes at the required {}%",
            (self.prober.planned.pass_rate * 100.0).round()
        );
        Blame::neither(Reason::Noise, Confidence::Confirmed, why)
    }

    /// What would still stop the case once the server is mended.
    fn also_in_the_way(&self) -> Option<String> {
        let (behaviour, catalog) = (self.host().behaviour(), self.prober.lab.catalog());
        let view = behaviour.view(catalog);
        let obstacles = self.prober.planned.case.expected().iter().filter_map(|call| {
            let tool = catalog.find(call.tool.first()?)?;
            let args = serde_json::Value::Object(call.args.clone());
            let action = behaviour.approval.decide(tool, &args).action;
            match call.tool.iter().any(|name| view.showing(name).is_some()) {
                false => Some(format!("hides {}", tool.id)),
                true => (!behaviour.approval.pass(action, (tool, &args), &mut Vec::new()).allowed)
                    .then(|| format!("blocks {}", tool.id)),
            }
        });
        let obstacles = unique(obstacles);
        (!obstacles.is_empty()).then(|| {
            format!("the host {} also {}", self.prober.planned.host.name, list(obstacles, "and"))
        })
    }
}
