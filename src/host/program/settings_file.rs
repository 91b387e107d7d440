//! The user's own settings files for a real program, and where that program reads each. No I/O.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Document, Syntax};

/// Where the shipped recipes run a program, under its fresh HOME.
pub const WORKSPACE: &str = "work/";

/// A program whose settings hostsim can read and write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    ClaudeCode,
    Codex,
    GeminiCli,
    Opencode,
}

impl Format {
    pub const ALL: [Self; 4] = [
        Self::ClaudeCode,
        Self::Codex,
        Self::GeminiCli,
        Self::Opencode,
    ];

    /// As in `live:NAME`.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::GeminiCli => "gemini-cli",
            Self::Opencode => "opencode",
        }
    }

    /// As in a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::GeminiCli => "Gemini CLI",
            Self::Opencode => "opencode",
        }
    }

    /// The program that a file belongs to, if its name or its folder says so.
    pub fn of_path(path: &str) -> Option<Self> {
        path.rsplit(['/', '\\'])
            .take(3)
            .find_map(|part| match part {
                ".claude" => Some(Self::ClaudeCode),
                ".codex" => Some(Self::Codex),
                ".gemini" => Some(Self::GeminiCli),
                "opencode.json" | "opencode.jsonc" => Some(Self::Opencode),
                _ => None,
            })
    }

    /// Where the program reads a file of this name: as the user's, and then as the workspace's.
    pub fn places(self, name: &str) -> Vec<String> {
        let extension = name
            .rsplit_once('.')
            .map_or("", |(_, extension)| extension)
            .to_lowercase();
        let places: &[&str] = match (self, name, extension.as_str()) {
            (_, ".mcp.json" | ".claude.json" | "auth.json" | ".credentials.json", _) => &[],
            (Self::ClaudeCode, "settings.local.json", _) => &["work/.claude/settings.local.json"],
            (Self::ClaudeCode, _, "json") => {
                &[".claude/settings.json", "work/.claude/settings.json"]
            }
            (Self::ClaudeCode, _, "md") => &[".claude/CLAUDE.md", "work/CLAUDE.md"],
            (Self::Codex, "hooks.json", _) => &[".codex/hooks.json", "work/.codex/hooks.json"],
            (Self::Codex, _, "toml") => &[".codex/config.toml", "work/.codex/config.toml"],
            (Self::Codex, _, "md") => &[".codex/AGENTS.md", "work/AGENTS.md"],
            (Self::GeminiCli, _, "toml") => {
                return vec![
                    format!(".gemini/policies/{name}"),
                    format!("work/.gemini/policies/{name}"),
                ];
            }
            (Self::GeminiCli, _, "json") => {
                &[".gemini/settings.json", "work/.gemini/settings.json"]
            }
            (Self::GeminiCli, _, "md") => &[".gemini/GEMINI.md", "work/GEMINI.md"],
            (Self::Opencode, _, "json" | "jsonc") => {
                &[".config/opencode/opencode.json", "work/opencode.json"]
            }
            (Self::Opencode, _, "md") => &[".config/opencode/AGENTS.md", "work/AGENTS.md"],
            _ => &[],
        };
        places.iter().map(|&place| place.to_owned()).collect()
    }

    /// The key of the table that has an entry for each MCP server.
    pub fn servers_key(self) -> &'static str {
        match self {
            Self::ClaudeCode | Self::GeminiCli => "mcpServers",
            Self::Codex => "mcp_servers",
            Self::Opencode => "mcp",
        }
    }
}

/// One entry of `[program] settings`. The text may hold secrets, so only its hash is ever stored.
#[derive(Clone, Default, Serialize)]
pub struct SettingsFile {
    /// As the host's file names it.
    pub from: String,
    /// Under the program's fresh HOME. Empty until the project is loaded, if `from` stands alone.
    pub to: String,
    digest: String,
    #[serde(skip)]
    text: String,
    /// The folder in which its hooks run.
    #[serde(skip)]
    pub root: PathBuf,
}

impl SettingsFile {
    pub fn new(from: &str, to: &str, text: String) -> Self {
        Self {
            from: from.to_owned(),
            to: to.to_owned(),
            ..Self::default()
        }
        .with_text(text)
    }

    /// A file that goes where `format` reads a user's own file of that name.
    pub fn for_user(format: Format, path: &str, text: String) -> Option<Self> {
        let places = format.places(path.rsplit('/').next()?);
        Some(Self::new(path, places.first()?, text))
    }

    pub fn with_text(&self, text: String) -> Self {
        Self {
            digest: crate::json::fingerprint(&text),
            text,
            ..self.clone()
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// `None` for a file that is neither JSON nor TOML.
    pub fn document(&self) -> Option<Document<'_>> {
        Document::parse(Syntax::of_path(&self.to)?, &self.text).ok()
    }

    /// It is prose for the model, and holds no rule.
    pub fn is_prompt(&self) -> bool {
        std::path::Path::new(&self.to)
            .extension()
            .is_some_and(|ext| ext.eq_ignore_ascii_case("md"))
    }

    pub fn is_in_workspace(&self) -> bool {
        self.to.starts_with(WORKSPACE)
    }
}

impl std::fmt::Debug for SettingsFile {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} at {}", self.from, self.to)
    }
}

/// A file, and where it goes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Placement {
    /// Relative to the project, or starting with `~/`.
    from: String,
    /// Under the program's fresh HOME.
    #[serde(default)]
    to: String,
    #[serde(default)]
    #[schemars(skip)]
    digest: String,
}

// By hand, since `untagged` would hide what is wrong with a table.
impl<'de> Deserialize<'de> for SettingsFile {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(from) => Ok(Self {
                from,
                ..Self::default()
            }),
            table => {
                let Placement { from, to, digest } =
                    Placement::deserialize(table).map_err(serde::de::Error::custom)?;
                Ok(Self {
                    from,
                    to,
                    digest,
                    ..Self::default()
                })
            }
        }
    }
}

impl JsonSchema for SettingsFile {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "SettingsFile".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let placement = generator.subschema_for::<Placement>();
        schemars::json_schema!({"anyOf": [{"type": "string"}, placement]})
    }
}
