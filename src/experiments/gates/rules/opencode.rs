//! opencode's `permission`, in which the last rule that matches wins.

use std::sync::Arc;

use serde::Deserialize;

use super::{Explanation, FileRule, Node, ParsedFile, Reading, tools_where};
use crate::experiments::gates::arguments::Condition;
use crate::experiments::gates::spelling::{fits, tool_name};
use crate::host::approval::Action;
use crate::host::program::Format::Opencode;
use crate::json::{strings, word};
use crate::mcp::{Catalog, Tool};

const SYNTAX: &str = "opencode names a tool SERVER_TOOL, with `_` for any dot";
#[rustfmt::skip]
const OWN_TOOLS: [&str; 13] = [
    "read", "write", "edit", "patch", "bash", "glob", "grep", "list", "task", "skill", "question",
    "webfetch", "websearch",
];

/// The older `tools` table is read ahead of every permission.
pub const TOOLS_TABLE: i64 = -1;
const WORKSPACE: i64 = 100_000;
const AGENT: i64 = 200_000;

pub fn read(file: &ParsedFile, catalog: &Catalog, reading: &mut Reading) {
    let root = file.root();
    for (name, node) in root.get("tools").entries() {
        if *node.value == false {
            reading.rules.push(named(
                &node,
                Action::Deny,
                name,
                &catalog.tools,
                TOOLS_TABLE,
            ));
        }
    }
    let first_rank = if file.file.is_in_workspace() {
        WORKSPACE
    } else {
        0
    };
    read_permission(&root.get("permission"), first_rank, &catalog.tools, reading);
    let agent = root
        .get("agent")
        .get(root.value["default_agent"].as_str().unwrap_or("build"));
    read_permission(
        &agent.get("permission"),
        AGENT + first_rank,
        &catalog.tools,
        reading,
    );
}

fn read_permission(permission: &Node, first_rank: i64, tools: &[Arc<Tool>], reading: &mut Reading) {
    let action_of = |node: &Node| Action::deserialize(node.value).ok();
    if let Some(action) = action_of(permission) {
        reading
            .rules
            .push(permission.rule(action, "*", tools.to_vec(), first_rank));
    }
    for (rank, (name, node)) in (first_rank..).zip(permission.entries()) {
        if let Some(action) = action_of(&node) {
            reading.rules.push(named(&node, action, name, tools, rank));
        }
        for (pattern, inner) in node.entries() {
            let Some(action) = action_of(&inner) else {
                continue;
            };
            let mut rule = named(&node, action, name, tools, rank);
            if pattern != "*" && !rule.meant.is_empty() {
                on_arguments(&mut rule, &inner, name, pattern);
            }
            reading.rules.push(rule);
        }
    }
}

fn named(node: &Node, action: Action, name: &str, tools: &[Arc<Tool>], rank: i64) -> FileRule {
    let matched = tools_where(tools, |tool| fits(name, "*?", &tool_name(Opencode, tool)));
    let mut rule = node.rule(action, name, matched, rank);
    rule.is_key = true;
    if !OWN_TOOLS.contains(&name) {
        rule.check_name(name, tools, Opencode, SYNTAX);
    }
    rule
}

fn on_arguments(rule: &mut FileRule, node: &Node, name: &str, pattern: &str) {
    rule.place = node.place();
    rule.text += &format!(" for {pattern}");
    let fix = match rule.action {
        Action::Allow => "remove it".to_owned(),
        action => format!("write `\"{name}\": \"{}\"`, for every call", word(&action)),
    };
    rule.ignore(Explanation::new(
        "opencode matches no pattern against an MCP tool's arguments",
        fix,
    ));
    let pattern = pattern.to_owned();
    rule.condition = Some(Condition {
        names: Vec::new(),
        literals: vec![pattern.replace('*', "")],
        holds: Arc::new(move |_, args| strings(args).iter().any(|text| fits(&pattern, "*?", text))),
    });
}
