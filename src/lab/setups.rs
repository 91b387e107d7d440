//! Setups made ready for trials, and the models that they use. Each is made once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::{identity, reuse};
use crate::driver::program::Installed;
use crate::error::{Mistake, Outage};
use crate::host::{Program, Setup};
use crate::json::{fingerprint, to_json};
use crate::mcp::Catalog;
use crate::model::{Endpoint, Model};
use crate::project::secrets::Secrets;
use crate::project::{Case, ModelSpec, Patch, Project};
use crate::trial::PreparedSetup;

/// Setups kept at once. A search goes through many, each holding every definition.
const KEPT: usize = 256;

type AskedOnce = OnceCell<Result<Installed, Outage>>;

pub struct Setups<'a> {
    project: &'a Project,
    catalog: &'a Arc<Catalog>,
    secrets: &'a Secrets,
    /// False in a replay, which needs no key.
    asks_models: bool,
    /// A hash of the servers' code, taken once for the run.
    server_code: String,
    endpoints: RefCell<HashMap<String, Result<Rc<Endpoint>, Mistake>>>,
    cached: RefCell<HashMap<String, Rc<CachedSetup>>>,
    programs: RefCell<HashMap<String, Rc<AskedOnce>>>,
}

pub struct CachedSetup {
    pub prepared: PreparedSetup,
    pub spec: ModelSpec,
    pub identity: String,
    pub connections: String,
    /// The prepared setup's id in the store, and its JSON.
    pub stored: (String, String),
}

impl<'a> Setups<'a> {
    pub fn new(
        project: &'a Project,
        catalog: &'a Arc<Catalog>,
        secrets: &'a Secrets,
        asks_models: bool,
    ) -> Self {
        Self {
            project,
            catalog,
            secrets,
            asks_models,
            server_code: reuse::server_code(project),
            endpoints: RefCell::default(),
            cached: RefCell::default(),
            programs: RefCell::default(),
        }
    }

    /// Made on first use, so that a model which is never asked needs no key.
    pub fn endpoint(&self, model: &str) -> Result<Rc<Endpoint>, Mistake> {
        let make =
            || Endpoint::new(model, &self.project.config.model(model)?, self.secrets).map(Rc::new);
        self.endpoints
            .borrow_mut()
            .entry(model.into())
            .or_insert_with(make)
            .clone()
    }

    /// A trial's model, and its judge if it needs one. Paying for it is no use once either is lost.
    pub fn models(&self, name: &str, case: &Case) -> Result<(Model, Option<Rc<Endpoint>>), Outage> {
        let spec = self.project.config.model(name)?;
        if spec.traits().is_rehearsal {
            return Ok((Model::Rehearsal(spec.into()), None));
        }
        let reachable = |name: &str| {
            let endpoint = self.endpoint(name)?;
            endpoint
                .given_up()
                .map_or(Ok(endpoint.clone()), |why| Err(Outage::from(why)))
        };
        let judge = if case.has_rubric() {
            self.project.config.defaults.judge.as_deref()
        } else {
            None
        };
        Ok((
            Model::Api(reachable(name)?),
            judge.map(reachable).transpose()?,
        ))
    }

    /// Asked on first use, so that a replay needs no program.
    pub async fn installed(&self, program: &Program) -> Result<Installed, Outage> {
        let asked = self
            .programs
            .borrow_mut()
            .entry(fingerprint(program))
            .or_default()
            .clone();
        asked
            .get_or_init(|| Installed::ask(program, &self.project.dir, self.secrets))
            .await
            .clone()
    }

    pub fn patches_of(&self, setup: &Setup) -> Vec<Patch> {
        let known = || self.project.patches.iter().map(|patch| &patch.value);
        setup
            .patches
            .iter()
            .filter_map(|name| known().find(|patch| patch.name == *name))
            .cloned()
            .collect()
    }

    pub fn prepare(&self, setup: &Setup) -> Result<Rc<CachedSetup>, Mistake> {
        let key = setup.key();
        if let Some(cached) = self.cached.borrow().get(&key) {
            return Ok(cached.clone());
        }
        let spec = self.project.config.model(&setup.model)?;
        let live = self.asks_models && !spec.traits().is_rehearsal;
        let model = live.then(|| self.endpoint(&setup.model)).transpose()?;
        let prepared = PreparedSetup::new(
            setup,
            self.patches_of(setup),
            self.catalog,
            model.as_deref(),
        );
        let identity = identity::of_setup(&prepared, &spec, &self.project.config);
        let stored = to_json(&prepared);
        let cached = Rc::new(CachedSetup {
            connections: reuse::connections(&self.project.config, &spec) + &self.server_code,
            prepared,
            spec,
            identity,
            stored: (fingerprint(&stored), stored),
        });
        let mut kept = self.cached.borrow_mut();
        if kept.len() >= KEPT {
            kept.clear();
        }
        kept.insert(key, cached.clone());
        Ok(cached)
    }
}
