//! Gemini CLI's policy files, and the keys of its settings that act as rules with a fixed priority.

use std::sync::Arc;

use regex::Regex;
use serde_json::Value;

use super::codex::{bare_name, only_these};
use super::{Explanation, FileFault, FileRule, Node, ParsedFile, Reading, quoted, tools_where};
use crate::experiments::gates::arguments::Condition;
use crate::experiments::gates::spelling::{prefix, tool_name};
use crate::host::approval::Action;
use crate::host::program::Format::GeminiCli;
use crate::host::program::Syntax;
use crate::json::to_json;
use crate::mcp::{Catalog, Tool, schema};

const SYNTAX: &str = "Gemini CLI names a tool mcp_SERVER_TOOL, or by its bare name in a rule that has \
                      `mcpName`. A `*` cannot stand for part of a name";
const LIST_SYNTAX: &str =
    "this list takes only a tool's exact name, with no prefix and no wildcard";
#[rustfmt::skip]
const OWN_TOOLS: [&str; 10] = [
    "read_file", "write_file", "list_directory", "replace", "glob", "grep_search",
    "run_shell_command", "web_fetch", "google_web_search", "save_memory",
];

/// On the scale of a policy's `priority`. At a tie the setting wins.
const ALLOWED_SERVER: i64 = 100;
const TRUSTED_SERVER: i64 = 200;
const TOOL_LISTS: [(&str, Action, i64); 3] = [
    ("allowed", Action::Allow, 300),
    ("confirmationRequired", Action::Ask, 350),
    ("exclude", Action::Deny, 400),
];
const NEVER_LOADED: i64 = 1000;
/// Leaves room below each priority for the order of the rules, of which the first wins.
const RANKS_A_PRIORITY: i64 = 10_000;

/// The lowest `priority` that beats a rule of this rank.
pub fn priority_above(rank: i64) -> i64 {
    (rank + RANKS_A_PRIORITY - 1) / RANKS_A_PRIORITY + 1
}

pub fn read(file: &ParsedFile, all: &[ParsedFile], catalog: &Catalog, reading: &mut Reading) {
    let first = reading.rules.len();
    match file.document.syntax {
        Syntax::Json => read_settings(&file.root(), &catalog.tools, reading),
        Syntax::Toml => read_policy(file, &catalog.tools, reading),
    }
    for rule in reading.rules[first..]
        .iter_mut()
        .filter(|rule| rule.action == Action::Ask)
    {
        rule.likely_cause = trusted(rule, all).or(rule.likely_cause.take());
    }
}

/// A higher priority lets a deny beat `trust`, but no question is ever put for a trusted server.
fn trusted(rule: &FileRule, all: &[ParsedFile]) -> Option<Explanation> {
    let mut keys = all.iter().flat_map(|file| {
        rule.meant
            .iter()
            .map(|tool| file.root().get("mcpServers").get(&tool.server).get("trust"))
    });
    let place = keys.find(|trust| *trust.value == true)?.place();
    let why = format!("`trust` at {place} skips every question, at any priority");
    Explanation::new(why, "remove `trust`, and allow tools by rule")
}

fn read_settings(root: &Node, all: &[Arc<Tool>], reading: &mut Reading) {
    let rules = &mut reading.rules;
    let of_server = |server: &str| tools_where(all, |tool| tool.server == server);
    for (server, entry) in root.get("mcpServers").entries() {
        let tools = of_server(server);
        let trust = entry.get("trust");
        if *trust.value == true {
            let rank = TRUSTED_SERVER * RANKS_A_PRIORITY;
            rules.push(trust.rule(Action::Allow, "* by `trust`", tools.clone(), rank));
        }
        let rank = NEVER_LOADED * RANKS_A_PRIORITY;
        for (name, node) in entry.get("excludeTools").strings() {
            rules.push(bare_name(
                &node,
                Action::Hide,
                name,
                &tools,
                rank,
                LIST_SYNTAX,
            ));
        }
        if entry.value["includeTools"].is_array() {
            rules.extend(only_these(
                &entry.get("includeTools"),
                &tools,
                rank,
                LIST_SYNTAX,
            ));
        }
    }
    for (server, node) in root.get("mcp").get("allowed").strings() {
        let rank = ALLOWED_SERVER * RANKS_A_PRIORITY;
        rules.push(node.rule(Action::Allow, "* by `mcp.allowed`", of_server(server), rank));
    }
    for (key, action, priority) in TOOL_LISTS {
        for (name, node) in root.get("tools").get(key).strings() {
            rules.push(named(
                &node,
                action,
                name,
                None,
                all,
                priority * RANKS_A_PRIORITY,
            ));
        }
    }
}

fn read_policy(file: &ParsedFile, all: &[Arc<Tool>], reading: &mut Reading) {
    let from = &file.file.from;
    let mut fault = |node: &Node, why: &str, fix: &str| {
        let explanation = Explanation {
            why: why.into(),
            fix: fix.into(),
        };
        reading.faults.push(FileFault {
            place: node.place(),
            explanation,
        });
    };
    if file.file.is_in_workspace() {
        fault(
            &file.root(),
            "it reads policies only from the user's HOME, never from a workspace",
            "move it to ~/.gemini/policies/",
        );
    } else if !from.starts_with(['~', '/']) && from.contains(".gemini/policies") {
        reading.warnings.push(format!(
            "{from} was tried as a file in ~/.gemini/policies/. Gemini CLI reads no policy from a \
             workspace, so each user has to copy it there"
        ));
    }
    for (order, entry) in (1..).zip(file.root().get("rule").items()) {
        let priority = entry.value["priority"]
            .as_i64()
            .filter(|priority| (0..1000).contains(priority));
        if priority.is_none() {
            fault(
                &entry,
                "every rule needs a `priority` from 0 to 999, and this one has none",
                "add `priority = 500`",
            );
        }
        if entry.value["toolName"].is_null() {
            fault(
                &entry,
                "this rule has no `toolName`",
                "add `toolName = \"*\"`",
            );
        }
        let action = match entry.value["decision"].as_str() {
            Some("allow") => Action::Allow,
            Some("ask_user") => Action::Ask,
            Some("deny") => Action::Deny,
            _ => {
                let fix = "write `allow`, `ask_user` or `deny`";
                fault(
                    &entry.get("decision"),
                    "it does not know this `decision`",
                    fix,
                );
                continue;
            }
        };
        if !is_for_every_session(entry.value) {
            continue;
        }
        let rank = priority.unwrap_or_default() * RANKS_A_PRIORITY - order;
        let server = entry.value["mcpName"].as_str();
        let mut names = entry.get("toolName").strings();
        if names.is_empty() {
            names.push(("*", entry.clone()));
        }
        for (name, node) in names {
            let mut rule = named(&node, action, name, server, all, rank);
            narrow_by_annotations(&mut rule, &entry.value["toolAnnotations"]);
            rule.condition = entry.value["argsPattern"]
                .as_str()
                .and_then(|pattern| condition(pattern, &rule.meant));
            reading.rules.push(rule);
        }
    }
}

fn is_for_every_session(rule: &Value) -> bool {
    let in_default_mode = rule["modes"]
        .as_array()
        .is_none_or(|modes| modes.contains(&"default".into()));
    in_default_mode && rule["subagent"].is_null() && rule["interactive"].is_null()
}

fn named(
    node: &Node,
    action: Action,
    name: &str,
    server: Option<&str>,
    all: &[Arc<Tool>],
    rank: i64,
) -> FileRule {
    let tools = tools_where(all, |tool| {
        server.is_none_or(|server| ["*", &tool.server].contains(&server))
    });
    let matched = tools_where(&tools, |tool| {
        let prefix = prefix(GeminiCli, &tool.server);
        let full_name = tool_name(GeminiCli, tool);
        let is_bare_name = server.is_some() && format!("{prefix}{name}") == full_name;
        is_bare_name || ["*", "mcp_*", &format!("{prefix}*"), &full_name].contains(&name)
    });
    let mut rule = node.rule(action, name, matched, rank);
    if server.is_some() || !OWN_TOOLS.contains(&name) {
        rule.check_name(name, &tools, GeminiCli, SYNTAX);
    }
    let Some(server) = server else { return rule };
    // Beside `mcpName`, a name goes without its prefix.
    let prefix = prefix(GeminiCli, server);
    if !rule.spellings.is_empty()
        && let Some(mistake) = &mut rule.mistake
    {
        for spelling in &mut rule.spellings {
            *spelling = spelling
                .strip_prefix(&prefix)
                .unwrap_or(spelling)
                .to_owned();
        }
        mistake.fix = format!("write {}", quoted(&rule.spellings));
    } else if rule.meant.is_empty() && !tools.is_empty() {
        let names = tools.iter().map(|tool| tool.published_name());
        rule.mistake =
            Explanation::new("no tool has such a name", crate::text::suggest(name, names));
    }
    rule
}

/// The protocol gives a missing hint a default. Gemini CLI does not.
fn narrow_by_annotations(rule: &mut FileRule, wanted: &Value) {
    let Some(wanted) = wanted.as_object() else {
        return;
    };
    let has_all = |annotations: &Value| {
        wanted
            .iter()
            .all(|(hint, value)| annotations[hint] == *value)
    };
    rule.text += &format!(" with {}", to_json(wanted));
    rule.matched
        .retain(|tool| has_all(&tool.definition["annotations"]));
    if rule.action == Action::Allow {
        rule.meant
            .retain(|tool| has_all(&tool.definition["annotations"]));
        return;
    }
    rule.meant.retain(|tool| has_all(&tool.annotations()));
    let missed = rule
        .meant
        .iter()
        .filter(|tool| !has_all(&tool.definition["annotations"]));
    let names: Vec<_> = missed.map(|tool| tool_name(GeminiCli, tool)).collect();
    if !names.is_empty() {
        rule.likely_cause = Explanation::new(
            "a tool that lacks the annotation does not match, though MCP gives it that default",
            format!("add a rule for {}", quoted(&names)),
        );
    }
}

/// `pattern` is a regular expression over the arguments, as JSON with sorted keys.
fn condition(pattern: &str, tools: &[Arc<Tool>]) -> Option<Condition> {
    let regex = Regex::new(pattern).ok()?;
    let unescaped = pattern
        .replace("\\s", " ")
        .replace("\\b", " ")
        .replace("\\d", " ")
        .replace('\\', "");
    let is_literal = |c: char| c.is_alphanumeric() || "_-/@".contains(c);
    let words = unescaped
        .split(|c| !is_literal(c))
        .filter(|word| !word.is_empty())
        .map(str::to_owned);
    let is_argument = |word: &String| {
        tools
            .iter()
            .any(|tool| schema::properties(tool.schema()).any(|(name, _)| name == word))
    };
    let (names, literals) = words.partition(is_argument);
    let holds = move |_: &Tool, args: &Value| {
        let mut sorted = args.clone();
        sorted.sort_all_objects();
        regex.is_match(&sorted.to_string())
    };
    Some(Condition {
        names,
        literals,
        holds: Arc::new(holds),
    })
}
