//! generateContent, as a host program sends it and expects it back.
//!
//! The API takes each key in two spellings, and Google's own SDKs use both.

use serde_json::{Value, json};

use super::{Gemini, inline, model_turn};
use crate::mcp::Part;
use crate::model::api::ServedApi;
use crate::model::incoming::{
    Call, CallResult, Item, Located, OfferedTool, Request, ToolChoice, Unreadable, lower_types, set,
};
use crate::model::{Reply, Stop, ToolReply};

const SYSTEM: [&str; 2] = ["systemInstruction", "system_instruction"];
/// A response is any object. Hosts put a result's text under one of these.
const TEXT_KEYS: [&str; 4] = ["output", "error", "content", "result"];

fn image(part: &Located) -> Option<Part> {
    let blob = part.first_of(&["inlineData", "inline_data"]);
    let mime = blob.first_of(&["mimeType", "mime_type"]).string();
    mime.starts_with("image/").then(|| Part::Image {
        mime,
        data: blob.get("data").string(),
    })
}

fn call(part: &Located) -> Option<Call> {
    let call = part.first_of(&["functionCall", "function_call"]);
    (call.value.is_object())
        .then(|| Call::new(part, &call.value["id"], call.get("name"), call.get("args")))
}

fn answer<'a>(part: &Located<'a>) -> Located<'a> {
    part.first_of(&["functionResponse", "function_response"])
}

/// Where the result is: one string, or else the whole object.
fn content<'a>(answer: &Located<'a>) -> Located<'a> {
    let response = answer.get("response");
    let keys = response
        .value
        .as_object()
        .into_iter()
        .flat_map(|response| response.keys());
    let alone = keys.filter(|key| *key != "name").count() == 1;
    Some(response.first_of(&TEXT_KEYS))
        .filter(|text| alone && text.value.is_string())
        .unwrap_or(response)
}

fn result(part: &Located) -> Option<CallResult> {
    let answer = Some(answer(part)).filter(|answer| answer.value.is_object())?;
    let content = content(&answer);
    let text = content
        .value
        .as_str()
        .map_or_else(|| content.value.to_string(), Into::into);
    let mut parts = vec![Part::Text(text)];
    parts.extend(answer.get("parts").items().iter().filter_map(image));
    let mut result = CallResult::new(part, &answer.value["id"], &content, parts);
    result.name = answer.get("name").string();
    result.seen.is_error = !answer.value["response"]["error"].is_null();
    Some(result)
}

fn reply_schema(body: &Located) -> Option<Value> {
    let config = body.first_of(&["generationConfig", "generation_config"]);
    let keys = [
        "responseJsonSchema",
        "response_json_schema",
        "responseSchema",
        "response_schema",
    ];
    let mut schema = config.first_of(&keys).value.clone();
    lower_types(&mut schema);
    schema.is_object().then_some(schema)
}

fn tool_choice(body: &Located) -> ToolChoice {
    let config = body
        .first_of(&["toolConfig", "tool_config"])
        .first_of(&["functionCallingConfig", "function_calling_config"]);
    let allowed = config
        .first_of(&["allowedFunctionNames", "allowed_function_names"])
        .items();
    match (config.value["mode"].as_str(), allowed.as_slice()) {
        (Some("NONE"), _) => ToolChoice::Never,
        (Some("ANY"), [only]) => ToolChoice::Named(only.string()),
        (Some("ANY"), _) => ToolChoice::Any,
        _ => ToolChoice::Auto,
    }
}

impl ServedApi for Gemini {
    fn read(&self, path: &str, body: &Located, request: &mut Request) -> Result<(), Unreadable> {
        if body.value["cachedContent"].is_string() {
            return Err(Unreadable::StoredHistory("cachedContent"));
        }
        let (resource, method) = path.rsplit_once(':').unwrap_or_default();
        request.model = resource.rsplit('/').next().unwrap_or_default().to_owned();
        request.streamed = method.starts_with("stream");
        request.reply_schema = reply_schema(body);
        request.tool_choice = tool_choice(body);
        for group in body.get("tools").items() {
            for entry in group
                .first_of(&["functionDeclarations", "function_declarations"])
                .items()
            {
                let keys = [
                    "parametersJsonSchema",
                    "parameters_json_schema",
                    "parameters",
                ];
                request.push_tool(OfferedTool::new(&entry, &entry, entry.first_of(&keys)));
            }
        }
        for part in body.first_of(&SYSTEM).get("parts").items() {
            request.push_text("system", &part.text());
        }
        for turn in body.get("contents").items() {
            for part in turn.get("parts").items() {
                if let Some(call) = call(&part) {
                    request.items.push(Item::Call(call));
                } else if let Some(result) = result(&part) {
                    request.push_result(result);
                } else if let Some(image) = image(&part) {
                    request.push_image(image);
                } else if part.value["thought"] != true {
                    request.push_text(&turn.get("role").string(), &part.text());
                }
            }
        }
        Ok(())
    }

    fn set_result(&self, entry: &mut Value, result: &ToolReply) {
        let old = answer(&Located::root(entry));
        let at = old.at.clone();
        let text = content(&old);
        let was_error = !old.value["response"]["error"].is_null();
        let key = if result.seen.is_error {
            "error"
        } else {
            "output"
        };
        if text.value.is_string() && was_error == result.seen.is_error {
            let text_at = text.at;
            set(entry, &text_at, result.seen.text().into());
        } else {
            set(
                entry,
                &format!("{at}/response"),
                json!({key: result.seen.text()}),
            );
        }
        let (inside, _) = result.split(result.seen.parts.clone());
        let images: Vec<_> = inside.iter().filter_map(inline).collect();
        if let Some(answer) = entry.pointer_mut(&at) {
            crate::json::merge(
                answer,
                &json!({"parts": (!images.is_empty()).then_some(images)}),
            );
        }
    }

    fn add_system(&self, body: &mut Value, text: &str) {
        let at = Located::root(body).first_of(&SYSTEM).at;
        match body.pointer_mut(&format!("{at}/parts")) {
            Some(Value::Array(parts)) => parts.push(json!({"text": text})),
            _ => set(body, &at, json!({"parts": [{"text": text}]})),
        }
    }

    fn calls_in(&self, whole: &Located) -> Vec<Call> {
        let candidates = whole.get("candidates").items().into_iter();
        let parts = candidates.flat_map(|candidate| candidate.get("content").get("parts").items());
        parts.filter_map(|part| call(&part)).collect()
    }

    fn write_reply(&self, request: &Request, reply: &Reply) -> Value {
        let stop = match reply.stop {
            Stop::Finished => "STOP",
            Stop::CutOff => "MAX_TOKENS",
            Stop::Refused => "SAFETY",
            Stop::MalformedCall => "MALFORMED_FUNCTION_CALL",
        };
        let content = model_turn(&reply.text, &reply.calls);
        json!({
            "candidates": [{"index": 0, "content": content, "finishReason": stop}],
            "usageMetadata": {
                "promptTokenCount": reply.input_tokens, "candidatesTokenCount": reply.output_tokens,
                "totalTokenCount": reply.input_tokens + reply.output_tokens,
            },
            "modelVersion": request.model,
        })
    }

    fn stream(&self, whole: &Value) -> String {
        format!("data: {whole}\n\n")
    }
}
