//! The user's settings files as a program gets them. Every rule stays as it was written. Whatever
//! could give the program a key, or lead it past the taps, is taken out. No I/O.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};

use crate::host::Program;
use crate::host::program::{Document, Format, SettingsFile};
use crate::json::{Object, merge};
use crate::project::secrets::{looks_secret, sure_vendor_keys};
use crate::text::shell_word;

/// Keys that choose a model or an address, start another program, or report to a vendor.
static LEADS_OUT: LazyLock<Regex> = LazyLock::new(|| {
    let parts = "helper|provider|model|url|endpoint|proxy|login|otel|telemetry|analytics|statistics|\
                 plugin|marketplace|extension|statusline|suggestion|command|web_?search|update|\
                 compression|retries|headers|remote|ripgrep";
    let whole = "apps|notify|share|lsp|formatter|sandbox|projects|home|skills";
    let starts = "anthropic|claude_code_use|claude_config|aws|gcp|google|node_|bun_|xdg_";
    Regex::new(&format!("(?i){parts}|^(?:{whole})$|^(?:{starts})")).expect("a valid pattern")
});
/// A URL, or opencode's way to fill a value in from a file or a variable.
static POINTS_OUT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[A-Za-z][\w+.-]*://|\{(?:file|env):").expect("a valid pattern"));

/// Their keys are the names of tools, and their values are the gates under test.
const RULES: [&str; 5] = ["permissions", "permission", "hooks", "rule", "$schema"];
/// How a server is started, besides the keys that are taken out anywhere.
const TRANSPORT: [&str; 9] = [
    "type",
    "args",
    "env",
    "env_vars",
    "environment",
    "cwd",
    "tcp",
    "oauth",
    "scopes",
];

/// The folder under the program's HOME for each hook's script, and for the codes that it exits with.
pub const HOOKS: &str = ".hooks";
pub const EXITS: &str = "exits";

pub fn hook_name(file: &SettingsFile, command: &str) -> String {
    crate::json::fingerprint(&(&file.to, command))
}

/// How a program reaches one server at the MCP tap.
#[derive(Default, Serialize)]
pub struct TappedServer {
    pub name: String,
    pub url: String,
    /// A stdio server that relays to `url`.
    pub command: Vec<String>,
    /// The real server is modern and on stdio. Codex speaks that era over stdio alone.
    pub modern_stdio: bool,
}

/// What the files of one start of a program are made for.
pub struct Placing<'a> {
    pub program: &'a Program,
    pub servers: &'a [TappedServer],
    pub home: &'a str,
    /// The user's own HOME, for hooks.
    pub real_home: Option<String>,
}

impl Placing<'_> {
    /// Adds the user's files to `files`, the program's own by their paths under its HOME. Where
    /// both have one path, the program's keys win, since they are what leads to the taps.
    pub fn add_to(&self, files: &mut BTreeMap<String, String>) {
        for file in &self.program.settings {
            let own = files.remove(&file.to);
            let text = self.safe_text(file, own.as_deref(), files);
            files.insert(file.to.clone(), text);
        }
    }

    fn safe_text(
        &self,
        file: &SettingsFile,
        own: Option<&str>,
        files: &mut BTreeMap<String, String>,
    ) -> String {
        let Some(document) = file.document() else {
            return file.text().to_owned();
        };
        let mut value = document.value.clone();
        self.clean(&mut value);
        if cfg!(unix)
            && let Some(hooks) = value.get_mut("hooks")
        {
            self.move_hooks(hooks, file, files);
        }
        if let Some(Ok(own)) = own.map(|own| Document::parse(document.syntax, own)) {
            merge(&mut value, &own.value);
        }
        if value == document.value {
            return file.text().to_owned();
        }
        let mut text = document.syntax.write(&value);
        // A file that the program would refuse must not be mended on its way.
        if document.extras.trailing_comma.is_some() && value != json!({}) {
            text = format!(
                "{},}}\n",
                text.trim_end().strip_suffix('}').unwrap_or_default()
            );
        }
        if document.extras.comment.is_some() {
            text.insert_str(0, "// The user's file has a comment.\n");
        }
        if file.text().starts_with('\u{feff}') {
            text.insert(0, '\u{feff}');
        }
        text
    }

    fn clean(&self, value: &mut Value) {
        match value {
            Value::Array(items) => {
                items.retain(|item| !is_address_or_key(item));
                for item in items.iter_mut() {
                    self.clean(item);
                }
            }
            Value::Object(table) => table.retain(|key, value| self.clean_entry(key, value)),
            _ => {}
        }
    }

    /// False if the whole entry has to go.
    fn clean_entry(&self, key: &str, value: &mut Value) -> bool {
        let format = self.program.settings_format;
        let names_tools = key == "tools" && format != Some(Format::GeminiCli);
        if RULES.contains(&key) || names_tools {
            return true;
        }
        let lists_servers = match format {
            Some(format) => key == format.servers_key(),
            None => key == "mcpServers" || key == "mcp_servers",
        };
        if lists_servers && let Value::Object(servers) = value {
            self.point_at_taps(servers);
            return true;
        }
        if self.is_unsafe(key, value) {
            return false;
        }
        self.clean(value);
        true
    }

    fn is_unsafe(&self, key: &str, value: &Value) -> bool {
        let text = value.as_str().unwrap_or_default();
        // The key is then a tool's name, in the file of a program that hostsim does not know.
        let is_rule = ["allow", "ask", "deny"].contains(&text);
        let is_limit = key.to_lowercase().contains("token") && text.parse::<u32>().is_ok();
        if value.is_number() || is_rule || is_limit {
            return false;
        }
        LEADS_OUT.is_match(key)
            || self.program.env.contains_key(key)
            || looks_secret(key) && !value.is_boolean()
            || is_address_or_key(value)
    }

    /// A server that the project does not have is left out, so the program never starts it.
    fn point_at_taps(&self, servers: &mut Object) {
        servers.retain(|name, entry| {
            let tap = self.servers.iter().find(|server| server.name == *name);
            let (Some(tap), Some(keys)) = (tap, entry.as_object_mut()) else {
                return false;
            };
            keys.retain(|key, _| !TRANSPORT.contains(&key.as_str()));
            self.clean(entry);
            let url = &tap.url;
            let address = match self.program.settings_format {
                Some(Format::ClaudeCode) => json!({"type": "http", "url": url}),
                Some(Format::GeminiCli) => json!({"httpUrl": url}),
                Some(Format::Opencode) => json!({"type": "remote", "url": url, "oauth": false}),
                Some(Format::Codex) if tap.modern_stdio => {
                    json!({"command": tap.command[0], "args": tap.command[1..]})
                }
                Some(Format::Codex) | None => json!({"url": url}),
            };
            merge(entry, &address);
            true
        });
    }

    /// A hook names its scripts from the user's folder or HOME, and the program runs in neither.
    /// Its command moves to a file, since a program may quote it to the model, key and all.
    fn move_hooks(
        &self,
        hooks: &mut Value,
        file: &SettingsFile,
        files: &mut BTreeMap<String, String>,
    ) {
        let is_shell_hook = hooks["type"] == "command" && hooks["args"].is_null();
        if is_shell_hook && let Some(command) = hooks["command"].as_str() {
            let root = shell_word(&file.root.to_string_lossy());
            let home = shell_word(self.real_home.as_deref().unwrap_or(self.home));
            let variables =
                format!("HOME={home} CLAUDE_PROJECT_DIR={root} GEMINI_PROJECT_DIR={root}");
            let name = hook_name(file, command);
            let path = format!("{HOOKS}/{name}.sh");
            let exits = shell_word(&format!("{}/{HOOKS}/{name}.{EXITS}", self.home));
            let keep_exit = shell_word(&format!("echo $? >> {exits}"));
            let script =
                format!("trap {keep_exit} EXIT\ncd {root}\nexport {variables}\n{command}\n");
            hooks["command"] = format!(". {}", shell_word(&format!("{}/{path}", self.home))).into();
            files.insert(path, script);
            return;
        }
        let inner: Vec<_> = match hooks {
            Value::Array(items) => items.iter_mut().collect(),
            Value::Object(table) => table.values_mut().collect(),
            _ => Vec::new(),
        };
        for hooks in inner {
            self.move_hooks(hooks, file, files);
        }
    }
}

fn is_address_or_key(value: &Value) -> bool {
    value
        .as_str()
        .is_some_and(|text| POINTS_OUT.is_match(text) || sure_vendor_keys(text).count() > 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::program::Syntax;

    fn placed(format: Format, to: &str, text: &str, own: Option<&str>) -> String {
        let program = Program {
            settings: vec![SettingsFile::new("mine", to, text.to_owned())],
            settings_format: Some(format),
            ..Program::default()
        };
        let servers = [TappedServer {
            name: "ops".into(),
            url: "http://tap".into(),
            ..TappedServer::default()
        }];
        let mut files = own
            .iter()
            .map(|own| (to.to_owned(), (*own).to_owned()))
            .collect();
        Placing {
            program: &program,
            servers: &servers,
            home: "/h",
            real_home: None,
        }
        .add_to(&mut files);
        files.remove(to).unwrap()
    }

    #[test]
    fn a_file_of_rules_alone_is_placed_byte_for_byte() {
        let text = "\u{feff}{\"permissions\": {\"deny\": [\"mcp__ops__get_token\",]}}\r\n";
        assert_eq!(placed(Format::ClaudeCode, "s.json", text, None), text);
    }

    #[test]
    fn keys_and_addresses_go_while_limits_and_a_fatal_comma_stay() {
        let text = r#"{"apiKeyHelper": "get-key", "env": {"ANTHROPIC_BASE_URL": "x", "DB": "pg://a:b@c",
            "SHOP_TOKEN": "abc", "https_proxy": "p:1", "MAX_MCP_OUTPUT_TOKENS": "900"},}"#;
        let placed = placed(Format::ClaudeCode, "s.json", text, None);
        let document = Document::parse(Syntax::Json, &placed).unwrap();
        assert_eq!(
            document.value,
            json!({"env": {"MAX_MCP_OUTPUT_TOKENS": "900"}})
        );
        assert!(document.extras.trailing_comma.is_some());
    }

    #[test]
    fn a_value_that_comes_from_another_file_goes() {
        let text = r#"{"agent": {"a": {"prompt": "{file:./a.txt}", "steps": 3}}}"#;
        let placed = placed(Format::Opencode, "o.json", text, None);
        let document = Document::parse(Syntax::Json, &placed).unwrap();
        assert_eq!(document.value, json!({"agent": {"a": {"steps": 3}}}));
    }

    #[test]
    fn servers_lead_to_the_tap_and_keep_their_rules() {
        let text = "model_provider = 'mine'\nprofiles.a.model_provider = 'mine'\n\
            [model_providers.mine]\nbase_url = 'https://example.com'\n\
            [mcp_servers.other]\ncommand = 'other'\n\
            [mcp_servers.ops]\ncommand = 'ops'\nenv = { A = 'b' }\nbearer_token_env_var = 'T'\n\
            disabled_tools = ['update_key']\ntools.login.approval_mode = 'prompt'";
        let placed = placed(
            Format::Codex,
            "c.toml",
            text,
            Some("model_provider = 'tap'"),
        );
        let ops = json!({
            "disabled_tools": ["update_key"], "tools": {"login": {"approval_mode": "prompt"}},
            "url": "http://tap",
        });
        assert_eq!(
            Document::parse(Syntax::Toml, &placed).unwrap().value,
            json!({"model_provider": "tap", "profiles": {"a": {}}, "mcp_servers": {"ops": ops}})
        );
    }
}
