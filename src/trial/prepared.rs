use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::host::{Behaviour, Setup, View};
use crate::mcp::rewrite::Rule;
use crate::mcp::{Catalog, edit};
use crate::model::Endpoint;
use crate::project::Patch;

/// A setup made ready: what all its trials share, worked out and stored once.
#[derive(Debug, Serialize, Deserialize)]
pub struct PreparedSetup {
    pub setup: Setup,
    pub patches: Vec<Patch>,
    pub view: Rc<View>,
    /// The start of the first request.
    pub head: String,
    #[serde(skip)]
    pub behaviour: Behaviour,
}

impl PreparedSetup {
    pub fn new(
        setup: &Setup,
        patches: Vec<Patch>,
        catalog: &Arc<Catalog>,
        model: Option<&Endpoint>,
    ) -> Self {
        let behaviour = setup.behaviour();
        let view = behaviour.view(&patched(catalog, &patches, setup));
        let tools: Vec<_> = view.offered(&[]).collect();
        let head = model
            .map(|model| model.head(&view.system, &tools))
            .unwrap_or_default();
        Self {
            setup: setup.clone(),
            patches,
            view: view.into(),
            head,
            behaviour,
        }
    }

    /// The rules for calls and results, in the order in which they apply.
    pub fn rules(&self) -> Vec<Rule> {
        let of_the_search = self
            .setup
            .rewrites
            .iter()
            .map(|rewrite| rewrite.rule.clone());
        self.patches
            .iter()
            .flat_map(Patch::rules)
            .chain(of_the_search)
            .collect()
    }

    /// Puts back what storing leaves out.
    pub fn restored(mut self, catalog: &Arc<Catalog>) -> Self {
        self.behaviour = self.setup.behaviour();
        let catalog = patched(catalog, &self.patches, &self.setup);
        Rc::make_mut(&mut self.view).catalog = self.behaviour.pacing.era.catalog(&catalog);
        self
    }
}

/// What the servers would list, if they had these patches and the edits of `setup`.
pub fn patched(catalog: &Arc<Catalog>, patches: &[Patch], setup: &Setup) -> Arc<Catalog> {
    if patches.is_empty() && setup.edits.is_empty() && setup.harmless.is_none() {
        return catalog.clone();
    }
    let mut catalog = edit::apply(
        &setup.edits,
        Patch::apply_all(patches, catalog.as_ref().clone()),
    );
    if let Some(harmless) = &setup.harmless {
        harmless.apply_to_definitions(&mut catalog);
    }
    Arc::new(catalog)
}
