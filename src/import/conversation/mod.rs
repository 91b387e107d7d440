//! Production conversations, from traces and from logged requests.

mod messages;
mod replay;
mod request;
mod spans;

use serde_json::Value;

pub use messages::is_messages;
pub use replay::{Replays, replays};

use super::drafts::Call;
use super::input::Record;
use crate::project::Api;

#[derive(Debug, Default)]
pub struct Conversation {
    model: Option<String>,
    /// The API that was spoken, where the log shows it.
    api: Option<Api>,
    /// Absent where the log does not say; empty where there was none.
    system: Option<String>,
    /// Absent where the log does not say.
    tools: Option<Vec<Offered>>,
    turns: Vec<String>,
    /// Under the names that the model saw.
    calls: Vec<Call>,
}

/// A tool as the model was shown it.
#[derive(Debug)]
struct Offered {
    name: String,
    description: String,
    parameters: Value,
}

/// The conversations in the records; `None` if these are no logs of a model.
pub fn read(records: &[Record]) -> Result<Option<Vec<Conversation>>, String> {
    let values = || records.iter().map(|record| &record.value);
    let all = match spans::conversations(values())? {
        Some(traced) => traced,
        None => values().filter_map(request::conversation).collect(),
    };
    if all.is_empty() {
        return Ok(None);
    }
    let all = without_earlier_steps(all);
    if all.is_empty() {
        return Err("it holds no text from a user; log the whole request, with its messages".into());
    }
    Ok(Some(all))
}

/// An agent sends the conversation so far with each request, so a log holds its every beginning.
fn without_earlier_steps(all: Vec<Conversation>) -> Vec<Conversation> {
    let size = |of: &Conversation| of.turns.len() + of.calls.len();
    let mut kept: Vec<Conversation> = Vec::new();
    let mut latest = std::collections::HashMap::<_, usize>::new();
    for next in all.into_iter().filter(|found| !found.turns.is_empty()) {
        let opening = (next.model.clone(), next.system.clone(), next.turns[0].clone());
        let continued = latest.get(&opening).copied().filter(|&at| {
            let last = &kept[at];
            next.turns.starts_with(&last.turns)
                && next.calls.starts_with(&last.calls)
                && (size(&next) > size(last) || !last.calls.is_empty())
        });
        match continued {
            Some(at) => kept[at] = next,
            None => {
                latest.insert(opening, kept.len());
                kept.push(next);
            }
        }
    }
    kept
}

/// Logs often hold JSON inside a string.
fn unwrapped(value: &Value) -> std::borrow::Cow<'_, Value> {
    let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    match parsed.filter(|inner| inner.is_object() || inner.is_array()) {
        Some(inner) => std::borrow::Cow::Owned(inner),
        None => std::borrow::Cow::Borrowed(value),
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The value under the first of these keys that has one.
fn first<'a>(value: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().map(|key| &value[key]).find(|found| !found.is_null()).unwrap_or(&Value::Null)
}
