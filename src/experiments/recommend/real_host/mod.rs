//! Advice in the form of a real host's own files. No I/O.

mod gates;
mod limits;

use std::sync::Arc;

use serde_json::json;

pub use gates::MisnamedGate;

use super::Guide;
use super::advice::{Advice, mark_alternatives};
use super::edits::Edit;
use super::problems::Problem;
use crate::experiments::cell::Cell;
use crate::experiments::gates::export::{Draft, strictest};
use crate::experiments::gates::policy::Policy;
use crate::host::approval::Action;
use crate::host::program::Format;
use crate::host::{Change, Host, Program, Setting, presets};
use crate::mcp::Catalog;
use crate::trial::trace::Trace;

/// What a run of `blame` saw on one host with one model.
pub struct Measured<'a> {
    pub catalog: &'a Arc<Catalog>,
    pub today: &'a str,
    /// Each cell, with one of its failing trials if it has any.
    pub cells: Vec<(&'a Cell, Option<Trace>)>,
}

/// Gives the guide's advice its lines to paste, if `host` is a known program or imitates one.
pub fn add_real_settings(guide: &mut Guide, host: &Host, measured: &Measured) {
    let Some(format) = format_of(host) else {
        return;
    };
    if let Some(program) = &host.profile.program {
        return advise_program(guide, host, program, format, measured);
    }
    for advice in &mut guide.advice {
        let mut draft = Draft::new(format);
        for change in &advice.changes {
            match change {
                Change::Add(setting) => write_setting(setting, measured.catalog, &mut draft),
                Change::Lift(setting) => write_lifted_gate(setting, host, measured, &mut draft),
                _ => {}
            }
        }
        advice.paste = Edit::Add(draft).pastes(format, &[]);
    }
}

fn format_of(host: &Host) -> Option<Format> {
    if let Some(program) = &host.profile.program {
        return program.settings_format;
    }
    let mut names = [Some(&host.name), host.profile.extends.as_ref()]
        .into_iter()
        .flatten();
    let preset = names.find_map(|name| name.strip_prefix(presets::PREFIX))?;
    Format::ALL
        .into_iter()
        .find(|format| preset.starts_with(format.name()))
}

/// `blame` makes its changes at the taps, which the program's users cannot do. So each piece of
/// advice becomes an edit to the program's files, or else a known problem.
fn advise_program(
    guide: &mut Guide,
    host: &Host,
    program: &Program,
    format: Format,
    measured: &Measured,
) {
    let mut rest = std::mem::take(&mut guide.advice);
    if program.has_rules() {
        rest.retain(|advice| !advice.changes.iter().any(gates::lifts_a_gate));
        guide.advice = gates::letting_blocked_tools_through(host, program, format, measured);
        guide.misnamed_gates = gates::misnamed(program, format, measured.catalog);
    }
    guide
        .advice
        .extend(limits::take_raised_limits(&mut rest, format, measured));
    let mut impossible = Vec::new();
    for advice in rest {
        let (models, settings): (Vec<_>, Vec<_>) = advice
            .changes
            .iter()
            .cloned()
            .partition(|change| matches!(change, Change::Model(_)));
        let edits = settings
            .iter()
            .map(|change| as_edit(change, program, format, measured.catalog));
        match edits.collect() {
            Some(edits) => guide.advice.push(Advice {
                changes: models,
                edits,
                ..advice
            }),
            None => impossible.push(advice),
        }
    }
    for advice in guide
        .advice
        .iter_mut()
        .filter(|advice| !advice.edits.is_empty())
    {
        let pastes = advice
            .edits
            .iter()
            .flat_map(|edit| edit.pastes(format, &program.settings));
        advice.paste = pastes.collect();
        if !program.has_rules() {
            advice
                .edits
                .insert(0, allowing_everything(format, measured.catalog));
        }
    }
    mark_alternatives(&mut guide.advice);
    guide.advice.sort_by_key(|advice| advice.topic);
    update_problems(guide, &impossible, format, measured);
}

/// A recipe allows every tool only until it is given a settings file.
fn allowing_everything(format: Format, catalog: &Catalog) -> Edit {
    let mut draft = Draft::new(format);
    for server in &catalog.servers {
        draft.default_rule(&server.name, Action::Allow, &[]);
    }
    Edit::Add(draft)
}

fn update_problems(guide: &mut Guide, impossible: &[Advice], format: Format, measured: &Measured) {
    for (cell, _) in &measured.cells {
        let is_for_cell = |advice: &&Advice| advice.cases.contains(&cell.case);
        let is_listed = guide
            .problems
            .iter()
            .any(|problem| problem.case == cell.case);
        if guide.advice.iter().any(|advice| is_for_cell(&advice)) {
            guide
                .problems
                .retain(|problem| problem.case != cell.case || !problem.workarounds.is_empty());
        } else if !is_listed && let Some(advice) = impossible.iter().find(is_for_cell) {
            let title = format.title();
            guide.problems.push(Problem {
                case: cell.case.clone(),
                text: format!(
                    "the fix is to {}, and {title} has no setting for that",
                    advice.text
                ),
                before: cell.tally(),
                workarounds: Vec::new(),
            });
        }
    }
}

/// `None` if no file of the program's can make this change.
fn as_edit(change: &Change, program: &Program, format: Format, catalog: &Catalog) -> Option<Edit> {
    match change {
        Change::Add(setting) => {
            let mut draft = Draft::new(format);
            write_setting(setting, catalog, &mut draft);
            (!draft.files.is_empty()).then_some(Edit::Add(draft))
        }
        Change::Lift(setting) if setting.is_paragraph() => {
            Edit::removing_paragraph(&setting.item, &program.settings)
        }
        _ => None,
    }
}

/// Adds nothing for a setting that the program cannot express.
fn write_setting(setting: &Setting, catalog: &Catalog, draft: &mut Draft) {
    if let Some(rule) = setting.rule().filter(|rule| !rule.reads_arguments()) {
        for tool in catalog
            .tools
            .iter()
            .filter(|tool| rule.matches(tool, &json!({})))
        {
            draft.rule(tool, rule.action);
        }
    } else if setting.is_hidden_tool()
        && let Some(tool) = catalog.find(&setting.item)
    {
        draft.rule(tool, Action::Hide);
    } else if setting.is_paragraph() {
        draft.add_paragraph(&setting.item);
    } else if let ("max_chars", Some(chars)) = (setting.key.as_str(), setting.value.as_u64()) {
        draft.limit_results(chars as usize);
    } else if let ("tool_timeout_s", Some(seconds)) = (setting.key.as_str(), setting.value.as_f64())
    {
        for server in &catalog.servers {
            draft.limit_time(&server.name, seconds);
        }
    }
}

/// Writes the rule that each tool has once a profile has lost this gate.
fn write_lifted_gate(setting: &Setting, host: &Host, measured: &Measured, draft: &mut Draft) {
    let catalog = measured.catalog;
    if setting.is_hidden_tool()
        && let Some(tool) = catalog.find(&setting.item)
    {
        let actions = host
            .profile
            .approval
            .chain(tool)
            .into_iter()
            .map(|(_, action)| action);
        return draft.rule(tool, actions.max().unwrap_or_default());
    }
    let Some(lifted) = setting.rule() else { return };
    let mut changed = host.clone();
    changed
        .profile
        .approval
        .rules
        .retain(|rule| rule.text() != lifted.text());
    let before = Policy::of(host, catalog, measured.today).tools;
    let after = Policy::of(&changed, catalog, measured.today).tools;
    for (tool, (before, after)) in catalog.tools.iter().zip(before.iter().zip(&after)) {
        if strictest(before) != strictest(after) {
            draft.rule(tool, strictest(after));
        }
    }
}
