//! The MCP configs of Claude Desktop, Claude Code, Cursor, VS Code, Codex and opencode.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use regex::regex;
use serde_json::Value;

use super::entry::{Entry, entries, field};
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
            Ok(spec) => {
                let name = free_name(name, |name| !servers.contains_key(name));
                warnings.extend(entry.hidden_tools(&name));
                servers.insert(name, spec);
            }
            Err(why) => warnings.push(format!("the server {name} was left out: {why}")),
        }
    }
    if servers.is_empty() { Err(in_file(warnings.join("\n").into())) } else { Ok(servers) }
}

/// The folder that a config's relative paths start from.
fn workspace(config: &Path) -> PathBuf {
    let folder = config.parent().unwrap_or(config);
    let is_settings =
        [".vscode", ".cursor", ".codex", ".opencode"].iter().any(|name| folder.ends_with(name));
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
        // A plugin's .mcp.json has its servers at the top, and opencode directly under `mcp`.
        let is_server = |entry| !field(entry, &["command", "url"]).is_null();
        let top = entries(root).chain(entries(field(root, &["mcp"])));
        let top = top.filter(|(_, entry)| is_server(entry));
        listed.extend(top.map(|(name, keys)| (name, Entry { keys, folder: workspace })));
    }
    if listed.is_empty() {
        return Err("it lists no server under `mcpServers`, `servers`, `mcp_servers` or `mcp`; \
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
