//! The search against scripted outcomes, for the turns that are hard to bring about with a model.

mod accuracy;
mod hard_worlds;
mod rivals;
mod searching;
mod unexplained;

use std::sync::Arc;

use futures::FutureExt;
use serde_json::json;

use super::{Alternatives, blame};
use crate::experiments::cell::Cell;
use crate::experiments::verdict::Blame;
use crate::host::{Host, Setup};
use crate::json::word;
use crate::lab::PlannedCell;
use crate::lab::scripted::{ScriptedLab, planned};
use crate::mcp::{Catalog, Tool};
use crate::project::Patch;
use crate::text::list;
use crate::trial::grade::{Clue, Failure, FailureKind, Outcome};

/// One cell, whose case expects a call to `get`, on a server that also has `find` and `put`.
#[derive(Clone)]
struct TestCell {
    planned: PlannedCell,
    alternatives: Alternatives,
    idle: &'static [&'static str],
}

struct Found {
    cell: Cell,
    trials: u64,
}

fn catalog() -> Arc<Catalog> {
    let tools = ["find", "get", "put"].map(|name| Tool::new("shop", json!({"name": name}), 0));
    Arc::new(Catalog::new(Vec::new(), tools.into()))
}

fn setup(profile: &str) -> Setup {
    let host = Host {
        profile: toml::from_str(profile).unwrap(),
        ..Host::default()
    };
    let model = host.profile.model.as_deref().unwrap_or("own");
    Setup {
        settings: host.settings(&catalog(), "").unwrap(),
        ..Setup::reference(model)
    }
}

/// A prompt with a paragraph for each word.
fn prompt(words: &str) -> String {
    format!("prompt.system = '''{}'''\n", words.replace(' ', "\n\n"))
}

fn has(setup: &Setup, item: &str) -> bool {
    setup.settings.iter().any(|setting| setting.item == item)
}

fn patched(setup: &Setup) -> bool {
    !setup.patches.is_empty()
}

fn fails(kind: FailureKind, clue: impl Into<Option<Clue>>) -> Outcome {
    Outcome::Fail(Failure {
        clue: clue.into(),
        ..Failure::new(kind, 0, "went wrong".into())
    })
}

fn on(profile: &str) -> TestCell {
    let planned = planned("case", setup(profile));
    TestCell {
        planned,
        alternatives: Alternatives::default(),
        idle: &[],
    }
    .expecting("[{ tool = 'get' }]")
}

impl TestCell {
    fn expecting(mut self, calls: &str) -> Self {
        let case = format!("id = 'case'\nask = 'Go.'\ncalls = {calls}");
        self.planned.case = Arc::new(toml::from_str(&case).unwrap());
        self
    }

    fn with_model(mut self) -> Self {
        self.alternatives.models.push("other".into());
        self
    }

    fn with_patch(mut self, tools: &[&str]) -> Self {
        let tools = tools
            .iter()
            .map(|&tool| (tool.into(), Default::default()))
            .collect();
        self.alternatives.patches.push(Patch {
            name: "p".into(),
            tools,
            ..Patch::default()
        });
        self
    }

    fn against(mut self, profile: &str) -> Self {
        self.alternatives.against = Some(("theirs".into(), setup(profile)));
        self
    }

    /// `script` also gets the number of earlier trials of the setup.
    fn search(&self, script: impl Fn(&Setup, u32) -> Outcome) -> Found {
        let mut lab = ScriptedLab::scripted(|_, setup, earlier| script(setup, earlier));
        (lab.catalog, lab.idle) = (catalog(), self.idle);
        let search = blame(
            &lab,
            std::slice::from_ref(&self.planned),
            &self.alternatives,
        );
        Found {
            cell: search.now_or_never().unwrap().cells.remove(0),
            trials: lab.trials(),
        }
    }
}

impl Found {
    fn blame(&self) -> &Blame {
        self.cell.blame.as_ref().unwrap()
    }

    /// Such as "host: hiding get" or "neither: noise".
    fn verdict(&self) -> String {
        let Blame {
            verdict,
            reason,
            causes,
            ..
        } = self.blame();
        let causes = causes
            .iter()
            .map(|cause| cause.text.replace("the prompt paragraph ", ""));
        let detail = reason.map_or(list(causes, "and"), |reason| word(&reason));
        format!("{}: {detail}", word(verdict))
            .trim_end_matches([':', ' '])
            .replace('"', "")
    }

    fn fixes(&self) -> Vec<&str> {
        self.blame()
            .fixes
            .iter()
            .map(|fix| fix.change.as_str())
            .collect()
    }

    fn notes(&self) -> String {
        self.blame().notes.join("\n")
    }
}
