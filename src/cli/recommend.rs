use std::path::{Path, PathBuf};

use super::trials::{self, Spending};
use super::{Exit, output};
use crate::checked::{Glob, any_match};
use crate::error::{Error, Result};
use crate::experiments::gates::Gates;
use crate::experiments::recommend::{
    Guide, Measured, add_real_settings, guides, verify, verify_misnamed_gates,
};
use crate::experiments::run::{RunResults, Selection};
use crate::lab::Mode;
use crate::project::{Project, presets, recipes};
use crate::report::{Runs, markdown, wording};
use crate::store::{Command, SavedRun};
use crate::text::read_text;

#[derive(clap::Args)]
pub struct Args {
    /// A run of `blame`: its number, or an exported file (repeatable) [default: the last]
    #[arg(long = "run", value_name = "RUN")]
    runs: Vec<String>,
    /// Only these hosts (a glob; repeatable)
    #[arg(long = "host", value_name = "GLOB")]
    hosts: Vec<Glob>,
    /// Run every case with the advice applied, and withdraw what breaks one. A simulated host's new profile goes to recommended/
    #[arg(long)]
    verify: bool,
    /// With --verify, keep the last one's finished trials, and run the rest
    #[arg(long, requires = "verify")]
    resume: bool,
    /// Your own minijinja template
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// Print the default template, to start from
    #[arg(long, exclusive = true)]
    print_template: bool,
    /// Write to this file instead of stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    spending: Spending,
}

pub async fn run(dir: &Path, args: Args) -> Result<Exit> {
    if args.print_template {
        return output::print(markdown::ADVICE_TEMPLATE).map(|()| Exit::Done);
    }
    let last_blame =
        || SavedRun::find(dir, None, &[Command::Blame]).map(|run| vec![run.id.to_string()]);
    let runs = Runs::open(
        dir,
        &if args.runs.is_empty() {
            last_blame()?
        } else {
            args.runs.clone()
        },
    )?;
    if runs.header().command != Command::Blame {
        return Err(Error::Usage(
            "advice needs the evidence of `hostsim blame`, and that run was made by `hostsim run`"
                .into(),
        ));
    }
    let gates = SavedRun::find(dir, None, &[Command::Gates])
        .and_then(|run| run.results::<RunResults<Gates>>());
    let mut guides = guides(
        runs.cells(),
        &gates.map(|gates| gates.found).unwrap_or_default(),
        &runs.header().catalog,
    );
    let asked_for = |host: &str| args.hosts.is_empty() || any_match(&args.hosts, host);
    guides.retain(|guide| asked_for(&guide.host));
    if guides.is_empty() {
        return Err(Error::Usage("that run has no trial on such a host".into()));
    }
    let template = match &args.template {
        Some(file) => (file.display().to_string(), read_text(file, 1)?),
        None => ("recommend.md".into(), markdown::ADVICE_TEMPLATE.into()),
    };
    // An exported run needs no project.
    let own = Project::load(dir)
        .into_iter()
        .flat_map(|project| project.hosts);
    let own: Vec<_> = own.map(|host| host.value).collect();
    let hosts: Vec<_> = own
        .iter()
        .map(|host| host.name.clone())
        .filter(|name| asked_for(name))
        .collect();
    for host in own.into_iter().chain(presets()).chain(recipes()) {
        for guide in guides.iter_mut().filter(|guide| guide.host == host.name) {
            let measured = measured(&runs, guide)?;
            add_real_settings(guide, &host, &measured);
        }
    }
    // A mistake in the template should show before any trial is paid for.
    markdown::advice(&runs, &guides, &hosts, (&template.0, &template.1))?;
    let unfinished = if args.verify {
        Box::pin(verify_all(dir, &args, &runs, &mut guides)).await?
    } else {
        None
    };
    output::deliver(
        args.output.as_deref(),
        &markdown::advice(&runs, &guides, &hosts, (&template.0, &template.1))?,
    )?;
    Ok(Exit::of(false, unfinished))
}

fn measured<'a>(runs: &'a Runs, guide: &Guide) -> Result<Measured<'a>> {
    let mut cells = Vec::new();
    for cell in runs.cells() {
        if cell.host == guide.host && cell.model == guide.model {
            let failing = cell.examples.failing.map(|id| runs.trial(id)).transpose()?;
            cells.push((cell, failing.flatten().map(|trial| trial.trace)));
        }
    }
    let header = runs.header();
    Ok(Measured {
        catalog: &header.catalog,
        today: &header.today,
        cells,
    })
}

/// Gives what kept it from finishing, if anything did.
async fn verify_all(
    dir: &Path,
    args: &Args,
    runs: &Runs,
    guides: &mut [Guide],
) -> Result<Option<String>> {
    let advised = guides.iter().filter(|guide| !guide.advice.is_empty());
    let hosts: Vec<_> = advised
        .map(|guide| format!("{}@{}", guide.host, guide.model))
        .collect();
    if hosts.is_empty() && guides.iter().all(|guide| guide.misnamed_gates.is_empty()) {
        return Ok(None);
    }
    let project = super::load(dir)?;
    for guide in guides.iter_mut() {
        if let Err(why) = verify_misnamed_gates(&project, &runs.header().catalog, guide).await {
            return Ok(Some(format!("on {}, {why}", guide.host)));
        }
    }
    if hosts.is_empty() {
        return Ok(None);
    }
    let mut request = args.spending.request(Selection {
        hosts,
        patches: runs.patches(),
        ..Selection::default()
    });
    request.mode = if args.resume {
        Mode::Resume
    } else {
        Mode::Fresh
    };
    let run = trials::open(&project, &request, Command::Verify).await?;
    let results = run.conduct(super::progress::progress(), async |lab, plan| {
        let outcomes = futures::future::join_all(
            guides
                .iter_mut()
                .map(|guide| verify(lab, &plan.planned_cells, guide)),
        )
        .await;
        Ok(serde_json::json!({"error": outcomes.into_iter().find_map(Result::err)}))
    });
    let results = results.await?;
    let patched: String = runs
        .patches()
        .iter()
        .map(|patch| format!("# Measured with --patch {}.\n", crate::json::to_json(patch)))
        .collect();
    for (guide, verified) in guides
        .iter()
        .filter_map(|guide| Some((guide, guide.verified.as_ref()?)))
    {
        let Some(file) = &verified.file else { continue };
        let profile =
            toml::to_string(&verified.profile).map_err(|why| Error::Unfinished(why.to_string()))?;
        let host = crate::text::printable(&crate::text::brief(&guide.host, 80));
        let text = format!(
            "# {host}, with the advice applied. `hostsim recommend --verify` writes this anew: edit a copy.\n{patched}{profile}"
        );
        let _ = std::fs::create_dir_all(dir.join("recommended"));
        output::deliver(Some(&dir.join(file)), &text)?;
    }
    output::complain(&format!("Spent {}.", wording::spend(results.usage)));
    Ok(results
        .stopped
        .or(results.found["error"].as_str().map(Into::into)))
}
