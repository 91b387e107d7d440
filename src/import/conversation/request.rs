//! A logged request to Chat Completions, Responses or Anthropic, with its response if logged.

use serde_json::Value;

use super::messages::{self, is_messages};
use super::{Conversation, first, items, unwrapped};
use crate::project::Api;

pub fn conversation(record: &Value) -> Option<Conversation> {
    let mut conversation = find(record, 2)?;
    let response = unwrapped(first(record, &["response", "response_body"]));
    let response = unwrapped(response.get("body").unwrap_or(&response));
    for message in [&response["choices"][0]["message"], &response] {
        conversation.add_message(message);
    }
    for item in items(&response["output"]) {
        conversation.add_message(item);
    }
    Some(conversation)
}

/// The request, which a logger may have wrapped up to `depth` times.
fn find(record: &Value, depth: u8) -> Option<Conversation> {
    read(record).or_else(|| {
        let inner = unwrapped(first(record, &["request", "request_body", "body"]));
        find(&inner, depth.checked_sub(1)?)
    })
}

fn read(request: &Value) -> Option<Conversation> {
    let model = request["model"].as_str();
    let is_responses = model.is_some() && request.get("input").is_some();
    let list = match request {
        Value::Array(_) => request,
        _ if is_responses => &request["input"],
        _ => &request["messages"],
    };
    let is_request = list.is_array() && model.is_some() || is_messages(items(list));
    let question = if is_responses { list.as_str() } else { None };
    if !is_request && question.is_none() {
        return None;
    }
    let offered = first(request, &["tools", "functions"]);
    let is_anthropic = request.get("system").is_some()
        || items(offered)
            .iter()
            .any(|tool| tool.get("input_schema").is_some());
    let effort = request
        .get("reasoning_effort")
        .unwrap_or(&request["reasoning"]["effort"]);
    let mut conversation = Conversation {
        model: model.map(str::to_owned),
        api: is_responses
            .then_some(Api::OpenaiResponses)
            .or(is_anthropic.then_some(Api::Anthropic)),
        effort: effort.as_str().map(str::to_owned),
        has_unlisted_tools: !items(&request["mcp_servers"]).is_empty(),
        ..Conversation::default()
    };
    conversation.turns.extend(
        question
            .map(str::trim)
            .filter(|text| !text.is_empty())
            .map(Into::into),
    );
    conversation.add_tools(offered);
    conversation.add_system(&messages::text(first(request, &["system", "instructions"])));
    for message in items(list) {
        conversation.add_message(message);
    }
    Some(conversation)
}
