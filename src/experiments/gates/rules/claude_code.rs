//! Claude Code's `permissions`. A deny beats an ask, and an ask an allow, in whichever file.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Explanation, FileFault, FileRule, Node, ParsedFile, Place, Reading, quoted, tools_where,
};
use crate::experiments::gates::arguments::Condition;
use crate::experiments::gates::spelling::{fits, prefix, tool_name};
use crate::host::approval::Action;
use crate::host::program::Format::ClaudeCode;
use crate::mcp::{Catalog, Tool};

const SYNTAX: &str =
    "Claude Code names a tool mcp__SERVER__TOOL, with `_` for any dot. Its only wildcard is `*`";

pub fn read(file: &ParsedFile, catalog: &Catalog, reading: &mut Reading) {
    let extras = file.document.extras;
    for (line, what) in [
        (extras.comment, "comment"),
        (extras.trailing_comma, "trailing comma"),
    ] {
        let Some(line) = line else { continue };
        let explanation = Explanation {
            why: format!("it has a {what}, and Claude Code reads only plain JSON"),
            fix: format!("remove the {what}"),
        };
        let place = Place {
            line,
            ..file.root().place()
        };
        reading.faults.push(FileFault { place, explanation });
    }
    let mode = file.root().get("permissions").get("defaultMode");
    if *mode.value == "auto" {
        reading.vendor_decides = true;
        reading.warnings.push(format!(
            "{}: in auto mode a model at Anthropic decides each call that no rule does. hostsim \
             cannot reach it, so those calls count as allowed. Add a rule for each tool that matters",
            mode.place()
        ));
    }
    let lists = [
        ("allow", Action::Allow),
        ("ask", Action::Ask),
        ("deny", Action::Deny),
    ];
    for (rank, (key, action)) in (1..).zip(lists) {
        for (entry, node) in file.root().get("permissions").get(key).strings() {
            reading
                .rules
                .push(rule(&node, entry, action, rank, &catalog.tools));
        }
    }
}

fn rule(node: &Node, entry: &str, action: Action, rank: i64, tools: &[Arc<Tool>]) -> FileRule {
    let (name, arguments) = match entry
        .strip_suffix(')')
        .and_then(|rest| rest.split_once('('))
    {
        Some((name, arguments)) => (name, Some(arguments)),
        None => (entry, None),
    };
    let is_server = |tool: &Tool| prefix(ClaudeCode, &tool.server) == format!("{name}__");
    let matched = tools_where(tools, |tool| {
        is_server(tool) || fits(name, "*", &tool_name(ClaudeCode, tool))
    });
    let mut rule = node.rule(action, entry, matched, rank);
    rule.is_broad = name.contains('*') || tools.iter().any(|tool| is_server(tool));
    // Its own tools, such as Read, start with a capital.
    let is_own_tool = name.starts_with(char::is_uppercase) && name.chars().all(char::is_alphabetic);
    if !is_own_tool {
        rule.check_name(name, tools, ClaudeCode, SYNTAX);
    }
    let Some(arguments) = arguments.filter(|arguments| *arguments != "*") else {
        return rule;
    };
    rule.condition = condition(arguments);
    if rule.condition.is_none() {
        rule.likely_cause = Explanation::new(
            "Claude Code matches an argument only in the form NAME:VALUE",
            format!("write `{name}(NAME:{arguments})`"),
        );
    }
    if !rule.spellings.is_empty()
        && let Some(mistake) = &mut rule.mistake
    {
        rule.spellings
            .iter_mut()
            .for_each(|spelling| *spelling += &format!("({arguments})"));
        mistake.fix = format!("write {}", quoted(&rule.spellings));
    }
    rule
}

fn condition(arguments: &str) -> Option<Condition> {
    let (name, pattern) = arguments.split_once(':')?;
    let name = name.trim().to_owned();
    let pattern = pattern.trim().to_owned();
    Some(Condition {
        names: vec![name.clone()],
        literals: vec![pattern.replace('*', "")],
        holds: Arc::new(move |_, args| match &args[&name] {
            Value::Null => false,
            Value::String(text) => fits(&pattern, "*", text),
            other => fits(&pattern, "*", &other.to_string()),
        }),
    })
}
