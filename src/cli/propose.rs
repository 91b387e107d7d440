//! `import --propose`: each draft once on the reference, with every write withheld.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use futures::StreamExt;
use serde::Serialize;

use super::progress::progress;
use super::trials::open;
use crate::error::{Error, Outage, Result};
use crate::experiments::run::{DEFAULT_JOBS, Plan, Request, Selection, secrets_of};
use crate::import::found::Found;
use crate::import::personal::Redactor;
use crate::import::proposals::{self, Proposal};
use crate::import::secret::Secret;
use crate::lab::{Halt, Lab, LiveLab, PlannedCell};
use crate::model::Endpoint;
use crate::project::{Case, Project, REFERENCE, ServerSpec};
use crate::store::Command;
use crate::text::count;
use crate::trial::trace::{End, Trace, Usage};

#[derive(Default, Serialize)]
pub struct Proposed {
    pub model: String,
    /// The drafts that had no calls.
    pub asked: usize,
    pub filled: usize,
    pub withheld_calls: usize,
    pub files: Vec<String>,
    pub usage: Usage,
    pub stopped: Option<String>,
}

/// Refuses a model that cannot propose, before anything is written.
pub fn check(project: &Project, model: &str) -> Result<()> {
    let spec = project.model(model)?;
    if spec.traits().is_rehearsal {
        return Err(Error::Usage(format!(
            "{model} only plays the calls that a case already has; give --propose a real model"
        )));
    }
    Ok(Endpoint::new(model, &spec, &secrets_of(project)).map(drop)?)
}

/// Fills in the `limit` most asked drafts that came from this import and have no calls.
pub async fn run(
    dir: &Path,
    model: &str,
    imported: &Found,
    secret: &Secret,
    limit: usize,
    redactor: &mut Redactor,
) -> Result<Proposed> {
    let mut project = Project::load(dir)?;
    keep_open_drafts(&mut project, imported, secret, limit);
    for spec in project.config.value.servers.values_mut() {
        withhold_writes(spec);
    }
    let mut proposed = Proposed {
        model: model.into(),
        asked: project.cases.len(),
        ..Proposed::default()
    };
    if project.cases.is_empty() {
        return Ok(proposed);
    }
    let selection = Selection {
        hosts: vec![REFERENCE.into()],
        models: vec![model.into()],
        ..Selection::default()
    };
    let request = Request {
        selection,
        ..Request::default()
    };
    let run = open(&project, &request, Command::Propose).await?;
    let mut found = HashMap::new();
    let mut fault = None;
    let ask_all = async |lab: &LiveLab, plan: &Plan| {
        let asks = futures::stream::iter(&plan.planned_cells)
            .map(async |planned| (&planned.case, ask(lab, planned).await));
        let mut answers = asks.buffer_unordered(DEFAULT_JOBS);
        while let Some((case, answer)) = answers.next().await {
            match answer.map(|trace| Proposal::of(&trace, &case.question(), redactor)) {
                Ok(proposal) => {
                    found.insert(case.id.clone(), proposal);
                }
                Err(why) => {
                    fault.get_or_insert(why);
                }
            }
        }
        Ok(())
    };
    let results = run.conduct(progress(), ask_all).await?;
    (proposed.files, proposed.filled) = proposals::fill_in(&project, model, &found)?;
    proposed.withheld_calls = found.values().map(|proposal| proposal.withheld.len()).sum();
    proposed.usage = results.usage;
    let left = count(proposed.asked - found.len(), "draft");
    proposed.stopped = match fault {
        Some(why) => Some(format!(
            "{left} got no proposal: {why}\nThe same command goes on from here."
        )),
        None => results.stopped,
    };
    Ok(proposed)
}

/// Leaves the project only the questions to ask, bare of anything that would grade them.
fn keep_open_drafts(project: &mut Project, imported: &Found, secret: &Secret, limit: usize) {
    let paired = imported.paired_with_cases(project, secret);
    let from_this_file: HashSet<_> = paired
        .into_iter()
        .map(|(_, case)| case.id.clone())
        .collect();
    project.cases.retain(|case| {
        case.draft
            && case.calls.is_none()
            && case.imported.is_some()
            && from_this_file.contains(&case.id)
    });
    project
        .cases
        .sort_by_key(|case| Reverse(case.imported.as_ref().map(|from| from.count)));
    project.cases.truncate(limit);
    for case in &mut project.cases {
        case.value = Arc::new(Case {
            id: case.id.clone(),
            ask: case.ask.clone(),
            ..Case::default()
        });
    }
    project.hosts.clear();
    project.patches.clear();
}

fn withhold_writes(spec: &mut ServerSpec) {
    // A plain name here overrules a server that calls the tool read-only, and must go on doing so.
    for name in spec.writes.drain(..).map(|glob| glob.as_str().to_owned()) {
        if !name.contains(['*', '?', '[', '{', '/']) {
            spec.stubs
                .entry(name)
                .or_insert_with(|| "This tool is unavailable.".into());
        }
    }
    spec.sandbox = false;
    spec.reset = None;
}

async fn ask(lab: &LiveLab<'_>, planned: &PlannedCell) -> Result<Trace, Outage> {
    let sample = lab
        .attempt(
            planned,
            &planned.setup,
            &planned.stream(),
            1,
            Default::default(),
        )
        .await;
    let trials = sample
        .passes
        .iter()
        .copied()
        .chain(sample.failures.iter().map(|failed| failed.trial));
    match lab.traces(&trials.collect::<Vec<_>>()).pop() {
        Some(Trace {
            end: End::Rejected(why),
            ..
        }) => Err(why.into()),
        Some(trace) => Ok(trace),
        // The lab's own words would point to --resume.
        None if matches!(lab.halted(), Some(Halt::Interrupted)) => Err("it was interrupted".into()),
        None => Err(PlannedCell::shortfall(lab, &sample).into()),
    }
}
