//! One cell's way down the table of verdicts.

use std::cell::RefCell;

use super::Alternatives;
use super::confirm::Finding;
use super::probe::{Probed, Prober, Stuck};
use crate::cell::Decided;
use crate::grade::{Clue, FailureKind};
use crate::host::approval::Action;
use crate::host::{Change, Dimension, Setting, Setup};
use crate::lab::Lab;
use crate::stats::Certainty;
use crate::text::{count, list, unique};
use crate::verdict::{Blame, Cause, Confidence, FixIn, Named, Proof, Reason, Verdict};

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
        &self.prober.subject.setup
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
        let mut blame = self.judge(&mut causes).await.unwrap_or_else(|stuck| Blame {
            unfinished: stuck.unfinished,
            ..Blame::inconclusive(format!("the search could not finish: {}", stuck.why))
        });
        blame.notes.append(&mut self.notes.take());
        let mut blame = blame.placed(self.prober.subject.host.owned());
        if blame.fix_in == FixIn::Server && blame.verdict != Verdict::Host {
            blame = blame.noting(self.also_in_the_way());
        }
        let overturned = blame.reason == Some(Reason::Noise) && self.cell.passes == Some(false);
        let revised = overturned
            .then(|| Decided { sample: self.prober.arm(self.host()), passes: Some(true) });
        Conclusion { blame, causes, revised }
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
        let case = &self.prober.subject.case;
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
                    why: crate::lab::Subject::shortfall(self.prober.lab, sample),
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
            (self.prober.subject.pass_rate * 100.0).round()
        );
        Blame::neither(Reason::Noise, Confidence::Confirmed, why)
    }

    fn convict(&self, mut findings: Vec<Finding>) -> Blame {
        let meant = |change: &Change| matches!(change, Change::Lift(setting) if setting.intended);
        let intended: Vec<_> =
            findings.extract_if(.., |finding| finding.members.iter().all(meant)).collect();
        let intended = list(intended.iter().map(|finding| self.cause(finding).text), "and");
        if findings.is_empty() {
            return Blame::neither(
                Reason::Intended,
                Confidence::Confirmed,
                format!("the host marks {intended} as intended"),
            );
        }
        // A definition is to blame only where no change to the host would do in its place.
        for finding in
            findings.iter_mut().filter(|finding| !finding.members.iter().all(Change::is_patch))
        {
            if let Some(at) = finding.members.iter().position(Change::is_patch) {
                finding.members.remove(at);
                finding.tests.remove(at);
            }
        }
        findings.sort_by_key(|finding| !finding.members[0].is_patch());
        let causes: Vec<_> = findings.iter().map(|finding| self.cause(finding)).collect();
        let mut blame = Blame::new(causes[0].party, Some(Confidence::Confirmed), causes);
        let first = &findings[0];
        for member in &first.members {
            let changes = [std::slice::from_ref(member), &first.others].concat();
            let seen = self.prober.arm(&self.host().with(&first.others).with([member]));
            blame.fixes.extend((!changes.iter().any(meant)).then(|| self.fix(changes, &seen)));
        }
        blame.noting(
            (!intended.is_empty())
                .then(|| format!("it would still be stopped by {intended}, as intended")),
        )
    }

    pub fn cause(&self, finding: &Finding) -> Cause {
        let model = &self.host().model;
        let named = |dimension, item: &str, missing| {
            Some(Named { dimension, item: item.to_owned(), missing })
        };
        let mut tools = Vec::new();
        let (texts, settings): (Vec<_>, Vec<_>) = (finding.members.iter())
            .map(|member| match member {
                Change::Lift(setting) => {
                    (setting.text(), named(setting.dimension, &setting.item, false))
                }
                Change::Add(setting) if setting.is_hidden_tool() => (
                    format!("showing {}", setting.item),
                    named(setting.dimension, &setting.item, true),
                ),
                Change::Add(setting) => (
                    format!("the lack of {}", setting.text()),
                    named(setting.dimension, &setting.item, true),
                ),
                Change::Model(_) => {
                    (format!("the model {model}"), named(Dimension::Model, model, false))
                }
                Change::Patch(patch) => {
                    tools = self.patched_tools(patch);
                    (definition_of(&tools), None)
                }
            })
            .unzip();
        let tested = &finding.tests[0];
        Cause {
            party: if finding.members[0].is_patch() {
                Verdict::ToolDefinition
            } else {
                Verdict::Host
            },
            settings: settings.into_iter().flatten().collect(),
            tools,
            text: texts.join(", together with "),
            with: Some(tested.with.tally()),
            without: Some(tested.without.tally()),
            proof: Proof {
                failing: tested.with.typical().map(|failed| failed.trial),
                passing: tested.without.good_example(),
            },
        }
    }

    /// The tools that a patch touches, narrowed to those of this case if it touches any of them.
    fn patched_tools(&self, patch: &str) -> Vec<String> {
        let touched = self
            .alternatives
            .patches
            .iter()
            .filter(|(name, _)| name == patch)
            .flat_map(|(_, tools)| tools);
        let expected = |tool: &&String| {
            self.prober.subject.case.expected().iter().any(|call| call.tool.contains(tool))
        };
        let own: Vec<_> = touched.clone().filter(expected).cloned().collect();
        if own.is_empty() { touched.cloned().collect() } else { own }
    }

    /// What would still stop the case once the server is mended.
    fn also_in_the_way(&self) -> Option<String> {
        let (behaviour, catalog) = (self.host().behaviour(), self.prober.lab.catalog());
        let view = behaviour.view(catalog);
        let obstacles = self.prober.subject.case.expected().iter().filter_map(|call| {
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
            format!("the host {} also {}", self.prober.subject.host.name, list(obstacles, "and"))
        })
    }
}

pub fn definition_of(tools: &[String]) -> String {
    match tools {
        [] => "the server's instructions".into(),
        [tool] => format!("the definition of {tool}"),
        _ => format!("the definitions of {}", crate::text::some_of(tools, 4)),
    }
}
