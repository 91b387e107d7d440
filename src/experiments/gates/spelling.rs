//! What each program calls a server's tool in its rules, and what a misspelt rule was meant for.

use std::sync::Arc;

use regex::Regex;

use crate::host::program::Format;
use crate::mcp::Tool;
use crate::text::{head, tail};

const GEMINI_LONGEST_NAME: usize = 63;

/// The name by which a rule of this program means exactly this tool.
pub fn tool_name(format: Format, tool: &Tool) -> String {
    let name = tool.published_name();
    match format {
        Format::Codex => name.to_owned(),
        Format::ClaudeCode | Format::Opencode => prefix(format, &tool.server) + &plain(name, "_-"),
        Format::GeminiCli => {
            let full = prefix(format, &tool.server) + &plain(name, "_-.:");
            if full.len() <= GEMINI_LONGEST_NAME {
                return full;
            }
            format!("{}...{}", head(&full, 30), tail(&full, 30))
        }
    }
}

/// How the names of a server's tools begin.
pub fn prefix(format: Format, server: &str) -> String {
    match format {
        Format::ClaudeCode => format!("mcp__{}__", plain(server, "_-")),
        Format::Codex => String::new(),
        Format::GeminiCli if server.starts_with("mcp_") => format!("{}_", plain(server, "_-.:")),
        Format::GeminiCli => format!("mcp_{}_", plain(server, "_-.:")),
        Format::Opencode => format!("{}_", plain(server, "_-")),
    }
}

/// With `_` for each UTF-16 unit that is no ASCII letter or digit and not among `kept`.
fn plain(name: &str, kept: &str) -> String {
    let spell = |c: char| {
        if c.is_ascii_alphanumeric() || kept.contains(c) {
            c.into()
        } else {
            "_".repeat(c.len_utf16())
        }
    };
    name.chars().map(spell).collect()
}

/// Whether `name` fits `pattern`, in which only the characters in `wildcards` are special.
pub fn fits(pattern: &str, wildcards: &str, name: &str) -> bool {
    if !pattern.contains(|c| wildcards.contains(c)) {
        return pattern == name;
    }
    let piece = |c: char| match c {
        '*' if wildcards.contains(c) => ".*".to_owned(),
        '?' if wildcards.contains(c) => ".".to_owned(),
        _ => regex::escape(&c.to_string()),
    };
    let pattern: String = pattern.chars().map(piece).collect();
    Regex::new(&format!("(?s)^{pattern}$")).is_ok_and(|pattern| pattern.is_match(name))
}

/// The tools that a person would take `pattern` to mean: in any program's syntax, in any letter
/// case, and with any separators.
pub fn meant_by(pattern: &str, tools: &[Arc<Tool>]) -> Vec<Arc<Tool>> {
    let loose = |text: &str| -> String {
        let kept = text
            .chars()
            .filter(|c| c.is_alphanumeric() || "*?".contains(*c));
        kept.flat_map(char::to_lowercase).collect()
    };
    let pattern = loose(pattern);
    let is_meant = |tool: &&Arc<Tool>| {
        let name = loose(tool.published_name());
        let server = loose(&tool.server);
        let forms = [
            format!("mcp{server}{name}"),
            format!("{server}{name}"),
            format!("mcp{server}"),
            server,
            name,
        ];
        forms.iter().any(|form| fits(&pattern, "*?", form))
    };
    tools.iter().filter(is_meant).cloned().collect()
}
