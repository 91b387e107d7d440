//! The `prompt` dimension: the system prompt and the servers' instructions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::checked::template::{Template, scope};
use crate::error::Mistake;
use crate::mcp::{Catalog, ServerInfo, Tool};
use crate::text::head;

scope!(PromptScope: "tools", "servers", "host", "today");

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Prompt {
    /// A template over `tools`, `servers`, `host` and `today`. Each paragraph is one setting.
    pub system: Option<Template<PromptScope>>,
    /// A file that holds `system`, relative to the project.
    pub system_file: Option<String>,
    /// Whether the servers' own instructions reach the model.
    pub server_instructions: bool,
    /// Where those instructions go.
    pub instructions_in: Place,
    /// Cut each server's instructions to this many characters.
    pub instructions_max: Option<usize>,
    #[serde(skip)]
    pub paragraphs: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    System,
    User,
    Namespace,
}

impl Default for Prompt {
    fn default() -> Self {
        Self {
            system: None,
            system_file: None,
            server_instructions: true,
            instructions_in: Place::System,
            instructions_max: None,
            paragraphs: Vec::new(),
        }
    }
}

impl Prompt {
    /// Renders `system` and splits it at blank lines.
    pub(super) fn render<'a>(
        &self,
        host: &str,
        tools: impl Iterator<Item = &'a Tool>,
        servers: &[ServerInfo],
        today: &str,
    ) -> Result<Vec<String>, Mistake> {
        let Some(system) = &self.system else {
            return Ok(Vec::new());
        };
        let tools: Vec<_> = tools
            .map(|tool| json!({"name": tool.name, "description": tool.description()}))
            .collect();
        let context = json!({"tools": tools, "servers": servers, "host": host, "today": today});
        let text = system.render(&context)?;
        let lines: Vec<&str> = text.lines().collect();
        let paragraphs = lines
            .split(|line| line.trim().is_empty())
            .filter(|run| !run.is_empty());
        Ok(paragraphs
            .map(|run| run.join("\n").trim().to_owned())
            .collect())
    }

    /// The system prompt, and the text ahead of the first question.
    pub(super) fn assemble(&self, catalog: &Catalog) -> (String, String) {
        let instructions = catalog.servers.iter().filter_map(|server| {
            if !self.server_instructions {
                return None;
            }
            let text = server.instructions.as_deref()?;
            let text = head(text, self.instructions_max.unwrap_or(usize::MAX));
            Some(match self.instructions_in {
                Place::Namespace => format!("About the tools of {}: {text}", server.name),
                Place::System | Place::User => text.to_owned(),
            })
        });
        let mut system = self.paragraphs.clone();
        let mut preamble = Vec::new();
        match self.instructions_in {
            Place::User => preamble.extend(instructions),
            Place::System | Place::Namespace => system.extend(instructions),
        }
        (system.join("\n\n"), preamble.join("\n\n"))
    }
}
