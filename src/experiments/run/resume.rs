//! What to tell the user about resuming: how to do it, and how old the reused trials are.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::project::Config;
use crate::store::{Command, Store, TrialId};
use crate::text::{count, list, shell_line};

/// Reused trials of servers that may have changed since. An edit to a script is noticed, but one
/// to what the script imports, to its data or to a remote server is not.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OldTrials {
    /// When the oldest was played.
    pub since: String,
    pub age_s: u64,
    pub servers: Vec<String>,
}

impl OldTrials {
    pub(super) fn among(reused: &[TrialId], store: &Store, config: &Config) -> Option<Self> {
        let outside = config
            .servers
            .iter()
            .filter(|(_, server)| server.builtin.is_none());
        let servers: Vec<_> = outside.map(|(name, _)| name.clone()).collect();
        if servers.is_empty() {
            return None;
        }
        let since = store.first_played(reused).ok()??;
        let age_s = Timestamp::now().as_second() - since.parse::<Timestamp>().ok()?.as_second();
        Some(Self {
            since,
            age_s: age_s.max(0) as u64,
            servers,
        })
    }
}

impl std::fmt::Display for OldTrials {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let age = match self.age_s {
            ..60 => "under a minute".into(),
            60..7_200 => count(self.age_s / 60, "minute"),
            7_200..172_800 => count(self.age_s / 3_600, "hour"),
            _ => count(self.age_s / 86_400, "day"),
        };
        write!(
            f,
            "the oldest reused trial is {age} old, and hostsim cannot tell whether the server {} \
             has changed since. If it has, leave out --resume",
            list(&self.servers, "or")
        )
    }
}

/// The command that goes on from the run that is about to begin.
pub(super) fn command(words: &[String], store: &Store) -> Result<Option<String>> {
    if words.is_empty() {
        return Ok(None);
    }
    let mut words = words.to_vec();
    // By then, `last` would be this very run.
    if let Some(at) = words
        .windows(2)
        .position(|pair| pair == ["--since", "last"])
        && let Some(last) = store.last(Command::Blame.family())?
    {
        words[at + 1] = last.to_string();
    }
    Ok(Some(shell_line(words)))
}
