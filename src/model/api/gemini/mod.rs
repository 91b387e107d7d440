//! Gemini's generateContent.

mod served;

use serde_json::{Value, json};

use super::{WireApi, arguments_object, items, listed, number, string, without_nulls};
use crate::host::Shown;
use crate::mcp::Part;
use crate::model::conversation::IMAGES_FOLLOW;
use crate::model::incoming::ToolChoice;
use crate::model::{Fault, Reply, Stop, ToolCall, ToolReply};
use crate::project::ModelSpec;

/// What the API takes as the signature of a call that the model did not make.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub struct Gemini;

fn inline(part: &Part) -> Option<Value> {
    match part {
        Part::Text(_) => None,
        Part::Image { mime, data } => Some(json!({"inlineData": {"mimeType": mime, "data": data}})),
    }
}

fn model_turn(text: &str, calls: &[ToolCall]) -> Value {
    let text = (!text.is_empty() || calls.is_empty()).then(|| json!({"text": text}));
    let call = |call: &ToolCall| {
        let call = json!({"id": call.id, "name": call.name, "args": arguments_object(&call.args)});
        json!({"functionCall": without_nulls(call), "thoughtSignature": UNSIGNED})
    };
    let parts: Value = text.into_iter().chain(calls.iter().map(call)).collect();
    json!({"role": "model", "parts": parts})
}

/// A reason that is not known to be the model's doing is the service's fault.
fn stop(reason: &str) -> Result<Stop, Fault> {
    let ended = format!("the service ended the reply with {reason}");
    match reason {
        "STOP" => Ok(Stop::Finished),
        "MAX_TOKENS" => Ok(Stop::CutOff),
        "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" => Ok(Stop::Refused),
        "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" => Ok(Stop::MalformedCall),
        "PUP_LIMITED_DISABLED" => Err(Fault::Fatal(format!(
            "its account is limited or disabled ({ended})"
        ))),
        "LANGUAGE"
        | "ESCALATION"
        | "MODEL_ARMOR"
        | "TOO_MANY_TOOL_CALLS"
        | "CONTINUATION"
        | "MISSING_THOUGHT_SIGNATURE" => Err(Fault::Refused(ended)),
        _ => Err(Fault::unusable(&ended)),
    }
}

impl WireApi for Gemini {
    fn vendor(&self) -> (&'static str, &'static str) {
        (
            "https://generativelanguage.googleapis.com/v1beta",
            "GOOGLE_GEMINI_BASE_URL",
        )
    }

    fn path(&self, model: &str) -> String {
        format!(
            "models/{}:generateContent",
            model.trim_start_matches("models/")
        )
    }

    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("x-goog-api-key", key.into())
    }

    fn options(&self, spec: &ModelSpec) -> Value {
        let config = json!({"maxOutputTokens": spec.max_tokens, "temperature": spec.temperature});
        json!({"generationConfig": without_nulls(config)})
    }

    fn frame(&self, system: Option<&str>, tools: &[&Shown]) -> Value {
        let declarations = listed(tools, |tool| {
            without_nulls(json!({
                "name": tool.name, "description": tool.description,
                "parametersJsonSchema": tool.parameters,
            }))
        });
        json!({
            "systemInstruction": system.map(|text| json!({"parts": [{"text": text}]})),
            "tools": declarations.map(|list| json!([{"functionDeclarations": list}])),
        })
    }

    fn tool_choice(&self, choice: &ToolChoice) -> Value {
        let config = match choice {
            ToolChoice::Auto => return json!({}),
            ToolChoice::Never => json!({"mode": "NONE"}),
            ToolChoice::Any => json!({"mode": "ANY"}),
            ToolChoice::Named(name) => json!({"mode": "ANY", "allowedFunctionNames": [name]}),
        };
        json!({"toolConfig": {"functionCallingConfig": config}})
    }

    fn reply_schema(&self, schema: &Value, _: bool) -> Value {
        let config = json!({"responseMimeType": "application/json", "responseJsonSchema": schema});
        json!({"generationConfig": config})
    }

    fn opening(&self, _: Option<&str>) -> (&'static str, Option<Value>) {
        ("contents", None)
    }

    fn user(&self, text: &str) -> Value {
        json!({"role": "user", "parts": [{"text": text}]})
    }

    /// The API refuses an empty text.
    fn assistant(&self, text: &str, calls: &[ToolCall]) -> Vec<Value> {
        let spoke = !(text.is_empty() && calls.is_empty());
        spoke.then(|| model_turn(text, calls)).into_iter().collect()
    }

    fn results(&self, results: &[ToolReply]) -> Vec<Value> {
        let mut parts = Vec::new();
        let mut images = vec![json!({"text": IMAGES_FOLLOW})];
        for result in results {
            let (inside, apart) = result.split(result.seen.parts.clone());
            let inside: Vec<_> = inside.iter().filter_map(inline).collect();
            let key = if result.seen.is_error {
                "error"
            } else {
                "output"
            };
            let response = json!({
                "id": result.id, "name": result.name, "response": {key: result.seen.text()},
                "parts": (!inside.is_empty()).then_some(inside),
            });
            parts.push(json!({"functionResponse": without_nulls(response)}));
            images.extend(apart.iter().filter_map(inline));
        }
        let turns = [Some(parts), (images.len() > 1).then_some(images)];
        turns
            .into_iter()
            .flatten()
            .map(|parts| json!({"role": "user", "parts": parts}))
            .collect()
    }

    fn image_types(&self) -> &'static [&'static str] {
        &[
            "image/png",
            "image/jpeg",
            "image/webp",
            "image/heic",
            "image/heif",
        ]
    }

    fn takes_images_in_results(&self, model: &str) -> bool {
        !["gemini-1.", "gemini-2."]
            .iter()
            .any(|older| model.contains(older))
    }

    fn parse(&self, body: &Value) -> Result<Reply, Fault> {
        let candidate = &body["candidates"][0];
        let parts: Vec<_> = items(&candidate["content"]["parts"]).collect();
        let stop = match candidate["finishReason"].as_str() {
            _ if !body["promptFeedback"]["blockReason"].is_null() => Stop::Refused,
            Some(reason) => stop(reason)?,
            None if parts.is_empty() => return Err(Fault::unusable("it holds no candidate")),
            None => Stop::Finished,
        };
        let said = parts.iter().filter(|part| part["thought"] != true);
        let calls = parts.iter().filter_map(|part| part.get("functionCall"));
        let count = |key: &str| number(&body["usageMetadata"][key]);
        Ok(Reply {
            text: said.map(|part| string(&part["text"])).collect(),
            calls: calls
                .map(|call| ToolCall::new(&call["id"], &call["name"], &call["args"]))
                .collect(),
            stop,
            turns: if parts.is_empty() {
                Vec::new()
            } else {
                vec![candidate["content"].clone()]
            },
            input_tokens: count("promptTokenCount"),
            cached_input_tokens: count("cachedContentTokenCount"),
            cache_write_tokens: 0,
            output_tokens: count("candidatesTokenCount") + count("thoughtsTokenCount"),
        })
    }
}
