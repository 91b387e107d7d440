//! A folder for each wire API: `mod.rs` as hostsim speaks it to a model, and `served.rs` as a host
//! program speaks it to hostsim. No I/O.

mod anthropic;
mod chat;
mod gemini;
mod openai;
mod responses;

use serde_json::{Value, json};

use super::incoming::{Call, Located, Request, ToolChoice, Unreadable};
use super::{Fault, Reply, ToolCall, ToolReply};
use crate::host::Shown;
use crate::mcp::Part;
use crate::project::{Api, ModelSpec};

/// One API's format, for asking a model.
pub trait WireApi {
    /// The vendor's address, and the variable that its SDKs read to replace it.
    fn vendor(&self) -> (&'static str, &'static str);
    fn path(&self, model: &str) -> String;
    fn key_header(&self, key: &str) -> (&'static str, String) {
        bearer(key)
    }
    fn version_header(&self, _: &ModelSpec) -> Option<(&'static str, String)> {
        None
    }

    /// The model's name, the limit and the temperature, each where it is set.
    fn options(&self, spec: &ModelSpec) -> Value;
    /// The rest of a request, without its turns. A field that is null is left out.
    fn frame(&self, system: Option<&str>, tools: &[&Shown]) -> Value;
    /// The fields that say whether the model must call a tool. There are none for `Auto`.
    fn tool_choice(&self, choice: &ToolChoice) -> Value;
    /// The fields that ask for an answer in JSON of this schema.
    fn reply_schema(&self, schema: &Value, strict: bool) -> Value;
    /// The field that holds the turns, and the turn that opens it.
    fn opening(&self, system: Option<&str>) -> (&'static str, Option<Value>);
    fn user(&self, text: &str) -> Value {
        json!({"role": "user", "content": text})
    }
    /// The turns for a reply that this model did not write, or not after these messages.
    fn assistant(&self, text: &str, calls: &[ToolCall]) -> Vec<Value>;
    fn results(&self, results: &[ToolReply]) -> Vec<Value>;
    fn takes_seed(&self) -> bool {
        false
    }
    fn image_types(&self) -> &'static [&'static str] {
        &["image/png", "image/jpeg", "image/gif", "image/webp"]
    }
    fn takes_images_in_results(&self, _model: &str) -> bool {
        true
    }

    /// Asks for the tools and the system text to be cached.
    fn cache_head(&self, _: &ModelSpec, _request: &mut Value) {}
    /// Asks for the conversation to be cached up to the end of this turn.
    fn cache_through(&self, _: &ModelSpec, _turn: &mut Value) {}
    /// Readies a program's own request for the configured model, before `options` are added.
    fn pass_on(&self, _: &ModelSpec, _request: &mut Value) {}

    fn parse(&self, body: &Value) -> Result<Reply, Fault>;
    /// Removes what the API takes only under the tools and the prompt that it was written under.
    fn drop_bound_reasoning(&self, _turn: &mut Value) {}
    /// Copies the reasoning that the API demands back, and does not sign, into rewritten turns.
    fn copy_unsigned_reasoning(&self, _own_turns: &[Value], _rewritten: &mut [Value]) {}
    /// A reply's turns, fit to follow another prompt.
    fn replayable(&self, reply: &Reply) -> Vec<Value> {
        self.assistant(&reply.text, &reply.calls)
    }
}

/// The same format, for standing in for a model.
pub trait ServedApi: WireApi {
    fn read(&self, path: &str, body: &Located, request: &mut Request) -> Result<(), Unreadable>;
    /// Rewrites the entry of a request that holds one result.
    fn set_result(&self, entry: &mut Value, result: &ToolReply);
    fn add_system(&self, body: &mut Value, text: &str);
    fn calls_in(&self, whole: &Located) -> Vec<Call>;
    fn write_reply(&self, request: &Request, reply: &Reply) -> Value;
    /// The turns that answer the calls among `said`.
    fn answer(&self, _said: &[Value], results: &[ToolReply]) -> Vec<Value> {
        self.results(results)
    }
    /// A whole reply as server-sent events.
    fn stream(&self, whole: &Value) -> String;
}

pub fn wire_api(api: Api) -> Option<&'static dyn WireApi> {
    (api != Api::Rehearsal).then(|| served_api(api) as &dyn WireApi)
}

/// No route leads to the rehearsal, which has no format of its own.
pub fn served_api(api: Api) -> &'static dyn ServedApi {
    match api {
        Api::OpenaiChat | Api::Rehearsal => &chat::Chat,
        Api::OpenaiResponses => &responses::Responses,
        Api::Anthropic => &anthropic::Anthropic,
        Api::Gemini => &gemini::Gemini,
    }
}

pub fn bearer(key: &str) -> (&'static str, String) {
    ("authorization", format!("Bearer {key}"))
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn number(value: &Value) -> u64 {
    // Bounded, so that no endpoint can overflow a sum.
    value.as_u64().unwrap_or_default().min(u32::MAX.into())
}

/// APIs refuse an empty list of tools.
fn listed(tools: &[&Shown], wrap: impl Fn(&Shown) -> Value) -> Option<Vec<Value>> {
    (!tools.is_empty()).then(|| tools.iter().map(|tool| wrap(tool)).collect())
}

pub fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

pub fn fresh_id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}

/// Arguments for an API that carries them as text. What was not JSON stays as it was written.
pub fn arguments_text(args: &Value) -> String {
    args.as_str()
        .map_or_else(|| args.to_string(), str::to_owned)
}

/// Arguments for an API that takes only an object.
fn arguments_object(args: &Value) -> Value {
    if args.is_object() {
        args.clone()
    } else {
        json!({})
    }
}

fn image_in_url(url: &Value) -> Option<Part> {
    let (mime, data) = url
        .as_str()?
        .strip_prefix("data:")?
        .split_once(";base64,")?;
    Some(Part::Image {
        mime: mime.into(),
        data: data.into(),
    })
}

/// Puts a turn after the system turns that open a list.
fn insert_system(turns: &mut Value, turn: Value) {
    let Value::Array(turns) = turns else { return };
    let is_system = |turn: &&Value| turn["role"] == "system" || turn["role"] == "developer";
    turns.insert(turns.iter().take_while(is_system).count(), turn);
}

/// Server-sent events, each named by its `type`.
fn named_events(events: &[Value]) -> String {
    let event = |event: &Value| format!("event: {}\ndata: {event}\n\n", string(&event["type"]));
    events.iter().map(event).collect()
}
