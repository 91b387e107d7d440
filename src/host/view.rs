//! The list and prompt hooks: what a model is shown before it says anything.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Behaviour;
use crate::mcp::Catalog;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// A server's tool, by its id.
    Server(String),
    Builtin,
    Search,
}

/// A tool as the model receives it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    pub name: String,
    pub description: String,
    /// Null if the host sends no schema.
    pub parameters: Value,
    pub origin: Origin,
    /// The API is asked to enforce the schema.
    pub strict: bool,
    /// Sent only once a search has found it.
    pub deferred: bool,
}

impl Shown {
    pub fn new(name: &str, description: &str, parameters: Value, origin: Origin) -> Self {
        let name = name.to_owned();
        let description = description.to_owned();
        Self {
            name,
            description,
            parameters,
            origin,
            strict: false,
            deferred: false,
        }
    }

    pub fn id(&self) -> Option<&str> {
        match &self.origin {
            Origin::Server(id) => Some(id),
            Origin::Builtin | Origin::Search => None,
        }
    }

    pub fn tokens(&self) -> u64 {
        crate::text::estimate_tokens(&crate::json::to_json(&(
            &self.name,
            &self.description,
            &self.parameters,
        )))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct View {
    pub system: String,
    /// Text that goes ahead of the first question.
    pub preamble: String,
    pub tools: Vec<Shown>,
    /// The tools left out, each with the reason.
    pub omitted: Vec<(String, String)>,
    /// Those of them that are left out for a fault of their server's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unusable: Vec<String>,
    /// Why the host refuses to start at all.
    pub refusal: Option<String>,
    #[serde(skip)]
    pub catalog: Arc<Catalog>,
    #[serde(skip)]
    pub first_text: KeptText,
}

/// Made once for all the trials of a setup. A copy starts without it, as it may yet be changed.
#[derive(Debug, Default)]
pub struct KeptText(OnceLock<String>);

impl Clone for KeptText {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl View {
    pub fn named(&self, name: &str) -> Option<&Shown> {
        self.tools.iter().find(|shown| shown.name == name)
    }

    /// The tool that a case calls `name`, if the model can reach it.
    pub fn showing(&self, name: &str) -> Option<&Shown> {
        let tool = self.catalog.find(name)?;
        self.tools.iter().find(|shown| shown.id() == Some(&tool.id))
    }

    pub fn why_omitted(&self, name: &str) -> Option<&str> {
        let id = self.catalog.find(name).map_or(name, |tool| &tool.id);
        self.omitted
            .iter()
            .find(|(omitted, _)| omitted == id)
            .map(|(_, why)| why.as_str())
    }

    /// The tools in a request, given the deferred ones that searches have found.
    pub fn offered<'a>(&'a self, found: &'a [String]) -> impl Iterator<Item = &'a Shown> {
        self.tools
            .iter()
            .filter(|shown| !shown.deferred || found.contains(&shown.name))
    }

    /// All the words that the model gets from the host and the definitions.
    pub fn text(&self, found: &[String]) -> Cow<'_, str> {
        let words = || {
            let tools = self
                .offered(found)
                .map(|t| format!("\n{}\n{}\n{}", t.name, t.description, t.parameters));
            format!(
                "{}\n{}{}",
                self.system,
                self.preamble,
                tools.collect::<String>()
            )
        };
        if found.is_empty() || self.tools.iter().all(|shown| !shown.deferred) {
            self.first_text.0.get_or_init(words).into()
        } else {
            words().into()
        }
    }
}

impl Behaviour {
    pub fn view(&self, catalog: &Arc<Catalog>) -> View {
        let era = self.pacing.era;
        let catalog = &era.catalog(catalog);
        let mut view = View {
            catalog: catalog.clone(),
            ..View::default()
        };
        let mut kept = Vec::new();
        let mut unusable = self.listing.unusable(catalog);
        for tool in &catalog.tools {
            let reason = era
                .omits(catalog, tool)
                .or_else(|| self.tools.omits(tool, kept.len()))
                .or_else(|| self.approval.omits(tool))
                .or_else(|| self.listing.omits(tool))
                .or_else(|| {
                    let reason = unusable.remove(tool.id.as_str());
                    reason.inspect(|_| view.unusable.push(tool.id.clone()))
                });
            match reason {
                Some(reason) => view.omitted.push((tool.id.clone(), reason)),
                None => kept.push(tool.as_ref()),
            }
        }
        self.listing.list(&kept, &mut view);
        view.refusal = view.refusal.or_else(|| era.refusal(catalog));
        self.tools.add_builtins(&mut view);
        (view.system, view.preamble) = self.prompt.assemble(catalog);
        view
    }
}
