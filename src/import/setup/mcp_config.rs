//! The MCP configs of Claude Desktop, Claude Code, Cursor, VS Code and Codex.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use regex::{Captures, regex};
use serde_json::Value;

use super::variables::variable_name;
use crate::checked::Seconds;
use crate::error::Mistake;
use crate::import::words::free_name;
use crate::project::ServerSpec;
use crate::text::{read_text, suggest};

const LARGEST_MIB: u64 = 16;
const DEEPEST: usize = 64;

type Specs = IndexMap<String, ServerSpec>;

/// The servers named in `only`, or else every one that is switched on.
pub fn read(
    path: &Path,
    only: &[String],
    project: &Path,
    warnings: &mut Vec<String>,
) -> Result<Specs, Mistake> {
    let text = read_text(path, LARGEST_MIB)?;
    let is_toml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    let path_or_same = std::path::absolute(path).unwrap_or(path.into());
    let in_file = |why| Mistake(format!("{}: {why}", path.display()));
    let (root, workspace) = (parse(&text, is_toml).map_err(in_file)?, workspace(&path_or_same));
    let mut servers = Specs::new();
    for (name, entry) in listed(&root, only, &workspace).map_err(in_file)? {
        let spec = match entry.is_off() && only.is_empty() {
            true => Err("it is switched off; name it with --server to use it".into()),
            false => entry.spec(project),
        };
        match spec {
            Ok(spec) => _ = servers.insert(free_name(name, |n| !servers.contains_key(n)), spec),
            Err(why) => warnings.push(format!("the server {name} was left out: {why}")),
        }
    }
    if servers.is_empty() { Err(in_file(warnings.join("\n").into())) } else { Ok(servers) }
}

/// The folder that a config's relative paths start from.
fn workspace(config: &Path) -> PathBuf {
    let folder = config.parent().unwrap_or(config);
    let is_settings = [".vscode", ".cursor", ".codex"].iter().any(|name| folder.ends_with(name));
    folder.parent().filter(|_| is_settings).unwrap_or(folder).into()
}

/// Errors give a line but never quote it, since it may hold a secret.
fn parse(text: &str, is_toml: bool) -> Result<Value, Mistake> {
    let text = crate::import::input::unwrapped(text);
    if text.trim().is_empty() {
        return Err("the file is empty; give the config that lists your servers".into());
    }
    if is_toml || !text.trim_start().starts_with(['{', '/']) && text.contains("[mcp_servers") {
        return toml::from_str(text).map_err(|error| {
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            Mistake(
                match text.lines().nth(line - 1).is_some_and(|written| written.contains('\u{a0}')) {
                    true => {
                        format!("line {line} holds a no-break space; retype it as a plain one")
                    }
                    false => {
                        format!("line {line} is not valid TOML ({}); mend it", error.message())
                    }
                },
            )
        });
    }
    // The parser has no limit of its own, and would overflow the stack.
    if is_too_deep(text) {
        return Err(Mistake(format!(
            "it is nested deeper than the limit of {DEEPEST} levels; flatten it"
        )));
    }
    json5::from_str(text).map_err(|error| format!("it is not valid JSON ({error}); mend it").into())
}

fn is_too_deep(json: &str) -> bool {
    let token = regex!(
        r#"(?s)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|//[^\n\x{2028}\x{2029}]*|/\*.*?\*/|[\[\]{}]"#
    );
    let mut level = 0_usize;
    token.find_iter(json).any(|token| {
        level += usize::from(matches!(token.as_str(), "[" | "{"));
        level = level.saturating_sub(matches!(token.as_str(), "]" | "}").into());
        level > DEEPEST
    })
}

/// The value under one of these keys, however its words are cased and joined.
fn field<'a>(table: &'a Value, names: &[&str]) -> &'a Value {
    let plain = |key: &str| key.to_lowercase().replace(['_', '-'], "");
    let found = entries(table).find(|(key, _)| names.contains(&&*plain(key)));
    found.map_or(&Value::Null, |(_, value)| value)
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

fn listed<'a>(
    root: &'a Value,
    only: &[String],
    workspace: &'a Path,
) -> Result<Vec<(&'a String, Entry<'a>)>, Mistake> {
    let mut holders = vec![(root, workspace), (field(root, &["mcp"]), workspace)];
    // Claude Code keeps each folder's own servers beside the global ones.
    holders.extend(entries(field(root, &["projects"])).map(|(dir, own)| (own, Path::new(dir))));
    let mut listed: Vec<_> = (holders.into_iter())
        .flat_map(|(holder, folder)| {
            let own = entries(field(holder, &["mcpservers", "servers", "mcp.servers"]));
            own.map(move |(name, keys)| (name, Entry { keys, folder }))
        })
        .collect();
    if listed.is_empty() {
        // A plugin's .mcp.json has its servers at the top.
        let is_server = |entry| !field(entry, &["command", "url"]).is_null();
        let top = entries(root).filter(|(_, entry)| is_server(entry));
        listed.extend(top.map(|(name, keys)| (name, Entry { keys, folder: workspace })));
    }
    if listed.is_empty() {
        return Err("it lists no server under `mcpServers`, `servers` or `mcp_servers`; \
                    give the file that does, or use `hostsim init -- COMMAND`"
            .into());
    }
    let names = || listed.iter().map(|(name, ..)| *name);
    if let Some(name) = only.iter().find(|name| !names().any(|known| known == *name)) {
        return Err(Mistake(format!("no server is named `{name}`; {}", suggest(name, names()))));
    }
    listed.retain(|(name, _)| only.is_empty() || only.contains(name));
    Ok(listed)
}

struct Entry<'a> {
    keys: &'a Value,
    folder: &'a Path,
}

impl Entry<'_> {
    fn is_off(&self) -> bool {
        field(self.keys, &["disabled"]) == true || field(self.keys, &["enabled"]) == false
    }

    fn spec(&self, project: &Path) -> Result<ServerSpec, Mistake> {
        let seconds = |key| Seconds::try_from(self.get(&[key])?.parse::<f64>().ok()?).ok();
        let mut spec = ServerSpec {
            start_timeout_s: seconds("startuptimeoutsec"),
            timeout_s: seconds("tooltimeoutsec"),
            ..ServerSpec::default()
        };
        let reference = |name: &str| format!("${{{name}}}");
        let mut words = self.list("command")?;
        if let Some(url) = self.get(&["url", "serverurl", "httpurl"]) {
            if field(self.keys, &["type", "transport"]) == "sse" {
                return Err("it uses the old SSE transport; give its streamable HTTP address \
                            with `hostsim init --url`"
                    .into());
            }
            spec.url = Some(url);
            spec.headers = self.table(&["headers", "httpheaders"])?;
            let from_variables = self.table(&["envhttpheaders"])?.into_iter();
            spec.headers.extend(from_variables.map(|(header, name)| (header, reference(&name))));
            if let Some(name) = self.get(&["bearertokenenvvar"]) {
                spec.headers.insert("Authorization".into(), format!("Bearer {}", reference(&name)));
            }
            return Ok(spec);
        }
        let args = self.list("args")?;
        // Cursor takes a whole command line where the others take a program.
        if let [line] = words.as_slice()
            && args.is_empty()
            && !self.folder.join(line).exists()
            && !line.contains(['"', '\'', '\\'])
        {
            words = line.split_whitespace().map(str::to_owned).collect();
        }
        if words.is_empty() {
            return Err("it has neither a `command` nor a `url`; add one".into());
        }
        words.extend(args);
        match self.get(&["cwd"]).map(|cwd| self.folder.join(cwd)) {
            Some(cwd) if cfg!(unix) => {
                let enter = ["sh", "-c", r#"cd "$0" && exec "$@""#, &cwd.to_string_lossy()];
                words.splice(0..0, enter.map(str::to_owned));
            }
            cwd => super::anchor(&mut words, cwd.as_deref().unwrap_or(self.folder), project),
        }
        spec.command = Some(words);
        if let Some(file) = self.get(&["envfile"]) {
            spec.env = super::env_file::parse(&read_text(&self.folder.join(file), 1)?);
        }
        spec.env.extend(self.table(&["env"])?);
        let passed = self.list("envvars")?.into_iter();
        spec.env.extend(passed.map(|name| (name.clone(), format!("${{{name}:-}}"))));
        Ok(spec)
    }

    fn get(&self, keys: &[&str]) -> Option<String> {
        self.text(field(self.keys, keys))
    }

    /// A plain value, with the editors' own variables put into the project's form.
    fn text(&self, value: &Value) -> Option<String> {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => return None,
        };
        let translate = |found: &Captures| match (found[1].split_once(':'), &found[1]) {
            (Some(("env", name)), _) => format!("${{{name}}}"),
            (Some(("input", id)), _) => format!("${{{}}}", variable_name(id)),
            (_, "workspaceFolder" | "workspaceRoot" | "CLAUDE_PLUGIN_ROOT") => {
                self.folder.to_string_lossy().into_owned()
            }
            (_, "workspaceFolderBasename") => {
                self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
            }
            (_, "userHome") => if cfg!(windows) { "${USERPROFILE}" } else { "${HOME}" }.into(),
            (_, "pathSeparator" | "/") => std::path::MAIN_SEPARATOR.into(),
            _ => found[0].to_owned(),
        };
        Some(regex!(r"\$\{([^}]*)\}").replace_all(&text, translate).into_owned())
    }

    fn list(&self, key: &str) -> Result<Vec<String>, Mistake> {
        let texts = match field(self.keys, &[key]) {
            Value::Null => Some(Vec::new()),
            Value::Array(items) => items.iter().map(|item| self.text(item)).collect(),
            one => self.text(one).map(|text| vec![text]),
        };
        texts.ok_or_else(|| format!("its `{key}` is not a list of strings; mend it").into())
    }

    fn table(&self, keys: &[&str]) -> Result<BTreeMap<String, String>, Mistake> {
        let table = field(self.keys, keys);
        let given = entries(table).filter(|(_, value)| !value.is_null());
        let texts: Option<_> =
            given.map(|(key, value)| Some((key.clone(), self.text(value)?))).collect();
        texts
            .filter(|_| table.is_null() || table.is_object())
            .ok_or_else(|| format!("its `{}` is not a table of strings; mend it", keys[0]).into())
    }
}
