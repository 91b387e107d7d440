//! `init --writer`: a model drafts cases, which are tried on the servers.

use serde::Serialize;

use crate::error::{Mistake, Result};
use crate::experiments::run::list_tools;
use crate::import::personal::Redactor;
use crate::import::secret::Secret;
use crate::import::writer::{Rejected, Writer, WriterModel, save};
use crate::lab::Interrupt;
use crate::project::secrets::Secrets;
use crate::project::{Api, Config, ModelSpec, Project};
use crate::report::terminal::{Page, Tone};
use crate::server::Servers;
use crate::text::{count, some_of};
use crate::trial::trace::Usage;

const REJECTIONS_SHOWN: usize = 3;

#[derive(Serialize)]
pub struct Drafted {
    model: String,
    /// Absent if no draft passed the checks.
    pub file: Option<String>,
    pub drafts: usize,
    with_several_calls: usize,
    near_misses: usize,
    calls_held_back: usize,
    rejected: Vec<Rejected>,
    tools_without_a_case: Vec<String>,
    pairs_without_a_near_miss: Vec<[String; 2]>,
    usage: Usage,
    pub stopped: Option<String>,
}

/// With `base_url`, a name that says no API is that of a model behind Chat Completions.
pub fn model(
    name: &str,
    base_url: Option<&str>,
    config: &Config,
    secrets: &Secrets,
) -> Result<WriterModel, Mistake> {
    let spec = match (config.model(name), base_url) {
        (Ok(spec), None) => spec,
        (Ok(spec), Some(url)) => ModelSpec {
            base_url: Some(url.into()),
            ..spec
        },
        (Err(_), Some(url)) => ModelSpec {
            api: Api::OpenaiChat,
            name: Some(name.into()),
            base_url: Some(url.into()),
            ..ModelSpec::default()
        },
        (Err(why), None) => {
            return Err(
                format!("{why}\nFor a model that you run yourself, add --writer-url.").into(),
            );
        }
    };
    WriterModel::new(name, &spec, &config.defaults, secrets)
}

/// Writes the drafts that pass the checks, even if the model fails before it has written them all.
pub async fn draft(
    model: &WriterModel,
    project: &Project,
    secrets: &Secrets,
    warnings: &mut Vec<String>,
) -> Result<Drafted> {
    let config = &project.config;
    // These stand-ins are never matched against another run's, so the secret need not be kept.
    let redactor = Redactor::new(config.import.redact.clone(), &Secret::random()?);
    let interrupt = Interrupt::default();
    crate::cli::signals::listen(&interrupt);
    let servers = Servers::new(config, &project.dir, secrets);
    let catalog = match list_tools(&servers, &interrupt).await {
        Ok((catalog, _)) => catalog,
        Err(error) => {
            // Nothing was written, so there is no reset to fail.
            let _ = servers.close().await;
            return Err(error);
        }
    };
    let mut writer = Writer::new(model, &servers, project, &catalog, redactor);
    let finished = interrupt.cuts_short(writer.write()).await;
    let finished = finished.unwrap_or_else(|_| Err("it was interrupted".into()));
    let closed = servers.close().await;

    let mut written = writer.written;
    warnings.append(&mut written.warnings);
    let file = save(&written, &model.name, project)?;
    let stopped = match finished.and(closed) {
        Err(why) => Some(format!("the writer stopped early: {why}")),
        Ok(()) if file.is_none() => Some(format!(
            "the model {} wrote no case that passed the checks",
            model.name
        )),
        Ok(()) => None,
    };
    let kept = || written.kept.iter();
    let unused = catalog.ids().filter(|id| !written.uses(id));
    let untested = written
        .pairs
        .iter()
        .filter(|pair| !written.has_near_miss(pair));
    Ok(Drafted {
        model: model.name.clone(),
        file,
        drafts: kept().count(),
        with_several_calls: kept()
            .filter(|case| case.draft.calls.iter().flatten().count() > 1)
            .count(),
        near_misses: kept().filter(|case| case.instead_of.is_some()).count(),
        calls_held_back: kept().map(|case| case.calls_held_back).sum(),
        tools_without_a_case: unused.map(str::to_owned).collect(),
        pairs_without_a_near_miss: untested.cloned().collect(),
        usage: model.spent(),
        stopped: stopped.map(|why| secrets.scrub(why)),
        rejected: written.rejected,
    })
}

pub fn report(page: &mut Page, drafted: &Drafted) {
    let Drafted {
        model,
        drafts,
        with_several_calls,
        near_misses,
        rejected,
        ..
    } = drafted;
    let tokens = count(drafted.usage.tokens(), "token");
    if *drafts > 0 {
        let summary = format!(
            "The model {model} drafted {} from your server's data, using {tokens}. That includes \
             {with_several_calls} with several calls, and {near_misses} on the choice between two \
             tools that look alike.",
            count(*drafts, "case"),
        );
        page.say(Tone::Good, &summary);
    }
    if drafted.calls_held_back > 0 {
        let held_back = format!(
            "{} could not be tried. The writer sends a write only to a server with `sandbox`, \
             `fixture` or `reset`, and never to a stubbed tool.",
            count(drafted.calls_held_back, "call"),
        );
        page.say(Tone::Plain, &held_back);
    }
    if !rejected.is_empty() {
        page.gap().say(
            Tone::Notable,
            &format!("Left out {}:", count(rejected.len(), "draft")),
        );
        for Rejected { ask, why } in rejected.iter().take(REJECTIONS_SHOWN) {
            let line = if ask.is_empty() {
                why.clone()
            } else {
                format!("\"{ask}\": {why}")
            };
            page.hang("  - ", Tone::Plain, &line);
        }
        if rejected.len() > REJECTIONS_SHOWN {
            page.hang("  ", Tone::Faint, "--format json lists them all.");
        }
    }
    if *drafts == 0 {
        return;
    }
    page.gap();
    if !drafted.tools_without_a_case.is_empty() {
        let tools = some_of(&drafted.tools_without_a_case, 8);
        page.say(Tone::Notable, &format!("These tools got no case: {tools}."));
    }
    let pairs = drafted.pairs_without_a_near_miss.iter();
    let pairs: Vec<_> = pairs
        .map(|[one, other]| format!("{one} from {other}"))
        .collect();
    if !pairs.is_empty() {
        page.say(
            Tone::Notable,
            &format!("No case tells {}.", some_of(&pairs, 4)),
        );
    }
}
