//! Anthropic Messages.

use serde_json::{Value, json};

use super::{Reply, Stop, ToolCall, ToolReply, WireApi, listed, number, string, without_nulls};
use crate::host::Shown;
use crate::mcp::{Part, text_of};
use crate::project::ModelSpec;

/// A model's `headers` can replace it.
const VERSION: &str = "2026-10-21";
/// The API demands a limit.
const MAX_TOKENS: u32 = 4096;

pub struct Anthropic;

fn block(part: &Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::Image { mime, data } => {
            json!({"type": "image", "source": {"type": "base64", "media_type": mime, "data": data}})
        }
    }
}

impl WireApi for Anthropic {
    fn vendor(&self) -> (&'static str, &'static str) {
        ("https://api.anthropic.com/v1", "ANTHROPIC_BASE_URL")
    }

    fn path(&self, _: &str) -> String {
        "messages".into()
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let key = key.map(|key| ("x-api-key", key.to_owned()));
        key.into_iter().chain([("anthropic-version", VERSION.to_owned())]).collect()
    }

    fn frame(&self, spec: &ModelSpec, system: Option<&str>, tools: &[&Shown]) -> Value {
        let tools = listed(tools, |tool| {
            let schema = if tool.parameters.is_null() {
                &json!({"type": "object"})
            } else {
                &tool.parameters
            };
            without_nulls(json!({
                "name": tool.name, "description": tool.description, "input_schema": schema,
                "strict": tool.strict.then_some(true),
            }))
        });
        json!({
            "model": spec.name, "max_tokens": spec.max_tokens.map_or(MAX_TOKENS, u32::from),
            "temperature": spec.temperature, "system": system, "tools": tools,
        })
    }

    fn opening(&self, _: Option<&str>) -> (&'static str, Option<Value>) {
        ("messages", None)
    }

    fn results(&self, results: &[ToolReply]) -> Vec<Value> {
        let (mut content, mut images) = (Vec::new(), Vec::new());
        for result in results {
            let (mut parts, apart) = result.split(result.seen.parts.clone());
            // The API refuses an empty text block, and an error with no content.
            parts.retain(|part| part.as_text() != Some(""));
            let inside: Value = match parts.as_slice() {
                [] if result.seen.is_error => "Error".into(),
                [] | [Part::Text(_)] => text_of(&parts).into(),
                _ => parts.iter().map(block).collect(),
            };
            content.push(json!({
                "type": "tool_result", "tool_use_id": result.id, "content": inside,
                "is_error": result.seen.is_error,
            }));
            images.extend(apart.iter().map(block));
        }
        content.append(&mut images);
        vec![json!({"role": "user", "content": content})]
    }

    fn parse(&self, body: &Value) -> Result<Reply, &'static str> {
        let content = body["content"].as_array().ok_or("it holds no content")?;
        let of_type =
            |kind: &'static str| content.iter().filter(move |block| block["type"] == kind);
        let inputs = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
        let turn = json!({"role": "assistant", "content": content});
        Ok(Reply {
            text: of_type("text")
                .map(|block| string(&block["text"]))
                .collect::<Vec<_>>()
                .join("\n"),
            calls: of_type("tool_use")
                .map(|call| ToolCall::new(&call["id"], &call["name"], &call["input"]))
                .collect(),
            stop: match body["stop_reason"].as_str() {
                Some("max_tokens" | "model_context_window_exceeded" | "pause_turn") => Stop::CutOff,
                Some("refusal") => Stop::Refused,
                Some("schema_enforcement_failed") => Stop::MalformedCall,
                _ => Stop::Finished,
            },
            // The API refuses an empty turn, even one that it sent.
            turns: if content.is_empty() { Vec::new() } else { vec![turn] },
            input_tokens: inputs.iter().map(|key| number(&body["usage"][key])).sum(),
            output_tokens: number(&body["usage"]["output_tokens"]),
        })
    }
}
