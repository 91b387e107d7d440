//! A program's settings files in the making: where each kind of setting goes, and in what words.

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::experiments::gates::spelling::{prefix, tool_name};
use crate::host::approval::Action;
use crate::host::program::{Format, Syntax};
use crate::json::word;
use crate::mcp::Tool;

const CHARS_A_TOKEN: usize = 4;
const GEMINI_POLICY: &str = ".gemini/policies/hostsim.toml";
/// Both beat `trust` and every other key of Gemini CLI's settings that allows a call.
const GEMINI_TOOL_PRIORITY: u32 = 900;
const GEMINI_SERVER_PRIORITY: u32 = 800;

#[derive(Clone)]
pub struct Draft {
    format: Format,
    /// By path. A prompt's file is one string.
    pub files: IndexMap<&'static str, Value>,
}

impl Draft {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            files: IndexMap::new(),
        }
    }

    /// Adds keys to the program's main file.
    pub fn set(&mut self, keys: Value) {
        let path = match self.format {
            Format::ClaudeCode => ".claude/settings.json",
            Format::Codex => ".codex/config.toml",
            Format::GeminiCli => ".gemini/settings.json",
            Format::Opencode => "opencode.json",
        };
        self.add(path, &keys);
    }

    /// Adds keys to a server's entry in that file.
    pub fn set_for_server(&mut self, server: &str, keys: Value) {
        self.set(json!({self.format.servers_key(): {server: keys}}));
    }

    fn add(&mut self, path: &'static str, keys: &Value) {
        append(self.files.entry(path).or_insert(Value::Null), keys);
    }

    /// A rule for one tool. All four programs deny a tool by hiding it.
    pub fn rule(&mut self, tool: &Tool, action: Action) {
        let action = action.min(Action::Deny);
        let name = tool_name(self.format, tool);
        match self.format {
            Format::ClaudeCode => self.set(json!({"permissions": {word(&action): [name]}})),
            Format::Opencode => self.set(json!({"permission": {name: action}})),
            Format::Codex if action.stops() => {
                self.set_for_server(&tool.server, json!({"disabled_tools": [name]}));
            }
            Format::Codex => {
                let mode = json!({"approval_mode": codex_mode(action)});
                self.set_for_server(&tool.server, json!({"tools": {name: mode}}));
            }
            Format::GeminiCli => {
                let rule = json!({
                    "toolName": name,
                    "decision": gemini_decision(action),
                    "priority": GEMINI_TOOL_PRIORITY,
                });
                self.add(GEMINI_POLICY, &json!({"rule": [rule]}));
            }
        }
    }

    /// What happens to a tool of `server` that has no rule. It has to come ahead of the rules.
    /// `shown` are its tools that stay usable. Gives what the program will do, which may be looser.
    pub fn default_rule(&mut self, server: &str, action: Action, shown: &[&Tool]) -> Action {
        let action = action.min(Action::Deny);
        let every_tool = prefix(self.format, server) + "*";
        match self.format {
            // Its deny or ask would beat every allow, and it asks about a tool with no rule.
            Format::ClaudeCode if action != Action::Allow => return Action::Ask,
            Format::ClaudeCode => self.set(json!({"permissions": {"allow": [every_tool]}})),
            Format::Opencode => self.set(json!({"permission": {every_tool: action}})),
            Format::Codex => {
                self.set_for_server(
                    server,
                    json!({"default_tools_approval_mode": codex_mode(action)}),
                );
                if action.stops() {
                    let names: Vec<_> = shown.iter().map(|tool| tool.published_name()).collect();
                    self.set_for_server(server, json!({"enabled_tools": names}));
                }
            }
            Format::GeminiCli => {
                let rule = json!({
                    "mcpName": server,
                    "toolName": "*",
                    "decision": gemini_decision(action),
                    "priority": GEMINI_SERVER_PRIORITY,
                });
                self.add(GEMINI_POLICY, &json!({"rule": [rule]}));
            }
        }
        action
    }

    pub fn limit_results(&mut self, chars: usize) {
        let tokens = (chars / CHARS_A_TOKEN).max(1);
        self.set(match self.format {
            Format::ClaudeCode => json!({"env": {"MAX_MCP_OUTPUT_TOKENS": tokens.to_string()}}),
            Format::Codex => json!({"tool_output_token_limit": tokens}),
            Format::GeminiCli => json!({"tools": {"truncateToolOutputThreshold": chars}}),
            Format::Opencode => json!({"tool_output": {"max_bytes": chars}}),
        });
    }

    pub fn limit_time(&mut self, server: &str, seconds: f64) {
        let millis = (seconds * 1000.0).ceil() as u64;
        match self.format {
            Format::ClaudeCode => {
                self.set(json!({"env": {"MCP_TOOL_TIMEOUT": millis.to_string()}}));
            }
            Format::Codex => self.set_for_server(server, json!({"tool_timeout_sec": seconds})),
            Format::GeminiCli | Format::Opencode => {
                self.set_for_server(server, json!({"timeout": millis}));
            }
        }
    }

    pub fn add_paragraph(&mut self, text: &str) {
        let path = match self.format {
            Format::ClaudeCode => ".claude/CLAUDE.md",
            Format::Codex => ".codex/AGENTS.md",
            Format::GeminiCli => ".gemini/GEMINI.md",
            Format::Opencode => "AGENTS.md",
        };
        let file = self.files.entry(path).or_insert(Value::Null);
        let earlier = file
            .as_str()
            .map(|earlier| format!("{earlier}\n"))
            .unwrap_or_default();
        *file = format!("{earlier}{text}\n").into();
    }

    pub fn has_entry_for(&self, server: &str) -> bool {
        self.files
            .values()
            .any(|file| file[self.format.servers_key()][server].is_object())
    }

    /// Each file's path and text.
    pub fn texts(&self) -> Vec<(&'static str, String)> {
        self.files
            .iter()
            .map(|(path, value)| (*path, file_text(path, value)))
            .collect()
    }
}

pub fn file_text(path: &str, value: &Value) -> String {
    match (Syntax::of_path(path), value) {
        (Some(syntax), _) => syntax.write(value),
        (None, text) => text.as_str().unwrap_or_default().to_owned(),
    }
}

/// Adds to tables and to lists. A key that gets a new value goes last, where opencode wants it.
pub fn append(target: &mut Value, more: &Value) {
    match (target, more) {
        (Value::Array(items), Value::Array(more)) => {
            for item in more {
                if !items.contains(item) {
                    items.push(item.clone());
                }
            }
        }
        (Value::Object(table), Value::Object(more)) => {
            for (key, value) in more {
                if !value.is_object() && !value.is_array() {
                    table.shift_remove(key);
                }
                append(table.entry(key).or_insert(Value::Null), value);
            }
        }
        (target, _) => *target = more.clone(),
    }
}

fn codex_mode(action: Action) -> &'static str {
    if action == Action::Allow {
        "approve"
    } else {
        "prompt"
    }
}

fn gemini_decision(action: Action) -> &'static str {
    match action {
        Action::Allow => "allow",
        Action::Ask => "ask_user",
        Action::Deny | Action::Hide => "deny",
    }
}
