//! Advice in the form of a real host's own files. No I/O.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use super::Guide;
use super::advice::{Advice, Topic};
use super::edits::{Edit, Paste};
use crate::experiments::cell::Cell;
use crate::experiments::gates::export::Draft;
use crate::experiments::gates::rules::{self, FileRule};
use crate::experiments::gates::spelling::tool_name;
use crate::host::approval::Action;
use crate::host::program::Format;
use crate::host::{Change, Dimension, Host, Program, Setting, presets};
use crate::mcp::{Catalog, Tool};
use crate::stats::Tally;
use crate::text::list;

/// A gate that the program does not apply, because of how its name is written.
#[derive(Serialize)]
pub struct MisnamedGate {
    pub text: String,
    pub paste: Vec<Paste>,
    /// Whether the program applied it under the right name. Absent without `--verify`.
    pub holds: Option<bool>,
    #[serde(skip)]
    pub(super) rule: FileRule,
}

impl MisnamedGate {
    pub(super) fn edit(&self) -> Edit {
        Edit::Rename(self.rule.clone().into(), self.rule.spellings.clone())
    }
}

/// Gives the guide's advice its lines to paste, if `host` is a known program or imitates one.
pub fn add_real_settings(guide: &mut Guide, host: &Host, cells: &[Cell], catalog: &Catalog) {
    let Some(format) = format_of(host) else { return };
    let program = host.profile.program.as_ref();
    let files = program.map_or(&[][..], |program| &program.settings);
    for advice in &mut guide.advice {
        let mut draft = Draft::new(format);
        for change in &advice.changes {
            if let Change::Add(setting) = change {
                write_setting(setting, catalog, &mut draft);
            }
        }
        advice.paste = Edit::Add(draft).pastes(format, files);
    }
    let Some(program) = program.filter(|program| program.has_rules()) else { return };
    let rules = rules::read(program, catalog).rules;
    // A gate in the user's files is not lifted as a setting of a profile would be.
    guide.advice.retain(|advice| !advice.changes.iter().filter_map(Change::setting).any(is_gate));
    let own_cells =
        cells.iter().filter(|cell| cell.host == guide.host && cell.model == guide.model);
    for (tool, stopped) in stopped_tools(own_cells) {
        let Some(tool) = catalog.find(tool) else { continue };
        let cases = stopped.iter().map(|(cell, _)| cell.case.clone()).collect();
        let before = stopped.iter().fold(Tally::default(), |sum, (cell, _)| sum + cell.tally());
        let after = stopped.iter().fold(Tally::default(), |sum, (_, after)| sum + *after);
        let advice = letting_through(tool, host, format, program, &rules);
        guide.advice.extend(advice.map(|advice| Advice { cases, before, after, ..advice }));
    }
    let is_misnamed_gate =
        |rule: &FileRule| rule.action != Action::Allow && !rule.spellings.is_empty();
    for rule in rules.into_iter().filter(is_misnamed_gate) {
        let mut gate =
            MisnamedGate { text: renaming_text(&rule), paste: Vec::new(), holds: None, rule };
        gate.paste = gate.edit().pastes(format, files);
        guide.misnamed_gates.push(gate);
    }
}

fn format_of(host: &Host) -> Option<Format> {
    if let Some(program) = &host.profile.program {
        return program.settings_format;
    }
    let mut names = [Some(&host.name), host.profile.extends.as_ref()].into_iter().flatten();
    let preset = names.find_map(|name| name.strip_prefix(presets::PREFIX))?;
    Format::ALL.into_iter().find(|format| preset.starts_with(format.name()))
}

fn is_gate(setting: &std::sync::Arc<Setting>) -> bool {
    setting.dimension == Dimension::Approval || setting.is_hidden_tool()
}

/// Adds nothing for a setting that the program cannot express.
fn write_setting(setting: &Setting, catalog: &Catalog, draft: &mut Draft) {
    if let Some(rule) = setting.rule().filter(|rule| !rule.reads_arguments()) {
        for tool in catalog.tools.iter().filter(|tool| rule.matches(tool, &json!({}))) {
            draft.rule(tool, rule.action);
        }
    } else if let Some(tool) = catalog.find(&setting.item).filter(|_| setting.is_hidden_tool()) {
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

/// Each tool whose gate was blamed, with those cells and how each went without the gate.
fn stopped_tools<'a>(
    cells: impl Iterator<Item = &'a Cell>,
) -> IndexMap<&'a str, Vec<(&'a Cell, Tally)>> {
    let mut tools = IndexMap::<_, Vec<_>>::new();
    for cell in cells {
        for cause in cell.blame.iter().flat_map(|blame| &blame.causes) {
            let gates = cause
                .settings
                .iter()
                .filter(|named| matches!(named.dimension, Dimension::Approval | Dimension::Tools));
            for named in gates {
                tools
                    .entry(named.item.as_str())
                    .or_default()
                    .push((cell, cause.without.unwrap_or_default()));
            }
        }
    }
    tools
}

fn renaming_text(rule: &FileRule) -> String {
    format!("at {}, write {} in place of {}", rule.place, list(&rule.spellings, "and"), rule.name)
}

/// How to let calls to `tool` through, unless the host says that they are meant to be stopped.
fn letting_through(
    tool: &Tool,
    host: &Host,
    format: Format,
    program: &Program,
    rules: &[FileRule],
) -> Option<Advice> {
    let profile = &host.profile;
    let is_intended = ["approval", "tools"].iter().any(|dimension| {
        crate::checked::any_match(&profile.intended, &format!("{dimension}:{}", tool.id))
    });
    let is_meant = profile.approval.chain(tool).iter().any(|(_, action)| *action != Action::Allow);
    let own: Vec<_> =
        rules.iter().filter(|rule| rule.is_meant_for(tool) && rule.hook.is_none()).collect();
    let misnamed = |is_allow: bool| {
        own.iter()
            .find(|rule| (rule.action == Action::Allow) == is_allow && !rule.spellings.is_empty())
    };
    if is_intended || is_meant || misnamed(false).is_some() {
        return None;
    }
    let (text, edits, caution) = match misnamed(true) {
        Some(&rule) => (
            renaming_text(rule),
            vec![Edit::Rename(rule.clone().into(), rule.spellings.clone())],
            None,
        ),
        None => {
            let caution = (!tool.read_only)
                .then(|| format!("every call to {}, which is not read-only", tool.id));
            (format!("allow {}", tool.id), allowing(tool, format, &own), caution)
        }
    };
    let paste = edits.iter().flat_map(|edit| edit.pastes(format, &program.settings)).collect();
    Some(Advice { topic: Topic::Approval, text, caution, paste, edits, ..Advice::default() })
}

/// An allow, and the tool taken out of each list that would beat it.
fn allowing(tool: &Tool, format: Format, rules: &[&FileRule]) -> Vec<Edit> {
    let mut draft = Draft::new(format);
    draft.rule(tool, Action::Allow);
    let mut edits = Vec::new();
    for &rule in rules.iter().filter(|rule| rule.action != Action::Allow && rule.mistake.is_none())
    {
        let path: Vec<_> = rule.place.path.iter().map(String::as_str).collect();
        match path[..] {
            [_, server, key @ ("enabled_tools" | "includeTools")] => {
                draft.set_for_server(server, json!({key: [tool.published_name()]}));
            }
            [_, _, "disabled_tools" | "excludeTools", _] => {
                edits.push(Edit::Rename(rule.clone().into(), Vec::new()))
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
