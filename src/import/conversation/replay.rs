//! A conversation as a draft case, and the setup that it ran under as a host.

use super::{Conversation, Offered};
use crate::checked::template::escape;
use crate::error::Mistake;
use crate::experiments::run::secrets_of;
use crate::import::drafts::{Call, Draft, Found};
use crate::import::files;
use crate::import::personal::{People, Redactor};
use crate::import::toml_text::{comment, inline, string, strings};
use crate::import::words::{fold, free_name};
use crate::json::fingerprint;
use crate::mcp::{Catalog, Tool};
use crate::project::{Api, Config, Project, REFERENCE};
use crate::server::Servers;
use crate::text::{some_of, unique};

/// Every case runs on every host, so a log with a prompt for each customer would swamp a project.
const MOST_HOSTS: usize = 50;
/// What a draft may hold, so that its file stays under the limit.
const LONGEST_TEXT: usize = 1 << 20;

pub async fn replays(
    conversations: &[Conversation],
    project: &Project,
    stem: &str,
    redactor: &mut Redactor,
) -> Result<Found, Mistake> {
    // The servers tell which logged tools are theirs. A case can be written without them.
    let servers = Servers::new(&project.config, &project.dir, &secrets_of(project));
    let listed = servers.catalog().await;
    // Nothing was written, so there is no reset to fail.
    let _ = servers.close().await;
    let (catalog, mut found) = (listed.as_ref().ok().map(|(all, _)| all), Found::default());
    for conversation in conversations {
        let mut people = People::default();
        conversation.calls.iter().for_each(|call| people.add_named_in("", &call.args));
        let warnings = &mut found.warnings;
        let mut replay = Replay { conversation, catalog, redactor, people, warnings };
        let (identity, ask) = replay.turns();
        let calls = replay.calls();
        let profile = replay.profile(&project.config);
        let args: usize = calls.iter().map(|call| call.args.to_string().len()).sum();
        if identity.len() + args + profile.len() > LONGEST_TEXT {
            return Err("a conversation is over the limit of 1 MiB of prompt, tools, questions \
                        and arguments; shorten it"
                .into());
        }
        let note = match calls.len() {
            0 => "The log shows no call to your tools. Add the `calls` that should be made.",
            _ => "`calls` is what the model did in production. Correct it to what it should do.",
        };
        let draft = Draft {
            calls: Some(calls).filter(|calls| !calls.is_empty()),
            host: Some(host_for(&profile, project, stem, &mut found)?),
            note: Some(note.into()),
            ..Draft::new(&format!("{identity} {}", setup_identity(conversation)), ask)
        };
        found.add(draft);
    }
    let unchecked = |why| format!("tools keep the names that the log gives them, since {why}");
    found.warnings.extend(listed.err().map(unchecked));
    Ok(Found { warnings: unique(found.warnings), ..found })
}

/// Stands for the setup as it was logged, whatever the project has become since.
fn setup_identity(Conversation { model, tools, system, .. }: &Conversation) -> String {
    let tools: Vec<_> = tools.iter().flatten().map(|tool| &tool.name).collect();
    let clean = |text| fold(&Redactor::default().clean(text, &mut People::default()).identity);
    fingerprint(&(model, tools, system.as_deref().map(clean)))
}

/// The host that was written for this profile, even if it was edited or renamed since; or a new one.
fn host_for(
    profile: &str,
    project: &Project,
    stem: &str,
    found: &mut Found,
) -> Result<String, Mistake> {
    let mark = format!("setup {}", &fingerprint(profile)[..12]);
    let written = project.hosts.iter().map(|host| (&host.name, &host.source.text));
    if let Some((name, _)) = written.chain(&found.hosts).find(|(_, text)| text.contains(&mark)) {
        return Ok(name.clone());
    }
    if found.hosts.len() == MOST_HOSTS {
        return Err(Mistake(format!(
            "its conversations ran under more than the limit of {MOST_HOSTS} different \
             prompts, models or tool lists; keep only those that went wrong"
        )));
    }
    let is_on_disk = |name: &str| files::exists(&project.dir, &format!("hosts/{name}.toml"));
    let name =
        free_name(stem, |n| n != REFERENCE && !found.hosts.contains_key(n) && !is_on_disk(n));
    let text = format!("# The host of an imported conversation ({mark}).\n{profile}");
    found.hosts.insert(name.clone(), text);
    Ok(name)
}

/// The server's tool that a host showed under this name, perhaps behind a prefix.
fn published<'a>(catalog: &'a Catalog, shown: &str) -> Option<&'a Tool> {
    let fits = |tool: &&Tool| {
        shown.strip_suffix(&tool.name).is_some_and(|prefix| {
            prefix.is_empty()
                || prefix.ends_with("__")
                || prefix.ends_with(['_', '.', '-', '/', ':'])
                    && (prefix.starts_with("mcp") || prefix.contains(&tool.server))
        })
    };
    let tools = catalog.tools.iter().map(AsRef::as_ref);
    tools.filter(fits).max_by_key(|tool| (tool.name.len(), shown.contains(&tool.server)))
}

struct Replay<'a> {
    conversation: &'a Conversation,
    catalog: Option<&'a Catalog>,
    redactor: &'a mut Redactor,
    people: People,
    warnings: &'a mut Vec<String>,
}

impl Replay<'_> {
    fn clean(&mut self, text: &str) -> String {
        self.redactor.clean(text, &mut self.people).text
    }

    /// What identifies the user's turns, and the turns.
    fn turns(&mut self) -> (String, Vec<String>) {
        let Conversation { turns, system, .. } = self.conversation;
        // A name that a later turn gives may already stand in an earlier one.
        for text in turns.iter().chain(system) {
            Redactor::default().clean(text, &mut self.people);
        }
        let cleaned = turns.iter().map(|turn| self.redactor.clean(turn, &mut self.people));
        cleaned.map(|clean| (clean.identity + "\n", clean.text)).unzip()
    }

    fn id(&self, shown: &str) -> Option<String> {
        self.catalog.map_or(Some(shown.into()), |all| Some(published(all, shown)?.id.clone()))
    }

    fn calls(&mut self) -> Vec<Call> {
        let mut calls = Vec::new();
        for Call { tool, args } in &self.conversation.calls {
            match self.id(tool) {
                Some(tool) => {
                    let args = self.redactor.clean_value("", args, &mut self.people);
                    calls.push(Call { tool, args });
                }
                None => self.warnings.push(format!(
                    "a call to `{tool}` was left out, since no server of this project has that tool"
                )),
            }
        }
        calls
    }

    fn profile(&mut self, config: &Config) -> String {
        let mut text = comment(
            "A log does not show approval rules, or limits on results and steps: add yours.",
        );
        text += &self.model(config);
        text += &self.prompt();
        match &self.conversation.tools {
            Some(offered) => text += &self.tools(offered),
            None => self.warnings.push(
                "the log does not list the tools that were offered, so the host shows them all"
                    .into(),
            ),
        }
        text
    }

    fn model(&mut self, config: &Config) -> String {
        let Some(logged) = &self.conversation.model.as_ref().filter(|name| !name.is_empty()) else {
            self.warnings.push("the log names no model, so the host uses the default one".into());
            return String::new();
        };
        let entry =
            config.models.iter().find(|(key, spec)| spec.name.as_ref().unwrap_or(key) == *logged);
        let name = entry.map(|(key, _)| key.clone()).unwrap_or_else(|| {
            let api = self.conversation.api.unwrap_or(match logged {
                _ if logged.starts_with("claude") => Api::Anthropic,
                _ if logged.starts_with("gemini") => Api::Gemini,
                _ => Api::OpenaiChat,
            });
            let name = format!("{}:{logged}", crate::json::word(&api));
            self.warnings.push(format!(
                "[models] has no `{logged}`, so the host's model is `{name}`, at the vendor's own \
                 address and with its key. To use another, change `model` in the host's file"
            ));
            name
        });
        format!("model = {}\n", string(&name))
    }

    fn prompt(&mut self) -> String {
        let Some(mut system) = self.conversation.system.clone() else {
            self.warnings.push("the log holds no system prompt, so the host has none".into());
            return String::new();
        };
        // The servers' instructions are theirs to change, so they are not copied into the host.
        let servers = self.catalog.iter().flat_map(|catalog| &catalog.servers);
        let instructions: Vec<_> =
            servers.filter_map(|server| server.instructions.as_deref()).collect();
        let dropped = instructions.iter().any(|text| !system.contains(text.trim()));
        if !dropped {
            instructions.iter().for_each(|text| system = system.replace(text.trim(), ""));
        }
        let mut keys = String::new();
        if !system.trim().is_empty() {
            keys += &format!("system = {}\n", string(&escape(&self.clean(system.trim()))));
        }
        if dropped {
            keys += "server_instructions = false # the logged prompt does not hold them\n";
        }
        if keys.is_empty() { keys } else { format!("\n[prompt]\n{keys}") }
    }

    fn tools(&mut self, offered: &[Offered]) -> String {
        let ids = unique(offered.iter().filter_map(|tool| self.id(&tool.name)));
        let mut text =
            format!("\n[tools]\ninclude = {}\n", strings(ids.iter().map(|id| globset::escape(id))));
        let own: Vec<_> = offered.iter().filter(|tool| self.id(&tool.name).is_none()).collect();
        if !own.is_empty() {
            let names: Vec<_> = own.iter().map(|tool| format!("`{}`", tool.name)).collect();
            self.warnings.push(format!(
                "no server of this project has {}; the host offers each as a tool of its own, \
                 with a fixed result",
                some_of(&names, 4)
            ));
        }
        for tool in own {
            text += &format!("\n[[tools.builtin]]\nname = {}\n", string(&tool.name));
            text += &format!("description = {}\n", string(&self.clean(&tool.description)));
            if tool.parameters.is_object() {
                let parameters = self.redactor.clean_value("", &tool.parameters, &mut self.people);
                text += &format!("parameters = {}\n", inline(&parameters, str::to_owned));
            }
            text += "result = \"Done.\"\n";
        }
        if let Some(name) = self.name_template(offered) {
            text += &format!("\n[listing]\nname = {}\n", string(&name));
        }
        text
    }

    /// How the host renamed tools, if it renamed them all alike.
    fn name_template(&self, offered: &[Offered]) -> Option<String> {
        let catalog = self.catalog?;
        let prefixes = unique(offered.iter().filter_map(|shown| {
            let tool = published(catalog, &shown.name)?;
            let prefix = shown.name.strip_suffix(&tool.name)?;
            let around: Vec<_> = prefix.splitn(2, &tool.server).map(escape).collect();
            Some(around.join("{{ server }}"))
        }));
        match prefixes.as_slice() {
            [prefix] if !prefix.is_empty() => Some(format!("{prefix}{{{{ tool }}}}")),
            _ => None,
        }
    }
}
