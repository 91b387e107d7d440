//! A model that bills as Anthropic's API does: a cached read at a tenth, a write at 1.25 times.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Ask, Model, Say};

/// For a million tokens, as a project would write it.
pub const PRICE: &str = "input = 3.0, output = 15.0, cached_input = 0.3, cache_write = 3.75";
const SMALLEST_CACHED: usize = 1024;
/// How many blocks before a mark are searched for a prefix that was written.
const LOOK_BACK: usize = 20;
/// A write can be read only once its request has been.
const READING_TIME: Duration = Duration::from_millis(25);

#[derive(Clone, Default)]
pub struct Bill {
    pub money: f64,
    pub read: usize,
    /// The tokens that each request wrote.
    pub writes: Vec<usize>,
    cached: HashSet<blake3::Hash>,
}

/// A request up to the end of one block. Any change to a tool makes all the tools new.
struct Prefix {
    hash: blake3::Hash,
    tokens: usize,
    marked: bool,
}

fn prefixes(body: &Value) -> Vec<Prefix> {
    let blocks = |content: &Value| match content {
        Value::String(text) => vec![json!({"type": "text", "text": text})],
        other => other.as_array().cloned().unwrap_or_default(),
    };
    let tools = blocks(&body["tools"]);
    let turns = blocks(&body["messages"])
        .into_iter()
        .flat_map(|turn| blocks(&turn["content"]));
    let (mut hasher, mut bytes, last_tool) = (blake3::Hasher::new(), 0, tools.len().max(1) - 1);
    let all = tools
        .into_iter()
        .chain(blocks(&body["system"]))
        .chain(turns);
    let prefix = |mut block: Value| {
        let marked = block
            .as_object_mut()
            .unwrap()
            .shift_remove("cache_control")
            .is_some();
        let text = block.to_string();
        bytes += text.len();
        Prefix {
            hash: hasher.update(text.as_bytes()).finalize(),
            tokens: bytes / 4,
            marked,
        }
    };
    all.map(prefix).collect::<Vec<_>>().split_off(last_tool)
}

/// The model, and what it has charged so far.
pub fn billing(mind: impl Fn(&Ask) -> Say + Send + Sync + 'static) -> (Model, impl Fn() -> Bill) {
    let bill = Arc::new(Mutex::new(Bill::default()));
    let so_far = bill.clone();
    let model = Model::new(move |ask| {
        let prefixes = prefixes(&ask.body);
        let marks: Vec<_> = (0..prefixes.len())
            .filter(|&at| prefixes[at].marked)
            .collect();
        if marks.len() > 4 {
            return Say::refusal(400, "at most 4 blocks may have cache_control");
        }
        let searched = marks
            .iter()
            .flat_map(|&at| &prefixes[at.saturating_sub(LOOK_BACK)..=at]);
        let found = searched.filter(|prefix| bill.lock().unwrap().cached.contains(&prefix.hash));
        let read = found.map(|prefix| prefix.tokens).max().unwrap_or(0);
        let kept = marks
            .iter()
            .map(|&at| &prefixes[at])
            .filter(|it| it.tokens >= SMALLEST_CACHED);
        let written = kept
            .clone()
            .next_back()
            .map_or(0, |last| last.tokens - read);
        let plain = prefixes.last().unwrap().tokens - read - written;
        std::thread::sleep(READING_TIME);
        // The service gives each call a new id, so no two conversations share more than their start.
        let reply = ask.answer(mind(ask)).to_string();
        let reply = reply.replace("\"call_", &format!("\"call_{:06}_", ask.number));
        let mut reply: Value = serde_json::from_str(&reply).unwrap();
        let output = reply["content"].to_string().len() / 4;
        reply["usage"] = json!({
            "input_tokens": plain, "output_tokens": output,
            "cache_read_input_tokens": read, "cache_creation_input_tokens": written,
        });
        let mut bill = bill.lock().unwrap();
        bill.cached.extend(kept.map(|prefix| prefix.hash));
        let [plain, reads, writes, output] = [plain, read, written, output].map(|n| n as f64);
        bill.money += 3.0 * (plain + 0.1 * reads + 1.25 * writes + 5.0 * output) / 1e6;
        bill.read += read;
        bill.writes.push(written);
        Say::Http(200, "", reply.to_string())
    });
    (model, move || so_far.lock().unwrap().clone())
}
