//! The other direction: a host program's request to a model, and the reply that it expects. No I/O.
//!
//! Each `at` is a JSON pointer into the body, so that a piece can be edited where it stands.

mod example;
mod pieces;
mod pointer;
mod route;
#[cfg(test)]
mod tests;
mod translate;

use serde_json::Value;

pub use pieces::{Call, CallResult, Item, Loading, OfferedTool, Text, ToolChoice, ToolKind};
pub use pointer::Located;
pub use pointer::{remove, set};
pub use route::{Route, key_in, token_count};
pub use translate::Step;
pub(super) use translate::lower_types;

use super::api::{self, ServedApi};
use super::{Reply, ToolReply};
use crate::host::results::Seen;
use crate::mcp::Part;
use crate::project::Api;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("its request to the model holds no conversation")]
    NoConversation,
    #[error(
        "its request to the model is nested more than {} levels deep",
        crate::json::DEEPEST
    )]
    TooDeep,
    #[error(
        "it leaves part of the conversation with the vendor (`{0}`), where hostsim cannot read \
         it: have it send the whole history"
    )]
    StoredHistory(&'static str),
}

/// A request, in no API's format.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub api: Api,
    pub model: String,
    pub streamed: bool,
    /// It asks for JSON of this schema.
    pub reply_schema: Option<Value>,
    /// That schema follows OpenAI's rules for strict mode.
    pub reply_schema_is_strict: bool,
    pub tool_choice: ToolChoice,
    /// Wherever they sit. Of two with one name, the later is kept.
    pub tools: Vec<OfferedTool>,
    /// In the order that the model reads them. Reasoning is left out.
    pub items: Vec<Item>,
}

/// Reading.
impl Request {
    pub fn read(api: Api, path: &str, body: &Value) -> Result<Self, Unreadable> {
        if crate::json::depth(body) > crate::json::DEEPEST {
            return Err(Unreadable::TooDeep);
        }
        let model = api::string(&body["model"]);
        let mut request = Self {
            api,
            model,
            streamed: body["stream"] == true,
            ..Self::default()
        };
        request
            .format()
            .read(path, &Located::root(body), &mut request)?;
        if request.items.is_empty() {
            return Err(Unreadable::NoConversation);
        }
        Ok(request)
    }

    fn format(&self) -> &'static dyn ServedApi {
        api::served_api(self.api)
    }

    pub fn calls(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.items.iter().filter_map(|item| match item {
            Item::Call(call) => Some(call),
            _ => None,
        })
    }

    pub(super) fn push_tool(&mut self, tool: OfferedTool) {
        match self.tools.iter_mut().find(|known| known.name == tool.name) {
            Some(known) => *known = tool,
            None => self.tools.push(tool),
        }
    }

    /// Does nothing unless `block` is a string with something in it.
    pub(super) fn push_text(&mut self, role: &str, block: &Located) {
        let Some(text) = block.value.as_str().filter(|text| !text.is_empty()) else {
            return;
        };
        let text = Text {
            text: text.to_owned(),
            at: block.at.clone(),
        };
        self.items.push(match role {
            "system" | "developer" => Item::System(text),
            "assistant" | "model" => Item::Assistant(text),
            _ => Item::User(text),
        });
    }

    /// A question has no image, so one in a message was moved there from the last result.
    pub(super) fn push_image(&mut self, image: Part) {
        let last = self
            .items
            .iter_mut()
            .rfind(|item| matches!(item, Item::Result(_)));
        if let Some(Item::Result(result)) = last {
            result.seen.parts.push(image);
            result.seen.images_apart = true;
        }
    }

    pub(super) fn push_result(&mut self, mut result: CallResult) {
        if let Some(call) = self
            .calls()
            .rfind(|call| call.id.is_some() && call.id == result.id)
        {
            result.name.clone_from(&call.name);
        }
        for tool in &mut self.tools {
            if tool.loading == Loading::Deferred && result.found.contains(&tool.name) {
                tool.loading = Loading::Found;
            }
        }
        self.items.push(Item::Result(result));
    }
}

/// Editing the body that was read, and answering it.
impl Request {
    /// Images that travel apart stay where they are.
    pub fn set_result(&self, body: &mut Value, result: &CallResult, seen: &Seen) {
        let reply = ToolReply {
            id: None,
            name: String::new(),
            seen: seen.clone(),
        };
        if let Some(entry) = body.pointer_mut(&result.at) {
            self.format().set_result(entry, &reply);
        }
    }

    /// `body` is the request or the whole reply that the call is in.
    pub fn set_args(&self, body: &mut Value, call: &Call, args: &Value) {
        let written = match body.pointer(&call.args_at) {
            Some(Value::String(_)) if call.args_at.ends_with("/input") => {
                args.get("input").unwrap_or(args).clone()
            }
            Some(Value::String(_)) => api::arguments_text(args).into(),
            _ => args.clone(),
        };
        set(body, &call.args_at, written);
    }

    /// Puts it after the opening system text. Pointers may shift.
    pub fn add_system(&self, body: &mut Value, text: &str) {
        self.format().add_system(body, text);
    }

    /// The calls of a whole reply in this request's API.
    pub fn calls_in(&self, whole: &Value) -> Vec<Call> {
        self.format().calls_in(&Located::root(whole))
    }

    /// The whole reply, as this request's API would send it. A call with no id gets one.
    pub fn write_reply(&self, reply: &Reply) -> Value {
        let mut reply = reply.clone();
        let mut taken: Vec<_> = self.calls().map(|call| call.id.clone()).collect();
        for call in &mut reply.calls {
            // A program pairs by id, and some models give none, or the same one in every step.
            if call.id.is_none() || taken.contains(&call.id) {
                call.id = Some(api::fresh_id("call"));
            }
            taken.push(call.id.clone());
        }
        self.format().write_reply(self, &reply)
    }

    /// The pointer to the list of turns.
    pub fn turns_at(&self) -> &'static str {
        match self.api {
            Api::OpenaiResponses => "/input",
            Api::Gemini => "/contents",
            _ => "/messages",
        }
    }

    /// The turns that a whole reply and the results of its calls add to a request.
    pub fn exchange_turns(&self, whole: &Value, results: &[ToolReply]) -> Vec<Value> {
        let said = self
            .format()
            .parse(whole)
            .map(|reply| reply.turns)
            .unwrap_or_default();
        let answers = self.format().answer(&said, results);
        [said, answers].concat()
    }

    /// The content type and the body that carry a whole reply: itself, or its stream of events.
    pub fn encode(&self, whole: &Value) -> (&'static str, String) {
        if self.streamed {
            ("text/event-stream", self.format().stream(whole))
        } else {
            ("application/json", whole.to_string())
        }
    }
}
