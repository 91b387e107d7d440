//! The rules in a real program's settings files. Only the program can say what they do. They are
//! read here to choose what to try, and to explain what was seen. No I/O.

mod claude_code;
mod codex;
mod dead;
mod gemini_cli;
mod hooks;
mod opencode;

use std::sync::Arc;

use serde_json::Value;

pub use dead::{DeadRule, dead_rules};

use super::arguments::Condition;
use super::spelling::{meant_by, prefix, tool_name};
use crate::host::Program;
use crate::host::approval::Action;
use crate::host::program::{Document, Format, SettingsFile};
use crate::json::word;
use crate::mcp::{Catalog, Tool};
use crate::text::{brief, did_you_mean, some_of, unique};

/// A value in a settings file.
#[derive(Clone)]
pub struct Place {
    pub file: String,
    pub line: usize,
    pub path: Vec<String>,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Clone)]
pub struct FileRule {
    pub place: Place,
    /// The name or the pattern, as it is written.
    pub name: String,
    /// Such as "deny mcp__ops__refund".
    pub text: String,
    pub action: Action,
    /// The tools that it seems to be written for.
    pub meant: Vec<Arc<Tool>>,
    /// The tools that the program is known to apply it to.
    pub matched: Vec<Arc<Tool>>,
    /// Of two rules for one call, the higher wins.
    pub rank: i64,
    /// It is for whatever tools there are, so a rule for one of them is an exception to it.
    pub is_broad: bool,
    pub condition: Option<Condition>,
    /// For a hook, which decides for itself: the name under which its exit codes are kept.
    pub hook: Option<String>,
    /// What keeps the program from reading it as it is meant.
    pub mistake: Option<Explanation>,
    /// What would be to blame if it turned out not to hold.
    pub likely_cause: Option<Explanation>,
    /// The names that work, if its mistake is only one of spelling.
    pub spellings: Vec<String>,
    /// Its name is a key of a table, not a string.
    pub is_key: bool,
}

#[derive(Clone)]
pub struct Explanation {
    pub why: String,
    /// As a command, such as "write `mcp__ops__refund`".
    pub fix: String,
}

impl Explanation {
    fn new(why: impl Into<String>, fix: impl Into<String>) -> Option<Self> {
        Some(Self {
            why: why.into(),
            fix: fix.into(),
        })
    }
}

/// Something that may make a program ignore a whole file.
pub struct FileFault {
    pub place: Place,
    pub explanation: Explanation,
}

/// All that a program's files say about the project's servers.
#[derive(Default)]
pub struct Reading {
    pub rules: Vec<FileRule>,
    pub faults: Vec<FileFault>,
    /// Whole sentences, which hold whatever the program is seen to do.
    pub warnings: Vec<String>,
    /// The vendor's own model decides the calls that no rule does, and hostsim cannot reach it.
    pub vendor_decides: bool,
}

pub fn read(program: &Program, catalog: &Catalog) -> Reading {
    let mut reading = Reading::default();
    let Some(format) = program.settings_format else {
        return reading;
    };
    let files: Vec<_> = program.settings.iter().filter_map(ParsedFile::of).collect();
    for file in &files {
        match format {
            Format::ClaudeCode => claude_code::read(file, catalog, &mut reading),
            Format::Codex => codex::read(file, &files, catalog, &mut reading),
            Format::GeminiCli => gemini_cli::read(file, &files, catalog, &mut reading),
            Format::Opencode => opencode::read(file, catalog, &mut reading),
        }
        hooks::read(format, file, catalog, &mut reading);
    }
    // The rest are about the program's own tools, or about other servers.
    reading
        .rules
        .retain(|rule| !rule.meant.is_empty() || rule.mistake.is_some());
    reading
}

struct ParsedFile<'a> {
    file: &'a SettingsFile,
    document: Document<'a>,
}

impl<'a> ParsedFile<'a> {
    fn of(file: &'a SettingsFile) -> Option<Self> {
        Some(Self {
            file,
            document: file.document()?,
        })
    }

    fn root(&self) -> Node<'_> {
        Node {
            file: self,
            path: Vec::new(),
            value: &self.document.value,
        }
    }
}

/// A value that knows where it stands.
#[derive(Clone)]
struct Node<'a> {
    file: &'a ParsedFile<'a>,
    path: Vec<String>,
    value: &'a Value,
}

impl<'a> Node<'a> {
    fn child(&self, step: &str, value: &'a Value) -> Self {
        let path = self.path.iter().cloned().chain([step.to_owned()]).collect();
        Self {
            file: self.file,
            path,
            value,
        }
    }

    fn get(&self, key: &str) -> Self {
        self.child(key, &self.value[key])
    }

    fn entries(&self) -> Vec<(&'a str, Self)> {
        let entries = self.value.as_object().into_iter().flatten();
        entries
            .map(|(key, value)| (key.as_str(), self.child(key, value)))
            .collect()
    }

    fn items(&self) -> Vec<Self> {
        let items = self.value.as_array().into_iter().flatten().enumerate();
        items
            .map(|(index, value)| self.child(&index.to_string(), value))
            .collect()
    }

    /// The string that it is, or those in the list that it is.
    fn strings(&self) -> Vec<(&'a str, Self)> {
        let nodes = if self.value.is_array() {
            self.items()
        } else {
            vec![self.clone()]
        };
        nodes
            .into_iter()
            .filter_map(|node| Some((node.value.as_str()?, node)))
            .collect()
    }

    fn place(&self) -> Place {
        let line = self.file.document.line_of(&self.path);
        Place {
            file: self.file.file.from.clone(),
            line,
            path: self.path.clone(),
        }
    }

    /// A rule here, which the program applies to `tools`.
    fn rule(&self, action: Action, name: &str, tools: Vec<Arc<Tool>>, rank: i64) -> FileRule {
        FileRule {
            place: self.place(),
            name: name.to_owned(),
            text: format!("{} {}", word(&action), brief(name, 80)),
            action,
            meant: tools.clone(),
            matched: tools,
            rank,
            is_broad: name.contains('*'),
            condition: None,
            hook: None,
            mistake: None,
            likely_cause: None,
            spellings: Vec::new(),
            is_key: false,
        }
    }
}

fn tools_where(tools: &[Arc<Tool>], keep: impl Fn(&Tool) -> bool) -> Vec<Arc<Tool>> {
    tools.iter().filter(|tool| keep(tool)).cloned().collect()
}

/// Names in backticks, as a list in a sentence.
fn quoted(names: &[String]) -> String {
    some_of(
        &names
            .iter()
            .map(|name| format!("`{name}`"))
            .collect::<Vec<_>>(),
        12,
    )
}

impl FileRule {
    /// If the program takes `name` for none of `tools`, works out what it was meant for.
    /// `syntax` says how the program wants a name, and `format` spells it so.
    fn check_name(&mut self, name: &str, tools: &[Arc<Tool>], format: Format, syntax: &str) {
        if !self.matched.is_empty() {
            return;
        }
        self.meant = meant_by(name, tools);
        self.spellings = unique(self.meant.iter().map(|tool| tool_name(format, tool)));
        if !self.meant.is_empty() {
            self.mistake = Explanation::new(syntax, format!("write {}", quoted(&self.spellings)));
            return;
        }
        let Some(prefix) = tools
            .iter()
            .map(|tool| prefix(format, &tool.server))
            .find(|prefix| name.starts_with(prefix))
        else {
            return;
        };
        // The shared prefix would make every name seem near.
        let names = tools.iter().map(|tool| tool_name(format, tool));
        let names: Vec<_> = names
            .filter_map(|name| Some(name.strip_prefix(&prefix)?.to_owned()))
            .collect();
        let nearest = did_you_mean(&name[prefix.len()..], &names);
        let fix = nearest.map(|question| question.replacen('`', &format!("`{prefix}"), 1));
        self.mistake =
            Explanation::new("no tool has such a name", fix.unwrap_or("remove it".into()));
    }

    /// Notes that the program takes no notice of it, however its name is spelt.
    fn ignore(&mut self, mistake: Option<Explanation>) {
        self.matched.clear();
        self.spellings.clear();
        self.mistake = mistake;
    }

    pub fn is_meant_for(&self, tool: &Tool) -> bool {
        self.meant.iter().any(|meant| meant.id == tool.id)
    }

    /// Whether the program is known to apply it to this call.
    pub fn applies_to(&self, tool: &Tool, args: &Value) -> bool {
        self.matched.iter().any(|matched| matched.id == tool.id) && self.covers(tool, args)
    }

    fn covers(&self, tool: &Tool, args: &Value) -> bool {
        self.condition
            .as_ref()
            .is_none_or(|condition| (condition.holds)(tool, args))
    }
}

impl Reading {
    /// The place among the rules of the one that explains why a call met with `action`.
    pub fn deciding(&self, tool: &Tool, args: &Value, action: Action) -> Option<usize> {
        let explains = |rule: &FileRule| {
            rule.applies_to(tool, args)
                && (rule.action == action || rule.action.stops() && action.stops())
        };
        let rules = self
            .rules
            .iter()
            .enumerate()
            .filter(|(_, rule)| explains(rule));
        rules
            .max_by_key(|(_, rule)| (rule.hook.is_none(), rule.rank))
            .map(|(index, _)| index)
    }
}
