//! `hostsim init`: a project from a server, from another program's MCP config, or the demo.

use std::path::{Path, PathBuf};

use futures::StreamExt;
use indexmap::IndexMap;
use serde::Serialize;

use super::output::{Output, complain};
use super::{Exit, servers};
use crate::error::{Error, Result};
use crate::import::files;
use crate::import::setup::variables::{Lifted, read_by};
use crate::import::setup::{anchor, mcp_config, name_of, scaffold};
use crate::mcp::Catalog;
use crate::project::secrets::Secrets;
use crate::project::{Config, ServerSpec, expand};
use crate::report::terminal::{Next, Page, Tone};
use crate::server::Servers;
use crate::text::{count, list, shell_word, unique};

const STARTING_AT_ONCE: usize = 4;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    #[command(flatten)]
    output: Output,
    /// The address of a streamable HTTP server
    #[arg(long, group = "source")]
    url: Option<String>,
    /// The MCP config of Claude Desktop, Claude Code, Cursor, VS Code, Codex or opencode
    #[arg(long, value_name = "FILE", group = "source")]
    from: Option<PathBuf>,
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
    /// The command that starts a stdio server
    #[arg(last = true, group = "source")]
    command: Vec<String>,
}

#[derive(Default, Serialize)]
struct Made {
    dir: PathBuf,
    files: Vec<String>,
    servers: Vec<Server>,
    drafts: usize,
    /// Those that the project reads from the environment.
    variables: Vec<String>,
    /// Those among them that stand for a secret which was not copied.
    secrets: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Server {
    name: String,
    tools: usize,
}

pub async fn run(dir: &Path, args: Args) -> Result<Exit> {
    let made = make(&args, dir).await?;
    made.warnings.iter().for_each(|warning| complain(&format!("warning: {warning}\n")));
    args.output.print(&made, page).map(|()| Exit::Done)
}

async fn make(args: &Args, dir: &Path) -> Result<Made> {
    if let Some(folder) = &args.demo {
        let demo = crate::demo::FILES.iter().map(|&(path, text)| (path.into(), text.into()));
        let dir = if dir == Path::new(".") { folder.clone() } else { dir.join(folder) };
        let dir: PathBuf = dir.components().collect();
        return Ok(Made {
            files: files::create_all(&dir, demo.collect())?,
            dir,
            ..Made::default()
        });
    }
    files::refuse_existing(dir, scaffold::paths())?;
    let mut made = Made { dir: dir.into(), ..Made::default() };
    let mut lifted = Lifted::default();
    let mut servers = given_servers(args, dir, &mut made.warnings)?;
    servers.iter_mut().for_each(|(name, spec)| *spec = lifted.lift(name, spec));

    // A server runs in the project's folder, so that must be there first.
    let is_new = !dir.exists();
    std::fs::create_dir_all(dir).map_err(|error| files::cannot_write(dir, &error))?;
    let catalog = connect(&servers, &lifted, dir, &mut made.warnings).await;
    if catalog.is_err() && is_new {
        let _ = std::fs::remove_dir(dir);
    }
    let catalog = catalog?;

    for name in catalog.servers.iter().map(|server| &server.name) {
        let tools = catalog.tools.iter().filter(|tool| tool.server == *name).count();
        made.servers.push(Server { name: name.clone(), tools });
    }
    made.drafts = catalog.tools.len();
    made.variables = unique(made.servers.iter().flat_map(|server| read_by(&servers[&server.name])));
    made.secrets = made.variables.iter().filter(|name| lifted.has(name)).cloned().collect();
    made.files = files::create_all(dir, scaffold::files(&servers, &catalog))?;
    Ok(made)
}

fn given_servers(
    args: &Args,
    dir: &Path,
    warnings: &mut Vec<String>,
) -> Result<IndexMap<String, ServerSpec>> {
    if let Some(path) = &args.from {
        return Ok(mcp_config::read(path, &args.server, dir, warnings)?);
    }
    let mut spec = ServerSpec { url: args.url.clone(), ..ServerSpec::default() };
    match &args.url {
        Some(url) if !["http://", "https://", "${"].iter().any(|start| url.starts_with(start)) => {
            return Err(Error::Usage(
                "--url is not a web address; write it like http://127.0.0.1:8080/mcp".into(),
            ));
        }
        Some(_) => {}
        None => anchor(spec.command.insert(args.command.clone()), Path::new("."), dir),
    }
    (spec.headers, spec.env) = (servers::headers(&args.header)?, servers::variables(&args.env));
    Ok(IndexMap::from([(name_of(&spec), spec)]))
}

/// What the servers publish. One that does not answer costs a warning, unless none does.
async fn connect(
    servers: &IndexMap<String, ServerSpec>,
    lifted: &Lifted,
    dir: &Path,
    warnings: &mut Vec<String>,
) -> Result<Catalog> {
    let secrets = Secrets::default();
    let listings =
        servers.iter().map(|(name, spec)| ask(name, lifted.restore(spec, &secrets), dir, &secrets));
    let listings: Vec<_> =
        futures::stream::iter(listings).buffered(STARTING_AT_ONCE).collect().await;
    let (mut infos, mut tools, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    for listing in listings {
        match listing {
            Ok((catalog, noted)) => {
                infos.extend(catalog.servers);
                tools.extend(catalog.tools.into_iter().map(std::sync::Arc::unwrap_or_clone));
                warnings
                    .extend(noted.iter().map(|text| text.trim_start_matches("warning: ").into()));
            }
            Err(error) => faults.push(error),
        }
    }
    let messages = faults.iter().map(|fault| secrets.scrub(fault.to_string()));
    if infos.is_empty() {
        let message = messages.collect::<Vec<_>>().join("\n") + "\nNothing was written.";
        let is_usage = faults.iter().all(|fault| matches!(fault, Error::Usage(_)));
        return Err(if is_usage { Error::Usage(message) } else { Error::Unfinished(message) });
    }
    warnings.extend(messages.map(|why| format!("{why}\nIt is in hostsim.toml, switched off.")));
    Ok(Catalog::new(infos, tools))
}

async fn ask(
    name: &str,
    spec: ServerSpec,
    dir: &Path,
    secrets: &Secrets,
) -> Result<(Catalog, Vec<String>)> {
    let texts = spec.command.iter().flatten().chain(&spec.url);
    let mut texts = texts.chain(spec.env.values()).chain(spec.headers.values());
    // The pool would blame hostsim.toml, which is not there yet.
    if let Some(why) = texts.find_map(|text| expand("", text, secrets).err()) {
        return Err(Error::Usage(format!("the server {name} cannot start: {why}")));
    }
    let config = Config { servers: IndexMap::from([(name.to_owned(), spec)]), ..Config::default() };
    let servers = Servers::new(&config, dir, secrets);
    let listed = servers.catalog().await;
    servers.close().await?;
    listed
}

fn page(made: &Made) -> Page {
    let mut page = Page::default();
    let hostsim = Next::in_project(&made.dir).command(&[]);
    let folder = Some(made.dir.to_string_lossy()).filter(|folder| folder != ".");
    let place = folder.map(|folder| format!(" in {}", shell_word(&folder))).unwrap_or_default();
    if !made.servers.is_empty() {
        let found = |server: &Server| format!("{} ({})", server.name, count(server.tools, "tool"));
        let found = list(made.servers.iter().map(found), "and");
        page.say(Tone::Good, &format!("Connected to {found}.")).gap();
    }
    page.say(Tone::Plain, &format!("Wrote{place}:"));
    made.files.iter().for_each(|file| _ = page.hang("  ", Tone::Plain, file));
    if !made.secrets.is_empty() {
        page.gap().say(Tone::Notable, "No secret was copied. Set these before you go on:");
        for name in &made.secrets {
            page.verbatim(Tone::Plain, &format!("  export {name}=…"));
        }
    }
    if made.servers.is_empty() {
        page.gap().say(Tone::Strong, "Next, with no key and no download:");
        page.verbatim(Tone::Plain, &format!("  {hostsim} blame"));
        return page;
    }
    let next = format!(
        "Next, open {}, which has {}. Make one a real question and remove its `draft = true`: \
         drafts are skipped until then.",
        scaffold::CASES_FILE,
        count(made.drafts, "draft case"),
    );
    page.gap().say(Tone::Strong, &next);
    for (command, gives) in [
        ("blame", "run the cases, and say who is to blame"),
        ("inspect", "what each host does to your tools"),
        ("import FILE", "more drafts, from support questions"),
    ] {
        page.verbatim(Tone::Plain, &format!("  {hostsim} {command:<11}  # {gives}"));
    }
    page
}
