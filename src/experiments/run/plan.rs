//! From flags and files to the cells to run. No I/O.

use std::sync::Arc;

use crate::checked::Glob;
use crate::error::{Error, Result};
use crate::experiments::blame::Alternatives;
use crate::experiments::cell::Grid;
use crate::host::{Host, Setup};
use crate::lab::PlannedCell;
use crate::mcp::Catalog;
use crate::project::{Case, Project, REFERENCE, presets, recipes};
use crate::text::{count, suggest, unique};

const FIRST_BATCH: u32 = 5;

#[derive(Clone, Default)]
pub struct Selection {
    pub cases: Vec<String>,
    /// Globs, each with an optional `@MODEL`.
    pub hosts: Vec<String>,
    pub models: Vec<String>,
    pub patches: Vec<String>,
    pub against: Option<String>,
    /// The stored run whose passing cells `blame` compares with.
    pub since: Option<String>,
    pub no_edits: bool,
    pub writer: Option<String>,
    pub trials: Option<u32>,
    pub detect: Option<f64>,
    pub shard: Option<Shard>,
}

/// One of several equal parts of the cells, counted from 1.
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    part: usize,
    of: usize,
}

impl std::fmt::Display for Shard {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}/{}", self.part, self.of)
    }
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(part, of)| part.parse().ok().zip(of.parse().ok()));
        let shard = numbers.map(|(part, of)| Self { part, of });
        shard
            .filter(|shard| (1..=shard.of).contains(&shard.part))
            .ok_or("write it like 1/4, counting from 1")
    }
}

pub struct Plan {
    /// Case by case, then host by host.
    pub planned_cells: Vec<PlannedCell>,
    pub alternatives: Alternatives,
    pub today: String,
    /// The results of a replayed run whose search an earlier release made, with other trials.
    pub searched_before: Option<Grid>,
}

/// What can be chosen before any server has started.
pub struct Chosen {
    cases: Vec<Arc<Case>>,
    /// Each host with each of its models.
    hosts_and_models: Vec<(Arc<Host>, String)>,
    against: Option<(Arc<Host>, Option<String>)>,
    patches: Vec<String>,
    pub notices: Vec<String>,
}

/// The hosts that `patterns` name, each with the model after its `@`. No pattern means the project's.
pub fn choose_hosts(
    project: &Project,
    patterns: &[String],
) -> Result<Vec<(Arc<Host>, Option<String>)>> {
    let reference = Arc::new(Host {
        name: REFERENCE.into(),
        ..Host::default()
    });
    let mut own: Vec<_> = project
        .hosts
        .iter()
        .map(|host| Arc::new(host.value.clone()))
        .collect();
    own.extend(own.is_empty().then(|| reference.clone()));
    if patterns.is_empty() {
        return Ok(own.into_iter().map(|host| (host, None)).collect());
    }
    let shipped: Vec<_> = presets()
        .into_iter()
        .chain(recipes())
        .map(Arc::new)
        .collect();
    let mut chosen: Vec<(Arc<Host>, Option<String>)> = Vec::new();
    for pattern in patterns {
        let (name, model) = pattern
            .split_once('@')
            .map_or((pattern.as_str(), None), |(name, model)| {
                (name, Some(model.to_owned()))
            });
        let glob = glob("--host", name)?;
        let prefixes = [crate::host::presets::PREFIX, crate::host::recipes::PREFIX];
        let pool = if prefixes.iter().any(|prefix| name.starts_with(prefix)) {
            &shipped
        } else {
            &own
        };
        let mut found: Vec<_> = pool
            .iter()
            .filter(|host| glob.matches(&host.name))
            .collect();
        found.extend((found.is_empty() && name == REFERENCE).then_some(&reference));
        if found.is_empty() {
            let known = own.iter().chain(&shipped).map(|host| &host.name);
            let as_preset = shipped
                .iter()
                .find(|host| host.name.split(':').nth(1) == Some(name));
            return Err(Error::Usage(format!(
                "no host matches `{name}`; {}",
                suggest(as_preset.map_or(name, |host| &host.name), known)
            )));
        }
        for host in found {
            if !chosen
                .iter()
                .any(|(other, its_model)| other.name == host.name && *its_model == model)
            {
                chosen.push((host.clone(), model.clone()));
            }
        }
    }
    Ok(chosen)
}

fn glob(flag: &str, pattern: &str) -> Result<Glob> {
    pattern
        .parse()
        .map_err(|why| Error::Usage(format!("{flag}: {why}")))
}

impl Selection {
    pub fn choose(&self, project: &Project) -> Result<Chosen> {
        let mut notices = Vec::new();
        let cases = self.choose_cases(project, &mut notices)?;
        let mut hosts_and_models: Vec<(Arc<Host>, String)> = Vec::new();
        let mut hosts = choose_hosts(project, &self.hosts)?;
        if self.hosts.is_empty() {
            let asked_for = |host: &Host| cases.iter().any(|case| names(case, host));
            hosts.extend(
                recipes()
                    .into_iter()
                    .filter(asked_for)
                    .map(|host| (host.into(), None)),
            );
        }
        for (host, named) in hosts {
            let models = match named {
                Some(model) => vec![model],
                None if self.models.is_empty() => vec![own_model(project, &host)],
                None => self.models.clone(),
            };
            for model in models {
                project.model(&model)?;
                if !hosts_and_models
                    .iter()
                    .any(|(other, its_model)| other.name == host.name && *its_model == model)
                {
                    hosts_and_models.push((host.clone(), model));
                }
            }
        }
        notices.extend(unique(
            hosts_and_models
                .iter()
                .filter_map(|pair| rehearsal_note(project, pair)),
        ));
        let against = match choose_hosts(project, self.against.as_slice())?.as_slice() {
            _ if self.against.is_none() => None,
            [(host, model)] => {
                let model = model
                    .clone()
                    .or(self.models.is_empty().then(|| own_model(project, host)));
                model
                    .iter()
                    .try_for_each(|model| project.model(model).map(drop))?;
                Some((host.clone(), model))
            }
            _ => {
                return Err(Error::Usage(
                    "--against matches several hosts; name one".into(),
                ));
            }
        };
        let patches = self
            .patches
            .iter()
            .map(|name| Ok(project.patch(name)?.name.clone()))
            .collect::<Result<_>>()?;
        Ok(Chosen {
            cases,
            hosts_and_models,
            against,
            patches,
            notices,
        })
    }

    fn choose_cases(&self, project: &Project, notices: &mut Vec<String>) -> Result<Vec<Arc<Case>>> {
        let globs = self
            .cases
            .iter()
            .map(|pattern| glob("--case", pattern))
            .collect::<Result<Vec<_>>>()?;
        let ids = || project.cases.iter().map(|case| &case.id);
        if let Some(glob) = globs.iter().find(|glob| !ids().any(|id| glob.matches(id))) {
            return Err(Error::Usage(format!(
                "no case matches `{}`; {}",
                glob.as_str(),
                suggest(glob.as_str(), ids())
            )));
        }
        let wanted = project
            .cases
            .iter()
            .filter(|case| globs.is_empty() || crate::checked::any_match(&globs, &case.id));
        let (drafts, cases): (Vec<_>, Vec<_>) = wanted
            .map(|case| case.value.clone())
            .partition(|case| case.draft);
        let advice = "check each in cases/, and remove its `draft = true`";
        match (cases.len(), drafts.len()) {
            (0, 0) => {
                return Err(Error::Usage(
                    "cases/ holds no case; add a file with a [[case]], or use `hostsim import`"
                        .into(),
                ));
            }
            (0, drafts) => {
                return Err(Error::Usage(format!(
                    "there are only drafts, and so nothing to run ({}); {advice}",
                    count(drafts, "draft case")
                )));
            }
            (_, 0) => {}
            (_, drafts) => {
                notices.push(format!(
                    "note: skipping {}; {advice}",
                    count(drafts, "draft case")
                ));
            }
        }
        Ok(cases)
    }
}

/// Whether the case has this very host under `hosts`, and not only a glob that matches it.
fn names(case: &Case, host: &Host) -> bool {
    case.hosts
        .iter()
        .flat_map(|globs| globs.iter())
        .any(|glob| glob.as_str() == host.name)
}

fn own_model(project: &Project, host: &Host) -> String {
    host.profile
        .model
        .as_ref()
        .unwrap_or(&project.config.defaults.model)
        .clone()
}

/// Says so where a program is rehearsed in another mode than its users get.
fn rehearsal_note(project: &Project, (host, model): &(Arc<Host>, String)) -> Option<String> {
    let note = host.profile.program.as_ref()?.rehearsal.note.as_ref()?;
    let rehearsed = project
        .model(model)
        .is_ok_and(|spec| spec.traits().is_rehearsal);
    rehearsed.then(|| format!("note: on {}, {note}", host.name))
}

impl Chosen {
    /// The project's own hosts count too, since a fix is checked on them.
    pub fn may_use_legacy_era(&self, project: &Project) -> bool {
        let chosen = self.hosts_and_models.iter().map(|(host, _)| host.as_ref());
        let against = self.against.iter().map(|(host, _)| host.as_ref());
        let own = project.hosts.iter().map(|host| &host.value);
        chosen
            .chain(against)
            .chain(own)
            .any(|host| host.profile.may_use_legacy_era())
    }

    pub fn plan(
        &self,
        project: &Project,
        selection: &Selection,
        catalog: &Catalog,
        today: &str,
    ) -> Result<Plan> {
        let setup = |host: &Host, model: &str| -> Result<Setup> {
            let settings = host
                .settings(catalog, today)
                .map_err(|why| Error::Usage(format!("the prompt of {}: {why}", host.name)))?;
            Ok(Setup {
                settings,
                model: model.to_owned(),
                patches: self.patches.clone(),
                program: host.program(),
                ..Setup::default()
            })
        };
        let hosts_and_models = self
            .hosts_and_models
            .iter()
            .map(|(host, model)| Ok((host, setup(host, model)?)))
            .collect::<Result<Vec<_>>>()?;
        let defaults = &project.config.defaults;
        // A shipped program is slow, so without --host it runs only the cases that name it.
        let runs_on = |case: &Case, host: &Host| {
            if selection.hosts.is_empty() && host.name.starts_with(crate::host::recipes::PREFIX) {
                names(case, host)
            } else {
                case.runs_on(&host.name)
            }
        };
        let mut planned_cells = Vec::new();
        let is_rehearsal = |model: &str| {
            project
                .model(model)
                .is_ok_and(|spec| spec.traits().is_rehearsal)
        };
        for case in &self.cases {
            let asked = selection
                .trials
                .or(case.trials.or(defaults.trials).map(u32::from));
            planned_cells.extend(
                hosts_and_models
                    .iter()
                    .filter(|(host, _)| runs_on(case, host))
                    .map(|(host, setup)| PlannedCell {
                        case: case.clone(),
                        host: Arc::clone(host),
                        setup: setup.clone(),
                        first_batch: asked
                            .unwrap_or(FIRST_BATCH.max(case.wordings.len() as u32 + 1)),
                        one_pass_is_enough: asked.is_none()
                        && case.wordings.is_empty()
                        // Leaked state shows only in a second trial.
                        && case.state.is_empty()
                        && is_rehearsal(&setup.model),
                        pass_rate: pass_rate(project, case),
                        detecting: None,
                        is_chosen: true,
                    }),
            );
        }
        if planned_cells.is_empty() {
            return Err(Error::Usage(
                "none of these cases runs on these hosts; see the `hosts` key of each case".into(),
            ));
        }
        if let Some(rate) = selection.detect.or(defaults.detect.map(|share| share.0)) {
            choose_tests(project, &mut planned_cells, rate)?;
        }
        if let Some(Shard { part, of }) = selection.shard {
            refuse_shared_writes(project, &planned_cells, catalog)?;
            planned_cells = planned_cells
                .into_iter()
                .skip(part - 1)
                .step_by(of)
                .collect();
        }
        let alternatives = self.alternatives(project, selection, setup)?;
        Ok(Plan {
            planned_cells,
            alternatives,
            today: today.to_owned(),
            searched_before: None,
        })
    }

    /// What `blame` may try besides the chosen cells.
    fn alternatives(
        &self,
        project: &Project,
        selection: &Selection,
        setup: impl Fn(&Host, &str) -> Result<Setup>,
    ) -> Result<Alternatives> {
        let opinions = project
            .config
            .models
            .iter()
            .filter(|(_, spec)| spec.is_second_opinion());
        let models = opinions
            .map(|(name, _)| name)
            .chain(self.hosts_and_models.iter().map(|(_, model)| model));
        let cases = || project.cases.iter().filter(|case| !case.draft);
        Ok(Alternatives {
            models: unique(models.cloned()),
            patches: project
                .patches
                .iter()
                .map(|patch| patch.value.clone())
                .collect(),
            edits: !selection.no_edits,
            writer: selection.writer.clone(),
            cases: cases()
                .map(|case| (case.value.clone(), pass_rate(project, case)))
                .collect(),
            since: Default::default(),
            hosts: project
                .hosts
                .iter()
                .map(|host| setup(host, ""))
                .collect::<Result<_>>()?,
            against: (self.against.as_ref())
                .map(|(host, model)| {
                    setup(host, model.as_deref().unwrap_or_default())
                        .map(|setup| (host.name.clone(), setup))
                })
                .transpose()?,
        })
    }
}

fn pass_rate(project: &Project, case: &Case) -> f64 {
    case.pass_rate
        .unwrap_or(project.config.defaults.pass_rate)
        .0
}

/// Gives each cell of a real model a test that catches `rate`.
fn choose_tests(project: &Project, planned_cells: &mut [PlannedCell], rate: f64) -> Result<()> {
    let mut tests = std::collections::HashMap::new();
    for planned in planned_cells {
        let test = tests
            .entry((planned.pass_rate.to_bits(), planned.first_batch))
            .or_insert_with(|| planned.cell_test().detecting(rate))
            .map_err(|why| {
                Error::Usage(format!(
                    "cannot detect {rate} in the case {}: {why}",
                    planned.case.id
                ))
            })?;
        let is_rehearsal = project.model(&planned.setup.model)?.traits().is_rehearsal;
        planned.detecting = (!is_rehearsal).then_some(test);
    }
    Ok(())
}

fn refuse_shared_writes(
    project: &Project,
    planned_cells: &[PlannedCell],
    catalog: &Catalog,
) -> Result<()> {
    let writer = planned_cells.iter().find_map(|planned| {
        Some((
            &planned.case.id,
            project.writes_shared_state(&planned.case, catalog)?,
        ))
    });
    match writer {
        Some((case, server)) => Err(Error::Usage(format!(
            "the case {case} writes to the server {server}, whose state all shards would share. \
             Leave it out with --case, and run it in a job with no --shard"
        ))),
        None => Ok(()),
    }
}
