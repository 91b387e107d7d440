//! From confirmed findings to a verdict with its causes.

use super::confirm::Finding;
use super::inquiry::Inquiry;
use crate::experiments::verdict::{Blame, Cause, Confidence, Named, Proof, Reason, Verdict};
use crate::host::{Change, Dimension};
use crate::lab::Lab;
use crate::text::list;

impl<L: Lab> Inquiry<'_, L> {
    pub fn convict(&self, mut findings: Vec<Finding>) -> Blame {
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
            self.prober.planned.case.expected().iter().any(|call| call.tool.contains(tool))
        };
        let own: Vec<_> = touched.clone().filter(expected).cloned().collect();
        if own.is_empty() { touched.cloned().collect() } else { own }
    }
}

pub fn definition_of(tools: &[String]) -> String {
    match tools {
        [] => "the server's instructions".into(),
        [tool] => format!("the definition of {tool}"),
        _ => format!("the definitions of {}", crate::text::some_of(tools, 4)),
    }
}
