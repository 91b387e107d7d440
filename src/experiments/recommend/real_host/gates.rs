//! Advice on the gates in a program's own files.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use super::Measured;
use crate::checked::any_match;
use crate::experiments::cell::Cell;
use crate::experiments::gates::export::Draft;
use crate::experiments::gates::rules::{self, FileRule};
use crate::experiments::gates::spelling::tool_name;
use crate::experiments::recommend::advice::{Advice, Topic};
use crate::experiments::recommend::edits::{Edit, Paste};
use crate::host::approval::Action;
use crate::host::program::Format;
use crate::host::{Change, Dimension, Host, Program};
use crate::mcp::{Catalog, Tool};
use crate::stats::Tally;

/// A gate that the program does not apply, because of how its name is written.
#[derive(Serialize)]
pub struct MisnamedGate {
    pub text: String,
    pub paste: Vec<Paste>,
    /// Whether the program applied it under the right name. Absent without `--verify`.
    pub holds: Option<bool>,
    #[serde(skip)]
    pub rule: FileRule,
}

impl MisnamedGate {
    pub fn edit(&self) -> Edit {
        renaming(&self.rule)
    }
}

fn is_misnamed(rule: &FileRule) -> bool {
    !rule.spellings.is_empty()
}

fn renaming(rule: &FileRule) -> Edit {
    Edit::Rename(rule.clone().into(), rule.spellings.clone())
}

fn renaming_text(rule: &FileRule) -> String {
    format!(
        "correct the name in the rule \"{}\", which matches no tool",
        rule.text
    )
}

pub fn misnamed(program: &Program, format: Format, catalog: &Catalog) -> Vec<MisnamedGate> {
    let rules = rules::read(program, catalog).rules.into_iter();
    let gates = rules.filter(|rule| rule.action != Action::Allow && is_misnamed(rule));
    let describe = |rule: FileRule| MisnamedGate {
        text: renaming_text(&rule),
        paste: renaming(&rule).pastes(format, &program.settings),
        holds: None,
        rule,
    };
    gates.map(describe).collect()
}

pub fn lifts_a_gate(change: &Change) -> bool {
    matches!(change, Change::Lift(setting) if setting.rule().is_some() || setting.is_hidden_tool())
}

/// Advice for each tool that the program hid or refused, and that a case failed for.
pub fn letting_blocked_tools_through(
    host: &Host,
    program: &Program,
    format: Format,
    measured: &Measured,
) -> Vec<Advice> {
    let rules = rules::read(program, measured.catalog).rules;
    let mut all = Vec::new();
    for (tool, cells) in blocked_tools(measured) {
        let Some(tool) = measured.catalog.find(tool) else {
            continue;
        };
        let Some(mut advice) = letting_through(tool, host, format, &rules) else {
            continue;
        };
        for (cell, without_gate) in cells {
            advice.cases.push(cell.case.clone());
            advice.before += cell.tally();
            advice.after += without_gate;
        }
        all.push(advice);
    }
    all
}

/// Each tool whose gate was blamed, with those cells and how each went without the gate.
fn blocked_tools<'a>(measured: &Measured<'a>) -> IndexMap<&'a str, Vec<(&'a Cell, Tally)>> {
    let mut tools = IndexMap::<_, Vec<_>>::new();
    for &(cell, _) in &measured.cells {
        for cause in cell.blame.iter().flat_map(|blame| &blame.causes) {
            let without_gate = cause.without.unwrap_or_default();
            for named in cause.settings.iter().filter(|named| !named.missing) {
                if matches!(named.dimension, Dimension::Approval | Dimension::Tools) {
                    tools
                        .entry(named.item.as_str())
                        .or_default()
                        .push((cell, without_gate));
                }
            }
        }
    }
    tools
}

/// Whether the host's file says that calls to this tool may be stopped.
fn is_meant_to_be_gated(tool: &Tool, host: &Host) -> bool {
    let profile = &host.profile;
    let is_intended = |dimension| any_match(&profile.intended, &format!("{dimension}:{}", tool.id));
    let has_rule = profile
        .approval
        .chain(tool)
        .iter()
        .any(|(_, action)| *action != Action::Allow);
    has_rule || is_intended(Dimension::Approval) || is_intended(Dimension::Tools)
}

/// How to let calls to `tool` through. `None` if someone meant to stop them.
fn letting_through(tool: &Tool, host: &Host, format: Format, rules: &[FileRule]) -> Option<Advice> {
    let own: Vec<_> = rules
        .iter()
        .filter(|rule| rule.is_meant_for(tool))
        .collect();
    let (allows, gates): (Vec<&FileRule>, Vec<_>) =
        own.iter().partition(|rule| rule.action == Action::Allow);
    if is_meant_to_be_gated(tool, host) || gates.iter().any(|rule| is_misnamed(rule)) {
        return None;
    }
    let advice = Advice {
        topic: Topic::Approval,
        ..Advice::default()
    };
    if let Some(rule) = allows.into_iter().find(|rule| is_misnamed(rule)) {
        return Some(Advice {
            text: renaming_text(rule),
            edits: vec![renaming(rule)],
            ..advice
        });
    }
    let caution =
        (!tool.read_only).then(|| format!("every call to {}, which is not read-only", tool.id));
    let edits = allowing(tool, format, &gates);
    Some(Advice {
        text: format!("allow {}", tool.id),
        caution,
        edits,
        ..advice
    })
}

/// An allow, and the tool taken out of each list that would beat it.
fn allowing(tool: &Tool, format: Format, gates: &[&FileRule]) -> Vec<Edit> {
    let mut draft = Draft::new(format);
    draft.rule(tool, Action::Allow);
    let mut edits = Vec::new();
    for &rule in gates.iter().filter(|rule| rule.mistake.is_none()) {
        let path: Vec<_> = rule.place.path.iter().map(String::as_str).collect();
        match path[..] {
            [_, server, key @ ("enabled_tools" | "includeTools")] => {
                draft.set_for_server(server, json!({key: [tool.published_name()]}));
            }
            [_, _, "disabled_tools" | "excludeTools", _] => {
                edits.push(Edit::Rename(rule.clone().into(), Vec::new()));
            }
            ["permissions" | "tools", _, _] => {
                let others = rule.matched.iter().filter(|other| other.id != tool.id);
                let names = others.map(|other| tool_name(format, other)).collect();
                edits.push(Edit::Rename(rule.clone().into(), names));
            }
            _ => {}
        }
    }
    edits.push(Edit::Add(draft));
    edits
}
