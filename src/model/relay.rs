//! A host program's request, made ready for the model: passed on as it is if the model speaks the
//! same API, and translated otherwise. No I/O.

use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::fault::InvalidRequest;
use super::incoming::{self, Request, Step, ToolChoice};
use super::{Endpoint, Message, Reply, ToolCall};
use crate::host::Shown;
use crate::json::merge;

/// The headers of a program's request that say how its body is to be read.
const PASSED_ON: [&str; 4] = [
    "anthropic-version",
    "anthropic-beta",
    "openai-beta",
    "x-openai-internal-codex-responses-lite",
];

pub struct Relayed {
    pub text: String,
    pub headers: HeaderMap,
    /// A hash of all that the model reads in a translated request.
    pub prefix: Option<blake3::Hash>,
}

/// What a program gets for its request.
pub enum Relay {
    /// With the reply comes its body, if that is in the request's own API.
    Reply(Reply, Option<Value>),
    /// The API's own error, which the program may recover from by changing its request.
    Error(InvalidRequest),
}

/// A reply that was translated for a program. The program never sees its reasoning, which the
/// model's API may demand back, so hostsim keeps it.
pub struct EarlierReply {
    /// The `prefix` of the request that it answered.
    pub prefix: blake3::Hash,
    pub reply: Reply,
}

impl Endpoint {
    /// `request` is what was read from `body`.
    pub fn relayed(
        &self,
        request: &Request,
        body: &Value,
        headers: &HeaderMap,
        seed: Option<u32>,
        earlier: &[EarlierReply],
    ) -> Relayed {
        if request.api != self.spec.api {
            return self.translated(request, seed, earlier);
        }
        let mut body = body.clone();
        incoming::remove(&mut body, "/stream");
        self.api.pass_on(&self.spec, &mut body);
        self.configure(&mut body);
        if let Some(seed) = self.seed(seed) {
            body["seed"] = seed.into();
        }
        let passed = headers
            .iter()
            .filter(|(name, _)| PASSED_ON.contains(&name.as_str()));
        let headers = passed
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        Relayed {
            text: body.to_string(),
            headers,
            prefix: None,
        }
    }

    fn translated(
        &self,
        request: &Request,
        seed: Option<u32>,
        earlier: &[EarlierReply],
    ) -> Relayed {
        let (system, steps) = request.steps();
        let tools = request.visible_tools();
        let tools: Vec<_> = tools.iter().collect();
        let mut prefix = blake3::Hasher::new();
        prefix.update(self.head(&system, &tools).as_bytes());
        let mut messages = Vec::new();
        for mut step in steps {
            let said = self.model_turns(&mut step, prefix.finalize(), earlier);
            for message in step.into_messages(said) {
                prefix.update(format!("{message:?}").as_bytes());
                messages.push(message);
            }
        }
        let head = self.head_with(&system, &tools, &self.demands(request, &tools));
        Relayed {
            text: self.request(&head, &messages, seed),
            headers: HeaderMap::new(),
            prefix: Some(prefix.finalize()),
        }
    }

    /// What the program demands of the reply, as fields of the model's API.
    fn demands(&self, request: &Request, tools: &[&Shown]) -> Value {
        let mut fields = match &request.tool_choice {
            // The APIs refuse a choice among no tools, or of a tool that is not offered.
            _ if tools.is_empty() => json!({}),
            ToolChoice::Named(name) if tools.iter().all(|tool| tool.name != *name) => {
                self.api.tool_choice(&ToolChoice::Any)
            }
            choice => self.api.tool_choice(choice),
        };
        if let Some(schema) = &request.reply_schema {
            merge(
                &mut fields,
                &self
                    .api
                    .reply_schema(schema, request.reply_schema_is_strict),
            );
        }
        fields
    }

    /// What the model said in `step`, in its own API's format.
    ///
    /// Signed reasoning is valid only after the very prefix that it was written for. So the model's
    /// own turns are sent only if neither that prefix nor the reply has changed since.
    fn model_turns(
        &self,
        step: &mut Step,
        prefix: blake3::Hash,
        earlier: &[EarlierReply],
    ) -> Vec<Value> {
        let unchanged = earlier
            .iter()
            .rfind(|own| own.prefix == prefix && says_the_same(&own.reply, step));
        if let Some(own) = unchanged {
            step.use_ids_of(&own.reply.calls);
            return own.reply.turns.clone();
        }
        let mut turns = self.api.assistant(&step.text(), &step.calls);
        if let Some(own) = earlier.iter().rfind(|own| is_source_of(&own.reply, step)) {
            self.api
                .copy_unsigned_reasoning(&own.reply.turns, &mut turns);
        }
        turns
    }
}

impl Step {
    /// Results come first, since every API wants them straight after their calls.
    fn into_messages(self, said: Vec<Value>) -> Vec<Message> {
        let mut messages = Vec::new();
        if !self.said.is_empty() || !self.calls.is_empty() {
            messages.push(Message::Assistant(said));
        }
        if !self.results.is_empty() {
            messages.push(Message::Results(self.results));
        }
        if !self.told.is_empty() {
            messages.push(Message::User(self.told.join("\n\n")));
        }
        messages
    }

    /// Gives each result the id that the model gave its call, which the program may not have kept.
    fn use_ids_of(&mut self, own_calls: &[ToolCall]) {
        for result in &mut self.results {
            if let Some(index) = self.calls.iter().position(|call| call.id == result.id) {
                result.id.clone_from(&own_calls[index].id);
            }
        }
    }
}

fn is_same_call(one: &ToolCall, other: &ToolCall) -> bool {
    one.name == other.name && one.args == other.args
}

fn says_the_same(reply: &Reply, step: &Step) -> bool {
    reply.text.trim() == step.text().trim()
        && reply.calls.len() == step.calls.len()
        && reply
            .calls
            .iter()
            .zip(&step.calls)
            .all(|(own, kept)| is_same_call(own, kept))
}

/// Whether `step` is what is left of `reply`, after the program or the tap changed it.
fn is_source_of(reply: &Reply, step: &Step) -> bool {
    let is_kept = |own: &ToolCall| {
        step.calls
            .iter()
            .any(|kept| is_same_call(own, kept) || own.id.is_some() && own.id == kept.id)
    };
    says_the_same(reply, step) || reply.calls.iter().any(is_kept)
}
