//! Anthropic Messages.

mod served;

use serde_json::{Value, json};

use super::{WireApi, arguments_object, listed, number, string, without_nulls};
use crate::host::Shown;
use crate::mcp::{Part, text_of};
use crate::model::incoming::ToolChoice;
use crate::model::{Fault, Reply, Stop, ToolCall, ToolReply};
use crate::project::ModelSpec;

/// A model's `headers` can replace either.
const VERSION: &str = "2026-10-21";
/// The last version under which any model takes `temperature`, `top_p` or `top_k`.
const VERSION_WITH_SAMPLING: &str = "2023-06-01";
/// The API demands a limit, and counts thinking against it.
const MAX_TOKENS: u32 = 16_000;

pub struct Anthropic;

fn block(part: &Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Image { mime, data } => {
            json!({"type": "image", "source": {"type": "base64", "media_type": mime, "data": data}})
        }
    }
}

fn content_blocks(text: &str, calls: &[ToolCall]) -> Vec<Value> {
    let text = (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}));
    let call = |call: &ToolCall| {
        let input = arguments_object(&call.args);
        json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
    };
    text.into_iter().chain(calls.iter().map(call)).collect()
}

/// The API refuses an empty turn, even one that it sent.
fn turns_of(content: &[Value]) -> Vec<Value> {
    let turn = (!content.is_empty()).then(|| json!({"role": "assistant", "content": content}));
    turn.into_iter().collect()
}

/// What goes inside a result, and the images that follow it.
fn result_content(result: &ToolReply) -> (Value, Vec<Part>) {
    let (mut parts, apart) = result.split(result.seen.parts.clone());
    // The API refuses an empty text block, and an error with no content.
    parts.retain(|part| part.as_text() != Some(""));
    let inside = match parts.as_slice() {
        [] if result.seen.is_error => "Error".into(),
        [] | [Part::Text(_)] => text_of(&parts).into(),
        _ => parts.iter().map(block).collect(),
    };
    (inside, apart)
}

/// Ends a cached prefix at the last of these blocks or tools that can end one.
fn mark_last(spec: &ModelSpec, blocks: Option<&mut Value>) {
    // A mark under `body` may have a longer life, which the API refuses after a shorter one.
    if spec.body.contains_key("cache_control") {
        return;
    }
    let Some(blocks) = blocks else { return };
    if blocks.as_str().is_some_and(|text| !text.trim().is_empty()) {
        *blocks = json!([{"type": "text", "text": blocks}]);
    }
    let mut blocks = blocks.as_array_mut().into_iter().flatten();
    if let Some(Value::Object(last)) = blocks.rfind(|block| block["defer_loading"] != true) {
        last.insert("cache_control".into(), json!({"type": "ephemeral"}));
    }
}

impl WireApi for Anthropic {
    fn vendor(&self) -> (&'static str, &'static str) {
        ("https://api.anthropic.com/v1", "ANTHROPIC_BASE_URL")
    }

    fn path(&self, _: &str) -> String {
        "messages".into()
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("x-api-key", key.into())
    }

    fn version_header(&self, spec: &ModelSpec) -> Option<(&'static str, String)> {
        let samples = spec.temperature.is_some()
            || ["temperature", "top_p", "top_k"]
                .iter()
                .any(|key| spec.body.contains_key(*key));
        Some((
            "anthropic-version",
            if samples {
                VERSION_WITH_SAMPLING
            } else {
                VERSION
            }
            .into(),
        ))
    }

    fn options(&self, spec: &ModelSpec) -> Value {
        without_nulls(json!({
            "model": spec.name, "max_tokens": spec.max_tokens, "temperature": spec.temperature,
        }))
    }

    /// `strict` is left out. A host's strict schemas follow OpenAI's rules, which this API refuses.
    fn frame(&self, system: Option<&str>, tools: &[&Shown]) -> Value {
        let tools = listed(tools, |tool| {
            let any = json!({"type": "object"});
            let schema = if tool.parameters.is_null() {
                &any
            } else {
                &tool.parameters
            };
            json!({"name": tool.name, "description": tool.description, "input_schema": schema})
        });
        json!({"max_tokens": MAX_TOKENS, "tools": tools, "system": system})
    }

    fn tool_choice(&self, choice: &ToolChoice) -> Value {
        match choice {
            ToolChoice::Auto => json!({}),
            ToolChoice::Never => json!({"tool_choice": {"type": "none"}}),
            ToolChoice::Any => json!({"tool_choice": {"type": "any"}}),
            ToolChoice::Named(name) => json!({"tool_choice": {"type": "tool", "name": name}}),
        }
    }

    fn reply_schema(&self, schema: &Value, _: bool) -> Value {
        json!({"output_config": {"format": {"type": "json_schema", "schema": schema}}})
    }

    fn opening(&self, _: Option<&str>) -> (&'static str, Option<Value>) {
        ("messages", None)
    }

    fn assistant(&self, text: &str, calls: &[ToolCall]) -> Vec<Value> {
        turns_of(&content_blocks(text, calls))
    }

    fn results(&self, results: &[ToolReply]) -> Vec<Value> {
        let mut content = Vec::new();
        let mut images = Vec::new();
        for result in results {
            let (inside, apart) = result_content(result);
            content.push(json!({
                "type": "tool_result", "tool_use_id": result.id, "content": inside,
                "is_error": result.seen.is_error,
            }));
            images.extend(apart.iter().map(block));
        }
        content.append(&mut images);
        vec![json!({"role": "user", "content": content})]
    }

    /// Two marks, so that another prompt still finds the tools in the cache.
    fn cache_head(&self, spec: &ModelSpec, request: &mut Value) {
        mark_last(spec, request.get_mut("tools"));
        mark_last(spec, request.get_mut("system"));
    }

    fn cache_through(&self, spec: &ModelSpec, turn: &mut Value) {
        mark_last(spec, turn.get_mut("content"));
    }

    /// The API takes four marks, so a program that sets any is left to it.
    fn pass_on(&self, spec: &ModelSpec, request: &mut Value) {
        if spec.caches() && !request.to_string().contains("\"cache_control\":") {
            self.cache_head(spec, request);
            let last = request["messages"]
                .as_array_mut()
                .and_then(|turns| turns.last_mut());
            if let Some(turn) = last.filter(|turn| turn["role"] == "user") {
                self.cache_through(spec, turn);
            }
        }
    }

    fn parse(&self, body: &Value) -> Result<Reply, Fault> {
        let content = body["content"]
            .as_array()
            .ok_or(Fault::unusable("it holds no content"))?;
        let of_type =
            |kind: &'static str| content.iter().filter(move |block| block["type"] == kind);
        let texts: Vec<_> = of_type("text")
            .map(|block| string(&block["text"]))
            .collect();
        let count = |key: &str| number(&body["usage"][key]);
        let read = count("cache_read_input_tokens");
        let written = count("cache_creation_input_tokens");
        Ok(Reply {
            text: texts.join("\n"),
            calls: of_type("tool_use")
                .map(|call| ToolCall::new(&call["id"], &call["name"], &call["input"]))
                .collect(),
            stop: match body["stop_reason"].as_str() {
                Some("max_tokens" | "model_context_window_exceeded" | "pause_turn") => Stop::CutOff,
                Some("refusal") => Stop::Refused,
                Some("schema_enforcement_failed") => Stop::MalformedCall,
                _ => Stop::Finished,
            },
            turns: turns_of(content),
            input_tokens: count("input_tokens") + read + written,
            cached_input_tokens: read,
            cache_write_tokens: written,
            output_tokens: count("output_tokens"),
        })
    }

    fn drop_bound_reasoning(&self, turn: &mut Value) {
        if let Some(Value::Array(blocks)) = turn.get_mut("content") {
            blocks.retain(|block| !string(&block["type"]).ends_with("thinking"));
        }
    }
}
