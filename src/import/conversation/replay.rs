//! A conversation as a draft case.

use super::Conversation;
use super::profile::{host_for, model_for};
use crate::error::Mistake;
use crate::import::drafts::{Call, Draft};
use crate::import::found::Found;
use crate::import::personal::{Clean, People, Redactor, identity};
use crate::import::tools::published;
use crate::import::words::fold;
use crate::json::fingerprint;
use crate::mcp::Catalog;
use crate::project::{Config, Project};
use crate::text::{shell_word, unique};

/// What a draft may hold, so that its file stays under the limit.
const LONGEST_TEXT: usize = 1 << 20;

/// The `catalog` tells which logged tools are the servers'. A case can be written without it.
pub fn replays(
    conversations: &[Conversation],
    project: &Project,
    catalog: Option<&Catalog>,
    stem: &str,
    redactor: &mut Redactor,
) -> Result<Found, Mistake> {
    let mut found = Found::default();
    for conversation in conversations {
        let mut people = People::default();
        for call in &conversation.calls {
            people.add_named_in("", &call.args);
        }
        let warnings = &mut found.warnings;
        let mut replay = Replay {
            conversation,
            catalog,
            redactor,
            people,
            warnings,
        };
        let turns = replay.turns();
        let calls = replay.calls();
        let profile = match conversation.program {
            Some(_) => String::new(),
            None => replay.profile(&project.config),
        };
        let args: usize = calls.iter().map(|call| call.args.to_string().len()).sum();
        let questions: usize = turns.iter().map(|turn| turn.text.len()).sum();
        if questions + args + profile.len() > LONGEST_TEXT {
            return Err(
                "a conversation is over the limit of 1 MiB of prompt, tools, questions \
                        and arguments; shorten it"
                    .into(),
            );
        }
        let host = match conversation.program {
            Some(program) => program.to_owned(),
            None => host_for(&profile, project, stem, &mut found)?,
        };
        let draft = Draft {
            note: Some(note(conversation, &calls, &project.config)),
            calls: Some(calls).filter(|calls| !calls.is_empty()),
            host: Some(host),
            ..Draft::imported(turns, &setup_identity(conversation))
        };
        found.add(draft);
    }
    Ok(Found {
        warnings: unique(found.warnings),
        ..found
    })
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
fn setup_identity(
    Conversation {
        program,
        model,
        tools,
        system,
        ..
    }: &Conversation,
) -> String {
    if let Some(program) = program {
        return (*program).to_owned();
    }
    let tools: Vec<_> = tools.iter().flatten().map(|tool| &tool.name).collect();
    fingerprint(&(
        model,
        tools,
        system.as_deref().map(|prompt| fold(&identity(prompt))),
    ))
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

    fn turns(&mut self) -> Vec<Clean> {
        let Conversation { turns, system, .. } = self.conversation;
        // A name that a later turn gives may already stand in an earlier one.
        for text in turns.iter().chain(system) {
            self.people.add_introduced_in(text);
        }
        turns
            .iter()
            .map(|turn| self.redactor.clean(turn, &mut self.people))
            .collect()
    }

    /// What cases call the tool that the model was `shown`, if it is a server's.
    pub fn id(&self, shown: &str) -> Option<String> {
        self.catalog.map_or(Some(shown.into()), |all| {
            Some(published(all, shown)?.id.clone())
        })
    }

    fn calls(&mut self) -> Vec<Call> {
        let mut calls = Vec::new();
        for Call { tool, args, .. } in &self.conversation.calls {
            match self.id(tool) {
                Some(tool) => {
                    let args = self.redactor.clean_value("", args, &mut self.people);
                    calls.push(Call::new(&tool, args));
                }
                None => self.warnings.push(format!(
                    "a call to `{tool}` was left out, since no server of this project has that tool"
                )),
            }
        }
        calls
    }
}
