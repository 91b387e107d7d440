//! The servers in the MCP configs of Claude Desktop, Claude Code, Cursor, VS Code, Codex, Gemini CLI
//! and opencode.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::Value;

use super::document::{self, entries, field};
use super::entry::Entry;
use super::permissions::{PermissionFile, with_companions};
use crate::error::Mistake;
use crate::import::words::free_name;
use crate::project::ServerSpec;
use crate::text::{list, suggest};

/// Folders that hold a workspace's settings, and not its files.
const SETTINGS_FOLDERS: [&str; 6] = [
    ".vscode",
    ".cursor",
    ".claude",
    ".codex",
    ".gemini",
    ".opencode",
];

/// What the files given to `--from` hold.
#[derive(Default)]
pub struct Configs {
    pub servers: IndexMap<String, ServerSpec>,
    /// The files that hold a host program's permission rules.
    pub settings: Vec<PermissionFile>,
    pub warnings: Vec<String>,
}

struct Config {
    root: Value,
    /// Where its relative paths start.
    workspace: PathBuf,
    /// It becomes a host, which keeps what it says about the tools.
    is_settings: bool,
}

impl Config {
    fn has_servers(&self) -> bool {
        !listed(&self.root, &self.workspace).is_empty()
    }
}

/// Takes the servers named in `only`, or else every one that is switched on.
pub fn read(paths: &[PathBuf], only: &[String], project: &Path) -> Result<Configs, Mistake> {
    let mut found = Configs::default();
    let mut configs = Vec::new();
    let mut settings = Vec::new();
    for path in paths {
        let recognised = PermissionFile::recognise(path)?;
        let is_policy_folder = recognised.is_some() && path.is_dir();
        let root = if is_policy_folder {
            Value::Null
        } else {
            document::read(path)?
        };
        let mut config = Config {
            root,
            workspace: workspace(path),
            is_settings: false,
        };
        // A file that only lists servers would make a host that tests nothing of the user's.
        if let Some(file) = recognised
            && (file.has_rules || file.has_companions() || !config.has_servers())
        {
            config.is_settings = true;
            settings.push(file);
        }
        configs.push(config);
    }
    if !configs.iter().any(Config::has_servers)
        && let Some(path) = settings.iter().find_map(PermissionFile::servers_beside)
    {
        configs.push(Config {
            root: document::read(&path)?,
            workspace: workspace(&path),
            is_settings: false,
        });
    }
    found.settings = with_companions(settings, project, &mut found.warnings)?;
    let files = list(paths.iter().map(|path| path.display().to_string()), "and");
    found
        .add_servers(&configs, only, project)
        .map_err(|why| Mistake(format!("{files}: {why}")))?;
    Ok(found)
}

impl Configs {
    fn add_servers(
        &mut self,
        configs: &[Config],
        only: &[String],
        project: &Path,
    ) -> Result<(), Mistake> {
        let mut names = Vec::new();
        for config in configs {
            // A later file may only add rules to a server that an earlier one defines.
            let defined: Vec<_> = self.servers.keys().cloned().collect();
            for (name, entry) in listed(&config.root, &config.workspace) {
                names.push(name);
                let is_named = only.contains(name);
                if defined.contains(name) || !only.is_empty() && !is_named {
                    continue;
                }
                let spec = if entry.is_off() && !is_named {
                    Err("it is switched off; name it with --server to use it".into())
                } else {
                    entry.spec(project)
                };
                match spec {
                    Ok(spec) => {
                        let name = free_name(name, |name| !self.servers.contains_key(name));
                        self.warnings.extend(entry.unread_sign_in(&name));
                        if !config.is_settings {
                            self.warnings.extend(entry.hidden_tools(&name));
                        }
                        self.servers.insert(name, spec);
                    }
                    Err(why) => {
                        self.warnings
                            .push(format!("the server {name} was left out: {why}"));
                    }
                }
            }
        }
        if let Some(name) = only
            .iter()
            .find(|name| !names.contains(name) && !names.is_empty())
        {
            return Err(Mistake(format!(
                "no server is named `{name}`; {}",
                suggest(name, &names)
            )));
        }
        if !self.servers.is_empty() {
            return Ok(());
        }
        if names.is_empty() {
            self.warnings.push(
                if self.settings.is_empty() {
                    NO_SERVER
                } else {
                    ONLY_RULES
                }
                .into(),
            );
        }
        Err(self.warnings.join("\n").into())
    }
}

const NO_SERVER: &str = "it lists no server under `mcpServers`, `servers`, `mcp_servers` or `mcp`; \
                         give the file that does, or use `hostsim init -- COMMAND`";
const ONLY_RULES: &str = "it holds permission rules, but lists no server; add the file that does \
                          with a second --from. Or make the project with `hostsim init -- COMMAND`, \
                          and then give this file to `hostsim import`";

/// The folder that a config's relative paths start from.
fn workspace(config: &Path) -> PathBuf {
    let config = std::path::absolute(config).unwrap_or(config.into());
    let folder = config.parent().unwrap_or(&config);
    match folder.parent() {
        Some(outer) if SETTINGS_FOLDERS.iter().any(|name| folder.ends_with(name)) => outer.into(),
        _ => folder.into(),
    }
}

fn listed<'a>(root: &'a Value, workspace: &'a Path) -> Vec<(&'a String, Entry<'a>)> {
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
        // Claude Code's `statusLine` and the like have a command too, of the type "command".
        let is_server = |entry: &Value| {
            !field(entry, &["command", "url"]).is_null() && entry["type"] != "command"
        };
        let top = entries(root).chain(entries(field(root, &["mcp"])));
        let top = top.filter(|(_, entry)| is_server(entry));
        listed.extend(top.map(|(name, keys)| {
            (
                name,
                Entry {
                    keys,
                    folder: workspace,
                },
            )
        }));
    }
    listed
}
