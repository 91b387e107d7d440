//! `hostsim init`: a project from a server, from another program's config, or the demo.

mod writer;

use std::path::{Path, PathBuf};

use futures::StreamExt;
use indexmap::IndexMap;
use serde::Serialize;

use self::writer::Drafted;
use super::import::{describe_hosts, warn};
use super::output::Output;
use super::{Exit, servers};
use crate::error::{Error, Result};
use crate::experiments::run::secrets_of;
use crate::import::files;
use crate::import::setup::mcp_config::{self, Configs};
use crate::import::setup::permissions::{self, ProgramHost};
use crate::import::setup::variables::{ExtractedSecrets, read_by};
use crate::import::setup::{anchor, name_of, scaffold};
use crate::mcp::Catalog;
use crate::project::secrets::Secrets;
use crate::project::{CONFIG_FILE, Config, Project, ServerSpec, expand};
use crate::report::terminal::{Next, Page, Tone};
use crate::server::Servers;
use crate::text::{count, list, shell_word, unique};

const STARTING_AT_ONCE: usize = 4;

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source"),
    group = clap::ArgGroup::new("task")
        .args(["url", "from", "demo", "command", "writer"])
        .required(true)
        .multiple(true),
)]
pub struct Args {
    #[command(flatten)]
    output: Output,
    /// The address of a streamable HTTP server
    #[arg(long, group = "source")]
    url: Option<String>,
    /// An MCP config, or the permission settings of Claude Code, Codex, Gemini CLI or opencode
    /// (repeatable)
    #[arg(long, value_name = "FILE", group = "source")]
    from: Vec<PathBuf>,
    /// Write the demo project, into DIR if given
    #[arg(long, value_name = "DIR", group = "source", num_args = 0..=1, default_missing_value = ".")]
    demo: Option<PathBuf>,
    /// With --from, take only this server (repeatable)
    #[arg(long, value_name = "NAME", conflicts_with_all = ["url", "demo", "command"])]
    server: Vec<String>,
    /// With --url, a header to send (repeatable)
    #[arg(long, value_name = "NAME: VALUE", conflicts_with_all = ["from", "demo", "command"])]
    header: Vec<String>,
    /// With a command, a variable for the server (repeatable)
    #[arg(long, value_name = "NAME[=VALUE]", conflicts_with_all = ["url", "from", "demo"])]
    env: Vec<String>,
    /// Have this model draft cases from the server's data. Alone, it adds them to this project
    #[arg(long, value_name = "MODEL", conflicts_with = "demo")]
    writer: Option<String>,
    /// The address of the writer's API, for a model that you run yourself
    #[arg(long, value_name = "URL", requires = "writer")]
    writer_url: Option<String>,
    /// The command that starts a stdio server
    #[arg(last = true, group = "source")]
    command: Vec<String>,
}

#[derive(Default, Serialize)]
struct Made {
    dir: PathBuf,
    files: Vec<String>,
    servers: Vec<Server>,
    /// The hosts that run a program on the user's own settings.
    hosts: Vec<ProgramHost>,
    drafts: usize,
    writer: Option<Drafted>,
    /// The variables that the project reads from the environment.
    variables: Vec<String>,
    /// Those among them that stand for a secret which was not copied.
    secrets: Vec<String>,
    warnings: Vec<String>,
    #[serde(skip)]
    is_demo: bool,
}

#[derive(Serialize)]
struct Server {
    name: String,
    tools: usize,
}

pub async fn run(dir: &Path, args: Args) -> Result<Exit> {
    let names_a_server = args.url.is_some() || !args.from.is_empty() || !args.command.is_empty();
    let made = match (&args.demo, &args.writer) {
        (Some(folder), _) => write_demo(dir, folder)?,
        (None, Some(model)) if !names_a_server => add_drafts(model, &args, dir).await?,
        _ => make_project(&args, dir).await?,
    };
    warn(&made.warnings);
    args.output.print(&made, page)?;
    Ok(Exit::of(
        false,
        made.writer.and_then(|drafted| drafted.stopped),
    ))
}

fn write_demo(dir: &Path, folder: &Path) -> Result<Made> {
    let demo = crate::demo::FILES
        .iter()
        .map(|&(path, text)| (path.into(), text.into()));
    let dir = if dir == Path::new(".") {
        folder.to_owned()
    } else {
        dir.join(folder)
    };
    let dir: PathBuf = dir.components().collect();
    let files = files::create_all(&dir, demo.collect())?;
    Ok(Made {
        dir,
        files,
        is_demo: true,
        ..Made::default()
    })
}

/// `--writer` in a project that exists, whose entries say which tools may be called.
async fn add_drafts(model: &str, args: &Args, dir: &Path) -> Result<Made> {
    if !files::exists(dir, CONFIG_FILE) {
        return Err(Error::Usage(format!(
            "there is no {CONFIG_FILE} here, so name the server too: with --url, with --from, or \
             by its command after --"
        )));
    }
    let project = super::load(dir)?;
    let secrets = secrets_of(&project);
    let model = writer::model(model, args.writer_url.as_deref(), &project.config, &secrets)?;
    let mut made = Made {
        dir: dir.into(),
        ..Made::default()
    };
    let drafted = writer::draft(&model, &project, &secrets, &mut made.warnings).await?;
    made.add(drafted);
    Ok(made)
}

async fn make_project(args: &Args, dir: &Path) -> Result<Made> {
    files::refuse_existing(dir, scaffold::paths())?;
    let secrets = Secrets::default();
    // A model that cannot be used is refused before anything is written.
    let base_url = args.writer_url.as_deref();
    let prepare = |name| writer::model(name, base_url, &Config::default(), &secrets);
    let model = args.writer.as_deref().map(prepare).transpose()?;

    let Configs {
        mut servers,
        settings,
        warnings,
    } = given_servers(args, dir)?;
    let hosts = permissions::hosts(&settings, dir);
    let mut made = Made {
        dir: dir.into(),
        hosts,
        warnings,
        ..Made::default()
    };
    let mut extracted = ExtractedSecrets::default();
    for (name, spec) in &mut servers {
        *spec = extracted.extract(name, spec);
    }
    let with_secrets: IndexMap<_, _> = servers
        .iter()
        .map(|(name, spec)| (name.clone(), extracted.restore(spec, &secrets)))
        .collect();

    // A server runs in the project's folder, so that must be there first.
    let is_new = !dir.exists();
    std::fs::create_dir_all(dir).map_err(|error| files::cannot_write(dir, &error))?;
    let catalog = connect(&with_secrets, dir, &secrets, &mut made.warnings).await;
    if catalog.is_err() && is_new {
        let _ = std::fs::remove_dir(dir);
    }
    let catalog = catalog?;

    for name in catalog.servers.iter().map(|server| &server.name) {
        let tools = catalog
            .tools
            .iter()
            .filter(|tool| tool.server == *name)
            .count();
        made.servers.push(Server {
            name: name.clone(),
            tools,
        });
    }
    made.drafts = catalog.tools.len();
    let switched_on = servers
        .iter()
        .filter(|(name, spec)| scaffold::is_on(name, spec, &catalog));
    made.variables = unique(switched_on.flat_map(|(_, spec)| read_by(spec)));
    made.secrets = made
        .variables
        .iter()
        .filter(|name| extracted.has(name))
        .cloned()
        .collect();
    let mut new_files = scaffold::files(&servers, &catalog);
    new_files.extend(made.hosts.iter().map(ProgramHost::file));
    made.files = files::create_all(dir, new_files)?;

    if let Some(model) = model {
        // The user has yet to set the variables that stand for the secrets.
        let mut project = Project::load(dir)?;
        project.config.value.servers = with_secrets;
        project
            .config
            .value
            .servers
            .retain(|name, _| made.servers.iter().any(|it| it.name == *name));
        let drafted = writer::draft(&model, &project, &secrets, &mut made.warnings).await?;
        made.add(drafted);
    }
    Ok(made)
}

impl Made {
    fn add(&mut self, drafted: Drafted) {
        self.files.extend(drafted.file.clone());
        self.drafts += drafted.drafts;
        self.writer = Some(drafted);
    }
}

fn given_servers(args: &Args, dir: &Path) -> Result<Configs> {
    if !args.from.is_empty() {
        return Ok(mcp_config::read(&args.from, &args.server, dir)?);
    }
    let mut spec = ServerSpec {
        url: args.url.clone(),
        ..ServerSpec::default()
    };
    match &args.url {
        Some(url)
            if !["http://", "https://", "${"]
                .iter()
                .any(|start| url.starts_with(start)) =>
        {
            return Err(Error::Usage(
                "--url is not a web address; write it like http://127.0.0.1:8080/mcp".into(),
            ));
        }
        Some(_) => {}
        None => anchor(
            spec.command.insert(args.command.clone()),
            Path::new("."),
            dir,
        ),
    }
    spec.headers = servers::headers(&args.header)?;
    spec.env = servers::variables(&args.env);
    Ok(Configs {
        servers: IndexMap::from([(name_of(&spec), spec)]),
        ..Configs::default()
    })
}

/// What the servers publish. One that does not answer costs a warning, unless none is left on.
async fn connect(
    servers: &IndexMap<String, ServerSpec>,
    dir: &Path,
    secrets: &Secrets,
    warnings: &mut Vec<String>,
) -> Result<Catalog> {
    let listings = servers
        .iter()
        .map(|(name, spec)| list_tools(name, spec.clone(), dir, secrets));
    let listings: Vec<_> = futures::stream::iter(listings)
        .buffered(STARTING_AT_ONCE)
        .collect()
        .await;
    let mut infos = Vec::new();
    let mut tools = Vec::new();
    let mut faults = Vec::new();
    for (spec, listing) in servers.values().zip(listings) {
        match listing {
            Ok((catalog, noted)) => {
                infos.extend(catalog.servers);
                tools.extend(
                    catalog
                        .tools
                        .into_iter()
                        .map(std::sync::Arc::unwrap_or_clone),
                );
                warnings.extend(
                    noted
                        .iter()
                        .map(|text| text.trim_start_matches("warning: ").into()),
                );
            }
            // Its entry stays on, and the error says how to sign in.
            Err(error) if spec.oauth.is_some() => warnings.push(secrets.scrub(error.to_string())),
            Err(error) => faults.push(error),
        }
    }
    let messages = faults.iter().map(|fault| secrets.scrub(fault.to_string()));
    if faults.len() == servers.len() {
        let message = messages.collect::<Vec<_>>().join("\n") + "\nNothing was written.";
        let is_usage = faults.iter().all(|fault| matches!(fault, Error::Usage(_)));
        return Err(if is_usage {
            Error::Usage(message)
        } else {
            Error::Unfinished(message)
        });
    }
    warnings.extend(messages.map(|why| format!("{why}\nIt is in hostsim.toml, switched off.")));
    Ok(Catalog::new(infos, tools))
}

async fn list_tools(
    name: &str,
    spec: ServerSpec,
    dir: &Path,
    secrets: &Secrets,
) -> Result<(Catalog, Vec<String>)> {
    let texts = spec.command.iter().flatten().chain(&spec.url);
    let mut texts = texts.chain(spec.env.values()).chain(spec.headers.values());
    // The pool would blame hostsim.toml, which is not there yet.
    if let Some(why) = texts.find_map(|text| expand("", text, secrets).err()) {
        return Err(Error::Usage(format!(
            "the server {name} cannot start: {why}"
        )));
    }
    let config = Config {
        servers: IndexMap::from([(name.to_owned(), spec)]),
        ..Config::default()
    };
    let servers = Servers::new(&config, dir, secrets);
    let listed = servers.catalog().await;
    servers.close().await?;
    listed
}

fn page(made: &Made) -> Page {
    let mut page = Page::default();
    if !made.servers.is_empty() {
        let found = |server: &Server| format!("{} ({})", server.name, count(server.tools, "tool"));
        let found = list(made.servers.iter().map(found), "and");
        page.say(Tone::Good, &format!("Connected to {found}."))
            .gap();
    }
    if let Some(drafted) = &made.writer {
        writer::report(&mut page, drafted);
    }
    if made.files.is_empty() {
        return page;
    }
    let folder = made.dir.to_string_lossy();
    let place = if folder == "." {
        String::new()
    } else {
        format!(" in {}", shell_word(&folder))
    };
    page.gap().say(Tone::Plain, &format!("Wrote{place}:"));
    for file in &made.files {
        page.hang("  ", Tone::Plain, file);
    }
    if !made.secrets.is_empty() {
        page.gap().say(
            Tone::Notable,
            "No secret was copied. Set these before you go on:",
        );
        for name in &made.secrets {
            page.verbatim(Tone::Plain, &format!("  export {name}=…"));
        }
    }
    describe_hosts(&mut page, &made.hosts, &made.dir);
    next_steps(&mut page, made);
    page
}

fn next_steps(page: &mut Page, made: &Made) {
    let hostsim = Next::in_project(&made.dir).command(&[]);
    if made.is_demo {
        page.gap()
            .say(Tone::Strong, "Next, with no key and no download:");
        page.verbatim(Tone::Plain, &format!("  {hostsim} blame"));
        return;
    }
    let written_by_a_model = made
        .writer
        .as_ref()
        .and_then(|drafted| drafted.file.as_ref());
    let next = match written_by_a_model {
        Some(file) => format!(
            "Next, read {file}, which holds values from your server. Remove `draft = true` from \
             each case that you want: drafts are skipped until then."
        ),
        None if made.servers.is_empty() => "Next, sign in as the warning says. Then:".to_owned(),
        None => format!(
            "Next, open {}, which has {}. Make one a real question and remove its \
             `draft = true`: drafts are skipped until then.",
            scaffold::CASES_FILE,
            count(
                made.servers
                    .iter()
                    .map(|server| server.tools)
                    .sum::<usize>(),
                "draft case"
            ),
        ),
    };
    page.gap().say(Tone::Strong, &next);
    let mut commands = vec![
        ("blame", "run the cases and find the faults"),
        ("inspect", "see what hosts do to your tools"),
        ("import FILE", "add drafts from questions or evals"),
    ];
    if written_by_a_model.is_none() {
        commands.push(("init --writer MODEL", "have a model draft realistic cases"));
    }
    let width = commands
        .iter()
        .map(|(command, _)| command.len())
        .max()
        .unwrap_or(0);
    for (command, purpose) in commands {
        page.verbatim(
            Tone::Plain,
            &format!("  {hostsim} {command:<width$}  # {purpose}"),
        );
    }
}
