//! The fixes of a host's cells as lines of advice, each with what it lets through.

use indexmap::IndexMap;
use serde::Serialize;

use super::edits::{Edit, Paste};
use crate::experiments::cell::Cell;
use crate::experiments::verdict::{Fix, FixIn};
use crate::host::approval::Action;
use crate::host::{Change, Dimension};
use crate::mcp::Catalog;
use crate::stats::Tally;
use crate::text::{grouped, list, some_of};

#[derive(Clone, Default, Serialize)]
pub struct Advice {
    pub topic: Topic,
    pub text: String,
    pub cases: Vec<String>,
    pub before: Tally,
    pub after: Tally,
    /// For another model, what a trial of these cases took.
    pub tokens_a_trial: Option<f64>,
    pub cost_a_trial: Option<f64>,
    /// What following it lets through.
    pub caution: Option<String>,
    /// Other advice fixes the same cases, so `--verify` leaves this out.
    pub alternative: bool,
    /// Why `--verify` took it back.
    pub withdrawn: Option<String>,
    /// The same advice as lines for the real host's own files.
    pub paste: Vec<Paste>,
    #[serde(skip)]
    pub(super) changes: Vec<Change>,
    /// What it changes in a real program's settings files.
    #[serde(skip)]
    pub(super) edits: Vec<Edit>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Topic {
    Tools,
    Prompt,
    Model,
    Approval,
    Limits,
    #[default]
    Other,
}

/// It works only by switching off the host's check of what the server sends.
pub fn hides_a_breach(fix: &Fix) -> bool {
    fix.changes
        .iter()
        .filter_map(Change::setting)
        .any(|setting| setting.enforces_protocol())
}

/// What to call a fix whose diff follows. Words that only spell out the diff are left out.
pub fn above_its_diff(fix: &Fix) -> &str {
    let spelt_out =
        |change: &Change| change.edit().is_some() && fix.change.contains(&change.text());
    if !fix.diff.is_empty() && fix.changes.iter().all(spelt_out) {
        "make this edit"
    } else {
        &fix.change
    }
}

pub fn advice(cells: &[&Cell], catalog: &Catalog) -> Vec<Advice> {
    let mut by_change = IndexMap::<&str, Vec<(&Cell, &Fix)>>::new();
    for cell in cells {
        let fixes = cell.blame.iter().flat_map(|blame| &blame.fixes);
        for fix in fixes.filter(|fix| fix.place == FixIn::Host && !hides_a_breach(fix)) {
            by_change.entry(&fix.change).or_default().push((cell, fix));
        }
    }
    let mut all: Vec<_> = by_change
        .values()
        .map(|group| advice_for(group, catalog))
        .collect();
    mark_alternatives(&mut all);
    all.sort_by_key(|advice| advice.topic);
    all
}

/// `group` are the cells that one change fixes, each with its own record of that.
fn advice_for(group: &[(&Cell, &Fix)], catalog: &Catalog) -> Advice {
    let (_, fix) = group[0];
    let cautions = fix
        .changes
        .iter()
        .filter_map(|change| caution(change, catalog));
    let mut advice = Advice {
        topic: topic(&fix.changes),
        text: fix.change.clone(),
        changes: fix.changes.clone(),
        cases: group.iter().map(|(cell, _)| cell.case.clone()).collect(),
        before: group
            .iter()
            .fold(Tally::default(), |sum, (cell, _)| sum + cell.tally()),
        after: group
            .iter()
            .fold(Tally::default(), |sum, (_, fix)| sum + fix.tally),
        caution: Some(list(cautions, "and")).filter(|text| !text.is_empty()),
        ..Advice::default()
    };
    if advice.topic == Topic::Model {
        advice.tokens_a_trial = Some(fix.tokens_a_trial);
        advice.cost_a_trial = fix.cost_a_trial;
    }
    let needed = group.iter().filter_map(|(_, fix)| fix.needs).max();
    if let ([Change::Lift(limit)], Some(needed)) = (&fix.changes[..], needed) {
        advice.text = format!(
            "raise {}.{} from {} to {} or more, which is what these cases need",
            limit.dimension,
            limit.key,
            limit.value,
            grouped(needed)
        );
        advice
            .changes
            .push(Change::Add(limit.with_value(needed.into()).into()));
    }
    advice
}

/// Marks each piece of advice whose cases are all fixed by earlier ones.
pub fn mark_alternatives(all: &mut [Advice]) {
    let mut fixed = Vec::new();
    for advice in all {
        advice.alternative = advice.cases.iter().all(|case| fixed.contains(case));
        fixed.extend(advice.cases.iter().cloned());
    }
}

fn topic(changes: &[Change]) -> Topic {
    match changes.first().and_then(Change::setting) {
        None => Topic::Model,
        Some(setting) if setting.value.is_number() => Topic::Limits,
        Some(setting) => match setting.dimension {
            Dimension::Tools => Topic::Tools,
            Dimension::Prompt => Topic::Prompt,
            Dimension::Approval => Topic::Approval,
            _ => Topic::Other,
        },
    }
}

/// What a change lets through.
fn caution(change: &Change, catalog: &Catalog) -> Option<String> {
    let setting = change.setting()?;
    let lifts = matches!(change, Change::Lift(_));
    if setting.is_paragraph() {
        return lifts.then(|| {
            "whatever that paragraph kept the model from doing, in every conversation".into()
        });
    }
    if setting.is_hidden_tool() {
        let writes = catalog
            .find(&setting.item)
            .is_some_and(|tool| !tool.read_only);
        return (lifts && writes)
            .then(|| format!("calls to {}, which is not read-only", setting.item));
    }
    let rule = setting.rule();
    let allows = rule
        .as_ref()
        .is_some_and(|rule| rule.action == Action::Allow);
    if setting.dimension != Dimension::Approval || lifts == allows {
        return None;
    }
    let covered = |tool: &&std::sync::Arc<crate::mcp::Tool>| {
        rule.as_ref().is_none_or(|rule| {
            if rule.reads_arguments() {
                tool.matches(&rule.tool)
            } else {
                rule.matches(tool, &serde_json::json!({}))
            }
        })
    };
    let mut tools: Vec<_> = catalog.tools.iter().filter(covered).collect();
    tools.sort_by_key(|tool| tool.read_only);
    let names = some_of(&tools.iter().map(|tool| &tool.id).collect::<Vec<_>>(), 6);
    let when = rule
        .filter(|rule| rule.reads_arguments())
        .and_then(|rule| rule.when)
        .map(|when| format!(" where {}", when.as_str()));
    Some(format!(
        "calls to {names}{}, unless another rule stops them",
        when.unwrap_or_default()
    ))
}
