//! What an experiment varies: settings, the model, what the server shows and returns, and the case.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::harmless::HarmlessChange;
use super::setting::{HIDDEN, PARAGRAPH};
use super::{Behaviour, ProgramSetup, Setting};
use crate::checked::template;
use crate::json::{fingerprint, word};
use crate::mcp::Catalog;
use crate::mcp::edit::Edit;
use crate::mcp::rewrite::Rewrite;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// In the host's own order, which matters for paragraphs and rules.
    pub settings: Vec<Arc<Setting>>,
    pub model: String,
    /// Applied in order.
    pub patches: Vec<String>,
    /// Applied after the patches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Arc<Edit>>,
    /// Applied to calls and results, after the patches' own rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewrites: Vec<Arc<Rewrite>>,
    /// Stands in for a `reply` that the case lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
    /// What the model is told ahead of the question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The control of a pair of trials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harmless: Option<HarmlessChange>,
    /// For a real program. Its own `settings` are then those that it was seen to have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<ProgramSetup>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Lift(Arc<Setting>),
    Add(Arc<Setting>),
    Model(String),
    Patch(String),
    Edit(Arc<Edit>),
    Rewrite(Arc<Rewrite>),
    Reply(String),
    Hint(String),
}

impl Change {
    pub fn setting(&self) -> Option<&Arc<Setting>> {
        match self {
            Self::Lift(setting) | Self::Add(setting) => Some(setting),
            _ => None,
        }
    }

    pub fn edit(&self) -> Option<&Edit> {
        if let Self::Edit(edit) = self {
            Some(edit)
        } else {
            None
        }
    }

    pub fn rewrite(&self) -> Option<&Rewrite> {
        if let Self::Rewrite(rewrite) = self {
            Some(rewrite)
        } else {
            None
        }
    }

    /// A change that hides each of these tools.
    pub fn hiding<'a>(tools: impl IntoIterator<Item = &'a String>) -> Vec<Self> {
        tools
            .into_iter()
            .map(|id| Self::Add(Arc::new(Setting::hidden_tool(id))))
            .collect()
    }

    /// The tool whose definition, arguments or results it changes.
    pub fn tool(&self) -> Option<&str> {
        match self {
            Self::Edit(edit) => edit.tool.as_deref(),
            Self::Rewrite(rewrite) => Some(&rewrite.part.tool),
            _ => None,
        }
    }

    pub fn removes_a_tool(&self) -> bool {
        self.edit().is_some_and(Edit::removes_a_tool)
    }

    pub fn is_patch(&self) -> bool {
        matches!(self, Self::Patch(_))
    }

    /// It is the server's author who would make it.
    pub fn is_definition(&self) -> bool {
        matches!(self, Self::Patch(_) | Self::Edit(_) | Self::Rewrite(_))
    }

    pub fn lifts_intended(&self) -> bool {
        matches!(self, Self::Lift(setting) if setting.intended)
    }

    /// A command, such as "show refund_order".
    pub fn text(&self) -> String {
        match self {
            Self::Lift(setting) => setting.lift_text(),
            Self::Add(setting) if setting.is_hidden_tool() => format!("hide {}", setting.item),
            Self::Add(setting) if setting.value.is_number() => format!("set {}", setting.text()),
            Self::Add(setting) => format!("add {}", setting.text()),
            Self::Model(model) => format!("use the model {model}"),
            Self::Patch(patch) => format!("apply the patch {patch}"),
            Self::Edit(edit) => edit.text(),
            Self::Rewrite(rewrite) => rewrite.text(),
            Self::Reply(reply) => format!("answer the model with \"{reply}\""),
            Self::Hint(hint) => format!("tell the model \"{hint}\""),
        }
    }
}

impl Setup {
    pub fn reference(model: &str) -> Self {
        Self {
            model: model.to_owned(),
            ..Self::default()
        }
    }

    pub fn with<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Self {
        let mut setup = self.clone();
        let mut added_rules = 0;
        for change in changes {
            match change {
                Change::Lift(setting) => setup.retain(|kept| kept != setting.as_ref()),
                // The first rule that matches wins, so one added last might never be reached.
                Change::Add(setting) if setting.rule().is_some() => {
                    setup.settings.insert(added_rules, setting.clone());
                    added_rules += 1;
                }
                Change::Add(setting) => setup.settings.push(setting.clone()),
                Change::Model(model) => setup.model.clone_from(model),
                Change::Patch(patch) => setup.patches.push(patch.clone()),
                Change::Edit(edit) => setup.edits.push(edit.clone()),
                Change::Rewrite(rewrite) => setup.rewrites.push(rewrite.clone()),
                Change::Reply(reply) => setup.reply = Some(reply.clone()),
                Change::Hint(hint) => setup.hint = Some(hint.clone()),
            }
        }
        setup.edits.sort_by(|a, b| a.place().cmp(&b.place()));
        setup.edits.dedup();
        setup
            .rewrites
            .sort_by(|a, b| (a.position, &a.id).cmp(&(b.position, &b.id)));
        setup.rewrites.dedup();
        setup
    }

    pub fn keeping(&self, keep: impl Fn(&Setting) -> bool) -> Self {
        let mut setup = self.clone();
        setup.retain(keep);
        setup
    }

    /// Lifts the other settings. A program cannot lose one, so the taps undo it.
    fn retain(&mut self, keep: impl Fn(&Setting) -> bool) {
        let lifted: Vec<_> = self
            .settings
            .extract_if(.., |setting| !keep(setting))
            .collect();
        self.program.take_if(|_| {
            lifted
                .iter()
                .any(|setting| **setting == Setting::rest_of_program())
        });
        if let Some(program) = &mut self.program {
            program
                .undone
                .extend(lifted.into_iter().filter(|setting| setting.can_be_undone()));
        }
    }

    /// The settings that hostsim has to bring about, since no program has them by itself.
    pub fn imposed(&self) -> impl Iterator<Item = &Arc<Setting>> {
        self.settings
            .iter()
            .filter(|setting| self.program.is_none() || setting.seen.is_none())
    }

    /// Another host's setting as this setup can have it, if it can.
    fn adopted(&self, setting: Arc<Setting>) -> Option<Arc<Setting>> {
        let possible = self.program.is_none() || setting.is_paragraph() || setting.is_hidden_tool();
        if !possible {
            return None;
        }
        setting.as_written().map(Arc::new)
    }

    /// The changes that turn this setup into `other`.
    pub fn changes_to(&self, other: &Self) -> Vec<Change> {
        let patches = other
            .patches
            .iter()
            .filter(|patch| !self.patches.contains(patch));
        let only_in = |a: &Self, b: &Self| -> Vec<_> {
            a.settings
                .iter()
                .filter(|setting| !b.settings.contains(setting))
                .cloned()
                .collect()
        };
        let edits = other.edits.iter().filter(|edit| !self.edits.contains(edit));
        let rewrites = other
            .rewrites
            .iter()
            .filter(|rewrite| !self.rewrites.contains(rewrite));
        let reply = other
            .reply
            .iter()
            .filter(|reply| self.reply.as_ref() != Some(reply));
        let hint = other
            .hint
            .iter()
            .filter(|hint| self.hint.as_ref() != Some(hint));
        (patches.cloned().map(Change::Patch))
            .chain(edits.cloned().map(Change::Edit))
            .chain(rewrites.cloned().map(Change::Rewrite))
            .chain(reply.cloned().map(Change::Reply))
            .chain(hint.cloned().map(Change::Hint))
            .chain((self.model != other.model).then(|| Change::Model(other.model.clone())))
            .chain(only_in(self, other).into_iter().map(Change::Lift))
            .chain(
                only_in(other, self)
                    .into_iter()
                    .filter_map(|s| self.adopted(s))
                    .map(Change::Add),
            )
            .collect()
    }

    pub fn key(&self) -> String {
        // Hashed directly, since a search asks for this more often than for anything else.
        let mut hash = blake3::Hasher::new();
        let ids = self
            .imposed()
            .map(|s| [s.id.as_str(), if s.intended { "!" } else { " " }]);
        hash.update(ids.collect::<Vec<_>>().as_flattened().concat().as_bytes());
        hash.update(
            self.edits
                .iter()
                .map(|edit| edit.id.to_le_bytes())
                .collect::<Vec<_>>()
                .as_flattened(),
        );
        for rewrite in &self.rewrites {
            hash.update(rewrite.id.as_bytes());
        }
        if self.reply.is_some() || self.hint.is_some() || self.harmless.is_some() {
            hash.update(fingerprint(&(&self.reply, &self.hint, &self.harmless)).as_bytes());
        }
        let key = format!(
            "{} {:?} {:?}",
            &hash.finalize().to_hex()[..32],
            self.model,
            self.patches
        );
        self.program.iter().fold(key, |key, program| {
            fingerprint(&(key, program.key(), &program.intended))
        })
    }

    /// Folds the settings into the reference.
    pub fn behaviour(&self) -> Behaviour {
        // Every value came out of a checked profile, so it goes back in.
        let mut behaviour = Behaviour::deserialize(self.sections()).unwrap_or_default();
        behaviour.tools.hidden = self.items(HIDDEN);
        behaviour.prompt.paragraphs = self.items(PARAGRAPH);
        behaviour
            .prompt
            .paragraphs
            .extend(self.harmless.iter().filter_map(HarmlessChange::paragraph));
        behaviour
    }

    /// The sections of a host's file that gives this setup.
    pub fn profile(&self, catalog: &Catalog) -> Value {
        let mut sections = self.sections();
        let hidden = self.items(HIDDEN);
        let paragraphs = self.items(PARAGRAPH);
        // The globs would hide again what an experiment has shown, so names take their place.
        // A host that lists what it shows keeps doing so, or it would show tools added later.
        let lists_shown = sections["tools"].get("include").is_some();
        if let Some(tools) = sections.get_mut("tools").and_then(Value::as_object_mut) {
            tools.retain(|key, _| key != "include" && key != "exclude");
        }
        if lists_shown {
            sections["tools"]["include"] = catalog
                .ids()
                .filter(|id| !hidden.iter().any(|other| other == id))
                .collect();
        } else if !hidden.is_empty() {
            sections["tools"]["exclude"] = hidden.into();
        }
        if !paragraphs.is_empty() {
            sections["prompt"]["system"] = template::escape(&paragraphs.join("\n\n")).into();
        }
        sections
    }

    fn items(&self, key: &str) -> Vec<String> {
        self.imposed()
            .filter(|s| s.key == key)
            .map(|s| s.item.clone())
            .collect()
    }

    fn sections(&self) -> Value {
        let mut sections = json!({});
        for setting in self
            .imposed()
            .filter(|s| s.key != HIDDEN && s.key != PARAGRAPH)
        {
            let section = &mut sections[word(&setting.dimension)];
            for (key, value) in &setting.companions {
                section[key] = value.clone();
            }
            match (&mut section[&setting.key], &setting.value) {
                (Value::Array(list), Value::Array(more)) => list.extend_from_slice(more),
                (slot, value) => *slot = value.clone(),
            }
        }
        sections
    }
}
