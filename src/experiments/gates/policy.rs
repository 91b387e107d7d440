//! What a policy does to each tool, and how that is read from a profile. No I/O.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::rules::DeadRule;
use crate::host::approval::{Action, Approval, Rule};
use crate::host::program::Format;
use crate::host::{Host, Setup};
use crate::json::{to_json, word};
use crate::mcp::{Catalog, Tool, schema};
use crate::text::unique;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    pub host: String,
    pub tools: Vec<Treatment>,
    /// The rules, as they are numbered from 1.
    pub rules: Vec<String>,
    pub warnings: Vec<String>,
    /// The tools that are not annotated read-only, and can run with nobody asked.
    pub unasked: Vec<String>,
    /// It was found by trying a real program. The fields below are only for such a policy.
    pub observed: bool,
    /// Set for the programs whose settings hostsim can read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Format>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The tools that the program treats otherwise than `[approval]` says.
    pub differs: Vec<Difference>,
    /// Each is also among the warnings.
    pub dead_rules: Vec<DeadRule>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Difference {
    pub tool: String,
    pub meant: Action,
    pub observed: Action,
    /// The program lets more through than is meant.
    pub looser: bool,
    /// The call that showed it, if the tool was tried with several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub args: Option<Value>,
}

/// What a policy does with calls to one tool.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Treatment {
    pub tool: String,
    pub read_only: bool,
    pub shown: bool,
    /// In order. All but the last depend on the call's arguments.
    pub decisions: Vec<Decision>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Decision {
    pub action: Action,
    /// Absent for the default.
    pub rule: Option<usize>,
    /// A call that a program treated so, if it treats others differently.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub args: Option<Value>,
}

impl Policy {
    pub fn of(host: &Host, catalog: &Arc<Catalog>, today: &str) -> Self {
        let approval = &host.profile.approval;
        let setup = Setup {
            settings: host.settings(catalog, today).unwrap_or_default(),
            ..Setup::reference("")
        };
        let view = setup.behaviour().view(catalog);
        let treat = |tool: &Arc<Tool>| Treatment {
            tool: tool.id.clone(),
            read_only: tool.read_only,
            shown: view.why_omitted(&tool.id).is_none(),
            decisions: (approval.chain(tool).into_iter())
                .map(|(index, action)| Decision {
                    action,
                    rule: index.map(|index| index + 1),
                    args: None,
                })
                .collect(),
        };
        let policy = Self {
            host: host.name.clone(),
            tools: catalog.tools.iter().map(treat).collect(),
            rules: approval.rules.iter().map(Rule::text).collect(),
            warnings: Self::dead_approval_rules(approval, catalog),
            ..Self::default()
        };
        policy.with_unasked()
    }

    pub(super) fn with_unasked(self) -> Self {
        let runs_unasked = |tool: &&Treatment| {
            let is_allowed = tool
                .decisions
                .iter()
                .any(|decision| decision.action == Action::Allow);
            tool.shown && !tool.read_only && is_allowed
        };
        let unasked = self
            .tools
            .iter()
            .filter(runs_unasked)
            .map(|tool| tool.tool.clone())
            .collect();
        Self { unasked, ..self }
    }

    /// A warning for each rule that can never match.
    pub(super) fn dead_approval_rules(approval: &Approval, catalog: &Catalog) -> Vec<String> {
        let warn = |(index, rule): (usize, &Rule)| {
            let is_repeat = approval.rules[..index].iter().any(|earlier| {
                earlier.tool.as_str() == rule.tool.as_str()
                    && to_json(&earlier.when) == to_json(&rule.when)
            });
            let reaches = |tool: &&Tool| {
                !is_repeat
                    && approval
                        .chain(tool)
                        .iter()
                        .any(|(other, _)| *other == Some(index))
            };
            let reached: Vec<_> = catalog
                .tools
                .iter()
                .map(Arc::as_ref)
                .filter(reaches)
                .collect();
            let why = why_dead(rule, &reached, catalog)?;
            Some(format!("rule {} ({}) {why}", index + 1, rule.text()))
        };
        approval.rules.iter().enumerate().filter_map(warn).collect()
    }
}

/// `reached` are the tools whose calls get as far as this rule.
fn why_dead(rule: &Rule, reached: &[&Tool], catalog: &Catalog) -> Option<String> {
    let named: Vec<_> = catalog
        .tools
        .iter()
        .filter(|tool| tool.matches(&rule.tool))
        .collect();
    if reached.is_empty() {
        let fits = |tool: &&Arc<Tool>| {
            rule.reads_arguments() || rule.matches(tool, &serde_json::json!({}))
        };
        let why = if named.is_empty() {
            "no tool has such a name"
        } else if named.iter().any(fits) {
            "earlier rules take every call that it would"
        } else {
            "its condition holds for no tool"
        };
        return Some(format!("can never match: {why}"));
    }
    let reads = rule.when.iter().flat_map(|when| when.reads());
    reads.into_iter().find_map(|path| {
        if let Some(hint) = path.strip_prefix("annotations.") {
            let known = reached[0].annotations();
            let names = known.as_object().into_iter().flat_map(|hints| hints.keys());
            return known.get(hint).is_none().then(|| {
                format!(
                    "reads `{hint}`, which is no annotation; {}",
                    crate::text::suggest(hint, names)
                )
            });
        }
        let name = path.strip_prefix("args.")?.split('.').next()?;
        let has = |tool: &&Tool| !schema::property(tool.schema(), tool.schema(), name).is_null();
        let known = unique(
            reached
                .iter()
                .flat_map(|tool| schema::properties(tool.schema()))
                .map(|(name, _)| name),
        );
        (!reached.iter().any(has)).then(|| {
            format!(
                "can never match as meant: none of its tools has the argument `{name}`; {}",
                crate::text::suggest(name, known)
            )
        })
    })
}

impl Treatment {
    /// Such as "ask #1 / allow".
    pub fn text(&self) -> String {
        let decision = |decision: &Decision| {
            word(&decision.action)
                + &decision
                    .rule
                    .map(|rule| format!(" #{rule}"))
                    .unwrap_or_default()
        };
        if !self.shown
            && self
                .decisions
                .iter()
                .all(|decision| decision.action != Action::Hide)
        {
            return "not shown".into();
        }
        self.decisions
            .iter()
            .map(decision)
            .collect::<Vec<_>>()
            .join(" / ")
    }
}
