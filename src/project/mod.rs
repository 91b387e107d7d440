//! A project's files, turned into checked types.

mod case;
mod check;
mod config;
mod fit;
pub mod fixture;
mod hosts;
mod model;
mod nearest_arguments;
mod oauth;
mod patch;
mod problem;
mod safety;
pub mod secrets;
mod server;
mod source;
mod toml_text;
mod variables;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use case::{Answer, Case, CaseFile, Context, ExpectedCall, Order, Question};
pub use config::*;
pub use hosts::{REFERENCE, presets, recipes};
pub use model::{Api, ModelSpec, ModelTraits};
pub use oauth::{Grant, OAuthSpec};
pub use patch::Patch;
pub use problem::Problems;
pub use server::{Era, ServerSpec};
pub use variables::{expand, variables_in};

use crate::error::{Error, Result};
use crate::host::Host;
use crate::text::suggest;
use source::Source;

pub const CONFIG_FILE: &str = "hostsim.toml";

/// A value and the file that it came from.
#[derive(Clone)]
pub struct FromFile<T> {
    pub value: T,
    pub source: Arc<Source>,
}

impl<T> std::ops::Deref for FromFile<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

pub struct Project {
    pub dir: PathBuf,
    pub config: FromFile<Config>,
    pub hosts: Vec<FromFile<Host>>,
    pub cases: Vec<FromFile<Arc<Case>>>,
    pub patches: Vec<FromFile<Patch>>,
    /// About the files alone, before any server has started.
    pub warnings: Vec<String>,
}

impl Project {
    /// Reads every file, and reports all the mistakes in them at once.
    pub fn load(dir: &Path) -> Result<Self> {
        if !dir.join(CONFIG_FILE).is_file() {
            return Err(Error::Usage(format!(
                "there is no {CONFIG_FILE} in {}. Name the project's folder with -C, \
                 or make one with `hostsim init -- COMMAND` or `hostsim init --demo DIR`",
                std::path::absolute(dir).unwrap_or(dir.into()).display()
            )));
        }
        let mut problems = Problems::default();
        let source = Source::read(dir, CONFIG_FILE, &mut problems);
        let config = FromFile {
            value: source.parse(&mut problems).unwrap_or_default(),
            source,
        };
        let hosts = hosts::load(dir, &mut problems);
        let mut cases = Vec::new();
        for source in Source::read_folder(dir, "cases", &mut problems) {
            let file: CaseFile = source.parse(&mut problems).unwrap_or_default();
            cases.extend(file.case.into_iter().map(|case| FromFile {
                value: Arc::new(case),
                source: source.clone(),
            }));
        }
        let mut patches = Vec::new();
        for source in Source::read_folder(dir, "patches", &mut problems) {
            let patch: Patch = source.parse(&mut problems).unwrap_or_default();
            patch.check(&source, &mut problems);
            patches.push(FromFile {
                value: Patch {
                    name: source.stem().into(),
                    ..patch
                },
                source,
            });
        }
        let project = Self {
            dir: dir.into(),
            config,
            hosts,
            cases,
            patches,
            warnings: Vec::new(),
        };
        check::files(&project, &mut problems);
        problems.into_result().map(|warnings| Self {
            warnings,
            ..project
        })
    }

    /// A project with nothing but these servers.
    pub fn bare(config: Config) -> Self {
        let config = FromFile {
            value: config,
            source: Source::new("the command line", String::new()),
        };
        Self {
            dir: ".".into(),
            config,
            hosts: Default::default(),
            cases: Default::default(),
            patches: Default::default(),
            warnings: Default::default(),
        }
    }

    /// Checks the files against what the servers publish, and gives the warnings.
    pub fn check_against(&self, catalog: &crate::mcp::Catalog, today: &str) -> Result<Vec<String>> {
        let mut problems = Problems::default();
        fit::check(self, catalog, today, &mut problems);
        problems.into_result()
    }

    pub fn model(&self, name: &str) -> Result<ModelSpec> {
        Ok(self.config.model(name)?)
    }

    pub fn patch(&self, name: &str) -> Result<&Patch> {
        let name = name
            .trim_start_matches("patches/")
            .trim_end_matches(".toml");
        let found = self.patches.iter().find(|patch| patch.name == name);
        found.map(|patch| &patch.value).ok_or_else(|| {
            let known = suggest(name, self.patches.iter().map(|patch| &patch.name));
            Error::Usage(format!("patches/ has no patch named `{name}`; {known}"))
        })
    }
}
