//! Setups made ready for trials, and the models that they use. Each is made once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::identity;
use crate::host::Setup;
use crate::mcp::Catalog;
use crate::model::Endpoint;
use crate::project::{ModelSpec, Patch, Project};
use crate::text::{Secrets, fingerprint, json};
use crate::trial::Stage;

/// Prepared setups kept at once. A search goes through many, each holding every definition.
const KEPT: usize = 256;

pub struct Stages<'a> {
    project: &'a Project,
    catalog: &'a Arc<Catalog>,
    secrets: &'a Secrets,
    /// False in a replay, which needs no key.
    asks_models: bool,
    /// Candidates, beside the project's own.
    patches: RefCell<Vec<Patch>>,
    endpoints: RefCell<HashMap<String, Result<Rc<Endpoint>, String>>>,
    prepared: RefCell<HashMap<String, Rc<Prepared>>>,
}

pub struct Prepared {
    pub stage: Stage,
    pub spec: ModelSpec,
    pub identity: String,
    /// The stage's id in the store, and its JSON.
    pub stored: (String, String),
}

impl<'a> Stages<'a> {
    pub fn new(
        project: &'a Project,
        catalog: &'a Arc<Catalog>,
        secrets: &'a Secrets,
        asks_models: bool,
    ) -> Self {
        let (patches, endpoints, prepared) = Default::default();
        Self { project, catalog, secrets, asks_models, patches, endpoints, prepared }
    }

    pub fn add_patch(&self, patch: Patch) {
        self.patches.borrow_mut().push(patch);
    }

    /// Made on first use, so that a model which is never asked needs no key.
    pub fn endpoint(&self, model: &str) -> Result<Rc<Endpoint>, String> {
        let make =
            || Endpoint::new(model, &self.project.config.model(model)?, self.secrets).map(Rc::new);
        self.endpoints.borrow_mut().entry(model.into()).or_insert_with(make).clone()
    }

    pub fn prepare(&self, setup: &Setup) -> Result<Rc<Prepared>, String> {
        let key = setup.key();
        if let Some(prepared) = self.prepared.borrow().get(&key) {
            return Ok(prepared.clone());
        }
        let spec = self.project.config.model(&setup.model)?;
        let live = self.asks_models && !spec.rehearsed();
        let model = live.then(|| self.endpoint(&setup.model)).transpose()?;
        let candidates = self.patches.borrow();
        let known =
            || candidates.iter().chain(self.project.patches.iter().map(|patch| &patch.value));
        let patches =
            setup.patches.iter().filter_map(|name| known().find(|patch| patch.name == *name));
        let stage = Stage::new(setup, patches.cloned().collect(), self.catalog, model.as_deref());
        let identity = identity::of_stage(&stage, &spec, &self.project.config);
        let stored = json(&stage);
        let prepared =
            Rc::new(Prepared { stage, spec, identity, stored: (fingerprint(&stored), stored) });
        let mut kept = self.prepared.borrow_mut();
        if kept.len() >= KEPT {
            kept.clear();
        }
        kept.insert(key, prepared.clone());
        Ok(prepared)
    }
}
