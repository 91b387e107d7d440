//! What a policy does to each tool, which needs no trial. No I/O.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::host::approval::{Action, Rule};
use crate::host::{Host, Setup};
use crate::json::word;
use crate::mcp::{Catalog, Tool, schema};
use crate::text::unique;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Policy {
    pub host: String,
    pub tools: Vec<Treatment>,
    /// The rules, as they are numbered from 1.
    pub rules: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Treatment {
    pub tool: String,
    pub read_only: bool,
    pub shown: bool,
    /// In order. All but the last depend on the call's arguments.
    pub decisions: Vec<Ruling>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ruling {
    pub action: Action,
    /// Absent for the default.
    pub rule: Option<usize>,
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
                .map(|(index, action)| Ruling { action, rule: index.map(|index| index + 1) })
                .collect(),
        };
        let tools: Vec<_> = catalog.tools.iter().map(treat).collect();
        let warn = |(index, rule): (usize, &Rule)| {
            let reaches = |treatment: &Treatment| {
                treatment.decisions.iter().any(|ruling| ruling.rule == Some(index + 1))
            };
            let reached: Vec<_> = catalog
                .tools
                .iter()
                .zip(&tools)
                .filter(|(_, t)| reaches(t))
                .map(|(tool, _)| tool.as_ref())
                .collect();
            let repeated = approval.rules[..index].iter().any(|earlier| {
                earlier.tool.as_str() == rule.tool.as_str()
                    && crate::json::to_json(&earlier.when) == crate::json::to_json(&rule.when)
            });
            let why = why_dead(rule, if repeated { &[] } else { &reached }, catalog)?;
            Some(format!("rule {} ({}) {why}", index + 1, rule.text()))
        };
        let warnings = approval.rules.iter().enumerate().filter_map(warn).collect();
        Self {
            host: host.name.clone(),
            rules: approval.rules.iter().map(Rule::text).collect(),
            warnings,
            tools,
        }
    }
}

/// `reached` are the tools whose calls get as far as this rule.
fn why_dead(rule: &Rule, reached: &[&Tool], catalog: &Catalog) -> Option<String> {
    let named: Vec<_> = catalog.tools.iter().filter(|tool| tool.matches(&rule.tool)).collect();
    if reached.is_empty() {
        let fits = |tool: &&Arc<Tool>| {
            rule.reads_arguments() || rule.matches(tool, &serde_json::json!({}))
        };
        let why = match (named.is_empty(), named.iter().any(fits)) {
            (true, _) => "no tool has such a name",
            (_, true) => "earlier rules take every call that it would",
            _ => "its condition holds for no tool",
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
            reached.iter().flat_map(|tool| schema::properties(tool.schema())).map(|(name, _)| name),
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
        let ruling = |ruling: &Ruling| {
            word(&ruling.action) + &ruling.rule.map(|rule| format!(" #{rule}")).unwrap_or_default()
        };
        match self.shown || self.decisions.iter().any(|ruling| ruling.action == Action::Hide) {
            true => self.decisions.iter().map(ruling).collect::<Vec<_>>().join(" / "),
            false => "not shown".into(),
        }
    }
}
