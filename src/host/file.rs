//! A host's file, and how it splits into settings.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Behaviour, Companions, Dimension, Program, ProgramSetup, Setting, approval, listing, pacing,
    prompt, results, tools,
};
use crate::checked::{Glob, any_match};
use crate::error::Mistake;
use crate::json::{Object, word};
use crate::mcp::Catalog;

/// A host: what stands between the model and the servers. An empty file is the reference.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Another host's name, or `preset:NAME`.
    pub extends: Option<String>,
    /// A name under `[models]`.
    pub model: Option<String>,
    /// Whether you can change this host. Default: true.
    pub owned: Option<bool>,
    /// Globs over `dimension:item`, for settings that are meant to stop things.
    pub intended: Vec<Glob>,
    /// What the real host does that this profile leaves out.
    pub not_simulated: Vec<String>,
    /// The real host that this profile imitates.
    pub about: Option<About>,
    /// Run a real program, in the place of all the sections below but `approval`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Program>,
    pub tools: tools::Tools,
    pub prompt: prompt::Prompt,
    pub approval: approval::Approval,
    pub listing: listing::Listing,
    pub results: results::Results,
    #[serde(rename = "loop")]
    pub pacing: pacing::Pacing,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct About {
    pub version: String,
    pub date: String,
    pub grade: Grade,
    /// The vendor whose API gets its tool names as they are, for `inspect` to check them against.
    pub vendor: Option<Vendor>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Vendor {
    OpenAI,
    Anthropic,
    Gemini,
}

/// What an imitation of a real host is based on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Grade {
    Captured,
    Documented,
}

/// A named profile with `extends` resolved.
#[derive(Debug, Clone, Default)]
pub struct Host {
    pub name: String,
    pub profile: Profile,
}

/// Lays a child's file over its parent's. A key replaces the parent's, except for three lists
/// that would be dangerous to lose by accident: the child's entries go first, and `[]` clears.
pub fn inherit(parent: &mut Value, child: &Value) {
    let (Some(parent), Some(child)) = (parent.as_object_mut(), child.as_object()) else {
        return;
    };
    for (key, value) in child {
        let adds = ["rules", "intended", "not_simulated"].contains(&key.as_str());
        match (parent.entry(key).or_insert(Value::Null), value) {
            (Value::Array(old), Value::Array(new)) if adds && !new.is_empty() => {
                old.splice(0..0, new.iter().cloned());
            }
            (old @ Value::Object(_), Value::Object(_)) => inherit(old, value),
            (old, _) => *old = value.clone(),
        }
    }
}

const SECTIONS: [(Dimension, Companions); 6] = [
    (Dimension::Tools, &[]),
    (Dimension::Prompt, &[]),
    (Dimension::Approval, approval::COMPANIONS),
    (Dimension::Listing, listing::COMPANIONS),
    (Dimension::Results, results::COMPANIONS),
    (Dimension::Loop, &[]),
];

impl Host {
    pub fn owned(&self) -> bool {
        self.profile.owned.unwrap_or(true)
    }

    /// The real program that it runs, with nothing undone.
    pub fn program(&self) -> Option<ProgramSetup> {
        let program = self.profile.program.as_ref()?;
        let setup = ProgramSetup {
            program: program.clone().into(),
            intended: self.profile.intended.clone(),
            undone: Vec::new(),
            approval: None,
        };
        // A recipe that allows everything runs unattended, unless the host gives it a user.
        let has_user =
            program.has_rules() || program.names_user || program.protocol_command.is_none();
        let approval = &self.profile.approval;
        Some(if has_user {
            setup.answered_by(approval.user, approval)
        } else {
            setup
        })
    }

    /// Every difference from the reference, at the finest grain. The error is the prompt's.
    pub fn settings(&self, catalog: &Catalog, today: &str) -> Result<Vec<Arc<Setting>>, Mistake> {
        let mut profile = self.profile.clone();
        if profile.program.is_some() {
            // It says what the program's own files are meant to do, and is never imposed.
            profile.approval = approval::Approval::default();
        }
        let tools = catalog.tools.iter().map(Arc::as_ref);
        let (hidden, shown): (Vec<_>, Vec<_>) = tools.partition(|t| profile.tools.globs_hide(t));
        let paragraphs =
            profile
                .prompt
                .render(&self.name, shown.into_iter(), &catalog.servers, today)?;
        let mut settings: Vec<_> = hidden
            .iter()
            .map(|tool| Setting::hidden_tool(&tool.id))
            .collect();
        settings.extend(paragraphs.iter().map(|text| Setting::paragraph(text)));

        profile.prompt.system = None;
        profile.prompt.system_file = None;
        profile.approval.settle_elicitation();
        profile.listing.settle_keywords(catalog);
        profile.pacing.era.settle(catalog);
        let own = json!(profile);
        let reference = json!(Behaviour::default());
        for (dimension, companions) in SECTIONS {
            let section = word(&dimension);
            let keys = own[&section].as_object().into_iter().flatten();
            let changed = keys.filter(|(key, value)| **value != reference[&section][key]);
            let changed = changed
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect();
            settings.extend(split(dimension, &changed, companions));
        }
        for setting in &mut settings {
            let name = format!("{}:{}", setting.dimension, setting.item);
            setting.intended = any_match(&profile.intended, &name);
        }
        Ok(settings.into_iter().map(Arc::new).collect())
    }
}

/// One setting for each changed key, or for each entry where the key takes a list.
fn split(dimension: Dimension, changed: &Object, companions: Companions) -> Vec<Setting> {
    let owners_of = |key: &str| {
        companions
            .iter()
            .find(|(qualifiers, _)| qualifiers.contains(&key))
            .map(|(_, owners)| owners)
    };
    let mut settings = Vec::new();
    for (key, value) in changed.iter().filter(|(key, _)| owners_of(key).is_none()) {
        let mut along = changed.clone();
        along.retain(|other, _| {
            owners_of(other).is_some_and(|owners| owners.contains(&key.as_str()))
        });
        // What is left of `include` and `exclude` applies, whole, to tools that appear later.
        let entries = match value.as_array() {
            Some(list) if key != "include" && key != "exclude" => (list.iter())
                .map(|entry| {
                    let mut names = [entry, &entry["tool"], &entry["name"]].into_iter();
                    (names.find_map(Value::as_str).unwrap_or(key), json!([entry]))
                })
                .collect(),
            _ => vec![(key.as_str(), value.clone())],
        };
        settings.extend(entries.into_iter().map(|(item, value)| {
            Setting::new(dimension, key, item, value).with_companions(along.clone())
        }));
    }
    settings
}
