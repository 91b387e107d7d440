//! A conversation as a draft case.

use super::Conversation;
use super::profile::{host_for, model_for};
use crate::error::Mistake;
use crate::experiments::run::secrets_of;
use crate::import::drafts::{Call, Draft, Found};
use crate::import::personal::{People, Redactor};
use crate::import::words::fold;
use crate::json::fingerprint;
use crate::mcp::{Catalog, Tool};
use crate::project::{Config, Project};
use crate::server::Servers;
use crate::text::{shell_word, unique};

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
        let profile = match conversation.program {
            Some(_) => String::new(),
            None => replay.profile(&project.config),
        };
        let args: usize = calls.iter().map(|call| call.args.to_string().len()).sum();
        if identity.len() + args + profile.len() > LONGEST_TEXT {
            return Err("a conversation is over the limit of 1 MiB of prompt, tools, questions \
                        and arguments; shorten it"
                .into());
        }
        let host = match conversation.program {
            Some(program) => program.to_owned(),
            None => host_for(&profile, project, stem, &mut found)?,
        };
        let draft = Draft {
            note: Some(note(conversation, &calls, &project.config)),
            calls: Some(calls).filter(|calls| !calls.is_empty()),
            host: Some(host),
            ..Draft::new(&format!("{identity} {}", setup_identity(conversation)), ask)
        };
        found.add(draft);
    }
    let unchecked = |why| format!("tools keep the names that the log gives them, since {why}");
    found.warnings.extend(listed.err().map(unchecked));
    Ok(Found { warnings: unique(found.warnings), ..found })
}

fn note(conversation: &Conversation, calls: &[Call], config: &Config) -> String {
    let mut note = String::from(match calls {
        [] => "The log shows no call to your tools. Add the `calls` that should be made.",
        _ => "`calls` is what the model did in production. Correct it to what it should do.",
    });
    if conversation.program.is_some() && conversation.turns.len() > 1 {
        note += "\nRemove the turns that the failure does not need: each costs every trial.";
    }
    if let Some(logged) = conversation.program.and(conversation.model.as_deref()) {
        let model = shell_word(&model_for(logged, conversation.api, config).0);
        note += &format!("\nFor the model that it had, give `blame` --model {model}");
    }
    note
}

/// Stands for the setup as it was logged, whatever the project has become since.
fn setup_identity(Conversation { program, model, tools, system, .. }: &Conversation) -> String {
    if let Some(program) = program {
        return (*program).to_owned();
    }
    let tools: Vec<_> = tools.iter().flatten().map(|tool| &tool.name).collect();
    let clean = |text| fold(&Redactor::default().clean(text, &mut People::default()).identity);
    fingerprint(&(model, tools, system.as_deref().map(clean)))
}

/// The server's tool that a host showed under this name, perhaps behind a prefix.
pub(super) fn published<'a>(catalog: &'a Catalog, shown: &str) -> Option<&'a Tool> {
    // Hosts put an underscore for what their API does not take in a name.
    let plain = |name: &str| name.replace(['.', '-'], "_");
    let plainly_shown = plain(shown);
    let fits = |tool: &&Tool| {
        plainly_shown.strip_suffix(&plain(&tool.name)).is_some_and(|prefix| {
            prefix.is_empty()
                || prefix.ends_with("__")
                || prefix.ends_with(['_', '/', ':'])
                    && (prefix.starts_with("mcp") || prefix.contains(&plain(&tool.server)))
        })
    };
    let closeness = |tool: &&Tool| {
        (tool.name.len(), shown.ends_with(&tool.name), plainly_shown.contains(&plain(&tool.server)))
    };
    catalog.tools.iter().map(AsRef::as_ref).filter(fits).max_by_key(closeness)
}

pub(super) struct Replay<'a> {
    pub conversation: &'a Conversation,
    pub catalog: Option<&'a Catalog>,
    pub redactor: &'a mut Redactor,
    pub people: People,
    pub warnings: &'a mut Vec<String>,
}

impl Replay<'_> {
    pub fn clean(&mut self, text: &str) -> String {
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

    pub fn id(&self, shown: &str) -> Option<String> {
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
}
