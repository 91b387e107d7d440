//! Gemini's generateContent.

use serde_json::{Value, json};

use super::{
    Reply, Stop, ToolCall, ToolReply, WireApi, items, listed, number, string, without_nulls,
};
use crate::host::Shown;
use crate::mcp::Part;
use crate::model::conversation::IMAGES_FOLLOW;
use crate::project::ModelSpec;

pub struct Gemini;

fn inline(part: &Part) -> Option<Value> {
    match part {
        Part::Text(_) => None,
        Part::Image { mime, data } => Some(json!({"inlineData": {"mimeType": mime, "data": data}})),
    }
}

impl WireApi for Gemini {
    fn vendor(&self) -> (&'static str, &'static str) {
        ("https://generativelanguage.googleapis.com/v1beta", "GOOGLE_GEMINI_BASE_URL")
    }

    fn path(&self, model: &str) -> String {
        format!("models/{}:generateContent", model.trim_start_matches("models/"))
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        key.map(|key| ("x-goog-api-key", key.to_owned())).into_iter().collect()
    }

    fn frame(&self, spec: &ModelSpec, system: Option<&str>, tools: &[&Shown]) -> Value {
        let declarations = listed(tools, |tool| {
            without_nulls(json!({
                "name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters,
            }))
        });
        json!({
            "systemInstruction": system.map(|text| json!({"parts": [{"text": text}]})),
            "tools": declarations.map(|list| json!([{"functionDeclarations": list}])),
            "generationConfig": without_nulls(json!({"maxOutputTokens": spec.max_tokens, "temperature": spec.temperature})),
        })
    }

    fn opening(&self, _: Option<&str>) -> (&'static str, Option<Value>) {
        ("contents", None)
    }

    fn user(&self, text: &str) -> Value {
        json!({"role": "user", "parts": [{"text": text}]})
    }

    fn results(&self, results: &[ToolReply]) -> Vec<Value> {
        let (mut parts, mut images) = (Vec::new(), vec![json!({"text": IMAGES_FOLLOW})]);
        for result in results {
            let (inside, apart) = result.split(result.seen.parts.clone());
            let inside: Vec<_> = inside.iter().filter_map(inline).collect();
            let key = if result.seen.is_error { "error" } else { "output" };
            let response = json!({
                "id": result.id, "name": result.name, "response": {key: result.seen.text()},
                "parts": (!inside.is_empty()).then_some(inside),
            });
            parts.push(json!({"functionResponse": without_nulls(response)}));
            images.extend(apart.iter().filter_map(inline));
        }
        let turns = [Some(parts), (images.len() > 1).then_some(images)];
        turns.into_iter().flatten().map(|parts| json!({"role": "user", "parts": parts})).collect()
    }

    fn parse(&self, body: &Value) -> Result<Reply, &'static str> {
        let candidate = &body["candidates"][0];
        let blocked = !body["promptFeedback"]["blockReason"].is_null();
        if candidate.is_null() && !blocked {
            return Err("it holds no candidate");
        }
        let parts: Vec<_> = items(&candidate["content"]["parts"]).collect();
        let calls = parts.iter().filter_map(|part| part.get("functionCall"));
        let usage = &body["usageMetadata"];
        Ok(Reply {
            text: parts
                .iter()
                .filter(|part| part["thought"] != true)
                .map(|part| string(&part["text"]))
                .collect(),
            calls: calls
                .map(|call| ToolCall::new(&call["id"], &call["name"], &call["args"]))
                .collect(),
            stop: match candidate["finishReason"].as_str() {
                _ if blocked => Stop::Refused,
                Some("SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII") => {
                    Stop::Refused
                }
                Some("MAX_TOKENS") => Stop::CutOff,
                Some("MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL") => Stop::MalformedCall,
                Some("MISSING_THOUGHT_SIGNATURE") => {
                    return Err("it reports a missing thought signature");
                }
                _ => Stop::Finished,
            },
            turns: if parts.is_empty() { Vec::new() } else { vec![candidate["content"].clone()] },
            input_tokens: number(&usage["promptTokenCount"]),
            output_tokens: number(&usage["candidatesTokenCount"])
                + number(&usage["thoughtsTokenCount"]),
        })
    }
}
