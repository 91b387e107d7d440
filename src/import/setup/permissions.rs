//! The permission files of Claude Code, Codex, Gemini CLI and opencode, and the host that runs a
//! program on them.
//!
//! The host only points to each file. Such a file often holds keys, so none of it is copied.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::document::{entries, field};
use crate::error::Mistake;
use crate::host::program::{Document, Format, Syntax};
use crate::import::files;
use crate::import::toml_text::{comment, string};
use crate::import::words::free_name;
use crate::project::Project;
use crate::text::{read_bytes, unique};

/// As much as `[program] settings` takes.
const LARGEST_MIB: u64 = 1;
const USUAL_NAMES: [&str; 6] = [
    "settings.json",
    "settings.local.json",
    "config.toml",
    "hooks.json",
    "opencode.json",
    "opencode.jsonc",
];
/// Gemini CLI reads every TOML file in this folder.
const POLICIES: &str = ".gemini/policies";

/// A file of one program's settings, or Gemini CLI's folder of policies.
#[derive(PartialEq)]
pub struct PermissionFile {
    pub path: PathBuf,
    pub program: Format,
    /// It says which tools may run, and not only where the servers are.
    pub has_rules: bool,
}

impl PermissionFile {
    /// Goes by the file's place and name, and else by what is in it. The error is a settings file
    /// that cannot be read, since a host that named it would keep the project from loading.
    pub fn recognise(given: &Path) -> Result<Option<Self>, Mistake> {
        let path = absolute(given);
        if path.ends_with(POLICIES) && has_policies(&path) {
            return Ok(Some(Self {
                path,
                program: Format::GeminiCli,
                has_rules: true,
            }));
        }
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let Some(syntax) = Syntax::of_path(&name) else {
            return Ok(None);
        };
        let has_usual_name = USUAL_NAMES.contains(&name.as_str()) || is_policy(&path);
        let by_name = if has_usual_name {
            Format::of_path(&path.to_string_lossy())
        } else {
            None
        };
        let by_rules = match read(given, syntax) {
            Ok(root) => program_with_rules_like(&root),
            Err(why) if by_name.is_some() => return Err(why),
            Err(_) => None,
        };
        let program = by_name
            .or(by_rules)
            .filter(|program| !program.places(&name).is_empty());
        Ok(program.map(|program| Self {
            path,
            program,
            has_rules: by_rules.is_some(),
        }))
    }

    /// The file beside it from which the same program takes its servers.
    pub fn servers_beside(&self) -> Option<PathBuf> {
        let file = match self.program {
            Format::ClaudeCode => self.own_folder(".claude")?.with_file_name(".mcp.json"),
            Format::GeminiCli => self.own_folder(".gemini")?.join("settings.json"),
            Format::Codex | Format::Opencode => return None,
        };
        file.is_file().then_some(file)
    }

    /// Whether the program reads other settings from the same folder.
    pub fn has_companions(&self) -> bool {
        self.companions().iter().any(|path| *path != self.path)
    }

    /// All the settings that the program reads from the same folder.
    fn companions(&self) -> Vec<PathBuf> {
        let (folder, names) = match self.program {
            Format::ClaudeCode => (".claude", ["settings.json", "settings.local.json"]),
            Format::Codex => (".codex", ["config.toml", "hooks.json"]),
            Format::GeminiCli => (".gemini", ["settings.json", "policies"]),
            Format::Opencode => return Vec::new(),
        };
        let Some(folder) = self.own_folder(folder) else {
            return Vec::new();
        };
        let paths = names.iter().map(|name| folder.join(name));
        paths
            .filter(|path| path.is_file() || has_policies(path))
            .collect()
    }

    fn own_folder(&self, name: &str) -> Option<&Path> {
        self.path
            .ancestors()
            .take(3)
            .find(|folder| folder.ends_with(name))
    }

    /// Gemini CLI treats a workspace's policies otherwise than the user's own. Tested as the user's,
    /// which is where a bare path goes, a rule that it ignores would seem to hold.
    fn is_workspace_policies(&self) -> bool {
        let users_own = dirs::home_dir().map(|home| home.join(POLICIES));
        self.path.ends_with(POLICIES) && users_own.as_ref() != Some(&self.path)
    }

    /// Its item in a host's `settings`.
    fn entry(&self, project: &Path) -> String {
        let from = string(&self.written_path(project));
        if self.is_workspace_policies() {
            format!("{{ from = {from}, to = \"work/{POLICIES}\" }}")
        } else {
            from
        }
    }

    /// Its path as a host's file gives it: from the project or the user's home, where it can be.
    pub fn written_path(&self, project: &Path) -> String {
        portable_path(&self.path, project)
    }
}

/// With each `..` resolved, so that paths can be compared. Links stay, since their names matter.
fn absolute(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path)
        .unwrap_or(path.into())
        .components()
    {
        if part == std::path::Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
        }
    }
    resolved
}

fn portable_path(path: &Path, project: &Path) -> String {
    let project = absolute(project);
    // A project is often a folder of the repository whose settings it tests.
    let repository = project
        .ancestors()
        .position(|folder| folder.join(".git").exists());
    let mut outer_folders = project
        .ancestors()
        .take(repository.unwrap_or(0) + 1)
        .enumerate();
    let from_project = outer_folders.find_map(|(levels, folder)| {
        Some(Path::new(&"../".repeat(levels)).join(path.strip_prefix(folder).ok()?))
    });
    let from_home = || Some(Path::new("~").join(path.strip_prefix(dirs::home_dir()?).ok()?));
    let portable = from_project.or_else(from_home).unwrap_or(path.into());
    portable
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

fn is_policy(path: &Path) -> bool {
    path.extension() == Some("toml".as_ref())
        && path.parent().is_some_and(|up| up.ends_with(POLICIES))
}

fn has_policies(folder: &Path) -> bool {
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .any(|file| is_policy(&file.path()))
}

/// Reads it as strictly as a host's `[program] settings` will.
pub fn read(path: &Path, syntax: Syntax) -> Result<Value, Mistake> {
    let name = path.display();
    let text = String::from_utf8(read_bytes(path, LARGEST_MIB)?).map_err(|_| {
        format!("{name} is not UTF-8, so the program cannot read it; save it as UTF-8")
    })?;
    let document =
        Document::parse(syntax, &text).map_err(|why| format!("{name} {why}; mend it"))?;
    Ok(document.value)
}

/// The program whose permission rules these settings hold, if they hold any.
fn program_with_rules_like(root: &Value) -> Option<Format> {
    let has = |table: &Value, keys: &[&str]| !field(table, keys).is_null();
    let a_server_has =
        |list: &str, keys: &[&str]| entries(&root[list]).any(|(_, server)| has(server, keys));
    if has(
        &root["permissions"],
        &["allow", "ask", "deny", "defaultmode"],
    ) || has(&root["hooks"], &["pretooluse"])
    {
        return Some(Format::ClaudeCode);
    }
    let codex_keys = [
        "defaulttoolsapprovalmode",
        "enabledtools",
        "disabledtools",
        "tools",
    ];
    if has(root, &["approvalpolicy", "approvalsreviewer"])
        || a_server_has("mcp_servers", &codex_keys)
    {
        return Some(Format::Codex);
    }
    if has(&root["rule"][0], &["decision"])
        || a_server_has("mcpServers", &["trust", "includetools", "excludetools"])
        || ["allowed", "excluded"]
            .iter()
            .any(|key| root["mcp"][key].is_array())
        || ["allowed", "exclude"]
            .iter()
            .any(|key| root["tools"][key].is_array())
    {
        return Some(Format::GeminiCli);
    }
    let is_action = |value: &Value| {
        ["allow", "ask", "deny"]
            .iter()
            .any(|action| value == action)
    };
    let permission = &root["permission"];
    let has_permissions = is_action(permission)
        || entries(permission).any(|(_, rule)| is_action(rule) || rule.is_object());
    let switches_tools =
        root["mcp"].is_object() && entries(&root["tools"]).any(|(_, on)| on.is_boolean());
    (has_permissions || switches_tools).then_some(Format::Opencode)
}

/// Adds the settings that each program reads along with these, since a rule in one file can undo a
/// rule in another. Claude Code's `settings.local.json` is one person's and is not in git, so a
/// host that named it would not load on other checkouts: it gets a warning instead.
pub fn with_companions(
    mut settings: Vec<PermissionFile>,
    project: &Path,
    warnings: &mut Vec<String>,
) -> Result<Vec<PermissionFile>, Mistake> {
    for path in unique(settings.iter().flat_map(PermissionFile::companions)) {
        if settings.iter().any(|file| file.path == path) {
            continue;
        }
        if path.ends_with("settings.local.json") {
            warnings.push(format!(
                "Claude Code also reads {}, which is left out because it is personal. To test with \
                 it, add it to `settings` in the host's file",
                portable_path(&path, project)
            ));
            continue;
        }
        // A folder of policies takes the place of each file in it.
        settings.retain(|file| !file.path.starts_with(&path));
        settings.extend(PermissionFile::recognise(&path)?);
    }
    Ok(unique(settings))
}

/// A host that runs a real program on the user's own settings.
#[derive(Serialize)]
pub struct ProgramHost {
    pub name: String,
    pub program: Format,
    /// As the host's file names them.
    pub settings: Vec<String>,
    #[serde(skip)]
    entries: Vec<String>,
}

/// A host for each program, with all of that program's files.
pub fn hosts(settings: &[PermissionFile], project: &Path) -> Vec<ProgramHost> {
    let mut by_program = IndexMap::new();
    for file in settings {
        let host = by_program.entry(file.program.name()).or_insert_with(|| {
            let is_free = |name: &str| !files::exists(project, &format!("hosts/{name}.toml"));
            let name = free_name(&format!("my-{}", file.program.name()), is_free);
            ProgramHost {
                name,
                program: file.program,
                settings: Vec::new(),
                entries: Vec::new(),
            }
        });
        host.settings.push(file.written_path(project));
        host.entries.push(file.entry(project));
    }
    by_program.into_values().collect()
}

impl ProgramHost {
    /// The name of a host of the project that already has all of these settings.
    pub fn imported_before<'a>(&self, project: &'a Project) -> Option<&'a str> {
        let has_them = |text: &str| {
            let file: Value = toml::from_str(text).unwrap_or_default();
            let named = crate::json::strings(&file["program"]["settings"]);
            self.settings
                .iter()
                .all(|path| named.contains(&path.as_str()))
        };
        let host = project
            .hosts
            .iter()
            .find(|host| has_them(&host.source.text))?;
        Some(&host.name)
    }

    /// Its path in the project, and its text.
    pub fn file(&self) -> (String, String) {
        let heading = comment(&format!(
            "The real {}, with your own settings. They are read from where they are at each run, \
             so none of their secrets is copied here.",
            self.program.title()
        ));
        let text = format!(
            "{heading}extends = \"live:{}\"\n\n[program]\nsettings = [{}]\n{}",
            self.program.name(),
            self.entries.join(", "),
            include_str!("files/approval.toml"),
        );
        (format!("hosts/{}.toml", self.name), text)
    }
}
