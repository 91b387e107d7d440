//! Lets the first request with a new prefix go ahead of those that share it.
//!
//! A cache holds a prefix only once a request with it has been read. Requests that set off together
//! would each pay to write it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::Instant;

/// About 1,024 tokens, which is the least that most models cache.
const SMALLEST_BYTES: usize = 4096;
/// A little under the shortest life that a vendor gives an unused prefix.
const STAYS_WARM: Duration = Duration::from_secs(270);
/// By now the first request has been read, even if its reply is still being written.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// When each prefix was last sent. Its lock is held while its first request is under way.
#[derive(Default)]
pub struct Warming(RefCell<HashMap<blake3::Hash, Arc<Mutex<Option<Instant>>>>>);

/// Those that share the request's new prefixes wait until this is dropped.
pub struct GoesFirst {
    _locks: Vec<OwnedMutexGuard<Option<Instant>>>,
}

impl Warming {
    pub async fn wait_for_turn(&self, request: &str) -> GoesFirst {
        let mut locks = Vec::new();
        let deadline = Instant::now() + LONGEST_WAIT;
        // Shortest first, so no two requests can wait for each other.
        for prefix in prefixes(request) {
            let entry = self.0.borrow_mut().entry(prefix).or_default().clone();
            let Ok(mut sent) = tokio::time::timeout_at(deadline, entry.lock_owned()).await else {
                break;
            };
            if sent
                .replace(Instant::now())
                .is_none_or(|last| last.elapsed() > STAYS_WARM)
            {
                locks.push(sent);
            }
        }
        GoesFirst { _locks: locks }
    }
}

/// A request of any API, in the order in which caches read it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Sections<'a> {
    #[serde(borrow)]
    tools: Option<&'a RawValue>,
    #[serde(borrow, alias = "instructions", alias = "systemInstruction")]
    system: Option<&'a RawValue>,
    #[serde(borrow, alias = "input", alias = "contents")]
    messages: Vec<&'a RawValue>,
}

/// The prefixes that are worth a wait: each is long enough, and as much longer than the last.
fn prefixes(request: &str) -> Vec<blake3::Hash> {
    let Sections {
        tools,
        system,
        messages,
    } = serde_json::from_str(request).unwrap_or_default();
    // The first turn may hold the prompt, or a long question that all of a cell's trials share.
    let (first, rest) = messages.split_at(messages.len().min(1));
    let mut hasher = blake3::Hasher::new();
    let mut bytes = 0;
    let mut prefixes = Vec::new();
    for section in [tools.as_slice(), system.as_slice(), first, rest] {
        for piece in section {
            hasher.update(piece.get().as_bytes());
            bytes += piece.get().len();
        }
        if bytes >= SMALLEST_BYTES {
            prefixes.push(hasher.finalize());
            bytes = 0;
        }
    }
    prefixes
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::json;

    use super::*;

    fn request(tools: &str, system: &str, question: &str) -> String {
        let long = |text: &str| text.repeat(SMALLEST_BYTES);
        json!({"tools": [long(tools)], "system": long(system), "messages": [question]}).to_string()
    }

    #[tokio::test]
    async fn only_a_request_that_shares_a_new_and_long_prefix_waits() {
        let warming = Warming::default();
        let start = |request: String| warming.wait_for_turn(&request).now_or_never();
        let first = start(request("t", "s", "One?"));
        assert!(start(request("t", "s", "Two?")).is_none());
        assert!(start(request("t", "other", "One?")).is_none());
        assert!(start(request("other", "s", "One?")).is_some());
        let short = [
            start(request("", "", "One?")),
            start(request("", "", "One?")),
        ];
        assert!(short.iter().all(Option::is_some));
        drop(first);
        let warm = [
            start(request("t", "s", "One?")),
            start(request("t", "s", "Two?")),
        ];
        assert!(warm.iter().all(Option::is_some));
        let _new_prompt = start(request("t", "new", "One?")).unwrap();
        assert!(start(request("t", "new", "Two?")).is_none());
        assert!(start(request("t", "s", "Two?")).is_some());
    }
}
