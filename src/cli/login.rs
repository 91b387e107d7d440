//! `hostsim login` and `hostsim logout`.

use std::path::Path;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::Exit;
use super::output::{Output, complain};
use crate::error::{Error, Result};
use crate::project::secrets::Secrets;
use crate::project::{CONFIG_FILE, Project, ServerSpec, expand};
use crate::report::terminal::{Page, Tone};
use crate::server::oauth::{Account, Login};
use crate::text::{list, suggest};

#[derive(clap::Args)]
pub struct Args {
    /// Only print the address to open
    #[arg(long)]
    no_browser: bool,
    #[command(flatten)]
    which: Which,
}

#[derive(clap::Args)]
pub struct Which {
    /// A server in hostsim.toml, or the address of one
    server: String,
    #[command(flatten)]
    output: Output,
}

impl Which {
    fn account(&self, dir: &Path) -> Result<Account> {
        let secrets = Secrets::default();
        let given = &self.server;
        let (name, spec) = if ["http://", "https://", "${"]
            .iter()
            .any(|s| given.starts_with(s))
        {
            let url = expand("", given, &secrets)?;
            // A project's entry for this address has the headers and the client that it needs.
            let servers = Project::load(dir).map(|project| project.config.value.servers);
            let mut servers = servers.unwrap_or_default().into_iter();
            servers
                .find(|(_, spec)| spec.url.as_ref() == Some(given))
                .unwrap_or_else(|| {
                    let spec = ServerSpec {
                        url: Some(given.clone()),
                        ..ServerSpec::default()
                    };
                    (format!("at {}", secrets.scrub(url)), spec)
                })
        } else {
            let mut servers = super::load(dir)?.config.value.servers;
            servers.shift_remove_entry(given).ok_or_else(|| {
                let known = suggest(given, servers.keys().map(String::as_str));
                Error::Usage(format!("{CONFIG_FILE} has no server `{given}`; {known}"))
            })?
        };
        Account::of(&name, &spec, &secrets)?.ok_or_else(|| {
            let why = match spec.url {
                Some(_) => "is sent an Authorization header; remove that to use OAuth",
                None => "has no `url`, so there is nothing to sign in to",
            };
            Error::Usage(format!("the server {name} {why}"))
        })
    }

    fn report(&self, fields: serde_json::Value, sentence: String) -> Result<Exit> {
        let page = |_: &_| {
            let mut page = Page::default();
            page.say(Tone::Good, &sentence);
            page
        };
        self.output.print(&fields, page).map(|()| Exit::Done)
    }
}

pub async fn login(dir: &Path, Args { no_browser, which }: Args) -> Result<Exit> {
    let account = which.account(dir)?;
    let name = &account.name;
    let login = Login::start(&account).await?;
    let address = login.address.clone();
    complain(&format!(
        "Sign in to the server {name} at this address:\n\n{address}\n"
    ));
    complain("If the browser is on another machine, paste here the address where it ends up.");
    if !no_browser {
        // A browser in the terminal returns only when it is closed. If none opens, the address is above.
        std::thread::spawn(move || webbrowser::open(&address));
    }
    let pasted = futures::stream::unfold(
        BufReader::new(tokio::io::stdin()).lines(),
        async |mut lines| Some((lines.next_line().await.ok()??, lines)),
    );
    let scopes = login.finish(pasted).await?;
    let with = if scopes.is_empty() {
        String::new()
    } else {
        format!(", with {}", list(&scopes, "and"))
    };
    let fields = json!({"server": name, "signed_in": true, "scopes": scopes});
    which.report(fields, format!("Signed in to the server {name}{with}."))
}

pub async fn logout(dir: &Path, which: Which) -> Result<Exit> {
    let account = which.account(dir)?;
    let sentence = if account.log_out().await? {
        format!("Forgot the sign-in to the server {}.", account.name)
    } else {
        format!("There was no sign-in to the server {}.", account.name)
    };
    which.report(
        json!({"server": account.name, "signed_in": false}),
        sentence,
    )
}
