//! The `[program]` section of a host's file. No I/O.

mod document;
mod settings_file;

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use document::{Document, Syntax};
pub use settings_file::{Format, SettingsFile};

use super::Setting;
use super::approval::{Approval, User};
use crate::checked::template::{Condition, Template, scope};
use crate::checked::{Glob, Seconds};
use crate::json::fingerprint;

scope!(LaunchScope: "ask", "home", "model_url", "key", "model", "mcp_url", "servers", "has_rules");
scope!(OwnCallScope: "args", "home");

/// A real program that stands between the model and the servers.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Program {
    /// What asks it the first question, with no shell. Each word is a template.
    pub command: Vec<Template<LaunchScope>>,
    /// What asks it a later question. Without it, a case with several turns is skipped.
    pub next: Option<Vec<Template<LaunchScope>>>,
    /// What prints its version.
    pub version: Option<Vec<String>>,
    /// Where it runs. Default: the project's folder.
    pub cwd: Option<Template<LaunchScope>>,
    /// Its variables, as templates.
    pub env: BTreeMap<String, Template<LaunchScope>>,
    /// Templates, written at these paths under its fresh HOME.
    pub files: BTreeMap<String, Template<LaunchScope>>,
    /// Its own tools that may really run. A call to any other is withheld.
    pub builtin: Vec<Allowed>,
    /// Its time for one question, less the waits for the model and the servers. Default: 120.
    pub timeout_s: Option<Seconds>,
    /// What it is told when the rehearsal is the model.
    pub rehearsal: Rehearsal,
    /// Your own settings files for it. Each goes where the program reads a file of that name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<SettingsFile>,
    /// Whose settings files those are. Default: what their names say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings_format: Option<Format>,
    /// How it takes its turns and asks its user, over stdio. Without one, the user is absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    /// What starts it with that protocol, if not `command`, which is then for an absent user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol_command: Option<Vec<Template<LaunchScope>>>,
    /// The host's file has an `[approval]` section.
    #[serde(skip)]
    pub names_user: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    /// The Agent Client Protocol.
    Acp,
    ClaudeCode,
    Codex,
}

/// A program's part of a setup.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProgramSetup {
    pub program: Arc<Program>,
    /// The host's own, for the settings that are yet to be observed.
    pub intended: Vec<Glob>,
    /// The observed settings that the taps undo.
    pub undone: Vec<Arc<Setting>>,
    /// Who answers its questions: only `user` and `approve_when` are set. `None` if nobody can.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
}

impl ProgramSetup {
    /// A hash of all that decides how a trial goes.
    pub fn key(&self) -> String {
        let mut undone: Vec<_> = self.undone.iter().map(|setting| &setting.id).collect();
        undone.sort();
        let key = fingerprint(&(&self.program, undone));
        match &self.approval {
            Some(approval) => fingerprint(&(key, approval.user, &approval.approve_when)),
            None => key,
        }
    }

    /// Whether it has the same command, settings files and user, and so stops the same calls.
    pub fn has_same_gates_as(&self, other: &Self) -> bool {
        let gates = |setup: &Self| {
            let approve_when = setup
                .approval
                .as_ref()
                .and_then(|it| it.approve_when.as_ref());
            fingerprint(&(&setup.program, setup.user(), approve_when))
        };
        gates(self) == gates(other)
    }

    fn user(&self) -> User {
        self.approval
            .as_ref()
            .map_or(User::Absent, |approval| approval.user)
    }

    /// The protocol that it is driven by. `None` if it is started anew for each question.
    pub fn protocol(&self) -> Option<Protocol> {
        if self.user() != User::Absent || self.program.protocol_command.is_none() {
            self.program.protocol
        } else {
            None
        }
    }

    /// The same, with a user who answers as `approval` says.
    pub fn answered_by(&self, user: User, approval: &Approval) -> Self {
        let approve_when = approval.approve_when.clone();
        let approval = Approval {
            user,
            approve_when,
            ..Approval::default()
        };
        Self {
            approval: self.program.protocol.map(|_| approval),
            ..self.clone()
        }
    }

    pub fn with_settings(&self, settings: Vec<SettingsFile>) -> Self {
        let program = Program {
            settings,
            ..self.program.as_ref().clone()
        };
        Self {
            program: program.into(),
            ..self.clone()
        }
    }
}

impl PartialEq for ProgramSetup {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rehearsal {
    /// The value of `model` in the templates. Default: "rehearsal".
    pub model: Option<String>,
    /// How that differs from what its users get. A run prints it.
    pub note: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Allowed {
    Always(Glob),
    With(Allowance),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Allowance {
    /// A glob over the names that the model sees.
    pub tool: Glob,
    /// A condition over `args` and `home`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<Condition<OwnCallScope>>,
    /// For a tool that runs the model's scripts: code put ahead of each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prelude: Option<String>,
}

// By hand, since `untagged` would hide what is wrong with a table.
impl<'de> Deserialize<'de> for Allowed {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            name @ Value::String(_) => Glob::deserialize(name).map(Self::Always),
            table => Allowance::deserialize(table).map(Self::With),
        }
        .map_err(serde::de::Error::custom)
    }
}

impl Allowed {
    fn names(&self, name: &str) -> bool {
        let (Self::Always(tool) | Self::With(Allowance { tool, .. })) = self;
        tool.matches(name)
    }

    pub fn prelude(&self) -> Option<&str> {
        match self {
            Self::Always(_) => None,
            Self::With(allowance) => allowance.prelude.as_deref(),
        }
    }
}

impl Program {
    pub fn timeout(&self) -> Duration {
        self.timeout_s
            .map_or(Duration::from_secs(120), Seconds::duration)
    }

    /// Whether the user's own files decide what it allows.
    pub fn has_rules(&self) -> bool {
        self.settings.iter().any(|file| !file.is_prompt())
    }

    /// Whether its settings let a model answer its questions in the user's place, as Codex's can.
    pub fn lets_a_model_approve(&self) -> bool {
        let names_a_model = |table: &Value| {
            table["approvals_reviewer"]
                .as_str()
                .is_some_and(|name| name != "user")
        };
        self.settings
            .iter()
            .filter_map(SettingsFile::document)
            .any(|document| {
                let mut profiles = document.value["profiles"].as_object().into_iter().flatten();
                names_a_model(&document.value) || profiles.any(|(_, table)| names_a_model(table))
            })
    }

    /// Whether its templates tell it of the servers, so that its protocol need not.
    pub fn names_servers(&self) -> bool {
        let words = self.protocol_command.as_ref().unwrap_or(&self.command);
        let mut templates = words
            .iter()
            .chain(self.env.values())
            .chain(self.files.values());
        templates.any(|template| {
            ["mcp_url", "servers"]
                .iter()
                .any(|name| template.as_str().contains(name))
        })
    }

    /// The entry of `builtin` that lets this call run. A condition that fails to evaluate does not.
    pub fn allows(&self, name: &str, args: &Value, home: &str) -> Option<&Allowed> {
        self.builtin
            .iter()
            .filter(|allowed| allowed.names(name))
            .find(|allowed| match allowed {
                Allowed::With(Allowance {
                    when: Some(when), ..
                }) => when
                    .holds(&json!({"args": args, "home": home}))
                    .unwrap_or(false),
                _ => true,
            })
    }

    pub fn always_allows(&self, name: &str) -> bool {
        self.builtin
            .iter()
            .any(|allowed| matches!(allowed, Allowed::Always(_)) && allowed.names(name))
    }

    pub fn runs_scripts(&self, name: &str) -> bool {
        self.builtin
            .iter()
            .any(|allowed| allowed.names(name) && allowed.prelude().is_some())
    }

    /// What is wrong with it once `extends` is resolved, each with its key.
    pub fn mistakes(&self) -> Vec<(&'static str, String)> {
        let mut mistakes = Vec::new();
        let lengths = [
            ("command", Some(self.command.len())),
            ("next", self.next.as_ref().map(Vec::len)),
            (
                "protocol_command",
                self.protocol_command.as_ref().map(Vec::len),
            ),
            ("version", self.version.as_ref().map(Vec::len)),
        ];
        for (key, _) in lengths.into_iter().filter(|(_, length)| *length == Some(0)) {
            mistakes.push((
                key,
                format!("`{key}` needs the program and its arguments, as a list"),
            ));
        }
        let stays_inside = |path: &str| {
            !path.is_empty()
                && Path::new(path)
                    .components()
                    .all(|part| matches!(part, Component::Normal(_)))
        };
        let own = self.files.keys().map(|path| ("files", path));
        let users = self.settings.iter().map(|file| ("settings", &file.to));
        for (key, path) in own.chain(users).filter(|(_, path)| !stays_inside(path)) {
            let why = format!(
                "`{path}` is not under the program's HOME; write it like .agent/config.json"
            );
            mistakes.push((key, why));
        }
        if self.protocol_command.is_some() && self.protocol.is_none() {
            let why = "`protocol_command` needs a `protocol`; add one, such as \"acp\"";
            mistakes.push(("protocol_command", why.into()));
        }
        mistakes
    }
}
