//! A conversation as a draft case.

use super::Conversation;
use super::profile::host_for;
use crate::error::Mistake;
use crate::experiments::run::secrets_of;
use crate::import::drafts::{Call, Draft, Found};
use crate::import::personal::{People, Redactor};
use crate::import::words::fold;
use crate::json::fingerprint;
use crate::mcp::{Catalog, Tool};
use crate::project::Project;
use crate::server::Servers;
use crate::text::unique;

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

/// The server's tool that a host showed under this name, perhaps behind a prefix.
pub(super) fn published<'a>(catalog: &'a Catalog, shown: &str) -> Option<&'a Tool> {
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
