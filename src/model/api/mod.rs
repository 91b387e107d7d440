//! A file for each wire API. No I/O.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use serde_json::Value;

use super::{Reply, Stop, ToolCall, ToolReply};
use crate::host::Shown;
use crate::project::{Api, ModelSpec};

/// One API's wire format. No I/O.
pub trait WireApi {
    /// The vendor's address, and the variable that its SDKs read to replace it.
    fn vendor(&self) -> (&'static str, &'static str);
    fn path(&self, model: &str) -> String;
    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
    }
    /// A request without its turns. A field that is null is left out.
    fn frame(&self, spec: &ModelSpec, system: Option<&str>, tools: &[&Shown]) -> Value;
    /// The field that holds the turns, and the turns that open it.
    fn opening(&self, system: Option<&str>) -> (&'static str, Option<Value>);
    fn user(&self, text: &str) -> Value {
        serde_json::json!({"role": "user", "content": text})
    }
    fn results(&self, results: &[ToolReply]) -> Vec<Value>;
    fn parse(&self, body: &Value) -> Result<Reply, &'static str>;
    fn takes_seed(&self) -> bool {
        false
    }
}

pub fn wire_api(api: Api) -> Option<&'static dyn WireApi> {
    match api {
        Api::OpenaiChat => Some(&chat::Chat),
        Api::OpenaiResponses => Some(&responses::Responses),
        Api::Anthropic => Some(&anthropic::Anthropic),
        Api::Gemini => Some(&gemini::Gemini),
        Api::Rehearsal => None,
    }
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
    object.as_object_mut().into_iter().for_each(|map| map.retain(|_, value| !value.is_null()));
    object
}
