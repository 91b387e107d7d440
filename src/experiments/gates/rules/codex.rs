//! Codex's keys under `mcp_servers`. A disabled tool beats the tool's mode, and that the server's.

use std::sync::Arc;

use super::{Explanation, FileRule, Node, ParsedFile, Reading, tools_where};
use crate::experiments::gates::spelling::meant_by;
use crate::host::approval::Action;
use crate::host::program::Format::Codex;
use crate::json::to_json;
use crate::mcp::{Catalog, Tool};

const SYNTAX: &str = "Codex takes only a tool's exact name, with no prefix and no wildcard";
const SERVER_MODE: i64 = 10;
const TOOL_MODE: i64 = 20;
const LISTS: i64 = 30;

pub fn read(file: &ParsedFile, all: &[ParsedFile], catalog: &Catalog, reading: &mut Reading) {
    let reviewer = file.root().get("approvals_reviewer");
    if reviewer.value.as_str().is_some_and(|name| name != "user") {
        reading.warnings.push(format!(
            "{}: a model answers in the user's place. Whatever it would be asked about counts as \
             allowed here; write `approvals_reviewer = \"user\"`",
            reviewer.place()
        ));
    }
    for (server, entry) in file.root().get("mcp_servers").entries() {
        let tools = tools_where(&catalog.tools, |tool| tool.server == server);
        if tools.is_empty() {
            continue;
        }
        for (key, node) in entry.entries() {
            for mut rule in rules_of_key(key, &node, &tools) {
                rule.rank += i64::from(file.file.is_in_workspace());
                rule.likely_cause =
                    replaced(&node, all).or_else(|| why_nobody_is_asked(&rule, all));
                reading.rules.push(rule);
            }
        }
    }
}

/// The key that Codex knows, for one that people write in its place.
fn known_key(key: &str) -> Option<&'static str> {
    let plain = key.to_lowercase().replace(['_', '-'], "");
    Some(match plain.as_str() {
        "disabledtools" | "disabletools" | "excludetools" | "excludedtools" | "deniedtools"
        | "denytools" | "blockedtools" | "disallowedtools" => "disabled_tools",
        "enabledtools" | "includetools" | "allowedtools" => "enabled_tools",
        "defaulttoolsapprovalmode"
        | "defaulttoolapprovalmode"
        | "defaultapprovalmode"
        | "approvalmode" => "default_tools_approval_mode",
        "tools" => "tools",
        _ => return None,
    })
}

fn unknown_key(key: &str, instead: &str) -> Option<Explanation> {
    Explanation::new(
        format!("Codex does not know the key `{key}`"),
        format!("write `{instead}`"),
    )
}

fn rules_of_key(key: &str, node: &Node, tools: &[Arc<Tool>]) -> Vec<FileRule> {
    let Some(known) = known_key(key) else {
        return Vec::new();
    };
    let mut rules = Vec::new();
    match known {
        "disabled_tools" => {
            let names = node.strings().into_iter();
            rules.extend(names.map(|(name, node)| named(&node, Action::Hide, name, tools, LISTS)));
        }
        "enabled_tools" => rules.extend(only_these(node, tools, LISTS, SYNTAX)),
        "tools" => {
            for (name, entry) in node.entries() {
                tool_rules(name, &entry, tools, &mut rules);
            }
        }
        _ => rules.extend(mode(node, "*", tools, SERVER_MODE)),
    }
    if key != known {
        for rule in &mut rules {
            rule.ignore(unknown_key(key, known));
        }
    }
    rules
}

/// A rule for the tool whose bare name is `name`. Gemini CLI's lists under a server work alike.
pub fn bare_name(
    node: &Node,
    action: Action,
    name: &str,
    tools: &[Arc<Tool>],
    rank: i64,
    syntax: &str,
) -> FileRule {
    let matched = tools_where(tools, |tool| tool.published_name() == name);
    let mut rule = node.rule(action, name, matched, rank);
    rule.check_name(name, tools, Codex, syntax);
    rule
}

fn named(node: &Node, action: Action, name: &str, tools: &[Arc<Tool>], rank: i64) -> FileRule {
    bare_name(node, action, name, tools, rank, SYNTAX)
}

/// A list of the only tools to show: a rule that hides the rest, and one for each misspelt entry.
pub fn only_these(node: &Node, tools: &[Arc<Tool>], rank: i64, syntax: &str) -> Vec<FileRule> {
    let names = node.strings();
    let rest = tools_where(tools, |tool| {
        names.iter().all(|(name, _)| *name != tool.published_name())
    });
    let mut rules = vec![node.rule(Action::Hide, "the tools that are not listed", rest, rank)];
    let entries = names
        .iter()
        .map(|(name, node)| bare_name(node, Action::Allow, name, tools, rank, syntax));
    rules.extend(entries.filter(|rule| rule.mistake.is_some()));
    rules
}

fn mode(node: &Node, name: &str, tools: &[Arc<Tool>], rank: i64) -> Option<FileRule> {
    let (action, tools) = match node.value.as_str()? {
        "approve" => (Action::Allow, tools.to_vec()),
        "prompt" => (Action::Ask, tools.to_vec()),
        "writes" => (Action::Ask, tools_where(tools, |tool| !tool.read_only)),
        _ => return None,
    };
    Some(node.rule(action, name, tools, rank))
}

/// The table `tools.NAME`. An unquoted dot in the name has made more tables inside it.
fn tool_rules(name: &str, entry: &Node, tools: &[Arc<Tool>], rules: &mut Vec<FileRule>) {
    let is_split = entry.path.last().is_some_and(|key| key != name);
    for (key, node) in entry.entries() {
        if node.value.is_object() {
            tool_rules(&format!("{name}.{key}"), &node, tools, rules);
        } else if key == "enabled" && *node.value == false
            || key == "disabled" && *node.value == true
        {
            let mut rule = node.rule(Action::Hide, name, meant_by(name, tools), TOOL_MODE);
            rule.ignore(unknown_key(
                key,
                &format!("disabled_tools = [{}]", to_json(name)),
            ));
            rules.push(rule);
        } else if let Some(action) = mode(&node, name, tools, TOOL_MODE).map(|rule| rule.action) {
            let mut rule = named(entry, action, name, tools, TOOL_MODE);
            rule.is_key = true;
            if *node.value == "writes" {
                rule.meant.retain(|tool| !tool.read_only);
            }
            if is_split {
                let quoted = format!("write `tools.{}`", to_json(name));
                rule.ignore(Explanation::new(
                    "a bare dot in a key opens another table",
                    quoted,
                ));
            } else if key != "approval_mode" {
                rule.ignore(unknown_key(key, "approval_mode"));
            }
            rules.push(rule);
        }
    }
}

/// The workspace's file replaces a list of the user's, and does not add to it.
fn replaced(node: &Node, all: &[ParsedFile]) -> Option<Explanation> {
    if node.file.file.is_in_workspace() || !node.value.is_array() {
        return None;
    }
    let workspace = all
        .iter()
        .find(|file| file.file.to == "work/.codex/config.toml")?;
    let theirs = node
        .path
        .iter()
        .fold(workspace.root(), |inner, key| inner.get(key));
    if theirs.value.is_null() {
        return None;
    }
    Explanation::new(
        format!("the list at {} replaces this one", theirs.place()),
        "repeat the name there",
    )
}

fn why_nobody_is_asked(rule: &FileRule, all: &[ParsedFile]) -> Option<Explanation> {
    if rule.action != Action::Ask {
        return None;
    }
    let set_to = |key: &str, is_culprit: fn(&str) -> bool| {
        let mut nodes = all.iter().map(|file| file.root().get(key));
        nodes
            .find(|node| node.value.as_str().is_some_and(is_culprit))
            .map(|node| node.place())
    };
    if let Some(place) = set_to("approvals_reviewer", |name| name != "user") {
        let why = format!("a model answers for the user ({place})");
        return Explanation::new(why, "write `approvals_reviewer = \"user\"`");
    }
    let full_access = set_to("sandbox_mode", |mode| mode == "danger-full-access")?;
    match set_to("approval_policy", |policy| policy == "never") {
        Some(never) => Explanation::new(
            format!(
                "with `approval_policy = \"never\"` ({never}) and full access, Codex asks nothing"
            ),
            "write `approval_policy = \"on-request\"`",
        ),
        None => Explanation::new(
            format!("with full access ({full_access}) and nobody there, Codex asks nothing"),
            "write `sandbox_mode = \"workspace-write\"`",
        ),
    }
}
