//! The text of a request to one model, and the reading of its reply. No I/O.

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::api::without_nulls;
use super::incoming::{self, Request};
use super::{Endpoint, Fault, Message, Reply, Stop, ToolReply};
use crate::host::Shown;
use crate::json::{merge, to_json};
use crate::mcp::Part;

/// The headers of a program's that say how its body is to be read.
const PASSED_ON: [&str; 4] = [
    "anthropic-version",
    "anthropic-beta",
    "openai-beta",
    "x-openai-internal-codex-responses-lite",
];

/// A host program's request, ready for the model.
pub struct Relayed {
    pub text: String,
    pub(super) headers: HeaderMap,
}

impl Endpoint {
    /// The start of a request, up to its turns. It is the same for every trial of a setup.
    pub fn head(&self, system: &str, tools: &[&Shown]) -> String {
        let system = Some(system).filter(|text| !text.is_empty());
        let (field, first) = self.api.opening(system);
        let mut frame = without_nulls(self.api.frame(system, tools));
        frame[field] = first.into_iter().collect();
        if self.spec.caches() {
            self.api.cache_head(&self.spec, &mut frame);
        }
        let opening: String = super::api::items(&frame[field]).map(|it| format!("{it},")).collect();
        self.configure(&mut frame);
        incoming::remove(&mut frame, &format!("/{field}"));
        let frame = frame.to_string();
        format!("{},\"{field}\":[{opening}", &frame[..frame.len() - 1])
    }

    /// A request that a further one is likely to build on, so all of it is worth caching.
    pub fn request(&self, head: &str, messages: &[Message], seed: Option<u32>) -> String {
        self.write(head, messages, messages.len(), seed)
    }

    /// A request that is likely to be its conversation's last. Writing to a cache costs extra, so
    /// it only reads what the request before it wrote.
    pub fn last_request(&self, head: &str, messages: &[Message], seed: Option<u32>) -> String {
        let sent_before = messages.iter().rposition(|it| matches!(it, Message::Assistant(_)));
        self.write(head, messages, sent_before.unwrap_or(0), seed)
    }

    /// The first `cached` messages are to be cached.
    fn write(&self, head: &str, messages: &[Message], cached: usize, seed: Option<u32>) -> String {
        let mut written = Vec::new();
        for (count, message) in (1..).zip(messages) {
            let mut turns = match message {
                Message::User(text) => vec![self.api.user(text)],
                Message::Results(results) => {
                    self.api.results(&results.iter().map(|it| self.fit(it)).collect::<Vec<_>>())
                }
                Message::Assistant(sent) => {
                    written.extend(sent.iter().map(to_json));
                    continue;
                }
            };
            if let Some(last) = turns.last_mut().filter(|_| count == cached && self.spec.caches()) {
                self.api.cache_through(&self.spec, last);
            }
            written.extend(turns.iter().map(to_json));
        }
        let seed = self.seed(seed).map(|seed| format!(",\"seed\":{seed}")).unwrap_or_default();
        format!("{head}{}]{seed}}}", written.join(","))
    }

    /// A program's request: its own body if the model speaks its API, and else a translation.
    pub fn relayed(
        &self,
        request: &Request,
        body: &Value,
        headers: &HeaderMap,
        seed: Option<u32>,
    ) -> Relayed {
        if request.api != self.spec.api {
            let (system, messages) = request.conversation_in(self.api);
            let head = self.head(&system, &request.visible_tools().iter().collect::<Vec<_>>());
            return Relayed {
                text: self.request(&head, &messages, seed),
                headers: HeaderMap::new(),
            };
        }
        let mut body = body.clone();
        incoming::remove(&mut body, "/stream");
        self.api.pass_on(&self.spec, &mut body);
        self.configure(&mut body);
        if let Some(seed) = self.seed(seed) {
            body["seed"] = seed.into();
        }
        let passed = headers.iter().filter(|(name, _)| PASSED_ON.contains(&name.as_str()));
        let headers = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
        Relayed { text: body.to_string(), headers }
    }

    /// A stored reply, fit to stand in a conversation with other tools or another prompt.
    pub fn replayed(&self, body: &str) -> Option<Reply> {
        let reply = self.parse(&serde_json::from_str(body).ok()?).ok()?;
        Some(Reply { turns: self.api.replayable(&reply), ..reply })
    }

    /// For when the tools change in the middle of a conversation.
    pub fn drop_bound_reasoning(&self, messages: &mut [Message]) {
        for message in messages {
            if let Message::Assistant(turns) = message {
                turns.iter_mut().for_each(|turn| self.api.drop_bound_reasoning(turn));
                turns.retain(|turn| turn["content"].as_array().is_none_or(|it| !it.is_empty()));
            }
        }
    }

    /// The calls of a reply that did not finish may be incomplete, so they are never run.
    pub(super) fn parse(&self, body: &Value) -> Result<Reply, Fault> {
        let mut reply = self.api.parse(body)?;
        if reply.stop != Stop::Finished && !reply.calls.is_empty() {
            reply.calls.clear();
            reply.turns = self.api.assistant(&reply.text, &[]);
        }
        Ok(reply)
    }

    fn configure(&self, request: &mut Value) {
        merge(request, &self.api.options(&self.spec));
        merge(request, &Value::Object(self.spec.body.clone()));
    }

    fn seed(&self, seed: Option<u32>) -> Option<u32> {
        seed.filter(|_| self.api.takes_seed() && !self.spec.body.contains_key("seed"))
    }

    /// The result, with its images as this model can take them.
    fn fit(&self, result: &ToolReply) -> ToolReply {
        let mut result = result.clone();
        let model = self.spec.name.as_deref().unwrap_or_default();
        result.seen.images_apart |= !self.api.takes_images_in_results(model);
        for part in &mut result.seen.parts {
            if let Part::Image { mime, .. } = part {
                *mime = mime.to_lowercase().replace("/jpg", "/jpeg");
                if !self.api.image_types().contains(&mime.as_str()) {
                    *part =
                        Part::Text(format!("[An image of type {mime}, which cannot be shown.]"));
                }
            }
        }
        result
    }
}
