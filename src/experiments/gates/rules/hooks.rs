//! Hooks that run ahead of a call. Three of the programs write them in one form.

use regex::Regex;

use super::{Explanation, Node, ParsedFile, Reading, tools_where};
use crate::driver::program::hook_name;
use crate::experiments::gates::spelling::{meant_by, prefix, tool_name};
use crate::host::approval::Action;
use crate::host::program::Format;
use crate::mcp::Catalog;
use crate::text::unique;

pub fn read(format: Format, file: &ParsedFile, catalog: &Catalog, reading: &mut Reading) {
    // A hook of Codex's sees the same names as one of Claude Code's.
    let (event, naming) = match format {
        Format::ClaudeCode | Format::Codex => ("PreToolUse", Format::ClaudeCode),
        Format::GeminiCli => ("BeforeTool", Format::GeminiCli),
        Format::Opencode => return,
    };
    for group in file.root().get("hooks").get(event).items() {
        let matcher = group.value["matcher"].as_str().unwrap_or("*");
        let matched = tools_where(&catalog.tools, |tool| {
            matches(naming, matcher, &tool_name(naming, tool))
        });
        // Only for a shell's command is it known how it ended.
        let is_shell =
            |hook: &Node| hook.value["type"] == "command" && hook.value["args"].is_null();
        for hook in group
            .get("hooks")
            .items()
            .into_iter()
            .filter(|hook| cfg!(unix) && is_shell(hook))
        {
            let mut rule = hook.rule(Action::Deny, matcher, matched.clone(), i64::MAX);
            rule.text = format!("a {event} hook for {}", crate::text::brief(matcher, 80));
            rule.hook = Some(hook_name(
                file.file,
                hook.value["command"].as_str().unwrap_or_default(),
            ));
            if matched.is_empty() {
                // The program's own tools start with a capital.
                let names = matcher
                    .split('|')
                    .filter(|name| !name.starts_with(char::is_uppercase));
                rule.meant = names
                    .flat_map(|name| meant_by(name, &catalog.tools))
                    .collect();
                let spellings = unique(rule.meant.iter().map(|tool| {
                    let mut siblings = catalog
                        .tools
                        .iter()
                        .filter(|other| other.server == tool.server);
                    let is_whole_server = siblings.all(|other| rule.is_meant_for(other));
                    if is_whole_server {
                        prefix(naming, &tool.server) + ".*"
                    } else {
                        tool_name(naming, tool)
                    }
                }));
                if !spellings.is_empty() {
                    rule.place = group.get("matcher").place();
                    let fix = format!("write `{}`", spellings.join("|"));
                    rule.mistake = Explanation::new(
                        "the hook's matcher has to fit a tool's whole name, and it fits none",
                        fix,
                    );
                }
            }
            reading.rules.push(rule);
        }
    }
}

fn matches(naming: Format, matcher: &str, name: &str) -> bool {
    let is_list = matcher
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-|".contains(c));
    match matcher {
        "" | "*" => true,
        _ if is_list && naming == Format::ClaudeCode => matcher.split('|').any(|one| one == name),
        _ => Regex::new(matcher).is_ok_and(|matcher| matcher.is_match(name)),
    }
}
