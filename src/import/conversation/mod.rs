//! Production conversations, from traces, logged requests and host programs' transcripts.

pub mod codex_history;
mod messages;
mod profile;
mod replay;
mod request;
mod spans;
mod transcript;

use std::borrow::Cow;

use serde_json::Value;

pub use messages::is_messages;
pub use replay::replays;

use super::drafts::Call;
use crate::error::Mistake;
use crate::project::Api;

#[derive(Debug, Clone, Default)]
pub struct Conversation {
    /// The shipped host for the program that saved it. That brings its own prompt and tools.
    program: Option<&'static str>,
    model: Option<String>,
    /// The API that was spoken, where the log shows it.
    api: Option<Api>,
    /// How hard the model was asked to reason.
    effort: Option<String>,
    /// Absent where the log does not say; empty where there was none.
    system: Option<String>,
    /// Absent where the log does not say.
    tools: Option<Vec<Offered>>,
    /// The API fetched further tools from a server, or by a search, and the log does not list them.
    has_unlisted_tools: bool,
    turns: Vec<String>,
    /// Under the names that the model saw.
    calls: Vec<Call>,
}

/// A tool as the model was shown it.
#[derive(Debug, Clone)]
struct Offered {
    name: String,
    description: String,
    parameters: Value,
}

/// Empty if the records are no logs of a model.
pub fn read(records: &[&Value]) -> Result<Vec<Conversation>, Mistake> {
    let mut all = transcript::conversations(records)?;
    if all.is_empty() {
        all = spans::conversations(records)?;
    }
    if all.is_empty() {
        all.extend(records.iter().copied().filter_map(request::conversation));
    }
    if !all.is_empty() && all.iter().all(|found| found.turns.is_empty()) {
        return Err(
            "it holds no text from a user; log the whole request, with its messages".into(),
        );
    }
    Ok(without_earlier_steps(all))
}

/// An agent sends the conversation so far with each request, so a log holds its every beginning.
fn without_earlier_steps(all: Vec<Conversation>) -> Vec<Conversation> {
    let size = |of: &Conversation| of.turns.len() + of.calls.len();
    let mut kept: Vec<Conversation> = Vec::new();
    let mut latest = std::collections::HashMap::<_, usize>::new();
    for next in all.into_iter().filter(|found| !found.turns.is_empty()) {
        let opening = (
            next.model.clone(),
            next.system.clone(),
            next.turns[0].clone(),
        );
        let continued = latest.get(&opening).copied().filter(|&at| {
            let last = &kept[at];
            next.turns.starts_with(&last.turns)
                && next.calls.starts_with(&last.calls)
                && (size(&next) > size(last) || !last.calls.is_empty())
        });
        if let Some(at) = continued {
            kept[at] = next;
        } else {
            latest.insert(opening, kept.len());
            kept.push(next);
        }
    }
    kept
}

/// Logs often hold JSON inside a string.
fn unwrapped(value: &Value) -> Cow<'_, Value> {
    let parsed = value
        .as_str()
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    let inner = parsed.filter(|inner| inner.is_object() || inner.is_array());
    inner.map_or(Cow::Borrowed(value), Cow::Owned)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The value under the first of these keys that has one.
fn first<'a>(value: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter()
        .map(|key| &value[key])
        .find(|found| !found.is_null())
        .unwrap_or(&Value::Null)
}
